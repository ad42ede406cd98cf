"""Fetching a page, within limits of size and time, and only from where the gate allows."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import aclosing, suppress
from contextvars import ContextVar
from typing import TYPE_CHECKING
from urllib.parse import urljoin, urlsplit

import trio
from attrs import evolve

from oven.errors import ToolError
from oven.gate import Decision, judge
from oven.lazy import lazy
from oven.messages import ToolResult
from oven.providers import endpoint, failures
from oven.timeouts import Timeout
from oven.tooling import Capability, ToolContext, tool
from oven.wording import count

if TYPE_CHECKING:
    from oven import invoke
    from oven.providers import transport
    from oven.providers.transport import Connections
    from oven.tools import images, pages
else:
    invoke = lazy("oven.invoke")
    images = lazy("oven.tools.images")
    pages, transport = lazy("oven.tools.pages"), lazy("oven.providers.transport")

MAX_BYTES = 4 * 2**20
MAX_SECONDS = 30  # for each request, and again for turning the page into text
MAX_REDIRECTS = 10

_ACCEPT = "text/markdown, text/html;q=0.9, */*;q=0.5"
# A redirect to another site is a call of its own, which goes on counting.
_redirects = ContextVar("oven.redirects", default=0)
# A gate that has judged where the call's host leads sets this, so that the name is not looked up
# again. It also holds for redirects within the site; a redirect to another is a call of its own.
judged_addresses = ContextVar[Sequence[str] | None]("oven.judged_addresses", default=None)


class _Enough(Exception):
    """Ends a download at the limit."""


class _Response:
    def __init__(self) -> None:
        self.status = 0
        self.headers: Mapping[str, str] = {}
        self.body = bytearray()
        self.cut = ""  # why, if the body is not whole

    @property
    def location(self) -> str:
        return self.headers.get("location", "") if 300 <= self.status < 400 else ""

    def begin(self, status: int, headers: Mapping[str, str]) -> Callable[[bytes], None]:
        self.status, self.headers = status, headers
        return self._add

    def _add(self, chunk: bytes) -> None:
        self.body += chunk
        if len(self.body) > MAX_BYTES:
            del self.body[MAX_BYTES:]
            self.cut = f"at {MAX_BYTES >> 20} MB"
            raise _Enough


@tool(Capability.EXTERNAL)
async def web_fetch(context: ToolContext, url: str) -> ToolResult:
    """Fetch an http(s) URL as Markdown."""
    response = await _get(url)
    if not response.location:
        return await _present(url, response)
    if _redirects.get() >= MAX_REDIRECTS:
        raise ToolError(f"Gave up after {MAX_REDIRECTS} redirects, at {url}.")
    try:
        target = urljoin(url, response.location)
    except ValueError:
        where = response.location[:200]
        raise ToolError(f"{url} redirects to {where!r}, which is no valid URL.") from None
    token = _redirects.set(_redirects.get() + 1)
    try:
        return await _follow(context, url, target)
    finally:
        _redirects.reset(token)


async def _follow(context: ToolContext, url: str, target: str) -> ToolResult:
    """The user's yes covers the site they were asked about, unless a rule denies the new URL."""
    call = evolve(context.call, arguments={"url": target})
    onward = evolve(context, call=call, arguments=call.arguments)
    if _same_site(url, target) and (await judge(onward)).decision is not Decision.DENY:
        return await web_fetch.run(onward)
    result = await invoke.Invocation(context.agent, call).run()
    return evolve(result, text=f"[Redirected to {target}]\n{result.text}")


def _same_site(url: str, target: str) -> bool:
    old, new = urlsplit(url), urlsplit(target)
    return old.netloc.lower() == new.netloc.lower() and new.scheme in (old.scheme, "https")


async def _get(url: str) -> _Response:
    response = _Response()
    try:
        with Timeout(MAX_SECONDS) as timer, suppress(_Enough):
            connections = await trio.to_thread.run_sync(_connect, url, abandon_on_cancel=True)
            async with aclosing(connections):
                await connections.request("GET", {"accept": _ACCEPT}, None, response.begin)
    except failures.Failure as failure:
        detail = f": {failure.detail}" if failure.detail else ""
        raise ToolError(f"{url} {failure}{detail}.") from None
    if timer.expired:
        if not response.body and not response.location:
            raise ToolError(f"{url} did not answer within {MAX_SECONDS} s.")
        response.cut = f"after {MAX_SECONDS} s"
    return response


def _connect(url: str) -> "Connections":
    with suppress(ValueError):
        place = urlsplit(url).netloc
        # With a login or a backslash, a URL can seem to name another host than it does.
        misleading = "@" in place or "\\" in place or not url.isprintable()
        if endpoint.is_web_url(url) and not misleading:
            return transport.Connections(url, judged_addresses.get())
    raise ToolError(f"{url!r} cannot be fetched. Write it like https://host/page, with no login.")


async def _present(url: str, response: _Response) -> ToolResult:
    body, failed = bytes(response.body), response.status >= 300
    if images.is_image(body) and not failed:
        return ToolResult(f"Image {url}", images=(await images.load_image(body),), summary="image")

    def convert() -> str:
        return pages.page_text(body, response.headers.get("content-type", ""), url)

    with Timeout(MAX_SECONDS):
        text = await trio.to_thread.run_sync(convert, abandon_on_cancel=True)
        if failed:
            status = f"HTTP {response.status}"
            return ToolResult(f"{status}\n{text[:1_000]}", is_error=True, summary=status)
        note = f"\n[The download was cut {response.cut}.]" if response.cut else ""
        return ToolResult(text + note, summary=count(len(text), "character"))
    raise ToolError(f"{url} is too complex to turn into text. Download it with a command.")
