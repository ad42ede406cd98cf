"""The screen: finished lines go once to the scrollback, and a small live area is redrawn.

No other folder uses prompt_toolkit's private names.
"""

import asyncio
import os
import sys
from collections.abc import Callable, Coroutine, Iterable
from typing import Any, Protocol, TypeVar

from prompt_toolkit.application import Application
from prompt_toolkit.cursor_shapes import ModalCursorShapeConfig, to_cursor_shape_config
from prompt_toolkit.data_structures import Size
from prompt_toolkit.enums import EditingMode
from prompt_toolkit.key_binding import (
    DynamicKeyBindings,
    KeyBindings,
    KeyPress,
    KeyPressEvent,
    merge_key_bindings,
)
from prompt_toolkit.layout import Layout
from prompt_toolkit.output import ColorDepth

from oven_tui.exits import Exit
from oven_tui.ui.early_prompt import EarlyPrompt
from oven_tui.ui.render import notes, theme
from oven_tui.ui.render.text import Line
from oven_tui.ui.terminal.abilities import find_abilities
from oven_tui.ui.terminal.composer import Composer
from oven_tui.ui.terminal.field import Field
from oven_tui.ui.terminal.keyboard import Keyboard
from oven_tui.ui.terminal.live_area import LiveArea
from oven_tui.ui.terminal.output import FrameOutput
from oven_tui.ui.terminal.painter import Painter
from oven_tui.ui.terminal.reports import ASK_FOR_BACKGROUND, Reports
from oven_tui.ui.terminal.rows import Rows
from oven_tui.ui.terminal.scrollback import Scrollback
from oven_tui.ui.terminal.window import Window

T = TypeVar("T")

ESCAPE_SECONDS = 0.025
CHORD_SECONDS = 0.6

# A part of the live area: its lines at a given width. It changes nothing.
Region = Callable[[int], list[Line]]


class Dialog(Protocol):
    """Takes over the keys, and may put a field of its own in the composer's place."""

    keys: KeyBindings

    @property
    def field(self) -> Field: ...

    def above(self, width: int) -> list[Line]: ...

    def below(self, width: int) -> list[Line]: ...


class _InlineApplication(Application[int]):
    def _on_resize(self) -> None:
        """The stock handler would erase before the terminal's rewrapping is allowed for."""
        self.invalidate()

    @property
    def is_resting(self) -> bool:
        """It has the screen, and no frame of its own is due."""
        return self.is_running and not (self.invalidated or self._running_in_terminal)


def _colour_depth() -> ColorDepth | None:
    if os.environ.get("NO_COLOR"):
        return ColorDepth.DEPTH_1_BIT
    return ColorDepth.TRUE_COLOR if os.environ.get("COLORTERM") in ("truecolor", "24bit") else None


class Terminal:
    def __init__(self, early: EarlyPrompt) -> None:
        self._early = early
        self.above: list[Region] = []
        self.below: list[Region] = []
        self.before_frame: list[Callable[[int], None]] = []  # these may print and start timers
        self.dialogs: list[Dialog] = []  # the last is in front
        self.keys = KeyBindings()  # active while no dialog is open
        self.global_keys = KeyBindings()  # active unless those above or a dialog's take the key
        self.composer = Composer()
        self._area = LiveArea(self.composer.field)
        self._drawn_at: Size | None = None
        self._laid_out_for: object = None
        self._is_repaint_due = False
        output = FrameOutput.from_pty(sys.stdout, os.environ.get("TERM"), enable_bell=False)
        assert isinstance(output, FrameOutput)
        self._output = output
        self.abilities = find_abilities()
        self.window = Window(output, self.abilities)
        reports = Reports(self.window.set_focus, self._set_background)
        self.keyboard = Keyboard(reports, self.window.claim)
        in_front = DynamicKeyBindings(lambda: (self.dialogs[-1] if self.dialogs else self).keys)
        self.app = _InlineApplication(
            Layout(self._area.input),
            key_bindings=merge_key_bindings([self.global_keys, in_front]),
            color_depth=_colour_depth(),
            include_default_pygments_style=False,
            erase_when_done=True,
            max_render_postpone_time=None,
            terminal_size_polling_interval=None,
            before_render=self._begin_frame,
            after_render=self._end_frame,
            input=self.keyboard,
            output=output,
        )
        self.app.renderer = self._painter = Painter(self.app.renderer.style, output)
        self._rows = self._new_rows()
        self.app.ttimeoutlen, self.app.timeoutlen = ESCAPE_SECONDS, CHORD_SECONDS
        self.app.key_processor.before_key_press += self._focus
        self.app.key_processor.after_key_press += self._focus
        self.scrollback = Scrollback(self.app, self.redraw)
        self.global_keys.add("c-c")(lambda _: self.quit(Exit.CANCELLED))
        self.global_keys.add("c-z")(lambda _: self.app.suspend_to_background())

    @property
    def width(self) -> int:
        """One short of the edge, where terminals differ in when they wrap."""
        return max(self._output.get_size().columns - 1, 10)

    @property
    def height(self) -> int:
        return max(self._output.get_size().rows - 1, 3)

    @property
    def rows_above_field(self) -> int:
        """How many the live area has room for, as of the last frame."""
        return self._area.room_above or self.height - 1

    async def run(self, main: Coroutine[Any, Any, None]) -> int:
        """Until `quit`. An error in any task or key handler ends it and is raised here."""

        def begin() -> None:
            if self.app.color_depth in (ColorDepth.DEPTH_8_BIT, ColorDepth.TRUE_COLOR):
                self._output.write_raw(ASK_FOR_BACKGROUND)
            self._press(self.keyboard.typed_ahead(self._early.take_keys()))
            self.spawn(main)

        asyncio.get_running_loop().set_exception_handler(self._fail)
        try:
            return await self.app.run_async(begin, set_exception_handler=False)
        except EOFError:
            return Exit.CANCELLED
        finally:
            self._end_frame(self.app)

    def quit(self, exit_code: int = Exit.COMPLETED) -> None:
        if self.app.is_running and not self.app.is_done:
            self.scrollback.settle()
            self.app.exit(result=exit_code)

    def spawn(self, work: Coroutine[Any, Any, None]) -> None:
        """Run beside the UI, and redraw afterwards."""
        self.app.create_background_task(work).add_done_callback(lambda _: self.redraw())

    def show(self, look: Callable[[T, int], list[Line]], what: T, group: object = None) -> None:
        """Print it to the scrollback, as `look` renders it at this width."""
        self.scrollback.print(look(what, self.width), group)

    def set_vi_mode(self, is_on: bool) -> None:
        if is_on == (self.app.editing_mode is EditingMode.VI):
            return
        self.app.editing_mode = EditingMode.VI if is_on else EditingMode.EMACS
        # The cursor's shape is what shows whether vi is inserting.
        self.app.cursor = to_cursor_shape_config(ModalCursorShapeConfig() if is_on else None)

    def redraw(self) -> None:
        if self.app.loop and not self._is_repaint_due:
            self._is_repaint_due = True
            self.app.loop.call_soon(self._repaint)

    def hold_keys(self, event: KeyPressEvent) -> None:
        """This key, and those typed after it, are pressed again by `release_keys`."""
        later = self.app.key_processor.input_queue
        self.keyboard.hold([*event.key_sequence, *later])
        later.clear()

    def release_keys(self) -> None:
        self._press(self.keyboard.release())

    def _press(self, keys: list[KeyPress]) -> None:
        self.app.key_processor.feed_multiple(keys)
        self.app.key_processor.process_keys()

    def _set_background(self, colour: theme.Colour) -> None:
        self.scrollback.set_background(colour)
        self._area.is_tinted, self._rows = True, self._new_rows()
        self.app.invalidate()

    def _new_rows(self) -> Rows:
        return Rows(self._output, self._painter.style, self.app.color_depth)

    def _fail(self, _: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        if (error := context.get("exception")) and self.app.is_running and not self.app.is_done:
            self.app.exit(exception=error)

    @property
    def _field(self) -> Field:
        return (self.dialogs[-1] if self.dialogs else self.composer).field

    def _focus(self, _: object) -> None:
        self._area.focus(self._field)

    def _field_state(self) -> object:
        return self._field, self._field.buffer.document, self._output.get_size()

    def _repaint(self) -> None:
        """A frame without prompt_toolkit, if the field is as that last laid it out."""
        self._is_repaint_due = False
        if self._field_state() != self._laid_out_for:
            self.app.invalidate()
        elif self.app.is_resting:
            self._compose()
            self._painter.render(self.app, self.app.layout)
            self._end_frame(self.app)

    def _begin_frame(self, _: object) -> None:
        self._focus(None)
        self._laid_out_for = self._field_state()
        self._area.lay_out_field(self.width, self.height)
        self._compose()

    def _compose(self) -> None:
        self._output.is_held = True
        self._output.write_raw(self._early.erasure())
        size = self._output.get_size()
        was_resized, self._drawn_at = self._drawn_at not in (None, size), size
        if was_resized:
            self._painter.allow_for_rewrapping(size.columns)
        self._arrange()  # first, as `before_frame` may print
        if was_resized or self.scrollback.waiting:
            self._painter.wipe()
            self.scrollback.write()

    def _arrange(self) -> None:
        above, below = [*self.before_frame, *self.above], self.below
        if self.dialogs:
            above, below = [*above, self.dialogs[-1].above], [self.dialogs[-1].below, *below]
        lines = self._lines(above), self._lines(below)
        self._painter.frame = self._area.arrange(self._rows, *lines, self.width, self.height)

    def _end_frame(self, _: object) -> None:
        self._output.is_held = False
        self._output.flush()

    def _lines(self, regions: Iterable[Callable[[int], list[Line] | None]]) -> list[Line]:
        """What an extension has put in the state can break a region, but must not end a turn."""
        width, lines = self.width, list[Line]()
        for region in regions:
            try:
                lines += region(width) or ()
            except Exception as error:
                lines += notes.unshowable(error, width)
        return lines
