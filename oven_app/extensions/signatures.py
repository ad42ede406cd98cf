"""The functions that the API's hooks take. Each may be plain or async."""

from collections.abc import Callable

from oven import Agent, AssistantMessage, ProviderError, ToolContext, UserMessage
from oven.gate import Verdict
from oven_app.replies import TurnResult
from oven_app.runtime.registry import MaybeAsync

OnInput = Callable[[UserMessage], MaybeAsync[UserMessage | None]]
BeforeRequest = Callable[[Agent], MaybeAsync[None]]
OnProviderError = Callable[[Agent, ProviderError], MaybeAsync[bool]]
AfterReply = Callable[[Agent, AssistantMessage], MaybeAsync[AssistantMessage]]
Judge = Callable[[ToolContext, Verdict], MaybeAsync[Verdict]]
BeforeFinish = Callable[[Agent, AssistantMessage], MaybeAsync[bool]]
AfterTurn = Callable[[TurnResult], MaybeAsync[None]]
OnHistory = Callable[[str], MaybeAsync[None]]
