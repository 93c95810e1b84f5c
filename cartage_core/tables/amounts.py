"""Amounts as exact decimals: in a record, and as people and systems write them in a table."""

from __future__ import annotations

import re
from decimal import MAX_PREC, Context, Decimal
from typing import Any

EXACT = Context(prec=MAX_PREC)
"""Python's default context would round a sum to 28 digits."""

MARKS = (".", ",")
_PLAIN = re.compile(r"([-+]?)((?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d\d?)?)(-?)", re.ASCII)  # SAP puts the minus last
_SPACES = str.maketrans({"\xa0": " ", "\u202f": " ", "\u2019": "'", "\u2212": "-"} | dict.fromkeys("€$£¥"))
_WRITTEN = {
    mark: re.compile(
        rf"([-+]?) ?([1-9]\d{{0,2}}(?:[{other}' ]\d{{3}})+|\d+|(?=[{mark}]\d))(?:[{mark}](\d*))? ?(-?)", re.ASCII
    )
    for mark, other in (MARKS, MARKS[::-1])
}


def plain_amount(value: Any) -> Decimal | None:
    """A number, or text like 1234.56. A float counts as its shortest spelling."""
    if isinstance(value, str):
        parts = _PLAIN.fullmatch(value.strip())
        return Decimal((parts[1] or parts[3]) + parts[2]) if parts and not (parts[1] and parts[3]) else None
    if isinstance(value, bool) or not isinstance(value, int | float | Decimal):
        return None
    number = Decimal(str(value))
    return number if number.is_finite() and abs(number.adjusted()) < 400 else None


def written_amount(text: str, mark: str) -> Decimal | None:
    """With this decimal `mark`, and perhaps with grouped digits, a currency sign, or brackets for a minus."""
    text = text.translate(_SPACES).strip()
    if text.startswith("(") and text.endswith(")"):
        text = f"-{text[1:-1].strip()}"
    parts = _WRITTEN[mark].fullmatch(text)
    if not parts or (parts[1] and parts[4]):
        return None
    return Decimal(f"{parts[1] or parts[4]}0{''.join(filter(str.isdigit, parts[2]))}.{parts[3] or ''}")


def amount_text(amount: Decimal, decimals: int = 0) -> str:
    """Without an exponent, and with no more trailing zeros than `decimals` asks for."""
    whole, _, fraction = f"{amount or Decimal(0):f}".partition(".")
    return f"{whole}.{fraction.rstrip('0').ljust(decimals, '0')}".removesuffix(".")


def decimals_of(amount: Decimal) -> int:
    return len(amount_text(amount).partition(".")[2])
