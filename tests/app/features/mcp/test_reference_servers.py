"""The protocol's reference servers. They listen on every interface, so these tests are opt-in.

docs/testing.md has the command that runs them in a private network namespace.
"""

import os
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from oven_app import Slash
from tests.app.features.mcp.support import driving, together, use
from tests.helpers import eventually

MODULES = os.environ.get("OVEN_TEST_MCP_MODULES", "")
pytestmark = [
    together,
    pytest.mark.usefixtures("project"),
    pytest.mark.skipif(not MODULES, reason="OVEN_TEST_MCP_MODULES names no node_modules folder"),
]


def program(name):
    return str(Path(MODULES, ".bin", f"mcp-server-{name}"))


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def everything(transport):
    if transport == "stdio":
        yield {"command": program("everything")}
        return
    interfaces = [name for _, name in socket.if_nameindex()]
    assert not [name for name in interfaces if name.startswith(("e", "w"))], "use a private network"
    argv, env = [program("everything"), transport], {**os.environ, "PORT": "3001"}
    with subprocess.Popen(argv, env=env, stdout=subprocess.DEVNULL) as server:
        try:
            eventually(lambda: is_listening(3001))
            kind, path = ("sse", "sse") if transport == "sse" else ("http", "mcp")
            yield {"type": kind, "url": f"http://127.0.0.1:3001/{path}"}
        finally:
            server.kill()


@pytest.mark.parametrize("transport", ["stdio", "streamableHttp", "sse"])
async def test_everything(transport):
    with everything(transport) as entry:
        async with driving({"all": entry}) as oven:
            assert "mcp__all__get-sum: " in await oven.search("sum of two numbers")
            assert "5" in (await oven.call(use("mcp__all__get-sum", a=2, b=3))).text
            logo = await oven.call(use("mcp__all__get-tiny-image"))
            # Its colour profile has a wrong checksum, in some versions at least.
            assert logo.images or "image/png left out: The image is damaged" in logo.text
            slow = use("mcp__all__trigger-long-running-operation", duration=0.2, steps=2)
            assert not (await oven.call(slow)).is_error
            assert (await oven.call(use("mcp__all__get-sum", a="two"))).is_error
            listing = (await oven.call(use("mcp__all__read_resource"))).text.splitlines()
            read = await oven.call(use("mcp__all__read_resource", uri=listing[-1].split()[0]))
            assert not read.is_error and len(read.text) > 100
            await oven.app.run(Slash("all:args-prompt", "Paris"))
            assert "Paris" in oven.requests[-1].messages[-1].text
            assert not oven.app.state.warnings


async def test_filesystem(project):
    async with driving({"fs": {"command": program("filesystem"), "args": ["."]}}) as oven:
        assert "mcp__fs__write_file: " in await oven.search("write file")
        path = str(project / "note.txt")
        await oven.call(use("mcp__fs__write_file", path=path, content="héllo"))
        assert (await oven.call(use("mcp__fs__read_text_file", path=path))).text == "héllo"
        assert (await oven.call(use("mcp__fs__list_directory", path=str(project.parent)))).is_error
        assert not oven.app.state.warnings
