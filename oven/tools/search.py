"""Finding files by name and by content."""

import heapq
import posixpath
from collections.abc import Callable
from itertools import groupby
from typing import Annotated

import trio
from attrs import evolve

from oven.errors import ToolError
from oven.host import Host, HostWrapper
from oven.messages import ToolResult
from oven.tooling import Capability, ToolContext, tool
from oven.tools.globs import compile_glob
from oven.tools.searchers import MAX_LINE_CHARS, find_lines, list_files, parse_hits
from oven.tools.text import shown
from oven.wording import count

MAX_FILES = 200
MAX_MATCHES = 100


class _WithholdingHost(HostWrapper):
    def __init__(self, inner: Host, withholds: Callable[[str], bool]) -> None:
        super().__init__(inner)
        self.withholds = withholds


def withholding(context: ToolContext, predicate: Callable[[str], bool]) -> ToolContext:
    """For a wrapper to pass on: `glob` and `grep` leave out each path that `predicate` picks.

    It gets absolute paths, on a worker thread. Several wrappers may each add one.
    """
    return evolve(context, host=_WithholdingHost(context.host, predicate))


@tool(Capability.READ, path="path", subject="pattern")
async def glob(context: ToolContext, pattern: str, path: str = ".") -> ToolResult:
    """List files by a pattern such as *.py or src/**/*.{ts,tsx}. Skips ignored files."""
    folder, name = await _split(context)
    if name:
        raise ToolError(f"{path} is a file. `path` is the folder to search.")
    pattern = _relative(pattern, folder)
    fits = compile_glob(pattern).match
    files, complete = await list_files(context.host, folder, pattern)

    def report() -> ToolResult:
        found, names = _Report(context, folder, MAX_FILES), list(filter(fits, files))
        heapq.heapify(names)  # only the first few need to be in order
        while names and not found.is_full:
            found.add(heapq.heappop(names), [""])
        found.total += len(names)  # unfiltered: that would cost more than the search
        return found.result("file", "files", complete)

    return await trio.to_thread.run_sync(report, abandon_on_cancel=True)


@tool(Capability.READ, path="path", subject="pattern")
async def grep(
    context: ToolContext,
    pattern: Annotated[str, "Regex; (?i) ignores case"],
    path: str = ".",
    glob: str = "",
) -> ToolResult:
    """Search file contents. Skips ignored and secret files."""
    if "\0" in pattern or "\n" in pattern:
        raise ToolError("The pattern must fit within one line of text.")
    folder, name = await _split(context)
    glob = _relative(glob, folder) if glob and not name else "*"
    fits = compile_glob(glob).match
    output, complete = await find_lines(context.host, folder, name, pattern, glob)

    def report() -> ToolResult:
        found = _Report(context, folder, MAX_MATCHES)
        for file, group in groupby(sorted(parse_hits(output)), lambda hit: hit.path):
            if fits(file):
                found.add(file, [f":{hit.line}:{_cut(hit.text)}" for hit in group])
        return found.result("match", "matches", complete)

    return await trio.to_thread.run_sync(report, abandon_on_cancel=True)


async def _split(context: ToolContext) -> tuple[str, str]:
    """The folder to search, and the name of the one file to search in it, if any."""
    assert context.path
    info = await context.host.stat(context.path)
    if info is None:
        raise ToolError(f"{context.path} does not exist. Leave out `path` to search the workspace.")
    if info.kind == "special":
        raise ToolError(f"{context.path} is a pipe, socket or device, which cannot be searched.")
    return posixpath.split(context.path) if info.kind == "file" else (context.path, "")


def _relative(pattern: str, folder: str) -> str:
    if pattern.startswith(inside := posixpath.join(folder, "")):
        return "./" + pattern.removeprefix(inside)
    if pattern.startswith(("/", "~/", "../")):
        raise ToolError("A glob is relative to `path`. Put the folder to search in `path`.")
    return pattern


def _cut(line: str) -> str:
    return line[:MAX_LINE_CHARS].replace("\0", r"\x00") + ("…" if line[MAX_LINE_CHARS:] else "")


class _Report:
    """The first rows of a result, with a count of all."""

    def __init__(self, context: ToolContext, folder: str, limit: int) -> None:
        self._folder, self._limit = posixpath.join(folder, ""), limit
        self._prefix = self._folder.removeprefix(posixpath.join(context.agent.workspace, ""))
        self._rows: list[str] = []
        self.total = 0
        self._predicates = []
        host: object = context.host
        while host:
            if withholds := getattr(host, "withholds", None):
                self._predicates.append(withholds)
            host = getattr(host, "inner", None)

    @property
    def is_full(self) -> bool:
        return len(self._rows) >= self._limit

    def add(self, file: str, suffixes: list[str]) -> None:
        if any(withholds(self._folder + file) for withholds in self._predicates):
            return  # without a trace: a count would tell whether the pattern is in a secret
        room = self._limit - len(self._rows)
        self._rows += [self._prefix + file + suffix for suffix in suffixes[:room]]
        self.total += len(suffixes)

    def result(self, noun: str, plural: str, complete: bool) -> ToolResult:
        summary = ("" if complete else "at least ") + count(self.total, noun, plural)
        rows = self._rows.copy() or [f"No {plural} found."]
        if not complete or self.total > len(self._rows):
            rows.append(f"[{len(self._rows)} of {summary} shown. Narrow the search.]")
        return ToolResult(shown("\n".join(rows)), summary=summary)
