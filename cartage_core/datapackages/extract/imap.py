"""One verified, read-only IMAP connection for all the resources of a package."""

from __future__ import annotations

import imaplib
import socket
import ssl
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from urllib.parse import SplitResult, unquote, urlsplit

import socks
from imap_tools.errors import ImapToolsError, MailboxFolderSelectError, MailboxLoginError
from imap_tools.mailbox import BaseMailBox

from cartage_core.datapackages.run import PackageRun
from cartage_core.errors import CartageError, FatalRunError, suggest
from cartage_core.network import proxy_for

_PORT = 993
_TIMEOUT = 60
_PROXY_VARIABLES = ["HTTPS_PROXY", "HTTP_PROXY", "https_proxy", "http_proxy"]
_FAILURES = (OSError, imaplib.IMAP4.error, ImapToolsError)


class Account:
    """Connects when it is first needed."""

    def __init__(self, run: PackageRun) -> None:
        self._run = run
        self._box: BaseMailBox | None = None

    def check(self) -> None:
        self._run.require("EMAIL_IMAP", "EMAIL_USER", "EMAIL_PWD")
        self._address()

    @contextmanager
    def folder(self, name: str) -> Iterator[BaseMailBox]:
        try:
            box = self._connected()
            try:
                box.folder.set(name, readonly=True)
            except MailboxFolderSelectError:
                hint = suggest(name, [folder.name for folder in box.folder.list()])
                raise CartageError(f"there is no mailbox '{name}'", hint) from None
            yield box
        except ssl.SSLCertVerificationError as error:
            hint = "Check EMAIL_IMAP. For a private authority, set EMAIL_CA_FILE to its certificate."
            raise FatalRunError(f"the mail server's certificate is not trusted: {error.verify_message}", hint) from None
        except _FAILURES as error:
            host, port = self._address()
            hint = "Check EMAIL_IMAP, its port, and the proxy variables."
            raise FatalRunError(f"cannot read mail from {host}:{port}: {error}", hint) from None

    def close(self) -> None:
        box, self._box = self._box, None
        if box is not None:
            with suppress(*_FAILURES), closing(box.client.sock):
                box.logout()

    def _connected(self) -> BaseMailBox:
        if self._box is not None:
            try:
                self._box.client.noop()
                return self._box
            except _FAILURES:  # servers hang up while other resources take their time
                self.close()
        host, port = self._address()
        proxy = proxy_for(f"{host}:{port}", _PROXY_VARIABLES, self._run.host.environ)
        self._box = _MailBox(_Client(host, port, self._tls(), urlsplit(proxy) if proxy else None))
        _log_in(self._box, *self._run.require("EMAIL_USER", "EMAIL_PWD"))
        return self._box

    def _address(self) -> tuple[str, int]:
        try:
            address = urlsplit(f"//{self._run.variable('EMAIL_IMAP')}")
            port = urlsplit(f"//:{self._run.variable('EMAIL_IMAP_PORT')}").port
            return address.hostname or "", port or address.port or _PORT
        except ValueError:
            hint = "Write EMAIL_IMAP as host or host:port, and EMAIL_IMAP_PORT as a number."
            raise CartageError("the mail server's port is not valid", hint) from None

    def _tls(self) -> ssl.SSLContext:
        name = self._run.variable("EMAIL_CA_FILE")
        try:
            return ssl.create_default_context(cafile=self._run.host.workdir / name if name else None)
        except OSError as error:
            raise CartageError(f"cannot use EMAIL_CA_FILE: {error}", "Give the path of a PEM certificate.") from None


def _log_in(box: BaseMailBox, user: str, password: str) -> None:
    try:
        login = box.login if is_plain(user + password) else box.login_utf8
        login(user, password, initial_folder=None)
    except (MailboxLoginError, imaplib.IMAP4.error) as error:
        raise FatalRunError(f"the mail server refused the login: {error}", "Check EMAIL_USER and EMAIL_PWD.") from None


def is_plain(text: str) -> bool:
    """Whether IMAP can carry `text` in a quoted string."""
    return text.isascii() and text.isprintable()


class _Client(imaplib.IMAP4_SSL):
    def __init__(self, host: str, port: int, tls: ssl.SSLContext, proxy: SplitResult | None) -> None:
        self._tls, self._proxy = tls, proxy
        super().__init__(host, port, ssl_context=tls, timeout=_TIMEOUT)

    def _create_socket(self, timeout: float) -> ssl.SSLSocket:
        address, proxy = (self.host, self.port), self._proxy
        if proxy is None:
            connection = socket.create_connection(address, timeout)
        else:
            connection = socks.create_connection(
                address,
                timeout,
                proxy_type=socks.SOCKS5 if proxy.scheme.startswith("socks5") else socks.HTTP,
                proxy_addr=proxy.hostname,
                proxy_port=proxy.port,
                proxy_username=unquote(proxy.username or ""),
                proxy_password=unquote(proxy.password or ""),
            )
        return self._tls.wrap_socket(connection, server_hostname=self.host)


class _MailBox(BaseMailBox):
    def __init__(self, client: imaplib.IMAP4) -> None:
        self.client = client
        super().__init__()

    def _get_mailbox_client(self) -> imaplib.IMAP4:
        return self.client
