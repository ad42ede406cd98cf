"""Settings files, variables, instruction files and the log."""

import pytest
import trio

from oven.testing import ScriptedProvider
from oven_app import ConfigError, Mode, open_app
from oven_app.config.editing import edit_settings
from tests.helpers import write

pytestmark = pytest.mark.usefixtures("project")


async def state(**options):
    async with open_app(**options) as app:
        return app.state


async def request(**options):
    provider = ScriptedProvider(["ok"])
    async with open_app(provider=provider, **options) as app:
        await app.prompt("hi")
    return provider.requests[0]


async def test_keywords_beat_the_project_which_beats_the_user(home, project):
    assert (await state()).mode is Mode.AGENT
    write(home / ".oven/config.toml", 'mode = "auto"')
    assert (await state()).mode is Mode.AUTO
    write(project / ".oven/config.toml", 'mode = "ask"')
    assert (await state()).mode is Mode.ASK
    assert (await state(mode="plan")).mode is Mode.PLAN


async def test_variables_beat_files(home, monkeypatch):
    write(home / "other/config.toml", "context_window = 1000")
    monkeypatch.setenv("OVEN_HOME", "~/other")
    provider = ScriptedProvider([])
    assert (await state(provider=provider)).context_window == 1000
    monkeypatch.setenv("OVEN_CONTEXT_WINDOW", "2000")
    assert (await state(provider=provider)).context_window == 2000


async def test_a_file_means_the_same_however_it_was_saved(home):
    path = write(home / ".oven/config.toml", "")
    path.write_bytes(b'\xef\xbb\xbf\r\n# mine\r\nMode = "ASK"\r\n\r\nmax-steps = 5\r\n')
    loaded = await state()
    assert (loaded.mode, loaded.warnings) == (Mode.ASK, ())


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('mode = "yolo"', "`mode` must be one of ask, plan, agent, auto, not 'yolo'"),
        ("max_steps = 0", "`max_steps` must be above 0"),
        ('max_steps = "lots"', "`max_steps` must be a whole number"),
        ("compact_at = 80", "`compact_at` must be a share such as 0.8"),
        ("\nmode = ask", "line 2"),
    ],
)
async def test_an_error_names_the_file_and_the_key(home, text, complaint):
    path = write(home / ".oven/config.toml", text)
    with pytest.raises(ConfigError) as error:
        await state()
    assert str(path) in str(error.value)
    assert complaint in str(error.value)


async def test_an_error_names_the_variable(monkeypatch):
    monkeypatch.setenv("OVEN_IDLE_TIMEOUT", "5m")
    with pytest.raises(ConfigError, match=r"OVEN_IDLE_TIMEOUT.*must be a number"):
        await state()


async def test_a_misspelt_key_is_pointed_out(home):
    write(home / ".oven/config.toml", "efort = 5")
    assert "Did you mean `effort`?" in (await state()).warnings[0]
    with pytest.raises(ConfigError, match="Did you mean `mode`"):
        await state(mod="ask")


async def test_edits_at_the_same_time_all_land_and_keep_comments(home):
    path = write(home / ".oven/config.toml", "# mine\nunknown = 1 # keep\n")
    async with trio.open_nursery() as nursery:
        for number in range(5):
            nursery.start_soon(edit_settings, path, lambda d, n=number: d.update({f"k{n}": n}))
    lines = path.read_text().splitlines()
    assert lines[:2] == ["# mine", "unknown = 1 # keep"]
    assert sorted(lines[2:]) == [f"k{number} = {number}" for number in range(5)]


async def test_a_file_that_cannot_be_read_is_never_overwritten(home):
    path = write(home / ".oven/config.toml", "mode = ")
    with pytest.raises(ConfigError, match="left as it is"):
        await edit_settings(path, lambda document: document.update(mode="ask"))
    assert path.read_text() == "mode = "


async def test_instructions_come_from_the_user_then_from_the_root_down(home, project):
    (project / ".git").mkdir()
    write(project.parent / "AGENTS.md", "rule-above-the-repository")
    write(home / ".oven/AGENTS.md", "rule-user")
    write(project / "AGENTS.md", "rule-root")
    (project / "CLAUDE.md").symlink_to("AGENTS.md")
    write(project / "app/Claude.md", "").write_bytes(b"\xef\xbb\xbfrule-app\r\nrule-more\r\n")

    lines = (await request(cwd=project / "app")).system.split("\n")

    rules = [line for line in lines if "rule-" in line]
    assert rules == ["rule-user", "rule-root", "rule-app", "rule-more"]


async def test_an_instruction_file_cannot_link_to_a_private_file(home, project):
    (project / "AGENTS.md").symlink_to(write(home / ".ssh/id_rsa", "the private key"))
    assert "private key" not in (await request()).system


async def test_changed_instructions_arrive_as_a_note_after_a_resume(project):
    write(project / "AGENTS.md", "Use tabs.")
    first = await request()
    write(project / "AGENTS.md", "Use spaces.")
    second = await request(continue_latest=True)
    third = await request(continue_latest=True)

    assert first.system == second.system == third.system
    assert "Use spaces." in second.messages[-1].text
    assert third.messages[-1].text == "hi"


async def test_the_log_has_the_events_and_the_tracebacks(home, monkeypatch):
    monkeypatch.setenv("OVEN_LOG", str(home / "logs/oven.log"))
    async with open_app(provider=ScriptedProvider([KeyError("a bug")])) as app:
        result = await app.prompt("hi")

    log = (home / "logs/oven.log").read_text()
    assert result.error == "KeyError: 'a bug'"
    assert '"type":"turn_started"' in log
    assert '"type":"failed"' in log
    assert "Traceback" in log
    assert (home / "logs/oven.log").stat().st_mode & 0o077 == 0


async def test_the_mode_can_be_given_as_its_enum(project):
    async with open_app(mode=Mode.ASK) as app:
        assert app.state.mode is Mode.ASK
