"""The main agent's model: chosen when a session opens, changed on request, and recorded."""

from collections.abc import Callable

import trio
from attrs import evolve

from oven import Agent, Provider
from oven_app.commands import SetModel
from oven_app.errors import CommandError, ConfigError
from oven_app.extensions.api import ExtensionApi
from oven_app.extensions.services import Catalog
from oven_app.models.connection import ASSUMED_WINDOW, FROM_SETTINGS, Connection, Window
from oven_app.models.prices import Prices
from oven_app.models.selection import EffortChanged, ModelChoice, Selector
from oven_app.models.settings import checked_effort
from oven_app.replies import Reply
from oven_app.runtime.parts import NO_MODEL, NoProvider

ROOMY_WINDOW = 32_000  # tokens
WARM_UP_DELAY = 1.0  # seconds, so that it takes nothing from start-up


class InUse:
    """Outlives a reload."""

    choice: ModelChoice | None = None
    provider: Provider | None = None
    has_opened = False
    default: ModelChoice | None = None  # what the settings last chose
    project_was_trusted = False


class CurrentModel:
    def __init__(self, api: ExtensionApi) -> None:
        self.api = api
        self.selector = Selector(api)
        self.prices = Prices(api)
        self._in_use = api.shared("model in use", InUse)

    @property
    def choice(self) -> ModelChoice | None:
        return None if self._is_external else self._in_use.choice

    @property
    def connection(self) -> Connection | None:
        provider = self.api.agent.provider
        return provider if isinstance(provider, Connection) else None

    @property
    def window(self) -> Window:
        if self.connection:
            return self.connection.window
        given = self.selector.settings.context_window
        return Window(given, FROM_SETTINGS) if given else ASSUMED_WINDOW

    @property
    def _is_external(self) -> bool:
        """The provider came from `open_app(provider=)` or an extension's `use_provider`."""
        provider = self.api.agent.provider
        return bool(provider.model) and provider is not self._in_use.provider

    def window_of(self, agent: Agent) -> int:
        """0 while it is not known. A subagent may have a model of its own."""
        if isinstance(agent.provider, Connection):
            return agent.provider.window.tokens
        return self.api.state.context_window

    async def expect_window(self, agent: Agent) -> None:
        if isinstance(agent.provider, Connection):
            await agent.provider.expect_window()

    async def has_small_window(self, agent: Agent) -> bool:
        """Too small to spend on every tool. Waits for a local server only."""
        if isinstance(agent.provider, Connection) and agent.provider.is_local:
            await agent.provider.expect_window()
        return 0 < self.window_of(agent) < ROOMY_WINDOW

    async def on_history(self, cause: str) -> None:
        """Chooses the model. `register` is too early: it has no session or added providers."""
        if cause not in ("session", "reload"):
            return
        selector, in_use = self.selector, self._in_use
        is_opening, in_use.has_opened = not in_use.has_opened, True
        await selector.keys.load()
        if self._is_external:
            if selector.settings.context_window:
                self.api.update_state(context_window=selector.settings.context_window)
            return
        saved = self.api.session.latest(ModelChoice)
        is_trusted = self.api.config.project_is_trusted
        # The project's settings take or lose effect, unless the user has picked another model.
        starts_over = (
            is_trusted != in_use.project_was_trusted
            and in_use.default is not None
            and in_use.default == in_use.choice
        )
        in_use.project_was_trusted = is_trusted
        try:
            if saved and not starts_over:
                choice = selector.on_resume(saved, with_flags=is_opening)
            elif in_use.choice and not starts_over:
                choice = in_use.choice
            else:
                choice = in_use.default = selector.by_default()
            if not self._is_connected_to(choice):
                await self.use(choice)
            self._record(choice)
            self.show_plan()
        except ConfigError as error:
            if is_opening and selector.flags_name_one:
                raise
            way_out = " Or choose another model with --model or /model." if saved else ""
            self._use_no_model(f"{error}{way_out}")

    async def set_model(self, command: SetModel) -> Reply:
        name, _, effort = command.model.strip().partition(" ")
        try:
            # The name on display means this model, even if it looks like another provider's.
            same = self.choice if self.choice and name == self.choice.name else None
            choice = same or self.selector.by_name(name, self.choice)
            if effort:
                choice = evolve(choice, effort=checked_effort(effort, "/model"), profile="")
            await self.use(choice)
        except ConfigError as error:
            raise CommandError(str(error)) from None
        return Reply(self.describe(), data=choice)

    async def use(self, choice: ModelChoice) -> None:
        """From the next step on. If it cannot be used, nothing changes."""
        api, before, old_connection = self.api, self.choice, self.connection
        provider = self.provider_for(choice)
        if isinstance(provider, Connection):
            await provider.recall_window()
        shown = await self._last_window(provider) if api.agent.history.messages else 0
        self._record(choice)
        self._in_use.choice, self._in_use.provider = choice, provider
        api.use_provider(provider)
        api.update_state(context_window=self.window.tokens or shown)
        self.show_plan()
        if before and before.name == choice.name and before.effort != choice.effort:
            api.publish(EffortChanged(choice.effort))
        if isinstance(provider, Connection) and api.attended:
            api.start_task(self._warm_up)
        if old_connection:
            await old_connection.aclose()  # its idle sockets; a request under way goes on

    async def stand_in(self, choice: ModelChoice, provider: Provider) -> Callable[[], None]:
        """Uses a model without recording it. Returns what goes back, unless another was chosen."""
        api, in_use = self.api, self._in_use
        if isinstance(provider, Connection):
            await provider.recall_window()
        usual, window = api.agent.provider, api.state.context_window
        before = in_use.choice, in_use.provider
        in_use.choice, in_use.provider, api.agent.provider = choice, provider, provider
        api.update_state(model=provider.model, context_window=self.window.tokens)
        self.show_plan()

        def go_back() -> None:
            if api.agent.provider is provider:
                (in_use.choice, in_use.provider), api.agent.provider = before, usual
                known = self.connection.window.tokens if self.connection else window
                api.update_state(model=usual.model, context_window=known)
                self.show_plan()

        return go_back

    def provider_for(self, choice: ModelChoice) -> Provider:
        if make := self.api.service(Catalog).providers().get(choice.provider):
            return make(choice.model)
        site = self.selector.site_of(choice)
        key = self.selector.keys.find(site)
        connection = Connection(
            self.api, self.selector, site, choice, key, self.prices.count_discarded
        )
        self.prices.connections[choice.name] = connection
        return connection

    def show_plan(self) -> None:
        """In the status line, as OpenAI asks of tools that use a plan."""
        is_on_plan = self.connection and self.connection.site.preset.signs_in
        if is_on_plan or self.api.state.status:  # else nothing changes, and no state is sent
            self.api.set_status("Using ChatGPT plan" if is_on_plan else None)

    def describe(self) -> str:
        if isinstance(provider := self.api.agent.provider, NoProvider):
            return provider.reason
        text = f"Model: {provider.model}"
        if self.connection:
            text += f" at {self.connection.host}"
            text += ", using your ChatGPT plan" if self.connection.site.preset.signs_in else ""
        if choice := self.choice:
            text += f", effort {choice.effort}" if choice.effort else ""
            text += f" (profile {choice.profile})" if choice.profile else ""
        return text

    async def _last_window(self, provider: Provider) -> int:
        """Only to be shown: many a local server tells its window only once it has answered."""
        if isinstance(provider, Connection) and not provider.window.tokens:
            return (await provider.last_window()).tokens
        return 0

    def _is_connected_to(self, choice: ModelChoice) -> bool:
        """Whether a new connection, made with the present settings, would be the same."""
        if not (connection := self.connection) or connection.choice != choice:
            return False
        selector, site = self.selector, self.selector.site_of(choice)
        now = (site, selector.keys.find(site), selector.settings)
        is_shadowed = choice.provider in selector.extension_names()
        return not is_shadowed and now == (connection.site, connection.key, connection.settings)

    def _record(self, choice: ModelChoice) -> None:
        if choice != self.api.session.latest(ModelChoice):
            self.api.session.append(choice)

    def _use_no_model(self, reason: str) -> None:
        self._in_use.choice = self._in_use.provider = None
        self.api.use_provider(NoProvider(reason))
        self.api.update_state(context_window=0)
        self.show_plan()
        if self.api.attended and reason != NO_MODEL:
            self.api.warn(reason)

    async def _warm_up(self) -> None:
        await trio.sleep(WARM_UP_DELAY)
        if self.connection:
            self.connection.warm_up()
