"""Whether deleting a local path loses something that a snapshot may not hold."""

import os

# A build makes these again, with no network.
REBUILT = frozenset(
    (
        *("build", "dist", "target", "coverage", "htmlcov", "__pycache__", ".next", ".cache"),
        *(".mypy_cache", ".pytest_cache", ".ruff_cache", ".hypothesis"),
    )
)
# Snapshots leave out ignored folders that hold more than this, and single files not much larger.
MAX_FILES = 1_000
MAX_BYTES = 16_000_000


def loss_in(path: str) -> str:
    """What would be lost, in a few words; empty if nothing. Blocks."""
    entries, size, waiting = 0, 0, [path]
    while waiting:
        path = waiting.pop()
        name = os.path.basename(path)
        if name == ".git":
            return "it holds a repository"
        if name in REBUILT or os.path.islink(path):
            continue
        try:
            if os.path.isdir(path):
                waiting += (os.path.join(path, name) for name in os.listdir(path))
            else:
                size += os.path.getsize(path)
        except OSError:
            continue
        if (entries := entries + 1) > MAX_FILES:
            return f"it holds over {MAX_FILES:,} files"
        if size > MAX_BYTES:
            return f"it holds over {MAX_BYTES // 10**6} MB"
    return ""
