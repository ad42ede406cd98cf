"""Typing to jobs and awaiting their output, with real programs."""

import shutil
import sys
import time

import pytest

from oven import Mode
from oven.gate import Decision, Verdict
from oven.testing import call
from oven_app import SetMode, Slash
from oven_app.features.sandbox.git.repositories import Repositories
from tests.app.features.safety.driving import ALWAYS, NO, NO_SANDBOX, YES, drive, needs_bubblewrap
from tests.helpers import git, make_repository, write

pytestmark = pytest.mark.usefixtures("project")

PYTHON = shutil.which("python3", path="/usr/local/bin:/usr/bin") or sys.executable
KEY = "sk-ant-0123456789abcdefghij"
confined_or_not = pytest.mark.parametrize(
    "mode", ["auto", pytest.param("agent", marks=needs_bubblewrap)]
)


async def answer(driver, text, **more):
    return (await driver.call("job", name="bash-1", action="write", input=text, **more)).text


async def fate(driver, text):
    return await driver.fate("job", name="bash-1", action="write", input=text)


@confined_or_not
async def test_pdb_answers_each_write(project, mode):
    write(project / "a.py", "import time\ntotal = 6 * 7\ntime.sleep(1.2)\nprint('done')\n")
    async with drive(mode=mode) as driver:
        assert (
            "import time\n(Pdb)" in (await driver.bash(f"{PYTHON} -m pdb a.py", until="(Pdb)")).text
        )
        assert "-> print('done')\n(Pdb)" in await answer(driver, "b 4\nc", until="->.*\n.Pdb. ")
        assert await answer(driver, "p total") == "42\n(Pdb) \n[bash-1: running]"
        assert "exit code 0" in await answer(driver, "q", until="never")
        assert "has ended" in await answer(driver, "p total")


@confined_or_not
@pytest.mark.parametrize(
    ("repl", "slow"),
    [
        (f"{PYTHON} -i", "__import__('time').sleep(1.2) or x + 2"),
        ("node -i", "Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1200) && x + 2"),
    ],
)
async def test_a_repl_is_started_and_asked_in_one_reply(mode, repl, slow):
    if not shutil.which(repl.split()[0]):
        pytest.skip("it is not installed")
    async with drive(mode=mode) as driver:
        *_, result = await driver.calls(
            call("bash", command=repl, until="> "),
            call("job", name="bash-1", input="x = 4000"),
            call("job", name="bash-1", input=slow),
        )
        assert "4002\n>" in result.text
        assert "exit code 0" in await answer(driver, "\x04", until="never")


async def test_a_repl_prompts_without_being_told_to():
    async with drive(mode="auto") as driver:
        result = await driver.bash(f"cd . && {PYTHON}", until=">>> ")
        assert ">>> " in result.text and "42\n>>>" in await answer(driver, "6 * 7")


@needs_bubblewrap
async def test_what_a_job_did_to_git_is_saved_at_the_exit(project, monkeypatch):
    write(project / "a.txt", "")
    make_repository(project)
    async with drive(mode="agent") as driver:
        await driver.bash("read go; git branch late; echo made; sleep 99", background=True)
        await driver.call("job", name="bash-1", input="go", until="made")
        settle = Repositories.settle  # as slow as on a busy machine
        monkeypatch.setattr(Repositories, "settle", lambda *all: time.sleep(0.5) or settle(*all))
    assert not driver.app.state.warnings
    assert "late" in git("branch")


@confined_or_not
async def test_a_server_is_used_as_soon_as_it_listens(project, mode):
    write(project / "page.txt", "served")
    async with drive(mode=mode) as driver:
        started = await driver.bash(f"{PYTHON} -m http.server -b 127.0.0.1 0", until=r"port \d+ ")
        port = started.text.split("port ")[1].split()[0]
        fetch = f"import urllib.request as r; print(r.urlopen('http://127.0.0.1:{port}/page.txt').read())"
        page, log = await driver.calls(
            call("bash", command=f'{PYTHON} -c "{fetch}"'),
            call("job", name="bash-1", action="await", until="GET /page"),
        )
    assert "served" in page.text and "200" in log.text and "running" in log.text


async def test_a_wait_says_when_nothing_matched_and_loses_no_output():
    async with drive(mode="auto") as driver:
        await driver.bash(
            r"printf '\033[32mre'; sleep 0.1; printf 'ady\033[0m [\n'; cat", until="ready ["
        )
        late = await answer(driver, "hello", until="hel+o")
        assert late == "hello\n[bash-1: running]"
        missed = await driver.call("job", name="bash-1", until="hello", timeout=0.1)
        assert "did not match within 0.1 s" in missed.text
        crashed = await driver.bash("echo no such port; exit 3", until="Listening")
        assert "no such port\n[bash-2: exit code 3. `until` did not match.]" in crashed.text


async def test_a_job_that_cannot_take_input_says_why():
    async with drive(mode="auto") as driver:
        await driver.bash("echo up; sleep 60", until="up")
        assert "not reading its input" in await answer(driver, "x" * 200_000, timeout=0.2)
        await driver.bash("sleep 60 &")
        assert "takes no input" in (await driver.call("job", name="bash-2", input="x")).text
        assert "no job named" in (await driver.call("job", name="bash-9", input="x")).text


async def test_leave_to_start_a_program_is_not_leave_to_type_to_it(project):
    async with drive(sandbox=NO_SANDBOX, allow=[f"bash({PYTHON} -i)", "job"]) as driver:
        await driver.bash(f"{PYTHON} -i", until=">>> ")
        assert await fate(driver, "open('made', 'w')") == "asks"
        assert "-i`, which runs outside" in driver.asked[0].reason
        assert not (project / "made").exists()
        driver.answer = ALWAYS
        assert [await fate(driver, "open('made', 'w')") for _ in range(2)] == ["asks", "runs"]
        await driver.bash(f"{PYTHON} -i", until=">>> ")
        driver.answer = NO
        assert await driver.fate("job", name="bash-2", input="1") == "asks"
    assert (project / "made").exists()


@needs_bubblewrap
@pytest.mark.parametrize(
    ("started_in", "unsandboxed", "typed_in", "expected"),
    [
        ("agent", False, "agent", "runs"),
        ("agent", True, "agent", "asks"),
        ("auto", False, "agent", "asks"),
        ("agent", False, "ask", "asks"),
        ("ask", False, "ask", "runs"),
    ],
)
async def test_a_job_keeps_the_rights_of_its_start(started_in, unsandboxed, typed_in, expected):
    async with drive(mode=started_in) as driver:
        driver.answer = YES
        await driver.bash(f"{PYTHON} -i", until=">>> ", unsandboxed=unsandboxed)
        await driver.app.send(SetMode(Mode(typed_in)))
        assert await fate(driver, "print(len([1]))") == expected


@confined_or_not
async def test_rules_and_guards_hold_in_a_shell(project, mode):
    def guard(api):
        def no_curl(context, verdict):
            is_curl = context.tool.name == "bash" and "curl" in context.arguments["command"]
            return Verdict(Decision.DENY, "No curl.") if is_curl else verdict

        api.judge(no_curl)

    write(project / "private/plan.txt", "the plan")
    rules = {"deny": ["bash(git push *)", "file_read(private/plan.txt)"], "ask": ["bash(touch *)"]}
    async with drive(mode=mode, extensions=[guard], **rules) as driver:
        await driver.bash("PS1='$ ' sh -i", until="$ ")
        expected = {
            "echo hi": "runs",
            "true; git push origin": "denied",
            "touch a": "asks",
            "curl --version": "denied",
            "cd private": "runs",
            "cat plan.txt": "denied",
        }
        assert {line: await fate(driver, line) for line in expected} == expected
        driver.answer = YES
        await fate(driver, "git \\")
        assert await fate(driver, "push origin") == "denied"


async def test_rules_hold_for_plain_commands_in_other_programs():
    async with drive(mode="auto", deny=["bash(git push *)"]) as driver:
        await driver.bash(f"{PYTHON} -i", until=">>> ")
        expected = {"[f(x) for x in ()]": "runs", "git push": "denied", "!git push": "denied"}
        assert {line: await fate(driver, line) for line in expected} == expected


async def test_keys_stay_masked_both_ways(project, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    write(project / "key.txt", KEY)
    async with drive(mode="auto") as driver:
        await driver.bash(f"{PYTHON} -i", until=">>> ")
        shown = await answer(driver, "print(open('key.txt').read())")
        assert KEY not in shown and shown.startswith("[masked key ")
        assert await fate(driver, shown.split("\n")[0]) == "denied"


@confined_or_not
async def test_undo_takes_back_what_typing_changed(project, mode):
    write(project / "a.txt", "old")
    async with drive(mode=mode, disabled=[], no_session=False) as driver:
        await driver.bash(f"{PYTHON} -i", until=">>> ")
        await answer(driver, "with open('a.txt', 'w') as f: f.write('new')\n\n")
        assert (project / "a.txt").read_text() == "new" and not driver.asked
        await driver.call("job", name="bash-1", action="stop")
        for _ in range(3):
            await driver.app.send(Slash("undo", "--force" if mode == "auto" else ""))
    assert (project / "a.txt").read_text() == "old"


async def test_a_write_through_tool_call_is_gated_too():
    async with drive(sandbox=NO_SANDBOX, context_window=8_000) as driver:
        driver.answer = YES
        await driver.bash("echo up; cat", until="up")
        arguments = {"name": "bash-1", "input": "hello", "until": "hello"}
        result = await driver.call("tool_call", name="job", arguments=arguments)
    assert result.text.startswith("hello") and driver.asked[0].subject == "hello"
