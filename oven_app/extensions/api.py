"""What `register(api)` gets. Whatever is registered here goes away with its extension.

Functions may be plain or async. Plain ones run on the event loop, so they must be quick.
A reload calls `register` again with the same object, so it is safe to keep.
"""

from oven_app.extensions.access import Version
from oven_app.extensions.acting import Acting
from oven_app.extensions.adding import Adding
from oven_app.extensions.hooking import Hooking


class ExtensionApi(Adding, Hooking, Acting):
    """The one door to the runtime, for built-in features and users' extensions alike."""


class Lifecycle(ExtensionApi):
    """The loader's side of the door. Two versions stand side by side until one is retired."""

    def use(self, version: Version) -> None:
        self._version = version

    async def retire(self, version: Version) -> None:
        """Take back what a version registered and started."""
        closers = self.registry.on_close.owned_by(version)
        self.registry.drop(version)
        for scope in version.tasks:
            scope.cancel()
        for close in closers:
            await close()

    def show_only(self, shown: dict[str, object]) -> None:
        for field in ("status", "panels", "slices"):
            if shown.get(field) or self.name in getattr(self.state, field):
                self._show(field, shown.get(field))

    async def unload(self) -> None:
        """The extension's end."""
        await self.retire(self._version)
        for scope in self._lasting_tasks:
            scope.cancel()
        for close in self._version.last_hooks:
            await close()
        self.show_only({})
