"""A long text is read in gulps, and nothing else is delayed."""

from types import SimpleNamespace

import pytest

from oven.messages import Stop, Text, ToolCall
from oven.providers.pacing import PAUSE_SECONDS, Pace
from oven.providers.reply import Draft


def delays(pieces, gap, kind=Text, stop=None):
    """How long after its arrival each piece is read."""
    pace, now, late = Pace(SimpleNamespace(drafts=[Draft(kind)], stop=stop)), 0, []
    for number in range(pieces):
        now = max(now, number * gap)
        late.append(now - number * gap)
        now += pace.pause(now)
    return late


def test_a_fast_text_is_read_in_gulps_and_never_falls_behind():
    late = delays(1_000, gap=0.004)
    assert max(late) <= PAUSE_SECONDS
    assert late.count(0) < 250


@pytest.mark.parametrize(
    "reply",
    [
        {"pieces": 25, "gap": 0.004},
        {"pieces": 1_000, "gap": 0.0001},
        {"pieces": 1_000, "gap": 0.02},
        {"pieces": 1_000, "gap": 0.004, "kind": ToolCall},
        {"pieces": 1_000, "gap": 0.004, "stop": Stop.DONE},
    ],
)
def test_short_flooding_and_slow_replies_calls_and_endings_do_not_wait(reply):
    assert not any(delays(**reply))
