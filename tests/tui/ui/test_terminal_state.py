"""The real program on a terminal: what it does to that terminal, and what it leaves behind."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile

import pytest

from tests.helpers import OVEN, eventually, write
from tests.servers import Call, ModelServer, Say, Stall
from tests.tui.ui.pseudo_terminal import ENTER, ctrl

HOSTILE = "\x1b[2J\x1b]52;c;aGk=\x07\x9b2J<b>[red]"


def assert_restored(ui):
    assert ui.settings() == ui.first_settings
    assert not ui.screen.cursor.hidden
    assert ui.raw.rindex(b"\x1b[?2004l") > ui.raw.rindex(b"\x1b[?2004h")
    assert ui.raw.rindex(b"\x1b[?1004l") > ui.raw.rindex(b"\x1b[?1004h")
    assert ui.raw.count(b"\x1b[22;0t") == ui.raw.count(b"\x1b[23;0t")


def test_untrusted_text_is_inert_an_idle_screen_is_still_and_sigterm_restores(open_ui, project):
    write(project / "evil.txt", HOSTILE)
    calls = [
        Call("bash", {"command": "cat evil.txt; exit 1"}),
        Call("file_write", {"path": f"new{HOSTILE}", "content": HOSTILE}),
    ]
    script = [Say(f"{HOSTILE} &#x202e;", calls, thinking=HOSTILE), "The end."]
    ui, _ = open_ui(script, "--mode", "auto", "go")
    ui.wait_for("The end.")
    ui.wait_until_gone("esc esc to stop")
    ui.type(ctrl("o"))
    ui.wait_for("esc closes")
    ui.type("q")
    ui.wait_for("Ask anything")
    assert r"\x1b[2J\x1b]52;c;aGk=\x07\x9b2J<b>[red] \u202e" in ui.transcript
    written = re.sub(rb"\x1b\](11;\?|2;[^\x00-\x1f]*)\x07", b"", ui.raw)  # oven's query and titles
    assert not any(
        bad.encode() in written for bad in ("\x1b[2J", "\x1b]", "\x07", "\x9b", "\u202e")
    )

    def stays_still():
        drawn = len(ui.raw)
        return not ui.until(lambda: len(ui.raw) > drawn, seconds=0.4)

    assert any(stays_still() for _ in range(5))
    ui.process.send_signal(signal.SIGTERM)
    assert ui.exit_code() == 130
    assert_restored(ui)


def test_a_hang_up_ends_the_running_command(open_ui, project):
    command = Call("bash", {"command": "echo $$ >pid; echo begun; exec sleep 300"})
    ui, _ = open_ui([Say(calls=[command])], "--mode", "auto", "go")
    ui.wait_for("\n  begun")
    ui.process.send_signal(signal.SIGHUP)
    assert ui.exit_code() == 130
    with pytest.raises(ProcessLookupError):
        os.kill(int((project / "pid").read_text()), 0)


def test_bad_data_from_an_extension_is_contained(open_ui, project):
    breaks_a_frame = """
from oven_app import Panel, Row

def register(api):
    api.add_slash_command("break", "", lambda _: api.set_panel(Panel("x", (Row(None),))))
"""
    ui, _ = open_ui((), "--extension", str(write(project / "bad.py", breaks_a_frame)))
    ui.type("/break", ENTER)
    ui.wait_for("Something could not be shown.")
    ui.type(ctrl("o"))
    ui.wait_for("esc closes")
    ui.process.send_signal(signal.SIGTERM)
    assert ui.exit_code() == 130
    assert ui.raw.rindex(b"\x1b[?1049l") > ui.raw.rindex(b"\x1b[?1049h")
    assert_restored(ui)


def test_an_error_ends_in_a_message_on_a_restored_terminal(open_ui):
    ui, _ = open_ui((), "--session", "nope", wait=False)
    assert ui.exit_code() == 2
    assert "nope" in ui.text
    assert "Traceback" not in ui.transcript
    assert_restored(ui)


def test_a_draft_and_its_cursor_stay_while_the_rows_above_grow_and_shrink(open_ui):
    lines = ["**長い行** " * 12, "short", "| a | 表 |", "|---|---|", "| 1 | 2 |", "", "End."]
    rest = Stall(Say("\n".join(lines), delta_size=3), after=30)
    ui, _ = open_ui([rest], "go", columns=40)
    ui.wait_for("長い行")
    ui.type("下書き ok\x1b[D")
    ui.wait_for_draft("下書き o")
    rest.release()
    ui.wait_for("End.")
    ui.wait_until_gone("to stop")
    assert ui.draft == "下書き o"
    shown = ui.transcript.partition("› go")[2].partition("End.")[0]
    assert "".join(shown.split()) == "長い行" * 12 + "shorta表───12"
    assert [ui.transcript.count(text) for text in ("› 下書き ok", "test-model")] == [1, 1]


@pytest.mark.skipif(not shutil.which("tmux"), reason="pyte does not rewrap lines; tmux does")
def test_narrowing_the_window_leaves_no_ghosts(project):
    words = "a streamed line that is long enough to wrap when the window narrows " * 2
    with (
        ModelServer([Stall(Say(f"Kept.\n{words}", delta_size=1000), after=2)]) as server,
        tempfile.TemporaryDirectory(dir="/tmp") as folder,  # a socket's path must be short
    ):

        def tmux(*arguments):
            command = ["tmux", "-u", "-f", os.devnull, "-S", f"{folder}/tmux", *arguments]
            environment = os.environ | server.env()
            return subprocess.check_output(command, env=environment, text=True)

        def everything():
            return tmux("capture-pane", "-p", "-S", "-")

        tmux("new-session", "-d", "-x", "100", "-y", "24", shlex.join([OVEN, "go"]))
        try:
            eventually(lambda: "a streamed line" in everything())
            for columns in (60, 34, 90):
                tmux("resize-window", "-x", str(columns), "-y", "24")
                # Only oven wraps at words, so this row shows that it has redrawn.
                first_row = words[:columns].rpartition(" ")[0]
                eventually(lambda row=first_row: f"\n{row}\n" in everything())
            shown = everything()
        finally:
            tmux("kill-server")
    assert [shown.count(text) for text in ("Kept.", "to stop", "test-model")] == [1, 1, 1]
    assert [shown.count(text) for text in ("oven  /help", "› go", "Ask anything")] == [1, 1, 1]
    assert " ".join(shown.partition("Kept.")[2].split()).startswith(words)
    assert shown.count("streamed") == 2
