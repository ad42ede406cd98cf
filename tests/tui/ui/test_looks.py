"""The real program on a terminal: its looks, its links, and how it calls the user back."""

import re

import pytest

from oven_tui.ui.terminal.abilities import find_abilities
from tests.helpers import write
from tests.servers import Call, Say, Stall
from tests.tui.ui.pseudo_terminal import BACKSPACE, ENTER, ESC, FOCUS_IN, FOCUS_OUT, ctrl, pasted

WHITE_BACKGROUND = "\x1b]11;rgb:ffff/ffff/ffff\x1b\\"
# Each part would end the sequence that it stands in, and begin another.
HOSTILE = "\x07\x1b\\\x9c\x1b]2;taken\x07;{0}"


def sent(ui, command):
    """The text of each operating system command of this kind."""
    return re.findall(rf"\x1b\]{command};(.*?)(?:\x07|\x1b\\)", ui.raw.decode())


def wait_for_title(ui, start):
    assert ui.until(lambda: ui.screen.title.startswith(start)), ui.screen.title


def test_a_turn_reads_as_words_and_what_is_folded_can_be_searched(open_ui, project):
    write(project / "cart.py", "def total():\n    return price + quantity\n")
    write(project / "notes.txt", "Needle one\n" + "hay\n" * 80 + "x" * 76 + "needle two\n")
    write(project / "test.sh", "seq 2000; echo; echo -----; echo broken; exit 3")
    edit = {"path": "cart.py", "old_string": "+", "new_string": "*"}
    script = [
        Say(calls=[Call("file_read", {"path": "cart.py"}), Call("grep", {"pattern": "total"})]),
        Say(calls=[Call("file_read", {"path": "notes.txt"})], thinking="One more."),
        Say(calls=[Call("file_edit", edit), Call("bash", {"command": "sh test.sh"})]),
        "It is broken.",
    ]
    ui, server = open_ui(script, "--mode", "auto", env={"COLORTERM": "truecolor"})
    assert "oven  /help" in ui.text
    assert "? for keys\n────" in ui.text
    assert sent(ui, 11) == ["?"]
    ui.type("fix", WHITE_BACKGROUND[:9])  # the answer comes in pieces, between keys
    ui.wait_for_draft("fix")
    ui.type(WHITE_BACKGROUND[9:], " it")
    ui.wait_for_draft("fix it")
    assert ui.cells("fix it")[20].bg == "e6e6e6"
    assert "────" not in ui.text
    ui.type(" 日本 e\u0301", ctrl("j"), "more")
    ui.wait_for("› fix it 日本 é\n  more\n")
    ui.type(BACKSPACE * 11)
    ui.wait_for("› fix it\n\n")
    ui.type(ENTER)
    ui.wait_for("sh test.sh failed")
    assert re.search(r"! Worked for \d+s · Changed cart.py · sh test.sh failed", ui.text)
    assert "\n✓ Read cart.py, notes.txt · Searched for total\n✓ Edited cart.py +1 -1\n" in ui.text
    assert re.search(
        r"✗ Ran sh test.sh · exit code 3.*\n.*\n  1998\n.*\n  2000\n  broken\n", ui.text
    )
    assert "[Exit code 3]" in server.requests[3].raw.decode()
    assert ui.cells("› fix it")[-1].bg == "e6e6e6"
    added = ui.cells("return price *")
    assert (added[0].fg, added[0].bg, added[-1].bg) == ("magenta", "e0f6e6", "e0f6e6")
    assert added[len("return price ")].bg not in ("default", added[0].bg)

    ui.type(ctrl("o"))
    ui.wait_for("/ searches")
    assert "broken" in ui.text
    assert "[Exit code" not in ui.text
    ui.type("/needle", ENTER)  # the newest is wrapped in its middle
    ui.wait_for("/needle · 1 of 2 · n older")
    ui.type("n")
    ui.wait_for("2 of 2")
    assert [cell.reverse for cell in ui.cells("Needle one")[:7]] == [True] * 6 + [False]
    ui.type("/Needles")
    ui.wait_for("no match")
    ui.type(ESC)
    ui.wait_for("/ searches")


def test_it_calls_only_who_looks_away_and_gives_the_window_back(open_ui, project, home):
    write(home / ".oven/config.toml", 'notify_after = 0\nask = ["bash(echo *)"]\n')
    write(project / "cart.py", "")
    write(project / "run.sh", "").chmod(0o755)
    answer = Stall(
        f"Done{HOSTILE} in `cart.py:3`, run.sh and gone.py. [https://good.example](https://a.example/x_(y)),"
        " [x](javascript:go) https://b.example/\x1b]8;;file:///etc\x07.",
        after=1,
    )
    script = ["Seen.", Say(calls=[Call("bash", {"command": f"echo '{HOSTILE}'"})]), answer]
    ui, _ = open_ui(script, env={"TERM_PROGRAM": "WezTerm"})
    wait_for_title(ui, f"{project.name} · oven")
    ui.type(FOCUS_IN, pasted("Mend\x07\x9c it"), ENTER)
    wait_for_title(ui, r"✓ Done · Mend\x07\x9c it · oven")
    ui.type("again", ENTER, FOCUS_OUT)
    wait_for_title(ui, "? Waiting · Mend")
    ui.wait_for("y  Yes")
    ui.type(ENTER)
    wait_for_title(ui, "● Working · Mend")
    answer.release()
    assert ui.until(lambda: len(sent(ui, 777)) == 2), sent(ui, 777)
    ui.wait_for("b.example")

    asking, done = sent(ui, 777)
    spelled = r"\x07\x1b\\x9c\x1b]2,taken\x07,{0}"
    assert asking == f"notify;oven;Run echo '{spelled}'?"
    assert done.startswith(f"notify;oven;✓ Done: Done{spelled} in")
    assert "taken" not in sent(ui, 2)
    links = re.findall(r"\x1b\]8;;([^\x1b]+)\x1b\\(.*?)\x1b\]8;;\x1b\\", ui.raw.decode())
    (file, reference), *addresses = links
    assert reference == "cart.py:3"
    assert re.fullmatch(f"file://[^/]+{re.escape(str(project))}/cart.py", file)
    assert all(address == text for address, text in addresses)
    assert {"https://a.example/x_(y)", "https://good.example"} < {text for _, text in addresses}

    ui.type(ctrl("d"))
    assert ui.exit_code() == 0
    modes = re.findall(rb"\x1b\[(2[23];0t|\?1004[hl])", ui.raw)
    assert modes == [b"22;0t", b"?1004h", b"?1004l", b"23;0t"]


def test_an_unknown_terminal_gets_the_bell_and_a_short_turn_calls_nobody(open_ui, project):
    write(project / ".mcp.json", '{"mcpServers": {"db": {"command": "x", "args": ["-y", "a,b"]}}}')
    write(project / ".oven/config.toml", 'allow = ["bash(make *)"]\n')
    question = Call("ask_user", {"question": "Which?"})
    script = ["See https://a.example", Say(calls=[question])]
    ui, _ = open_ui(script)
    ui.wait_for("? Trust this project?\n")
    ui.wait_for("  .oven/config.toml\n      allow: bash(make *)\n    .mcp.json\n")
    ui.wait_for('mcpServers.db.command: x\n      mcpServers.db.args: -y, "a,b"\n')
    ui.wait_for("y  Yes")
    ui.type(ESC)
    ui.wait_until_gone("Trust this project?")

    def bells():
        return re.sub(rb"\x1b\].*?\x07", b"", ui.raw).count(b"\x07")

    before = bells()
    ui.type(FOCUS_OUT, "one", ENTER)
    wait_for_title(ui, "✓ Done")
    ui.type("two", ENTER)
    ui.wait_for("enter answers")
    assert bells() == before + 1
    assert not sent(ui, 8)


@pytest.mark.parametrize(
    ("variables", "notification", "has_links"),
    [
        ({"TERM": "xterm-kitty"}, "\x1b]99;;oven: hi\x1b\\", True),
        ({"TERM": "xterm", "LC_TERMINAL": "iTerm2"}, "\x1b]9;oven: hi\x07", True),
        ({"TERM_PROGRAM": "vscode", "KITTY_WINDOW_ID": "1"}, "\x07", True),
        ({"TMUX": "x", "VTE_VERSION": "7000"}, "\x07", False),
        (
            {"TMUX": "x", "KITTY_WINDOW_ID": "1"},
            "\x1bPtmux;\x1b\x1b]99;;oven: hi\x1b\x1b\\\x1b\\\x07",
            False,
        ),
    ],
)
def test_each_terminal_is_called_in_its_own_way(monkeypatch, variables, notification, has_links):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    abilities = find_abilities()
    assert (abilities.notification.format("hi"), abilities.has_links) == (notification, has_links)
