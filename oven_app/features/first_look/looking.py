"""From a prompt to a note with the code that it is about."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import trio

from oven import AssistantMessage, OvenError
from oven.lazy import lazy_from, loaded
from oven.timeouts import Timeout
from oven_app import ExtensionApi
from oven_app.features.first_look.terms import NAME, members_named, terms_of
from oven_app.models.current import CurrentModel
from oven_app.project.repository import git_folder_on, tracks_very_many

if TYPE_CHECKING:
    from oven_app.features.first_look import showing, sources
else:
    showing, sources = lazy_from("oven_app.features.first_look", "showing sources")

MAX_SECONDS = 2.0
_MIN_WORDS = 4  # without a name from the code, fewer say too little


async def look(api: ExtensionApi, prompt: str) -> bool:
    """Returns False if it was given up as too slow."""
    terms, members, agent = terms_of(prompt), members_named(prompt), api.agent
    names = [term for term, weight in terms.items() if weight == NAME]
    if not (names or members or len(terms) >= _MIN_WORDS):
        return True
    if not {"grep", "file_read"} <= {spec.name for spec in agent.visible_tools()}:
        return True
    if await api.service(CurrentModel).has_small_window(agent) or not _is_new(api, names):
        return True
    with Timeout(MAX_SECONDS) as limit, suppress(OvenError, OSError):  # the model can search too
        # A workspace further down in a huge repository may well be small.
        git_folder = await git_folder_on(api.host, Path(agent.workspace))
        if git_folder and await tracks_very_many(api.host, git_folder):
            return False
        sought = names or [member.partition(".")[2] for member in members]
        texts, total = await (await loaded(sources)).read_sources(api, sought)
        wants_test = "test" in prompt.lower()
        if texts and (
            choice := await trio.to_thread.run_sync(
                lambda: showing.choose(texts, total, terms, members, wants_test=wants_test),
                abandon_on_cancel=True,
            )
        ):
            await showing.show(api, choice)
    return not limit.expired


def _is_new(api: ExtensionApi, names: list[str]) -> bool:
    """In a conversation that is under way, only a name that has not come up is worth a look."""
    messages = api.agent.history.messages
    replies = [at for at, each in enumerate(messages) if isinstance(each, AssistantMessage)]
    if not replies:
        return True
    for message in messages[: replies[-1] + 1] if names else ():
        text = getattr(message, "text", "").lower()
        names = [name for name in names if name not in text]
    return bool(names)
