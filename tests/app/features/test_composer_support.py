"""Earlier prompts, the branch and command completion: what a front end shows around a draft."""

import pytest

from oven.testing import ScriptedProvider
from oven_app import Complete, ConfigError, Slash, open_app
from tests.helpers import until, write


async def prompt_each(*prompts, **options):
    async with open_app(provider=ScriptedProvider(lambda _: "ok"), **options) as app:
        for prompt in prompts:
            await app.prompt(prompt)
        return await app.send(Slash("history"))


async def test_earlier_prompts_outlive_the_app_and_a_torn_write(project, home):
    await prompt_each("one", "two\nlines", attended=True)
    [file] = (home / ".oven/prompts").iterdir()
    assert file.stat().st_mode & 0o077 == 0
    file.write_bytes(file.read_bytes() + b'\n"torn')
    assert (await prompt_each("one", attended=True)).data == ["two\nlines", "one"]


async def test_scripts_and_unsaved_sessions_leave_no_prompts(project):
    await prompt_each("from a script")
    assert (await prompt_each("private", attended=True, no_session=True)).data == []


@pytest.mark.parametrize(
    ("head", "shown"), [("ref: refs/heads/fix/it\r\n", "fix/it"), ("0123456789" * 4, "0123456")]
)
async def test_the_branch_of_a_worktree_is_a_status_item(project, head, shown):
    write(project / ".git", "gitdir: ../real\n")
    write(project.parent / "real/HEAD", head)
    async with open_app(provider=ScriptedProvider([]), attended=True) as app:
        assert (await until(app, lambda state: "branch" in state.status)).status["branch"] == shown


async def test_commands_and_their_arguments_are_completed(project):
    async with open_app(provider=ScriptedProvider([])) as app:
        assert [c.value for c in (await app.send(Complete("/EXP"))).choices] == ["/export"]
        assert [c.value for c in (await app.send(Complete("/mode p"))).choices] == ["/mode plan"]


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({"veiw": "f2"}, "Did you mean .?view"),
        ({"view": "ctrl-c"}, "'ctrl-c' cannot be bound"),
        ({"view": "ctrl-g"}, "also the key of `editor`"),
        ({"send": []}, "needs a key"),
    ],
)
async def test_a_key_that_cannot_work_is_refused(project, keys, problem):
    with pytest.raises(ConfigError, match=problem):
        async with open_app(keys=keys):
            pass
