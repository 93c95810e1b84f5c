"""Check a table, batch after batch, against a Table Schema."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from cartage_core.config.package.table_schema import Field, Schema
from cartage_core.errors import Collector
from cartage_core.validation.column import CheckedColumn, ColumnChecker
from cartage_core.validation.declarations import source_names
from cartage_core.validation.findings import Finding
from cartage_core.validation.keys import KeySet, fingerprints
from cartage_core.validation.parsing import Parser


@dataclass(frozen=True, eq=False)
class Checked:
    """`frame` is typed if the checker parses. A cell that is missing or has a type error is null there."""

    frame: pl.DataFrame
    findings: list[Finding]


class TableChecker:
    """Frames have a text column for each field. Keys are remembered from one frame to the next.

    A checker that does not `parse` passes over blank rows, as a package's file may have them.
    """

    def __init__(self, schema: Schema, *, parse: bool = False) -> None:
        self._schema = schema
        self._parser = Parser() if parse else None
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
        self._columns[field.name] = ColumnChecker(field, missing, strict_groups=self._parser is not None)
        self._fields[field.name] = field

    def check(self, frame: pl.DataFrame) -> Checked:
        spelt = self._fields if self._parser else {name for _, names in self._seen for name in names}
        columns = {name: checker.check(frame[name], spell=name in spelt) for name, checker in self._columns.items()}
        findings = [finding for column in columns.values() for finding in column.findings]
        findings += self._key_findings(columns)
        if self._parser is None:
            return Checked(frame, _outside_blank_rows(findings, frame, columns) if findings else [])
        for name, column in columns.items():
            typed, unfit = self._parser.parse(self._fields[name], frame[name], column.text)
            frame, findings = frame.with_columns(typed), findings + unfit
        return Checked(frame, findings)

    def _key_findings(self, columns: dict[str, CheckedColumn]) -> Iterator[Finding]:
        for (code, names), seen in self._seen.items():
            keys = fingerprints([self._fields[name] for name in names], [columns[name].text for name in names])
            role = "is the primary key, and " if code == "primary-key" else ""
            if len(repeated := seen.add(keys)):
                yield Finding(code, names, f"{role}repeats an earlier row", repeated)
            if role and keys.has_nulls():
                yield Finding(code, names, f"{role}has no value", keys.is_null().arg_true())


def _outside_blank_rows(
    findings: list[Finding], frame: pl.DataFrame, columns: dict[str, CheckedColumn]
) -> list[Finding]:
    missing = pl.DataFrame({name: column.missing for name, column in columns.items()})
    empty = frame.select(pl.all_horizontal(pl.all().fill_null("") == "")).to_series()
    blank = empty | missing.select(pl.all_horizontal(pl.all())).to_series()
    kept = [dataclasses.replace(one, rows=one.rows.filter(~blank.gather(one.rows))) for one in findings]
    return [finding for finding in kept if len(finding.rows)]
