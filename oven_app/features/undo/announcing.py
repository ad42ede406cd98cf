"""Passing the writes of one call on to the journal, before they happen."""

import sqlite3
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

import trio

from oven import OvenError
from oven.errors import explain
from oven.host import Host, HostWrapper
from oven.host.unchanged import ChangedMeanwhile
from oven_app.extensions.services import Write

if TYPE_CHECKING:
    from oven_app.features.undo.journal import Journal
    from oven_app.features.undo.snapshots import Snapshots


class CommandObserver:
    """A `WriteObserver`. It outlives its call if the command leaves a job running."""

    def __init__(self, journal: "Journal", step: str) -> None:
        self._journal, self._step = journal, step
        self.failures: list[str] = []  # each in words that can follow "because"
        self._unsaved: list[str] = []

    def before(self, write: Write) -> None:
        if self._journal.may_record(self._step, write):
            self._in_journal(lambda: self._journal.before_write(self._step, write))

    def missed(self, why: str) -> None:
        self._note(why)
        self._in_journal(lambda: None)

    def ended(self) -> None:
        self._in_journal(lambda: self._journal.end_announced(self._step))

    def _note(self, why: str) -> None:
        if why not in self.failures:
            self.failures.append(why)
            self._unsaved.append(why)

    def _in_journal(self, work: Callable[[], None]) -> None:
        with self._journal.lock:
            if self._journal.is_closed:
                return
            try:
                work()
            except PermissionError:
                pass  # the command has no more rights than oven, so its call fails too
            except sqlite3.Error as error:
                self._note(f"the snapshots could not be saved ({error})")
            except OSError as error:
                self._note(explain(error))
            with suppress(sqlite3.Error):  # on a full disk, the next call tries again
                while self._unsaved:
                    why = self._unsaved[-1]
                    self._journal.add_gap(self._step, f"some writes of a step, because {why}")
                    self._unsaved.pop()


class AnnouncingHost(HostWrapper):
    """Each write through it is a step of its own, with exactly known bytes before and after."""

    def __init__(
        self,
        inner: Host,
        snapshots: "Snapshots",
        not_begun: Callable[[OvenError], None],
        not_recorded: Callable[[OvenError], None],
    ) -> None:
        super().__init__(inner)
        self._snapshots, self._not_begun, self._not_recorded = snapshots, not_begun, not_recorded

    async def write(self, path: str, data: bytes) -> None:
        snapshots = self._snapshots
        try:
            step, changing = await snapshots.begin(lambda j, step: j.before_tool_write(step, path))
        except OvenError as error:
            self._not_begun(error)
            return await self.inner.write(path, data)
        written = None
        try:
            await self.inner.write(path, data)
            written = data
        except ChangedMeanwhile:
            with trio.CancelScope(shield=True), suppress(OvenError):  # it is then uncertain
                await snapshots.use(lambda journal: journal.disown(changing))
            raise
        finally:
            with trio.CancelScope(shield=True):
                try:
                    await snapshots.use_briefly(
                        lambda j: j.after_tool_write(step, changing, written)
                    )
                except OvenError as error:
                    self._not_recorded(error)
