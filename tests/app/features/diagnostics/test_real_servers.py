"""Opt-in: see docs/testing.md."""

import os
import shutil

import pytest

from tests.app.features.diagnostics.support import driving, edit, make

FOLDERS = os.environ.get("OVEN_TEST_LANGUAGE_SERVERS", "").split(":")
USUAL_PATH = os.environ["PATH"]  # for node, go and cargo
# A library with an old error, its user, and the settings.
PYTHON = {
    "lib.py": "def area(side: int) -> int:\n    return 1\nold: int = ''\n",
    "use.py": "from lib import area\narea(2)\n",
}
TYPESCRIPT = {
    "lib.ts": "export function area(side: number): number {\n  return 1\n}\nconst old: 1 = ''\n",
    "use.ts": "import { area } from './lib'\narea(2)\n",
    "tsconfig.json": "{}",
}
GO = {
    "lib.go": 'package p\nfunc area(side int) int { return 1 }\nvar old int = ""\n',
    "use.go": "package p\nvar _ = area(2)\n",
    "go.mod": "module p\ngo 1.20\n",
}
RUST = {
    "lib.rs": "mod user;\npub fn area(side: i32) -> i32 { return 1 }\nfn old() -> i32 { true }\n",
    "user.rs": "pub fn f() {\ncrate::area(2); }\n",
    "Cargo.toml": '[package]\nname = "p"\nversion = "0.1.0"\n[lib]\npath = "lib.rs"\n',
    "Cargo.lock": 'version = 3\n\n[[package]]\nname = "p"\nversion = "0.1.0"\n',
}
SERVERS = {
    "ty": (PYTHON, "more: int, "),
    "pyright-langserver": (PYTHON, "more: int, "),
    "tsc": (TYPESCRIPT, "more: number, "),
    "tsserver": (TYPESCRIPT, "more: number, "),
    "gopls": (GO, "more int, "),
    "rust-analyzer": (RUST, "more: i32, "),
}


@pytest.mark.skipif(not any(FOLDERS), reason="set OVEN_TEST_LANGUAGE_SERVERS")
@pytest.mark.parametrize("program", SERVERS)
async def test_new_errors_here_and_in_other_files(project, monkeypatch, program):
    if not (found := shutil.which(program, path=":".join(FOLDERS))):
        pytest.skip(f"no {program}")
    monkeypatch.setenv("PATH", f"{os.path.dirname(found)}:{USUAL_PATH}")
    files, parameter = SERVERS[program]
    make(project, files)
    library, user, *_ = files
    async with driving(mode="agent") as oven:
        told = await oven.step(edit(library, "return 1", "return 2"))
        assert f"{program.removesuffix('-langserver')}: no new errors" in told
        told = await oven.step(edit(library, "return 2", 'return "two"'))
        assert told.count(f"{library}:") == 1 and f"{library}:2: " in told
        told = await oven.step(edit(library, "area(", f"area({parameter}"))
        assert f"{user}:2: " in told and f"{library}:" not in told
        assert "no new errors" in await oven.step(f"sed -i 's/(2)/(2, 3)/' {user}")
        told = await oven.step(f"sed -i 's/area/size/' {library}")
        assert ("may find more" if files is RUST else f"{user}:") in told
