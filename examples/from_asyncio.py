"""oven inside an asyncio program. Async tools run on the program's own loop."""

import asyncio

from oven.testing import ScriptedProvider, call
from oven_app.aio import open_asyncio_app


async def build_status(branch: str) -> str:
    """Look up the latest build of a branch."""
    await asyncio.sleep(0.01)
    return f"{branch} is green"


model = ScriptedProvider(
    [call("build_status", branch="main"), lambda request: request.messages[-1].text]
)


async def main() -> None:
    async with open_asyncio_app(provider=model, tools=[build_status], no_session=True) as app:
        result = await app.prompt("how is main?")
        print(result.text)


asyncio.run(main())
