"""The other agents: their pinned versions, and how each is pointed at the server."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

from tests.servers import Call
from tests.servers.server import KEY, MODEL

from .contenders import PROMPT, WINDOW, Contender, Setting, python_agent, tool

NPM_PACKAGES = [
    "@earendil-works/pi-coding-agent@1.11.0",  # needs Node 22
    "@openai/codex@0.177.4",
    "@anthropic-ai/claude-code@2.1.358",
    "opencode-ai@1.19.5",
]
PYPI_PACKAGES = ["pydantic-ai-slim[openai]==2.85.0", "openai-agents==0.30.0"]


def install(folder: Path) -> int:
    folder.mkdir(parents=True, exist_ok=True)
    venv = str(folder / "venv")
    commands = [
        # Native binaries are run from their platform packages, so no install script is needed.
        ["npm", "install", "--prefix", str(folder), "--ignore-scripts", *NPM_PACKAGES],
        ["uv", "venv", "--allow-existing", "--python", sys.executable, venv],
        ["uv", "pip", "install", "--python", venv, "--compile-bytecode", *PYPI_PACKAGES],
    ]
    for command in commands:
        try:
            subprocess.run(command, cwd=folder, check=True)
        except (FileNotFoundError, subprocess.CalledProcessError) as error:
            print(f"Could not install the peers with {command[0]}: {error}", file=sys.stderr)
            return 1
    return 0


def _configure_pi(setting: Setting) -> dict[str, str]:
    provider = {
        "baseUrl": f"{setting.url}/v1",
        "api": "openai-completions",
        "apiKey": KEY,
        "models": [{"id": MODEL, "contextWindow": WINDOW}],
    }
    setting.write(".pi/agent/models.json", json.dumps({"providers": {"mock": provider}}))
    return {"PI_OFFLINE": "1"}


def _configure_codex(setting: Setting) -> dict[str, str]:
    lines = [
        f'model = "{MODEL}"',
        'model_provider = "mock"',
        f"model_context_window = {WINDOW}",
        'approval_policy = "never"',
        'sandbox_mode = "danger-full-access"',
        "check_for_update_on_startup = false",
        "analytics.enabled = false",
        "features.plugins = false",
        "[model_providers.mock]",
        'name = "mock"',
        f'base_url = "{setting.url}/v1"',
        'wire_api = "responses"',
    ]
    setting.write(".codex/config.toml", "\n".join(lines))
    return {}


def _codex_shell(command: str) -> Call:
    return Call("exec_command", {"cmd": command, "login": False})


def _configure_claude_code(setting: Setting) -> dict[str, str]:
    return {
        "ANTHROPIC_BASE_URL": setting.url,
        "ANTHROPIC_API_KEY": KEY,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }


def _configure_opencode(setting: Setting) -> dict[str, str]:
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{setting.url}/v1", "apiKey": KEY},
        "models": {MODEL: {"limit": {"context": WINDOW, "output": 32_000}}},
    }
    config = {"provider": {"mock": provider}, "model": f"mock/{MODEL}", "autoupdate": False}
    setting.write(".config/opencode/opencode.json", json.dumps(config))
    return {"OPENCODE_DISABLE_MODELS_FETCH": "1"}


def peer_contenders(folder: Path | None) -> list[Contender]:
    def find(pattern: str) -> Path | None:
        # The shortest match is the usual build, not one for old processors or another libc.
        return folder and min(folder.glob(pattern), key=lambda path: len(str(path)), default=None)

    def library(name: str, module: str, script: str) -> Contender:
        python = find(f"venv/lib/*/site-packages/{module}") and find("venv/bin/python*")
        return python_agent(name, "library", python, script)

    return [
        Contender(
            "pi",
            "cli",
            "openai-chat",
            find("node_modules/@earendil-works/pi-coding-agent/dist/bundle/cli.js"),
            _configure_pi,
            lambda setting: ["--provider", "mock", "--model", MODEL, "-p", PROMPT],
            tool("read", "path"),
            tool("bash", "command"),
        ),
        Contender(
            "codex",
            "cli",
            "openai-responses",
            find("node_modules/@openai/codex-*/vendor/*/bin/codex"),
            _configure_codex,
            lambda setting: ["exec", PROMPT],
            lambda path: _codex_shell(shlex.join(["cat", str(path)])),
            _codex_shell,
        ),
        Contender(
            "claude-code",
            "cli",
            "anthropic",
            find("node_modules/@anthropic-ai/claude-code-*/claude"),
            _configure_claude_code,
            lambda setting: ["-p", PROMPT, "--allowedTools", "Bash,Read"],
            tool("Read", "file_path"),
            tool("Bash", "command"),
        ),
        Contender(
            "opencode",
            "cli",
            "openai-chat",
            find("node_modules/opencode-*/bin/opencode"),
            _configure_opencode,
            lambda setting: ["run", PROMPT],
            tool("read", "filePath"),
            tool("bash", "command", description="Run the command"),
        ),
        library("pydantic-ai", "pydantic_ai", "on_pydantic_ai"),
        library("openai-agents", "agents", "on_openai_agents"),
    ]
