"""What all destinations that check a value against its field agree on: what is empty, and what is a number."""

from __future__ import annotations

import math
import re
from contextlib import suppress
from typing import Any

UNSENDABLE = re.compile("[\0\ud800-\udfff]")
_NUMBER = re.compile(r"([-+]?)(?=\.?\d)(\d*)(?:\.(\d*))?(-?)", re.ASCII)  # SAP's own extracts put the minus last
_FLOAT = re.compile(r"[-+.\deE]+", re.ASCII)
_NO_NUMBER = "is not a number like 1234.56"


class Misfit(Exception):
    """A value that does not fit its field. The message says which limit it breaks, without quoting it."""


def is_filled(value: Any) -> bool:
    """SAP cannot tell blanks from nothing, and old exports pad their empty cells."""
    return bool(value.strip()) if isinstance(value, str) else value is not None


def number_parts(text: str) -> tuple[str, str, str]:
    """The sign, the whole digits and the decimals, without the zeros that say nothing."""
    parts = _NUMBER.fullmatch(text.strip())
    if not parts or (parts[1] and parts[4]):
        raise Misfit(_NO_NUMBER)
    return "-" if "-" in (parts[1], parts[4]) else "", parts[2].lstrip("0"), (parts[3] or "").rstrip("0")


def whole_number(text: str, allowed: range) -> int:
    sign, whole, fraction = number_parts(text)
    if fraction or len(whole) > 20 or (number := int(f"{sign}0{whole}")) not in allowed:
        raise Misfit(f"is not a whole number from {allowed[0]} to {allowed[-1]}")
    return number


def finite_float(text: str) -> float:
    with suppress(ValueError):
        if _FLOAT.fullmatch(text := text.strip()) and math.isfinite(number := float(text)):
            return number
    raise Misfit(_NO_NUMBER)
