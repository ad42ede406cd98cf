"""The user's own hooks on the shell's output.

A vendor gives every hook the original. One that redacts secrets would be undone by the filter's
answer, and there is no telling from the settings what a hook does.
"""

import json
import os
import re
import tomllib
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from oven_tui.launchers.vendors import Vendor

EVENT, TOOL = "PostToolUse", "Bash"
DEFINITIONS = ("skills/*/SKILL.md", "agents/**/*.md", "commands/**/*.md")  # hooks in front matter
IN_A_PLUGIN = ("hooks/*.json", ".*-plugin/plugin.json", *DEFINITIONS)
# Of installed plugins, by marketplace, name and version.
PLUGIN_FILES = tuple(f"plugins/cache/*/*/*/{pattern}" for pattern in IN_A_PLUGIN)


def file_with_output_hook(vendor: Vendor, cwd: str, words: Sequence[str] = ()) -> Path | None:
    """`words` are those passed on to the program."""
    files = chain(_settings_files(vendor, Path(cwd)), _given_plugin_files(Path(cwd), words))
    return next(filter(_has_output_hook, files), None)


def _given_plugin_files(cwd: Path, words: Sequence[str]) -> Iterator[Path]:
    """Any word after the flag may name a folder, as the flag can take several."""
    is_given = False
    for word in words:
        if word.startswith("-"):
            flag, _, word = word.partition("=")
            is_given = flag == "--plugin-dir"
        if is_given and word and os.path.isdir(cwd / word):
            for pattern in IN_A_PLUGIN:
                yield from filter(Path.is_file, (cwd / word).glob(pattern))


def _settings_files(vendor: Vendor, cwd: Path) -> Iterator[Path]:
    own = cwd / (os.environ.get(vendor.folder_variable) or Path.home() / vendor.folder)
    projects = (folder / vendor.folder for folder in (cwd, *cwd.parents))
    for folder in (own, *projects, *map(Path, vendor.system_folders)):
        if os.access(folder, os.R_OK | os.X_OK):
            for pattern in (*vendor.settings_files, *DEFINITIONS, *PLUGIN_FILES):
                yield from filter(Path.is_file, folder.glob(pattern))


def _has_output_hook(path: Path) -> bool:
    if not os.access(path, os.R_OK):
        return False  # nor can the vendor read it
    text = path.read_bytes().removeprefix(BOM_UTF8).decode(errors="replace")
    if path.suffix == ".md":
        front_matter = text.lstrip().partition("\n---")[0]
        return front_matter.startswith("---") and bool(re.search(rf"\b{EVENT}\W*:", front_matter))
    try:
        settings: Any = tomllib.loads(text) if path.suffix == ".toml" else json.loads(text)
        groups = settings.get("hooks", settings).get(EVENT, ())
        return any(group["hooks"] and _matches(group.get("matcher") or "") for group in groups)
    except Exception:  # the vendor may be more lenient
        return EVENT in text


def _matches(matcher: str) -> bool:
    """It is a list of names or a regular expression."""
    names = {name.strip() for name in re.split("[|,]", matcher)}
    return bool(names & {"*", TOOL} or re.search(matcher, TOOL))
