"""Where snapshots are costly or impossible."""

import errno
import os
import shutil
import stat

import pytest

from oven.testing import MemoryHost, call
from oven_app import Answer, Capability, CommandError, Notice, tool
from oven_app.features.undo import scan
from oven_app.sessions.memory import MemoryLog
from tests.app.features.undo_support import driving, tree
from tests.helpers import git, make_repository, write


@pytest.fixture
def few_is_many(monkeypatch):
    """Makes a dozen files take the path that thousands would."""
    monkeypatch.setattr(scan, "SMALL_FILES", 10)


def fill(folder, count, size=10):
    for number in range(count):
        write(folder / f"f{number}", os.urandom(size // 2).hex())


def stored_bytes(home):
    return sum(file.stat().st_size for file in home.glob(".oven/sessions/*/*/undo/*"))


@tool(Capability.WRITE)
def generate() -> str:
    """Writes without naming a path."""
    with open("generated", "w") as file:
        file.write("x")
    return "ok"


class Refuser:
    reason = ""

    async def refuse(self, request):
        self.reason = request.reason
        return Answer(allow=False)


async def test_a_turn_that_only_reads_takes_no_snapshot(project, home):
    write(project / "a", "x")
    async with driving() as oven:
        await oven.turn(call("file_read", path="a"), call("glob", pattern="*"), "ls | wc -l")
        await oven.slash("undo --preview")
    assert not list(home.rglob("undo"))


async def test_writes_in_the_home_folder_ask(home):
    asked = Refuser()
    async with driving(cwd=home, mode="agent", on_request=asked.refuse) as oven:
        await oven.turn(call("file_write", path="a", content="x"))
    assert "home folder" in asked.reason
    assert not (home / "a").exists()


@pytest.mark.parametrize(
    ("limit", "reason"),
    [
        ({"undo_max_files": 5}, "over 5 files"),
        ({"undo_max_mb": 0.0001}, "would take over"),
        ({"undo_max_seconds": 1e-9}, "takes over"),
    ],
)
async def test_past_a_limit_a_write_to_unknown_paths_asks(project, limit, reason):
    fill(project, 6)
    asked = Refuser()
    async with driving(mode="agent", on_request=asked.refuse, tools=[generate], **limit) as oven:
        await oven.turn(call("generate"))
    assert reason in asked.reason
    assert not (project / "generated").exists()


async def test_in_a_huge_folder_file_tools_are_undone_and_the_gap_is_stated(project):
    fill(project, 6)
    async with driving(undo_max_files=5) as oven:
        await oven.turn("touch by_command", call("file_write", path="by_tool", content="x"))
        assert "over 5 files" in oven.app.state.warnings[-1]
        assert "over 5 files" in (await oven.slash("undo")).text
    assert (project / "by_command").exists()
    assert not (project / "by_tool").exists()


async def test_a_step_that_passes_the_limit_keeps_its_changes_to_older_files(project):
    write(project / "a", "old")
    async with driving(undo_max_files=5) as oven:
        await oven.turn("echo new > a; touch 1 2 3 4 5 6")
        assert "new files were not recorded" in (await oven.slash("undo")).text
    assert (project / "a").read_text() == "old"


async def test_what_has_no_copy_is_named_and_never_deleted(project, few_is_many):
    write(project / ".gitignore", "data/\n")
    write(project / "big", "x" * 2000)
    fill(project / "data", 12)
    fill(project / "source", 12)
    async with driving(undo_max_file_mb=0.001) as oven, oven.app.subscribe(Notice) as notices:
        await oven.turn(
            "echo >> big; mv data/f0 rescued; rm -r source",
            call("file_write", path="data/new", content="x"),
        )
        assert "data/, big" in (await anext(notices)).text
        text = (await oven.slash("undo")).text
    assert all(name in text for name in ("data/", "big", "rescued"))
    assert (project / "big").exists() and (project / "rescued").exists()
    assert len(os.listdir(project / "source")) == 12
    assert not (project / "data/new").exists()


async def test_a_file_moved_in_stays_and_an_old_one_copied_in_goes(project, tmp_path):
    write(tmp_path / "moved", "the only copy")
    os.utime(write(tmp_path / "copied", "from an archive"), (1, 1))
    async with driving() as oven:
        await oven.turn("sleep 0.02", "mv ../moved .; cp -p ../copied .")
        assert "moved (moved here" in (await oven.slash("undo")).text
    assert set(tree(project)) == {"moved"}


async def test_a_left_out_folder_that_shrinks_does_not_look_new(project, few_is_many):
    fill(project / "node_modules", 12)
    write(project / "package.json", "{}")
    async with driving() as oven:
        await oven.turn("rm node_modules/f?")
        await oven.slash("undo")
    assert sorted(os.listdir(project / "node_modules")) == ["f10", "f11"]


async def test_a_large_repository_is_not_copied_and_its_filters_bend_nothing(
    project, home, few_is_many
):
    fill(project, 30, size=100_000)
    write(home / ".gitconfig", "[core]\nautocrlf = true\n")
    git("init", "-q", cwd=project)
    git("config", "filter.x.clean", "tr a-z A-Z", cwd=project)
    write(project / ".gitattributes", "*.up filter=x\n")
    write(project / "same size.up", "lower\n")
    (project / "dos.txt").write_bytes(b"a\r\nb\r\n")
    make_repository(project)
    git("config", "core.fsmonitor", f"touch {home}/ran", cwd=project)
    before, repository = tree(project), tree(project / ".git")
    async with driving() as oven:
        await oven.turn("touch f0")
        assert stored_bytes(home) < 500_000
        await oven.turn("rm -r ./*")
        assert tree(project / ".git") == repository
        shutil.rmtree(project / ".git")
        await oven.slash("undo")
    assert tree(project) == before
    assert not (home / "ran").exists()


async def test_a_project_that_an_outer_repository_ignores_is_covered(project, few_is_many):
    write(project / ".gitignore", "*\n")
    git("init", "-q", cwd=project)
    fill(project / "inner/source", 12)
    before = tree(project)
    async with driving(cwd=project / "inner") as oven:
        await oven.turn("rm -r source")
        await oven.slash("undo")
    assert tree(project) == before


async def test_files_are_copied_once_the_repository_is_gone(project, few_is_many):
    fill(project, 12)
    make_repository(project)
    before = tree(project)
    async with driving() as oven:
        await oven.turn("rm -rf .git", "rm f*")
        await oven.slash("undo")
    assert tree(project) == before


async def test_undo_works_without_git(project, few_is_many, monkeypatch, tmp_path):
    fill(project, 12)
    make_repository(project)
    monkeypatch.setenv("PATH", str(tmp_path))
    async with driving(mode="agent", tools=[generate]) as oven:
        await oven.turn(call("generate"))
        assert (await oven.slash("undo --force")).data["files"] == ["generated"]


async def test_storage_is_private_and_bounded_oldest_out_first(project, home):
    write(project / ".env", "an untouched secret")
    async with driving(undo_max_mb=1) as oven:
        for _ in range(10):
            await oven.turn("head -c 200000 /dev/urandom > file")
        modes = [path.stat().st_mode for path in home.glob(".oven/sessions/**/*")]
        assert not any(stat.S_IMODE(mode) & 0o077 for mode in modes)
        assert (await oven.slash("undo --preview")).data["files"] == ["file"]
        assert "snapshots are gone" in (await oven.slash("rewind 1")).text
    assert stored_bytes(home) < 1_000_000
    assert b"untouched secret" not in next(home.rglob("snapshots.db")).read_bytes()


async def test_on_another_host_only_the_conversation_is_undone_and_nothing_asks():
    host = MemoryHost({"/project/a": "x"})
    async with driving(host=host, cwd="/project", mode="agent", no_session=True) as oven:
        result = await oven.turn(call("file_write", path="b", content="x"))
        assert not result.denials
        assert "only the conversation" in (await oven.slash("undo")).text
    assert await host.stat("/project/b")


async def test_installed_files_do_not_crowd_the_projects_own_out_of_the_list(project):
    async with driving() as oven:
        await oven.turn("mkdir .venv; touch .venv/{1..50} cart.py")
        assert (await oven.slash("undo --force")).text.splitlines()[1] == "  cart.py (removed)"


@pytest.fixture
def fill_disk_at(monkeypatch):
    """Fails the next write to the session that holds a record of this type."""
    append, failing = MemoryLog.append, []

    def append_or_fail(log, lines):
        if failing and f'"type":"{failing[0]}"'.encode() in lines:
            failing.clear()
            raise OSError(errno.ENOSPC, "No space left on device")
        append(log, lines)

    monkeypatch.setattr(MemoryLog, "append", append_or_fail)
    return failing.append


async def test_a_full_disk_is_named_within_one_sentence(project, fill_disk_at):
    cause = "the session could not be saved (No space left on device)."
    async with driving(no_session=True) as oven:
        fill_disk_at("checkpoint")
        await oven.turn(call("file_write", path="a", content="x"))
        warning = f"Undo does not cover every change here, because {cause}"
        assert oven.app.state.warnings == (warning,)

        await oven.turn(call("file_write", path="b", content="x"))
        fill_disk_at("reversal")
        with pytest.raises(CommandError) as refusal:
            await oven.slash("undo")
        assert str(refusal.value).startswith(f"Could not restore the files: {cause} Mend")
    assert (project / "b").exists()
