"""A GitHub client for a token or an App, that waits out rate limits."""

from __future__ import annotations

import datetime as dt
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any, Self

import jwt
import requests
from github import Auth, Consts, Github, GithubException, GithubIntegration, GithubRetry, UnknownObjectException
from github.InstallationAuthorization import InstallationAuthorization

from cartage_core.config.package.phases import Load
from cartage_core.datapackages.run import PackageRun
from cartage_core.errors import CartageError, FatalRunError
from cartage_core.network import http_proxies, http_verify, root_cause

_PERMISSIONS = "The credentials need Contents: write and, to create a repository, Administration: write."
_RETRIES = 6
"""Waits that double from a minute then add up to 63, and so outlast the hourly limit on creating content."""
_RATE_LIMITED = (403, 429)


@contextmanager
def connect(target: Load, run: PackageRun) -> Iterator[Github]:
    """GitHub's refusals and network failures leave the block as FatalRunError."""
    url = (run.variable("GH_API_URL") or run.variable("GITHUB_API_URL") or Consts.DEFAULT_BASE_URL).rstrip("/")
    retry = _Retry(
        run.warn, total=_RETRIES, connect=2, other=0, backoff_factor=1, status_forcelist=[429, 500, 502, 503, 504]
    )
    settings: dict[str, Any] = {
        "base_url": url,
        "timeout": 120,
        "verify": http_verify(run.context.environ, run.context.workdir),
        "retry": retry,
        "seconds_between_requests": None,
    }
    try:
        with ExitStack() as stack:
            auth: Auth.Auth
            hooks = []
            if run.variable("GH_APP_ID") and (run.variable("GH_APP_PRIVATE_KEY") or not run.variable("GH_TOKEN")):
                app = stack.enter_context(GithubIntegration(auth=_app_auth(run), **settings))
                _configure_sessions(app.requester, run)
                auth = _InstallationAuth(app, _installation(app, target, run), run)
                hooks.append(auth.renew_if_refused)
            elif token := run.variable("GH_TOKEN").strip():
                auth = Auth.Token(token)
            else:
                raise CartageError("no GitHub credentials", "Set GH_TOKEN, or GH_APP_ID and GH_APP_PRIVATE_KEY.")
            github = stack.enter_context(Github(auth=auth, **settings))
            _configure_sessions(github.requester, run, *hooks)
            yield github
    except GithubException as error:
        hint = "Check GH_TOKEN, or the App's id and key." if error.status == 401 else _PERMISSIONS
        raise FatalRunError(refusal(error), hint, code="call_failed") from None
    except requests.RequestException as error:
        problem = f"no usable answer from {url}: {root_cause(error)}"
        hint = "Check GH_API_URL and the proxy variables, or try again later."
        raise FatalRunError(problem, hint, code="unreachable") from None


def refusal(error: GithubException) -> str:
    data = error.data if isinstance(error.data, dict) else {}
    details = [one["message"] for one in data.get("errors") or () if isinstance(one, dict) and "message" in one]
    return " ".join([f"GitHub answered {error.status}: {data.get('message') or 'no reason given'}", *details])


def _app_auth(run: PackageRun) -> Auth.AppAuth:
    app_id, key = run.require("GH_APP_ID", "GH_APP_PRIVATE_KEY")
    auth = Auth.AppAuth(app_id, key.replace("\\n", "\n"))  # one-line variables spell line breaks as \n
    try:
        auth.create_jwt()
    except (jwt.PyJWTError, ValueError, TypeError):
        problem = "GH_APP_PRIVATE_KEY is not a private key"
        raise CartageError(problem, "Set it to the text of the .pem file.", code="invalid_option") from None
    return auth


def _installation(app: GithubIntegration, target: Load, run: PackageRun) -> int:
    if given := run.variable("GH_APP_INSTALLATION_ID"):
        if not given.isdecimal():
            problem = "GH_APP_INSTALLATION_ID is not a number"
            raise CartageError(problem, "Correct it, or unset it to have it found.", code="invalid_option")
        return int(given)
    on_repository = partial(app.get_repo_installation, repo=str(target.repo))
    for find in (on_repository, app.get_org_installation, app.get_user_installation):
        with suppress(UnknownObjectException):
            return find(str(target.owner)).id
    raise CartageError(f"the GitHub App is not installed for '{target.owner}'", "Install it on that account.")


def _configure_sessions(requester: Any, run: PackageRun, *hooks: Callable[..., requests.Response]) -> None:
    """PyGithub has no setting for hooks or proxies. It reads the process's environment, which lacks `.env`."""
    connection_class = requester._Requester__connectionClass

    def open_connection(*arguments: Any, **options: Any) -> Any:
        connection = connection_class(*arguments, **options)
        connection.session.trust_env = False
        connection.session.proxies = http_proxies(requester.base_url, run.context.environ)
        connection.session.hooks["response"].extend(hooks)
        return connection

    requester._Requester__connectionClass = open_connection


class _InstallationAuth(Auth.Auth):
    """The logon as an App's installation.

    PyGithub's own would ask for tokens through a client of its own, without our proxies, and not mask them.
    """

    token_type = "token"

    def __init__(self, app: GithubIntegration, installation: int, run: PackageRun) -> None:
        self._app, self._installation, self._run = app, installation, run
        self._grant: InstallationAuthorization | None = None

    @property
    def token(self) -> str:
        if self._grant is None or self._grant.expires_at < dt.datetime.now(dt.UTC) + dt.timedelta(minutes=5):
            self._grant = self._app.get_access_token(self._installation)
            self._run.references.hide(self._grant.token)
        return self._grant.token

    def renew_if_refused(self, response: requests.Response, **options: Any) -> requests.Response:
        """A token lasts an hour, so it can expire while its request waits for a rate limit."""
        if response.status_code != 401 or "Authorization" not in response.request.headers:
            return response
        response.close()
        self._grant, request = None, response.request.copy()
        request.headers["Authorization"] = f"{self.token_type} {self.token}"
        return response.connection.send(request, **options)


class _Retry(GithubRetry):
    """The waits that GitHub's documentation asks for.

    PyGithub knows rate limits only by status 403, never waits longer than a minute for a secondary one, and does not
    repeat the PATCH that moves a branch.
    """

    def __init__(self, warn: Callable[[str], None], **settings: Any) -> None:
        super().__init__(**{**settings, "allowed_methods": {"GET", "POST", "PUT", "PATCH"}})
        self._warn = warn

    def new(self, **settings: Any) -> Self:
        return super().new(warn=self._warn, **settings)

    def sleep(self, response: Any = None) -> None:
        if response is not None:
            seconds = self.get_retry_after(response) or self.get_backoff_time()
            self._warn(f"GitHub answered {response.status}. Trying again in {seconds:.0f} s.")
        super().sleep(response)

    def get_retry_after(self, response: Any) -> float | None:
        asked = super().get_retry_after(response)
        if asked is not None or response.status not in _RATE_LIMITED:
            return asked
        reset = response.headers.get("x-ratelimit-reset", "")
        if response.headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
            return max(int(reset) - time.time(), 0) + 1
        refusals = [attempt for attempt in self.history if attempt.status in _RATE_LIMITED]
        return float(self.secondary_rate_wait * 2 ** (len(refusals) - 1))
