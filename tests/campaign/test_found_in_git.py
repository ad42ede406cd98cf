"""The smallest form of each fault that kills have shown in a repository."""

import os
import subprocess
import sys
from unittest.mock import patch

import pytest

from oven import OvenError
from oven_app.features.sandbox.git import rescuing
from oven_app.features.sandbox.git.changes import Occasion
from oven_app.features.sandbox.git.mirror import Mirror
from oven_app.project.refs import in_safe_order
from tests.app.features.undo_support import driving
from tests.helpers import configure_git, eventually, git, make_repository, write

from .test_found import dying_at_rename

DYING_WITH_A_LOCK = """
import os
from oven_app.project.refs import git_locks

with git_locks(".") as lock:
    with lock("earlier"):
        pass
    open("earlier.lock", "w").close()  # git's
    with lock("index"):
        os.kill(os.getpid(), 9)
"""


@pytest.fixture
def repository(project, home):
    configure_git(home)
    write(project / "a", "old")
    make_repository(project)


def stand_in_after(script, project, unit=""):
    (state := project.parent / "state").mkdir()
    mirror = Mirror(f"{project}/.git", str(state), os.environ["PATH"])
    mirror.bring_in({})
    os.symlink(project / ".git", mirror.original)
    env = os.environ | {"GIT_DIR": f"{mirror.private.root}/{unit}", "GIT_WORK_TREE": str(project)}
    subprocess.run(["sh", "-ec", script], env=env, check=True)
    return mirror


def test_a_killed_ovens_lock_goes_and_no_other(project):
    assert subprocess.run([sys.executable, "-c", DYING_WITH_A_LOCK]).returncode == -9
    eventually(lambda: os.listdir(project) == ["earlier.lock"])


@pytest.mark.parametrize("file", ["index", "refs/heads/side", "refs/stash", "HEAD"])
def test_a_commit_that_was_being_carried_over_is_neither_lost_nor_half_there(
    project, repository, file
):
    script = "git checkout -qb side; echo new > a; git commit -qam New; echo more > a; git stash -q"
    mirror = stand_in_after(script, project)
    replace = os.replace

    def replace_or_die(draft, path):
        if "/.git/objects/" in path:
            assert os.path.dirname(draft).endswith("/objects"), "fsck would complain of it"
        if path == f"{project}/.git/{file}":
            raise RuntimeError("killed")
        replace(draft, path)

    with patch("os.replace", replace_or_die), pytest.raises(RuntimeError):
        mirror.carry_over(Occasion(str(project), {}), [""])
    assert git("show", "HEAD:a") == "old"
    draft = write(project / ".git/.oven-0123456789ab.tmp", "")
    rescuing.rescue(f"{project.parent}/state")
    assert git("log", "--format=%s", "--branches").count("New") == 1
    assert git("show", "stash:a") == "more\n" and git("stash", "list").count("\n") == 1
    assert not draft.exists()


@pytest.mark.parametrize("last", ["true", "git pack-refs --all"])
def test_every_kind_of_ref_is_rescued_and_the_users_stay_as_they_are(project, repository, last):
    git("tag", "deleted")
    git("notes", "add", "-m", "first")
    script = f"""git tag light; git tag -am Text full; git branch side; git notes append -m second
        loose=$(git commit-tree -m Loose HEAD^{{tree}}); git tag loose $loose; git tag taken $loose
        git replace HEAD $loose; {last}"""
    stand_in_after(script, project)
    git("tag", "-d", "deleted")
    git("tag", "taken")
    for _ in range(2):  # a rescue can be killed too
        rescuing.rescue(f"{project.parent}/state")
    head, loose = git("rev-parse", "HEAD", "loose").split()
    assert git("tag").split() == ["full", "light", "loose", f"rescued/taken-{loose[:8]}", "taken"]
    assert git("rev-parse", "light", "full^{}", "side", "taken").split() == [head] * 4
    assert git("notes", "show").split() == ["first", "second"]
    assert "Loose" in git("show", "loose") and "Text" in git("show", "full")
    assert not git("replace") and not git("for-each-ref", "refs/notes/rescued")


def test_a_submodules_commit_is_rescued_and_an_unborn_branch_stays_so(project, repository):
    git("init", "-q", "--bare", folder := ".git/modules/part")
    stand_in_after("git commit -q --allow-empty -m Inner", project, "modules/part")
    rescuing.rescue(f"{project.parent}/state")
    found = git("--git-dir", folder, "for-each-ref", "--format=%(subject) %(refname)")
    assert found.startswith("Inner refs/heads/rescued/") and found.count("\n") == 1


async def test_a_killed_undo_leaves_no_draft_in_the_repository(project, repository):
    async with driving(mode="auto") as driver:
        await driver.turn("git commit -q --allow-empty -m New")
        with dying_at_rename(1), pytest.raises(OvenError, match="killed"):
            await driver.slash("undo")
        assert list(project.glob(".git/.oven-*"))
        await driver.slash("undo")
    assert not list(project.glob(".git/.oven-*")) and "New" not in git("log")


def test_head_always_names_a_branch_that_is_there():
    values = {"HEAD": "ref", "old": "", "a": "id", "a/b": "", "c/d": "id", "c": "", "A": ""}
    order = in_safe_order((name, value, name) for name, value in values.items())
    assert order == ["a/b", "c", "A", "a", "c/d", "HEAD", "old"]


async def test_an_undo_killed_between_the_stash_and_its_log_is_finished(project, repository):
    write(project / "one", "1")
    git("stash", "-um", "the user's")
    stashes = git("stash", "list")
    async with driving(mode="auto") as driver:
        await driver.turn("touch two; git stash -qu; touch new; git add new; git commit -qm New")
        with (
            patch("oven_app.features.undo.git_reversal.disk") as disk,
            pytest.raises(OvenError, match="killed"),
        ):
            disk.write.side_effect = OvenError("killed")
            await driver.slash("undo --force")
        await driver.slash("undo --force")
    assert (git("stash", "list"), git("status", "--porcelain")) == (stashes, "")
