"""`/output`: the user's way to an original."""

import re

import trio

from oven_app.commands import Reply
from oven_app.errors import CommandError
from oven_app.extensions.api import ExtensionApi
from oven_app.sessions.artifacts import Artifacts

FIRST_PAGE_LINES = 200

_ARGUMENTS = re.compile(
    r"(?:(?P<session>[^\s/]+)/)?(?P<id>\S+)"
    r"(?: +(?P<first>[0-9]{1,12})-(?P<last>[0-9]{0,12}))?(?: (?P<query>.*))?",
    re.DOTALL,
)


async def show_output(api: ExtensionApi, arguments: str) -> Reply:
    if not (asked := _ARGUMENTS.fullmatch(arguments)):
        raise CommandError("Use /output ID [FIRST-LAST] [text]. A filtered result ends in its id.")
    first, last = int(asked["first"] or 1), int(asked["last"]) if asked["last"] else None
    if first < 1 or (last is not None and last < first):
        raise CommandError(
            f"{first}-{last or ''} is no range of lines. Write it like 10-40 or 10-."
        )
    is_first_page = not (asked["first"] or asked["query"])
    own_folder = None if asked["session"] else api.session.folder()

    def read() -> str:
        folder = own_folder or api.store.folder_of(asked["session"].lower())
        end = FIRST_PAGE_LINES if is_first_page else last
        return Artifacts(folder).select(asked["id"], first, end, asked["query"] or "")

    if not (text := await trio.to_thread.run_sync(read)):
        raise CommandError("That output has no such lines.")
    if is_first_page and text.count("\n") == FIRST_PAGE_LINES:
        text += f"[For more: /output {arguments} {FIRST_PAGE_LINES + 1}-]"
    return Reply(text)
