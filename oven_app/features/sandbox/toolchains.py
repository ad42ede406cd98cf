"""What builds and tests need from the home folders, which are otherwise hidden. All blocks."""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from oven.host import disk
from oven_app.safety.paths import is_within, is_within_any, outermost

# Under the home folder: where installers and version managers put programs, libraries and caches.
# The credentials that some of them hold stay hidden.
_INSTALLED = """
.cache .local/bin .local/lib .local/lib64 .local/libexec .local/include .local/pipx .local/opt
.pyenv .virtualenvs .rye .pixi .conda .poetry miniconda3 anaconda3 miniforge3 mambaforge micromamba
.nvm .config/nvm .fnm .volta .nodenv .npm .npm-global .node-gyp .node_modules .pnpm-store .yarn .bun
.deno .cargo .rustup go/bin go/pkg .goenv .gvm .sdkman .jdks .jenv .gradle .m2/repository
.m2/wrapper .ivy2 .sbt .konan Android/Sdk .rbenv .rubies .rvm .gem .dotnet .nuget/packages .ghcup
.cabal .stack .opam .elan .julia .juliaup .mix .pub-cache .swiftly .asdf .proto .nix-profile
.linuxbrew .ccache .conan2/p .platformio .espressif perl5 R nltk_data .terminfo .fonts
Library/Caches/ms-playwright Library/Caches/Cypress Library/Caches/pypoetry Library/Caches/node-gyp
Library/Caches/Coursier Library/Caches/deno
Library/pnpm Library/Python Library/Android/sdk Library/Java
""".split()  # noqa: SIM905
_IN_DATA_FOLDER = """
uv pipx virtualenv virtualenvs pypoetry hatch pdm mamba pnpm fnm mise rtx gem coursier bob man
pkgconfig cmake fonts jupyter/kernels
""".split()  # noqa: SIM905
_SETTINGS = """
.gitconfig .gitignore .gitignore_global .gitattributes .editorconfig .tool-versions .python-version
.nvmrc .node-version .ruby-version .npmrc .yarnrc .yarnrc.yml .bunfig.toml .pip/pip.conf .condarc
.pydistutils.cfg .cargo/config .cargo/config.toml .m2/settings.xml .m2/toolchains.xml .asdfrc .gemrc
.cabal/config .gradle/gradle.properties .bundle/config .bazelrc .rustfmt.toml .clang-format
.ripgreprc
""".split()  # noqa: SIM905
_IN_SETTINGS_FOLDER = """
git/config git/ignore git/attributes pip/pip.conf uv/uv.toml uv/.python-version pypoetry/config.toml
pdm/config.toml ruff/ruff.toml pnpm/rc pnpm/config.yaml go/env mise/config.toml ccache/ccache.conf
""".split()  # noqa: SIM905
# Variables that say where programs, libraries, caches and certificates are.
_LOCATING = re.compile(
    r"(CARGO|RUSTUP|PNPM|VOLTA|JAVA|ANDROID|ANDROID_NDK|GRADLE_USER|GEM|CUDA|PIPX|WORKON|COREPACK"
    r"|MAVEN|M2|POETRY|PIXI|XDG_CACHE)_HOME|(PYENV|RBENV|NODENV|DOTNET|VCPKG|ANDROID_SDK)_ROOT"
    r"|(NVM|FNM|SDKMAN|ASDF|ASDF_DATA|MISE_DATA|UV_CACHE|UV_TOOL|UV_PYTHON_INSTALL|SSL_CERT)_DIR"
    r"|GO(ROOT|CACHE|MODCACHE)|VIRTUAL_ENV|(CONDA|MAMBA_ROOT)_PREFIX|BUN_INSTALL|CPATH"
    r"|(LD_LIBRARY|LIBRARY|PKG_CONFIG|CMAKE_PREFIX|NODE|GEM|PLAYWRIGHT_BROWSERS)_PATH"
    r"|SSL_CERT_FILE|(REQUESTS|CURL)_CA_BUNDLE|NODE_EXTRA_CA_CERTS|npm_config_(cache|prefix)"
)
# A setting that names a file which its tool needs too.
_NAMES_FILE = re.compile(
    r"^\s*(?:path|excludesfile|attributesfile|hookspath|template(?:dir)?|cafile|cert|sslcainfo)"
    r"\s*=\s*\"?([^\"\r\n]+)",
    re.IGNORECASE | re.MULTILINE,
)
_SETS_SECRET = re.compile(
    r"^.*(?:(?:token|secret|passw(?:or)?d|passphrase|_auth|authident|api[_.-]?key|extraheader)"
    r"[\"']?\s*[=:>]|^BUNDLE_\w+__\w+: *\"?[^\s/]+:[^\s/]+$).*\n?",
    re.IGNORECASE | re.MULTILINE,
)
_LOGIN_IN_URL = re.compile(r"(?<=://)(?:[^/\s:@]*:[^/\s@]+|[\w-]{20,})@")
# One of these beside a `bin` shows that the folder around both is an installation.
_PARTS = ("lib", "lib64", "libexec", "pkg", "pyvenv.cfg", "conda-meta", "packages", "versions")
_SHARED = re.compile(r"/(tmp|var/tmp|run(/user(/\d+)?)?|proc|dev|root|(home|Users)(/[^/]+)?)")
_SYSTEM_PROGRAMS = ("/bin", "/sbin", "/usr/bin", "/usr/sbin")
_MAX_SETTINGS_BYTES = 200_000
_MAX_LINKS = 40


class Toolchains(NamedTuple):
    paths: list[str]  # real ones, to be read
    links: dict[str, str]  # those on the way to them, with their targets
    redacted: dict[str, str]  # files of settings that hold a login, with their text without it


def find_toolchains(environ: Mapping[str, str], home: str, writable: Sequence[str]) -> Toolchains:
    """Nothing is learnt from the `writable` folders, where a command can plant a link."""
    finder = _Finder(home, writable)
    data = environ.get("XDG_DATA_HOME") or f"{home}/.local/share"
    settings = environ.get("XDG_CONFIG_HOME") or f"{home}/.config"
    finder.follow(environ.get("HOME", ""))
    finder.add(f"{home}/{name}" for name in _INSTALLED)
    finder.add(f"{data}/{name}" for name in _IN_DATA_FOLDER)
    for name in filter(_LOCATING.fullmatch, environ):
        finder.add(environ[name].split(":"))
    finder.add(f"{folder}/pkg" for folder in environ.get("GOPATH", "").split(":") if folder)
    for folder in dict.fromkeys(environ.get("PATH", "").split(":")):
        finder.add_programs(folder)
    finder.add_installation(f"{sys.base_prefix}/bin")
    for path in (f"{home}/{name}" for name in _SETTINGS):
        finder.add_settings(path)
    for path in (f"{settings}/{name}" for name in _IN_SETTINGS_FOLDER):
        finder.add_settings(path)
    return Toolchains(outermost(finder.paths), finder.links, finder.redacted)


def without_logins(settings: str) -> str:
    return _LOGIN_IN_URL.sub("", _SETS_SECRET.sub("", settings))


class _Finder:
    def __init__(self, home: str, writable: Sequence[str]) -> None:
        self._home, self._writable = home, writable
        self._shared = [home, *(f"{home}/{n}" for n in (".local", ".local/share", ".config", "go"))]
        self.paths: set[str] = set()
        self.links: dict[str, str] = {}
        self.redacted: dict[str, str] = {}

    def follow(self, path: str) -> str:
        """The real path, noting each link. Empty if it is missing or leads to a writable folder."""
        real, waiting, links = "/", path.split("/")[::-1], 0
        if not (path.startswith("/") and os.path.exists(path)):
            return ""
        while waiting and links < _MAX_LINKS:
            step = os.path.normpath(os.path.join(real, waiting.pop()))
            if is_within_any(step, self._writable):
                return ""
            try:
                target = self.links[step] = os.readlink(step)
            except OSError:
                real = step
                continue
            waiting += target.split("/")[::-1]
            real, links = "/" if target.startswith("/") else real, links + 1
        return "" if waiting else real

    def add(self, paths: Iterable[str]) -> None:
        self.paths.update(real for real in map(self.follow, paths) if real and self._is_own(real))

    def _is_own(self, folder: str) -> bool:
        """False for a folder that all sorts of programs share."""
        is_shared = any(is_within(shared, folder) for shared in self._shared)
        return not (is_shared or _SHARED.fullmatch(folder))

    def add_programs(self, folder: str) -> None:
        if not (real := self.follow(folder)) or real in _SYSTEM_PROGRAMS or not self._is_own(real):
            return
        self.add([real])
        self.add_installation(real)
        with suppress(OSError), os.scandir(real) as entries:
            links = [entry.path for entry in entries if entry.is_symlink()]
            files = filter(os.path.isfile, map(self.follow, links))
            programs = [path for path in files if os.access(path, os.X_OK)]
            self.paths.update(programs)
            for beside in set(map(os.path.dirname, programs)):
                self.add_installation(beside)

    def add_installation(self, programs: str) -> None:
        top, modules, _ = programs.partition("/node_modules/")
        prefix, name = os.path.split(programs)
        if modules:
            self.add([f"{top}/node_modules"])
        elif name in ("bin", "sbin", "condabin", "shims"):
            parts = [f"{prefix}/{part}" for part in _PARTS if os.path.exists(f"{prefix}/{part}")]
            # Of a project that is on the path, only what its programs load is shown.
            is_project = name != "shims" and os.path.exists(f"{prefix}/.git")
            if parts and self._is_own(prefix) and not is_project:
                self.add([prefix])
            elif prefix != self._home:
                self.add([programs, *(part for part in parts if "/lib" in part[len(prefix) :])])

    def add_settings(self, path: str) -> None:
        real = self.follow(path)
        if not real or real in self.paths:
            return
        self.add([real])
        with suppress(OSError):
            text = os.fsdecode(disk.read(real, 0, _MAX_SETTINGS_BYTES))
            if (plain := without_logins(text)) != text:
                self.redacted[real] = plain
            for named in self._files_named(text, os.path.dirname(path)):
                self.add_settings(named)

    def _files_named(self, text: str, folder: str) -> Iterator[str]:
        for name in map(str.strip, _NAMES_FILE.findall(text)):
            yield self._home + name[1:] if name.startswith("~/") else os.path.join(folder, name)
