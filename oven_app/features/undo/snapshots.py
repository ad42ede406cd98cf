"""One session's journal, as the event loop sees it: opened when first needed, used on a thread."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, TypeVar

import trio
from trio.from_thread import check_cancelled

from oven import OvenError
from oven.errors import explain
from oven.lazy import lazy
from oven_app.extensions.api import ExtensionApi
from oven_app.features.undo.records import Checkpoint, Limits, new_step
from oven_app.features.undo.wording import some_paths

if TYPE_CHECKING:
    import sqlite3

    from oven_app.features.undo import journal
    from oven_app.features.undo.journal import Journal
else:
    journal = lazy("oven_app.features.undo.journal")
    sqlite3 = lazy("sqlite3")

T = TypeVar("T")

_WORTH_RETRYING_SECONDS = 1


class Snapshots:
    """Failures are `OvenError`s, in words that can follow "because"."""

    def __init__(self, api: ExtensionApi, limits: Limits) -> None:
        self.running_calls = 0  # calls that are between their two snapshots, or about to be
        self.obstacle = ""  # why the whole workspace has no snapshot
        self.fault = ""  # why not even a single file had one
        self.is_prepared = False
        self._api, self._limits, self._session = api, limits, api.session
        self._folder = api.session.folder() / "undo"
        self._journal: Journal | None = None
        self._lock = trio.StrictFIFOLock()
        self._is_worth_retrying = True
        self._is_from_earlier_turn = False
        # Commands that one agent runs at the same time share a step, and so its two scans.
        self._step_of: dict[str, str] = {}
        self._calls_in: dict[str, int] = {}

    async def use(self, work: "Callable[[Journal], T]") -> T:
        async with self._lock:
            return await self._run(work)

    async def prepare(self) -> None:
        """Take the first snapshot of the whole workspace, or find the obstacle to it."""
        async with self._lock:
            if self.is_prepared or self.obstacle:
                return
            started = trio.current_time()
            try:
                left_out = await self._run(lambda j: j.prepare(check_cancelled) + j.uncopied())
            except OvenError as obstacle:
                self.obstacle = str(obstacle)
                self._is_worth_retrying = trio.current_time() - started < _WORTH_RETRYING_SECONDS
                return
            self.is_prepared = True
            if left_out:
                self._api.notify(f"Undo does not cover what is too large: {some_paths(left_out)}.")

    async def left_out(self) -> list[str]:
        """The folders that snapshots do not look into, with any that came since the last turn."""

        def look(j: "Journal") -> list[str]:
            if self._is_from_earlier_turn:
                j.prepare(check_cancelled)
                self._is_from_earlier_turn = False
            return list(map(j.tree.absolute, j.left_out()))

        with suppress(OvenError):  # the step's own snapshot will meet it too, and say so
            return await self.use(look) if self.is_prepared else []
        return []

    def forget_obstacles(self) -> None:
        """An obstacle may be gone by the next turn. Look again then, unless looking was slow."""
        self.fault, self._is_from_earlier_turn = "", True
        if self.obstacle and self._is_worth_retrying:
            self.obstacle, self.is_prepared = "", False

    async def begin(self, agent_id: str, file: str | None) -> str:
        """Returns a step that covers this file, or all."""
        async with self._lock:
            step = "" if file else self._step_of.get(agent_id, "")
            if not step:
                with saving_the_session():
                    self.record(step := new_step())
                try:
                    await self._run(lambda j: j.begin(step, file, check_cancelled))
                except OvenError as error:
                    self.obstacle = str(error)
                    if file:
                        self.fault = str(error)
                    raise
            if not file:
                self._step_of[agent_id] = step
            self._calls_in[step] = self._calls_in.get(step, 0) + 1
            return step

    async def end(self, agent_id: str, step: str) -> None:
        async with self._lock:
            self._calls_in[step] -= 1
            if not self._calls_in[step]:
                del self._calls_in[step]
                if self._step_of.get(agent_id) == step:
                    del self._step_of[agent_id]
                await self._run(lambda j: j.end(step))

    def record(self, step: str = "", gap: str = "") -> None:
        if self._session is self._api.session:  # a background subagent may outlast its session
            self._session.append(Checkpoint(step, self._api.agent.workspace, gap))

    async def close(self) -> None:
        if self._journal and self._folder.exists():
            with trio.CancelScope(shield=True):
                await self.use(lambda j: j.close())
        elif self._journal:  # an unsaved session takes its folder with it
            self._journal.abandon()

    async def _run(self, work: "Callable[[Journal], T]") -> T:
        return await trio.to_thread.run_sync(self._on_thread, work)

    def _on_thread(self, work: "Callable[[Journal], T]") -> T:
        api = self._api
        try:
            if not self._journal:
                search_path = api.host.environ.get("PATH", os.defpath)
                self._journal = journal.Journal(
                    self._folder, api.agent.workspace, api.config.home, self._limits, search_path
                )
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
