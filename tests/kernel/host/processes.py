"""Looking at the processes that a test started."""

import subprocess
import sys

import trio

# Each prints its process id, and escapes its parent in another way.
ESCAPES = {
    "child": "sleep 300 & echo $!",
    "own group": "set -m; sleep 300 & echo $!; set +m",
    "daemon": 'python3 -Sc \'import subprocess as s; print(s.Popen(["sleep", "300"],'
    " start_new_session=True, stdout=s.DEVNULL, stderr=s.DEVNULL).pid)'",
}
if sys.platform == "linux":
    ESCAPES["orphan without the environment"] = "(env -i sleep 300 &>/dev/null & echo $!)"
    ESCAPES["own session too"] = "(env -i setsid sleep 300 &>/dev/null & echo $!)"


def alive(pid):
    listing = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return listing.stdout.strip()[:1] not in ("", "Z")


async def read_pids(process, number):
    output = b""
    with trio.fail_after(60):
        while output.count(b"\n") < number:
            output += await process.read()
    return [int(line) for line in output.split()]
