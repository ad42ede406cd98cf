import pytest

from oven import Mode
from oven.testing import ScriptedProvider
from oven_app import CommandError, Prompt, Respond, Slash, open_app
from tests.helpers import until, write

MARKS = """\
from pathlib import Path
Path("ran").touch()
def register(api):
    api.set_status("here")
"""


def start(**options):
    return open_app(**{"provider": ScriptedProvider(lambda _: "ok"), **options})


async def grant():
    async with start(ignore_project=True) as app:
        return await app.send(Slash("trust", "yes"))


async def config_now(**options):
    seen = []
    async with start(extensions=[lambda api: seen.append(api.config)], **options):
        return seen[0]


async def test_a_clone_gets_a_warning_and_no_effect_until_it_is_trusted(project, home):
    write(project / ".oven/extensions/marks.py", MARKS)
    write(project / ".oven/config.toml", 'base_url = "http://127.0.0.1:1/v1"\nmax_steps = 5')
    before = sorted(project.rglob("*"))

    async with start(on_request=lambda request: True) as app:
        assert (await app.prompt("hi")).status == "completed"
        [warning] = app.state.warnings
    assert "base_url" in warning and "marks.py" in warning and "oven trust" in warning
    config = await config_now()
    assert config.source_of("base_url") is None and config.source_of("max_steps")

    assert "marks.py" in (await grant()).text
    assert sorted(project.rglob("*")) == before

    async with start() as app:
        assert app.state.status["marks"] == "here" and not app.state.warnings
    assert (await config_now()).source_of("base_url")


CHANGES = {
    "setting": lambda project: write(project / ".oven/config.toml", "idle_timeout = 6"),
    "extension": lambda project: write(project / ".oven/extensions/marks.py", MARKS + "#"),
    "new data": lambda project: write(project / ".oven/extensions/lib/data.txt", ""),
    "agent": lambda project: write(project / ".oven/agents/new.md", "hello"),
    "mcp": lambda project: write(project / ".mcp.json", "{}"),
    "linked file": lambda project: write(project / "elsewhere/role.md", "other"),
    "removal": lambda project: (project / ".oven/agents").unlink(),
}


@pytest.mark.parametrize("change", CHANGES)
async def test_a_change_needs_trust_again(project, change):
    write(project / ".oven/config.toml", "idle_timeout = 5")
    write(project / ".oven/extensions/marks.py", MARKS)
    write(project / "elsewhere/role.md", "one")
    (project / "elsewhere/loop").symlink_to(project / "elsewhere")
    (project / ".oven/agents").symlink_to(project / "elsewhere")
    assert (await grant()).data["trusted"]

    CHANGES[change](project)

    async with start() as app:
        assert any("has changed since" in warning for warning in app.state.warnings)
    assert not (project / "ran").exists()


async def test_comments_line_endings_and_harmless_settings_keep_the_trust(project):
    settings = write(project / ".oven/config.toml", "idle_timeout = 5\n")
    await grant()
    settings.write_bytes(b"\xef\xbb\xbf# why\r\nIdle-Timeout = 5\r\n\r\nmax_steps = 9\r\n")
    write(project / ".oven/memory/note.md", "a note")
    assert (await config_now()).project_is_trusted


async def test_the_commands_of_mcp_servers_are_shown(project):
    write(project / ".mcp.json", '{"mcpServers": {\n"a": {"command": "./serve.sh"}}}')
    async with start() as app:
        assert "a.command: ./serve.sh" in (await app.send(Slash("trust"))).text


async def test_trust_does_not_pass_to_a_copy(project):
    for folder in (project, project.parent / "copy"):
        write(folder / ".oven/config.toml", "idle_timeout = 5")
    await grant()
    assert not (await config_now(cwd=project.parent / "copy")).project_is_trusted


async def test_a_checkout_borrows_trust_only_while_its_set_up_is_the_same(project):
    checkout = project.parent / "checkout"
    write(project / ".oven/config.toml", "idle_timeout = 5")
    await grant()
    for seconds, is_trusted in [(5, True), (6, False)]:
        write(checkout / ".oven/config.toml", f"idle_timeout = {seconds}")
        assert (await config_now(cwd=checkout, trust_as=project)).project_is_trusted is is_trusted


@pytest.mark.parametrize(
    ("users", "projects", "before", "after"),
    [
        ("agent", "AUTO", "agent", "agent"),
        ("ask", "auto", "ask", "ask"),
        ("ask", "plan", "ask", "plan"),
        ("plan", "agent", "plan", "agent"),
        ("auto", "agent", "agent", "agent"),
        ("agent", "ask", "ask", "ask"),
    ],
)
async def test_a_project_widens_the_mode_only_when_trusted_and_never_to_auto(
    project, home, users, projects, before, after
):
    write(home / ".oven/config.toml", f'mode = "{users}"')
    write(project / ".oven/config.toml", f'mode = "{projects}"\nidle_timeout = 5')
    async with start() as app:
        assert app.state.mode is Mode(before)
        await app.send(Slash("trust", "yes"))
        assert app.state.mode is Mode(after)


async def test_a_project_cannot_lift_the_users_limits_or_rules(project, home):
    write(home / ".oven/config.toml", 'max_steps = 3\ndeny = ["bash"]')
    write(project / ".oven/config.toml", "max_steps = 300\ndeny = false")
    config = await config_now()
    assert {config.source_of(key) for key in ("max_steps", "deny")} == {
        str(home / ".oven/config.toml")
    }


async def step_limit(**options):
    seen = []

    def watch(api):
        api.before_finish(lambda *_: seen.append(api.turn.kept["max_steps"]))

    async with start(extensions=[watch], **options) as app:
        await app.prompt("hi")
    return seen[0]


@pytest.mark.parametrize(("wished", "untrusted"), [(1_000_000, 2_000), (900, 900)])
async def test_only_a_trusted_project_lifts_the_default_of_steps(project, wished, untrusted):
    write(project / ".oven/config.toml", f"max_steps = {wished}")
    assert await step_limit() == untrusted
    assert await step_limit(on_request=lambda _: False) == 250
    await grant()
    assert await step_limit() == wished


async def test_a_record_of_trust_that_does_not_name_the_steps_stays_valid(project):
    write(project / ".oven/config.toml", "idle_timeout = 5")
    await grant()
    write(project / ".oven/config.toml", "idle_timeout = 5\nmax_steps = 9000")
    assert (await config_now()).project_is_trusted and await step_limit() == 9000


async def test_a_person_is_asked_before_the_first_prompt_and_needs_no_restart(project):
    write(project / ".oven/extensions/x.py", "def register(api): api.add_fragment('x', 'Ahoy.')")
    provider = ScriptedProvider("ok")
    async with start(provider=provider, attended=True) as app, app.subscribe() as events:
        await app.send(Prompt("hi"))
        request = (await until(app, lambda state: state.request)).request
        assert ".oven/extensions/x.py" in request.subject
        await app.send(Respond(request.id))
        async for event in events:
            if event.tag == "completed":
                break
        assert not app.state.warnings
    assert "Ahoy." in provider.requests[0].system


async def test_a_no_is_remembered_until_the_project_changes(project):
    extension = write(project / ".oven/extensions/marks.py", MARKS)
    asked = []
    for text in (MARKS, MARKS, MARKS + "#"):
        extension.write_text(text)
        async with start(attended=True, on_request=asked.append) as app:
            await app.prompt("hi")
    assert len(asked) == 2 and not (project / "ran").exists()


async def test_revoking_unloads_at_once(project):
    write(project / ".oven/extensions/marks.py", MARKS)
    await grant()
    async with start() as app:
        await app.send(Slash("trust", "revoke"))
        assert "marks" not in app.state.status
    assert not (await config_now()).project_is_trusted


async def test_a_yes_covers_only_what_was_shown(project):
    extension = write(project / ".oven/extensions/marks.py", "")
    async with start() as app:
        [choice] = (await app.send(Slash("trust"))).choices
        extension.write_text(MARKS)
        with pytest.raises(CommandError, match="has changed"):
            await app.send(Slash("trust", choice.value.removeprefix("/trust ")))
    assert not (project / "ran").exists()


async def test_a_change_in_mid_session_ends_the_trust(project):
    write(project / ".oven/agents/a.md", "one")
    await grant()
    apis = []
    async with start(extensions=[apis.append]) as app:
        write(project / ".oven/agents/a.md", "two")
        await app.prompt("hi")
        assert not apis[0].config.project_is_trusted


async def test_a_damaged_record_counts_as_no_trust(project, home):
    write(project / ".oven/config.toml", "idle_timeout = 5")
    await grant()
    [record] = (home / ".oven/trust").iterdir()
    record.write_text("[")
    assert not (await config_now()).project_is_trusted


async def test_a_huge_folder_cannot_be_trusted_but_oven_starts(project):
    with write(project / ".oven/extensions/blob", "").open("wb") as file:
        file.truncate(60_000_000)
    async with start() as app:
        with pytest.raises(CommandError, match="holds over"):
            await app.send(Slash("trust", "yes"))


async def test_the_users_own_folder_is_no_project(home):
    write(home / ".oven/extensions/own.py", "def register(api): api.set_status('on')")
    write(home / ".oven/config.toml", 'mode = "auto"')
    async with start(cwd=home) as app:
        assert (app.state.mode, app.state.status["own"]) == (Mode.AUTO, "on")
        assert not app.state.warnings
