"""Waiting for a job to print something: a pattern, or its answer to what was typed."""

import math
from contextlib import suppress
from typing import TYPE_CHECKING

import regex  # unlike `re`, it can be stopped
import trio

from oven.errors import ToolError

if TYPE_CHECKING:
    from oven.tools.jobs import Job

OVERLAP_BYTES = 4_096  # searched again with new output, as a match may arrive in pieces
MATCH_SECONDS = 2.0
# Seconds of silence that end an answer.
AFTER_PROMPT = 0.05
WITHOUT_PROMPT = 1.0
PROMPT_EXPECTED = 10.0

_COLOURS = regex.compile(r"\x1b\[[0-9;?]*[A-Za-z]|\r(?=\n)")
_PROMPT = regex.compile(r"(?:[>$#%|:?)\]]|\.\.\.) ")


async def printed(job: "Job", pattern: str, since: int = 0) -> bool:
    """Whether unread output from byte `since` on comes to hold the pattern before the job ends.

    It counts as plain text too, since prompts are full of brackets: `(Pdb)`, `In [2]:`.
    """
    while True:
        seen, was_running = job.printed_bytes, job.running
        if await trio.to_thread.run_sync(_holds, _text_since(job, since), pattern):
            return True
        if not was_running:
            return False
        since = max(since, seen - OVERLAP_BYTES)
        await job.wait_for_more_than(seen)


def _holds(text: str, pattern: str) -> bool:
    if pattern in text:
        return True
    try:
        with suppress(regex.error, RecursionError, OverflowError):
            found = regex.search(pattern, text, regex.M, timeout=MATCH_SECONDS, concurrent=True)
            return found is not None
    except TimeoutError:
        raise ToolError("`until` takes too long to match. Await a simpler pattern.") from None
    return False


async def started(job: "Job") -> None:
    """Lets a new job show its first prompt, which could otherwise pass for an answer."""
    if not job.printed_bytes:
        with trio.move_on_after(WITHOUT_PROMPT):
            await job.wait_for_more_than(0)
    if job.printed_bytes:
        await answered(job, since=0, lines=1, prompts=False)


async def answered(job: "Job", since: int, lines: int, *, prompts: bool) -> None:
    """Until the job has prompted again for each line typed, falls silent or ends."""
    usual, deadline = (PROMPT_EXPECTED if prompts else WITHOUT_PROMPT), math.inf
    if not prompts:  # such as a server, which may never fall silent
        deadline = trio.current_time() + 3 * WITHOUT_PROMPT
    while job.running and trio.current_time() < deadline:
        seen, silence = job.printed_bytes, usual
        if seen > since and is_at_prompt(job):
            shown = _PROMPT.findall(_text_since(job, max(since, seen - 16 * OVERLAP_BYTES)))
            silence = AFTER_PROMPT if len(shown) >= lines else WITHOUT_PROMPT
        with trio.move_on_after(silence) as quiet:
            await job.wait_for_more_than(seen)
        if quiet.cancelled_caught:
            return


def is_at_prompt(job: "Job") -> bool:
    line = _plain(job.last_bytes).rpartition("\n")[2]
    return bool(_PROMPT.search(line[-4:])) and line.endswith(" ")


def _text_since(job: "Job", since: int) -> str:
    return _plain(job.output.peek(job.printed_bytes - since))


def _plain(output: bytes) -> str:
    return _COLOURS.sub("", output.decode(errors="replace"))
