"""The logon to one system, which all sessions of a run share."""

from __future__ import annotations

import base64
import math
import os
import ssl
import threading
import time
from pathlib import Path

import requests

from cartage_core.config.secrets.masking import Masker
from cartage_core.contracts.calls import CallFailed
from cartage_core.errors import CartageError
from cartage_core.network import http_proxies, http_verify, root_cause
from cartage_core.odata.settings import OAuthSettings, ODataSettings
from cartage_core.state.hashing import digest

_USED_LIFE = 0.9
"""The share of its life after which a token is replaced, so that none runs out on the way."""


class LogonRefused(CallFailed):
    """A logon that the system has turned down. Nobody may try it again, as that would lock the user."""

    retryable = False

    def __init__(self, message: str, hint: str) -> None:
        super().__init__(message, hint, how="unsent", code="unreachable")


class Logon:
    """The source of each request's `Authorization`. `masker` knows every such header, since servers quote them."""

    def __init__(self, settings: ODataSettings, root: Path) -> None:
        self.settings, self._root = settings, root
        self.masker = Masker()
        self._mutex = threading.Lock()
        self._header: str | None = None
        self._expires = math.inf
        self.refused: dict[str, str] = {}  # the adapters of one command share theirs
        logon = settings.model_dump(include={"client", "user", "passwd", "oauth", "cert"})
        self._id = digest([settings.origin, logon])
        if settings.user:
            self._use("Basic", base64.b64encode(f"{settings.user}:{settings.passwd}".encode()).decode())

    def prepare(self, http: requests.Session, url: str) -> None:
        """Give a session the proxy and the certificates for `url`."""
        http.trust_env = False  # or a .netrc would replace the logon
        http.proxies = http_proxies(url, os.environ)
        http.verify = self._file("ca_file") or http_verify(os.environ, self._root)
        if cert := self._file("cert"):
            http.cert = cert, self._file("key") or cert
            try:
                ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_cert_chain(*http.cert, password="")
            except ssl.SSLError:
                problem = "'cert' and 'key' are not a certificate and its private key"
                hint = "Give both as PEM files, and the key without a passphrase."
                raise CartageError(problem, hint, location=self.settings.at("cert"), code="invalid_option") from None

    def authorization(self) -> str | None:
        with self._mutex:
            if self._id in self.refused:
                raise self.refuse(self.refused[self._id])
            if self.settings.oauth and (self._header is None or time.monotonic() > self._expires):
                self._fetch_token(self.settings.oauth)
            return self._header

    def expire(self, header: str | None) -> None:
        """Another session may have replaced that token already."""
        with self._mutex:
            if self._header == header:
                self._header = None

    def refuse(self, problem: str) -> LogonRefused:
        settings = self.settings
        names = "'oauth'" if settings.oauth else "'cert'" if settings.cert else "'user', 'passwd'"
        self.refused[self._id] = problem
        return LogonRefused(problem, f"Check {names} and 'client'. It is not tried again, as that could lock the user.")

    def _file(self, option: str) -> str | None:
        if not (name := getattr(self.settings, option)):
            return None
        if "-----BEGIN" in name or not (self._root / name).is_file():  # the value may be the key itself
            hint = "Give the path of a PEM file, from the project's folder."
            location = self.settings.at(option)
            raise CartageError(f"'{option}' names no file", hint, location=location, code="invalid_option")
        return str(self._root / name)

    def _use(self, scheme: str, credentials: str) -> None:
        self.masker.hide(credentials)
        self._header = f"{scheme} {credentials}"

    def _fetch_token(self, oauth: OAuthSettings) -> None:
        from authlib.integrations.requests_client import OAuth2Session, OAuthError

        timeout = self.settings.timeout
        with OAuth2Session(oauth.client_id, oauth.client_secret, scope=oauth.scope, default_timeout=timeout) as http:
            self.prepare(http, oauth.token_url)
            http.max_redirects = 0  # the secret would follow one
            http.hooks["response"].append(self._check_token_reply)
            try:
                token = http.fetch_token(oauth.token_url, grant_type="client_credentials")
                self._use("Bearer", str(token["access_token"]))
                self._expires = time.monotonic() + _USED_LIFE * float(token.get("expires_in") or math.inf)
            except OAuthError as error:
                raise self.refuse(f"'token_url' gave no token: {error.description or error.error}") from None
            except (requests.RequestException, KeyError, TypeError, ValueError) as error:
                problem, hint = f"no token came from 'token_url': {root_cause(error)}", "Check it, and the proxy."
                raise CallFailed(problem, hint, how="unsent", code="unreachable") from None

    def _check_token_reply(self, response: requests.Response, **_: object) -> None:
        if response.status_code == 401:
            raise self.refuse("'token_url' refused the client's id and secret (401)")
