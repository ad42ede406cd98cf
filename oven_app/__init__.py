"""The runtime. Commands go in; events and state come out. These are its public names."""

# ruff: noqa: F403, F405, RUF022
from oven.lazy import lazy_exports

TYPE_CHECKING = False  # `typing` is slow to import
if TYPE_CHECKING:
    from oven import *
    from oven.errors import explain, root_cause
    from oven.events import *
    from oven.messages import Image, Origin, Text, Thinking
    from oven.values import from_data, to_data, to_json
    from oven_app.aio import AsyncioApp, open_asyncio_app
    from oven_app.app import App
    from oven_app.blocking import BlockingApp, open_blocking_app
    from oven_app.bridge import Bridge
    from oven_app.commands import *
    from oven_app.errors import CommandError, ConfigError, SessionInUse
    from oven_app.events import *
    from oven_app.extensions.api import ExtensionApi
    from oven_app.opening import open_app
    from oven_app.replies import *
    from oven_app.runtime.bus import Subscription
    from oven_app.sessions.records import Record
    from oven_app.state import AppState, Panel, Phase, Queued, Row
    from oven_app.storage.home import local_home
else:
    __getattr__ = lazy_exports(
        __name__,
        "oven oven.errors oven.events oven.messages oven.values .errors .commands .replies "
        ".events .state .storage.home .opening .extensions.api .runtime.bus .sessions.records "
        ".blocking .bridge .aio",
    )

__all__ = [
    # Opening an app
    "open_app", "open_blocking_app", "App", "BlockingApp", "Bridge", "Subscription", "local_home",
    "open_asyncio_app", "AsyncioApp",
    # Commands and replies
    "Command", "Prompt", "Steer", "TakeBack", "Cancel", "Respond", "SetMode", "SetModel", "Undo",
    "Redo", "Recover", "Compact", "Shell", "Slash", "Complete", "GetHistory", "ListExtensions",
    "ListPrompts", "ListModels", "Setup", "Trust", "Doctor", "ShowOutput", "ManageSessions",
    "Login", "Logout",
    "ManageProfiles", "ManageMemory", "ManageMcp", "Shutdown", "Choice", "Reply", "Denial",
    "TurnResult", "parse_input",
    "SearchSessions", "PreviewSession",
    "Change", "Check", "Resume",
    "MoveToBackground", "FitImage", "unfinished_mention",
    # Events
    "Event", "Delta", "TextDelta", "ThinkingDelta", "OutputDelta", "StepStarted", "Retrying",
    "Replied", "CallStarted", "CallDenied", "CallDoneEarly", "CallEnded", "Notice", "TurnStarted",
    "Steered", "TurnEnded", "Completed", "Cancelled", "Failed", "Asked", "HistoryChanged",
    "Lagged",
    # State
    "AppState", "Phase", "Mode", "Queued", "Panel", "Row", "Request", "Approval", "Question",
    "Answer",
    # Errors
    "OvenError", "CommandError", "ConfigError", "SessionInUse", "ToolError",
    "explain", "root_cause",
    # Extending
    "ExtensionApi", "tool", "Capability", "ToolContext", "Record",
    # Messages and their JSON form
    "AssistantMessage", "Image", "Message", "Origin", "Text", "Thinking", "ToolCall", "ToolResult",
    "Usage", "UserMessage", "from_data", "to_data", "to_json",
]  # fmt: skip
