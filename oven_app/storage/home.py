"""Where oven keeps its own files."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from oven_app.errors import ConfigError


def local_home(environ: Mapping[str, str] = os.environ, written: str = "") -> Path:
    """Blocks. For what runs without an app: an app has `config.home`."""
    written = written or environ.get("OVEN_HOME") or "~/.oven"
    if written.partition("/")[0] == "~":
        written = (environ.get("HOME") or "~") + written[1:]
    if (expanded := os.path.expanduser(written)).startswith("~"):
        raise ConfigError(f"There is no home folder to keep {written} in. Set HOME or OVEN_HOME.")
    return Path(os.path.realpath(expanded))


class BatchFolders(NamedTuple):
    running: Path  # the worktrees of tasks, and the repositories that they come from
    kept: Path


def batch_folders(environ: Mapping[str, str] = os.environ) -> BatchFolders:
    """Blocks."""
    cache = os.path.expanduser(environ.get("XDG_CACHE_HOME") or "~/.cache")
    top = Path(os.path.realpath(cache), "oven")
    return BatchFolders(top / "batch", top / "kept")
