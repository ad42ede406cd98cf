"""The rules in force: those of the settings, and those saved for this workspace."""

from collections.abc import Iterator, MutableMapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import trio

from oven import OvenError, Tool, ToolContext
from oven.errors import explain
from oven.frozen import frozen
from oven.gate import Decision
from oven.host.protocol import user_home
from oven.lazy import lazy
from oven_app.config.borrowed import BorrowedRule, WholeCommandRule
from oven_app.config.moved_projects import note_place
from oven_app.config.settings import OPTIONS, Config, Layer, read_layer
from oven_app.errors import ConfigError
from oven_app.extensions.api import ExtensionApi
from oven_app.extensions.services import AddedFolders, Catalog, Confinement, UndoCoverage
from oven_app.safety.rules import MalformedRule, Rule, parse_rules
from oven_app.safety.tool_names import may_mean_mcp_tool
from oven_app.storage.files import workspace_key

if TYPE_CHECKING:
    from oven_app.config import editing
    from oven_app.safety import dead_rules, files, spellings, survey
    from oven_app.safety.files import FileRules
    from oven_app.safety.survey import Findings, Survey
    from oven_app.sessions import titles
else:
    files, survey = lazy("oven_app.safety.files"), lazy("oven_app.safety.survey")
    spellings = lazy("oven_app.safety.spellings")
    dead_rules = lazy("oven_app.safety.dead_rules")
    editing = lazy("oven_app.config.editing")
    titles = lazy("oven_app.sessions.titles")

KEYS = {"deny": Decision.DENY, "ask": Decision.ASK, "allow": Decision.RUN}


@frozen
class RuleSettings:
    allow: tuple[str, ...] = ()
    ask: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()


class Entry(NamedTuple):
    key: str
    rule: Rule  # as it is written
    source: str
    is_borrowed: bool = False  # and so in oven's words, and checked already

    @property
    def restricts(self) -> bool:
        return self.key != "allow"

    @property
    def meanings(self) -> list[Rule]:
        if self.is_borrowed:
            return [self.rule]
        return spellings.meanings(self.rule, restricts=self.restricts)


def is_builtin(tool: Tool) -> bool:
    """Whether it is oven's, and not a program's or an extension's of the same name."""
    return getattr(tool.run, "__module__", "").startswith(("oven.", "oven_app."))


def is_builtin_bash(tool: Tool) -> bool:
    """Only this tool is known to run its `command`, and to do so through the context's host."""
    return tool.name == "bash" and tool.run.__module__ == "oven.tools.shell"


class Policy:
    def __init__(self, api: ExtensionApi, session_key: str | None = None) -> None:
        self._api = api
        self.host, self.workspace = api.host, str(api.config.workspace)
        folders = dict.fromkeys([str(api.config.shared_folder), self.workspace])
        # A worktree shares the first. The second has what 0.1.0 saved for it alone.
        # A blank agent's tools are its own, whatever their names, and so are its saved rules.
        saved_in = api.config.home / "permissions" / ("blank" if api.config.is_blank else "")
        self.files = [saved_in / f"{workspace_key(folder)}.toml" for folder in folders]
        self._files_of_all: list[Path] = []  # they count, but this app cannot change them
        if isinstance(session_key, str):  # one user must not answer for another
            self._files_of_all = self.files
            self.files = [saved_in / "by-key" / titles.id_of_key(session_key) / self.files[0].name]
        self.entries: list[Entry] = []
        self._in_force: list[tuple[Decision, Rule]] = []  # what the entries mean
        self.granted: list[Rule] = []  # `network` rules that last until the session ends
        self.granted_files: list[Rule] = []  # and `file_read` rules
        self.granted_for_turn: list[Rule] = []  # by the command that began it
        self._knows_tools = False
        self._homes: tuple[str, str] | None = None

    @property
    def whole_line_entries(self) -> list[Entry]:
        """Only to be listed: `compat` judges by them."""
        rules = self._api.config.borrowed(WholeCommandRule)
        return [Entry(key, Rule("bash", pattern), source, True) for key, pattern, source in rules]

    async def confines(self, context: ToolContext) -> bool:
        return any([await each.confines(context) for each in self._api.services(Confinement)])

    def is_sent_out(self, context: ToolContext) -> bool:
        return any(each.sends_out(context) for each in self._api.services(Confinement))

    def added_folders(self) -> tuple[str, ...]:
        return tuple(path for each in self._api.services(AddedFolders) for path in each.paths())

    async def left_out_of_undo(self) -> list[str]:
        return [path for each in self._api.services(UndoCoverage) for path in await each.left_out()]

    async def is_disposable(self, folder: str) -> bool:
        return any([await each.is_disposable(folder) for each in self._api.services(UndoCoverage)])

    async def is_file(self, path: str) -> bool:
        try:
            info = await self.host.stat(path)
        except OSError:
            return False
        return info is not None and info.kind == "file"

    def rules(self, decision: Decision, tool: str) -> list[Rule]:
        def is_for_tool(rule: Rule) -> bool:
            is_near = decision is not Decision.RUN and "__" in tool
            return rule.names(tool) or (is_near and may_mean_mcp_tool(rule.tool, tool, self.tools))

        return [rule for its, rule in self._now() if its is decision and is_for_tool(rule)]

    def _now(self) -> list[tuple[Decision, Rule]]:
        return [*self._in_force, *((Decision.RUN, rule) for rule in self.granted_for_turn)]

    @property
    def tools(self) -> dict[str, Tool]:
        """All that a rule can name now."""
        declared = {tool.name: tool for tool in self._api.agent.tools}
        return self._api.service(Catalog).deferred_tools() | declared

    async def load(self) -> None:
        config = self._api.config
        config.read(RuleSettings)  # claims the keys
        saved = [await read_layer(config.home_host, f) for f in (*self._files_of_all, *self.files)]
        layers = [*config.layers, *saved]
        entries = [entry for layer in layers for entry in self._entries_of(layer)]
        if self._knows_tools:
            self._refuse_dead([entry for entry in entries if entry not in self.entries])
        for key, tool, pattern, source in config.borrowed(BorrowedRule):
            entries.append(Entry(key, Rule(tool, pattern, lifts_sandbox=False), source, True))
        self.entries = entries
        self._in_force = [(KEYS[entry.key], rule) for entry in entries for rule in entry.meanings]

    def _entries_of(self, layer: Layer) -> list[Entry]:
        if KEYS.keys().isdisjoint(layer.values):
            return []
        config = self._api.config
        settings = Config(config.home_host, config.home, config.workspace, [layer]).read(
            RuleSettings
        )
        entries = []
        for key in KEYS:
            for text in getattr(settings, key):
                try:
                    entries += [Entry(key, rule, layer.source) for rule in parse_rules(text)]
                except MalformedRule as error:
                    raise ConfigError(f"In {layer.source}, under `{key}`: {error}.") from None
        return entries

    def check_against_tools(self) -> None:
        """Call once all tools are registered."""
        if not self._knows_tools:
            self._refuse_dead(self.entries)
            self._knows_tools = True
        for entry, flaw in self._flaws(self.entries):
            self._api.warn(f"In {entry.source}: {flaw.text}")

    def _refuse_dead(self, entries: list[Entry]) -> None:
        """A flag is for this very run, so there a doubt is enough."""
        for entry, flaw in self._flaws(entries):
            if entry.restricts and (flaw.is_certain or entry.source == OPTIONS):
                raise ConfigError(f"In {entry.source}, under `{entry.key}`: {flaw.text}")

    def _flaws(self, entries: list[Entry]) -> "Iterator[tuple[Entry, dead_rules.Flaw]]":
        tools = self.tools
        for entry in (entry for entry in entries if not entry.is_borrowed):
            if flaw := dead_rules.flaw_of(entry.rule, tools, restricts=entry.restricts):
                yield entry, flaw

    def is_saved(self, source: str) -> bool:
        return source in map(str, self.files)

    async def save(self, key: str | None, rules: Sequence[Rule]) -> None:
        """Put rules in one list of the workspace's file, or with no key take them out of all."""
        texts = list(dict.fromkeys(map(str, rules)))

        def change(into: str | None, document: MutableMapping[str, Any]) -> None:
            for name in KEYS:
                saved = (rule for text in document.get(name, ()) for rule in parse_rules(text))
                kept = [str(rule) for rule in saved if rule not in rules]
                document[name] = kept + texts if name == into else kept

        await self.load()  # names the file if a change by hand has broken it
        self._refuse_dead([Entry(key, rule, "the new rule") for rule in rules] if key else [])
        await editing.edit_settings(self.files[0], partial(change, key))
        config = self._api.config
        await trio.to_thread.run_sync(note_place, config.home, config.shared_folder)
        for file in self.files[1:]:
            if any(entry.source == str(file) and entry.rule in rules for entry in self.entries):
                await editing.edit_settings(file, partial(change, None))
        await self.load()
        self.check_against_tools()

    async def remember(self, text: str) -> None:
        """An "always" answer. If it cannot be kept, it still counts as a yes."""
        try:
            await self.save("allow", parse_rules(text))
        except (OvenError, OSError) as error:
            self._api.notify(f"Allowed this once only: {explain(error).rstrip('.')}.")

    async def file_rules(self) -> "FileRules":
        if self._homes is None:
            self._homes = await self.host.resolve(user_home(self.host)), str(self._api.config.home)
        rules = [*self._now(), *((Decision.RUN, rule) for rule in self.granted_files)]
        resolved = await files.resolve_rules(self.host, self.workspace, self._homes, rules)
        return resolved.with_added(self.added_folders())

    @cached_property
    def surveyor(self) -> "Survey":
        return survey.Survey()

    async def findings(self, rules: "FileRules") -> "Findings":
        return await trio.to_thread.run_sync(self.surveyor.run, rules, abandon_on_cancel=True)
