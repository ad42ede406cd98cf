"""Sparing the user the question about a shell command, or offering a rule for it."""

import posixpath

from oven import Mode
from oven.gate import RUN, Decision, Verdict
from oven_app.safety import programs
from oven_app.safety.parts import Part
from oven_app.safety.paths import is_within
from oven_app.safety.policy import is_builtin_bash
from oven_app.safety.rules import UNKNOWN
from oven_app.safety.shell import Word
from oven_app.safety.shell_call import ShellCall


async def approve(call: ShellCall, verdict: Verdict) -> Verdict:
    """The command would ask. It runs if each of its parts is allowed or plainly only reads."""
    if call.allows_all:
        return RUN
    if call.script.is_opaque:
        return verdict
    parts = [part for part in call.parts if not part.only_wraps]
    unmatched = [part for part in parts if not call.rules_allowing(part)]
    open_parts = [part for part in unmatched if not await _reads_only_workspace(call, part)]
    if call.context.arguments.get("unsandboxed") and unmatched == parts:
        open_parts = open_parts or parts  # leaving the sandbox takes a rule or a yes
    needs = {f"`{part}`": programs.rule_for(part) for part in open_parts}
    for sign, words in (("<", call.script.reads), (">", call.script.writes)):
        for word in words:
            needs |= await _rules_for_redirection(call, sign, word)
    if not needs:
        return RUN
    rules = dict.fromkeys(needs.values())
    offer = ", ".join(rules) if all(rules) and call.rights is not Mode.ASK else ""
    is_whole = len(call.parts) == 1 and len(open_parts) == len(needs)
    detail = "" if is_whole else f" Not yet allowed: {', '.join(list(needs)[:5])}."
    return Verdict(Decision.ASK, verdict.reason + detail, offer if len(rules) <= 5 else "")


async def _rules_for_redirection(call: ShellCall, sign: str, word: Word) -> dict[str, str]:
    if word.value == UNKNOWN or not call.expander.knows_all_folders:
        return {f"`{sign} …`": ""}
    writing, needs = sign == ">", {}
    tool = "file_write" if writing else "file_read"
    for _, path in await call.expander.paths(word):
        is_allowed = call.files.find(Decision.RUN, path, writing=writing) is not None
        if writing:
            is_allowed &= call.rights is not Mode.ASK
        if not is_allowed and (writing or not is_within(path, call.files.workspace)):
            needs[f"`{sign} {word.value}`"] = call.files.rule_for(tool, path)
    return needs


async def _reads_only_workspace(call: ShellCall, part: Part) -> bool:
    host, workspace = call.policy.host, call.files.workspace
    if not (is_builtin_bash(call.context.tool) and programs.only_reads(part)):
        return False
    if not call.expander.knows_all_folders:
        return False
    knows_secrets = host.is_local and call.policy.surveyor.is_complete and not call.files.holds_home
    if programs.searches_folders(part) and not knows_secrets:
        return False
    # Ordinary files can pass for a bare repository, whose settings git would then obey.
    if part.program == "git" and (
        await call.expander.folders() != [workspace] or await host.stat(f"{workspace}/HEAD")
    ):
        return False
    for word in programs.possible_paths(part):
        for written, path in await call.expander.paths(word):
            if word.is_glob and posixpath.basename(written).startswith("-"):
                return False  # a file's name would become an option
            is_open = is_within(path, workspace) or path == "/dev/null"
            is_open = is_open or bool(call.files.find(Decision.RUN, path, writing=False))
            # /proc/self is another folder for the command than for oven.
            if not is_open and (path.startswith(("/proc", "/dev")) or await host.stat(path)):
                return False
    return True
