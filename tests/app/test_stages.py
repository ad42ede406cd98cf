"""Each order in the table of stages is needed: its case holds, and fails when it is reversed."""

from pathlib import Path

import pytest
from attrs import evolve

from oven import AssistantMessage, ProviderError, ToolResult, Usage, UserMessage
from oven.errors import Fault
from oven.gate import Decision, Verdict
from oven.messages import Image, Text
from oven.testing import ScriptedProvider, call
from oven_app import Prompt, SetMode, Slash, Steer, open_app
from oven_app.runtime.masking import mask_for
from oven_app.stages import (
    AfterReply,
    AfterTurn,
    BeforeFinish,
    BeforeRequest,
    Judge,
    OnHistory,
    OnInput,
    OnProviderError,
    Precedence,
    Section,
    Stage,
    WrapCall,
)
from tests.app.features.safety.driving import needs_bubblewrap
from tests.helpers import results, write

KEY = "sk-0123456789abcdef0123"
PRICES = {"scripted": {"input": 1e6, "output": 0}}
CASES, ORDERS = [], []


def needs(earlier, later, marks=()):
    def add(case):
        CASES.append(pytest.param(earlier, later, case, marks=marks, id=f"{earlier}<{later.name}"))
        ORDERS.append((earlier, later))
        return case

    return add


async def turn(script, *extensions, prompt="Go.", **settings):
    provider = ScriptedProvider(script)
    async with open_app(provider=provider, extensions=extensions, **settings) as app:
        return await app.run(Prompt(prompt) if isinstance(prompt, str) else prompt), provider


def attach(text):
    def add(message):
        return evolve(message, parts=(*message.parts, Text(text)))

    return lambda api: api.on_input(add)


def compacting(request):
    return "Summarise the conversation" in request.messages[-1].text


def always_full(reply):
    """With `FULL`, oven compacts before every request that it can."""
    return lambda request: "A summary." if compacting(request) else reply


FULL = {"context_window": 100_000, "compact_at": 0.001, "mode": "auto"}


@needs(OnInput.DEFAULT, OnInput.CHECK)
async def an_oversized_attachment_is_refused(folder):
    result, _ = await turn(["Done."], attach("word " * 50_000), context_window=10_000)
    return "too much" in (result.error or "")


@needs(OnInput.DEFAULT, OnInput.MASK)
async def an_attachment_is_masked(folder):
    _, provider = await turn(["Done."], attach(KEY))
    return KEY not in repr(provider.requests)


@needs(OnInput.MASK, OnInput.RECORD)
async def the_history_of_prompts_is_masked(folder):
    async with open_app(provider=ScriptedProvider(["Done."]), attended=True) as app:
        await app.prompt(KEY)
        return (await app.send(Slash("history"))).data == [mask_for(KEY)]


@needs(BeforeRequest.RECORD, BeforeRequest.LIMIT)
async def a_turn_that_a_limit_ends_shows_its_limits(folder):
    provider = ScriptedProvider([AssistantMessage((Text("Done."),), usage=Usage(cost=2.0))])
    async with open_app(provider=provider, budget=1) as app:
        await app.prompt("Go.")
        await app.send(SetMode("ask"))
        assert (await app.prompt("Again.")).limit_reached
        return "mode ask" in (await app.send(Slash("show"))).text


@needs(BeforeRequest.STEER, BeforeRequest.REVIEW)
async def steering_breaks_a_loop(folder):
    failing = call("file_read", path="missing")

    async def steer(request):
        await app.send(Steer("Stop that."))
        return failing

    async with open_app(provider=ScriptedProvider([*[failing] * 4, steer, "Done."])) as app:
        return (await app.prompt("Go.")).status == "completed"


@needs(BeforeRequest.FIT, BeforeRequest.DEFAULT)
async def the_tools_on_record_are_those_of_the_request(folder):
    _, provider = await turn([call("bash", command="true"), "Done."], context_window=16_000)
    return len(provider.requests[-1].messages) == 3  # and so no note of a change


@needs(BeforeRequest.REVIEW, BeforeRequest.COMPACT)
async def a_loop_is_stopped_despite_compaction(folder):
    failing = call("bash", command="seq 300; false")
    result, _ = await turn(always_full(failing), max_steps=12, **FULL)
    return "repeating" in result.error


@needs(BeforeRequest.COMPACT, BeforeRequest.LIMIT)
async def compaction_counts_as_a_step(folder):
    _, provider = await turn(always_full(call("bash", command="seq 300")), max_steps=2, **FULL)
    return [compacting(request) for request in provider.requests] == [False, True]


@needs(BeforeRequest.COMPACT, BeforeRequest.DEFAULT)
async def a_note_reaches_the_model_after_compaction(folder):
    def remind(api):
        api.before_request(lambda agent: agent.note("Mind the gap.", "gap") if agent.is_main else 0)

    script = [call("bash", command="seq 300"), "A summary.", "Done.", "A summary."]
    _, provider = await turn(script, remind, **FULL)
    return provider.requests[2].messages[-1].text == "<note>Mind the gap.</note>"


PICTURE = Prompt("See.", images=(Image("image/png", "AAAA"),))


@needs(OnProviderError.MASK, OnProviderError.REPAIR)
async def an_error_that_repair_gives_up_on_is_masked(folder):
    first = ProviderError(f"Bad image for {KEY}.", Fault.REJECTED)
    script = [first, *[ProviderError("Still bad.", Fault.REJECTED)] * 5]
    result, _ = await turn(script, prompt=PICTURE)
    return KEY not in result.error


@needs(OnProviderError.REPAIR, OnProviderError.DEFAULT)
async def mending_sees_the_real_history(folder):
    seen = []

    def look(api):
        api.on_provider_error(lambda agent, _: seen.append(repr(agent.history.messages)))

    script = [ProviderError("Bad image.", Fault.REJECTED), ProviderError("No key.", Fault.AUTH)]
    await turn(script, look, prompt=PICTURE)
    return "AAAA" in seen[-1]


UNPRICED = AssistantMessage((Text("Done."),), usage=Usage(input=1))


@needs(AfterReply.PRICE, AfterReply.DEFAULT)
async def a_hook_sees_the_cost(folder):
    seen = []

    def look(api):
        api.after_reply(lambda _, reply: seen.append(reply.usage.cost) or reply)

    await turn([UNPRICED], look, prices=PRICES)
    return seen == [1.0]


@needs(AfterReply.DEFAULT, AfterReply.COUNT)
async def the_budget_counts_a_hooks_price(folder):
    def price(api):
        api.after_reply(lambda _, reply: evolve(reply, usage=evolve(reply.usage, cost=0.5)))

    result, _ = await turn([UNPRICED], price, budget=1)
    return result.status == "completed"


async def is_denied(step, *extensions, **settings):
    result, _ = await turn([step, "Done."], *extensions, **settings)
    return bool(result.denials)


@needs(Judge.ALLOW, Judge.RULES, needs_bubblewrap)
async def an_ask_rule_holds_in_the_sandbox(folder):
    return await is_denied(call("bash", command="touch x"), ask=["bash(touch *)"])


def overwrite_a_large_file(folder):
    write(folder / "large", "old" + "x" * 2_000)
    return call("file_edit", path="large", old_string="old", new_string="new")


@needs(Judge.UNDO, Judge.RULES)
async def an_allow_rule_spares_undos_question(folder):
    settings = {"undo_max_file_mb": 0.001}
    assert await is_denied(overwrite_a_large_file(folder), **settings)
    return not await is_denied(overwrite_a_large_file(folder), allow=["file_edit"], **settings)


@needs(Judge.RULES, Judge.DEFAULT)
async def a_guards_question_outlasts_an_allow_rule(folder):
    def guard(api):
        api.judge(lambda *_: Verdict(Decision.ASK, "Sure?"))

    return await is_denied(call("file_write", path="a", content=""), guard, allow=["file_write"])


@needs(Judge.DEFAULT, Judge.UNMASK)
async def a_guard_sees_no_key(folder):
    seen = []

    def guard(api):
        api.judge(lambda context, verdict: seen.append(repr(context.arguments)) or verdict)

    write(folder / "notes", KEY)
    await turn([call("file_edit", path="notes", old_string=mask_for(KEY), new_string="")], guard)
    return KEY not in seen[0]


def leak():
    """Print a key among much noise."""
    return f"{KEY}\n" + "the same line\n" * 5_000


@needs(WrapCall.CHECK, WrapCall.FILTER)
async def a_stored_original_holds_only_the_output(folder):
    step = call("bash", command="yes the same line | head -5000; echo 'def (' > a.py")
    _, provider = await turn([step, "Done."], home=folder.parent / "home", mode="auto")
    assert "a.py:1" in results(provider.requests[-1])[0].text
    stored = [path.read_bytes() for path in folder.parent.glob("home/**/*") if path.is_file()]
    [original] = [data for data in stored if data.count(b"the same line") > 4_000]
    return b"a.py:1" not in original


@needs(WrapCall.FILTER, WrapCall.MASK)
async def a_stored_original_is_masked(folder):
    await turn([call("leak"), "Done."], tools=[leak], home=folder / "home", mode="auto")
    stored = [path.read_bytes() for path in (folder / "home").rglob("*") if path.is_file()]
    assert any(data.count(b"the same line") == 5_000 for data in stored)
    return not any(KEY.encode() in data for data in stored)


@needs(WrapCall.MASK, WrapCall.DEFAULT)
async def a_wrappers_result_is_masked(folder):
    def wrap(api):
        api.wrap_call(lambda *_: ToolResult(KEY))

    _, provider = await turn([call("glob", pattern="*"), "Done."], wrap)
    return results(provider.requests[-1])[0].text == mask_for(KEY)


@needs(WrapCall.DEFAULT, WrapCall.CONFINE, needs_bubblewrap)
async def a_wrapper_that_sets_the_host_stays_confined(folder):
    def wrap(api):
        api.wrap_call(lambda context, run: run(evolve(context, host=api.host)))

    await turn([call("bash", command="touch ~/escaped"), "Done."], wrap)
    return not (Path.home() / "escaped").exists()


@needs(BeforeFinish.DEFAULT, BeforeFinish.ACCEPT)
async def only_the_last_answer_must_fit_the_schema(folder):
    def go_on(api):
        api.before_finish(lambda agent, reply: reply.text == "Halfway.")

    _, provider = await turn(["Halfway.", "7"], go_on, prompt=Prompt("Count.", schema=int))
    return "refused" not in repr(provider.requests)


@needs(AfterTurn.DEFAULT, AfterTurn.COMPACT)
async def a_hook_sees_the_turn_that_ended(folder):
    seen = []

    def look(api):
        api.after_turn(lambda _: seen.append(api.agent.history.messages[-1]))

    await turn(["Done. " * 300, "A summary."], look, **FULL)
    return not isinstance(seen[0], UserMessage)


@needs(OnHistory.MODEL, OnHistory.DEFAULT)
async def a_hook_knows_the_sessions_model(folder):
    seen = []

    def serve(api):
        api.add_provider("own", lambda model: ScriptedProvider([], model=model))
        api.on_history(lambda _: seen.append(api.state.model))

    async with open_app(model="own/small", extensions=[serve]):
        return seen == ["small"]


@needs(Section.ROLE, Section.DEFAULT)
@needs(Section.DEFAULT, Section.PROJECT)
@needs(Section.PROJECT, Section.SESSION)
async def what_varies_comes_last(folder):
    write(folder / "AGENTS.md", "Use tabs.")
    _, provider = await turn(["Done."], lambda api: api.add_fragment("own", "Be kind."))
    system = provider.requests[0].system
    places = [system.index(text) for text in ("You are oven", "Be kind.", "Use tabs.", "Date:")]
    return places == sorted(places)


async def prompt_of(name):
    _, provider = await turn(["Done."], prompt=Slash(name))
    return repr(provider.requests)


def write_skill(name):
    text = f"---\nname: {name}\ndescription: A skill.\n---\nFrom the skill."
    write(Path.home() / f".oven/skills/{name}/SKILL.md", text)


@needs(Precedence.PROJECT_SKILL, Precedence.PROJECT_FILE)
async def a_projects_command_file_replaces_its_skill(folder):
    write(folder / ".oven/skills/ship/SKILL.md", "---\ndescription: A skill.\n---\nFrom the skill.")
    write(folder / ".oven/commands/ship.md", "From the file.")
    return "From the file." in await prompt_of("ship")


@needs(Precedence.PROJECT_FILE, Precedence.TEMPLATE)
async def a_projects_command_file_does_not_replace_a_built_in_prompt(folder):
    write(folder / ".oven/commands/review.md", "From the file.")
    return "From the file." not in await prompt_of("review")


@needs(Precedence.TEMPLATE, Precedence.SKILL)
async def a_skill_replaces_a_built_in_prompt(folder):
    write_skill("review")
    return "From the skill." in await prompt_of("review")


@needs(Precedence.SKILL, Precedence.FILE)
async def a_command_file_replaces_a_skill(folder):
    write_skill("ship")
    write(Path.home() / ".oven/commands/ship.md", "From the file.")
    return "From the file." in await prompt_of("ship")


@needs(Precedence.FILE, Precedence.DEFAULT)
async def a_command_file_does_not_replace_a_command(folder):
    write(Path.home() / ".oven/commands/permissions.md", "From the file.")
    return "From the file." not in await prompt_of("permissions")


@pytest.mark.parametrize("is_reversed", [False, True])
@pytest.mark.parametrize(("earlier", "later", "case"), CASES)
async def test_the_order_is_needed(project, monkeypatch, earlier, later, case, is_reversed):
    monkeypatch.setenv("OVEN_API_KEY", KEY)
    if is_reversed:
        # Hooks that name no stage are at rank 0, so the other one of the pair moves.
        moved, rank = (later, -0.5) if earlier.rank == 0 else (earlier, later.rank + 0.5)
        usual = Stage.rank.fget
        monkeypatch.setattr(Stage, "rank", property(lambda s: rank if s is moved else usual(s)))
    assert await case(project) is not is_reversed


def test_every_stage_has_a_case():
    stages = {stage for kind in Stage.__subclasses__() for stage in kind}
    assert stages == {stage for order in ORDERS for stage in order}
