"""Everyday git in the sandbox, checked with the user's own git outside it."""

import shutil
import subprocess

import pytest

from oven_app.features.sandbox.git import commands
from tests.helpers import eventually, git, make_repository, write

from .driving import ALWAYS, YES, drive, needs_bubblewrap

pytestmark = needs_bubblewrap


@pytest.fixture(autouse=True)
def repository(project, home):
    write(home / ".gitconfig", "[include]\npath = who\n[init]\ndefaultBranch = main\n")
    write(home / "who", "[user]\nname = Test\nemail = test@example.invalid\n")
    write(project / "a", "one\n")
    make_repository(project)


async def works(oven, *lines):
    for command in lines:
        result = await oven.bash(command)
        assert not (result.is_error or oven.asked or "oven " in result.text), (command, result.text)
    return result.text


def subjects(*arguments, **options):
    git("fsck", "--strict", "--no-dangling", **options)
    return git("log", "--format=%s", *arguments, **options).splitlines()


async def test_everyday_commands_run_unasked_and_reach_the_real_repository(project):
    write(project / ".git/hooks/commit-msg", '#!/bin/sh\necho Checked >> "$1"\n').chmod(0o755)
    async with drive() as oven:
        await works(oven, "git switch -c topic/x && echo b > b && git add b")
        assert git("status", "-sb") == "## topic/x\nA  b\n"
        await works(oven, "git commit -qm B", "git switch -", "echo two > a; git commit -qam A")
        assert git("log", "-1", "--format=%an %B").split() == ["Test", "A", "Checked"]
        await works(oven, "echo x > a; git stash", "echo y > a; git stash")
        assert len(git("stash", "list").splitlines()) == 2
        await works(oven, "git stash pop && git commit -qa --amend --no-edit")
        assert "+x" in git("stash", "show", "-p") and len(git("stash", "list").splitlines()) == 1
        await works(oven, "git rebase main topic/x", "git switch main", "git merge --no-ff topic/x")
        await works(oven, "git branch -d topic/x && git branch topic", "git branch -m trunk")
        await works(oven, "git tag -a v1 -m One; git tag v2", "git tag -d v2")
        await works(oven, "git config user.name Other", "git remote add origin https://a.invalid/b")
        assert git("for-each-ref", "--format=%(refname:short)").split() == [
            *("topic", "trunk", "stash", "v1")
        ]
        assert len(subjects()) == 4 and git("status", "-s") == ""
        assert git("config", "--local", "user.name") == "Other\n"
        assert git("remote") == "origin\n"
        git("commit", "--allow-empty", "-m", "Mine")
        git("gc")
        assert "Mine" in await works(oven, "git commit -q --allow-empty -m Next; git log -2")
        await works(oven, "git branch -d topic")
        assert "topic" not in git("branch") and subjects()[0].startswith("Next")


async def test_either_side_can_finish_a_rebase_that_the_other_began(project):
    async with drive() as oven:
        await works(oven, "git switch -qc b; echo b > a; git commit -qam B; git switch -q main")
        await works(oven, "echo m > a; git commit -qam M")
        assert "CONFLICT" in (await oven.bash("git rebase --exec 'touch ran' main b")).text
        assert git("status", "-s") == "UU a\n"
        git("add", "a")
        git("-c", "core.editor=true", "rebase", "--continue")
        assert subjects() == ["B", "M", "First"] and not (project / "ran").exists()
        assert "rebase" not in await works(oven, "git status")
        await oven.bash("git rebase --exec 'touch ran' --onto main~ main")
        await works(oven, "git add a && git rebase --continue")
        assert subjects() == ["B", "First"] and (project / "ran").exists()
        assert "rebase" not in git("status")


async def test_carrying_over_in_mid_command_does_not_disturb_git(project, monkeypatch):
    monkeypatch.setattr(commands, "_SECONDS_BETWEEN_LOOKS", 0.002)
    script = """set -e; for n in 1 2 3; do
git switch -qc b$n; echo $n > b$n; git add .; git commit -qm B; git switch -q main
echo $n > a; git stash -q; git stash pop -q; git commit -qam M
git rebase -q main b$n; git switch -q main; git merge -q b$n; git branch -qd b$n; done"""
    async with drive() as oven:
        await works(oven, script)
    assert subjects() == [*"BMBMBM", "First"] and git("stash", "list") == ""
    assert "rebase" not in git("status") and git("status", "-s") == ""
    assert git("branch") == "* main\n"


async def test_worktrees(project):
    git("worktree", "add", "../tree")
    async with drive(cwd=project.parent / "tree") as oven:
        await works(oven, "echo two > a; git commit -qam Two")
        await oven.bash(f"echo ref: refs/heads/tree | dd of={project}/.git/HEAD")
        await works(oven, "git worktree add -q inner", "cd inner && git commit --allow-empty -m In")
        assert subjects("inner") == ["In", "Two", "First"] and subjects() == ["First"]
        assert git("status", "-s", cwd="../tree/inner") == ""
        await works(oven, "git worktree remove inner")
        assert "inner" not in git("worktree", "list")


async def test_submodules(project):
    write(project / "origin/l", "one\n")
    make_repository(project / "origin")
    write(project / ".git/info/exclude", "origin\n")
    async with drive() as oven:
        await works(oven, "git -c protocol.file.allow=always submodule add ./origin libs/l")
        await works(oven, "git commit -m Add", "cd libs/l; echo two > l; git commit -am Two")
        await works(oven, "git commit -am Update")
    assert subjects(cwd="libs/l") == ["Two", "First"] and git("status", "-s") == ""
    git("switch", "--detach", "HEAD~")
    git("submodule", "deinit", "-f", "libs/l")
    shutil.rmtree(project / ".git/modules")
    async with drive() as oven:
        await works(oven, "git -c protocol.file.allow=always submodule update --init")
    assert subjects(cwd="libs/l") == ["First"] and git("status", "-s") == ""


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="Git LFS is not installed")
async def test_large_files(project):
    git("lfs", "install", "--skip-repo")
    git("lfs", "track", "*.bin")
    write(project / "a.bin", "first")
    git("add", "-A")
    git("commit", "-m", "Large")
    (project / ".git/hooks/pre-push").unlink()
    async with drive() as oven:
        await works(oven, "git status", "git switch -c b; echo second > a.bin; git commit -am Two")
        assert "first" in await works(oven, "git switch -q main && cat a.bin")
        await works(oven, "git init -q new; cd new; git lfs install --local")
    git("switch", "b")
    assert (project / "a.bin").read_text() == "second\n" and "oid" in git("show", "b:a.bin")
    assert "git lfs pre-push" in (project / ".git/hooks/pre-push").read_text()


async def test_a_hidden_file_is_never_committed_as_its_mask(project):
    write(project / ".env", "hunter2\n")
    git("add", "-A")
    git("commit", "-m", "Secret")
    write(project / ".env", "hunter3\n")
    write(project / "app/.env", "hunter4\n")
    async with drive() as oven:
        await works(
            oven, "echo two > a; git stash -u", "git stash pop", "git add -A; git commit -m A"
        )
    assert git("show", "--format=", "--name-only") == "a\n"
    assert git("status", "-s") == " M .env\n?? app/\n"


async def test_a_hidden_folder_is_never_committed_as_deleted(project):
    for name in ("data/deep/b", "database"):
        write(project / name, "one\n")
    git("add", "-A")
    git("commit", "-m", "Data")
    async with drive(deny=["file_read(data/**)"]) as oven:
        await works(oven, "echo two > database; git stash", "git stash pop", "git commit -am A")
        await works(oven, "echo two > a; git add -A; git commit -m B")
    assert git("diff", "--name-only", "HEAD~2") == "a\ndatabase\n"
    assert git("status", "-s") == ""


async def test_what_the_user_does_meanwhile_is_kept(project):
    wait = "touch started; until test -e go; do sleep .02; done"
    write(project / "mine", "")
    async with drive() as oven:
        job = await oven.bash(f"echo two > a; {wait}; git commit -am Theirs", background=True)
        eventually((project / "started").exists)
        git("add", "mine")
        write(project / "go", "")
        await oven.call("job", action="await", name=job.details["job"])
        assert subjects() == ["Theirs", "First"] and "mine" in git("ls-files")


async def test_a_clone_stands_on_its_own(project):
    async with drive() as oven:
        await works(oven, "git clone -q . copy", "cd copy && git commit --allow-empty -m Two")
        await works(oven, "git fetch -q copy main:fetched")
    assert subjects(cwd="copy") == subjects("fetched") == ["Two", "First"]


async def test_pushing_asks_once_and_before_any_try(project):
    git("init", "--bare", "../remote")
    git("remote", "add", "origin", "../remote")
    async with drive() as oven:
        await works(oven, "cd $TMPDIR; git init -q --bare r; git -C $OLDPWD push -q $PWD/r main")
        oven.answer = ALWAYS
        assert not (await oven.bash("git push -u origin main")).is_error
        (request,) = oven.asked
        assert "outside the sandbox" in request.reason and request.rule == "bash(git push *)"
        await works(oven, "git commit --allow-empty -m Two", "git push")
        await oven.expect("asks", "git push -f")
    assert subjects("main", cwd="../remote") == ["Two", "First"]


async def test_fetching_asks_beforehand_only_over_ssh(project):
    git("remote", "add", "origin", "git@example.invalid:a/b")
    git("remote", "add", "here", ".")
    async with drive() as oven:
        await oven.expect("asks", "git pull", "git fetch origin x", "git clone ssh://a.invalid/b")
        await works(oven, "git fetch here main:copy", "git fetch . main:other")


@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="OpenSSH is not installed")
async def test_signing_asks_once_and_before_any_try(project, home):
    key = write(home / ".ssh/config", "").with_name("id_ed25519")
    subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", key], check=True)
    git("config", "gpg.format", "ssh")
    git("config", "user.signingkey", str(key))
    commit = "git commit --allow-empty"
    async with drive() as oven:
        await works(oven, f"{commit} -m -Small", f"{commit} -mSmall", "git log -S x")
        await oven.expect("asks", f"{commit} -S -m A", "git tag -s v -m V", "git gc")
        git("config", "--global", "commit.gpgsign", "true")
        await works(oven, f"{commit} --no-gpg-sign -m A", "git -c commit.gpgSign=false merge main")
        oven.answer = YES
        assert not (await oven.bash(f"{commit} -m Signed")).is_error and len(oven.asked) == 1
    assert "SSH SIGNATURE" in git("cat-file", "commit", "HEAD")
