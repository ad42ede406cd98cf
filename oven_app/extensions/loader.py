"""Letting every feature and extension register, when the app opens and at each reload."""

import logging
import traceback
from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import trio

from oven.errors import explain, root_cause
from oven.frozen import frozen
from oven.host import Host
from oven.host.thread_batch import run_batched
from oven.lazy import lazy
from oven.values import remember_classes
from oven.wording import suggest
from oven_app.config.settings import Config
from oven_app.errors import ConfigError
from oven_app.extensions import sources
from oven_app.extensions.api import ExtensionApi
from oven_app.extensions.containment import FAULTS
from oven_app.extensions.importing import Code, load_code
from oven_app.extensions.owner import Owner, Registration
from oven_app.extensions.services import Catalog
from oven_app.extensions.sources import Given, Register, Source
from oven_app.runtime.parts import Runtime
from oven_app.runtime.registry import resolved

if TYPE_CHECKING:
    from oven_app.extensions import guards
else:
    guards = lazy("oven_app.extensions.guards")

log = logging.getLogger(__name__)

_OWN = ("core", "built-in")

_FEATURES_NOW_IN_THE_CORE = ("prefix", "help")  # of 0.1.0, and under other names now


@frozen
class LoaderSettings:
    disabled: tuple[str, ...] = ()  # features and extensions to switch off, by name


class Extension(NamedTuple):
    """What became of a source. One that is "kept" failed to reload and runs as it was."""

    source: Source
    status: Literal["loaded", "kept", "failed", "disabled", "shadowed"]
    problem: str = ""
    is_new: bool = False  # whether its code differs from what ran before
    api: ExtensionApi | None = None
    owner: Owner | None = None
    registration: Registration | None = None
    code: Code | None = None


class Loader:
    def __init__(
        self,
        runtime: Runtime,
        given: Sequence[Given],
        read_config: Callable[[], Awaitable[Config]],
    ) -> None:
        self.found: list[Extension] = []
        self.core: dict[str, Register] = {}  # loaded first, and never switched off
        self._runtime = runtime
        self._given = given
        self._read_config = read_config
        runtime.registry.services.add(self, Catalog(runtime.registry, runtime.masker))

    async def load(self, earlier: Config | None = None) -> None:
        """All or nothing where a setting or a guard is at fault; else each extension for itself.

        The old versions go only once the new ones are in, so that no call meets fewer guards.
        """
        before, staged = self.found, list[Extension]()
        running = {old.source: old for old in before if old.api}
        restore_classes = remember_classes()
        try:
            for source, skipped in await self._plan():
                old = running.pop(source, None) if not skipped else None
                staged.append(skipped or await self._stage(source, old, staged))
            if earlier and any(extension.status == "kept" for extension in staged):
                self._runtime.config.kinds.update(earlier.kinds)  # it reads none of its keys again
            unclaimed = self._runtime.config.check_unclaimed()
        except BaseException:
            restore_classes()
            await self._switch(staged, before)
            raise
        await self._switch(before, staged)
        problems = [extension.problem for extension in staged if extension.problem]
        for warning in (*self._runtime.config.warnings, *unclaimed, *problems):
            self._runtime.warn(warning)

    async def reload(self) -> None:
        """Only from an exclusive handler. If the settings are wrong, everything stays."""
        runtime = self._runtime
        config, warnings = runtime.config, runtime.state.value.warnings
        runtime.config = await self._read_config()
        runtime.update_state(warnings=())
        try:
            await self.load(config)
        except BaseException:
            runtime.config = config
            runtime.update_state(warnings=warnings)
            raise
        with trio.CancelScope(shield=True):
            if any(extension.is_new for extension in self.found):
                await runtime.session.reread()
            await runtime.history_changed("reload")

    async def unload(self) -> None:
        await self._switch(self.found, [])

    def describe(self, extension: Extension) -> dict[str, Any]:
        source, registry, owner = extension.source, self._runtime.registry, extension.registration
        tools = registry.tools.owned_by(owner) + registry.deferred_tools.owned_by(owner)
        return {
            "name": source.name,
            "origin": source.origin,
            "place": source.place,
            "status": extension.status,
            "problem": extension.problem,
            "tools": list(dict.fromkeys(tool.name for tool in tools)),  # one may be both
            "slash_commands": [each.name for each in registry.slash_commands.owned_by(owner)],
        }

    async def _plan(self) -> list[tuple[Source, Extension | None]]:
        """In the order of loading, which lets the more specific replace the others' tools."""
        config = self._runtime.config
        given = await sources.given_sources(config.home_host, self._given)
        others: list[Source] = []
        if not config.is_blank:
            others += await sources.from_folders(self._runtime.host, config)
            others += await run_batched(sources.installed)
        winners = {source.name: source for source in reversed(given + others) if source.place}
        weakest_first = ("installed", "user", "project")
        others.sort(key=lambda source: weakest_first.index(source.origin))
        core = [Source(name, "core", "", register) for name, register in self.core.items()]
        every = list(dict.fromkeys(core + sources.built_in(blank=config.is_blank) + others + given))

        disabled = {name.lower() for name in config.read(LoaderSettings).disabled}
        names = {source.name.lower() for source in every if source.origin != "core"}
        for name in sorted(disabled - names):
            missing = f"is not there.{suggest(name, names)}"
            is_core = name in self.core or name in _FEATURES_NOW_IN_THE_CORE
            problem = "cannot be switched off." if is_core else missing
            self._runtime.warn(f"`disabled` names {name}, which {problem}")

        def skipped(source: Source) -> Extension | None:
            if source.name.lower() in disabled and source.origin != "core":
                return Extension(source, "disabled")
            competes = source.origin not in ("built-in", "given") and source.place
            is_shadowed = competes and winners[source.name] != source
            return Extension(source, "shadowed") if is_shadowed else None

        plan = [(source, skipped(source)) for source in every]
        for source, left in plan:
            winner = winners[source.name].place if left and left.status == "shadowed" else ""
            is_replaced = winner not in ("", source.place)
            if is_replaced and await guards.is_guard(self._host_of(source), source):
                self._runtime.warn(
                    f"The guard {source.place} is off, as {winner} has its name. "
                    "Rename one of them to have both."
                )
        return plan

    def _host_of(self, source: Source) -> Host:
        """A project's code is read in the same way as when its trust was checked."""
        return self._runtime.host if source.origin == "project" else self._runtime.config.home_host

    async def _stage(
        self, source: Source, old: Extension | None, staged: list[Extension]
    ) -> Extension:
        owner = (old and old.owner) or Owner(self._free_name(source, staged), self._runtime)
        api, registration = (old and old.api) or ExtensionApi(owner), Registration()
        new = Extension(source, "loaded", api=api, owner=owner, registration=registration)
        # oven's own code is never loaded anew, so it takes no tag from another class.
        restore_classes = None if source.origin in _OWN else remember_classes()
        host = self._host_of(source)
        try:
            code = await load_code(host, source, old.code if old else None)
            new = new._replace(code=code, is_new=not old or code is not old.code)
            owner.current = registration
            await resolved(code.register(api))
        except BaseException as error:
            if restore_classes:
                restore_classes()
            with trio.CancelScope(shield=True):
                await _retire(new, old, rejected=True)
            is_fatal = isinstance(error, ConfigError) or source.origin == "core"
            if is_fatal or not isinstance(error, FAULTS):
                raise
            log.exception("%s did not load", api.name)
            problem = f"The extension {api.name} did not load: {_describe(error, source)}"
            if old:
                problem += " Its working version stays."
                return old._replace(status="kept", problem=problem, is_new=False)
            if source.origin == "given":
                raise ConfigError(f"{problem} Mend it, or start without it.") from error
            if source.origin == "built-in" or await guards.is_guard(host, source):
                advice = f'Mend it, or go without it by `disabled = ["{source.name}"]`.'
                raise ConfigError(f"{problem} It may be a guard. {advice}") from error
            return Extension(source, "failed", problem)
        return new

    def _free_name(self, source: Source, staged: list[Extension]) -> str:
        """Status items go by name, and a file may be called like a feature, a function anything."""
        if source.origin in _OWN:
            return source.name
        others = [*staged, *(old for old in self.found if old.source.origin == "built-in")]
        taken = {other.api.name for other in others if other.api}
        names = (source.name, *(f"{source.name}-{n}" for n in range(2, len(taken) + 2)))
        return next(name for name in names if name not in taken)

    async def _switch(self, leaving: list[Extension], staying: list[Extension]) -> None:
        is_rollback = staying is self.found
        heirs = {extension.source: extension for extension in staying if extension.api}
        self.found = staying
        if staying:
            self._runtime.registry.rank([extension.registration for extension in staying])
        with trio.CancelScope(shield=True):
            for extension in reversed(leaving):
                await _retire(extension, heirs.get(extension.source), rejected=is_rollback)


async def _retire(leaving: Extension, heir: Extension | None, *, rejected: bool) -> None:
    """The caller shields it."""
    owner, registration, code = leaving.owner, leaving.registration, leaving.code
    if not owner or not registration or (heir and heir.registration is registration):
        return
    if heir and heir.registration:
        # The same code may show things from state that outlives it, and not show them again.
        still_shown = {} if heir.is_new or rejected else registration.shown
        shown = still_shown | heir.registration.shown
        owner.current = heir.registration
        await owner.retire(registration)
        owner.show_only(shown)
    else:
        await owner.unload()
    if code and code is not (heir and heir.code):
        code.release()


def _describe(error: BaseException, source: Source) -> str:
    """The error, and the last line of the extension's own files that it passed."""
    frames = traceback.extract_tb(root_cause(error).__traceback__)
    own = [frame for frame in frames if source.place and frame.filename.startswith(source.place)]
    where = f" ({own[-1].filename}:{own[-1].lineno})" if own else ""
    return f"{explain(error).rstrip('.')}{where}."
