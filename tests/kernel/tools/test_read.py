import base64
import io
import os
import random
import re

import pytest
from PIL import Image
from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

from oven import ToolError
from oven.tools import images, reading


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("text", ["é\n\nb\n", "é\r\n\r\nb", "é\r\rb\r"])
async def test_a_file_reads_the_same_however_it_was_saved(bench, project, codec, text):
    (project / "f").write_bytes(text.encode(codec))
    result = await bench.run("file_read", path="f")
    assert (result.text, result.summary) == ("1\té\n2\t\n3\tb", "3 lines")


async def test_bytes_that_are_not_utf8_are_spelled_out(bench, project):
    (project / "f").write_bytes(b"caf\xe9")
    assert await bench.text("file_read", path="f") == "1\tcaf\\xe9"


@pytest.mark.parametrize("streamed", [False, True])
async def test_pages_join_up_to_the_whole_file(bench, project, monkeypatch, streamed):
    if streamed:
        monkeypatch.setattr(reading, "MAX_FILE_BYTES", 1_000)
        monkeypatch.setattr(reading, "_CHUNK_BYTES", 4_099)
    lines = ["語" * (n % 90) for n in range(3_000)]
    (project / "f").write_text("\r\n".join(lines))
    rows, offset = [], 1
    while True:
        page = (await bench.text("file_read", path="f", offset=offset)).split("\n")
        if not (more := re.search(r"offset=(\d+)", page[-1])):
            break
        rows, offset = rows + page[:-1], int(more[1])
    assert rows + page == [f"{number}\t{line}" for number, line in enumerate(lines, 1)]
    assert "only 3,000 lines" in await bench.error("file_read", path="f", offset=3_001)
    assert await bench.text("file_read", path="f", offset=-2) == "\n".join(page[-2:])
    assert (await bench.text("file_read", path="f", offset=-9_999)).startswith("1\t\n2\t語\n")


async def test_only_the_start_of_a_huge_log_is_read(bench, project):
    (project / "log").write_text("entry\n" * 5_000)
    os.truncate(project / "log", 50 * 2**30)
    text = await bench.text("file_read", path="log", offset=2, limit=1)
    assert text == "2\tentry\n[More follows. Continue with offset=3.]"


async def test_a_long_line_is_cut_and_that_is_said(bench, project):
    (project / "f").write_text("x" * 3_000_000 + "\nnext")
    first, second, note = (await bench.text("file_read", path="f")).split("\n")
    assert (first, second) == ("1\t" + "x" * 2_000 + "…", "2\tnext")
    assert "cut" in note


async def test_what_cannot_be_read_is_explained(bench, project):
    os.mkfifo(project / "fifo")
    (project / "program").write_bytes(b"\x7fELF\0\0")
    assert "Not a regular file" in await bench.error("file_read", path="fifo")
    assert "binary" in await bench.error("file_read", path="program")
    assert "Did you mean program?" in await bench.error("file_read", path="progam")
    assert "Not a valid file name" in await bench.error("file_read", path="a\0b")


async def test_a_folder_gives_its_entries(bench, project):
    (project / "src").mkdir()
    (project / "loop").symlink_to("loop")
    assert await bench.text("file_read", path=".") == "loop\nsrc/"
    assert await bench.text("file_read", path="src") == "(empty folder)"
    for number in range(201):
        (project / f"src/{number:03}").touch()
    assert (await bench.text("file_read", path="src")).endswith("Continue with offset=201.]")
    assert await bench.text("file_read", path="src", offset=201) == "200"


def pdf(*texts, password=""):
    writer = PdfWriter()
    font = {"/Type": "/Font", "/Subtype": "/Type1", "/BaseFont": "/Helvetica"}
    font = DictionaryObject({NameObject(key): NameObject(value) for key, value in font.items()})
    for text in texts:
        page, stream = writer.add_blank_page(200, 200), DecodedStreamObject()
        fonts = DictionaryObject({NameObject("/F"): font})
        page[NameObject("/Resources")] = DictionaryObject({NameObject("/Font"): fonts})
        stream.set_data(f"BT /F 12 Tf ({text}) Tj ET".encode())
        page.replace_contents(stream)
    if password:
        writer.encrypt(password)
    writer.write(data := io.BytesIO())
    return data.getvalue()


async def test_a_pdf_is_read_by_pages(bench, project):
    (project / "a.pdf").write_bytes(pdf("First", "", "Third"))
    assert (await bench.text("file_read", path="a.pdf", limit=2)).split("\n") == [
        *("[Page 1 of 3]", "First", "[Page 2 of 3]", "(no text; perhaps a scan or a drawing)"),
        "[More follows. Continue with offset=3, which counts pages.]",
    ]
    assert await bench.text("file_read", path="a.pdf", offset=-1) == "[Page 3 of 3]\nThird"
    assert "only 3 pages" in await bench.error("file_read", path="a.pdf", offset=4)
    (project / "a.pdf").write_bytes(pdf("First", password="secret"))
    assert "password" in await bench.error("file_read", path="a.pdf")
    (project / "a.pdf").write_bytes(pdf("First")[:100])
    assert "cannot be read" in await bench.error("file_read", path="a.pdf")


def saved(picture, kind="PNG", **options):
    picture.save(data := io.BytesIO(), kind, **options)
    return data.getvalue()


def opened(image):
    return Image.open(io.BytesIO(base64.b64decode(image.base64)))


async def test_an_acceptable_image_is_sent_as_it_is_whatever_its_name(bench, project):
    (project / "shot.png").write_bytes(data := saved(Image.new("RGB", (20, 10)), "JPEG"))
    [image] = (await bench.run("file_read", path="shot.png")).images
    assert (image.media_type, base64.b64decode(image.base64)) == ("image/jpeg", data)


async def test_a_tall_or_heavy_image_is_shrunk():
    assert opened(await images.load_image(saved(Image.new("P", (40, 8_001))))).size == (10, 2_000)
    noise = Image.frombytes("RGBA", (1_000, 1_000), random.Random(0).randbytes(4_000_000))
    assert len((await images.load_image(saved(noise, compress_level=0))).base64) < 5_000_000


async def test_a_sixteen_bit_image_keeps_its_tones():
    grey = await images.load_image(saved(Image.new("I;16", (3_000, 10), 0x8000)))
    assert opened(grey).getpixel((1, 1)) == (128, 128, 128)


async def test_a_photo_is_turned_upright():
    exif = Image.Exif()
    exif[0x0112] = 6
    photo = saved(Image.new("RGB", (20, 10)), "JPEG", exif=exif)
    assert opened(await images.load_image(photo)).size == (10, 20)


async def test_an_unusable_image_is_refused(monkeypatch):
    data = saved(Image.effect_noise((100, 100), 50))
    with pytest.raises(ToolError, match="damaged"):
        await images.load_image(data[:500])
    with pytest.raises(ToolError, match="not a PNG"):
        await images.load_image(b"<svg/>")
    monkeypatch.setattr(images, "MAX_SOURCE_PIXELS", 9_999)
    with pytest.raises(ToolError, match="megapixels"):
        await images.load_image(data)
