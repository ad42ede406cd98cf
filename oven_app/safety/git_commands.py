"""What a git command plainly says that it will do."""

import re
from collections.abc import Iterator, Mapping

from oven_app.safety.git_settings import is_harmless
from oven_app.safety.parts import Part
from oven_app.safety.programs import changes_git_config, has_option, only_reads, operands
from oven_app.safety.rules import UNKNOWN
from oven_app.safety.shell import Word

RENAMED = "any branch that lives on under another name"
COMMITTING = ("commit", "merge", "rebase", "cherry-pick", "revert", "am", "pull", "commit-tree")
_WITH_VALUE = ("-m", "--message", "-F", "--file", "-C", "-c", "--author", "--date", "-X")
_UPKEEP = {
    **dict.fromkeys(("gc", "prune", "repack", "maintenance", "replace"), ()),
    "reflog": ("expire", "delete"),
    "lfs": ("prune",),
}
_SSH = re.compile(r"ssh://|[\w.@-]+:(?!//)")
_REMOTE_CHANGES = ("set-url", "remove", "rm", "rename")


def action_of(part: Part) -> tuple[str, list[str]]:
    """git's subcommand and its arguments; nothing for another program."""
    program, *words = part.canonical
    return (words[0], words[1:]) if program == "git" and words else ("", [])


def writes(part: Part) -> bool:
    action, arguments = action_of(part)
    return bool(action) and not only_reads(Part([], [*map(Word, ("git", action, *arguments))]))


def pushes(part: Part) -> bool:
    action, arguments = action_of(part)
    return action == "push" or (action in ("lfs", "subtree") and arguments[:1] == ["push"])


def fetches_over_ssh(part: Part, settings: Mapping[str, str]) -> bool:
    action, arguments = action_of(part)
    if action not in ("fetch", "pull", "clone", "ls-remote"):
        return False
    words = operands(arguments)
    named = [settings[key] for word in words if (key := f"remote.{word}.url") in settings]
    is_default = action != "clone" and not named and all(map(str.isdigit, words))
    urls = [settings.get("remote.origin.url", "")] if is_default else named
    # Among the words, `a:b` is more likely a pair of branches than a host and a path.
    return any(map(_SSH.match, [*urls, *(word for word in words if re.search("@|://", word))]))


def signs(part: Part, settings: Mapping[str, str]) -> bool:
    action, arguments = action_of(part)
    given = (value.partition("=") for value in part.values[1 : -len(arguments) - 1])
    settings = {**settings, **{key.lower(): value or "true" for key, _, value in given}}
    options = [
        re.sub(r"^(-\w*?)[mF].*", r"\1", argument, flags=re.DOTALL)
        for before, argument in zip(["", *arguments], arguments, strict=False)
        if before not in _WITH_VALUE and not re.fullmatch(r"-\w*m", before)
    ]

    def is_on(key: str) -> bool:
        return settings.get(key, "").lower() in ("true", "yes", "on", "1")

    if action == "tag":
        reads = has_option(options, "-l", "--list", "-d", "--delete", "-v", "-n", "--contains")
        if reads or not operands(arguments) or "--no-sign" in options:
            return False
        return is_on("tag.gpgsign") or has_option(options, "-s", "--sign", "-u", "--local-user")
    makes_none = ("--no-gpg-sign", "--abort", "--quit", "--dry-run", "--ff-only", "--no-commit")
    if action not in COMMITTING or not set(options).isdisjoint(makes_none):
        return False
    return is_on("commit.gpgsign") or has_option(options, "-S", "--gpg-sign")


def changes_guarded_settings(part: Part) -> bool:
    """Any but a harmless setting of the repository's own."""
    action, arguments = action_of(part)
    if action == "remote":
        return bool(arguments) and arguments[0] in _REMOTE_CHANGES
    if not changes_git_config(part):
        return False
    key, *values = [word for word in arguments if word not in ("--local", "--add", "set")]
    is_plain = len(values) == 1 and UNKNOWN not in values and not key.endswith(".url")
    return not (is_plain and is_harmless(key, values))


def does_upkeep(part: Part) -> bool:
    """Whether it deletes or rewrites stored history."""
    action, arguments = action_of(part)
    return action in _UPKEEP and (not _UPKEEP[action] or has_option(arguments, *_UPKEEP[action]))


def rewrites_working_tree(part: Part) -> bool:
    """All of it, not only the folder that it runs in."""
    action, arguments = action_of(part)
    if action in ("switch", "checkout"):
        only_branches = has_option(arguments, "-b", "-c") and len(operands(arguments)) == 1
        return not (only_branches or {"--", "."} & set(arguments))
    return action in ("merge", "rebase", "pull", "cherry-pick", "revert")


def revisions_compared(part: Part) -> Iterator[tuple[str, ...]]:
    """Arguments for `git diff` that may show what it would change in the working tree."""
    action, arguments = action_of(part)
    if not (rewrites_working_tree(part) or (action == "reset" and "--hard" in arguments)):
        return
    names = ["@{-1}"] if "-" in arguments else operands(arguments)[-2:]
    for name in ["@{upstream}"] if action == "pull" else names:
        if action in ("cherry-pick", "revert"):
            yield (name if ".." in name else f"{name}^!",)
        elif action in ("merge", "pull"):
            yield (f"HEAD...{name}",)
        else:
            yield "HEAD", name


def removes_checkout(part: Part) -> bool:
    """Whether it may take away the `.git` file of a worktree or submodule."""
    action, arguments = action_of(part)
    is_removal = arguments[:1] in (["remove"], ["move"], ["deinit"])
    return action in ("rm", "mv") or (action in ("worktree", "submodule") and is_removal)


def refs_given_up(part: Part) -> Iterator[str]:
    """The refs that it deletes or replaces. A name that ends in a slash covers all in it."""
    action, arguments = action_of(part)
    names = ["" if UNKNOWN in name else name for name in operands(arguments)]
    deletes = has_option(arguments, "-d", "-D", "--delete")
    if action == "branch" and has_option(arguments, "-m", "-M", "--move"):
        yield RENAMED
    elif action == "branch" and deletes:
        yield from (f"refs/{kind}/{name}" for name in names for kind in ("heads", "remotes"))
    elif action == "tag" and (deletes or has_option(arguments, "-f", "--force")):
        yield from (f"refs/tags/{name}" for name in names)
    elif action == "stash" and has_option(arguments[:1], "pop", "drop", "clear", "branch"):
        yield "refs/stash"
    elif action in ("fetch", "pull", "remote"):
        yield "refs/remotes/"
    elif action == "update-ref":
        yield from filter(None, names[:1])
    elif action == "worktree":
        yield "worktrees/"
