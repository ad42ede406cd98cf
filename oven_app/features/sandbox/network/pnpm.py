"""Keeping pnpm on the user's store.

No hard link can cross the sandbox's mounts. pnpm would therefore choose another store, and empty
`node_modules` because that was made from the first. Told which store to use, it copies instead.
"""

import os
import re
from collections.abc import Mapping
from contextlib import suppress

from oven.host import disk

_RECORDED = re.compile(r"""^\s*"?storeDir"?: ["']?(/.*)/v(\d+)["']?,?\r?$""", re.MULTILINE)
_MAX_BYTES = 16 * 2**20


def store_variables(workspace: str, environ: Mapping[str, str]) -> dict[str, str]:
    """Names the store that `node_modules` was made from, or else the usual one. Blocks."""
    with suppress(OSError):
        record = disk.read(f"{workspace}/node_modules/.modules.yaml", 0, _MAX_BYTES)
        if found := _RECORDED.search(record.decode(errors="replace").replace("\0", "")):
            # Up to version 10 it read npm's variables, and npm warns of unknown ones.
            return {f"{'npm' if int(found[2]) <= 10 else 'pnpm'}_config_store_dir": found[1]}
    usual = f"{environ.get('PNPM_HOME') or environ.get('HOME', '') + '/.local/share/pnpm'}/store"
    return {"pnpm_config_store_dir": usual} if os.path.isdir(usual) else {}
