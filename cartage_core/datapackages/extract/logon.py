"""Log on to the mail server: with a password, with an access token, or as an application of Microsoft 365."""

from __future__ import annotations

import base64
import imaplib
from urllib.parse import quote

import requests
from imap_tools.errors import MailboxLoginError
from imap_tools.mailbox import BaseMailBox

from cartage_core.datapackages.run import PackageRun
from cartage_core.errors import CartageError, FatalRunError
from cartage_core.network import http_proxies, http_verify, root_cause

_PASSWORD, _TOKEN = "EMAIL_PWD", "EMAIL_OAUTH_TOKEN"
_APPLICATION = ("EMAIL_OAUTH_TENANT", "EMAIL_OAUTH_CLIENT_ID", "EMAIL_OAUTH_CLIENT_SECRET")
_AUTHORITY = "https://login.microsoftonline.com"
_SCOPE = "https://outlook.office365.com/.default"
_TIMEOUT = 60


def credential_variables(run: PackageRun) -> tuple[str, ...]:
    """Those that the logon needs. An application wins over a token, and a token over a password."""
    if any(map(run.variable, _APPLICATION)):
        return _APPLICATION
    return (_TOKEN,) if run.variable(_TOKEN) else (_PASSWORD,)


def log_on(box: BaseMailBox, run: PackageRun) -> None:
    names = credential_variables(run)
    user, *values = run.require("EMAIL_USER", *names)
    hint = f"Check EMAIL_USER and {names[0]}."
    try:
        if names == _APPLICATION:
            hint = "Check EMAIL_USER. The application needs IMAP.AccessAsApp, and access to that mailbox in Exchange."
            _with_token(box, user, _application_token(run), run)
        elif names == (_TOKEN,):
            _with_token(box, user, values[0].strip(), run)
        else:
            login = box.login if is_plain(user + values[0]) else box.login_utf8
            login(user, values[0], initial_folder=None)
    except (MailboxLoginError, imaplib.IMAP4.error) as error:
        raise FatalRunError(f"the mail server refused the login: {error}", hint, code="unreachable") from None


def is_plain(text: str) -> bool:
    """Whether IMAP can carry `text` in a quoted string."""
    return text.isascii() and text.isprintable()


def _with_token(box: BaseMailBox, user: str, token: str, run: PackageRun) -> None:
    """A server refuses with a second challenge, which wants an empty answer. imap-tools would send the token again."""
    answer = f"user={user}\x01auth=Bearer {token}\x01\x01".encode()
    run.references.hide(token)
    run.references.hide(base64.b64encode(answer).decode())
    answers = iter([answer])
    box.client.authenticate("XOAUTH2", lambda challenge: next(answers, b""))


def _application_token(run: PackageRun) -> str:
    """A new one for each logon, so none has expired."""
    from authlib.integrations.requests_client import OAuth2Session, OAuthError

    tenant, client, secret = run.require(*_APPLICATION)
    authority = (run.variable("EMAIL_OAUTH_AUTHORITY") or _AUTHORITY).rstrip("/")
    if not authority.lower().startswith("https://"):
        problem = "EMAIL_OAUTH_AUTHORITY does not start with https://"
        raise CartageError(problem, "The client secret is sent to it, so it needs TLS.", code="invalid_option")
    url, scope = f"{authority}/{quote(tenant, safe='')}/oauth2/v2.0/token", run.variable("EMAIL_OAUTH_SCOPE") or _SCOPE
    with OAuth2Session(client, secret, "client_secret_post", scope=scope, default_timeout=_TIMEOUT) as session:
        session.trust_env = False
        session.proxies = http_proxies(url, run.context.environ)
        session.verify = http_verify(run.context.environ, run.context.workdir)
        session.max_redirects = 0  # the secret would follow one
        try:
            return str(session.fetch_token(url, grant_type="client_credentials")["access_token"])
        except OAuthError as error:
            problem = f"{authority} gave no token: {error.description or error.error}"
            raise FatalRunError(problem, f"Check {', '.join(_APPLICATION)}.", code="call_failed") from None
        except (requests.RequestException, KeyError, ValueError) as error:
            hint = "Check EMAIL_OAUTH_AUTHORITY and the proxy variables, or try again later."
            problem = f"no usable answer from {authority}: {root_cause(error)}"
            raise FatalRunError(problem, hint, code="unreachable") from None
