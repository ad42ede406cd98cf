"""A real app on trio's mock clock, under random commands and faults, with everything recorded."""

import itertools
import math
import tempfile
import time
from collections import namedtuple
from contextlib import suppress
from pathlib import Path

import trio
import trio.testing
from hypothesis import strategies as st

from oven import Capability, Mode, OvenError, ProviderError, Question, ToolContext, tool
from oven.errors import Fault
from oven.gate import Decision, Verdict
from oven.invoke import Invocation
from oven.messages import ToolCall
from oven.testing import MemoryHost, ScriptedProvider, call
from oven_app import (
    Cancel,
    Compact,
    Phase,
    Prompt,
    Redo,
    SetMode,
    SetModel,
    Steer,
    TakeBack,
    Undo,
    open_app,
)
from oven_app.sessions.jsonl import JsonlStore
from tests.helpers import until

Scenario = namedtuple("Scenario", "replies commands answers leaves_early")
Sent = namedtuple("Sent", "request model wanted_model mode saved")
REQUEST_MARK = "a request of the main agent"  # shows where it falls among the events

SECONDS = st.sampled_from([0, 0.5, 1, 3])
TOOLS = ["look", "rewrite", "execute", "inquire", "crash", "forbidden", "delegate", "missing"]
CALLS = st.lists(st.tuples(st.sampled_from(TOOLS), SECONDS), min_size=1, max_size=5)
REPLIES = st.one_of(CALLS, CALLS, CALLS, st.sampled_from(["text", "error", "overflow", "bug"]))
COMMANDS = st.sampled_from(
    [Prompt, Prompt, Prompt, Steer, Cancel(), TakeBack(), Undo(), Redo(), Compact(), SetModel("b")]
    + [SetMode(mode) for mode in Mode]
)
SCENARIOS = st.builds(
    Scenario,
    replies=st.lists(REPLIES, min_size=3, max_size=12),
    commands=st.lists(st.tuples(SECONDS, COMMANDS), min_size=2, max_size=12),
    answers=st.lists(st.tuples(SECONDS, st.booleans()), min_size=1, max_size=4),
    leaves_early=st.booleans(),
)


def simulate(scenario):
    with tempfile.TemporaryDirectory() as folder:
        run = Run(scenario, Path(folder))
        clock = trio.testing.MockClock(autojump_threshold=0)
        trio.run(run.main, clock=clock, instruments=[NoSpinning()])
        return run


class NoSpinning(trio.abc.Instrument):
    """With no deadline to jump to, the mock clock would spin until a thread is done."""

    def before_io_wait(self, timeout):
        now = trio.lowlevel.current_statistics()
        has_work = now.tasks_runnable or now.run_sync_soon_queue_size
        if not has_work and now.seconds_to_next_deadline == math.inf:
            time.sleep(0.0001)


class Run:
    def __init__(self, scenario, folder):
        self.scenario, self.store = scenario, JsonlStore(folder)
        self.replies, self.answers = iter(scenario.replies), itertools.cycle(scenario.answers)
        self.events, self.slow_events = [], []
        self.sent = []  # requests of the main agent
        self.all_requests = []
        self.trace = []  # (what, call id), for "start", "end", "shown" and "answered"
        self.saved_at_start = {}
        self.mode_at_verdict = {}
        self.approved = set()
        self.reply_delays = []
        self.wanted_model = "a"
        self.idle_deadline = None

    def saved(self):
        return b"".join(path.read_bytes() for path in sorted(self.store.root.rglob("*.jsonl")))

    async def main(self):
        options = {
            "host": MemoryHost({"/project/notes": ""}),
            "cwd": "/project",
            "store": self.store,
            "provider": self.provider("a"),
            "extensions": [self.register],
            "on_request": self.answer,
        }
        async with trio.open_nursery() as observers:
            before = count_tasks() + 2
            async with open_app(**options) as self.app:
                observers.start_soon(self.observe, self.app.subscribe(), self.events, 0)
                observers.start_soon(self.observe, self.app.subscribe(), self.slow_events, 2)
                await self.send_commands()
            self.tasks_left = count_tasks() - before
        self.final_bytes = self.saved()
        self.session_ids = [session.id for session in self.store.list()]
        for session_id in self.session_ids:
            self.store.open(session_id).close()  # raises if the lock was left behind

    async def send_commands(self):
        async def send(command):
            started = trio.current_time()
            with suppress(OvenError):
                await self.app.send(command)
            if not isinstance(command, Undo | Redo | Compact):
                self.reply_delays.append(trio.current_time() - started)

        async with trio.open_nursery() as senders:
            for number, (delay, command) in enumerate([(0, Prompt), *self.scenario.commands]):
                await trio.sleep(delay)
                senders.start_soon(send, command(f"say {number}") if callable(command) else command)
                await trio.testing.wait_all_tasks_blocked()
            if self.scenario.leaves_early:
                senders.cancel_scope.cancel()
                return
        await until(self.app, lambda state: state.phase is Phase.IDLE and not state.queue)
        await trio.sleep(10_000)  # the slow observer catches up
        self.idle_deadline = trio.lowlevel.current_statistics().seconds_to_next_deadline

    async def observe(self, subscription, events, delay):
        async for event in subscription:
            events.append(event)
            await trio.sleep(delay)

    def provider(self, model):
        def reply(request):
            self.all_requests.append(request)
            if "Summarise the conversation" in request.messages[-1].text:
                return "a summary"
            self.api.notify(REQUEST_MARK)
            self.sent.append(Sent(request, model, *self.chosen, self.saved()))
            match planned := next(self.replies, "text"):
                case "text":
                    return "one two three four"
                case "error":
                    return ProviderError("refused", Fault.AUTH)
                case "overflow":
                    return ProviderError("too long", Fault.OVERFLOW)
                case "bug":
                    return RuntimeError("a bug in the provider")
            number = len(self.sent)
            return [
                ToolCall(f"c{number}.{index}.", name, {"path": f"c{number}.{index}.", "wait": wait})
                for index, (name, wait) in enumerate(planned)
            ]

        return ScriptedProvider(reply, model=model, word_delay=0.25)

    async def answer(self, request):
        call_id = request.text if isinstance(request, Question) else request.subject
        delay, allow = next(self.answers)
        self.trace.append(("shown", call_id))
        try:
            await trio.sleep(delay)
        finally:
            self.trace.append(("answered", call_id))
        if allow:
            self.approved.add(call_id)
        return allow

    def register(self, api):
        self.api = api

        def add(name, capability, then=None, **options):
            async def work(context: ToolContext, path: str, wait: float):
                self.trace.append(("start", path))
                self.saved_at_start[path] = self.saved()
                try:
                    await trio.sleep(wait)
                    return await then(context) if then else ""
                finally:
                    self.trace.append(("end", path))

            work.__name__ = name
            api.add_tool(tool(capability, subject="path", **options)(work))

        async def inquire(context):
            await context.ask(Question(context.call.id))

        async def crash(context):
            raise RuntimeError("a bug in the tool")

        async def delegate(context):
            inner = call("forbidden", path="by a tool", wait=0)
            await Invocation(context.agent, inner).run()
            script = [call("forbidden", path="by a subagent", wait=0), "done"]
            await api.new_agent("helper", provider=ScriptedProvider(script)).run("go")

        def guard(context, verdict):
            self.mode_at_verdict[context.call.id] = self.app.state.mode
            return Verdict(Decision.DENY, "No.") if context.tool.name == "forbidden" else verdict

        def note_choices(agent):
            if agent.is_main:
                self.chosen = self.wanted_model, self.app.state.mode

        def set_model(command):
            self.wanted_model = command.model
            api.use_provider(self.provider(command.model))

        add("look", Capability.READ, path="path")
        add("rewrite", Capability.WRITE, path="path")
        add("execute", Capability.EXECUTE, exclusive=True)
        add("inquire", Capability.READ, inquire, asks_user=True)
        add("crash", Capability.READ, crash)
        add("forbidden", Capability.READ)
        add("delegate", Capability.READ, delegate)
        api.judge(guard)
        api.before_request(note_choices, order=1000)
        api.add_command(SetModel, set_model)
        api.observe(lambda event: 1 / 0)
        api.start_task(trio.sleep_forever)


def count_tasks():
    return trio.lowlevel.current_statistics().tasks_living
