"""The text of a PDF. Slow to import and to run: use it from a worker thread."""

import io
import logging

import trio
from pypdf import PdfReader
from pypdf.errors import FileNotDecryptedError

from oven.errors import ToolError
from oven.messages import ToolResult
from oven.tools.images import MAX_SOURCE_BYTES
from oven.tools.paging import MAX_PAGE_CHARS
from oven.wording import clip, count

# With no handler at all, its remarks on odd files would be printed over the UI.
logging.getLogger("pypdf").addHandler(logging.NullHandler())


def read_pdf(data: bytes, first: int, limit: int) -> ToolResult:
    """`first` and `limit` count pages, so that a late page does not need those before it."""
    if len(data) > MAX_SOURCE_BYTES:
        raise ToolError(f"The PDF is over {MAX_SOURCE_BYTES >> 20} MB. Use `pdftotext`.")
    try:
        return _read(PdfReader(io.BytesIO(data)), first, limit)
    except ToolError:
        raise
    except FileNotDecryptedError:
        raise ToolError("The PDF needs a password. Ask for a copy without one.") from None
    except Exception as error:  # pypdf raises errors of any type on a damaged file
        raise ToolError(f"The PDF cannot be read ({error}). Try `pdftotext`.") from None


def _read(reader: PdfReader, first: int, limit: int) -> ToolResult:
    total = len(reader.pages)
    first = first if first > 0 else max(1, total + 1 + first)
    if first > total:
        raise ToolError(f"The PDF has only {count(total, 'page')}. `offset` counts pages.")
    pages: list[str] = []
    room = MAX_PAGE_CHARS
    for number in range(first, min(first + limit, total + 1)):
        trio.from_thread.check_cancelled()
        text = reader.pages[number - 1].extract_text().strip().encode(errors="replace").decode()
        text = clip(text, MAX_PAGE_CHARS) or "(no text; perhaps a scan or a drawing)"
        page = f"[Page {number} of {total}]\n{text}"
        if (room := room - len(page)) < 0 and pages:
            break
        pages.append(page)
    summary, following = count(len(pages), "page"), first + len(pages)
    more = f"[More follows. Continue with offset={following}, which counts pages.]"
    result = ToolResult("\n".join(pages), summary=summary)
    return result.with_asides(more) if following <= total else result
