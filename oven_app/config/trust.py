"""What a project's own files may decide. A fresh clone can come from anyone."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

from oven import Mode, OvenError
from oven.errors import explain
from oven.gate import NARROWEST_FIRST
from oven.host import Host, disk
from oven.wording import some_of
from oven_app.config.moved_projects import note_place
from oven_app.config.tree import read_tree
from oven_app.storage.files import decode_text, workspace_key, write_atomically

SETTINGS_FILE = ".oven/config.toml"
# Beside the settings, these can run code, widen rights, hide output or redirect a key.
GUARDED_IN_OVEN = ("extensions", "agents")
MCP_FILE = ".mcp.json"
COMMANDS = ".oven/commands"
# A branch under review must not write the prompt that reviews it.
BUILT_IN_PROMPTS = ("init", "review", "simplify")
MAX_SHOWN_BYTES = 2_000
DEFAULT_STEPS = 250  # the lower of the defaults of `max_steps`

Values = dict[str, Any]


class Item(NamedTuple):
    """A setting or a file that counts only once it is trusted."""

    name: str
    shown: str  # a setting's value, or what there is to say about a file
    digest: str
    settings: Values | None = None  # what it sets, if that can be shown


class Review(NamedTuple):
    """What needs trust in a project, and what the user last decided."""

    items: list[Item]
    decided: dict[str, str]  # the digests of the items at that time, by name
    decision: Literal["trusted", "refused", ""] = ""
    problem: str = ""  # why the project cannot be trusted

    @property
    def digests(self) -> dict[str, str]:
        return {item.name: item.digest for item in self.items}

    @property
    def is_settled(self) -> bool:
        """Whether the decision was made about exactly what is there now, of what counts whole."""
        now, then = (
            {name: digest for name, digest in each.items() if not _counts_alone(name)}
            for each in (self.digests, self.decided)
        )
        return bool(self.decision) and not self.problem and now == then

    @property
    def is_trusted_whole(self) -> bool:
        """With all that counts alone."""
        return self.is_trusted and self.digests.items() <= self.decided.items()

    @property
    def trusted_items(self) -> set[str]:
        same = self.digests.items() & self.decided.items() if self.is_trusted else ()
        return {name for name, _ in same}

    @property
    def is_trusted(self) -> bool:
        return self.is_settled and self.decision == "trusted"

    @property
    def fingerprint(self) -> str:
        return _digest(_as_json(self.digests).encode())[:16]


def _counts_alone(name: str) -> bool:
    """Commands and other programs' files: else a new one would switch a project's guards off."""
    return name.startswith(COMMANDS) or not name.startswith((".oven/", MCP_FILE))


def split_settings(project: Values, user: Values) -> tuple[Values, Values]:
    """The project's settings that need no trust, and those that do. `auto` is in neither."""
    harmless = {key: value for key, value in project.items() if _is_harmless(key, value, user)}
    risky = {key: value for key, value in project.items() if key not in harmless}
    if selects_auto(project):
        harmless.pop("mode", None)
        risky.pop("mode", None)
    return harmless, risky


def selects_auto(values: Values) -> bool:
    return _mode(values.get("mode")) == Mode.AUTO


def _is_harmless(key: str, value: Any, user: Values) -> bool:
    """Whether a setting can only narrow what the user's own settings allow."""
    match key:
        case "deny" | "ask":
            # Lists add up; anything else would replace the user's.
            return isinstance(value, list) and isinstance(user.get(key, []), list)
        case "mode":
            theirs = _mode(user.get(key, Mode.AGENT))
            if theirs not in NARROWEST_FIRST:
                return False
            return _mode(value) not in NARROWEST_FIRST[NARROWEST_FIRST.index(Mode(theirs)) + 1 :]
        case "max_steps" | "budget":
            limit = user.get(key, DEFAULT_STEPS if key == "max_steps" else value)
            return all(type(number) in (int, float) for number in (value, limit)) and value <= limit
    return False


def _mode(value: object) -> str:
    return str(value).casefold()


async def find_items(
    host: Host, workspace: Path, risky: Values, others: list[Item], *, has_folder: bool
) -> Review:
    items = [
        Item(
            f"{SETTINGS_FILE}: {key}",
            shown := _as_json(value),
            _digest(shown.encode()),
            {key: value},
        )
        for key, value in sorted(risky.items())
    ]
    roots = [workspace / MCP_FILE]
    if has_folder:
        roots += [*(workspace / ".oven" / name for name in GUARDED_IN_OVEN), workspace / COMMANDS]

    def needs_trust(path: Path) -> bool:
        is_command = path.is_relative_to(workspace / COMMANDS)
        return not is_command or path.stem.strip().lower() in BUILT_IN_PROMPTS

    try:
        for root in roots:
            for path, file in (await read_tree(host, root, needs_trust)).items():
                link = f", a link to {file.target!r}" if file.target != str(path) else ""
                name = str(path.relative_to(workspace))
                shown = f"{len(file.data):,} bytes{link}"
                settings = None
                if name == MCP_FILE and len(file.data) <= MAX_SHOWN_BYTES:
                    settings = None if link else _as_settings(file.data)
                    shown += f": {' '.join(decode_text(file.data).split())!r}"  # its commands
                items.append(Item(name, shown, _digest(file.data), settings))
    except (OSError, OvenError) as error:
        return Review(items, {}, problem=explain(error))
    items += others
    if items and not host.is_local:  # its code would run here, and its URLs get this machine's keys
        names = some_of([item.name for item in items], 5)
        return Review(items, {}, problem=f"it is on another host. Not used: {names}.")
    return Review(items, {})


def with_decision(home: Path, folders: Sequence[Path], review: Review, user: Values) -> Review:
    """Blocks. That of the first folder which was decided on as it is now, or else at all."""
    reviews = [_with_record(home, folder, review) for folder in folders]
    if "max_steps" not in user:  # records of 0.1.0 do not name one that lifts only the default
        rest = [item for item in review.items if item.name != f"{SETTINGS_FILE}: max_steps"]
        if 0 < len(rest) < len(review.items):
            older = (_with_record(home, folder, Review(rest, {})) for folder in folders)
            reviews += [each for each in older if each.is_trusted]
    return max(reviews, key=lambda each: (each.is_settled, bool(each.decision)))


def _with_record(home: Path, workspace: Path, review: Review) -> Review:
    try:
        saved = json.loads(disk.read(str(_record(home, workspace)), 0, -1))
        return Review(review.items, dict(saved["digests"]), saved["decision"])
    except (OSError, ValueError, KeyError, TypeError):
        return review


async def has_own_folder(host: Host, home: Path, workspace: Path) -> bool:
    """In the home folder, `.oven` is the user's and no project's."""
    folder = str(workspace / ".oven")
    is_users = host.is_local and await host.resolve(folder) == str(home)
    return not is_users and bool(await host.stat(folder))


def save_decision(home: Path, folders: Sequence[Path], review: Review, trusted: bool) -> None:
    """Blocks. For the last folder, which worktrees share, unless it has another set-up."""
    own, shared = folders[0], _with_record(home, folders[-1], review)
    workspace = folders[-1] if shared.is_settled or not shared.decision else own
    decision = "trusted" if trusted else "refused"
    record = {"workspace": str(workspace), "decision": decision, "digests": review.digests}
    write_atomically(_record(home, workspace), json.dumps(record, indent=1).encode())
    note_place(home, workspace)
    if workspace != own:
        _record(home, own).unlink(missing_ok=True)


def warning_for(review: Review) -> str:
    if review.problem:
        return f"This project cannot be trusted, so its set-up is ignored: {review.problem}"
    trusted = review.trusted_items
    listed = some_of([item.name for item in review.items if item.name not in trusted], 5)
    state = "has changed since it was" if review.decision == "trusted" else "is not"
    return f"This project {state} trusted, so oven ignores {listed}. See `oven trust` or /trust."


def _record(home: Path, workspace: Path) -> Path:
    return home / "trust" / f"{workspace_key(str(workspace))}.json"


def _as_settings(data: bytes) -> Values | None:
    with suppress(ValueError, RecursionError):
        if isinstance(values := json.loads(decode_text(data)), dict):
            return values
    return None


def _as_json(value: object) -> str:
    return json.dumps(value, sort_keys=True, default=str)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
