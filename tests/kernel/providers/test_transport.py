"""Connections, certificates and proxies."""

import gzip
import multiprocessing
import signal
import socket
import ssl
import subprocess
import sys
import zlib
from base64 import b64encode
from contextlib import suppress
from functools import partial

import httpx
import pytest
import trio

from oven import ModelRequest, OvenError, ProviderError, UserMessage
from oven.providers import Endpoint, connect, get_json
from oven.providers.client import request_json
from oven.providers.failures import Failure
from oven.providers.proxies import proxy_for
from tests.kernel.providers.talk import endpoint_for
from tests.servers import ModelServer, Refuse, Stall
from tests.servers.loopback import LoopbackServer, whole_response
from tests.servers.server import KEY


async def test_a_connection_is_kept_between_requests_until_closed(start, api):
    talk = start([Refuse(500), "a", "b", "c"], api)
    await talk.step()
    await talk.step("more")
    await talk.provider.aclose()
    await talk.step("more")
    assert [request.connection for request in talk.server.requests] == [0, 0, 0, 1]


async def test_requests_run_at_once_and_keep_their_own_conversations(start):
    stalls = {f"agent {number}": Stall(f"for agent {number}", after=1) for number in range(20)}
    talk, answers = start(lambda request: stalls[request.user_texts[0]]), {}

    async def ask(name):
        request = ModelRequest("", (), [UserMessage.of(name)])
        answers[name] = (await talk.provider.complete(request, lambda event: None)).text

    async with trio.open_nursery() as nursery:
        for name in stalls:
            nursery.start_soon(ask, name)
        await trio.to_thread.run_sync(talk.server.wait_for_requests, 20)
        for stall in stalls.values():
            stall.release()
    assert answers == {name: f"for {name}" for name in stalls}


async def test_a_redirect_is_reported_and_not_followed(start):
    with ModelServer(["stolen"]) as other:
        talk = start([Refuse(307, headers={"location": f"{other.url}/v1/chat/completions"})])
        assert other.url in str(await talk.failure())
    assert other.requests == []


async def test_the_key_and_custom_headers_are_sent(start, api):
    talk = start(["ok"], api, key=f" {KEY}\n", headers={"X-Team": "ovens"})
    await talk.step()
    expected = {"anthropic": "x-api-key", "gemini": "x-goog-api-key"}.get(api, "authorization")
    assert [name for name, value in talk.sent.headers.items() if KEY in value] == [expected]
    assert talk.sent.headers["x-team"] == "ovens"


@pytest.mark.parametrize(
    ("api", "ending"),
    [("anthropic", "/v1/"), ("openai-chat", "/v1/chat/completions"), ("openai-chat", "/v1?v=2")],
)
async def test_base_urls_work_as_people_paste_them(start, api, ending):
    talk = start(["ok"])
    await talk.switch(api, base_url=talk.server.url + ending)
    assert (await talk.step()).text == "ok"


@pytest.mark.parametrize(
    "url", ["localhost:8080/v1", "", "http://", "http://127.0.0.1:x", "ftp://a"]
)
async def test_an_invalid_base_url_is_explained(start, url):
    assert "invalid base URL" in str(await start([], base_url=url).failure())


def test_an_unknown_api_is_explained():
    with pytest.raises(OvenError, match="openai-responses"):
        connect(Endpoint(api="unknown", base_url="", model="m"))


async def test_a_server_that_is_not_running_fails_after_two_retries(start):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        talk = start([], base_url=f"http://me:hunter2@127.0.0.1:{unused.getsockname()[1]}")
        message = str(await talk.failure())
    assert "connection refused" in message
    assert "hunter2" not in message
    assert len(talk.retries) == 2


@pytest.fixture
def no_dns(monkeypatch):
    resolve = socket.getaddrinfo

    def numeric_only(host, port, family=0, type=0, proto=0, flags=0):
        return resolve(host, port, family, type, proto, flags | socket.AI_NUMERICHOST)

    monkeypatch.setattr(socket, "getaddrinfo", numeric_only)


async def test_an_unknown_host_fails_after_two_retries(start, no_dns):
    talk = start([], base_url="http://model.invalid/v1")
    assert "model.invalid: unknown host" in str(await talk.failure())
    assert len(talk.retries) == 2


class Proxy(LoopbackServer):
    def respond(self, request, connection):
        connection.send(whole_response(200, b'"%s"' % request.path.encode()))


async def test_proxy_variables_are_honoured_except_for_loopback(start, monkeypatch, no_dns):
    far = Endpoint(base_url="http://model.invalid/v1", model="m")
    with Proxy() as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        assert await get_json(far, "/models") == "http://model.invalid/v1/models"
        assert (await start(["direct"]).step()).text == "direct"
        monkeypatch.setenv("NO_PROXY", "other.invalid, .invalid")
        with pytest.raises(ProviderError, match="unknown host"):
            await get_json(far, "/models")


@pytest.mark.parametrize(
    ("proxy", "words"),
    [
        ("socks://me:hunter2@proxy.invalid:1080", "ALL_PROXY"),
        ("socks5://me:hunter2@proxy.invalid:1080", "socksio|through the proxy"),
        ("me:hunter2@proxy.invalid:3128", "through the proxy proxy.invalid:3128"),
    ],
)
async def test_an_unusable_proxy_is_named(monkeypatch, no_dns, proxy, words):
    monkeypatch.setenv("ALL_PROXY", proxy)
    with pytest.raises(ProviderError, match=words) as raised:
        await get_json(Endpoint(base_url="http://model.invalid", model="m"), "/models")
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("host", "exempt", "is_proxied"),
    [
        ("model.corp.invalid", "a.invalid, *.corp.invalid", False),
        ("modelcorp.invalid", "*.corp.invalid", True),
        ("192.0.2.7", "a.invalid, 192.0.2.0/24", False),
        ("192.0.2.7", "192.0.2.0/30", True),
        ("[2001:db8::1]", "2001:db8::1", False),
        ("[2001:db8::1]", "192.0.2.0/24", True),
    ],
)
def test_no_proxy_takes_wildcards_and_ranges(monkeypatch, host, exempt, is_proxied):
    monkeypatch.setenv("HTTP_PROXY", "http://proxy.invalid")
    monkeypatch.setenv("NO_PROXY", exempt)
    assert bool(proxy_for(httpx.URL(f"http://{host}:8000"))) is is_proxied


async def test_a_name_with_an_empty_part_is_an_unknown_host(no_dns):
    with pytest.raises(ProviderError, match="unknown host"):
        await get_json(at("http://model..invalid"), "/models")


def at(url):
    return Endpoint(base_url=url, model="m")


@pytest.fixture
async def serve(nursery):
    """Starts a server that hands each stream to a function, and gives its address."""

    async def serve(answer):
        async def quietly(stream):
            with suppress(trio.BrokenResourceError):
                await answer(stream)

        listeners = await nursery.start(partial(trio.serve_tcp, quietly, 0, host="127.0.0.1"))
        return f"127.0.0.1:{listeners[0].socket.getsockname()[1]}"

    return serve


@pytest.fixture
def secure(tmp_path):
    """Puts a server's TLS on a stream, with the certificate in ca.pem."""
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2"
    make += " -subj /CN=test -addext subjectAltName=IP:127.0.0.1,IP:2001:db8::1"
    make += " -keyout key.pem -out ca.pem"
    subprocess.run(make.split(), cwd=tmp_path, capture_output=True, check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "ca.pem", tmp_path / "key.pem")
    return partial(trio.SSLStream, ssl_context=tls, server_side=True, https_compatible=True)


async def reply(stream, response):
    request = await stream.receive_some()
    await stream.send_all(response)
    return request


async def test_a_refusal_is_read_though_the_server_hangs_up_in_mid_request(
    tmp_path, monkeypatch, serve, secure
):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))

    async def refuse(stream):
        await reply(secure(stream), whole_response(413, b"Over the gateway's limit"))

    with pytest.raises(Failure) as raised:
        await request_json(f"https://{await serve(refuse)}", {}, "x" * 2**24, timeout=60)
    assert raised.value.status == 413


async def test_an_ipv6_address_is_named_to_a_proxy_in_brackets(
    tmp_path, monkeypatch, serve, secure
):
    heard = []

    async def tunnel(stream):
        heard.append(await reply(outer := secure(stream), b"HTTP/1.1 200 OK\r\n\r\n"))
        heard.append(await reply(secure(outer), whole_response(200, b"[1]")))
        await outer.receive_some()

    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    monkeypatch.setenv("HTTPS_PROXY", f"https://me:hunter2@{await serve(tunnel)}")
    assert await get_json(at("https://[2001:db8::1]"), "/models") == [1]
    assert heard[0].startswith(b"CONNECT [2001:db8::1]:443 ")
    assert [b64encode(b"me:hunter2") in request for request in heard] == [True, False]


async def test_a_proxy_that_does_not_speak_socks_is_named(monkeypatch, serve):
    pytest.importorskip("socksio")
    address = await serve(partial(reply, response=whole_response(400, b"")))
    monkeypatch.setenv("ALL_PROXY", f"socks5://{address}")
    with pytest.raises(ProviderError, match="does not speak SOCKS"):
        await get_json(at("http://model.invalid"), "/models")


@pytest.mark.parametrize("scheme", ["http", "https"])
async def test_a_cancel_hangs_up_even_in_a_handshake_or_beside_a_fork(serve, scheme):
    hung_up, scope = trio.Event(), trio.CancelScope()
    fork = multiprocessing.get_context("fork").Process(target=signal.pause)

    async def stall(stream):
        await stream.receive_some()
        fork.start()
        scope.cancel()
        await stream.receive_some()
        hung_up.set()

    with scope:
        await get_json(at(f"{scheme}://{await serve(stall)}"), "/models")
    with trio.move_on_after(5):
        await hung_up.wait()
    fork.kill()
    fork.join()
    assert hung_up.is_set()


@pytest.mark.parametrize(
    ("coding", "pack"), [("gzip", gzip.compress), ("deflate", zlib.compress), ("gzip", bytes)]
)
async def test_an_answer_is_unpacked_if_it_is_packed(serve, coding, pack):
    body = pack(b"[1%s]" % (b" " * 2**21))
    packed = whole_response(200, body, {"content-encoding": coding})
    address = await serve(partial(reply, response=packed))
    assert await get_json(at(f"http://{address}"), "/models") == [1]


async def test_a_packed_stream_does_not_unpack_without_end(serve, monkeypatch):
    monkeypatch.setattr("oven.providers.transport.MAX_UNPACKED", 2**20)
    packed = whole_response(200, gzip.compress(b" " * 2**21), {"content-encoding": "gzip"})
    provider = connect(at(f"http://{await serve(partial(reply, response=packed))}"))
    with pytest.raises(ProviderError, match="compressed data of over 1 MB"):
        await provider.complete(ModelRequest("", (), [UserMessage.of("Hi")]), lambda event: None)


async def test_a_damaged_packing_is_explained(serve):
    damaged = whole_response(200, b"\x1f no gzip", {"content-encoding": "gzip"})
    address = await serve(partial(reply, response=damaged))
    with pytest.raises(ProviderError, match="damaged data"):
        await get_json(at(f"http://{address}"), "/models")


async def test_a_private_certificate_is_trusted_through_ssl_cert_file(
    tmp_path, monkeypatch, serve, secure
):
    async def answer(stream):
        await reply(secure(stream), whole_response(200, b"[1]"))

    endpoint = at(f"https://{await serve(answer)}")
    with pytest.raises(ProviderError, match=r"untrusted certificate.*SSL_CERT_FILE"):
        await get_json(endpoint, "/models")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "missing.pem"))
    with pytest.raises(ProviderError, match=r"missing\.pem: No such file"):
        await get_json(endpoint, "/models")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    assert await get_json(endpoint, "/models") == [1]


async def test_listings_are_fetched_with_the_key():
    with ModelServer(window=4096) as server:
        endpoint = endpoint_for(server)
        listing = await get_json(endpoint, f"{server.url}/v1/models")
        with pytest.raises(ProviderError, match="404"):
            await get_json(endpoint, "/nothing")
        assert await get_json(endpoint, "/nothing", missing_ok=True) is None
    assert listing["data"][0]["max_model_len"] == 4096
    assert server.lookups[0].headers["authorization"] == f"Bearer {KEY}"


async def test_a_listing_on_another_server_gets_no_key():
    with ModelServer() as own, ModelServer() as other:
        await get_json(endpoint_for(own), f"{other.url}/v1/models")
    assert "authorization" not in other.lookups[0].headers


def test_only_what_is_needed_is_imported():
    program = """
import sys
from oven.providers import Endpoint, connect
connect(Endpoint(base_url="", model="m"))
assert not {"httpx", "oven.providers.anthropic", "oven.providers.responses"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)
