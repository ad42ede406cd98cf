"""What is remembered between sessions."""

import time

import pytest
import yaml

from oven.testing import ScriptedProvider, call
from oven_app import CommandError, Slash, open_app, parse_input
from tests.helpers import results, run_oven, write

pytestmark = pytest.mark.usefixtures("project")


def remember(id="tests", scope="workspace", description="Run with make check", body="It is slow."):
    return call("memory_write", scope=scope, id=id, kind="fact", description=description, body=body)


async def session(*steps, **options):
    """The last request of one turn, and the app's state."""
    provider = ScriptedProvider([*steps, "ok"])
    async with open_app(provider=provider, on_request=lambda _: True, **options) as app:
        await app.prompt("go")
    return provider.requests[-1], app.state


async def test_a_memory_is_listed_in_later_sessions_and_read_on_demand(home, project, tmp_path):
    first, state = await session([remember(), remember("tone", "user", '"Terse": always')])
    later, _ = await session(call("memory_read", scope="workspace", id="tests"))
    elsewhere, _ = await session(cwd=tmp_path)

    assert "make check" not in first.system
    assert "memory_read" in {t.name for t in later.tools} - {t.name for t in first.tools}
    assert "+It is slow." in results(first)[0].diff
    assert (
        f"- workspace tests (fact, {time.strftime('%Y-%m-%d')}): Run with make check"
        in later.system
    )
    assert "may be stale" in later.system
    assert "It is slow." not in later.system
    assert results(later)[0].text.endswith("It is slow.")
    assert '"Terse": always' in elsewhere.system
    assert "make check" not in elsewhere.system
    assert f"source: {state.session_id}" in (home / ".oven/memory/tone.md").read_text()
    assert list(project.iterdir()) == []


@pytest.mark.parametrize(
    ("attempt", "refusal"),
    [
        (remember(id="../config"), "slug"),
        (remember(description="x" * 201), "1 to 200 characters"),
        (remember(body="x" * 10_001), "at most 10,000"),
    ],
)
async def test_a_write_out_of_bounds_is_refused(home, attempt, refusal):
    request, _ = await session(attempt)
    assert refusal in results(request)[0].text
    assert not list(home.rglob("*.md"))


async def test_a_full_catalog_refuses_the_write_rather_than_dropping_it_later(home):
    for number in range(90):
        write(home / f".oven/memory/m{number}.md", f"---\ndescription: {'x' * 200}\n---")
    request, state = await session(remember(description="y" * 200))
    assert "Forget or merge some first" in results(request)[0].text
    assert state.warnings == ()


async def test_files_typed_by_hand_work_and_a_broken_one_is_named(home, project):
    typed = "\ufeff\r\n---\r\nKind: Preference\r\ndescription: style: tabs # always\r\n---\r\nWhy."
    write(project / ".oven/memory/Code Style.MD", typed)
    write(home / ".oven/memory/broken.md", "just text")

    request, state = await session(call("memory_forget", scope="workspace", id="code-style"))

    assert "- workspace code-style (preference): style: tabs # always" in request.system
    assert "the team's" in results(request)[0].text
    assert "broken.md was skipped: it needs `description: ...`" in state.warnings[0]


async def test_turned_off_it_leaves_no_trace(home):
    await session(remember(scope="user"))
    request, _ = await session(remember("other"), memory=False)
    assert "memor" not in repr((request.system, request.tools)).lower().replace(str(home), "")
    assert [path.name for path in home.rglob("*.md")] == ["tests.md"]


async def test_the_user_lists_edits_and_removes():
    await session(remember())
    async with open_app() as app:
        draft = (await app.send(Slash("memory", "edit tests"))).draft
        await app.send(parse_input(draft.replace("make check", "just test")))
        assert "Run with just test" in (await app.send(Slash("memory"))).text
        await app.send(Slash("memory", "remove tests"))
        with pytest.raises(CommandError, match="no memory 'tests'"):
            await app.send(Slash("memory", "show tests"))


def test_oven_mem_edits_with_the_users_editor(home):
    write(home / ".oven/memory/tone.md", "---\ndescription: terse\n---\nold words")
    edited = run_oven("mem", "edit", "tone", env={"EDITOR": "sed -i.bak s/old/new/"})
    assert edited.stdout.endswith("new words\n")
    assert "- user tone (fact): terse" in run_oven("mem").stdout


@pytest.mark.parametrize("description", ["Tests: run # all", '"Quoted" \\ text', "Plain, really."])
async def test_the_front_matter_that_is_written_is_valid_yaml(home, description):
    writing = call("memory_write", scope="user", id="a", kind="fact", description=description)
    async with open_app(provider=ScriptedProvider([writing, "ok"]), allow=["memory_write"]) as app:
        await app.prompt("go")
        assert (await app.send(Slash("memory"))).data[0]["description"] == description
    front = (home / ".oven/memory/a.md").read_text().split("---\n")[1]
    assert yaml.safe_load(front)["description"] == description


async def test_the_model_learns_of_a_removal_and_keeps_its_own_write_past_compaction(home):
    write(home / ".oven/memory/old.md", "---\nkind: fact # or preference\ndescription: stale\n---")
    writing = call("memory_write", scope="user", id="new", kind="fact", description="fresh")
    provider = ScriptedProvider([writing, "ok", "summary", "ok", "ok"])
    async with open_app(provider=provider, allow=["memory_write"]) as app:
        await app.prompt("remember")
        await app.send(Slash("compact"))
        await app.prompt("next")
        await app.send(Slash("memory", "remove old"))
        await app.prompt("last")
    compacted, removed = (request.messages[-1].text for request in provider.requests[-2:])
    assert "fresh" in compacted and "user old" in compacted
    assert "fresh" in removed and "user old" not in removed
    assert len({request.system for request in provider.requests}) == 1
