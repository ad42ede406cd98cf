"""What to say about a word on the command line that is not quite right."""

import argparse
from collections.abc import Iterable, Sequence

from oven.libraries import difflib


def likely_meant(word: str, known: Iterable[str]) -> str:
    return " or ".join(difflib.get_close_matches(word.lower(), list(known), n=2, cutoff=0.8))


def refuse_unknown(parser: argparse.ArgumentParser, words: Sequence[str]) -> None:
    if words:
        word = words[0].partition("=")[0]
        meant = likely_meant(word, parser._option_string_actions)
        advice = f"Did you mean {meant}?" if meant else f"See `{parser.prog} --help`."
        parser.error(f"{word} is not known here. {advice}")
