"""The back end for macOS, with a `sandbox-exec` that notes its profile and confines nothing."""

import os
import re
import socket
import subprocess
import sys
from importlib import import_module

import pytest

from oven_app import Slash
from oven_app.features.sandbox import seatbelt
from oven_app.features.sandbox.seatbelt import loopback
from tests.helpers import make_repository, until, write

from .driving import drive

confining = import_module("oven_app.features.sandbox.confining")  # the package has a lazy one
PYTHON = os.path.realpath(sys.executable)
SANDBOX_EXEC = """#!/bin/sh
printf %s "$2" > "$0.profile"
shift 2
while [ "$1" != -- ]; do case $1 in -DP*=/*) shift ;; *) exit 64 ;; esac; done
shift
exec "$@"
"""
GET = f"{PYTHON} -Ic 'import sys, urllib.request as r; print(r.urlopen(sys.argv[1]).status)'"
# Linux's tables, in the forms of macOS's lsof and netstat.
TABLES = """
import contextlib, glob, os, sys
rows = [row.split() for row in open("/proc/net/tcp")]
ports = {f"socket:[{row[9]}]": int(row[1][-4:], 16) for row in rows if row[3] == "0A"}
if sys.argv[1] == "netstat":
    for port in ports.values():
        print(f"tcp4       0      0  127.0.0.1.{port}    *.*     LISTEN")
for link in glob.glob("/proc/[0-9]*/fd/*") if sys.argv[1] == "lsof" else ():
    with contextlib.suppress(OSError, KeyError):
        name = os.readlink(link)
        print(f"p{link.split('/')[2]}\\nf3\\ntIPv4\\nd{name}\\nn127.0.0.1:{ports[name]}")
"""


@pytest.fixture
def stand_in(project, tmp_path, monkeypatch):
    program = write(tmp_path / "sandbox-exec", SANDBOX_EXEC)
    program.chmod(0o755)
    monkeypatch.setattr(seatbelt, "SANDBOX_EXEC", str(program))
    monkeypatch.setattr(confining, "open_backend", lambda *_: seatbelt.open_seatbelt())
    for name in ("lsof", "netstat"):
        monkeypatch.setattr(loopback, name.upper(), (PYTHON, "-ISc", TABLES, name))
    return program


@pytest.fixture
def open_ports(stand_in, monkeypatch):
    """Skips the trial. Tells the ports that the latest command's profile opened."""

    async def passes(*_):
        pass

    monkeypatch.setattr(confining, "probe", passes)
    profile = stand_in.with_suffix(".profile")
    return lambda: set(map(int, re.findall(r'remote tcp "localhost:(\d+)"', profile.read_text())))


@pytest.mark.parametrize(
    ("script", "fault"),
    [
        (SANDBOX_EXEC, "wrote outside its workspace and changed a protected file and read a"),
        ("#!/bin/sh\necho 'sandbox-exec: unbound variable'; exit 65", "unbound variable"),
        (None, "This macOS has no"),
    ],
)
async def test_it_is_not_used_unless_it_passes_the_trial(stand_in, script, fault):
    stand_in.write_text(script) if script else stand_in.unlink()
    async with drive() as oven:
        await oven.expect("asks", "touch x")
        assert fault in (await oven.app.send(Slash("doctor"))).text


async def test_commands_run_end_and_leave_nothing_behind(open_ports, project, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "hunter2-hunter2")
    async with drive() as oven:
        result = await oven.bash(
            "pwd; echo $(env | grep -c hunter2) $TMPDIR $(mktemp -dt a); exit 3"
        )
        folder, token, temporary, made = result.text.split()[:4]
        assert (folder, token, result.details["exit_code"]) == (str(project), "0", 3)
        assert made.startswith(f"{temporary}/a.") and os.path.isdir(made) and not oven.asked
        assert (await oven.bash("mktemp here.XXXX")).text.startswith("here.")
        await oven.bash("echo $$ > pid; exec sleep 60", background=True)
        await oven.bash("until [ -s pid ]; do sleep 0.05; done")
        assert "untried on macOS" in (await oven.app.send(Slash("doctor"))).text
    assert not os.path.exists(temporary)
    with pytest.raises(ProcessLookupError):
        os.kill(int((project / "pid").read_text()), 0)


async def test_what_it_cannot_do_asks_or_is_refused(open_ports, project):
    write(project / "file", "")
    make_repository(project)
    async with drive(disabled=[]) as oven:
        await oven.expect("runs", "git status")
        await oven.expect("asks", "git commit --allow-empty -m x")
        result = await oven.bash("touch ran", baseline=True)
        assert "not available here" in result.text and not (project / "ran").exists()
        result = await oven.bash("echo 'touch: /tmp/x: Operation not permitted'; false")
        assert "only in the workspace and $TMPDIR" in result.text


async def test_settings_reach_programs_without_their_logins(open_ports, home):
    write(home / ".npmrc", "fund=false\n//registry.test/:_authToken=hunter2\n")
    async with drive() as oven:
        text = (await oven.bash('cat "$npm_config_userconfig"')).text
    assert "fund=false" in text and "hunter2" not in text


async def test_each_command_has_a_proxy_port_that_closes_with_it(open_ports):
    async with drive(deny=["network(site.test)"]) as oven:
        result = await oven.bash(f"echo $https_proxy; {GET} http://site.test/")
        (port,) = open_ports()
        assert result.text.startswith(f"http://127.0.0.1:{port}\n")
        assert "refused the connection to site.test:80" in result.text
        await oven.bash("true")
        assert port not in loopback.SharedLoopback("").listening(outside=True)


async def test_the_users_servers_are_closed_unless_a_rule_names_them(open_ports):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        server.setblocking(False)
        async with drive() as oven:
            result = await oven.bash(f"{GET} http://localhost:{port}/")
            assert f"network(localhost:{port})" in result.text and port not in open_ports()
            with pytest.raises(BlockingIOError):
                server.accept()
        async with drive(allow=[f"network(localhost:{port})"]) as oven:
            await oven.bash("touch x")
            assert port in open_ports()


async def test_a_jobs_port_is_shown_and_open_to_later_commands(open_ports):
    async with drive() as oven:
        await oven.bash(f"{PYTHON} -Ium http.server -b 127.0.0.1 0", background=True)
        url = (await until(oven.app, lambda state: state.status.get("sandbox"))).status["sandbox"]
        assert (await oven.bash(f"{GET} {url}")).text.startswith("200")
        assert int(url.rpartition(":")[2]) in open_ports() and len(open_ports()) == 2


def test_a_port_that_another_program_also_has_is_not_the_commands(monkeypatch):
    with subprocess.Popen(["/bin/cat"], stdin=subprocess.PIPE, env={"MARK": "of-this-test"}) as own:
        lsof = f"p{own.pid}\nf3\ntIPv6\nd0x1\nn*:3000\nf4\ntIPv6\nd0x2\nn[::1]:5432\n"
        lsof += "p1\nf3\ntIPv4\nd0x3\nn*:8000\n"
        rows = ["tcp46 0 0 *.3000", "tcp6 0 0 ::1.5432", "tcp4 0 0 *.5432", "tcp4 0 0 *.8000"]
        netstat = "".join(f"{row}   *.*   LISTEN\n" for row in rows)
        monkeypatch.setattr(loopback, "LSOF", ("/bin/echo", lsof))
        monkeypatch.setattr(loopback, "NETSTAT", ("/bin/echo", netstat))
        assert loopback.SharedLoopback("MARK=of-this-test").listening() == {3000: "::1"}
        monkeypatch.setattr(loopback, "NETSTAT", ("/missing",))
        assert loopback.SharedLoopback("MARK=of-this-test").listening() == {}
