"""The real program on a terminal: Esc Esc and Ctrl-C."""

from tests.servers import Call, Say, Stall
from tests.tui.ui.pseudo_terminal import DOWN, ENTER, ESC, TAB, UP, ctrl


def test_esc_esc_takes_back_then_stops_and_spare_presses_never_undo(open_ui):
    first, second = Stall("First."), Stall("Second, in part only. And more", after=2)
    ui, server = open_ui([first, second], "start")
    ui.wait_for("esc esc to stop")
    ui.type("turn left", ENTER)
    ui.wait_for("↳ steer  turn left")
    ui.type("afterwards", TAB)
    ui.wait_for("↳ queued afterwards")

    ui.type(ESC)
    ui.wait_for("Esc again takes back")
    ui.type(ESC)
    ui.wait_for_draft("afterwards")
    ui.wait_until_gone("↳ queued")
    first.release()
    ui.wait_for("› turn left\n\nSecond,")
    assert "turn left" in server.requests[1].raw.decode()

    ui.type(ESC)
    ui.wait_for("Esc again stops")
    ui.type(ESC * 5)
    ui.wait_for("Cancelled.")
    ui.type(ESC * 4, ctrl("e"))
    ui.type(ctrl("c"), "/export out.md", ENTER)
    ui.wait_for("Exported")
    assert "Second," in ui.transcript
    assert "Took back" not in ui.transcript
    assert second.abandoned.wait(60)


def test_esc_esc_when_idle_shows_the_files_and_then_undoes(open_ui, project):
    create = Call("file_write", {"path": "new.txt", "content": "hello\n"})
    ui, _ = open_ui([Say(calls=[create]), "Made it."], "make a file")
    ui.wait_for("Made it.")
    ui.wait_until_gone("esc esc to stop")
    ui.type(ESC)
    assert ui.until(lambda: "new.txt" in ui.text.partition("Esc again undoes")[2]), ui.text
    assert (project / "new.txt").exists()
    ui.type(ESC)
    ui.wait_for_draft("make a file")
    assert not (project / "new.txt").exists()


def test_undo_lists_uncertain_files_and_enter_leaves_them(open_ui, project):
    command = Call("bash", {"command": "touch named; f=unnamed; touch $f"})
    ui, _ = open_ui([Say(calls=[command]), "Made them."], "--mode", "auto", "make files")
    ui.wait_for("Made them.")
    ui.wait_until_gone("esc esc to stop")
    ui.type("/undo", ENTER)
    ui.wait_for("Leave these, undo the rest")
    ui.type(ENTER)
    ui.wait_for_draft("make files")
    assert [file.name for file in project.iterdir()] == ["unnamed"]


def test_esc_esc_stops_a_turn_that_keeps_asking(open_ui):
    calls = [Call("bash", {"command": f"touch {name}", "unsandboxed": True}) for name in "ab"]
    ui, server = open_ui([Say(calls=calls)], "go")
    ui.wait_for("y  Yes")
    ui.type(ESC)
    ui.wait_for("Run this command?\n  touch b")
    ui.type(ESC)
    ui.wait_for("Cancelled.")
    assert len(server.requests) == 1


def test_a_stopped_shell_command_is_reported_once(open_ui):
    ui, _ = open_ui((), "!echo begun; sleep 300")
    ui.wait_for("\n  begun")
    ui.type(ctrl("c"))
    ui.wait_for("· cancelled")
    ui.wait_until_gone("esc esc to stop")
    ui.type("/queue", ENTER)
    ui.wait_for("Nothing is queued.")
    assert ui.transcript.lower().count("cancelled") == 1


def test_ctrl_c_clears_then_stops_then_quits(open_ui):
    ui, server = open_ui([Stall()], "start")
    server.wait_for_requests(1)
    ui.wait_for("esc esc to stop")
    ui.type("next", TAB)
    ui.wait_for("↳ queued next")
    ui.type("a draft")
    ui.wait_for_draft("a draft")
    ui.type(ctrl("c"))
    ui.wait_for_draft("")
    assert "esc esc to stop" in ui.text

    ui.type(ctrl("c"))
    ui.wait_for("Cancelled.")
    ui.wait_for_draft("next")
    ui.type(UP)
    ui.wait_for_draft("a draft")
    ui.type(DOWN)
    ui.wait_for_draft("next")
    ui.type(ctrl("c"), ctrl("c"))
    ui.wait_for("Ctrl-C again quits.")
    ui.type(ctrl("c"))
    assert ui.exit_code() == 0
    assert len(server.requests) == 1
    assert "Resume with: oven --session" in ui.text
