"""What tells the model how to go on reaches the model, and not the screen."""

from oven.testing import ScriptedProvider, call
from oven_app import CallEnded, open_app
from oven_tui.ui.render import calls
from tests.helpers import write

HINTS = [
    (call("file_read", path="long.py"), "Read on with"),
    (call("grep", pattern="return"), "Narrow the search"),
    (call("file_read", path=".", limit=1), "Continue with offset"),
    (call("file_read", path="nowhere"), "with glob"),
    (call("file_edit", path="a.txt", old_string="no such words", new_string=""), "Read the file"),
    (call("bash", command="cat long.py; exit 1"), "left out]"),
]


async def test_hints_are_not_shown(project):
    write(project / "a.txt", "a\n")
    write(project / "long.py", "".join(f"def f{n}():\n    return {n}\n" for n in range(3000)))
    provider = ScriptedProvider([*(each for each, _ in HINTS), "Done."])
    async with (
        open_app(cwd=project, provider=provider, mode="auto") as app,
        app.subscribe(CallEnded) as subscription,
    ):
        await app.prompt("go")
        ended = await subscription.next_batch()
    for event, (_, hint) in zip(ended, HINTS, strict=True):
        lines = calls.unfolded(event.call, event.subject, event.result, 200)
        lines += calls.finished(event.call, event.subject, event.result, 0, 200)
        shown = "".join(text for line in lines for _, text in line)
        assert hint in event.result.text
        assert hint not in shown
    assert "lines not shown" in shown
