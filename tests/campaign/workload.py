"""A model that keeps oven busy with files and commands, and marks all that it says."""

import itertools
import os
import re
import shlex

from tests.servers import Call, Refuse, Say

SUMMARY = "A summary of the work so far."
FILES = [*(f"file{n}.txt" for n in range(4)), "deep/er/file4.txt"]
_LINES = 300


def marks_in(text):
    return re.findall(r"m\d{5}x", text)


def content(mark):
    return f"{mark}\n" * _LINES


def is_whole(data):
    return data.decode() == content(data.decode().partition("\n")[0])


def tree(folder):
    """Every file's bytes and mode, and every folder."""
    found = {}
    for parent, folders, files in os.walk(folder):
        for name in folders + files:
            path = folder / parent / name
            found[str(path.relative_to(folder))] = (
                path.read_bytes() if name in files else None,
                path.stat().st_mode,
            )
    return found


def asks_for_summary(request):
    return "Summarise the conversation" in request.user_texts[-1]


class Workload:
    """A script for `ModelServer`. Each command that runs adds its mark to `ledger`."""

    def __init__(self, workspace, ledger):
        self._workspace, self._ledger = workspace, ledger
        self._numbers = itertools.count()
        self._steps = iter(())
        (workspace / "deep/er").mkdir(parents=True)
        for name in FILES:
            (workspace / name).write_text(content(self._mark()))

    def next_prompt(self, *, overflow=False):
        """Plans a turn, with a compaction in its middle if `overflow`."""
        too_long = [Refuse(400, "prompt is too long")] * overflow
        self._steps = iter([self._edits(), *too_long, self._commands(), self._say()])
        return f"Do job {self._mark()}"

    def __call__(self, request):
        return SUMMARY if asks_for_summary(request) else next(self._steps, "No more to do.")

    def _mark(self):
        return f"m{next(self._numbers):05}x"

    def _say(self, *calls):
        # Long enough to cross a page of the disk now and then.
        text = f"Reply {self._mark()} " + "and so on, é€ " * 60
        return Say(text, calls, thinking="Let me see.", delta_size=200)

    def _edits(self):
        calls = [Call("file_read", {"path": FILES[0], "limit": 3})]
        for name in FILES[1:]:
            old = (self._workspace / name).read_text().partition("\n")[0]
            change = {"old_string": old, "new_string": self._mark(), "replace_all": True}
            calls.append(Call("file_edit", {"path": name, **change}))
        new = self._mark()
        calls.append(Call("file_write", {"path": f"new/{new}/file.txt", "content": content(new)}))
        return self._say(*calls)

    def _commands(self):
        mark = self._mark()
        rewrite = (
            f"echo {mark} >> {shlex.quote(str(self._ledger))}; "
            f"yes {mark} | head -n {_LINES} > draft && chmod 755 draft && mv draft {FILES[0]}"
        )
        # One descendant leaves the session, as a daemon does.
        linger = "sleep 600 & setsid sleep 600 >/dev/null 2>&1 & sleep 0.02"
        return self._say(*(Call("bash", {"command": each}) for each in (rewrite, linger)))
