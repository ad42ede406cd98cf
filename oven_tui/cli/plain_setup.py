"""`/setup` by itself, line by line, for an editor that opens a terminal to log in."""

import sys

import trio
from prompt_toolkit import prompt

from oven_app import ConfigError, Question, Request, Setup, open_app
from oven_tui.exits import Exit
from oven_tui.output import write_text


def run() -> Exit:
    """It ends by itself, and an editor takes exit code 0 to mean that a model is ready."""
    if not sys.stdin.isatty():
        raise ConfigError("--setup asks questions. Run it in a terminal.")
    return trio.run(_set_up)


async def _set_up() -> Exit:
    async with open_app(
        on_request=_ask, no_session=True, ignore_project=True, disabled=["attach"]
    ) as app:
        write_text((await app.send(Setup())).text)
        return Exit.COMPLETED if app.state.model else Exit.FAILED


async def _ask(request: Request) -> str | bool:
    return isinstance(request, Question) and await trio.to_thread.run_sync(_read, request)


def _read(question: Question) -> str | bool:
    numbered = {str(number): choice for number, choice in enumerate(question.choices, 1)}
    lines = (f"{number:>3}. {choice}" for number, choice in numbered.items())
    write_text("\n".join(filter(None, [question.text, question.body, *lines])))
    try:
        answer = prompt("> ", is_password=question.secret).strip()
    except (KeyboardInterrupt, EOFError):
        return False
    return numbered.get(answer, answer)
