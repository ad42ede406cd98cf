"""Keeping a real git folder and its stand-in alike. All blocks.

While neither changes, that takes a few `stat` calls.
"""

import os
import re
import stat
import tempfile
from collections.abc import Collection
from contextlib import suppress

from oven_app.features.sandbox.git import carrying, folders, rescuing
from oven_app.features.sandbox.git.changes import Changes, Occasion, Outcome
from oven_app.features.sandbox.git.folders import WORKTREE, Listing, Untrusted, list_folder, unit_of
from oven_app.features.sandbox.git.index import with_marks
from oven_app.project.plumbing import Plumbing
from oven_app.project.refs import Stamp, read_if_there, stamp_of
from oven_app.safety.paths import is_within_any

_STORED = ("objects/", "lfs/")
_NEW_UNIT = re.compile(r"(modules/.+|worktrees/[^/]+)/HEAD")
# What belongs to one working tree. All else is shared by the worktrees of a repository.
_CHECKOUT = re.compile(r"(?!packed-refs|config$|shallow|refs/|logs/refs/|info/exclude|hooks/).*")


class Mirror:
    def __init__(self, real: str, state: str, search_path: str) -> None:
        self.real, self._search_path = real, search_path
        self._folder = tempfile.mkdtemp(dir=state)
        self.original = f"{self._folder}/original"  # where commands see the real folder
        self._hidden: dict[str, Collection[str]] = {}
        self._made: set[str] = set()  # the units that commands made
        self._record = rescuing.Record(self._folder)
        self._start_afresh()

    def _start_afresh(self) -> None:
        self.private = Untrusted(tempfile.mkdtemp(dir=self._folder))
        self._real_listing = self._own_listing = Listing({}, {}, [])
        self._own: dict[str, Stamp] = {}  # the stand-in's entries, as far as they are dealt with
        self._base: dict[str, bytes] = {}
        self._marked: dict[str, list[bytes]] = {}
        self._has_deferred = False

    @property
    def units(self) -> list[str]:
        return self._real_listing.units

    def bring_in(self, hidden: dict[str, Collection[str]]) -> None:
        """`hidden` has the hidden files of each unit's working tree."""
        stale = set()
        for unit in {*hidden, *self._hidden}:
            if hidden.get(unit) != self._hidden.get(unit):
                stale |= {f"{unit}index", f"{_common(unit)}info/exclude"}
        self._hidden = hidden
        if stale or not self._real_listing.is_current():
            self._refresh(stale, self._own, ())

    def carry_over(self, occasion: Occasion, checkouts: Collection[str]) -> Outcome:
        """`checkouts` are the units whose working trees commands may change.

        If it raises, the stand-in keeps the changes for the next try.
        """
        outcome = Outcome()
        if self._own_listing.is_current() and not (occasion.is_final and self._has_deferred):
            return outcome
        listing = list_folder(self.private.root, is_real=False)
        found = listing.entries
        changed = folders.changed_between(self._own, found)
        locks = {path for path in found if path.endswith(".lock")}
        if not occasion.is_final and (locks or "HEAD" not in found):
            return outcome
        changed -= locks
        if "HEAD" not in found:
            outcome.refused.append("the deletion of the repository")
            occasion = occasion._replace(named=())
            changed = {path for path in changed if path in found}
        self._carry(changed, found, occasion, {*checkouts, *self._made}, outcome)
        self._has_deferred = bool(outcome.deferred)
        self._refresh(
            folders.changed_between(self._own, found) - locks, found, outcome.kept, outcome
        )
        return outcome

    def remove_locks(self) -> None:
        """Those of a git that was killed. For when no command is running."""
        for path in [path for path in self._own if path.endswith(".lock")]:
            self.private.remove(path)
            del self._own[path]

    def _carry(
        self,
        changed: set[str],
        found: dict[str, Stamp],
        occasion: Occasion,
        checkouts: set[str],
        outcome: Outcome,
    ) -> None:
        units = [unit for unit in self._real_listing.units if os.path.isdir(f"{self.real}/{unit}")]
        new = self._make_units(changed, found, units, occasion)
        files: dict[str, dict[str, bytes | None]] = {unit: {} for unit in sorted(units)}
        for path in sorted(changed):
            name = path.removeprefix(unit := unit_of(path, units))
            if name.startswith(("modules/", "worktrees/")) and not occasion.is_final:
                outcome.deferred.add(path)
            elif unit in files and not name.startswith(_STORED):
                files[unit][name] = self.private.read(path)
        # Listed after the refs were read, so that none is ahead of its objects.
        stored: dict[str, list[str]] = {}
        for path in list_folder(self.private.root, is_real=False).entries:
            if "objects/" in path:
                unit = unit_of(path, units)
                stored.setdefault(unit, []).append(path.removeprefix(unit))
        for unit, names in files.items():
            git = Plumbing(f"{self.real}/{unit}".rstrip("/"), self._search_path)
            if unit and f"{unit}HEAD" not in found:
                is_alone = not os.path.exists(f"{git.folder}/modules")
                if WORKTREE.fullmatch(unit) and is_alone and occasion.names("worktrees/"):
                    carrying.remove_worktree(git.folder)
                elif names:
                    outcome.refused.append(f"the deletion of .git/{unit}")
                continue
            if WORKTREE.fullmatch(unit):  # its `refs/heads` would be those of the repository
                names = {n: data for n, data in names.items() if not _is_shared(n)}
            if unit not in checkouts and unit not in new and "modules/" not in unit:
                names = {n: data for n, data in names.items() if not _CHECKOUT.fullmatch(n)}
            changes = Changes(
                unit, git, self.private, names, self._base, occasion, outcome, unit in new
            )
            carrying.carry(changes, stored.get(unit, ()), self._marked.get(unit, []))

    def _make_units(
        self, changed: set[str], found: dict[str, Stamp], units: list[str], occasion: Occasion
    ) -> set[str]:
        """Makes the real folders of new worktrees and submodules, and adds them to `units`."""
        new = set()
        for path in sorted(changed & found.keys(), key=len) if occasion.is_final else ():
            name, unit = path.removeprefix(unit_of(path, units)), path.removesuffix("HEAD")
            if _NEW_UNIT.fullmatch(name) and not os.path.lexists(f"{self.real}/{unit}"):
                is_worktree = name.startswith("worktrees/")
                if is_worktree and not self._lasts(unit, occasion):
                    continue  # it would hold its branch long after it is gone
                if unit + ("commondir" if is_worktree else "objects/") in found:
                    head = carrying.make_unit(f"{self.real}/{unit}", is_worktree=is_worktree)
                    self._base[path] = head
                    units.append(unit)
                    new.add(unit)
        self._real_listing.units.extend(new)
        self._made |= new
        return new

    def _lasts(self, worktree: str, occasion: Occasion) -> bool:
        """Whether it is checked out where the user can see it, rather than in the private /tmp."""
        place = os.fsdecode(self.private.read(f"{worktree}gitdir") or b"").strip()
        place = os.path.normpath(os.path.join(self.real, worktree, place))
        return is_within_any(place, occasion.writable)

    def _refresh(
        self,
        stale: set[str],
        seen: dict[str, Stamp],
        kept: Collection[str],
        outcome: Outcome | None = None,
    ) -> None:
        """Copies what is stale or has changed in the real folder. `seen` lists the stand-in."""
        old, real = self._real_listing.entries, list_folder(self.real, is_real=True)
        deferred = outcome.deferred if outcome else set()
        own = {**seen, **{path: self._own.get(path, folders.BORROWED) for path in deferred}}
        paths = (stale | folders.changed_between(old, real.entries)) - deferred
        try:
            self._check_permissions(seen)
            # What is to go comes first, as a file may take a folder's place.
            for path in sorted(paths, key=lambda path: (path in real.entries, path)):
                if path in kept:
                    self._base[path] = read_if_there(f"{self.real}/{path}") or b""
                elif path in real.entries or path in old or self._must_go(path, real.units):
                    self._copy(path, real.entries.get(path), seen, own)
            for unit in real.units:
                self._lend_objects(unit, own)
        except OSError:
            if not old:
                raise
            self._start_afresh()  # a command has left it beyond repair
            self._refresh(set(), {}, ())
            return
        self._record.update(Plumbing(self.real, self._search_path), self.private.root, self._base)
        self._real_listing, self._own = real, own
        listing = list_folder(self.private.root, is_real=False)
        for path in own.keys() - listing.entries.keys():
            if path.removeprefix(unit_of(path, real.units)).startswith(_STORED) or (
                path not in real.entries and path not in self._base
            ):
                del own[path]
        own |= {path: s for path, s in listing.entries.items() if s == folders.FOLDER}
        is_settled = folders.changed_between(own, listing.entries) <= deferred
        self._own_listing = listing if is_settled else Listing({}, {self.private.root: None}, [])

    def _check_permissions(self, seen: dict[str, Stamp]) -> None:
        for path in ("", *(path for path in seen if path.endswith("/"))):
            with suppress(FileNotFoundError, NotADirectoryError):
                if ~os.stat(f"{self.private.root}/{path}").st_mode & stat.S_IRWXU:
                    raise PermissionError(path)

    def _is_newer(self, path: str, seen: dict[str, Stamp]) -> bool:
        """Whether a running command has written or deleted the file since it was listed."""
        file = f"{self.private.root}/{path}"
        is_folder = os.path.isdir(file) and not os.path.islink(file)
        return (None if is_folder else stamp_of(file)) != seen.get(path)

    def _must_go(self, path: str, units: list[str]) -> bool:
        """Other programs' files may stay in the stand-in, where they harm nobody."""
        name = path.removeprefix(unit_of(path, units))
        return name == "info/exclude" or (
            not name.endswith("/") and (_is_shared(name) or carrying.is_obeyed(name))
        )

    def _copy(
        self, path: str, stamp: Stamp | None, seen: dict[str, Stamp], own: dict[str, Stamp]
    ) -> None:
        """Leaves alone what is alike already, as git may be at work in the stand-in."""
        source, private = f"{self.real}/{path}", self.private
        if path.endswith("/"):
            if stamp is None:
                private.remove(path)
                own.pop(path, None)
            elif path not in seen:
                private.make_folder(path)
                own[path] = stamp
            return
        data, info = b"", None
        with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
            if stamp and stat.S_ISREG((found := os.lstat(source)).st_mode):
                data, info = read_if_there(source) or b"", found
        shown, marked = self._for_commands(path, data)
        if self._is_newer(path, seen):
            return
        self._base.pop(path, None)
        if info:
            self._base[path] = data
        if path.endswith("index"):
            self._marked[path.removesuffix("index")] = marked
        if stamp == folders.BORROWED:
            private.link(path, f"{self.original}/{path}")
        elif os.path.islink(source):
            private.link(path, os.readlink(source))
        elif not (shown or info):
            private.remove(path)
        elif path in seen and "hooks/" not in path and private.read(path) == shown:
            return
        else:
            private.write(path, shown, info)
        if now := stamp_of(f"{private.root}/{path}"):
            own[path] = now
        else:
            own.pop(path, None)

    def _for_commands(self, path: str, data: bytes) -> tuple[bytes, list[bytes]]:
        """Keeps git from taking the mask of a hidden file for its content."""
        if path.endswith("index"):
            if data and (hidden := self._hidden.get(unit := path.removesuffix("index"))):
                git = Plumbing(f"{self.real}/{unit}", self._search_path)
                return with_marks(git, data, hidden)
        elif path.endswith("info/exclude"):
            common = path.removesuffix("info/exclude")
            names = [n for u, names in self._hidden.items() if _common(u) == common for n in names]
            if lines := [re.sub(r"([\\*?\[ ])", r"\\\1", n).replace("\n", "?") for n in names]:
                rules = "".join(f"/{line}\n" for line in lines)
                data += carrying.OWN_EXCLUDES + os.fsencode(f"{rules}#\n")
        return data, []

    def _lend_objects(self, unit: str, own: dict[str, Stamp]) -> None:
        """Git LFS finds its own store through this too."""
        path, text = f"{unit}objects/info/alternates", f"{self.original}/{unit}objects\n"
        if not WORKTREE.fullmatch(unit) and self.private.read(path) != os.fsencode(text):
            self.private.make_folder(f"{unit}objects/pack")
            self.private.write(path, os.fsencode(text))
            own[path] = stamp_of(f"{self.private.root}/{path}") or folders.BORROWED


def _common(unit: str) -> str:
    return found[1] or "" if (found := WORKTREE.fullmatch(unit)) else unit


def _is_shared(name: str) -> bool:
    is_passing = name.startswith(("refs/bisect/", "refs/rewritten/", "refs/worktree/"))
    return not (is_passing or _CHECKOUT.fullmatch(name))
