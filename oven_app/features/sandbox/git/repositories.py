"""The repositories that the commands of one sandbox can reach. All blocks."""

import os
import threading
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import NamedTuple

from oven import OvenError
from oven.errors import explain
from oven.host import disk
from oven.host.programs import search_path
from oven_app.features.sandbox.git.changes import Occasion
from oven_app.features.sandbox.git.hooks import HOOK_FOLDERS, History, HookFolder
from oven_app.features.sandbox.git.mirror import Mirror
from oven_app.features.sandbox.git.settings import Settings, read_settings, with_their_files
from oven_app.features.sandbox.git.vetting import Identity, Vetted, identity_of
from oven_app.features.sandbox.plan import Plan, StandIn
from oven_app.project.generated import GENERATED
from oven_app.project.plumbing import GitFailed, Plumbing
from oven_app.project.repository import git_folders, repository_around
from oven_app.safety.paths import is_within, is_within_any, outermost, parents
from oven_app.safety.survey import Findings

# Each costs every command two mounts. Those farther from the workspace's top stay read-only.
MAX_STAND_INS = 32


class Report(NamedTuple):
    refused: list[str]  # each in words that can follow "undid"
    disarmed: list[str]  # paths
    failures: list[str]


class Repositories:
    def __init__(self, workspace: str, environ: Mapping[str, str], state: str) -> None:
        self._workspace, self._environ, self._state = workspace, environ, state
        self._search_path = search_path(environ, workspace)
        self._lock = threading.Lock()
        # Looked up before any command has run, as one could point `.git` at another project.
        self._home = disk.resolve(environ.get("HOME", "/"))
        top = repository_around(workspace)
        self.top = top = None if top != workspace and is_within(self._home, top or "/") else top
        self._around = [f"{top}/.git"] if top else []
        self._writable: list[str] = []
        self._own_folders = [disk.resolve(f) for f in git_folders(top)] if top else []
        self._vetted = Vetted(workspace, self._may_change, self._search_path)
        self._mirrors: dict[Identity | None, Mirror] = {}
        self._hook_folders: dict[tuple[str, Identity | None], HookFolder] = {}
        self._histories: dict[str, History] = {}  # by working tree
        self._tops: dict[str, str] = {}  # of each git folder, its working tree
        self._settings: dict[str, Settings] = {}
        self._submodules: set[str] = set()  # the search of the workspace may skip their folders

    def settings_of(self, top: str) -> Settings:
        if not (known := self._settings.get(top)) or not known.is_current():
            self._settings[top] = read_settings(top, self._environ, self._search_path)
        return self._settings[top]

    def differences(self, top: str, *revisions: str) -> list[str]:
        """The files in which they differ; none if git does not know them."""
        git = Plumbing(git_folders(top)[0], self._search_path)
        with suppress(GitFailed, OSError):
            options = ("--name-only", "--no-renames", "-z", "--end-of-options")
            return os.fsdecode(git.run("diff", *options, *revisions, "--")).split("\0")[:-1]
        return []

    def can_stand_in(self, top: str) -> bool:
        """Whether git can write there in the sandbox."""
        common = git_folders(top)[-1]
        return bool(self._state) and not os.path.exists(f"{common}/reftable") and _is_plain(common)

    def prepare(self, plan: Plan, findings: Findings, *, is_alone: bool, frees_links: bool) -> Plan:
        """`is_alone` if no other command is running, so that all that is there is the user's."""
        with self._lock:
            self._writable = plan.writable or self._writable
            gits = self._gits(findings)
            tops = [os.path.dirname(git) for git in gits]
            settings = [self.settings_of(top) for top in tops[:MAX_STAND_INS] or [self._workspace]]
            if is_alone:
                obeyed = (path for each in settings for path in each.obeyed)
                self._vetted.trust(gits, findings.heads, filter(self._may_change, obeyed))
            self._tops = {disk.resolve(git_folders(top)[0]): top for top in tops}
            stand_ins = self._stand_ins(plan, findings, is_alone) if self._state else []
            plan = with_their_files(plan, settings, self._home)
            if self._state and plan.writable:
                obeyed_paths = {path for each in settings for path in each.obeyed}
                stand_ins += self._hook_stand_ins(plan, findings, obeyed_paths)
        replaced, protected = [each.real for each in stand_ins], set(plan.protected)
        if frees_links:  # whatever takes their place is vetted
            protected -= {*filter(os.path.isfile, {*gits} - {*self._around})}
        outside = sorted(p for p in protected if p in replaced or not is_within_any(p, replaced))
        return plan._replace(protected=outside, stand_ins=stand_ins)

    def _may_change(self, path: str) -> bool:
        return is_within_any(path, [self._workspace, *self._writable])

    def _gits(self, findings: Findings) -> list[str]:
        found = (path for path in findings.control if path.lower().endswith("/.git"))
        found = (path for path in found if self._may_change(path))
        return list(dict.fromkeys([*self._around, *found, *sorted(self._submodules)]))

    def _roots(self, tops: Collection[str]) -> list[str]:
        commons = {disk.resolve(git_folders(top)[-1]) for top in tops}
        reached = (c for c in commons if self._may_change(c) or c in self._own_folders)
        return sorted(outermost(filter(_is_plain, reached)), key=lambda root: root.count("/"))

    def _stand_ins(self, plan: Plan, findings: Findings, is_alone: bool) -> list[StandIn]:
        # With folders, whose files git would take for deleted.
        withheld = {*findings.secret, *findings.unreadable}.intersection(plan.hidden)
        stand_ins, hidden = [], self._hidden_by_folder(sorted({*plan.unchanged_for_git, *withheld}))
        for root in self._roots(self._tops.values())[:MAX_STAND_INS]:
            is_secret = any(is_within(path, root) for path in plan.hidden)
            is_secret = is_secret or plan.hiding()(root)
            if is_secret or not self._vetted.knows(root):
                continue
            if (key := identity_of(root)) not in self._mirrors:
                self._mirrors[key] = Mirror(root, self._state, self._search_path)
            mirror = self._mirrors[key]
            mirror.real = root
            try:
                if is_alone:
                    mirror.remove_locks()
                mirror.bring_in(
                    {_unit(f, root): n for f, n in hidden.items() if is_within(f, root)}
                )
            except OSError:
                continue  # it stays read-only
            is_writable = (
                is_within_any(self._workspace if root in self._own_folders else root, plan.writable)
                and os.access(root, os.W_OK)
                and not os.path.exists(f"{root}/reftable")
                and not is_within_any(root, findings.unwritable)
            )
            stand_ins.append(StandIn(root, mirror.private.root, mirror.original, is_writable))
        return stand_ins

    def _hook_stand_ins(self, plan: Plan, findings: Findings, obeyed: set[str]) -> list[StandIn]:
        named = {path for path in findings.control if os.path.basename(path) in HOOK_FOLDERS}
        hooks, stand_ins = named | obeyed, []
        ruled = [*findings.unwritable, *plan.hidden, *({*plan.protected} - hooks)]
        ruled = [path for path in ruled if is_within_any(path, plan.writable)] if hooks else []
        for path in outermost(filter(self._may_change, hooks))[:MAX_STAND_INS]:
            history = self._history_for(path)  # before a command can add to it
            is_free = not any(is_within(path, each) or is_within(each, path) for each in ruled)
            if not (history and is_free and path in plan.protected and os.path.isdir(path)):
                continue
            if (key := (path, identity_of(path))) not in self._hook_folders:
                self._hook_folders[key] = HookFolder(path, history, self._state)
            with suppress(OSError):  # it stays read-only
                if (folder := self._hook_folders[key]).bring_in():
                    stand_ins.append(StandIn(path, folder.private, folder.original, True))
        return stand_ins

    def _history_for(self, path: str) -> History | None:
        top = next((top for top in parents(path) if top in self._tops.values()), None)
        if top and top not in self._histories:
            self._histories[top] = History(top, self._search_path)
        return self._histories.get(top or "")

    def _is_committed(self, path: str) -> bool:
        return any(history.holds_all(path) for history in self._histories.values())

    def _hidden_by_folder(self, paths: list[str]) -> dict[str, list[str]]:
        folder_of = {top: folder for folder, top in self._tops.items()}
        hidden: dict[str, list[str]] = {}
        for path in paths:
            if top := next((top for top in parents(path) if top in folder_of), None):
                hidden.setdefault(folder_of[top], []).append(path[len(top) + 1 :])
        return hidden

    def settle(
        self,
        named: Collection[str],
        look: Callable[[], Findings] | None,
        written: Collection[str] = (),
    ) -> Report:
        """Carries changes over. With `look`, a command has ended, and new repositories count.

        `written` is from `Trail.repositories`.
        """
        report, findings = Report([], [], []), look() if look else None
        with self._lock:
            mirrors = [m for key, m in self._mirrors.items() if _finds(m, key, findings)]
            occasion = Occasion(
                self._workspace, _originals(mirrors), named, findings is not None, self._writable
            )
            for mirror in mirrors:
                with _noting_failure(report, "git's changes are not saved yet"):
                    report.refused.extend(self._carry_over(mirror, occasion))
            if findings:
                self._carry_hooks(report)
                for check in self._checks(
                    mirrors, findings, list(filter(self._is_inside, written))
                ):
                    with _noting_failure(report, "Something new that git obeys was not checked"):
                        report.disarmed.extend(check)
        return report

    def _carry_hooks(self, report: Report) -> None:
        for (path, identity), folder in self._hook_folders.items():
            if identity_of(path) == identity and disk.resolve(path) == path:
                with _noting_failure(report, "A change of git's hooks is not saved"):
                    if undone := list(folder.carry_over()):
                        shown = os.path.relpath(os.path.commonpath(undone), self._workspace)
                        report.refused.append(f"a change of {shown}")

    def _checks(
        self, mirrors: list[Mirror], findings: Findings, written: list[str]
    ) -> Iterator[Iterator[str]]:
        units = {f"{m.real}/{unit}".rstrip("/") for m in mirrors for unit in m.units}
        vetted, originals = self._vetted, _originals(mirrors)
        for git in (path for path in written if path.endswith("/.git")):
            yield vetted.vet_written(git, units, originals)
        for git in filter(self._is_inside, self._gits(findings)):
            yield vetted.vet_git(git, units, originals)
        for head in (*findings.heads, *(path for path in written if path.endswith("/HEAD"))):
            if os.path.dirname(head) not in units and self._may_change(head):
                yield vetted.vet_bare(head)
        yield vetted.vet_obeyed(self._is_committed)

    def _carry_over(self, mirror: Mirror, occasion: Occasion) -> list[str]:
        root = mirror.real
        tops = {_unit(f, root): top for f, top in self._tops.items() if is_within(f, root)}
        outcome = mirror.carry_over(occasion, tops)
        for unit, path in outcome.submodules:
            if unit in tops and not GENERATED.isdisjoint(path.split("/")):
                self._submodules |= set(filter(self._is_inside, [f"{tops[unit]}/{path}/.git"]))
        return outcome.refused

    def _is_inside(self, git: str) -> bool:
        folder = os.path.dirname(git)
        return self._may_change(git) and disk.resolve(folder) == folder


@contextmanager
def _noting_failure(report: Report, what: str) -> Iterator[None]:
    try:
        yield
    except (OSError, OvenError) as error:
        report.failures.append(f"{what}: {explain(error).rstrip('.')}.")


def _originals(mirrors: list[Mirror]) -> dict[str, str]:
    return {f"{m.original}/{u}objects": f"{m.real}/{u}objects" for m in mirrors for u in m.units}


def _is_plain(folder: str) -> bool:
    """Some tools build a git folder from links to others."""
    paths = [f"{folder}/{name}" for name in ("HEAD", "objects", "refs")]
    return all(os.path.exists(path) and not os.path.islink(path) for path in paths)


def _unit(folder: str, root: str) -> str:
    return f"{folder}/"[len(root) + 1 :]


def _finds(mirror: Mirror, key: Identity | None, findings: Findings | None) -> bool:
    """A command may have moved the real folder, and put another in its place."""
    for path in (mirror.real, *(findings.control if findings else ())):
        if identity_of(path) == key and disk.resolve(path) == path:
            mirror.real = path
            return True
    return False
