"""Real package managers, confined, with the index and the certificate that the user has set."""

import os
import pwd
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers import git, make_repository, write

from .driving import needs_bubblewrap
from .package_site import HOST, URL, build_site, can_isolate, run_isolated

pytestmark = needs_bubblewrap
PYTHON = os.path.realpath(sys.executable)
RULE = [f"network({HOST})"]
# Each program's command, and a file that it leaves in the project.
INSTALLS = {
    "pip": (f"{PYTHON} -m pip install --target vendor tiny", "vendor/tiny.py"),
    "uv": (f"uv pip install --python {PYTHON} --target vendor tiny", "vendor/tiny.py"),
    "npm": ("npm install --no-audit tiny", "node_modules/tiny/index.js"),
    "pnpm": ("pnpm add tiny", "node_modules/tiny/index.js"),
    "cargo": ("cargo add tiny && cargo fetch", "Cargo.lock"),
    "go": ("go mod init app && go get tiny.test/tiny@v1.0.0", "go.sum"),
    "git": (f"git clone {URL}/tiny/.git tiny", "tiny/README"),
}


def need(program):
    if program == "pip":
        is_there = not subprocess.run([PYTHON, "-c", "import pip"], capture_output=True).returncode
    else:
        is_there = shutil.which(program)
    if not is_there:
        pytest.skip(f"{program} is not installed")


@pytest.fixture
def site(tmp_path, home, project, monkeypatch):
    if not can_isolate():
        pytest.skip("it needs unshare, ip and openssl")
    authority = home / "company/ca.crt"
    build_site(tmp_path / "site", authority)
    write(
        home / ".config/pip/pip.conf", f"[global]\nindex-url = {URL}/simple\ncert = {authority}\n"
    )
    write(home / ".config/uv/uv.toml", f'[[index]]\nurl = "{URL}/simple"\ndefault = true\n')
    write(home / ".npmrc", f"registry={URL}/npm/\ncafile={authority}\n//x.test/:_authToken=abc\n")
    cargo = f'[source.crates-io]\nreplace-with = "own"\n[http]\ncainfo = "{authority}"\n'
    write(home / ".cargo/config.toml", f'{cargo}[registries.own]\nindex = "sparse+{URL}/cargo/"\n')
    write(home / ".config/go/env", f"GOPROXY={URL}/go\nGOSUMDB=off\nGOFLAGS=-modcacherw\n")
    identity = "[user]\nname = Test\nemail = test@example.invalid\n"
    write(home / ".gitconfig", f"{identity}[http]\nsslCAInfo = {authority}\n")
    if uv := shutil.which("uv"):  # it may be a link into /tmp, which commands do not share
        monkeypatch.setenv("PATH", f"{Path(uv).resolve().parent}:{os.environ['PATH']}")
    monkeypatch.setenv("SSL_CERT_FILE", str(authority))
    monkeypatch.setenv("RUSTUP_HOME", str(Path(pwd.getpwuid(os.getuid()).pw_dir, ".rustup")))
    write(project / "package.json", '{"name": "app"}\n')
    write(project / "Cargo.toml", '[package]\nname = "app"\nversion = "1.0.0"\nedition = "2021"\n')
    write(project / "src/lib.rs", "")
    return tmp_path / "site"


@pytest.mark.parametrize("program", INSTALLS)
def test_an_install_needs_only_the_rule(site, project, program):
    need(program)
    command, made = INSTALLS[program]
    outcome = run_isolated(site, [command], allow=RULE)
    assert not outcome["failures"] and not outcome["denials"]
    assert (project / made).exists()


@pytest.mark.parametrize("program", INSTALLS)
def test_without_the_rule_an_install_gives_up_and_names_it(site, program):
    need(program)
    outcome = run_isolated(site, [{"command": INSTALLS[program][0], "timeout": 60}])
    (failure,) = outcome["failures"]
    assert f"--allow '{RULE[0]}'" in failure and "Timed out" not in failure
    assert outcome["denials"] == [f"{HOST}:443"]


@pytest.mark.parametrize("store", ["", "--store-dir ~/elsewhere"])
def test_pnpm_changes_nothing_when_all_is_installed(site, project, store):
    need("pnpm")
    listing = "find node_modules/.pnpm/tiny* -printf '%i %p\\n'"
    commands = [listing, "pnpm install --frozen-lockfile", listing]
    outcome = run_isolated(site, commands, before=f"pnpm add tiny {store}")
    assert not outcome["failures"] and not outcome["denials"]
    assert outcome["texts"][0] == outcome["texts"][2]
    assert not list(project.rglob(".pnpm-store"))


def test_pnpm_installs_from_the_users_store_with_no_network(site, project):
    need("pnpm")
    before = "pnpm add tiny && rm -r node_modules"
    outcome = run_isolated(site, ["pnpm install --frozen-lockfile"], before=before)
    assert not outcome["failures"] and not outcome["denials"]
    assert (project / "node_modules/tiny/index.js").exists()


def test_an_unattended_run_adds_a_dependency_probes_a_server_tests_and_commits(site, project):
    need("uv")
    write(project / "pyproject.toml", '[project]\nname = "app"\nversion = "1"\n')
    write(project / ".gitignore", ".venv\n__pycache__\n")
    write(project / "index.html", "hello")
    check = "class T(unittest.TestCase):\n  def test(self): assert tiny.ANSWER == 42\n"
    write(project / "test_app.py", f"import tiny, unittest\n{check}")
    make_repository(project)
    probe = "import urllib.request as r; print(r.urlopen('http://localhost:8000').read())"
    commands = [
        f"uv add --python {PYTHON} tiny",
        {"command": "uv run python -m http.server 8000", "background": True},
        {"command": f'until uv run python -c "{probe}" 2>/dev/null; do :; done', "timeout": 30},
        "uv run python -m unittest",
        "git add -A && git commit -m 'Use tiny'",
    ]
    outcome = run_isolated(site, commands, allow=RULE)
    assert not outcome["failures"] and not outcome["denials"]
    assert outcome["texts"][2] == "b'hello'" and "OK" in outcome["texts"][3]
    assert git("show", "--format=%s", "--name-only").split() == [
        *("Use", "tiny", "pyproject.toml", "uv.lock")
    ]
