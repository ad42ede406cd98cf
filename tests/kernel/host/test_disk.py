import os
import subprocess
import sys
import tracemalloc

import pytest

from oven.host import LocalHost
from tests.helpers import disk_full_after


@pytest.fixture
def script(project):
    path = project / "run.sh"
    path.write_bytes(b"the original")
    path.chmod(0o751)
    return path


@pytest.mark.parametrize("link", [os.symlink, os.link])
@pytest.mark.parametrize("data", [b"new", b"new, and longer than before"])
async def test_a_write_keeps_mode_and_links(project, script, link, data):
    link(script, project / "link")
    await LocalHost().write(str(project / "link"), data)
    assert script.read_bytes() == data
    assert script.samefile(project / "link")
    assert script.stat().st_mode & 0o777 == 0o751
    assert sorted(os.listdir(project)) == ["link", "run.sh"]


@pytest.mark.parametrize("link", [os.symlink, os.link])
async def test_a_write_that_fails_midway_leaves_the_original(project, script, link):
    link(script, project / "link")
    with pytest.raises(OSError, match=r"run\.sh"), disk_full_after(2**20):
        await LocalHost().write(str(script), bytes(2**21))
    assert script.read_bytes() == b"the original"
    assert sorted(os.listdir(project)) == ["link", "run.sh"]


async def test_a_new_file_follows_the_umask(project):
    await LocalHost().write(str(project / "new"), b"")
    (project / "touched").touch()
    assert (project / "new").stat().st_mode == (project / "touched").stat().st_mode


async def test_a_fifo_is_refused_without_waiting(project):
    os.mkfifo(path := str(project / "fifo"))
    host = LocalHost()
    assert (await host.stat(path)).kind == "special"
    with pytest.raises(OSError, match="Not a regular file"):
        await host.read(path)
    with pytest.raises(OSError, match="Not a regular file"):
        await host.write(path, b"")


async def test_a_small_file_takes_little_memory_whatever_the_limit(script):
    tracemalloc.start()
    try:
        data = await LocalHost().read(str(script), size=20_000_000)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert data == b"the original" and peak < 1_000_000


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
async def test_a_file_that_states_no_size_is_read_up_to_the_limit():
    variables = {"FIRST": "a" * 100_000, "SECOND": "b" * 100_000}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["/bin/sh", "-c", "echo; read line"], env=variables, **pipes) as child:
        child.stdout.readline()
        data = await LocalHost().read(f"/proc/{child.pid}/environ", 6, 150_000)
    assert data == (b"a" * 100_000 + b"\0SECOND=" + b"b" * 100_000)[:150_000]
