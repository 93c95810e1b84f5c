"""The text of stored cells. Ordinary numbers get it a column at a time, and the others from the layout's `render`."""

from __future__ import annotations

import datetime as dt
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import polars as pl

from cartage_core.tables.layout import Render
from cartage_core.tables.number_formats import changes_numbers, time_kind
from cartage_core.tables.workbooks.book import MOMENT, NUMBER, TEXT, TRUTH

_ORDINARY = r"^(?:0|-?[1-9][0-9]*(?:\.[0-9]*[1-9])?|-?0\.0{0,3}[1-9](?:[0-9]*[1-9])?)$"
_DIGITS = 15
"""Every `render` gives such a number of up to 15 characters its shortest spelling, apart from the decimal mark."""

_EPOCH_1900, _EPOCH_1904 = dt.datetime(1899, 12, 30), dt.datetime(1904, 1, 1)
_NO_DATE = "#VALUE!"


class CellText:
    """The text of the cells of one sheet. `names` are those of its columns, once they are known."""

    def __init__(self, render: Render, names: Sequence[str | None], *, is_1904: bool) -> None:
        self._render, self._names, self._is_1904 = render, dict(enumerate(names, 1)), is_1904
        self._of_cell = lru_cache(2**15)(self._rendered)
        self._marks = {
            column: mark for column, name in self._names.items() if (mark := render(0.5, "", name)[1:-1]) != "."
        }

    def of(self, cells: pl.DataFrame) -> pl.DataFrame:
        """The `row`, `column` and `text` of each of `cells`."""
        texts, is_left = cells["stored"].clone(), cells["kind"] != TEXT
        special = [shown for shown in cells["format"].unique() if changes_numbers(shown)]
        if len(plain := ((cells["kind"] == NUMBER) & ~cells["format"].is_in(special)).arg_true()):
            numbers, is_ordinary = _shortest(texts.gather(plain))
            for mark in set(self._marks.values()):
                has_mark = cells["column"].gather(plain).is_in([at for at, its in self._marks.items() if its == mark])
                numbers = numbers.str.replace(".", mark, literal=True).zip_with(has_mark, numbers)
            texts.scatter(plain, numbers)
            is_left.scatter(plain, ~is_ordinary)
        if len(left := is_left.arg_true()):
            texts.scatter(left, self._one_by_one(cells[["column", "kind", "stored", "format"]][left]))
        return pl.DataFrame({"row": cells["row"], "column": cells["column"], "text": texts})

    def _one_by_one(self, cells: pl.DataFrame) -> pl.Series:
        distinct = cells.unique()
        rendered = pl.Series(list(map(self._of_cell, *(column.to_list() for column in distinct))), dtype=pl.String)
        return cells.join(distinct.with_columns(text=rendered), on=cells.columns, maintain_order="left")["text"]

    def _rendered(self, column: int, kind: int, stored: str, number_format: str) -> str:
        try:
            value = self._value(kind, stored, number_format)
        except ValueError:  # some programs write text into a number cell
            return stored
        return value if isinstance(value, str) else self._render(value, number_format, self._names.get(column))

    def _value(self, kind: int, stored: str, number_format: str) -> Any:
        if kind == TRUTH:
            return stored.strip().lower() in ("1", "true")
        if kind == MOMENT:
            return _from_iso(stored.removesuffix("Z"))
        number = int(stored) if stored.lstrip("-").isdigit() else float(stored)
        try:
            if time_kind(number_format) == "duration":
                return _duration(number)
            return _moment(number, is_1904=self._is_1904) if time_kind(number_format) else number
        except OverflowError:
            return _NO_DATE


def _shortest(stored: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The numbers in their shortest spelling, and whether each is ordinary. Most are stored that way."""
    is_ordinary = _is_ordinary(stored)
    if len(others := (~is_ordinary).arg_true()):
        spelt = (
            stored.gather(others).cast(pl.Float64, strict=False).cast(pl.String).str.strip_suffix(".0").fill_null("")
        )
        return stored.scatter(others, spelt), is_ordinary.scatter(others, _is_ordinary(spelt))
    return stored, is_ordinary


def _is_ordinary(numbers: pl.Series) -> pl.Series:
    return (numbers.str.len_bytes() <= _DIGITS) & numbers.str.contains(_ORDINARY)


def _from_iso(stored: str) -> dt.date | dt.time:
    if "-" not in stored[:5]:
        return dt.time.fromisoformat(stored)
    return dt.datetime.fromisoformat(stored) if "T" in stored else dt.date.fromisoformat(stored)


def _duration(days: float) -> dt.timedelta:
    exact = dt.timedelta(days=days)
    return exact + dt.timedelta(microseconds=round(exact.microseconds, -3) - exact.microseconds)


def _moment(days: float, *, is_1904: bool) -> dt.datetime | dt.time:
    """To the millisecond, which is all that a number of days holds."""
    whole, fraction = divmod(days, 1)
    of_day = dt.timedelta(milliseconds=round(fraction * 86_400 * 1000))
    if whole == 0 and of_day.days == 0:
        return (dt.datetime.min + of_day).time()
    if 0 < days < 60 and not is_1904:  # Excel counts a 29 February 1900
        whole += 1
    return (_EPOCH_1904 if is_1904 else _EPOCH_1900) + dt.timedelta(days=whole) + of_day
