"""A small HTTP/1.1 server on loopback: keep-alive, chunked replies, a thread per connection."""

import contextlib
import select
import socket
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Self

END_OF_BODY = b"0\r\n\r\n"


@dataclass(frozen=True)
class HttpRequest:
    method: str
    path: str  # without the query
    headers: dict[str, str]  # names in lower case
    raw: bytes
    connection: int  # 0 for the first connection that the server accepted, and so on
    received_at: float  # time.perf_counter() when the last byte was read
    query: str = ""


def head(status: int, headers: Mapping[str, str]) -> bytes:
    lines = [f"HTTP/1.1 {status} Scripted", *(f"{k}: {v}" for k, v in headers.items())]
    return "\r\n".join([*lines, "", ""]).encode()


def stream_head(content_type: str = "text/event-stream") -> bytes:
    return head(200, {"content-type": content_type, "transfer-encoding": "chunked"})


def chunk(data: bytes) -> bytes:
    # An empty chunk would end the body.
    return b"%x\r\n%s\r\n" % (len(data), data) if data else b""


def whole_response(status: int, body: bytes, headers: Mapping[str, str] | None = None) -> bytes:
    given = {name.lower(): value for name, value in (headers or {}).items()}
    usual = {"content-type": "application/json", "content-length": str(len(body))}
    return head(status, usual | given) + body


class Connection:
    def __init__(self, client: socket.socket, number: int) -> None:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket = client
        self._reader = client.makefile("rb")
        self._number = number

    def send(self, data: bytes) -> None:
        self._socket.sendall(data)

    def hang_up(self) -> None:
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def ends_within(self, seconds: float) -> bool:
        """Wait in mid-reply, when the only thing left to read is the connection's end."""
        poller = select.poll()
        poller.register(self._socket, select.POLLIN)
        return bool(poller.poll(seconds * 1000))

    def close(self) -> None:
        self._reader.close()
        self._socket.close()

    def read_request(self) -> HttpRequest:
        method, target, _ = self._read_line().split(" ")
        headers = {}
        while line := self._read_line():
            name, _, value = line.partition(":")
            headers[name.lower()] = value.strip()
        if headers.get("transfer-encoding") == "chunked":
            raw = b""
            while size := int(self._read_line(), 16):
                raw += self._read_exactly(size)
                self._read_line()
            self._read_line()
        else:
            raw = self._read_exactly(int(headers.get("content-length", 0)))
        now = time.perf_counter()
        path, _, query = target.partition("?")
        return HttpRequest(method, path, headers, raw, self._number, now, query)

    def _read_line(self) -> str:
        line = self._reader.readline()
        if not line.endswith(b"\n"):
            raise ConnectionResetError
        return line.decode("latin-1").rstrip("\r\n")

    def _read_exactly(self, size: int) -> bytes:
        data = self._reader.read(size)
        if len(data) < size:
            raise ConnectionResetError
        return data


class LoopbackServer:
    """Subclasses implement `respond`. What it raises is raised again when the server closes."""

    def __init__(self, address: str = "127.0.0.1") -> None:
        self._listener = socket.create_server((address, 0), backlog=1024)
        self._address = self._listener.getsockname()
        self.url = f"http://{address}:{self._address[1]}"
        self._closing = False
        self._clients: list[tuple[Connection, threading.Thread]] = []
        self._errors: list[Exception] = []

    def respond(self, request: HttpRequest, connection: Connection) -> None:
        raise NotImplementedError

    def __enter__(self) -> Self:
        self._acceptor = _start_thread(self._accept)
        return self

    def __exit__(self, *exception: object) -> None:
        self._closing = True
        # Closing a listener does not wake accept() everywhere; a connection does.
        with socket.create_connection(self._address):
            self._acceptor.join()
        self._listener.close()
        for connection, _ in self._clients:
            connection.hang_up()
        for _, thread in self._clients:
            thread.join(timeout=10)
        if self._errors:
            raise self._errors[0]

    def _accept(self) -> None:
        while True:
            client, _ = self._listener.accept()
            if self._closing:
                client.close()
                return
            connection = Connection(client, len(self._clients))
            self._clients.append((connection, _start_thread(self._serve, connection)))

    def _serve(self, connection: Connection) -> None:
        try:
            while True:
                self.respond(connection.read_request(), connection)
        except ConnectionError:
            pass
        except Exception as error:
            self._errors.append(error)
        finally:
            connection.close()


def _start_thread(work: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread
