"""What other agents call oven's tools and their arguments. Models bring these habits along.

The foreign names are in lower case, without underscores.
"""

import json
import re
import shlex
from collections.abc import Container
from typing import Any, NamedTuple


def _table(**names: str) -> dict[str, frozenset[str]]:
    return {ours: frozenset(theirs.split()) for ours, theirs in names.items()}


class ForeignTool(NamedTuple):
    ours: str
    is_whole: bool  # it does all that ours does, so a rule that allows it may allow ours
    is_callable: bool  # a model's call of it can be run as a call of ours


def _tools(*, is_whole: bool, is_callable: bool, **names: str) -> dict[str, ForeignTool]:
    return {
        name: ForeignTool(ours, is_whole, is_callable)
        for ours, theirs in names.items()
        for name in theirs.split()
    }


FOREIGN_TOOLS = {
    **_tools(
        is_whole=True,
        is_callable=True,
        file_read="read",
        file_write="write",
        file_edit="edit",
        web_fetch="webfetch",
        web_search="websearch",
        task="agent",
        todo_write="todowrite",
        skill_read="skill",
    ),
    **_tools(
        is_whole=False,
        is_callable=True,
        bash="shell shellcommand execcommand executebash executecommand runcommand "
        "runshellcommand runterminalcmd terminal",
        file_read="readfile view viewfile",
        file_write="writefile writetofile createfile",
        file_edit="editfile multiedit replace strreplace searchreplace",
        grep="grepsearch searchfilecontent",
        web_fetch="fetch",
    ),
    **_tools(
        is_whole=False,
        is_callable=False,
        file_read="notebookread",
        file_edit="notebookedit",
        glob="ls",
        job="bashoutput killshell",
    ),
}
ARGUMENT_NAMES = _table(
    path="filepath filename file absolutepath targetfile dirpath directory",
    command="cmd",
    workdir="cwd dirpath directory workingdir workingdirectory",
    background="runinbackground isbackground",
    unsandboxed="dangerouslydisablesandbox",
    content="contents filetext",
    old_string="oldstr oldtext",
    new_string="newstr newtext",
    offset="startline",
    glob="include",
    context="-c",
    role="subagenttype",
    name="skill",
)
# They explain a call to a person, or ask for what oven does anyway.
IDLE_ARGUMENTS = _table(
    bash="description explanation justification",
    file_read="description explanation",
    file_write="description explanation",
    file_edit="description explanation instruction",
    glob="description explanation",
    grep="description explanation -n",
    web_fetch="prompt",
    todo_write="activeform id priority",
)

_HOLDS_JSON = r"(?i)(\.(\w*json\w*|ipynb|ya?ml|webmanifest)|(^|/)\.(babel|eslint|prettier|swc)rc)$"


def translate_values(
    name: str, written_name: str, arguments: dict[str, Any], known: Container[str]
) -> dict[str, Any]:
    """For arguments that differ from oven's in more than their names."""

    def instead(theirs: str, ours: str, value: object) -> dict[str, Any]:
        if theirs in known or ours not in known:
            return arguments
        return {key: each for key, each in arguments.items() if key != theirs} | {ours: value}

    match name, arguments:
        case "bash", {"command": [_, *_] as words} if all(isinstance(w, str) for w in words):
            # Rules can read a script, but not one that is quoted for another shell.
            is_script = len(words) == 3 and words[0] == "bash" and words[1] in ("-c", "-lc")
            if is_script or not any(re.search(r"\s", words[0]) or w in ("&&", "|") for w in words):
                arguments = arguments | {"command": words[2] if is_script else shlex.join(words)}
        case "file_write", {"path": str(path), "content": dict() | list() as content}:
            if re.search(_HOLDS_JSON, path):
                text = json.dumps(content, indent=2, ensure_ascii=False)
                arguments = arguments | {"content": f"{text}\n"}
        case "file_read", {"end_line": int(last)} if "limit" not in arguments:
            if type(first := arguments.get("offset", 1)) is int and 0 < first <= last:
                arguments = instead("end_line", "limit", last - first + 1)
        case "grep", {"-i": bool(folds), "pattern": str(pattern)}:
            arguments = instead("-i", "pattern", f"(?i){pattern}" if folds else pattern)
    match name, arguments:
        case "bash", {"timeout_ms": int(ms)} if "timeout" not in arguments:
            return instead("timeout_ms", "timeout", ms / 1000)
        case "bash", {"timeout": int(ms)} if written_name == "Bash" and ms >= 1000:
            return arguments | {"timeout": ms / 1000}  # Claude Code's counts milliseconds
        case "grep", {"output_mode": "content" | "files_with_matches" as mode}:
            return instead("output_mode", "files_only", mode != "content")
    return arguments
