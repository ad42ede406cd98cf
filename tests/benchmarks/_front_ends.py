"""The five ways in. Each plays a scene in a process of its own and gives its processor time."""

import contextlib
import json
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from oven_app import parse_input, to_json
from tests.servers import Say
from tests.tui.ui.pseudo_terminal import ENTER, ctrl, pasted

from ._scenes import END, Scene
from .harness import Contender, Setting, expect
from .harness.on_terminal import cpu_seconds_of, running_ui
from .harness.replay import ReplayServer

FrontEnd = Callable[[Scene, Contender, Setting], float]

_MAX_ARGUMENT_CHARS = 100_000
_SCRIPT = """
import sys
from oven_app import open_blocking_app, parse_input

with open_blocking_app(mode=sys.argv[1], session=sys.argv[2] or None) as app:
    print(app.run(parse_input(sys.stdin.read())))
"""


@contextlib.contextmanager
def _started(scene: Scene, oven: Contender, setting: Setting, *argv) -> Iterator[subprocess.Popen]:
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    environment = oven.environment(setting)
    with subprocess.Popen(
        argv, env=environment, cwd=scene.workspace, text=True, **pipes
    ) as process:
        try:
            yield process
        except BaseException:
            process.terminate()
            raise


def _to_the_end(scene: Scene, process: subprocess.Popen, given: str, wanted: str) -> float:
    def feed() -> None:
        with contextlib.suppress(BrokenPipeError), process.stdin:
            process.stdin.write(given)

    threading.Thread(target=feed).start()
    output = process.stdout.read()
    os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)  # its times can still be read
    seconds = cpu_seconds_of(Path(f"/proc/{process.pid}"), with_children=scene.counts_children)
    expect(process.wait() == 0 and wanted in output, output[-600:])
    return seconds


def ui(scene: Scene, oven: Contender, setting: Setting) -> float:
    with running_ui(oven, setting, scene.workspace, *scene.flags) as running:
        running.seconds_to_first_echo()
        running.terminal.type(ctrl("u"), pasted(scene.prompt), ENTER)
        running.wait_for(scene.end)
        running.terminal.wait_until_gone("to stop")
        if scene.counts_children:
            return running.cpu_seconds()
        own = Path(f"/proc/{running.terminal.process.pid}")
        return cpu_seconds_of(own, with_children=False)


def print_mode(scene: Scene, oven: Contender, setting: Setting) -> float:
    fits = len(scene.prompt) < _MAX_ARGUMENT_CHARS
    typed, piped = (scene.prompt, "") if fits else ("Go.", scene.prompt)
    with _started(scene, oven, setting, oven.program, *scene.flags, "-p", typed) as process:
        return _to_the_end(scene, process, piped, scene.end)


def subcommand(scene: Scene, oven: Contender, setting: Setting) -> float:
    with _started(scene, oven, setting, oven.program, *scene.prompt.split()) as process:
        return _to_the_end(scene, process, "", scene.end)


def python(scene: Scene, oven: Contender, setting: Setting) -> float:
    argv = sys.executable, "-I", "-c", _SCRIPT, scene.mode, scene.session or ""
    with _started(scene, oven, setting, *argv) as process:
        return _to_the_end(scene, process, scene.prompt, scene.end)


def rpc(scene: Scene, oven: Contender, setting: Setting) -> float:
    line = json.dumps(json.loads(to_json(parse_input(scene.prompt))) | {"wait": True})
    with _started(scene, oven, setting, oven.program, "rpc", *scene.flags) as process:
        return _to_the_end(scene, process, line, scene.end)


def rpc_at_once(scene: Scene, oven: Contender, setting: Setting) -> float:
    """A prompt for each reply, all sent before the first is answered."""
    line = json.dumps({"type": "prompt", "text": scene.prompt}) + "\n"
    with _started(scene, oven, setting, oven.program, "rpc") as process:
        return _to_the_end(scene, process, line * len(scene.replies), END)


def acp(scene: Scene, oven: Contender, setting: Setting) -> float:
    with _started(scene, oven, setting, oven.program, "acp", "--mode", scene.mode) as process:

        def ask(method: str, wanted: str = "", **params: object) -> dict:
            request = {"jsonrpc": "2.0", "id": method, "method": method, "params": params}
            print(json.dumps(request), file=process.stdin, flush=True)
            reply, said = {}, []
            for line in process.stdout:
                expect(line.startswith("{") and "request_permission" not in line[:99], line)
                if (reply := json.loads(line)).get("id") == method:
                    break
                match reply:
                    case {"params": {"update": {"content": {"text": text}}}}:
                        said.append(text)
            expect("result" in reply and wanted in "".join(said), f"{reply} {said[-3:]}"[:600])
            return reply["result"]

        ask("initialize", protocolVersion=1)
        method = "session/load" if scene.session else "session/new"
        session = ask(method, cwd=str(scene.workspace), sessionId=scene.session)["sessionId"]
        prompt = [{"type": "text", "text": scene.prompt}]
        ask("session/prompt", scene.end, sessionId=session, prompt=prompt)
        return _to_the_end(scene, process, "", "")


FRONT_ENDS = (ui, print_mode, python, rpc, acp)


def served(front_end: FrontEnd, oven: Contender, scene: Scene) -> float:
    # A turn that stops with unchecked edits is asked once more, and so is one with late errors.
    replies = [*scene.replies, Say(END), Say(END)]
    oven = replace(
        oven, configure=lambda setting, own=oven.configure: own(setting) | scene.variables
    )
    with ReplayServer(oven.api, replies, lambda: None) as server:
        seconds = front_end(scene, oven, Setting(server.url, scene.home))
    expect(len(server.received_at) >= len(scene.replies), "the turn was not played through")
    if scene.evidence:
        sent = server.last.raw.decode()
        expect(scene.evidence in sent, f"the model was not sent {scene.evidence!r}: {sent[-600:]}")
    return seconds
