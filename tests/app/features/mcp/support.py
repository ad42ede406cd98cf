"""Entries for the tiny server, and a model that makes the calls it is given."""

import json
import sys
from contextlib import asynccontextmanager

import pytest

from oven.testing import ScriptedProvider, call
from oven_app import Slash, open_app
from tests.app.features.mcp import tiny
from tests.helpers import results

# One worker for all, so that the SDK is imported once.
together = pytest.mark.xdist_group("mcp")


def tiny_entry(**options):
    return {"command": sys.executable, "args": ["-S", tiny.__file__, json.dumps(options)]}


def use(name, /, **arguments):
    return call("tool_call", name=name, arguments=arguments)


class Driver:
    def __init__(self):
        self.app, self._next = None, []
        self.provider = ScriptedProvider(lambda _: self._next.pop() if self._next else "done")
        self.requests = self.provider.requests

    async def run(self, tool_call):
        self._next = [tool_call]
        self.turn = await self.app.prompt("go")

    async def call(self, tool_call):
        await self.run(tool_call)
        assert self.turn.status == "completed", self.turn.error
        return results(self.requests[-1])[-1]

    async def act(self, do, server="tiny", **arguments):
        return await self.call(use(f"mcp__{server}__act", do=do, **arguments))

    async def search(self, query):
        return (await self.call(call("tool_search", query=query))).text

    async def mcp(self, arguments=""):
        return await self.app.send(Slash("mcp", arguments))

    async def states(self):
        return {server["name"]: server["state"] for server in (await self.mcp()).data}

    def declared(self):
        return [spec.name for spec in self.requests[-1].tools if spec.name.startswith("mcp__")]


@asynccontextmanager
async def driving(servers=None, **options):
    driver = Driver()
    options = {"mode": "auto", "mcp_servers": servers, **options}
    async with open_app(provider=driver.provider, **options) as driver.app:
        yield driver
