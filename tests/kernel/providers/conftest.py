from contextlib import AsyncExitStack

import pytest

from oven.providers import APIS, client
from tests.kernel.providers.talk import Talk
from tests.servers import ModelServer


@pytest.fixture(autouse=True)
def quick_backoff(monkeypatch):
    monkeypatch.setattr(client, "FIRST_BACKOFF", 0.0001)


@pytest.fixture(params=APIS)
def api(request):
    return request.param


@pytest.fixture
async def start():
    """Starts a server with a script, and a conversation with it."""
    async with AsyncExitStack() as stack:

        def start(script, api="openai-chat", server=None, **settings):
            running = stack.enter_context(ModelServer(script, **(server or {})))
            talk = Talk(running, api, **settings)
            stack.push_async_callback(lambda: talk.provider.aclose())
            return talk

        yield start
