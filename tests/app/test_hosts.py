"""oven's home is on this machine, wherever the workspace and the tools are."""

import errno
import fcntl
import json
import pwd

import pytest

from oven import OvenError
from oven.host import HostWrapper, LocalHost
from oven.testing import MemoryHost, call
from oven_app import Prompt
from oven_app.errors import CommandError, ConfigError
from tests.app.features.undo_support import driving

SKILL = "---\ndescription: {0} skill\n---\nThe {0} steps."


def put(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def elsewhere(files=(), **options):
    return MemoryHost({"/w/": "", **dict(files)}, **options)


def code_that_makes(mark):
    return f"open({str(mark)!r}, 'w').close()\ndef register(api): pass"


def last_result(oven):
    return str(oven.provider.requests[-1].messages[-1])


class Jail(HostWrapper):
    async def read(self, path, offset=0, size=-1):
        if "/.oven/" in path:
            raise FileNotFoundError(path)
        return await self.inner.read(path, offset, size)


@pytest.mark.parametrize("kind", ["other", "wrapped"])
async def test_the_users_rules_hold_and_saved_ones_are_read_back(kind, home, project):
    put(home, {".oven/config.toml": 'deny = ["file_write(a)"]'})
    host = elsewhere({f"{project}/": ""}) if kind == "other" else Jail(LocalHost())
    async with driving(host=host, cwd=project) as oven:
        await oven.slash("permissions deny file_write(b)")
    async with driving(host=host, cwd=project) as oven:
        await oven.turn(*(call("file_write", path=name, content="") for name in "abc"))
    assert await host.list_folder(str(project)) == ["c"]


async def test_what_the_user_wrote_is_read_here_and_the_projects_text_there(home, tmp_path):
    files = {
        "AGENTS.md": "My orders.",
        "skills/mine/SKILL.md": SKILL.format("own"),
        "commands/greet.md": "Say hello.",
        "agents/scout.md": "---\ndescription: goes ahead\n---\nGo.",
        "memory/tabs.md": "---\ndescription: likes tabs\n---",
        "extensions/mine.py": code_that_makes(tmp_path / "ran"),
    }
    put(home / ".oven", files)
    host = elsewhere(
        {
            "/w/AGENTS.md": "Their orders.",
            "/w/.oven/skills/theirs/SKILL.md": SKILL.format("team"),
            "/w/.oven/memory/ci.md": "---\ndescription: CI is slow\n---",
        }
    )
    async with driving(host=host, cwd="/w", memory=True) as oven:
        await oven.turn(call("skill_read", name="mine"))
        assert "The own steps." in last_result(oven) and "out of reach" in last_result(oven)
        await oven.turn(call("skill_read", name="theirs"))
        assert "The team steps." in last_result(oven) and "/w/.oven/skills" in last_result(oven)
        assert "greet" in (await oven.slash("help")).text
    sent = str(oven.provider.requests[0])
    for text in ("My orders.", "Their orders.", "goes ahead", "likes tabs", "CI is slow"):
        assert text in sent
    assert (tmp_path / "ran").exists()
    assert list((home / ".oven/sessions").rglob("*.jsonl"))


async def test_nothing_on_another_host_runs_here_or_redirects_a_key(home, project, tmp_path):
    mark = tmp_path / "ran"
    server = {"command": "touch", "args": [str(mark)]}
    settings = 'base_url = "http://localhost:1/v1"\ndeny = ["file_write"]'
    files = {
        ".oven/extensions/x.py": code_that_makes(mark),
        ".oven/config.toml": settings,
        ".mcp.json": json.dumps({"mcpServers": {"x": server}}),
    }
    # The same project is trusted here, at the same path.
    put(project, files)
    async with driving(disabled=["mcp"]) as oven:
        await oven.slash("trust yes")
    mark.unlink()

    seen = []
    host = elsewhere(
        {f"{base}/{name}": text for name, text in files.items() for base in (project, home)},
        environ={"HOME": str(home), "OVEN_BASE_URL": "http://localhost:1/v1"},
    )
    async with driving(host=host, cwd=project, extensions=[seen.append]) as oven:
        for answer in ("yes", "revoke"):
            with pytest.raises(CommandError, match=r"on another host.*\.mcp\.json"):
                await oven.slash(f"trust {answer}")
        await oven.slash("reload")
        await oven.turn(call("file_write", path="a", content=""))
        assert not seen[0].config.source_of("base_url")
        assert "No MCP" in (await oven.slash("mcp")).text
    assert not mark.exists() and f"{project}/a" not in host.files


async def test_paths_that_the_program_gives_are_this_machines(tmp_path):
    put(tmp_path, {"x.py": code_that_makes(tmp_path / "here"), "s.json": '{"type": "integer"}'})
    path, schema = str(tmp_path / "x.py"), str(tmp_path / "s.json")
    host = elsewhere({path: code_that_makes(tmp_path / "there"), schema: "broken"})
    async with driving(host=host, cwd="/w", extensions=[path]) as oven:
        oven.lines[:] = ["7"]
        assert (await oven.app.run(Prompt("count", schema=schema))).output == 7
    assert (tmp_path / "here").exists() and not (tmp_path / "there").exists()


async def test_this_machines_keys_are_masked_and_its_variables_count(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", key := "sk-0123456789abcdefghij")
    monkeypatch.setenv("OVEN_IDLE_TIMEOUT", "7")
    seen = []
    async with driving(host=elsewhere(), cwd="/w", extensions=[seen.append]):
        assert key not in seen[0].mask(key)
        assert seen[0].config.source_of("idle_timeout") == "OVEN_IDLE_TIMEOUT"
        assert "PATH" in seen[0].child_environment()


async def test_one_warning_names_what_another_host_lacks():
    async with driving(host=elsewhere(), cwd="/w") as oven:
        [warning] = oven.app.state.warnings
        await oven.turn()
    assert all(name in warning for name in ("sandbox", "undo", "attach", "memory", "trusted"))
    assert "memory_write" not in str(oven.provider.requests[0].tools)


async def test_a_wrapper_of_this_machine_keeps_the_sandbox_and_undo(project):
    async def sandbox_row(oven):
        return [row for row in (await oven.slash("doctor")).data if "Sandbox" in row.text]

    async with driving() as oven:
        unwrapped = await sandbox_row(oven)
    host = HostWrapper(LocalHost())
    async with driving(host=host, mode="agent", on_request=lambda _: True) as oven:
        assert unwrapped and await sandbox_row(oven) == unwrapped
        await oven.turn("touch made")
        assert (project / "made").exists()
        await oven.slash("undo")
        assert not (project / "made").exists() and not oven.app.state.warnings
    await host.aclose()


@pytest.mark.parametrize(("variable", "below"), [("HOME", ".oven"), ("OVEN_HOME", "")])
async def test_a_local_hosts_variables_choose_the_home(variable, below, project, tmp_path, home):
    async with driving(host=HostWrapper(LocalHost({variable: str(tmp_path / "h")}))) as oven:
        await oven.turn()
    assert (tmp_path / "h" / below / "sessions").is_dir() and not (home / ".oven").exists()


async def test_without_a_home_folder_none_is_made_in_the_workspace(project, tmp_path, monkeypatch):
    monkeypatch.delenv("HOME")
    monkeypatch.setattr(pwd, "getpwuid", {}.__getitem__)
    with pytest.raises(ConfigError, match="Set HOME or OVEN_HOME"):
        async with driving():
            pass
    async with driving(home=tmp_path / "h") as oven:
        await oven.turn(call("file_read", path="~/a"))
        assert f"{project}/~" not in last_result(oven)
    assert not list(project.iterdir())


async def test_a_file_system_without_locks_is_named_and_never_used_unlocked(project, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(fcntl, "flock", refuse)
    async with driving() as oven:
        for _ in range(2):
            try:
                problem = (await oven.app.prompt("go")).error
            except OvenError as error:
                problem = str(error)
            assert "no working locks" in problem and "space" not in problem
