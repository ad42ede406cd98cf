"""`oven models`, `oven profile` and `oven doctor`, as a script would run them."""

import pytest

from oven_tui.cli import subcommands
from tests.helpers import run_oven, write
from tests.servers import Call, ModelServer, Say, Usage

pytestmark = pytest.mark.usefixtures("project")


@pytest.fixture
def oven(capfd):
    def run(name, *words):
        return subcommands.run(name, list(words)), capfd.readouterr().out

    return run


@pytest.fixture
def server(monkeypatch):
    with ModelServer(window=50_000) as server:
        for name, value in server.env().items():
            monkeypatch.setenv(name, value)
        yield server


def test_models_lists_what_is_ready_and_what_each_provider_needs(oven, server):
    code, text = oven("models")
    assert code == 0
    assert "server/test-model" in text and "needs ANTHROPIC_API_KEY" in text
    assert oven("models", "server") == (0, "server/test-model  50,000 tokens\n")


def test_a_profile_is_managed_without_any_model_set_up(oven):
    oven("profile", "add", "deep", "--model", "anthropic/claude-opus-5-6", "--effort", "max")
    oven("profile", "add", "quick", "groq")
    oven("profile", "default", "deep")
    assert "groq/openai/gpt-oss-120b" in oven("profile", "list")[1]
    assert "anthropic/claude-opus-5-6, effort max  (default)" in oven("profile", "list")[1]
    oven("profile", "remove", "deep")
    assert "deep" not in oven("profile")[1]


def test_doctor_passes_a_good_set_up_without_a_request_or_showing_the_key(oven, server):
    code, text = oven("doctor")
    assert "Model: test-model at 127.0.0.1" in text and "Key: from OVEN_API_KEY" in text
    assert server.env()["OVEN_API_KEY"] not in text
    assert (code, server.requests, server.lookups) == (0, [], [])


@pytest.mark.parametrize(
    ("name", "content", "problem"),
    [
        ("config.toml", "", "No model is set up"),
        ("config.toml", "[broken", "not valid TOML"),
        ("config.toml", 'model = "groq"', "Set GROQ_API_KEY"),
        ("credentials.toml", "", "chmod 600"),
    ],
)
def test_doctor_fails_and_says_why(oven, home, name, content, problem):
    write(home / ".oven" / name, content).chmod(0o644)
    code, text = oven("doctor")
    assert code == 1 and "FAILED" in text and problem in text


def test_doctor_warns_when_nothing_can_search(oven, server, monkeypatch, tmp_path):
    assert "Search" not in oven("doctor")[1]
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "Install ripgrep or git" in oven("doctor")[1]


def test_a_spent_budget_exits_with_3(home):
    write(home / ".oven/config.toml", "[prices.test-model]\ninput = 100\noutput = 100")
    step = Say(calls=[Call("glob", {"pattern": "*"})], usage=Usage(10_000, 0))
    with ModelServer([step]) as server:
        finished = run_oven("-p", "--budget", "0.5", "go", env=server.env())
    assert finished.returncode == 3 and "$1.00 spent" in finished.stderr


@pytest.mark.parametrize(
    ("url", "key"),
    [
        ("https://api.openai.com/v1/", "from OPENAI_API_KEY"),
        ("http://api.openai.com/v1", "none is sent"),
        ("https://api.openai.com.example/v1", "none is sent"),
        ("https://api.openai.com@other.example/v1", "none is sent"),
    ],
)
def test_doctor_shows_that_a_vendors_key_is_only_for_its_own_host(oven, monkeypatch, url, key):
    for name, value in {"OVEN_BASE_URL": url, "OVEN_MODEL": "m", "OPENAI_API_KEY": "sk-1"}.items():
        monkeypatch.setenv(name, value)
    assert f"Key: {key}" in oven("doctor")[1]
