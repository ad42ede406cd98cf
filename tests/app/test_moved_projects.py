"""A project keeps what was saved for it when it is moved, and no other project gets that."""

import shutil
from pathlib import Path
from unittest.mock import patch

import pytest

from oven.host.creation_time import creation_time
from oven.testing import ScriptedProvider, call
from oven_app import Slash, Trust, open_app
from tests.helpers import write

ALL = {"memory", "rule", "trust"}


def clone_into(folder):
    write(folder / ".git/HEAD", "ref: refs/heads/main\n")
    write(folder / ".oven/config.toml", "idle_timeout = 5")


async def save_all(folder):
    remember = call("memory_write", scope="workspace", id="db", kind="fact", description="Use db")
    async with open_app(cwd=folder, provider=ScriptedProvider([remember, "Done."])) as app:
        await app.prompt("Remember.")
        await app.run(Slash("permissions", "allow bash(touch *)"))
        await app.run(Trust("yes"))


async def kept_in(folder):
    async with open_app(cwd=folder, provider=ScriptedProvider([])) as app:
        found = {
            "memory": "Use db" in (await app.run(Slash("memory"))).text,
            "rule": (await app.run(Slash("permissions"))).data,
            "trust": (await app.run(Trust("show"))).data["trusted"],
        }
    return {name for name, is_there in found.items() if is_there}


@pytest.fixture
def far(tmp_path):
    """Where a start in the old place cannot find the project."""
    (tmp_path / "far").mkdir()
    return tmp_path / "far/away"


@pytest.fixture
def first(tmp_path):
    clone_into(folder := tmp_path / "first")
    if not creation_time(str(folder)):
        pytest.skip("this file system keeps no creation times")
    return folder


async def test_all_follows_a_repository_and_nothing_a_copy(first, tmp_path):
    await save_all(first)
    copy = shutil.copytree(first, tmp_path / "copy")
    moved = first.rename(tmp_path / "moved")
    assert await kept_in(copy) == set()
    async with open_app(cwd=moved, provider=ScriptedProvider([])) as app:
        assert [f"moved from {first}" in text for text in app.state.warnings] == [True]
    assert await kept_in(moved) == ALL
    clone_into(first)
    assert await kept_in(first) == set()


async def test_another_repository_in_the_same_folder_gets_nothing(first, tmp_path):
    await save_all(first)
    (first / ".git").rename(tmp_path / "old.git")
    clone_into(first)
    assert await kept_in(first.rename(tmp_path / "other")) == set()


async def test_a_renamed_repository_leaves_nothing_to_its_successor(first, tmp_path):
    await save_all(first)
    moved = first.rename(tmp_path / "moved")
    clone_into(first)
    assert [await kept_in(first), await kept_in(moved)] == [set(), ALL]


async def test_what_a_successor_at_the_old_path_has_used_stays_there(first, far):
    await save_all(first)
    moved = first.rename(far)
    clone_into(first)
    await kept_in(first)
    assert await kept_in(moved) == set()


async def test_only_memories_follow_a_plain_folder(first, tmp_path):
    shutil.rmtree(first / ".git")
    await save_all(first)
    assert await kept_in(first.rename(tmp_path / "moved")) == {"memory"}


async def test_a_passing_successor_takes_nothing_along(first, far, tmp_path):
    await save_all(first)
    away = first.rename(far)
    clone_into(first)
    await kept_in(first)
    other = first.rename(tmp_path / "other")
    away.rename(first)
    assert await kept_in(other) == set()
    assert await kept_in(first) == ALL


async def test_swapped_repositories_each_keep_their_own(first, far, tmp_path):
    clone_into(second := far)
    await save_all(first)
    async with open_app(cwd=second, provider=ScriptedProvider([])) as app:
        await app.run(Trust("revoke"))

    def swap():
        away = first.rename(tmp_path / "away")
        second.rename(first)
        away.rename(second)

    swap()
    assert await kept_in(first) == set()
    swap()
    assert await kept_in(first) == ALL
    swap()
    assert [await kept_in(second), await kept_in(first)] == [ALL, set()]


async def test_a_folder_that_became_a_repository_is_still_followed(first, tmp_path):
    shutil.rmtree(first / ".git")
    await save_all(first)
    clone_into(first)
    await kept_in(first)
    assert await kept_in(first.rename(tmp_path / "moved")) == ALL


async def test_the_next_start_finishes_a_move_that_was_cut_short(first, tmp_path):
    await save_all(first)
    moved, rename = first.rename(tmp_path / "moved"), Path.rename

    def only_memories(old, new):
        if old.suffix:
            raise OSError("cut short")
        return rename(old, new)

    with patch.object(Path, "rename", only_memories):
        assert await kept_in(moved) == {"memory"}
    assert await kept_in(moved) == ALL
