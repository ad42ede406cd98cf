"""The real program on a terminal: approvals and questions."""

from tests.helpers import write
from tests.servers import Call, Say, Stall
from tests.tui.ui.pseudo_terminal import ENTER, ESC, UP

ASKER = """
from oven_app import Approval, Question

REQUESTS = {
    "rule": Approval("bash", "make test", "It runs a program.", rule="bash(make *)"),
    "long": Approval("bash", "\\n".join(f"step {n}" for n in range(60)), "It is long."),
    "plan": Question("Go on?", ("Approve", "Drop"), body="## The plan\\n- **one** step"),
    "key": Question("Your key?", secret=True),
}

def register(api):
    async def ask(name):
        answer = await api.ask(REQUESTS[name])
        text = len(answer.text) if name == "key" else answer.text
        return f"{name}: {answer.allow} {answer.always} {text}."

    api.add_slash_command("put", "Ask", ask)
"""


def test_keys_in_flight_never_answer_and_hidden_characters_show(open_ui, project):
    command = "touch ran # \x1b[2K\rls\u200b <b>"
    call = Stall(Say(calls=[Call("bash", {"command": command, "unsandboxed": True})]))
    ui, server = open_ui([call, "Understood."], "go")
    ui.type("my dra")
    ui.wait_for_draft("my dra")
    call.release()
    ui.wait_for("Allow bash?")
    ui.type("ft y 1 a", ENTER)
    ui.wait_for("No, and say")
    assert ui.draft == "my draft y 1 a"
    assert r"touch ran # \x1b[2K\rls\u200b <b>" in ui.text

    ui.type("y!")  # the typist had only paused
    ui.wait_for_draft("my draft y 1 ay!")
    ui.wait_for("No, and say")
    ui.type(ENTER, "n")  # with a draft, Enter alone has nothing selected
    ui.wait_for("What to do instead")
    ui.type("use make", ENTER)
    ui.wait_for("Understood.")
    assert "use make" in server.requests[1].tool_results[0]
    assert not (project / "ran").exists()
    assert ui.draft == "my draft y 1 ay!"


def test_each_kind_of_answer(open_ui, project, home):
    ui, _ = open_ui((), "--extension", str(write(project / "asker.py", ASKER)))

    def put(name, then_shown):
        ui.type(f"/put {name}", ENTER)
        assert ui.until(lambda: then_shown in ui.text), ui.text

    put("rule", "Always allow bash(make *)")
    ui.type("e")
    ui.wait_for_draft("bash(make *)")
    ui.type("\x7f\x7ftest)", ENTER)
    ui.wait_for("rule: True True bash(make test).")

    put("long", "y  Yes")
    assert all(f"step {n}\n" in ui.transcript for n in range(60))
    ui.type("y")
    ui.wait_for("long: True False .")

    put("plan", "2  Drop")
    assert "The plan\n• one step" in ui.transcript
    ui.type("2", ENTER)
    ui.wait_for("plan: True False Drop.")
    put("plan", "2  Drop")
    ui.type("2 steps, please", ENTER)
    ui.wait_for("plan: True False 2 steps, please.")
    put("plan", "2  Drop")
    ui.type(ESC)
    ui.wait_for("plan: False False .")

    put("key", "enter answers")
    ui.type("hunter2", ENTER)
    ui.wait_for("key: True False 7.")
    ui.type(UP)
    ui.wait_for_draft("/put key")
    assert b"hunter2" not in ui.raw
    assert not any(b"hunter2" in path.read_bytes() for path in home.rglob("*") if path.is_file())


def test_with_no_model_set_up_opens_and_the_prompt_is_kept(open_ui, project):
    # The real /setup can probe this machine's ports, so one that only asks takes its place.
    stand_in = """
from oven_app import Question

def register(api):
    async def setup(_):
        return f"Skipped: {not (await api.ask(Question('Which provider?'))).allow}."

    api.add_slash_command("setup", "Set up", setup, order=1)
"""
    extension = str(write(project / "stand_in.py", stand_in))
    unset = dict.fromkeys(("OVEN_MODEL", "OVEN_BASE_URL", "OVEN_API_KEY", "OVEN_API"), "")
    ui, _ = open_ui((), "--extension", extension, "my prompt", env=unset, wait=False)
    ui.wait_for("? Which provider?")
    ui.wait_for("enter answers")
    ui.type(ESC)
    ui.wait_for("Skipped: True.")
    ui.wait_for_draft("my prompt")
