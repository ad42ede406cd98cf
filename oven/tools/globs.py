"""Glob patterns, with one meaning whichever program lists the files.

wcmatch takes about ten times as long to match a path, which a large workspace would feel.
"""

import re

from oven.errors import ToolError

_TOKEN = re.compile(r"(?<![^/{,])\*\*(?:/|(?![^,}]))|\[[!^]?\]?[^\]]*\]|\\.|\*+|.", re.DOTALL)
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "?": "[^/]"}


def compile_glob(pattern: str) -> re.Pattern[str]:
    """To `match` relative paths. As in ignore files, a pattern with no slash fits at any depth."""
    negated = pattern.startswith("!")
    glob = pattern.removeprefix("!") + ("**" if pattern.endswith("/") else "")
    parts, depth = ["" if "/" in glob else "(?:.*/)?"], 0
    for token in _TOKEN.findall(glob.removeprefix("./").removeprefix("/")):
        if token == "{" or (depth and token in ",}"):
            parts.append({"{": "(?:", ",": "|", "}": ")"}[token])
            depth += (token == "{") - (token == "}")
        elif token in _WILDCARDS or token[0] == "*":
            parts.append(_WILDCARDS.get(token, "[^/]*"))
        elif token[0] == "[" and len(token) > 2:
            excluded = token[1] in "!^"
            members = "-".join(map(re.escape, token[1 + excluded : -1].split("-")))
            parts.append(f"[^/{members}]" if excluded else f"[{members}]")
        else:
            parts.append(re.escape(token.removeprefix("\\") or token))
    expression = "".join(parts) + r"\Z"
    expression = expression.replace("(?:.*/)?[^/]*", ".*")  # the same, with less backtracking
    try:
        return re.compile(f"(?!{expression})" if negated else expression, re.DOTALL)
    except re.error:
        raise ToolError(f"{pattern!r} is not a valid glob. Check its brackets.") from None


def name_part(pattern: str) -> str:
    """A plain glob that the name of every matching file fits; empty if there is none."""
    name = pattern.rpartition("/")[2]
    plain = re.fullmatch(r"(?:[\w.*-]|\{[\w.-]+(?:,[\w.-]+)*\})+", name) and "**" not in name
    return name if plain and name != "*" and not pattern.startswith("!") else ""
