"""Going through every place that holds a set-up, the weakest first."""

from pathlib import Path

from oven.host import Host
from oven_app.compat import rules
from oven_app.compat.places import Place, Values
from oven_app.config.borrowed import Borrowed
from oven_app.config.settings import Config

_READ = {"$schema", "permissions"}


async def read_all(
    host: Host, config: Config, homes: tuple[Path, ...], folders: list[Path], with_users: bool
) -> list[Borrowed]:
    found: list[Borrowed] = []
    claude, _, _ = homes
    places = [Place(config.home_host, claude, config.workspace, found, is_users=True)] * with_users
    for folder in folders:
        if not await _is_users(host, folder / ".claude", claude):
            places.append(Place(host, folder / ".claude", config.workspace, found, is_users=False))
    for place in places:
        for path, settings in (await _claudes_settings(place)).items():
            rules.read_permissions(place, path, settings)
            if others := sorted(settings.keys() - _READ):
                place.leave(path, ", ".join(f"`{key}`" for key in others))
    return found


async def _is_users(host: Host, folder: Path, users: Path) -> bool:
    """As when oven is started in the home folder."""
    return host.is_local and await host.resolve(str(folder)) == await host.resolve(str(users))


async def _claudes_settings(place: Place) -> dict[Path, Values]:
    paths = (place.folder / name for name in ("settings.json", "settings.local.json"))
    is_read = [True, not place.is_users or place.folder.parent == place.workspace]
    return {
        path: await place.settings(path, may_deny=True)
        for path, wanted in zip(paths, is_read, strict=True)
        if wanted
    }
