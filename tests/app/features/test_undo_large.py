"""A workspace so large that undo goes by what Linux reports, and reads in the background."""

import mmap
import os
import sys
import threading
import time
from unittest.mock import patch

import pytest
import trio
import trio.testing

from oven import OvenError
from oven.testing import call
from oven_app.features.undo import scan
from oven_app.features.undo.digests import Digests
from oven_app.features.undo.journal import Journal
from oven_app.features.undo.listings import Listings
from oven_app.features.undo.tree import Tree
from oven_app.safety.inotify import Overflow, Watcher
from tests.helpers import make_repository, write

from .undo_support import driving, sh, tree

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs inotify")


@pytest.fixture(autouse=True)
def large(project, monkeypatch):
    monkeypatch.setattr(scan, "SMALL_FILES", 10)
    for number in range(40):
        write(project / f"d{number % 4}/f{number}", f"{number}\n")


def after(action, command):
    """The user does something while the model thinks of the command."""
    return lambda request: (action(), sh(command))[1]


async def test_further_commands_cost_no_listing_and_the_users_saves_stay(project):
    expected = tree(project)

    def save():
        write(project / "d1/f1", "the user's")
        write(project / "d1/new", "the user's")
        expected.update({path: tree(project)[path] for path in ("d1/f1", "d1/new")})

    async with driving() as oven:
        await oven.turn("touch d0/f0")
        with patch.object(
            scan.Scanner, "scan", autospec=True, side_effect=scan.Scanner.scan
        ) as spy:
            await oven.turn(
                "echo a >> d0/f0",
                after(save, "rm d2/f2; echo b > made"),
                "mv d3/f3 d0/moved; chmod +x d0/f4",
            )
            await oven.slash("diff")
            assert spy.call_count == 2  # as the turn begins and ends
        await oven.slash("undo")
    assert tree(project) == expected


@pytest.mark.parametrize(
    "commands",
    [
        ["mkdir -p new/deep; touch new/deep/a", "touch new/deep/b", "rm new/deep/a"],
        ["mv d0 d9", "echo a >> d9/f0", "rm -r d1"],
        ["cp -al . ../twin", "echo a >> ../twin/d0/f0", "touch made"],
        ["cp -al . ../twin; echo a >> ../twin/d0/f0", "rm d0/f0"],
        [
            "cp -al . ../twin; echo a >> ../twin/d0/f0",
            call("file_read", path="d0/f0"),
            call("file_write", path="d0/f0", content="b"),
        ],
        ['mv "$PWD" ../away; mkdir "$PWD"'],
        ["echo a >> d0/f0; ln -f d0/f0 d1/f1"],
    ],
)
async def test_no_write_is_missed(project, commands):
    before = tree(project)
    async with driving() as oven:
        await oven.turn("touch d0/f0", *commands)
        assert tree(project) != before
        await oven.slash("undo --force")
    assert tree(project) == before


async def test_an_unreported_write_is_uncertain_in_a_turn_and_the_users_between_two(project):
    with open(project / "d0/f0", "r+b") as file, mmap.mmap(file.fileno(), 0) as mapped:
        async with driving() as oven:
            await oven.turn("touch one")
            await trio.sleep(0.03)  # or the file is read again anyway
            mapped[:1] = b"x"
            await oven.turn("touch two")
            assert (await oven.slash("undo")).data["files"] == ["two"]
            os.link(project / "d1/f1", twin := project.parent / "twin")
            await trio.sleep(0.03)
            await oven.turn("touch three", after(lambda: twin.write_text("y"), "touch four"))
            with pytest.raises(OvenError, match="d1/f1"):
                await oven.slash("undo")


@pytest.mark.parametrize("command", ["echo b >> d1/f1", "sed -i s/a/b/ d1/f1", "sh change.sh"])
async def test_an_unreported_save_is_not_undone_unasked_with_a_later_change(project, command):
    write(project / "change.sh", "echo b >> d1/f1")
    os.link(project / "d1/f1", twin := project.parent / "twin")
    await trio.sleep(0.03)
    async with driving() as oven:
        save = after(lambda: (time.sleep(0.03), twin.write_text("a mine")), command)
        await oven.turn("touch one", save)
        await oven.slash("undo --keep")
    assert "mine" in (project / "d1/f1").read_text()


async def test_a_save_whose_report_was_lost_stays_the_users(project):
    changes = Watcher.changes

    def overflowing(watcher):
        if any(change.file == "f1" for change in list(changes(watcher))):
            raise Overflow
        return []

    def save():
        time.sleep(0.03)  # past the tick of the clock that dates files
        write(project / "d1/f1", "the user's")

    async with driving() as oven:
        with patch.object(Watcher, "changes", overflowing):
            await oven.turn("touch one", "touch two", after(save, "touch three"))
        assert (await oven.slash("undo")).data["files"] == ["one", "three", "two"]


async def test_the_users_save_stays_theirs_under_each_of_its_names(project):
    os.link(project / "d0/f0", project / "d1/twin")
    await trio.sleep(0.03)
    async with driving() as oven:
        save = after(lambda: (time.sleep(0.03), write(project / "d0/f0", "a")), "touch two")
        await oven.turn("touch one", save)
        assert (await oven.slash("undo")).data["files"] == ["one", "two"]


async def test_with_too_few_watches_it_lists_and_keeps_none(project):
    watch, watchers, before = Watcher.watch, set(), tree(project)

    def some(watcher, folder, device):
        watchers.add(watcher)
        return None if folder.endswith("d3") else watch(watcher, folder, device)

    async with driving() as oven:
        with patch.object(Watcher, "watch", some):
            await oven.turn("touch one", "eval 'touch d3/new'")
        write(project / "d0/f0", "0\n")
        assert [list(watcher.changes()) for watcher in watchers] == [[]]
        await oven.slash("undo --force")
    assert tree(project) == before


async def test_after_a_kill_between_commands_what_the_user_did_since_is_theirs(project):
    os.link(project / "d0/f0", project.parent / "twin")
    await trio.sleep(0.03)
    with patch.object(Listings, "end_turn"), patch.object(Journal, "close", Journal.abandon):
        async with driving() as oven:
            await oven.turn("touch one", "touch two; echo a >> ../twin")
            await trio.sleep(0.03)
            write(project / "d1/f1", "the user's")
            write(project / "d1/new", "the user's")
            (project / "d2/f2").unlink()
            session = oven.app.state.session_id
    write(project / "d3/f3", "the user's")
    async with driving(session=session) as oven:
        reply = await oven.slash("undo --keep")
    assert (reply.data["files"], reply.data["uncertain"]) == (["one", "two"], ["d0/f0"])
    assert "d3/f3" not in reply.text


def test_reading_on_does_not_take_another_file_for_the_one_that_was_listed(project):
    time.sleep(0.03)
    digests = Digests(files := Tree(str(project), 1000))
    digests.unread = listing = files.entries("d0")
    (project / "d0").rename(project / "away")
    write(project / "d0/f0", "another")
    digests.read_on(lambda: None)
    (project / "d0").rename(project / "other")
    (project / "away").rename(project / "d0")
    assert digests.of(listing, lambda: None)["d0/f0"] == files.version("d0/f0")[0]


async def test_a_first_snapshot_that_takes_too_long_goes_on_and_is_then_used(project):
    make_repository(project)
    read, read_on, has_read, clock = Tree.read, Digests.read_on, threading.Event(), [0]

    def slowly(*arguments):
        clock[0] += 1
        return read(*arguments)

    await trio.sleep(0.03)
    with (
        patch("oven_app.features.undo.listings.time", monotonic=lambda: clock[0]),
        patch.object(Tree, "read", slowly),
        patch.object(Digests, "read_on", lambda *given: (read_on(*given), has_read.set())),
    ):
        async with driving(undo_max_seconds=12) as oven:
            await oven.turn("touch uncovered")
            assert "takes over 12 s" in oven.app.state.warnings[-1]
            assert await trio.to_thread.run_sync(has_read.wait, 30)
            await trio.testing.wait_all_threads_completed()
            before = tree(project)
            await oven.turn("rm -r d0")
            await oven.slash("undo")
    assert tree(project) == before
