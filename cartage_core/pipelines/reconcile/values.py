"""Whether a value in a table that is read back is the one that was sent. They compare by their type."""

from __future__ import annotations

import datetime as dt
import re
from typing import Any

from cartage_core.state.hashing import key_text
from cartage_core.tables.amounts import MARKS, amount_text, plain_amount, written_amount

_DATES = [
    re.compile(r"(?P<year>\d{4})-(?P<month>\d\d)-(?P<day>\d\d)(?:[T ]00:00(?::00(?:\.0+)?)?(?:Z|\+00:00)?)?"),
    re.compile(r"(?P<day>\d\d)\.(?P<month>\d\d)\.(?P<year>\d{4})"),
]
_TIME = re.compile(r"\d\d:\d\d:\d\d")
_TRUTHS = {True: ("x", "true", "1"), False: ("", "false", "0")}


class FoundColumn:
    """A column that is read back. Its decimal mark is a point, unless some of its numbers can only have a comma."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._marks = set(MARKS)

    def note(self, value: Any) -> None:
        if isinstance(value, str) and len(self._marks) > 1 and ("," in value or "." in value):
            self._marks = {mark for mark in MARKS if written_amount(value, mark) is not None} or self._marks

    def plain(self, value: Any) -> Any:
        """With a number as a record would have it."""
        if isinstance(value, str) and (number := written_amount(value, max(self._marks))) is not None:
            return number
        return value

    def agrees(self, sent: Any, found: Any) -> bool:
        """What was not sent is not compared, since the system fills much by itself."""
        if isinstance(sent, bool):
            return key_text(found).casefold() in _TRUTHS[sent]
        return key_text(sent) in ("", key_text(found)) or canonical(sent) == canonical(self.plain(found))


def canonical(value: Any) -> str:
    """One spelling for 2.5 and 2.500, for 4711 and 0000004711, and for a date or a time in SAP's form or ISO's."""
    text = key_text(value)
    if text.isdigit():
        return text.lstrip("0") or "0"
    if date := next(filter(None, (form.fullmatch(text) for form in _DATES)), None):
        text = date["year"] + date["month"] + date["day"]
    elif _TIME.fullmatch(text):
        text = text.replace(":", "")
    elif text[10:11] in ("T", " ") and text[:4].isdigit():
        return _moment(text)
    number = None if "e" in text.lower() else plain_amount(text)  # a code such as 1E3 is not 1000
    return text if number is None else amount_text(number)


def _moment(text: str) -> str:
    try:
        return key_text(dt.datetime.fromisoformat(text)).removesuffix("+00:00")
    except ValueError:
        return text
