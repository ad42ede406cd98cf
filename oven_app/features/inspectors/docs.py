"""`/docs`: the manual's pages and the example extensions, by name or by words."""

from pathlib import Path

import trio

import oven_app
from oven_app import Choice, CommandError, ExtensionApi, Reply


def read_pages() -> dict[str, str]:
    """Blocks. A wheel has them in the package; a checkout has them beside it."""
    package = Path(oven_app.__file__).parent
    manual, examples = package / "manual", package / "manual" / "examples"
    if not manual.is_dir():
        manual, examples = package.parent / "docs", package.parent / "examples" / "extensions"
    pages = {
        str(path.relative_to(manual).with_suffix("")): path.read_text("utf-8")
        for path in sorted(manual.rglob("*.md"))
    }
    for path in sorted(examples.glob("*.py")):
        code = path.read_text("utf-8")
        title = code.partition("\n")[0].strip('"')
        pages[f"examples/{path.stem}"] = f"# {title}\n\n```python\n{code}```\n"
    return pages


async def show(_: ExtensionApi, wanted: str) -> Reply:
    pages = await trio.to_thread.run_sync(read_pages)
    name = wanted.strip().lower().removesuffix(".md").removesuffix(".py")
    if name in pages:
        return Reply(pages[name], markdown=True, data={"page": name, "text": pages[name]})
    counts = {
        page: [f"{page}\n{text}".lower().count(word) for word in name.split()]
        for page, text in pages.items()
    }
    matches = [page for page in pages if any(counts[page]) or not name]
    if not matches:
        raise CommandError(f"No page mentions {wanted!r}. The pages: {', '.join(pages)}.")
    matches.sort(key=lambda page: (counts[page].count(0), -sum(counts[page])))
    titles = {page: pages[page].partition("\n")[0].lstrip("# ") for page in matches}
    choices = tuple(Choice(page, f"/docs {page}", title) for page, title in titles.items())
    heading = f"Pages that mention {wanted!r}:" if name else "The manual's pages:"
    return Reply(heading, choices=choices, data={"pages": titles})
