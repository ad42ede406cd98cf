"""A session in a git repository where others write too, and what must hold after any run."""

import itertools
import os
import random
import re
import shutil
import signal
import subprocess
from collections import Counter

from tests.servers import APIS, Call, ModelServer, Say

from . import neighbours, tripwire, workload
from .launcher import Launcher
from .report import Report

ROUNDS_PER_SCENE = 5
_BY_THE_CLOCK = 0.15  # the share of kills that come at a random time


class Scene:
    """A subclass's `play` is one round: a few runs, of which it has `injure` hit one."""

    model = "test-model"
    server_class = ModelServer

    @classmethod
    def run_part(cls, folder, count, seed):
        report, counts, lines, rehearsals = Report(), Counter(), set(), {}
        with Launcher(folder) as launcher, Launcher(folder) as second:
            for number, first in enumerate(range(0, count, ROUNDS_PER_SCENE)):
                rng, place = random.Random(f"{seed}/{number}"), folder / f"scene{number}"
                scene = cls(launcher, place, rng, counts, lines, rehearsals)
                with report.case(f"scene {number}"):
                    scene.perform(second, min(ROUNDS_PER_SCENE, count - first))
                    shutil.rmtree(place)
        with report.case("coverage"):
            assert any("kills" in name for name in counts), "no run was hit"
        report.figures |= {**counts, "different lines": len(lines)}
        return report

    def __init__(self, launcher, folder, rng, counts, lines, rehearsals):
        self.folder, self.project, self.rng, self.counts = folder, folder / "project", rng, counts
        self._launcher, self._lines, self._rehearsals = launcher, lines, rehearsals
        self._numbers, self._steps, self._session = itertools.count(), iter(()), []
        self._injury = None
        self.server = self.server_class(lambda request: next(self._steps, "Done."))
        for name in ("project/deep", "home", "tmp"):
            (folder / name).mkdir(parents=True)
        self.env = {"PATH": os.environ["PATH"], "OVEN_CONTEXT_WINDOW": "1000000"}
        self.env |= {"HOME": str(folder / "home"), "TMPDIR": str(folder / "tmp")}
        self.provider = self.server.env(rng.choice(APIS)) | {"OVEN_MODEL": self.model}

    def set_up(self):
        """Before the first run."""

    def play(self):
        raise NotImplementedError

    def perform(self, second_launcher, rounds):
        for name in "abcd":
            (self.project / f"deep/{name}.txt").write_text(workload.content(self.mark()))
        self.git("init", "-qb", "main")
        self.git("config", "user.name", "User")
        self.git("config", "user.email", "user@example.com")
        self.git("add", ".")
        self.git("commit", "-qm", "first")
        (self.project / neighbours.SHARED).write_text(neighbours.END)
        with self.server:
            self.set_up()
            self.prompt()
            (session,) = self.folder.glob("home/.oven/sessions/*/*/")
            self._session = ["--session", session.name]
            try:
                with neighbours.writing(second_launcher, self.project, self.env, self.counts):
                    while rounds:
                        rehearsed = len(self._rehearsals)
                        self.play()
                        rounds -= len(self._rehearsals) == rehearsed
                        self.counts["rounds"] += 1
                    self.carry_on()
            except AssertionError as error:
                raise AssertionError(f"{error} (last injury: {self._injury})") from None
        litter = [path.name for path in self.project.rglob(".oven*")]
        assert not litter, f"left in the workspace or its repository: {litter}"

    def mark(self):
        return f"m{next(self._numbers):05}x"

    def git(self, *arguments):
        done = subprocess.run(
            ["git", *arguments], cwd=self.project, env=self.env, capture_output=True, text=True
        )
        assert done.returncode == 0 and not done.stderr, f"git {arguments[0]}: {done.stderr}"
        return done.stdout

    def tree(self):
        """Without git's folder, drafts and what the neighbours write."""
        return {
            str(path.relative_to(self.project)): (path.read_bytes(), path.stat().st_mode)
            for path in (self.project / "deep").rglob("*")
            if not path.name.startswith(".oven") and path.is_file()
        }

    def saved(self):
        files = self.folder.glob(f"home/.oven/sessions/*/{self._session[1]}/*.jsonl")
        return "".join(path.read_text(errors="replace") for path in files)

    def prompt(self, *steps, text="Go on.", **injury):
        """Each step is the calls of one reply."""
        self._steps = (Say(calls=step) for step in steps)
        options = ["--mode", "agent", "--allow", "bash"]
        return self.oven("-p", text, *options, **injury)

    def carry_on(self):
        """The next turn, which also starts a sandbox and so clears up after a killed one."""
        self.prompt([Call("bash", {"command": "touch /tmp/here && echo still $((6 * 7))"})])
        assert "still 42" in self.results()[-1], f"no command runs: {self.results()[-1]}"

    def results(self):
        return self.server.requests[-1].tool_results

    def oven(self, *arguments, **injury):
        env = self.env | self.provider
        run = self._launcher.run([*arguments, *self._session], self.project, env, **injury)
        assert run.survivors == [], f"left running: {run.survivors}"
        assert self.server.refusals == [], f"invalid request: {self.server.refusals}"
        assert not re.search(r"Traceback|\w+Error\b", run.stderr), run.stderr
        if f"{neighbours.SHARED}: It is being changed right now" in run.stderr:
            self.counts["undos that gave way to the second oven"] += 1
            return self.oven(*arguments, **injury)
        is_killed = run.was_hit and run.code == -signal.SIGKILL
        assert run.code == 0 or is_killed, f"{arguments[0]} ended with {run.code}: {run.stderr}"
        locks = [path.name for path in (self.project / ".git").rglob("*.lock")]
        assert not locks, f"git is locked: {locks}"
        return run

    def injure(self, start, phase, kind="", **fault):
        """Calls `start` with an injury. The first run of each kind only shows where to hit."""
        if not (rehearsal := self._rehearsals.get((phase, kind))):
            self._rehearsals[phase, kind] = run = start(phase=phase)
            assert run.visits, f"no line of {phase} ran"
            return run
        if not fault and self.rng.random() < _BY_THE_CLOCK:
            self._injury = {"kill_after": self.rng.uniform(0, rehearsal.seconds)}
        else:
            visits = tripwire.that_can_raise(rehearsal.visits) if fault else rehearsal.visits
            line, visit = tripwire.choose(self.rng, visits)
            self._injury = {"phase": phase, "line": line, "visit": visit, **fault}
        if (run := start(**self._injury)).was_hit:
            self.counts["errors put in" if fault else "kills"] += 1
            self._lines.add(self._injury.get("line"))
        return run

    def check_undo_and_redo(self, text, before, state=None):
        """Of the turn that began with `text`, if it got as far as that."""
        state = state or self.tree
        if text not in self.saved():
            assert state() == before, "a turn that was never saved has changed something"
            return
        for command, wanted in {"undo": before, "redo": state()}.items():
            told = self.oven(command, "--keep").stdout
            assert not (wrong := differing(state(), wanted)), f"{command} left {wrong}: {told}"
        self.counts["turns undone and redone"] += 1


def differing(one, other):
    return sorted(name for name in {*one, *other} if one.get(name) != other.get(name))
