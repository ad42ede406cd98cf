"""A conversation with a scripted server, through a real provider."""

import orjson
import pytest

from oven import AssistantMessage, ModelRequest, ProviderError, ToolCall, ToolResult, UserMessage
from oven.events import Retrying, TextDelta
from oven.messages import Image, ToolSpec
from oven.providers import Endpoint, connect
from tests.servers import Call, Raw, Say


def spec(name):
    return ToolSpec(name, f"Use {name}.", {"type": "object", "properties": {}})


BASH, READ, WRITE = spec("bash"), spec("read"), spec("write")
PICTURE = Image("image/png", "aGVsbG8=")
LS = Say(calls=[Call("bash", {"command": "ls"})])


def thinks(thought):
    return Say("Looking.", LS.calls, thinking=thought)


def foreign_call(call_id, name="read"):
    reply = AssistantMessage((ToolCall(call_id, name),), model="another")
    return reply, ToolResult("ok", call_id=call_id)


def sse(*events):
    return Raw([b"data: %s\n\n" % (e if isinstance(e, bytes) else orjson.dumps(e)) for e in events])


def delta(finish=None, **fields):
    return {"choices": [{"index": 0, "delta": fields, "finish_reason": finish}]}


def chat(*deltas, finish="stop"):
    return sse(*(delta(**fields) for fields in deltas), delta(finish), b"[DONE]")


def endpoint_for(server, api="openai-chat", **settings):
    env = server.env(api)
    usual = {
        "base_url": env["OVEN_BASE_URL"],
        "model": env["OVEN_MODEL"],
        "key": env["OVEN_API_KEY"],
    }
    return Endpoint(api=api, **(usual | settings))


class Talk:
    def __init__(self, server, api, **settings):
        self.server = server
        self.provider = connect(endpoint_for(server, api, **settings))
        self.system = "Be brief."
        self.tools = (BASH, READ)
        self.messages = [UserMessage.of("go")]
        self.events = []

    async def step(self, *added):
        """Ask for a reply, and answer its calls."""
        self.messages += [UserMessage.of(new) if isinstance(new, str) else new for new in added]
        request = ModelRequest(self.system, self.tools, tuple(self.messages), "session-1")
        reply = await self.provider.complete(request, self.events.append)
        self.messages += [reply, *(ToolResult("ok", call_id=call.id) for call in reply.calls)]
        return reply

    async def failure(self):
        with pytest.raises(ProviderError) as raised:
            await self.step()
        return raised.value

    async def switch(self, api, **settings):
        await self.provider.aclose()
        self.provider = connect(endpoint_for(self.server, api, **settings))

    @property
    def sent(self):
        return self.server.requests[-1]

    @property
    def attempts(self):
        return len(self.server.requests)

    @property
    def retries(self):
        return [event for event in self.events if isinstance(event, Retrying)]

    @property
    def shown(self):
        """The text on the screen of a front end that discards failed attempts."""
        text = ""
        for event in self.events:
            if isinstance(event, Retrying):
                text = ""
            elif isinstance(event, TextDelta):
                text += event.text
        return text
