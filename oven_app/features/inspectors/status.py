"""`/status`: the main facts, then what each feature adds to the "status" report."""

from oven_app import ExtensionApi, Reply
from oven_app.extensions.services import Catalog


async def show(api: ExtensionApi, _: str) -> Reply:
    state, config = api.state, api.config
    sources = [layer.source for layer in config.layers if layer.values]
    rows = await api.service(Catalog).report("status")
    lines = [
        f"Workspace: {state.workspace}" + (" (trusted)" if config.project_is_trusted else ""),
        f"Mode: {state.mode}",
        f"Session: {state.session_id}" + ("" if state.saved else " (not saved)"),
        *(row.text for row in rows),
        f"Context: about {state.context_tokens:,} tokens",
        f"Home: {config.home}",
        f"Settings from: {', '.join(sources) or 'the defaults'}",
        *(f"Warning: {warning}" for warning in state.warnings),
    ]
    data = {
        "state": state,
        "trusted": config.project_is_trusted,
        "home": str(config.home),
        "settings": sources,
        "rows": rows,
    }
    return Reply(api.mask("\n".join(lines)), data=data)
