import pytest
import trio
from attrs import evolve

from oven import Capability, ToolCall, tool
from oven.gate import Decision, Verdict
from oven.testing import ScriptedProvider, call
from oven_app import open_app
from tests.helpers import results


def named(name, description="Handle a record.", capability=Capability.EXTERNAL):
    @tool(capability)
    async def run(number: int = 0) -> str:
        return f"{name} {number}"

    return evolve(run, spec=evolve(run.spec, name=name, description=description))


def many(api):
    for number in range(300):
        api.add_tool(named(f"crm_record{number}"), deferred=True)
    api.add_tool(named("github_listIssues", "Show a repository's records."), deferred=True)
    api.add_tool(named("scribble", capability=Capability.WRITE), deferred=True)


async def ask(*calls, extensions=(many,), **options):
    provider = ScriptedProvider([list(calls), "done"])
    async with open_app(provider=provider, extensions=extensions, **options) as app:
        turn = await app.prompt("go")
    return results(provider.requests[-1]), provider.requests[0], turn


async def test_hundreds_of_tools_add_nothing_to_a_request_and_can_be_found(project):
    search = call("tool_search", query="list issue records")
    [found], with_them, _ = await ask(search)
    _, without, _ = await ask(search, extensions=())
    assert (with_them.system, with_them.tools) == (without.system, without.tools)
    assert found.text.startswith("github_listIssues: ") and '"number"' in found.text
    assert len(found.text) < 5_000


async def test_a_miss_lists_the_names(project):
    [found], _, _ = await ask(call("tool_search", query="zebra"), extensions=())
    assert "oven_docs" in found.text


@pytest.mark.parametrize("arguments", [{"number": 7}, '{"number": 7}'])
async def test_a_found_tool_is_called(project, arguments):
    [result], _, _ = await ask(
        call("tool_call", name="crm_record1", arguments=arguments), mode="auto"
    )
    assert result.text == "crm_record1 7"


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ({"name": "github_list_issues"}, "Did you mean `github_listIssues`"),
        ({"name": "bash"}, "directly"),
        ({"name": "scribble", "arguments": "{"}, "must be an object"),
        ({"name": "scribble", "number": 1}, "inside `arguments`"),
        ({"name": "scribble", "arguments": {"number": "x"}}, "whole number"),
    ],
)
async def test_a_wrong_call_says_how_to_mend_it(project, arguments, advice):
    [result], _, _ = await ask(ToolCall("", "tool_call", arguments), mode="auto")
    assert result.is_error and advice in result.text


async def test_a_read_only_mode_neither_finds_nor_runs_a_writing_tool(project):
    calls = call("tool_search", query="scribble"), call("tool_call", name="scribble")
    [found, result], _, _ = await ask(*calls, mode="ask")
    assert "scribble" not in found.text and "read-only" in result.text


async def test_a_deny_rule_holds_for_the_real_name(project):
    calls = [call("tool_call", name=f"crm_record{number}") for number in (1, 2)]
    [denied, allowed], _, turn = await ask(*calls, mode="auto", deny=["crm_record1"])
    assert denied.is_error and not allowed.is_error
    assert [denial.tool for denial in turn.denials] == ["crm_record1"]


async def test_approvals_name_the_real_tools_in_the_models_order(project):
    asked = []

    def slow_at_first(api):
        async def judge(context, verdict):
            await trio.sleep(0.05 * (context.tool.name == "crm_record1"))
            return Verdict(Decision.ASK)

        api.judge(judge, order=10)

    calls = [
        call("tool_call", name="crm_record1"),
        call("glob", pattern="*"),
        call("tool_call", name="crm_record2"),
    ]
    await ask(*calls, extensions=(many, slow_at_first), on_request=lambda r: asked.append(r.tool))
    assert asked == ["crm_record1", "glob", "crm_record2"]
