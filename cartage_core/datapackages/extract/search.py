"""Ask the mail server which messages meet the criteria."""

from __future__ import annotations

import datetime as dt
import imaplib
import re
from collections.abc import Iterator
from email.utils import parsedate_to_datetime
from typing import Any

from imap_tools.mailbox import BaseMailBox
from imap_tools.message import MailMessage
from imap_tools.query import AND, Header

from cartage_core.config.package.phases import Criteria
from cartage_core.datapackages.extract.imap import is_plain
from cartage_core.errors import CartageError
from cartage_core.records import in_chunks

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
            yield from ((key, one) for one in (values[1:] if key == "subject" else values))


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
