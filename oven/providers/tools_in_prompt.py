"""For a chat template that has no place for tools: the same request, with all of it as text.

The form is that of Hermes and Qwen, which most open models have been trained on.
"""

import json

from attrs import evolve

from oven.messages import (
    AssistantMessage,
    Message,
    Origin,
    Part,
    Text,
    ToolCall,
    ToolResult,
    UserMessage,
)
from oven.provider import ModelRequest
from oven.providers.codec import function_spec, result_text

_TOOLS = """\
# Tools

You act by calling these functions:
<tools>
{specs}
</tools>

To call one, write its name and arguments as JSON within <tool_call></tool_call> tags, and stop:
<tool_call>
{{"name": <function-name>, "arguments": <args-json-object>}}
</tool_call>
The result comes back within <tool_response></tool_response> tags."""


def with_tools_in_prompt(request: ModelRequest) -> ModelRequest:
    specs = "\n".join(json.dumps(function_spec(tool), ensure_ascii=False) for tool in request.tools)
    # The form of a call comes last, where the templates that models were trained on have it.
    sections = [request.system, _TOOLS.format(specs=specs) if specs else ""]
    messages = tuple(map(_as_text, request.messages))
    return evolve(request, system="\n\n".join(filter(None, sections)), tools=(), messages=messages)


def _as_text(message: Message) -> Message:
    if isinstance(message, ToolResult):
        # A file or a page must not be able to end its result and speak as the user.
        text = result_text(message).replace("</tool_response>", r"<\/tool_response>")
        response = Text(f"<tool_response>\n{text}\n</tool_response>")
        return UserMessage((response, *message.images), Origin.NOTE)
    if isinstance(message, AssistantMessage) and message.calls:
        return evolve(message, parts=tuple(map(_call_as_text, message.parts)))
    return message


def _call_as_text(part: Part) -> Part:
    if not isinstance(part, ToolCall):
        return part
    call = json.dumps({"name": part.name, "arguments": part.arguments}, ensure_ascii=False)
    return Text(f"<tool_call>\n{call}\n</tool_call>")
