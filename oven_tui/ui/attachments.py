"""What goes with a prompt: images from Ctrl-V, dropped files, and mentions made by hand."""

import asyncio
import base64
import os
import re
import shlex
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from urllib.parse import unquote

from attrs import evolve
from prompt_toolkit.key_binding import KeyPressEvent
from prompt_toolkit.keys import Keys

from oven_app import (
    Command,
    FitImage,
    Image,
    Message,
    OvenError,
    Prompt,
    Slash,
    UserMessage,
    explain,
    unfinished_mention,
)
from oven_tui.ui import clipboard
from oven_tui.ui.client import Client
from oven_tui.ui.render import notes
from oven_tui.ui.terminal import Terminal

MAX_DROP_CHARS = 10_000
READ_BYTES = 64 * 2**20 + 1  # one more than the app takes
IMAGE_ENDINGS = (".png", ".jpg", ".jpeg", ".gif", ".webp")
NO_CLIPBOARD = (
    "There is no clipboard to read here: that takes xclip or wl-paste, and does not work over "
    "SSH. Save the image and attach it with @path."
)
_MENTION = re.compile(r'(@"[^"]+)|@\S+')
_LABEL = re.compile(r"\[Image \d{1,9}\]")
# A shell command takes a path as it is, and so does a slash command as its first argument.
_WANTS_A_PATH = re.compile(r"!.*|/[\w:-]+ +", re.DOTALL)


class Attachments:
    def __init__(self, terminal: Terminal, client: Client) -> None:
        self._terminal, self._client, self._composer = terminal, client, terminal.composer
        self._buffer = self._composer.buffer
        self._images: dict[str, Image] = {}  # by the label that stands for each
        self._last_number = 0
        self._own_mentions: set[str] = set()
        self._is_pasting = False
        self._fetching: asyncio.Future[str] | None = None
        keys = self._composer.field.keys
        keys.add("c-v")(partial(self._paste_fetched, self._from_clipboard))
        keys.add(Keys.BracketedPaste)(self._take_paste)
        self._buffer.on_text_insert += self._note_mention
        client.on_history.append(self._take_over_labels)

    def added_to(self, command: Command) -> Command:
        if not isinstance(command, Prompt | Slash):
            return command
        text = command.text if isinstance(command, Prompt) else command.arguments
        labels = dict.fromkeys(_LABEL.findall(text))
        images = tuple(self._images[label] for label in labels if label in self._images)
        if lost := [label for label in labels if label not in self._images]:
            note = f"No image goes with {', '.join(lost)}. Paste or drop it again to send it."
            self._terminal.show(notes.warning, note)
        own = tuple(sorted(mention for mention in self._own_mentions if _has(text, mention)))
        return evolve(command, images=images, own_mentions=own)

    def _take_over_labels(self, messages: Sequence[Message]) -> None:
        """In a resumed session, a label keeps its image and a new image gets a new label."""
        for message in messages:
            if isinstance(message, UserMessage):
                images = [part for part in message.parts if isinstance(part, Image)]
                labels = dict.fromkeys(_LABEL.findall(message.typed))
                numbers = [int(label[len("[Image ") : -1]) for label in labels if images]
                self._last_number = max([self._last_number, *numbers])
                if len(labels) == len(images):  # else which is which is not known
                    self._images.update(zip(labels, images, strict=True))
                    self._composer.other_labels.update(labels)

    def _note_mention(self, _: object) -> None:
        """Whatever was not typed here, such as a recalled prompt, may once have been pasted."""
        document = self._buffer.document
        if not self._is_pasting and (begun := unfinished_mention(document.text_before_cursor)):
            whole = _MENTION.match(begun[0] + document.current_line_after_cursor)
            self.count_as_own(whole[0] if whole else "")

    def count_as_own(self, text: str) -> None:
        """Each mention in it."""
        for mention in _MENTION.finditer(text):
            self._own_mentions.add(mention[1] + '"' if mention[1] else mention[0])

    def _take_paste(self, event: KeyPressEvent) -> None:
        if files := self._dropped(event.data):
            self._paste_fetched(partial(self._words_for, files), event)
        else:
            self._paste(event.data)

    def _paste(self, text: str) -> None:
        self._is_pasting = "@" in text  # a path alone may follow an @ that was typed
        self._composer.paste(text)
        self._is_pasting = False

    def _paste_fetched(self, fetch: Callable[[], Awaitable[str]], event: KeyPressEvent) -> None:
        """The key, and all that follow it, are pressed again once its text has come."""
        if self._fetching and self._fetching.done():
            text, self._fetching = self._fetching.result(), None
            self._paste(text)
            return
        self._terminal.hold_keys(event)
        if not self._fetching:
            self._fetching = asyncio.get_running_loop().create_future()
            self._terminal.spawn(self._fetch(fetch, self._fetching))

    async def _fetch(self, fetch: Callable[[], Awaitable[str]], text: asyncio.Future[str]) -> None:
        try:
            text.set_result(await fetch())
        except (OvenError, OSError) as error:
            self._terminal.show(notes.failure, explain(error))
            text.set_result("")
        self._terminal.release_keys()
        if self._fetching is text:  # a dialog has opened, and took the key
            self._fetching = None
            self._paste(text.result())

    async def _from_clipboard(self) -> str:
        if not (content := await asyncio.to_thread(clipboard.read)):
            is_empty = clipboard.can_be_read()
            raise OvenError("The clipboard holds no image or text." if is_empty else NO_CLIPBOARD)
        if isinstance(content, bytes):
            return await self._label_for(content)
        return await self._words_for(files) if (files := self._dropped(content)) else content

    def _dropped(self, text: str) -> list[str]:
        before = self._buffer.document.text_before_cursor
        is_in_a_word = bool(re.search(r"[!-~]\Z", before[-1:])) and not before.endswith("]")
        wants_text = is_in_a_word or unfinished_mention(before) or _WANTS_A_PATH.fullmatch(before)
        return [] if wants_text else dropped_files(text)

    async def _words_for(self, files: list[str]) -> str:
        words = []
        for path in files:
            if path.lower().endswith(IMAGE_ENDINGS):
                words.append(await self._label_for(await asyncio.to_thread(_read, path)))
            else:
                words.append(f'@"{path}"' if re.search(r"\s", path) else f"@{path}")
                self.count_as_own(words[-1])
        return " ".join(words) + " " * words[-1].startswith("@")

    async def _label_for(self, data: bytes) -> str:
        image = await self._client.send(FitImage(base64.b64encode(data).decode()))
        self._last_number += 1
        label = f"[Image {self._last_number}]"
        self._images[label] = image
        self._composer.other_labels.add(label)
        return label


def dropped_files(text: str) -> list[str]:
    """A terminal pastes a dropped file's path: as it is, quoted for a shell, or as a URL."""
    if len(text := text.strip()) > MAX_DROP_CHARS or not text.lstrip("'\"").startswith(
        ("/", "file:")
    ):
        return []
    readings = [text.splitlines()]
    with suppress(ValueError):
        readings.append(shlex.split(text))
    for words in readings:
        paths = [unquote(word[7:]) if word.startswith("file:///") else word for word in words]
        if all(os.path.isabs(path) and os.path.isfile(path) for path in paths):
            return paths
    return []


def _has(text: str, mention: str) -> bool:
    """Whole, and not as the start of a longer path."""
    return mention in text and bool(re.search(re.escape(mention) + r"(?![\w/-])", text, re.ASCII))


def _read(path: str) -> bytes:
    with Path(path).open("rb") as file:
        return file.read(READ_BYTES)
