"""What the app keeps for the composer: the editing mode and earlier prompts."""

from contextlib import suppress

from prompt_toolkit.cursor_shapes import ModalCursorShapeConfig
from prompt_toolkit.enums import EditingMode

from oven_app import AppState, OvenError, Slash
from oven_tui.ui.client import Client
from oven_tui.ui.composer import Composer
from oven_tui.ui.terminal import Terminal

SEARCH_HISTORY = Slash("history")


def follow_editing_mode(terminal: Terminal, client: Client) -> None:
    usual_cursor = terminal.app.cursor

    def follow(state: AppState) -> None:
        is_vi = state.slices.get("composer", {}).get("vi_mode")
        terminal.app.editing_mode = EditingMode.VI if is_vi else EditingMode.EMACS
        # The cursor's shape is what shows whether vi is inserting.
        terminal.app.cursor = ModalCursorShapeConfig() if is_vi else usual_cursor

    client.on_state.append(follow)


async def load_earlier_prompts(composer: Composer, client: Client) -> None:
    with suppress(OvenError):  # the feature is switched off
        composer.buffer.earlier[:0] = (await client.send(SEARCH_HISTORY)).data
