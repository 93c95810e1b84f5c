"""The simulator behind HTTP on 127.0.0.1, and the faults that it makes on purpose."""

from __future__ import annotations

import random
import socket
import socketserver
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import Any, Literal

import httptools
import orjson

from cartage_core.errors import FatalRunError
from cartage_core.sap.description import Description
from cartage_core.sap.mock.checks import message
from cartage_core.sap.mock.simulator import PostedCall, Simulator
from cartage_core.sap.mock.tables import Tables
from cartage_core.sap.transports.session import COMMIT, ROLLBACK

Fault = Literal["drop_before", "drop_after", "lose_commit_reply", "fail_commit", "lock"]


@dataclass
class Faults:
    """What the HTTP mock does wrong on purpose. Each fault is a probability for every call that it can strike."""

    latency_ms: float = 0
    drop_before: float = 0
    drop_after: float = 0
    lose_commit_reply: float = 0
    fail_commit: float = 0
    lock: float = 0
    seed: int | None = None

    def __post_init__(self) -> None:
        self._random = random.Random(self.seed)

    def draw(self, function: str) -> Fault | None:
        possible: list[Fault] = ["drop_before"]
        if function == COMMIT:
            possible += ["lose_commit_reply", "fail_commit"]
        else:
            possible += ["drop_after"] if function == ROLLBACK else ["drop_after", "lock"]
        return next((fault for fault in possible if self._random.random() < getattr(self, fault)), None)


Answer = dict[str, Any]

_MAX_BODY = 64 * 2**20
_NO_CALL = {"error": 'expected JSON like {"function": "NAME", "params": {}}, of at most 64 MiB'}


class MockServer(socketserver.ThreadingTCPServer):
    """The HTTP server of `cartage sap mock`. `log` gets a line for each call. `root` is its project's, if any."""

    allow_reuse_address = sys.platform != "win32"  # where it would let two mocks share a port
    daemon_threads = True
    request_queue_size = 128

    def __init__(
        self,
        port: int,
        bapis: Iterable[Description],
        faults: Faults,
        log: Callable[[str], None] | None = None,
        root: Path | None = None,
    ) -> None:
        self.faults, self._log = faults, log
        self._postings: list[tuple[str, str, bytes]] = []
        self._simulator = Simulator(bapis, self._keep, Tables(root, self._posted))
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError as error:
            raise FatalRunError(f"cannot listen on port {port}: {error.strerror}", "Choose another --port.") from None

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.server_address[1]}"

    def answer(self, session: str | None, function: str, params: dict[str, Any]) -> Answer | None:
        if self.faults.latency_ms:
            time.sleep(self.faults.latency_ms / 1000)
        fault = self.faults.draw(function)
        answer: Answer | None = None
        if fault == "lock":
            answer = self._simulator.answer(function, [message("E", "601", "The object is locked") | {"ID": "MC"}])
        elif fault == "fail_commit":
            self._simulator.call(session, ROLLBACK, {})
            answer = {"RETURN": [message("E", "108", "The update was terminated")]}
        elif fault != "drop_before":
            answer = self._simulator.call(session, function, params)
        if fault in ("drop_before", "drop_after", "lose_commit_reply"):
            self._simulator.call(session, ROLLBACK, {})  # as SAP does when a connection ends
            answer = None
        if self._log:
            self._log(f"{function}  {'connection dropped' if answer is None else _summary(answer)}".rstrip())
        return answer

    def committed(self) -> list[dict[str, Any]]:
        """Calls with the same parameters are one entry, so that a double posting shows as `times: 2`."""
        keys: dict[tuple[str, bytes], list[str]] = {}
        for function, key, params in list(self._postings):
            keys.setdefault((function, params), []).append(key)
        return [
            {"function": function, "params": orjson.loads(params), "times": len(given), "keys": given}
            for (function, params), given in keys.items()
        ]

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A client that is killed in mid-call is no fault of the mock."""
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)

    def _posted(self, skipped: int) -> Iterator[tuple[str, str, dict[str, Any]]]:
        return ((function, key, orjson.loads(params)) for function, key, params in self._postings[skipped:])

    def _keep(self, posting: PostedCall) -> None:
        # orjson's result holds on to a buffer much larger than its contents.
        params = bytes(memoryview(orjson.dumps(posting.params, option=orjson.OPT_SORT_KEYS)))
        self._postings.append((posting.function, posting.key, params))


def _summary(answer: Answer) -> str:
    rows = [row for value in answer.values() if isinstance(value, list) for row in value if "MESSAGE" in row]
    return "; ".join(f"{row['TYPE']} {row['NUMBER']} {row['MESSAGE']}" for row in rows)


class _Handler(socketserver.BaseRequestHandler):
    """One connection. The parser calls the `on_` methods; http.server's would cost more than the simulator does."""

    server: MockServer

    def handle(self) -> None:
        self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        self._parser, self._is_open = httptools.HttpRequestParser(self), True
        try:
            while self._is_open and (data := self.request.recv(2**16)):
                self._parser.feed_data(data)
        except httptools.HttpParserCallbackError as error:
            raise error.__context__ or error from None
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            self._send(400, {"error": "expected a plain HTTP/1.1 request"})

    def on_message_begin(self) -> None:
        self._path, self._headers, self._body = b"", dict[bytes, bytes](), bytearray()

    def on_url(self, part: bytes) -> None:
        self._path += part

    def on_header(self, name: bytes, value: bytes) -> None:
        self._headers[name.lower()] = value

    def on_headers_complete(self) -> None:
        if int(self._headers.get(b"content-length", 0)) > _MAX_BODY:
            self._send(400, _NO_CALL)
        elif self._headers.get(b"expect", b"").lower() == b"100-continue":
            self.request.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")

    def on_body(self, part: bytes) -> None:
        self._body += part
        if len(self._body) > _MAX_BODY:
            self._send(400, _NO_CALL)

    def on_message_complete(self) -> None:
        asked = self._parser.get_method(), self._path
        if asked == (b"POST", b"/call"):
            self._answer()
        elif asked == (b"GET", b"/ping"):
            self._send(200, {"ok": True, "sessions": True})
        elif asked == (b"GET", b"/committed"):
            self._send(200, {"documents": self.server.committed()})
        else:
            self._send(404, {"error": "unknown path"})

    def _call(self) -> tuple[str, dict[str, Any]] | None:
        try:
            call = orjson.loads(self._body)
        except ValueError:
            return None
        if isinstance(call, dict) and isinstance(call.get("function"), str):
            params = call.get("params", {})
            return (call["function"], params) if isinstance(params, dict) else None
        return None

    def _answer(self) -> None:
        if not self._is_open or (call := self._call()) is None:
            self._send(400, _NO_CALL)
            return
        try:
            answer = self.server.answer(self._headers.get(b"x-session", b"").decode("latin-1") or None, *call)
        except Exception as error:
            self._send(500, {"error": f"{type(error).__name__}: {error}"})
            return
        if answer is None:
            self._is_open = False
        else:
            self._send(200, answer)

    def _send(self, status: int, answer: Answer) -> None:
        if not self._is_open:
            return
        self._is_open = status == 200 and self._parser.should_keep_alive()  # else part of the request may be unread
        body = orjson.dumps(answer)
        head = (
            f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\nContent-Type: application/json\r\n"
            f"Content-Length: {len(body)}\r\nConnection: {'keep-alive' if self._is_open else 'close'}\r\n\r\n"
        )
        self.request.sendall(head.encode() + body)
