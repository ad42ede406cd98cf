from tests.helpers import run_oven, write
from tests.servers import ModelServer

EXTENSION = """\
open("ran", "w").close()
def register(api):
    api.add_slash_command("hello", "Greet", lambda _: "Hello.")
"""


def test_trust_is_shown_given_and_revoked_without_a_terminal(project):
    write(project / ".oven/extensions/greet.py", EXTENSION)

    shown = run_oven("trust")
    assert shown.returncode == 2 and "greet.py" in shown.stdout and "--yes" in shown.stderr
    assert run_oven("trust", "--yes").returncode == 0
    assert not (project / "ran").exists()
    assert run_oven("-p", "/hello").stdout == "Hello.\n"

    assert run_oven("trust", "--revoke").returncode == 0
    refused = run_oven("-p", "/hello")
    assert refused.returncode == 1 and "is not trusted" in refused.stderr


def test_a_clone_cannot_redirect_the_key(project, home):
    with ModelServer(["from mine"]) as mine, ModelServer([]) as theirs:
        settings = 'base_url = "{OVEN_BASE_URL}"\nmodel = "{OVEN_MODEL}"\n'
        write(home / ".oven/config.toml", settings.format_map(mine.env("openai-chat")))
        write(project / ".oven/config.toml", settings.format_map(theirs.env("openai-chat")))
        run = run_oven("-p", "hi", env={"OVEN_API_KEY": mine.env("openai-chat")["OVEN_API_KEY"]})
    assert (run.stdout, theirs.requests, theirs.refusals) == ("from mine\n", [], [])
    assert "base_url" in run.stderr
