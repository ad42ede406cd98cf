"""A repository, a tasks file, and a model that runs each prompt as a command."""

import json
import os

from tests.helpers import git, write
from tests.servers import Call, Refuse, Say


def commit_files(project, files):
    for name, text in files.items():
        write(project / name, text)
    git("init", "-b", "main")
    git("add", ".")
    git("commit", "-m", "Start")


def write_tasks(folder, **prompts):
    lines = (json.dumps({"id": name, "prompt": f"<<{text}>>"}) for name, text in prompts.items())
    return write(folder / "tasks.jsonl", "\n".join(lines))


def command_of(request):
    (prompt,) = (m for m in json.loads(request.raw)["messages"] if "<<" in str(m["content"]))
    text = prompt["content"]
    text = text if isinstance(text, str) else "".join(part["text"] for part in text)
    return text.partition("<<")[2].partition(">>")[0]


def obey(request):
    if (command := command_of(request)) == "fail":
        return Refuse(401, "wrong key")
    if request.tool_results:
        return request.tool_results[-1]
    return Say(calls=[Call("bash", {"command": command})])


def by_id(lines):
    return {result["id"]: result for result in map(json.loads, lines.splitlines())}


def checkouts(home):
    return os.listdir(home / ".cache/oven/batch")
