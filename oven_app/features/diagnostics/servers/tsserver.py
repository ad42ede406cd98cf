"""The protocol of tsserver, which every project on TypeScript 6 or earlier has."""

from typing import Any

from oven import jsontext
from oven_app.features.diagnostics.servers.wire import ServerFailed, Session

# For files that no tsconfig.json covers. The defaults would refuse all recent syntax.
_LOOSE_FILES = {
    "target": "esnext",
    "module": "preserve",
    "jsx": "preserve",
    "allowJs": True,
    "allowImportingTsExtensions": True,
    "strict": False,
}


class TsserverSession(Session):
    async def start(self) -> None:
        await self._request("compilerOptionsForInferredProjects", options=_LOOSE_FILES)

    async def files_changed(self, made: list[str], changed: list[str], gone: list[str]) -> None:
        """It watches for itself, but notices a new or deleted file only after a while."""
        if made or gone:
            await self._request("reloadProjects")

    async def update(
        self, opened: dict[str, str], changed: dict[str, str], closed: list[str]
    ) -> None:
        files = [
            {"file": path, "fileContent": text, "projectRootPath": self.root}
            for path, text in (opened | changed).items()
        ]
        await self._request("updateOpen", openFiles=files, closedFiles=closed)

    async def errors(self, path: str) -> list[tuple[int, str]]:
        return [
            (item["start"]["line"], str(item["text"]))
            for kind in ("syntactic", "semantic")
            for item in await self._request(f"{kind}DiagnosticsSync", file=path)
            if item["category"] == "error"
        ]

    async def _request(self, command: str, **arguments: object) -> Any:
        number = next(self.numbers)
        request = {"seq": number, "type": "request", "command": command, "arguments": arguments}
        await self.write(jsontext.dumps(request) + b"\n")
        if command == "reloadProjects":  # older versions send no reply to it
            return None
        while (reply := await self.receive()).get("request_seq") != number:
            pass
        if not reply["success"]:
            raise ServerFailed(f"refused {command}: {reply.get('message')}")
        return reply.get("body")
