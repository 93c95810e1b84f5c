"""A session with a mock behind HTTP."""

from __future__ import annotations

import http.client
import secrets
import socket
import string
from typing import Any
from urllib.parse import quote, urlsplit

import httptools
import orjson

from cartage_core.contracts.calls import CallFailed
from cartage_core.sap.transports.session import unless_raised

_START_IT = "Start it with 'cartage sap mock', or correct 'url'."


class HttpSession:
    """A session with a mock at a URL.

    It keeps its connection, never repeats a request by itself, and tells a failed connect from a lost reply.
    http.client only connects: to have it read a reply costs more than all the rest of a call.
    """

    def __init__(self, url: str, timeout: float) -> None:
        parts = urlsplit(url)
        opener = http.client.HTTPSConnection if parts.scheme == "https" else http.client.HTTPConnection
        self._connection = opener(parts.hostname or "", parts.port, timeout=timeout)
        self._base = quote(parts.path.rstrip("/"), safe=string.punctuation)
        host = parts.netloc.rpartition("@")[2]
        self._headers = f"Host: {host.encode('idna').decode()}\r\nContent-Type: application/json\r\n"
        self._headers += "Accept-Encoding: identity\r\n"
        self.peer = f"the mock at {parts.scheme}://{host}{parts.path.rstrip('/')}"
        self.isolated = self._request("GET", "/ping").get("sessions") is True
        if self.isolated:
            self._headers += f"X-Session: {secrets.token_hex(8)}\r\n"

    def call(self, function: str, params: dict[str, Any]) -> dict[str, Any]:
        body = orjson.dumps({"function": function, "params": params})
        return unless_raised(function, self._request("POST", "/call", body))

    def close(self) -> None:
        self._connection.close()

    def _request(self, method: str, path: str, body: bytes = b"") -> dict[str, Any]:
        try:
            if self._connection.sock is None:
                self._connection.connect()
        except OSError as error:
            problem = f"cannot reach {self.peer}: {error}"
            raise CallFailed(problem, _START_IT, how="unsent", code="unreachable") from error
        head = f"{method} {self._base}{path} HTTP/1.1\r\n{self._headers}Content-Length: {len(body)}\r\n\r\n"
        try:
            self._connection.sock.sendall(head.encode() + body)
            reply = _Reply(self._connection.sock)
        except (OSError, httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
            self.close()
            raise CallFailed(f"lost the connection to {self.peer}: {error}", how="lost") from error
        if not reply.keeps_alive:
            self.close()
        return self._answer(reply.status, reply.body)

    def _answer(self, status: int, body: bytes) -> dict[str, Any]:
        try:
            answer = orjson.loads(body)
        except orjson.JSONDecodeError:
            answer = None
        if status == 200 and isinstance(answer, dict):
            return answer
        self.close()
        reason = answer.get("error", "no reason given") if isinstance(answer, dict) else "not a JSON object"
        problem = f"{self.peer} answered {status}: {reason}"
        raise CallFailed(problem, how="unsent" if status in (400, 404) else "unknown")


class _Reply:
    """One reply, read from a connection. The parser calls the methods."""

    def __init__(self, connection: socket.socket) -> None:
        self.status, self.body, self.keeps_alive = 0, b"", False
        self._is_whole = self._is_framed = False
        self._parser = httptools.HttpResponseParser(self)
        try:
            while not self._is_whole and (data := connection.recv(2**16)):
                self._parser.feed_data(data)
        finally:
            del self._parser  # it refers to this object
        # A reply that states no length ends with its connection.
        if not self._is_whole and (self._is_framed or self.status < 200):
            raise ConnectionError("it was closed before the whole reply had come")

    def on_header(self, name: bytes, value: bytes) -> None:
        self._is_framed = self._is_framed or name.lower() in (b"content-length", b"transfer-encoding")

    def on_headers_complete(self) -> None:
        self.status = self._parser.get_status_code()

    def on_body(self, body: bytes) -> None:
        self.body += body

    def on_message_complete(self) -> None:
        self._is_whole, self.keeps_alive = self.status >= 200, self._parser.should_keep_alive()
