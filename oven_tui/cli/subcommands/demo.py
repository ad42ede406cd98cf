"""Watch one prompt go through oven, with a scripted model and no key."""

import argparse

from oven_tui import demo


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It has none."""


def run(options: argparse.Namespace) -> int:
    return demo.run_demo()
