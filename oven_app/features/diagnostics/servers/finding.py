"""The servers that oven knows, and which one is there for a file. All blocks; nothing is run."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from attrs import Factory, define

from oven.host import disk
from oven_app.safety.paths import is_within

# Each of these would otherwise download what a project asks for.
OFFLINE = {
    "GOTOOLCHAIN": "local",
    "GOPROXY": "off",
    "CARGO_NET_OFFLINE": "true",
    "RUSTUP_AUTO_INSTALL": "0",
    "PYRIGHT_PYTHON_IGNORE_WARNINGS": "1",
}
_PROJECT_PROGRAMS = (".venv/bin", "venv/bin", "node_modules/.bin")


class Family(NamedTuple):
    name: str
    languages: tuple[str, ...]
    settings: tuple[str, ...]  # files whose change calls for a fresh server


PYTHON = Family("Python", ("python",), ("pyproject.toml", "ty.toml", "pyrightconfig.json"))
TYPESCRIPT = Family(
    "TypeScript",
    ("typescript", "typescriptreact", "javascript", "javascriptreact"),
    ("tsconfig.json", "jsconfig.json", "package.json"),
)
GO = Family("Go", ("go",), ("go.mod", "go.sum", "go.work"))
RUST = Family("Rust", ("rust",), ("Cargo.toml",))
FAMILIES = (PYTHON, TYPESCRIPT, GO, RUST)


@define(eq=False)
class Kind:
    name: str
    family: Family
    command: str
    check: str  # what the model can run to the same end
    needs: str = ""  # another program
    options: Mapping[str, Any] = Factory(dict)
    finds_all: bool = True
    runs_project_code: bool = True  # such as build scripts, plugins or the project's interpreter


_NO_TYPINGS = {"disableAutomaticTypeAcquisition": True}
_TSC = "npx tsc --noEmit"
KINDS = (
    Kind("ty", PYTHON, "ty server", "ty check", runs_project_code=False),
    Kind("basedpyright", PYTHON, "basedpyright-langserver --stdio", "basedpyright"),
    Kind("pyright", PYTHON, "pyright-langserver --stdio", "pyright", needs="node"),
    # TypeScript has tsserver until version 7, and only from then on does tsc serve.
    Kind(
        "tsserver", TYPESCRIPT, "tsserver --disableAutomaticTypingAcquisition", _TSC, needs="node"
    ),
    Kind("tsc", TYPESCRIPT, "tsc --lsp --stdio", _TSC, options=_NO_TYPINGS),
    Kind("gopls", GO, "gopls", "go vet ./...", needs="go", options={"pullDiagnostics": True}),
    Kind(
        "rust-analyzer",
        RUST,
        "rust-analyzer",
        "cargo check",
        needs="cargo",
        options={"checkOnSave": False},
        finds_all=False,
    ),
)


class Found(NamedTuple):
    kind: Kind
    program: str
    root: str
    check: str

    @property
    def argv(self) -> list[str]:
        return [self.program, *self.kind.command.split()[1:]]

    def is_harmless(self, workspace: str) -> bool:
        """Whether nothing that the checkout or the model wrote could run with it."""
        places = (self.program, os.path.realpath(self.program))
        return not (self.kind.runs_project_code or any(is_within(p, workspace) for p in places))


def find(family: Family, folder: str, workspace: str, env: Mapping[str, str]) -> Found | None:
    """The project's own, from the folder upwards, or else one on the path."""
    path = ":".join(part for part in env.get("PATH", "").split(":") if os.path.isabs(part))
    places = [
        (root, ":".join(f"{root}/{programs}" for programs in _PROJECT_PROGRAMS))
        for root in folders_up(folder, workspace)
    ]
    for root, programs in [*places, (workspace, path)]:
        for kind in KINDS:
            program = kind.family is family and shutil.which(kind.command.split()[0], path=programs)
            can_run = program and (not kind.needs or shutil.which(kind.needs, path=path))
            if program and can_run and not _is_empty_proxy(program, env):
                return Found(kind, program, root, _check_command(kind, root))
    return None


def _check_command(kind: Kind, root: str) -> str:
    """Where tsconfig.json only refers to other projects, a plain tsc checks nothing and passes."""
    with suppress(OSError):
        if kind.check == _TSC and b'"references"' in disk.read(f"{root}/tsconfig.json", 0, 65_536):
            return "npx tsc --build"
    return kind.check


def folders_up(folder: str, workspace: str) -> Iterator[str]:
    chain = map(str, (Path(folder), *Path(folder).parents))
    return (each for each in chain if is_within(each, workspace))


def _is_empty_proxy(program: str, env: Mapping[str, str]) -> bool:
    """rustup puts a rust-analyzer on the path even where none is installed."""
    rustup = Path(program).with_name("rustup")
    if not (rustup.exists() and rustup.samefile(program)):
        return False
    home = Path(env.get("RUSTUP_HOME") or rustup.parents[2] / ".rustup")
    return not any(home.glob("toolchains/*/bin/rust-analyzer"))
