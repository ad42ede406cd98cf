"""oven as an agent of Harbor. It runs beside Harbor, so the task's container gets no key.

PYTHONPATH=examples/evaluation harbor run --path TASKS --agent harbor_agent:Oven --model MODEL
"""

import math
from importlib import metadata
from tempfile import TemporaryDirectory

from harbor.agents.base import BaseAgent
from harbor.agents.capabilities import AgentCapabilities
from harbor.agents.installed.base import AgentSafetyRefusalError, ApiError
from harbor.agents.options import AgentOptions
from harbor.environments.base import BaseEnvironment, ExecResult
from harbor.models.agent.context import AgentContext, ModelUsage

from oven.host import ExecHost
from oven_app import Cancel, ExtensionApi, ManageSessions, Phase, to_json
from oven_app.aio import AsyncioApp, open_asyncio_app


class Options(AgentOptions):
    """Given as in `--agent-kwarg budget=2`."""

    budget: float | None = None
    max_steps: int | None = None


class Oven(BaseAgent):
    capabilities = AgentCapabilities(atif=True, reasoning_effort=True)
    options_model = Options

    @staticmethod
    def name() -> str:
        return "oven"

    def version(self) -> str:
        return metadata.version("oven-agent")

    async def setup(self, environment: BaseEnvironment) -> None:
        """Nothing is installed in the container."""

    async def run(
        self, instruction: str, environment: BaseEnvironment, context: AgentContext
    ) -> None:
        is_over = False

        async def execute(command: str) -> ExecResult:
            if is_over:  # closing would stop the servers that the verifier expects
                raise ConnectionError("The container is the verifier's now.")
            return await environment.exec(command)

        folder = (await execute("pwd")).stdout.strip()
        with TemporaryDirectory() as home:  # so that none of your own set-up counts in the score
            async with open_asyncio_app(
                host=ExecHost(execute, lease=math.inf),  # its servers are left for the verifier
                cwd=folder,
                home=home,
                compat=False,
                mode="auto",
                extensions=[hide_web_tools],
                model=self.model_name,
                effort=self.options.reasoning_effort,
                budget=self.options.budget,
                max_steps=self.options.max_steps,
            ) as app:
                try:
                    result = await app.prompt(instruction)
                finally:  # at its timeout, Harbor cancels this task
                    await stop(app)
                    is_over = True
                    steps = await self.report(app, context)
        if result.status == "failed" and not result.limit_reached:
            # Harbor counts a refusal against the model. After an outage, the reward is not valid.
            has_refused = any(step.get("extra") == {"stop": "refusal"} for step in steps)
            raise (AgentSafetyRefusalError if has_refused else ApiError)(result.error)

    async def report(self, app: AsyncioApp, context: AgentContext) -> list[dict]:
        """Gives Harbor the usage and the trajectory, and returns the steps."""
        usage = app.state.usage
        used = ModelUsage(
            n_input_tokens=usage.prompt,
            n_cache_tokens=usage.cache_read,
            n_output_tokens=usage.output,
            cost_usd=usage.cost,
        )
        for name, value in used:
            setattr(context, name, value)
        context.model_usage = {app.state.model: used}  # Harbor's own sum would lack the summaries
        if not app.state.saved:
            return []
        trajectory = (await app.send(ManageSessions("atif"))).data
        (self.logs_dir / "trajectory.json").write_bytes(to_json(trajectory))
        return trajectory["steps"]


def hide_web_tools(api: ExtensionApi) -> None:
    """They would run on this machine, past the task's network policy."""
    api.hide_tools(lambda agent, tool: tool.name in ("web_fetch", "web_search"))


async def stop(app: AsyncioApp) -> None:
    await app.send(Cancel())
    async for state in app.watch():
        if state.phase is Phase.IDLE:
            return
