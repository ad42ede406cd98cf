"""The real program on a terminal: naming, forking, finding and resuming sessions."""

from tests.helpers import run_oven
from tests.tui.ui.pseudo_terminal import DOWN, ENTER, ctrl


def say(ui, line, shown):
    ui.type(line, ENTER)
    ui.wait_for(shown)
    ui.wait_until_gone("to stop")


def test_sessions_are_named_forked_found_and_resumed(open_ui):
    ui, _ = open_ui(["The kiln is hot.", "Use a glaze.", "Use an enamel.", "Sourdough it is."])
    say(ui, "pottery", "The kiln is hot.")
    say(ui, "/rename Mugs", "now called Mugs")
    say(ui, "which coat?", "Use a glaze.")
    say(ui, "/rewind 2 conversation", "Went back to before prompt 2")
    ui.wait_for_draft("which coat?")
    say(ui, " another", "Use an enamel.")
    say(ui, "/branches", "2 prompts, left")
    say(ui, "", "That branch goes on as a fork")
    say(ui, "/rename Glazed", "now called Glazed")
    say(ui, "/fork", "This is now a fork")
    say(ui, "/new", "Started a new session")
    say(ui, "bread", "Sourdough it is.")
    ui.type(ctrl("d"))
    assert ui.exit_code() == 0

    found = run_oven("sessions", "--search", "ENAMEL").stdout.splitlines()
    assert found[0].endswith("  Mugs") and found[1:] == ["    oven: Use an enamel."]

    ui, server = open_ui(["Still here."], "resume", wait=False)
    ui.wait_for("oven: Sourdough it is.")
    ui.type(DOWN)
    ui.wait_for("▸ Glazed (fork)")
    ui.wait_for("oven: Use a glaze.")
    ui.type("enam")
    ui.wait_for("oven: Use an enamel.")
    assert "▸ Mugs" in ui.text and "Glazed" not in ui.text
    ui.type(ctrl("u"), "sourd", ENTER)  # before the search has answered
    ui.wait_for("Resumed session")
    say(ui, "more", "Still here.")
    (request,) = server.requests
    assert b"Sourdough it is." in request.raw and b"kiln" not in request.raw

    ui, _ = open_ui([], "--resume", "--fork", wait=False)  # of one that is in use
    ui.wait_for("Fork which session?")
    say(ui, "", "This is now a fork")
    ui.wait_for("Still here.")
