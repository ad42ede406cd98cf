"""What is saved, and what comes back."""

import stat

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oven import jsontext
from oven.history import INTERRUPTED
from oven.testing import ScriptedProvider, call
from oven_app import ConfigError, GetHistory, Redo, Slash, Undo, open_app
from oven_app.sessions.records import decode
from tests.helpers import results, write

pytestmark = pytest.mark.usefixtures("project")


async def converse(*prompts, script=None, **options):
    """Each prompt is answered in capitals. Returns the history's texts and the last state."""
    provider = ScriptedProvider(script or [prompt.upper() for prompt in prompts])
    async with open_app(provider=provider, **options) as app:
        for prompt in prompts:
            await app.prompt(prompt)
        return [message.text for message in await app.send(GetHistory())], app.state


def session_file(home):
    (path,) = home.rglob("*.jsonl")
    return path


async def test_a_session_resumes_by_id_or_as_the_folders_latest(project, tmp_path):
    _, first = await converse("a")
    await converse("b")
    await converse("elsewhere", cwd=tmp_path)

    assert (await converse(continue_latest=True))[0] == ["b", "B"]
    history, state = await converse("c", session=first.session_id)
    assert (history, state.session_id) == (["a", "A", "c", "C"], first.session_id)
    assert (await converse(continue_latest=True))[0] == history


async def test_only_the_owner_can_read_sessions(home):
    await converse("a")
    paths = [home / ".oven", *(home / ".oven").rglob("*")]
    assert {stat.S_IMODE(path.stat().st_mode) for path in paths} == {0o700, 0o600}


async def test_nothing_is_written_without_a_prompt_or_with_no_session(home):
    await converse()
    history, state = await converse("a", no_session=True)
    assert (history, state.saved) == (["a", "A"], False)
    assert not (home / ".oven" / "sessions").exists()


@pytest.mark.parametrize(
    "options", [{"continue_latest": True}, {"session": "0123"}, {"session": "*"}, {"session": ".."}]
)
async def test_a_missing_session_is_never_replaced_by_another(options, tmp_path):
    await converse("a", cwd=tmp_path)
    with pytest.raises(ConfigError, match=r"[Nn]o session"):
        await converse(**options)


async def test_a_live_session_is_refused_to_a_second_writer():
    async with open_app(provider=ScriptedProvider(["A"])) as app:
        await app.prompt("a")
        with pytest.raises(ConfigError, match="in use by another oven"):
            await converse(continue_latest=True)
    assert (await converse(continue_latest=True))[0] == ["a", "A"]


async def test_folders_with_similar_names_share_nothing_and_a_renamed_one_loses_nothing(tmp_path):
    for folder in ("a_b", "a/b"):
        (tmp_path / folder).mkdir(parents=True)
        await converse(folder, cwd=tmp_path / folder)
    assert (await converse(continue_latest=True, cwd=tmp_path / "a_b"))[0] == ["a_b", "A_B"]

    async with open_app(cwd=(tmp_path / "a_b").rename(tmp_path / "renamed")) as app:
        choices = {choice.label: choice for choice in (await app.send(Slash("resume"))).choices}
        await app.send(Slash("resume", choices["a_b"].value.split()[1]))
        assert [message.text for message in await app.send(GetHistory())] == ["a_b", "A_B"]


async def test_a_torn_last_line_costs_that_line_alone(home):
    await converse("a")
    with session_file(home).open("ab") as file:
        file.write(b'{"n":99,"at":1,"type":"user_mess')

    _, state = await converse("b", continue_latest=True)

    assert "1 damaged line" in state.warnings[0]
    assert (await converse(continue_latest=True))[0] == ["a", "A", "b", "B"]


@pytest.mark.parametrize("junk", [b"\0" * 50, b"{not json", b"[1]", b'{"type":"user_message"}'])
async def test_damage_in_the_middle_is_skipped_and_reported(home, junk):
    await converse("a\u2028b", "c")
    lines = session_file(home).read_bytes().split(b"\n")
    number = next(n for n, line in enumerate(lines) if "A\u2028B".encode() in line)
    lines[number] = junk
    session_file(home).write_bytes(b"\n".join(lines))

    history, state = await converse(continue_latest=True)

    assert history == ["a\u2028b", "c", "C"]
    assert f"line {number + 1} of file 1" in state.warnings[0]


async def test_a_session_opens_without_its_header_and_after_an_editor_saved_it(home):
    await converse("a")
    _, rest = session_file(home).read_bytes().split(b"\n", 1)
    session_file(home).write_bytes(b"\xef\xbb\xbf" + rest.replace(b"\n", b"\r\n\r\n"))
    history, state = await converse(continue_latest=True)
    assert (history, state.warnings) == (["a", "A"], ())


async def test_a_lost_result_or_call_never_makes_a_request_invalid(home, project):
    write(project / "one", "first")
    write(project / "two", "second")
    reads = [call("file_read", path="one"), call("file_read", path="two")]
    await converse("go", script=[reads, call("file_read", path="gone"), "done"])
    lines = session_file(home).read_bytes().splitlines(keepends=True)
    kept = [line for line in lines if b"first" not in line or b"tool_result" not in line]
    session_file(home).write_bytes(b"".join(line for line in kept if b'"gone"' not in line))

    provider = ScriptedProvider(["ok"])
    async with open_app(provider=provider, continue_latest=True) as app:
        await app.prompt("hi")

    lost, intact = results(provider.requests[0])
    assert lost.text == INTERRUPTED
    assert "second" in intact.text


async def test_a_newer_format_is_refused_and_left_alone(home):
    await converse("a")
    newer = session_file(home).read_bytes().replace(b'"version":1', b'"version":2')
    session_file(home).write_bytes(newer)
    with pytest.raises(ConfigError, match="Upgrade oven"):
        await converse(continue_latest=True)
    assert session_file(home).read_bytes() == newer


async def test_a_prompt_that_cannot_be_saved_is_not_sent(home):
    write(home / ".oven" / "sessions", "a file where the folder should be")
    provider = ScriptedProvider(["A"])
    async with open_app(provider=provider) as app:
        result = await app.prompt("a")
    assert result.status == "failed"
    assert "Could not save the session" in result.error
    assert provider.requests == []


async def test_undo_and_redo_are_appended_and_survive_a_restart(home):
    await converse("a", "b")
    before = session_file(home).read_bytes()

    async with open_app(continue_latest=True) as app:
        assert (await app.send(Undo())).draft == "b"
    assert (await converse(continue_latest=True))[0] == ["a", "A"]
    async with open_app(continue_latest=True) as app:
        await app.send(Redo())

    assert (await converse(continue_latest=True))[0] == ["a", "A", "b", "B"]
    assert session_file(home).read_bytes().startswith(before)


async def test_a_lone_surrogate_is_saved_as_valid_json():
    await converse("half \ud83d pair")
    assert (await converse(continue_latest=True))[0] == ["half ? pair", "HALF ? PAIR"]


JSON = st.recursive(
    st.none() | st.integers(-5, 5) | st.sampled_from(["text", "tool_call", "prompt", ""]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["type", "text", "id", "input"]), inner, max_size=3)
    ),
    max_leaves=5,
)
FIELDS = st.sampled_from(["n", "at", "parts", "usage", "to", "total", "text", "version", "origin"])
TYPES = st.sampled_from(["user_message", "assistant_message", "tool_result", "rewound", "spent"])


@settings(max_examples=300)
@given(TYPES, st.dictionaries(FIELDS, JSON), st.binary(max_size=3))
def test_any_line_is_either_read_or_reported(kind, fields, suffix):
    line = jsontext.dumps({"n": 1, "at": 0, **fields, "type": kind}) + suffix
    damaged = []
    assert len(list(decode([line], damaged.append))) + len(damaged) == 1
