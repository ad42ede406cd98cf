import errno
import os

import pytest

from oven.host import HostWrapper, LocalHost
from oven.testing import MemoryHost
from oven_app.runtime.masking import MaskingHost, mask_for


@pytest.fixture
async def host():
    host = LocalHost()
    yield host
    await host.aclose()


def shell(host, command, **options):
    return host.talk(["sh", "-c", command], cwd="/", env=host.environ, **options)


async def all_of(read):
    output = b""
    while chunk := await read():
        output += chunk
    return output


async def test_a_process_answers_what_it_is_told_until_its_input_ends(host):
    async with shell(host, "cat; echo bye >&2") as talk:
        for line in (b"one\n", b"two\n"):
            await talk.input.send_all(line)
            assert await talk.process.read() == line
        await talk.input.aclose()
        assert (await all_of(talk.process.read), await talk.process.wait()) == (b"bye\n", 0)


async def test_replies_come_apart_and_whole_while_the_rest_is_masked(host):
    masking = MaskingHost(host, ["hunter2"])
    async with shell(masking, 'read x; echo "$x"; echo "$x" >&2', replies=True) as talk:
        await talk.input.send_all(b"hunter2\n")
        assert await all_of(talk.replies.receive_some) == b"hunter2\n"
        assert await all_of(talk.process.read) == f"{mask_for('hunter2')}\n".encode()


async def test_wrappers_that_know_only_spawn_are_not_bypassed(host):
    class Adding(HostWrapper):
        def spawn(self, argv, *, cwd, env):
            return super().spawn(argv, cwd=cwd, env={**env, "SEEN": env.get("SEEN", "") + "x"})

    async with shell(Adding(HostWrapper(Adding(host))), 'read x; echo "$x $SEEN"') as talk:
        await talk.input.send_all(b"through\n")
        assert await all_of(talk.process.read) == b"through xx\n"


async def test_leaving_ends_the_process(host):
    async with shell(host, "echo $$; exec cat") as talk:
        pid = int(await talk.process.read())
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)


async def test_hosts_that_cannot_talk_refuse(host):
    class Older:
        environ, spawn = host.environ, host.spawn

    class Elsewhere(HostWrapper):
        spawn = host.spawn

    for unable in (MemoryHost(), HostWrapper(Older()), Elsewhere(host)):
        with pytest.raises(OSError) as raised:
            async with shell(unable, "true"):
                pass
        assert raised.value.errno == errno.ENOTSUP
