import os
import re

from tests.helpers import OVEN, run_oven
from tests.tui.ui.pseudo_terminal import ENTER, PseudoTerminal, ctrl


def test_without_a_terminal_the_demo_prints_its_trace_and_leaves_nothing(project, home):
    finished = run_oven("demo", env={"TMPDIR": str(project)})
    assert finished.returncode == 0, finished.stderr
    trace = finished.stdout
    assert "The model is a script" in trace

    five_calls = trace.split("Replied")[1]
    assert re.search(r"(?s)Asked: .*unittest.*Asked: .*import cart", five_calls)
    assert five_calls.partition("CallEnded")[0].count("CallStarted") == 3
    ended = re.findall(r"CallEnded: (\w+)", five_calls)
    assert ended == ["file_read", "file_read", "grep", "bash", "bash"]
    story = r"exit code 1.*plan_submit: approved.*file_edit: \+1 -1.*3 of 3 done.*Fixed.*Completed"
    assert re.search(story, trace, re.DOTALL)
    assert list(project.iterdir()) == list(home.iterdir()) == []


def test_on_a_terminal_the_demo_shows_the_checklist_and_the_bus(project):
    with PseudoTerminal([OVEN, "demo"], os.environ, lines=45) as ui:
        for command in ("unittest", "import cart"):
            question = rf"(?s)Run this command\?\n[^\n]*{command}.*y  Yes"
            assert ui.until(lambda question=question: re.search(question, ui.text)), ui.text
            ui.type("y")
        ui.wait_for("3  Drop")
        assert "Checklist\n  ✓ Find the cause" in ui.text
        assert "Events on the bus" in ui.text
        assert "plan · scripted demo model" in ui.text
        ui.type("3", ENTER)
        ui.wait_for("Then nothing changes.")
        ui.type(ctrl("d"))
        assert ui.exit_code() == 0
