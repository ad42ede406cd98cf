"""What the model is told of the sandbox before it runs into it."""

import shutil
import sys
from functools import cache

from oven import Mode
from oven_app import ExtensionApi

CONFINED = (
    "Commands run in a sandbox: they write only in the workspace and a private /tmp. Secrets and "
    "the home folder, but for toolchains, are hidden. Each network host needs approval."
)
CONFINED_ON_MACOS = (
    "Commands run in a sandbox: they write only in the workspace and $TMPDIR, not /tmp. Secrets "
    "and the home folder, but for toolchains, are hidden. Each network host needs approval. Start "
    "a server as a job before the command that connects to it."
)
UNCONFINED = "There is no sandbox, so commands that do more than read may need approval."


def sentence(api: ExtensionApi, *, may_work: bool) -> str:
    """Without starting the sandbox, which would delay the first request."""
    if api.agent.rights is Mode.AUTO:
        return ""
    if may_work and api.host.is_local and sys.platform == "darwin":
        return CONFINED_ON_MACOS
    is_possible = may_work and api.host.is_local and sys.platform == "linux"
    return CONFINED if is_possible and _has_bwrap(api.host.environ.get("PATH")) else UNCONFINED


@cache
def _has_bwrap(path: str | None) -> bool:
    return shutil.which("bwrap", path=path) is not None
