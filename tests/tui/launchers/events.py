"""Hook events in the shapes that Claude Code 2.1.358 and Codex 0.177.4 send."""

import json

from tests.corpus import samples

LOG = next(each.output for each in samples() if each.name == "pytest-verbose-fail")
NOISE = next(line for line in LOG.splitlines() if "PASSED" in line).split()[0]
SUMMARY = LOG.splitlines()[-1]


def start(session_id):
    return {"hook_event_name": "SessionStart", "session_id": session_id, "source": "startup"}


def claude_result(output=LOG, command="pytest -v", **others):
    response = {"stdout": output, "stderr": "", "interrupted": False, "isImage": False}
    return _result(command, response | others)


def codex_result(transcript, output=LOG, call_id="call_1"):
    """Also writes the transcript, in which this command exited with 1 and a later one with 0."""
    items = [
        {"type": "CommandExecution", "id": each, "aggregated_output": output, "exit_code": code}
        for each, code in [(call_id, 1), (f"{call_id}0", 0)]
    ]
    lines = (json.dumps({"payload": {"item": item}}, separators=(",", ":")) for item in items)
    transcript.write_text("\n".join(lines))
    own = {"tool_use_id": call_id, "transcript_path": str(transcript)}
    return _result("pytest -v", output) | own


def _result(command, response):
    call = {"tool_name": "Bash", "tool_input": {"command": command}}
    return {"hook_event_name": "PostToolUse", **call, "tool_response": response}
