"""One session's journal, as the event loop sees it: opened when first needed, used on a thread."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, TypeVar, cast

import trio
from trio.from_thread import check_cancelled
from trio.to_thread import run_sync

from oven import OvenError
from oven.errors import explain
from oven.host.programs import search_path
from oven.host.thread_batch import run_alone
from oven.lazy import lazy
from oven_app.extensions.api import ExtensionApi
from oven_app.features.undo.records import Checkpoint, Limits, new_step
from oven_app.features.undo.wording import some_paths
from oven_app.safety.policy import Policy

if TYPE_CHECKING:
    import sqlite3

    from oven_app.features.undo import journal
    from oven_app.features.undo.journal import Journal
    from oven_app.features.undo.named import Named
else:
    journal = lazy("oven_app.features.undo.journal")
    sqlite3 = lazy("sqlite3")

T = TypeVar("T")
Runner = Callable[..., Awaitable[object]]  # of a function on a thread

_SLOW_SECONDS = 1
_MAX_SLOW_TRIES = 2  # the first may only have met a cold disk or a busy machine


class KnownFault(OvenError):
    """An earlier call of this turn met it already."""


class Snapshots:
    """Failures are `OvenError`s, in words that can follow "because"."""

    def __init__(self, api: ExtensionApi, limits: Limits) -> None:
        self.running_calls = 0  # that are being recorded
        self.obstacle = ""  # why the whole workspace has no snapshot
        self.fault = ""  # why not even a single file had one
        self.is_prepared = False
        self._api, self._limits, self._session = api, limits, api.session
        self._folder = api.session.folder() / "undo"
        self._journal: Journal | None = None
        self._lock = trio.StrictFIFOLock()
        self._slow_tries = 0
        self._reading: trio.CancelScope | None = None
        self._is_from_earlier_turn = False

    @property
    def is_stored(self) -> bool:
        return self._folder.exists()

    async def use(self, work: "Callable[[Journal], T]") -> T:
        async with self._lock:
            return await self._run(work)

    async def use_briefly(self, work: "Callable[[Journal], T]") -> T:
        """Quicker, for work that is short as a rule and does not use `trio.from_thread`."""
        async with self._lock:
            return await self._run(work, run_alone)

    async def prepare(self) -> None:
        """Take the first snapshot of the whole workspace, or find the obstacle to it."""
        async with self._lock:
            if self.is_prepared or self.obstacle:
                return
            try:
                large, unreadable = await self._run(self._first_snapshot)
            except OvenError as obstacle:
                self._meet(obstacle)
                return
            self.is_prepared = True
            for what, paths in (("is too large", large), ("it cannot read", unreadable)):
                if paths:
                    self._api.notify(f"Undo does not cover what {what}: {some_paths(paths)}.")

    def _meet(self, obstacle: OvenError) -> None:
        self.obstacle = str(obstacle)
        if self._journal and self._journal.listings.digests.unread and not self._reading:
            self._reading = trio.CancelScope()
            self._api.start_task(partial(self._read_on, self._journal, self._reading), lasting=True)

    async def _read_on(self, j: "Journal", scope: trio.CancelScope) -> None:
        """What took too long goes on beside the session, which has undo again after that."""
        with scope:
            await run_sync(j.listings.digests.read_on, check_cancelled)
            self.obstacle, self.is_prepared, self._slow_tries = "", False, 0
        self._reading = None

    def _first_snapshot(self, j: "Journal") -> tuple[list[str], list[str]]:
        try:
            j.listings.prepare(check_cancelled)
        finally:
            self._slow_tries += j.listings.seconds_spent > _SLOW_SECONDS
        return j.listings.too_large(), j.listings.unreadable()

    async def is_disposable(self, folder: str) -> bool:
        with suppress(OvenError):
            return await self.use(lambda j: bool(j.git.disposable([j.tree.relative(folder)])))
        return False

    async def left_out(self) -> list[str]:
        """The folders that snapshots do not look into, with any that came since the last turn."""

        def look(j: "Journal") -> list[str]:
            if self._is_from_earlier_turn:
                j.listings.prepare(check_cancelled)
                self._is_from_earlier_turn = False
            return list(map(j.tree.absolute, j.listings.left_out()))

        with suppress(OvenError):  # the step's own snapshot will meet it too, and say so
            return await self.use(look) if self.is_prepared else []
        return []

    async def end_turn(self) -> None:
        """An obstacle may be gone by the next turn. Look again then, unless looking stays slow."""
        self.fault, self._is_from_earlier_turn = "", True
        if self.obstacle and self._slow_tries < _MAX_SLOW_TRIES and not self._reading:
            self.obstacle, self.is_prepared = "", False
        if self._journal and self._journal.listings.reports.is_on:
            with trio.CancelScope(shield=True):
                await self.use(lambda j: j.listings.end_turn())

    async def begin(
        self, start: "Callable[[Journal, str], T]", run: Runner = run_alone
    ) -> tuple[str, T]:
        """A new step that needs no snapshot of the whole workspace, and what `start` returns."""
        if self.fault:
            raise KnownFault(self.fault)
        try:
            return await self._begin(start, run)
        except OvenError as error:
            self.fault = str(error)
            raise

    async def begin_listed(self, file: str | None, named: "Named") -> str:
        """Returns a step that covers this file, or all."""
        begin = self.begin if file else self._begin
        try:
            step, _ = await begin(
                lambda j, new: j.begin(new, file, named, check_cancelled), run_sync
            )
        except OvenError as error:
            self._meet(error)
            raise
        return step

    async def _begin(self, start: "Callable[[Journal, str], T]", run: Runner) -> tuple[str, T]:
        async with self._lock:
            with saving_the_session():
                self.record(step := new_step())
            return step, await self._run(lambda j: start(j, step), run)

    def record(self, step: str = "", gap: str = "") -> None:
        if self._session is self._api.session:  # a background subagent may outlast its session
            self._session.append(Checkpoint(step, self._api.agent.workspace, gap))

    async def close(self) -> None:
        if self._reading:
            self._reading.cancel()
        if self._journal:
            is_stored = self.is_stored  # an unsaved session takes its folder with it
            with trio.CancelScope(shield=True):
                await self.use(lambda j: j.close() if is_stored else j.abandon())

    async def _run(self, work: "Callable[[Journal], T]", run: Runner = run_sync) -> T:
        added = self._api.service(Policy).added_folders()
        return cast(T, await run(self._on_thread, work, added))

    def _on_thread(self, work: "Callable[[Journal], T]", added: tuple[str, ...]) -> T:
        api = self._api
        try:
            if not self._journal:
                programs = search_path(api.host.environ, api.agent.workspace)
                self._journal = journal.Journal(
                    self._folder, api.agent.workspace, api.config.home, self._limits, programs
                )
            with self._journal.lock:
                self._journal.cover(added)
                return work(self._journal)
        except sqlite3.Error as error:
            raise OvenError(f"the snapshots in {self._folder} cannot be used ({error})") from error
        except OSError as error:
            raise OvenError(explain(error)) from error


@contextmanager
def saving_the_session() -> Iterator[None]:
    """The session reports a failure in whole sentences, which cannot follow "because"."""
    try:
        yield
    except OvenError as error:
        cause = explain(error.__cause__ or error)
        raise OvenError(f"the session could not be saved ({cause})") from error
