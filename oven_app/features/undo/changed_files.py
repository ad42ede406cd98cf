"""What undo knows about changed files, for other features: see `ChangedFiles`."""

from collections.abc import Callable
from functools import partial
from posixpath import basename

from oven import AssistantMessage, UserMessage
from oven.messages import Origin
from oven_app.extensions.services import FileChange, FileVersion
from oven_app.features.undo import report
from oven_app.features.undo.hooks import UndoHooks
from oven_app.features.undo.journal import Journal
from oven_app.features.undo.planning import is_cache
from oven_app.features.undo.records import Checkpoint
from oven_app.features.undo.tree import Version, parents
from oven_app.project.generated import REBUILT
from oven_app.sessions.session import Session


async def in_step(session: Session, hooks: UndoHooks) -> list[FileChange]:
    return await _since(lambda value: isinstance(value, AssistantMessage), session, hooks)


async def in_turn(session: Session, hooks: UndoHooks) -> list[FileChange]:
    def is_prompt(value: object) -> bool:
        return isinstance(value, UserMessage) and value.origin is Origin.PROMPT

    return await _since(is_prompt, session, hooks)


async def content(version: FileVersion, hooks: UndoHooks) -> bytes | None:
    return await hooks.current().use(lambda journal: journal.store.get(version.digest))


async def _since(
    is_start: Callable[[object], bool], session: Session, hooks: UndoHooks
) -> list[FileChange]:
    steps = set()
    for _, _, value in reversed(session.timeline.branch):
        if is_start(value):
            break
        if isinstance(value, Checkpoint) and value.step:
            steps.add(value.step)
    return await hooks.current().use_briefly(partial(_changes_of, steps)) if steps else []


def _changes_of(steps: set[str], journal: Journal) -> list[FileChange]:
    journal.catch_up(steps)
    uncertain, absolute = journal.store.uncertain(steps), journal.tree.absolute
    net = report.net(c for _, c in journal.store.changes(steps))
    changes = [change for change in net if not is_cache(change.path)]
    built = _built_among([change.path for change in changes], journal)
    return [
        FileChange(
            absolute(path), _public(before), _public(after), path not in uncertain, path in built
        )
        for path, before, after in changes
    ]


def _built_among(paths: list[str], journal: Journal) -> set[str]:
    folders = {folder for path in paths for folder in parents(path) if basename(folder) in REBUILT}
    disposable = journal.git.disposable(folders)
    return {path for path in paths if disposable and not disposable.isdisjoint(parents(path))}


def _public(version: Version | None) -> FileVersion | None:
    return FileVersion(version.mode, version.digest) if version else None
