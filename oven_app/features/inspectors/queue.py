"""`/queue`: the input that waits, and a way to take it back."""

from oven.wording import count
from oven_app import Choice, CommandError, ExtensionApi, Reply, TakeBack

LABEL_CHARS = 80


async def show(api: ExtensionApi, arguments: str) -> Reply | TakeBack:
    queue = api.state.queue
    if arguments.isdecimal():
        return TakeBack(int(arguments))
    if arguments.lower() == "clear":
        # The last first, so that none can move up and start.
        drafts = [(await api.send(TakeBack(item.id))).draft for item in reversed(queue)]
        text = f"Took back {count(len(queue), 'input')}."
        return Reply(text, draft="\n".join(reversed(drafts)), data=queue)
    if arguments:
        raise CommandError("Use /queue, /queue clear, or /queue with an input's number.")
    choices = tuple(
        Choice(" ".join(item.text.split())[:LABEL_CHARS], f"/queue {item.id}", item.kind)
        for item in queue
    )
    text = "Queued; pick one to take it back." if queue else "Nothing is queued."
    return Reply(text, choices=choices, data=queue)
