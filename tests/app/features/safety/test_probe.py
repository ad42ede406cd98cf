"""A sandbox is used only if it passes a trial. Each leak here is made in the real bubblewrap."""

import os
import shutil

import pytest

from oven_app import Slash
from oven_app.features.sandbox import probe
from oven_app.features.sandbox.bubblewrap import Bubblewrap
from oven_app.features.sandbox.cures import Machine, cure
from tests.helpers import write

from .driving import drive, needs_bubblewrap


async def diagnosis(fate):
    async with drive() as oven:
        await oven.expect(fate, "touch x")
        rows = (await oven.app.send(Slash("doctor"))).data
    return next(row.text for row in rows if row.text.startswith("Sandbox"))


@needs_bubblewrap
@pytest.mark.parametrize(
    ("fault", "change"),
    [
        ("wrote outside its workspace", lambda plan: {"writable": plan.shown}),
        ("changed a protected file", lambda _: {"protected": []}),
        ("read a secret", lambda plan: {"hidden": plan.hidden[:1]}),
        ("read in a hidden folder", lambda plan: {"hidden": plan.hidden[1:]}),
        ("failed (", lambda _: {"writable": [], "protected": []}),
    ],
)
async def test_a_sandbox_that_gets_files_wrong_is_not_used(project, monkeypatch, fault, change):
    prepare = Bubblewrap.prepare
    monkeypatch.setattr(
        Bubblewrap, "prepare", lambda self, plan: prepare(self, plan._replace(**change(plan)))
    )
    assert f"a trial command {fault}" in await diagnosis("asks")
    assert not (project / "x").exists()


@needs_bubblewrap
async def test_a_sandbox_on_the_machines_network_is_not_used(project, home, monkeypatch):
    dropping = 'for a; do shift; [ "$a" = --{} ] || set -- "$@" "$a"; done; exec {} "$@"'
    for name, option in (("bwrap", "unshare-net"), ("nsenter", "net")):
        script = dropping.format(option, shutil.which(name))
        write(home / "bin" / name, f"#!/bin/sh\n{script}\n").chmod(0o755)
    monkeypatch.setenv("PATH", f"{home}/bin:{os.environ['PATH']}")
    assert "a trial command connected to a port of this machine." in await diagnosis("asks")


@needs_bubblewrap
async def test_a_sandbox_that_hangs_is_not_used(project, monkeypatch):
    monkeypatch.setattr(Bubblewrap, "with_ports", lambda *_: ["/bin/sleep", "60"])
    monkeypatch.setattr(probe, "SECONDS", 0.2)
    assert "did not end within" in await diagnosis("asks")


@needs_bubblewrap
async def test_the_trial_leaves_nothing_for_commands_to_find(project):
    async with drive() as oven:
        assert "probe" not in (await oven.bash("ls -A . $TMPDIR")).text and not oven.asked


async def test_the_doctor_says_how_to_install_bubblewrap(project, home, monkeypatch):
    monkeypatch.setenv("PATH", str(home))
    problem, *advice = (await diagnosis("asks")).splitlines()
    assert "bwrap was not found" in problem and "bubblewrap" in advice[-1]


APPARMOR = {"proc/sys/kernel/apparmor_restrict_unprivileged_userns": "1\n"}
MASKED = {"proc/self/mountinfo": "7 6 0:5 /sys /proc/sys ro,nosuid - proc proc rw\n"}
FILTERED = {"proc/self/status": "Name:\tsh\nSeccomp:\t2\nSeccomp_filters:\t1\n"}
DOCKER = {".dockerenv": "", "proc/self/attr/current": "docker-default (enforce)\n"}


def cure_for(root, files, programs=("bwrap", "nsenter"), is_root=False):
    for name, text in files.items():
        write(root / name, text)
    for name in programs:
        write(root / "bin" / name, "").chmod(0o755)
    return cure(Machine(f"{root}/bin", is_root=is_root, root=root))


@pytest.mark.parametrize(
    ("release", "is_root", "command"),
    [
        ('ID=linuxmint\nID_LIKE="ubuntu debian"\n', False, "sudo apt-get install bubblewrap"),
        ('ID="rocky"\nID_LIKE="rhel centos fedora"\n', True, "dnf install bubblewrap"),
        ('ID="opensuse-leap"\nID_LIKE="suse opensuse"\n', True, "zypper install bubblewrap"),
        ("ID=other\n", True, "To get one, install the packages bubblewrap"),
    ],
)
def test_the_install_command_fits_the_distribution(tmp_path, release, is_root, command):
    advice = cure_for(tmp_path, {"etc/os-release": release}, ["nsenter"], is_root)
    assert advice.splitlines()[-1].strip().startswith(command)


@pytest.mark.parametrize(
    ("files", "line"),
    [
        (APPARMOR, "sudo apparmor_parser -r /etc/apparmor.d/oven-bwrap"),
        (
            DOCKER | FILTERED | MASKED,
            "docker run --security-opt seccomp=unconfined --security-opt apparmor=unconfined "
            "--security-opt systempaths=unconfined ...",
        ),
        ({".dockerenv": ""} | MASKED, "docker run --security-opt systempaths=unconfined ..."),
        (DOCKER | APPARMOR, "On the container's host: AppArmor keeps"),
        ({"run/.containerenv": ""} | FILTERED | MASKED, "podman run --security-opt unmask=ALL ..."),
        ({"proc/sys/user/max_user_namespaces": "0\n"}, "user.max_user_namespaces=15000 | sudo tee"),
    ],
)
def test_the_cure_fits_the_cause(tmp_path, files, line):
    assert line in cure_for(tmp_path, files)


def test_no_cure_is_offered_without_a_cause(tmp_path):
    assert cure_for(tmp_path, FILTERED | MASKED) == ""


def test_a_programs_path_stays_a_path_in_the_profile(tmp_path):
    advice = cure_for(tmp_path / "a b'{c}", APPARMOR)
    assert "/a?b??c?/bin/bwrap flags=(unconfined) { userns, }' | sudo tee" in advice
