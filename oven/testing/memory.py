"""A host that touches nothing: files in a dictionary, and commands that follow a script."""

import errno
import os
import posixpath
import re
import shlex
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import PurePosixPath
from typing import NamedTuple, NoReturn, TypeAlias

import trio

from oven.host import FileInfo
from oven.host.protocol import cannot_talk


class Outcome(NamedTuple):
    """A scripted command prints its output at once, and exits after `seconds`."""

    output: str | bytes = ""
    exit_code: int = 0
    seconds: float = 0.0


Script: TypeAlias = str | Outcome | Callable[["MemoryHost"], str | Outcome]


class MemoryHost:
    """`files` maps absolute paths to contents; a path that ends in "/" is an empty folder.

    `commands` maps a command line (for `bash -c`, the command itself) to its output, an `Outcome`,
    or a function from this host to either. `ran` lists the command lines that were started.
    A small stand-in for ripgrep, which knows no ignore files, serves `glob` and `grep`, and others
    serve a patch that moves or deletes files.
    """

    is_local = False

    def __init__(
        self,
        files: Mapping[str, str | bytes] | None = None,
        *,
        commands: Mapping[str, Script] | None = None,
        environ: Mapping[str, str] | None = None,
    ) -> None:
        given = files or {}
        self.files = {path: _bytes(data) for path, data in given.items() if path[-1] != "/"}
        self.commands = dict(commands or {})
        self.environ: Mapping[str, str] = dict(environ or {"HOME": "/home/user"})
        self.ran: list[str] = []
        self._folders = [path for path in given if path[-1] == "/"] + ["/"]
        self._running: set[_ScriptedProcess] = set()

    async def resolve(self, path: str) -> str:
        await trio.lowlevel.checkpoint()
        return posixpath.normpath(path)

    async def stat(self, path: str) -> FileInfo | None:
        path = await self.resolve(path)
        if path in self.files:
            return FileInfo("file", len(self.files[path]))
        return FileInfo("folder", 0) if self._below(path) else None

    async def list_folder(self, path: str) -> list[str]:
        path = await self.resolve(path)
        if not (entries := self._below(path)):
            raise _error(errno.ENOTDIR if path in self.files else errno.ENOENT, path)
        return sorted({entry.partition("/")[0] for entry in entries} - {""})

    async def read(self, path: str, offset: int = 0, size: int = -1) -> bytes:
        path = await self.resolve(path)
        if path not in self.files:
            raise _error(errno.EISDIR if self._below(path) else errno.ENOENT, path)
        return self.files[path][offset : None if size < 0 else offset + size]

    async def write(self, path: str, data: bytes) -> None:
        path = await self.resolve(path)
        if self._below(path):
            raise _error(errno.EISDIR, path)
        if any(str(parent) in self.files for parent in PurePosixPath(path).parents):
            raise _error(errno.ENOTDIR, path)
        self.files[path] = data

    @asynccontextmanager
    async def spawn(
        self, argv: Sequence[str], *, cwd: str, env: Mapping[str, str]
    ) -> AsyncIterator["_ScriptedProcess"]:
        await self.list_folder(cwd)
        process = _ScriptedProcess(self._outcome(argv, cwd))
        self._running.add(process)
        try:
            yield process
        finally:
            self._running.remove(process)

    def talk(
        self, argv: Sequence[str], *, cwd: str, env: Mapping[str, str], replies: bool = False
    ) -> NoReturn:
        raise cannot_talk()

    async def aclose(self) -> None:
        for process in self._running:
            process.terminated.set()

    def _below(self, folder: str) -> list[str]:
        prefix = posixpath.join(folder, "")
        paths = [*self.files, *self._folders]
        return [path.removeprefix(prefix) for path in paths if path.startswith(prefix)]

    def _outcome(self, argv: Sequence[str], cwd: str) -> Outcome:
        in_shell = list(argv[:2]) == ["bash", "-c"]
        line = argv[2] if in_shell else shlex.join(argv)
        self.ran.append(line)
        if line in self.commands:
            script = self.commands[line]
            outcome = script(self) if callable(script) else script
            return Outcome(outcome) if isinstance(outcome, str) else outcome
        if in_shell:
            return Outcome(f"bash: {line}: command not found\n", 127)
        match argv:
            case ["rg", *_]:
                return self._search(argv, cwd)
            case ["ls", "-ld", path]:
                return Outcome(f"-rw-r--r-- {path}\n")
            case ["mv", source, target] if source in self.files:
                self.files[target] = self.files.pop(source)
            case ["rm", "-f", path]:
                self.files.pop(path, None)
            case ["rmdir", *_]:
                pass  # a folder is there for as long as a file is in it
            case _:
                raise _error(errno.ENOENT, argv[0])
        return Outcome()

    def _search(self, argv: Sequence[str], cwd: str) -> Outcome:
        names = [name for name in self._below(cwd) if posixpath.join(cwd, name) in self.files]
        if "-e" not in argv:
            return Outcome("".join(f"{name}\0" for name in names))
        try:
            pattern = re.compile(argv[argv.index("-e") + 1].encode(), re.MULTILINE)
        except re.error as error:
            return Outcome(f"regex parse error: {error}", 2)
        output = []
        for name in names:
            if argv[-1] not in ("./", f"./{name}"):
                continue
            lines = self.files[posixpath.join(cwd, name)].splitlines()
            numbers = _matching(pattern, lines, across="--multiline" in argv)
            if "--count" not in argv:
                output += [b"%s\0%d:%s\n" % (name.encode(), n, lines[n - 1]) for n in numbers]
            elif numbers:
                output.append(b"%s\0%d\n" % (name.encode(), len(numbers)))
        return Outcome(b"".join(output))


def _matching(pattern: re.Pattern[bytes], lines: list[bytes], *, across: bool) -> list[int]:
    if not across:
        return [number for number, line in enumerate(lines, 1) if pattern.search(line)]
    text = b"".join(line + b"\n" for line in lines)
    numbers: set[int] = set()
    for match in pattern.finditer(text):
        first = text.count(b"\n", 0, match.start()) + 1
        numbers.update(range(first, first + match[0][:-1].count(b"\n") + 1))
    return sorted(numbers - {len(lines) + 1})


class _ScriptedProcess:
    def __init__(self, outcome: Outcome) -> None:
        self._output, self._exit_code = _bytes(outcome.output), outcome.exit_code
        self._ends_at = trio.current_time() + outcome.seconds
        self.terminated = trio.Event()

    async def read(self) -> bytes:
        await (trio.lowlevel.checkpoint() if self._output else self.wait())
        chunk, self._output = self._output, b""
        return chunk

    async def wait(self) -> int:
        with trio.move_on_at(self._ends_at):
            await self.terminated.wait()
            return 143  # as after SIGTERM
        return self._exit_code

    async def follow(self) -> bool:
        await self.wait()
        return False


def _bytes(data: str | bytes) -> bytes:
    return data.encode() if isinstance(data, str) else data


def _error(number: int, path: str) -> OSError:
    return OSError(number, os.strerror(number), path)
