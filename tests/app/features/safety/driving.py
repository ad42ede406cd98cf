"""An app whose model makes the calls that a test names, and a user who answers as told."""

import subprocess
from contextlib import asynccontextmanager
from functools import cache

import pytest

from oven import Answer
from oven.testing import ScriptedProvider, call
from oven_app import open_app
from tests.helpers import results

NO_SANDBOX = {"enabled": False}
YES, NO, ALWAYS = Answer(), Answer(allow=False), Answer(always=True)


class Driver:
    def __init__(self):
        self.app = None
        self.asked = []
        self.answer = NO
        self._calls = []
        self.provider = ScriptedProvider(lambda _: self._calls.pop() if self._calls else "Done.")

    async def respond(self, request):
        self.asked.append(request)
        return self.answer

    async def calls(self, *calls):
        """The results of calls made in one reply. `asked` holds what the user was asked."""
        self.asked, self._calls = [], [list(calls)]
        turn = await self.app.prompt("Go on.")
        assert turn.status == "completed", turn.error
        return results(self.provider.requests[-1])[-len(calls) :]

    async def call(self, name, /, **arguments):
        return (await self.calls(call(name, **arguments)))[0]

    async def bash(self, command, **arguments):
        return await self.call("bash", command=command, **arguments)

    async def fate(self, name, /, **arguments):
        result = await self.call(name, **arguments)
        return "asks" if self.asked else "denied" if result.text.startswith("Denied") else "runs"

    async def expect(self, fate, *commands, **arguments):
        fates = {text: await self.fate("bash", command=text, **arguments) for text in commands}
        assert fates == dict.fromkeys(commands, fate)


@asynccontextmanager
async def drive(**settings):
    driver = Driver()
    # Snapshots have their own tests and their own reasons to ask.
    settings = {"no_session": True, "disabled": ["undo"], **settings}
    async with open_app(provider=driver.provider, on_request=driver.respond, **settings) as app:
        driver.app = app
        yield driver


@cache
def _bubblewrap_works():
    probe = "command -v nsenter && bwrap --unshare-user --unshare-all --bind / / --proc /proc true"
    return subprocess.run(probe, shell=True, capture_output=True).returncode == 0


needs_bubblewrap = pytest.mark.skipif(not _bubblewrap_works(), reason="bubblewrap does not work")
