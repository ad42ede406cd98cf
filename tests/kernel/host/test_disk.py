import os
import resource
from contextlib import contextmanager

import pytest

from oven.host import LocalHost


@contextmanager
def disk_full_after(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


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
