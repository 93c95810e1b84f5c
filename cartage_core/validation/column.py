"""Check one column of text against its field."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import polars as pl

from cartage_core.config.package.table_schema import Field
from cartage_core.validation.declarations import constraints_of
from cartage_core.validation.fast_constraints import proof_of
from cartage_core.validation.fast_types import CELL, is_one_of, shape_of
from cartage_core.validation.findings import Finding

if TYPE_CHECKING:
    from cartage_core.validation.reference_reader import Judge

_BROKEN = {
    "pattern": "does not match the pattern",
    "enum": "is not among the allowed values",
    "minLength": "is shorter than minLength",
    "maxLength": "is longer than maxLength",
    "minimum": "is below the minimum",
    "maximum": "is above the maximum",
    "exclusiveMinimum": "is not above exclusiveMinimum",
    "exclusiveMaximum": "is not below exclusiveMaximum",
}


@dataclass(frozen=True, eq=False)
class CheckedColumn:
    """`text` is each cell's standard spelling, if that was asked for; null where it is missing or not of the type."""

    missing: pl.Series
    findings: list[Finding]
    text: pl.Series


class ColumnChecker:
    def __init__(self, field: Field, missing_values: tuple[str, ...], *, strict_groups: bool = False) -> None:
        self._field = field
        self._strict_groups = strict_groups
        self._missing = CELL.is_null() | is_one_of(missing_values)
        self._constraints = constraints_of(field)
        self._shape = shape_of(field)
        self._proof = proof_of(field, self._shape, self._constraints) if self._shape else None
        if self._proof is None:
            _ = self._judge  # so that a mistake in the field shows before any data is read

    def check(self, column: pl.Series, *, spell: bool = False) -> CheckedColumn:
        cells = self._prove(column.to_frame("cell"), spell)
        text, findings = cells["text"], list[Finding]()
        if not (settled := cells["missing"] | cells["proven"]).all():
            doubtful = cells.with_row_index("row").filter(~settled)
            spellings, findings = self._judged(doubtful)
            text = text.scatter(doubtful["row"], spellings) if spell else text
        if self._field.constraints.required and cells["missing"].any():
            findings.append(
                Finding("constraint-error", (self._field.name,), "is required", cells["missing"].arg_true())
            )
        return CheckedColumn(cells["missing"], findings, text)

    def _prove(self, cells: pl.DataFrame, spell: bool) -> pl.DataFrame:
        nothing = pl.lit(None, pl.String)
        if self._shape is None or self._proof is None:
            return cells.with_columns(missing=self._missing, proven=False, text=nothing)
        return cells.with_columns(missing=self._missing, value=self._shape.value).with_columns(
            proven=self._proof.fill_null(False),
            text=pl.when(~pl.col("missing")).then(self._shape.text) if spell else nothing,
        )

    def _judged(self, doubtful: pl.DataFrame) -> tuple[pl.Series, list[Finding]]:
        distinct = doubtful["cell"].unique(maintain_order=True)
        spellings: list[str | None] = []
        offenders: defaultdict[str, list[str]] = defaultdict(list)
        for cell in distinct.to_list():
            spelling, broken = self._judge.verdict(cell)
            spellings.append(spelling)
            for name in broken:
                offenders[name].append(cell)
        findings = [
            self._finding(name, doubtful.filter(is_one_of(tuple(cells)))["row"]) for name, cells in offenders.items()
        ]
        return doubtful["cell"].replace_strict(distinct, pl.Series(spellings, dtype=pl.String)), findings

    def _finding(self, broken: str, rows: pl.Series) -> Finding:
        field = self._field
        if broken == "type":
            layout = "" if field.format == "default" else f" ({field.format})"
            return Finding("type-error", (field.name,), f"is not a valid {field.type}{layout}", rows)
        if broken not in self._constraints:
            return Finding("constraint-error", (field.name,), f"has an item that breaks '{broken}'", rows)
        limit = str(self._constraints[broken])
        detail = f" {limit[:200]}{'...' if len(limit) > 200 else ''}"
        return Finding("constraint-error", (field.name,), _BROKEN.get(broken, "is required"), rows, detail)

    @cached_property
    def _judge(self) -> Judge:
        from cartage_core.validation.reference_reader import Judge

        return Judge(self._field, self._constraints, self._strict_groups)
