"""The record of a launch: a folder with its settings, and with what the hook saw and stored."""

import json
import os
import re
import time
from collections import Counter
from pathlib import Path
from typing import Any

from attrs import Factory, frozen

from oven_app import ConfigError, from_data, local_home, to_json
from oven_app.sessions.memory import MemoryStore
from oven_app.storage.files import write_atomically
from oven_tui.launchers import hook
from oven_tui.launchers.vendors import VENDORS


@frozen
class Launch:
    vendor: str
    cwd: str
    profile: str = ""
    model: str = ""  # if empty, the vendor's own choice
    effort: str = ""
    subagents: str = "auto"
    filter: str = "filter"
    filter_rules: list[dict[str, Any]] = Factory(list)


def new_folder(vendor: str) -> Path:
    return _root() / f"{vendor}-{os.urandom(4).hex()}"


def is_launch_id(text: str) -> bool:
    return bool(re.fullmatch(rf"({'|'.join(VENDORS)})-\w+", text.lower()))


def find(launch_id: str) -> Path:
    launch_id = launch_id.strip().lower()
    if not is_launch_id(launch_id) or not (folder := _root() / launch_id).is_dir():
        listings = " or ".join(f"`oven {name} --list`" for name in VENDORS)
        raise ConfigError(f"There is no launch {launch_id!r}. See {listings}.")
    return folder


def save(folder: Path, launch: Launch) -> None:
    write_atomically(folder / hook.SETTINGS_FILE, to_json(launch))


def load(folder: Path) -> Launch:
    path = folder / hook.SETTINGS_FILE
    try:
        return from_data(json.loads(path.read_bytes()), Launch)
    except Exception:
        raise ConfigError(f"{path} is missing or damaged. Start a new launch.") from None


def session_id(folder: Path) -> str:
    """The last that the hook saw, as a launch can move on to another session. Else empty."""
    return "".join(_lines(folder / hook.SESSION_FILE)[-1:])


def listing(vendor: str) -> list[str]:
    """A line for each launch, the latest first."""
    files = _root().glob(f"{vendor}-*/{hook.SETTINGS_FILE}")
    dated = sorted(((file.stat().st_mtime, file.parent) for file in files), reverse=True)
    return [
        f"{folder.name}  {time.strftime('%F %R', time.localtime(when))}  {_describe(folder)}"
        for when, folder in dated
    ]


class LaunchStore(MemoryStore):
    """Lets `/output` take a launch for a session."""

    def folder_of(self, session_id: str) -> Path:
        return find(session_id)


def _describe(folder: Path) -> str:
    try:
        launch = load(folder)
    except ConfigError as error:
        return str(error)
    saved = Counter[str]()
    for mode, chars in re.findall(r"(\w+) (\d+)", " ".join(_lines(folder / hook.SAVINGS_FILE))):
        saved["saved" if mode == "filter" else "would have saved"] += int(chars)
    session = session_id(folder) or "no session seen"
    savings = (f"{verb} {chars:,} characters" for verb, chars in saved.items())
    return "  ".join([launch.profile or "no profile", launch.cwd, session, *savings])


def _lines(path: Path) -> list[str]:
    return path.read_text(errors="replace").splitlines() if path.exists() else []


def _root() -> Path:
    return local_home() / "launches"
