"""`oven undo`, `redo`, `show` and `sessions`, after a run that was killed in a command."""

import json

from tests.helpers import eventually, run_oven, start_oven, write
from tests.servers import Call, ModelServer, Say


def test_a_killed_run_is_shown_undone_redone_and_deleted(project, home):
    file = write(project / "file", "old\n")
    command = "echo new > file; touch ../started; sleep 300"
    with ModelServer([Say(calls=[Call("bash", {"command": command})])]) as server:
        oven = start_oven("-p", "go", "--mode", "auto", env=server.env("openai-chat"))
        try:
            eventually((project.parent / "started").exists)
        finally:
            oven.kill()
            oven.communicate()
    (death,) = home.glob(".oven/sessions/*/*/undo/killed")
    eventually(lambda: death.stat().st_size)
    mine = project / "mine"
    eventually(lambda: write(mine, "later").stat().st_ctime_ns > death.stat().st_mtime_ns)

    (session,) = json.loads(run_oven("sessions", "--json").stdout)
    account = json.loads(run_oven("show", session["id"], "--json").stdout)
    assert (account["status"], account["limits"]["mode"]) == ("interrupted", "auto")

    undone = run_oven("undo")
    assert (undone.returncode, file.read_text()) == (0, "old\n")
    assert mine.exists() and "mine (changed after oven was killed" in undone.stdout

    write(file, "edited\n")
    refused = run_oven("redo", "--session", session["id"])
    assert (refused.returncode, file.read_text()) == (1, "edited\n")
    assert "file" in refused.stderr
    assert (run_oven("redo", "--force").returncode, file.read_text()) == (0, "new\n")

    assert run_oven("sessions", "rm", session["id"]).returncode == 0
    assert not list(home.glob(".oven/sessions/*/*"))
