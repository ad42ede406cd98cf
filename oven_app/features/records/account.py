"""What happened in a session, worked out from its lines alone, in one pass. It blocks."""

from typing import Any

from attrs import evolve

from oven import AssistantMessage, ToolCall, ToolResult, UserMessage
from oven.messages import NOTHING_SPENT
from oven.wording import clip
from oven_app import Origin, Record, to_data
from oven_app.features.records import RunLimits
from oven_app.features.records.times import iso
from oven_app.sessions.records import Entry, Header, Restored, Rewound, Spent, TurnOutcome, decode
from oven_app.sessions.store import Store
from oven_app.sessions.timeline import Timeline
from oven_app.sessions.waiting import CallReached, unfinished_step

Data = dict[str, Any]

# These make up requests and snapshots, and say nothing about how a run went.
_PLUMBING = {"system_prompt", "toolset", "cleared", "checkpoint", "reversal"}
_OF_WAITING = {"waiting", "wait_ended", "call_reached", "turn_kept"}
_MAX_ERROR_CHARS = 300


def account_of(store: Store, session_id: str) -> Data:
    # Asked first, so that a turn that ends meanwhile is not taken for an interrupted one.
    held_since = store.held_since(session_id)
    account, damaged = _Account(), list[int]()
    for entry in decode(store.peek(session_id), damaged.append):
        account.add(entry)
    return {"id": session_id, **account.finish(held_since), "damaged_lines": len(damaged)}


class _Account:
    def __init__(self) -> None:
        self._timeline = Timeline()  # gets only what decides usage and undo, to stay small
        self._turns: dict[int, Data] = {}  # by the number of the prompt's entry
        self._running: Data | None = None
        self._running_at = 0.0
        self._usage = NOTHING_SPENT  # of the running turn
        self._step: list[Entry] = []  # since the last reply
        self._times: list[float] = []
        self._calls: dict[str, ToolCall] = {}
        self._records: dict[str, Data] = {}
        self._filtered: list[Data] = []
        self._tool_errors: list[Data] = []

    def add(self, entry: Entry) -> None:
        self._times[1:] = [entry.at]
        self._follow_step(entry)
        match value := entry.value:
            case UserMessage(origin=Origin.PROMPT):
                self._start_turn(entry, value)
            case AssistantMessage():
                self._timeline.add(entry._replace(value=evolve(value, parts=())))
                self._add_reply(value)
            case ToolResult():
                self._add_result(value)
            case TurnOutcome(result) if self._running:
                outcome = {**to_data(result), "ended": iso(entry.at)}
                del outcome["text"], outcome["session_id"]
                self._running |= outcome
                self._running = None
            case Spent() | Rewound() | Restored():
                self._timeline.add(entry)
            case Record() if value.tag not in _PLUMBING | _OF_WAITING:
                self._records[value.tag] = {k: v for k, v in to_data(value).items() if k != "type"}

    def finish(self, held_since: float | None) -> Data:
        # A turn from before the session was resumed is not running, though the session is held.
        if self._running and held_since is not None and self._running_at >= held_since:
            self._running["status"] = "running"
        if self._running and (step := unfinished_step(self._step)) and step.still_waits:
            self._running["status"] = "waiting"
        kept = {entry.n for entry, _ in self._timeline.prompts()}
        turns = [turn | {"undone": n not in kept} for n, turn in self._turns.items()]
        last = turns[-1] if turns else {}
        records = self._records.copy()
        records.pop(TurnOutcome.tag, None)
        header, model = records.pop(Header.tag, {}), records.get("model_choice", {})
        return {
            "title": header.get("title", ""),
            "status": last.get("status", "empty"),
            "in_use": held_since is not None,
            "started": iso(self._times[0]) if self._times else None,
            "updated": iso(self._times[-1]) if self._times else None,
            "folder": header.get("workspace", ""),
            "profile": model.get("profile") or None,
            "model": model.get("model") or last.get("model", ""),
            "limits": records.pop(RunLimits.tag, {}),
            "usage": to_data(self._timeline.spent),
            "result": last.get("text", ""),
            "output": last.get("output"),
            "error": last.get("error"),
            "turns": turns,
            "filter": self._filtered,
            "tool_errors": self._tool_errors,
            "records": records,
        }

    def _follow_step(self, entry: Entry) -> None:
        if isinstance(entry.value, AssistantMessage | UserMessage):
            self._step.clear()
        self._step.append(entry)
        if isinstance(entry.value, AssistantMessage | CallReached):
            self._running_at = entry.at  # a turn that waited can go on in a later process

    def _start_turn(self, entry: Entry, prompt: UserMessage) -> None:
        self._timeline.add(entry._replace(value=evolve(prompt, parts=())))
        self._running_at, self._usage = entry.at, NOTHING_SPENT
        self._running = self._turns[entry.n] = {
            "prompt": prompt.typed or prompt.text,
            "status": "interrupted",  # until its outcome is found
            "started": iso(entry.at),
            "ended": None,
            "model": "",
            "steps": 0,
            "usage": to_data(NOTHING_SPENT),
            "text": "",
            "output": None,
            "error": None,
            "limit_reached": False,
            "denials": [],
        }

    def _add_reply(self, reply: AssistantMessage) -> None:
        self._calls = {call.id: call for call in reply.calls}
        if turn := self._running:
            self._usage += reply.usage
            turn["steps"] += reply.was_requested
            turn["usage"] = to_data(self._usage)
            turn["model"] = reply.model or turn["model"]
            turn["text"] = reply.text or turn["text"]

    def _add_result(self, result: ToolResult) -> None:
        call = self._calls.get(result.call_id, ToolCall(result.call_id, ""))
        about = {"turn": len(self._turns), "call_id": call.id, "tool": call.name}
        if decision := result.details.get("filter"):
            facts = decision if isinstance(decision, dict) else {"decision": decision}
            self._filtered.append({**about, "command": call.arguments.get("command"), **facts})
        if result.is_error:
            self._tool_errors.append({**about, "text": clip(result.text, _MAX_ERROR_CHARS)})
