"""The tool protocol: a typed function, what it may do, and what it gets to work with."""

from collections.abc import Awaitable, Callable
from enum import StrEnum
from functools import partial
from types import CodeType, FunctionType
from typing import TYPE_CHECKING, Any, Literal, overload

from attrs import field

from oven.asking import Ask
from oven.calling import call_function
from oven.errors import OvenError, ToolError, explain
from oven.frozen import frozen
from oven.generics import Deps, Generic
from oven.host import Host
from oven.messages import ToolCall, ToolResult, ToolSpec
from oven.schema import Field, UnusableType, fields_of, object_schema, parse_fields
from oven.schema.kinds import hints_of
from oven.schema.results import as_json, check_result_type
from oven.values import to_json

if TYPE_CHECKING:
    from oven.agent import Agent


class Capability(StrEnum):
    READ = "read"
    WRITE = "write"
    EXECUTE = "execute"
    EXTERNAL = "external"


@frozen
class ToolContext(Generic[Deps]):
    """One call on its way to a tool. A wrapper may pass on a changed copy."""

    agent: "Agent"
    tool: "Tool"
    call: ToolCall
    arguments: dict[str, Any]  # checked against the tool's types
    path: str | None  # the tool's path argument: absolute, with links resolved
    host: Host
    ask: Ask  # raises ToolError where nobody can answer
    progress: Callable[[str], None]  # live output for front ends
    part_of: ToolCall | None = None  # the model's own call, if this is only a part of it

    @property
    def deps(self) -> Deps:
        """What the program gave as `deps`. Its type goes in brackets: `ToolContext[User]`."""
        deps: Deps = self.agent.deps
        return deps

    @property
    def names(self) -> tuple[str, ...]:
        """Each tool name by which a rule or a hook may mean this call."""
        return (self.tool.name, self.part_of.name) if self.part_of else (self.tool.name,)


@frozen
class Parts:
    """How a call that changes several files is taken apart.

    Guards and wrappers never see such a call. They see each part as an ordinary call with one
    `path`. The user is asked once, and if any part is stopped, none runs.
    """

    # From checked arguments to each part's tool and arguments. No parts: it is an ordinary call.
    split: Callable[[dict[str, Any]], list[tuple["Tool", dict[str, Any]]]]
    run: Callable[[list[ToolContext]], Awaitable[list[ToolResult]]]  # a result for each
    preview: Callable[[list[ToolContext]], Awaitable[str]]


@frozen
class Tool:
    spec: ToolSpec
    capability: Capability = field(converter=Capability)
    run: Callable[[ToolContext], Awaitable[ToolResult]]
    parse: Callable[[dict[str, Any]], dict[str, Any]] = dict
    # The argument that stands for the call in approvals and transcripts; by default all of them.
    subject: str = ""
    # The argument that names a file or folder. Such calls are judged by that path.
    path: str = ""
    asks_user: bool = False
    # The diff that a call would make, for its approval.
    preview: Callable[[ToolContext], Awaitable[str]] | None = None
    # For a tool that only names another: the tool and call that are judged and run instead.
    forward: Callable[[ToolCall], tuple["Tool", ToolCall]] | None = None
    # Whether a call waits for the earlier calls of its reply and holds up the later ones, or a
    # function (plain or async) that tells for each call. One that writes to its `path` always does.
    exclusive: bool | Callable[[ToolCall], bool | Awaitable[bool]] = False
    parts: Parts | None = None
    # The tools that the model is not told of while it is told of this one. They still work.
    replaces: tuple[str, ...] = ()
    # Whether an agent neither sees nor may call it. Asked at every step, so it must be quick.
    hidden_from: Callable[["Agent"], bool] | None = None

    @property
    def name(self) -> str:
        return self.spec.name

    def paths_in_parts(self, call: ToolCall) -> list[str]:
        """As the model wrote them. Empty for a call that has no parts, or is malformed."""
        try:
            parts = self.parts.split(self.parse(call.arguments)) if self.parts else []
        except OvenError:
            return []
        return list(dict.fromkeys(str(part.get(tool.path, "")) for tool, part in parts))

    def subject_of(self, call: ToolCall) -> str:
        if paths := self.paths_in_parts(call):
            return ", ".join(paths)
        if self.subject:
            return str(call.arguments.get(self.subject, ""))
        return to_json(call.arguments).decode() if call.arguments else ""


@overload
def tool(function: Callable[..., Any], /) -> Tool: ...
@overload
def tool(
    capability: Capability | Literal["read", "write", "execute", "external"] = ..., **options: Any
) -> Callable[[Callable[..., Any]], Tool]: ...
def tool(capability: Any = Capability.WRITE, **options: Any) -> Any:
    """Make a `Tool` of a typed function; `options` are the `Tool`'s optional fields.

    The docstring is the description. An argument typed `ToolContext` gets the context and is
    hidden from the model. A function that is not async runs on a worker thread. It may return
    a `ToolResult`, text, or anything that has a JSON form.
    """
    if callable(capability):
        return tool()(capability)

    def decorate(function: Callable[..., Any]) -> Tool:
        fields, context_names, parameters = _signature(function)

        async def run(context: ToolContext) -> ToolResult:
            arguments = context.arguments | dict.fromkeys(context_names, context)
            return _as_result(await call_function(partial(function, **arguments)))

        run.__module__ = function.__module__  # policy can tell a built-in tool from its namesake
        description = " ".join((function.__doc__ or "").split())
        spec = ToolSpec(function.__name__, description, parameters)
        only_text = [each.kind for each in fields.values()] == [str]
        options.setdefault("subject", options.get("path") or ("".join(fields) if only_text else ""))
        return Tool(spec, capability, run, partial(parse_fields, fields=fields), **options)

    return decorate


_Signature = tuple[dict[str, Field], list[str], dict[str, Any]]
_own_signatures: dict[CodeType, tuple[object, _Signature]] = {}


def _signature(function: Callable[..., Any]) -> _Signature:
    """Every app defines oven's own tools anew, mostly with the same types."""
    if not (
        type(function) is FunctionType
        and str(function.__module__).startswith(("oven.", "oven_app."))
    ):
        return _inspect(function)
    declared = function.__annotations__, function.__defaults__, function.__kwdefaults__
    known = _own_signatures.get(function.__code__)
    if not known or known[0] != declared:
        known = _own_signatures[function.__code__] = declared, _inspect(function)
    return known[1]


def _inspect(function: Callable[..., Any]) -> _Signature:
    """The model's arguments, the names of those that get the context, and the schema."""
    fields = fields_of(function)
    context_names = [name for name, each in fields.items() if each.kind is ToolContext]
    for name in context_names:
        del fields[name]
    return fields, context_names, _parameters(function, fields)


def _parameters(function: Callable[..., Any], fields: dict[str, Field]) -> dict[str, Any]:
    try:
        result = getattr(function, "__annotations__", {}).get("return")
        check_result_type(hints_of(function)["return"] if isinstance(result, str) else result)
        return object_schema(fields)
    except UnusableType as error:
        raise UnusableType(f"{function.__name__} cannot be a tool. {error}") from None


def as_tool(candidate: Tool | Callable[..., Any]) -> Tool:
    return candidate if isinstance(candidate, Tool) else tool(candidate)


def _as_result(value: object) -> ToolResult:
    match value:
        case ToolResult():
            return value
        case str() | None:
            return ToolResult(value or "")
    try:
        return ToolResult(as_json(value))
    except (ValueError, TypeError, RecursionError) as error:
        raise ToolError(
            f"The tool ran, but its result has no JSON form. {explain(error)}"
        ) from None
