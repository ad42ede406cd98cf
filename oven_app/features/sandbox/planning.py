"""Making the plan for a command from the rules, the settings and the workspace. All blocks."""

import glob
import os
from collections.abc import Iterator, Mapping

from oven.gate import Decision
from oven_app.features.sandbox import Options, git, home
from oven_app.features.sandbox.plan import Plan
from oven_app.safety.files import FileRules
from oven_app.safety.paths import is_within, is_within_any, outermost
from oven_app.safety.survey import Findings


def needed_paths(workspace: str, environ: Mapping[str, str]) -> list[str]:
    """The home folder, the programs and the repository."""
    paths = [environ.get("HOME", ""), *environ.get("PATH", "").split(":"), "/run/current-system"]
    paths = [path for path in paths if not is_within(path, workspace)]
    return [os.path.normpath(path) for path in paths + git.repository_paths(workspace)]


def make_plan(
    files: FileRules, findings: Findings, options: Options, needed: list[str], *, read_only: bool
) -> Plan:
    """The paths in `options` are absolute, and were resolved before any command ran."""
    writable = [] if read_only else _unmoved(options.writable)
    if not read_only and home.may_be_writable(files):
        writable.append(files.workspace)

    # A command can make links that point anywhere, so following one may only take rights away.
    withheld = findings.secret + findings.unreadable
    secrets = [*home.secrets(files), *withheld, *options.hidden]
    secrets += _named_by_rules(files, writing=False)
    existing = {os.path.realpath(path) for path in secrets if os.path.exists(path)}
    hidden = outermost(existing - {*options.readable})

    guarded = [*findings.unwritable, *findings.control, *git.linked_paths(findings.control)]
    guarded += _named_by_rules(files, writing=True)
    protected = [
        path
        for path in map(os.path.realpath, guarded)
        if is_within_any(path, writable) and not is_within_any(path, hidden)
    ]
    exempt = files.open_in_oven_home if files.oven_home in hidden else []
    readable = _unmoved(options.readable)
    return Plan(files.workspace, writable, protected, hidden, exempt, readable, needed, withheld)


def _unmoved(paths: tuple[str, ...]) -> list[str]:
    """Leaves out those that a command has replaced with a link."""
    return [path for path in paths if os.path.realpath(path) == path]


def _named_by_rules(files: FileRules, *, writing: bool) -> Iterator[str]:
    """Outside the workspace nothing is searched, so there `**` reaches one level."""
    for entry in files.rules:
        if entry.decision is not Decision.RUN and entry.is_for_writing == writing:
            for folder, names in entry.patterns:
                if set(names) <= {"**"}:
                    yield folder
                elif not is_within(folder, files.workspace):
                    for depth in {names, tuple(name for name in names if name != "**")}:
                        pattern = os.path.join(glob.escape(folder), *depth)
                        yield from glob.iglob(pattern, include_hidden=True)
