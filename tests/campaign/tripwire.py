"""Sets off a fault at one line of oven's own code.

Saving a message takes microseconds, so a timer would hardly ever hit it. A trace function can.
"""

import linecache
import sys
import threading
from collections import Counter
from functools import cache
from pathlib import Path

import oven

SOURCE = str(Path(oven.__file__).parent)  # also how the other two packages' paths begin

# A phase is all that runs inside these functions. Work on a thread needs an entry of its own.
PHASES = {
    "streaming": {"stream.py:Stream._feed"},
    "tools": {
        "invoke.py:Invocation._execute",
        "disk.py:write",
        "journal.py:Journal.begin",
        "journal.py:Journal.end",
        "journal.py:Journal.before_tool_write",
        "journal.py:Journal.after_tool_write",
        "journal.py:Journal.before_write",
        "journal.py:Journal.end_announced",
    },
    "saving": {"session.py:Session.append", "jsonl.py:JsonlLog.sync"},
    "compacting": {"__init__.py:Compactor._compact"},
    "undoing": {"commands.py:Commands.undo", "commands.py:Commands.redo", "reversing.py:reverse"},
    "restoring files": {"restore.py:_apply"},  # the part of undoing that must not be missed
}
# Only a program that answers requests gets here.
ASKING = {
    "calls.py:run_calls",
    "calls.py:run_calls.<locals>.run_and_save",
    "lasting_requests.py:LastingRequests.take_up",
    "lasting_requests.py:LastingRequests.give_up",
    "actor.py:Actor._resume",
}
# These phases are all that runs in, or is called from, the files with such a path.
FILES = {
    "editing": ("tools/saving.py", "tools/changing.py", "host/disk.py", "undo/journal.py"),
    "writing": ("tools/saving.py", "host/disk.py"),
    "committing": ("git/carrying.py", "git/mirror.py", "undo/git_state.py"),
    "moving refs": ("git/refs.py", "git/index.py"),
    "undoing a commit": ("undo/reversing.py", "undo/commands.py"),
    "moving git back": ("undo/git_reversal.py",),
    "baseline": ("features/baseline.py", "sandbox/layers.py", "bubblewrap/", "tools/shell.py"),
    "finishing": ("features/finish.py", "oven/calls.py", "runtime/turn.py"),
    "renewing": ("chatgpt/credentials.py",),
    "checking": ("diagnostics/watch.py", "diagnostics/servers/"),
    "relaying": ("network/proxy.py", "network/dialling.py"),
}


def arm(phase, line, visit, fault):
    """Call `fault` at that visit of that line. Returns the count of visits, which keeps growing."""
    entries, visits = () if phase in FILES else (PHASES | {"asking": ASKING})[phase], Counter()
    names = {entry.partition(":")[2] for entry in entries}

    @cache
    def is_in_phase(file):
        return file.startswith(SOURCE) and any(part in file for part in FILES.get(phase, ()))

    def on_line(frame, event, _):
        if event == "line":
            here = f"{frame.f_code.co_filename}:{frame.f_lineno}"
            visits[here] += 1
            if here == line and visits[here] == visit:
                fault()
        return on_line

    def on_call(frame, *_):
        code = frame.f_code
        is_entry = code.co_qualname in names and (
            f"{Path(code.co_filename).name}:{code.co_qualname}" in entries
        )
        if not (
            is_entry or is_in_phase(code.co_filename) or (frame.f_back and frame.f_back.f_trace)
        ):
            return None
        frame.f_trace_lines = code.co_filename.startswith(SOURCE)
        return on_line

    threading.settrace(on_call)
    sys.settrace(on_call)
    return visits


def that_can_raise(visits):
    """A `with` line is visited again on the way out, where an error would skip its clean-up."""

    def is_with(line):
        file, _, number = line.partition(":")
        return "with" in linecache.getline(file, int(number)).split()[:2]

    return {line: count for line, count in visits.items() if not is_with(line)}


def choose(rng, visits):
    """A file, a line of it and a visit, so that hot loops are no likelier than rare writes."""
    file = rng.choice(sorted({line.partition(":")[0] for line in visits}))
    line = rng.choice(sorted(line for line in visits if line.startswith(f"{file}:")))
    return line, rng.randint(1, visits[line])
