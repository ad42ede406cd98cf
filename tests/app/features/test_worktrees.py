"""Worktrees: what they share with their repository, and bringing their changes back."""

import os
import shutil

import pytest
import trio

from oven.testing import ScriptedProvider
from oven_app import Cancel, ManageMemory, OvenError, Slash, Trust, open_app
from oven_app.storage.files import workspace_key
from tests.app.features.safety.driving import ALWAYS, NO_SANDBOX, drive
from tests.app.features.undo_support import tree
from tests.helpers import eventually, git, make_repository, write


async def slash(folder, name, arguments=""):
    async with open_app(cwd=folder, provider=ScriptedProvider([])) as app:
        return await app.send(Slash(name, arguments))


@pytest.fixture
async def side(project):
    write(project / "a.txt", "one\n")
    write(project / "gone.txt", "old\n")
    write(project / "lib/.oven/config.toml", "idle_timeout = 5")
    make_repository(project)
    reply = await slash(project / "lib", "worktree", "fix/cart")
    top = project.parent / "project.worktrees/fix-cart"
    assert reply.data == {"worktree": str(top / "lib")}
    return top


async def test_rules_and_memories_are_shared_and_earlier_ones_still_count(project, side, home):
    key = workspace_key(str(side))
    write(home / f".oven/permissions/{key}.toml", 'deny = ["bash(touch old)"]')
    write(home / f".oven/memory/workspaces/{key}/old.md", "---\ndescription: Earlier\n---\n")
    await slash(project, "permissions", "allow bash(touch *)")
    async with drive(cwd=side, sandbox=NO_SANDBOX) as oven:
        await oven.expect("runs", "touch new")
        await oven.expect("denied", "touch old")
        await oven.app.send(Slash("permissions", "remove bash(touch old)"))
        await oven.expect("runs", "touch old")
        await oven.call("memory_write", scope="workspace", id="new", kind="fact", description="Now")
        assert "Earlier" in (await oven.app.send(ManageMemory())).text
        assert not (await oven.call("memory_forget", scope="workspace", id="old")).is_error
    assert "Now" in (await slash(project, "memory")).text

    download = project.parent / "download"
    download.mkdir()
    shutil.copy(side / ".git", download)
    assert (await slash(download, "permissions")).data == []


async def test_trust_is_shared_while_the_set_up_is_the_same(project, side):
    async def trusted(top, action="show"):
        async with open_app(cwd=top / "lib", provider=ScriptedProvider([])) as app:
            return (await app.send(Trust(action))).data["trusted"]

    assert await trusted(project, "yes") and await trusted(side)
    assert not await trusted(side, "revoke") and not await trusted(project)
    assert await trusted(side, "yes") and await trusted(project)
    write(side / "lib/.oven/config.toml", "idle_timeout = 6")
    assert not await trusted(side)
    assert await trusted(side, "yes") and await trusted(project)


async def test_changes_are_applied_whole_or_not_at_all_and_stay_in_the_worktree(project, side):
    write(side / "a.txt", "two \r\n")
    git("commit", "-am", "Two", cwd=side)
    (side / "gone.txt").unlink()
    (side / "new é.bin").write_bytes(b"\0\xff")
    (side / "new é.bin").chmod(0o755)
    work, status = tree(side), git("status", "--porcelain", cwd=side)

    write(project / "a.txt", "mine\n")
    before = tree(project)
    with pytest.raises(OvenError, match="Nothing was applied"):
        await slash(side, "worktree", "--apply")
    assert tree(project) == before

    write(project / "a.txt", "one\n")
    assert "3 files" in (await slash(side, "worktree", "--apply")).text
    assert tree(side) == work and git("status", "--porcelain", cwd=side) == status
    assert {**tree(project), ".git": work[".git"]} == work
    assert "nothing new" in (await slash(side, "worktree", "--apply")).text
    write(side / "a.txt", "three\n")
    assert "1 file " in (await slash(side, "worktree", "--apply")).text
    assert (project / "a.txt").read_text() == "three\n"


async def test_a_checkout_spares_the_folder_that_gits_settings_name(project):
    write(project / "a.txt", "one\n")
    make_repository(project)
    git("config", "core.worktree", project, cwd=project)
    git("config", "extensions.worktreeConfig", "true", cwd=project)
    write(project / "a.txt", "uncommitted\n")
    await slash(project, "worktree", "side")
    assert (project / "a.txt").read_text() == "uncommitted\n"
    side = project.parent / "project.worktrees/side"
    assert (side / "a.txt").read_text() == "one\n"
    write(side / "b.txt", "new\n")
    git("checkout", ".", cwd=side)
    await slash(side, "worktree", "--apply")
    assert [(project / name).read_text() for name in ("a.txt", "b.txt")] == [
        "uncommitted\n",
        "new\n",
    ]


async def test_a_cancelled_checkout_leaves_nothing(project, tmp_path):
    write(project / ".gitattributes", "*.txt filter=slow")
    write(project / "a.txt", "one\n")
    make_repository(project)
    began = tmp_path / "began"
    # It holds the checkout up for as long as git lives.
    wait = f"exec 2>&-; touch {began}; while kill -0 $PPID; do sleep 0.05; done"
    git("config", "filter.slow.smudge", wait, cwd=project)
    async with open_app(provider=ScriptedProvider([])) as app, trio.open_nursery() as nursery:
        nursery.start_soon(app.run, Slash("worktree", "side"))
        await trio.to_thread.run_sync(eventually, began.exists)
        await app.send(Cancel())
    assert not (project.parent / "project.worktrees/side").exists()
    assert "side" not in git("branch", cwd=project) + git("worktree", "list", cwd=project)


async def test_a_git_that_lies_in_the_project_is_not_run(project, side, monkeypatch):
    write(project / "bin/git", "#!/bin/sh\nexit 1\n").chmod(0o755)
    monkeypatch.setenv("PATH", f"{project}/bin:{os.environ['PATH']}")
    assert (await slash(project, "worktree", "next")).data["worktree"].endswith("/next")


async def test_a_worktree_is_found_again_and_bad_ones_are_refused(project, side, tmp_path):
    assert [choice.label for choice in (await slash(project, "worktree")).choices] == ["fix/cart"]
    assert (await slash(project, "worktree", "fix/cart")).data == {"worktree": str(side)}
    current = git("branch", "--show-current", cwd=project).strip()
    for folder, name, problem in [
        (project, "../up", "cannot name"),
        (project, "--force", "cannot name"),
        (project, "fix-cart", "another branch"),
        (project, current, "already"),
        (project, "--apply", "not in a worktree"),
        (tmp_path, "x", "needs a git repository"),
    ]:
        with pytest.raises(OvenError, match=problem):
            await slash(folder, "worktree", name)


async def test_always_covers_a_second_repository_but_not_its_secrets(project):
    other = project.parent / "other"
    for name in ("src/a.py", "b.py", ".env"):
        write(other / name, "x = 1\n")
    make_repository(other)
    async with drive(sandbox=NO_SANDBOX) as oven:
        oven.answer = ALWAYS
        for tool, more in ("file_read", {}), ("file_write", {"content": "x = 2\n"}):
            assert await oven.fate(tool, path=f"{other}/src/a.py", **more) == "asks"
            assert oven.asked[0].rule == f"{tool}({other})"
            assert await oven.fate(tool, path=f"{other}/b.py", **more) == "runs"
        assert await oven.fate("file_read", path=f"{other}/.env") == "asks"
        assert await oven.fate("file_write", path=f"{other}/.git/hooks/x", content="") == "asks"
