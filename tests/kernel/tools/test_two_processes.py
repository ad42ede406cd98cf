"""Two ovens that change the same files at the same moment."""

import fcntl
import os

from oven.host import edit_lock
from oven.testing import call
from tests.helpers import write
from tests.kernel.tools.workbench import start_workbench


def race(project, calls_of):
    processes = [start_workbench(project, *calls_of(name)) for name in "ab"]
    for process in processes:
        print(file=process.stdin, flush=True)
    return [process.communicate()[0].splitlines() for process in processes]


def test_every_reported_edit_is_kept(project):
    text = "".join(f"{name}{number} old\n" for name in "ab" for number in range(40))
    file = write(project / "shared.txt", text)

    def edits(name):
        lines = [f"{name}{number} " for number in range(40)]
        return [
            call("file_edit", path=file.name, old_string=f"{line}old", new_string=f"{line}new")
            for line in lines
        ]

    race(project, edits)
    assert file.read_text() == text.replace("old", "new")
    assert os.listdir(project) == ["shared.txt"]


def test_only_one_of_them_creates_a_new_file(project):
    paths = [f"{number}/deep/new.txt" for number in range(60)]
    a, b = race(project, lambda name: [call("file_write", path=p, content=name) for p in paths])
    for path, *results in zip(paths, a, b, strict=True):
        winners = [name for name, text in zip("ab", results, strict=True) if "Created" in text]
        assert winners == [(project / path).read_text()]


async def test_another_programs_lock_on_the_folder_stops_no_edit(bench, project, monkeypatch):
    monkeypatch.setattr(edit_lock, "PATIENCE_SECONDS", 0.05)
    folder = os.open(project, os.O_RDONLY)
    fcntl.flock(folder, fcntl.LOCK_EX)
    await bench.text("file_write", path="a", content="one")
    await bench.text("file_edit", path="a", old_string="one", new_string="two")
    os.close(folder)
    assert (project / "a").read_text() == "two"
