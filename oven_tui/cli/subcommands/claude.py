"""Start Claude Code with a profile and the output filter."""

from functools import partial

from oven_tui.launchers import launcher
from oven_tui.launchers.table import CLAUDE

add_arguments = partial(launcher.add_arguments, CLAUDE)
run = partial(launcher.run, CLAUDE)
