"""Scenes of single features. Where it can be, their text is real: Python's standard library."""

import argparse
import json
import os
import random
import shutil
import sys
from itertools import cycle, islice, pairwise
from pathlib import Path

import trio
from PIL import Image

from oven.host import LocalHost
from oven.testing import ScriptedProvider, call
from oven_app import Slash, open_app
from tests.helpers import git, make_repository, write
from tests.kernel.tools.test_read import pdf
from tests.servers import Call, Say
from tests.servers.loopback import LoopbackServer, whole_response

from . import _scenes as scenes
from ._scenes import END, Scene, Unavailable
from .harness.isolation import own_address

LIBRARY = Path(argparse.__file__).parent
EDITS = 10  # of each scene with a language server
_TRACING = """
from opentelemetry.sdk.trace import TracerProvider
from oven_app.tracing import tracing

register = tracing(TracerProvider(), content={})
"""


def _sources() -> list[Path]:
    return sorted(path for path in LIBRARY.glob("[a-z]*.py") if path.stat().st_size > 5_000)


def _real_lines(count: int) -> list[str]:
    lines = (line for path in cycle(_sources()) for line in path.read_text().splitlines())
    return list(islice(lines, count))


def _real_files(scene: Scene, count: int) -> list[str]:
    sources = enumerate(islice(cycle(_sources()), count))
    names = {f"part{number // 50}/{path.stem}_{number}.py": path for number, path in sources}
    for name, path in names.items():
        write(scene.workspace / name, path.read_text())
    return list(names)


def _marked_file(scene: Scene, count: int) -> list[str]:
    """Forty real lines for each line to be changed."""
    marks, lines = [f"limit_{number} = 1" for number in range(count)], _real_lines(count * 40)
    blocks = ("\n".join([*lines[n * 40 : n * 40 + 40], mark]) for n, mark in enumerate(marks))
    write(scene.workspace / "long.txt", "\n".join(blocks) + "\n")
    scene.evidence = "Edited long.txt"
    return marks


def earlier_turn(scene: Scene, *calls, then: tuple = ()) -> None:
    """Played here, untimed. The scene goes on with its session."""

    async def play() -> None:
        host = LocalHost(environ={"PATH": os.environ["PATH"], "HOME": str(scene.home)})
        provider = ScriptedProvider([*calls, END, END])
        keywords = {"cwd": scene.workspace, "mode": scene.mode, "disabled": ["diagnostics"]}
        async with open_app(**keywords, host=host, provider=provider) as app:
            await app.prompt("Change them.")
            for command in then:
                await app.run(command)
            scene.session = app.state.session_id
        await host.aclose()

    trio.run(play)


# Fewer steps


def files_to_look_at(scene: Scene, count: int) -> None:
    _real_files(scene, count)
    make_repository(scene.workspace)
    scene.prompt = "Why does abstractmethod, or Aifc_read.readframes, fail on an empty file?"
    scene.evidence = "def readframes" if count > 1 and (LIBRARY / "aifc.py").exists() else ""


def checked_edits(scene: Scene, count: int) -> None:
    """Then `check`, `finish` and the receipt."""
    names = _real_files(scene, count)
    make_repository(scene.workspace)
    scene.confine()
    scene.configure('check = "true"')
    change = {"old_string": "import ", "new_string": "import  ", "replace_all": True}
    scene.steps(*(Call("file_edit", {"path": name} | change) for name in names))
    scene.replies[-1] = Say(calls=[Call("finish", {"answer": END})])


def old_failures(scene: Scene, count: int) -> None:
    failure = "_" * 20 + " test_{0} " + "_" * 20 + "\nE   assert {0} == 0\n\ntest_a.py:9: Error\n"
    log = [*map(failure.format, range(count))]
    log += [f"FAILED test_a.py::test_{n} - assert {n} == 0\n" for n in range(count)]
    write(scene.workspace / "log", "".join(log))
    write(scene.workspace / "pytest", "#!/bin/sh\ncat log; exit 1\n").chmod(0o755)
    make_repository(scene.workspace)
    scene.confine()
    change = Call("file_write", {"path": "a.c", "content": "int new;\n"})
    scene.steps(change, *[Call("bash", {"command": "./pytest"})] * 2)
    scene.evidence = "without this turn's changes"


def _type_errors(scene: Scene, name: str, path: str, result: str, program: str = "") -> None:
    """`path` returns `result`. The last edit makes that a text, which the server must notice."""
    search = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    if not (found := shutil.which(program or name, path=search)):
        raise Unavailable(f"{program or name} is not on the path")
    if name in ("ty", "pyright"):  # the project's own comes first
        (scene.workspace / ".venv/bin").mkdir(parents=True)
        put = shutil.copy if name == "ty" else os.symlink  # the sandbox may not show this checkout
        put(found, scene.workspace / ".venv/bin" / Path(found).name)
    values = [result, *(f"{result} + {number}" for number in range(EDITS - 1)), '"text"']
    edits = [{"old_string": old, "new_string": new} for old, new in pairwise(values)]
    settle = Call("bash", {"command": "sleep 3"})  # as a model takes its time
    edits = [Call("file_edit", {"path": path} | edit) for edit in edits]
    scene.steps(Call("file_read", {"path": path}), settle, *edits, settle)
    scene.evidence, scene.counts_children = f"New errors from {name}", False


def _python_project(scene: Scene, count: int) -> None:
    _real_files(scene, count)
    write(scene.workspace / "cart.py", "def total() -> int:\n    return 42\n")


def files_with_ty(scene: Scene, count: int) -> None:
    _python_project(scene, count)
    _type_errors(scene, "ty", "cart.py", "42")


def files_with_pyright(scene: Scene, count: int) -> None:
    _python_project(scene, count)
    _type_errors(scene, "pyright", "cart.py", "42", "pyright-langserver")


def files_with_tsserver(scene: Scene, count: int) -> None:
    write(scene.workspace / "tsconfig.json", "{}")
    write(scene.workspace / "cart.ts", "export function total(): number { return 42 }\n")
    for n in range(count):
        user = f'import {{ total }} from "./cart"\nexport const sum{n} = total()\n'
        write(scene.workspace / f"user{n}.ts", user)
    _type_errors(scene, "tsserver", "cart.ts", "42")


def files_with_gopls(scene: Scene, count: int) -> None:
    write(scene.workspace / "go.mod", "module shop\n\ngo 1.20\n")
    write(scene.workspace / "cart.go", "package shop\n\nfunc Total() int { return 42 }\n")
    for n in range(count):
        write(scene.workspace / f"user{n}.go", f"package shop\n\nvar Sum{n} = Total()\n")
    _type_errors(scene, "gopls", "cart.go", "42")


def files_with_rust_analyzer(scene: Scene, count: int) -> None:
    write(scene.workspace / "Cargo.toml", '[package]\nname = "shop"\nedition = "2021"\n')
    write(scene.workspace / "Cargo.lock", '[[package]]\nname = "shop"\nversion = "0.0.0"\n')
    modules = "".join(f"mod user{n};\n" for n in range(count))
    write(scene.workspace / "src/lib.rs", f"mod cart;\n{modules}")
    write(scene.workspace / "src/cart.rs", "pub fn total() -> i64 { 42 }\n")
    for n in range(count):
        write(scene.workspace / f"src/user{n}.rs", "pub fn sum() -> i64 { crate::cart::total() }\n")
    _type_errors(scene, "rust-analyzer", "src/cart.rs", "42")


# Tools


def hunks_in_a_file(scene: Scene, count: int) -> None:
    hunks = "".join(f"@@\n-{mark}\n+{mark}0\n" for mark in _marked_file(scene, count))
    patch = f"*** Begin Patch\n*** Update File: long.txt\n{hunks}*** End Patch"
    scene.variables["OVEN_MODEL"] = "gpt-5"
    scene.steps(Call("apply_patch", {"input": patch}))


def edits_in_a_file(scene: Scene, count: int) -> None:
    marks = _marked_file(scene, count)
    edits = [{"path": "long.txt", "old_string": mark, "new_string": f"{mark}0"} for mark in marks]
    scene.steps(Call("file_edit", {"edits": edits}))


def lines_to_correct(scene: Scene, count: int) -> None:
    """Another agent's names, raw line breaks and a comma too many."""
    content = json.dumps("\n".join(_real_lines(count))).replace("\\\\", "/").replace("\\n", "\n")
    scene.steps(Call("Write", f'{{"file_path": "new.txt", "content": {content},}}'))
    scene.evidence = "Created new.txt"


def lines_in_a_text_call(scene: Scene, count: int) -> None:
    """As a local model writes it."""
    arguments = {"path": "new.txt", "content": "\n".join(_real_lines(count))}
    written = json.dumps({"name": "file_write", "arguments": arguments})
    scene.replies.insert(0, Say(f"<tool_call>\n{written}\n</tool_call>"))
    scene.evidence = "Created new.txt"


def folder_entries(scene: Scene, count: int) -> None:
    for number in range(count):
        write(scene.workspace / f"many/{number}.txt", "")
    scene.steps(Call("file_read", {"path": "many"}))
    scene.evidence = "0.txt"


def files_to_grep(scene: Scene, count: int) -> None:
    _real_files(scene, count)
    scene.steps(
        Call("grep", {"pattern": "def __repr__"}),
        Call("grep", {"pattern": "raise NotImplementedError", "context": 2}),
        Call("grep", {"pattern": "self"}),
    )


def pdf_pages(scene: Scene, count: int) -> None:
    (scene.workspace / "a.pdf").write_bytes(pdf(*["Words of a page. " * 150] * count))
    scene.steps(*(Call("file_read", {"path": "a.pdf", "offset": at}) for at in (1, -1)))
    scene.evidence = f"[Page {count} of {count}]"


def notebook_cells(scene: Scene, count: int) -> None:
    lines = [f"{line}\n" for line in _real_lines(count * 10)]
    cells = [
        {
            "cell_type": "code",
            "id": f"c{n}",
            "metadata": {},
            "execution_count": n,
            "source": [*lines[n * 10 : n * 10 + 10], f"limit_{n} = 1"],
            "outputs": [{"output_type": "stream", "name": "stdout", "text": [f"{n}\n"]}],
        }
        for n in range(count)
    ]
    notebook = {"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 5}
    write(scene.workspace / "a.ipynb", json.dumps(notebook, indent=1))
    edit = {"path": "a.ipynb", "old_string": "limit_0 = 1", "new_string": "limit_0 = 2"}
    scene.steps(Call("file_read", {"path": "a.ipynb"}), Call("file_edit", edit))
    scene.evidence = "Edited a.ipynb"


def megapixels(scene: Scene, count: int) -> None:
    side = int(count**0.5 * 1_000)
    Image.effect_mandelbrot((side, side), (-2, -1.5, 1, 1.5), 30).save(scene.workspace / "a.png")
    scene.prompt, scene.evidence = "What is in @a.png ?", "data:image/"


def lines_from_a_job(scene: Scene, count: int) -> None:
    write(scene.workspace / "log", "\n".join(_real_lines(count)) + "\n")
    scene.confine()
    command = "cat log; echo Listening; read word; cat log; echo got $word; read word"
    scene.steps(
        Call("bash", {"command": command, "until": "^Listening"}),
        Call("job", {"name": "bash-1", "action": "write", "input": "it", "until": r"got \w+t$"}),
    )
    scene.evidence = "got it"


def lines_with_tokens(scene: Scene, count: int) -> None:
    lines = _real_lines(count)
    lines[::100] = [f"ghp_{random.Random(n).randbytes(18).hex()}" for n in range(0, count, 100)]
    write(scene.workspace / "log", "\n".join(lines))
    scene.steps(Call("bash", {"command": "cat log"}))


class _Site(LoopbackServer):
    def __init__(self, body: bytes, address: str = "127.0.0.1") -> None:
        super().__init__(address)
        self._response = whole_response(200, body)

    def respond(self, request, connection) -> None:
        connection.send(self._response)


def web_searches(scene: Scene, count: int) -> None:
    snippet = " ".join(_real_lines(10))
    hits = [{"title": "Hit", "url": f"https://{n}.test/", "content": snippet} for n in range(30)]
    site = scene.cleanup.enter_context(_Site(json.dumps({"results": hits}).encode()))
    scene.configure(f'[web_search]\nservice = "searxng"\nbase_url = "{site.url}"')
    scene.steps(*(Call("web_search", {"query": f"word {n}"}) for n in range(count)))
    scene.evidence = "https://7.test/"


# The sandbox's network. The time is oven's alone, without curl's.


def _fetches(scene: Scene, body: bytes, count: int, options: str = "") -> None:
    if not (address := own_address()) or not shutil.which("curl"):
        raise Unavailable("it needs curl and a network namespace")
    site = scene.cleanup.enter_context(_Site(body, address))
    scene.confine()
    scene.configure(f'allow = ["network({address})"]')
    command = f"curl -sS {options} '{site.url}/[1-{count}]' | wc -c"
    scene.steps(Call("bash", {"command": command}))
    scene.evidence, scene.counts_children = str(len(body) * count), False


def proxied_requests(scene: Scene, count: int) -> None:
    _fetches(scene, b"x" * 1_237, count)


def proxied_mb(scene: Scene, count: int) -> None:
    _fetches(scene, b"x" * 10_000_001, max(count // 10, 1))


def tunnelled_mb(scene: Scene, count: int) -> None:
    """As HTTPS is."""
    _fetches(scene, b"x" * 10_000_001, max(count // 10, 1), "--proxytunnel")


# Undo, sessions and worktrees


def _committed_change(scene: Scene, count: int, *then) -> None:
    _real_files(scene, count)
    make_repository(scene.workspace)
    scene.confine()
    command = "sed -i s/import/IMPORT/ */*.py && git commit -qam Change"
    earlier_turn(scene, call("bash", command=command), then=then)


def files_to_undo(scene: Scene, count: int) -> None:
    _committed_change(scene, count)
    scene.command("/undo", "Took git back")


def files_to_redo(scene: Scene, count: int) -> None:
    _committed_change(scene, count, Slash("undo"))
    scene.command("/redo", "To get back what")


def files_to_recover(scene: Scene, count: int) -> None:
    _committed_change(scene, count, Slash("undo"))
    scene.command("/recover 1", "To get back what")


def files_in_a_worktree(scene: Scene, count: int) -> None:
    names = _real_files(scene, count)
    make_repository(scene.workspace)
    git("worktree", "add", side := scene.home / "side", cwd=scene.workspace)
    scene.workspace = side
    for name in names:
        write(side / name, f"# Changed\n{(side / name).read_text()}")
    scene.command("/worktree --apply", "Applied the changes")


def files_in_an_added_folder(scene: Scene, count: int) -> None:
    _real_files(scene, count)
    added, scene.workspace = scene.workspace, write(scene.home / "main/a.txt", "").parent
    scene.confine()
    scene.configure(f'add_dirs = ["{added}"]')
    scene.steps(
        *(Call("bash", {"command": f"echo {n} > {added}/new; echo $((9*91))"}) for n in "12")
    )
    scene.evidence = "819"


def _on_a_session(line: str, end: str):
    def make(scene: Scene, count: int) -> None:
        scenes.session_mb(scene, count)
        scene.command(line, end)

    make.__name__ = f"session_mb {line.split()[0]}"
    return make


export = _on_a_session("/export", "Exported")
rewind = _on_a_session("/rewind 1 conversation", "Went back")
show = _on_a_session("/show", "Records")
fork = _on_a_session("/fork", "now a fork")
branches = _on_a_session("/branches", "which branch")
rename = _on_a_session("/rename cart", "now called")
btw = _on_a_session("/btw Why?", "A side answer")


def session_mb_atif(scene: Scene, count: int) -> None:
    scenes.session_mb(scene, count)
    scene.command(f"show {scene.session} --atif", "ATIF")


def session_mb_recall(scene: Scene, count: int) -> None:
    scenes.session_mb(scene, count)
    scene.steps(Call("recall", {"query": "from 20."}))
    scene.evidence = "Read on from 20."


def sessions_to_list(scene: Scene, count: int) -> None:
    scenes.sessions(scene, count)
    scene.command("/sessions", "Task ")


def sessions_to_search(scene: Scene, count: int) -> None:
    scenes.sessions(scene, count)
    scene.command("sessions --search Task", "Task ")


# Batches, other programs' files, and tracing


def batch_tasks(scene: Scene, count: int) -> None:
    _real_files(scene, 50)
    make_repository(scene.workspace)
    task = {"prompt": "Go.", "setup": "touch ready", "check": "test -e ready"}
    lines = (json.dumps(task | {"id": f"t{number}"}) for number in range(count))
    tasks = write(scene.home / "tasks.jsonl", "\n".join(lines))
    scene.prompt, scene.end, scene.replies = f"batch {tasks}", '"solved":true', [Say(END)] * count


def claude_rules_and_commands(scene: Scene, count: int) -> None:
    rules = {"deny": [f"Bash(tool{n} push:*)" for n in range(count)]}
    rules["allow"] = [f"Bash(tool{n} test:*)" for n in range(count)]
    write(scene.home / ".claude/settings.json", json.dumps({"permissions": rules}))
    for number in range(count):
        text = f"---\ndescription: Part {number}\n---\nWork on $ARGUMENTS.\n"
        write(scene.home / f".claude/commands/part{number}.md", text)
    scene.confine()
    scene.steps(*(Call("bash", {"command": f"tool0 push {n} && ls"}) for n in range(10)))
    scene.evidence = "Denied."


def steps(scene: Scene, count: int) -> None:
    reads = ({"path": name, "limit": 60} for name in _real_files(scene, count))
    scene.steps(*(Call("file_read", arguments) for arguments in reads))


def traced_steps(scene: Scene, count: int, content: bool = False) -> None:
    steps(scene, count)
    write(scene.home / ".oven/extensions/spans.py", _TRACING.format(content))


def traced_steps_with_content(scene: Scene, count: int) -> None:
    traced_steps(scene, count, content=True)
