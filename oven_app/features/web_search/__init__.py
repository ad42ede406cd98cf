"""`web_search`, offered where the model's provider or a configured service can search."""

from typing import TYPE_CHECKING, Literal

from attrs import Factory, evolve

from oven import Agent, Capability, Tool, ToolContext, ToolError, ToolResult, tool
from oven.frozen import frozen
from oven.gate import RUN, Decision, Verdict
from oven.lazy import lazy, lazy_from, loaded
from oven_app import ConfigError, ExtensionApi
from oven_app.models.connection import Connection
from oven_app.models.settings import checked_key, checked_url
from oven_app.safety.policy import Policy
from oven_app.safety.secrets import KnownKeys
from oven_app.stages import Judge

if TYPE_CHECKING:
    from oven_app.features.web_search import hosted, services
    from oven_app.safety import fetching
else:
    hosted, services = lazy_from(__name__, "hosted services")
    fetching = lazy("oven_app.safety.fetching")

# The address and the variable of the key.
_SERVICES = {
    "brave": ("https://api.search.brave.com", "BRAVE_SEARCH_API_KEY"),
    "tavily": ("https://api.tavily.com", "TAVILY_API_KEY"),
    "searxng": ("", ""),
}
# By vendor.
_FORMATS_THAT_SEARCH = {"anthropic": "anthropic", "openai": "openai-responses", "gemini": "gemini"}


@frozen
class Options:
    service: Literal["auto", "provider", "brave", "tavily", "searxng"] = "auto"
    base_url: str = ""
    key_variable: str = ""


@frozen
class SearchSettings:
    web_search: Options = Factory(Options)


@frozen
class Service:
    name: str
    base_url: str
    key_variable: str
    key: str

    def __repr__(self) -> str:
        return f"<{self.name}>"


def _configured(api: ExtensionApi, options: Options) -> Service | None:
    source = f"{api.config.source_of('web_search')}, [web_search]"
    if options.service not in _SERVICES:
        if options.base_url or options.key_variable:
            raise ConfigError(f"In {source}: set `service` to one of {', '.join(_SERVICES)}.")
        return None
    usual_url, usual_variable = _SERVICES[options.service]
    variable = options.key_variable or usual_variable
    key = checked_key(api.config.home_host.environ.get(variable, ""), variable)
    api.service(KnownKeys).add(key)
    if variable and not key:
        api.warn(f"`web_search` is not offered, as {variable} is not set.")
    url = checked_url(options.base_url or usual_url, source)
    return Service(options.service, url.rstrip("/"), variable, key)


def register(api: ExtensionApi) -> None:
    options = api.config.read(SearchSettings).web_search
    service = _configured(api, options)

    def engine_for(agent: Agent) -> Service | Connection | None:
        if service:
            return service if service.key or not service.key_variable else None
        if not isinstance(agent.provider, Connection):
            return None
        site = agent.provider.site
        if options.service == "provider":
            can_search = site.preset.api in _FORMATS_THAT_SEARCH.values()
        else:  # a gateway that speaks a vendor's format seldom has its search
            vendor = site.like.name if site.like and not site.has_own_address else ""
            can_search = _FORMATS_THAT_SEARCH.get(vendor) == site.preset.api
        return agent.provider if can_search else None

    @tool(Capability.EXTERNAL, hidden_from=lambda agent: not engine_for(agent))
    async def web_search(context: ToolContext, query: str) -> ToolResult:
        """Search the web."""
        if not query.strip():
            raise ToolError("The query is empty. Say what to look for.")
        if isinstance(engine := engine_for(context.agent), Service):
            await loaded(services)
            return await services.search(engine, query)
        if engine:
            await loaded(hosted)
            return await hosted.search(api, engine, query)
        raise ToolError("The model was changed to one that cannot search. Use web_fetch.")

    def is_ours(candidate: Tool) -> bool:
        return candidate.run is web_search.run

    async def as_a_fetch(context: ToolContext, verdict: Verdict) -> Verdict:
        """What the `network` rules say of the host that the query goes to."""
        engine = engine_for(context.agent)
        url = engine.site.address if isinstance(engine, Connection) else engine and engine.base_url
        fetch = evolve(context, arguments={"url": url or ""})
        await loaded(fetching)
        return await fetching.judge_fetch(api.service(Policy), fetch, verdict)

    async def allow(context: ToolContext, verdict: Verdict) -> Verdict:
        if not is_ours(context.tool):
            return verdict
        return RUN if (await as_a_fetch(context, verdict)).decision is Decision.RUN else verdict

    async def restrict(context: ToolContext, verdict: Verdict) -> Verdict:
        objection = await as_a_fetch(context, RUN) if is_ours(context.tool) else RUN
        return verdict if objection.decision is Decision.RUN else objection

    api.add_tool(web_search)
    api.judge(allow, stage=Judge.ALLOW)
    api.judge(restrict, stage=Judge.RULES, order=1)
