"""What all confined commands of an app share: a network, a process table, /tmp and caches.

An idle process keeps the namespaces open. A command joins them with nsenter, along with a view
that sets what it may read and write. Each has its own user namespace, so none can reach the files
of another, or of the idle process, through /proc.
"""

import os
import re
import shutil
import signal
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import NamedTuple

from oven.host import Host, Process
from oven.host.programs import search_path
from oven.timeouts import Timeout
from oven_app.features.sandbox.bubblewrap.loopback import PrivateLoopback
from oven_app.features.sandbox.plan import MASK_TEXT, NoSandbox

START_SECONDS = 30
SYSTEM_PATH = "/usr/bin:/bin:/run/current-system/sw/bin"
# As process 1 it cannot be killed from inside, and by ignoring SIGCHLD it reaps every orphan.
_HOLDER = "trap '' CHLD; echo ready; exec sleep 2147483647"
# Run in the cache's own folder, since mount options cannot hold every path.
MOUNT_OVERLAY = "-n -t overlay -o userxattr,lowerdir=real,upperdir=changes,workdir=work oven"
_OVERLAY = f"""for cache; do cd "$cache" && mount {MOUNT_OVERLAY} view &&
echo "mounted $cache"; done"""
_REFRESH = 'for cache; do mount -n --options-mode ignore -o remount "$cache/view"; done'


class Cache(NamedTuple):
    variable: str  # the environment variable that moves it, if any
    default: str  # under the home folder, unless it is absolute
    works_empty: bool = True


CACHES = (
    Cache("XDG_CACHE_HOME", ".cache"),
    Cache("UV_CACHE_DIR", ""),
    Cache("npm_config_cache", ".npm"),
    Cache("YARN_GLOBAL_FOLDER", ".yarn/berry"),
    Cache("", "/usr/local/share/.cache/yarn"),  # Yarn 1's for root, as in a container
    Cache("PNPM_HOME", ".local/share/pnpm", works_empty=False),
    Cache("CARGO_HOME", ".cargo", works_empty=False),
    Cache("RUSTUP_HOME", ".rustup", works_empty=False),
    Cache("GOMODCACHE", "go/pkg/mod", works_empty=False),
    Cache("GRADLE_USER_HOME", ".gradle", works_empty=False),
    Cache("", ".m2/repository", works_empty=False),
)


class Namespaces:
    loopback: PrivateLoopback  # once they are open

    def __init__(self, host: Host, workspace: str, folder: str) -> None:
        self._host, self.folder = host, folder
        self.temporary, self.mask = f"{folder}/tmp", f"{folder}/mask"
        self.cache_views: dict[str, str] = {}  # the writable overlay of each real cache
        # uv cannot link from a cache on another mount, and would warn of it at each install.
        self.cache_variables = {"UV_LINK_MODE": host.environ.get("UV_LINK_MODE", "copy")}
        self._path = search_path(host.environ, workspace)
        self._bwrap = self._nsenter = self._env = self._pid = ""
        self._caches: dict[str, Cache] = {}

    def prepare(self) -> None:
        """Finds the programs, and makes the folders that commands share. Blocks."""
        self._bwrap = shutil.which("bwrap", path=self._path) or ""
        self._nsenter = shutil.which("nsenter", path=self._path) or ""
        if not (self._bwrap and self._nsenter):
            raise NoSandbox(f"{'nsenter' if self._bwrap else 'bwrap'} was not found.")
        os.mkdir(self.temporary)
        with open(self.mask, "w") as file:
            file.write(MASK_TEXT)
        for cache in CACHES:
            home = self._host.environ.get("HOME", "")
            default = cache.default and os.path.join(home, cache.default)
            real = self._host.environ.get(cache.variable) or default
            if real.startswith("/") and os.path.isdir(real):
                folder = f"{self.folder}/cache{len(self._caches)}"
                for name in ("changes", "work", "view"):
                    os.makedirs(f"{folder}/{name}")
                os.symlink(os.path.realpath(real), f"{folder}/real")
                self._caches[folder] = cache
            elif real:
                self._move_to_temporary(cache)

    def _move_to_temporary(self, cache: Cache) -> None:
        if cache.variable:
            self.cache_variables[cache.variable] = f"{self.temporary}/.caches/{cache.variable}"

    @asynccontextmanager
    async def held_open(self) -> AsyncIterator[Process]:
        """Yields the idle process. Leaving ends every process in the namespaces."""
        # As anyone but root, bubblewrap would nest a second user namespace that owns nothing.
        argv = [self._bwrap, "--unshare-user", "--uid", "0", "--gid", "0", "--unshare-net"]
        argv += ["--unshare-pid", "--as-pid-1", "--unshare-ipc", "--die-with-parent"]
        argv += ["--bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--cap-drop", "ALL"]
        argv += ["--info-fd", "3", "bash", "-c", _HOLDER]
        argv = ["/bin/sh", "-c", 'exec "$@" 3>&1', "oven-sandbox", *argv]
        async with self.spawn(argv) as holder:
            with Timeout(START_SECONDS) as waiting:
                await self._set_up(holder)
            if waiting.expired:
                raise NoSandbox(f"bubblewrap did not start within {START_SECONDS} s.")
            yield holder

    async def _set_up(self, holder: Process) -> None:
        said = ""
        while "ready\n" not in said or '"child-pid"' not in said:
            if not (chunk := await holder.read()):
                raise _failure(said)
            said += chunk.decode(errors="replace")
        self._pid = re.findall(r'"child-pid": *(\d+)', said)[0]
        self.loopback = PrivateLoopback(self._nsenter, self._pid)
        self.loopback.start()
        env = shutil.which("env", path=SYSTEM_PATH)
        if env and (await self.run([env, "--default-signal=TERM", "true"]))[0] == 0:
            self._env = env
        _, output = await self._run_script(_OVERLAY, list(self._caches))
        for folder, cache in self._caches.items():
            if f"mounted {folder}\n" in output:
                self.cache_views[os.readlink(f"{folder}/real")] = f"{folder}/view"
            elif cache.works_empty:
                self._move_to_temporary(cache)

    async def refresh_caches(self) -> None:
        """An overlay remembers which files were missing below it, until it is remounted."""
        folders = [os.path.dirname(view) for view in self.cache_views.values()]
        await self._run_script(_REFRESH, folders)

    def confine(
        self, mounts: Sequence[str], argv: Sequence[str], first: Sequence[str] = ()
    ) -> list[str]:
        """`first` is a program that prepares something and then becomes bubblewrap."""
        return self.enter([*first, self._bwrap, *own_identity(), *mounts, "--", *argv])

    @property
    def user_namespace(self) -> str:
        return f"/proc/{self._pid}/ns/user"

    @property
    def processes(self) -> str:
        """The commands' /proc."""
        return f"/proc/{self._pid}/root/proc"

    def enter(self, argv: Sequence[str], view: str = "", parent: Sequence[str] = ()) -> list[str]:
        """`argv` starts with the rights of the shared namespaces, and must drop them.

        `parent` forks and waits in place of nsenter. Commands' process table does not show it.
        """
        unblock = [self._env, "--default-signal=TERM"] if self._env else []
        forking = ["--no-fork", *parent] if parent else []
        return self._joined([*forking, *unblock, *argv], view)

    @property
    def blocked_signals(self) -> list[int]:
        """For the start of what `enter` returns, which must outlive its child and reap it.

        Left to a slow process 1, as containers have, the dead child would keep the namespaces
        from closing.
        """
        return [signal.SIGTERM] if self._env else []

    def _joined(self, argv: Sequence[str], view: str = "") -> list[str]:
        spaces = ["--user", f"--mount={view}" if view else "--mount", "--net", "--pid", "--ipc"]
        return [self._nsenter, "--target", self._pid, *spaces, "--preserve-credentials", *argv]

    async def _run_script(self, script: str, arguments: list[str]) -> tuple[int, str]:
        if not arguments:
            return 0, ""
        return await self.run(self._joined(["/bin/sh", "-c", script, "sh", *arguments]))

    def spawn(self, argv: Sequence[str]) -> AbstractAsyncContextManager[Process]:
        return self._host.spawn(argv, cwd="/", env={"PATH": self._path})

    async def run(self, argv: Sequence[str]) -> tuple[int, str]:
        output = b""
        async with self.spawn(argv) as process:
            while chunk := await process.read():
                output += chunk
            return await process.wait(), os.fsdecode(output)


def own_identity() -> list[str]:
    """bubblewrap's options for a user namespace in which the user is who they were, and no more."""
    ids = ["--uid", str(os.getuid()), "--gid", str(os.getgid())]
    # Root's own files are open to root whatever their mode, and tests can tell the difference.
    kept = [] if os.getuid() else ["--cap-add", "CAP_DAC_OVERRIDE"]
    return ["--unshare-user", *ids, "--cap-drop", "ALL", *kept]


def _failure(output: str) -> NoSandbox:
    complaints = re.findall(r"(?:bwrap|nsenter): .*", output) or [output.strip()[-200:]]
    return NoSandbox(f"bubblewrap does not work here ({complaints[0]}).")
