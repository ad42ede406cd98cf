"""The table `[keys]`: other keys for the composer's actions."""

import re

from oven.wording import suggest
from oven_app import ConfigError
from oven_app.config.settings import Config

DEFAULTS = {
    "send": "enter",
    "queue": "tab",
    "newline": "ctrl-j",
    "mode": "shift-tab",
    "background": "ctrl-b",
    "paste": "ctrl-v",
    "view": "ctrl-o",
    "history": "ctrl-r",
    "editor": "ctrl-g",
}
# Ctrl-C, D and Z keep their jobs. A terminal sends Ctrl-H, I and M as Backspace, Tab and Enter.
_KEY = r"ctrl-(?![cdzhim])[a-z]|ctrl-space|alt-[a-z0-9]|f[1-9]|f1[0-2]|enter|tab|shift-tab"
_KNOWN = (
    "Use enter, tab, shift-tab, f1 to f12, ctrl-space, alt- with a letter or digit, "
    "or ctrl- with a letter other than c, d, h, i, m and z."
)


def moved_keys(config: Config, table: dict[str, str | list[str]]) -> dict[str, list[str]]:
    """By each default key that is replaced, the keys that do its job."""

    def refusal(action: str, problem: str) -> ConfigError:
        return ConfigError(f"In {config.source_of(f'keys.{action}')}, under [keys]: {problem}")

    named = {action.lower() for action in table}
    taken = {key: action for action, key in DEFAULTS.items() if action not in named}
    moved: dict[str, list[str]] = {}
    for action, value in table.items():
        if not (default := DEFAULTS.get(action.lower())):
            advice = suggest(action, DEFAULTS) or f" There are {', '.join(DEFAULTS)}."
            raise refusal(action, f"`{action}` is not an action.{advice}")
        written = [value] if isinstance(value, str) else value
        moved[default] = list(
            dict.fromkeys(re.sub(r"\s*\+\s*", "-", key.strip().lower()) for key in written)
        )
        for key in moved[default]:
            if not re.fullmatch(_KEY, key):
                raise refusal(action, f"{key!r} cannot be bound. {_KNOWN}")
            if (other := taken.setdefault(key, action)) != action:
                raise refusal(action, f"{key} is also the key of `{other}`. Give that another.")
    if moved.get(DEFAULTS["send"]) == []:
        raise refusal("send", "`send` needs a key.")
    return moved
