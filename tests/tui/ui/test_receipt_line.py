"""The real program on a terminal: the line that ends a turn."""

from tests.helpers import write
from tests.servers import Call, Say
from tests.tui.ui.pseudo_terminal import ENTER


def test_a_failed_check_is_a_warning_and_a_passed_one_a_remark(open_ui, project):
    write(project / "test.sh", "test -e a.py")
    test = Say(calls=[Call("bash", {"command": "sh test.sh"})])
    fix = Say(calls=[Call("file_write", {"path": "a.py", "content": ""})])
    ui, _ = open_ui([test, "All good.", fix, test, "Done."], "--mode", "auto")
    ui.type("look", ENTER)
    ui.wait_for("s · No file changed · sh test.sh failed")
    assert "! Worked for" in ui.text
    ui.type("fix", ENTER)
    ui.wait_for("s · Changed a.py · sh test.sh passed")
    assert "■ Worked for" in ui.text
