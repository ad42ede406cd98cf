"""Start Claude Code with a profile and the output filter."""

from functools import partial

from oven_tui.cli import launching
from oven_tui.launchers.vendors import CLAUDE

add_arguments = partial(launching.add_arguments, CLAUDE)
run = partial(launching.run, CLAUDE)
