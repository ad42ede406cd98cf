import json
import os
import re
import shlex
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from oven_app import ConfigError
from oven_tui.cli import subcommands
from oven_tui.launchers import launches
from oven_tui.launchers.command_line import check_passed_on, resuming
from oven_tui.launchers.own_hooks import file_with_output_hook
from oven_tui.launchers.vendors import CLAUDE, CODEX, VENDORS
from tests.helpers import OVEN, run_oven, write
from tests.tui.launchers.events import LOG, NOISE, claude_result, codex_result, start
from tests.tui.ui.pseudo_terminal import PseudoTerminal, ctrl

pytestmark = pytest.mark.usefixtures("project")


@pytest.fixture
def programs(tmp_path, monkeypatch):
    stand_in = shlex.join([sys.executable, "-IS", str(Path(__file__).with_name("stand_in.py"))])
    for name in VENDORS:
        write(tmp_path / "bin" / name, f'#!/bin/sh\nexec {stand_in} "$@"').chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")


def launch(line, events=(), **environment):
    ran = run_oven(*shlex.split(line), env={"STAND_IN_EVENTS": json.dumps(events), **environment})
    assert ran.returncode == 0, ran.stderr
    launch_id = re.search(r"--resume ([\w-]+)", ran.stderr)[1]
    return SimpleNamespace(id=launch_id, said=ran.stderr, **json.loads(ran.stdout))


def refusal(line, monkeypatch):
    """In this process, where no program can be found that would replace it."""
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(subcommands, "end_of_start_up", lambda: None)
    name, *words = shlex.split(line)
    with pytest.raises(ConfigError) as refused:
        subcommands.run(name, words)
    return str(refused.value)


def test_claude_gets_the_profile_and_filter_rules_and_originals_come_back(programs, home):
    write(home / ".oven/config.toml", f'[[filter_rules]]\nkeep = ["{NOISE}"]')
    events = [start("one"), claude_result()]
    seen = launch("claude --profile Opus -- -p 'a b'", events, CLAUDE_CODE_EFFORT_LEVEL="low")
    assert seen.words[:4] == ["--model", "claude-opus-5-6", "--effort", "high"]
    assert seen.words[-2:] == ["-p", "a b"]
    assert "CLAUDE_CODE_EFFORT_LEVEL" not in seen.environment
    text = seen.answers[1]["hookSpecificOutput"]["updatedToolOutput"]["stdout"]
    assert NOISE in text and len(text) < len(LOG) / 10
    assert re.fullmatch(f"{seen.id} .* opus .* one  saved 23,.*", launches.listing("claude")[0])
    address = re.search(r"oven output (\S+)`", text)[1]
    assert run_oven("output", address).stdout.rstrip() == LOG.rstrip()


def test_codex_resumes_with_what_the_launch_had_whatever_the_settings_say(programs, home, tmp_path):
    config = home / ".oven/config.toml"
    write(config, 'profile = "mine"\n[profiles.mine]\nmodel = "gpt-5.5"\neffort = "low"')
    first = launch(f"codex -C {tmp_path}", [start("one"), codex_result(tmp_path / "transcript")])
    assert first.words[:4] == ["--model", "gpt-5.5", "-c", 'model_reasoning_effort="low"']
    assert NOISE not in first.answers[1]["reason"]
    assert "you trust them" in first.said and not re.search(
        "hook-trust|trusted_hash", str(first.words)
    )

    write(config, 'filter = "off"')
    again = launch(f"codex --resume {first.id.upper()} -- exec more")
    assert again.words == [*first.words, "exec", "resume", "one", "more"]
    assert (again.id, again.cwd) == (first.id, str(tmp_path.resolve()))


def test_with_all_off_there_is_no_hook_and_resuming_opens_the_picker(programs, home):
    write(home / ".oven/config.toml", 'filter = "off"\nprofile = "sol"')  # not Claude's, so unused
    first = launch("claude --subagents off", [start("unseen")])
    assert first.words == []
    again = launch(f"claude --resume {first.id} --subagents auto --profile haiku")
    assert again.hooks == ["SessionStart"]
    assert (again.words[1], again.words[-1]) == ("claude-haiku-5-5", "--resume")


def own_hook(matcher, event="PostToolUse"):
    group = {"matcher": matcher, "hooks": [{"type": "command", "command": "redact"}]}
    return json.dumps({"hooks": {event: [group]}})


def test_the_filter_stands_back_for_a_hook_that_it_could_undo(programs, home):
    settings = write(home / ".claude/settings.json", own_hook("Bash"))
    first = launch("claude")
    assert first.hooks == ["SessionStart"]
    assert "not filtered" in first.said and str(settings) in first.said
    assert "PostToolUse" in launch("claude --filter filter").hooks
    settings.unlink()
    assert "PostToolUse" in launch(f"claude --resume {first.id}").hooks


@pytest.mark.parametrize(
    ("name", "text", "is_found"),
    [
        ("~/.claude/settings.json", own_hook(None), True),
        ("~/.claude/settings.json", "\ufeff" + own_hook("*") + "\r\n", True),
        ("~/.claude/settings.json", "// mine\n" + own_hook("Bash"), True),
        (".claude/settings.local.json", own_hook("Read, Bash"), True),
        ("../.claude/settings.json", own_hook("^B.*"), True),
        ("../moved/settings.json", own_hook(""), True),
        ("~/.claude/plugins/cache/shop/redact/1.0/hooks/hooks.json", own_hook("Bash"), True),
        ("~/.codex/hooks.json", own_hook("Bash"), True),
        (".codex/config.toml", '[[hooks.PostToolUse]]\nhooks = [{command = "redact"}]', True),
        (".codex/config.toml", "# no PostToolUse here", False),
        (".claude/settings.json", "\ufeff" + own_hook("Edit|Write"), False),
        (".claude/settings.json", own_hook("Bash", "PostToolUseFailure"), False),
        (".claude/settings.json", '{"hooks": {"PostToolUse": [{"hooks": []}]}}', False),
        (".claude/settings.json", "{", False),
        (".claude/skills/a/SKILL.md", "---\r\nhooks:\r\n  PostToolUse: []\r\n---\r\n", True),
        ("~/.claude/agents/team/a.md", "---\nhooks:\n  PostToolUse: []\n---\n", True),
        (".claude/skills/a/SKILL.md", "---\nname: a\n---\nPostToolUse: runs last", False),
        ("../given/hooks/hooks.json", own_hook("Bash"), True),
    ],
)
def test_own_hooks_on_the_shells_output_are_found(name, text, is_found, project, monkeypatch):
    path = write(Path(os.path.abspath(os.path.expanduser(name))), text)
    if "moved" in name:
        monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(path.parent))
    words = ["--plugin-dir", str(project.parent / "given"), "a prompt " * 99]
    found = file_with_output_hook(CODEX if "codex" in name else CLAUDE, str(project), words)
    assert found == (path if is_found else None)


def test_a_prompt_is_never_taken_for_the_session_to_resume():
    with pytest.raises(ConfigError, match="picker"):
        resuming(CODEX, "", ["go on"])


def test_the_program_has_the_terminal_the_signals_and_the_exit_code(programs):
    environment = os.environ | {"STAND_IN_WAITS": "1"}
    with PseudoTerminal([OVEN, "claude"], environment, whole_frames=False) as terminal:
        terminal.wait_for("on a terminal: True")
        terminal.type(ctrl("c"))
        terminal.wait_for("interrupted")
        terminal.process.terminate()
        assert terminal.exit_code() == 42
        assert terminal.transcript.count("interrupted") == 1


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("claude", "npm install -g @anthropic-ai/claude-code"),
        ("codex", "npm install -g @openai/codex"),
        ("claude --profile sol", "not for Claude Code. Use one of opus, sonnet, haiku"),
        ("codex --profile opus", "not for Codex"),
        ("claude --profile resold", "not for Claude Code"),
        ("claude --profile quick", "takes only low"),
        ("claude --profile nope", "no profile `nope`"),
        ("claude -- --model opus", "--profile"),
        ("claude --resume claude-00000000", "--list"),
        ("claude --resume ..", "--list"),
        ("claude --resume ''", "--list"),
    ],
)
def test_a_launch_that_cannot_work_is_refused_and_not_recorded(line, message, home, monkeypatch):
    profiles = 'resold.model = "openrouter/anthropic/claude"\n'
    profiles += 'quick = {model = "anthropic/claude-haiku-5-5", effort = "none"}'
    write(home / ".oven/config.toml", f"[profiles]\n{profiles}")
    assert message in refusal(line, monkeypatch)
    assert not (home / ".oven/launches").exists()


def test_a_launch_that_cannot_be_resumed_says_why(tmp_path, monkeypatch):
    folder = launches.new_folder("codex")
    launches.save(folder, launches.Launch("codex", str(tmp_path / "gone")))
    assert "Use `oven codex`" in refusal(f"claude --resume {folder.name}", monkeypatch)
    assert "which is gone" in refusal(f"codex --resume {folder.name}", monkeypatch)
    write(folder / "launch.json", "{")
    assert "damaged" in refusal(f"codex --resume {folder.name}", monkeypatch)
    assert "damaged" in launches.listing("codex")[0]


@pytest.mark.parametrize(
    ("line", "overridden"),
    [
        ("claude -p hi --effort=max", "profile"),
        ("claude --settings {}", "hook"),
        ("claude --bare", "hook"),
        ("claude --dangerously-skip-permissions", "permissions"),
        ("claude --permission-mode plan", "permissions"),
        ("claude --allowed-tools Bash", "permissions"),
        ("codex exec -mgpt-5.5", "profile"),
        ("codex -p work", "profile"),
        ("codex -c 'model = 1'", "profile"),
        ("codex --config=hooks.state={}", "hook"),
        ("codex -cfeatures.hooks=false", "hook"),
        ("codex --disable hooks", "hook"),
        ("codex exec --dangerously-bypass-hook-trust", "hook"),
        ("codex -s=danger-full-access", "permissions"),
        ("codex -c approval_policy=never", "permissions"),
        ("codex --yolo", "permissions"),
        ("claude -pc --output-format json 'explain --model'", None),
        ("claude -p -- --bare", None),
        ("codex exec --json -c model_verbosity=low -iscreen.png -", None),
    ],
)
def test_only_flags_that_would_override_the_launch_are_refused(line, overridden):
    name, *words = shlex.split(line)
    try:
        refused = check_passed_on(VENDORS[name], words)
    except ConfigError as error:
        refused = re.search(r"override the (\w+)", str(error))[1]
    assert refused == overridden
