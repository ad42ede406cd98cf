"""Undo takes back what this agent wrote, and nothing that anybody else did."""

import os
import random
import sqlite3
import sys
import time
from functools import cache

import pytest
import trio

from oven import Capability, ToolContext, tool
from oven.testing import call
from oven_app import Answer, CommandError, OutputDelta, Question, Undo
from oven_app.extensions.services import ChangedFiles
from oven_app.features.sandbox.recorder import seccomp
from oven_app.features.undo import other_writers
from oven_app.features.undo.reverser import CANCEL, LEAVE, TAKE_BACK
from oven_app.features.undo.scan import Scanner
from tests.app.features.undo_support import driving, sh, tree
from tests.helpers import results, write

BOTH_WAYS = pytest.mark.parametrize("mode", ["agent", "auto"])
ANSWERS = (LEAVE, TAKE_BACK, CANCEL)
PAUSE = "echo paused; until [ -e .git/go ]; do sleep 0.01; done"


async def meanwhile(oven, project, command, act):
    """Acts while the command is at its `PAUSE`."""
    (project / ".git").mkdir(exist_ok=True)
    async with oven.app.subscribe(OutputDelta) as output, trio.open_nursery() as nursery:
        nursery.start_soon(oven.turn, command)
        await anext(output)
        await act()
        write(project / ".git/go", "")


def save(path, text, atomically=False):
    if atomically:
        os.replace(write(path.with_suffix(".draft"), text), path)
    else:
        write(path, text)


@pytest.fixture
def others_work(project):
    for name in ("notes.md", "b.py", "own"):
        write(project / name, "old\n")

    async def act():
        write(project / "notes.md", "the user's\n")
        write(project / "idea.py", "the user's\n")
        async with driving() as second:
            await second.turn(call("file_edit", path="b.py", old_string="old", new_string="new"))

    return act


def texts(project):
    return {name: data.decode() for name, (_, data) in tree(project).items() if data is not None}


THEIRS = {"notes.md": "the user's\n", "idea.py": "the user's\n", "b.py": "new\n", "own": "old\n"}


async def test_in_the_sandbox_what_others_save_during_a_command_stays(project, others_work):
    async with driving(mode="agent") as oven:
        await meanwhile(oven, project, f"f=own; echo new > $f; {PAUSE}", others_work)
        assert (await oven.slash("diff")).data["files"] == ["own"]
        assert (await oven.slash("undo")).data["files"] == ["own"]
    assert texts(project) == THEIRS


@pytest.mark.parametrize("refused", [False, True], ids=["auto", "the kernel refuses the listener"])
async def test_elsewhere_a_script_stops_at_them(project, others_work, monkeypatch, refused):
    monkeypatch.setattr(seccomp, "_NEW_LISTENER", 1 << 30)
    async with driving(mode="agent" if refused else "auto") as oven:
        await meanwhile(oven, project, f"cat notes.md >/dev/null; echo > own; {PAUSE}", others_work)
        after = tree(project)
        with pytest.raises(CommandError, match=r"b\.py, idea\.py, notes\.md.*--keep.*--force"):
            await oven.slash("undo")
        assert tree(project) == after
        assert "notes.md +1 -1 (perhaps not by the agent)" in (await oven.slash("diff")).text
        await oven.slash("undo --keep")
    assert texts(project) == THEIRS


async def test_a_command_names_its_files_from_its_workdir(project):
    write(project / "sub/own", "old\n")
    async with driving() as oven:
        await oven.turn(call("bash", command="echo new > own", workdir="sub"))
        assert (await oven.slash("undo")).data["files"] == ["sub/own"]


@pytest.mark.parametrize(
    ("choice", "left"), [(LEAVE, {"made"}), (TAKE_BACK, set()), (CANCEL, {"made", "named"})]
)
async def test_and_a_person_is_asked(project, choice, left):
    asked = []

    async def answer(request):
        asked.append(request)
        return Answer(text=choice)

    async with driving(on_request=answer) as oven:
        await oven.turn("touch named; f=made; touch $f")
        if choice == CANCEL:
            with pytest.raises(CommandError):
                await oven.app.send(Undo())
        else:
            await oven.app.send(Undo())
    (question,) = asked
    assert isinstance(question, Question)
    assert "made" in question.body and "named" not in question.body
    assert set(tree(project)) == left


@BOTH_WAYS
@pytest.mark.parametrize("atomically", [False, True])
@pytest.mark.parametrize("then", ["", "; echo more >> file"])
async def test_a_file_that_both_wrote_during_a_command_is_uncertain(
    project, mode, atomically, then
):
    async def act():
        save(project / "file", "the user's\n", atomically)

    async with driving(mode=mode) as oven:
        await meanwhile(oven, project, f"echo agent > file; {PAUSE}{then}", act)
        assert (await oven.app.send(Undo(keep=True))).data["uncertain"] == ["file"]
    assert (project / "file").read_text().startswith("the user's")


@BOTH_WAYS
async def test_a_file_saved_in_a_folder_that_the_command_moved_is_uncertain(project, mode):
    write(project / "web/page", "old\n")

    async def act():
        write(project / "site/page", "the user's\n")

    async with driving(mode=mode) as oven:
        await meanwhile(oven, project, f"mv web site; {PAUSE}", act)
        await oven.slash("undo --keep")
    assert texts(project) == {"web/page": "old\n", "site/page": "the user's\n"}


@pytest.mark.parametrize(
    "command",
    [
        f"true format file; {PAUSE}",
        f"{PAUSE}; true --fix file",
        f"{PAUSE}; false && sed -i s/a/b/ file",
        f"{PAUSE}; false && echo x >> file",
        f"{PAUSE}; true || echo x >> file",
        f"{PAUSE}; exit 0; echo x >> file",
        f"grep -q old file || echo x >> file; {PAUSE}",
    ],
)
async def test_a_write_that_may_not_happen_does_not_claim_the_users(project, command):
    write(project / "file", "old\n")

    async def act():
        write(project / "file", "the user's\n")

    async with driving() as oven:
        await meanwhile(oven, project, command, act)
        assert (await oven.app.send(Undo(keep=True))).data["uncertain"] == ["file"]
    assert texts(project) == {"file": "the user's\n"}


@pytest.mark.parametrize(
    ("words", "uncertain"),
    [("format", []), ("check --fix", []), ("-k format", ["file"]), ("fmt --check", ["file"])],
)
async def test_only_a_formatter_names_its_files(project, words, uncertain):
    write(project / "file", "old\n")
    write(project / "tool", "echo new > file\n")
    async with driving() as oven:
        await oven.turn(f"cd . && sh tool {words} file")
        assert (await oven.app.send(Undo(keep=True))).data["uncertain"] == uncertain


@pytest.mark.parametrize("capability", [Capability.WRITE, Capability.EXECUTE])
@pytest.mark.parametrize("ways", ["command host", "host command", "command host command"])
async def test_a_tool_may_change_its_file_in_both_ways(project, capability, ways):
    @tool(capability=capability, path="path")
    async def stamp(context: ToolContext, path: str) -> str:
        """Changes a file."""
        for way in ways.split():
            if way == "host":
                await context.host.write(context.path, b"by the host\n")
            else:
                await trio.run_process(["sh", "-c", 'echo more >> "$0"', context.path])
        return "ok"

    write(project / "file", "old\n")
    async with driving(tools=[stamp]) as oven:
        await oven.turn(call("stamp", path="file"))
        preview = (await oven.app.send(Undo(preview=True))).data
        assert not preview["conflicts"]
        # After the write that was announced, a further one could be anybody's.
        assert preview["uncertain"] == ["file"] * ways.endswith("command")
        await oven.app.send(Undo(force=True))
    assert texts(project) == {"file": "old\n"}


async def test_a_written_file_that_the_user_renames_is_uncertain(project):
    write(project / "file", "old\n")

    async def act():
        (project / "file").rename(project / "renamed")

    async with driving(mode="agent") as oven:
        await meanwhile(oven, project, f"echo new > file; {PAUSE}", act)
        assert (await oven.app.send(Undo(keep=True))).data["uncertain"] == ["file"]
    assert texts(project) == {"renamed": "new\n"}


async def test_two_renames_that_the_kernel_reports_as_one_are_told_apart(project, monkeypatch):
    async def act():
        os.replace(write(project.parent / "draft", "the user's\n"), project / "file")

    monkeypatch.setattr(other_writers, "_MOVED_TO", 0)
    async with driving(mode="agent") as oven:
        await meanwhile(oven, project, f"echo agent > new; mv new file; {PAUSE}", act)
        assert (await oven.app.send(Undo(keep=True))).data["uncertain"] == ["file"]


async def test_a_save_while_undo_writes_that_file_stays(project, monkeypatch):
    def save(*_):
        write(project / "b", "the user's\n")

    write(project / "b", "old\n")
    async with driving() as oven:
        await oven.turn("echo new > a; echo new > b")
        monkeypatch.setattr("shutil.copystat", save)  # once the draft is written
        with pytest.raises(CommandError, match="b: It is being changed"):
            await oven.slash("undo")
    assert texts(project) == {"a": "new\n", "b": "the user's\n"}


async def test_sessions_may_make_their_first_watches_at_once(project, monkeypatch):
    def slowly(pid):
        time.sleep(0.1)
        return other_writers._Inotify()

    async def write_and_undo(name):
        (folder := project / name).mkdir()
        async with driving(cwd=folder) as oven:
            await oven.turn("echo new > file; sleep 0.1")
            assert not results(oven.provider.requests[-1])[0].is_error
            assert (await oven.slash("undo")).data["files"] == ["file"]

    monkeypatch.setattr(other_writers, "_of_process", cache(slowly))
    async with trio.open_nursery() as nursery:
        for name in "abc":
            nursery.start_soon(write_and_undo, name)


async def test_a_file_that_the_user_wrote_and_has_not_closed_is_uncertain(project):
    async def act():
        os.write(held, b"the user's\n")

    held = os.open(project / "file", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    async with driving(mode="agent") as oven:
        await meanwhile(oven, project, f"echo agent > file; {PAUSE}", act)
        os.close(held)
        assert (await oven.app.send(Undo(keep=True))).data["uncertain"] == ["file"]


async def test_a_write_that_the_sandbox_refused_does_not_claim_the_users(project):
    write(project / ".env", "A=1\n")

    async def act():
        write(project / ".env", "A=2\n")

    async with driving(mode="agent") as oven:
        await meanwhile(oven, project, f'f=.en; exec 2>/dev/null; echo > "$f"v; {PAUSE}', act)
        await oven.slash("undo")
    assert (project / ".env").read_text() == "A=2\n"


EVERY_CALL = """
import ctypes, mmap, os, struct
libc, d = ctypes.CDLL(None), os.open("d", os.O_RDONLY)
os.write(os.open("relative", os.O_WRONLY, dir_fd=d), b"X")
os.write(os.open("absolute_link/../d/through_link", os.O_WRONLY), b"X")
os.write(os.open("last_link", os.O_WRONLY), b"X")
os.write(os.open(f"/proc/self/fd/{os.open('d/by_proc', os.O_RDONLY)}", os.O_WRONLY), b"X")
os.truncate("d/truncated", 1)
os.fchmod(os.open("d/mode", os.O_RDONLY), 0o600)
os.rename("renamed", "to", src_dir_fd=d)
os.unlink("removed", dir_fd=d)
os.mknod("node")
os.symlink("anywhere", "soft", dir_fd=d)
assert libc.utimensat(d, b"soft", struct.pack("4q", 0, 2**30 - 2, 1, 0), 0x100) == 0  # as tar does
os.link("d/linked", "hard")
os.write(os.open("hard", os.O_WRONLY), b"X")
mmap.mmap(os.open("d/mapped", os.O_RDWR), 0)[0] = 88
how = struct.pack("QQQ", os.O_WRONLY, 0, 0)
os.write(libc.syscall(437, d, b"openat2", how, ctypes.c_long(24)), b"X")
assert libc.renameat2(-100, b"left", -100, b"right", 2) == 0
assert libc.syscall(425, 1, ctypes.create_string_buffer(120)) < 0
nameless = os.open(".", os.O_TMPFILE | os.O_WRONLY)
os.write(nameless, b"X")
os.link(f"/proc/self/fd/{nameless}", "named", src_dir_fd=d)
os.chdir("d")
os.write(log := os.open("log", os.O_WRONLY | os.O_CREAT), b"X")
os.rename("log", "rotated")
os.write(log, b"X")
open(b"latin\\xe9", "w").close()
"""


async def test_every_way_to_write_is_seen_with_no_listing(project, monkeypatch):
    names = "relative through_link target by_proc truncated mode renamed removed linked mapped"
    for name in [*names.split(), "openat2"]:
        write(project / "d" / name, f"{name}\n")
    write(project / "left/file", "left\n")
    write(project / "right/other", "right\n")
    (project / "absolute_link").symlink_to(project / "d")
    (project / "last_link").symlink_to("d/target")
    write(project / "script.py", EVERY_CALL + "print('finished')")
    before = tree(project)
    monkeypatch.delattr(Scanner, "scan")
    async with driving(mode="agent", undo_max_files=1) as oven:
        async with oven.app.subscribe(OutputDelta) as output:
            await oven.turn(f"{os.path.realpath(sys.executable)} script.py")
            assert "finished" in (await anext(output)).text
        after = tree(project)
        await oven.slash("undo")
        assert tree(project) == before
        await oven.slash("redo")
        assert tree(project) == after


async def until(condition):
    with trio.fail_after(20):
        while not condition():
            await trio.sleep(0.01)


async def test_a_jobs_writes_belong_to_the_turn_that_started_it(project):
    file, late = write(project / "file", "old\n"), project / "late"
    (project / ".git").mkdir()
    async with driving(mode="agent") as oven:
        await oven.turn(sh(f"exec 3>>file; {PAUSE}; echo new >&3; touch late", background=True))

        def lets_it_go(request):
            write(project / ".git/go", "")
            return call("job", name="bash-1", action="await")

        await oven.turn("touch other", lets_it_go)
        await oven.slash("undo")
        assert (file.read_text(), late.exists()) == ("old\nnew\n", True)
        await oven.slash("undo")
    assert texts(project) == {"file": "old\n"}


@BOTH_WAYS
async def test_an_open_database_is_not_rolled_back_under_its_program(project, mode):
    server = sqlite3.connect(project / "dev.db", isolation_level=None)
    server.execute("CREATE TABLE rows (x)")
    add = "import sqlite3; sqlite3.connect('dev.db').executescript('INSERT INTO rows VALUES (1)')"
    async with driving(mode=mode) as oven:
        await oven.turn(f'{os.path.realpath(sys.executable)} -c "{add}"')
        with pytest.raises(CommandError, match=r"running program: dev\.db"):
            await oven.slash("undo --force")
        assert server.execute("SELECT * FROM rows").fetchall() == [(1,)]
        server.close()
        assert (await oven.slash("undo --force")).data["files"] == ["dev.db"]


@pytest.mark.parametrize(
    ("command", "choice", "offered"),
    [("touch made", LEAVE, (LEAVE, CANCEL)), ("f=made; touch $f", TAKE_BACK, ANSWERS)],
)
async def test_a_person_is_asked_about_a_file_in_use(project, command, choice, offered):
    async def answer(question):
        assert (question.choices, "dev.db" in question.body) == (offered, True)
        return Answer(text=choice)

    with open(write(project / "dev.db", "old\n"), "a"):
        async with driving(on_request=answer) as oven:
            await oven.turn(f"echo new > dev.db; {command}")
            assert (await oven.slash("undo")).data["conflicts"] == ["dev.db"]
    assert texts(project) == {"dev.db": "new\n"}


async def test_a_running_jobs_new_log_stays_and_holds_nothing_up(project):
    async with driving(mode="agent") as oven:
        await oven.turn(sh("touch made; sleep 300 > log", background=True))
        await until((project / "log").exists)
        assert "log (in use" in (await oven.slash("undo")).text
        assert set(tree(project)) == {"log"}


@BOTH_WAYS
async def test_other_features_learn_what_a_step_and_a_turn_changed(project, mode):
    write(project / "a", "first\n")
    seen = []

    def looks(api):
        async def look(agent):
            files = api.service(ChangedFiles)
            step, turn = await files.in_step(), await files.in_turn()
            earlier = {c.path: c.before and await files.content(c.before) for c in turn}
            seen.append(([(c.path, c.is_certain) for c in step], earlier))

        api.before_request(look)

    a, b = str(project / "a"), str(project / "b")
    async with driving(mode=mode, extensions=[looks]) as oven:
        await oven.turn("echo second > a")
        edit = call("file_edit", path="a", old_string="second", new_string="third")
        await oven.turn(edit, "f=b; touch $f")
    assert seen[2:] == [
        ([], {}),
        ([(a, True)], {a: b"second\n"}),
        ([(b, mode == "agent")], {a: b"second\n", b: None}),
    ]


@BOTH_WAYS
@pytest.mark.parametrize("seed", range(int(os.environ.get("OVEN_TEST_EXAMPLES", 4))))
async def test_undo_never_changes_what_others_wrote_at_random_moments(project, mode, seed):
    rng = random.Random(seed)
    users, seconds = [f"u{n}" for n in range(12)], [f"s{n}" for n in range(4)]
    for name in users[::2] + seconds[::2] + ["own"]:
        write(project / name, "old\n")
    latest = {}

    def command():
        forms = ["echo agent > {}", "echo agent >> {}", "f={}; echo agent >> $f", "rm -f {}"]
        forms += ["echo agent > tmp; mv tmp {}", "test -e {}"]
        parts = (rng.choice(forms).format(rng.choice(users + seconds)) for _ in range(5))
        return f"; sleep 0.0{rng.randrange(3)}; ".join(parts)

    def step():
        if rng.random() < 0.7:
            return command()
        return call("file_edit", path=rng.choice(users), old_string="\n", new_string=" agent\n")

    steps = [*(step() for _ in range(4)), "echo agent > own"]
    saves = [(rng.uniform(0, 0.06), name, rng.random() < 0.5) for name in rng.sample(users, 10)]
    edits = [(rng.uniform(0, 0.1), name) for name in rng.sample(seconds, 4)]

    def user():
        for pause, name, atomically in saves:
            time.sleep(pause)
            latest[name] = f"the user's {name}"
            save(project / name, f"{latest[name]}\n", atomically)

    async def second_oven():
        async with driving(mode="agent") as second:
            for pause, name in edits:
                await trio.sleep(pause)
                latest[name] = f"the second oven's {name}"
                await second.turn(f'echo "{latest[name]}" > {name}')

    async with driving(mode=mode) as oven:
        await oven.turn("touch started")
        async with trio.open_nursery() as nursery:
            nursery.start_soon(trio.to_thread.run_sync, user)
            nursery.start_soon(second_oven)
            await oven.turn(*steps)
        theirs = {
            name: text for name, text in latest.items() if text in texts(project).get(name, "")
        }
        assert theirs
        await oven.slash("undo --keep")
    now = texts(project)
    assert {name: text for name, text in theirs.items() if text not in now.get(name, "")} == {}
    assert now["own"] == "old\n"


@BOTH_WAYS
@pytest.mark.parametrize("command", [": >> file", "echo new > file"])
async def test_the_users_chmod_of_a_file_that_the_command_opened_stays(project, mode, command):
    file = write(project / "file", "old\n")

    async def act():
        file.chmod(0o700)

    async with driving(mode=mode) as oven:
        await meanwhile(oven, project, f"{command}; {PAUSE}", act)
        assert (await oven.app.send(Undo(keep=True))).data["uncertain"] == ["file"]
    assert file.stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize(
    ("command", "is_certain"),
    [
        ("sh -n /dev/null && echo new >> file", True),
        ("sh -n /dev/null; sh -n /dev/null | cat > new && mv new file", True),
        ("sh -n /dev/null; echo new > file; false", True),
        ("cd . && cat > file <<E && sh -c false\nif a || b\nE", True),
        ("sh -c 'echo new' > file && false", True),
        ("sh -n /dev/null && echo new > file; true", False),
        ("sh -n /dev/null; echo new > file; sleep 9", False),
    ],
)
async def test_a_write_after_another_program_is_certain_if_the_ending_shows_it(
    project, command, is_certain
):
    write(project / "file", "old\n")
    async with driving() as oven:
        await oven.turn(sh(command, timeout=0.5 if "sleep" in command else 30))
        assert (await oven.app.send(Undo(keep=True))).data["files"] == ["file"] * is_certain


@pytest.mark.parametrize("ending", ["runs on", "ends", "oven exits"])
@pytest.mark.parametrize("start", ["background", "&"])
async def test_what_an_unconfined_job_writes_between_calls_is_uncertain(project, start, ending):
    write(project / "own", "old\n")
    (project / ".git").mkdir()
    job = f"{PAUSE}; f=late; touch $f" + "; sleep 300" * (ending != "ends")
    async with driving() as oven:
        await oven.turn(f"({job}) &" if start == "&" else sh(job, background=True))
        write(project / ".git/go", "")
        await until((project / "late").exists)
        await oven.turn(call("file_edit", path="own", old_string="old", new_string="new"))
        assert (await oven.slash("undo")).data["files"] == ["own"]
        if ending == "ends":
            await until(lambda: not oven.app.state.status.get("jobs"))
            await oven.slash("diff")
            write(project / "the user's", "")
        if ending != "oven exits":
            assert (await oven.app.send(Undo(preview=True))).data["uncertain"] == ["late"]
    async with driving(continue_latest=True) as oven:
        assert (await oven.slash("undo --force")).data["files"] == ["late"]


async def test_the_receipt_tells_uncertain_files_apart(project):
    async with driving() as oven:
        result = await oven.turn("touch a.md; f=b.md; touch $f")
    assert result.receipt == "Changed a.md · b.md changed, perhaps not by the agent"
    assert [change.uncertain for change in result.changes] == [False, True]
