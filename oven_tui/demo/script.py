"""The demo's project, its prompt, and what the scripted model says. One entry is one reply."""

import shlex
import sys
from collections.abc import Iterator
from typing import Any

from oven import ModelRequest
from oven.testing import call
from oven.testing.scripted import Line
from oven_app import Thinking, ToolResult

SETTINGS: dict[str, Any] = {"mode": "agent"}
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

# The shortest name that is sure to exist. Without bytecode, a quick edit cannot go unnoticed.
_RUN_TESTS = call("bash", command=f"{shlex.quote(sys.executable)} -B -m unittest -q")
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
_NOT_FIXED = "The tests have not passed, and a script cannot think of another way. `/exit` leaves."
_THE_END = "I am only a script, and that was all of it. Leave with `/exit`, then run `oven`."


def replies() -> Iterator[Line]:
    yield [
        Thinking("A failing test will show what is wrong. I can read the code while it runs."),
        "I'll read the code and run its tests.",
        call("file_read", path="cart.py"),
        call("file_read", path="test_cart.py"),
        _RUN_TESTS,
    ]
    yield [
        "The quantity is added where it should multiply.",
        call(
            "file_edit",
            path="cart.py",
            old_string="price + quantity",
            new_string="price * quantity",
        ),
        _RUN_TESTS,
    ]
    yield _conclude
    while True:
        yield _THE_END


def _conclude(request: ModelRequest) -> str:
    """The user may have refused a call."""
    results = [message for message in request.messages if isinstance(message, ToolResult)]
    return _SUMMARY if results and not results[-1].is_error else _NOT_FIXED
