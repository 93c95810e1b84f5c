"""A session with a mock behind HTTP."""

from __future__ import annotations

import http.client
import secrets
from typing import Any
from urllib.parse import urlsplit

import orjson

from cartage_core.contracts.calls import CallFailed

_START_IT = "Start it with 'cartage sap mock', or correct 'url'."


class HttpSession:
    """A session with a mock at a URL.

    It uses http.client, which never repeats a request by itself and tells a failed connect from a lost reply.
    """

    def __init__(self, url: str, timeout: float) -> None:
        parts = urlsplit(url)
        opener = http.client.HTTPSConnection if parts.scheme == "https" else http.client.HTTPConnection
        self._connection = opener(parts.hostname or "", parts.port, timeout=timeout)
        self._base = parts.path.rstrip("/")
        self._headers = {"Content-Type": "application/json"}
        self.peer = f"the mock at {parts.scheme}://{parts.netloc.rpartition('@')[2]}{self._base}"
        self.isolated = self._request("GET", "/ping").get("sessions") is True
        if self.isolated:
            self._headers["X-Session"] = secrets.token_hex(8)

    def call(self, function: str, params: dict[str, Any]) -> dict[str, Any]:
        return self._request("POST", "/call", orjson.dumps({"function": function, "params": params}))

    def close(self) -> None:
        self._connection.close()

    def _request(self, method: str, path: str, body: bytes | None = None) -> dict[str, Any]:
        try:
            if self._connection.sock is None:
                self._connection.connect()
        except OSError as error:
            problem = f"cannot reach {self.peer}: {error}"
            raise CallFailed(problem, _START_IT, how="unsent", code="unreachable") from error
        try:
            self._connection.request(method, self._base + path, body, self._headers)
            response = self._connection.getresponse()
            return self._answer(response.status, response.read())
        except (OSError, http.client.HTTPException) as error:
            self.close()
            raise CallFailed(f"lost the connection to {self.peer}: {error}", how="lost") from error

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
