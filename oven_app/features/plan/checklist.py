"""The checklist: kept in the session, shown as a panel, and never out of the model's sight."""

from typing import Literal

from oven import Agent, Capability, Mode, Tool, ToolError, ToolResult, UserMessage, tool
from oven.frozen import frozen
from oven_app import ExtensionApi, Origin, Panel, Record, Row

MAX_ITEMS = 40
MAX_ITEM_CHARS = 500
_TOPIC = "checklist"


@frozen
class Todo:
    content: str
    status: Literal["pending", "in_progress", "completed"]


@frozen
class TodoList(Record):
    carried = rewinds = True
    items: tuple[Todo, ...] = ()

    @property
    def is_done(self) -> bool:
        return bool(self.items) and all(item.status == "completed" for item in self.items)


class Checklist:
    def __init__(self, api: ExtensionApi) -> None:
        self._api = api

    @property
    def current(self) -> TodoList:
        return self._api.session.latest(TodoList) or TodoList()

    def save(self, todos: TodoList) -> None:
        self._api.session.append(todos)
        self.show()

    def show(self) -> None:
        todos = self.current
        rows = tuple(Row(item.content, item.status) for item in todos.items)
        self._api.set_panel(Panel("Checklist", rows) if rows else None)
        self._api.set_slice(todos if rows else None)

    def hide_if_done(self, message: UserMessage) -> UserMessage:
        """A finished list has been seen by the time the user moves on."""
        if message.origin is Origin.PROMPT and self.current.is_done:
            self._api.set_panel(None)
        return message

    def remind(self, agent: Agent) -> None:
        """In plan mode the model sees the list in its `todo_write` calls, until a compaction."""
        if not agent.is_main or not (todos := self.current).items:
            return
        if agent.gate.mode is not Mode.PLAN or lost_in_compaction(agent, _TOPIC):
            lines = "\n".join(f"- [{item.status}] {item.content}" for item in todos.items)
            agent.note(f"The checklist:\n{lines}", _TOPIC)

    def as_tool(self) -> Tool:
        @tool(Capability.READ)
        async def todo_write(todos: list[Todo]) -> ToolResult:
            """Replace the whole checklist. At most 40 items, at most one in_progress."""
            if problem := _problem(todos):
                raise ToolError(f"{problem} The checklist is unchanged; send a corrected one.")
            self.save(TodoList(tuple(Todo(" ".join(t.content.split()), t.status) for t in todos)))
            done = f"{sum(todo.status == 'completed' for todo in todos)} of {len(todos)} done"
            return ToolResult(f"Saved: {done}.", summary=done)

        return todo_write


def lost_in_compaction(agent: Agent, topic: str) -> bool:
    first = agent.history.messages[0]
    is_compacted = isinstance(first, UserMessage) and first.origin is Origin.SUMMARY
    return is_compacted and agent.history.last_note(topic) is None


def _problem(todos: list[Todo]) -> str:
    if len(todos) > MAX_ITEMS:
        return f"{len(todos)} items are more than {MAX_ITEMS}."
    if sum(todo.status == "in_progress" for todo in todos) > 1:
        return "Only one item may be in_progress."
    if not all(0 < len(todo.content.strip()) <= MAX_ITEM_CHARS for todo in todos):
        return f"Each item needs 1 to {MAX_ITEM_CHARS} characters of content."
    return ""
