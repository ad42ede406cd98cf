"""Kills while git's changes are carried out of the sandbox, and while they are undone."""

from functools import partial

from tests.servers import Call

from .scene import Scene, differing


class Commits(Scene):
    def state(self):
        return self.tree() | {
            "HEAD": self.git("symbolic-ref", "HEAD"),
            "refs": self.git("for-each-ref", "--format=%(refname) %(objectname)"),
            "index": self.git("ls-files", "--stage"),
        }

    def committing(self, mark):
        """The kind of command, and its call. It leaves `deep/ended` once git has returned."""
        starts = {
            "commit": "true",
            "branch": f"git checkout -qb {mark} && git tag t{mark}",
            "stash": f"echo s{mark} >> deep/b.txt && git stash push -qm s{mark} deep/b.txt",
        }
        starts["tags"] = (
            f"git tag -am note a{mark} && git notes append -m n{mark}"
            f" && git tag t{mark} $(git commit-tree -m loose{mark} HEAD^{{tree}})"
        )
        kind = self.rng.choice(sorted(starts))
        command = (
            f"{starts[kind]} && echo {mark} > deep/a.txt && git add deep/a.txt"
            f" && git commit -qm {mark} && echo {mark} > deep/ended"
        )
        return kind, Call("bash", {"command": command})

    def check_repository(self):
        self.git("fsck", "--strict", "--no-dangling", "--no-progress")

    def play(self):
        before, text, mark = self.state(), f"Job {self.mark()}", self.mark()
        kind, call = self.committing(mark)
        phase = self.rng.choice(["committing", "moving refs", "moving refs"])
        run = self.injure(partial(self.prompt, [call], text=text), phase, kind)
        self.check_repository()
        has_ended = self.tree().get("deep/ended", [b""])[0] == f"{mark}\n".encode()
        assert has_ended or run.was_hit, f"the command failed: {self.results()[-1]}"
        if self.git("log", "-1", "--format=%s") == f"{mark}\n":
            staged = self.git("diff", "--cached", "--name-only")
            assert not staged, f"the user's next commit would take back this one: {staged}"
        if run.was_hit:
            self._check_undo_of_killed(text, before)
        else:
            self.check_undo_and_redo(text, before, self.state)
        self.carry_on()
        self.check_repository()
        if has_ended:
            found = self.git("log", "--all", "--format=%s").split()
            assert mark in found, "a commit is lost"
            assert kind != "stash" or self.git("stash", "list").count(mark) == 1, "a stash is lost"
            self._check_refs(kind, mark)
            self.counts["commits rescued"] += mark not in self.git("log", "--format=%s").split()
        self.git("commit", "-qam", "the user's", "--allow-empty")

    def _check_refs(self, kind, mark):
        tags = {"branch": [f"t{mark}"], "tags": [f"a{mark}", f"t{mark}"]}.get(kind, [])
        assert self.git("tag", "--list", f"*{mark}*").split() == tags, "a tag is lost"
        if kind == "tags":
            assert f"n{mark}" in self.git("notes", "show", f"a{mark}^{{}}"), "a note is lost"

    def _check_undo_of_killed(self, text, before):
        files = {name: before[name] for name in before if name.startswith("deep/")}
        has_moved = self.state()["refs"] != before["refs"] and text in self.saved()
        told = self.oven("undo", "--preview").stdout if has_moved else "git"
        assert "git" in told, f"undo would leave the commit without a word: {told}"
        self.check_undo_and_redo(text, files)


class UndoneCommits(Commits):
    """A killed undo or redo is repeated. An undo may be taken back instead."""

    def play(self):
        states = {"undo": self.state()}
        self.prompt([self.committing(self.mark())[1]])
        states["redo"] = self.state()
        assert states["undo"]["refs"] != states["redo"]["refs"], self.results()[-1]

        def go(command, **injury):
            run = self.oven(command, **injury)
            self.check_repository()
            wrong = differing(self.state(), states[command])
            assert run.was_hit or not wrong, f"{command} left {wrong}: {run.stdout}"
            return run

        command = self.rng.choice(["undo", "undo", "redo"])
        if command == "redo":
            go("undo")
        record = '"type":"rewound"' if command == "undo" else '"type":"restored"'
        start, records = self.state(), self.saved().count(record)
        phase = self.rng.choice(["undoing a commit", "moving git back", "moving git back"])
        self.injure(partial(go, command), phase, command)
        if self.saved().count(record) == records:
            is_half_way = self.state() != start
            self.counts[f"{command}s left half done"] += is_half_way
            if command == "undo" and is_half_way and self.rng.random() < 0.5:
                go("redo")
                return
            go(command)
        go("redo" if command == "undo" else "undo")
