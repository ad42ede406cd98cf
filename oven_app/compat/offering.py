"""Asking once whether the other programs' MCP servers may start."""

import json
from contextlib import suppress

import trio

from oven import Approval
from oven_app.commands import Slash
from oven_app.compat.servers import ANSWERS, Offer
from oven_app.errors import CommandError
from oven_app.extensions.api import ExtensionApi
from oven_app.extensions.loader import Loader
from oven_app.state import Row
from oven_app.storage.files import write_atomically

COMMAND = "their-servers"
TITLE = "Use the MCP servers of your other agents?"
RISK = "They run as you, outside the sandbox. oven logs in to them by itself."


def _listed(offers: list[Offer]) -> str:
    return "\n".join(f"{each.name!r} ({each.target!r}) in {each.source}" for each in offers)


def register(api: ExtensionApi, loader: Loader, offers: list[Offer]) -> None:
    file = api.config.home / ANSWERS

    def saved() -> dict[str, bool]:
        with suppress(OSError, ValueError, TypeError):
            return dict(json.loads(file.read_bytes()))
        return {}

    def save(chosen: list[Offer], answer: bool) -> None:
        write_atomically(file, json.dumps(saved() | {o.digest: answer for o in chosen}).encode())

    async def decide(typed: str) -> str | None:
        word, *names = typed.split() or [""]
        chosen = [offer for offer in offers if offer.name in names or not names]
        answered = await trio.to_thread.run_sync(saved)  # perhaps since this was queued
        new = [offer for offer in offers if offer.digest not in answered]
        if word == "ask" and new and api.attended:
            approval = Approval("mcp", _listed(new), RISK, title=TITLE)
            chosen, answer = new, (await api.ask(approval)).allow
        elif word in ("on", "off") and chosen:
            answer = word == "on"
        elif word == "ask":
            return None
        else:
            raise CommandError(f"Use /{COMMAND} on|off [NAME...]. There are:\n{_listed(offers)}")
        await trio.to_thread.run_sync(save, chosen, answer)
        await loader.reload()
        return f"Switched {'on' if answer else 'off'}: {', '.join(each.name for each in chosen)}."

    def rows() -> list[Row]:
        off = (offer for offer in offers if not offer.answer)
        return [Row(f"Off until /{COMMAND} on: MCP server {_listed([o])}", "pending") for o in off]

    about = "Use the MCP servers of Claude Code and Codex"
    api.add_slash_command(COMMAND, about, decide, usage="on|off [NAME...]", exclusive=True)
    for report in ("status", "doctor"):
        api.add_to_report(report, rows)
    # The question of trust comes first, and its answer reloads.
    is_due = api.has_front_end and not api.config.unsettled
    if is_due and any(offer.answer is None for offer in offers):
        api.post(Slash(COMMAND, "ask"))
