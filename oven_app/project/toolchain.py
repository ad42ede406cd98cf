"""How a project is tested and where its environment is, as its files say. Nothing is run."""

import re
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

from oven import OvenError, jsontext
from oven.host import Host
from oven_app.storage.files import read_small_text

_ENVIRONMENTS = (".venv", "venv", "env", ".env")
_PYTHON_FILES = ("pyproject.toml", "setup.cfg", "tox.ini", "setup.py", "requirements-dev.txt")
_PYTHON_CHECKERS = ("mypy", "pyright", "ty", "ruff")
_PYTHON_LOCKS = {"uv.lock": "uv", "poetry.lock": "poetry", "pdm.lock": "pdm"}
_NODE_LOCKS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun", "bun.lockb": "bun"}
_CHECKING_SCRIPTS = ("typecheck", "type-check", "test:types", "check", "lint", "build")
_TESTED_BY = {
    "Cargo.toml": "cargo test",
    "go.mod": "go test ./...",
    "gradlew": "./gradlew test",
    "pom.xml": "mvn test",
    "mix.exs": "mix test",
    ".rspec": "bundle exec rspec",
    "Package.swift": "swift test",
    "build.zig": "zig build test",
    "deno.json": "deno test",
}
_ONE_NODE_FILE = {
    "vitest": "npx vitest run FILE",
    "jest": "npx jest FILE",
    "mocha": "npx mocha FILE",
    "node --test": "node --test FILE",
    "bun test": "bun test FILE",
}
_VITEST_SETTINGS = ("vitest.config.ts", "vitest.config.mts", "vitest.config.js", "vite.config.ts")
_MAX_SCRIPT_CHARS = 80


class Toolchain(NamedTuple):
    tests: list[str]  # commands
    facts: list[str]  # sentences


async def find_toolchain(host: Host, folder: str, names: Collection[str]) -> Toolchain:
    """`names` are the entries of `folder` that may be looked at."""
    project = _Project(host, folder, names)
    await project.add_python()
    await project.add_node()
    found = project.found
    found.tests.extend(command for name, command in _TESTED_BY.items() if name in names)
    for program, file in (("make", "Makefile"), ("just", "justfile")):
        if not found.tests and re.search(r"(?m)^test *:(?!=)", await project.text_of(file)):
            found.tests.append(f"{program} test")
    if not found.tests:
        test = min((name for name in names if re.fullmatch(r"test\w*\.py", name)), default="")
        if "unittest" in await project.text_of(test):
            found.tests.append(f"{project.python} -m unittest")
    return found


class _Project:
    def __init__(self, host: Host, folder: str, names: Collection[str]) -> None:
        self._host, self._folder, self._names = host, folder, names
        self.found = Toolchain([], [])
        self.python = "python3"

    async def add_python(self) -> None:
        names, (tests, facts) = self._names, self.found
        for name in (name for name in _ENVIRONMENTS if name in names):
            if "python" in (programs := await self._names_in(f"{name}/bin")):
                python = f"{name}/bin/python"
                checkers = ", ".join(each for each in _PYTHON_CHECKERS if each in programs)
                facts.append(f"Python: use {python}{checkers and f' (with {checkers})'}.")
                has_pytest = "pytest" in programs
                break
        else:
            python, has_pytest = "python3", await self._names_pytest()
            if manager := next(
                (_PYTHON_LOCKS[name] for name in _PYTHON_LOCKS if name in names), ""
            ):
                python = f"{manager} run python"
                facts.append(f"Python: managed by {manager}, with no .venv here.")
        self.python = python
        if has_pytest:
            tests.append(f"{python} -m pytest -q --tb=short")
        elif "manage.py" in names:
            tests.append(f"{python} manage.py test")
        elif python != "python3" and await self._names_pytest():
            facts.append("pytest is not installed in it.")

    async def add_node(self) -> None:
        try:
            scripts = dict(jsontext.loads(await self.text_of("package.json")).get("scripts", {}))
        except (ValueError, TypeError, AttributeError, RecursionError):
            return
        manager = next((_NODE_LOCKS[name] for name in _NODE_LOCKS if name in self._names), "npm")
        state = "node_modules is " + ("there" if "node_modules" in self._names else "missing")
        if manager != "npm" and not await self._is_installed(manager):
            manager, state = "npm", f"{state}; the lock file's {manager} is not installed"
        sentence = f"Node{'' if manager == 'npm' else f', with {manager}'}: {state}."
        if isinstance(test := scripts.get("test"), str) and "no test specified" not in test:
            self.found.tests.append(f"{manager} run test")
            sentence += f" The test script is {jsontext.dumps(test[:_MAX_SCRIPT_CHARS]).decode()}."
            sentence += await self._one_node_file(test)
        if others := [name for name in _CHECKING_SCRIPTS if name in scripts]:
            sentence += f" Other scripts: {', '.join(others)}."
        self.found.facts.append(sentence)

    async def _one_node_file(self, script: str) -> str:
        """A script often does more than run tests, so a file's name cannot just be added to it."""
        runner = next((name for name in _ONE_NODE_FILE if re.search(rf"\b{name}\b", script)), "")
        if not (command := _ONE_NODE_FILE.get(runner)):
            return ""
        if runner == "vitest":
            settings = "".join([await self.text_of(name) for name in _VITEST_SETTINGS])
            if re.search(r"coverage: *\{[^}]*enabled: *true", settings):
                command += " --coverage.enabled=false"
        return f" One test file: `{command}`."

    async def text_of(self, name: str) -> str:
        path = f"{self._folder.rstrip('/')}/{name}"
        with suppress(OSError, OvenError):
            # A link could lead to one of the user's private files.
            if name in self._names and await self._host.resolve(path) == path:
                return await read_small_text(self._host, path, name)
        return ""

    async def _names_pytest(self) -> bool:
        if "pytest.ini" in self._names or "conftest.py" in self._names:
            return True
        return any(["pytest" in await self.text_of(name) for name in _PYTHON_FILES])

    async def _names_in(self, folder: str) -> list[str]:
        try:
            return await self._host.list_folder(f"{self._folder}/{folder}")
        except OSError:
            return []

    async def _is_installed(self, program: str) -> bool:
        for folder in self._host.environ.get("PATH", "").split(":"):
            with suppress(OSError):
                if folder.startswith("/") and await self._host.stat(f"{folder}/{program}"):
                    return True
        return False
