"""What the rules and the built-in guards say about one path."""

import posixpath
from collections.abc import Iterable
from typing import NamedTuple

from oven.gate import Decision, Verdict
from oven.host import Host, expand_path
from oven_app.project.repository import repository_around
from oven_app.safety.paths import (
    CONTROL_NAMES,
    CREDENTIALS,
    KEY_HEAD_BYTES,
    SYSTEM_SECRETS,
    PathPattern,
    has_secret_name,
    is_bare_name,
    is_within,
    is_within_any,
    may_be_key,
    read_or_empty,
    resolve_pattern,
)
from oven_app.safety.rules import FILE_READERS, FILE_WRITERS, Rule

RESTRICTIONS = (Decision.DENY, Decision.ASK)  # the kinds of rule that restrict, the stricter first
_CREDENTIALS = tuple(map(str.lower, CREDENTIALS + SYSTEM_SECRETS))


def verdict_of(rule: Rule, decision: Decision, subject: str = "this call") -> Verdict:
    """For one of the `RESTRICTIONS`."""
    effect = "forbids" if decision is Decision.DENY else "asks about"
    return Verdict(decision, f"The rule {rule} {effect} {subject}.")


class PathRule(NamedTuple):
    decision: Decision
    rule: Rule
    patterns: frozenset[PathPattern]

    @property
    def is_for_writing(self) -> bool:
        return self.rule.tool in FILE_WRITERS


class FileRules(NamedTuple):
    """The rules about files, with their patterns resolved at one moment."""

    workspace: str
    user_home: str
    oven_home: str
    rules: tuple[PathRule, ...]
    added: tuple[str, ...] = ()  # further folders that are treated like the workspace

    @property
    def open_in_oven_home(self) -> list[str]:
        """oven's home holds sessions and keys. These hold only what is meant for the model."""
        return [f"{self.oven_home}/skills"]

    @property
    def holds_home(self) -> bool:
        return is_within(self.user_home, self.workspace)

    @property
    def restricts(self) -> bool:
        return any(entry.decision is not Decision.RUN for entry in self.rules)

    def find(self, decision: Decision, path: str, *, writing: bool) -> Rule | None:
        """What may not be read may not be written either: an edit shows the file."""
        restricts = decision is not Decision.RUN
        for entry in self.rules:
            applies = entry.is_for_writing == writing or (writing and restricts)
            if entry.decision is decision and applies and self._covers(entry, path):
                return entry.rule
        return None

    def _covers(self, entry: PathRule, path: str) -> bool:
        restricts, patterns = entry.decision is not Decision.RUN, entry.patterns
        if restricts and is_bare_name(entry.rule.pattern) and not is_within(path, self.workspace):
            patterns |= {PathPattern("/", ("**", entry.rule.pattern.rstrip("/")))}
        return any(pattern.covers(path, any_case=restricts) for pattern in patterns)

    def restriction(self, paths: Iterable[str], *, writing: bool) -> Verdict | None:
        """The deny or ask rule for any of the spellings of a path."""
        for decision in RESTRICTIONS:
            for path in paths:
                if rule := self.find(decision, path, writing=writing):
                    return verdict_of(rule, decision, self.shown(path))
        return None

    def is_released(self, path: str) -> bool:
        """Only a rule that names a secret releases it: `file_read(~/code/**)` does not."""
        return any(
            entry.decision is Decision.RUN
            and not entry.is_for_writing
            and self._covers(entry, path)
            and any(_names_file(pattern, path) for pattern in entry.patterns)
            for entry in self.rules
        )

    def is_secret(self, path: str, head: bytes = b"") -> bool:
        """`head` is the start of the file, needed where `may_be_key`."""
        secret = has_secret_name(path) or b"PRIVATE KEY-----" in head or self._is_credential(path)
        return secret and not self.is_released(path)

    def _is_credential(self, path: str) -> bool:
        """In any letter case, as macOS finds a file by each."""
        if self._is_in_oven_home(path) and not is_within(self.workspace, self.oven_home):
            return not is_within_any(path, self.open_in_oven_home)
        name = path.lower().removeprefix(f"{self.user_home.lower()}/")
        return name.startswith(_CREDENTIALS) and is_within_any(name, _CREDENTIALS)

    def _is_in_oven_home(self, path: str) -> bool:
        return is_within(path.lower(), self.oven_home.lower())

    async def secret_guard(self, host: Host, written: str, resolved: str) -> Verdict | None:
        head = await read_or_empty(host, resolved, KEY_HEAD_BYTES) if may_be_key(resolved) else b""
        for path in (resolved, written):
            if self.is_secret(path, head) and not self.is_released(resolved):
                info = await host.stat(resolved)
                if info and info.kind == "folder" and not self._is_credential(path):
                    continue  # a virtual environment named .env
                reason = f"{self.shown(path)} may hold secrets."
                return Verdict(Decision.ASK, reason, self.rule_for("file_read", resolved))
        return None

    def control_guard(self, paths: Iterable[str]) -> Verdict | None:
        for path in paths:
            names = self.shown(path).lower().split("/")
            if not CONTROL_NAMES.isdisjoint(names) or self._is_in_oven_home(path):
                reason = f"{self.shown(path)} controls what git or oven runs."
                return Verdict(Decision.ASK, reason)
        return None

    def shown(self, path: str) -> str:
        return posixpath.relpath(path, self.workspace) if is_within(path, self.workspace) else path

    def with_added(self, folders: tuple[str, ...]) -> "FileRules":
        opening = (
            PathRule(Decision.RUN, Rule(tool, folder), frozenset([PathPattern(folder, ())]))
            for folder in folders
            for tool in ("file_read", "file_write")
        )
        return self._replace(rules=(*self.rules, *opening), added=folders)

    def repository_of(self, path: str) -> str:
        """Blocks. What a yes for a file is likely meant for: its repository, or else itself."""
        top = repository_around(path)
        # A repository of dot files has the home folder for its top.
        return top if top and not (is_within(self.user_home, top) or self.is_secret(top)) else path

    def rule_for(self, tool: str, path: str) -> str:
        """The rule for just this path. Empty if the path would be read as something wider."""
        if any(character in path for character in "*?[()") or not path.isprintable():
            return ""
        return str(Rule(tool, f"./{self.shown(path)}" if is_within(path, self.workspace) else path))


def _names_file(pattern: PathPattern, path: str) -> bool:
    if not pattern.names:
        return pattern.folder == path
    last = PathPattern(posixpath.dirname(path), pattern.names[-1:])
    return bool(pattern.names[-1].strip("*")) and last.covers(path)


async def spellings(host: Host, folder: str, path: str) -> tuple[str, str]:
    """A path made absolute as it is written, and with its links followed."""
    absolute = expand_path(host, folder, path)
    return posixpath.normpath(absolute), await host.resolve(absolute)


async def resolve_rules(
    host: Host, workspace: str, homes: tuple[str, str], rules: Iterable[tuple[Decision, Rule]]
) -> FileRules:
    resolved = [
        PathRule(decision, rule, frozenset(await resolve_pattern(host, workspace, rule.pattern)))
        for decision, rule in rules
        if rule.pattern and rule.tool in FILE_READERS + FILE_WRITERS
    ]
    return FileRules(workspace, *homes, tuple(resolved))
