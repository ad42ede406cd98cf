"""Calls of shell functions on the other side, through a function that carries only text.

A script goes there in base64 and its output comes back so, between two markers. So any bytes pass,
any login shell can start it, and a banner or a cut answer is never taken for data.
"""

import binascii
import errno
import gzip
import itertools
import os
import re
import shlex
from base64 import b64decode, b64encode
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from contextvars import copy_context
from functools import cache
from importlib.resources import files
from typing import Any, Generic, NamedTuple, TypeVar

import trio

from oven.calling import call_lengthy
from oven.errors import explain
from oven.timeouts import Timeout
from oven.wording import clip

T = TypeVar("T")
Run = Callable[[str], Any]
Call = Sequence[object]  # a shell function's name and its arguments

CLEANUP_SECONDS = 10
_MIN_COMMAND = 16_000
_PIECES_AT_ONCE = 4
_REASONS = {os.strerror(code): code for code in errno.errorcode} | {
    # As the scripts, musl and the BSDs say it.
    "No such program": errno.ENOENT,
    "No such folder": errno.ENOENT,
    "Not a regular file": errno.EINVAL,
    "Symbolic link loop": errno.ELOOP,
    "Filename too long": errno.ENAMETOOLONG,
}


class Answer(NamedTuple):
    output: bytes
    failed: bool
    errors: str

    def checked(self, path: str) -> bytes:
        if self.failed:
            raise error_from(self.errors, path)
        return self.output


def error_from(text: str, path: str) -> OSError:
    """A utility's complaint ends in the system's words for the error."""
    text = text.strip()
    reason = text.rpartition("\n")[2].rpartition(": ")[2]
    if code := _REASONS.get(reason.partition(",")[0]):
        return OSError(code, reason, path)
    return OSError(errno.EIO, text or "It failed on the host", path)


class Background(Generic[T]):
    """Work that goes on when one who waits for it is cancelled, so that its answer is not lost."""

    def __init__(self, work: Callable[[], Awaitable[T]]) -> None:
        self._done, self._scope = trio.Event(), trio.CancelScope()
        self._results, self._errors = list[T](), list[Exception]()
        trio.lowlevel.spawn_system_task(self._run, work, context=copy_context())

    async def _run(self, work: Callable[[], Awaitable[T]]) -> None:
        try:
            with self._scope:
                self._results.append(await work())
        except Exception as error:
            self._errors.append(error)
        finally:
            self._done.set()

    def cancel(self) -> None:
        self._scope.cancel()

    async def result(self) -> T:
        await self._done.wait()
        if self._results:
            return self._results[0]
        raise self._errors[0] if self._errors else OSError(errno.ECANCELED, "It was given up")


class Channel:
    def __init__(self, run: Run, max_command: int, timeout: float) -> None:
        if not callable(run):
            raise TypeError("ExecHost takes a function that runs a command and returns its output.")
        if max_command < _MIN_COMMAND:
            raise ValueError(f"`max_command` must be at least {_MIN_COMMAND}.")
        self._run, self._max_command, self._timeout = run, max_command, timeout
        self._numbers = itertools.count()
        self._has_answered = self._has_gzip = False
        self.name = f"oven-{os.urandom(8).hex()}-"
        self.environ: dict[str, str] = {}

    def new_name(self) -> str:
        """For a scratch folder. No name begins with another."""
        return f"{self.name}{next(self._numbers)}x"

    async def ask(self, library: str, calls: Sequence[Call]) -> list[Answer]:
        """In one round trip, if they fit one command."""
        script = _Script(library, calls, introduces=not self._has_answered)
        if len(script.command) <= self._max_command:
            return await self._trip(script)
        if (half := len(calls) // 2) == 0:
            raise OSError(errno.E2BIG, os.strerror(errno.E2BIG))
        return await self.ask(library, calls[:half]) + await self.ask(library, calls[half:])

    async def send(self, library: str, call: Call, data: bytes, *, finish: bool) -> Answer:
        """A call that reads `data`. With `finish`, a cancel waits once the call itself is sent."""
        name, unpack = self.new_name(), "cat"
        room = self._max_command - len(_Script(library, [call] * 2, introduces=True).command) - 400
        if room <= 0:
            raise OSError(errno.ENAMETOOLONG, os.strerror(errno.ENAMETOOLONG))
        if len(data) * 4 // 3 > room and self._has_gzip:
            data, unpack = await trio.to_thread.run_sync(gzip.compress, data, 6), "gzip -dc"
        text = b64encode(data).decode()
        *pieces, last = [text[at : at + room] for at in range(0, len(text) or 1, room)]
        calls = [call, ("drop_scratch", name)] if pieces else [call]
        settings = f"oven_unpack='{unpack}' oven_pieces={name if pieces else ''}"
        try:
            await self._keep_pieces(name, pieces)
            await trio.lowlevel.checkpoint_if_cancelled()
            with trio.CancelScope(shield=finish):
                script = _Script(library, calls, not self._has_answered, last, settings)
                answers = await self._trip(script)
        except BaseException:
            if pieces:
                with trio.move_on_after(CLEANUP_SECONDS, shield=True), suppress(OSError):
                    await self.ask("", calls[1:])
            raise
        return answers[0]

    async def _keep_pieces(self, name: str, pieces: list[str]) -> None:
        waiting, errors = enumerate(pieces), list[OSError]()

        async def keep() -> None:
            try:
                for number, piece in waiting:
                    if errors:
                        return
                    script = _Script("", [("keep_piece", name, f"{number:08}")], data=piece)
                    (await self._trip(script))[0].checked(name)
            except OSError as error:
                errors.append(error)

        async with trio.open_nursery() as nursery:
            for _ in pieces[:_PIECES_AT_ONCE]:
                nursery.start_soon(keep)
        if errors:
            raise errors[0]

    async def _trip(self, script: "_Script") -> list[Answer]:
        with Timeout(self._timeout) as patience:
            try:
                result = await call_lengthy(self._run, script.command)
            except Exception as error:
                # Not its own words, if those are mostly the command.
                said = _text_of(error, "stderr") or explain(error).replace(script.command, "…")
                raise _lost(re.sub(r"[\w+/=]{200,}", "…", said)) from error
        if patience.expired:
            raise _lost(f"no answer in {self._timeout:g} s")
        answers = script.answers(result)
        if script.introduces:
            variables, packer, *answers = answers
            pairs = (each.partition("=") for each in os.fsdecode(variables.output).split("\0"))
            self.environ.update((name, value) for name, _, value in pairs if name)
            self._has_answered, self._has_gzip = True, not packer.failed
        return answers


class _Script:
    def __init__(
        self,
        library: str,
        calls: Sequence[Call],
        introduces: bool = False,
        data: str = "",
        settings: str = "",
    ) -> None:
        self.introduces = introduces
        self._count = len(calls) + 2 * introduces
        self._token = token = os.urandom(12).hex()
        lines = [
            f"oven_token={token} oven_data=$2 {settings}",
            shell_source("common"),
            "answer() {",
            *(["call variables", "call command -v gzip"] if introduces else []),
            f"oven_library={shlex.quote(shell_source(library))}",
            'eval "$oven_library"',
            *(f"call {shlex.join(map(str, call))}" for call in calls),
            "}",
            'echo "<$oven_token"; answer </dev/null | base64; echo "$oven_token>"',
        ]
        script = b64encode(os.fsencode("\n".join(lines))).decode()
        self.command = f"""sh -c 'eval "$(echo $1 | base64 -d)"' sh {script} {data}""".rstrip()

    def answers(self, result: object) -> list[Answer]:
        if not (isinstance(result, str | bytes) or hasattr(result, "stdout")):
            raise OSError(
                errno.EINVAL,
                f"The function given to ExecHost returned {type(result).__name__}. "
                "It must return the command's output, or an object with `stdout`",
            )
        text, token = _text_of(result, "stdout"), self._token
        before, began, rest = text.partition(f"<{token}")
        body, ended, _ = rest.partition(f"{token}>")
        parts = []
        with suppress(binascii.Error, ValueError):
            parts = b64decode("".join(body.split()), validate=True).split(token.encode())
        if not ended or len(parts) != self._count * 2 + 1:
            said = "" if isinstance(result, str | bytes) else _text_of(result, "stderr")
            cut = "its answer was cut short" if began else before or "it printed nothing"
            raise _lost(said or cut)
        states = (state.decode(errors="replace").partition(" ") for state in parts[1::2])
        return [
            Answer(output, status != "0", errors)
            for output, (status, _, errors) in zip(parts[::2], states, strict=False)
        ]


def _text_of(result: object, stream: str) -> str:
    value = result if isinstance(result, str | bytes) else getattr(result, stream, None)
    return (value.decode(errors="replace") if isinstance(value, bytes) else value or "").strip()


def _lost(reason: str) -> OSError:
    return ConnectionError(
        errno.ECONNABORTED,
        f"The host did not answer ({clip(reason.strip(), 500)}). What was asked of it may or may "
        "not have happened. Check the connection, and try again.",
    )


@cache
def shell_source(names: str) -> str:
    """Without comments and indentation, as it travels with every command."""
    scripts = (files(__package__).joinpath(f"{name}.sh") for name in names.split())
    text = "".join(script.read_text("utf-8") for script in scripts)
    return re.sub(r"(?m)^\s*(#.*\n\s*)*", "", text)
