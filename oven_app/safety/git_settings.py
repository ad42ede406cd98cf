"""Which of git's settings and hooks can make it run no program of a command's choosing."""

import re

# Not `HELPER::ADDRESS`, an unknown scheme, or a host that ssh would take for an option.
_URL = r"(?!-)(?!.*(::|://-|@-))((https?|ssh|git|file)://.*|(?!.*://).*)"
_REMOTE = r"[\w.][\w./-]*"
_WORD = r"[\w-]*"
_HARMLESS = {
    r"user\.(name|email)|branch\..+\.(merge|description)|remote\..+\.fetch": r"(?s).*",
    r"branch\..+\.(remote|pushremote)|remote\.pushdefault": _REMOTE,
    r"(remote|submodule)\..+\.url": _URL,
    r"submodule\.(.+\.)?active|remote\..+\.(tagopt|promisor|partialclonefilter)": r".*",
    r"init\.defaultbranch": _REMOTE,
    r"core\.(filemode|ignorecase|symlinks|precomposeunicode|autocrlf|eol|quotepath)": _WORD,
    r"core\.sparsecheckout(cone)?|index\.sparse|extensions\.worktreeconfig": _WORD,
    r"branch\..+\.rebase|pull\.(rebase|ff)|merge\.(ff|conflictstyle)|rerere\.enabled": _WORD,
    r"rebase\.auto(stash|squash)|push\.(default|autosetupremote)|(advice|color)\..+": _WORD,
    r"lfs\.(repositoryformatversion|.+\.(access|locksverify))|filter\.lfs\.required": _WORD,
    r"filter\.lfs\.(clean|smudge|process)": r"git-lfs (clean -- %f|smudge -- %f|filter-process)",
}
# These say what kind of repository it is. To change them later would damage it.
_AT_CREATION = (
    r"core\.(repositoryformatversion|bare|logallrefupdates)|(commit|tag)\.gpgsign"
    r"|extensions\.(objectformat|refstorage|relativeworktrees)|remote\..+\.mirror|gc\.auto"
)
_LFS_HOOK = re.compile(
    rb'#!/bin/sh\ncommand -v git-lfs >/dev/null 2>&1 \|\| \{ (echo|printf) >&2( "(\\n|[^"`$\\]'
    rb'|\\\n)*")+; exit 2; \}\ngit lfs (pre-push|post-(checkout|commit|merge)) "\$@"\n?'
)


def is_harmless(key: str, values: list[str], *, is_new_repository: bool = False) -> bool:
    if is_new_repository and re.fullmatch(_AT_CREATION, key):
        return True
    patterns = (value for name, value in _HARMLESS.items() if re.fullmatch(name, key, re.I))
    pattern = next(patterns, None)
    return pattern is not None and all(re.fullmatch(pattern, value) for value in values)


def is_lfs_hook(text: bytes | None) -> bool:
    """Git LFS installs these whenever it runs. Without them a push would leave its files out."""
    return bool(text and len(text) < 1_000 and _LFS_HOOK.fullmatch(text))
