"""oven on a Python that says it is on macOS, and lacks the names that only Linux has."""

import subprocess
import sys

import pytest

AS_MACOS = """
import importlib, os, pkgutil, select, socket, sys
import trio  # it has chosen epoll by now
for module, names in {
    os: "O_PATH O_TMPFILE O_NOATIME O_DIRECT pidfd_open waitid pipe2 listxattr getxattr setxattr "
        "sched_getaffinity memfd_create eventfd copy_file_range fdatasync posix_fadvise splice",
    socket: "SO_PEERCRED SOCK_CLOEXEC SOCK_NONBLOCK MSG_CMSG_CLOEXEC TCP_KEEPIDLE",
}.items():
    for name in names.split():
        vars(module).pop(name, None)
import httpx, prompt_toolkit, sysconfig
sysconfig.get_config_vars()  # it would look for the build of another system
sys.platform = "darwin"
for package in ("oven", "oven_app", "oven_tui"):
    for found in pkgutil.walk_packages(importlib.import_module(package).__path__, f"{package}."):
        # Three programs, and a module that needs an extra.
        if not found.name.endswith(("__main__", "make_sockets", "file_mounts", "cluster")):
            importlib.import_module(found.name)

from oven.testing import ScriptedProvider, call
from oven_app import Slash, open_app

async def main():
    steps = [call("file_write", path="a", content="1"), call("bash", command="cp a b"), "Done."]
    async def agree(request):
        print("asked about", request.tool)
        return True
    async with open_app(provider=ScriptedProvider(steps), on_request=agree) as app:
        print((await app.prompt("Go.")).status, *sorted(os.listdir()))
        print((await app.send(Slash("doctor"))).text)
trio.run(main)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it pretends only on Linux")
def test_every_module_loads_and_a_turn_works(project):
    ran = subprocess.run([sys.executable, "-c", AS_MACOS], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    assert ran.stdout.startswith("asked about bash\ncompleted a b\n")
    assert "This macOS has no /usr/bin/sandbox-exec" in ran.stdout
