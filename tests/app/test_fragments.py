"""Extensions' parts of the system prompt."""

from oven.testing import ScriptedProvider
from oven_app import Prompt, open_app


async def test_a_fixed_fragment_goes_on_replacing_a_live_one_of_its_name():
    def register(api):
        api.add_fragment("tone", lambda: "Be curt.", live=True)
        api.add_fragment("tone", "Be kind.")

    provider = ScriptedProvider(["One.", "Two."])
    async with open_app(provider=provider, extensions=[register]) as app:
        await app.run(Prompt("Go."))
        await app.run(Prompt("Again."))
    assert "Be kind." in provider.requests[-1].system
    assert "Be curt." not in repr(provider.requests)
