"""One session that is injured again and again, and all that must be true after each time."""

import json
import os
import re
import signal
from collections import Counter

from . import workload
from .workload import marks_in


class Patient:
    def __init__(self, launcher, server, api, mode, folder, ledger):
        self._launcher, self._server, self._ledger, self._mode = launcher, server, ledger, mode
        self._cwd = folder / "project"
        self._env = {"PATH": os.environ["PATH"], "HOME": str(folder / "home"), **server.env(api)}
        self._env["OVEN_CONTEXT_WINDOW"] = "1000000"
        self._workspace = launcher.reach(self._cwd)
        self._sessions = launcher.reach(folder / "home/.oven/sessions")
        launcher.reach(folder / "home").mkdir(parents=True)
        self.workload = workload.Workload(self._workspace, ledger)
        self._remembered = []  # the marks that the next request must hold
        self._requests_seen = 0
        self._may_be_torn = False  # only a kill inside the system call can tear a line

    def tree(self):
        found = workload.tree(self._workspace)
        return {name: found[name] for name in found if not _is_draft(name)}

    def count(self, record_type):
        return b"".join(self._files().values()).count(f'"type":"{record_type}"'.encode())

    def prompt(self, *, overflow=False, **injury):
        text = self.workload.next_prompt(overflow=overflow)
        resume = ["-c"] if self._files() else []
        options = ["--mode", self._mode, "--allow", "bash", "--output-format", "stream-json"]
        return self.run([*resume, "-p", text, *options], **injury)

    def run(self, arguments, **injury):
        before = self._files()
        run = self._launcher.run(arguments, self._cwd, self._env, **injury)
        if filler := injury.get("filler"):
            self._launcher.reach(filler).unlink(missing_ok=True)
        after = self._files()
        assert run.survivors == [], f"left running: {run.survivors}"
        assert self._server.refusals == [], f"invalid request: {self._server.refusals}"
        self._check_ending(run)
        self._may_be_torn |= "kill_after" in injury
        for path, data in before.items():
            assert after[path].startswith(data), f"{path.name} was rewritten"
        self._check_conversation(run, b"".join(after.values()).decode(errors="replace"))
        if len(after) > len(before) or arguments[0] in ("undo", "redo"):
            self._remembered = []
        self._check_workspace(run)
        return run

    def check_listing(self):
        listing = self.run(["sessions"]).stdout
        assert "Do job" in listing, f"the session has lost its title: {listing}"

    def _files(self):
        return {path: path.read_bytes() for path in sorted(self._sessions.glob("*/*/*.jsonl"))}

    def _check_ending(self, run):
        assert not re.search(r"Traceback|\w+Error\b", run.stderr), run.stderr
        assert self._may_be_torn or "damaged" not in run.stderr, run.stderr
        if not run.was_hit:
            assert run.code == 0, f"exit code {run.code}: {run.stderr}"
        elif run.code not in (0, -signal.SIGKILL):
            causes = ("No space left", "File too large", "disk is full", "disk I/O error")
            assert any(cause in run.stderr for cause in causes), f"no cause named: {run.stderr}"

    def _check_conversation(self, run, saved):
        """What the provider saw, the user was told or a command did was saved, and is resumed."""
        requests = self._server.requests[self._requests_seen :]
        self._requests_seen += len(requests)
        sent = [_said_in(request) for request in requests if not workload.asks_for_summary(request)]
        if sent:
            missing = [mark for mark in self._remembered if mark not in sent[0]]
            assert not missing, f"the resumed request lacks {missing}"
            self._remembered = sent[-1]
        for event in _events(run):
            if event["type"] == "replied" and not event["agent"]:
                texts = [part["text"] for part in event["message"]["parts"] if "text" in part]
                self._remembered = [*self._remembered, *marks_in("".join(texts))]
            elif event["type"] == "call_ended":
                assert f'"call_id":"{event["call"]["id"]}"' in saved, "a result was not saved"
        commands = Counter(marks_in(self._ledger.read_text()))
        assert max(commands.values(), default=1) == 1, "a command ran twice"
        lost = {*self._remembered, *commands}.union(*sent) - set(marks_in(saved))
        assert not lost, f"never saved: {lost}"

    def _check_workspace(self, run):
        if not run.was_hit:
            litter = [name for name in workload.tree(self._workspace) if ".oven" in name]
            assert not litter, f"left behind: {litter}"
        found = self.tree()
        assert found.keys() >= set(workload.FILES), "a file is gone"
        for name, (data, _) in found.items():
            assert data is None or workload.is_whole(data), f"{name} is damaged"


def _is_draft(name):
    """Of oven or of the workload's command. A kill can leave one until the next change."""
    return name == "draft" or ".oven" in name


def _said_in(request):
    typed = [text for text in request.user_texts if "<note>" not in text]
    return marks_in(" ".join(typed + request.assistant_texts))


def _events(run):
    *whole_lines, _ = run.stdout.split("\n")
    return [json.loads(line) for line in whole_lines if line.startswith("{")]
