"""Apps whose tools work through `ExecHost`, and the examples of it."""

import asyncio
import base64
import getpass
import os
import runpy
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import aclosing
from functools import partial
from pathlib import Path

import pytest
import trio

import oven_app
from oven.host import ExecHost
from oven.testing import ScriptedProvider, call
from oven.testing.contracts import HOST_CONTRACT
from oven_app.aio import open_asyncio_app
from tests.helpers import eventually, results, results_of, write

EXAMPLES = Path(__file__).parents[2] / "examples/hosts"
SSHD = os.environ.get("OVEN_TEST_SSHD")
DOCKERD = os.environ.get("OVEN_TEST_DOCKERD")
BUSYBOX = os.environ.get("OVEN_TEST_BUSYBOX")


def run(command):
    return subprocess.run(["sh", "-c", command], capture_output=True, env={"PATH": os.defpath})


async def test_a_job_takes_input_and_a_time_out_ends_its_command(project):
    (started, typed, late), _ = await results_of(
        call("bash", command='echo ready; read line; echo "got $line"', background=True),
        call("job", action="write", name="bash-1", input="tea\n", until="got"),
        call("bash", command="echo $$ > pid; exec sleep 600", timeout=0.01),
        host=ExecHost(run),
        mode="auto",
    )
    assert "bash-1" in started.text and "got tea" in typed.text
    assert "Timed out" in late.text
    with pytest.raises(ProcessLookupError):
        os.kill(int((project / "pid").read_text()), 0)


@pytest.mark.parametrize("is_wrapped", [False, True])
def test_the_function_may_be_for_asyncio(is_wrapped, project):
    async def execute(command):
        process = await asyncio.create_subprocess_shell(command, stdout=subprocess.PIPE)
        return (await process.communicate())[0]

    async def main():
        host = ExecHost((lambda command: execute(command)) if is_wrapped else execute)
        async with (
            aclosing(host),
            open_asyncio_app(host=host, provider=model, cwd="~", mode="auto") as app,
        ):
            await app.prompt("go")
            assert app.state.warnings[1:] == ()

    daemon = "setsid sh -c 'echo $$ > pid; exec sleep 60' >/dev/null 2>&1 &"
    command = f"{daemon} until test -s pid; do sleep 0.01; done; pwd"
    model = ScriptedProvider([call("bash", command=command), "Done."])
    asyncio.run(main())
    assert results(model.requests[-1])[0].text.startswith(os.environ["HOME"])
    pid = (Path.home() / "pid").read_text().strip()
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True).stdout
    assert state.strip()[:1] in (b"", b"Z")


async def test_an_app_does_not_open_on_a_host_that_is_down():
    host = ExecHost(lambda _: subprocess.CompletedProcess("", 1, "", "No such container: box"))
    with pytest.raises(oven_app.ConfigError, match=r"Cannot open /app.*No such container: box"):
        await results_of(host=host, cwd="/app")


async def test_round_trips_are_few(project, mock_clock, monkeypatch):
    # A folder above the project holds those of all earlier tests.
    monkeypatch.setattr("oven.host.remote.files._MAX_NAMES", 1_000_000)
    write(project / "a.py", "a = 1\n")
    for number in range(10):
        write(project / f"many/{number}.py", "b = 1\n")
    commands, counts = [], []
    steps = iter(
        [
            call("file_read", path="a.py"),
            call("file_edit", path="a.py", old_string="1", new_string="2"),
            call("bash", command="true"),
            call("grep", pattern="b ="),
            call("file_read", path="many"),
        ]
    )

    def next_step(_):
        # A busy machine may need more fetches, which travel alone.
        counts.append(
            sum(b"\ncall fetch" not in each or b"call start" in each for each in commands)
        )
        commands.clear()
        return next(steps, "Done.")

    def counted(command):
        commands.append(base64.b64decode(shlex.split(command)[4]))
        return run(command)

    model = ScriptedProvider(next_step)
    async with oven_app.open_app(host=ExecHost(counted), provider=model, mode="auto") as app:
        assert len(commands) == 1
        await app.prompt("go")
    assert counts[1:6] == [2, 3, 1, 3, 3]
    [bash] = [spec for spec in model.requests[0].tools if spec.name == "bash"]
    assert "baseline" not in bash.parameters["properties"]


def run_example(name, project, monkeypatch, *where):
    write(project / "a b.txt", "old\n")
    monkeypatch.setenv("OPENAI_API_KEY", "sk-of-this-machine")
    monkeypatch.setenv("ONLY_HERE", "here")
    model = ScriptedProvider(
        [
            call("file_edit", path="a b.txt", old_string="old", new_string="new"),
            call("grep", pattern="ne."),
            call("bash", command='cat a*; echo "[$OPENAI_API_KEY$ONLY_HERE]"'),
            "Done.",
            "Done.",
        ]
    )
    opening = partial(oven_app.open_blocking_app, provider=model)
    monkeypatch.setattr(oven_app, "open_blocking_app", opening)
    monkeypatch.setattr(sys, "argv", [name, str(project), "go", *where])
    example = runpy.run_path(str(EXAMPLES / name))
    _, found, printed = results(model.requests[-1])
    assert "a b.txt" in found.text
    assert printed.text == "new\n[]"
    return example


async def check_contract(host, project):
    for number, check in enumerate(HOST_CONTRACT):
        (folder := project / str(number)).mkdir()
        await check(host, str(folder))
    await host.write(f"{project}/large", data := os.urandom(1_000_000))
    assert await host.read(f"{project}/large") == data


def test_the_docker_example(project, tmp_path, monkeypatch, capsys):
    # docker exec [OPTIONS] CONTAINER COMMAND [ARG...]
    docker = '#!/bin/sh\n[ "$1 $2" = "exec box" ] && shift 2 && exec env -i PATH="$PATH" "$@"'
    write(tmp_path / "bin/docker", docker).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    run_example("in_docker.py", project, monkeypatch, "box")
    assert capsys.readouterr().out == "Done.\n"


def docker(*arguments):
    return subprocess.check_output(["docker", *arguments], text=True)


@pytest.fixture
def container(project, monkeypatch):
    """Of only busybox, in an engine of the test's own that has no network."""
    if not (DOCKERD and BUSYBOX):
        pytest.skip("set OVEN_TEST_DOCKERD and OVEN_TEST_BUSYBOX")
    with tempfile.TemporaryDirectory() as name:  # a socket's path must be short
        top = Path(name)
        monkeypatch.setenv("DOCKER_HOST", f"unix://{top}/socket")
        write(top / "settings.json", f'{{"deprecated-key-path": "{top}/key.json"}}')
        # What the engine puts in /run and /opt stays private, and its containers within our limits.
        argv = ["unshare", "--net", "--pid", "--mount-proc", "--kill-child", "sh", "-c"]
        argv += ['mount -t tmpfs none /run && mount -t tmpfs none /opt && "$@"', "sh", DOCKERD]
        argv += [f"--host=unix://{top}/socket", f"--config-file={top}/settings.json"]
        argv += [f"--data-root={top}/data", "--storage-driver=vfs", "--cgroup-parent=."]
        argv += ["--bridge=none", "--iptables=false", "--ip-forward=false", "--ip-masq=false"]
        (top / "image/tmp").mkdir(parents=True)
        (top / "image/bin").mkdir()
        shutil.copy(BUSYBOX, top / "image/bin/busybox")
        for program in set(subprocess.getoutput(f"{BUSYBOX} --list").split()) - {"busybox"}:
            (top / "image/bin" / program).symlink_to("busybox")
        with subprocess.Popen(argv) as engine:
            try:
                eventually(lambda: (top / "socket").exists() or engine.poll() is not None)
                docker("import", shutil.make_archive(f"{top}/image", "tar", top / "image"), "box")
                options = ["--detach", "--network=none", f"--volume={project}:{project}"]
                docker("run", "--name=box", *options, "box", "sleep", "3600")
                yield "box"
            finally:
                subprocess.run(["docker", "rm", "--force", "box"], capture_output=True)
                engine.kill()


OWNER = """
import subprocess, trio
from oven.host import ExecHost

async def main():
    docker = ["docker", "exec", "box", "sh", "-c"]
    host = ExecHost(lambda line: subprocess.run([*docker, line], capture_output=True), lease=3)
    command = "setsid sleep 601 & echo; sleep 602"
    async with host.spawn(["sh", "-c", command], cwd="/", env={}) as process:
        print(await process.read(), flush=True)
        await process.wait()

trio.run(main)
"""


def test_the_docker_example_in_a_real_container(container, project, monkeypatch, capsys):
    def running():
        rows = docker("exec", container, "ps", "-o", "stat,args").splitlines()[1:]
        return [row.split(None, 1)[1] for row in rows if row[0] != "Z" and " ps " not in row]

    host = run_example("in_docker.py", project, monkeypatch, container)["host"]
    assert capsys.readouterr().out == "Done.\n"
    trio.run(check_contract, host, project)
    with subprocess.Popen([sys.executable, "-c", OWNER], stdout=subprocess.PIPE) as owner:
        owner.stdout.readline()
        assert {"sleep 601", "sleep 602"} <= set(running())
        owner.kill()
    eventually(lambda: running() == ["sleep 3600"])
    assert docker("exec", container, "ls", "-A", "/tmp").split() == [project.parts[2]]

    async def lose_the_supervisor():  # which stays as a zombie, since `sleep` collects nobody
        command = 'kill -KILL "-$(cat /tmp/$OVEN_PROCESS/supervisor)"'
        with trio.fail_after(40), pytest.raises(OSError, match="that watched it was killed"):
            async with host.spawn(["sh", "-c", command], cwd="/", env={}) as process:
                await process.wait()

    trio.run(lose_the_supervisor)
    docker("kill", container)
    with pytest.raises(ConnectionError, match=r"did not answer \(.*is not running"):
        trio.run(host.stat, "/")


@pytest.fixture
def ssh_options(tmp_path):
    """For an sshd of the test's own."""
    if not SSHD:
        pytest.skip("set OVEN_TEST_SSHD")
    for key in ("host", "user"):
        subprocess.run(["ssh-keygen", "-qted25519", "-N", "", "-f", tmp_path / key], check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = [f"ListenAddress=127.0.0.1:{port}", f"HostKey={tmp_path}/host", "StrictModes=no"]
    settings += [f"AuthorizedKeysFile={tmp_path}/user.pub", f"PidFile={tmp_path}/pid"]
    settings += ["PasswordAuthentication=no", "PermitUserRC=no", f"SetEnv=HOME={tmp_path}"]
    write(tmp_path / "known", f"[127.0.0.1]:{port} {(tmp_path / 'host.pub').read_text()}")
    options = ["-F/dev/null", f"-p{port}", f"-i{tmp_path}/user", "-oIdentitiesOnly=yes"]
    options += [f"-oUserKnownHostsFile={tmp_path}/known", f"-S{tmp_path}/link"]
    options += [f"{getpass.getuser()}@127.0.0.1"]
    argv = [SSHD, "-De", "-f/dev/null", *(f"-o{each}" for each in settings)]
    with subprocess.Popen(argv) as server:
        try:
            eventually(lambda: (tmp_path / "pid").exists() or server.poll() is not None)
            assert server.poll() is None
            yield options
        finally:
            subprocess.run(["ssh", "-Oexit", *options], capture_output=True)
            server.terminate()


def test_the_ssh_example(ssh_options, project, tmp_path, monkeypatch, capsys):
    host = run_example("over_ssh.py", project, monkeypatch, *ssh_options)["host"]
    assert capsys.readouterr().out == "Done.\n"
    assert host.environ["SSH_CONNECTION"].startswith("127.0.0.1 ")

    async def check_all():
        await check_contract(host, project)
        os.kill(int((tmp_path / "pid").read_text()), signal.SIGKILL)
        subprocess.run(["ssh", "-Oexit", *ssh_options], capture_output=True)
        with pytest.raises(ConnectionError, match=r"did not answer \(.*Connection (refused|reset)"):
            await host.stat("/")

    trio.run(check_all)
