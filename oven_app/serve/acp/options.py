"""The choices that an editor shows beside its prompt box."""

from collections.abc import Sequence

from oven import Mode
from oven.schema import parse
from oven_app import AppState, Command, SetMode, SetModel
from oven_app.core.modes import DESCRIPTIONS
from oven_app.models.sites import SERVER
from oven_app.serve.acp.jsonrpc import Json, RpcError

MODES = [
    {"id": mode, "name": mode.capitalize(), "description": description.capitalize()}
    for mode, description in DESCRIPTIONS.items()
]


def of_state(state: AppState, models: Sequence[str]) -> list[Json]:
    """With the modes, since an editor that gets options shows nothing else."""
    options = [_select("mode", state.mode, MODES)]
    if state.model:
        # The server at `base_url` is left out of the name on display, but is needed to go back.
        current = full if (full := f"{SERVER}/{state.model}") in models else state.model
        entries = [{"id": name, "name": name} for name in dict.fromkeys([current, *models])]
        options.append(_select("model", current, entries))
    return options


def command_for(option: str, value: str) -> Command:
    if option == "mode":
        return SetMode(parse(value, Mode, "mode"))
    if option == "model":
        return SetModel(value)
    raise RpcError(f"There is no option {option[:100]!r}. Use `mode` or `model`.")


def _select(kind: str, current: str, entries: Sequence[Json]) -> Json:
    return {
        "type": "select",
        "id": kind,
        "category": kind,
        "name": kind.capitalize(),
        "currentValue": current,
        "options": [
            {"value": each["id"], "name": each["name"], "description": each.get("description")}
            for each in entries
        ],
    }
