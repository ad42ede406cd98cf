"""The kernel: an agent, its tools and its providers. It knows no config, session or screen."""

from oven.lazy import lazy_exports

TYPE_CHECKING = False  # `typing` is slow to import
if TYPE_CHECKING:
    from oven.agent import Agent
    from oven.asking import Answer, Approval, Question, Request
    from oven.errors import LimitReached, OvenError, ProviderError, ToolError
    from oven.gate import Gate, Mode
    from oven.history import History
    from oven.hooks import Hooks
    from oven.messages import AssistantMessage, Message, ToolCall, ToolResult, Usage, UserMessage
    from oven.provider import ModelRequest, Provider
    from oven.tooling import Capability, Tool, ToolContext, tool
else:
    __getattr__ = lazy_exports(
        __name__, ".errors .messages .asking .history .provider .tooling .gate .hooks .agent"
    )

__all__ = [
    "Agent",
    "Answer",
    "Approval",
    "AssistantMessage",
    "Capability",
    "Gate",
    "History",
    "Hooks",
    "LimitReached",
    "Message",
    "Mode",
    "ModelRequest",
    "OvenError",
    "Provider",
    "ProviderError",
    "Question",
    "Request",
    "Tool",
    "ToolCall",
    "ToolContext",
    "ToolError",
    "ToolResult",
    "Usage",
    "UserMessage",
    "tool",
]
