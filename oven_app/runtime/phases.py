"""What the app can be doing. A move that is not in the table is a bug."""

from enum import StrEnum

from oven_app.state import Phase


class Trigger(StrEnum):
    PROMPT = "prompt"
    COMMAND = "command"
    CANCEL = "cancel"
    TURN_ENDED = "turn ended"
    DONE = "done"
    SHUTDOWN = "shutdown"


_BUSY = {Trigger.CANCEL: Phase.CANCELLING, Trigger.SHUTDOWN: Phase.CLOSING}

TRANSITIONS: dict[Phase, dict[Trigger, Phase]] = {
    Phase.IDLE: {
        Trigger.PROMPT: Phase.TURN,
        Trigger.COMMAND: Phase.TASK,
        Trigger.SHUTDOWN: Phase.CLOSED,
    },
    Phase.TURN: {Trigger.TURN_ENDED: Phase.SETTLING, **_BUSY},
    Phase.SETTLING: {Trigger.DONE: Phase.IDLE, **_BUSY},
    Phase.TASK: {Trigger.DONE: Phase.IDLE, **_BUSY},
    Phase.CANCELLING: {
        Trigger.TURN_ENDED: Phase.SETTLING,
        Trigger.DONE: Phase.IDLE,
        Trigger.SHUTDOWN: Phase.CLOSING,
    },
    Phase.CLOSING: {Trigger.TURN_ENDED: Phase.CLOSED, Trigger.DONE: Phase.CLOSED},
    Phase.CLOSED: {},
}
