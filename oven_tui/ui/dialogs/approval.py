"""May a call run? The whole command or diff is shown, with nothing in it hidden."""

from collections.abc import Callable
from functools import lru_cache, partial

from prompt_toolkit.filters import Condition
from prompt_toolkit.key_binding import KeyPressEvent

from oven_app import Approval
from oven_tui.inert import revealed
from oven_tui.ui.dialogs.options import ALWAYS, SESSION, YES, Options
from oven_tui.ui.dialogs.request_dialog import RequestDialog, Responder
from oven_tui.ui.render import calls, theme, verbs
from oven_tui.ui.render.diff import Diff
from oven_tui.ui.render.text import Line, clip, cut, paragraph
from oven_tui.ui.terminal import Terminal
from oven_tui.ui.terminal.field import Field

PRINTED_DIFF_ROWS = 1_000


class ApprovalDialog(RequestDialog):
    def __init__(self, terminal: Terminal, request: Approval, respond: Responder) -> None:
        super().__init__(terminal, request, respond)
        self._request = request
        self._subject = [[(theme.ACCENT, line)] for line in revealed(request.subject).split("\n")]
        self._diff = Diff(request.diff)
        self._rows = lru_cache(maxsize=1)(self._render_rows)
        actions: dict[str, tuple[str, Callable[[], None]]] = {YES: ("Yes", self.answer)}
        if request.session:
            actions[SESSION] = "Yes, for this session", partial(self.answer, session=True)
        if rule := request.rule:
            actions[ALWAYS] = f"Always allow {revealed(rule)}", partial(self._always, rule)
            actions["e"] = "Always, but edit the rule first", self._edit_rule
        if request.call_id:
            actions["n"] = "No, and say what to do instead", self._write_note
        else:  # no model would read a note
            actions["n"] = "No", partial(self.answer, allow=False)
        has_field = Condition(lambda: self.own_field is not None)
        has_draft = ~terminal.composer.field.is_empty
        self._options = Options(self.keys, self.ready & ~has_field, has_draft, actions)
        self._options.offer()
        self._accept_text: Callable[[str], None] = self._always
        self.keys.add("enter", filter=has_field)(self._accept)
        self.keys.add("escape", filter=has_field)(self._leave_field)

    def in_full(self, width: int) -> list[Line]:
        return [self._title(), *self._body(width, None)]

    def request_lines(self, width: int) -> list[Line]:
        title, body = self._title(), self._rows(width)
        if self.was_printed:
            return [title, [*clip(body[0], width - 12), (theme.QUIET, " (see above)")], []]
        return [title, *body, *self._reason(width), []]

    def printed_lines(self, width: int) -> list[Line]:
        return [self._title(), *self._body(width, PRINTED_DIFF_ROWS), *self._reason(width)]

    def option_lines(self, width: int) -> list[Line]:
        return [] if self.own_field else self._options.menu.keyed_lines(width)

    def key_hints(self) -> str:
        if self.own_field:
            return "enter sends · esc goes back"
        return "a letter, its number, or ↑↓ and enter · esc says no"

    def on_ready(self) -> None:
        super().on_ready()
        self._options.offer()

    def _title(self) -> Line:
        text = self._request.title or verbs.question(self._request.tool)
        title = [(theme.CAUTION, "? "), (theme.STRONG, revealed(text))]
        return title + (self._diff.totals() if self._diff else [])

    def _reason(self, width: int) -> list[Line]:
        return paragraph(revealed(self._request.reason), width, mark=("", "  "))

    def _body(self, width: int, limit: int | None) -> list[Line]:
        left_out = calls.folded(len(self._diff) - limit) if limit else []
        return self._subject + self._diff.lines(width, limit, revealed) + left_out

    def _render_rows(self, width: int) -> list[Line]:
        rows = [[("", "  "), *row] for line in self._subject for row in cut(line, width - 2)]
        return rows + self._diff.lines(width, self.terminal.height, revealed)

    def _always(self, rule: str) -> None:
        if rule:
            self.answer(always=True, text=rule)

    def _edit_rule(self) -> None:
        self.own_field, self._accept_text = Field("The rule to allow"), self._always
        self.own_field.set(self._request.rule)

    def _write_note(self) -> None:
        self.own_field = Field("What to do instead, or just enter for no")
        self._accept_text = lambda note: self.answer(allow=False, text=note)

    def _accept(self, _: KeyPressEvent) -> None:
        self._accept_text(self.field.buffer.text.strip())

    def _leave_field(self, _: KeyPressEvent) -> None:
        self.own_field = None
