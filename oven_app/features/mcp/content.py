"""A server's content blocks as text and images that any provider takes."""

import base64
from typing import Any

from oven import ToolError, ToolResult, jsontext
from oven.tools.images import load_image
from oven.wording import count
from oven_app import Image

Json = dict[str, Any]
MAX_IMAGES = 10


async def read_blocks(blocks: list[Json]) -> tuple[str, tuple[Image, ...]]:
    """A block may also be the bare contents of a resource."""
    texts, images = list[str](), list[Image]()
    for block in blocks:
        item = block.get("resource", block)
        kind, data = item.get("mimeType", "unknown type"), item.get("data") or item.get("blob")
        if "text" in item:
            texts.append(item["text"] if item is block else f"[{item['uri']}]\n{item['text']}")
        elif data is None:
            texts.append(f"[resource {describe_resource(item)}]")
        elif len(images) == MAX_IMAGES and kind.startswith("image/"):
            texts.append(f"[image left out: only {MAX_IMAGES} are passed on]")
        else:
            try:
                decoded = base64.b64decode(data)
                if kind.startswith("image/"):
                    images.append(await load_image(decoded))
                elif kind.startswith("text/") or kind.endswith(("json", "xml")):
                    texts.append(decoded.decode(errors="replace"))
                else:
                    texts.append(f"[{len(decoded):,} bytes of {kind} left out]")
            except (ValueError, ToolError) as error:
                texts.append(f"[{kind} left out: {error}]")
    return "\n\n".join(texts), tuple(images)


async def as_result(blocks: list[Json], structured: Any = None, failed: bool = False) -> ToolResult:
    text, images = await read_blocks(blocks)
    # A server should repeat its structured result as text, but need not.
    if structured is not None and not any(block.get("text") for block in blocks):
        text = f"{jsontext.dumps(structured).decode()}\n\n{text}".strip()
    text = text or (count(len(images), "image") if images else "")
    summary = "" if failed else count(len(text.splitlines()), "line")
    return ToolResult(text, failed, images, summary)


def describe_resource(resource: Json) -> str:
    about = ": ".join(filter(None, (resource.get("name"), resource.get("description"))))
    return f"{resource.get('uri') or resource.get('uriTemplate')} {' '.join(about.split())}".strip()
