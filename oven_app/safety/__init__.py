"""Allow, ask and deny rules, and the guards that hold without any rule."""

from typing import TYPE_CHECKING

from oven import ToolContext, ToolResult
from oven.hooks import RunCall
from oven.lazy import lazy
from oven_app.extensions.api import ExtensionApi
from oven_app.safety.policy import Policy
from oven_app.stages import Judge

if TYPE_CHECKING:
    from oven_app.safety import fetching, judging, managing
else:
    fetching = lazy("oven_app.safety.fetching")
    judging, managing = lazy("oven_app.safety.judging"), lazy("oven_app.safety.managing")


async def register(api: ExtensionApi, session_key: str | None = None) -> None:
    policy = api.shared("permissions", lambda: Policy(api, session_key))
    api.provide(policy)
    await policy.load()

    async def filter_searches(context: ToolContext, run: RunCall) -> ToolResult:
        name = context.tool.name
        # Only a rule hides a name from the listing of a folder.
        if name not in ("grep", "glob") and not (name == "file_read" and policy.entries):
            return await run(context)
        return await run(await judging.without_withheld_files(policy, context))

    async def pin_fetches(context: ToolContext, run: RunCall) -> ToolResult:
        if context.tool.name != "web_fetch":
            return await run(context)
        return await fetching.fetch_as_judged(policy, context, run)

    def history_changed(cause: str) -> None:
        if cause == "session":
            policy.granted.clear()
            policy.granted_files.clear()
        policy.check_against_tools()

    api.judge(lambda call, verdict: judging.judge_call(policy, call, verdict), stage=Judge.RULES)
    api.wrap_call(filter_searches)
    api.wrap_call(pin_fetches)
    api.on_history(history_changed)
    api.add_slash_command(
        "permissions",
        "List, add or remove allow, ask and deny rules",
        lambda text: managing.manage(policy, text),
        usage="[allow|ask|deny|remove RULE]",
    )
