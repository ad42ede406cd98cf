"""The loop: ask the model, run the calls it asks for, repeat."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import trio
from attrs import Factory, define, evolve, field

from oven.asking import Ask
from oven.continuing import GO_ON, MAX_CONTINUATIONS, pieces_of_answer, whole_answer
from oven.errors import LimitReached, ProviderError
from oven.events import Emit, Event, Replied, Retrying, StepStarted, TextDelta
from oven.gate import Gate, Mode, offers
from oven.history import History
from oven.hooks import Hooks, Tracer
from oven.host.protocol import Host, one_moment
from oven.lazy import lazy
from oven.messages import (
    NOTHING_SPENT,
    AssistantMessage,
    Origin,
    Stop,
    Text,
    ToolCall,
    ToolSpec,
    UserMessage,
)
from oven.progress import Progress
from oven.provider import ModelRequest, Provider, Sampling
from oven.timeouts import keeping_the_timer
from oven.tooling import Tool

if TYPE_CHECKING:
    from oven import call_repair
    from oven import calls as scheduler
else:
    call_repair = lazy("oven.call_repair")
    scheduler = lazy("oven.calls")


@define(eq=False, kw_only=True)
class Agent:
    """Every field is read anew at each step, so its owner may change any of them mid-turn."""

    provider: Provider
    host: Host
    workspace: str  # absolute, with links resolved
    tools: Iterable[Tool] = ()
    # What a request says of a tool. One that it leaves out can still be called.
    declare: Callable[[Tool], ToolSpec | None] = lambda tool: tool.spec
    system: str = ""
    sampling: Sampling | None = None
    history: History = Factory(History)
    gate: Gate = Factory(Gate)
    hooks: Hooks = Factory(Hooks)
    tracer: Tracer = Factory(Tracer)
    emit: Emit = lambda event: None
    ask: Ask | None = None  # None where nobody can answer
    rewrite_lock: trio.StrictFIFOLock = Factory(trio.StrictFIFOLock)  # shared with subagents
    # The program's own, for its tools and hooks. It may hold secrets, so no error prints it.
    deps: Any = field(default=None, repr=False)
    id: str = ""  # empty for the main agent
    read_only: bool = False
    cache_key: str = ""
    long_cache: bool = False  # see `ModelRequest`
    expects_call: bool = False  # likewise
    steps: int = 0  # of the current run
    progress: Progress = field(factory=Progress, init=False)  # a copy of the agent has its own

    @property
    def is_main(self) -> bool:
        return not self.id

    @property
    def rights(self) -> Mode:
        return Mode.ASK if self.read_only else self.gate.rights

    def hides(self, tool: Tool) -> bool:
        if tool.hidden_from and tool.hidden_from(self):
            return True
        return any(hide(self, tool) for hide in self.hooks.hide_tool)

    def visible_tools(self) -> tuple[ToolSpec, ...]:
        """Sorted, so that the order of registration cannot break the provider's cache."""
        rights = self.rights
        tools = [tool for tool in self.tools if offers(rights, tool.capability)]
        tools = [tool for tool in tools if not (tool.hidden_from and tool.hidden_from(self))]
        for hide in self.hooks.hide_tool:
            tools = [tool for tool in tools if not hide(self, tool)]
        replaced = {name for tool in tools for name in tool.replaces}
        named = {tool.spec.name: tool for tool in tools}
        specs = (self.declare(named[name]) for name in sorted(named.keys() - replaced))
        return tuple(filter(None, specs))

    def note(self, text: str, topic: str = "") -> None:
        """Tell the model something. A note that repeats the last on its topic is dropped."""
        message = UserMessage.of(f"<note>{text}</note>", Origin.NOTE, topic)
        if self.history.last_note(topic) != message.text:
            self.history.append(message)

    async def run(self, prompt: str | None = None) -> AssistantMessage:
        """Take steps until the model answers without a call, and return that answer."""
        if prompt is not None:
            self.history.append(UserMessage.of(prompt))
        self.steps = 0
        with keeping_the_timer():
            return await self._take_steps()

    async def _take_steps(self) -> AssistantMessage:
        while True:
            await self.step()
            reply = self.history.messages[-1]  # a result, unless the step ended in an answer
            if not isinstance(reply, AssistantMessage) or self.asks_for_the_rest():
                continue
            if reply.stop is Stop.LENGTH:
                raise LimitReached(
                    f"The reply was cut off at the output limit {MAX_CONTINUATIONS + 1} times. "
                    "Say 'continue', or raise `max_output`."
                )
            if reply.stop is Stop.REFUSAL:
                raise ProviderError("The model refused to answer. Rephrase, or change the model.")
            answer = whole_answer(self.history.messages)
            if not await self._has_more_to_do(answer):
                return answer

    async def run_calls(self, calls: list[ToolCall]) -> None:
        """The second half of a step."""
        if calls:
            await scheduler.run_calls(self, calls)

    def answer(self, text: str) -> None:
        """After the calls of a step: give the model's answer with no request."""
        self.emit(TextDelta(text))
        self._keep(AssistantMessage((Text(text),), usage=NOTHING_SPENT))

    def asks_for_the_rest(self) -> bool:
        """After a reply without calls: if it was cut, and not too often, tell it to go on."""
        pieces = pieces_of_answer(self.history.messages)
        goes_on = pieces[-1].stop is Stop.LENGTH and len(pieces) <= MAX_CONTINUATIONS
        if goes_on:
            self.note(GO_ON)
        return goes_on

    async def step(self) -> AssistantMessage:
        """One round trip to the provider, and the calls that it asked for."""
        reply = await self.reply()
        await self.run_calls(reply.calls)
        return reply

    async def reply(self) -> AssistantMessage:
        """The first half of a step: the model's reply, saved, with none of its calls run."""
        reply = self._repair_calls(await self._request())
        for revise in self.hooks.after_reply:
            reply = await revise(self, reply)
        self.steps += 1
        self._keep(reply)
        return reply

    def _repair_calls(self, reply: AssistantMessage) -> AssistantMessage:
        """Before any hook, so that guards, rules and the history all have the call as it runs."""
        if not reply.calls:
            return reply
        tools = {tool.name: tool for tool in self.tools}
        parts = tuple(
            call_repair.repair(each, tools) if type(each) is ToolCall else each
            for each in reply.parts
        )
        return evolve(reply, parts=parts)

    async def _request(self) -> AssistantMessage:
        while True:
            await trio.lowlevel.checkpoint_if_cancelled()
            with one_moment():
                for prepare in self.hooks.before_request:
                    await prepare(self)
            try:
                return await self._stream()
            except ProviderError as error:
                for mend in self.hooks.on_provider_error:
                    if await mend(self, error):
                        self.emit(Retrying(str(error)))
                        break
                else:
                    raise

    async def _stream(self) -> AssistantMessage:
        provider, streamed = self.provider, list[str]()

        def relay(event: Event) -> None:
            if type(event) is TextDelta:
                streamed.append(event.text)
            elif type(event) is Retrying:
                streamed.clear()
            trace(event)
            self.emit(event)

        self.emit(StepStarted(provider.model))
        request = ModelRequest(
            self.system,
            self.visible_tools(),
            self.history.paired(),
            self.cache_key,
            self.long_cache,
            expects_call=self.expects_call,
            sampling=self.sampling,
        )
        try:
            with self.tracer.request(self, request) as trace:
                trace(reply := await provider.complete(request, relay))
                return reply
        except trio.Cancelled:
            # The user has read this text and may refer to it.
            if (text := "".join(streamed)).strip():
                self._keep(
                    AssistantMessage((Text(text),), Stop.CANCELLED, NOTHING_SPENT, provider.model)
                )
            raise

    def _keep(self, reply: AssistantMessage) -> None:
        self.history.append(reply)
        self.emit(Replied(reply))

    async def _has_more_to_do(self, reply: AssistantMessage) -> bool:
        for wants_more in self.hooks.before_finish:
            if await wants_more(self, reply):
                return True
        return False
