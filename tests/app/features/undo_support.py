"""A project, a model that runs what it is told, and a way to compare trees exactly."""

import os
import stat
from contextlib import asynccontextmanager

from oven.testing import ScriptedProvider, call
from oven_app import Slash, open_app


def tree(root):
    """Every path but git's own, with its kind, permissions and bytes."""
    found = {}
    for folder, folders, files in os.walk(root):
        folders[:] = [name for name in folders if name != ".git"]
        for name in folders + files:
            path = os.path.join(folder, name)
            mode, content = os.lstat(path).st_mode, None
            if stat.S_ISLNK(mode):
                content = os.readlink(path)
            elif stat.S_ISREG(mode):
                with open(path, "rb") as file:
                    content = file.read()
            found[os.path.relpath(path, root)] = (mode, content)
    return found


def sh(command, **arguments):
    return call("bash", command=command, **arguments)


class Driver:
    def __init__(self):
        self.lines = []
        self.provider = ScriptedProvider(iter(lambda: self.lines.pop(0), None))
        self.app = None

    async def turn(self, *steps, prompt="go"):
        """A step that is text is a command."""
        self.lines[:] = [*(sh(step) if isinstance(step, str) else step for step in steps), "done"]
        result = await self.app.prompt(prompt)
        assert result.status == "completed", result.error
        return result

    async def slash(self, line):
        name, _, arguments = line.partition(" ")
        return await self.app.send(Slash(name, arguments))


@asynccontextmanager
async def driving(**options):
    driver = Driver()
    async with open_app(provider=driver.provider, **{"mode": "auto"} | options) as driver.app:
        yield driver
