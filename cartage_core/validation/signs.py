"""The sign of a number, where it is not a plain minus in front."""

from __future__ import annotations

import re

import polars as pl

_MINUS = "-\u2212\ufe63\uff0d"
_DASH = "\u00ad\u02d7\u2010-\u2015\u207b\u208b\u2796\u2e3a\u2e3b\ufe58"
_SIGN = re.compile(
    rf"(?<![^\W\d])[{_MINUS}{_DASH}]|[{_MINUS}{_DASH}](?![^\W\d])|[\u25b2\u25b3]|\b(?i:cr|dr|credit|debit|minus|neg)\b"
)
"""Whatever may make a number negative. A hyphen inside a word does not. Japanese accounts use triangles."""

_AROUND_DIGITS = re.compile(r"(\D*)(.*\d)(\D*)", re.DOTALL)
_OPEN, _CLOSE = re.compile(r"[(<\[\uff08][^)>\]\uff09]*$"), re.compile(r"[^(<\[\uff08]*[)>\]\uff09]")


def with_minus_in_front(cells: pl.Series) -> pl.Series:
    """SAP writes `1.234,50-`. A digit must precede the minus, because `12,-` is a price with no cents."""
    if not cells.str.contains("-", literal=True).any():
        return cells
    return cells.str.replace(r"^\s*([0-9](?:[^+-]*[0-9])?)-\s*$", "-${1}")


def bare_number(cell: str, decimal_char: str, *, parse: bool) -> str | None:
    """The number in a cell with `bareNumber: false`, or None if it is in doubt.

    frictionless drops all that surrounds the digits, most signs included. So unless we `parse` the cell ourselves,
    only a sign that frictionless keeps will do.
    """
    if not (parts := _AROUND_DIGITS.match(cell)):
        return None
    before, number, after = parts.groups()
    if before.endswith(decimal_char) and not before.removesuffix(decimal_char)[-1:].isalpha():  # `$.50`, not `Rs.50`
        before, number = before.removesuffix(decimal_char), decimal_char + number
        if not parse and not before.endswith("-"):
            return None
    signs = _SIGN.findall(f"{before} {after}")
    in_brackets = _OPEN.search(before) and _CLOSE.match(after)
    if not in_brackets and ("(" in before[-1:] or after.startswith(")")):  # a narrow column cut the other one off
        return None
    if not signs and not in_brackets:
        return number
    if not parse:
        return f"-{number}" if signs == ["-"] and before.endswith("-") and not in_brackets else None
    if in_brackets:
        return None if signs or "(" not in before else f"-{number}"
    is_minus = len(signs) == 1 and signs[0] in _MINUS and (signs[0] in before or after.startswith(signs[0]))
    return f"-{number}" if is_minus else None
