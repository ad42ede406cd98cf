"""The verdict on a shell command, part by part."""

import posixpath
import re
from collections.abc import Iterator, Sequence

import trio

from oven import Mode, ToolContext
from oven.gate import RUN, Decision, Verdict
from oven_app.features.permissions import programs
from oven_app.features.permissions.files import FileRules, Objection
from oven_app.features.permissions.naming import Namer, TooManyPaths
from oven_app.features.permissions.parts import Part, take_apart
from oven_app.features.permissions.paths import is_within
from oven_app.features.permissions.policy import Policy, is_builtin_bash
from oven_app.features.permissions.removal import REBUILT, deleted_by, loss_in, overwritten_by
from oven_app.features.permissions.rules import UNKNOWN, Rule
from oven_app.features.permissions.shell import Script, Word

# Longer scripts are parsed on a thread.
_QUICK_CHARS = 300
# These change the files that they name; the second group only the last that they name.
_CHANGE_ALL = ("rm", "mv", "tee", "touch", "truncate", "chmod", "mkdir")
_CHANGE_LAST = ("cp", "ln", "install", "rsync")


async def judge_command(policy: Policy, context: ToolContext, verdict: Verdict) -> Verdict:
    text = context.arguments["command"]
    is_quick = len(text) <= _QUICK_CHARS
    parsed = take_apart(text) if is_quick else await trio.to_thread.run_sync(take_apart, text)
    is_confined = bool(policy.confines and await policy.confines(context))
    review = _Review(policy, await policy.file_rules(), context, *parsed, is_confined)
    try:
        objections = await review.objections()
        if objections:
            first = next((o for o in objections if o.decision is Decision.DENY), objections[0])
            return Verdict(first.decision, first.reason)
        return verdict if verdict.decision is Decision.RUN else await review.approve(verdict)
    except TooManyPaths:
        denial = (o for o in review.by_command_rules() if o.decision is Decision.DENY)
        return Verdict(*next(denial, (Decision.ASK, "It names too many paths to check."))[:2])


class _Review:
    def __init__(
        self,
        policy: Policy,
        files: FileRules,
        context: ToolContext,
        script: Script,
        parts: list[Part],
        is_confined: bool,
    ) -> None:
        self._policy, self._files, self._context = policy, files, context
        self._script, self._parts, self._is_confined = script, parts, is_confined
        self._namer = Namer(policy.host, context.agent.workspace, parts)
        self._rights = context.agent.rights
        # An allow rule was given with the right to write in mind.
        self._allowed = [] if self._rights is Mode.ASK else policy.rules(Decision.RUN, "bash")
        self._allows_all = any(not rule.pattern for rule in self._allowed)
        self._has_file_limits = any(entry.decision is not Decision.RUN for entry in files.rules)

    async def objections(self) -> list[Objection]:
        """What denies the command, or asks about it whatever the sandbox and allow rules say."""
        found = list(self.by_command_rules())
        is_guarded = self._rights is not Mode.AUTO
        if self._has_file_limits or (is_guarded and not self._is_confined):
            found += await self._about_reading(guards_secrets=is_guarded and not self._is_confined)
        for word in self._written():
            for both in await self._namer.paths(word):
                guard = self._files.control_guard(both) if is_guarded else None
                found += filter(None, [self._files.restriction(both, writing=True) or guard])
        cannot_write = self._is_confined and self._rights is Mode.ASK
        if is_guarded and not cannot_write:
            for part in self._parts:
                if reason := await self._irreversible(part):
                    found.append(Objection(Decision.ASK, reason))
            if reason := await self._loss("It", await self._files_among(self._script.writes)):
                found.append(Objection(Decision.ASK, reason))
        has_limits = self._has_file_limits or any(
            self._policy.rules(decision, "bash") for decision in (Decision.DENY, Decision.ASK)
        )
        if not self._script.is_readable and (has_limits or (is_guarded and not self._allows_all)):
            reason = "oven cannot parse this command. Write it more simply, or as a script."
            found.append(Objection(Decision.ASK, reason))
        return found

    def by_command_rules(self) -> Iterator[Objection]:
        for decision, effect in ((Decision.DENY, "forbids"), (Decision.ASK, "asks about")):
            for rule in self._policy.rules(decision, "bash"):
                for part in self._parts if rule.pattern else ():
                    forms = (part.assignments + part.values, part.values, part.essence)
                    if any(map(rule.matches_command, forms)):
                        yield Objection(decision, f"The rule {rule} {effect} `{part}`.")
                    elif rule.may_match_command(part.essence) or part.program_is_glob:
                        yield Objection(Decision.ASK, f"`{part}` could match the rule {rule}.")

    async def _about_reading(self, guards_secrets: bool) -> list[Objection]:
        found: list[Objection] = []
        named = (word for part in self._parts for word in programs.possible_paths(part))
        for word in (*named, *self._script.reads):
            for written, resolved in await self._namer.paths(word):
                objection = self._files.restriction((resolved, written), writing=False)
                if not objection and guards_secrets:
                    objection = await self._files.secret_guard(self._policy.host, written, resolved)
                found += filter(None, [objection])
        if not self._is_confined and self._policy.is_local:
            for part in filter(programs.searches_folders, self._parts):
                found += await self._about_search(part, guards_secrets)
        return found

    async def _about_search(self, part: Part, guards_secrets: bool) -> list[Objection]:
        folders, names_files = [], False
        for word in part.words[1:]:
            for _, resolved in await self._namer.paths(word):
                if info := await self._policy.host.stat(resolved):
                    folders += [resolved] * (info.kind == "folder")
                    # The pattern, or an option's value, could be the name of a file by chance.
                    names_files |= word is part.words[-1] and programs.ends_in_path(part)
        if not names_files:
            folders += await self._namer.folders()
        findings, found = await self._policy.findings(self._files), []
        for path in findings.unreadable + findings.secret * guards_secrets:
            if programs.reaches(part, path) and any(is_within(path, f) for f in folders):
                secret = Objection(Decision.ASK, f"{self._files.shown(path)} may hold secrets.")
                decision, reason, _ = self._files.restriction([path], writing=False) or secret
                advice = f" `{part}` would search it; the grep tool leaves it out."
                found.append(Objection(decision, reason + advice))
        return found

    def _written(self) -> Iterator[Word]:
        yield from self._script.writes
        for part in self._parts:
            targets = [word for word in part.words[1:] if not word.value.startswith("-")]
            in_place = part.program == "sed" and programs.has_option(
                part.values, "-i", "--in-place"
            )
            if part.program in _CHANGE_ALL:
                yield from targets
            elif in_place:
                yield from targets[1:]
            elif part.program in _CHANGE_LAST:
                yield from targets[-1:]

    async def _irreversible(self, part: Part) -> str:
        if any(rule.pattern and "*" not in rule.pattern for rule in self._allowing(part)):
            return ""
        if programs.changes_git_config(part):
            return f"`{part}` changes git's settings, which can name programs to run."
        if programs.discards_work(part):
            return f"`{part}` discards work that undo may not bring back."
        words, patterns = deleted_by(part)
        paths = [written for word in words for written, _ in await self._namer.paths(word)]
        paths += await self._files_among(overwritten_by(part))
        if self._deletes_unknown_folders(part):
            workspace = self._files.workspace
            names = await self._policy.host.list_folder(workspace) if self._is_confined else []
            everything = [f"{workspace}/{name}" for name in names if name != ".git"]
            if not self._is_confined or await self._loss("It", everything):
                return f"`{part}` deletes folders that are known only once it runs."
        return await self._loss(f"`{part}`", paths, patterns)

    def _deletes_unknown_folders(self, part: Part) -> bool:
        if part.program != "rm" or UNKNOWN not in part.values:
            return False
        mentioned = set(re.findall(r"[\w.-]+", self._context.arguments["command"]))
        is_recursive = programs.has_option(part.values, "-r", "-R", "--recursive")
        return is_recursive and mentioned.isdisjoint(("mktemp", "TMPDIR", *REBUILT))

    async def _files_among(self, words: list[Word]) -> list[str]:
        """Those that exist, and that no rule allows to be written."""
        return [
            path
            for word in words
            for _, path in await self._namer.paths(word)
            if not self._files.find(Decision.RUN, path, writing=True)
            and await self._policy.is_file(path)
        ]

    async def _loss(self, subject: str, paths: list[str], patterns: Sequence[str] = ()) -> str:
        workspace = self._files.workspace
        # Elsewhere a confined command finds read-only files, or its own temporary folder.
        paths = [path for path in paths if is_within(path, workspace) or not self._is_confined]
        if not (paths and self._policy.is_local):
            return ""
        uncovered = await self._policy.uncovered() if self._policy.uncovered else []
        loss = await trio.to_thread.run_sync(
            loss_in, paths, patterns, workspace, uncovered, abandon_on_cancel=True
        )
        return loss and f"{subject} discards {loss}, which undo may not bring back."

    def _allowing(self, part: Part) -> list[Rule]:
        return [r for r in self._allowed if not r.pattern or r.matches_command(part.for_allowing)]

    async def approve(self, verdict: Verdict) -> Verdict:
        """The command would ask. It runs if each of its parts is allowed or plainly only reads."""
        if self._allows_all:
            return RUN
        if self._script.is_opaque:
            return verdict
        parts = [part for part in self._parts if not part.only_wraps]
        unmatched = [part for part in parts if not self._allowing(part)]
        open_parts = [part for part in unmatched if not await self._is_plain(part)]
        if self._context.arguments.get("unsandboxed") and unmatched == parts:
            open_parts = open_parts or parts  # leaving the sandbox takes a rule or a yes
        needs = {f"`{part}`": programs.rule_for(part) for part in open_parts}
        for words, sign, tool in (
            (self._script.reads, "<", "file_read"),
            (self._script.writes, ">", "file_write"),
        ):
            for word in words:
                needs |= await self._needs_of_redirection(word, sign, tool)
        if not needs:
            return RUN
        rules = dict.fromkeys(needs.values())
        offer = ", ".join(rules) if all(rules) and self._rights is not Mode.ASK else ""
        is_whole = len(self._parts) == 1 and len(open_parts) == len(needs)
        detail = "" if is_whole else f" Not yet allowed: {', '.join(list(needs)[:5])}."
        return Verdict(Decision.ASK, verdict.reason + detail, offer if len(rules) <= 5 else "")

    async def _needs_of_redirection(self, word: Word, sign: str, tool: str) -> dict[str, str]:
        if word.value == UNKNOWN or not self._namer.knows_folders:
            return {f"`{sign} …`": ""}
        writing, needs = sign == ">", {}
        for _, path in await self._namer.paths(word):
            is_allowed = self._files.find(Decision.RUN, path, writing=writing) is not None
            if writing:
                is_allowed &= self._rights is not Mode.ASK
            if not is_allowed and (writing or not is_within(path, self._files.workspace)):
                needs[f"`{sign} {word.value}`"] = self._files.rule_for(tool, path)
        return needs

    async def _is_plain(self, part: Part) -> bool:
        """Whether it only reads, and only inside the workspace."""
        host, workspace = self._policy.host, self._files.workspace
        if not (is_builtin_bash(self._context.tool) and programs.only_reads(part)):
            return False
        if not self._namer.knows_folders:
            return False
        if programs.searches_folders(part) and not self._sees_all_secrets():
            return False
        # Ordinary files can pass for a bare repository, whose settings git would then obey.
        if part.program == "git" and (
            await self._namer.folders() != [workspace] or await host.stat(f"{workspace}/HEAD")
        ):
            return False
        for word in programs.possible_paths(part):
            for written, path in await self._namer.paths(word):
                if word.is_glob and posixpath.basename(written).startswith("-"):
                    return False  # a file's name would become an option
                is_open = is_within(path, workspace) or path == "/dev/null"
                is_open = is_open or bool(self._files.find(Decision.RUN, path, writing=False))
                # /proc/self is another folder for the command than for oven.
                if not is_open and (path.startswith(("/proc", "/dev")) or await host.stat(path)):
                    return False
        return True

    def _sees_all_secrets(self) -> bool:
        holds_home = is_within(self._files.user_home, self._files.workspace)
        return self._policy.is_local and self._policy.survey.is_complete and not holds_home
