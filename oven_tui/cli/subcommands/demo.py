"""Watch one prompt go through oven, with a scripted model and no key."""

import argparse
from typing import TYPE_CHECKING

from oven.lazy import lazy

if TYPE_CHECKING:
    from oven_tui import demo
else:
    demo = lazy("oven_tui.demo")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It has none."""


def run(options: argparse.Namespace) -> int:
    return demo.run_demo()
