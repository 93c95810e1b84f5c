"""`mode: email`: save the attachments of the newest mail that is meant for a resource.

All the resources of a package share one verified, read-only IMAP connection.
"""

from __future__ import annotations

import datetime as dt
import imaplib
import re
import socket
import ssl
import unicodedata
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from email.utils import parsedate_to_datetime
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import SplitResult, unquote, urlsplit

import socks
from imap_tools.errors import ImapToolsError, MailboxFolderSelectError
from imap_tools.mailbox import BaseMailBox
from imap_tools.message import MailAttachment, MailMessage
from imap_tools.query import AND, Header

from cartage_core.config.package.descriptor import Resource
from cartage_core.config.package.phases import Criteria, Extract
from cartage_core.datapackages.extract.logon import credential_variables, is_plain, log_on
from cartage_core.datapackages.run import PackageRun
from cartage_core.errors import CartageError, FatalRunError, suggest
from cartage_core.network import proxy_for
from cartage_core.records import in_chunks
from cartage_core.storage.staging import Staging

_PORT = 993
_TIMEOUT = 60
_PROXY_VARIABLES = ["HTTPS_PROXY", "HTTP_PROXY", "https_proxy", "http_proxy"]
_FAILURES = (OSError, imaplib.IMAP4.error, ImapToolsError)
_SIGNATURES_AND_MAILS = re.compile(r"application/(x-)?(pkcs7|pgp)-signature|message/.*")


def save_attachments(
    account: MailAccount, resource: Resource, settings: Extract, run: PackageRun, staging: Staging
) -> None:
    criteria = settings.criteria
    if run.options.today_email:
        criteria = criteria.model_copy(update={"date_gte": dt.date.today()})
    with account.folder(settings.mailbox) as box:
        for part in resource.parts:
            subjects = _subjects(resource, part, run)
            if not (attachments := _newest_attachments(box, criteria, subjects, part, run)):
                wanted = " or ".join(f"'{subject}'" for subject in subjects)
                since = f" since {criteria.date_gte}" if criteria.date_gte else ""
                problem = f"no mail in {settings.mailbox}{since} has the subject {wanted} and an attachment"
                raise FatalRunError(problem, f"Check 'mailbox' and 'criteria'. {part} is untouched.")
            _stage(attachments, PurePosixPath(part), run, staging)


def _subjects(resource: Resource, part: str, run: PackageRun) -> list[str]:
    """What to look for, in order."""
    single = len(resource.parts) == 1
    if single and resource.extract and resource.extract.criteria.subject:
        return [resource.extract.criteria.subject[0]]
    prefix = f"{run.package.label}_" if run.options.add_package_name else ""
    names = [PurePosixPath(part).stem, *([resource.name] if single else [])]
    return [prefix + name for name in dict.fromkeys(names)]


def _newest_attachments(
    box: BaseMailBox, criteria: Criteria, subjects: list[str], part: str, run: PackageRun
) -> list[MailAttachment]:
    for header, is_close in _candidates(box, criteria, subjects, run):
        for mail in box.fetch(uid_list=header.uid or "", mark_seen=False):
            if attachments := [one for one in mail.attachments if _is_real(one, mail, part)]:
                note = f"{part}: taking '{attachments[0].filename}' from '{mail.subject}' of {mail.date_str}"
                if is_close:
                    run.log(f"{note}.")
                else:
                    run.warn(f"{note}, although its subject matches only inside a word.")
                return attachments
    return []


def _candidates(
    box: BaseMailBox, criteria: Criteria, subjects: list[str], run: PackageRun
) -> Iterator[tuple[MailMessage, bool]]:
    """Whole-word matches, then those inside a word; never a mail that is meant for a longer name."""
    mailed = [one for one in run.package.resources if one.extract and one.extract.mode == "email"]
    every = {_folded(subject) for one in mailed for part in one.parts for subject in _subjects(one, part, run)}
    loose = []
    for subject in subjects:
        wanted = _folded(subject)
        longer = [other for other in every - set(map(_folded, subjects)) if wanted in other]
        for header in newest_first(box, criteria, subject):
            found = _folded(header.subject)
            if any(_has_word(found, other) for other in longer):
                continue
            if _has_word(found, wanted):
                yield header, True
            elif re.search(rf"{re.escape(wanted)}(?!_[^\W\d])", found):
                loose.append((header, False))
    yield from loose


def _folded(subject: str) -> str:
    return " ".join(unicodedata.normalize("NFC", subject).casefold().split())


def _has_word(text: str, word: str) -> bool:
    return re.search(rf"(?<!\w){re.escape(word)}(?!\w)", text) is not None


def _is_real(attachment: MailAttachment, mail: MailMessage, part: str) -> bool:
    """Not a logo, a signature or the wrapper of a forwarded mail."""
    if attachment.filename.lower().endswith(PurePosixPath(part).suffix.lower() or "/"):
        return True
    if _SIGNATURES_AND_MAILS.fullmatch(attachment.content_type):
        return False
    embedded = bool(attachment.content_id) and f"cid:{attachment.content_id}" in mail.html
    if attachment.content_disposition == "attachment":
        return not embedded
    return bool(attachment.filename) and not embedded and not attachment.content_type.startswith("image/")


def _stage(attachments: list[MailAttachment], path: PurePosixPath, run: PackageRun, staging: Staging) -> None:
    declared = {PurePosixPath(part) for resource in run.package.resources for part in resource.parts}
    for number, attachment in enumerate(attachments):
        target = path.with_stem(f"{path.stem}_{number}") if number else path
        if number and target in declared:
            run.warn(f"'{attachment.filename}' is not saved, as {target} is the file of a resource.")
        else:
            staging.stage(run.package.folder / target).stream.write(attachment.payload)


class MailAccount:
    """The mail account. Connects when it is first needed."""

    def __init__(self, run: PackageRun) -> None:
        self._run = run
        self._box: BaseMailBox | None = None

    def check(self) -> None:
        self._run.require("EMAIL_IMAP", "EMAIL_USER", *credential_variables(self._run))
        self._address()

    @contextmanager
    def folder(self, name: str) -> Iterator[BaseMailBox]:
        try:
            box = self._connected()
            try:
                box.folder.set(name, readonly=True)
            except MailboxFolderSelectError:
                hint = suggest(name, [folder.name for folder in box.folder.list()])
                raise CartageError(f"there is no mailbox '{name}'", hint, code="unknown_name") from None
            yield box
        except ssl.SSLCertVerificationError as error:
            hint = "Check EMAIL_IMAP. For a private authority, set EMAIL_CA_FILE to its certificate."
            problem = f"the mail server's certificate is not trusted: {error.verify_message}"
            raise FatalRunError(problem, hint, code="unreachable") from None
        except _FAILURES as error:
            host, port = self._address()
            hint = "Check EMAIL_IMAP, its port, and the proxy variables."
            raise FatalRunError(f"cannot read mail from {host}:{port}: {error}", hint, code="unreachable") from None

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
        proxy = proxy_for(f"{host}:{port}", _PROXY_VARIABLES, self._run.context.environ)
        self._box = _MailBox(_Client(host, port, self._tls(), urlsplit(proxy) if proxy else None))
        log_on(self._box, self._run)
        return self._box

    def _address(self) -> tuple[str, int]:
        try:
            address = urlsplit(f"//{self._run.variable('EMAIL_IMAP')}")
            port = urlsplit(f"//:{self._run.variable('EMAIL_IMAP_PORT')}").port
            return address.hostname or "", port or address.port or _PORT
        except ValueError:
            hint = "Write EMAIL_IMAP as host or host:port, and EMAIL_IMAP_PORT as a number."
            raise CartageError("the mail server's port is not valid", hint, code="invalid_option") from None

    def _tls(self) -> ssl.SSLContext:
        name = self._run.variable("EMAIL_CA_FILE")
        try:
            return ssl.create_default_context(cafile=self._run.context.workdir / name if name else None)
        except OSError as error:
            problem = f"cannot use EMAIL_CA_FILE: {error}"
            raise CartageError(problem, "Give the path of a PEM certificate.", code="invalid_option") from None


class _Client(imaplib.IMAP4_SSL):
    """An IMAP connection over TLS, which may go through a proxy."""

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
    """The mailbox of imap-tools, on a connection that we have opened."""

    def __init__(self, client: imaplib.IMAP4) -> None:
        self.client = client
        super().__init__()

    def _get_mailbox_client(self) -> imaplib.IMAP4:
        return self.client


_AT_ONCE = 200
_UID = re.compile(rb"UID (\d+)")
_ARRIVAL = re.compile(rb'INTERNALDATE "([^"]+)"')


def newest_first(box: BaseMailBox, criteria: Criteria, subject: str) -> Iterator[MailMessage]:
    """The headers of the matches, by time of arrival. The caller checks the subject, which a server may not."""
    uids = _matching(box, criteria, subject)
    arrivals = dict(pair for some in in_chunks(sorted(uids), _AT_ONCE) for pair in _arrivals(box, some))
    for some in in_chunks(sorted(arrivals, key=lambda uid: (arrivals[uid], int(uid)), reverse=True), _AT_ONCE):
        headers = {mail.uid: mail for mail in box.fetch(uid_list=some, mark_seen=False, headers_only=True, bulk=True)}
        yield from (headers[uid] for uid in some if uid in headers)


def _matching(box: BaseMailBox, criteria: Criteria, subject: str) -> set[str]:
    """Text with accents travels as a literal, and imaplib sends one literal in a command."""
    terms = [("subject", subject), *_terms(criteria)]
    query = " ".join(_key(*term) for term in terms if is_plain(_text(*term))) or "ALL"
    uids = set(box.uids(query))
    for key, value in [term for term in terms if not is_plain(_text(*term))]:
        if (found := _search_literal(box, query, key, value)) is not None:
            uids &= found
        elif (key, value) != ("subject", subject):
            hint = "Use a part of it that has no accents."
            raise CartageError(f"the mail server cannot search '{key}' for this text", hint, location=criteria.at(key))
    return uids


def _terms(criteria: Criteria) -> Iterator[tuple[str, Any]]:
    for key, value in criteria.model_dump(exclude_none=True).items():
        if key == "header":
            yield from ((key, pair) for pair in value.items())
        elif key == "uid":
            yield key, ",".join(value)
        else:
            values = value if isinstance(value, tuple) else (value,)
            first = 1 if key == "subject" else 0  # the caller searches for the first subject
            yield from ((key, one) for one in values[first:])


def _key(key: str, value: Any) -> str:
    term: dict[str, Any] = {key: Header(*value) if key == "header" else value}
    return str(AND(**term))[1:-1]


def _text(key: str, value: Any) -> str:
    return value[1] if key == "header" else value if isinstance(value, str) else ""


def _search_literal(box: BaseMailBox, query: str, key: str, value: Any) -> set[str] | None:
    """None if the server refuses it."""
    up_to_text = _key(key, (value[0], "") if key == "header" else "").removesuffix(' ""')
    box.client.literal = _text(key, value).encode()  # type: ignore[assignment]
    try:
        status, found = box.client.uid("SEARCH", "CHARSET", "UTF-8", query, up_to_text)
    except imaplib.IMAP4.abort:
        raise
    except imaplib.IMAP4.error:
        return None
    return set((found[0] or b"").decode().split()) if status == "OK" else None


def _arrivals(box: BaseMailBox, uids: list[str]) -> Iterator[tuple[str, dt.datetime]]:
    status, lines = box.client.uid("FETCH", ",".join(uids), "(INTERNALDATE)")
    if status != "OK":
        raise imaplib.IMAP4.error(f"the server answered {status} when asked for arrival times")
    for line in filter(None, lines):
        if (uid := _UID.search(line)) and (arrival := _ARRIVAL.search(line)):
            yield uid[1].decode(), parsedate_to_datetime(arrival[1].decode().replace("-", " ", 2))
