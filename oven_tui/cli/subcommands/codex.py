"""Start Codex with a profile and the output filter."""

from functools import partial

from oven_tui.launchers import launcher
from oven_tui.launchers.table import CODEX

add_arguments = partial(launcher.add_arguments, CODEX)
run = partial(launcher.run, CODEX)
