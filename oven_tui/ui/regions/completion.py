"""The menu under a half-typed `/command` or `@file`."""

import re
from contextlib import suppress

from prompt_toolkit.filters import Condition

from oven_app import Choice, OvenError, unfinished_mention
from oven_tui.ui.dialogs.menu import Menu
from oven_tui.ui.submission import Submission
from oven_tui.ui.terminal import Terminal

_COMMAND_NAME = re.compile(r"/\S+")


class Completion:
    def __init__(self, terminal: Terminal, submission: Submission) -> None:
        self._terminal, self._submission = terminal, submission
        self._buffer = terminal.composer.buffer
        self.menu = Menu()
        self._asked = ""  # the text to complete
        self._answered = ""  # the text that the menu is for
        self._is_asking = False
        self._buffer.on_text_insert += self._typed
        self._buffer.on_text_changed += self._changed
        self._buffer.on_cursor_position_changed += self._changed
        is_open = Condition(lambda: bool(self.menu.choices))
        self.menu.bind_arrows(terminal.keys, is_open)
        is_awaited = Condition(lambda: self._asked != self._answered)
        terminal.keys.add("tab", filter=is_open)(lambda _: self._fill_in())
        terminal.keys.add("enter", filter=is_open)(lambda _: self._accept())
        # What these do depends on an answer that has not come yet.
        terminal.keys.add("tab", filter=is_awaited)(terminal.hold_keys)
        terminal.keys.add("enter", filter=is_awaited & is_open)(terminal.hold_keys)
        terminal.keys.add("escape", filter=is_open)(lambda _: self._ask(""))

    def _typed(self, _: object) -> None:
        """Only typing opens the menu: recalled history must leave the arrows alone."""
        before = self._buffer.document.text_before_cursor
        is_command = before.startswith("/") and "\n" not in before
        self._ask(before if is_command or unfinished_mention(before) else "")

    def _changed(self, _: object) -> None:
        if self._asked:
            self._typed(None)

    def _ask(self, line: str) -> None:
        self._asked = line
        if not line:
            self._answered = ""
            self.menu.show(())
        elif not self._is_asking:
            self._is_asking = True
            self._terminal.spawn(self._fetch())

    async def _fetch(self) -> None:
        """Sends one request at a time, until the menu matches the latest text."""
        while (line := self._asked) != self._answered:
            choices: list[Choice] = []
            with suppress(OvenError):
                choices = await self._submission.completions(line)
            if line == self._asked:
                # Enter must not pick an argument that the user has not chosen.
                is_meant = bool(_COMMAND_NAME.fullmatch(line) or unfinished_mention(line))
                self.menu.show(choices, select=is_meant)
                self._answered = line
        self._is_asking = False
        self._terminal.release_keys()

    def _fill_in(self) -> None:
        choice = self.menu.selected or self.menu.choices[0]
        if mention := unfinished_mention(self._asked):
            self._submission.attachments.count_as_own(choice.value[mention.start() :])
        self._replace(choice.value + ("" if choice.value.endswith("/") else " "))

    def _accept(self) -> None:
        choice = self.menu.selected
        if choice and choice.value != self._asked:
            if unfinished_mention(self._asked):
                self._fill_in()
                return
            self._replace(choice.value)
        self._submission.submit_draft()

    def _replace(self, before_cursor: str) -> None:
        self._buffer.delete_before_cursor(self._buffer.cursor_position)
        self._buffer.insert_text(before_cursor)
