"""What the terminal can do, told by its name. One that is not known gets only the bell."""

import os
from typing import NamedTuple

BELL = "\x07"
_OSC_9 = "\x1b]9;oven: {}\x07"  # the prefix keeps a leading digit from making it another command
_OSC_777 = "\x1b]777;notify;oven;{}\x07"
_OSC_99 = "\x1b]99;;oven: {}\x1b\\"


class Abilities(NamedTuple):
    notification: str = BELL  # with a place for the text
    has_links: bool = False
    opens_at_line: bool = False  # whether it reads a line's number from a file link's fragment


# By a part of TERM_PROGRAM or TERM, each with a variable that also shows through tmux.
_KNOWN = {
    "iterm": ("ITERM_SESSION_ID", Abilities(_OSC_9, True, True)),
    "kitty": ("KITTY_WINDOW_ID", Abilities(_OSC_99, True, True)),
    "wezterm": ("WEZTERM_PANE", Abilities(_OSC_777, True)),
    "ghostty": ("GHOSTTY_RESOURCES_DIR", Abilities(_OSC_777, True)),
    "foot": ("", Abilities(_OSC_777, True)),
    "vscode": ("", Abilities(has_links=True)),
    "alacritty": ("", Abilities(has_links=True)),
}
_SIGNS_OF_LINKS = ("VTE_VERSION", "WT_SESSION", "KONSOLE_VERSION", "ALACRITTY_WINDOW_ID")


def find_abilities() -> Abilities:
    variable = os.environ.get
    if variable("TMUX"):
        outer = next((known for sign, known in _KNOWN.values() if variable(sign)), None)
        return Abilities(_through_tmux(outer.notification) if outer else BELL)
    if variable("STY") or variable("ZELLIJ"):
        return Abilities()
    name = (variable("TERM_PROGRAM") or f"{variable('TERM')} {variable('LC_TERMINAL')}").lower()
    unknown = Abilities(has_links=any(map(variable, _SIGNS_OF_LINKS)))
    return next((known for part, (_, known) in _KNOWN.items() if part in name), unknown)


def _through_tmux(sequence: str) -> str:
    """tmux drops it unless `allow-passthrough` is on. The bell marks the window in any case."""
    doubled = sequence.replace("\x1b", "\x1b\x1b")
    return f"\x1bPtmux;{doubled}\x1b\\{BELL}"
