"""A provider over HTTP: it sends, retries, and learns from refusals what its server needs."""

import random
import re
from collections.abc import Callable, Mapping
from contextlib import aclosing, suppress
from functools import partial
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

import trio
from attrs import evolve

from oven import jsontext
from oven.errors import Fault, OvenError
from oven.events import Emit, Retrying
from oven.host.thread_batch import run_batched
from oven.lazy import lazy_from
from oven.messages import AssistantMessage, Usage
from oven.provider import ModelRequest, Provider
from oven.providers import tls
from oven.providers.codec import Codec, Encoded
from oven.providers.credentials import send_with
from oven.providers.endpoint import APIS, Endpoint, Outgoing
from oven.providers.failures import Failure, from_response, over_the_rate
from oven.providers.pacing import Pace
from oven.providers.reply import Decoder, refuse_call_markup
from oven.providers.stream import Stream, prepare_for
from oven.timeouts import Timeout
from oven.wording import time_span

if TYPE_CHECKING:
    from oven.providers import (
        anthropic,
        chat,
        complaints,
        estimates,
        gemini,
        local,
        responses,
        transport,
    )
else:
    anthropic, chat, complaints, estimates, gemini, local, responses, transport = lazy_from(
        "oven.providers", "anthropic chat complaints estimates gemini local responses transport"
    )

FIRST_BACKOFF = 0.5
MAX_BACKOFF = 30.0
MAX_LESSONS = 6  # for one request
MOST_BYTES_PER_TOKEN = 6  # in a request without images
MAX_DOCUMENT = 32 * 2**20

# Gets what the server had counted for an attempt that failed, or an estimate if it was cancelled.
OnDiscarded = Callable[[Usage], None]


def connect(endpoint: Endpoint, on_discarded: OnDiscarded = lambda usage: None) -> Provider:
    """Does no I/O: the first request opens the connection."""
    provider = HttpProvider(_codec_for(endpoint), on_discarded)
    if not endpoint.quirks.text_calls:
        return provider
    return local.LocalProvider(provider, on_discarded, takes_tools=endpoint.quirks.takes_tools)


def _codec_for(endpoint: Endpoint) -> Codec:
    """Only the format in use is imported."""
    match endpoint.api:
        case "openai-chat":
            return chat.ChatCodec(endpoint)
        case "openai-responses":
            return responses.ResponsesCodec(endpoint)
        case "anthropic":
            return anthropic.AnthropicCodec(endpoint)
        case "gemini":
            return gemini.GeminiCodec(endpoint)
    raise OvenError(f"Unknown API {endpoint.api!r}. Use one of: {', '.join(APIS)}.")


class HttpProvider:
    def __init__(self, codec: Codec, on_discarded: OnDiscarded) -> None:
        self.endpoint = codec.endpoint
        self._on_discarded = on_discarded
        self._codec = codec
        self._url = codec.url()
        self._connections: transport.Connections | None = None
        self._opening = trio.Lock()
        self._latest: dict[str, tuple[int, Usage]] = {}  # a request's size and usage, by cache key

    @property
    def model(self) -> str:
        return self.endpoint.name

    async def complete(self, request: ModelRequest, emit: Emit) -> AssistantMessage:
        codec, retries, lessons = self._codec, 0, 0
        while True:
            encoded = codec.encode(request)
            try:
                reply = await self._attempt(codec, encoded, request, emit)
            except Failure as raised:
                failure = _in_view_of_size(raised.as_meant_by(self.endpoint), encoded)
                if lessons < MAX_LESSONS and (adapted := _adapt(codec, failure, request, encoded)):
                    codec, lessons, delay = adapted, lessons + 1, 0.0
                elif (wait := _delay(failure, retries, self.endpoint.max_wait)) is not None:
                    retries, delay = retries + 1, wait
                else:
                    raise failure.report(self.endpoint) from None
                emit(Retrying(failure.cause(self.endpoint), retries + lessons, delay))
            else:
                if lessons:  # kept only now that they have proved right
                    # A cap that was lowered to fit suits this request alone.
                    learnt, usual = codec.endpoint, self.endpoint.max_output
                    if learnt.max_output == usual:
                        self._codec = codec
                    elif learnt.quirks != self._codec.quirks:
                        self._codec = codec.at(evolve(learnt, max_output=usual))
                return reply
            await trio.sleep(delay)

    async def aclose(self) -> None:
        if self._connections:
            await self._connections.aclose()

    async def _attempt(
        self, codec: Codec, encoded: Encoded, request: ModelRequest, emit: Emit
    ) -> AssistantMessage:
        if self._connections is None:
            async with self._opening:
                await prepare_for(self.endpoint)
                self._connections = self._connections or await _open(self._url)
        decoder = codec.decoder(emit)
        try:
            await send_with(
                self.endpoint.credentials,
                Outgoing("POST", self._url, encoded.headers, encoded.body),
                partial(self._receive, self._connections, encoded.body, decoder),
            )
            reply = decoder.reply(self.model, encoded.prefix, encoded.used_ids, request.tools)
            if not codec.quirks.text_calls:
                refuse_call_markup(reply, request.tools)
            if reply.usage.prompt:
                self._latest[request.cache_key] = len(encoded.body), reply.usage
            return reply
        except BaseException as error:
            if isinstance(error, trio.Cancelled) and decoder.accepted and not decoder.ended:
                earlier = self._latest.get(request.cache_key)
                self._on_discarded(estimates.of_cancelled(decoder, encoded.body, earlier))
            elif decoder.usage.prompt:
                self._on_discarded(decoder.usage)
            raise

    async def _receive(
        self,
        connections: "transport.Connections",
        body: bytes,
        decoder: Decoder,
        headers: Mapping[str, str],
    ) -> None:
        stream, pause = Stream(self.endpoint, decoder), Pace(decoder).pause
        try:
            with stream.timeout:
                await connections.request("POST", headers, body, stream.receive, pause)
        except Failure:
            if not decoder.is_whole:  # a connection that drops after the last event costs nothing
                raise
        stream.finish()


async def get_json(
    endpoint: Endpoint, url: str, timeout: float = 10.0, *, missing_ok: bool = False
) -> Any:
    """GET a document, such as a list of models, with the endpoint's key. There is no retry.

    `url` is a whole URL, or a path under the base URL. Only the endpoint's own server gets the key.
    With `missing_ok`, a 404 gives None, which spares a probe the reading of the server's words.
    """
    url = endpoint.url(url) if url.startswith("/") else url
    at_home = url.split("/")[:3] == endpoint.url("/").split("/")[:3]
    try:
        if at_home:
            return await request_json_at(endpoint, url, timeout=timeout, missing_ok=missing_ok)
        return await request_json(url, {}, timeout=timeout, missing_ok=missing_ok)
    except Failure as failure:
        raise failure.as_meant_by(endpoint).report(endpoint) from None


async def request_json_at(
    endpoint: Endpoint,
    url: str,
    document: object = None,
    *,
    timeout: float,
    missing_ok: bool = False,
) -> Any:
    """`request_json` with the endpoint's key or credentials."""
    method, body = _method_and_body(document)
    try:
        return await send_with(
            endpoint.credentials,
            Outgoing(method, url, endpoint.request_headers(), body),
            partial(request_json, url, document=document, timeout=timeout, missing_ok=missing_ok),
        )
    except Failure as failure:
        if failure.status == 401 and (other := endpoint.with_next_key_header()):
            return await request_json_at(
                other, url, document, timeout=timeout, missing_ok=missing_ok
            )
        raise


async def request_json(
    url: str,
    headers: Mapping[str, str],
    document: object = None,
    *,
    timeout: float,
    missing_ok: bool = False,
) -> Any:
    """GET, or POST a document. Raises `Failure`, and follows no redirect."""
    method, sent = _method_and_body(document)
    headers = {"content-type": "application/json", **headers} if sent else headers
    return await _request(Outgoing(method, url, headers, sent), timeout, missing_ok=missing_ok)


async def post_form(url: str, form: Mapping[str, str], *, timeout: float) -> Any:
    """Like `request_json`, but the answer may be empty."""
    headers = {"content-type": "application/x-www-form-urlencoded"}
    request = Outgoing("POST", url, headers, urlencode(form).encode())
    return await _request(request, timeout, if_empty=b"null")


async def _request(
    request: Outgoing, timeout: float, *, if_empty: bytes = b"", missing_ok: bool = False
) -> Any:
    body, answer = bytearray(), list[tuple[int, Mapping[str, str]]]()

    def keep(chunk: bytes) -> None:
        body.extend(chunk)
        if len(body) > MAX_DOCUMENT:
            raise Failure(f"sent a document of over {MAX_DOCUMENT >> 20} MB", "Check the base URL.")

    def receive(status: int, headers: Mapping[str, str]) -> Callable[[bytes], None]:
        answer.append((status, headers))
        return keep

    method, url, headers, sent = request
    async with aclosing(await _open(url)) as connections:
        with Timeout(timeout) as limit:
            await connections.request(
                method, {"accept": "application/json", **headers}, sent, receive
            )
    if limit.expired:
        raise Failure(f"did not answer within {timeout:g} s", "Check the base URL.")
    status, received = answer[0]
    if status == 200:
        with suppress(ValueError):
            return jsontext.loads(bytes(body) or if_empty)
    if status == 404 and missing_ok:
        return None
    raise from_response(status, received, bytes(body))


def _method_and_body(document: object) -> tuple[str, bytes | None]:
    return ("GET", None) if document is None else ("POST", jsontext.dumps(document))


async def _open(url: str) -> "transport.Connections":
    def load() -> "transport.Connections":
        return transport.Connections(url)

    if url.startswith("https:"):
        tls.begin_loading()
    return await run_batched(load)


def _in_view_of_size(failure: Failure, sent: Encoded) -> Failure:
    """A rate limit that the request passes all by itself will not go away."""
    limit = failure.tokens_per_minute
    if failure.status != 429 or limit is None or re.search(rb';base64,|"inlineData"', sent.body):
        return failure
    if len(sent.body) > limit * MOST_BYTES_PER_TOKEN:
        return over_the_rate(f"the limit is {limit:,}")
    return failure


def _adapt(codec: Codec, failure: Failure, request: ModelRequest, sent: Encoded) -> Codec | None:
    """A codec whose request may be accepted at once, if there is one."""
    if failure.status == 401 and (other := codec.endpoint.with_next_key_header()):
        return codec.at(other)
    if failure.fault in (Fault.QUOTA, Fault.OVERFLOW):
        cap = complaints.output_that_fits(failure.detail.lower(), sent.output_cap)
        return codec.at(evolve(codec.endpoint, max_output=cap)) if cap else None
    if failure.fault is Fault.REJECTED and failure.status:
        return codec.adapted(failure.detail, request, sent)
    return None


def _delay(failure: Failure, retries: int, max_wait: float) -> float | None:
    """Seconds until the next attempt, or None to give up."""
    asked = failure.retry_after
    if asked is not None and asked > max_wait:
        wait = time_span(asked)
        failure.advice = f"It asks for a wait of {wait}. Try again then, or change the model."
        return None
    if retries >= failure.retries:
        return None
    backoff = min(MAX_BACKOFF, FIRST_BACKOFF * 2.0**retries) * random.uniform(0.75, 1)
    # Short waits that keep proving too short must not use up the retries within a second.
    return backoff if asked is None else max(asked, backoff if retries else 0)
