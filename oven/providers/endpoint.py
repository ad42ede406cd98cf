"""Where a model is, and how its server differs from others that speak the same format."""

import re
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, Protocol, get_args
from urllib.parse import urlsplit

from attrs import Factory, evolve, field

from oven.errors import Fault
from oven.frozen import frozen

Api = Literal["openai-chat", "openai-responses", "anthropic", "gemini"]
APIS: tuple[Api, ...] = get_args(Api)
EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")


class Outgoing(NamedTuple):
    """A request as it will be sent."""

    method: str
    url: str
    headers: Mapping[str, str]
    body: bytes | None


class Credentials(Protocol):
    """Requests call these at the same time. A `Failure` is reported under the model's name."""

    async def headers_for(self, request: Outgoing) -> Mapping[str, str]:
        """The headers to add, with names in lower case. Asked before every attempt."""

    async def renew(self, refused: Mapping[str, str], status: int) -> bool:
        """After a 401 or 403 for those headers: whether new ones are worth one more attempt."""


class Meaning(NamedTuple):
    """Of an error that trying again cannot cure. `summary` follows the model's name."""

    summary: str
    advice: str
    fault: Fault


@frozen(kw_only=True)
class Quirks:
    """The defaults are safe for an unknown server. Its refusals teach the provider the rest."""

    extra_body: Mapping[str, Any] = Factory(dict)  # added to every request
    omit: frozenset[str] = frozenset()  # optional fields that the server refuses
    efforts: tuple[str, ...] = ()  # the levels it accepts, if not all
    # The same for single models, by patterns of their ids. The first that matches holds.
    model_efforts: Mapping[str, tuple[str, ...]] = Factory(dict)
    output_limit: int | None = None  # the cap on a reply, unless the user sets one
    listed_prefix: str = ""  # what its list of models puts before each id
    model_path: str = ""  # the path of a request, where that has the {model} and the body has not
    event_frames: bool = False  # it streams AWS's binary frames, which take botocore to read
    hints: Mapping[str, str] = Factory(dict)  # more advice, by an error's code or status
    errors: Mapping[str, Meaning] = Factory(dict)  # likewise, in place of the usual reading
    tool_changes: bool = False  # it can change the visible tools without losing the cache
    custom_tools: bool = True  # Responses: a tool with a grammar takes plain text
    text_calls: bool = False  # it may pass a call on as the text that the model wrote
    takes_tools: bool = True  # if not, and with `text_calls`, they are described in the prompt

    # Responses
    system_role: str = "system"
    tool_namespace: str = ""  # it takes tools only as a named group

    # Chat Completions
    max_tokens_field: str = "max_tokens"
    cache_key: bool = False  # it routes by a key, so that a conversation finds its cache
    cache_key_field: str = "prompt_cache_key"
    claude_cache: bool = False  # its Claude models cache only when sent `cache_control`
    nested_effort: bool = False  # `reasoning.effort` in place of `reasoning_effort`
    # "always" puts `reasoning_content` on every reply, empty if there was none.
    replay_reasoning: Literal["as-issued", "always", "never"] = "as-issued"
    thought_signatures: bool = False  # it refuses a call that has none
    call_ids: Literal["plain", "nine-characters", "numbered"] = "plain"
    user_after_tool: bool = True  # a user message may directly follow a result

    # Anthropic Messages
    anthropic_version: str = "2023-06-01"
    first_version: str = ""  # its name for 2023-06-01, if it takes the version in the body
    betas_in_body: bool = False
    # The next is tried after a 401. Names with a space between them are sent together.
    key_headers: tuple[str, ...] = ("x-api-key", "authorization")
    eager_arguments: bool = False  # it holds back a call's arguments unless asked to stream them

    # Gemini
    gemini_key_header: str = "x-goog-api-key"
    thinks: bool = True  # it takes `thinkingConfig`
    result_images: bool = True  # a result may hold its images
    sends_call_ids: bool = True  # if not, results match calls by their order


@frozen(kw_only=True)
class Endpoint:
    api: Api = "openai-chat"
    base_url: str  # as in the vendors' SDKs: with /v1 for OpenAI, without for the others
    model: str  # its id, which also says how it thinks and what it takes
    deployment: str = ""  # what the server calls it, if that is not its id
    name: str = Factory(lambda self: self.model, takes_self=True)  # what users see
    key: str = field(default="", repr=False)
    credentials: Credentials | None = field(default=None, repr=False)  # in place of a key
    headers: Mapping[str, str] = field(factory=dict, repr=False)
    effort: str = ""  # one of EFFORTS, or empty for the model's default
    max_output: int | None = None  # in tokens
    idle_timeout: float = 300.0  # seconds between two events
    first_event_timeout: float | None = None  # twice `idle_timeout` unless given
    max_wait: float = 6 * 3600.0  # seconds that a server may ask for; plans reset within 5 hours
    quirks: Quirks = Quirks()

    @property
    def wire_model(self) -> str:
        return self.deployment or self.model

    def request_headers(self) -> dict[str, str]:
        headers: dict[str, str] = {}
        names = self.quirks.gemini_key_header if self.api == "gemini" else "authorization"
        if self.api == "anthropic":
            if not self.quirks.first_version:
                headers["anthropic-version"] = self.quirks.anthropic_version
            names = self.quirks.key_headers[0]  # some gateways refuse a request with both
        if key := self.key.strip():
            for name in names.split():
                headers[name] = f"Bearer {key}" if name == "authorization" else key
        return headers | {name.lower(): value.strip() for name, value in self.headers.items()}

    def with_next_key_header(self) -> "Endpoint | None":
        rest = self.quirks.key_headers[1:]
        if not (self.api == "anthropic" and self.key and rest):
            return None
        return evolve(self, quirks=evolve(self.quirks, key_headers=rest))

    def accepted_effort(self, usual: Mapping[str, tuple[str, ...]] | None = None) -> str:
        """`usual` is like `Quirks.model_efforts`, for servers that say nothing themselves."""
        tables = (self.quirks.model_efforts, {"": self.quirks.efforts}, usual or {})
        matches = (v for table in tables for k, v in table.items() if re.search(k, self.model))
        return nearest_effort(self.effort, next(filter(None, matches), ()))

    def url(self, path: str) -> str:
        """`path` under the base URL, whose query is kept."""
        base, _, query = self.base_url.strip().partition("?")
        path, _, own_query = path.partition("?")
        # People paste whole URLs, and give Anthropic's with the /v1 that OpenAI's has.
        base = base.rstrip("/").removesuffix(path)
        if path.startswith("/v1/"):
            base = base.removesuffix("/v1")
        elif self.api == "gemini" and not re.search(r"[^/]/v\d\w*(/|$)", base):
            base += "/v1"
        query = "&".join(filter(None, (own_query, query)))
        return f"{base}{path}?{query}" if query else base + path


def nearest_effort(effort: str, accepted: tuple[str, ...]) -> str:
    """The lowest accepted level that is at least `effort`, or else the highest."""
    if not accepted or effort not in EFFORTS:
        return effort
    higher = EFFORTS[EFFORTS.index(effort) :]
    return next((level for level in higher if level in accepted), accepted[-1])


def is_web_url(url: str) -> bool:
    """Whether it is http or https, and names a host and a port that can exist."""
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def is_sendable_header(name: str, value: str) -> bool:
    return bool(re.fullmatch(r"[!-9;-~]+", name)) and value.isascii() and value.isprintable()
