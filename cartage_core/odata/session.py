"""One HTTP session with a service: its cookies and CSRF token, reads that are tried again, and writes that are not."""

from __future__ import annotations

import ssl
import time
from collections.abc import Mapping
from urllib.parse import parse_qs, urlsplit

import requests
from urllib3.exceptions import ConnectTimeoutError, MaxRetryError, ProxyError, SSLError

from cartage_core.contracts.calls import CallFailed
from cartage_core.network import root_cause
from cartage_core.odata.batch import Write
from cartage_core.odata.logon import Logon
from cartage_core.odata.replies import Reply

LONGEST_RETRY_AFTER = 600
_READ_WAITS = (0.05, 0.5, 2)
_CSRF = "x-csrf-token"


class Session:
    """A session with a service, for one thread. It connects when it first has to, and never follows a redirect."""

    def __init__(self, logon: Logon, service: str) -> None:
        self._logon, self._settings = logon, logon.settings
        self.url = f"{self._settings.url}/{service}/" if service else f"{self._settings.url}/"
        self._http = requests.Session()
        logon.prepare(self._http, self.url)
        self._csrf: dict[str, str] | None = None

    def close(self) -> None:
        self._http.close()

    def get(self, path: str, headers: Mapping[str, str] | None = None) -> Reply:
        """Whatever the service answers in the end. `path` starts after the service, or with `/` after the host."""
        headers = {"Accept": "application/json", **(headers or {})}
        for wait in _READ_WAITS:
            try:
                reply = self._request("GET", path, headers)
            except CallFailed as failure:
                if failure.how != "lost":
                    raise
                time.sleep(wait)
                continue
            if not reply.is_busy and reply.status not in (502, 503, 504):
                return reply
            time.sleep(min(max(wait, reply.retry_after), LONGEST_RETRY_AFTER))
        return self._request("GET", path, headers)

    def open(self) -> None:
        """Get ready to write. A service that gives no CSRF token needs none."""
        if self._csrf is None:
            try:
                token = self.get("", {_CSRF: "Fetch"}).headers.get(_CSRF)
            except CallFailed as failure:
                failure.how = "unsent"  # whatever became of this read, the write has not left
                raise
            self._csrf = {_CSRF: token} if token else {}

    def send(self, write: Write) -> Reply:
        """It goes a second time only after an answer which says that its token was not good."""
        for _ in range(2):
            self.open()
            reply = self._request(write.method, write.path, {**write.headers, **(self._csrf or {})}, write.body)
            if reply.status != 403 or reply.headers.get(_CSRF, "").lower() != "required":
                return reply
            self._csrf = None
        hint = "The token belongs to the session's cookies. Check that 'url' is https, and that no proxy drops them."
        raise CallFailed(f"{self._settings.origin} refuses the CSRF token that it has just given", hint, how="unsent")

    def _request(self, method: str, path: str, headers: dict[str, str], body: bytes | None = None) -> Reply:
        for _ in range(2 if self._settings.oauth else 1):
            authorization = self._logon.authorization()
            logon = {"Authorization": authorization} if authorization else {}
            reply = self._exchange(method, path, headers | logon, body)
            if reply.status == 407:
                raise CallFailed("the proxy refused its logon (407)", "Check the proxy's address.", how="unsent")
            if reply.status != 401 and reply.is_logon_page:
                refusal = self._logon.refuse(f"{self._settings.origin} answered with a logon page")
                if method == "GET":  # of a write it does not tell whether that has run
                    raise refusal
            if reply.status != 401:
                return reply
            if self._settings.oauth:
                self._logon.expire(authorization)
        raise self._logon.refuse(f"{self._settings.origin} refused the logon: {reply.summary}")

    def _exchange(self, method: str, path: str, headers: dict[str, str], body: bytes | None) -> Reply:
        settings = self._settings
        url = (settings.origin if path.startswith("/") else self.url) + path
        ours, given = {"sap-client": settings.client, "sap-language": settings.lang}, parse_qs(urlsplit(url).query)
        parameters = {name: value for name, value in ours.items() if name not in given}
        try:
            response = self._http.request(
                method, url, parameters, body, headers, timeout=settings.timeout, allow_redirects=False
            )
        except requests.RequestException as error:
            if _never_left(error):
                problem = f"cannot reach {settings.origin}: {root_cause(error)}"
                hint = "Check 'url', 'ca_file' and the proxy variables."
                raise CallFailed(problem, hint, how="unsent", code="unreachable") from None
            raise CallFailed(f"no answer from {settings.origin}: {root_cause(error)}", how="lost") from None
        content = response.content
        if response.status_code >= 400:
            content = self._logon.masker.mask(content.decode(errors="replace")).encode()
        return Reply(response.status_code, {name.lower(): value for name, value in response.headers.items()}, content)


def _never_left(error: requests.RequestException) -> bool:
    """Only a connection that was never made is certain. urllib3 also blames the proxy for one that broke later."""
    reason = error.args[0].reason if error.args and isinstance(error.args[0], MaxRetryError) else None
    cause: object = reason.original_error if isinstance(reason, ProxyError) else reason
    if isinstance(cause, SSLError):
        return isinstance(cause.args[0], ssl.SSLCertVerificationError)
    return isinstance(cause, ConnectTimeoutError)
