"""Reaching an API: dlt's client and logons, kept to the connection's own host."""

from __future__ import annotations

from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import requests
from dlt.sources.helpers.requests import Client
from requests.adapters import HTTPAdapter

from cartage_core.dlt_support.rest import logon_of
from cartage_core.errors import DecisionNeeded, FatalRunError
from cartage_core.network import root_cause
from cartage_core.sources.rest.options import RestSettings


class _OneHost(HTTPAdapter):
    """A transport that sends to one host only. dlt would take the logon to wherever an answer has the next page."""

    def __init__(self, url: str, ca_file: Path | None) -> None:
        super().__init__()
        self.origin, self.ca_file = _origin(url), ca_file

    def __deepcopy__(self, memo: Any) -> _OneHost:
        return self  # dlt copies its configuration

    def send(self, request: requests.PreparedRequest, *args: Any, **settings: Any) -> requests.Response:
        if (other := _origin(str(request.url))) != self.origin:
            problem = f"the request for {other} was not sent, since the connection is to {self.origin}"
            raise DecisionNeeded(problem, "Check the connection's url, and where the API links or redirects to.")
        if self.ca_file:
            settings["verify"] = str(self.ca_file)
        return super().send(request, *args, **settings)


def _origin(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.hostname}:{parts.port or (443 if parts.scheme == 'https' else 80)}"


def _session(settings: RestSettings, root: Path, url: str, **retries: Any) -> requests.Session:
    session: requests.Session = Client(request_timeout=settings.timeout, raise_for_status=False, **retries).session
    for scheme in ("http://", "https://"):
        session.mount(scheme, _OneHost(url, root / settings.ca_file if settings.ca_file else None))
    return session


def client_config(settings: RestSettings, root: Path, **retries: Any) -> dict[str, Any]:
    """The `client` of dlt's `rest_api`."""
    auth: Any = settings.auth and {"type": settings.auth.type, **settings.auth.model_dump(exclude_none=True)}
    if settings.auth and settings.auth.access_token_url:
        auth["session"] = _session(settings, root, settings.auth.access_token_url, **retries)
    return {
        "base_url": settings.url,
        "headers": dict(settings.headers),
        "auth": auth,
        "paginator": settings.paginator,
        "session": _session(settings, root, settings.url, **retries),
    }


def probe(settings: RestSettings, root: Path) -> str:
    """Ask for the `url` itself, once. Many APIs have nothing there, which says nothing about the logon."""
    client, hint = client_config(settings, root, request_max_attempts=1), "Check the connection's url and auth."
    try:
        reply = client["session"].get(settings.url, headers=client["headers"], auth=logon_of(client["auth"]))
    except requests.HTTPError as error:
        problem = f"no token was issued: the answer was {error.response.status_code}"
        raise FatalRunError(problem, hint, code="unreachable") from None
    except OSError as error:
        raise FatalRunError(f"cannot reach {settings.url}: {root_cause(error)}", hint, code="unreachable") from None
    answer = f"{settings.url} answered {reply.status_code}"
    if reply.status_code in (401, 403, 407) or reply.status_code >= 500:
        raise FatalRunError(answer, hint, code="unreachable")
    return answer if reply.ok else f"{answer}, which does not show whether the logon is right"
