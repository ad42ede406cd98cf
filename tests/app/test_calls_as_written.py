"""Calls in the forms that models bring from other agents, and answers that are cut."""

import json

import pytest
from attrs import evolve

from oven import AssistantMessage, Capability, Tool, ToolResult, tool
from oven.messages import Stop, Text, ToolSpec
from oven.testing import ScriptedProvider, call
from oven_app import open_app
from tests.app.features.served import settings_for
from tests.helpers import results, results_of, write
from tests.servers import Call, ModelServer, Say


async def as_run(written, *extensions):
    """The call as a guard sees it."""
    seen = []

    def guard(api):
        api.judge(lambda context, verdict: seen.append(context.call) or verdict)

    [result], _ = await results_of(written, mode="auto", extensions=[*extensions, guard])
    assert seen, result.text
    return evolve(seen[0], id="")


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (call("bash", command="ls", description="List"), call("bash", command="ls")),
        (call("Bash", command="ls", timeout=5000), call("bash", command="ls", timeout=5)),
        (call("bash", command="ls", timeout=5000), call("bash", command="ls", timeout=5000)),
        (call("shell", command=["bash", "-lc", "ls | wc"]), call("bash", command="ls | wc")),
        (call("shell", command=["ls", "a b"]), call("bash", command="ls 'a b'")),
        (call("exec_command", cmd="ls", cwd="."), call("bash", command="ls", workdir=".")),
        (
            call("bash", command="ls", run_in_background="False"),
            call("bash", command="ls", background=False),
        ),
        (call("Read", file_path="a", limit="5"), call("file_read", path="a", limit=5)),
        (call("functions.file_read", path="a", file_path="a"), call("file_read", path="a")),
        (
            call("read_file", path="a", start_line=3, end_line=4),
            call("file_read", path="a", offset=3, limit=2),
        ),
        (
            call("edit", filePath="a", oldString=1, newText="[2]"),
            call("file_edit", path="a", old_string="1", new_string="[2]"),
        ),
        (
            call("Grep", pattern="x", output_mode="files_with_matches", **{"-i": True, "-n": True}),
            call("grep", pattern="(?i)x", files_only=True),
        ),
        (
            call("MultiEdit", edits='[{"file_path": "a", "oldText": "1", "newText": "2"}]'),
            call("file_edit", path="a", old_string="1", new_string="2"),
        ),
    ],
)
async def test_a_guard_sees_the_call_that_was_meant(project, written, meant):
    assert await as_run(written) == meant


@pytest.mark.parametrize(
    ("written", "advice"),
    [
        (call("file_read", path="a", file_path="b"), "`file_path` is not known"),
        (call("file_write", path="a.py", content={"a": 1}), "must be text"),
        (call("file_edit", path="a", old_string=1.10, new_string="2"), "must be text"),
        (call("bash", command=["ls", "&&", "pwd"]), "must be text"),
        (call("file_issue", title="A", description="B"), "`description` is not known"),
    ],
)
async def test_a_call_that_may_mean_two_things_is_refused(project, written, advice):
    def file_issue(title: str) -> None: ...

    [result], _ = await results_of(written, mode="auto", tools=[file_issue])
    assert result.is_error and advice in result.text


async def test_an_object_is_written_to_a_json_file(project):
    await results_of(call("Write", file_path="a.json", content={"né": [1]}), mode="auto")
    assert (project / "a.json").read_text() == '{\n  "né": [\n    1\n  ]\n}\n'


async def test_a_tool_of_that_very_name_is_not_taken_for_another(project):
    @tool(Capability.READ)
    def read(file_path: str) -> str:
        return f"own {file_path}"

    [result], _ = await results_of(call("read", file_path="a"), tools=[read])
    assert result.text == "own a"


REMOTE = {
    "type": "object",
    "properties": {
        "ids": {"type": "array", "items": {"$ref": "#/$defs/id"}},
        "limit": {"anyOf": [{"type": "integer"}, {"type": "null"}]},
        "code": {"type": ["string", "integer"]},
        "path": {"type": "string"},
        "free": {},
        "loop": {"$ref": "#/properties/loop"},
    },
    "$defs": {"id": {"type": "integer"}},
}


@pytest.mark.parametrize("way", ["declared", "tool_call", "by name"])
async def test_a_tool_with_only_a_schema_gets_its_types_and_all_that_is_valid(project, way):
    async def run(context):
        return ToolResult("ok")

    def remote(api):
        made = Tool(ToolSpec("remote", "", REMOTE), Capability.READ, run)
        api.add_tool(made, deferred=way != "declared")

    valid = {"code": "007", "free": "[1]", "file_path": "extra", "loop": "1"}
    arguments = {"ids": '[1, "2"]', "limit": "10", **valid}
    written = call("remote", **arguments)
    if way == "tool_call":
        written = call("tool_call", name="remote", arguments=json.dumps(arguments))
    assert await as_run(written, remote) == call("remote", ids=[1, 2], limit=10, **valid)


@pytest.mark.parametrize(
    ("written", "rule"),
    [
        (call("Bash", cmd="touch made"), "bash(touch *)"),
        (call("shell", command=["touch", "made"]), "bash(touch *)"),
        (call("Write", file_path="made", content=""), "file_write(made)"),
        (call("bash", command="cat key.txt > ../made", workdir="sub"), "file_read(sub/key.txt)"),
    ],
)
async def test_rules_hold_in_every_form(project, written, rule):
    write(project / "sub/key.txt", "secret")
    [result], _ = await results_of(written, mode="auto", deny=[rule])
    assert result.text.startswith("Denied") and not (project / "made").exists()


async def test_a_command_starts_in_its_workdir(project):
    (project / "a b").mkdir()
    calls = [call("bash", command="pwd", workdir=each) for each in ("a b", "missing")]
    (there, missing), _ = await results_of(calls)
    assert there.text == str(project / "a b")
    assert missing.text.startswith(f"There is no folder {project}/missing.")


async def test_a_rule_that_allows_a_command_does_not_allow_it_elsewhere(project):
    written = call("bash", command="touch made", workdir="..")
    [result], _ = await results_of(written, allow=["bash(touch *)"], disabled=["sandbox"])
    assert f"It would start in {project.parent}." in result.text
    assert not (project.parent / "made").exists()


@pytest.mark.parametrize("api", ["openai-chat", "openai-responses"])
async def test_a_failed_command_is_not_headed_as_an_error(project, api):
    calls = [Call("bash", {"command": "echo Passed; exit 1"}), Call("file_read", {"path": "no"})]
    with ModelServer([Say(calls=calls), "Done."]) as server:
        async with open_app(**settings_for(server, api, mode="auto")) as app:
            await app.prompt("Go.")
    sent = server.requests[1].raw
    assert rb'"Passed\n[Exit code 1]"' in sent and sent.count(b'"Error: ') == 1


def cut(text):
    return AssistantMessage((Text(text),), Stop.LENGTH)


async def test_a_cut_answer_goes_on_and_is_whole(project):
    provider = ScriptedProvider([cut('{"a": "o'), cut("ne "), 'two"}', "Next."])
    async with open_app(provider=provider) as app:
        first = await app.prompt("Go.", output=dict[str, str])
        second = await app.prompt("Again.")
    assert (first.text, first.output) == ('{"a": "one two"}', {"a": "one two"})
    assert second.text == "Next."


async def test_an_answer_that_is_cut_again_and_again_ends_the_turn(project):
    async with open_app(provider=ScriptedProvider(lambda request: cut("la"))) as app:
        result = await app.prompt("Sing.")
    assert (result.text, result.limit_reached) == ("lalalala", True)


async def test_a_subagents_cut_report_is_whole(project):
    script = [call("task", description="d", prompt="p"), cut("Fo"), "und.", "Done."]
    provider = ScriptedProvider(script)
    async with open_app(provider=provider) as app:
        await app.prompt("Go.")
    assert "Found." in results(provider.requests[-1])[0].text
