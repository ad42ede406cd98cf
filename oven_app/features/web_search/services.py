"""Searching through Brave, Tavily or a SearXNG server."""

import html
import re
from urllib.parse import urlencode

from oven import ToolResult
from oven_app.features.web_search import Service
from oven_app.features.web_search.results import MAX_HITS, Hit, ask, present, reading_the_answer


async def search(service: Service, query: str) -> ToolResult:
    by_name = {"brave": _brave, "tavily": _tavily, "searxng": _searxng}
    with reading_the_answer():
        return present(await by_name[service.name](service, query))


async def _brave(service: Service, query: str) -> list[Hit]:
    url = f"{service.base_url}/res/v1/web/search?{urlencode({'q': query, 'count': MAX_HITS})}"
    advice = f"Use at most 50 words, or have the user check {service.key_variable}."
    answer = await ask(url, {"x-subscription-token": service.key}, if_refused=advice)
    return [
        Hit(html.unescape(hit["title"]), hit["url"], _without_marks(hit.get("description") or ""))
        for hit in (answer.get("web") or {}).get("results", ())
    ]


def _without_marks(snippet: str) -> str:
    return html.unescape(re.sub("</?strong>", "", snippet))


async def _tavily(service: Service, query: str) -> list[Hit]:
    body = {"query": query, "max_results": MAX_HITS}
    advice = f"Shorten the query, or have the user check {service.key_variable}."
    answer = await ask(f"{service.base_url}/search", _bearer(service), body, if_refused=advice)
    return [Hit(hit["title"], hit["url"], hit["content"]) for hit in answer["results"]]


async def _searxng(service: Service, query: str) -> list[Hit]:
    url = f"{service.base_url}/search?{urlencode({'q': query, 'format': 'json'})}"
    advice = "The user must add `json` to `search.formats` in the server's settings.yml."
    answer = await ask(url, _bearer(service), if_refused=advice)
    return [Hit(hit["title"], hit["url"], hit.get("content")) for hit in answer["results"]]


def _bearer(service: Service) -> dict[str, str]:
    return {"authorization": f"Bearer {service.key}"} if service.key else {}
