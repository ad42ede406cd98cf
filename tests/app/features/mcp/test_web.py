"""Servers that are reached over HTTP."""

import socket
import ssl
import stat
import subprocess
import sys
import threading

import pytest

from oven_app import CommandError
from tests.app.features.mcp.http_server import Site
from tests.app.features.mcp.support import driving, together, use
from tests.helpers import write

pytestmark = [together, pytest.mark.usefixtures("project")]


@pytest.fixture
def browser(tmp_path, monkeypatch):
    """A user who agrees at once."""
    follow = "import sys, urllib.request as r; r.urlopen(sys.argv[1]).read()"
    script = write(
        tmp_path / "browser", f"#!/bin/sh\nexec {sys.executable} -Sc '{follow}' \"$1\"\n"
    )
    script.chmod(0o700)
    monkeypatch.setenv("BROWSER", str(script))


@pytest.mark.parametrize("events", [False, True])
async def test_headers_are_filled_in_and_half_a_character_loses_no_result(events, monkeypatch):
    monkeypatch.setenv("TEAM", "blue")
    with Site(events=events) as site:
        async with driving({"tiny": {"url": site.url, "headers": {"X-Team": "${TEAM}"}}}) as oven:
            await oven.mcp()
            assert (await oven.act("half")).text == "cut \ufffd here \U0001f600 \\ud83d"
        assert site.headers["x-team"] == "blue"


async def test_a_forgotten_session_is_renewed_and_a_hang_up_fails_the_call():
    with Site() as site:
        async with driving({"tiny": {"url": site.url}}) as oven:
            await oven.mcp()
            site.session = "after a restart"
            assert not (await oven.act("echo")).is_error and not oven.app.state.warnings
            assert "may have had some effect" in (await oven.act("hang")).text
            assert not (await oven.act("echo")).is_error


async def test_each_way_of_not_being_served_names_its_cause():
    with Site(needs_token=True) as site, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        servers = {
            "down": {"url": f"http://127.0.0.1:{closed.getsockname()[1]}/mcp"},
            "lost": {"url": f"{site.origin}/elsewhere"},
            "denied": {"url": site.url, "headers": {"Authorization": "Bearer wrong"}},
        }
        async with driving(servers) as oven:
            down, lost, denied = (server["problem"] for server in (await oven.mcp()).data)
    assert "refused the connection" in down
    assert "(HTTP 404). Check its `url`" in lost and "(HTTP 401). Check its `headers`" in denied


async def test_a_private_certificate_is_trusted_through_ssl_cert_file(tmp_path, monkeypatch):
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2"
    make += " -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out ca.pem"
    subprocess.run(make.split(), cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "ca.pem", tmp_path / "key.pem")
    with Site(tls=tls) as site:
        async with driving({"tiny": {"url": site.url}}) as oven:
            text = (await oven.mcp()).text
            assert "untrusted certificate" in text and "SSL_CERT_FILE" in text
            monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
            assert (await oven.mcp("reconnect")).data[0]["state"] == "connected"


async def test_a_proxy_that_cannot_be_used_is_named_and_loopback_needs_none(monkeypatch):
    with Site() as site:
        monkeypatch.setenv("ALL_PROXY", site.origin.replace("http", "socks"))
        servers = {"near": {"url": site.url}, "far": {"url": "https://mcp.invalid/mcp"}}
        async with driving(servers) as oven:
            near, far = (await oven.mcp()).data
    assert near["state"] == "connected" and "through the proxy" in far["problem"]


async def test_a_login_is_kept_privately_renewed_when_it_expires_and_ended(browser, home):
    with Site(needs_token=True) as site:
        servers = {"tiny": {"url": site.url}}
        async with driving(servers) as oven:
            assert "Run `oven mcp login tiny`" in (await oven.mcp()).text
            assert not site.asked  # no browser opens unbidden
            assert (await oven.mcp("login")).data[0]["state"] == "connected"
        [store] = (home / ".oven/mcp").iterdir()
        assert [stat.S_IMODE(p.stat().st_mode) for p in (store.parent, store)] == [0o700, 0o600]

        async with driving(servers) as oven:
            assert not (await oven.act("echo")).is_error
            site.access_token = "another"
            assert not (await oven.act("echo")).is_error
            assert site.grants == ["authorization_code", "refresh_token"]
            await oven.mcp("logout tiny")
            assert await oven.states() == {"tiny": "needs login"}
            assert site.refresh_token.encode() not in store.read_bytes()


async def test_a_client_that_was_registered_by_hand_logs_in_and_learns_of_a_revocation(browser):
    with Site(needs_token=True) as site:
        async with driving({"tiny": {"url": site.url, "oauth": {"clientId": "mine"}}}) as oven:
            await oven.mcp("login tiny")
            assert site.clients == ["mine"]
            site.access_token = site.refresh_token = "revoked"
            assert "needs a login" in (await oven.act("echo")).text
            assert await oven.states() == {"tiny": "needs login"}


async def test_a_server_with_a_token_in_its_entry_has_no_other_login():
    with Site() as site:
        entry = {"url": site.url, "headers": {"Authorization": "Bearer mine"}}
        async with driving({"tiny": entry}) as oven:
            with pytest.raises(CommandError, match="tiny has a login in its entry"):
                await oven.mcp("login tiny")


async def test_discovery_that_hangs_is_given_up():
    with Site(needs_token=True, stalls="well-known") as site:
        entry = {"url": site.url, "oauth": {"clientId": "mine"}, "connect_timeout": 0.2}
        async with driving({"tiny": entry}) as oven:
            assert "did not answer within 0.2 s" in (await oven.mcp()).text


@pytest.fixture
def modern_url():
    """The SDK's own server, behind a front that refuses the older protocol."""
    import uvicorn
    from mcp.server.mcpserver import MCPServer

    server = MCPServer("modern")

    @server.tool()
    def add(a: int, b: int | None = None) -> int:
        return a + (b or 0)

    app = server.streamable_http_app()

    async def front(scope, receive, send):
        if scope["type"] == "http" and b"mcp-method" not in dict(scope["headers"]):
            await send({"type": "http.response.start", "status": 400, "headers": []})
            await send({"type": "http.response.body"})
        else:
            await app(scope, receive, send)

    web = uvicorn.Server(uvicorn.Config(front, log_config=None, timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        thread = threading.Thread(target=web.run, args=[[listener]], daemon=True)
        thread.start()
        yield url
        web.should_exit = True
        thread.join()


async def test_a_server_without_a_handshake_is_served(modern_url):
    async with driving({"modern": {"url": modern_url}}) as oven:
        assert await oven.states() == {"modern": "connected"}
        assert (await oven.call(use("mcp__modern__add", a=2, b=3))).text == "5"
