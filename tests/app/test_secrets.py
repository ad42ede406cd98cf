import random
import string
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


def random_text(size, letters=string.ascii_letters + string.digits):
    return "".join(random.Random(size).choices(letters, k=size))


# Built here, so that no scanner takes this file for a leak.
TOKENS = {
    "token: ": "ghp_" + random_text(36),
    "GITLAB=": "glpat-" + random_text(20),
    "aws_access_key_id = ": "AKIA" + random_text(16, string.ascii_uppercase),
    "AWS_SECRET_ACCESS_KEY: ": random_text(39) + "/",
    "//registry.test/:_authToken=": "npm_" + random_text(36),
    "//old.test/:_authToken=": random_text(36, "0123456789abcdef-"),
    "\x1b[32m": "sk_live_" + random_text(24),
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
async def test_tokens_are_masked_and_survive_an_edit(project, home, monkeypatch, encoding):
    monkeypatch.delenv("OVEN_API_KEY")
    text = "".join(f"{label}{token}\r\n" for label, token in TOKENS.items())
    (file := project / "prod.yaml").write_bytes(text.encode(encoding))
    write(project / "copy", text)
    masked = "".join(f"{label}{mask_for(token)}\n" for label, token in TOKENS.items())
    reads = [call("file_read", path="prod.yaml"), call("grep", pattern="[=:]")]
    reads.append(call("bash", command="cat copy"))
    provider = ScriptedProvider(
        [reads, call("file_write", path="prod.yaml", content=f"new\n{masked}"), "done"]
    )
    async with open_app(provider=provider, mode="auto") as app:
        await app.prompt("go")
    assert file.read_bytes() == f"new\r\n{text}".encode(encoding)
    [session] = home.rglob("*.jsonl")
    seen = repr(provider.requests) + session.read_text()
    assert [token for token in TOKENS.values() if token in seen] == []


@given(st.integers(1, 50))
def test_a_token_is_masked_however_a_stream_is_cut(size):
    token, masker = TOKENS["token: "], text_masker([])
    text = f"a go {token}, \x1b[1m{token}x {token}"
    pieces = [masker.feed(text[start : start + size]) for start in range(0, len(text), size)]
    assert "".join(pieces) + masker.flush() == masker.mask(text) and token not in masker.mask(text)


def test_ordinary_code_and_placeholders_are_not_masked():
    text = f"""ghp_{"x" * 36} AKIAIOSFODNN7EXAMPLE npm_config_strict_peer_dependencies
    hf_hub_download_with_retries_and_backoff task-ant-{random_text(70)} ASIAPACIFICREGIONNAMES
    secret_access_key = settings.credentials.secret_access_key _authToken=${{NPM_TOKEN}}
    self._auth = HTTPDigestAuthenticationHandlerWithRetry(user) sha512-{random_text(86)}=="""
    assert text_masker([]).mask(text) == text


async def test_the_values_of_withheld_variables_are_masked(project, monkeypatch):
    secret = {"SHOP_SECRET_KEY": random_text(20), "DB_URL": f"pg://me:{random_text(14)}@db/shop"}
    plain = {"SSH_AUTH_SOCK": "/run/user/1000/agent.1", "AUTH_USER_MODEL": "accounts.Member2"}
    plain |= {"PGPASSWORD": "postgres", "AUTH_URL": "https://login.test/v2"}
    for name, value in (secret | plain).items():
        monkeypatch.setenv(name, value)
    [result], _ = await run(call("bash", command="env"))
    assert all(f"{name}={value}" in result.text for name, value in plain.items())
    assert f"pg://me:{mask_for(random_text(14))}@db/shop" in result.text
    assert random_text(20) not in result.text
