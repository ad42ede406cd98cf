"""The real program on a terminal: typing and pasting."""

from tests.helpers import write
from tests.servers import Stall
from tests.tui.ui.pseudo_terminal import BACKSPACE, ENTER, ESC, TAB, ctrl, pasted

LINES = [f"row {number}" for number in range(1000)]


def last_prompt(server, count):
    return server.wait_for_requests(count)[-1].body["messages"][-1]["content"]


def test_a_paste_is_folded_submits_nothing_and_can_be_edited(open_ui, project):
    editor = write(
        project / "editor", '#!/bin/sh\nsed "s/row 999/edited/" "$1" >new; mv new "$1"\n'
    )
    editor.chmod(0o755)
    ui, server = open_ui(["One.", "Two."], env={"EDITOR": str(editor)})
    ui.type("see ", pasted("\r".join(LINES)))
    ui.wait_for_draft("see [paste 1: 1,000 lines]")
    ui.type(pasted("x" * 5000), BACKSPACE, ENTER)
    assert last_prompt(server, 1) == "see " + "\n".join(LINES)
    ui.wait_for("One.")

    ui.type("raw ")
    ui.wait_for_draft("raw ")
    ui.type(
        "\r".join(LINES).replace("row 500", "row\f500") + "\r"
    )  # as from a terminal without bracketed paste
    ui.wait_for("› raw [paste 3:")
    ui.type(ctrl("g"))
    ui.wait_for("  edited")
    assert len(server.requests) == 1
    ui.type(ENTER)
    assert last_prompt(server, 2).split() == ["raw", *" ".join(LINES[:-1]).split(), "edited"]


def test_a_huge_prompt_stays_folded_when_it_is_shown_and_when_it_returns(open_ui):
    ui, server = open_ui([Stall(), "Unused."])
    ui.type(pasted("x" * 3_000_000), ENTER)
    server.wait_for_requests(1)
    ui.wait_for("esc esc to stop")
    assert ui.transcript.count("x") < 2_000
    ui.type("see ", pasted("\r".join(LINES)), TAB)
    ui.wait_for("↳ queued see row 0")
    ui.type(ESC, ESC)
    ui.wait_for_draft("see [paste 2: 1,000 lines]")


def test_enter_picks_from_a_menu_that_is_still_catching_up(open_ui, project):
    write(project / "cart.py", "")
    write(project / "cat.py", "")
    ui, server = open_ui(["Fine."])
    ui.type("@ca")
    ui.wait_for("▸ cat.py")
    ui.type("r", TAB, "and @c")
    ui.wait_for_draft("@cart.py and @c")
    ui.wait_for("▸ cat.py")
    ui.type("rt", ENTER)
    ui.wait_for_draft("@cart.py and @cart.py ")
    assert not server.requests


def test_every_newline_key_wide_text_and_word_wrap(open_ui):
    ui, server = open_ui(["Fine."], columns=30)
    ui.type("a\x1b[13;2ub\x1b[27;2;13~c\x1b\rd", ctrl("j"), "日本語x")
    ui.wait_for_draft("日本語x")
    assert ui.screen.cursor.x == 2 + 7
    ui.type(" and some more than fitting")
    ui.wait_for_draft("fitting")
    ui.type("\x1b[12;40R", ENTER)  # a late report of the cursor's position
    assert last_prompt(server, 1) == "a\nb\nc\nd\n日本語x and some more than fitting"


def test_vi_mode_is_a_setting(open_ui, home):
    write(home / ".oven/config.toml", "vi_mode = true\n")
    ui, _ = open_ui()
    ui.type("one two", ESC, "0dwA!")
    ui.wait_for_draft("two!")
    assert "Esc again" not in ui.text
