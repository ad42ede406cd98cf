"""`ExecHost` through this machine's `sh`. With `OVEN_TEST_BUSYBOX`, also in a root of only that."""

import errno
import fcntl
import os
import random
import shutil
import stat
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
import trio

from oven.host import ExecHost, FileInfo, LocalHost
from oven.host.protocol import one_moment
from oven.host.unchanged import ChangedMeanwhile, expecting_unchanged, removing
from oven.testing.contracts import HOST_CONTRACT
from tests.helpers import eventually, write

BUSYBOX = os.environ.get("OVEN_TEST_BUSYBOX")
LINES = 20 if BUSYBOX else 4
ODD_NAMES = ["it's $(x) `y`", "-n", "two\nlines\n", "*", " é 名 ", os.fsdecode(b"\xff\x81"), "a\\n"]


class Far:
    """Like a sandbox service's SDK: no input, and only text once the command has ended."""

    def __init__(self, shell, scratch):
        self.shell, self.scratch, self.commands = shell, scratch, []
        self.is_down = False

    def __call__(self, command):
        assert command.isascii() and "\n" not in command
        self.commands.append(command)
        if self.is_down:
            return subprocess.CompletedProcess(command, 255, "", "Connection reset by peer")
        env = {"PATH": os.defpath, "TMPDIR": str(self.scratch), "THERE": "a\nb", "HOME": "/there"}
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
        return subprocess.run([*self.shell, command], env=env, **options)


def linked_programs(folder, programs):
    folder.mkdir()
    for name, target in programs.items():
        (folder / name).symlink_to(target)
    return folder


@pytest.fixture(params=["sh", *(["busybox", "no setsid"] if BUSYBOX else [])])
def far(request, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    shell = ["sh", "-c"]
    if request.param == "busybox":
        names = subprocess.getoutput(f"{BUSYBOX} --list").split()
        programs = linked_programs(tmp_path / "bin", dict.fromkeys(names, "/busybox"))
        shell = ["bwrap", "--ro-bind", BUSYBOX, "/busybox", "--ro-bind", programs, "/bin"]
        shell += ["--dev", "/dev", "--proc", "/proc", "--bind", tmp_path, tmp_path, "sh", "-c"]
        shell[0] = shutil.which("bwrap")
    elif request.param == "no setsid":  # as on macOS, whose `sh` is bash
        found = {each.name: each for each in Path("/usr/bin").iterdir() if each.name != "setsid"}
        programs = linked_programs(tmp_path / "bin", found | {"sh": found["bash"]})
        shell = ["env", f"PATH={programs}", "sh", "-c"]
    return Far(shell, scratch)


@pytest.fixture
async def host(far):
    host = ExecHost(far)
    yield host
    far.is_down = False
    await host.aclose()
    assert list(far.scratch.iterdir()) == []


def shell(host, command, cwd="/", start="spawn", **options):
    return getattr(host, start)(["bash", "-c", command], cwd=str(cwd), env=host.environ, **options)


async def finish(process):
    output = b""
    while chunk := await process.read():
        output += chunk
    return output, await process.wait()


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(int(pid))], capture_output=True).stdout
    return state.strip()[:1] not in (b"", b"Z")


@pytest.mark.parametrize("check", HOST_CONTRACT)
async def test_it_keeps_the_contract(check, host, project):
    await check(host, str(project))


async def test_odd_names_stay_names(host, project):
    for name in ODD_NAMES:
        await host.write(f"{project}/{name}/{name}", os.fsencode(name))
        assert (project / name / name).read_bytes() == os.fsencode(name)
        assert await host.read(f"{project}/{name}/{name}") == os.fsencode(name)
    assert await host.list_folder(str(project)) == sorted(ODD_NAMES)
    async with host.spawn(["printf", "%s|", *ODD_NAMES], cwd=str(project), env={}) as process:
        assert await finish(process) == (os.fsencode("|".join(ODD_NAMES) + "|"), 0)
    with pytest.raises(OSError, match="Not a valid file name"):
        await host.stat("/a\0b")


async def test_paths_are_what_they_are_on_this_machine(host, project):
    write(project / "folder/file", "text")
    os.mkfifo(project / "pipe")
    links = {"up": "folder/..", "abs": project / "folder", "dangling": "new/x\n", "loop": "loop"}
    for name, target in links.items():
        (project / name).symlink_to(target)
    names = ["", "up/abs/file", "abs/../pipe", "dangling", "folder/file/x", "FOLDER", "no/../abs"]
    here = LocalHost()
    with one_moment():
        for path in (str(project / name) for name in [*names, "folder", "folder/no", "no/no"]):
            assert await host.resolve(path) == await here.resolve(path)
            assert await host.stat(path) == await here.stat(path)
    with pytest.raises(OSError, match="Not a regular file"):
        await host.read(f"{project}/pipe")
    with pytest.raises(OSError) as raised:
        await host.stat(f"{project}/loop")
    assert raised.value.errno == errno.ELOOP


async def test_a_large_file_travels_in_commands_of_the_given_size(far, project):
    host, data = ExecHost(far, max_command=30_000), random.Random(1).randbytes(100_000)
    await host.write(f"{project}/file", data)
    assert await host.read(f"{project}/file") == data == (project / "file").read_bytes()
    assert max(map(len, far.commands)) <= 30_000
    far.commands.clear()
    await host.write(f"{project}/file", b"some text\n" * 100_000)
    assert len(far.commands) == 1
    assert (project / "file").read_bytes() == b"some text\n" * 100_000
    assert list(far.scratch.iterdir()) == []


async def test_a_write_keeps_the_mode_and_links(host, project):
    write(project / "script", "old").chmod(0o751)
    (project / "link").symlink_to("script")
    with open(project / "script") as reader:
        await host.write(f"{project}/link", b"new")
        assert reader.read() == "old"  # replaced whole, not written in place
    os.link(project / "script", project / "twin")
    await host.write(f"{project}/script", b"newer")
    assert [(project / name).read_text() for name in ("link", "twin")] == ["newer"] * 2
    assert stat.S_IMODE((project / "script").stat().st_mode) == 0o751
    assert sorted(os.listdir(project)) == ["link", "script", "twin"]


@pytest.mark.parametrize("fault", ["cut command", "lost piece"])
async def test_a_write_that_does_not_arrive_changes_nothing(fault, far, project):
    def run(command):
        far.is_down = fault == "lost piece" and len(far.commands) == 1
        return far(command[:-400] if fault == "cut command" else command)

    write(project / "file", "kept")
    with pytest.raises(OSError, match=r"did not arrive whole|Connection reset"):
        await ExecHost(run).write(f"{project}/file", random.Random(1).randbytes(200_000))
    assert {each.name: each.read_text() for each in project.iterdir()} == {"file": "kept"}
    assert list(far.scratch.iterdir()) == []


async def test_two_hosts_that_edit_one_file_lose_no_line(far, project):
    async def add_lines(name):
        host, lines = ExecHost(far), [f"{name}{number}\n".encode() for number in range(LINES)]
        while lines:
            with one_moment(), expecting_unchanged([]), suppress(ChangedMeanwhile):
                old = await host.read(path) if await host.stat(path) else b""
                await host.write(path, old + lines[-1])
                lines.pop()

    path = f"{project}/new/file"
    async with trio.open_nursery() as nursery:
        for name in "ab":
            nursery.start_soon(add_lines, name)
    assert len(set(Path(path).read_text().split())) == 2 * LINES
    assert os.listdir(project / "new") == ["file"]


@pytest.mark.parametrize("holder", ["distant", "local"])
async def test_an_edit_waits_for_another_ovens_and_then_sees_it(holder, host, far, project):
    async def other_edit():
        while not list(project.glob(".oven-*-*.tmp")):
            await trio.sleep(0.005)
        await trio.sleep(0.1)
        assert (project / "file").read_text() == "old"
        write(project / "file", "new")
        os.close(folder) if holder == "local" else (project / ".oven-lock.tmp").unlink()

    if holder == "distant":
        write(project / ".oven-lock.tmp", "")
    elif far("command -v flock").stdout:
        fcntl.flock(folder := os.open(project, os.O_RDONLY), fcntl.LOCK_EX)
    else:
        pytest.skip("no flock")
    path = str(write(project / "file", "old"))
    with expecting_unchanged([]):
        await host.read(path)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(other_edit)
            with pytest.raises(ChangedMeanwhile):
                await host.write(path, b"mine")
        with removing(path):
            async with host.spawn(["rm", path], cwd="/", env=host.environ) as process:
                assert b"Someone else changed" in (await finish(process))[0]
    assert {each.name: each.read_text() for each in project.iterdir()} == {"file": "new"}


async def test_answers_are_reused_only_within_a_moment(host, far, project, mock_clock):
    with one_moment():
        assert await host.stat(f"{project}/a") is None
        await host.write(f"{project}/new/file", b"text")
        assert await host.list_folder(f"{project}/new") == ["file"]
        assert await host.read(f"{project}/new/file", 1, 2) == b"ex"
        assert len(far.commands) == 2
        async with shell(host, "echo > a", project) as process:
            await finish(process)
        assert await host.stat(f"{project}/a") == FileInfo("file", 1)
        write(project / "b", "by someone else")
        mock_clock.jump(0.3)
        assert await host.read(f"{project}/b") == b"by someone else"
    write(project / "b", "again")
    assert await host.read(f"{project}/b") == b"again"


async def test_only_the_variables_given_travel(host, monkeypatch):
    monkeypatch.setenv("HERE", "secret")
    await host.stat("/")
    assert (host.environ["THERE"], "HERE" in host.environ) == ("a\nb", False)
    env = {name: value for name, value in host.environ.items() if name != "HOME"} | {"NEW": "'"}
    argv = ["sh", "-c", 'echo "$THERE,$HERE,$HOME,$NEW,$LC_ALL"']
    async with host.spawn(argv, cwd="/", env=env) as process:
        assert await finish(process) == (b"a\nb,,,',\n", 0)


async def test_leaving_early_ends_the_whole_tree(host):
    command = "(setsid sleep 600 2>/dev/null & echo $!); env -i sleep 600 & echo $! $$; wait"
    async with shell(host, command) as process:
        output = b""
        while len(pids := output.split()) < 3:
            output += await process.read()
    eventually(lambda: not any(map(is_running, pids)))


async def test_a_cancel_during_the_start_ends_the_process(far, project):
    async def run(command):
        scope.cancel()
        return await trio.to_thread.run_sync(far, command)

    with trio.CancelScope() as scope:
        async with shell(ExecHost(run), "echo $$ > pid; sleep 600", project):
            raise AssertionError("it was cancelled")
    assert not is_running((project / "pid").read_text())


async def test_descendants_can_be_followed_and_end_with_the_host(host, project):
    os.mkfifo(project / "go")
    command = "(read _ < go; echo late) & sleep 600 >/dev/null 2>&1 & echo $!"
    async with shell(host, command, project) as process:
        pid, code = await finish(process)
    assert code == 0 and is_running(pid)
    await host.aclose()
    eventually(lambda: not is_running(pid))
    async with shell(host, "(read _ < go; echo late) & exit 2", project) as process:
        assert await finish(process) == (b"", 2)
        assert await process.follow()
        await trio.Path(project, "go").write_text("\n")
        assert await finish(process) == (b"late\n", 2)


async def test_signals_work_as_usual(host):
    async with shell(host, "echo a > /dev/stderr; echo b; trap 'kill 0' EXIT") as process:
        assert await finish(process) == (b"a\nb\n", 143)
    async with shell(host, "kill -INT $$; echo ignored") as process:
        assert await finish(process) == (b"", 130)


async def test_a_flood_arrives_whole_and_waits_for_its_reader(host, far):
    async with shell(host, "head -c 5000000 /dev/zero") as process:
        assert await finish(process) == (bytes(5_000_000), 0)
    async with shell(host, "yes"):
        eventually(lambda: list(far.scratch.glob("*/output/3")))
        await host.stat("/")
        assert sum(each.stat().st_size for each in far.scratch.glob("*/output/*")) < 10 * 2**20


async def test_a_process_takes_input_and_replies_apart(host):
    command = 'read line; echo "got $line"; echo aside >&2; cat'
    async with shell(host, command, start="talk", replies=True) as talk:
        await talk.input.send_all(b"one\n")
        await talk.input.send_all(b"\0\xff")
        await talk.input.aclose()
        assert b"".join([chunk async for chunk in talk.replies]) == b"got one\n\0\xff"
        assert await finish(talk.process) == (b"aside\n", 0)
    async with shell(host, "exit 1", start="talk") as talk:
        assert await finish(talk.process) == (b"", 1)
        with pytest.raises(trio.BrokenResourceError):
            await talk.input.send_all(b"too late")


async def test_a_lost_connection_is_named_and_may_come_back(host, far, project):
    async with shell(host, "echo ready; read _", start="talk") as talk:
        far.is_down = True
        with pytest.raises(ConnectionError, match=r"did not answer \(Connection reset by peer"):
            await host.stat(f"{project}/file")
        async with trio.open_nursery() as nursery:
            nursery.start_soon(talk.process.wait)
            far.commands.clear()
            while len(far.commands) < 2:
                await trio.sleep(0.01)
            far.is_down = False
            await talk.input.send_all(b"\n")
        assert await finish(talk.process) == (b"ready\n", 0)


async def test_processes_end_by_themselves_once_their_owner_is_silent(far):
    host = ExecHost(far, lease=2 if BUSYBOX else 1)
    async with shell(host, "sleep 600 >/dev/null 2>&1 9>&- & echo $!") as daemons_parent:
        pids = [(await finish(daemons_parent))[0]]
    async with shell(host, "echo $$; exec sleep 600") as unread:
        pids.append(await unread.read())
        if BUSYBOX:  # it takes time, and a busy machine could miss the lease
            await trio.sleep(3.5)
            assert all(map(is_running, pids))
        far.is_down = True
        with pytest.raises(ConnectionError, match="Connection reset by peer"):
            await unread.wait()
    eventually(lambda: not any(map(is_running, pids)) and not list(far.scratch.iterdir()))


@pytest.mark.parametrize(
    ("run", "message"),
    [
        (lambda command: subprocess.getoutput(command)[:-60], "cut short"),
        (lambda command: subprocess.run(["false", command], check=True), "exit status 1"),
        (lambda command: 0, "returned int. It must return the command's output"),
    ],
)
async def test_a_bad_answer_is_never_taken_for_data(run, message):
    with pytest.raises(OSError, match=message) as raised:
        await ExecHost(run).read("/etc/passwd")
    assert len(str(raised.value)) < 400


async def test_a_function_that_never_returns_is_given_up(autojump_clock):
    async def run(command):
        await trio.sleep_forever()

    with pytest.raises(ConnectionError, match="no answer in 120 s"):
        await ExecHost(run).stat("/")


async def test_a_banner_and_a_terminals_line_ends_do_no_harm():
    host = ExecHost(lambda command: f"Hi\n{subprocess.getoutput(command)}".replace("\n", "\r\n"))
    assert await host.read("/etc/passwd") == Path("/etc/passwd").read_bytes()
