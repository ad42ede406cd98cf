"""Making the plan for a command from the rules, the settings and the workspace. All blocks."""

import glob
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence

from oven.gate import Decision
from oven.host import disk
from oven_app.features.sandbox import Options, git, home
from oven_app.features.sandbox.plan import Plan
from oven_app.features.sandbox.toolchains import Toolchains, find_toolchains
from oven_app.safety.files import FileRules
from oven_app.safety.paths import is_within, is_within_any, outermost
from oven_app.safety.survey import Findings, Survey
from oven_app.storage.home import batch_folders


class Planner:
    """Remembers what is slow to find, and what was true before any command could make a link."""

    def __init__(self, survey: Survey, options: Options, environ: Mapping[str, str]) -> None:
        """The paths in `options` are real ones."""
        self.options, self._survey, self._environ = options, survey, environ
        self._repository: list[str] | None = None
        self._toolchains: Toolchains | None = None
        self._other_surveys: dict[str, Survey] = {}

    def refresh(self) -> None:
        """Something may have been installed."""
        self._toolchains = None

    def toolchains(self, files: FileRules) -> Toolchains:
        if not (found := self._toolchains):
            writable = self._writable(files)
            found = self._toolchains = find_toolchains(self._environ, files.user_home, writable)
        return found

    def plan(self, files: FileRules, *, read_only: bool) -> tuple[Findings, Plan]:
        workspace, options, toolchains = files.workspace, self.options, self.toolchains(files)
        if self._repository is None:
            # A repository of dot files has the home folder for its top.
            paths = git.repository_paths(workspace)
            self._repository = [path for path in paths if not is_within(files.user_home, path)]
        added = self._added(files)
        writable = [] if read_only else self._writable(files)
        readable = _unmoved(options.readable)
        granted = [*added, *_allowed_by_rules(files, added)]
        shown = [*self._repository, *granted, *readable]
        findings = self._findings(files, (path for path in shown if not files.is_secret(path)))

        # A command can make links that point anywhere, so following one may only take rights away.
        withheld = findings.secret + findings.unreadable
        named = [*home.secrets(files), *options.hidden, *_named_by_rules(files, writing=False)]
        secrets = {disk.resolve(path) for path in named if os.path.exists(path)}
        closed = secrets - {*readable}
        logins = (path for path in toolchains.redacted if not self._is_released(files, path))
        secrets = {*secrets, *_real(withheld), *logins} - {*readable}

        guarded = [*findings.unwritable, *findings.control, *git.linked_paths(findings.control)]
        guarded += _named_by_rules(files, writing=True)
        protected = [path for path in map(disk.resolve, guarded) if path not in secrets]
        covered = [path for path in closed if is_within_any(path, writable)]
        protected = [
            p for p in protected if is_within_any(p, writable) and not is_within_any(p, covered)
        ]
        needed = [*toolchains.paths, *self._repository, *granted]
        exempt = [path for path in needed if not is_within_any(path, closed)]
        exempt += (path for path in granted if self._is_released(files, path))
        exempt += files.open_in_oven_home if files.oven_home in closed else []
        # They hold other projects, and for a task of a batch, the commit that solves it.
        tasks = (str(path) for path in batch_folders(self._environ) if path.is_dir())
        private = {*home.private_folders(files), *tasks} - {*readable, *granted}
        return findings, Plan(
            workspace=workspace,
            writable=writable,
            protected=protected,
            hidden=sorted(secrets | private),
            exempt=exempt,
            readable=readable,
            needed=[files.user_home, "/run/current-system", *toolchains.links],
            unchanged_for_git=withheld,
            links=toolchains.links,
            replaced=self._without_logins(files, toolchains, secrets),
        )

    def _without_logins(
        self, files: FileRules, toolchains: Toolchains, hidden: set[str]
    ) -> dict[str, str]:
        return {
            path: text
            for path, text in toolchains.redacted.items()
            if path in hidden and not self.is_forbidden(files, path)
        }

    def _is_released(self, files: FileRules, path: str) -> bool:
        return files.is_released(path) and not self.is_forbidden(files, path)

    def is_forbidden(self, files: FileRules, path: str) -> bool:
        """Whether the user hid it, rather than oven."""
        restriction = files.restriction([path], writing=False)
        return bool(restriction) or is_within_any(path, self.options.hidden)

    def search_writable(self, files: FileRules) -> Findings:
        return self._findings(files, self._added(files))

    def _writable(self, files: FileRules) -> list[str]:
        added = self._added(files)
        return [*added, files.workspace] if home.may_be_writable(files) else added

    def _added(self, files: FileRules) -> list[str]:
        return _unmoved([*self.options.writable, *files.added])

    def _findings(self, files: FileRules, others: Iterable[str]) -> Findings:
        """Secrets stay hidden in each folder that is shown, such as the rest of the repository."""
        findings = self._survey.run(files)
        roots = (
            path
            for path in others
            if not is_within(path, files.workspace) and "/.git/" not in f"{path}/"
        )
        for root in outermost(filter(os.path.isdir, roots)):
            survey = self._other_surveys.get(root) or Survey(root)
            self._other_surveys[root] = survey
            for paths, more in zip(findings, survey.run(files), strict=True):
                paths += more
        return findings


def _real(found: Iterable[str]) -> Iterator[str]:
    """A survey follows no links, so only a last name can be one."""
    for path in found:
        if not os.path.islink(path):
            yield path
        elif os.path.exists(path):
            yield disk.resolve(path)


def _unmoved(paths: Iterable[str]) -> list[str]:
    """Leaves out those that a command has replaced with a link."""
    return [path for path in paths if disk.resolve(path) == path]


def _allowed_by_rules(files: FileRules, added: Sequence[str]) -> Iterator[str]:
    """What `file_read` rules open, unless a command could have moved it by making a link."""
    for entry in files.rules:
        is_fixed = not any(
            is_within_any(p.folder, [files.workspace, *added]) for p in entry.patterns
        )
        if entry.decision is Decision.RUN and not entry.is_for_writing and is_fixed:
            for folder, names in entry.patterns:
                yield from _unmoved(_matches(folder, names))


def _named_by_rules(files: FileRules, *, writing: bool) -> Iterator[str]:
    for entry in files.rules:
        if entry.decision is not Decision.RUN and entry.is_for_writing == writing:
            for folder, names in entry.patterns:
                if set(names) <= {"**"} or not is_within(folder, files.workspace):
                    yield from _matches(folder, names)


def _matches(folder: str, names: tuple[str, ...]) -> Iterator[str]:
    """Nothing is searched, so a `**` before other names reaches one level."""
    if set(names) <= {"**"}:
        yield folder
        return
    for depth in {names, tuple(name for name in names if name != "**")}:
        yield from glob.iglob(os.path.join(glob.escape(folder), *depth), include_hidden=True)
