"""Values less what a spreadsheet changes when it saves them. The ledger stores hashes of these, so they never change.

Two values that are alike in this way are grounds for a question, and never for a silent decision.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from decimal import Decimal
from functools import lru_cache
from typing import Any

from cartage_core.records import SOURCE
from cartage_core.state.hashing import digest, key_text, row_digest

_NUMBER = re.compile(r"[+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d{1,2})?", re.ASCII)
_DATE = re.compile(r"(\d{1,4})[-./](\d{1,2})[-./](\d{1,4})(?:[ t](\d{1,2}):(\d\d)(?::\d\d)?)?", re.ASCII)
_EXPONENT = re.compile(r"[+-]?\d(?:[.,](\d+))?e\+(\d\d)", re.ASCII | re.IGNORECASE)


def loose_key(key: Iterable[str]) -> str:
    """A hash that ignores leading zeros, letter case, `.0` and an exponent."""
    return digest([_plain(part.casefold()) for part in key])


def loose_cell(value: Any) -> str:
    """Also ignores the order in which a date is written."""
    return _loose_text(value if type(value) is str else key_text(value))


def loose_row(row: Mapping[str, Any]) -> str:
    return row_digest({name: loose_cell(value) for name, value in row.items() if name != SOURCE})


def loose_value(value: Any) -> Any:
    """Of nested data."""
    if isinstance(value, Mapping):
        return {name: loose_value(item) for name, item in value.items()}
    return [loose_value(item) for item in value] if isinstance(value, list | tuple) else loose_cell(value)


def has_lost_digits(text: str) -> bool:
    """Whether it is a long number as a spreadsheet shows it, such as 4.71123E+12."""
    found = _EXPONENT.fullmatch(text)
    return found is not None and len(found[1] or "") < int(found[2])


@lru_cache(maxsize=2**16)
def _loose_text(text: str) -> str:
    text = text.strip().casefold()
    if text[:1].isalpha():
        return text
    if date := _DATE.fullmatch(text):
        day = sorted(int(part) % 100 for part in date.groups()[:3])
        return f"{day} {int(date[4] or 0)}:{int(date[5] or 0)}"
    return _plain(text)


def _plain(text: str) -> str:
    if text.isdigit() and text.isascii():
        return text.lstrip("0") or "0"
    if _NUMBER.fullmatch(text):
        return key_text(Decimal(text.replace(",", ".")))
    return text.lstrip("0")
