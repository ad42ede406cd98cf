"""OpenAI's models change files with the patches that they were trained on."""

import re

from attrs import evolve

from oven import Agent
from oven.tools.files import file_edit, file_write
from oven_app.extensions.api import ExtensionApi
from oven_app.features.apply_patch.tool import apply_patch
from oven_app.models.connection import model_behind

_TRAINED_ON_PATCHES = r"(?i)(^|[/.])(gpt-(4\.1|[5-9]|[12]\d)|codex-)"


def _is_hidden_from(agent: Agent) -> bool:
    """A patch is no way around a file tool that was hidden, taken away or replaced."""
    if not re.search(_TRAINED_ON_PATCHES, model_behind(agent.provider)):
        return True
    tools = {each.name: each for each in agent.tools}
    return any(
        tools.get(own.name) is not own or agent.hides(own) for own in (file_edit, file_write)
    )


def register(api: ExtensionApi) -> None:
    api.add_tool(evolve(apply_patch, hidden_from=_is_hidden_from))
