"""Stand-ins for the outside world, for tests of oven and of programs built on it."""

from oven.testing.memory import MemoryHost, Outcome
from oven.testing.scripted import ScriptedProvider, call

__all__ = ["MemoryHost", "Outcome", "ScriptedProvider", "call"]
