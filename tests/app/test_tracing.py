import asyncio
import json
from types import SimpleNamespace

import pytest
import trio
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import SpanKind, StatusCode

from oven import AssistantMessage, ProviderError, Usage
from oven.messages import Text
from oven.testing import ScriptedProvider, call
from oven_app import Cancel, Slash, open_app, open_blocking_app
from oven_app.aio import open_asyncio_app
from oven_app.tracing import tracing
from tests.helpers import write

KEY = "sk-ant-api03-" + "k3Y" * 12


class Traces:
    def __init__(self):
        self.exporter, self.provider = InMemorySpanExporter(), TracerProvider()
        self.provider.add_span_processor(SimpleSpanProcessor(self.exporter))
        self.span = self.provider.get_tracer("test").start_as_current_span

    def options(self, script, **chosen):
        model = ScriptedProvider(script, model="xai/m")
        return {"provider": model, "extensions": [tracing(self.provider, **chosen)]}

    def named(self, name):
        return [span for span in self.exporter.get_finished_spans() if span.name == name]

    def tree(self, parent=None):
        spans = sorted(self.exporter.get_finished_spans(), key=lambda span: span.start_time)
        below = [span for span in spans if (span.parent and span.parent.span_id) == parent]
        return [
            {span.name: inner} if (inner := self.tree(span.context.span_id)) else span.name
            for span in below
        ]

    def text(self):
        return "".join(span.to_json() for span in self.exporter.get_finished_spans())


@pytest.fixture
def traces(project):
    return Traces()


async def test_spans_nest_under_the_callers_and_add_up(traces):
    def look_up() -> str:
        """Look it up."""
        with traces.span("query"):
            return "found"

    usage = Usage(input=10, output=5, cache_read=100, cache_write=20, reasoning=2, cost=0.5)
    said = AssistantMessage((Text("done"),), usage=usage)
    job = call("task", description="do", prompt="do it", role="general")
    options = traces.options([call("look_up"), job, said, said, "again"])
    async with open_app(tools=[look_up], **options) as app:
        with traces.span("first"):
            result = await app.prompt("go")
        await app.send(Slash("reload"))
        with traces.span("second"):
            await app.prompt("more")
    subagent = {"execute_tool task": [{"invoke_agent general": ["chat m"]}]}
    turn = ["chat m", {"execute_tool look_up": ["query"]}, "chat m", subagent, "chat m"]
    assert traces.tree() == [
        {"first": [{"invoke_agent oven": turn}]},
        {"second": [{"invoke_agent oven": ["chat m"]}]},
    ]
    first, *_, chat, _ = traces.named("chat m")
    assert first.attributes["gen_ai.response.finish_reasons"] == ("tool_call",)
    attributes = dict(chat.attributes)
    assert chat.kind is SpanKind.CLIENT
    assert attributes.pop("gen_ai.response.time_to_first_chunk") >= 0
    assert attributes == {
        "gen_ai.operation.name": "chat",
        "gen_ai.conversation.id": result.session_id,
        "gen_ai.provider.name": "x_ai",
        "gen_ai.request.model": "m",
        "gen_ai.request.stream": True,
        "gen_ai.response.finish_reasons": ("stop",),
        "gen_ai.usage.input_tokens": 130,
        "gen_ai.usage.output_tokens": 5,
        "gen_ai.usage.cache_read.input_tokens": 100,
        "gen_ai.usage.cache_write.input_tokens": 20,
        "gen_ai.usage.reasoning.output_tokens": 2,
    }
    whole, part = (traces.named(f"invoke_agent {name}")[0] for name in ("oven", "general"))
    assert [span.attributes["gen_ai.usage.input_tokens"] for span in (whole, part)] == [260, 130]
    assert whole.attributes["oven.usage.cost"] == 1.0


@pytest.mark.parametrize("content", [False, True])
async def test_errors_are_typed_and_words_are_recorded_only_if_asked(
    content, traces, project, monkeypatch
):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    write(project / "a", "private old")
    edit = {"path": "a", "old_string": "private old", "new_string": "private new"}
    calls = [
        call("file_read", path="private"),
        call("file_edit", edits=[edit, edit | {"path": "/x"}]),
    ]
    refusal = ProviderError(f"private words, {KEY}", status=401)
    options = traces.options([["private reply", *calls], refusal], content=content)
    async with open_app(**options) as app:
        await app.prompt(f"private prompt, {KEY}")
    spans = traces.exporter.get_finished_spans()
    failed = [span for span in spans if span.status.status_code is StatusCode.ERROR]
    assert [(span.name, span.attributes["error.type"]) for span in failed] == [
        ("execute_tool file_read", "tool_error"),
        ("execute_tool file_edit", "denied"),
        ("chat m", "401"),
        ("invoke_agent oven", "failed"),
    ]
    assert KEY not in traces.text()
    assert ("private" in traces.text()) == content
    if content:
        messages = json.loads(traces.named("chat m")[1].attributes["gen_ai.input.messages"])
        parts = [(each["role"], part["type"]) for each in messages for part in each["parts"]]
        assert {("assistant", "tool_call"), ("tool", "tool_call_response")} < set(parts)
        assert json.loads(failed[0].attributes["gen_ai.tool.call.arguments"]) == {"path": "private"}


async def test_a_secret_that_is_learnt_later_is_masked_in_earlier_messages(traces):
    secrets = []
    options = traces.options(["One.", "Two."], content=True)
    options["extensions"].append(lambda api: api.add_secrets(lambda: secrets))
    async with open_app(**options) as app:
        await app.prompt("The word is swordfish.")
        secrets.append("swordfish")
        await app.prompt("Again.")
    sent = [span.attributes["gen_ai.input.messages"] for span in traces.named("chat m")]
    assert ["swordfish" in each for each in sent] == [True, False]


async def test_a_cancel_ends_every_span_without_an_error(traces):
    async def wait() -> None:
        """Wait."""
        await app.send(Cancel())
        await trio.sleep_forever()

    async with open_app(tools=[wait], **traces.options([call("wait")])) as app:
        await app.prompt("go")
    for name in ("execute_tool wait", "invoke_agent oven"):
        [span] = traces.named(name)
        assert span.attributes["oven.cancelled"] and span.status.is_unset


async def test_a_broken_sampler_harms_no_turn(traces):
    traces.provider.sampler = SimpleNamespace(should_sample=lambda *_: 1 / 0)
    async with open_app(**traces.options([call("glob", pattern="*"), "done"])) as app:
        assert (await app.prompt("go")).text == "done"
    assert app.state.warnings == ("Tracing failed: ZeroDivisionError: division by zero",)


async def test_a_subagent_in_the_background_stays_under_its_call(traces):
    job = call("task", description="do", prompt="do it", role="general", background=True)
    main = iter([job, call("job", name="task-1", action="await"), "done", "done"])
    options = traces.options(
        lambda request: "ok" if "subagent of" in request.system else next(main)
    )
    async with open_app(**options) as app:
        await app.prompt("go")
    subagent = {"execute_tool task": [{"invoke_agent general": ["chat m"]}]}
    assert subagent in traces.tree()[0]["invoke_agent oven"]


@pytest.mark.parametrize("caller", ["asyncio", "plain"])
def test_other_callers_and_their_tools_are_in_the_trace(caller, traces):
    def plain() -> None:
        """Look it up."""
        with traces.span("query"):
            pass

    async def awaited() -> None:
        """Look it up."""
        await asyncio.sleep(0)
        plain()

    look_up = awaited if caller == "asyncio" else plain
    options = traces.options([call(look_up.__name__), "done"], name="shop", content=True)
    options |= {"tools": [look_up], "builtins": False}

    async def main():
        async with open_asyncio_app(**options) as app:
            with traces.span("request"):
                await app.prompt("go")

    if caller == "asyncio":
        asyncio.run(main())
    else:
        with open_blocking_app(**options) as app, traces.span("request"):
            app.prompt("go")
    turn = ["chat m", {f"execute_tool {look_up.__name__}": ["query"]}, "chat m"]
    assert traces.tree() == [{"request": [{"invoke_agent shop": turn}]}]


@pytest.mark.parametrize("builtins", [True, False])
async def test_the_setting_traces_to_the_global_provider(traces, monkeypatch, builtins):
    monkeypatch.setattr("opentelemetry.trace.get_tracer_provider", lambda: traces.provider)
    for is_on in (False, True):
        model = ScriptedProvider(["done"], model="xai/m")
        async with open_app(provider=model, tracing=is_on, builtins=builtins) as app:
            await app.prompt("go")
    assert traces.tree() == [{"invoke_agent oven": ["chat m"]}]
