"""Finding the hidden file or withheld variable that is why a command failed. All blocks."""

import glob
import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress

from oven.host import disk
from oven_app.features.sandbox.plan import MASK_TEXT, Plan
from oven_app.features.sandbox.reach import commands_read
from oven_app.safety.paths import has_secret_name, is_within
from oven_app.safety.programs import command_only_reads

MAX_CAUSES = 5
_MAX_PATHS, _MAX_FILES, _MAX_FILE_BYTES = 200, 20, 100_000
_NO_FILE = re.compile(
    r"no such file|not found|enoent|not exist|n't exist|not a (dir|file|git|valid)|non-existent"
    r"|(cannot|can't|could not|couldn't|unable to|failed to) |bad interpreter|no interpreter"
    r"|operation not permitted",
    re.IGNORECASE,
)
_NO_VALUE = re.compile(
    r"keyerror|missing|required|unset|unbound|undefined|empty|not ?present|must |provide|please"
    r"|n(o|')t (be(en)? )?(set|found|defined|configured)|\bset (the|it|a|an)\b|parameter null",
    re.IGNORECASE,
)
_WORD = re.compile(r"""'([^'\n]+)'|"([^"\n]+)"|`([^`\n]+)`|([^\s'"`:,;|&()<>=\[\]]+)""")
_BAD_KEY = re.compile(
    r"pem lib|no start line|(load|read|parse|deserialize)\w* .*key", re.IGNORECASE
)
_COMPLAINT = re.compile(r"error|invalid|malformed|missing|empty|failed|fatal", re.IGNORECASE)
_FROM_READER = re.compile(rf": No such file or directory$|{re.escape(MASK_TEXT.strip())}")
_QUOTED_OR_ADDED = re.compile(r"\s+(raise|throw|if|assert) |\[Exit code \d+\]$")
_READS = (
    r"(?:^|[;&|(\n])\s*(?:cp|source|\.|cat|grep|head|tail|sed|awk|cut|wc|diff)\s[^;&|\n]*|>>? *"
)
# What programs say when a file in the home folder is missing, without naming it.
_UNNAMED = {
    "Unable to locate credentials": ".aws",
    "Your default credentials were not found": ".config/gcloud",
    "gh auth login": ".config/gh",
}


def has_cue(command: str, output: str, *, failed: bool) -> bool:
    """A quick test that spares most commands the search for causes. Does not block."""
    if failed or MASK_TEXT.strip() in output or re.search(_READS, command):
        return True
    return bool(_NO_FILE.search(output) or _NO_VALUE.search(output) or "No module" in output)


def own_words(command: str, output: str, *, may_have_failed: bool) -> str:
    """The output without the lines that only quote an error, as source code and documents do."""
    lines = output.splitlines()
    if not may_have_failed or command_only_reads(command):
        return "\n".join(line for line in lines if _FROM_READER.search(line))
    return "\n".join(line for line in lines if not _QUOTED_OR_ADDED.match(line))


def hidden_causes(command: str, output: str, plan: Plan, home: str, *, failed: bool) -> list[str]:
    """The paths on the machine that the command missed, or read as a mask."""
    complaints = "\n".join(filter(_NO_FILE.search, output.splitlines()))
    named = list(_paths_in(complaints, plan.workspace, home))
    if complaints or (failed and not output.strip()):
        named += (
            path
            for path in _paths_in(command, plan.workspace, home)
            if not complaints or os.path.basename(path) in complaints
        )
    named += (f"{home}/{path}" for text, path in _UNNAMED.items() if failed and text in output)
    named += _linked_modules(output, plan.workspace)
    real = map(os.path.realpath, list(dict.fromkeys(named))[:_MAX_PATHS])
    missed = (path for path in real if os.path.exists(path) and _is_missing(path, plan, home))
    masked = _masked_files(command, output, plan, home, failed=failed)
    return list(dict.fromkeys([*missed, *masked]))[:MAX_CAUSES]


def withheld_causes(
    command: str, output: str, names: Collection[str], *, failed: bool
) -> list[str]:
    """Those of the variables that the command used and failed, or that its output asks for."""
    lines = output.splitlines()
    around = (
        lines[max(n - 1, 0) : n + 1] for n, line in enumerate(lines) if _NO_VALUE.search(line)
    )
    # pydantic has the name alone, in lower case, on the line before its complaint.
    complaints = [
        line.upper() if line.isidentifier() else line
        for pair in around
        for line in pair
        if line is pair[-1] or line.isidentifier()
    ]
    asked = set(re.findall(r"\w+", "\n".join(complaints)))
    used = set(re.findall(r"(?:\$\{?|printenv )(\w+)", command) if failed else ())
    assigned = set(re.findall(r"(\w+)=", command))
    return sorted((asked | used).intersection(names) - assigned)[:MAX_CAUSES]


def _is_missing(path: str, plan: Plan, home: str) -> bool:
    if any(is_within(shown, path) for shown in (home, *plan.shown)) or path in plan.replaced:
        return False
    return plan.hiding()(path) or (is_within(path, "/tmp") and not commands_read(path, plan))


def _paths_in(text: str, workspace: str, home: str) -> Iterator[str]:
    for match in _WORD.finditer(text):
        word = re.sub(r"^(~|\$HOME|\$\{HOME\})(?=/)", lambda _: home, match[match.lastindex or 0])
        if "/" in word and "\0" not in word:
            yield os.path.join(workspace, word.rstrip("."))


def _linked_modules(output: str, workspace: str) -> Iterator[str]:
    """Where an editable install or `npm link` leads for a module that was not found."""
    for name in re.findall(r"Cannot find (?:module|package) '([\w@][\w@./-]*)'", output):
        yield f"{workspace}/node_modules/{name}"
    for name in re.findall(r"No module named '(\w+)", output)[:MAX_CAUSES]:
        for path in glob.glob(f"{glob.escape(workspace)}/.venv/lib/*/site-packages/*.pth"):
            for folder in _text_of(path).splitlines():
                if any(os.path.exists(f"{folder}/{name}{ending}") for ending in ("", ".py")):
                    yield folder


def _masked_files(command: str, output: str, plan: Plan, home: str, *, failed: bool) -> list[str]:
    shows_mask = MASK_TEXT.strip() in output
    # `cp .env copy` succeeds, but copies the mask.
    text = command if shows_mask else " ".join(re.findall(_READS + r"\S*", command))
    text = re.sub(r"--exclude\S*[= ]\S+", "", text)
    text = "\n".join([text, *filter(_COMPLAINT.search, output.splitlines() if failed else ())])
    words = {match[match.lastindex or 0].rstrip(".") for match in _WORD.finditer(text)}
    names = set(map(os.path.basename, words))
    found = [path for path in plan.unchanged_for_git if path.rpartition("/")[2] in names]
    exact = [path for path in found if path.removeprefix(f"{plan.workspace}/") in words]
    if shows_mask:
        named = map(os.path.realpath, _paths_in(command, plan.workspace, home))
        exact += (path for path in named if path in plan.hidden and os.path.isfile(path))
    if exact or found or not failed:
        return exact or found
    lacks_key, lacks_value = _BAD_KEY.search(output), _NO_VALUE.search(output)
    for path in sorted(plan.unchanged_for_git, key=len)[:_MAX_FILES]:
        if not has_secret_name(path) or ".env" not in os.path.basename(path).lower():
            found += [path] if lacks_key else []
        elif lacks_value:
            defined = re.findall(r"^(?:export +)?(\w+) *=", _text_of(path), re.MULTILINE)
            found += [path] if withheld_causes("", output, defined, failed=True) else []
    return found


def _text_of(path: str) -> str:
    with suppress(OSError):
        return disk.read(path, 0, _MAX_FILE_BYTES).decode("utf-8-sig", "replace").replace("\0", "")
    return ""
