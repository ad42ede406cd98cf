"""A server that is reached over HTTP: certificates, proxies, headers and OAuth."""

import socket
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import httpx2
import trio
from mcp.client import oauth
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from oven import OvenError
from oven.providers.failures import Failure
from oven.providers.proxies import is_loopback
from oven.providers.tls import tls_context
from oven.providers.transport import CONNECT_TIMEOUT, causes_of
from oven_app.features.mcp.entries import Entry
from oven_app.features.mcp.wire import MAX_LINE_BYTES, WholeLines
from oven_app.storage.files import make_private_folder


class Site:
    """Making this reads certificates and makes a folder, so do it off the event loop."""

    def __init__(self, entry: Entry, token_folder: Path) -> None:
        self.refusal = 0  # the status of the last POST, if it was an error
        self._entry = entry
        url = urlsplit(entry.url)
        self._is_local = is_loopback(url.hostname or "")
        try:
            self._tls = tls_context("https")  # the authorisation server may need it too
        except Failure as failure:
            raise OvenError(f"{failure}: {failure.detail}. {failure.advice}") from None
        try:
            self._new_client()
        except (ImportError, ValueError, httpx2.InvalidURL):
            advice = "Use an http:// or https:// proxy, or socks5:// with the socksio package"
            raise OvenError(f"cannot be reached through the proxy that is set. {advice}") from None
        self._has_own_login = bool(url.username) or "authorization" in map(str.lower, entry.headers)
        make_private_folder(token_folder)
        self._tokens = oauth.FileOAuthStore(token_folder, encryption_key=None)

    @asynccontextmanager
    async def transport(self) -> AsyncIterator[Any]:
        entry, limit = self._entry, MAX_LINE_BYTES
        client = self._new_client(
            # `_ValidTextStream` cannot repair compressed bytes.
            headers={"accept-encoding": "identity", **entry.headers},
            auth=None if self._has_own_login else await self._auth(),
            event_hooks={"response": [self._receive]},
        )
        if entry.type == "sse":

            def factory(*_: Any, **__: Any) -> httpx2.AsyncClient:
                return client

            async with sse_client(
                entry.url, httpx_client_factory=factory, max_sse_event_size=limit
            ) as streams:
                yield streams
        else:
            opening = streamable_http_client(
                entry.url, http_client=client, max_sse_event_size=limit
            )
            async with client, opening as streams:
                yield streams

    async def log_in(self, challenge: Any, open_url: Callable[[str], Awaitable[None]]) -> None:
        if self._has_own_login:
            raise OvenError("has a login in its entry. Remove that to use OAuth")
        await oauth.authorize_in_browser(await self._auth(), challenge, open_url=open_url)

    async def log_out(self) -> None:
        await self._auth_with(None).delete_tokens()

    async def _auth(self) -> oauth.UserAuth:
        own = self._entry.oauth
        if not own.client_id:
            return self._auth_with(None)
        issuer = own.issuer or (await self._auth_with(None).discover()).authorization_server.issuer
        secret = own.client_secret or None
        client = oauth.RegisteredClient(
            issuer=issuer, client_id=own.client_id, client_secret=secret
        )
        return self._auth_with(client)

    def _auth_with(self, client: oauth.RegisteredClient | None) -> oauth.UserAuth:
        """It never opens a browser by itself: only `log_in` does."""
        url, port = self._entry.url, self._entry.oauth.callback_port
        settings = oauth.ServerSettings(
            client=client,
            scopes=self._entry.oauth.scopes,
            redirect_uri=f"http://localhost:{port}/callback" if port else None,
            allow_fixed_redirect_uri=bool(port),
        )
        app = oauth.OAuthApp(
            "oven",
            store=self._tokens,
            server_settings={url: settings},
            http_client_factory=self._new_client,
        )
        return app.auth(url, user_id="local")

    def _new_client(self, **options: Any) -> httpx2.AsyncClient:
        timeout = httpx2.Timeout(None, connect=CONNECT_TIMEOUT)  # the callers bound the rest
        uses_proxy = not self._is_local
        return httpx2.AsyncClient(
            verify=self._tls, trust_env=uses_proxy, timeout=timeout, **options
        )

    async def _receive(self, response: httpx2.Response) -> None:
        if response.request.method == "POST":
            self.refusal = response.status_code if response.is_error else 0
        stream = response.stream
        if (
            isinstance(stream, httpx2.AsyncByteStream)
            and "content-encoding" not in response.headers
        ):
            response.stream = _ValidTextStream(stream)


class _ValidTextStream(httpx2.AsyncByteStream):
    """Not a generator, which the SDK would leave unclosed once it has its reply."""

    def __init__(self, inner: httpx2.AsyncByteStream) -> None:
        self._inner, self._chunks, self._lines = inner, aiter(inner), WholeLines()

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self

    async def __anext__(self) -> bytes:
        async for chunk in self._chunks:
            if lines := self._lines.feed(chunk):
                return lines
        if rest := self._lines.flush():
            return rest
        raise StopAsyncIteration

    async def aclose(self) -> None:
        with trio.CancelScope(shield=True):
            if close := getattr(self._chunks, "aclose", None):
                await close()
            await self._inner.aclose()


def network_problem(error: BaseException) -> str:
    """Continues a sentence about the server. Empty if the network was not at fault."""
    causes = causes_of(error)
    for cause in causes:
        if isinstance(cause, ssl.SSLCertVerificationError):
            advice = "For a private CA, point SSL_CERT_FILE at its certificate"
            return f"has an untrusted certificate: {cause.verify_message}. {advice}"
        if isinstance(cause, ConnectionRefusedError):
            return "refused the connection. Check that it, and any proxy, is running"
        if isinstance(cause, socket.gaierror):
            return "has an unknown host. Check its `url` and the proxy variables"
    for cause in causes:
        if isinstance(cause, httpx2.RequestError):
            return f"cannot be reached: {str(cause) or type(cause).__name__}"
    return ""
