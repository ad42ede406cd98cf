"""One result's way through the filter: decide, store the original, say how to get it."""

from functools import partial
from typing import Any

import trio
from attrs import evolve

from oven import Agent, Capability, OvenError, ToolContext, ToolResult
from oven.errors import explain
from oven.invoke import MAX_RESULT_CHARS
from oven.tools.jobs import Jobs
from oven.wording import words_of
from oven_app.extensions.api import ExtensionApi
from oven_app.features.filter import FilterSavings, FilterSettings
from oven_app.filtering import MAX_CHARS, Rule, excerpt, filter_output
from oven_app.sessions.artifacts import Artifacts

# In the names of tools that fetch text, such as `web_fetch` or an MCP server's `getFileContents`.
_FETCHES = {"read", "file", "fetch", "content", "doc"}
_RUNS = {"run", "exec", "execute"}  # as in `run_test_file`
_RECENT_MESSAGES = 30


async def deliver(
    api: ExtensionApi, settings: FilterSettings, context: ToolContext, result: ToolResult
) -> ToolResult:
    command, original, mode = _command_of(api, context), result.text, settings.filter
    decision: dict[str, Any] = {}
    if mode != "off" and (command or len(original) > MAX_CHARS):
        rules = tuple(Rule(each.command, each.drop, each.keep) for each in settings.filter_rules)
        work = partial(
            filter_output,
            command,
            original,
            rules,
            is_document=not command,
            already_read=_recent_failures(context.agent) if result.is_error else "",
            is_baseline=bool(context.arguments.get("baseline")),
        )
        filtered = await trio.to_thread.run_sync(work, abandon_on_cancel=True)
        if filtered.dropped:
            decision = {
                "decision": "filtered" if mode == "filter" else "observed",
                "chars": len(original),
                "kept": len(filtered.text),
                "lines": dict(filtered.dropped),
            }
    is_filtered = decision.get("decision") == "filtered"
    text, note = original, ""
    # The scheduler clips a longer result even when the filter is off.
    if is_filtered or len(original) > MAX_RESULT_CHARS:
        decision = decision or {"decision": "clipped", "chars": len(original)}
        try:
            store = Artifacts(api.session.folder()).store
            decision["id"] = await trio.to_thread.run_sync(store, original)
        except (OSError, OvenError) as error:
            api.warn(f"Output is not filtered, as it could not be stored: {explain(error)}")
            decision = {"decision": "not stored", "chars": len(original), "error": explain(error)}
            # The scheduler would keep only the two ends, and a full disk is often the very cause.
            text = await trio.to_thread.run_sync(excerpt, original, MAX_RESULT_CHARS)
        else:
            recovery = f"recall id={decision['id']}"
            text = filtered.text if is_filtered else original
            note = filtered.note(recovery) if is_filtered else f"[Whole: {recovery}]"
    if not decision:
        return result
    result = evolve(result, text=text).with_asides(note)
    _count(api, decision, len(result.text))
    return evolve(result, details=result.details | {"filter": decision})


def _recent_failures(agent: Agent) -> str:
    """The output of failed commands that the model has before it, and need not scroll far for."""
    recent = agent.history.messages[-_RECENT_MESSAGES:]
    failed = (each for each in recent if isinstance(each, ToolResult) and each.is_error)
    return "\n".join(each.text for each in failed if "exit_code" in each.details)


def _command_of(api: ExtensionApi, context: ToolContext) -> str:
    """What made the output: a command, else the tool's name. Empty for text to be read as it is."""
    tool = context.tool
    if tool.name == "job":
        name = str(context.arguments.get("name", "")).strip().lower()
        jobs = (job for job in api.service(Jobs) if job.name == name and name.startswith("bash-"))
        return next((job.description for job in jobs), "")
    words = words_of(tool.name)
    if tool.capability is Capability.READ or tool.path or (words & _FETCHES and not words & _RUNS):
        return ""
    command = context.arguments.get("command")
    return command if isinstance(command, str) and command else tool.name


def _count(api: ExtensionApi, decision: dict[str, Any], delivered: int) -> None:
    saved = api.session.latest(FilterSavings) or FilterSavings()
    if decision["decision"] == "filtered":
        saved = evolve(
            saved,
            results=saved.results + 1,
            original_chars=saved.original_chars + decision["chars"],
            delivered_chars=saved.delivered_chars + delivered,
        )
    elif decision["decision"] == "observed":
        would_save = decision["chars"] - decision["kept"]
        saved = evolve(saved, observed_chars=saved.observed_chars + would_save)
    else:
        return
    api.session.append(saved)
