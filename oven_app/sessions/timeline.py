"""What a sequence of entries adds up to, once undo and redo are applied."""

from oven import AssistantMessage, Message, UserMessage
from oven.messages import NOTHING_SPENT, Origin
from oven_app.sessions.records import Amended, Cleared, Entry, Record, Restored, Rewound, Spent


class Timeline:
    def __init__(self) -> None:
        self.branch: list[Entry] = []  # messages and rewinding records that are not undone
        self.undone: list[list[Entry]] = []  # what redo would bring back, the next one last
        self.spent = NOTHING_SPENT
        self.next_n = 1
        self.starts_at: int | None = None
        self.rewound_at = 0  # the number of the latest undo's own entry
        # Whether an undo or redo reached further back than the entries added here.
        self.reaches_back = False
        self._amended: dict[int, Message] = {}
        self._lasting: dict[str, Record] = {}
        self._rewinding: dict[str, Record] = {}

    def add(self, entry: Entry) -> None:
        self.next_n = max(self.next_n, entry.n + 1)
        if self.starts_at is None:
            self.starts_at = entry.n
        match value := entry.value:
            case Message():
                self.branch.append(entry)
                self.undone.clear()
                if isinstance(value, AssistantMessage):
                    self.spent += value.usage
            case Spent(total):
                self.spent = total
            case Amended(of, message):
                self._amended[of] = message
            case Rewound(to):
                self.rewound_at = entry.n
                self.reaches_back |= to < self.starts_at
                self.undone.append([later for later in self.branch if later.n >= to])
                self._set_branch([earlier for earlier in self.branch if earlier.n < to])
            case Restored():
                self._set_branch(self.branch + (self.undone.pop() if self.undone else []))
            case Record(rewinds=True):
                self.branch.append(entry)
                self._rewinding[value.tag] = value
            case Record():
                self._lasting[value.tag] = value

    def latest(self, tag: str) -> Record | None:
        return self._lasting.get(tag) or self._rewinding.get(tag)

    def carried(self) -> list[Record]:
        records = (*self._lasting.values(), *self._rewinding.values())
        return [record for record in records if record.carried]

    def messages(self) -> list[Message]:
        """What the model sees."""
        return [message for _, message in self.numbered_messages()]

    def numbered_messages(self) -> list[tuple[int, Message]]:
        messages: list[tuple[int, Message]] = []
        for n, _, value in reversed(self.branch):
            if isinstance(value, Cleared):
                break
            if isinstance(value, Message):
                messages.append((n, self._amended.get(n, value)))
        return messages[::-1]

    def prompts(self) -> list[tuple[Entry, UserMessage]]:
        """Where each exchange begins."""
        return [
            (entry, entry.value)
            for entry in self.branch
            if isinstance(entry.value, UserMessage) and entry.value.origin is Origin.PROMPT
        ]

    def _set_branch(self, branch: list[Entry]) -> None:
        self.branch = branch
        records = (entry.value for entry in branch if isinstance(entry.value, Record))
        self._rewinding = {record.tag: record for record in records}
