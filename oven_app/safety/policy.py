"""The rules in force: those of the settings, and those saved for this workspace."""

from collections.abc import MutableMapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import trio

from oven import OvenError, Tool, ToolContext
from oven.errors import explain
from oven.frozen import frozen
from oven.gate import Decision
from oven.host.protocol import user_home
from oven.lazy import lazy
from oven.wording import suggest
from oven_app.config.editing import edit_settings
from oven_app.config.settings import Config, Layer, read_layer
from oven_app.errors import ConfigError
from oven_app.extensions.api import ExtensionApi
from oven_app.extensions.services import Confinement, UndoCoverage
from oven_app.safety.rules import MalformedRule, Rule, parse_rules
from oven_app.storage.files import workspace_key

if TYPE_CHECKING:
    from oven_app.safety import files, survey
    from oven_app.safety.files import FileRules
    from oven_app.safety.survey import Findings, Survey
else:
    files, survey = lazy("oven_app.safety.files"), lazy("oven_app.safety.survey")

KEYS = {"deny": Decision.DENY, "ask": Decision.ASK, "allow": Decision.RUN}


@frozen
class RuleSettings:
    allow: tuple[str, ...] = ()
    ask: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()


class Entry(NamedTuple):
    key: str
    rule: Rule
    source: str


def is_builtin_bash(tool: Tool) -> bool:
    """Only this tool is known to run its `command`, and to do so through the context's host."""
    return tool.name == "bash" and tool.run.__module__ == "oven.tools.shell"


class Policy:
    def __init__(self, api: ExtensionApi) -> None:
        self._api = api
        self.host, self.workspace = api.host, str(api.config.workspace)
        self.file = api.config.home / "permissions" / f"{workspace_key(self.workspace)}.toml"
        self.entries: list[Entry] = []
        self._homes: tuple[str, str] | None = None

    async def confines(self, context: ToolContext) -> bool:
        return any([await each.confines(context) for each in self._api.services(Confinement)])

    async def left_out_of_undo(self) -> list[str]:
        return [path for each in self._api.services(UndoCoverage) for path in await each.left_out()]

    async def is_file(self, path: str) -> bool:
        try:
            info = await self.host.stat(path)
        except OSError:
            return False
        return info is not None and info.kind == "file"

    def rules(self, decision: Decision, tool: str) -> list[Rule]:
        entries = (entry for entry in self.entries if KEYS[entry.key] is decision)
        return [entry.rule for entry in entries if entry.rule.names(tool)]

    async def load(self) -> None:
        config = self._api.config
        config.read(RuleSettings)  # claims the keys
        layers = [*config.layers, await read_layer(config.home_host, self.file)]
        self.entries = [entry for layer in layers for entry in self._entries_of(layer)]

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

    def warn_of_unknown_tools(self) -> None:
        """A deny rule with a slip in its name would otherwise protect nothing, silently."""
        tools = {tool.name for tool in self._api.agent.tools}
        for _, rule, source in self.entries:
            # MCP servers' tools arrive later.
            if "*" in rule.tool or "__" in rule.tool or any(map(rule.names, tools)):
                continue
            if (near := suggest(rule.tool.lower(), tools)) or rule.pattern:
                self._api.warn(f"In {source}: the rule {rule} names no tool.{near}")

    async def save(self, key: str | None, rules: Sequence[Rule]) -> None:
        """Put rules in one list of the workspace's file, or with no key take them out of all."""
        texts = list(dict.fromkeys(map(str, rules)))

        def change(document: MutableMapping[str, Any]) -> None:
            for name in KEYS:
                saved = (rule for text in document.get(name, ()) for rule in parse_rules(text))
                kept = [str(rule) for rule in saved if rule not in rules]
                document[name] = kept + texts if name == key else kept

        await self.load()  # names the file if a change by hand has broken it
        await edit_settings(self.file, change)
        await self.load()
        self.warn_of_unknown_tools()

    async def remember(self, text: str) -> None:
        """An "always" answer. If it cannot be kept, it still counts as a yes."""
        try:
            await self.save("allow", parse_rules(text))
        except (OvenError, OSError) as error:
            self._api.notify(f"Allowed this once only: {explain(error).rstrip('.')}.")

    async def file_rules(self) -> "FileRules":
        if self._homes is None:
            self._homes = await self.host.resolve(user_home(self.host)), str(self._api.config.home)
        rules = [(KEYS[entry.key], entry.rule) for entry in self.entries]
        return await files.resolve_rules(self.host, self.workspace, self._homes, rules)

    @cached_property
    def surveyor(self) -> "Survey":
        return survey.Survey()

    async def findings(self, rules: "FileRules") -> "Findings":
        return await trio.to_thread.run_sync(self.surveyor.run, rules, abandon_on_cancel=True)
