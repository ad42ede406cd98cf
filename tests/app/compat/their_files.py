import json

from oven.testing import ScriptedProvider
from oven_app import Doctor, Trust, open_app
from tests.helpers import write


def write_json(path, **values):
    return write(path, json.dumps(values))


def hook(command, matcher="", **more):
    return [{"matcher": matcher, "hooks": [{"type": "command", "command": command, **more}]}]


async def trust():
    async with open_app(provider=ScriptedProvider([])) as app:
        await app.send(Trust("yes"))


async def report():
    async with open_app(provider=ScriptedProvider([])) as app:
        return (await app.send(Doctor())).text


async def sent(*steps, prompt="go", **options):
    """All that the model's last request held, and the warnings."""
    provider = ScriptedProvider([*steps, "done"])
    async with open_app(provider=provider, **options) as app:
        await app.prompt(prompt)
    request = provider.requests[-1]
    return "\n".join(
        [request.system, *(each.text for each in request.messages)]
    ), app.state.warnings
