"""Start Codex with a profile and the output filter."""

from functools import partial

from oven_tui.cli import launching
from oven_tui.launchers.vendors import CODEX

add_arguments = partial(launching.add_arguments, CODEX)
run = partial(launching.run, CODEX)
