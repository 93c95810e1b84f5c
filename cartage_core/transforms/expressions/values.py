"""The kinds of values in an expression, and the ways from one kind to another. None of them guesses or loses a digit.

A column of Polars's type `Null` has no kind: it is a field that no record of the batch has, or the constant NULL.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

import polars as pl

from cartage_core.errors import CartageError

Kind = Literal["text", "a number", "a date", "true or false"]

EXACT = pl.Decimal(38, 18)
"""The type of all calculations. It holds any number that the `schema` step can make."""

_NUMBER = r"^[+-]?([0-9]+\.?[0-9]{0,18}|\.[0-9]{1,18})0*$"
_TRUTHS = {"true": True, "false": False, "1": True, "0": False}


class RowsFailed(Exception):
    """Some rows have no result. `rows` is true for them, and `reason` quotes no value."""

    def __init__(self, rows: pl.Series, reason: str) -> None:
        self.rows, self.reason = rows, reason


def refuse(rows: pl.Series, reason: str) -> None:
    if rows.any():
        raise RowsFailed(rows.fill_null(False), reason)


def kind_of(cells: pl.Series) -> Kind | None:
    if cells.dtype == pl.Null:
        return None
    if cells.dtype.is_numeric():
        return "a number"
    return "a date" if cells.dtype.is_temporal() else "true or false" if cells.dtype == pl.Boolean else "text"


def mismatch(problem: str) -> CartageError:
    hint = (
        "A file's cells are text until a 'schema' step gives them a type. "
        "Add one, or write CAST(field AS DECIMAL), or put the other side in single quotes. Texts are joined with ||."
    )
    return CartageError(problem, hint, code="invalid_option")


def text(cells: pl.Series) -> pl.Series:
    """Anything can be spelt. A number has no zeros at the end of its decimals."""
    if cells.dtype == pl.Null:
        return cells.cast(pl.String).fill_null("")
    if cells.dtype.is_decimal():
        return cells.cast(pl.String).str.replace(r"\.0*$|(\.[0-9]*[1-9])0+$", "${1}")
    if cells.dtype == pl.Datetime:
        return cells.dt.to_string("%Y-%m-%dT%H:%M:%S%.f")
    return cells.cast(pl.String)


def number(cells: pl.Series) -> pl.Series:
    """A float counts as the decimal that it prints as."""
    if kind_of(cells) not in ("a number", None):
        raise mismatch(f"the expression calculates with {kind_of(cells)}")
    exact = (cells.cast(pl.String) if cells.dtype.is_float() else cells).cast(EXACT, strict=False)
    return _unless_lost(cells, exact, "a number has over 20 digits, or is not finite")


def whole(cells: pl.Series) -> pl.Series:
    exact = number(cells)
    refuse(exact != exact.floor(), "a number is not whole")
    return _unless_lost(exact, exact.cast(pl.Int64, strict=False), "a whole number is too large")


def truth(cells: pl.Series) -> pl.Series:
    if kind_of(cells) not in ("true or false", None):
        hint = "Compare it with something, as in: deleted <> 'X'"
        raise CartageError(f"the expression has {kind_of(cells)} in place of a condition", hint, code="invalid_option")
    return cells.cast(pl.Boolean)


def date(cells: pl.Series) -> pl.Series:
    """A date stays as it is, with its time if it has one. Text must be written as 2026-12-31."""
    if kind_of(cells) == "text":
        return read_time(cells, "%Y-%m-%d").dt.date()
    if kind_of(cells) not in ("a date", None):
        raise mismatch(f"the expression has {kind_of(cells)} in place of a date")
    return cells.cast(pl.Date) if cells.dtype == pl.Null else cells


def filled(cells: pl.Series) -> pl.Series:
    """Null in place of empty text."""
    return cells.replace("", None) if cells.dtype == pl.String else cells


def read_number(cells: pl.Series) -> pl.Series:
    if kind_of(cells) != "text":
        return number(cells.cast(pl.Int64) if cells.dtype == pl.Boolean else cells)
    given = filled(cells.str.strip_chars())
    refuse(~given.str.contains(_NUMBER), "text is not a number such as -1234.5")
    return _unless_lost(given, given.cast(EXACT, strict=False), "a number has over 20 digits")


def read_time(cells: pl.Series, form: str) -> pl.Series:
    given, reason = filled(cells.str.strip_chars()), f"text is not a date in the form {form}"
    read = _unless_lost(given, given.str.to_datetime(form, time_unit="us", strict=False), reason)
    if "%Y" in form:  # which would take 26 for the year 26
        refuse(~given.str.contains(pl.lit(read.dt.to_string("%Y")), literal=True), reason)
    if any(pair in form for pair in ("%d%", "%m%", "%Y%")):  # 1122026 is in December, or in February
        refuse(read.dt.to_string(form) != given, reason)
    return read.dt.replace_time_zone(None)


def read_truth(cells: pl.Series) -> pl.Series:
    given = filled(text(cells).str.strip_chars().str.to_lowercase())
    read = given.replace_strict(_TRUTHS, default=None, return_dtype=pl.Boolean)
    return _unless_lost(given, read, "a value is not true, false, 1 or 0")


def alike(columns: Sequence[pl.Series], verb: str) -> list[pl.Series]:
    """The columns in one type, to be compared or to stand for each other. Only text and dates may be mixed."""
    kinds = list(dict.fromkeys(filter(None, map(kind_of, columns))))
    if set(kinds) == {"text", "a date"}:
        return alike([date(cells) for cells in columns], verb)
    if len(kinds) > 1:
        raise mismatch(f"the expression {verb} {kinds[0]} with {kinds[1]}")
    types = {cells.dtype for cells in columns} - {pl.Null()}
    if kinds == ["a number"] and types != {pl.Int64()}:
        return [number(cells) for cells in columns]
    if len(types) > 1 and pl.Time() in types:
        raise mismatch(f"the expression {verb} a time of day with a date")
    common = pl.Datetime("us") if len(types) > 1 else next(iter(types), pl.Null())
    return [cells.cast(common) for cells in columns]


def _unless_lost(before: pl.Series, after: pl.Series, reason: str) -> pl.Series:
    refuse(before.is_not_null() & after.is_null(), reason)
    return after
