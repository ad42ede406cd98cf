"""Undo and redo in a repository, in the sandbox and outside it."""

from pathlib import Path

import pytest
import trio

from tests.helpers import configure_git, git, make_repository, write

from .safety.driving import needs_bubblewrap
from .undo_support import driving, tree

pytestmark = pytest.mark.parametrize(
    "mode", [pytest.param("agent", marks=needs_bubblewrap), "auto"]
)


@pytest.fixture(autouse=True)
def repository(project, home):
    configure_git(home)
    write(project / "a", "one\n")
    make_repository(project)
    git("switch", "-c", "side")
    write(project / "a", "side\n")
    git("commit", "-am", "Side")
    git("switch", "main")
    write(project / "a", "stashed\n")
    git("stash")
    git("gc", "-q")
    write(project / "staged", "mine\n")


def state():
    views = ("status", "for-each-ref", "stash list", "ls-files --stage", "rev-parse HEAD")
    return tree(Path.cwd()), [git(*view.split()) for view in views]


@pytest.mark.parametrize(
    "commands",
    [
        ["git switch -c new/x; git add .; git commit -m X; git tag v1", "git branch -m renamed"],
        ["git notes add -m Seen"],
        ["git merge side && git branch -d side", "git add staged"],
        ["echo two > a; git commit -am Two", "git rebase side"],
        ["echo two > a; git commit -am Two; git merge side"],
        ["git stash pop", "echo three > a; git stash; git switch --detach side"],
    ],
)
async def test_git_goes_back_with_the_files_and_comes_again(mode, commands):
    before = state()
    async with driving(mode=mode) as oven:
        await oven.turn(*commands)
        assert (after := state()) != before
        assert "Took git back" in (await oven.slash("undo --force")).text
        assert state() == before
        await oven.slash("redo")
        assert state() == after


async def test_a_commit_that_the_user_made_since_is_never_dropped(project, mode):
    async with driving(mode=mode) as oven:
        await oven.turn("echo two > a; git commit -am Two")
        git("commit", "--allow-empty", "-m", "Mine")
        await oven.turn("git commit --allow-empty -m Three")
        await oven.slash("undo")
        text = (await oven.slash("undo --force")).text
    assert git("log", "--format=%s").split() == ["Mine", "Two", "First"]
    assert "git is left as it is, on main at" in text and (project / "a").read_text() == "one\n"


@pytest.mark.parametrize("first", ["true", "git commit --allow-empty -m Two"])
async def test_nor_is_one_that_the_user_made_while_a_command_ran(project, mode, first):
    async def commit():
        while not (project / "started").exists() or (first != "true" and "Two" not in git("log")):
            await trio.sleep(0.05)
        git("commit", "--allow-empty", "-m", "Mine")
        write(project / "go", "")

    async with driving(mode=mode) as oven, trio.open_nursery() as tasks:
        tasks.start_soon(commit)
        await oven.turn(f"{first}; touch started; until test -e go; do sleep .02; done")
        await oven.slash("undo --keep")
    assert git("log", "-1", "--format=%s") == "Mine\n"


async def test_what_the_user_staged_since_stays_staged(project, mode):
    async with driving(mode=mode) as oven:
        await oven.turn("echo two > a; git commit -am Two")
        git("add", "staged")
        await oven.slash("undo")
    assert git("status", "-s") == "A  staged\n" and git("log", "--format=%s") == "First\n"
