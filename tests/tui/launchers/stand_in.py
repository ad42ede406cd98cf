"""Stands in for `claude` and `codex`. It prints how it was started and what its hooks answered.

STAND_IN_EVENTS holds the events to send. With STAND_IN_WAITS, it counts signals until SIGTERM.
"""

import json
import os
import signal
import subprocess
import sys
import tomllib


def hooks():
    for word in sys.argv:
        if word.startswith('{"hooks"'):
            return json.loads(word)["hooks"]
        if word.startswith("hooks="):
            return tomllib.loads(word)["hooks"]
    return {}


def answers():
    for event in json.loads(os.environ.get("STAND_IN_EVENTS", "[]")):
        for group in hooks().get(event["hook_event_name"], []):
            command, data = group["hooks"][0]["command"], json.dumps(event).encode()
            yield json.loads(subprocess.check_output(command, shell=True, input=data))


if "STAND_IN_WAITS" in os.environ:
    awaited = {signal.SIGINT, signal.SIGTERM}
    signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    print("on a terminal:", all(map(os.isatty, (0, 1, 2))), flush=True)
    while signal.sigwait(awaited) == signal.SIGINT:
        print("interrupted", flush=True)
    sys.exit(42)

seen = {"words": sys.argv[1:], "cwd": os.getcwd(), "environment": dict(os.environ)}
print(json.dumps(seen | {"hooks": list(hooks()), "answers": list(answers())}))
