"""Mounting layers over their folders, in a mount namespace that ends with one command."""

from collections.abc import Sequence

from oven import ToolError
from oven_app.features.sandbox.bubblewrap.mounts import Mounts
from oven_app.features.sandbox.bubblewrap.namespaces import MOUNT_OVERLAY, Namespaces
from oven_app.features.sandbox.bubblewrap.views import system_program
from oven_app.features.sandbox.plan import Confine

# The command's own PATH is not searched, as this runs with the shared namespaces' rights.
_MOUNT_THEN_RUN = f"""mount=$1; shift
while [ "$1" != -- ]; do (cd "$1" && "$mount" {MOUNT_OVERLAY} real) || exit; shift; done
shift; exec "$@\""""


async def confine_on_layers(space: Namespaces, mounts: Mounts, layers: Sequence[str]) -> Confine:
    """bubblewrap starts after the overlays, so all that it hides or protects lies on top."""
    first = [system_program("unshare"), "--mount", "--", "/bin/sh", "-c", _MOUNT_THEN_RUN, "sh"]
    first += [system_program("mount"), *layers, "--"]
    code, output = await space.run(space.enter([*first, "true"]))
    if code:
        raise ToolError(
            "`baseline` cannot be used: it needs an overlay, which cannot be mounted here "
            f"({' '.join(output.split())[:200]}). Nothing ran. Go on without it."
        )
    return lambda argv, cwd: space.confine([*mounts.all_arguments, "--chdir", cwd], argv, first)
