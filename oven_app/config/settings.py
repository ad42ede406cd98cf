"""Settings from keywords, variables, the project and the user, in that order of precedence."""

import re
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from attrs import Attribute

from oven.errors import explain
from oven.host import Host, LocalHost
from oven.host.thread_batch import run_batched
from oven.libraries import tomllib
from oven.schema import InvalidValue, fields_of, parse_fields
from oven.wording import suggest
from oven_app.config import restrictions, trust
from oven_app.config.borrowed import Borrowed
from oven_app.config.moved_projects import follow_move
from oven_app.errors import ConfigError
from oven_app.project.repository import main_checkout
from oven_app.storage.files import read_small_text
from oven_app.storage.home import local_home

T = TypeVar("T")

OPTIONS = "the options"
USER_FILE = "config.toml"
_FROM_VARIABLES = ("model", "api", "api_key", "base_url", "context_window", "idle_timeout")
# In the user's file these are meant for the coding agent, not for a program's own.
_NOT_FOR_BLANK_AGENTS = ("allow", "ask", "deny", "mode", "disabled", "system")
_ON_ANOTHER_HOST = (
    "The workspace is on another host, so there is no sandbox, undo covers only the conversation, "
    "`oven attach` is off, memory is off unless `memory = true`, and the project cannot be trusted."
)


# Reads other programs' files: the project's and, if the last argument is true, the user's.
Borrow = Callable[[Host, "Config", bool], Awaitable[list[Borrowed]]]


class Layer(NamedTuple):
    source: str  # a file, a variable or `OPTIONS`
    values: dict[str, Any]


class Config:
    """The layers as they were read. Each feature reads its own keys from them."""

    def __init__(self, home_host: Host, home: Path, workspace: Path, layers: list[Layer]) -> None:
        self.home_host = home_host  # this machine: for `home`, and for oven's own variables
        self.home = home
        self.workspace = workspace  # on the tools' host, which may be another
        self.layers = layers  # the weakest first
        self.warnings: list[str] = []
        self.ignores_project = False  # all of it: also its instructions, skills and commands
        self.is_blank = False  # `builtins=False`: nothing of coding, or of the user's set-up for it
        self.project_is_trusted = False
        self.trusted_items: set[str] = set()  # by name, such as a command's path in the project
        self.borrow: Borrow | None = None
        self.all_borrowed: list[Borrowed] = []  # the weakest first, and trusted or not
        self.untrusted = Layer("", {})  # the project's settings that take no effect
        # Rules and memories are saved for this: in a worktree, that folder of the main checkout.
        self.shared_folder = workspace
        self.trust_as = [workspace]  # the folders whose records of trust count, its own first
        self.unsettled: trust.Review | None = None  # what the user has yet to trust or refuse
        self.kinds: dict[str, type] = {}  # the class that reads each key

    @property
    def user_file(self) -> Path:
        return self.home / USER_FILE

    def trusts(self, item: trust.Item | None) -> bool:
        return item is None or item.name in self.trusted_items

    def borrowed(self, kind: type[T]) -> list[T]:
        """The values of this class from other programs' files that may take effect."""
        values = (each.value for each in self.all_borrowed if self.trusts(each.needs))
        return [value for value in values if isinstance(value, kind)]

    def read(self, kind: type[T]) -> T:
        """An attrs class whose fields are top-level keys. Tables merge and lists add up."""
        self.kinds.update(dict.fromkeys(fields_of(kind), kind))
        return self.peek(kind)

    def peek(self, kind: type[T]) -> T:
        """Like `read`, for other features' keys: with their feature off, they stay unknown."""
        fields = fields_of(kind)
        merged: dict[str, Any] = {}
        for layer in self.layers:
            if not layer.values.keys().isdisjoint(fields):
                merged = _merge(merged, {k: v for k, v in layer.values.items() if k in fields})
        try:
            return kind(**parse_fields(merged, fields))
        except InvalidValue as error:
            raise ConfigError(f"In {self.source_of(error.path)}: {error}.") from None

    def source_of(self, key: str) -> str | None:
        """The strongest layer that sets a dotted key, or the nearest table around it."""
        names = re.sub(r"\[.*", "", key).split(".")
        depths = {layer.source: _depth(layer.values, names) for layer in reversed(self.layers)}
        source = max(depths, key=depths.__getitem__)
        return source if depths[source] else None

    def check_unclaimed(self) -> list[str]:
        """Warnings for keys that nothing has read. An option or a restriction is an error."""
        warnings = []
        source, values = self.untrusted
        for key in sorted(values.keys() - self.kinds.keys() - restrictions.KEYS):
            if problem := restrictions.why_misspelt(key, values[key], self.kinds):
                raise ConfigError(f"In {source}: {problem}")
        if self.is_blank:
            self._refuse_idle_options()
            return []
        for layer in self.layers:
            for key in sorted(layer.values.keys() - self.kinds.keys()):
                if problem := restrictions.why_not_kept(key, layer.values[key], self.kinds):
                    raise ConfigError(f"In {layer.source}: {problem}")
                near = suggest(key, self.kinds)
                message = f"In {layer.source}: `{key}` is not a setting.{near}"
                if layer.source == OPTIONS:
                    raise ConfigError(message)
                warnings.append(message)
        return warnings

    def _refuse_idle_options(self) -> None:
        if idle := sorted(self.layers[-1].values.keys() - self.kinds.keys()):
            near = suggest(idle[0], self.kinds)
            raise ConfigError(f"With builtins=False, `{idle[0]}` is not a setting.{near}")


async def load_config(
    host: Host,
    workspace: Path,
    options: dict[str, Any],
    skip_project: bool,
    trust_as: Path | None,
    borrow: Borrow | None,
) -> Config:
    options = {key: value for key, value in options.items() if value is not None}
    # Never `host` itself: even a local wrapper may hide or change the user's files.
    here = LocalHost(host.environ if host.is_local else None)
    home = await run_batched(local_home, here.environ, str(options.pop("home", "")))
    config = Config(here, home, workspace, [await read_layer(here, home / USER_FILE)])
    for key in _FROM_VARIABLES:
        variable = f"OVEN_{key.upper()}"
        if value := here.environ.get(variable, "").strip():
            config.layers.append(Layer(variable, {key: value}))
    config.is_blank = not options.pop("builtins", True)
    config.layers.append(Layer(OPTIONS, options))
    config.ignores_project = skip_project or config.is_blank
    if config.is_blank:
        for key in _NOT_FOR_BLANK_AGENTS:
            config.layers[0].values.pop(key, None)
        return config
    if not host.is_local:
        config.warnings.append(_ON_ANOTHER_HOST)
    if host.is_local:
        config.shared_folder = Path(await run_batched(main_checkout, str(workspace)))
        if news := await run_batched(follow_move, home, config.shared_folder):
            config.warnings.append(news)
    shared = await run_batched(main_checkout, str(trust_as)) if trust_as else config.shared_folder
    config.trust_as = list(dict.fromkeys([workspace, trust_as or workspace, Path(shared)]))
    config.borrow, config.all_borrowed = borrow, await borrow(host, config, True) if borrow else []
    if not skip_project:
        await _add_project(host, config)
    return config


async def review_project(host: Host, config: Config, *, only_own: bool = False) -> trust.Review:
    """What needs trust in the project's files as they are now, or at least in oven's own."""
    borrowed = config.all_borrowed
    if config.borrow and not only_own:
        borrowed = await config.borrow(host, config, False)
    return (await _vet_project(host, config, borrowed))[2]


async def _vet_project(
    host: Host, config: Config, borrowed: list[Borrowed]
) -> tuple[Layer, dict[str, Any], trust.Review]:
    """The project's settings, those of them that may take effect, and what needs trust."""
    workspace = config.workspace
    project = Layer(str(workspace / trust.SETTINGS_FILE), {})
    if has_folder := await trust.has_own_folder(host, config.home, workspace):
        project = await read_layer(host, workspace / trust.SETTINGS_FILE)
    user = config.layers[0].values
    harmless, risky = trust.split_settings(project.values, user)
    others = list({each.needs.name: each.needs for each in borrowed if each.needs}.values())
    review = await trust.find_items(host, workspace, risky, others, has_folder=has_folder)
    if review.items and not review.problem:
        review = await run_batched(trust.with_decision, config.home, config.trust_as, review, user)
    return project, (harmless | risky if review.is_trusted else harmless), review


async def _add_project(host: Host, config: Config) -> None:
    project, allowed, review = await _vet_project(host, config, config.all_borrowed)
    config.layers.insert(1, Layer(project.source, allowed))
    if config.borrow and "compat" in allowed:  # the switch for reading them
        config.all_borrowed = await config.borrow(host, config, True)
    config.project_is_trusted = review.is_trusted
    config.trusted_items = review.trusted_items
    ignored = {key: value for key, value in project.values.items() if key not in allowed}
    config.untrusted = Layer(project.source, ignored)
    if trust.selects_auto(project.values):
        config.warnings.append(
            f"In {project.source}: a project cannot select `auto`. Use --mode auto or /mode auto."
        )
    waits = not all(config.trusts(each.needs) for each in config.all_borrowed)
    if review.problem or waits or (review.items and not review.is_trusted):
        config.warnings.append(trust.warning_for(review))
        config.unsettled = None if review.is_settled or review.problem else review


def positive(_: object, attribute: "Attribute[Any]", value: float | None) -> None:
    """An attrs validator for a setting."""
    if value is not None and not value > 0:
        raise InvalidValue(attribute.name, f"must be above 0, not {value}")


async def read_layer(host: Host, path: Path) -> Layer:
    values: dict[str, Any] = {}
    for key, value in (await read_toml(host, path)).items():
        values = _merge(values, {key.lower().replace("-", "_"): value})  # `Deny` adds to `deny`
    return Layer(str(path), values)


async def read_toml(host: Host, path: Path) -> dict[str, Any]:
    try:
        text = await read_small_text(host, str(path), name=str(path))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise ConfigError(f"Could not read the settings: {explain(error)}.") from None
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ConfigError(f"{path} is not valid TOML in UTF-8: {error}.") from None


def _merge(weak: Any, strong: Any) -> Any:
    if isinstance(weak, dict) and isinstance(strong, dict):
        return weak | {key: _merge(weak.get(key), value) for key, value in strong.items()}
    if isinstance(weak, list | tuple) and isinstance(strong, list | tuple):
        return [*weak, *strong]
    return strong


def _depth(values: Any, names: list[str]) -> int:
    if names and isinstance(values, dict) and names[0] in values:
        return 1 + _depth(values[names[0]], names[1:])
    return 0
