"""The real program on a terminal: what can be done during a turn, other keys, and leaving."""

from tests.helpers import write
from tests.servers import Call, Say, Stall
from tests.tui.ui.pseudo_terminal import ENTER, ESC, TAB, ctrl

WAIT = "echo begun; until [ -e go ]; do sleep 0.05; done; echo over"


def test_a_side_question_a_read_and_the_background_key_leave_the_turn_going(open_ui, project):
    write(project / "a.txt", "the contents")
    script = [Say(calls=[Call("bash", {"command": WAIT})]), "On the side.", "Moved on."]
    ui, server = open_ui(script, "start")
    assert ui.until(lambda: ui.text.count("begun") == 2), ui.text
    ui.type("/btw why so slow?", ENTER)
    ui.wait_for("On the side.")
    ui.type("!cat a.txt", ENTER)
    ui.wait_for("the contents")
    ui.type("!touch later", ENTER)
    ui.wait_for("queued !touch later")
    ui.type("!cat later", ENTER)
    ui.wait_for("queued !cat later")

    ui.type(ctrl("b"))
    ui.wait_for("Moved on.")
    first, side, last = server.requests
    assert side.body["tools"] == first.body["tools"]
    assert side.body["messages"][:-3] == first.body["messages"]
    assert "begun" in last.tool_results[0] and "as job bash-1" in last.tool_results[0]
    assert b"the contents" in last.raw and b"so slow" not in last.raw and not server.refusals

    ui.wait_for("cat later · 0 lines")
    ui.type("/status", ENTER)
    ui.wait_for("Session")
    ui.type(ctrl("c"))
    ui.wait_for("Ctrl-C again quits and stops 1 job:\n  bash-1  echo begun")
    ui.type("x", ctrl("c"), ctrl("d"))
    ui.wait_for("Ctrl-D again quits")
    write(project / "go", "")
    ui.wait_for("Job bash-1 (exit code 0)")
    ui.type("/quit", ENTER)
    assert ui.exit_code() == 0


def test_rebound_keys_flags_a_finished_plan_and_clear(open_ui, home):
    keys = '[keys]\nsend = ["Ctrl+S", "alt-s"]\nnewline = "enter"\nmode = "f2"\nqueue = []'
    write(home / ".oven/config.toml", keys)
    script = [Say(calls=[Call("plan_submit", {"plan": "1. Do it"})]), "Done.", "Afresh."]
    flags = ("--effort", "low", "--append-system-prompt", "Speak like a pirate.")
    ui, server = open_ui(script, *flags, "--mode", "ask")
    ui.wait_for("/help · f2 changes the mode")
    assert ui.text.count("/help") == 1
    ui.type("?")
    ui.wait_for("ctrl-s alt-s")
    ui.type(f"{ESC}OQ", "one", f"{ESC}[32;2u", f"{ESC}[116;2u", f"{ESC}[27;2;119~", "o")
    ui.type(f"{ESC}[57441;2u{ESC}[1;9P{ESC}[99;9u", "x", f"{ESC}[127;2u", TAB)
    ui.wait_for_draft("one TWo")
    ui.type(ENTER)
    ui.wait_for_draft("")
    ui.type("three", f"{ESC}[115;5u")
    ui.wait_for("Approve")
    ui.type("1", ENTER)
    ui.wait_for("the mode is now agent")
    request = server.requests[0]
    assert request.body["reasoning_effort"] == "low"
    assert "Speak like a pirate." in request.body["messages"][0]["content"]
    assert b"one TWo\\nthree" in request.raw

    ui.type("/clear", f"{ESC}s")
    ui.wait_for("Started a new session.")
    ui.type("again", ctrl("s"))
    ui.wait_for("Afresh.")
    assert b"TWo" not in server.requests[2].raw


def test_the_stop_keys_end_a_side_question_first_and_quit_names_the_jobs(open_ui):
    script = [Say(calls=[Call("bash", {"command": WAIT})]), Stall(), Stall(), "Moved on."]
    ui, server = open_ui(script, "start")
    assert ui.until(lambda: ui.text.count("begun") == 2), ui.text
    ui.type("/btw why?", ENTER)
    assert ui.until(lambda: len(server.requests) == 2 and "answering /btw" in ui.text)
    ui.type(ESC)
    ui.wait_for("Esc again stops the side question.")
    ui.type(ESC)
    assert ui.until(lambda: "Stopped the side" in ui.text and "answering" not in ui.text)
    ui.type("/btw and how?", ENTER)
    assert ui.until(lambda: len(server.requests) == 3 and "answering /btw" in ui.text)
    ui.type(ctrl("c"))
    assert ui.until(lambda: ui.text.count("Stopped the side question.") == 2), ui.text

    ui.type(ctrl("b"))
    ui.wait_for("Worked for")
    ui.type("/quit", ENTER)
    ui.wait_for("Stopped bash-1  echo begun")
