"""A plan as a profile for Seatbelt. Pure: paths are parameters, and never part of the text.

Among the rules for one operation, the last that matches decides. A rule for a single operation
beats one for its family, such as `file-read*`, wherever it stands.
"""

from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import NamedTuple

from oven_app.features.sandbox.plan import Plan
from oven_app.safety.paths import is_within_any, parents

# Other programs' temporary files are here. The last is another name for the home folders.
SHARED = ("/private/tmp", "/private/var/tmp", "/private/var/folders", "/System/Volumes/Data/Users")

# Each by name, as another would tell any process's environment.
_SYSCTLS = """
kern.argmax kern.boottime kern.hostname kern.maxfiles kern.maxfilesperproc kern.maxproc kern.ngroups
kern.osproductversion kern.osrelease kern.ostype kern.osvariant_status kern.osversion
kern.secure_kernel kern.usrstack64 kern.version sysctl.proc_cputype vm.loadavg
""".split()  # noqa: SIM905
_SYSCTL_FAMILIES = ("hw.", "machdep.cpu.", "kern.proc.pid.", "kern.proc.pgrp.", "net.routetable.")
# None for the keychain, the clipboard, name look-ups, certificate checks or starting apps.
_SERVICES = (
    "com.apple.system.opendirectoryd.libinfo",  # users' names
    "com.apple.system.opendirectoryd.membership",
    "com.apple.bsd.dirhelper",  # for Xcode's git and cc
    "com.apple.PowerManagement.control",
)


def _each(kind: str, names: Iterable[str]) -> str:
    return " ".join(f'({kind} "{name}")' for name in names)


# `deny default` is not trusted with information on processes, XPC services, or the two `fcntl`
# calls that write through a descriptor that is open for reading.
_START = f"""(version 1)
(deny default)
(deny process-info*)
(deny mach-lookup (xpc-service-name-prefix ""))
(deny system-fcntl (fcntl-command 80 110))
(allow process-exec process-fork)
(allow process-info* (target same-sandbox))
(allow signal (target same-sandbox))
(allow sysctl-read {_each("sysctl-name", _SYSCTLS)} {_each("sysctl-name-prefix", _SYSCTL_FAMILIES)})
(allow sysctl-write (sysctl-name "kern.grade_cputype"))
(allow mach-lookup {_each("global-name", _SERVICES)})
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
(allow ipc-posix-sem)
(allow ipc-posix-shm (ipc-posix-name-prefix "/psm_"))
(allow pseudo-tty)
(allow system-socket (socket-domain AF_UNIX))
(allow network-bind network-inbound (local tcp "localhost:*"))
(allow file-read*)"""
# Only terminals that the command made. Apple's bash keeps here-documents in /var/tmp.
_END = """(deny file-read* (regex #"^/dev/ttys"))
(allow file-read* file-write* file-ioctl (literal "/dev/ptmx"))
(allow file-read* file-write* file-ioctl
  (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))
(allow file-write-data file-ioctl
  (literal "/dev/null") (literal "/dev/zero") (regex #"^/dev/fd/[0-9]+$"))
(allow file-read-metadata file-write-data (literal "/private/var/tmp"))
(allow file-read* file-write* (regex #"^/private/var/tmp/sh-thd-[0-9]+$"))
"""


class Profile(NamedTuple):
    text: str
    parameters: dict[str, str]


def profile_for(plan: Plan, state: str, temporary: str) -> Profile:
    """Commands may read the folder `state`, and write in `temporary`. They reach no port."""
    names: dict[str, str] = {}

    def rule(head: str, paths: Iterable[str], form: str = "(subpath {})") -> list[str]:
        keys = [names.setdefault(path, f"P{len(names)}") for path in paths]
        filters = "".join("\n  " + form.format(f'(param "{key}")') for key in keys)
        return [f"({head}{filters})"] if keys else []  # with no filter it would cover everything

    def rules(operation: str, allowed: Mapping[str, bool]) -> Iterator[str]:
        ordered = sorted(allowed, key=lambda path: (len([*parents(path)]), allowed[path], path))
        for is_allowed, paths in groupby(ordered, allowed.get):
            yield from rule(f"{'allow' if is_allowed else 'deny'} {operation}", paths)

    reading, writing = _reading(plan, state), _writing(plan, state, temporary)
    # Programs look at each folder on a path, and git compares a hidden file's size and time.
    passed = [*filter(reading.get, reading), *plan.links]
    seen = {*plan.links, *plan.unchanged_for_git, *(up for path in passed for up in parents(path))}
    # A rule holds for a path, so moving a folder would take what is inside out of its reach.
    fixed = {up for path in writing for up in (path, *parents(path)) if _is_writable(up, writing)}
    lines = [
        _START,
        *rules("file-read*", reading),
        *rules("file-write*", writing),
        *rule("allow file-read-metadata", sorted(seen), "(literal {})"),
        *rule("deny file-write-unlink", sorted(fixed), "(literal {})"),
        *rule("allow network-bind", [temporary], "(local unix-socket (subpath {}))"),
        *rule("allow network-outbound", [temporary], "(remote unix-socket (subpath {}))"),
        _END,
    ]
    return Profile("\n".join(lines), {key: path for path, key in names.items()})


def port_rules(ports: Iterable[int]) -> str:
    """To add to a profile's text."""
    return "".join(f'(allow network-outbound (remote tcp "localhost:{p:d}"))\n' for p in ports)


def _reading(plan: Plan, state: str) -> dict[str, bool]:
    is_hidden = plan.hiding()
    needed = (p for p in plan.needed if is_within_any(p, SHARED) and not is_hidden(p))
    allowed = dict.fromkeys(SHARED, False) | dict.fromkeys([*needed, *plan.shown, state], True)
    return _changes(allowed | dict.fromkeys(plan.hidden, False), default=True)


def _writing(plan: Plan, state: str, temporary: str) -> dict[str, bool]:
    allowed = {plan.workspace: False} | dict.fromkeys([*plan.writable, temporary], True)
    closed = [*plan.protected, *plan.hidden, *(each.real for each in plan.stand_ins), state]
    return _changes(allowed | dict.fromkeys(closed, False), default=False)


def _changes(allowed: Mapping[str, bool], *, default: bool) -> dict[str, bool]:
    """Leaves out what follows from a folder further up, as a profile's size is limited."""
    return {
        path: value
        for path, value in allowed.items()
        if value != next((allowed[up] for up in parents(path) if up in allowed), default)
    }


def _is_writable(path: str, writing: Mapping[str, bool]) -> bool:
    return next((writing[up] for up in (path, *parents(path)) if up in writing), False)
