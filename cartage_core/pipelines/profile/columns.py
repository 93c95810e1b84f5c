"""One column: its cells are counted batch after batch, and then described."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import polars as pl

from cartage_core.tables.amounts import MARKS
from cartage_core.tables.cells import LIKE_THOUSANDS
from cartage_core.validation.likely_type import LikelyType, Patterns, TypeEvidence

_COMMONEST = 5
_SHAPE_LENGTH = 40
_FEW_CELLS, _MANY_CELLS, _CELLS_PER_VALUE = 40_000, 2_000_000, 50
_MOST = 0.75
_PATTERN = pl.col("pattern")
_NO_DATES = pl.Series(["00.00.0000", "00/00/0000", "0000-00-00"])
"""As SAP and MySQL write a date that is not set. Each is its own pattern."""


class CellCounts:
    """How often each text occurs in a column."""

    def __init__(self) -> None:
        self._counted = pl.DataFrame(schema={"cell": pl.String, "times": pl.Int64})
        self._waiting = pl.Series("cell", dtype=pl.String)

    def add(self, cells: pl.Series) -> None:
        """Counting goes through all values that are known. So the more there are, the more cells may wait for it."""
        self._waiting.append(cells)
        known = len(self._counted)
        if len(self._waiting) > max(_FEW_CELLS, min(_CELLS_PER_VALUE * known, _MANY_CELLS), known):
            self.counts()

    def counts(self) -> pl.DataFrame:
        """`cell` and `times`, without nulls."""
        if self._waiting.is_empty():
            return self._counted
        counts = self._waiting.to_frame().lazy().drop_nulls().group_by("cell").agg(times=pl.len().cast(pl.Int64))
        if not self._counted.is_empty():
            counts = pl.concat([self._counted.lazy(), counts]).group_by("cell").sum()
        self._counted = counts.collect(engine="streaming")  # which takes half the time of the other
        self._waiting = self._waiting.clear()
        return self._counted


@dataclass(frozen=True, kw_only=True)
class ColumnProfile:
    """What a column holds. A cell of blanks alone is empty. Any other counts as it is written."""

    name: str
    rows: int
    empty: int
    distinct: int
    longest: int
    padded: int  # cells with blanks at either end
    could_be_key: bool
    longest_value: str | None
    commonest: list[tuple[str, int]]
    shapes: list[tuple[str, int]]
    like_thousands: int  # cells such as 1.125
    marks: set[str]  # of the point and the comma, those that some cell has
    no_dates: list[str]  # the spellings of a date that is not set, as far as it has them
    evidence: TypeEvidence
    is_typed: bool  # its values had a type in the source
    is_of_workbook: bool

    def likely(self, among: Collection[str] = ()) -> LikelyType:
        """The type that most cells have. Of the kinds `among`, the one that fits best, however few have it."""
        share = 0 if among else _MOST
        return self.evidence.likely(
            has_number_cells=self.is_typed, may_mix=self.is_of_workbook, share=share, among=among
        )

    def to_dict(self, *, is_withheld: bool) -> dict[str, Any]:
        """Of an ambiguous column it names no format, only the `readings` that are possible."""
        likely = self.likely()
        return {
            **{name: getattr(self, name) for name in ("name", "rows", "empty", "distinct", "longest", "padded")},
            "type": likely.type["type"],
            "format": {} if likely.rivals else {key: value for key, value in likely.type.items() if key != "type"},
            "ambiguous": bool(likely.rivals),
            "readings": [likely.type, *likely.rivals] if likely.rivals else [],
            "not_of_type": likely.misfits,
            "typed_cells": likely.typed_cells,
            "could_be_key": self.could_be_key,
            "anonymized": is_withheld,
            "longest_value": None if is_withheld else self.longest_value,
            "commonest": [] if is_withheld else [{"value": text, "count": count} for text, count in self.commonest],
            "shapes": [] if is_withheld else [{"shape": text, "count": count} for text, count in self.shapes],
        }


def describe(name: str, counts: pl.DataFrame, rows: int, *, is_typed: bool, is_of_workbook: bool) -> ColumnProfile:
    patterns = Patterns(counts["cell"], counts["times"])
    filled = patterns.counts.filter(_PATTERN.str.strip_chars() != "")
    if len(filled) < len(patterns.counts):
        counts = patterns.cells_like(filled["pattern"])
    padded = int(filled.filter(_PATTERN.str.strip_chars() != _PATTERN)["times"].sum())
    lengths = filled["pattern"].str.len_chars()
    longest = patterns.cells_like(filled["pattern"].filter(lengths == (lengths.max() or 0)))["cell"].min()
    evidence, no_dates = TypeEvidence(), patterns.cells_like(_NO_DATES)
    evidence.add(patterns, parse=True)
    evidence.pass_over(int(no_dates["times"].sum()))
    is_unique = len(counts) == rows > 0 and (not padded or counts["cell"].str.strip_chars().n_unique() == rows)
    return ColumnProfile(
        name=name,
        rows=rows,
        empty=rows - int(filled["times"].sum()),
        distinct=len(counts),
        longest=len(str(longest or "")),
        padded=padded,
        could_be_key=is_unique,
        longest_value=None if longest is None else str(longest),
        commonest=_commonest(counts.select("cell", "times")),
        shapes=_commonest(filled.group_by(cell=_shape(_PATTERN)).agg(pl.col("times").sum())),
        like_thousands=int(filled.filter(_PATTERN.str.strip_chars().str.contains(LIKE_THOUSANDS))["times"].sum()),
        marks={mark for mark in MARKS if filled["pattern"].str.contains(mark, literal=True).any()},
        no_dates=sorted(no_dates["cell"]),
        evidence=evidence,
        is_typed=is_typed,
        is_of_workbook=is_of_workbook,
    )


def _shape(pattern: pl.Expr) -> pl.Expr:
    """`Öl-2045` is `Aa-9999`."""
    head = pattern.str.head(_SHAPE_LENGTH).str.replace_all(r"\d", "9")
    shape = head.str.replace_all(r"[\p{Lu}--A]", "A").str.replace_all(r"[\p{L}--Aa]", "a")
    return pl.when(pattern.str.len_chars() > _SHAPE_LENGTH).then(shape + "…").otherwise(shape)


def _commonest(counts: pl.DataFrame) -> list[tuple[str, int]]:
    """Of those that are equally common, the first in the alphabet, so that each run shows the same."""
    top = counts.lazy().sort(["times", "cell"], descending=[True, False]).head(_COMMONEST)
    return top.collect().rows()
