"""Where oven keeps its own files."""

import os
from collections.abc import Mapping
from pathlib import Path


def written_home(environ: Mapping[str, str]) -> str:
    return environ.get("OVEN_HOME") or "~/.oven"


def local_home() -> Path:
    """For what runs without an app. An app has `config.home`."""
    return Path(written_home(os.environ)).expanduser().resolve()
