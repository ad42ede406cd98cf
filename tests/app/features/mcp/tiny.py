"""A small MCP server that needs no SDK, so it starts at once, and that misbehaves on request.

Run it with a JSON object of options, or give `Tiny` messages from an HTTP server.
"""

import json
import os
import signal
import subprocess
import sys
import time

DOT = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAA"
    "DUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)
PAGE = 50


def tool(name, schema=None, description="Handle a record."):
    return {"name": name, "description": description, "inputSchema": schema or {"type": "object"}}


def text(value):
    return {"content": [{"type": "text", "text": value}]}


class Tiny:
    def __init__(self, send, **options):
        self.send, self.options = send, options
        self.tools = options.get("tools", [tool("act")])
        self.tools += [tool(f"t{number}") for number in range(options.get("more", 0))]

    def answer(self, message):
        handler = getattr(self, message["method"].replace("/", "_"), None)
        if "id" not in message:
            return None
        if not handler:
            return {"id": message["id"], "error": {"code": -32601, "message": "No such method"}}
        result = handler(message.get("params") or {})
        return None if result is None else {"id": message["id"], "result": result}

    def initialize(self, params):
        offers = ["tools", *self.options.get("offers", ())]
        return {
            "protocolVersion": params["protocolVersion"],
            "capabilities": {name: {} for name in offers},
            "serverInfo": {"name": "tiny", "version": "1"},
            "instructions": "Be gentle.",
        }

    def tools_list(self, params):
        start = int(params.get("cursor", 0))
        more = {"nextCursor": str(start + PAGE)} if self.tools[start + PAGE :] else {}
        return {"tools": self.tools[start : start + PAGE], **more}

    def tools_call(self, params):
        arguments = params.get("arguments", {})
        match arguments.get("do"):
            case "pid":
                return text(str(os.getpid()))
            case "environment":
                return text(json.dumps(dict(os.environ)))
            case "die":
                sys.exit("out of cheese")
            case "hang":
                return None
            case "return":
                return arguments["result"]
            case "half":
                return text("cut \ud83d here \U0001f600 \\ud83d")
            case "long":
                return text("start " + "x" * 300_000 + " end")
            case "progress":
                token = params["_meta"]["progressToken"]
                progress = {"progressToken": token, "progress": 1, "total": 2}
                self.send({"method": "notifications/progress", "params": progress})
            case "grow":
                self.tools = [*self.tools, tool("fresh")]
                self.send({"method": "notifications/tools/list_changed"})
        return text(f"{params['name']} {json.dumps(arguments)}")

    def prompts_list(self, _):
        arguments = [{"name": "who", "required": True}, {"name": "how"}]
        return {"prompts": [{"name": "Greet", "description": "Say hi", "arguments": arguments}]}

    def prompts_get(self, params):
        content = {"type": "text", "text": f"Greet {json.dumps(params['arguments'])}"}
        return {"messages": [{"role": "user", "content": content}]}

    def resources_list(self, _):
        return {"resources": [{"uri": "memo://one", "name": "One"}]}

    def resources_read(self, params):
        return {"contents": [{"uri": params["uri"], "text": "the first memo"}]}


def serve(options):
    def send(message):
        if options.get("noisy"):
            print("Server running...", '{"level": "info"}', '{"jsonrpc": broken', sep="\n")
            sys.stderr.write("chatter\n" * 50_000)
        print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)

    if path := options.get("stubborn"):
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        daemon = subprocess.Popen(["sleep", "300"], start_new_session=True)
        with open(path, "w") as file:
            file.write(f"{os.getpid()} {daemon.pid}\n")
    while "after" in options and not os.path.exists(options["after"]):
        time.sleep(0.01)
    server = Tiny(send, **options)
    for line in sys.stdin:
        if reply := server.answer(json.loads(line)):
            send(reply)
    if "stubborn" in options:
        time.sleep(300)


if __name__ == "__main__":
    serve(json.loads(sys.argv[1]))
