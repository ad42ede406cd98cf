"""The system's clipboard, through whichever of its programs is there. Each function blocks."""

import base64
import os
import re
import shutil
import subprocess
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

SECONDS = 3
IMAGE_TYPES = ("image/png", "image/jpeg")
_IMAGE = re.compile(rb"\x89PNG|\xff\xd8\xff")
_XCLIP = "xclip -selection clipboard"
_WINDOWS_IMAGE = (
    "$image = Get-Clipboard -Format Image; $file = New-Object IO.MemoryStream; "
    "$image.Save($file, [Drawing.Imaging.ImageFormat]::Png); "
    "[Convert]::ToBase64String($file.ToArray())"
)


class _Program(NamedTuple):
    variable: str  # shows that it has a clipboard to talk to
    argv: list[str]
    decode: Callable[[bytes], bytes] = bytes


def _from_applescript(printed: bytes) -> bytes:
    """It prints «data PNGf89504E47…»."""
    return bytes.fromhex(printed.decode().strip().removeprefix("«data PNGf").removesuffix("»"))


_WRITERS = (
    _Program("", ["pbcopy"]),
    _Program("WAYLAND_DISPLAY", ["wl-copy"]),
    _Program("DISPLAY", _XCLIP.split()),
    _Program("DISPLAY", ["xsel", "--clipboard", "--input"]),
    _Program("TMUX", ["tmux", "load-buffer", "-w", "-"]),
)
_IMAGE_READERS = (
    _Program("", ["osascript", "-e", "the clipboard as «class PNGf»"], _from_applescript),
    *(_Program("WAYLAND_DISPLAY", ["wl-paste", "--type", kind]) for kind in IMAGE_TYPES),
    *(_Program("DISPLAY", f"{_XCLIP} -o -t {kind}".split()) for kind in IMAGE_TYPES),
    _Program(
        "WSL_DISTRO_NAME",
        ["powershell.exe", "-NoProfile", "-Command", _WINDOWS_IMAGE],
        base64.b64decode,
    ),
)
_TEXT_READERS = (
    _Program("", ["pbpaste"]),
    _Program("WAYLAND_DISPLAY", ["wl-paste", "--no-newline", "--type", "text"]),
    _Program("DISPLAY", f"{_XCLIP} -o".split()),
    _Program("DISPLAY", ["xsel", "--clipboard", "--output"]),
)


def copy(data: bytes) -> bool:
    for program in _available(_WRITERS):
        with suppress(OSError, subprocess.SubprocessError):
            quiet = subprocess.DEVNULL
            subprocess.run(
                program.argv, input=data, stdout=quiet, stderr=quiet, timeout=SECONDS, check=True
            )
            return True
    return False


def can_be_read() -> bool:
    return bool(_available([*_IMAGE_READERS, *_TEXT_READERS]))


def read() -> bytes | str:
    """An image's bytes, or else text. Empty if it holds neither."""
    # xclip, as the clipboard's owner, hands over what it has, whatever type was asked for.
    if image := next(filter(_IMAGE.match, _outputs(_IMAGE_READERS)), None):
        return image
    text = next(_outputs(_TEXT_READERS), b"")
    return text if b"\0" in text else text.decode(errors="replace")


def _available(programs: Iterable[_Program]) -> list[_Program]:
    return [
        program
        for program in programs
        if (not program.variable or os.environ.get(program.variable))
        and shutil.which(program.argv[0])
    ]


def _outputs(programs: Iterable[_Program]) -> Iterator[bytes]:
    for _, argv, decode in _available(programs):
        with suppress(OSError, ValueError, subprocess.SubprocessError):
            done = subprocess.run(
                argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=SECONDS, check=True
            )
            yield decode(done.stdout)
