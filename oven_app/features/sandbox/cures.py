"""What to do about a Linux on which bubblewrap is missing or does not work. All blocks."""

import re
import shlex
import shutil
from contextlib import suppress
from pathlib import Path

# By a word of ID or ID_LIKE in os-release: the command, and the package that has nsenter.
_INSTALLERS = {
    "debian": ("apt-get install", "util-linux"),
    "ubuntu": ("apt-get install", "util-linux"),
    "fedora": ("dnf install", "util-linux"),
    "rhel": ("dnf install", "util-linux"),
    "arch": ("pacman -S", "util-linux"),
    "suse": ("zypper install", "util-linux"),
    "alpine": ("apk add", "util-linux-misc bash"),
}
_SWITCHES = {"user.max_user_namespaces": 15_000, "kernel.unprivileged_userns_clone": 1}
_PROFILE = "/etc/apparmor.d/oven-bwrap"


class Machine:
    def __init__(self, path: str, *, is_root: bool, root: Path = Path("/")) -> None:
        self.path, self.root, self.sudo = path, root, "" if is_root else "sudo "

    def text(self, name: str) -> str:
        with suppress(OSError):
            return (self.root / name).read_text(errors="replace").strip()
        return ""

    @property
    def container(self) -> str:
        marks = {"run/.containerenv": "podman", ".dockerenv": "docker"}
        return next((kind for mark, kind in marks.items() if (self.root / mark).exists()), "")

    def setting(self, name: str) -> str:
        return self.text(f"proc/sys/{name.replace('.', '/')}")


def cure(machine: Machine) -> str:
    """Sentences, with lines to paste. Empty if no known cause is there."""
    bwrap = shutil.which("bwrap", path=machine.path)
    if not (bwrap and shutil.which("nsenter", path=machine.path)):
        return _install(machine)
    of_kernel = _switch_on(machine) or _for_apparmor(machine, bwrap)
    if of_kernel and machine.container:
        of_kernel = f"On the container's host: {of_kernel}"
    return "\n".join(filter(None, [_in_container(machine), of_kernel]))


def _install(machine: Machine) -> str:
    names = re.findall(r"^ID(?:_LIKE)?=(.*)", machine.text("etc/os-release"), re.MULTILINE)
    for word in re.findall(r"\w+", " ".join(names)):
        if word in _INSTALLERS:
            command, others = _INSTALLERS[word]
            return f"To get one, run:\n  {machine.sudo}{command} bubblewrap {others}"
    return "To get one, install the packages bubblewrap and util-linux."


def _in_container(machine: Machine) -> str:
    if not machine.container:
        return ""
    is_podman = machine.container == "podman"
    label, options = machine.text("proc/self/attr/current"), []
    # Podman's filter lets user namespaces be made, and Docker's does not.
    if not is_podman and re.search(r"^Seccomp:\s*2", machine.text("proc/self/status"), re.M):
        options.append("seccomp=unconfined")
    if "(enforce)" in label:
        options.append("apparmor=unconfined")
    if ":container_t:" in label:
        options.append("label=disable")
    # The kernel mounts no new /proc while a part of the old one is covered.
    if re.search(r" /proc/(sys|kcore|keys) ", machine.text("proc/self/mountinfo")):
        options.append("unmask=ALL" if is_podman else "systempaths=unconfined")
    if not options:
        return ""
    flags = " ".join(f"--security-opt {option}" for option in options)
    return (
        "The container forbids it. These options allow it, but weaken the container itself:\n"
        f"  {machine.container} run {flags} ...\n"
        "If the container is all the protection that you need, use `--mode auto` instead."
    )


def _switch_on(machine: Machine) -> str:
    off = [f"{name}={value}" for name, value in _SWITCHES.items() if machine.setting(name) == "0"]
    if not off:
        return ""
    file, sudo = "/etc/sysctl.d/60-user-namespaces.conf", machine.sudo
    return (
        "User namespaces are turned off. To turn them on, run:\n"
        f"  printf '%s\\n' {' '.join(off)} | {sudo}tee {file}\n  {sudo}sysctl -p {file}"
    )


def _for_apparmor(machine: Machine, bwrap: str) -> str:
    if machine.setting("kernel.apparmor_restrict_unprivileged_userns") != "1":
        return ""
    # AppArmor knows a program by its real path, and reads that as a pattern.
    program = re.sub(r"[^\w/.+-]", "?", str(Path(bwrap).resolve()))
    profile = f"abi <abi/4.0>, profile oven-bwrap {program} flags=(unconfined) {{ userns, }}"
    return (
        "AppArmor keeps user namespaces from bubblewrap. To allow them to it alone, run:\n"
        f"  echo {shlex.quote(profile)} | {machine.sudo}tee {_PROFILE}\n"
        f"  {machine.sudo}apparmor_parser -r {_PROFILE}"
    )
