"""Folders that are added to the workspace: its rights, its guards and its undo."""

import pytest

from oven.testing import ScriptedProvider, call
from oven_app import CommandError, ConfigError, Slash, open_app
from tests.app.features.safety.driving import NO_SANDBOX, drive, needs_bubblewrap
from tests.app.features.undo_support import driving, tree
from tests.helpers import git, make_repository, write


@pytest.fixture
def other(home, project):
    """In the home folder, which commands cannot see otherwise."""
    folder = home / "lib [2]"
    write(folder / "src/a.py", "a = 1\n")
    write(folder / "b.txt", "b\n")
    write(folder / ".env", "TOKEN=hunter2\n")
    make_repository(folder)
    return folder


@pytest.mark.parametrize("mode", [pytest.param("agent", marks=needs_bubblewrap), "auto"])
async def test_changes_there_are_undone_and_redone(project, other, mode):
    before = tree(other)
    async with driving(mode=mode, disabled=["receipt"]) as oven:
        await oven.turn("touch here")
        await oven.slash(f"add-dir {other}")
        result = await oven.turn(
            call("file_write", path=f"{other}/new/c.txt", content="c\n"),
            f"cd '{other}' && echo more >> b.txt && mv src source",
        )
        after = tree(other)
        assert not result.denials and after.keys() >= {"new/c.txt", "source/a.py"}
        assert str(other) in "".join(
            getattr(m, "text", "") for m in oven.provider.requests[-1].messages
        )
        await oven.slash("undo")
        assert tree(other) == before and (project / "here").exists()
        await oven.slash("redo")
        assert tree(other) == after
        write(other / "b.txt", "the user's\n")
        with pytest.raises(CommandError, match=r"b\.txt"):
            await oven.slash("undo")


async def test_a_folder_that_is_added_while_a_job_runs_is_covered_and_not_the_jobs(other):
    before = tree(other)
    async with driving(disabled=["receipt"]) as oven:
        await oven.turn(call("bash", command="touch here; sleep 300", background=True))
        await oven.slash(f"add-dir {other}")
        await oven.turn(f"echo more >> '{other}/b.txt'")
        assert (await oven.slash("undo")).data["files"] == [f"{other}/b.txt"]
        await oven.slash("undo --force")
    assert tree(other) == before


async def test_a_folder_above_the_workspace_is_undone_too(project):
    above = project.parent
    before = tree(above)
    async with driving(add_dirs=[".."], disabled=["receipt"]) as oven:
        await oven.turn("touch inside ../beside")
        assert "2 files" in (await oven.slash("undo")).text
    assert tree(above) == before


@needs_bubblewrap
async def test_the_guards_hold_there(other):
    async with drive(add_dirs=[str(other)]) as oven:
        write(other / "build.sh", "cat b.txt .env; touch .git/hooks/x")
        shown = (await oven.bash("sh build.sh", workdir=str(other))).text
        assert shown.startswith("b\n") and "hunter2" not in shown
        assert not (other / ".git/hooks/x").exists()
        assert await oven.fate("file_read", path=f"{other}/.env") == "asks"
        assert await oven.fate("bash", command=f"rm -rf '{other}/.git'") != "runs"
        await oven.app.send(Slash("mode", "ask"))
        await oven.bash(f"touch '{other}/c.txt'")
        assert not (other / "c.txt").exists()


async def test_a_folder_lasts_for_its_session_and_a_project_needs_trust(project, other):
    write(project / ".oven/config.toml", f"add_dirs = ['{other}']")
    async with drive(sandbox=NO_SANDBOX, no_session=False) as oven:

        async def reading():
            return await oven.fate("file_read", path=f"{other}/b.txt")

        assert await reading() == "asks"
        first = oven.app.state.session_id
        for name, arguments, fate in [
            ("add-dir", f'"{other}"', "runs"),
            ("new", "", "asks"),
            ("resume", first, "runs"),
            ("new", "", "asks"),
            ("trust", "yes", "runs"),
        ]:
            await oven.app.send(Slash(name, arguments))
            assert await reading() == fate, name


@pytest.mark.parametrize(
    ("folder", "problem"),
    [("nowhere", "not a folder"), ("~", "all of your home"), ("~/.ssh", "holds secrets")],
)
async def test_some_folders_cannot_be_added(project, home, folder, problem):
    (home / ".ssh").mkdir()
    with pytest.raises(ConfigError, match=problem):
        async with open_app(provider=ScriptedProvider([]), add_dirs=[folder]):
            pass


async def test_in_a_worktree_a_setting_still_names_the_folder_beside_the_repository(home):
    for name in ("repo/app/a", "repo/shared/b", "lib/c", "trees/lib/d"):
        write(home / name, "")
    make_repository(home / "repo")
    git("worktree", "add", "../trees/fix", cwd=home / "repo")
    write(home / ".oven/config.toml", 'add_dirs = ["../shared", "../../lib"]')
    async with open_app(cwd=home / "trees/fix/app", provider=ScriptedProvider([])) as app:
        listed = (await app.send(Slash("add-dir"))).text.splitlines()[:-1]
    assert set(listed) == {f"Added: {home}/lib", f"Added: {home}/trees/fix/shared"}
