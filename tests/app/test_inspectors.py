import json

import pytest
import trio

from oven.testing import ScriptedProvider, call
from oven_app import CommandError, Prompt, Row, Slash, open_app, to_json
from tests.helpers import results, write


def start(script="ok", **options):
    return open_app(provider=ScriptedProvider(script), **options)


@pytest.mark.parametrize("name", ["status", "queue", "context", "extensions", "docs"])
async def test_each_has_text_for_people_and_data_for_programs(project, name):
    async with start() as app:
        reply = await app.send(Slash(name))
    assert reply.text and isinstance(json.loads(to_json(reply))["data"], dict | list)


async def test_status_has_the_rows_of_other_features(project):
    def weather(api):
        api.add_to_report("status", lambda: [Row("Weather: fine")])

    async with start(extensions=[weather], mode="ask") as app:
        lines = (await app.send(Slash("status"))).text.splitlines()
    assert {"Weather: fine", "Mode: ask", "Model: scripted"} <= set(lines)


async def test_the_queue_is_listed_and_taken_back_while_a_turn_runs(project):
    async with start(lambda _: trio.sleep_forever()) as app:
        for text in ("running", "one", "two", "three"):
            await app.send(Prompt(text))
        choices = (await app.send(Slash("queue"))).choices
        assert [choice.label for choice in choices] == ["one", "two", "three"]
        assert (await app.send(Slash("queue", choices[1].value.split()[1]))).draft == "two"
        assert (await app.send(Slash("queue", "clear"))).draft == "one\nthree"
        assert app.state.queue == ()


async def test_context_shows_what_is_large_and_the_prompt_that_is_sent(project):
    write(project / "AGENTS.md", "word " * 800)
    write(project / "big.txt", "a line of forty characters, more or less\n" * 400)
    provider = ScriptedProvider([call("file_read", path="big.txt"), "done"])
    async with open_app(provider=provider) as app:
        before = await app.send(Slash("context", "prompt"))
        await app.prompt("read")
        sizes = (await app.send(Slash("context"))).data
    assert before.text == provider.requests[0].system
    assert 1_000 <= sizes["fragments"]["instructions"] < 1_100
    assert sizes["messages"]["results of file_read"] > 4_000
    assert set(sizes["tools"]) == {spec.name for spec in provider.requests[0].tools}


async def test_docs_are_found_by_name_or_by_words(project):
    async with start() as app:
        assert (await app.send(Slash("docs", "Trust.md"))).text.startswith("# Trust")
        assert (await app.send(Slash("docs", "revoke digest"))).choices[0].value == "/docs trust"
        with pytest.raises(CommandError, match="extensions"):
            await app.send(Slash("docs", "../README"))


async def test_the_model_can_read_the_docs_and_write_an_extension_for_the_user(project, home):
    def copy_the_example(request):
        code = results(request)[-1].text.split("```python\n")[1].split("```")[0]
        return call("file_write", path="~/.oven/extensions/words.py", content=code)

    script = [
        call("tool_search", query="write an extension"),
        call("tool_call", name="oven_docs", arguments={"page": "examples/word_count"}),
        copy_the_example,
        "Now /reload.",
        call("tool_call", name="oven_status"),
        "It is there.",
    ]
    provider = ScriptedProvider(script)
    async with open_app(provider=provider, on_request=lambda request: True) as app:
        await app.prompt("add a tool")
        await app.send(Slash("reload"))
        await app.prompt("is it there?")
    found, *_, status = results(provider.requests[-1])
    assert found.text.startswith("oven_docs") and "words (user): loaded" in status.text
    assert "word_count" in [spec.name for spec in provider.requests[-1].tools]
