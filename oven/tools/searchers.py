"""The programs that search a folder: ripgrep or, where it is missing, git."""

import os
import re
from typing import NamedTuple

from oven.errors import ToolError
from oven.host import Host
from oven.timeouts import Timeout
from oven.tools.globs import name_part

MAX_SECONDS = 60
MAX_LINE_CHARS = 300
_MAX_LISTING_BYTES = 64 * 2**20
_MAX_MATCH_BYTES = 2**20
_MAX_RECORD_BYTES = 8_192  # room for the longest path and the part of a line that is shown

_RIPGREP = ["rg", "--no-config", "--no-messages", "--no-ignore-messages", "--no-require-git"]
_RIPGREP += ["--hidden", "--glob=!.git", "--null"]
_GIT = ["git", "-c", "core.fsmonitor=false"]  # it could name a program
_GIT_GREP = [*_GIT, "--literal-pathspecs", "grep", "--no-index", "-z", "--no-color"]
_GIT_GREP += ["--no-full-name", "--no-column"]
_RECORD = re.compile(r"([^\0]+)\0(\d+)[:\0](.*)\n")
# Of `git ls-files`: a tag, the mode and more if the file is tracked, and the name.
_ENTRY = re.compile(r"(?:\?|(.) (\d+) \w+ \d)[ \t]([^\0]+)\0")
_SUBMODULE = "160000"


class Hit(NamedTuple):
    path: str
    line: int
    text: str


class _Output(NamedTuple):
    text: str
    code: int | None  # None if it was stopped at a limit


async def list_files(host: Host, folder: str, glob: str) -> tuple[list[str], bool]:
    """The files that are not ignored and may fit the glob, and whether that is all of them."""
    try:
        output = await _run(host, [*_RIPGREP, *_only(glob), "--files"], folder)
    except FileNotFoundError:
        return await _list_with_git(host, folder)
    return _checked(output).split("\0")[:-1], output.code is not None


async def _list_with_git(host: Host, folder: str) -> tuple[list[str], bool]:
    ignoring = await _git_ignoring(host, folder)
    argv = [*_GIT, "ls-files", "-zt", "--stage", "--cached", "--deleted", "--others", *ignoring]
    output = await _run_git(host, argv, folder)
    if output.code:  # outside a repository
        return await _walk_with_git(host, folder, ignoring, [])
    entries = _ENTRY.findall(output.text)
    deleted = {name for tag, _, name in entries if tag == "R"}
    # It names a submodule or a nested repository, but does not look inside.
    nested = {name for _, mode, name in entries if mode == _SUBMODULE or name[-1] == "/"} - deleted
    files, complete = {name for _, _, name in entries} - deleted - nested, output.code is not None
    if not nested:
        return list(files), complete
    inner, all_inner = await _walk_with_git(host, folder, ignoring, sorted(nested))
    return list(files.union(inner)), complete and all_inner


async def _walk_with_git(
    host: Host, folder: str, ignoring: list[str], within: list[str]
) -> tuple[list[str], bool]:
    """Only grep walks any folder: ask it for the files that lack the impossible."""
    argv = [*_GIT_GREP, *ignoring, "-L", "-E", "-e", "a^", "--", *within]
    output = await _run_git(host, argv, folder)
    return _checked(output).split("\0")[:-1], output.code is not None


async def find_lines(
    host: Host, folder: str, target: str, pattern: str, glob: str
) -> tuple[str, bool]:
    """What `parse_hits` takes, and whether the search came to its end."""
    options = ["--line-number", "--with-filename", "--no-heading", "--crlf"]
    options += [f"--max-columns={MAX_LINE_CHARS + 1}", "--max-columns-preview", *_only(glob)]
    # A file that is asked for by name is searched even if it holds a NUL, as logs often do.
    operands = ["--text"] * bool(target) + ["-e", pattern, "--", f"./{target}"]
    # The caller drops the matches outside its glob, so a glob needs room for those too.
    limit = _MAX_MATCH_BYTES if glob == "*" else _MAX_MATCH_BYTES * 32
    try:
        output = await _run(host, [*_RIPGREP, *options, *operands], folder, match_bytes=limit)
    except FileNotFoundError:
        git = [*_GIT_GREP, "-n", "-I", *([] if target else await _git_ignoring(host, folder))]
        output = await _run_git(host, [*git, "-P", *operands], folder, match_bytes=limit)
        if output.code == 128 and "USE_LIBPCRE" in output.text:
            output = await _run_git(host, [*git, "-E", *operands], folder, match_bytes=limit)
    return _checked(output), output.code is not None


def parse_hits(output: str) -> list[Hit]:
    hits, position = [], 0
    while record := _RECORD.match(output, position):
        # ripgrep's remarks on binary files stand between the records.
        path = record[1].rpartition("\n./")[2].removeprefix("./")
        hits.append(Hit(path, int(record[2]), record[3].removesuffix("\r")))
        position = record.end()
    return hits


def _only(glob: str) -> list[str]:
    """A file type, since ripgrep's own --glob would bring ignored files back."""
    name = name_part(glob)
    return [f"--type-add=wanted:{name}", "--type=wanted"] if name else []


async def _git_ignoring(host: Host, folder: str) -> list[str]:
    """An ignored folder that is asked for by name is searched all the same, as ripgrep does."""
    check = await _run_git(host, [*_GIT, "check-ignore", "--quiet", folder], folder)
    if check.code == 0:
        # A pattern of * matches the repository's root too, which does not make it ignored.
        below_root = await _run_git(host, [*_GIT, "rev-parse", "--show-prefix"], folder)
        if below_root.text.strip():
            return []
    return ["--exclude-standard"]


def _checked(output: _Output) -> str:
    if output.code and output.code > 1 and output.text and "\0" not in output.text:
        if "No files were searched" in output.text:
            return ""
        raise ToolError(f"The search failed: {output.text.strip()[:1_000]}")
    return output.text


async def _run_git(host: Host, argv: list[str], folder: str, match_bytes: int = 0) -> _Output:
    try:
        return await _run(host, argv, folder, match_bytes)
    except FileNotFoundError:
        raise ToolError("Searching needs ripgrep or git, and neither is installed.") from None


async def _run(host: Host, argv: list[str], folder: str, match_bytes: int = 0) -> _Output:
    data, code = bytearray(), None
    limit = match_bytes or _MAX_LISTING_BYTES
    with Timeout(MAX_SECONDS):
        async with host.spawn(argv, cwd=folder, env=host.environ) as process:
            while len(data) < limit:
                if not (chunk := await process.read()):
                    code = await process.wait()
                    break
                data += chunk
                if match_bytes:  # git prints a line whole, however long
                    del data[data.rfind(b"\n") + _MAX_RECORD_BYTES :]
    return _Output(os.fsdecode(bytes(data)), code)
