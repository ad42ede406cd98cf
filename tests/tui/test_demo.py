import os
import re

from tests.helpers import OVEN, run_oven
from tests.tui.ui.pseudo_terminal import PseudoTerminal, ctrl


def test_without_a_terminal_the_demo_prints_its_trace_and_leaves_nothing(project, home):
    finished = run_oven("demo", env={"TMPDIR": str(project)})
    assert finished.returncode == 0, finished.stderr
    assert "The model is a script" in finished.stdout
    events = re.findall(r"(?m)^ *\d+ (\w+)", finished.stdout)
    assert events.index("TurnStarted") < events.index("CallStarted") < events.index("Completed")
    assert re.search(r"(?s)bash: exit code 1.*file_edit: \+1 -1.*Fixed\.", finished.stdout)
    assert list(project.iterdir()) == list(home.iterdir()) == []


def test_on_a_terminal_the_demo_shows_the_turn_and_the_bus(project):
    with PseudoTerminal([OVEN, "demo"], os.environ, lines=40) as ui:
        # Where there is no sandbox, its commands need approval.
        while ui.until(lambda: "y  Yes" in ui.text or "Completed" in ui.text):
            if "Completed" in ui.text:
                break
            ui.type("y")
            ui.wait_until_gone("y  Yes")
        ui.wait_for("Fixed.")
        assert "Events on the bus" in ui.text
        assert "scripted demo model" in ui.text
        ui.type(ctrl("d"))
        assert ui.exit_code() == 0
