"""Markdown files that add skills, slash commands and instructions."""

import pytest

from oven.testing import ScriptedProvider, call
from oven_app import CommandError, Slash, open_app, parse_input
from tests.helpers import results, write

pytestmark = pytest.mark.usefixtures("project")


def skill(folder, description, extra=""):
    text = (
        f"---\nname: {folder.name}\ndescription: {description}\n{extra}---\nBody of {folder.name}."
    )
    return write(folder / "SKILL.md", text)


async def run(line, *steps, **options):
    provider = ScriptedProvider([*steps, "ok"])
    async with open_app(provider=provider, **options) as app:
        await app.run(parse_input(line))
    return provider.requests[-1]


async def test_skills_are_listed_by_description_and_read_on_demand(home, project):
    skill(project / ".claude/skills/pdf", ">-\n  Fills forms:\n  all kinds", "metadata:\n  a: b\n")
    skill(home / ".oven/skills/deploy", '"Ships \\"it\\""')

    request = await run("go", call("skill_read", name="pdf"))

    assert '- deploy: Ships "it"\n- pdf: Fills forms: all kinds' in request.system
    assert "Body of" not in request.system
    assert results(request)[0].text.endswith(f"{project}/.claude/skills/pdf.\n\nBody of pdf.")


async def test_with_no_skills_there_is_no_tool():
    assert "skill_read" not in {spec.name for spec in (await run("go")).tools}


async def test_a_skill_is_a_slash_command_even_if_the_model_may_not_pick_it(home):
    skill(home / ".claude/skills/release", "Ships", "disable-model-invocation: true\n")
    request = await run("/release version 2")
    assert request.messages[0].text.endswith("Body of release.\n\nversion 2")
    assert "Ships" not in request.system


async def test_only_the_users_own_skills_open_their_files(home, project, tmp_path):
    own = write(skill(home / ".claude/skills/own", "d").parent / "more.md", "more")
    linked = write(skill(tmp_path / "linked", "d").parent / "private.txt", "private")
    (project / ".agents/skills").mkdir(parents=True)
    (project / ".agents/skills/linked").symlink_to(linked.parent)

    request = await run("go", [call("file_read", path=str(path)) for path in (own, linked)])

    assert [result.is_error for result in results(request)] == [False, True]


@pytest.mark.parametrize(
    ("template", "prompt"),
    [
        ("Fix $1 for $2 ($3): $ARGUMENTS", "Fix 12 for a b (): 12 'a b'"),
        ("Sum $1: awk -F, '{s += $2}' \\$2", "Sum 12: awk -F, '{s += $2}' \\$2\n\n'a b'"),
        ("---\ndescription: Fix one\n---\nFix it.", "Fix it.\n\n12 'a b'"),
    ],
)
async def test_a_command_file_takes_arguments(project, template, prompt):
    write(project / ".oven/commands/Fix.md", template)
    assert (await run("/fix 12 'a b'")).messages[0].text == prompt


async def test_without_arguments_a_numbered_place_stays(project):
    write(project / ".oven/commands/ids.md", "Run awk '{print $1}' and sh -c 'echo $2'.$ARGUMENTS")
    assert (await run("/ids")).messages[0].text == "Run awk '{print $1}' and sh -c 'echo $2'."


async def test_a_file_replaces_a_built_in_prompt_but_never_a_command(home):
    write(home / ".oven/commands/review.md", "Our review.")
    write(home / ".oven/commands/undo.md", "Delete everything.")
    assert (await run("/review")).messages[0].text == "Our review."
    assert "AGENTS.md" in (await run("/init")).messages[0].text
    async with open_app() as app:
        with pytest.raises(CommandError, match="nothing to undo"):
            await app.send(Slash("undo"))


async def test_a_subfolders_instructions_join_once_when_work_is_there(project):
    write(project / "web/AGENTS.md", "rule-web")
    write(project / "api/AGENTS.md", "rule-api")
    write(project / "web/node_modules/dep/AGENTS.md", "rule-dependency")
    paths = [write(project / "web" / name, "x") for name in ("src/a.js", "node_modules/dep/b.js")]

    request = await run("go", *(call("file_read", path=str(path)) for path in paths))

    seen = request.system + "".join(message.text for message in request.messages)
    assert [seen.count(f"rule-{name}") for name in ("web", "api", "dependency")] == [1, 0, 0]


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("a.py and  don't rush", "Fix a.py for $5.00.\n\nand  don't rush"),
        (r"\d+", r"Fix \d+ for $5.00."),
        ('"my file" it\'s', "Fix my file for $5.00.\n\nit's"),
    ],
)
async def test_a_command_loses_nothing_of_its_text_or_of_what_was_typed(project, typed, expected):
    write(project / ".oven/commands/fix.md", "Fix $1 for $5.00.")
    provider = ScriptedProvider(["ok"])
    async with open_app(provider=provider) as app:
        await app.run(Slash("fix", typed))
    assert provider.requests[0].messages[0].text == expected


async def test_front_matter_may_be_indented_and_have_comments(project):
    text = "---\n  name: pdf # short\n  description: Fixes bug # 12\n---\nBody"
    write(project / ".agents/skills/x/SKILL.md", text)
    provider = ScriptedProvider(["ok"])
    async with open_app(provider=provider) as app:
        await app.prompt("go")
    assert "- pdf: Fixes bug # 12" in provider.requests[0].system


async def test_instructions_join_after_an_edit_and_after_a_search_of_their_folder(project):
    write(project / "web/AGENTS.md", "Use pnpm.")
    provider = ScriptedProvider([call("glob", pattern="*.js", path="web"), "ok", "ok"])
    async with open_app(provider=provider) as app:
        await app.prompt("look")
        write(project / "AGENTS.md", "Use tabs.")
        await app.prompt("go on")
    first, searched, edited = provider.requests
    assert "Use pnpm." in searched.messages[-1].text
    assert "Use tabs." in edited.messages[-1].text and edited.system == first.system


async def test_a_skill_is_found_in_a_group_but_not_inside_another(project):
    skill(project / ".agents/skills/team/review", "Grouped")
    skill(project / ".agents/skills/pdf", "Plain")
    skill(project / ".agents/skills/pdf/example", "Inner")
    system = (await run("go")).system
    assert ("Grouped" in system, "Plain" in system, "Inner" in system) == (True, True, False)
