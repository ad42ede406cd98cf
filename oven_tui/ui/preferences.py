"""What the app keeps for the composer: the editing mode and earlier prompts."""

from contextlib import suppress

from prompt_toolkit.enums import EditingMode

from oven_app import AppState, OvenError, Slash
from oven_tui.ui.client import Client
from oven_tui.ui.composer import Composer
from oven_tui.ui.submission import Submission
from oven_tui.ui.terminal import Terminal


def follow_preferences(
    terminal: Terminal, composer: Composer, client: Client, submission: Submission
) -> None:
    def follow(state: AppState) -> None:
        is_vi = state.slices.get("composer", {}).get("vi_mode")
        terminal.app.editing_mode = EditingMode.VI if is_vi else EditingMode.EMACS

    async def load_history() -> None:
        with suppress(OvenError):  # the feature is switched off
            composer.add_older_history((await client.send(Slash("history"))).data)

    client.on_state.append(follow)
    terminal.keys.add("c-r")(lambda _: submission.send(Slash("history")))
    terminal.spawn(load_history())
