"""A status item: the number of turns, saved with the session."""

from attrs import frozen

from oven_app import ExtensionApi, Record


@frozen
class TurnCount(Record):
    carried = True  # compaction keeps the latest
    turns: int


def register(api: ExtensionApi) -> None:
    def turns() -> int:
        saved = api.session.latest(TurnCount)
        return saved.turns if saved else 0

    def show(_cause: str = "") -> None:
        api.set_status(f"turns: {turns()}")

    def count(_result: object) -> None:
        api.session.append(TurnCount(turns() + 1))
        show()

    api.after_turn(count)
    api.on_history(show)  # a new or resumed session, or a reload
