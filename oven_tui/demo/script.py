"""The demo's project, its prompt, and what the scripted model says. Each `yield` is a reply."""

import os
import shlex
import shutil
import sys
from collections.abc import Iterator
from typing import Any

from oven.testing import ScriptedProvider, call
from oven_app import Thinking, ToolCall, ToolResult

MODEL = "scripted demo model"
# The first two commands would just run in the sandbox. These rules show what asking looks like.
SETTINGS: dict[str, Any] = {"mode": "plan", "ask": ["bash(* --quiet)", "bash(* -c *)"]}
PROMPT = "The cart's total is wrong. Find out why and fix it."
FILES = {
    "cart.py": '''\
def total(items, discount=0):
    """The price of (price, quantity) pairs, less a percentage."""
    subtotal = sum(price + quantity for price, quantity in items)
    return round(subtotal * (1 - discount / 100), 2)
''',
    "test_cart.py": """\
import unittest

from cart import total


class TotalTest(unittest.TestCase):
    def test_quantities(self):
        self.assertEqual(total([(2.5, 4), (1, 3)]), 13)

    def test_discount(self):
        self.assertEqual(total([(10, 2)], discount=25), 15)
""",
}

# macOS has a python3 there that only offers to install one.
_HAS_PYTHON = sys.platform == "linux" and shutil.which("python3", path=os.defpath)
# Without bytecode, an edit within the same second cannot go unnoticed.
_PYTHON = ("python3" if _HAS_PYTHON else shlex.quote(sys.executable)) + " -B"
_TESTS = f"{_PYTHON} -m unittest"
_STEPS = ("Find the cause", "Multiply by the quantity", "Run the tests")
_PLAN = """\
## Plan

1. In `cart.py`, multiply each price by its quantity. Now they are added.
2. Run the tests again."""
_SUMMARY = """\
Fixed. `total` **added** each quantity to its price instead of multiplying (cart.py:3):

```python
subtotal = sum(price * quantity for price, quantity in items)
```

| Test | Expected | Before | Now |
|---|--:|--:|--:|
| `test_quantities` | 13 | 10.5 | 13 |
| `test_discount` | 15 | 9.0 | 15 |

Try Ctrl-O to see what is folded, Esc Esc to undo all this, or `/exit`."""
_NOT_APPROVED = "Then nothing changes. A script has no other plan; `/exit` leaves."
_NOT_FIXED = "The tests have not passed, and a script cannot think of another way. `/exit` leaves."
_THE_END = "I am only a script, and that was all of it. Leave with `/exit`, then run `oven`."


class Script:
    def __init__(self, word_seconds: float) -> None:
        self.model = ScriptedProvider(self._reply, model=MODEL, word_delay=word_seconds)
        self._replies = self._story()
        self._last_result = ToolResult("")

    def _reply(self, request: Any) -> Any:
        results = [message for message in request.messages if isinstance(message, ToolResult)]
        self._last_result = results[-1] if results else ToolResult("")
        return next(self._replies, _THE_END)

    def _story(self) -> Iterator[Any]:
        # The reads run at once. The commands follow one by one, as they could write.
        yield [
            Thinking("A failing test will show what is wrong. I can read in the same step."),
            "I'll read the code and run the tests.",
            call("file_read", path="cart.py"),
            call("file_read", path="test_cart.py"),
            call("grep", pattern="total"),
            call("bash", command=f"{_TESTS} --quiet"),
            call("bash", command=f"{_PYTHON} -c 'import cart; print(cart.total([(5, 2)]))'"),
        ]
        yield [_checklist(done=1), call("plan_submit", title="Fix the total", plan=_PLAN)]
        if not self._last_result.details.get("approved"):
            yield _NOT_APPROVED
            return
        fix = {"old_string": "price + quantity", "new_string": "price * quantity"}
        yield [
            call("file_edit", path="cart.py", **fix),
            _checklist(done=2),
            call("bash", command=_TESTS),
        ]
        if self._last_result.is_error:
            yield _NOT_FIXED
            return
        yield _checklist(done=3)
        yield _SUMMARY


def _checklist(done: int) -> ToolCall:
    statuses = ["completed"] * done + ["in_progress"] + ["pending"] * len(_STEPS)
    todos = zip(_STEPS, statuses, strict=False)
    return call("todo_write", todos=[{"content": step, "status": status} for step, status in todos])
