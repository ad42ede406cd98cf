"""The spans `invoke_agent`, `chat` and `execute_tool`."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from weakref import WeakKeyDictionary

import trio
from opentelemetry import trace
from opentelemetry.trace import Span, SpanKind, StatusCode, TracerProvider

from oven import Agent, AssistantMessage, ModelRequest, ProviderError, ToolCall, ToolResult, Usage
from oven.errors import explain, root_cause
from oven.events import Delta, Retrying
from oven.hooks import Tracer
from oven.jsontext import dumps
from oven.messages import NOTHING_SPENT
from oven.values import map_texts
from oven_app.extensions.api import ExtensionApi
from oven_app.extensions.services import Catalog
from oven_app.replies import TurnResult
from oven_app.tracing import content

Tracing = Iterator[Callable[[object], None]]

# Where the conventions' name for a provider differs from oven's.
_PROVIDERS = {
    "anthropic-aws": "anthropic",
    "azure": "azure.ai.openai",
    "bedrock": "aws.bedrock",
    "bedrock-mantle": "aws.bedrock",
    "foundry": "azure.ai.inference",
    "gemini": "gcp.gemini",
    "mistral": "mistral_ai",
    "vertex": "gcp.vertex_ai",
    "xai": "x_ai",
}


class SpanTracer(Tracer):
    def __init__(
        self, api: ExtensionApi, provider: TracerProvider | None, name: str, has_content: bool
    ) -> None:
        self._api, self._name, self._has_content = api, name, has_content
        self._tracer = trace.get_tracer("oven", tracer_provider=provider)
        self._spent: dict[Agent, Usage] = {}  # by each agent that is running
        # Of each agent's last request, by id. An item is held so that its id stays its own.
        self._written = WeakKeyDictionary[Agent, dict[int, tuple[object, str]]]()
        self._secrets: set[str] = set()  # that those were masked for

    @contextmanager
    def run(self, agent: Agent, name: str, prompt: str) -> Tracing:
        name = name or self._name
        attributes = {"gen_ai.agent.name": name, **_model_of(agent)}
        with self._span("invoke_agent", name, agent, attributes) as span:

            def note(outcome: object) -> None:
                assert isinstance(outcome, TurnResult | ToolResult)
                answer = [{"role": "assistant", "parts": content.text(outcome.text)}]
                self._add_content(span, "gen_ai.output.messages", lambda: answer)
                if isinstance(outcome, TurnResult):
                    self._spent[agent] = outcome.usage  # with that of its subagents
                    self._note_turn(span, outcome)
                elif outcome.is_error:
                    self._fail(span, outcome.summary, outcome.text)

            question = [{"role": "user", "parts": content.text(prompt)}]
            self._add_content(span, "gen_ai.input.messages", lambda: question)
            self._spent[agent] = NOTHING_SPENT
            try:
                yield note
            finally:
                span.set_attributes(_totals(self._spent.pop(agent)))

    @contextmanager
    def request(self, agent: Agent, request: ModelRequest) -> Tracing:
        attributes = _model_of(agent)
        model, began = attributes["gen_ai.request.model"], time.monotonic()
        with self._span("chat", model, agent, attributes, SpanKind.CLIENT) as span:
            has_streamed = False

            def note(news: object) -> None:
                nonlocal has_streamed
                if isinstance(news, Delta) and not has_streamed:
                    has_streamed, waited = True, time.monotonic() - began
                    span.set_attribute("gen_ai.request.stream", True)
                    span.set_attribute("gen_ai.response.time_to_first_chunk", waited)
                elif isinstance(news, Retrying):
                    span.add_event("oven.retry", {"attempt": news.attempt, "delay": news.delay})
                elif isinstance(news, AssistantMessage):
                    self._note_reply(span, agent, news)

            if self._has_content and span.is_recording():
                span.set_attributes(self._inputs_of(agent, request))
            yield note

    @contextmanager
    def call(self, agent: Agent, call: ToolCall) -> Tracing:
        attributes = {
            "gen_ai.tool.name": call.name,
            "gen_ai.tool.call.id": call.id,
            "gen_ai.tool.type": "function",
        }
        with self._span("execute_tool", call.name, agent, attributes) as span:

            def note(result: object) -> None:
                assert isinstance(result, ToolResult)
                self._add_content(span, "gen_ai.tool.call.result", lambda: result.text)
                if result.is_error:
                    kind = "denied" if result.summary == "denied" else "tool_error"
                    self._fail(span, kind, result.text)

            self._add_content(span, "gen_ai.tool.call.arguments", lambda: call.arguments)
            yield note

    @contextmanager
    def _span(
        self,
        operation: str,
        subject: str,
        agent: Agent,
        attributes: dict[str, str],
        kind: SpanKind = SpanKind.INTERNAL,
    ) -> Iterator[Span]:
        common = {
            "gen_ai.operation.name": operation,
            "gen_ai.conversation.id": self._api.session.id,
        }
        if agent.id:
            common["gen_ai.agent.id"] = agent.id
        # An error's words may quote a message or a key, so the SDK must not record them.
        with self._tracer.start_as_current_span(
            f"{operation} {subject}",
            kind=kind,
            attributes=common | attributes,
            record_exception=False,
            set_status_on_exception=False,
        ) as span:
            try:
                yield span
            except BaseException as error:
                cause = root_cause(error)
                if isinstance(cause, trio.Cancelled):
                    span.set_attribute("oven.cancelled", True)
                elif isinstance(cause, ProviderError):
                    self._fail(span, str(cause.status or cause.fault), explain(cause))
                else:
                    self._fail(span, type(cause).__name__, explain(cause))
                raise

    def _note_turn(self, span: Span, result: TurnResult) -> None:
        if result.usage.cost is not None:
            span.set_attribute("oven.usage.cost", result.usage.cost)
        if result.status == "cancelled":
            span.set_attribute("oven.cancelled", True)
        elif result.status == "failed":
            kind = "misconfigured" if result.misconfigured else "failed"
            self._fail(span, "limit_reached" if result.limit_reached else kind, result.error or "")

    def _note_reply(self, span: Span, agent: Agent, reply: AssistantMessage) -> None:
        usage, reason = reply.usage, content.finish_reason(reply)
        if agent in self._spent:
            self._spent[agent] += usage
        span.set_attributes(
            {
                **_totals(usage),
                "gen_ai.usage.cache_read.input_tokens": usage.cache_read,
                "gen_ai.usage.cache_write.input_tokens": usage.cache_write,
                "gen_ai.usage.reasoning.output_tokens": usage.reasoning,
                "gen_ai.response.finish_reasons": [reason],
            }
        )
        self._add_content(span, "gen_ai.output.messages", lambda: [content.message(reply)])

    def _fail(self, span: Span, kind: str, words: str) -> None:
        span.set_attribute("error.type", kind)
        span.set_status(StatusCode.ERROR, self._masked(words) if self._has_content else None)

    def _add_content(self, span: Span, key: str, make: Callable[[], object]) -> None:
        if self._has_content and span.is_recording():
            value = self._masked(make())
            span.set_attribute(key, value if isinstance(value, str) else dumps(value).decode())

    def _inputs_of(self, agent: Agent, request: ModelRequest) -> dict[str, str]:
        """Each request repeats the one before it, so an item is masked and written only once."""
        if (secrets := self._api.service(Catalog).secrets()) != self._secrets:
            self._secrets = set(secrets)
            self._written.clear()
        before = self._written.get(agent, {})
        now = self._written[agent] = {}

        def listed(items: Sequence[Any], as_data: Callable[[Any], object]) -> str:
            for item in items:
                known = before.get(id(item))
                now[id(item)] = known or (item, dumps(self._masked(as_data(item))).decode())
            return f"[{','.join(now[id(item)][1] for item in items)}]"

        system = self._masked(content.text(request.system))
        return {
            "gen_ai.system_instructions": dumps(system).decode(),
            "gen_ai.input.messages": listed(request.messages, content.message),
            "gen_ai.tool.definitions": listed(request.tools, content.definition),
        }

    def _masked(self, value: Any) -> Any:
        """Text by text: in JSON, an escape could hide a secret from the mask."""
        return map_texts(value, lambda text: self._api.mask(text).encode(errors="replace").decode())


def _model_of(agent: Agent) -> dict[str, str]:
    provider, slash, model = agent.provider.model.partition("/")
    return {
        "gen_ai.provider.name": _PROVIDERS.get(provider, provider) if slash else "unknown",
        "gen_ai.request.model": model or provider,
    }


def _totals(usage: Usage) -> dict[str, int]:
    return {"gen_ai.usage.input_tokens": usage.prompt, "gen_ai.usage.output_tokens": usage.output}
