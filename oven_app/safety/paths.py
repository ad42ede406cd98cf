"""Patterns for paths, and the paths that are guarded without any rule."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple

from oven.host import Host, disk, expand_path

# Under the user's home folder.
CREDENTIALS = (
    *(".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".password-store", ".pki"),
    *(".netrc", ".git-credentials", ".npmrc", ".pypirc", ".pgpass", ".my.cnf", ".vault-token"),
    *(".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials", ".terraform.d"),
    *(".config/gh", ".config/glab-cli", ".config/gcloud", ".config/git/credentials", ".config/op"),
    *(".config/rclone", ".config/sops", ".cache/huggingface/token", ".local/share/keyrings"),
    *(".cache/huggingface/stored_tokens", ".local/share/uv/credentials", ".Xauthority"),
    *(".mozilla", ".config/google-chrome", ".config/chromium", ".bash_history", ".zsh_history"),
    *(".claude/.credentials.json", ".claude.json", ".codex/auth.json"),
    ".local/share/opencode/auth.json",
    *(
        ".pi/agent/auth.json",
        ".m2/settings-security.xml",
        ".ivy2/.credentials",
        ".sbt/.credentials",
    ),
    *(".cache/mozilla", ".cache/google-chrome", ".cache/chromium", ".cache/BraveSoftware"),
    *(".cache/thunderbird", ".cache/evolution", ".cache/thumbnails", ".cache/JetBrains"),
    *(
        ".cache/claude-cli-nodejs",
        ".local/share/gem/credentials",
        ".local/share/pypoetry/auth.toml",
    ),
    *(
        "Library/Keychains",
        "Library/Caches/Google",
        "Library/Caches/Firefox",
        ".pub-cache/credentials.json",
    ),
    *(".stack/upload", ".julia/servers", ".julia/logs", ".rye/credentials", ".npm/_logs"),
    *(".dotnet/corefx/cryptography", ".platformio/appstate.json"),
)
SYSTEM_SECRETS = (
    "/etc/shadow",
    "/etc/shadow-",
    "/etc/gshadow",
    "/etc/gshadow-",
    "/etc/ssl/private",
)
# What is in these runs later, outside any sandbox, or decides what oven may do.
CONTROL_NAMES = frozenset(
    (".git", ".oven", ".claude", ".codex", ".mcp.json", ".husky", ".githooks")
)
KEY_HEAD_BYTES = 16_384
_KEY_NAMES = ("id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", "id_ecdsa_sk", "id_ed25519_sk")
_TEMPLATE_ENDINGS = (".example", ".sample", ".template", ".dist", ".defaults")
# Matches each name that is guarded, and few others.
MAY_NEED_GUARD = re.compile(r"\..*|id_.*|.*\.(p12|pfx|ppk|pem|key|p8)", re.IGNORECASE | re.DOTALL)


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def is_within_any(path: str, folders: Iterable[str]) -> bool:
    return f"{path}/".startswith(tuple([folder.rstrip("/") + "/" for folder in folders]))


def parents(path: str) -> Iterator[str]:
    while path != (path := posixpath.dirname(path)):
        yield path


def outermost(paths: Iterable[str]) -> list[str]:
    """Those that are inside none of the others."""
    known = set(paths)
    return sorted(path for path in known if known.isdisjoint(parents(path)))


def has_secret_name(path: str) -> bool:
    name = posixpath.basename(path).lower()
    if name in (".env", ".envrc") or name.startswith(".env."):
        return not name.endswith(_TEMPLATE_ENDINGS)
    return name in _KEY_NAMES or name.endswith((".p12", ".pfx", ".ppk"))


def may_be_key(path: str) -> bool:
    """Certificates and other public things have these endings too, so the content decides."""
    return path.lower().endswith((".pem", ".key", ".p8"))


def read_key_head(path: str) -> bytes:
    """The start of a local file that may be a key. Blocks."""
    try:
        return disk.read(path, 0, KEY_HEAD_BYTES) if may_be_key(path) else b""
    except OSError:
        return b""


async def read_or_empty(host: Host, path: str, size: int) -> bytes:
    try:
        return await host.read(path, size=size)
    except OSError:
        return b""


def has_wildcard(text: str) -> bool:
    return any(character in text for character in "*?[")


class PathPattern(NamedTuple):
    """Covers what `names` matches under `folder`, and all that is inside a match."""

    folder: str
    names: tuple[str, ...]

    @property
    def literal(self) -> str:
        """A text that is in every path that it covers."""
        pieces = re.split(r"\[.*\]|[*?]", "*".join(self.names))
        return max(pieces, key=len) or self.folder

    def covers(self, path: str, *, any_case: bool = False) -> bool:
        folder, names = self
        if any_case:
            path, folder, names = path.lower(), folder.lower(), tuple(map(str.lower, names))
        if not is_within(path, folder):
            return False
        parts = [part for part in path[len(folder) :].split("/") if part]
        reached = {0}  # the numbers of path parts that the names so far can match
        for name in names:
            if name == "**":
                reached = set(range(min(reached), len(parts) + 1))
            else:
                reached = {n + 1 for n in reached if n < len(parts) and _is_named(parts[n], name)}
            if not reached:
                return False
        return True


def _is_named(part: str, name: str) -> bool:
    return part == name or fnmatchcase(part, name)  # `[id]` is a real name in web projects


def is_bare_name(pattern: str) -> bool:
    return "/" not in pattern.rstrip("/") and pattern.rstrip("/") not in ("~", ".", "..")


async def resolve_pattern(host: Host, workspace: str, pattern: str) -> set[PathPattern]:
    """As written, and with links followed. A bare name matches at any depth of the workspace."""
    parts = posixpath.normpath(expand_path(host, "", pattern)).split("/")
    fixed = next((n for n, part in enumerate(parts) if has_wildcard(part)), len(parts))
    start = "/" if parts[0] == "" else workspace
    folder, names = posixpath.normpath(posixpath.join(start, *parts[:fixed])), tuple(parts[fixed:])
    forms = {PathPattern(folder, names), PathPattern(await host.resolve(folder), names)}
    if is_bare_name(pattern):
        forms.add(PathPattern(workspace, ("**", *parts)))
    return forms


async def expand_glob(host: Host, pattern: str, limit: int) -> list[str] | None:
    """The paths that an absolute pattern can match. None if there are more than `limit`."""
    found = ["/"]
    for name in filter(None, pattern.split("/")):
        if not has_wildcard(name):
            found = [posixpath.join(folder, name) for folder in found]
            continue
        folders, found = found, []
        for folder in folders:
            found.append(posixpath.join(folder, name))  # the shell's word if nothing matches
            try:
                entries = await host.list_folder(folder)
            except OSError:
                continue
            # The shell has classes such as [[:alpha:]] that fnmatch lacks.
            loose = name.partition("[")[0] + "*" if "[" in name else name
            found += (
                posixpath.join(folder, entry)
                for entry in entries
                if fnmatchcase(entry, loose) and (name[0] == "." or entry[0] != ".")
            )
            if len(found) > limit:
                return None
    return found
