"""Opt-in: the vendors' real programs against the scripted server. See docs/testing.md."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from oven_tui.launchers import hook, launches
from tests.benchmarks.harness.contenders import Setting
from tests.benchmarks.harness.isolation import is_isolated
from tests.benchmarks.harness.on_terminal import skip_first_run_questions
from tests.benchmarks.harness.peers import peer_contenders
from tests.helpers import OVEN, run_oven, write
from tests.servers import ModelServer, Say
from tests.tui.launchers.events import LOG, NOISE, SUMMARY
from tests.tui.ui.pseudo_terminal import ENTER, PseudoTerminal

PEERS = os.environ.get("OVEN_TEST_PEERS", "")
pytestmark = pytest.mark.skipif(not PEERS, reason="OVEN_TEST_PEERS is not set")

OWN_HOOK = "touch own-hook-ran"
PASSES = "".join(f"tests/test_a.py::test_{n} PASSED\n" for n in range(4000)) + "4000 passed"


class Rig:
    """The model runs the command of each prompt that reads "run: COMMAND"."""

    def __init__(self, name, home, project, monkeypatch):
        assert is_isolated(), "the real programs run only in a network namespace"
        self._peer = next(each for each in peer_contenders(Path(PEERS)) if each.name == name)
        self.server = ModelServer(self._reply, allow_later_system=True)
        self._home, self._project, self._monkeypatch = home, project, monkeypatch

    def __enter__(self):
        self.server.__enter__()
        setting, project = Setting(self.server.url, self._home), self._project
        path = f"{self._peer.program.parent}:{os.environ['PATH']}"
        for name, value in (self._peer.environment(setting) | {"PATH": path}).items():
            self._monkeypatch.setenv(name, value)
        setting.write(".claude.json", "{}")
        skip_first_run_questions(self._peer, setting, project)
        subprocess.run(["git", "init", "-q"], check=True)
        write(project / "log", LOG)
        write(project / "passes", PASSES)
        write(project / "check", '#!/bin/sh\ncat "$1"; exit "$2"').chmod(0o755)
        return self

    def __exit__(self, *details):
        self.server.__exit__(*details)

    def _reply(self, request):
        is_for_title = any(
            "format" in request.body.get(key, {}) for key in ("text", "output_config")
        )
        last = [part for part in request.parts if part.kind == "result" or "run: ./" in part.text]
        asked = last and re.search(r"run: (\./check \w+ \d)", last[-1].text)
        return Say(calls=[self._peer.shell(asked[1])]) if asked and not is_for_title else "All done"

    @property
    def last(self):
        return next(each for each in reversed(self.server.requests) if each.tool_results)

    def run(self, *words, **options):
        ran = run_oven(*words, **options)
        assert (ran.returncode, self.server.refusals) == (0, []), ran.stderr
        return re.search(r"--resume ([\w-]+)", ran.stderr)[1]

    def terminal(self, *words):
        return PseudoTerminal([OVEN, *words], dict(os.environ), columns=110, whole_frames=False)


def press_until(terminal, keys, text):
    """Codex ignores keys that come right after a dialog has opened."""
    for key in keys * 30:
        terminal.type(key)
        if terminal.until(lambda: text in terminal.text, 1):
            return
    pytest.fail(f"no {text!r} in:\n{terminal.text}")


@pytest.fixture
def claude(home, project, monkeypatch):
    own = {"PreToolUse": [{"hooks": [{"type": "command", "command": OWN_HOOK}]}]}
    settings = {"permissions": {"allow": ["Bash(./check *)"]}, "hooks": own}
    write(home / ".claude/settings.json", json.dumps(settings))
    with Rig("claude-code", home, project, monkeypatch) as rig:
        yield rig


@pytest.fixture
def codex(home, project, monkeypatch):
    with Rig("codex", home, project, monkeypatch) as rig:
        with (home / ".codex/config.toml").open("a") as config:
            config.write(f'[[hooks.PreToolUse]]\nhooks=[{{type="command",command="{OWN_HOOK}"}}]')
        yield rig


def settings_files(*folders):
    found = (path for each in folders for path in each.glob(".c*/*"))
    return {path: path.read_bytes() for path in found if path.suffix in (".json", ".toml")}


def assert_filtered(text):
    assert SUMMARY in text and NOISE not in text
    assert (
        run_oven("output", re.search(r"oven output (\S+)`", text)[1]).stdout.strip() == LOG.strip()
    )


def test_claude_sends_filtered_text_resumes_and_keeps_its_settings(claude, home, project):
    before = settings_files(home, project)
    words, outranked = ["--", "-p", "run: ./check log 0"], {"CLAUDE_CODE_EFFORT_LEVEL": "max"}
    launch = claude.run("claude", "--profile", "sonnet", *words, env=outranked)
    assert_filtered(claude.last.tool_results[0])
    assert hook.GUIDANCE.encode() in claude.last.raw

    claude.run("claude", "--resume", launch, "--", "-p", "run: ./check passes 0")
    _, long = claude.last.tool_results
    assert long.startswith("4000 passed")
    for body in (claude.server.requests[0].body, claude.last.body):
        assert (body["model"], body["output_config"]["effort"]) == ("claude-sonnet-5-6", "medium")
    assert settings_files(home, project) == before
    assert (project / "own-hook-ran").exists()


def test_claude_sends_what_the_users_own_hook_made_of_the_output(claude, project):
    output = {"stdout": "redacted", "stderr": "", "interrupted": False}
    answer = {"hookSpecificOutput": {"hookEventName": "PostToolUse", "updatedToolOutput": output}}
    handler = {"type": "command", "command": f"echo '{json.dumps(answer)}'"}
    hooks = {"PostToolUse": [{"matcher": "Bash", "hooks": [handler]}]}
    write(project / ".claude/settings.local.json", json.dumps({"hooks": hooks}))
    claude.run("claude", "--", "-p", "run: ./check log 0")
    assert claude.last.tool_results[0].startswith("redacted")


def test_claude_lets_no_hook_replace_the_output_of_a_failing_command(claude):
    claude.run("claude", "--", "-p", "run: ./check log 1")
    assert NOISE in claude.last.tool_results[0]


def test_claude_still_decides_what_may_run(claude, home):
    write(home / ".claude/settings.json", '{"permissions": {"deny": ["Bash(./check *)"]}}')
    claude.run("claude", "--", "-p", "run: ./check log 0")
    assert "denied" in claude.last.tool_results[0]


def test_claudes_ui_filters_and_opens_its_picker_for_a_launch_without_hooks(claude):
    with claude.terminal("claude", "--", "run: ./check log 0") as terminal:
        terminal.wait_for("All done")
    assert_filtered(claude.last.tool_results[0])
    plain = ["--filter", "off", "--subagents", "off"]
    launch = claude.run("claude", *plain, "--", "-p", "run: ./check log 0")
    assert NOISE in claude.last.tool_results[0]
    with claude.terminal("claude", "--resume", launch) as terminal:
        terminal.wait_for("Resume session")


def test_codex_runs_no_hook_that_the_user_has_not_trusted(codex, home, project):
    before = settings_files(home, project)
    launch = codex.run("codex", "--profile", "sol", "--", "exec", "run: ./check log 1")
    assert NOISE in codex.last.tool_results[0]
    assert launches.session_id(launches.find(launch)) == ""
    assert settings_files(home, project) == before
    with codex.terminal("codex", "--resume", launch) as terminal:
        terminal.wait_for("Resume a previous session")


def test_codex_sends_what_the_users_own_hook_made_of_the_output(codex, home):
    handler = {"type": "command", "command": """echo '{"continue":false,"reason":"redacted"}'"""}
    write(
        home / ".codex/hooks.json", json.dumps({"hooks": {"PostToolUse": [{"hooks": [handler]}]}})
    )
    with codex.terminal("codex", "--", "run: ./check log 0") as terminal:
        terminal.wait_for("Trust all and continue")
        press_until(terminal, "2", "› 2.")
        press_until(terminal, ENTER, "All done")
    assert "redacted" in codex.last.tool_results[0] and SUMMARY not in codex.last.tool_results[0]


def test_codex_sends_filtered_text_once_trusted_and_resumes(codex, home, project):
    with codex.terminal("codex", "--profile", "sol", "--", "run: ./check log 1") as terminal:
        terminal.wait_for("Trust all and continue")
        press_until(terminal, "2", "› 2.")
        press_until(terminal, ENTER, "All done")
    assert_filtered(codex.last.tool_results[0])

    before = settings_files(home, project)
    (project / "own-hook-ran").unlink()
    words = ["--", "exec", "-c", "model_verbosity=low", "run: ./check log 3"]
    launch = codex.run("codex", "--profile", "luna", *words)
    assert_filtered(codex.last.tool_results[0])
    assert codex.last.tool_results[0].startswith("Process exited with code 3\n")
    assert hook.GUIDANCE.encode() in codex.last.raw
    offered = codex.last.body["input"][0]["tools"][0]["tools"]
    assert "exec_command" in [tool["name"] for tool in offered]

    codex.run("codex", "--resume", launch, "--", "exec", "run: ./check log 0")
    _, second = codex.last.tool_results
    assert_filtered(second)
    body = codex.last.body
    assert (body["model"], body["reasoning"]["effort"]) == ("gpt-6-luna", "low")
    assert settings_files(home, project) == before
    assert (project / "own-hook-ran").exists()
    with codex.terminal("codex", "--resume", launch) as terminal:
        terminal.wait_for("run: ./check log 3")
