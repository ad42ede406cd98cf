"""Changes to files, made in memory first: so an approval can show them, and all fail together."""

import posixpath
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

import trio

from oven.errors import ToolError
from oven.lazy import lazy
from oven.tooling import ToolContext
from oven.tools.reading import read_existing
from oven.tools.text import MAX_FILE_BYTES, Encoding, is_notebook

if TYPE_CHECKING:
    from oven.tools import notebooks
else:
    notebooks = lazy("oven.tools.notebooks")


class NoMatch(ToolError):
    def __init__(self, problem: str, excerpt: str) -> None:
        super().__init__(problem)
        self.excerpt = excerpt  # of what the file has instead, if anything is like it


class Draft:
    """One file. None stands for no file."""

    def __init__(self, context: ToolContext, original: bytes | None, encoding: Encoding) -> None:
        assert context.path
        self.context, self.path = context, context.path
        self.name = self.path.removeprefix(posixpath.join(context.agent.workspace, ""))
        self.original = self.data = original  # `data` follows `text` when the plan is done
        self.encoding = encoding
        self.text = None if original is None else self.encoding.decode(original)
        self.before = self.text or ""
        self.is_written_whole = False
        self.is_guessed = False  # the model cannot tell from its own call what the text now is
        self.remarks: list[str] = []
        self.next_line = 0  # after the latest change, for changes that come in the file's order
        self.moved_from: Draft | None = None


class Drafts:
    """The files of one call."""

    def __init__(self) -> None:
        self.by_path: dict[str, Draft] = {}
        self.last_deleted: tuple[Draft, str] | None = None  # with its text, which a move takes over

    async def of(self, context: ToolContext, *, must_exist: bool = True) -> Draft:
        path = context.path
        assert path
        if path not in self.by_path:
            data = None
            if must_exist or await context.host.stat(path):
                data = await read_existing(context.host, path)
                if len(data) > MAX_FILE_BYTES:
                    limit = MAX_FILE_BYTES >> 20
                    raise ToolError(f"The file is over {limit} MB. Change it with a command.")
            encoding = Encoding.of(data or b"")
            if is_notebook(path):
                encoding = await trio.to_thread.run_sync(
                    lambda: notebooks.encoding_of(data or b""), abandon_on_cancel=True
                )
            self.by_path[path] = Draft(context, data, encoding)
        draft = self.by_path[path]
        if must_exist and draft.text is None:
            raise ToolError("An earlier part of this call deletes or moves the file.")
        return draft


# Makes one call's change in the drafts.
Change = Callable[[ToolContext, Drafts], Awaitable[None]]


async def off_the_loop(work: Callable[[], None]) -> None:
    await trio.to_thread.run_sync(work, abandon_on_cancel=True)
