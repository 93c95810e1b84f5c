"""The ABAP Dictionary's types, written as `CHAR 18 MATN1` or `QUAN 13,3`, and values in their internal format.

RFC libraries cut and round in silence, so whatever does not fit is refused here.
"""

from __future__ import annotations

import datetime as dt
import math
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from functools import partial
from typing import Any

from cartage_core.config.yaml.model import mistake
from cartage_core.contracts.values import UNSENDABLE, Misfit, finite_float, number_parts, whole_number
from cartage_core.errors import suggest

TEXT = ("CHAR", "UNIT", "CUKY", "LANG", "CLNT", "LCHR", "SSTR", "STRG")
PACKED = ("DEC", "QUAN", "CURR")
INTEGERS = {
    "INT1": range(2**8),
    "INT2": range(-(2**15), 2**15),
    "INT4": range(-(2**31), 2**31),
    "INT8": range(-(2**63), 2**63),
}
KNOWN = (*TEXT, *PACKED, *INTEGERS, "NUMC", "ACCP", "DATS", "TIMS", "FLTP", "RAW")
UNSIZED = ("STRG", "DATS", "TIMS", "FLTP", *INTEGERS)
EXITS = ("ALPHA", "MATN1")
_WRITTEN = re.compile(r"(\w+)(?: +([1-9]\d*)(?:,(\d+))?)?(?: +(?!UPPER$)([A-Z]\w*))?( +UPPER)?")
Formatter = Callable[[Any], str]

_MATERIAL_DIGITS = 18  # also in the 40-character fields of S/4HANA
_DATE = re.compile(r"\d{8}|\d{4}-\d\d-\d\d([T ].+)?", re.ASCII)
_TIME = re.compile(r"([01]\d|2[0-3])(:?)([0-5]\d)(?:\2([0-5]\d))?", re.ASCII)


@dataclass(frozen=True, slots=True)
class FieldType:
    """The type of one field in the ABAP Dictionary.

    `length` counts characters, all digits of a packed number, or bytes of RAW. It is 0 where the name says it.
    `upper` is for a field that takes no lower case, and is written last, as in `CHAR 4 UPPER`.
    """

    name: str
    length: int = 0
    decimals: int = 0
    exit: str | None = None
    upper: bool = field(default=False, compare=False)

    @classmethod
    def parse(cls, text: Any) -> FieldType:
        if text is None:
            raise mistake("a field has no type", "Inside { }, put quotes around a type with a comma: 'QUAN 13,3'.")
        if not isinstance(text, str) or not (written := _WRITTEN.fullmatch(text.strip())):
            raise mistake(f"'{text}' is not a field type", "Write it like CHAR 10, CHAR 10 ALPHA, QUAN 13,3 or DATS.")
        name, length, decimals, exit, upper = written.groups()
        if name not in KNOWN:
            raise mistake(f"unknown field type '{name}'", suggest(name, KNOWN))
        if exit and exit not in EXITS:
            raise mistake(f"unknown conversion '{exit}'", suggest(exit, [*EXITS, "UPPER"]))
        if name in UNSIZED:
            return cls(name)
        if not length or int(decimals or 0) > int(length):
            raise mistake(f"{name} needs a length that covers its decimals", f"For example: {name} 10.")
        return cls(name, int(length), int(decimals or 0), exit, bool(upper))

    def __str__(self) -> str:
        size = f"{self.length},{self.decimals}" if self.decimals else str(self.length or "")
        return " ".join(filter(None, [self.name, size, self.exit, "UPPER" if self.upper else ""]))


FLAG = FieldType("CHAR", 1)


def formatter(kind: FieldType, exits: Collection[str] = ()) -> Formatter:
    """`exits` are the conversions for which digits get their leading zeros."""
    if kind.name in TEXT:
        width = min(kind.length, _MATERIAL_DIGITS) if kind.exit == "MATN1" else kind.length
        return partial(_characters, kind.length or math.inf, width if kind.exit in exits else 0)
    if kind.name in PACKED:
        return partial(_packed, kind.length - kind.decimals, kind.decimals)
    if kind.name in INTEGERS:
        return partial(_integer, INTEGERS[kind.name])
    if kind.name in ("NUMC", "ACCP"):
        return partial(_digits, kind.length)
    return {"DATS": _date, "TIMS": _time, "FLTP": _float}.get(kind.name) or partial(_bytes, kind.length)


def misfit(format: Formatter, value: Any) -> str | None:
    """The limit that the value breaks, if any."""
    try:
        format(value)
    except Misfit as limit:
        return str(limit)
    return None


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "X" if value else ""
    if isinstance(value, int | float | Decimal):
        return _plain_number(value)
    if isinstance(value, dt.date):
        return f"{value.year:04}{value.month:02}{value.day:02}"
    if isinstance(value, dict | list | tuple | set | bytes):
        raise Misfit("is not a single text, number or date")
    return str(value)


def _plain_number(value: int | float | Decimal) -> str:
    """A float counts as its shortest spelling, so that 0.1 is 0.1 and 100001.0 is 100001."""
    number = Decimal(str(float(value)).removesuffix(".0")) if isinstance(value, float) else Decimal(value)
    if not number.is_finite() or abs(number.adjusted()) > 400:
        raise Misfit("is not a number that SAP can hold")
    return f"{number:f}"


def _characters(limit: float, width: int, value: Any) -> str:
    text = value if type(value) is str else as_text(value)
    if width and (digits := text.strip(" ")).isdigit() and digits.isascii():
        text = digits.zfill(width)
    if len(text) <= limit and text.isascii() and "\0" not in text:
        return text
    if UNSENDABLE.search(text):
        raise Misfit("holds a character that RFC cannot carry")
    text = text.rstrip(" ")  # SAP pads with blanks, so these are no part of the value
    if len(text.encode("utf-16-le")) // 2 > limit:
        raise Misfit("is longer than 1 character" if limit == 1 else f"is longer than {limit} characters")
    return text


def _digits(length: int, value: Any) -> str:
    text = as_text(value).strip()
    if not (text.isdigit() and text.isascii()):
        raise Misfit("must be digits only")
    if len(text.lstrip("0")) > length:
        raise Misfit(f"has more than {length} digits")
    return text.lstrip("0").zfill(length)


def _packed(digits: int, decimals: int, value: Any) -> str:
    """Equal numbers get one spelling, so that rows with 1.5 and 1.50 agree."""
    sign, whole, fraction = number_parts(as_text(value))
    if len(whole) > digits:
        raise Misfit(f"has more than {digits} digits before the decimal point")
    if len(fraction) > decimals:
        raise Misfit(f"has more than {decimals} decimals")
    return f"{sign}{whole or 0}.{fraction}".removesuffix(".")


def _integer(allowed: range, value: Any) -> str:
    return str(whole_number(as_text(value), allowed))


def _float(value: Any) -> str:
    text = as_text(value).strip()
    finite_float(text)
    return text


def _date(value: Any) -> str:
    text = as_text(value).strip()
    if text == "00000000":
        return text
    if not _DATE.fullmatch(text):
        raise Misfit("is not a date like 2026-12-31 or 20261231")
    try:
        return as_text(dt.datetime.fromisoformat(text))
    except ValueError:
        raise Misfit("is not a date that exists") from None


def _time(value: Any) -> str:
    text = str(value) if isinstance(value, dt.datetime) else as_text(value).strip()
    if (stamp := _DATE.fullmatch(text)) and stamp[1]:
        with suppress(ValueError):
            text = str(dt.datetime.fromisoformat(text).time())
    # Four or five bare digits are most likely a time that lost its leading zeros in a spreadsheet.
    if not _TIME.fullmatch(text) or (":" not in text and len(text) != 6):
        raise Misfit("is not a time like 23:59:00 or 235900")
    return text.replace(":", "").ljust(6, "0")


def _bytes(length: int, value: Any) -> str:
    text = value.hex() if isinstance(value, bytes) else as_text(value).strip()
    if not re.fullmatch(rf"([0-9a-fA-F]{{2}}){{0,{length}}}", text):
        raise Misfit(f"is not up to {length} bytes in hexadecimal")
    return text.upper()
