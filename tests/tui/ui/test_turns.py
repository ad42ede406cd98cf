"""The real program on a terminal: what a turn looks like."""

import base64
import re

from tests.helpers import run_oven, write
from tests.servers import Call, Cut, Say, Stall
from tests.tui.ui.pseudo_terminal import BACKSPACE, ENTER, ESC, SHIFT_TAB, TAB, UP, ctrl

ANSWER = "It **works** now:\n\n```sh\npytest -q\n```\n\n| a | b |\n|---|--:|\n| x | 10 |\n"


def test_a_whole_turn_is_shown_saved_and_resumed(open_ui, project):
    write(project / "cart.py", "total = price + quantity\n")
    write(project / ".git/HEAD", "ref: refs/heads/fix-total\n")
    edit = {"path": "cart.py", "old_string": "+", "new_string": "*"}
    command = "seq 9; until [ -e go ]; do sleep 0.02; done"
    script = [
        Say("Looking.", [Call("file_edit", edit)], thinking="The sign is wrong."),
        Say(calls=[Call("bash", {"command": command})]),
        ANSWER,
    ]
    ui, server = open_ui(script, "--mode", "auto", columns=60, env={"NO_COLOR": "1"})
    ui.type("fix @crt")
    ui.wait_for("▸ cart.py")
    ui.type(ENTER)
    ui.wait_for_draft("fix @cart.py ")
    ui.type(ENTER)
    ui.wait_for("  … 4 more lines · ctrl-o\n  5\n  6\n  7\n  8\n  9\n")
    (project / "go").touch()
    ui.wait_for("It works now:\n\npytest -q\n\na   b\n─  ──\nx  10\n")
    ui.wait_until_gone("esc esc to stop")
    assert "total = price + quantity" in server.requests[0].raw.decode()
    assert "  1 - total = price + quantity\n  1 + total = price * quantity\n" in ui.transcript
    assert re.search(r"✓ Ran seq 9.* · 9 lines", ui.transcript)
    ui.wait_for("fix-total")
    assert not re.search(rb"\x1b\[(\d+;)*(3\d|9\d)[;m]", ui.raw), "colour despite NO_COLOR"

    assert "The sign is wrong." not in ui.transcript
    before = ui.transcript
    ui.type(ctrl("o"))
    ui.wait_for("∴ The sign is wrong.")
    ui.type("q")
    assert ui.until(lambda: ui.transcript == before)

    ui.type("/copy", ENTER)
    ui.wait_for("the last answer (9 lines)")
    assert b"\x1b]52;c;" + base64.b64encode(ANSWER.encode()) in ui.raw
    ui.type("/exi")
    ui.wait_for("Leave oven")
    ui.type(ENTER)
    assert ui.exit_code() == 0
    session = re.search(r"Resume with: oven --session (\S+)", ui.transcript)[1]

    resumed, _ = open_ui((), "--session", session)
    resumed.wait_for("› fix @cart.py")
    resumed.wait_for("x  10")
    resumed.type(UP)
    resumed.wait_for_draft("fix @cart.py ")


def test_commands_pickers_and_the_shell(open_ui):
    ui, server = open_ui(["Answered."], wait=False)
    ui.type(SHIFT_TAB, "early", ENTER)  # before the prompt is even drawn
    ui.wait_for("Answered.")
    assert "ask · test-model" in ui.text
    assert "Mode:" not in ui.transcript
    assert "read-only" in server.requests[0].raw.decode()

    ui.type("/rene", BACKSPACE * 2, "su", TAB)  # Tab comes before the menu does
    ui.wait_for_draft("/resume ")
    ui.type(ctrl("u"), "/mode", ENTER)
    ui.wait_for("Type to search")
    ui.type("without ask", ENTER)
    ui.wait_for("auto · test-model")
    ui.type("!echo one; echo two", ENTER)
    ui.wait_for("\none\ntwo\n")
    ui.type("/hlep", ENTER)
    ui.wait_for("Did you mean `help`?")
    ui.type("/help", ENTER)
    ui.wait_for("for the keys.")
    assert all(f"\n  /{name} " in ui.transcript for name in ("copy", "exit", "export", "new"))

    ui.type("/new", ENTER)
    ui.wait_for("Started a new session.")
    ui.type("/resume", ENTER)
    ui.wait_for("▸ early")
    ui.type(ENTER)
    ui.wait_for("Resumed session")
    assert ui.until(lambda: ui.transcript.count("Answered.") == 2), ui.transcript

    ui.type(ctrl("r"))
    ui.wait_for("Edit which earlier prompt?")
    ui.type("earl", ENTER)
    ui.wait_for_draft("early")
    assert "/history " not in ui.text
    ui.type(ctrl("c"), "?")
    ui.wait_for("next mode")
    ui.type(ESC)
    ui.wait_until_gone("next mode")
    assert "Esc again" not in ui.text


def test_running_calls_stand_in_the_order_asked_and_one_that_is_done_says_so(open_ui):
    calls = [Call("bash", {"command": f"sleep 30{number}"}) for number in range(6)]
    calls.append(Call("bash", {"command": "false"}))
    ui, _ = open_ui([Say(calls=calls)], "--mode", "auto", "go")
    ui.wait_for("✗ Run false")
    assert ui.until(lambda: ui.text.count("● Running") == 6), ui.text
    assert re.findall(r"sleep 30(\d)", ui.text) == list("012345")
    ui.type(ctrl("c"))
    ui.wait_for("Cancelled.")


def test_a_long_reply_is_printed_once_and_a_broken_one_is_dropped(open_ui):
    lines = [f"line {number:03}" for number in range(200)]
    command = "docker run " + " ".join(f"--flag-{number}" for number in range(20))
    reply = Stall("\n".join([*lines, "```", command, "```"]), after=60)
    ui, _ = open_ui([Cut("A false start, never ended", after=3), reply], "go", lines=12)
    ui.wait_for("line 050")
    ui.type("typed meanwhile")
    ui.wait_for_draft("typed meanwhile")
    reply.release()
    ui.wait_for("--flag-19")
    ui.wait_until_gone("esc esc to stop")
    assert re.findall(r"line \d+", ui.transcript) == lines
    assert ui.transcript.count("typed meanwhile") == 1
    assert "false start" not in ui.transcript
    assert command.encode() in ui.raw, "a break was added to the command"
    assert not re.search(rb"\x1b\[[23]J|\x1b\[\?1049h|\x1b\[6n", ui.raw)


def test_features_show_their_data_and_subagents_stay_out(open_ui, project):
    extension = """
from oven_app import Panel, Reply, Row, Notice

def register(api):
    def show(_):
        api.set_status("3 jobs")
        api.set_panel(Panel("Checklist", (Row("read", "completed"), Row("fix", "in_progress"))))
        api.new_agent("scout").emit(Notice("from a subagent"))
        api.warn("Mind the gap.")
        return Reply("# Shown", markdown=True, draft="a brief")

    api.warn("Said at the start.")
    api.add_slash_command("try", "Show it all", show)
"""
    ui, _ = open_ui((), "--extension", str(write(project / "shows.py", extension)), "/try")
    ui.wait_for_draft("a brief")
    ui.wait_for("Checklist\n  ✓ read\n  ● fix\n")
    ui.wait_for("3 jobs")
    ui.wait_for("\nShown\n")
    assert ui.transcript.count("Mind the gap.") == ui.transcript.count("Said at the start.") == 1
    assert "from a subagent" not in ui.transcript


def test_without_a_terminal_it_points_to_print_mode(project):
    finished = run_oven("hello")
    assert finished.returncode == 2
    assert "-p" in finished.stderr
