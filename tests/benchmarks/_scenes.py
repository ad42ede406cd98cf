"""What `scaling` plays: each function fills a scene with so much of one kind of input."""

from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from oven import AssistantMessage, ToolCall, ToolResult, Usage, UserMessage
from oven.messages import Origin, Text
from oven_app.sessions.jsonl import JsonlStore
from oven_app.sessions.records import Rewound
from oven_app.sessions.session import Session
from tests.helpers import make_repository, write
from tests.servers import Call, Say

from .sessions import SOURCE

STEPS_PER_MB = 400
STEPS_PER_FILE = 250  # where a window of 200,000 tokens is compacted
END = "Finis"
FUNCTION = "def total_{0}(cart):\n    return sum(cart)\n"
SECTION = """\
## Part {0}

The **total** of `cart[{0}]` is summed in cents, as [the manual](docs/{0}.md) says it must be.

- one point about {0}
- and *another*

```python
total_{0} = sum(item["price"] for item in cart)
```
"""


class Unavailable(Exception):
    """The scene needs something that this machine lacks."""


@dataclass
class Scene:
    """A home, a workspace, and the turn to be played in them."""

    home: Path
    workspace: Path
    prompt: str = "Do the task."
    replies: list[Say] = field(default_factory=lambda: [Say(END)])
    session: str | None = None
    mode: str = "auto"
    variables: dict[str, str] = field(default_factory=dict)
    end: str = END  # what the user must be shown
    evidence: str = ""  # what the model must be sent, which shows that the feature was at work
    counts_children: bool = True
    cleanup: ExitStack = field(default_factory=ExitStack)

    @property
    def store(self) -> JsonlStore:
        return JsonlStore(self.home / ".oven/sessions")

    @property
    def flags(self) -> list[str]:
        return ["--mode", self.mode, *(["--session", self.session] if self.session else [])]

    def first_calls(self, *calls: Call) -> None:
        self.replies.insert(0, Say(calls=list(calls)))

    def steps(self, *calls: Call) -> None:
        self.replies[:0] = [Say(calls=[call]) for call in calls]

    def command(self, line: str, end: str) -> None:
        self.prompt, self.end, self.replies = line, end, []

    def confine(self) -> None:
        write(self.home / ".gitconfig", "[user]\nname = Test\nemail = test@example.com\n")
        self.mode = "agent"

    def configure(self, settings: str) -> None:
        write(self.home / ".oven/config.toml", settings)


def reply_lines(scene: Scene, count: int) -> None:
    sections = map(SECTION.format, range(count // SECTION.count("\n")))
    scene.replies = [Say(f"{''.join(sections)}\n{END}")]


def pasted_kb(scene: Scene, count: int) -> None:
    scene.prompt = SOURCE * (count // 2) + scene.prompt


def writes_in_a_reply(scene: Scene, count: int) -> None:
    writes = [Call("file_write", {"path": f"{n}.py", "content": SOURCE}) for n in range(count)]
    scene.first_calls(*writes)


def queued_prompts(scene: Scene, count: int) -> None:
    scene.replies *= count


def reads_in_a_reply(scene: Scene, count: int) -> None:
    files = [write(scene.workspace / f"{number}.py", SOURCE) for number in range(count)]
    scene.first_calls(*(Call("file_read", {"path": file.name}) for file in files))


def memories_and_skills(scene: Scene, count: int) -> None:
    for number in range(count):
        text = f"---\ndescription: About part {number}\n---\n{SOURCE}"
        write(scene.home / f".oven/memory/part-{number}.md", text)
        write(scene.home / f".oven/skills/part-{number}/SKILL.md", text)


def session_mb(scene: Scene, count: int) -> None:
    session = Session.create(scene.store, str(scene.workspace))
    for step in range(max(count * STEPS_PER_MB, STEPS_PER_FILE)):
        if step % STEPS_PER_FILE == STEPS_PER_FILE // 2:
            session.replace_history([UserMessage((Text("So far: reading."),), Origin.SUMMARY)])
        if step % 20 == 0:
            session.append(UserMessage.of(f"Read on from {step}."))
        if step % 100 == 0:
            session.append(Rewound(session.timeline.next_n - 1))
            session.append(UserMessage.of(f"No, read on from {step}."))
        read = ToolCall(f"call_{step}", "file_read", {"path": f"module_{step}.py"})
        session.append(AssistantMessage((Text("Reading."), read), usage=Usage(900, 40), model="m"))
        session.append(ToolResult(SOURCE, summary="35 lines", call_id=read.id))
    session.close()
    scene.session = session.id


def sessions(scene: Scene, count: int) -> None:
    for number in range(count):
        session = Session.create(scene.store, str(scene.workspace))
        session.append(UserMessage.of(f"Task {number}"))
        session.close()


def _modules(scene: Scene, count: int) -> list[str]:
    names = [f"part_{number}.py" for number in range(count)]
    for number, name in enumerate(names):
        write(scene.workspace / name, FUNCTION.format(number))
    return names


def files_in_an_edit(scene: Scene, count: int) -> None:
    change = {"old_string": "sum(", "new_string": "max("}
    edits = [{"path": name} | change for name in _modules(scene, count)]
    scene.first_calls(Call("file_edit", {"edits": edits}))


def files_in_a_patch(scene: Scene, count: int) -> None:
    hunk = "@@\n-    return sum(cart)\n+    return max(cart)\n"
    hunks = "".join(f"*** Update File: {name}\n{hunk}" for name in _modules(scene, count))
    scene.variables["OVEN_MODEL"] = "gpt-5"
    scene.first_calls(Call("apply_patch", {"input": f"*** Begin Patch\n{hunks}*** End Patch"}))


def files_in_a_commit(scene: Scene, count: int) -> None:
    """A confined command changes and commits them, and another runs on them as they were."""
    _modules(scene, count)
    make_repository(scene.workspace)
    scene.confine()
    scene.first_calls(
        Call("bash", {"command": "sed -i s/sum/max/ *.py && git commit -qam Change"}),
        Call("bash", {"command": "grep -q sum part_0.py", "baseline": True}),
    )


def definitions(scene: Scene, count: int) -> None:
    write(scene.workspace / "large.py", "".join(map(FUNCTION.format, range(count))))
    scene.first_calls(
        Call("file_read", {"path": "large.py"}),
        Call("file_read", {"path": "large.py", "symbol": "total_0"}),
        Call("grep", {"pattern": "total_0"}),
    )
