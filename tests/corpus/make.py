"""Run the real tools and save what they print: `python -m tests.corpus.make [NAME...]`.

On PATH it needs pytest with pytest-xdist, jest, vitest, tsc, go, cargo, phpunit, npm and uv.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from . import FOLDER, Sample, projects

BOTH, PASSING, FAILING = (False, True), (False,), (True,)
PIP = "python3 -m venv env && env/bin/pip install --no-cache-dir"
RUNS = [
    ("pytest", projects.python, BOTH, "pytest"),
    ("pytest-verbose", projects.python, BOTH, "pytest -v"),
    ("pytest-verbose-colour", projects.python, FAILING, "cd tests && pytest -v --color=yes"),
    ("pytest-verbose-xdist", projects.python, FAILING, "pytest -v -n 2"),
    ("unittest-verbose", projects.python, BOTH, "python3 -m unittest -v"),
    ("jest-verbose", projects.javascript, BOTH, "npm test"),
    ("jest", projects.javascript, FAILING, "jest --colors"),
    ("vitest-verbose", projects.javascript, BOTH, "vitest run --globals --reporter=verbose"),
    ("vitest", projects.javascript, FAILING, "vitest run --globals"),
    ("go-verbose", projects.go, BOTH, "go test -v ./..."),
    ("cargo-verbose", projects.rust, BOTH, "cargo test"),
    ("phpunit", projects.php, FAILING, "phpunit tests"),
    ("phpunit-verbose", projects.php, BOTH, "phpunit --testdox tests"),
    ("tsc", projects.typescript, FAILING, "tsc"),
    ("tsc-pretty", projects.typescript, FAILING, "tsc --pretty"),
    ("install-pip", projects.empty, PASSING, f"{PIP} flask httpx"),
    ("install-pip", projects.empty, FAILING, f"{PIP} flask==3.0.0 werkzeug==2.0.0"),
    ("install-uv", projects.empty, PASSING, "uv venv -q && uv pip install -n flask httpx numpy"),
    ("install-npm", projects.empty, PASSING, "npm install --loglevel=http --no-audit express"),
]


def _neutral(output: str, project: Path) -> str:
    """Without this machine's paths and hosts."""
    output = output.replace(str(project), "/shop")
    output = re.sub(
        r"(?:(?<=\s)|(?<=\()|(?<=file://))/(?!shop\b)[\w./-]+/(?=\w)", "/tools/", output
    )
    return re.sub(r"https?://[^/\s]+", "https://example.com", output)


def _run(name: str, files: projects.Files, command: str) -> Sample:
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder).resolve() / "shop"
        for path, text in files.items():
            (project / path).parent.mkdir(parents=True, exist_ok=True)
            (project / path).write_text(text)
        # Installers need the user's registry settings. Runners change their style on variables.
        plain = {key: os.environ[key] for key in ("PATH", "HOME")}
        env = {**(os.environ if "install" in name else plain), "TERM": "dumb", "LANG": "C.UTF-8"}
        env.pop("VIRTUAL_ENV", None)
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
        done = subprocess.run(f"exec 2>&1; {command}", shell=True, cwd=project, env=env, **pipes)
        if bool(done.returncode) != name.endswith("fail") or done.returncode == 127:
            sys.exit(f"{name} ended with {done.returncode}:\n{done.stdout.decode()}")
        return Sample(name, command, _neutral(done.stdout.decode(), project))


def main(wanted: list[str]) -> None:
    FOLDER.mkdir(exist_ok=True)
    for name, project, outcomes, command in RUNS:
        for failing in outcomes if name in wanted or not wanted else ():
            _run(f"{name}-{'fail' if failing else 'pass'}", project(failing), command).save()


if __name__ == "__main__":
    main(sys.argv[1:])
