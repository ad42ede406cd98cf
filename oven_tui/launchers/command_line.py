"""The words that the vendor's program is started with."""

import json
import re
import shlex
import sys
from collections.abc import Sequence

from oven_app import ConfigError
from oven_tui.launchers import hook
from oven_tui.launchers.launches import Launch
from oven_tui.launchers.vendors import Vendor, Words

HOOK = [sys.executable, "-I", "-S", hook.__file__]
HOOK_TIMEOUT_SECONDS = 20

_ADVICE = {
    "profile": "Choose the model and effort with oven's --profile.",
    "hook": "Run {} itself to use it.",
    "permissions": "Change them in {} itself, or in its settings.",
}


def check_passed_on(vendor: Vendor, words: Sequence[str]) -> None:
    for word, following in zip(words, [*words[1:], ""], strict=False):
        if word == "--":
            return
        if not (given := re.match(rf"(--[^=]+|-[{vendor.switches}]*.)=?(.*)", word, re.DOTALL)):
            continue
        flag = given[1] if word.startswith("--") else f"-{given[1][-1]}"
        for what, pattern in vendor.refused.items():
            if re.match(pattern, f"{flag} {given[2] or following}"):
                advice = _ADVICE[what].format(vendor.title)
                raise ConfigError(f"{flag} would override the {what} of this launch. {advice}")


def has_hooks(launch: Launch) -> bool:
    return launch.filter != "off" or launch.subagents != "off"


def launch_flags(vendor: Vendor, launch: Launch) -> list[str]:
    return [
        *_filled(("--model", "{}"), launch.model),
        *_filled(vendor.effort_flags, launch.effort),
        *_filled(vendor.hook_flags, _hooks(vendor, launch) if has_hooks(launch) else ""),
        *(vendor.filter_flags if launch.filter == "filter" else ()),
    ]


def resuming(vendor: Vendor, session_id: str, words: list[str]) -> list[str]:
    if session_id:
        at = 1 if words and words[0] in vendor.before_resume else 0
        return [*words[:at], vendor.resume, session_id, *words[at:]]
    if words:  # one of them would be taken for the name of a session
        raise ConfigError(
            f"No session was seen in that launch, so you must pick it in {vendor.title}. "
            "Leave out the other words to open the picker."
        )
    return [vendor.resume]


def _filled(template: Words, value: str) -> list[str]:
    return [word.format(value) for word in template if value]


def _hooks(vendor: Vendor, launch: Launch) -> str:
    # Python exits with 2 if the script has gone, which both vendors take for a veto.
    command = f"{shlex.join(HOOK)} || true"
    group = {"hooks": [{"type": "command", "command": command, "timeout": HOOK_TIMEOUT_SECONDS}]}
    hooks: dict[str, object] = {"SessionStart": [group]}
    if launch.filter != "off":
        hooks["PostToolUse"] = [{"matcher": "Bash", **group}]
    return json.dumps(hooks, separators=(",", vendor.key_separator), ensure_ascii=False)
