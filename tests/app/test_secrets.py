from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oven import Capability, ProviderError, ToolContext, ToolResult, tool
from oven.testing import ScriptedProvider, call
from oven_app import OutputDelta, Shell, Steer, open_app, to_json
from oven_app.runtime.masking import mask_for, text_masker
from oven_app.safety.secrets import KnownKeys
from tests.helpers import results, results_of, write

KEY = "sk-live-9f8e7d6c5b4a39281706"
MASK = mask_for(KEY)


@pytest.fixture(autouse=True)
def key(home, monkeypatch):
    monkeypatch.setenv("OVEN_API_KEY", KEY)


run = partial(results_of, mode="auto")


async def test_no_child_gets_a_key(project, monkeypatch):
    variables = {"GROQ_API_KEY": "x", "HEADER": f"Bearer {KEY}", "LATE": "late-0123456789"}
    for name, value in {**variables, "PLAIN": "x"}.items():
        monkeypatch.setenv(name, value)

    def fill(api):
        api.service(KnownKeys).add(variables["LATE"])

    provider = ScriptedProvider([call("bash", command="env > by_model"), "done"])
    async with open_app(provider=provider, mode="auto", extensions=[fill]) as app:
        await app.prompt("go")
        await app.send(Shell("env > by_user"))
    for file in ("by_model", "by_user"):
        names = {line.partition("=")[0] for line in (project / file).read_text().splitlines()}
        assert "PLAIN" in names and not names & {"OVEN_API_KEY", *variables}


async def test_a_key_that_the_user_passes_on_is_still_masked(project):
    [result], _ = await run(call("bash", command="echo $OVEN_API_KEY"), pass_keys=["OVEN_API_KEY"])
    assert result.text == MASK


async def test_a_key_reaches_no_request_session_log_or_live_output(project, home, monkeypatch):
    monkeypatch.setenv("OVEN_LOG", str(home / "oven.log"))
    write(project / "notes.txt", f"key = {KEY}\nname = a\n")
    write(project / "AGENTS.md", f"Use {KEY}.")
    in_halves = "head -c 15 notes.txt; sleep 0.05; tail -c +16 notes.txt"

    @tool(Capability.READ)
    async def leaky(context: ToolContext, crash: bool) -> ToolResult:
        context.progress(KEY[:9])
        context.progress(KEY[9:])
        if crash:
            raise ValueError(KEY)
        return ToolResult("ok", summary=KEY, details={"deep": [{"key": KEY}]})

    calls = [
        call("file_read", path="notes.txt"),
        call("grep", pattern="key"),
        call("bash", command=in_halves),
        call("file_edit", path="notes.txt", old_string="name = a", new_string="name = b"),
        call("leaky", crash=False),
        call("leaky", crash=True),
    ]
    provider = ScriptedProvider([calls, ProviderError(f"Wrong key: {KEY}")])
    async with open_app(provider=provider, mode="auto", tools=[leaky]) as app:
        output = app.subscribe(OutputDelta)
        reply = await app.send(Shell(in_halves))
        turn = await app.prompt(f"my key is {KEY}")

    live = {}
    async for delta in output:
        live[delta.call_id] = live.get(delta.call_id, "") + delta.text
    assert len(live) == 4 and all(MASK in text for text in live.values())
    assert all(MASK.encode() in to_json(result) for result in results(provider.requests[-1]))
    assert MASK in reply.data.text and MASK in turn.error
    assert KEY not in repr(provider.requests)
    [session] = home.rglob("*.jsonl")
    for file in (session, home / "oven.log"):
        assert MASK in file.read_text() and KEY not in file.read_text()
        assert file.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("dummy", ["test", "ollama", "your-api-key-here", "sk-no-key-required"])
async def test_a_dummy_key_masks_nothing(project, monkeypatch, dummy):
    monkeypatch.setenv("OVEN_API_KEY", dummy)
    monkeypatch.setenv("STAGE", dummy)
    [result], _ = await run(call("bash", command="echo a $STAGE run"))
    assert result.text == f"a {dummy} run"


@pytest.mark.parametrize(
    "change",
    [
        call("file_edit", path="a.ini", old_string=f"key = {MASK}", new_string=f"token = {MASK}"),
        call("file_write", path="a.ini", content=f"token = {MASK}\n"),
    ],
)
async def test_changing_a_file_keeps_its_real_key(project, change):
    file = write(project / "a.ini", f"key = {KEY}\n")
    [_, changed], _ = await run(call("file_read", path="a.ini"), change)
    assert file.read_text() == f"token = {KEY}\n"
    assert KEY not in repr(changed)


async def test_an_edit_that_asks_first_keeps_the_key_too(project):
    file = write(project.parent / "outside.ini", f"key = {KEY}\n")
    edit = call("file_edit", path=str(file), old_string=MASK, new_string=f"'{MASK}'")
    await run(edit, mode="agent", on_request=lambda request: True)
    assert file.read_text() == f"key = '{KEY}'\n"


@pytest.mark.parametrize(
    "attempt",
    [
        call("file_write", path="copy", content=MASK),
        call("file_write", path="copy", content=mask_for("a key of an earlier run")),
        call("bash", command=f"echo '{MASK}' > copy"),
    ],
)
async def test_a_mask_is_refused_where_it_would_be_written(project, attempt):
    [result], _ = await run(attempt)
    assert result.is_error and "mask for a secret" in result.text
    assert not (project / "copy").exists()


@given(st.lists(st.sampled_from([KEY, KEY[:5], KEY[5:], "s", "k-", " "])), st.integers(1, 40))
def test_a_stream_is_masked_like_its_whole_text(words, size):
    text, masker = "".join(words), text_masker([KEY])
    pieces = [masker.feed(text[start : start + size]) for start in range(0, len(text), size)]
    assert "".join(pieces) + masker.flush() == text.replace(KEY, MASK)


async def test_no_prompt_or_approval_shows_a_key_to_observers(project, home):
    write(project / "keys.txt", f"key = {KEY}\nport = 1\n")
    edit = call("file_edit", path="keys.txt", old_string="port = 1", new_string="port = 2")
    provider = ScriptedProvider([call("file_read", path="keys.txt"), edit, "done"])

    async def approve(request):
        await app.send(Steer(f"or {KEY}"))
        return True

    async with open_app(provider=provider, ask=["file_edit"], on_request=approve) as app:
        events = app.subscribe()
        await app.prompt(f"use {KEY}")
    shown = [(event.tag, to_json(event).decode()) async for event in events]
    assert {"turn_started", "asked", "steered"} <= {tag for tag, text in shown if MASK in text}
    assert [tag for tag, text in shown if KEY in text] == []
