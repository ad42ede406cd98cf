"""The app's one table of background jobs, and the gate on typing to them.

Jobs outlast a reload and end with the app.
"""

from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakKeyDictionary

from oven import ToolContext, ToolResult
from oven.gate import RUN, Verdict
from oven.hooks import RunCall
from oven.lazy import lazy, loaded
from oven.tools.job_actions import is_typing
from oven.tools.jobs import Job, Jobs
from oven_app.extensions.api import ExtensionApi
from oven_app.extensions.services import WriteRecorder
from oven_app.safety.policy import Policy, is_builtin_bash
from oven_app.stages import Judge

if TYPE_CHECKING:
    from oven_app.safety import job_input
    from oven_app.safety.job_input import Receiver
else:
    job_input = lazy("oven_app.safety.job_input")

# Set while a call runs that may start a job. The job is not known by name until later.
_starting = ContextVar["Receiver | None"]("oven.starting", default=None)


class RecordedJobs(NamedTuple):
    """For undo: whether a call only types to a job whose writes it is told of anyway."""

    covers: Callable[[ToolContext], bool]


def register(api: ExtensionApi) -> None:
    jobs = api.shared("jobs", lambda: Jobs(partial(api.start_task, lasting=True)))
    receivers: WeakKeyDictionary[Job, Receiver] = api.shared("job receivers", WeakKeyDictionary)

    def note_start(job: Job) -> None:
        if job.running and (receiver := _starting.get()):
            receivers[job] = receiver

    def receiver_for(context: ToolContext) -> "Receiver | None":
        if is_typing(context.tool) and (job := jobs.find(context.arguments.get("name", ""))):
            return receivers.get(job)
        return None

    async def follow(context: ToolContext, run: RunCall) -> ToolResult:
        given = context.arguments
        if receiver := receiver_for(context):
            receiver.typed.append(given.get("input", ""))
        if not (is_builtin_bash(context.tool) and (given.get("background") or given.get("until"))):
            return await run(context)
        is_confined = await api.service(Policy).confines(context)
        has_recorder = any([await each.records(context) for each in api.services(WriteRecorder)])
        await loaded(job_input)
        receiver = job_input.Receiver(context, context.agent.rights, is_confined, has_recorder)
        token = _starting.set(receiver)
        try:
            return await run(context)
        finally:
            _starting.reset(token)

    def is_recorded(context: ToolContext) -> bool:
        return bool((receiver := receiver_for(context)) and receiver.is_recorded)

    def allow(context: ToolContext, verdict: Verdict) -> Verdict:
        if not is_typing(context.tool):
            return verdict
        if receiver := receiver_for(context):
            return receiver.judge_typing(api.service(Policy), context)
        job = jobs.find(context.arguments.get("name", ""))
        return verdict if job and job.input else RUN  # the tool says why it cannot write

    async def restrict(context: ToolContext, verdict: Verdict) -> Verdict:
        receiver = receiver_for(context)
        return await receiver.judge(api.service(Policy), context, verdict) if receiver else verdict

    api.provide(jobs)
    api.provide(RecordedJobs(is_recorded))
    jobs.watchers.append(note_start)
    api.on_close(lambda: jobs.watchers.remove(note_start))
    api.wrap_call(follow)
    api.judge(allow, stage=Judge.ALLOW)
    api.judge(restrict, stage=Judge.RULES, order=1)
