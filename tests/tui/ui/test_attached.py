"""`oven attach` on a terminal, joined to the real program in another process."""

import os
import subprocess

import pytest

from tests.helpers import OVEN, start_oven
from tests.servers import Call, ModelServer, Say, Stall
from tests.tui.ui.pseudo_terminal import ENTER, ESC, PseudoTerminal

pytestmark = pytest.mark.usefixtures("project")


def attach():
    return PseudoTerminal([OVEN, "attach"], dict(os.environ))


def test_it_steers_approves_cancels_follows_a_switch_and_leaves(open_ui, project):
    asking = Say(calls=[Call("bash", {"command": "touch made", "unsandboxed": True})])
    first, second, third = Stall(asking), Stall(), Stall("Still here.")
    owner, server = open_ui([first, second, third], "start")
    assert first.reached.wait(60)
    with attach() as ui:
        ui.wait_for("› start")
        ui.type("turn left", ENTER)
        owner.wait_for("↳ steer  turn left")
        first.release()
        ui.wait_for("No, and say")
        ui.type("y")
        assert b"turn left" in server.wait_for_requests(2)[1].raw
        assert (project / "made").exists()

        ui.wait_for("esc esc to stop")
        ui.type(ESC)
        ui.wait_for("Esc again stops")
        ui.type(ESC)
        owner.wait_for("Cancelled.")

        owner.type("/new", ENTER)
        owner.wait_for("new session")
        owner.type("afresh", ENTER)
        ui.wait_for("› afresh")
        ui.type("/exit", ENTER)
        assert ui.exit_code() == 0
        assert "The session goes on. Come back with: oven attach" in ui.transcript
    third.release()
    owner.wait_for("Still here.")


def test_it_ends_with_a_run_in_print_mode():
    with ModelServer([stall := Stall("The end.")]) as server:
        owner = start_oven("-p", "start", env=server.env(), start_new_session=True)
        assert stall.reached.wait(60)
        with attach() as ui:
            ui.wait_for("› start")
            stall.release()
            assert ui.exit_code() == 0
        assert owner.communicate()[0] == "The end.\n"
    assert "The end." in ui.transcript and "Resume with: oven --session" in ui.transcript


def test_the_death_of_the_session_is_an_error_with_and_without_the_ui():
    with (
        ModelServer([]) as server,
        start_oven("rpc", stdin=subprocess.PIPE, env=server.env()) as owner,
    ):
        owner.stdout.readline()
        printing = start_oven("attach", "--json")
        with attach() as ui:
            ui.wait_for("test-model")
            printing.stdout.readline()
            owner.kill()
            assert (ui.exit_code(), printing.wait(60)) == (1, 1)
    assert "connection broke" in ui.transcript and "connection broke" in printing.communicate()[1]
