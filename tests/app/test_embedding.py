"""Runs as a process of its own, as an audit hook cannot be removed."""

import os
import subprocess
import sys
from pathlib import Path
from typing import Literal

import trio

import oven
from oven.testing import MemoryHost, ScriptedProvider, call
from oven_app import open_app
from oven_app.sessions.memory import MemoryStore

REPOSITORY = Path(oven.__file__).parents[1]
CODE = (sys.prefix, sys.base_prefix, str(REPOSITORY / "oven"))
FORBIDDEN = ("open", "os.", "subprocess.", "socket.", "shutil.", "tempfile.", "glob.")


def cut_off_the_world(attempts):
    """All fails but importing code and looking in the home folder. Attempts are noted too."""
    home = os.environ["HOME"]

    def refuse(what, *arguments):
        frame = sys._getframe()
        while frame and not frame.f_code.co_filename.startswith("<frozen importlib"):
            frame = frame.f_back
        path = str(arguments[0]) if arguments else what
        locates_python = what == "lstat" and sys.prefix.startswith(path)
        looks = what in ("stat", "lstat", "os.listdir")
        elsewhere = (*sys.path, "/etc/claude-code")  # an administrator's rules hold for any host
        finds_own = looks and (path.startswith(home) or home.startswith(path) or path in elsewhere)
        if not (frame or path.startswith(CODE) or locates_python or finds_own):
            attempts.append((what, arguments))
            raise PermissionError(f"{what} is cut off")

    def guarded(function):
        def call_if_allowed(*arguments, **options):
            refuse(function.__name__, *arguments)
            return function(*arguments, **options)

        return call_if_allowed

    for name in ("stat", "lstat", "access", "readlink"):  # these raise no audit event
        setattr(os, name, guarded(getattr(os, name)))
    sys.addaudithook(lambda event, details: event.startswith(FORBIDDEN) and refuse(event, *details))


async def converse():
    attempts = []
    host = MemoryHost(
        {"/w/a.txt": "old\n", "/w/AGENTS.md": "Be brief."}, commands={"make": "built"}
    )
    calls = [
        call("file_read", path="a.txt"),
        call("file_edit", path="a.txt", old_string="old", new_string="new"),
        call("bash", command="make"),
    ]
    provider, store = ScriptedProvider([*calls, "done"]), MemoryStore()
    cut_off_the_world(attempts)

    parts = {"host": host, "store": store, "provider": provider}
    async with open_app(cwd="/w", on_request=lambda request: True, **parts) as app:
        result = await app.prompt("go")

    assert not attempts and len(app.state.warnings) == 1, (attempts, app.state.warnings)
    assert (result.status, result.text) == ("completed", "done")
    assert host.files["/w/a.txt"] == b"new\n" and "make" in host.ran
    assert "Be brief." in provider.requests[0].system
    assert [session.title for session in store.list()] == ["go"]
    probes = (lambda: open("x"), lambda: os.stat("x"), lambda: subprocess.run("true"))  # noqa: SIM115
    for probe in probes:
        try:
            probe()
        except PermissionError:
            continue
        raise AssertionError("the world was not cut off")


def test_an_app_in_memory_only_looks_in_its_home_and_needs_no_process_or_socket(project):
    run = subprocess.run([sys.executable, __file__], capture_output=True, text=True, timeout=120)
    assert (run.returncode, run.stderr) == (0, "")


if __name__ == "__main__":
    trio.run(converse)


async def test_a_typed_answer_keeps_its_values(project):
    provider = ScriptedProvider([f'["MW", "007", {10**30 + 1}, null]'])
    async with open_app(provider=provider) as app:
        result = await app.prompt("go", output=tuple[Literal["mW", "MW"], str, int, str | None])
    assert result.output == ("MW", "007", 10**30 + 1, None)
