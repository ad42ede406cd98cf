"""A server that is a program, spoken to over its standard input and output."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager

import trio

from oven import OvenError
from oven.host import LocalHost, Talk
from oven_app import explain

LOG_BYTES = 4_000
GRACE_SECONDS = 0.5  # to exit by itself once its input has ended
_SUMMARY_LINES = 5


class Child:
    def __init__(self, talk: Talk) -> None:
        assert talk.replies
        self.requests, self.replies = talk.input, talk.replies
        self.exited = trio.Event()
        self.has_answered = False
        self._process = talk.process
        self._log = b""
        self._exit_code: int | None = None

    @property
    def log(self) -> str:
        """The end of what it wrote that was no message."""
        return self._log.decode(errors="replace").strip()

    def add_to_log(self, output: bytes) -> None:
        self._log = (self._log + output[-LOG_BYTES:])[-LOG_BYTES:]

    async def drain_errors(self) -> None:
        while output := await self._process.read():
            self.add_to_log(output)
        self._exit_code = await self._process.wait()
        self.exited.set()

    async def wait_briefly(self) -> None:
        with trio.move_on_after(GRACE_SECONDS, shield=True):
            await self.exited.wait()

    def exit_summary(self) -> str:
        code = self._exit_code
        how = "closed its output" if code is None else f"exited with code {code}"
        last_lines = " | ".join(self.log.splitlines()[-_SUMMARY_LINES:])[-600:]
        return f"{how}: {last_lines}" if last_lines else how


@asynccontextmanager
async def launch(argv: Sequence[str], cwd: str, env: Mapping[str, str]) -> AsyncIterator[Child]:
    """The program and all that it starts end with the block, or with oven however that ends."""
    async with AsyncExitStack() as stack:
        host = LocalHost()
        stack.push_async_callback(host.aclose)
        try:
            talking = host.talk(argv, cwd=cwd, env=env, replies=True)
            child = Child(await stack.enter_async_context(talking))
        except (OSError, ValueError) as error:
            advice = "Check its `command` and `cwd`; arguments belong in `args`"
            raise OvenError(f"cannot be started: {explain(error)}. {advice}") from None
        draining = trio.CancelScope(shield=True)  # it must go on while the program exits

        async def drain() -> None:
            with draining:
                await child.drain_errors()

        async with trio.open_nursery() as nursery:
            nursery.start_soon(drain)
            try:
                yield child
            finally:
                with trio.CancelScope(shield=True):
                    await child.requests.aclose()
                if child.has_answered:  # else it has no work to finish
                    await child.wait_briefly()
                draining.cancel()
