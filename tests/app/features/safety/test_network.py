"""Confined commands and the proxy. Names are scripted, and every server is the test's own."""

import base64
import os
import re
import socket
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trio

from oven import Answer
from oven.testing import ScriptedProvider, call
from oven_app import Respond, SetMode, Slash, open_app
from oven_app.features.sandbox.bubblewrap import loopback
from tests.helpers import results, until, write

from .driving import ALWAYS, YES, drive, needs_bubblewrap

pytestmark = needs_bubblewrap
PYTHON = os.path.realpath(sys.executable)
SESSION = Answer(session=True)
# Through a tunnel if the URL is followed by `-p`. Tries twice, as package managers do.
GET = """
import http.client, os, sys, urllib.parse
url, proxy = (urllib.parse.urlsplit(u) for u in (sys.argv[1], os.environ["https_proxy"]))
for last in (False, True):
    link = http.client.HTTPConnection(proxy.hostname, proxy.port)
    if "-p" in sys.argv:
        link.set_tunnel(url.hostname, url.port)
    try:
        link.request("POST", url.path if "-p" in sys.argv else sys.argv[1], b"sent")
        answer = link.getresponse()
        assert answer.status == 200, answer.status
        sys.exit(print(answer.read().decode()))
    except (OSError, AssertionError) as error:
        last and sys.exit(f"failed: {error}")
"""


class Names:
    """Leads the test's names to this machine, and knows no other."""

    def __init__(self):
        self.asked = []

    async def getaddrinfo(self, host, port, *_):
        self.asked.append(name := host.decode())
        if name != "localhost" and not name.startswith("site."):
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", ("127.0.0.1", port))]


@pytest.fixture
async def names():
    trio.socket.set_custom_hostname_resolver(names := Names())
    return names


@pytest.fixture
def site(project, names):
    """A web server, which can also play the user's proxy."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.seen.append((self.requestline, self.headers))
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"got " + body)

        def do_GET(self):
            self.do_POST()

        def do_CONNECT(self):
            server.seen.append((self.requestline, self.headers))
            self.send_response(200)
            self.end_headers()
            self.handle_one_request()

        def log_message(self, *_):
            pass

    write(project / "get.py", GET)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.port = [], server.server_port
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def get(site, host="site.test", how="-p"):
    return f"{PYTHON} -IS get.py http://{host}:{site.port}/page {how}"


@pytest.mark.parametrize("how", ["-p", ""])
async def test_a_yes_lasts_for_the_command_and_so_does_a_no(site, names, how):
    async with drive() as oven:
        result = await oven.bash(get(site, how=how))
        assert f"refused the connection to site.test:{site.port}. The user said no" in result.text
        assert len(oven.asked) == 1 and not names.asked and not site.seen
        oven.answer = YES
        for _ in range(2):
            result = await oven.bash(f"{get(site, how=how)} & {get(site, how=how)}; wait")
            assert result.text.count("got sent") == 2
            assert [(r.tool, r.rule, r.session) for r in oven.asked] == [
                ("network", "network(site.test)", True)
            ]
    assert names.asked == ["site.test"] * 4  # once for each connection
    assert site.seen[0][0] == "POST /page HTTP/1.1"


async def test_answers_for_the_session_and_for_always_also_cover_web_fetch(site):
    url = f"http://site.test:{site.port}/"
    async with drive() as oven:
        oven.answer = SESSION
        await oven.expect("asks", get(site))
        await oven.expect("runs", get(site))
        assert await oven.fate("web_fetch", url=url) == "runs"
        await oven.app.send(Slash("new"))
        assert await oven.fate("web_fetch", url=url) == "asks"
        await oven.expect("runs", get(site))
    async with drive() as oven:
        oven.answer = ALWAYS
        await oven.expect("asks", get(site))
    async with drive() as oven:
        assert (await oven.bash(get(site))).text == "got sent"
        assert "network(site.test)" in (await oven.app.send(Slash("permissions"))).text


async def test_web_fetch_dials_the_address_that_was_judged(site, names):
    async with drive(allow=["network(site.test)", "network(lost.test)"]) as oven:
        await oven.call("web_fetch", url=f"http://site.test:{site.port}/")
        assert "unknown host" in (await oven.call("web_fetch", url="http://lost.test/")).text
    assert [name for name in names.asked if name.endswith(".test")] == ["site.test", "lost.test"]
    assert site.seen[0][1]["host"] == f"site.test:{site.port}"


async def test_a_yes_to_a_name_does_not_let_web_fetch_reach_this_machine_unasked(site, names):
    async with drive() as oven:
        oven.answer = SESSION
        await oven.call("web_fetch", url=f"http://site.example:{site.port}/")
    assert ["this machine" in request.reason for request in oven.asked] == [False, True]
    assert names.asked.count("site.example") == 1 and len(site.seen) == 1


async def test_deny_and_ask_rules_win_and_a_web_fetch_rule_opens_nothing_for_commands(site):
    rules = {"deny": ["network(site.lan)"], "ask": ["network(site.corp)"]}
    allow = ["network(site.lan)", "network(site.corp)", "web_fetch(site.test)"]
    async with drive(allow=allow, **rules) as oven:
        oven.answer = ALWAYS
        assert "network(site.lan) denies" in (await oven.bash(get(site, "site.lan"))).text
        assert await oven.fate("web_fetch", url=f"http://site.lan:{site.port}") == "denied"
        assert not site.seen
        assert (await oven.bash(get(site, "site.corp"))).text == "got sent"
        assert [(request.rule, request.session) for request in oven.asked] == [("", False)]
        assert await oven.fate("web_fetch", url=f"http://site.test:{site.port}") == "runs"
        await oven.expect("asks", get(site))
        await oven.app.send(SetMode("auto"))
        await oven.bash("true")
        assert "network(site.lan) does not hold" in oven.app.state.warnings[-1]


async def test_a_public_name_that_leads_here_needs_its_own_rule(site):
    own = f"network(site.example:{site.port})"
    async with drive(allow=["network(*)", "network(site.example)"]) as oven:
        assert (await oven.bash(get(site, "site.example"))).is_error
        assert oven.asked[0].rule == own and "this machine" in oven.asked[0].reason
        await oven.call("web_fetch", url=f"http://site.example:{site.port}")
        assert oven.asked[0].rule == own and not site.seen
        await oven.app.send(Slash("permissions", f"allow {own}"))
        assert (await oven.bash(get(site, "site.example"))).text == "got sent"
        await oven.app.send(SetMode("ask"))
        assert (await oven.bash(get(site, "site.example"))).is_error
        assert "read-only" in oven.asked[0].reason and not oven.asked[0].rule


async def test_with_nobody_to_ask_the_result_names_the_host_and_the_flag(site):
    steps = [call("bash", command=get(site, "files.pythonhosted.org"))]
    steps += [call("bash", command=get(site), background=True)]
    provider = ScriptedProvider([*steps, call("job", name="bash-1", action="await"), "Done."])
    async with open_app(provider=provider, no_session=True, disabled=["undo"]) as app:
        turn = await app.prompt("Go.")
    first, *rest = results(provider.requests[-1])
    assert "files.pythonhosted.org" in first.text and "--allow 'network(pypi.org)'" in first.text
    assert "--allow 'network(site.test)'" in "".join(result.text for result in rest)
    assert [denial.tool for denial in turn.denials] == ["network"] * 2


async def test_a_subagent_has_the_rules_but_cannot_ask(site):
    command = f"{get(site)}; {get(site, 'site.lan')}"
    task = call("task", description="Fetch", prompt="Fetch.")
    provider = ScriptedProvider([task, call("bash", command=command), "Fetched.", "Done."])
    settings = {"allow": ["network(site.test)"], "on_request": lambda _: True}
    async with open_app(provider=provider, disabled=["undo"], **settings) as app:
        await app.prompt("Go.")
    (result,) = results(provider.requests[2])
    assert "got sent" in result.text and "--allow 'network(site.lan)'" in result.text


async def test_a_job_asks_between_turns_and_its_end_withdraws_the_question(site):
    start = call("bash", command=get(site), background=True)
    provider = ScriptedProvider([start, "Started."] * 2)
    async with open_app(provider=provider, attended=True, disabled=["undo"]) as app:
        await app.prompt("Go.")
        await until(app, lambda state: state.request)
        await app.send(Slash("jobs", "stop all"))
        await until(app, lambda state: not state.request)
        await app.prompt("Again.")
        await app.send(Respond((await until(app, lambda state: state.request)).request.id))
        await until(app, lambda state: not state.status.get("jobs"))
    assert len(site.seen) == 1


async def test_the_time_that_the_user_takes_is_not_the_commands(site, mock_clock):
    async def respond(_):
        for _ in range(4_000):  # in steps that do not pass for a suspension
            mock_clock.jump(0.05)
            await trio.lowlevel.checkpoint()
        return True

    mock_clock.rate = 1
    provider = ScriptedProvider([call("bash", command=get(site), timeout=30), "Done."])
    async with open_app(provider=provider, on_request=respond, disabled=["undo"]) as app:
        await app.prompt("Go.")
    assert results(provider.requests[-1])[0].text == "got sent"


async def test_connections_go_on_through_the_users_proxy(site, monkeypatch):
    for name in ("HTTPS_PROXY", "HTTP_PROXY"):
        monkeypatch.setenv(name, f"http://me:hunter2@127.0.0.1:{site.port}")
    monkeypatch.setenv("NO_PROXY", "site.test")
    async with drive(allow=["network(*)", "network(site.test)"]) as oven:
        await oven.expect("asks", get(site, "wiki.corp"))
        for command in (get(site, "far.example"), get(site, "far.example", ""), get(site)):
            assert (await oven.bash(command)).text == "got sent"
        assert "hunter2" not in (await oven.bash("env")).text
    far, login = f"far.example:{site.port}", f"Basic {base64.b64encode(b'me:hunter2').decode()}"
    assert [(line[:-9], headers["proxy-authorization"]) for line, headers in site.seen] == [
        (f"CONNECT {far}", login),
        ("POST /page", None),
        (f"POST http://{far}/page", login),
        ("POST /page", None),
    ]


async def test_a_host_that_cannot_be_reached_is_named(site):
    async with drive(allow=["network(gone.test)"]) as oven:
        result = await oven.bash(get(site, "gone.test"))
        assert f"could not reach gone.test:{site.port}: its name was not found" in result.text
        for odd in ("0x7f.1", "2130706433", "a*b"):
            assert "400" in (await oven.bash(get(site, odd))).text and not oven.asked


async def test_a_proxy_that_cannot_start_is_reported_and_commands_still_run(project, monkeypatch):
    monkeypatch.setattr(loopback, "_SCRIPT", str(project / "missing.py"))
    async with drive() as oven:
        assert (await oven.bash("echo fine$https_proxy")).text == "fine"
        assert "proxy for sandboxed commands failed" in oven.app.state.warnings[0]


async def test_only_a_real_lack_of_a_route_is_blamed(site):
    connect = f"{PYTHON} -ISc \"import socket; socket.create_connection(('%s', %d))\""
    innocent = [f"{PYTHON} -ISc 'import missing'", f"{PYTHON} -ISc 'open(\"missing\")'"]
    innocent += ["echo 'network is unreachable, ENOTFOUND'; false", connect % ("127.0.0.1", 9)]
    async with drive() as oven:
        # An address for documentation. The sandbox has no interface, so no packet is made.
        assert "only through $HTTPS_PROXY" in (await oven.bash(connect % ("192.0.2.1", 80))).text
        for command in innocent:
            result = await oven.bash(command)
            assert result.is_error and "sandbox" not in result.text


async def test_the_users_localhost_is_reached_only_by_a_rule_with_its_port(site):
    url, rule = f"http://localhost:{site.port}", f"network(localhost:{site.port})"
    command = f"{PYTHON} -ISc 'import urllib.request as r; print(r.urlopen(\"{url}\").read())'"
    async with drive(allow=["network(*)"]) as oven:
        assert rule in (await oven.bash(command)).text
        assert (await oven.bash(get(site, "localhost"))).is_error and not site.seen
        await oven.app.send(Slash("permissions", f"allow {rule}"))
        assert (await oven.bash(command)).text == "b'got '"
        await oven.app.send(SetMode("ask"))
        assert (await oven.bash(command)).is_error


async def test_a_jobs_port_opens_on_the_users_loopback_until_the_job_ends(project):
    write(project / "index.html", "hello")
    async with drive() as oven:
        await oven.bash(f"{PYTHON} -Im http.server 6543", background=True)
        url = (await until(oven.app, lambda state: state.status.get("sandbox"))).status["sandbox"]
        port = int(re.fullmatch(r"http://127\.0\.0\.1:(\d+)", url)[1])
        assert port != 6543  # no development server's port
        for _ in range(20):  # more than one batch of sockets
            async with await trio.open_tcp_stream("127.0.0.1", port) as browser:
                await browser.send_all(b"GET / HTTP/1.0\r\n\r\n")
                assert b"".join([chunk async for chunk in browser]).endswith(b"hello")
        with pytest.raises(OSError, match="attempts to connect"):
            await trio.open_tcp_stream("127.0.0.2", port)
        await oven.app.send(Slash("jobs", "stop all"))
        await until(oven.app, lambda state: not state.status.get("sandbox"))
        with pytest.raises(OSError, match="attempts to connect"):
            await trio.open_tcp_stream("127.0.0.1", port)
