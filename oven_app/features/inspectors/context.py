"""`/context`: what the next request is made of, in estimated tokens."""

from collections import Counter

from oven import AssistantMessage, Message, ToolResult, UserMessage
from oven_app import CommandError, ExtensionApi, Reply, to_json
from oven_app.core.system_prompt import SystemPrompt
from oven_app.extensions.services import Catalog
from oven_app.models.tokens import estimate, estimate_text

TITLES = {"fragments": "System prompt", "tools": "Tool definitions", "messages": "Conversation"}
MAX_ROWS = 25


async def show(api: ExtensionApi, arguments: str) -> Reply:
    fragments = await _fragments(api)
    if arguments.lower() == "prompt":
        return Reply("\n\n".join(fragments.values()), data=fragments)
    if arguments:
        raise CommandError("Use /context, or /context prompt for the system prompt.")
    specs = api.agent.visible_tools()
    groups = {
        "fragments": Counter({name: estimate_text(text) for name, text in fragments.items()}),
        "tools": Counter({spec.name: estimate_text(to_json(spec).decode()) for spec in specs}),
        "messages": _message_sizes(api.agent.history.messages),
    }
    total, window = sum(sizes.total() for sizes in groups.values()), api.state.context_window
    share = f" of {window:,} ({total / window:.0%})" if window else ""
    lines = [f"About {total:,} tokens{share}, estimated from the text's length."]
    for group, sizes in groups.items():
        lines.append(f"{sizes.total():9,}  {TITLES[group]}")
        lines += (f"{size:9,}    {name}" for name, size in sizes.most_common(MAX_ROWS))
    data = {group: dict(sizes) for group, sizes in groups.items()}
    return Reply("\n".join(lines), data={"total": total, "window": window, **data})


async def _fragments(api: ExtensionApi) -> dict[str, str]:
    """As the session began with them or, before its first request, as it would."""
    if saved := api.session.latest(SystemPrompt):
        return saved.fragments
    catalog = api.service(Catalog)
    rendered = await catalog.render(catalog.fragments())
    return {name: text for name, text in rendered.items() if text}


def _message_sizes(messages: list[Message]) -> Counter[str]:
    sizes = Counter[str]()
    tools: dict[str, str] = {}
    for message in messages:
        match message:
            case AssistantMessage():
                tools = {call.id: call.name for call in message.calls}
                sizes["replies"] += estimate(message)
            case ToolResult():
                sizes[f"results of {tools.get(message.call_id)}"] += estimate(message)
            case UserMessage():
                sizes[f"{message.origin} messages"] += estimate(message)
    return sizes
