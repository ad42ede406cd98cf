"""Styles and marks. Only the terminal's own palette is used, so any theme stays legible.

No meaning rests on colour alone: each state also has its own mark.
"""

QUIET = "dim"
STRONG = "bold"
ACCENT = "ansicyan"
MARKER = "ansicyan bold"
GOOD = "ansigreen"
BAD = "ansired"
CAUTION = "ansiyellow bold"
SPECIAL = "ansimagenta"
THOUGHT = "dim italic"
CODE = "ansicyan noreverse"  # differs from the accent, as wrapping keeps code in one piece
LINK = "underline"
CHANGED_WORDS = "reverse"

PROMPT = "› "
DOT = " · "
SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
