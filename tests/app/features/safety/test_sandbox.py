import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import trio
from attrs import evolve

from oven import ToolResult
from oven.testing import ScriptedProvider, call
from oven.tooling import Capability, tool
from oven.tools.shell import bash_tool
from oven_app import SetMode, Slash
from tests.helpers import eventually, git, make_repository, results, start_oven, write
from tests.servers import Call, ModelServer, Say

from .driving import ALWAYS, NO, YES, drive, needs_bubblewrap

pytestmark = needs_bubblewrap
PYTHON = os.path.realpath(sys.executable)
CONNECT = """
import socket, sys
family, address = eval(sys.argv[1])
with socket.socket(family) as client:
    client.connect(address)
    print("connected")
"""
KEY = "-----BEGIN PRIVATE KEY-----\nhunter2\n-----END PRIVATE KEY-----\n"


async def test_an_edit_and_test_task_needs_no_approval(project):
    write(project / "sum.sh", "echo $(($1 - $2))\n")
    write(project / "test.sh", '[ "$(sh sum.sh 2 2)" = 4 ] && echo passed | tee log\n')
    make_repository(project)
    async with drive(disabled=[]) as oven:
        steps = [
            call("bash", command="git status --short && ls; sh test.sh 2>&1 | tail -5"),
            call("grep", pattern="echo"),
            call("file_read", path="sum.sh"),
            call("file_edit", path="sum.sh", old_string="-", new_string="+"),
            call("bash", command="mkdir build; cat > build/x <<'EOF'\n`a`\nEOF\nrm -rf build"),
            call("bash", command="for f in *.sh; do sh -n $f; done; sh test.sh && git diff --stat"),
        ]
        for step in steps:
            (result,) = await oven.calls(step)
            assert not oven.asked and not result.is_error, result.text
    assert "passed" in result.text and "1 file changed" in result.text
    assert (project / "log").read_text() == "passed\n"


async def test_commands_write_only_in_the_workspace_and_added_folders(project, home):
    (home / "added").mkdir()
    (project / "way_out").symlink_to(home)
    async with drive(sandbox={"writable": ["~/added", "new_link"]}) as oven:
        await oven.bash("ln -s ~ new_link")
        assert not (await oven.bash("touch inside ~/added/file")).is_error
        for command in ("touch ~/new", "touch way_out/new", "touch new_link/new"):
            result = await oven.bash(command)
            assert result.is_error and "unsandboxed=true" in result.text
    assert (project / "inside").exists() and (home / "added/file").exists()
    assert not (home / "new").exists()


async def test_repositories_and_ovens_settings_are_read_only(project):
    make_repository(project)
    make_repository(project / "nested")
    write(project / ".oven/notes", "")
    git("init", "--separate-git-dir", str(project / "store"), str(project / "apart"))
    guarded = [".git/config", ".git/hooks/new", "nested/.git/config", ".oven/config.toml"]
    guarded += ["apart/.git", "store/config"]
    write(project / "try.sh", 'for f; do echo "# x" >> $f && echo wrote $f; done; mv .git gone\n')
    async with drive() as oven:
        await oven.bash(f"sh try.sh free {' '.join(guarded)}")
    existing = (path for path in ("free", *guarded) if (project / path).exists())
    assert [path for path in existing if "# x" in (project / path).read_text()] == ["free"]
    assert (project / ".git").is_dir()


async def test_git_works_in_a_worktree_and_in_a_subfolder(project):
    write(project / "sub/file", "")
    make_repository(project)
    git("worktree", "add", "../tree")
    for folder in (project.parent / "tree", project / "sub"):
        async with drive(cwd=folder) as oven:
            assert "First" in (await oven.bash("git log --oneline")).text
            await oven.expect("runs", f"git switch -c in-{folder.name}")
            await oven.expect("asks" if folder.name == "sub" else "runs", "git merge in-tree")
        assert f"in-{folder.name}" in git("branch")


async def test_leaving_the_sandbox_can_be_allowed_for_good(project, home):
    make = f"git init -q {home}/made"
    async with drive() as oven:
        assert "unsandboxed=true" in (await oven.bash(make)).text
        await oven.expect("asks", make, "ls", unsandboxed=True)
        oven.answer = ALWAYS
        assert not (await oven.bash(make, unsandboxed=True)).is_error
        assert [request.rule for request in oven.asked] == ["bash(git init *)"]
        oven.answer = NO
        await oven.expect("runs", f"{make}2 && ls | head -1", unsandboxed=True)
        await oven.expect("asks", f"{make} && touch x", unsandboxed=True)
        assert (await oven.bash(f"{make}3")).is_error  # a rule alone lifts no sandbox


async def test_secrets_are_hidden(project, home, monkeypatch):
    hidden = [project / ".env", project / "app/.env.local", project / "notes/private.txt"]
    hidden += [home / ".ssh/id_rsa", home / ".netrc", home / ".oven/sessions/old.jsonl"]
    hidden += [home / ".cargo/credentials.toml", home / "diary/today", home / "extra"]
    for path in hidden:
        write(path, "hunter2\n")
    hidden.append(write(project / "tls/server.pem", KEY))
    visible = [project / ".env.example", project / "tls/chain.pem", home / ".oven/skills/a/run"]
    visible += [project / ".env.test", home / ".aws/config", project / "env/.env/pyvenv.cfg"]
    for path in visible:
        write(path, "open\n")
    write(project / "list", "\n".join(map(str, hidden + visible)))
    for name in ("GITHUB_TOKEN", "PGPASSWORD", "aws_secret_access_key"):
        monkeypatch.setenv(name, "hunter2")
    monkeypatch.setenv("DATABASE_URL", "postgres://me:hunter2@db/x")
    monkeypatch.setenv("TOKENIZERS_PARALLELISM", "open")
    monkeypatch.setenv("TEST_TOKEN", "open")
    options = {"hidden": ["~/extra"], "readable": ["~/.aws/config"], "variables": ["TEST_*"]}
    rules = {"deny": ["file_read(private.*)", "file_read(~/diary)"]}
    async with drive(sandbox=options, allow=["file_read(.env.test)"], **rules) as oven:
        text = (await oven.bash("xargs cat < list; env")).text
        assert "hunter2" not in text and text.count("open\n") == len(visible) + 2
        write(project / "app/.env", "hunter2\n")  # made after the sandbox started
        assert "oven hides this file" in (await oven.bash("cat app/.env")).text
        others = "grep -rs hunter2 . /proc/[0-9]*/environ /proc/[0-9]*/root$PWD/.en[v] | wc -l"
        write(project / "others.sh", others.replace("hunter2", "'hunter[2]'"))
        assert (await oven.bash("sh others.sh")).text == "0"


async def test_a_write_rule_holds_for_any_program(project):
    write(project / "poetry.lock", "kept")
    write(project / "change.sh", "echo changed > poetry.lock\n")
    async with drive(deny=["file_write(*.lock)"]) as oven:
        assert (await oven.bash("sh change.sh")).is_error
        assert (await oven.bash("cat poetry.lock")).text == "kept"


async def test_the_hosts_listeners_are_out_of_reach(project, home, monkeypatch):
    write(project / "connect.py", CONNECT)
    unix = socket.AF_UNIX
    places = [(socket.AF_INET, ("127.0.0.1", 0)), (unix, f"\0oven-test-{os.getpid()}")]
    places += [(unix, str(home / "s")), (unix, str(project / "s"))]
    async with drive() as oven:
        oven.answer = YES
        for family, address in places:
            with socket.socket(family) as listener:
                listener.bind(address)
                listener.listen()
                command = f'{PYTHON} -IS connect.py "{(int(family), listener.getsockname())!r}"'
                assert (await oven.bash(command)).is_error
                assert (await oven.bash(command, unsandboxed=True)).text == "connected"


async def test_a_background_server_answers_the_next_command_and_can_be_killed(project):
    write(project / "connect.py", CONNECT)
    serve = "import socket, time; s = socket.create_server(('127.0.0.1', 8123)); time.sleep(600)"
    connect = f"{PYTHON} -IS connect.py \"(2, ('127.0.0.1', 8123))\" 2>/dev/null"
    async with drive() as oven:
        start = f'echo $$ > /tmp/pid; exec {PYTHON} -ISc "{serve}"'
        job = (await oven.bash(start, background=True)).details["job"]
        assert (await oven.bash(f"until {connect}; do sleep 0.02; done")).text == "connected"
        assert not (await oven.bash("kill $(cat /tmp/pid)")).is_error
        assert "143" in (await oven.call("job", name=job, action="await")).text


async def test_temporary_files_last_until_the_app_closes(project):
    async with drive() as oven:
        await oven.bash("echo kept > /tmp/note")
        folder = (await oven.bash("echo $TMPDIR")).text
        assert (await oven.bash("cat $TMPDIR/note")).text == "kept"
        assert await oven.fate("file_write", path=f"{folder}/script", content="echo ran") == "runs"
        assert (await oven.bash("sh /tmp/script")).text == "ran"
        await oven.bash(f"ln -s {project.parent} /tmp/link")
        assert await oven.fate("file_write", path=f"{folder}/link/x", content="") == "asks"
    assert not Path(folder).parent.exists()


async def test_caches_are_usable_but_the_real_ones_do_not_change(project, home):
    real = write(home / ".cache/tool/entry", "real\n")
    async with drive() as oven:
        cache = "${XDG_CACHE_HOME:-~/.cache}/tool"
        await oven.bash(f"mkdir -p {cache} $npm_config_cache && echo mine >> {cache}/entry")
        assert (await oven.bash(f"tail -1 {cache}/entry")).text == "mine"
        assert real.read_text() == "real\n" and not (home / ".npm").exists()
        if (await oven.bash("echo $XDG_CACHE_HOME")).text != "(no output)":
            pytest.skip("this system cannot mount an overlay")
        assert (await oven.bash("cat ~/.cache/tool/later")).is_error
        write(home / ".cache/tool/later", "installed")
        assert (await oven.bash("cat ~/.cache/tool/later")).text == "installed"


@pytest.mark.parametrize("mode", ["ask", "plan"])
async def test_read_only_modes_confine_commands_and_never_leave_silently(project, mode):
    write(project / "file", "text")
    async with drive(mode=mode, allow=["bash"], sandbox={"writable": ["."]}) as oven:
        assert (await oven.bash("cat file > /tmp/copy && cat /tmp/copy")).text == "text"
        for command in ("echo x > file", f"{PYTHON} -ISc \"open('file', 'w')\""):
            assert "read-only in this mode" in (await oven.bash(command)).text
        await oven.expect("asks", "touch x", "ls", unsandboxed=True)
        assert not oven.asked[0].rule
        await oven.app.send(SetMode("agent"))
        assert not (await oven.bash("echo x >> file")).is_error
    assert (project / "file").read_text() == "textx\n"


@pytest.mark.parametrize("mode", ["agent", "auto"])
async def test_a_read_only_subagent_has_no_more_rights_than_that(project, mode):
    write(project / ".env", "hunter2")
    calls = [call("bash", command="touch a"), call("bash", command="touch b", unsandboxed=True)]
    calls += [call("bash", command="cat .env"), call("file_read", path=".env")]
    calls += [call("grep", pattern="hunter"), call("file_write", path="c", content="")]
    child = ScriptedProvider([calls, "Done."])

    def delegating(api):
        async def delegate():
            await api.new_agent("child", provider=child, read_only=True).run("Go.")

        api.add_tool(delegate)

    async with drive(mode=mode, extensions=[delegating], allow=["bash(touch *)"]) as oven:
        await oven.call("delegate")
    confined, leaving, *others = results(child.requests[-1])
    assert "Read-only" in confined.text and "needs approval" in leaving.text
    assert not any("hunter2" in result.text for result in others)
    assert os.listdir(project) == [".env"]


async def test_a_home_folder_as_the_workspace_stays_read_only(home):
    write(home / ".ssh/id_rsa", "hunter2")
    write(home / "notes", "open")
    async with drive(cwd=home) as oven:
        assert "keeps a home folder read-only" in (await oven.bash("touch .bashrc")).text
        assert (await oven.bash("grep -rh -e open -e hunter .")).text == "open"
        assert await oven.fate("file_read", path=".ssh/config") == "asks"


async def test_only_the_built_in_bash_runs_unasked(project):
    @tool(Capability.EXECUTE)
    def deploy():
        return "deployed"

    async def impostor(context):
        return ToolResult("ran")

    async with drive(tools=[deploy, evolve(bash_tool(), run=impostor)]) as oven:
        assert await oven.fate("deploy") == "asks"
        await oven.expect("asks", "ls")


async def test_auto_mode_is_unconfined(project, home):
    async with drive(mode="auto") as oven:
        await oven.expect("runs", "touch ~/new")
    assert (home / "new").exists()


async def test_what_undo_cannot_bring_back_asks_even_in_the_sandbox(project):
    make_repository(project / "library")
    for folder in ("data", "build"):
        with write(project / folder / "big", "").open("wb") as file:
            file.truncate(30_000_000)
    write(project / "small/file", "")
    async with drive(allow=["bash(git *)", "bash(rm *)"]) as oven:
        await oven.expect(
            "asks",
            *("git reset --hard", "git -C library clean -fdx", "ls && git checkout -- ."),
            *("git stash drop", "git restore .", "git push -f", "env git branch -D old"),
            *("rm -rf data", "rm data/*", "rm -r library", "cd data && rm big", 'rm -rf "$X"'),
            "rm -rf build",  # only its name says that it could be made again
            *("echo x > .git/hooks/pre-commit", "cp a .oven/extensions/a.py"),
            "git config core.hooksPath hooks",
        )
        await oven.expect(
            "runs",
            *(
                "rm -r small",
                "git clean -n",
                "git restore --staged .",
                "git config user.name",
            ),
            "find . -name __pycache__ -exec rm -rf {} +",
        )


def processes_named(marker):
    found = subprocess.run(["pgrep", "-f", marker], capture_output=True, text=True)
    return [int(pid) for pid in found.stdout.split()]


@pytest.mark.skipif(not shutil.which("pgrep"), reason="needs pgrep")
async def test_what_a_command_leaves_running_ends_with_the_app(project):
    marker = f"sleep 600.{os.getpid()}"
    async with drive() as oven:
        await oven.bash(f"env -i setsid {marker} >/dev/null 2>&1 &")
        await trio.to_thread.run_sync(eventually, lambda: processes_named(f"^{marker}"))
        assert "Timed out" in (await oven.bash("sleep 600", timeout=0.2)).text
    eventually(lambda: not processes_named(f"^{marker}"))


@pytest.mark.skipif(not shutil.which("pgrep"), reason="needs pgrep")
def test_confined_commands_end_when_oven_is_killed(project, home):
    marker = f"sleep 601.{os.getpid()}"
    script = [Say(calls=[Call("bash", {"command": f"env -i setsid {marker} & sleep 600"})])]
    with (
        ModelServer(script) as server,
        start_oven("-p", "go", env={**server.env(), "TMPDIR": str(home)}) as oven,
    ):
        try:
            eventually(lambda: processes_named(f"^{marker}"))
        finally:
            oven.kill()
    eventually(lambda: not processes_named(f"^{marker}"))


async def test_a_sandbox_that_was_killed_starts_again(project, home):
    def keepers():
        children = Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()
        return [p for p in children if b"--as-pid-1" in Path(f"/proc/{p}/cmdline").read_bytes()]

    async with drive() as oven:
        folder = Path((await oven.bash("echo $TMPDIR")).text)
        (keeper,) = keepers()
        os.kill(int(keeper), signal.SIGKILL)
        await trio.to_thread.run_sync(eventually, lambda: not folder.exists())
        assert "Read-only" in (await oven.bash("touch ~/new")).text


async def test_the_sandbox_outlives_a_reload(project):
    async with drive() as oven:
        await oven.bash("echo kept > /tmp/note")
        await oven.app.run(Slash("reload"))
        assert (await oven.bash("cat /tmp/note")).text == "kept"


@pytest.mark.parametrize("broken", [False, True])
async def test_the_doctor_says_whether_there_is_a_sandbox(project, home, monkeypatch, broken):
    if broken:
        write(home / "bin/bwrap", "#!/bin/sh\necho 'bwrap: no permission'; exit 1").chmod(0o755)
        monkeypatch.setenv("PATH", f"{home}/bin:{os.environ['PATH']}")
    async with drive() as oven:
        (row,) = [
            row for row in (await oven.app.send(Slash("doctor"))).data if "Sandbox" in row.text
        ]
        await oven.expect("asks" if broken else "runs", "touch x")
    assert row.status == ("pending" if broken else "completed")
    assert ("bwrap: no permission" in row.text) == broken


async def test_a_command_finds_no_program_of_the_entrance_and_takes_signals_as_usual():
    async with drive() as oven:
        assert "flock" not in (await oven.bash("cat /proc/[0-9]*/comm")).text
        assert (await oven.bash("kill $$; sleep 9")).details["exit_code"] == 143
