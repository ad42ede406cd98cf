"""The real program on a terminal: worktrees, added folders, and two ovens in one folder."""

from tests.helpers import make_repository, write
from tests.servers import Call, Say
from tests.tui.ui.pseudo_terminal import ENTER, ctrl
from tests.tui.ui.test_sessions import say


def writing(path):
    return [Say(calls=[Call("file_write", {"path": str(path), "content": "new\n"})]), "Written."]


def test_a_second_oven_moves_to_a_worktree_whose_changes_are_kept_or_applied(
    open_ui, project, home
):
    make_repository(project)
    side = project.parent / "project.worktrees/side"
    one, two = write(home / "one/a.txt", "").parent, write(home / "two/a.txt", "").parent
    script = [*writing(one / "a.txt")[:1], *writing(two / "a.txt")]
    first, _ = open_ui(script, "--add-dir", str(one), columns=200)
    say(first, f"/add-dir {two}", "for this session")
    say(first, "write there", "Written.")
    assert (one / "a.txt").read_text() == (two / "a.txt").read_text() == "new\n"
    assert "Another oven" not in first.transcript

    ui, server = open_ui(["Hello.", *writing("notes.txt")], columns=200)
    ui.wait_for("Another oven is running in this folder")
    say(ui, "remember the kiln", "Hello.")
    ui.type("/worktree side", ENTER)
    assert ui.until(lambda: ui.transcript.count("Hello.") == 2), ui.transcript
    say(ui, "write notes", "Written.")
    assert b"remember the kiln" in server.requests[-1].raw
    ui.type(ctrl("d"))
    ui.wait_for("2. Apply them")
    assert ui.until(lambda: ui.text.endswith(">"))
    ui.type(ENTER)
    assert ui.exit_code() == 0
    assert f" -C {side}" in ui.transcript
    assert (side / "notes.txt").exists() and not (project / "notes.txt").exists()

    ui, _ = open_ui([], "--worktree", "side", "-c", columns=200)
    ui.wait_for("write notes")
    ui.type(ctrl("d"))
    ui.wait_for("changes in 1 file: notes.txt")
    assert ui.until(lambda: ui.text.endswith(">"))
    ui.type("2", ENTER)
    assert ui.exit_code() == 0
    assert (side / "notes.txt").read_text() == (project / "notes.txt").read_text() == "new\n"
