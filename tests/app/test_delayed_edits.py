"""An edit that is held up between its read and its write, as when oven is suspended."""

import os
import subprocess
from functools import partial

import pytest

from oven.host import ExecHost, HostWrapper, LocalHost
from oven.testing import ScriptedProvider, call
from oven_app import Undo, open_app
from tests.helpers import write


def edit(path):
    return {"path": path, "old_string": "old", "new_string": "new"}


def patch(*lines):
    return call("apply_patch", input="\n".join(["*** Begin Patch", *lines, "*** End Patch"]))


UPDATE_A = ("*** Update File: a", "@@", "-old", "+new")


@pytest.mark.parametrize(
    ("asked", "before_writing", "saved"),
    [
        (call("file_edit", **edit("a")), "a", ["a"]),
        (call("file_edit", **edit("linked")), "linked", ["linked"]),
        (call("file_write", path="new", content="mine"), "new", ["new"]),
        (call("file_edit", edits=[edit("a"), edit("b")]), "b", ["b"]),
        (call("file_edit", edits=[edit("a"), edit("b")]), "b", ["a", "b"]),
        (patch(*UPDATE_A, "*** Add File: new", "+mine"), "new", ["new"]),
        (patch(*UPDATE_A, "*** Delete File: b"), "a", ["b"]),
        (patch(*UPDATE_A[:1], "*** Move to: new", *UPDATE_A[1:]), "new", ["a"]),
    ],
)
@pytest.mark.parametrize("is_local", [True, False])
async def test_a_delayed_edit_spares_what_others_saved(
    project, asked, before_writing, saved, is_local
):
    class Delayed(HostWrapper):
        async def write(self, path, data):
            if path == str(project / before_writing):
                for name in saved:
                    write(project / name, "theirs\n")
            await self.inner.write(path, data)

    files = dict.fromkeys(["a", "b", "linked"], "old\n")
    for name, text in files.items():
        write(project / name, text)
    os.link(project / "linked", project.parent / "other name")
    provider = ScriptedProvider([asked, "done"], model="gpt-5.5")
    run = partial(subprocess.run, shell=True, capture_output=True)
    host = Delayed(LocalHost() if is_local else ExecHost(run))
    async with open_app(provider=provider, host=host, mode="auto") as app:
        await app.prompt("go")
        if is_local:
            assert before_writing not in (await app.send(Undo(preview=True))).data["uncertain"]
    assert "Someone else changed" in provider.requests[-1].messages[-1].text
    left = {path.name: path.read_text() for path in project.iterdir()}
    assert left == files | dict.fromkeys(saved, "theirs\n")


async def test_a_distant_edit_that_loses_a_race_is_made_on_the_winners_version(project):
    class Overtaken(HostWrapper):
        async def write(self, path, data):
            write(project / "a", "old\ntheirs\n")
            await self.inner.write(path, data)

    write(project / "a", "old\n")
    provider = ScriptedProvider([call("file_edit", **edit("a")), "done"])
    host = Overtaken(ExecHost(partial(subprocess.run, shell=True, capture_output=True)))
    async with open_app(provider=provider, host=host, mode="auto") as app:
        await app.prompt("go")
    assert provider.requests[-1].messages[-1].text.startswith("Edited a (+1 -1)")
    assert (project / "a").read_text() == "new\ntheirs\n"
