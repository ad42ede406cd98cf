"""Turns under cuts, stalls, rate limits, server errors and cancels, on each wire format."""

import itertools
import random
from collections import Counter
from unittest.mock import patch

import trio

from oven import AssistantMessage
from oven.events import Replied, Retrying, StepStarted, TextDelta
from oven.providers import client
from oven.providers.failures import FEW_RETRIES
from oven_app import Cancel, Cancelled, Completed, Failed, Prompt, TurnStarted, open_app
from tests.app.features.served import settings_for
from tests.servers import APIS, Call, Cut, Fail, ModelServer, Paced, Refuse, Say, Stall

from .report import Report
from .workload import marks_in

TURNS_PER_SESSION = 25
FAULT_RATE = 0.45
CANCEL_RATE = 0.25
MAX_TURN_SECONDS = 60


def run(folder, count, seed):
    report, seen = Report(), Counter()
    sessions = max(-(-count // TURNS_PER_SESSION), len(APIS))
    # The waits are the only thing that is not as in real use.
    with patch.object(client, "FIRST_BACKOFF", 0.002):
        for number in range(sessions):
            (workspace := folder / f"session{number}").mkdir()
            model = FlakyModel(random.Random(f"{seed}/{number}/model"), seen)
            with report.case(f"session {number}"), ModelServer(model) as server:
                settings = settings_for(
                    server, APIS[number % len(APIS)], cwd=workspace, idle_timeout=0.1
                )
                turns = len(range(number, count, sessions))
                rng = random.Random(f"{seed}/{number}")
                trio.run(_converse, server, model, settings, turns, rng, seen)
    report.figures |= dict(sorted(seen.items()))
    return report


class FlakyModel:
    """Every attempt has words of its own, so a piece of a failed one shows wherever it gets to."""

    def __init__(self, rng, seen):
        self.texts = {}  # by their mark
        self.is_flaky = True
        self._rng, self._seen = rng, seen
        self._numbers = itertools.count()

    def __call__(self, request):
        rng, mark = self._rng, f"m{next(self._numbers):05}x"
        text = self.texts[mark] = " ".join(f"{mark}-{n}é" for n in range(rng.randint(1, 8)))
        calls = [Call("tally", {"mark": f"{mark}/{n}"}) for n in range(rng.choice([0, 0, 1, 2]))]
        say = Say(
            text, calls, thinking=rng.choice(["", "Hmm, yes."]), delta_size=rng.randint(7, 30)
        )
        if not self.is_flaky or rng.random() > FAULT_RATE:
            return Paced(say, 0.001) if rng.random() < 0.3 else say
        after = rng.choice([0, 1, 2, 3, 5, 8, -3, -2, -1])
        soon = rng.choice([{}, {"retry-after": "0"}, {"retry-after-ms": "5"}])
        faults = {
            "cuts": Cut(say, rng.choice([None, after, after]), clean=rng.random() < 0.5),
            "stalls": Stall(say, rng.choice([None, after]), rng.choice([None, 0.02])),
            "429s": Refuse(429, headers=soon),
            "5xx": Refuse(rng.choice([500, 502, 503, 529]), headers=soon),
            "errors in mid-stream": Fail(say, after, rng.choice([429, 500, 529])),
        }
        kind = rng.choice(list(faults))
        self._seen[kind] += 1
        return faults[kind]


async def _converse(server, model, settings, turns, rng, seen):
    ran, replies = Counter(), []

    async def tally(mark: str) -> str:
        """Count a mark."""
        ran[mark] += 1
        await trio.sleep(0.002)
        return "Counted."

    options = {"tools": [tally], "mode": "auto", "context_window": 1_000_000, **settings}
    async with open_app(**options) as app, app.subscribe() as events:
        for _ in range(turns):
            cancel_at = rng.randrange(1, 15) if rng.random() < CANCEL_RATE else None
            with trio.fail_after(MAX_TURN_SECONDS):
                turn = await _take_turn(app, events, cancel_at)
            seen["turns"] += 1
            seen[f"turns {turn[-1].result.status}"] += 1
            replies += _check_turn(turn, model)
    model.is_flaky, options["idle_timeout"] = False, MAX_TURN_SECONDS
    asked = len(server.requests)
    async with open_app(continue_latest=True, **options) as app:
        assert (await app.prompt("And now?")).status == "completed"
    assert server.refusals == [], server.refusals
    # A format may merge neighbours, so the words are compared and not the messages.
    resumed = " ".join(server.requests[-1].assistant_texts).split()
    said = " ".join(reply.text for reply in replies).split()
    assert resumed[: len(said)] == said, "the history is not what the user saw"
    whole = [word for word in resumed if "-" in word]  # two cancels may cut a mark alike
    assert len(server.requests) > asked and len(set(whole)) == len(whole), "text is repeated"
    assert max(ran.values(), default=1) == 1, "a call ran twice"
    kept = set(marks_in(" ".join(resumed)))
    assert kept.issuperset(marks_in(" ".join(ran))), "a call of a failed attempt ran"


async def _take_turn(app, events, cancel_at):
    await app.send(Prompt("Go on."))
    turn = []
    async for event in events:
        turn.append(event)
        if isinstance(event, Completed | Cancelled | Failed):
            return turn
        if len(turn) == cancel_at:
            await app.send(Cancel())
    raise AssertionError("the app closed in mid-turn")


def _check_turn(events, model) -> list[AssistantMessage]:
    """Follows the events as a screen does. Returns the replies."""
    assert sum(isinstance(event, TurnStarted) for event in events) == 1
    shown, retries, replies = "", 0, []
    for event in events:
        match event:
            case StepStarted():
                shown, retries = "", 0
            case Retrying():
                shown, retries = "", retries + 1
            case TextDelta():
                shown += event.text
            case Replied(reply):
                assert reply.text == shown, f"showed {shown!r} but kept {reply.text!r}"
                whole = model.texts[marks_in(reply.text)[0]]
                is_right = whole.startswith(shown) if reply.stop == "cancelled" else whole == shown
                assert is_right, f"kept {shown!r} of {whole!r}"
                replies.append(reply)
            case Failed(result):
                assert retries >= FEW_RETRIES, f"gave up at once: {result.error}"
    return replies
