"""Agent Skills: folders with a `SKILL.md`, listed by description and read on demand."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from oven import Capability, ToolContext, ToolError, tool
from oven.gate import RUN, Decision, Verdict
from oven.host import Host
from oven_app import ExtensionApi, Prompt, explain
from oven_app.config.borrowed import BorrowedCommand, BorrowedSkill
from oven_app.extensions.services import CommandFile
from oven_app.project.documents import read_document, read_each, read_skill
from oven_app.project.repository import project_folders
from oven_app.project.templates import fill_in, is_for_model, slash_name, unrestricted
from oven_app.safety.policy import Policy
from oven_app.stages import Judge, Precedence, Section
from oven_app.storage.files import names_in

PLACES = (".oven/skills", ".agents/skills")
DEPTH = 2  # a folder that is no skill may be a group of them
MAX_DESCRIPTION_CHARS = 1_024
MAX_LISTING_CHARS = 30_000
MIN_DESCRIPTION_CHARS = 60


def _fill_in(text: str, typed: str | None) -> str:
    return text if typed is None else fill_in(text, typed, numbered=False)


class Skill(NamedTuple):
    name: str
    description: str
    host: Host
    path: Path
    for_model: bool
    is_users: bool  # and not a project's
    # Where its other files may be read without asking; only the user's own skills get that.
    open_folder: str
    fill_in: Callable[[str, str | None], str] = _fill_in  # as for `BorrowedSkill`


async def _find_skills(api: ExtensionApi) -> dict[str, Skill]:
    """The first of a name wins: the user's, the workspace's, then the repository's."""
    here, bases = api.config.home_host, await project_folders(api.host, api.config.workspace)
    users = [api.config.home / "skills"]
    if home := here.environ.get("HOME"):
        users += [Path(home, place) for place in PLACES[1:]]
    places = [(api.host, base / place) for base in reversed(bases) for place in PLACES]
    own = [(here, place) for place in users]
    found: list[Skill] = []
    for host, place in own if api.config.ignores_project else own + places:
        is_users = (host, place) in own
        read = partial(_read_skill, host, is_users=is_users, is_open=is_users and api.host.is_local)
        groups = [place]
        for _ in range(DEPTH):
            folders = [folder for group in groups for folder in await _inside(api, host, group)]
            at_level = [each for each in await read_each(folders, read, api.warn) if each]
            found += at_level
            taken = {skill.path.parent for skill in at_level}
            groups = [folder for folder in folders if folder not in taken and folder.name[0] != "."]
    for each in reversed(api.config.borrowed(BorrowedSkill)):
        is_open = each.is_users and api.host.is_local
        folder = await each.host.resolve(str(each.path.parent)) if is_open else ""
        about = each.description[:MAX_DESCRIPTION_CHARS]
        facts = each.host, each.path, each.for_model, each.is_users
        found.append(Skill(each.name, about, *facts, folder, each.fill_in))
    skills: dict[str, Skill] = {}
    for skill in sorted(found, key=lambda skill: not skill.is_users):
        skills.setdefault(skill.name, skill)
    return skills


async def _inside(api: ExtensionApi, host: Host, folder: Path) -> list[Path]:
    try:
        return [folder / name for name in await names_in(host, folder)]
    except OSError as error:
        api.warn(f"Skills were skipped: {explain(error)}.")
        return []


async def _read_skill(host: Host, folder: Path, *, is_users: bool, is_open: bool) -> Skill | None:
    if not (document := await read_skill(host, folder)):
        return None
    path = unrestricted(document).path
    description = document.line("description", required=True)
    return Skill(
        slash_name(document.line("name") or folder.name),
        description[:MAX_DESCRIPTION_CHARS],
        host,
        path,
        for_model=is_for_model(document),
        is_users=is_users,
        open_folder=await host.resolve(str(folder)) if is_open else "",
    )


def _listing(skills: list[Skill]) -> str:
    """With very many skills each description gets shorter, so that none is left out."""
    share = max(MAX_LISTING_CHARS // len(skills), MIN_DESCRIPTION_CHARS)
    lines = (f"- {skill.name}: {skill.description[:share]}" for skill in skills)
    return "\n".join(["When a task fits one of these skills, call skill_read first:", *lines])


async def register(api: ExtensionApi) -> None:
    skills = await _find_skills(api)
    for_model = {name: skill for name, skill in skills.items() if skill.for_model}
    by_right = sorted(api.config.borrowed(BorrowedCommand), key=lambda each: each.is_trusted)
    commands = {each.name: each for each in by_right if each.name not in skills}

    async def text_of(skill: Skill, typed: str | None = None) -> str:
        body = (await read_document(skill.host, skill.path)).body
        is_in_reach = api.host.is_local or skill.host is api.host
        where = f"in {skill.path.parent}" if is_in_reach else "on another machine, out of reach"
        return skill.fill_in(f"The skill {skill.name}. Its files are {where}.\n\n{body}", typed)

    async def use(skill: Skill, arguments: str) -> Prompt:
        return Prompt(await text_of(skill, arguments))

    @tool(Capability.READ)
    async def skill_read(name: str) -> str:
        """Read a skill's instructions."""
        known = slash_name(name.strip().removeprefix("/"))
        command: BorrowedCommand | CommandFile | None = commands.get(known)
        if command:  # the model gets what the user would by that name
            command = {each.name: each for each in api.services(CommandFile)}.get(known, command)
        if known not in for_model and not (command and command.for_model):
            raise ToolError(f"There is no skill {name!r}. Use a name from your instructions.")
        rules = (
            api.service(Policy).rules(each, "skill_read") for each in (Decision.DENY, Decision.ASK)
        )
        if name != known and any(rules):  # they were matched against another spelling
            raise ToolError(f"Write the name as {known!r}.")
        if command:
            return command.text if isinstance(command, CommandFile) else command.fill_in(None)
        return await text_of(for_model[known])

    def let_read(context: ToolContext, verdict: Verdict) -> Verdict:
        if verdict.decision is Decision.ASK and context.tool.capability is Capability.READ:
            folders = (skill.open_folder for skill in skills.values() if skill.open_folder)
            if any(f"{context.path}/".startswith(f"{folder}/") for folder in folders):
                return RUN
        return verdict

    for skill in skills.values():
        stage = Precedence.SKILL if skill.is_users else Precedence.PROJECT_SKILL
        api.add_slash_command(skill.name, skill.description[:100], partial(use, skill), stage=stage)
    if skills:
        api.judge(let_read, stage=Judge.ALLOW)
    if for_model:
        api.add_tool(skill_read)
        api.add_fragment("skills", _listing(list(for_model.values())), stage=Section.PROJECT)
