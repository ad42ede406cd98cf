"""Wrapping a field between words. prompt_toolkit only wraps wherever a row is full."""

import re
from bisect import bisect_right

from prompt_toolkit.layout.processors import Processor, Transformation, TransformationInput
from prompt_toolkit.layout.utils import explode_text_fragments

from oven_tui.ui.render import theme
from oven_tui.ui.render.text import text_width

MAX_LINE_CHARS = 5_000


class WordWrap(Processor):
    """Shows tabs as spaces, and fills a row with spaces before a word that would be split."""

    def apply_transformation(self, line: TransformationInput) -> Transformation:
        text = "".join(fragment[1] for fragment in line.fragments)
        width = line.width - len(theme.PROMPT)
        if len(text) > MAX_LINE_CHARS or (text_width(text) < width and "\t" not in text):
            return Transformation(line.fragments)
        characters = explode_text_fragments(line.fragments)
        shown, places, column = [], [], 0
        for word in re.finditer(r"[^ \t]+|.", text):
            size = text_width(word[0].replace("\t", " "))
            if column + size > width >= size:
                shown += [("", " ")] * (width - column)
                column = 0
            for style, character, *_ in characters[word.start() : word.end()]:
                places.append(len(shown))
                shown.append((style, character.replace("\t", " ")))
            column = (column + size) % max(width, 1)
        places.append(len(shown))
        return Transformation(
            [*shown],
            source_to_display=lambda index: places[min(index, len(text))],
            display_to_source=lambda index: bisect_right(places, index) - 1,
        )
