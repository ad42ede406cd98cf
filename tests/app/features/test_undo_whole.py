"""Nothing is left half undone, and nothing that an undo replaces is lost."""

import os
import sqlite3
import time
from pathlib import Path
from unittest.mock import patch

import pytest

from oven import OvenError
from oven_app import CommandError, Notice, Recover, Shell
from oven_app.features.undo import scan
from oven_app.features.undo.tree import Tree
from oven_app.safety import removal
from tests.app.features.undo_support import driving, tree
from tests.helpers import git, make_repository, write

BOTH_WAYS = pytest.mark.parametrize("mode", ["agent", "auto"])


@pytest.fixture(autouse=True)
def few_is_many(monkeypatch):
    monkeypatch.setattr(scan, "SMALL_FILES", 10)
    monkeypatch.setattr(removal, "MAX_FILES", 10)


def fill(folder, count=12):
    for number in range(count):
        write(folder / f"f{number}", f"{folder.name} {number}\n")


async def test_what_an_undo_replaced_can_be_had_back_whatever_came_since(project):
    file = write(project / "my file", "old\n")
    async with driving(undo_max_mb=1) as oven:
        await oven.turn("echo agent > 'my file'; touch other")
        write(file, "the user's\n")
        assert "/recover 1" in (await oven.slash("undo --force")).text
        await oven.app.send(Shell("true"))
        for _ in range(8):
            await oven.turn("head -c 200000 /dev/urandom > filler")
        with pytest.raises(CommandError, match="/recover"):
            await oven.slash("redo")
        await oven.turn("echo later > 'my file'")
    async with driving(continue_latest=True) as oven:
        assert "my file +1 -1, other (deleted)" in (await oven.slash("recover")).text
        with pytest.raises(CommandError, match="my file"):
            await oven.app.send(Recover(1))
        assert "/recover 2" in (await oven.slash("recover 1 'my file' --force")).text
        assert (file.read_text(), (project / "other").exists()) == ("the user's\n", False)
        await oven.slash("recover 2")
        assert file.read_text() == "later\n"
        for line in ("recover 9", "recover x", "recover 1 nothing", "recover 1 '", "recover 1 --x"):
            with pytest.raises(CommandError):
                await oven.slash(line)


@pytest.fixture
def web(project):
    write(project / "web/package.json", "{}")
    write(project / "web/video", "x" * 2_000)
    fill(project / "web/node_modules")
    git("init", "-q", cwd=project / "web")
    return tree(project)


@BOTH_WAYS
@pytest.mark.parametrize(
    "commands",
    [
        ["mv web site"],
        ["mv web site", "mv site www; touch web"],
        ["mv web/node_modules old; mv web/video web/film; echo new > web/video"],
        ["mv web/video v; mkdir web/video; mv v web/video/v"],
    ],
)
async def test_a_move_is_undone_whole(project, web, mode, commands):
    async with driving(mode=mode, undo_max_file_mb=0.001) as oven:
        await oven.turn(*commands)
        after = tree(project)
        assert after != web
        assert "no copy" not in (await oven.slash("undo")).text
        assert tree(project) == web
        assert (project / "web/.git/HEAD").exists()
        await oven.slash("redo")
        assert tree(project) == after


async def test_changes_in_a_large_folder_go_back_with_its_move(project):
    fill(project / "source")
    before = tree(project)
    async with driving(mode="agent") as oven:
        await oven.turn("rm source/f1; mv source lib; echo new > lib/f2", "touch lib/new")
        after = tree(project)
        await oven.slash("undo")
        assert tree(project) == before
        await oven.slash("redo")
        assert tree(project) == after


async def test_a_move_does_not_go_back_over_what_is_there_now(project, web):
    async with driving(mode="agent") as oven:
        await oven.turn("mv web/node_modules old")
        write(project / "web/node_modules/mine", "x")
        with pytest.raises(CommandError, match="web/node_modules"):
            await oven.slash("undo --force")
    assert (project / "old/f0").exists()


async def test_an_undo_that_was_killed_in_a_move_is_finished(project, web):
    async with driving() as oven:
        await oven.turn("mv web site")
        with patch("os.makedirs", side_effect=RuntimeError("killed")), pytest.raises(OvenError):
            await oven.slash("undo")
        assert any(name.startswith(".oven-moving") for name in tree(project))
    async with driving(continue_latest=True) as oven:
        await oven.slash("undo")
    assert tree(project) == web


@pytest.mark.parametrize("ignored", [False, True])
@BOTH_WAYS
async def test_a_committed_folder_is_covered_whatever_its_name(project, mode, ignored):
    fill(project / "target")
    make_repository(project)
    write(project / ".gitignore", "target/\n" if ignored else "")
    write(project / "target/f0", "not committed\n")
    before = tree(project)
    async with driving(mode=mode) as oven:
        assert bool((await oven.turn("rm -rf target")).denials) == (mode == "agent")
        await oven.turn("f=target; find $f -type f | while read -r x; do : > $x; done")
        await oven.slash("rewind 1 both --force")
    assert tree(project) == before


async def test_ignored_build_output_goes_unasked_and_an_install_is_left_whole(project):
    write(project / ".gitignore", "target/\nnode_modules/\n")
    make_repository(project)
    fill(project / "target")
    async with driving(mode="agent") as oven:
        result = await oven.turn(
            "rm -rf target; mkdir node_modules; touch lock $(seq -f node_modules/%g 30)"
        )
        assert not result.denials
        text = (await oven.slash("undo")).text
    assert "target/, node_modules/ (not looked into)" in text
    assert len(os.listdir(project / "node_modules")) == 30
    assert sorted(os.listdir(project)) == [".git", ".gitignore", "node_modules"]


async def test_in_the_sandbox_a_large_ignored_folder_is_covered(project):
    write(project / ".gitignore", "data/\n")
    make_repository(project)
    fill(project / "data", 30)
    before = tree(project)
    async with driving(mode="agent") as oven:
        await oven.turn("rm data/f0", "ls data/* | while read -r f; do : > $f; done")
        assert tree(project)["data/f29"][1] == b"" and "data/f0" not in tree(project)
        await oven.slash("undo")
    assert tree(project) == before


async def test_a_restored_file_keeps_its_extended_attributes_and_looks_new(project):
    file = write(project / "file", "old\n")
    try:
        os.setxattr(file, "user.tag", b"red")
    except (OSError, AttributeError):
        pytest.skip("no extended attributes here")
    async with driving() as oven:
        await oven.turn("echo new > file")
        os.utime(file, (1, 1))
        await oven.slash("undo")
    assert (file.read_text(), os.getxattr(file, "user.tag")) == ("old\n", b"red")
    assert file.stat().st_mtime > 1


async def test_a_file_whose_object_was_pruned_is_copied(project):
    fill(project)
    make_repository(project)
    write(project / "staged", "only staged\n")
    git("add", "staged", cwd=project)
    time.sleep(0.05)  # a file written just before a snapshot is read again by the next anyway
    async with driving() as oven:
        await oven.turn("touch first")
        git("reset", "-q", cwd=project)
        git("prune", cwd=project)
        await oven.turn("echo new > staged")
        await oven.slash("undo")
    assert (project / "staged").read_text() == "only staged\n"


async def test_a_suspension_during_the_first_snapshot_does_not_count(project, monkeypatch):
    fill(project / "folder", 3)
    entries, monotonic, lost = Tree.entries, time.monotonic, []

    def suspended_once(*arguments):
        lost[:] = [3_600]
        return entries(*arguments)

    monkeypatch.setattr(Tree, "entries", suspended_once)
    clock = type("Clock", (), {"monotonic": staticmethod(lambda: monotonic() + sum(lost))})
    monkeypatch.setattr("oven_app.features.undo.listings.time", clock)
    async with driving() as oven:
        await oven.turn("touch made")
        assert (await oven.slash("undo")).data["files"] == ["made"]


@BOTH_WAYS
async def test_a_workspace_whose_name_is_not_utf8(tmp_path, mode):
    folder, twin = (tmp_path.resolve() / os.fsdecode(name) for name in (b"caf\xe9", b"caf\xe8"))
    folder.mkdir()
    async with driving(cwd=folder, mode=mode) as oven:
        session = (await oven.turn("touch made")).session_id
    write(twin / "made", "")
    async with driving(cwd=twin, session=session) as oven:
        with pytest.raises(CommandError, match="not in this folder"):
            await oven.slash("undo")
    async with driving(cwd=folder, continue_latest=True) as oven:
        await oven.slash("undo")
        assert not oven.app.state.warnings
    assert not tree(folder)


@pytest.mark.skipif(os.getuid() == 0, reason="root can read everything")
async def test_an_unreadable_file_is_called_that(project):
    write(project / "locked", "x").chmod(0)
    async with driving() as oven, oven.app.subscribe(Notice) as notices:
        await oven.turn("rm -f locked")
        assert "cannot read: locked" in (await anext(notices)).text
        assert "locked (no copy: unreadable)" in (await oven.slash("undo")).text


async def test_a_session_with_snapshots_of_version_0_is_undone_and_recovered(project, home):
    """oven 0.1.0 wrote it in /project. Its third exchange was undone over an edit by the user."""
    fixture = Path(__file__).parents[2] / "fixtures/snapshots-v0"
    async with driving() as oven:
        await oven.turn()
    (folder,) = {file.parent for file in home.glob(".oven/sessions/*/*/*.jsonl")}
    text = (fixture / "0001.jsonl").read_text().replace('"/project"', f'"{project}"')
    write(folder / "0001.jsonl", text.replace("SESSION", folder.name))
    (folder / "undo").mkdir()
    old = sqlite3.connect(folder / "undo/snapshots.db")
    dump = (fixture / "snapshots.sql").read_text()
    old.executescript(dump.replace(b"/project".hex().upper(), os.fsencode(project).hex()))
    old.close()
    write(project / "a.txt", "by a command\n").chmod(0o644)
    write(project / "new/b.txt", "by a tool\n").chmod(0o644)
    (project / "new").chmod(0o755)
    async with driving(continue_latest=True) as oven:
        await oven.slash("recover 1")
        assert (project / "a.txt").read_text() == "the user's\n"
        await oven.slash("redo")
        await oven.slash("undo")
        await oven.slash("undo")
    assert {name: data for name, (_, data) in tree(project).items()} == {"a.txt": b"old\n"}


async def test_snapshots_of_a_later_version_are_refused_and_kept(project, home):
    async with driving() as oven:
        await oven.turn("touch made")
    later = sqlite3.connect(next(home.rglob("snapshots.db")))
    later.execute("PRAGMA user_version = 99")
    later.close()
    async with driving(continue_latest=True) as oven:
        with pytest.raises(CommandError, match="a newer oven"):
            await oven.slash("undo")
    assert (project / "made").exists()
