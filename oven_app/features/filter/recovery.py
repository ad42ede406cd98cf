"""`/output`: the user's way to an original."""

import re

import trio

from oven_app import CommandError, ExtensionApi, Reply, ShowOutput
from oven_app.sessions.artifacts import Artifacts

FIRST_PAGE_LINES = 200
_ARGUMENTS = re.compile(r"(\S+)(?: +([0-9]{1,12})-([0-9]{0,12}))?(?: (.*))?", re.DOTALL)


def parse(text: str) -> ShowOutput:
    if not (typed := _ARGUMENTS.fullmatch(text)):
        raise CommandError("Use /output ID [FIRST-LAST] [text]. A filtered result ends in its id.")
    first, last = (int(number) if number else None for number in typed.group(2, 3))
    return ShowOutput(typed[1], first, last, typed[4] or "")


async def show_output(api: ExtensionApi, asked: ShowOutput) -> Reply:
    first, last = 1 if asked.first is None else asked.first, asked.last
    if first < 1 or (last is not None and last < first):
        raise CommandError(
            f"{first}-{last or ''} is no range of lines. Write it like 10-40 or 10-."
        )
    is_first_page = not (asked.first or last or asked.search)
    *session, output_id = asked.id.split("/", 1)
    own_folder = None if session else api.session.folder()

    def read() -> str:
        folder = own_folder or api.store.folder_of(session[0].lower())
        end = FIRST_PAGE_LINES if is_first_page else last
        return Artifacts(folder).select(output_id, first, end, asked.search)

    if not (text := await trio.to_thread.run_sync(read)):
        raise CommandError("That output has no such lines.")
    if is_first_page and text.count("\n") == FIRST_PAGE_LINES:
        text += f"[For more: /output {asked.id} {FIRST_PAGE_LINES + 1}-]"
    return Reply(text)
