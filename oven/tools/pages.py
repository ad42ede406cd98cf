"""A downloaded page as Markdown. Slow to import and to run: use it from a worker thread."""

import re
from contextlib import suppress
from email.message import Message
from urllib.parse import urljoin

from bs4 import BeautifulSoup, UnicodeDammit
from markdownify import ATX, MarkdownConverter

from oven.errors import ToolError

_NOT_CONTENT = ["script", "style", "template", "svg", "nav"]
_ADDRESSES = {"a": "href", "img": "src"}


def page_text(body: bytes, content_type: str, url: str) -> str:
    header = Message()
    header["content-type"] = content_type
    is_html = "html" in header.get_content_subtype() or (
        not content_type and body.lstrip().startswith(b"<")
    )
    charset = header.get_content_charset()
    if body.startswith(b"%PDF") or (b"\0" in body[:8_000] and "16" not in (charset or "")):
        raise ToolError(f"{url} is not text but {content_type or 'binary data'}. Use a command.")
    text = UnicodeDammit(body, [charset] if charset else [], is_html=is_html).unicode_markup or ""
    return _markdown(text, url) if is_html else text


def _markdown(html: str, url: str) -> str:
    # The leading tag keeps the parser from warning that a short page looks like a URL or XML.
    page = BeautifulSoup(f"<html>{html}", "html.parser")
    for element in page(_NOT_CONTENT):
        element.extract()
    for element in page(list(_ADDRESSES)):
        attribute = _ADDRESSES[element.name]
        address = str(element.attrs.pop(attribute, "#"))
        if not address.startswith(("#", "data:", "javascript:")):
            with suppress(ValueError):
                element[attribute] = urljoin(url, address)
        elif element.name == "img":
            element.replace_with(str(element.get("alt", "")))
    converter = MarkdownConverter(heading_style=ATX, escape_underscores=False, bullets="-")
    try:
        text = converter.convert_soup(page)
    except RecursionError:  # hundreds of tags that were never closed
        text = page.get_text("\n")
    return re.sub(r"\n{3,}", "\n\n", text).strip()
