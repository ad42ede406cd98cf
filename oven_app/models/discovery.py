"""Asking a server which models it has, and how large their windows are."""

from typing import Any
from urllib.parse import quote, urlsplit

from oven import ProviderError
from oven.providers import Endpoint, get_json
from oven.providers.presets import PRESETS, WindowSource
from oven_app.models.sites import Site

PROBE_SECONDS = 2.0
_PROPERTIES = WindowSource("/props?model={model}", ())
_LISTINGS = {"anthropic": "/v1/models?limit=1000", "gemini": "/models?pageSize=1000"}
# What the servers that oven knows call the window in their lists of models.
_ANY_FIELD = (
    "meta.n_ctx",
    "max_model_len",
    "max_input_tokens",
    "top_provider.context_length",
    "context_length",
    "context_window",
    "max_context_length",
    "inputTokenLimit",
)


async def list_models(endpoint: Endpoint, timeout: float) -> dict[str, int]:
    """Each id with its window, or 0."""
    entries = _entries(await get_json(endpoint, _listing_url(endpoint), timeout), "data")
    return {
        entry["id"].removeprefix(endpoint.quirks.listed_prefix): _window_in(entry, _ANY_FIELD)
        for entry in entries
        if isinstance(entry.get("id"), str)
    }


async def find_window(site: Site, endpoint: Endpoint) -> int:
    """0 if the server does not say."""
    if site.like and not site.has_own_address:
        places = [(_url(site, source, endpoint), source) for source in site.preset.windows]
    else:
        sources = site.preset.windows if site.preset.local else ()
        if site.is_local and not site.like:  # these two leave it out of the usual list
            sources = PRESETS["ollama"].windows + PRESETS["lmstudio"].windows
        places = [(_listing_url(endpoint), WindowSource("", _ANY_FIELD))]
        places += [(_url(site, source, endpoint), source) for source in sources]
    for url, source in places:
        try:
            entries = _entries(await get_json(endpoint, url, missing_ok=True), source.listing)
        except ProviderError:
            continue
        names = (endpoint.wire_model, f"{endpoint.wire_model}:latest")
        for entry in entries:
            # With one model loaded, llama.cpp answers to any name.
            is_the_only = len(entries) == 1 and (not source.listing or "meta" in entry)
            is_named = entry.get("id", entry.get("name")) in names
            if (is_the_only or is_named) and (window := _window_in(entry, source.fields)):
                return window
    return 0


async def takes_tools(site: Site, endpoint: Endpoint) -> bool:
    """llama.cpp says whether its chat template has a place for tools and calls. Others refuse."""
    if site.like and site.like.name != "llamacpp":
        return True
    url = _url(site, _PROPERTIES, endpoint)
    try:
        properties = await get_json(endpoint, url, PROBE_SECONDS, missing_ok=True)
    except ProviderError:
        return True
    match properties:
        case {"chat_template_caps": {"supports_tools": False} | {"supports_tool_calls": False}}:
            return False
    return True


def _listing_url(endpoint: Endpoint) -> str:
    return endpoint.url(_LISTINGS.get(endpoint.api, "/models"))


def _url(site: Site, source: WindowSource, endpoint: Endpoint) -> str:
    usual_path = urlsplit(site.like.base_url).path if site.like else "/v1"
    root = endpoint.url("").partition("?")[0].removesuffix(usual_path)
    return root + source.path.format(model=quote(endpoint.wire_model, safe=""))


def _entries(document: Any, listing: str) -> list[dict[str, Any]]:
    match document:
        case {"models": [{"supportedGenerationMethods": _}, *_] as models}:  # Gemini
            return [
                each | {"id": str(each.get("name")).removeprefix("models/")}
                for each in _entries(models, "")
                if "generateContent" in str(each.get("supportedGenerationMethods"))
            ]
        case {"models": [{"slug": _}, *_] as models}:  # a ChatGPT plan
            return [
                each | {"id": each.get("slug")}
                for each in _entries(models, "")
                if each.get("visibility", "list") == "list"
            ]
    found = document.get(listing) if listing and isinstance(document, dict) else document
    return [
        each for each in (found if isinstance(found, list) else [found]) if isinstance(each, dict)
    ]


def _window_in(entry: dict[str, Any], fields: tuple[str, ...]) -> int:
    for path in fields:
        value: Any = entry
        for name in path.split("."):
            value = value.get(name) if isinstance(value, dict) else None
        if type(value) is int and value > 0:
            return value
    return 0
