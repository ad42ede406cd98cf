"""A program on a real pseudo-terminal, and its screen as pyte draws it."""

import contextlib
import fcntl
import os
import re
import select
import signal
import struct
import subprocess
import termios
import threading

import pyte

ENTER, TAB, ESC, SHIFT_TAB, BACKSPACE = "\r", "\t", "\x1b", "\x1b[Z", "\x7f"
FOCUS_IN, FOCUS_OUT = "\x1b[I", "\x1b[O"
UP, DOWN = "\x1b[A", "\x1b[B"
PATIENCE_SECONDS = 60
_ALTERNATE_SCREEN = 1049
_SHOW_CURSOR = b"\x1b[?25h"  # the end of each of oven's frames
# pyte would print parts of these, or take them for other sequences.
_UNKNOWN_TO_PYTE = re.compile(
    rb"\x1b\[\d q|\x1b\[[<=>][\d;]*[a-z]|\x1b\[\?[\d;]*(?:\$p|[mnu])|\x1b[P_].*?\x1b\\"
    rb"|\x1b\](?:8|9|11|99|777);.*?(?:\x07|\x1b\\)"
)


def ctrl(letter):
    return chr(ord(letter.upper()) - 64)


def pasted(text):
    return f"\x1b[200~{text}\x1b[201~"


class _Screen(pyte.Screen):
    """With the scrollback and the alternate screen that pyte lacks."""

    def __init__(self, columns, lines):
        self.scrollback, self._main = [], None
        super().__init__(columns, lines)

    def row(self, y):
        return "".join(self.buffer[y][x].data for x in range(self.columns)).rstrip()

    def index(self):
        if self.cursor.y == self.lines - 1 and not self._main:
            self.scrollback.append(self.row(0))
        super().index()

    def set_mode(self, *modes, **options):
        if _ALTERNATE_SCREEN in modes:
            self._main = dict(self.buffer), self.cursor.x, self.cursor.y
            self.buffer.clear()
        super().set_mode(*modes, **options)

    def reset_mode(self, *modes, **options):
        if _ALTERNATE_SCREEN in modes and self._main:
            (rows, self.cursor.x, self.cursor.y), self._main = self._main, None
            self.buffer.clear()
            self.buffer.update(rows)
        super().reset_mode(*modes, **options)


class PseudoTerminal:
    def __init__(self, command, env, *, columns=80, lines=30, cwd=None, whole_frames=True):
        self.raw = b""  # all that the program has written
        self.screen = _Screen(columns, lines)
        self.screen.write_process_input = self.type  # answers to the program's queries
        self._stream = pyte.ByteStream(self.screen)
        self._whole_frames = whole_frames
        self._changed = threading.Condition()
        self._master, self._slave = os.openpty()
        self._set_size(columns, lines)
        self.first_settings = self.settings()
        self.process = subprocess.Popen(
            command,
            env={"TERM": "xterm-256color", "LANG": "C.UTF-8", **env},
            cwd=cwd,
            **dict.fromkeys(("stdin", "stdout", "stderr"), self._slave),
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.exit_code()
        os.close(self._master)

    @property
    def text(self):
        """What is on the screen."""
        with self._changed:
            return "\n".join(map(self.screen.row, range(self.screen.lines))).rstrip()

    @property
    def transcript(self):
        """The scrollback, then the screen."""
        with self._changed:
            return "\n".join([*self.screen.scrollback, self.text])

    @property
    def draft(self):
        """The row with the cursor, up to it."""
        with self._changed:
            cursor, row = self.screen.cursor, self.screen.buffer[self.screen.cursor.y]
            return "".join(row[x].data for x in range(2, cursor.x))

    def cells(self, text):
        """Those of the last row on the screen that has this text, from where it begins."""
        with self._changed:
            y = max(y for y in range(self.screen.lines) if text in self.screen.row(y))
            start = self.screen.row(y).index(text)
            return [self.screen.buffer[y][x] for x in range(start, self.screen.columns)]

    def settings(self):
        return termios.tcgetattr(self._master)

    def type(self, *keys):
        data = memoryview("".join(keys).encode())
        while data:
            data = data[os.write(self._master, data) :]

    def resize(self, columns, lines):
        with self._changed:
            self.screen.resize(lines, columns)
            self._set_size(columns, lines)

    def until(self, condition, seconds=PATIENCE_SECONDS):
        """Whether the condition, checked after each piece of output, came true in time."""
        with self._changed:
            return self._changed.wait_for(condition, seconds)

    def wait_for(self, text):
        assert self.until(lambda: text in self.transcript), f"no {text!r} in:\n{self.transcript}"

    def wait_until_gone(self, text):
        assert self.until(lambda: text not in self.text), f"{text!r} stays in:\n{self.text}"

    def wait_for_draft(self, text):
        assert self.until(lambda: self.draft == text), f"no draft {text!r} in:\n{self.text}"

    def exit_code(self):
        """Waits for the end, and for the last of the output."""
        code = self.process.wait(PATIENCE_SECONDS)
        if self._slave is not None:
            os.close(self._slave)
            self._slave = None
            self._reader.join(5)
        return code

    def _set_size(self, columns, lines):
        fcntl.ioctl(self._master, termios.TIOCSWINSZ, struct.pack("4H", lines, columns, 0, 0))

    def _read_some(self):
        """Empty once the program's end is closed."""
        with contextlib.suppress(OSError):
            return os.read(self._master, 1 << 16)
        return b""

    def _read(self):
        while data := self._read_some():
            # A large frame comes in pieces, and nobody should see half of it.
            while self._whole_frames and not data.endswith(_SHOW_CURSOR):
                is_coming, _, _ = select.select([self._master], [], [], 0.1)
                if not (is_coming and (more := self._read_some())):
                    break
                data += more
            with self._changed:
                self.raw += data
                self._stream.feed(_UNKNOWN_TO_PYTE.sub(b"", data))
                self._changed.notify_all()
