from tests.helpers import run_oven, write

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
