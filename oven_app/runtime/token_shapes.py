"""Finding access tokens by their shape, in whole texts and at the end of a stream's piece."""

import re
from collections.abc import Callable, Iterator
from functools import cache

# The ways that each kind begins, and what follows.
_SHAPES = {
    "ghp_ gho_ ghu_ ghs_ ghr_ npm_": r"[A-Za-z0-9]{36,251}",
    "github_pat_": r"\w{82}",
    "glpat- glrt- gldt- glptt-": r"[\w-]{20,250}(?:\.\w{2}\.\w{9})?",
    "AKIA ASIA": r"[A-Z2-7]{16}",
    "AIza": r"[\w-]{35}",
    "GOCSPX-": r"[\w-]{28}",
    "xoxb- xoxp- xapp-1-": r"[A-Z0-9]{9,14}-[A-Za-z0-9-]{24,200}",
    "sk_live_ rk_live_": r"[A-Za-z0-9]{24,250}",
    "sk-ant- sk-proj- sk-svcacct- sk-or-v1-": r"[\w-]{60,250}",
    "sk-": r"[A-Za-z0-9]{20}T3BlbkFJ[A-Za-z0-9]{20}",
    "gsk_": r"[A-Za-z0-9]{52}",
    "hf_": r"[A-Za-z]{34}",
    "pypi-AgE": r"[\w-]{60,250}",
    "dop_v1_": r"[0-9a-f]{64}",
    "shpat_": r"[0-9a-f]{32}",
    "dckr_pat_": r"[\w-]{27,32}",
    "SG.": r"[\w-]{22}\.[\w-]{43}",
    "AGE-SECRET-KEY-1": r"[A-Z0-9]{58}",
}
# These are known only by what stands before them. Each has a text to look for first.
_LABELLED = (
    (
        ("ccess", "CCESS"),
        r"(?i:secret_?access_?key)[\"']?[ \t]*[=: ][ \t]*[\"']?([A-Za-z0-9/+]{40})(?![\w/+=])",
    ),
    (("_auth",), r"\b_auth(?:Token)?[ \t]*=[ \t]*[\"']?([A-Za-z0-9/+=-]{28,250})(?![\w.(])"),
    (("KEY-----\\n",), r"PRIVATE KEY-----\\n((?:[A-Za-z0-9/+=]{1,80}\\n){1,120})-----END"),
)
# Not inside a word, unless that ends in an escaped line break or a colour code.
_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nt])|(?<=[\d\[]m))"
_PLACEHOLDER = r"(?i)example|sample|dummy|fake|your|redacted|xxxxx|abcdef[gh]|123456|000000"
_LONGEST = 300
# Each token has a run of this many such characters, and most output has none.
_IN_WORD = bytes(bytes([n]).isalnum() or n in b"_-" for n in range(256))
_IN_BASE64 = bytes(_IN_WORD[n] or n in b"/+" for n in range(256))
_RUN = b"\1" * 20


def replace_tokens(text: str, replace: Callable[[str], str]) -> str:
    if _RUN not in (data := text.encode(errors="ignore")).translate(_IN_BASE64):
        return text

    def replaced(match: re.Match[str]) -> str:
        token = match[1]
        if re.search(_PLACEHOLDER, token) or len(set(token[-20:])) < 7:
            return match[0]
        return match[0].replace(token, replace(token))

    words = b" ".join(_long_words(data)).decode(errors="ignore")
    for start, rest in _rests().items():
        if start in words:
            text = _token(start, rest).sub(replaced, text)
    for signs, pattern in _LABELLED:
        if any(sign in text for sign in signs):
            text = re.sub(pattern, replaced, text)
    return text


def _long_words(data: bytes) -> Iterator[bytes]:
    """Each with the few characters before it, as a token may begin with a short part and a dot."""
    kinds, end = data.translate(_IN_WORD) + b"\0", 0
    while (start := kinds.find(_RUN, end)) >= 0:
        end = kinds.find(0, start)
        yield data[max(start - 3, 0) : end]


def tokens_in(text: str) -> list[str]:
    found: list[str] = []

    def keep(token: str) -> str:
        found.append(token)
        return token

    replace_tokens(text, keep)
    return found


def start_of_unfinished(text: str) -> int:
    """Where the text's last word starts, if it could grow into a token; else the text's length."""
    if not (text[-1:].isalnum() or text.endswith(("_", "-", "."))):
        return len(text)
    match = _unfinished().search(text, max(len(text) - _LONGEST, 0))
    return match.start() if match else len(text)


@cache
def _rests() -> dict[str, str]:
    return {start: rest for starts, rest in _SHAPES.items() for start in starts.split()}


@cache
def _token(start: str, rest: str) -> re.Pattern[str]:
    """It looks back only after its first letters, which the search can then skip to."""
    first = re.escape(start)
    return re.compile(rf"({first}(?<={_START}{first}){rest})(?![A-Za-z0-9])", re.ASCII)


@cache
def _unfinished() -> re.Pattern[str]:
    whole = "|".join(map(re.escape, _rests()))
    begun = "|".join({re.escape(start[:n]) for start in _rests() for n in range(1, len(start))})
    return re.compile(rf"{_START}(?:(?:{whole})[\w.-]*|{begun})\Z", re.ASCII)
