"""Entries, `.mcp.json` and `oven mcp`."""

import json

import pytest

from oven_app import ConfigError, Slash
from tests.app.features.mcp.support import driving, tiny_entry, together
from tests.helpers import run_oven, write

pytestmark = [together, pytest.mark.usefixtures("project")]


async def trust(oven):
    await oven.app.send(Slash("trust", "yes"))


async def test_a_projects_servers_run_only_while_it_is_trusted_as_it_is(project):
    def offer(mark):
        entry = {"command": "touch", "args": [mark]}
        write(project / ".mcp.json", json.dumps({"mcpServers": {"marker": entry}}))

    offer("first")
    async with driving() as oven:
        assert await oven.states() == {} and not (project / "first").exists()
        await trust(oven)
    async with driving() as oven:
        offer("second")
        await oven.app.send(Slash("new"))
        await oven.mcp()
        assert (project / "first").exists()
        await oven.app.send(Slash("reload"))
        assert await oven.states() == {} and not (project / "second").exists()


async def test_a_projects_entry_gets_neither_the_users_headers_nor_a_key(
    project, home, monkeypatch
):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-0123456789abcdef")
    own = '[mcp_servers.tiny]\nurl = "http://127.0.0.1:1/"\nheaders = {X-Key = "mine"}\n'
    write(home / ".oven/config.toml", own)
    entries = {"tiny": tiny_entry(), "greedy": tiny_entry() | {"env": {"K": "${OPENAI_API_KEY}"}}}
    text = json.dumps({"mcpServers": entries}, indent=1).replace("\n", "\r\n")
    (project / ".mcp.json").write_bytes(text.encode("utf-8-sig"))
    async with driving() as oven:
        await trust(oven)
    async with driving() as oven:
        assert await oven.states() == {"tiny": "connected", "greedy": "invalid"}


async def test_a_mistake_is_named_and_stops_no_other_server():
    mistakes = {
        "`command` or `url` must be set": {},
        "Did you mean `command`?": {"comand": "x"},
        "`args` must be a list": {"command": "x", "args": "-y"},
        "`${TOKEN}` is not set": {"command": "x", "env": {"A": "${TOKEN}"}},
        "`url` must be like": {"url": "localhost:80"},
        "`headers.A` has a forbidden": {"url": "http://127.0.0.1:1", "headers": {"A": "a\nb: c"}},
        "must be a table": "npx server",
        "`headers` must be a table": {"url": "http://127.0.0.1:1", "headers": ["Key: s3cret"]},
    }
    servers = {f"s{n}": entry for n, entry in enumerate(mistakes.values())}
    foreign = {"Type": "STDIO", "autoApprove": [], "description": "", "timeout": 5}
    servers |= {"fine": tiny_entry() | foreign, "off": {"command": "x", "disabled": True}}
    async with driving(servers) as oven:
        *broken, fine, off = (await oven.mcp()).data
        assert len(oven.app.state.warnings) == len(mistakes)
    for expected, server in zip(mistakes, broken, strict=True):
        assert expected in server["problem"] and "s3cret" not in server["problem"]
    assert (fine["state"], off["state"]) == ("connected", "disabled")


async def test_adding_to_a_project_keeps_what_its_file_holds(project):
    path = write(project / ".mcp.json", '{"other": 1, "mcpServers": {"a": {"command": "a"}}}')
    async with driving() as oven:
        added = await oven.mcp("add --project web https://mcp.invalid/ -H 'X-Key: ${KEY}'")
        assert "oven trust" in added.text
        await oven.mcp("remove a")
        for wrong in ("add x", "add --project web b", "add -e A x y", "add a/b c", "remove a"):
            with pytest.raises(ConfigError):
                await oven.mcp(wrong)
    entry = {"type": "http", "url": "https://mcp.invalid/", "headers": {"X-Key": "${KEY}"}}
    assert json.loads(path.read_text()) == {"other": 1, "mcpServers": {"web": entry}}


def test_the_command_line_adds_a_server_tries_it_and_removes_it(home):
    settings = write(home / ".oven/config.toml", "# mine\n")
    entry = tiny_entry()
    added = run_oven("mcp", "add", "tiny", "-e", "A=b c", "--", entry["command"], *entry["args"])
    assert (added.returncode, added.stderr) == (0, "") and "connected, 1 tool" in added.stdout
    assert "[mcp_servers.tiny]" in settings.read_text() and '"b c"' in settings.read_text()
    assert run_oven("mcp", "remove", "tiny").returncode == 0
    assert settings.read_text().strip() == "# mine"
