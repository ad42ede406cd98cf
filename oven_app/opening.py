"""Putting an app together from the keywords of `open_app`."""

import os
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import trio

from oven import Provider, Tool
from oven.errors import explain
from oven.host import Host, LocalHost, expand_path
from oven.lazy import lazy, lazy_from
from oven.tooling import as_tool
from oven_app import models, safety
from oven_app.app import App
from oven_app.config.settings import load_config
from oven_app.core import completion, history, modes, structured, system_prompt
from oven_app.core import extensions as extension_commands
from oven_app.errors import ConfigError
from oven_app.extensions.loader import Loader
from oven_app.extensions.sources import Given, Register
from oven_app.runtime.hosts import EnvFilteringHost
from oven_app.runtime.life import Life
from oven_app.runtime.parts import Runtime
from oven_app.runtime.user_requests import OnRequest
from oven_app.safety import secrets
from oven_app.sessions import titles
from oven_app.sessions.jsonl import JsonlStore
from oven_app.sessions.memory import MemoryStore
from oven_app.sessions.store import Store

if TYPE_CHECKING:
    from oven_app import compat
    from oven_app.core import jobs, trust
    from oven_app.sessions import forking, keys
    from oven_app.setting_types import Settings
else:
    compat = lazy("oven_app.compat")
    jobs, trust = lazy_from("oven_app.core", "jobs trust")
    forking = lazy("oven_app.sessions.forking")
    keys = lazy("oven_app.sessions.keys")

CLOSING_SECONDS = 30  # for the running calls of a reply that has asked the user


@asynccontextmanager
async def open_app(
    *,
    cwd: str | os.PathLike[str] = ".",
    session: str | None = None,
    session_key: str | None = None,
    continue_latest: bool = False,
    fork: bool = False,
    no_session: bool = False,
    system: str | None = None,
    builtins: bool = True,
    tools: Sequence[Tool | Callable[..., Any]] = (),
    deps: object = None,
    extensions: Sequence[Given] = (),
    provider: Provider | None = None,
    host: Host | None = None,
    store: Store | None = None,
    on_request: OnRequest | None = None,
    attended: bool = False,
    ignore_project: bool = False,
    trust_as: str | os.PathLike[str] | None = None,
    **settings: "Unpack[Settings]",
) -> AsyncIterator[App]:
    """Run an app for the length of the block. Other keywords are settings, as in `config.toml`.

    Requests go to `on_request`, or, if `attended`, wait for a `Respond`. With neither, whatever
    would ask is denied. A provider or host that is passed in stays the caller's to close.
    `extensions` are local paths or `register` functions. With `ignore_project`, none of the
    project's set-up, instructions, skills, commands or memories is used, even if it is trusted.
    `trust_as` names the project that `cwd` is a checkout of: trust in it counts here, if all that
    needs trust is the same. `session` is an id or a name. With `fork`, a copy of that session, or
    of the latest, goes on. `session_key` is any text: its session is resumed, or else begun.
    Tools get `deps` as it is, in `ToolContext.deps`.
    `system` replaces the coding prompt. With `builtins=False` the agent
    has only that text and the given `tools` and `extensions`.
    """
    if session_key is not None and (session or continue_latest or fork or no_session):
        raise ConfigError("`session_key` alone chooses the session. Leave out the other keyword.")
    if no_session and (session or continue_latest or fork):
        raise ConfigError("A session cannot be both resumed and left unsaved. Choose one.")
    options = {**settings, "system": system, "builtins": builtins}
    life = Life()

    async def assemble(nursery: trio.Nursery, cleanup: AsyncExitStack) -> Runtime:
        the_host = EnvFilteringHost(host or LocalHost(), lambda: runtime.registry)
        if host is None:
            cleanup.push_async_callback(the_host.aclose)
        workspace = await _find_workspace(the_host, cwd)
        original = await _find_workspace(the_host, trust_as) if trust_as else None
        borrow = compat.read if builtins else None
        read_config = partial(
            load_config, the_host, workspace, options, ignore_project, original, borrow
        )
        config = await read_config()
        runtime: Runtime = Runtime(
            config,
            the_host,
            store or JsonlStore(config.home / "sessions"),
            nursery,
            provider=provider,
            on_request=on_request,
            attended=attended,
        )
        runtime.agent.deps = deps
        cleanup.push_async_callback(runtime.aclose)
        loader = Loader(runtime, extensions, read_config)
        loader.core = _core(loader, session_key) | (_coding_core(loader) if builtins else {})
        cleanup.push_async_callback(loader.unload)
        await loader.load()
        for tool in tools:
            runtime.registry.tools.add(loader, as_tool(tool), order=1)
        if no_session:
            runtime.store = MemoryStore()
        elif not store and (offered := list(runtime.registry.stores)):
            runtime.store = offered[-1]
        resumes = session or continue_latest or fork
        if session_key is not None:
            runtime.lasting_requests.outlast_cancelled_waits = True
            with life.while_wanted:
                keyed = await keys.open_by_key(runtime.store, session_key, runtime.agent.workspace)
                with trio.CancelScope(shield=True):
                    await runtime.use_session(keyed)
        else:
            wanted = await _to_resume(runtime, session, fork) if resumes else None
            await runtime.open_session(wanted)
        return runtime

    failure: BaseException | None = None
    patience = 0 if session_key is None else CLOSING_SECONDS
    async with trio.open_nursery() as nursery:
        nursery.start_soon(life.run, assemble)
        # Errors are raised after the nursery, so that they reach the caller outside any group.
        try:
            yield (app := App(await life.opened()))
            if app.state.request:
                patience = CLOSING_SECONDS
        except BaseException as error:
            failure = error
        life.end(patience)
    if failure:
        raise failure


def _core(loader: Loader, session_key: str | None) -> dict[str, Register]:
    """In the order of loading: each may use the services of those before it."""
    return {
        "secrets": secrets.register,
        "permissions": partial(safety.register, session_key=session_key),
        "models": models.register,
        "modes": modes.register,
        "system_prompt": system_prompt.register,
        "history": history.register,
        "completion": completion.register,
        "structured": structured.register,
        "reload": partial(extension_commands.register, loader=loader),
    }


def _coding_core(loader: Loader) -> dict[str, Register]:
    return {
        "job_table": jobs.register,
        "trust": partial(trust.register, loader=loader),
        "compat": partial(compat.register, loader=loader),
    }


async def _find_workspace(host: Host, cwd: str | os.PathLike[str]) -> Path:
    try:
        if os.fspath(cwd).startswith("~"):
            await host.stat("/")  # a distant host's variables come with its first answer
        workspace = await host.resolve(expand_path(host, "", os.fspath(cwd)))
        info = await host.stat(workspace)
    except OSError as error:
        if not host.is_local:
            raise ConfigError(f"Cannot open {os.fspath(cwd)}. {explain(error)}") from error
        info = None
    if not info or info.kind != "folder":
        raise ConfigError(f"{os.fspath(cwd)} is not a folder. Start oven in one that exists.")
    return Path(workspace)


async def _to_resume(runtime: Runtime, name: str | None, fork: bool) -> str:
    store, workspace = runtime.store, runtime.agent.workspace
    if name:
        session_id = await trio.to_thread.run_sync(titles.id_of, store, name, workspace)
    else:
        session_id = await _latest(runtime)
    return await forking.fork(store, session_id, workspace) if fork else session_id


async def _latest(runtime: Runtime) -> str:
    workspace = runtime.agent.workspace
    if not (sessions := await trio.to_thread.run_sync(runtime.store.list, workspace)):
        raise ConfigError(f"No session has been saved in {workspace}. See `oven sessions --all`.")
    return sessions[0].id
