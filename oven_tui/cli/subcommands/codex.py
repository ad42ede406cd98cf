"""Start Codex with a profile and the output filter."""

from functools import partial

from oven_tui.vendors import launcher
from oven_tui.vendors.table import CODEX

add_arguments = partial(launcher.add_arguments, CODEX)
run = partial(launcher.run, CODEX)
