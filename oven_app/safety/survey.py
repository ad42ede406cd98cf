"""Finding the files of a local workspace that need guarding, quickly enough for every command."""

import os
import time
from collections import deque
from typing import NamedTuple

from oven.gate import Decision
from oven_app.project.generated import GENERATED
from oven_app.safety.files import FileRules
from oven_app.safety.paths import CONTROL_NAMES, is_within, read_key_head

MAX_FOLDERS = 20_000
# A folder that changed this recently could change again and keep its time stamp.
_SETTLED_NS = 2_000_000_000


class Findings(NamedTuple):
    secret: list[str]
    unreadable: list[str]  # by a deny or ask rule
    unwritable: list[str]
    control: list[str]


class _Listing(NamedTuple):
    changed_ns: int
    folders: list[str]
    findings: Findings


class Survey:
    """Lists a folder again only when it has changed. Blocks."""

    def __init__(self) -> None:
        self.is_complete = True
        self._known: tuple[FileRules | None, dict[str, _Listing]] = None, {}

    def run(self, rules: FileRules) -> Findings:
        """Nearest folders first, so that the limit cuts off only the deepest."""
        known = self._known[1] if self._known[0] == rules else {}
        listings: dict[str, _Listing] = {}
        total, waiting = Findings([], [], [], []), deque([rules.workspace])
        while waiting and len(listings) < MAX_FOLDERS:
            folder = waiting.popleft()
            try:
                changed, listing = os.stat(folder).st_ctime_ns, known.get(folder)
                if not listing or listing.changed_ns != changed:
                    settled = time.time_ns() - changed > _SETTLED_NS
                    listing = _Listing(changed if settled else -1, *_list(folder, rules))
            except OSError:
                continue
            listings[folder] = listing
            waiting += listing.folders
            if any(listing.findings):
                for paths, found in zip(total, listing.findings, strict=True):
                    paths += found
        self._known, self.is_complete = (rules, listings), not waiting
        return total


def _list(folder: str, rules: FileRules) -> tuple[list[str], Findings]:
    folders, findings = [], Findings([], [], [], [])
    restricted = any(entry.decision is not Decision.RUN for entry in rules.rules)
    with os.scandir(folder) as entries:
        for entry in entries:
            path = entry.path
            if restricted and rules.restriction([path], writing=True):
                if rules.restriction([path], writing=False):
                    findings.unreadable.append(path)
                    continue
                findings.unwritable.append(path)
            if entry.name in CONTROL_NAMES:
                findings.control.append(path)
            elif entry.is_dir(follow_symlinks=False):
                if entry.name not in GENERATED and not is_within(path, rules.oven_home):
                    folders.append(path)
            elif rules.is_secret(path, read_key_head(path)) and entry.is_file():
                findings.secret.append(path)
    return folders, findings
