import pytest

from oven.testing import ScriptedProvider, call
from oven_app import CommandError, Compact, Slash, Undo, open_app
from tests.helpers import write


async def test_the_export_holds_all_that_was_not_undone_once(project):
    write(project / "notes.md", "```\nfenced\n```\n")
    long = "First answer. " + "padding " * 3000
    script = [call("file_read", path="notes.md"), long, "Second answer.", "A summary.", "Gone."]
    async with open_app(provider=ScriptedProvider(script)) as app:
        await app.prompt("first prompt")
        await app.prompt("second prompt")
        await app.send(Compact())
        await app.prompt("undone prompt")
        await app.send(Undo())
        await app.send(Slash("export", "out/talk.md"))
    text = (project / "out/talk.md").read_text()
    before_summary, _, _ = text.partition("## Summary")
    said = ["first prompt", "**file_read**", "````\n1\t```", "First answer.", "Second answer."]
    assert sorted(said, key=before_summary.index) == said
    assert text.count("Second answer.") == 1
    assert "undone prompt" not in text


async def test_an_export_never_replaces_a_file(project):
    write(project / "mine.md", "mine")
    async with open_app(provider=ScriptedProvider(["Hello."])) as app:
        with pytest.raises(CommandError, match="nothing to export"):
            await app.send(Slash("export"))
        await app.prompt("hi")
        with pytest.raises(CommandError, match="exists already"):
            await app.send(Slash("export", "mine.md"))
        paths = {(await app.send(Slash("export"))).data["path"] for _ in range(2)}
    assert len(paths) == 2
    assert (project / "mine.md").read_text() == "mine"
