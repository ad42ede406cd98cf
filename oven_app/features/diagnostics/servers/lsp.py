"""The Language Server Protocol. Errors are asked for, as pushed ones have no sign of an end."""

import re
from pathlib import Path
from typing import Any

from oven import jsontext
from oven_app.features.diagnostics.changes import language_of
from oven_app.features.diagnostics.servers.wire import Json, ServerFailed, Session

_ERROR = 1
_HINTS = re.compile(r"(?s)\n\s*info: .*")  # ty's, which can fill a page
_ASK_AGAIN = (-32800, -32801, -32802)  # cancelled, or the content changed meanwhile
_ATTEMPTS = 5
_CAPABILITIES = {
    "textDocument": {"diagnostic": {"dynamicRegistration": True}},
    "workspace": {"configuration": True, "didChangeWatchedFiles": {"dynamicRegistration": True}},
    "experimental": {"serverStatusNotification": True},
}


class LspSession(Session):
    _is_loading = False

    async def start(self) -> None:
        root = Path(self.root)
        parameters = {
            "processId": None,  # a confined server cannot see oven's
            "rootUri": root.as_uri(),
            "workspaceFolders": [{"uri": root.as_uri(), "name": root.name}],
            "capabilities": _CAPABILITIES,
            "initializationOptions": self.options,
        }
        answer = await self._request("initialize", parameters)
        # Until it has loaded the project, it finds no errors in anything.
        self._is_loading = answer.get("serverInfo", {}).get("name") == "rust-analyzer"
        await self._send(method="initialized", params={})

    async def files_changed(self, made: list[str], changed: list[str], gone: list[str]) -> None:
        kinds = enumerate((made, changed, gone), 1)
        if changes := [{**_named(path), "type": kind} for kind, paths in kinds for path in paths]:
            await self._send(method="workspace/didChangeWatchedFiles", params={"changes": changes})

    async def update(
        self, opened: dict[str, str], changed: dict[str, str], closed: list[str]
    ) -> None:
        async def tell(event: str, document: Json, **more: object) -> None:
            await self._send(
                method=f"textDocument/{event}", params={"textDocument": document, **more}
            )

        version = next(self.numbers)
        for path in closed:
            await tell("didClose", _named(path))
        for path, text in opened.items():
            await tell(
                "didOpen", _named(path, version=version, languageId=language_of(path), text=text)
            )
        for path, text in changed.items():
            await tell("didChange", _named(path, version=version), contentChanges=[{"text": text}])

    async def errors(self, path: str) -> list[tuple[int, str]]:
        while self._is_loading:
            await self._next_reply()
        report = await self._request("textDocument/diagnostic", {"textDocument": _named(path)})
        return [
            (item["range"]["start"]["line"] + 1, _HINTS.sub("", item["message"]))
            for item in report["items"] or ()
            if item.get("severity", _ERROR) == _ERROR
        ]

    async def _request(self, method: str, parameters: Json) -> Any:
        for _ in range(_ATTEMPTS):
            await self._send(id=(number := next(self.numbers)), method=method, params=parameters)
            while (reply := await self._next_reply()).get("id") != number:
                pass
            if not reply.get("error"):
                return reply["result"]
            if reply["error"]["code"] not in _ASK_AGAIN:
                break
        raise ServerFailed(f"refused {method}: {reply['error']['message']}")

    async def _next_reply(self) -> Json:
        """Empty if the next message was the server's own request or notification."""
        message = await self.receive()
        if not (method := message.get("method")):
            return message
        if method == "experimental/serverStatus":
            status = message["params"]
            self._is_loading = not status["quiescent"]
            if status["quiescent"] and status["health"] == "error":
                raise ServerFailed(f"could not load the project: {status.get('message')}")
        elif method == "workspace/configuration":
            await self._send(
                id=message["id"], result=[self.options] * len(message["params"]["items"])
            )
        elif "id" in message:
            await self._send(id=message["id"], result=None)
        return {}

    async def _send(self, **message: object) -> None:
        body = jsontext.dumps({"jsonrpc": "2.0", **message})
        await self.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))


def _named(path: str, **more: object) -> Json:
    return {"uri": Path(path).as_uri(), **more}
