"""Images in a form that every provider accepts."""

import base64
import io
import re
from typing import TYPE_CHECKING

import trio

from oven.errors import ToolError
from oven.lazy import lazy
from oven.messages import Image

if TYPE_CHECKING:
    from PIL import ExifTags, ImageOps
    from PIL import Image as Pillow
else:
    ExifTags, ImageOps, Pillow = map(lazy, ("PIL.ExifTags", "PIL.ImageOps", "PIL.Image"))

MAX_SIDE = 2_000  # the strictest limit, which applies to a request with many images
MAX_BYTES = 3_700_000  # under 5 MB as base64
MAX_SOURCE_BYTES = 64 * 2**20
MAX_SOURCE_PIXELS = 80_000_000

_SIGNATURE = re.compile(rb"\x89PNG\r\n\x1a\n|\xff\xd8\xff|GIF8[79]a|RIFF.{4}WEBP", re.DOTALL)
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP")


def is_image(data: bytes) -> bool:
    """Whether data begins like a PNG, JPEG, GIF or WebP image."""
    return bool(_SIGNATURE.match(data))


async def load_image(data: bytes) -> Image:
    """Checked, and shrunk if need be. Raises `ToolError` for anything that cannot be sent."""
    if not is_image(data):
        raise ToolError("This is not a PNG, JPEG, GIF or WebP image. Convert it to one of those.")
    if len(data) > MAX_SOURCE_BYTES:
        raise ToolError(f"The image is over {MAX_SOURCE_BYTES >> 20} MB. Shrink it first.")
    return await trio.to_thread.run_sync(_load, data, abandon_on_cancel=True)


def _load(data: bytes) -> Image:
    try:
        kind, data = _fit(data)
    except Pillow.DecompressionBombError:
        limit = MAX_SOURCE_PIXELS // 10**6
        raise ToolError(f"The image has over {limit} megapixels. Shrink it first.") from None
    except (OSError, SyntaxError, ValueError):
        raise ToolError("The image is damaged or incomplete. Save it again.") from None
    return Image(f"image/{kind.lower()}", base64.b64encode(data).decode())


def _fit(data: bytes) -> tuple[str, bytes]:
    with Pillow.open(io.BytesIO(data), formats=_FORMATS) as source:
        if source.width * source.height > MAX_SOURCE_PIXELS:
            raise Pillow.DecompressionBombError
        source.load()
        if (
            source.format in _FORMATS
            and max(source.size) <= MAX_SIDE
            and len(data) <= MAX_BYTES
            and not getattr(source, "is_animated", False)
            and source.getexif().get(ExifTags.Base.Orientation, 1) == 1
        ):
            return source.format, data
        picture = ImageOps.exif_transpose(source)
        if picture.mode == "I;16":  # converting would clip all but the darkest tones to white
            picture = picture.point(lambda tone: tone / 256)
        picture = picture.convert("RGBA" if picture.has_transparency_data else "RGB")
    picture.thumbnail((MAX_SIDE, MAX_SIDE))
    if source.format != "JPEG":  # lossless keeps the text of a screenshot sharp
        picture.save(png := io.BytesIO(), "PNG")
        if png.tell() <= MAX_BYTES:
            return "PNG", png.getvalue()
    flat = Pillow.new("RGB", picture.size, "white")
    flat.paste(picture, mask=picture if picture.mode == "RGBA" else None)
    flat.save(jpeg := io.BytesIO(), "JPEG", quality=80)  # even pure noise fits at this quality
    return "JPEG", jpeg.getvalue()
