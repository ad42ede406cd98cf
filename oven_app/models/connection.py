"""A model at a site. What is slow, its key, window and price, is found when first needed."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, NamedTuple

import trio
from attrs import evolve

from oven import AssistantMessage, ModelRequest, Provider, ProviderError, Usage
from oven.errors import Fault
from oven.events import Delta, Emit, Event
from oven.lazy import lazy
from oven.providers import Endpoint, connect
from oven.providers.failures import SHORT_WAIT
from oven_app.errors import ConfigError
from oven_app.extensions.api import ExtensionApi
from oven_app.models import discovery
from oven_app.models.keys import Key
from oven_app.models.selection import ModelChoice, Selector
from oven_app.models.sites import Site, host_of

if TYPE_CHECKING:
    from oven_app.models import catalog
    from oven_app.storage import cache
else:
    catalog = lazy("oven_app.models.catalog")
    cache = lazy("oven_app.storage.cache")


class Window(NamedTuple):
    tokens: int
    source: str


UNKNOWN_WINDOW = Window(0, "")
ASSUMED_WINDOW = Window(128_000, "assumed; set `context_window` if that is wrong")
FROM_SETTINGS = "from the settings"
FROM_SERVER = "from the server"
HEAD_START = 0.1  # seconds for the first request to get on its way before its price is looked up
WINDOW_PATIENCE = 2.0  # seconds that a search for the window may hold up a request


def model_behind(provider: Provider) -> str:
    """A name that shows which model it is, as a deployment's may not."""
    if isinstance(provider, Connection) and provider.model_behind != provider.choice.model:
        return provider.model_behind
    return provider.model


class Connection:
    def __init__(
        self,
        api: ExtensionApi,
        selector: Selector,
        site: Site,
        choice: ModelChoice,
        key: Key | None,
        count_discarded: Callable[[str, Usage], Awaitable[None]],
    ) -> None:
        if site.needs_key and not key:
            missing = "sign-in" if site.preset.signs_in else "key"
            raise ConfigError(
                f"There is no {missing} for {choice.name}. {site.key_step}, "
                "or run `oven` and follow /setup."
            )
        if lacking := selector.keys.lacking(site, key):
            raise ConfigError(lacking)
        self.site, self.choice, self.key = site, choice, key
        self.model_behind = site.model_behind(choice.model)
        self.is_local = site.is_local  # asked at every step
        self.settings = settings = selector.settings
        given = settings.context_window or site.settings.context_window
        self.window = Window(given, FROM_SETTINGS) if given else UNKNOWN_WINDOW
        self._api, self._keys = api, selector.keys
        self._endpoint = evolve(
            site.endpoint(choice.model, choice.name),
            effort=choice.effort,
            max_output=settings.max_output,
            idle_timeout=settings.idle_timeout,
            first_event_timeout=settings.first_event_timeout,
        )
        if max_wait := settings.max_wait or (settings.fallback_models and SHORT_WAIT):
            self._endpoint = evolve(self._endpoint, max_wait=max_wait)
        self._providers: list[Provider] = []  # one for each key it has had, the current one last
        self._connecting = trio.Lock()
        self._count_discarded = count_discarded
        self._discarded: list[Usage] = []
        self._wants_window = not given
        self._window_key = ("window", site.address, self.model_behind)  # in the cache
        self._search: tuple[trio.Event, float] | None = None  # its end, and how long to await it
        self._listing: catalog.Listing | None = None
        self._listed: trio.Event | None = None
        self._head_start = trio.CancelScope()

    @property
    def model(self) -> str:
        return self.choice.name

    @property
    def host(self) -> str:
        return host_of(self._endpoint.base_url)

    async def endpoint(self) -> Endpoint:
        if not self._providers:
            await self._connect(None)
        return self._endpoint

    async def complete(self, request: ModelRequest, emit: Emit) -> AssistantMessage:
        is_first = not self._providers
        provider = await self._connect(None) if is_first else self._providers[-1]
        self._begin_listing()
        try:
            return await self._ask(provider, request, emit)
        except ProviderError as error:
            if error.fault is not Fault.AUTH or (self.key and self.key.credentials):
                raise
            if self.key and self.key.command and not is_first:  # such keys expire
                return await self._ask(await self._connect(provider), request, emit)
            sent = f"The key is from {self.key.source}." if self.key else "No key was sent."
            raise ProviderError(f"{error} {sent}", error.fault, status=error.status) from None
        finally:
            while self._discarded:
                await self._count_discarded(self.model, self._discarded.pop())

    async def aclose(self) -> None:
        for provider in self._providers:
            await provider.aclose()

    async def listing(self, *, even_if_local: bool = False) -> "catalog.Listing | None":
        self._begin_listing(even_if_local)
        if self._listed is not None and not self._listed.is_set():
            self._head_start.cancel()
            await self._listed.wait()
        return self._listing

    async def recall_window(self) -> None:
        """From the cache. A local server is asked anew: a restart may have changed it."""
        if self._wants_window and not self.is_local:
            self.window = await self.last_window()

    async def last_window(self) -> Window:
        match await cache.recall(self._api.config.home, *self._window_key):
            case {"tokens": int(tokens), "source": str(source)}:
                return Window(tokens, source)
        return UNKNOWN_WINDOW

    def warm_up(self) -> None:
        """Look up price and window early. Asks no hosted server and runs no key command."""
        self._begin_listing()
        self._search_early()

    async def expect_window(self) -> None:
        """Wait briefly for the window, which a short run would otherwise never learn."""
        if self.window.tokens:
            return
        self._search_early()
        if self._search:
            ended, deadline = self._search
            with trio.move_on_at(deadline):
                await ended.wait()

    async def _connect(self, outdated: Provider | None) -> Provider:
        async with self._connecting:
            if not self._providers or self._providers[-1] is outdated:
                self._endpoint = await self._keys.applied(self.key, self.site, self._endpoint)
                if self.is_local and not self._providers:
                    takes_tools = await discovery.takes_tools(self.site, self._endpoint)
                    quirks = evolve(self._endpoint.quirks, text_calls=True, takes_tools=takes_tools)
                    self._endpoint = evolve(self._endpoint, quirks=quirks)
                self._providers.append(connect(self._endpoint, self._discarded.append))
        return self._providers[-1]

    async def _ask(self, provider: Provider, request: ModelRequest, emit: Emit) -> AssistantMessage:
        if not self._wants_window:
            return await provider.complete(request, emit)

        # Ask for the window once the reply begins: that delays nothing, and the model is loaded.
        def relay(event: Event) -> None:
            if isinstance(event, Delta):
                self._begin_finding_window()
            emit(event)

        try:
            reply = await provider.complete(request, relay)
        except ProviderError as error:
            if error.fault is Fault.OVERFLOW:  # compaction is about to need it
                await self._find_window(is_final=False)
            raise
        self._begin_finding_window()
        return reply

    def _begin_finding_window(self) -> None:
        if self._wants_window:
            self._wants_window = False
            self._begin_search(is_final=True)

    def _search_early(self) -> None:
        """Only at a local server, which may cut a long prompt where a hosted one refuses it."""
        may_ask = self.is_local and not (self.key and self.key.command)
        if self._wants_window and may_ask and not self._search:
            self._begin_search(is_final=False)

    def _begin_search(self, *, is_final: bool) -> None:
        ended = trio.Event()
        self._search = ended, trio.current_time() + WINDOW_PATIENCE

        async def search() -> None:
            try:
                await self._find_window(is_final=is_final)
            finally:
                ended.set()

        self._api.start_task(search, lasting=True)

    async def _find_window(self, *, is_final: bool) -> None:
        if tokens := await discovery.find_window(self.site, await self.endpoint()):
            window = Window(tokens, FROM_SERVER)
        elif not is_final or self.window.source == FROM_SERVER:
            return
        elif (listing := await self.listing()) and listing.window:
            window = Window(listing.window, "from the catalog")
        else:
            window = ASSUMED_WINDOW
        if window != self.window:
            self.window = window
            if self._api.agent.provider is self:
                self._api.update_state(context_window=window.tokens)
            if window != await self.last_window():
                await cache.remember(self._api.config.home, window._asdict(), *self._window_key)

    def _begin_listing(self, even_if_local: bool = False) -> None:
        site = self.site
        is_wanted = even_if_local or site.settings.catalog or not self.is_local
        if self._listed is not None or not is_wanted:
            return
        listed = self._listed = trio.Event()

        async def look_up() -> None:
            try:
                with self._head_start:
                    await trio.sleep(HEAD_START)
                vendor = site.settings.catalog or (site.like.name if site.like else "")
                self._listing = await catalog.look_up(
                    self._api, self.model_behind, vendor, site.address
                )
            finally:
                listed.set()

        self._api.start_task(look_up, lasting=True)
