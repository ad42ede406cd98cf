"""The real program on a terminal: the clipboard, dropped files and mentions."""

import base64
import io
import os

import PIL.Image
import pytest

from oven_tui.ui.attachments import dropped_files
from tests.helpers import write
from tests.tui.ui.pseudo_terminal import BACKSPACE, ENTER, ctrl, pasted


def image_sizes(request):
    parts = request.body["messages"][-1]["content"]
    urls = [part["image_url"]["url"] for part in parts if "image_url" in part]
    return [PIL.Image.open(io.BytesIO(base64.b64decode(url.split(",")[1]))).size for url in urls]


def test_images_and_files_come_from_the_clipboard_a_drop_and_a_typed_path(open_ui, project, home):
    board = home / "clipboard"
    write(home / "bin/xclip", f"#!/bin/sh\ncat {board}\n").chmod(0o755)
    for name in ("dropped.txt", "typed.txt", "pasted.txt", ".netrc"):
        write(home / name, f"<in {name}>")
    write(project / "main.py", "<in main.py>")
    write(home / "broken.png", "no image")
    PIL.Image.new("RGB", (4000, 2)).save(board, "PNG")
    PIL.Image.new("RGB", (3, 2)).save(home / "my shot.png")
    environment = {"DISPLAY": ":none", "PATH": f"{home}/bin:{os.environ['PATH']}"}
    ui, server = open_ui(["One.", "Two."], env=environment, columns=200)

    ui.type(ctrl("v"), " or ", pasted(f"'{home}/my shot.png' "), ctrl("v"))
    ui.wait_for_draft("[Image 1] or [Image 2][Image 3]")
    ui.type(BACKSPACE, " ", pasted(f"{home}/broken.png"))
    ui.wait_for("not a PNG")
    write(board, "plain words")
    ui.type(ctrl("v"), ENTER)
    ui.wait_for("One.")
    assert image_sizes(server.requests[0]) == [(2000, 1), (3, 2)]
    assert b"[Image 1] or [Image 2] plain words" in server.requests[0].raw

    ui.type(pasted(f"{home}/dropped.txt"), "@~/typed.txt ", pasted("a log: @~/pasted.txt and"))
    ui.type(" 看看@main.py @~/.netrc ", ENTER)
    ui.wait_for("y  Yes")
    assert len(server.requests) == 1
    ui.type("y")
    ui.wait_for("Two.")
    sent = server.requests[1].raw.decode()
    assert all(f"<in {name}>" in sent for name in ("dropped.txt", "typed.txt", "main.py", ".netrc"))
    assert "<in pasted.txt>" not in sent

    ui.type("!wc ", pasted(f"{home}/my shot.png"))
    ui.wait_for_draft(f"!wc {home}/my shot.png")


def test_a_label_keeps_its_image_in_a_resumed_session(open_ui, home):
    PIL.Image.new("RGB", (3, 2)).save(home / "old.png")
    PIL.Image.new("RGB", (5, 2)).save(home / "new.png")
    ui, _ = open_ui(["One."])
    ui.type(pasted(f"{home}/old.png"), ENTER)
    ui.wait_for("Worked for")
    ui.type("/quit", ENTER)
    assert ui.exit_code() == 0

    ui, server = open_ui(["Two."], "-c", "--model", "test-model")
    ui.wait_for("One.")
    ui.type("[Image 1] [Image 9] ", pasted(f"{home}/new.png"))
    ui.wait_for_draft("[Image 1] [Image 9] [Image 2]")
    ui.type(ENTER)
    ui.wait_for("Two.")
    assert image_sizes(server.requests[0]) == [(3, 2), (5, 2)]
    assert "No image goes with [Image 9]." in ui.text


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("{0}/a b.png", ["a b.png"]),
        ("{0}/a\\ b.png {0}/it\\'s ", ["a b.png", "it's"]),
        ("{0}/it's", ["it's"]),
        ("file://{0}/a%20b.png\r\nfile://{0}/it's\r\n", ["a b.png", "it's"]),
        ("{0}/it's is broken", []),
        ("{0}", []),
        ("/\0", []),
    ],
)
def test_a_drop_is_only_paths_of_files_however_the_terminal_writes_them(tmp_path, text, names):
    for name in ("a b.png", "it's"):
        write(tmp_path / name, "")
    assert dropped_files(text.format(tmp_path)) == [f"{tmp_path}/{name}" for name in names]
