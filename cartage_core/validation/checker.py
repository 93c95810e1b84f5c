"""Check a table against a Table Schema, batch after batch, and turn its text into typed columns."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import polars as pl

from cartage_core.config.package.table_schema import Field, Schema
from cartage_core.errors import Collector
from cartage_core.validation.column import CheckedColumn, ColumnChecker, source_names
from cartage_core.validation.keys import KeySet, fingerprints
from cartage_core.validation.report import RowFinding


@dataclass(frozen=True, eq=False)
class CheckedTable:
    """A frame and what is wrong with it.

    `frame` is typed if the checker parses. A cell that is missing or has a type error is null there.
    """

    frame: pl.DataFrame
    findings: list[RowFinding]


class TableChecker:
    """The check of a table against its schema.

    Frames have a text column for each field. Keys are remembered from one frame to the next.

    A checker that does not `parse` passes over blank rows, as a package's file may have them.
    """

    def __init__(self, schema: Schema, *, parse: bool = False) -> None:
        self._schema = schema
        self._typed = TypedColumns() if parse else None
        self._fields: dict[str, Field] = {}
        self._columns: dict[str, ColumnChecker] = {}
        mistakes = Collector()
        for field in schema.fields:
            with mistakes.attempt():
                self.redefine(field)
        mistakes.raise_any()
        self._primary_key = source_names(schema, schema.primary_key)
        self._seen: dict[tuple[str, tuple[str, ...]], KeySet] = {
            ("unique-error", (field.name,)): KeySet() for field in schema.fields if field.constraints.unique
        }
        if self._primary_key:
            self._seen["primary-key", self._primary_key] = KeySet()

    def redefine(self, field: Field) -> None:
        """Hold later frames to this definition of the field."""
        missing = self._schema.missing_values_of(field)
        self._columns[field.name] = ColumnChecker(field, missing, parse=self._typed is not None)
        self._fields[field.name] = field

    def check(self, frame: pl.DataFrame) -> CheckedTable:
        spelt = self._fields if self._typed else {name for _, names in self._seen for name in names}
        columns = {name: checker.check(frame[name], spell=name in spelt) for name, checker in self._columns.items()}
        findings = [finding for column in columns.values() for finding in column.findings]
        findings += self._key_findings(columns)
        if self._typed is None:
            return CheckedTable(frame, _outside_blank_rows(findings, frame, columns) if findings else [])
        for name, column in columns.items():
            typed, unfit = self._typed.parse(self._fields[name], frame[name], column.text)
            frame, findings = frame.with_columns(typed), findings + unfit
        return CheckedTable(frame, findings)

    def _key_findings(self, columns: dict[str, CheckedColumn]) -> Iterator[RowFinding]:
        for (code, names), seen in self._seen.items():
            keys = fingerprints([self._fields[name] for name in names], [columns[name].text for name in names])
            role = "is the primary key, and " if code == "primary-key" else ""
            if len(repeated := seen.add(keys)):
                yield RowFinding(code, names, f"{role}repeats an earlier row", repeated)
            if role and keys.has_nulls():
                yield RowFinding(code, names, f"{role}has no value", keys.is_null().arg_true())


def _outside_blank_rows(
    findings: list[RowFinding], frame: pl.DataFrame, columns: dict[str, CheckedColumn]
) -> list[RowFinding]:
    missing = pl.DataFrame({name: column.missing for name, column in columns.items()})
    empty = frame.select(pl.all_horizontal(pl.all().fill_null("") == "")).to_series()
    blank = empty | missing.select(pl.all_horizontal(pl.all())).to_series()
    kept = [replace(one, rows=one.rows.filter(~blank.gather(one.rows))) for one in findings]
    return [finding for finding in kept if len(finding.rows)]


MAX_DECIMALS = 18
_TEXT = pl.first()
_TYPED = {
    "integer": _TEXT.cast(pl.Int64, strict=False),
    "year": _TEXT.cast(pl.Int64, strict=False),
    "boolean": _TEXT == "true",
    "date": _TEXT.str.to_date("%Y-%m-%d", strict=False),
    "datetime": _TEXT.str.strip_suffix("+00:00").str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False),
    "time": _TEXT.str.to_time("%H:%M:%S%.f", strict=False),
}
_LIMITS = {
    "integer": "does not fit in 64 bits",
    "number": f"is not a finite number of at most {38 - MAX_DECIMALS} digits and {MAX_DECIMALS} decimals",
    "time": "has an offset, which a time column cannot hold",
}


class TypedColumns:
    """The conversion of checked text into typed columns. A number becomes a Decimal, never a float.

    A number column has as many decimals as its longest value so far, so no value is rounded.

    A datetime with an offset is moved to UTC. Types that Polars has no column for stay as they were written.
    """

    def __init__(self) -> None:
        self._decimals: dict[str, int] = {}

    def parse(self, field: Field, cells: pl.Series, spellings: pl.Series) -> tuple[pl.Series, list[RowFinding]]:
        """The typed column, and a finding for valid values that it cannot hold."""
        if field.type == "number":
            typed = self._decimal(field, spellings)
        else:
            typed = spellings.to_frame().select(_TYPED.get(field.type, pl.when(_TEXT.is_not_null()).then(cells)))[:, 0]
        unfit = (typed.is_null() & spellings.is_not_null()).arg_true()
        finding = RowFinding("type-error", (field.name,), _LIMITS.get(field.type, "is out of range"), unfit)
        return typed.alias(field.name), [finding] if len(unfit) else []

    def _decimal(self, field: Field, spellings: pl.Series) -> pl.Series:
        fits = _TEXT.str.contains(rf"^[+-]?0*[0-9]{{1,{38 - MAX_DECIMALS}}}(\.[0-9]{{1,{MAX_DECIMALS}}})?$")
        numbers = spellings.to_frame().select(pl.when(fits).then(_TEXT))
        longest = numbers.select((_TEXT.str.len_bytes() - _TEXT.str.find(".", literal=True) - 1).max()).item()
        decimals = self._decimals[field.name] = max(self._decimals.get(field.name, 0), longest or 0)
        return numbers.to_series().cast(pl.Decimal(38, decimals))
