"""The order of hooks. Each class lists the stages of one kind, first to last, with the reasons.

Within a stage, hooks run by their `order`, and then as their owners were loaded: the core, the
features, the extensions.
"""

from enum import Enum
from functools import cache


class Stage(Enum):
    @property
    @cache
    def rank(self) -> int:
        """Negative before the stage `DEFAULT`, positive after it."""
        names = list(type(self).__members__)
        return names.index(self.name) - names.index("DEFAULT")


class OnInput(Stage):
    DEFAULT = "Attaching files, and rewriting or taking the input."
    CHECK = "The size and the schema are checked once nothing more is added."
    MASK = "Secrets are masked in attachments too."
    RECORD = "The history of prompts holds only masked text."


class BeforeRequest(Stage):
    RECORD = "The limits are in the session before one of them can end the turn."
    STEER = "Steering joins first, as it breaks a loop and counts in the size."
    FIT = "The tools are fitted to the window before they are counted or recorded."
    REVIEW = "The last step is looked at before compaction hides it."
    COMPACT = "Notes that are added later survive it."
    LIMIT = "Compaction takes a step and costs money too."
    DEFAULT = "Notes for the model."


class OnProviderError(Stage):
    MASK = "Servers quote the key that they refuse, and the first hook to mend ends the chain."
    REPAIR = "A stand-in that is on trial is taken out, so that compaction sees the real history."
    DEFAULT = "Mending, such as compaction after an overflow."


class AfterReply(Stage):
    PRICE = "Every later hook sees the cost."
    DEFAULT = "Looking at the reply, or changing it."
    COUNT = "The budget counts the cost that is saved, whoever set it."


class Judge(Stage):
    ALLOW = "What is confined or harmless needs no question, unless a later stage objects."
    UNDO = "What could not be undone asks, even if it is confined."
    RULES = "The user's rules overrule both."
    DEFAULT = "Extensions' guards see oven's own verdict."
    UNMASK = "No guard sees the key behind a mask."


class WrapCall(Stage):
    CHECK = "What a step broke is added last, so that it is no part of a stored output."
    FILTER = "Outside the masking, so that no secret is stored with an original."
    MASK = "Outside every wrapper that can add to a result."
    DEFAULT = "Acting before and after a call."
    CONFINE = "Innermost, so that it confines the call as other wrappers left it."


class BeforeFinish(Stage):
    DEFAULT = "Asking for another step."
    ACCEPT = "The answer is held to its schema only when it is the last."


class AfterTurn(Stage):
    DEFAULT = "Tidying and reporting."
    COMPACT = "It is slow and can be cancelled, and needs the history tidied."


class OnHistory(Stage):
    MODEL = "The session's model is chosen before anything asks for its price or window."
    DEFAULT = "Rebuilding state from the session's records."


class Section(Stage):
    """Of the system prompt."""

    ROLE = "What oven is comes first."
    DEFAULT = "Extensions' fragments."
    PROJECT = "Instructions, memories and skills differ between projects."
    SESSION = "What varies most comes last, so that sessions share the longest cached prefix."


class Precedence(Stage):
    """Among slash commands of one name, the last wins."""

    PROJECT_SKILL = "A project's skill gives way to its command file of that name."
    PROJECT_FILE = "A cloned repository must not replace /review or the user's own commands."
    TEMPLATE = "The user, and files that they trust, may replace the built-in prompts."
    SKILL = "A skill gives way to a command file of its name."
    FILE = "No file replaces /undo or /permissions."
    DEFAULT = "Commands made in code."
