"""Keeps the start of every request the same, so that the provider's cache stays valid.

The system prompt and the tools are saved with the session when it begins. A fragment that
changes later arrives as a note; a change of tools is recorded and announced. Only a new `system`
starts the prompt afresh, as it makes another agent.
"""

from oven import Agent, UserMessage
from oven.events import Event
from oven.frozen import frozen
from oven.messages import Origin, ToolChange, ToolSpec
from oven_app.extensions.api import ExtensionApi
from oven_app.extensions.services import Catalog
from oven_app.sessions.records import Record
from oven_app.stages import Section


@frozen
class SystemSettings:
    system: str | None = None  # in place of the coding prompt


@frozen
class SystemPrompt(Record):
    carried = True
    fragments: dict[str, str]

    @property
    def text(self) -> str:
        return "\n\n".join(self.fragments.values())


@frozen
class Toolset(Record):
    carried = rewinds = True
    tools: tuple[ToolSpec, ...]


@frozen
class ToolsChanged(Event):
    """The model sees other tools than in the last request."""

    added: tuple[str, ...]
    removed: tuple[str, ...]


class RequestPrefix:
    def __init__(self, api: ExtensionApi) -> None:
        self._api = api
        self._rendered: dict[str, str] = {}

    def on_history(self, cause: str) -> None:
        saved = self._api.session.latest(SystemPrompt)
        self._api.agent.system = saved.text if saved else ""
        if cause in ("session", "reload"):
            self._rendered = {}

    async def prepare(self, agent: Agent) -> None:
        if agent.is_main:
            await self._prepare_system_prompt(agent)
            self._prepare_tools(agent)

    async def _prepare_system_prompt(self, agent: Agent) -> None:
        catalog, earlier = self._api.service(Catalog), self._rendered
        fragments = catalog.fragments()
        is_live = {each.name: each.live for each in fragments}  # the last of a name holds
        due = [each for each in fragments if is_live[each.name] or each.name not in earlier]
        texts = earlier | await catalog.render(due)
        current = self._rendered = {name: texts[name] for name in is_live}
        saved = self._api.session.latest(SystemPrompt)
        if not saved or self._is_for_another_agent(saved):
            saved = SystemPrompt({name: text for name, text in current.items() if text})
            self._api.session.append(saved)
            agent.system = saved.text
        for name in saved.fragments | current:
            text = current.get(name, "")
            if text != saved.fragments.get(name, "") or agent.history.last_note(name):
                update = f"is now:\n{text}" if text else "no longer applies."
                agent.note(f"The section '{name}' of your instructions {update}", topic=name)

    def _is_for_another_agent(self, saved: SystemPrompt) -> bool:
        if self._api.config.is_blank and not saved.fragments.keys() <= self._rendered.keys():
            return True
        return saved.fragments.get("system", "") != self._rendered.get("system", "")

    def _prepare_tools(self, agent: Agent) -> None:
        visible, saved = agent.visible_tools(), self._api.session.latest(Toolset)
        if saved and saved.tools == visible:
            return
        if saved:
            added = tuple(spec for spec in visible if spec not in saved.tools)
            removed = tuple(spec for spec in saved.tools if spec not in visible)
            agent.history.append(UserMessage((ToolChange(added, removed),), Origin.NOTE))
            self._api.publish(ToolsChanged(_names(added), _names(removed)))
        self._api.session.append(Toolset(visible))


def _names(specs: tuple[ToolSpec, ...]) -> tuple[str, ...]:
    return tuple(spec.name for spec in specs)


def register(api: ExtensionApi) -> None:
    if system := api.config.read(SystemSettings).system:
        api.add_fragment("system", system, stage=Section.ROLE)
    prefix = RequestPrefix(api)
    api.on_history(prefix.on_history)
    api.before_request(prefix.prepare)
