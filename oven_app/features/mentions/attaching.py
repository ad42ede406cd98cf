"""Reading the files that a prompt mentions.

A prompt may hold piped or pasted text that nobody has read. So each file is read by a call of
`file_read` through the gate, and whatever would be denied or need approval is left out. That holds
in `auto` mode too. A mention that the user wrote by hand needs no approval for where its file is,
and if a secret or a rule stands in the way, the user is asked.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from attrs import evolve

from oven import Answer, Approval, Request, ToolContext, ToolResult, UserMessage
from oven.asking import Ask
from oven.gate import RUN, Decision, Verdict
from oven.host import expand_path
from oven.messages import Part
from oven.wording import file_block
from oven_app import CallDenied, Event, ExtensionApi, Origin, Text
from oven_app.commands import MENTION_SIGN, UNSPACED
from oven_app.extensions.unseen_calls import call_unseen

MAX_CANDIDATES = 1_000
MAX_FILES = 20
MAX_PATH_CHARS = 1_000
MAX_CUTS = 8
# It looks ahead only, as a second mention may follow with no space between.
_MENTION = re.compile(
    rf"""{MENTION_SIGN}(?="([^"\n]{{1,{MAX_PATH_CHARS}}})"|(\S{{1,{MAX_PATH_CHARS}}}))"""
)
_MAY_END_A_NAME = re.compile(rf"(?<=[!-~])[{UNSPACED}]|(?=\W)[{UNSPACED}]")


class _Reading(NamedTuple):
    result: ToolResult
    why_not: str = ""  # for the user, if the result is an error
    lacks_approval: bool = False


async def with_attachments(
    api: ExtensionApi, message: UserMessage, to_ask_about: list[str]
) -> UserMessage:
    paths = await _mentioned_files(api, message.typed)
    own_mentions = api.turn.latest_input.own_mentions if api.turn else ()
    own = await _mentioned_files(api, "\n".join(own_mentions))
    if len(paths) > MAX_FILES:
        api.notify(f"Only the first {MAX_FILES} of {len(paths)} mentioned files are attached.")
    parts: list[Part] = []
    for path in paths[:MAX_FILES]:
        reading = await _read(api, path, is_own=path in own, ask=None)
        if reading.lacks_approval and path in own and api.attended:
            to_ask_about.append(path)
        else:
            parts += _announced_parts(api, path, reading)
    return evolve(message, parts=(*message.parts, *parts))


async def attach_if_approved(api: ExtensionApi, path: str) -> None:
    if parts := _announced_parts(api, path, await _read(api, path, is_own=True, ask=api.ask)):
        lead = Text("<note>The user attached this file to their last message.</note>")
        await api.tell(UserMessage((lead, *parts), Origin.NOTE))


def _announced_parts(api: ExtensionApi, path: str, reading: _Reading) -> list[Part]:
    if (result := reading.result).is_error:
        api.notify(f"{path} is not attached. {reading.why_not}".rstrip())
        return []
    api.notify(f"Attached {path} ({result.summary}).")
    return [Text(file_block(path, result.text)), *result.images]


async def _mentioned_files(api: ExtensionApi, text: str) -> list[str]:
    """Anything else after an @, such as a decorator or a handle, is just text."""
    found: dict[str, None] = {}
    for quoted, bare in list(dict.fromkeys(_MENTION.findall(text)))[:MAX_CANDIDATES]:
        for path in [quoted] if quoted else _readings(bare):
            with suppress(OSError, ValueError):
                info = await api.host.stat(expand_path(api.host, api.agent.workspace, path))
                if info and info.kind == "file":
                    found[path] = None
                    break
    return list(found)


def _readings(word: str) -> Iterator[str]:
    """As written, then without the words, punctuation or line number that may follow a name."""
    cuts = [end.start() for end in _MAY_END_A_NAME.finditer(word)][:MAX_CUTS]
    for start in (word, *(word[:cut] for cut in reversed(cuts))):
        yield start
        yield (name := start.rstrip(".,;:!?)]'\"`"))
        yield re.sub(r"(:\d+(-\d+)?|'s)$", "", name)


async def _wherever_it_is(_: ToolContext, verdict: Verdict) -> Verdict:
    """First of the judges, so that it overrules only the mode: rules and guards come after."""
    return RUN if verdict.decision is Decision.ASK else verdict


async def _read(api: ExtensionApi, path: str, *, is_own: bool, ask: Ask | None) -> _Reading:
    """Without `ask`, whatever needs approval is refused."""
    events: list[Event] = []
    refused: list[Approval] = []

    async def answer(request: Request) -> Answer:
        given = await ask(request) if ask else Answer(allow=False)
        if isinstance(request, Approval) and not given.allow:
            refused.append(request)
        return given

    hooks = api.agent.hooks
    if is_own:
        hooks = evolve(hooks, judge=(_wherever_it_is, *hooks.judge))
    reader = evolve(api.agent, read_only=True, hooks=hooks)
    result = await call_unseen(
        reader, "file_read", {"path": path}, call_id="mention", ask=answer, emit=events.append
    )
    if refused:
        why_not = f"{refused[0].reason} That needs approval. The model can ask to read it."
        return _Reading(result, "" if ask else why_not, lacks_approval=True)
    denials = (event.reason for event in events if isinstance(event, CallDenied))
    return _Reading(result, next(denials, result.text))
