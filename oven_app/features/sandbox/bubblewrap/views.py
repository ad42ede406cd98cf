"""Mount namespaces that are made once for a plan, and then entered by each of its commands.

So a command costs the same however much is hidden from it. It runs in a new user namespace, which
has no rights over the view's mounts or over other commands.
"""

import os
import select
import shutil
import weakref
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cache

import trio

from oven import ToolError
from oven_app.features.sandbox.bubblewrap.loopback import PYTHON
from oven_app.features.sandbox.bubblewrap.mounts import Mounts
from oven_app.features.sandbox.bubblewrap.namespaces import SYSTEM_PATH, Namespaces, own_identity
from oven_app.features.sandbox.plan import Confine

_KEPT = 6
_FILE_MOUNTS = os.path.join(os.path.dirname(__file__), "file_mounts.py")
_WAIT_FOR_INPUT = 'exec "$@" < "$0"'
_TELL_AND_WAIT = 'echo "ready $$"; read -r _'


class View:
    """Open descriptors keep the namespace alive, with no process that a command could end."""

    def __init__(self, process: str, mounts: Mounts, stamp: object) -> None:
        self.mounts, self._stamp = mounts, stamp
        with ExitStack() as closing:

            def hold(name: str) -> int:
                closing.callback(os.close, descriptor := os.open(f"{process}/{name}", os.O_RDONLY))
                return descriptor

            self.path, self._root = _shared(hold("ns/mnt")), hold("root")
            self._table = select.poll()
            self._table.register(hold("mountinfo"), select.POLLPRI)
            weakref.finalize(self, closing.pop_all().close)

    def settle(self) -> None:
        """Takes the mounts as they are now for the right ones."""
        self._table.poll(0)

    def is_intact(self, stamp: object) -> bool:
        """A mount goes when its file is deleted, and moves when its file or folder is renamed."""
        workspace = self.mounts.workspace
        inside = _identity(f".{workspace}", self._root)
        if self._table.poll(0) or stamp != self._stamp or inside != _identity(workspace):
            self._stamp = None
        return self._stamp is not None


Entrance = Callable[[Namespaces, View, Sequence[str], str], list[str]]


class Views:
    def __init__(self, space: Namespaces) -> None:
        self._space, self._lock = space, trio.Lock()
        # An outdated one stays a while, as a command that is starting may be about to enter it.
        self._recent: deque[View] = deque(maxlen=_KEPT)
        self._entrances: list[Entrance] | None = None  # the one that works, if any does

    async def confine(self, mounts: Mounts, stamp: object) -> Confine:
        """`stamp` is from `mounted_files`."""
        space = self._space
        async with self._lock:
            if self._entrances != []:
                view = await self._view(mounts, stamp)
            if self._entrances is None:
                self._entrances = await self._find_entrance(view)
        if not (entrances := self._entrances):
            return lambda argv, cwd: space.confine([*mounts.all_arguments, "--chdir", cwd], argv)
        return lambda argv, cwd: entrances[0](space, view, argv, cwd)

    async def _view(self, mounts: Mounts, stamp: object) -> View:
        for view in self._recent:
            if view.mounts == mounts and view.is_intact(stamp):
                return view
        view = await self._make(mounts, stamp)
        self._recent.appendleft(view)
        return view

    async def _make(self, mounts: Mounts, stamp: object) -> View:
        space, (reader, writer) = self._space, os.pipe()
        with open(reader, "rb"), open(writer, "wb", buffering=0) as release:
            argv = space.confine(mounts.arguments, ["/bin/sh", "-c", _TELL_AND_WAIT])
            argv = ["/bin/sh", "-c", _WAIT_FOR_INPUT, _shared(reader), *argv]
            async with space.spawn(argv) as process:
                said = b""
                while not (b"ready " in said and said.endswith(b"\n")):
                    if not (chunk := await process.read()):
                        raise _failure(os.fsdecode(said))
                    said += chunk
                view = View(f"{space.processes}/{int(said.split()[-1])}", mounts, stamp)
                release.write(b"\n")
                await process.wait()
        if mounts.files:
            await self._mount_files(view, mounts.files)
            view.settle()
        return view

    async def _mount_files(self, view: View, files: Sequence[tuple[str, str]]) -> None:
        listing = trio.Path(self._space.folder, "files")
        await listing.write_bytes(os.fsencode("".join(f"{a}\0{b}\0" for a, b in files)))
        arguments = [self._space.user_namespace, view.path, str(listing)]
        code, output = await self._space.run([PYTHON, "-IS", _FILE_MOUNTS, *arguments])
        if code:
            raise _failure(output)

    async def _find_entrance(self, view: View) -> list[Entrance]:
        for entrance in (_by_unshare, _by_bwrap):
            probe = entrance(self._space, view, ["true"], "/")
            if (await self._space.run(probe))[0] == 0:
                return [entrance]
        return []


def _by_unshare(space: Namespaces, view: View, argv: Sequence[str], cwd: str) -> list[str]:
    user, group = os.getuid(), os.getgid()
    identity = [f"--map-user={user}", f"--map-group={group}"] if user or group else ["-r"]
    # This locks nothing. Unlike nsenter, it does not stop or dump core along with its child.
    parent = [system_program("flock"), "--unlock", "--close", "/dev/null"]
    unshare = [system_program("unshare"), *identity, "--wd", cwd, "--"]
    return space.enter([*unshare, *argv], view.path, parent)


def _by_bwrap(space: Namespaces, view: View, argv: Sequence[str], cwd: str) -> list[str]:
    """Slower, but AppArmor may allow user namespaces to bubblewrap alone."""
    options = [*own_identity(), "--dev-bind", "/", "/", "--chdir", cwd]
    return space.enter([system_program("bwrap"), *options, "--", *argv], view.path)


@cache
def system_program(name: str) -> str:
    """It starts in the view with the shared namespaces' rights, so no command may replace it."""
    return shutil.which(name, path=SYSTEM_PATH) or f"/usr/bin/{name}"


def mounted_files(mounts: Mounts) -> object:
    """Which file is at each path that is mounted or mounted over. Blocks."""
    return [_identity(path) for path in mounts.host_paths]


def _identity(path: str, folder: int | None = None) -> tuple[int, int] | None:
    try:
        info = os.stat(path, dir_fd=folder)
    except OSError:
        return None
    return info.st_dev, info.st_ino


def _shared(descriptor: int) -> str:
    """A name by which a child can open what oven has open."""
    return f"/proc/{os.getpid()}/fd/{descriptor}"


def _failure(output: str) -> ToolError:
    return ToolError(f"The sandbox could not be set up, so nothing ran: {output.strip()[-300:]}")
