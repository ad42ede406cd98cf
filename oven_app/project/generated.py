"""The names of folders that tools fill, grouped by what losing or skipping one costs."""

# Rewritten on every run, so a change in one is worth no mention.
TOOL_CACHES = frozenset(("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"))
# Other people's code.
DEPENDENCIES = frozenset(("node_modules", "site-packages", "vendor"))
_LARGE = frozenset(("node_modules", ".venv", ".tox", ".gradle", ".next", ".cache"))
# Never written by hand, so they are not searched for the user's secrets.
GENERATED = _LARGE | TOOL_CACHES | {"site-packages", ".nox", ".hypothesis"}
_BUILD_OUTPUT = frozenset(("build", "dist", "target", "coverage", "htmlcov"))
# A build makes these again, with no network.
REBUILT = TOOL_CACHES | _BUILD_OUTPUT | {".next", ".cache", ".hypothesis"}
# Undo leaves out a large one of these, if more than its name says that a tool made it.
MAYBE_GENERATED = GENERATED | REBUILT | {"venv"}


def is_generated(path: str, workspace: str) -> bool:
    """Whether it is in a folder that nobody writes by hand."""
    return not GENERATED.isdisjoint(path.removeprefix(f"{workspace}/").split("/"))
