"""Send commands, answer a request, and read the state.

The examples use a scripted model so that they run without a key. Leave out `provider=` to use
the model that is set up.
"""

import trio

from oven.testing import ScriptedProvider, call
from oven_app import Asked, Prompt, Respond, TurnEnded, open_app

model = ScriptedProvider([call("ask_user", question="Tabs or spaces?"), "Spaces it is.", "Done."])


async def main() -> None:
    async with open_app(provider=model, attended=True, no_session=True) as app:
        async with app.subscribe() as events:
            await app.send(Prompt("format the code"))
            async for event in events:
                if isinstance(event, Asked):
                    await app.send(Respond(event.request.id, text="spaces"))
                elif isinstance(event, TurnEnded):
                    print(event.result.status, event.result.text)
                    break

        result = await app.prompt("now lint")  # waits for the turn
        print(result.status, result.text)
        print(app.state.phase)


trio.run(main)
