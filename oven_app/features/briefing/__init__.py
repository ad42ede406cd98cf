"""What the model would spend its first steps on finding out, in its first request."""

from typing import TYPE_CHECKING

from oven.lazy import lazy
from oven_app import ExtensionApi
from oven_app.core.system_prompt import SystemPrompt
from oven_app.stages import Section

if TYPE_CHECKING:
    from oven_app.features.briefing import describing
else:
    describing = lazy("oven_app.features.briefing.describing")

UNATTENDED = "Nobody can answer or approve in this run: a call that needs approval is denied."


def register(api: ExtensionApi) -> None:
    async def briefing() -> str:
        if saved := api.session.latest(SystemPrompt):  # since then, the history tells what changed
            return saved.fragments.get("briefing", "")
        return await describing.describe(api)

    if not api.config.ignores_project:
        api.add_fragment("briefing", briefing, stage=Section.SESSION, order=2)
    if not api.attended:
        api.add_fragment("approvals", UNATTENDED, stage=Section.SESSION, order=1)
