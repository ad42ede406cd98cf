"""Time during which oven does not run counts against no limit."""

import trio

from oven.testing import MemoryHost, call
from oven.testing.memory import Outcome
from oven.timeouts import Timeout
from tests.kernel.tools.workbench import Workbench, start_workbench


def test_a_command_that_ended_during_a_suspension_succeeded(project):
    # The output is more than a pipe holds, so the command can only end once oven is back.
    command = "kill -STOP $PPID; (sleep 1.6; kill -CONT $PPID) & seq 50000; echo passed"
    with start_workbench(project, call("bash", command=command, timeout=1.2)) as process:
        output, _ = process.communicate("\n")
    assert "50000\npassed" in output
    assert "Timed out" not in output


async def test_a_command_still_times_out_after_a_suspension(autojump_clock, nursery):
    async def suspend():
        await trio.sleep(5)
        autojump_clock.jump(1_000)

    nursery.start_soon(suspend)
    bench = Workbench(MemoryHost({"/w/": ""}, commands={"hang": Outcome(seconds=9_999)}), "/w")
    assert "Timed out after 100 s" in await bench.error("bash", command="hang", timeout=100)
    assert trio.current_time() == 1_105


async def test_a_restart_moves_the_limit_either_way(autojump_clock):
    for seconds in (1, 500):
        began = trio.current_time()
        with Timeout(100) as limit:
            await trio.sleep(2)
            limit.restart(seconds)
            await trio.sleep_forever()
        assert (limit.expired, trio.current_time() - began) == (True, 2 + seconds)
