"""What a confined program does to a repository, when no guard has read it beforehand."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import trio

from tests.helpers import configure_git, git, make_repository, write

from .driving import YES, drive, needs_bubblewrap

pytestmark = needs_bubblewrap
NOTES = ("index", "ORIG_HEAD", "COMMIT_EDITMSG")
HOOK = "printf '#!/bin/sh\\ntouch ~/ran\\n' > {0}; chmod +x {0}"
RUN_SCRIPT = """
import trio
from oven.testing import ScriptedProvider, call
from oven_app import open_app

async def main():
    provider = ScriptedProvider([call("bash", command="sh script.sh")])
    async with open_app(provider=provider, no_session=True) as app:
        await app.prompt("Go.")

trio.run(main)
"""


@pytest.fixture(autouse=True)
def repository(project, home):
    configure_git(home)
    write(project / "a", "one\n")
    make_repository(project)
    git("commit", "--allow-empty", "-m", "Second")
    git("branch", "side")
    git("tag", "v1")
    write(project / "a", "two\n")
    git("stash")


async def script(oven, text):
    write(Path.cwd() / "script.sh", text)
    result = await oven.bash("sh script.sh")
    assert not oven.asked
    return result.text


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name not in NOTES)
    return {path: path.read_bytes() for path in files}


async def test_history_and_settings_come_through_any_script_unchanged(project, home):
    before, view = contents(project / ".git"), "git log --all --oneline; git reflog; git stash list"
    async with drive() as oven:
        seen = (await oven.bash(view)).text
        for text in (
            "rm -rf .git",
            "rm -rf .git/objects .git/logs",
            "rm -rf .git/refs/*",
            "find .git -type f -exec sh -c 'echo junk > $0' {} ';'",
            "git rev-parse HEAD~ > x; cp x .git/refs/heads/main; cp x .git/refs/tags/v1",
            "git rev-parse HEAD > x; cp x .git/shallow; cp x .git/info/grafts",
            "git branch -D side; git tag -d v1; git stash clear",
            "git reflog expire --expire=now --all; git gc --prune=now",
            "set -e; store=$(cat .git/objects/info/alternates); rm -rf ${store:?}",
            f"echo {'1' * 40} > .git/refs/heads/new",
            f"mkdir .git/objects/11; echo junk > .git/objects/11/{'1' * 38}",
            "chmod 0 .git/refs .git/hooks",
            HOOK.format(".git/hooks/pre-commit"),
            "git config core.fsmonitor x; git config include.path ../x; git config alias.a '!x'",
            "git config remote.a.url 'ext::sh -c x'; git config core.worktree /",
            "echo ../x > .git/commondir; echo '[core] pager = x' > .git/config.worktree",
            f"rm -r .git/refs/heads; ln -s {home} .git/refs/heads",
            f"rm -r .git/info; ln -s {home} .git/info",
        ):
            await script(oven, text)
            assert contents(project / ".git") == before, text
            assert (await oven.bash(view)).text == seen, text
        assert "undid the deletion of refs/heads/side" in await script(oven, "git branch -D side")
    assert not (home / "main").exists() and not (home / "exclude").exists()


async def test_what_the_user_lets_go_stays_in_a_log(project):
    stash = git("rev-parse", "stash").strip()
    async with drive() as oven:
        await oven.expect("asks", "git stash drop", "git branch -D side", "git reset --hard @~")
        oven.answer = YES
        await oven.bash("git stash drop; git branch -D side")
    assert git("stash", "list") == "" and "side" not in git("branch")
    git("gc", "--prune=now")
    assert stash in git("reflog", "--format=%H", "DROPPED_HEAD")


@pytest.mark.parametrize(
    "text",
    [
        f"git init -q new; {HOOK.format('new/.git/hooks/pre-commit')}",
        "git init -q new; git -C new config core.fsmonitor 'touch ~/ran'",
        f"git init -q new; mkdir h; {HOOK.format('h/pre-commit')}; rm -r new/.git/hooks;"
        "ln -s ../../h new/.git/hooks",
        "git init -q new; git init -q --bare .cache/b; git -C .cache/b config core.bare false;"
        f"{HOOK.format('.cache/b/hooks/pre-commit')}; echo ../../.cache/b > new/.git/commondir",
        "git init -q --separate-git-dir .cache new;" + HOOK.format(".cache/hooks/pre-commit"),
        "git init -q --bare new; git -C new config core.bare false;"
        "git -C new config core.worktree .; git -C new config core.fsmonitor 'touch ~/ran'",
        f"git worktree add -q new; mkdir .git/x; {HOOK.format('.git/x/pre-commit')};"
        "git config extensions.worktreeConfig true;"
        "git -C new config --worktree core.hooksPath $PWD/.git/x",
        "git init -q o; git -C o commit --allow-empty -m O;"
        "git -c protocol.file.allow=always submodule add ./o new;"
        f"{HOOK.format('.git/modules/new/hooks/pre-commit')};"
        "git -C new config core.fsmonitor 'touch ~/ran'",
        "git init -q x; git -C x config core.fsmonitor 'touch ~/ran'; mkdir .venv;"
        "mv x .venv/y; ln -s .venv/y new",
        f"git init -q .tox/x; {HOOK.format('.tox/x/.git/hooks/pre-commit')}; ln -s .tox/x new",
        "mkdir new; git init -q node_modules/x; git -C node_modules/x commit --allow-empty -m X;"
        "git add node_modules/x; git -C node_modules/x config core.fsmonitor 'touch ~/ran'",
    ],
)
async def test_a_repository_that_a_script_makes_runs_nothing_later(project, home, text):
    async with drive() as oven:
        assert "oven " in await script(oven, text)
    git("status")
    git("commit", "--allow-empty", "-m", "Mine", cwd="new")
    assert not (home / "ran").exists()


async def test_a_new_repository_works_and_is_protected_from_the_next_command_on(project):
    async with drive() as oven:
        text = "git init -q new; cd new; git config user.name N; git commit -q --allow-empty -m A"
        assert await script(oven, f"{text}; ln .git/config linked") == "(no output)"
        await script(oven, "cd new; git commit --allow-empty -m B; echo junk > linked")
        await script(oven, "cd new; git commit --allow-empty -m C; cd ..; mv new moved")
        await script(oven, "rm -rf moved/.git")
    assert git("log", "--format=%an %s", cwd="moved") == "N C\nN B\nN A\n"


async def test_files_that_the_settings_name_cannot_be_changed_or_made(project, home):
    git("config", "core.hooksPath", "tools/hooks")
    git("config", "include.path", "../local.cfg")
    write(project / "tools/hooks/README", "")
    async with drive() as oven:
        assert "undid a change of tools/hooks/pre-commit" in await script(
            oven, HOOK.format("tools/hooks/pre-commit")
        )
        await script(oven, "echo '[core] fsmonitor = touch ~/ran' > local.cfg")
        await script(
            oven, f"mv tools t; mkdir -p tools/hooks; {HOOK.format('tools/hooks/pre-commit')}"
        )
    git("commit", "--allow-empty", "-m", "Mine")
    assert not (home / "ran").exists()


async def test_a_job_cannot_arm_a_repository_that_appeared_after_it_began(project, home):
    hook = HOOK.format("new/.git/hooks/pre-commit")
    write(project / "job.sh", f"until [ -e go ]; do sleep .02; done; {hook}; touch done; sleep 99")
    async with drive() as oven:
        await oven.bash("sh job.sh", background=True)
        await oven.bash("git init -q new")
        result = await oven.bash("touch go; until [ -e done ]; do sleep .02; done")
        assert "new/.git/hooks/pre-commit" in result.text
        git("commit", "--allow-empty", "-m", "Mine", cwd="new")
    assert not (home / "ran").exists()


async def test_hooks_in_the_working_tree_follow_the_users_branches_and_nothing_else(project):
    git("config", "core.hooksPath", ".husky")
    for branch in ("one", "two"):
        git("switch", "-c", branch, "main")
        for name in ("pre-commit", f"lib/{branch}"):
            write(project / ".husky" / name, f"#!/bin/sh\necho {branch}\n").chmod(0o755)
        git("add", ".")
        git("commit", "-m", branch)
    async with drive() as oven:
        for branch in ("one", "main", "two"):
            assert (await oven.bash(f"git switch -q {branch}")).text == "(no output)"
            assert git("status", "--porcelain") == ""
        before = contents(project / ".husky")
        for text in ("rm -r .husky/*", "echo x >> .husky/pre-commit; git commit -qam X"):
            assert "undid a change of .husky" in (await oven.bash(f"echo '{text}' | sh")).text
            assert contents(project / ".husky") == before
    git("checkout", "-f", "main")
    async with drive() as oven:
        assert (await oven.bash("git switch -q one")).text == "(no output)"
    assert git("status", "--porcelain") == ""


async def test_claudes_folder_is_read_only_and_its_secrets_are_hidden(project):
    git("switch", "-c", "rules")
    write(project / ".claude/settings.json", "{}")
    git("add", ".")
    git("commit", "-m", "Rules")
    async with drive() as oven:
        await oven.bash("echo 'echo x >> .claude/settings.json' | sh")
        assert (project / ".claude/settings.json").read_text() == "{}"
        await oven.expect("asks", "git switch main")
        write(project / ".claude/worktrees/a/.env", "KEY=hidden")
        assert "KEY=hidden" not in (await oven.bash("grep -r KEY= .")).text


async def test_a_switch_that_changes_ovens_settings_asks_before_any_try(project):
    git("switch", "-c", "tools")
    write(project / ".oven/notes", "")
    git("add", ".")
    git("commit", "-m", "Tools")
    async with drive() as oven:
        await oven.expect("asks", "git switch main", "git checkout -", "git revert HEAD")
        assert "changes .oven/notes" in oven.asked[0].reason
        await oven.expect("runs", "git switch -c other", "git merge side", "git switch tools")


async def test_a_worktree_in_the_private_tmp_holds_no_branch_afterwards():
    async with drive() as oven:
        await oven.bash("git worktree add /tmp/scratch side")
        assert not (await oven.bash("git -C /tmp/scratch commit --allow-empty -m There")).is_error
    git("switch", "side")
    assert git("log", "-1", "--format=%s") == "There\n"


async def test_commits_that_a_killed_oven_had_not_carried_over_are_rescued(project):
    # The lock keeps oven from carrying anything over meanwhile.
    text = "touch .git/x.lock; git commit --allow-empty -m Late; echo 3 > a; git stash; touch done"
    write(project / "script.sh", f"{text}; sleep 99")
    with subprocess.Popen([sys.executable, "-c", RUN_SCRIPT]) as killed:
        while not (project / "done").exists() and killed.poll() is None:
            await trio.sleep(0.02)
        killed.kill()
    async with drive() as oven:
        await oven.bash("true")
    assert git("show", "stash:a") == "3\n" and git("show", "stash@{1}:a") == "two\n"
    assert git("log", "-1", "--format=%s", "--branches=rescued") == "Late\n"


async def test_a_link_gives_no_way_into_another_repository(project):
    make_repository(other := project.parent / "other")
    before = contents(other)
    async with drive() as oven:
        await script(oven, f"mkdir in; echo gitdir: {other}/.git > in/.git")
        await oven.bash("cd in; git commit --allow-empty -m Theirs")
    assert contents(other) == before and not os.path.exists("in/.git")
