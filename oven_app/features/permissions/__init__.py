"""Allow, ask and deny rules, and the guards that hold without any rule."""

from oven import ToolContext, ToolResult
from oven.gate import Verdict
from oven.hooks import RunCall
from oven_app.commands import Reply
from oven_app.extensions.api import ExtensionApi
from oven_app.features.permissions.policy import policy_of


async def register(api: ExtensionApi) -> None:
    policy = policy_of(api)
    await policy.load()

    async def judge(context: ToolContext, verdict: Verdict) -> Verdict:
        from oven_app.features.permissions.judging import judge_call

        return await judge_call(policy, context, verdict)

    async def screen_searches(context: ToolContext, run: RunCall) -> ToolResult:
        if context.tool.name not in ("grep", "glob"):
            return await run(context)
        from oven_app.features.permissions.judging import screened

        return await run(await screened(policy, context))

    async def slash_permissions(arguments: str) -> Reply:
        from oven_app.features.permissions.managing import manage

        return await manage(policy, arguments)

    api.judge(judge)
    api.wrap_call(screen_searches)
    api.on_history(lambda _: policy.warn_of_unknown_tools())
    api.add_slash_command(
        "permissions",
        "List, add or remove allow, ask and deny rules",
        slash_permissions,
        usage="[allow|ask|deny|remove RULE]",
    )
