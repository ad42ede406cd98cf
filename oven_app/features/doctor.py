"""`/doctor`: what every feature says about its set-up, without using the network."""

import os
import shutil
import sys

from oven_app import Doctor, ExtensionApi, Reply, Row
from oven_app.extensions.services import Catalog

MARKS = {"completed": "ok", "failed": "FAILED", "pending": "warning"}


def register(api: ExtensionApi) -> None:
    async def own_rows() -> list[Row]:
        home = existing = api.config.home
        while not await api.config.home_host.stat(str(existing)):
            existing = existing.parent
        if os.access(existing, os.W_OK | os.X_OK) and existing.is_dir():
            home_row = Row(f"Home: {home}", "completed")
        else:
            home_row = Row(
                f"Home: cannot write in {existing}. Fix that or set OVEN_HOME.", "failed"
            )
        rows = [Row(f"Python {sys.version.split()[0]} on {sys.platform}", "completed"), home_row]
        path = api.host.environ.get("PATH")
        if api.host.is_local and not any(shutil.which(name, path=path) for name in ("rg", "git")):
            rows.append(Row("Search: glob and grep fail. Install ripgrep or git.", "pending"))
        return rows

    async def examine(_: object) -> Reply:
        rows = await own_rows() + await api.service(Catalog).report("doctor")
        said = "\n".join(row.text for row in rows)
        rows += [Row(warning, "pending") for warning in api.state.warnings if warning not in said]
        lines = (
            f"{MARKS.get(row.status, ''):9}" + row.text.replace("\n", "\n" + " " * 9)
            for row in rows
        )
        return Reply("\n".join(lines), data=tuple(rows))

    api.add_command(Doctor, examine)
    api.add_slash_command("doctor", "Check the set-up, offline", examine)
