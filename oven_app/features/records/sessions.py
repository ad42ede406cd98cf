"""`/sessions`: the list, and deleting on request. It blocks."""

import re
import time

from oven import OvenError
from oven.errors import explain
from oven.wording import count
from oven_app.commands import Reply
from oven_app.errors import CommandError
from oven_app.extensions.api import ExtensionApi
from oven_app.features.records.times import iso, local
from oven_app.sessions.store import SessionSummary, Store

PRUNE_DAYS = 30
_USAGE = "Use /sessions [all], /sessions rm ID..., or /sessions prune [DAYS] [all] [preview]."


def run(api: ExtensionApi, words: list[str]) -> Reply:
    store, words = api.store, [word.lower() for word in words]
    workspace = None if "all" in words else api.agent.workspace
    match words:
        case [] | ["all"]:
            return _listing(store.list(workspace), with_folders=not workspace)
        case ["rm", *ids] if ids:
            return _delete(store, list(dict.fromkeys(ids)))
        case ["prune", *options]:
            days = " ".join(word for word in options if word not in ("all", "preview"))
            if re.fullmatch(r"([0-9]{1,6}(\.[0-9]+)?)?", days):
                return _prune(store, workspace, float(days or PRUNE_DAYS), "preview" in options)
            raise CommandError(f"{days!r} is not a number of days. Give one such as {PRUNE_DAYS}.")
    raise CommandError(_USAGE)


def _listing(sessions: list[SessionSummary], *, with_folders: bool) -> Reply:
    rows = [
        {"id": s.id, "updated": iso(s.updated), "folder": s.workspace, "title": s.title}
        for s in sessions
    ]
    lines = (
        "  ".join([s.id, local(iso(s.updated)), *[s.workspace] * with_folders, s.title])
        for s in sessions
    )
    others = "" if with_folders else " in this folder. `oven sessions --all` lists the others"
    return Reply("\n".join(lines) or f"No session has been saved{others}.", data=rows)


def _delete(store: Store, ids: list[str]) -> Reply:
    deleted, problems = _delete_each(store, ids)
    lines = [f"Deleted session {session_id}." for session_id in deleted]
    if problems:
        raise CommandError("\n".join(problems + lines))
    return Reply("\n".join(lines), data={"deleted": deleted})


def _prune(store: Store, workspace: str | None, days: float, preview: bool) -> Reply:
    limit = time.time() - days * 86_400
    old = [session for session in store.list(workspace) if session.updated <= limit]
    in_use = [session.id for session in old if store.held_since(session.id) is not None]
    old = [session for session in old if session.id not in in_use]
    ids = [session.id for session in old]
    deleted, problems = ([], []) if preview else _delete_each(store, ids)
    verb, number = ("Would delete", len(old)) if preview else ("Deleted", len(deleted))
    where = "in this folder" if workspace else "in all folders"
    lines = [f"{verb} {count(number, 'session')} {where}, unchanged for {days:g} days."]
    if preview and old:
        lines.append(_listing(old, with_folders=not workspace).text)
    lines += [f"Kept session {session_id}, which is in use." for session_id in in_use]
    if problems:
        raise CommandError("\n".join(problems + lines))
    return Reply("\n".join(lines), data={"old": ids, "deleted": deleted, "in_use": in_use})


def _delete_each(store: Store, ids: list[str]) -> tuple[list[str], list[str]]:
    """Those that were deleted, and why the others were not."""
    deleted, problems = [], []
    for session_id in ids:
        try:
            store.delete(session_id)
        except (OvenError, OSError) as error:
            problems.append(explain(error))
        else:
            deleted.append(session_id)
    return deleted, problems
