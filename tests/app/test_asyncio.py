"""A program's asyncio code inside an app: where it runs, what it can use, and how it stops."""

import asyncio
import sys
from contextlib import asynccontextmanager

import anyio
import pytest
import trio
from attrs import evolve

from oven import Capability, Question, ToolContext, tool
from oven.gate import Decision, Verdict
from oven.host import HostWrapper, LocalHost
from oven.messages import AssistantMessage, Text
from oven.testing import MemoryHost, ScriptedProvider, call
from oven_app import Cancel, Notice, OutputDelta, Prompt, Slash, TextDelta, TurnEnded
from oven_app.aio import open_asyncio_app

pytestmark = pytest.mark.usefixtures("project")


def in_asyncio(test):
    def run(project):
        asyncio.run(test(project))

    return run


def echoing(*calls):
    """A model that makes these calls, then says the last result."""
    return ScriptedProvider([*calls, lambda request: request.messages[-1].text])


@in_asyncio
async def test_a_decorated_tool_uses_its_context_and_on_request_answers_it(project):
    (project / "a.txt").write_text("read")
    loop, loops = asyncio.get_running_loop(), []

    @tool(Capability.READ)
    async def look(context: ToolContext) -> str:
        context.progress("working")
        data = await context.host.read(str(project / "a.txt"))
        async with context.host.spawn(["/bin/echo", "ran"], cwd=str(project), env={}) as process:
            printed = await process.read()
        answer = await context.ask(Question("And?"))
        loops.append(asyncio.get_running_loop())
        return f"{data.decode()} {printed.decode().strip()} {answer.text}"

    async def answer(request):
        loops.append(asyncio.get_running_loop())
        return "answered"

    keywords = {"tools": [look], "on_request": lambda request: answer(request)}
    async with (
        open_asyncio_app(provider=echoing(call("look")), **keywords) as app,
        app.subscribe(OutputDelta) as output,
    ):
        assert (await app.prompt("go")).text == "read ran answered"
    assert loops == [loop, loop]
    assert [delta.text async for delta in output] == ["working"]


@in_asyncio
async def test_guards_wrappers_and_observers_are_coroutines_that_use_the_api(project):
    seen = []

    def shout(text: str) -> str:
        return text.upper()

    async def register(api):
        await asyncio.sleep(0)

        async def guard(context, verdict):
            await asyncio.sleep(0)
            assert context.agent is api.agent
            return Verdict(Decision.DENY, "Rude.") if context.arguments["text"] == "no" else verdict

        async def wrap(context, run):
            async with asyncio.timeout(30):
                result = await run(evolve(context, arguments={"text": "changed"}))
            await api.send(Slash("rename", "Loud"))
            api.notify("wrapped")
            return evolve(result, text=f"{result.text}!")

        @asynccontextmanager
        async def around(agent, calls):
            task = asyncio.current_task()
            yield
            seen.append(asyncio.current_task() is task)

        async def observer(event):
            await asyncio.sleep(0)
            seen.append(event.text)

        async def close():
            await asyncio.sleep(0)
            seen.append((await api.host.stat(str(project))).kind)

        api.add_tool(shout)
        api.judge(guard)
        api.wrap_call(wrap)
        api.around_calls(around)
        api.observe(observer, Notice)
        api.on_close(close)

    provider = echoing(call("shout", text="no"), call("shout", text="yes"))
    async with open_asyncio_app(provider=provider, extensions=[register]) as app:
        result = await app.prompt("go")
        assert (result.text, result.denials[0].reason) == ("CHANGED!", "Rude.")
        assert (app.state.title, app.state.warnings) == ("Loud", ())
    assert sorted(map(str, seen)) == ["True", "True", "folder", "wrapped"]


@in_asyncio
async def test_a_host_wrapper_mixes_asyncio_with_the_host_inside_it(project):
    class Counting(HostWrapper):
        writes = 0

        async def write(self, path, data):
            await asyncio.sleep(0)
            self.writes += 1
            await super().write(path, data.upper())

        @asynccontextmanager
        async def spawn(self, argv, *, cwd, env):
            await asyncio.sleep(0)
            async with self.inner.spawn(argv, cwd=cwd, env=env) as process:
                yield process

    async def talk(context: ToolContext) -> str:
        async with context.host.talk(["/bin/cat"], cwd=str(project), env={}) as cat:
            await cat.input.send_all(b"talked")
            return (await cat.process.read()).decode()

    host = Counting(LocalHost())
    calls = call("file_write", path="a.txt", content="hi"), call("bash", command="cat a.txt")
    provider = echoing(*calls, call("talk"))
    async with open_asyncio_app(provider=provider, host=host, tools=[talk], mode="auto") as app:
        assert (await app.prompt("go")).text == "talked"
    assert host.writes == 1
    assert "HI" in provider.requests[2].messages[-1].text


@in_asyncio
async def test_a_host_and_a_provider_of_the_programs_own(project):
    class Files:
        is_local, environ = False, {}

        async def resolve(self, path):
            return await asyncio.sleep(0, path)

        async def stat(self, path):
            return await self.memory.stat(path)

        async def list_folder(self, path):
            return await asyncio.sleep(0, [])

        async def read(self, path, offset=0, size=-1):
            return await self.memory.read(path, offset, size)

    class Model:
        model = "mine"
        script = echoing(call("file_read", path="a.txt"))

        async def complete(self, request, emit):
            await asyncio.sleep(0)
            emit(TextDelta("."))
            reply = await self.script.complete(request, emit)
            return reply if reply.calls else AssistantMessage((Text(reply.text.upper()),))

    host = Files()
    host.memory = MemoryHost({"/work/a.txt": "far away"})
    async with open_asyncio_app(provider=Model(), host=host, cwd="/work") as app:
        assert "FAR AWAY" in (await app.prompt("go")).text


@in_asyncio
async def test_code_for_trio_stays_with_the_app(project):
    (project / "pause.py").write_text(
        "from trio import sleep\n"
        "async def nap() -> str:\n    await sleep(0)\n    return 'napped'\n"
        "def register(api):\n    api.add_tool(nap)\n"
    )

    def register(api):
        async def wrap(context, run):
            await trio.sleep(0)
            return await run(context)

        api.wrap_call(wrap)

    extensions = [project / "pause.py", register]
    async with open_asyncio_app(provider=echoing(call("nap")), extensions=extensions) as app:
        assert (await app.prompt("go")).text == "napped"


@in_asyncio
async def test_a_cancel_waits_for_the_tool_which_stops_what_it_awaits_of_oven(project):
    asked, order = asyncio.Event(), []

    async def never(request):
        asked.set()
        try:
            await asyncio.Future()
        finally:
            order.append("request")

    async def ask(context: ToolContext) -> None:
        try:
            await context.ask(Question("Well?"))
        finally:
            await asyncio.sleep(0.01)
            order.append("tool")

    keywords = {"tools": [ask], "on_request": never}
    async with open_asyncio_app(provider=echoing(call("ask")), **keywords) as app:
        turn = asyncio.create_task(app.prompt("go"))
        await asked.wait()
        await app.send(Cancel())
        assert (await turn).status == "cancelled"
        assert (order, app.state.request) == (["request", "tool"], None)


@in_asyncio
async def test_a_tool_that_is_cancelled_or_exits_fails_only_its_call(project):
    async def cancelled() -> None:
        asyncio.current_task().cancel()
        await asyncio.sleep(0)

    async def leave() -> None:
        sys.exit("bye")

    provider = echoing([call("cancelled"), call("leave")])
    async with open_asyncio_app(provider=provider, tools=[cancelled, leave]) as app:
        assert "bye" in (await app.prompt("go")).text
    assert provider.requests[-1].messages[-2].text == "The program cancelled it."


@in_asyncio
async def test_a_cancelled_block_has_saved_and_closed_when_it_is_left(project):
    started, apps = asyncio.Event(), []

    async def wait() -> None:
        started.set()
        await asyncio.Future()

    async def serve():
        async with open_asyncio_app(provider=echoing(call("wait")), tools=[wait]) as app:
            apps.append(app)
            await app.prompt("go")

    task = asyncio.create_task(serve())
    await started.wait()
    while task.cancel():
        await asyncio.sleep(0)
    assert task.cancelled()
    assert apps[0].state.phase == "closed"
    assert asyncio.all_tasks() == {asyncio.current_task()}


@in_asyncio
async def test_a_wait_for_an_event_that_times_out_loses_none(project):
    async with open_asyncio_app(provider=ScriptedProvider(["one"])) as app:
        async with app.subscribe(TurnEnded) as ends:
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(anext(ends), 0.01)
            assert (await app.run(Prompt("1"))).text == (await anext(ends)).result.text == "one"
        assert "/help" in (await app.run(Slash("help"))).text
    assert [state.phase async for state in app.watch()] == ["closed"]


@in_asyncio
async def test_anyio_does_not_spin_while_a_cancelled_block_closes(project):
    async def close_slowly():
        await asyncio.sleep(0.05)

    closing = [lambda api: api.on_close(close_slowly)]
    with anyio.CancelScope() as handler:
        async with open_asyncio_app(builtins=False, extensions=closing):
            handler.cancel()
            try:
                await asyncio.Future()
            finally:
                task = asyncio.current_task()
                cancels = []
                asyncio.get_running_loop().call_later(
                    0.03, lambda: cancels.append(task.cancelling())
                )
    assert cancels[0] < 5


@in_asyncio
async def test_tools_get_the_programs_deps_as_they_are(project):
    class Database:
        async def name(self):
            return "ann" if asyncio.get_running_loop() is loop else "elsewhere"

    async def whoami(context: ToolContext[Database]) -> str:
        return await context.deps.name()

    def is_ours(context: ToolContext) -> bool:
        return context.deps is database

    loop, database = asyncio.get_running_loop(), Database()
    for function, expected in ((whoami, "ann"), (is_ours, "true")):
        model = echoing(call(function.__name__))
        async with open_asyncio_app(provider=model, tools=[function], deps=database) as app:
            assert (await app.prompt("go")).text == expected


@in_asyncio
async def test_an_error_that_quotes_the_context_does_not_tell_the_deps(project):
    def fail(context: ToolContext) -> str:
        raise ValueError(context)

    model, deps = echoing(call("fail")), {"password": "hunter2"}
    async with open_asyncio_app(provider=model, tools=[fail], deps=deps, builtins=False) as app:
        told = (await app.prompt("go")).text
    assert "ToolContext(" in told and "hunter2" not in told
