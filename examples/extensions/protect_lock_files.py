"""A guard: the file tools may not change a lock file."""

from pathlib import PurePath

from oven.gate import Decision, Verdict
from oven_app import Capability, ExtensionApi, ToolContext

LOCK_FILES = {"uv.lock", "poetry.lock", "package-lock.json", "Cargo.lock"}


def guard(context: ToolContext, verdict: Verdict) -> Verdict:
    writes = context.tool.capability is Capability.WRITE
    if writes and context.path and PurePath(context.path).name in LOCK_FILES:
        return Verdict(Decision.DENY, "A lock file is generated. Run the package manager instead.")
    return verdict


def register(api: ExtensionApi) -> None:
    api.judge(guard)
