"""Searching through Anthropic or OpenAI, in a request that holds only the query.

If the conversation's own requests carried the vendor's tool, searches would pass no gate, and every
later request would pay for the pages that they found.
"""

from attrs import evolve

from oven import ToolError, ToolResult, Usage
from oven.providers import Endpoint, claude
from oven.providers.reply import Json, openai_usage, tokens_in
from oven_app import ExtensionApi
from oven_app.features.web_search.results import Hit, ask, present, reading_the_answer
from oven_app.models.connection import Connection
from oven_app.models.prices import Prices

MAX_SEARCHES = 3
MAX_OUTPUT_TOKENS = 4_096
USD_PER_SEARCH = 0.01  # the list price at both vendors, on top of the tokens

TASK = "Search the web for the following. Report briefly what you find, with exact details.\n\n"
IF_REFUSED = "If this account or model has no search, the user can set up `web_search.service`."


async def search(api: ExtensionApi, connection: Connection, query: str) -> ToolResult:
    endpoint, prices = await connection.endpoint(), api.service(Prices)

    async def pay(usage: Usage, searches: int) -> None:
        usage = await prices.priced(connection.model, usage)
        if usage.cost is not None:
            usage = evolve(usage, cost=usage.cost + searches * USD_PER_SEARCH)
        await prices.count_discarded(connection.model, usage)

    with reading_the_answer():
        if endpoint.api == "anthropic":
            message = await _ask_anthropic(endpoint, TASK + query)
            searches = tokens_in(message["usage"], "server_tool_use", "web_search_requests")
            await pay(claude.usage_of(message["usage"]), searches)
            return _from_anthropic(message["content"])
        response = await _ask_openai(endpoint, TASK + query)
        actions = [(item.get("action") or {}).get("type") for item in response["output"]]
        usage = openai_usage(response.get("usage") or {}, "input_tokens", "output_tokens")
        await pay(usage, actions.count("search"))
        return _from_openai(response["output"])


async def _ask_anthropic(endpoint: Endpoint, task: str) -> Json:
    body = {
        "model": endpoint.model,
        **claude.output_fields(evolve(endpoint, effort="none", max_output=MAX_OUTPUT_TOKENS)),
        "tools": [{"type": "web_search_20250305", "name": "web_search", "max_uses": MAX_SEARCHES}],
        "messages": [{"role": "user", "content": task}],
    }
    return await _post(endpoint, "/v1/messages", body)


async def _ask_openai(endpoint: Endpoint, task: str) -> Json:
    body = {
        "model": endpoint.model,
        "store": False,
        "tools": [{"type": "web_search"}],
        "tool_choice": "required",
        "max_tool_calls": MAX_SEARCHES,
        "input": task,
    }
    return await _post(endpoint, "/responses", body)


async def _post(endpoint: Endpoint, path: str, body: Json) -> Json:
    url, headers = endpoint.url(path), endpoint.request_headers()
    answer: Json = await ask(url, headers, body, if_refused=IF_REFUSED)
    return answer


def _from_anthropic(blocks: list[Json]) -> ToolResult:
    cited, found, errors, answer = [], [], [], ""
    for block in blocks:
        if block["type"] == "text":
            answer += block["text"]
            for place in block.get("citations") or ():
                cited.append(Hit(place.get("title"), place["url"], place["cited_text"]))
        elif block["type"] == "web_search_tool_result":
            if isinstance(block["content"], list):
                answer = ""  # what came before only announced the search
                found += [Hit(page["title"], page["url"]) for page in block["content"]]
            else:
                errors.append(block["content"]["error_code"])
    if errors and not found:
        raise ToolError(f"The provider's search failed: {errors[0]}. Try again, or use web_fetch.")
    return _with_sources(answer, cited + found)


def _from_openai(items: list[Json]) -> ToolResult:
    parts = [part for item in items if item["type"] == "message" for part in item["content"]]
    texts = [part for part in parts if part["type"] == "output_text"]
    notes = [note for part in texts for note in part.get("annotations") or ()]
    hits = [Hit(note["title"], note["url"]) for note in notes if note["type"] == "url_citation"]
    return _with_sources("\n".join(part["text"] for part in texts), hits)


def _with_sources(answer: str, hits: list[Hit]) -> ToolResult:
    if answer.strip() and not hits:
        answer += "\n[It names no source, so it may come from a model's memory.]"
    return present(hits, answer)
