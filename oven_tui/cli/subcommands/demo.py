"""Watch one prompt go through oven, with a scripted model and no key."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It has none."""


def run(options: argparse.Namespace) -> int:
    from oven_tui.demo import run_demo

    return run_demo()
