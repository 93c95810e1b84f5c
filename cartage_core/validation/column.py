"""Check what a field declares, and one column of text against it."""

from __future__ import annotations

import datetime as dt
import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import polars as pl

from cartage_core.config.package.table_schema import Field, Schema
from cartage_core.errors import CartageError
from cartage_core.validation.fast_checks import BOUNDS, CELL, fast_check_of, fast_type_of, is_one_of
from cartage_core.validation.report import RowFinding
from cartage_core.validation.signs import with_minus_in_front

if TYPE_CHECKING:
    from cartage_core.validation.reference_reader import ReferenceReader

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
_NOT_OF_TYPE = {
    "type": "",
    "marks": ": set 'decimalChar' and 'groupChar' to the marks that the file uses",
    "sign": ": its sign or its decimal mark is in doubt",
    "digits": ": it has too few digits",
    "length": ": it is too long",
}


@dataclass(frozen=True, eq=False)
class CheckedColumn:
    """A column and what is wrong with it.

    `text` is each cell's standard spelling, if that was asked for; null where it is missing or not of the type.
    """

    missing: pl.Series
    findings: list[RowFinding]
    text: pl.Series


class ColumnChecker:
    """The check of one column: by expressions where they can tell, and else by frictionless.

    With `parse`, the caller takes the values and not the cells, so a spelling may pass that only we read rightly.
    """

    def __init__(self, field: Field, missing_values: tuple[str, ...], *, parse: bool = False) -> None:
        self._field = field
        self._parse = parse
        self._missing = CELL.is_null() | is_one_of(missing_values)
        self._constraints = constraints_of(field)
        self._fast_type = fast_type_of(field)
        self._fast_check = fast_check_of(field, self._fast_type, self._constraints) if self._fast_type else None
        if self._fast_check is None:
            _ = self._reference_reader  # so that a mistake in the field shows before any data is read

    def check(self, column: pl.Series, *, spell: bool = False) -> CheckedColumn:
        cells = column.to_frame("cell").with_columns(missing=self._missing)
        if self._parse and self._field.type in ("integer", "number"):
            cells = cells.with_columns(cell=with_minus_in_front(column))
        cells = self._check_fast(cells, spell)
        text, findings = cells["text"], list[RowFinding]()
        if not (settled := cells["missing"] | cells["proven"]).all():
            doubtful = cells.with_row_index("row").filter(~settled)
            spellings, findings = self._read_by_reference(doubtful)
            text = text.scatter(doubtful["row"], spellings) if spell else text
        if self._field.constraints.required and cells["missing"].any():
            rows = cells["missing"].arg_true()
            findings.append(RowFinding("constraint-error", (self._field.name,), "is required", rows))
        return CheckedColumn(cells["missing"], findings, text)

    def _check_fast(self, cells: pl.DataFrame, spell: bool) -> pl.DataFrame:
        nothing = pl.lit(None, pl.String)
        if self._fast_type is None or self._fast_check is None:
            return cells.with_columns(proven=False, text=nothing)
        return cells.with_columns(value=self._fast_type.value).with_columns(
            proven=self._fast_check.fill_null(False),
            text=pl.when(~pl.col("missing")).then(self._fast_type.text) if spell else nothing,
        )

    def _read_by_reference(self, doubtful: pl.DataFrame) -> tuple[pl.Series, list[RowFinding]]:
        distinct = doubtful["cell"].unique(maintain_order=True)
        spellings: list[str | None] = []
        offenders: defaultdict[str, list[str]] = defaultdict(list)
        for cell in distinct.to_list():
            spelling, broken = self._reference_reader.read(cell)
            spellings.append(spelling)
            for name in broken:
                offenders[name].append(cell)
        rows = {name: doubtful.filter(is_one_of(tuple(cells)))["row"] for name, cells in offenders.items()}
        findings = [self._finding(name, found) for name, found in rows.items()]
        return doubtful["cell"].replace_strict(distinct, pl.Series(spellings, dtype=pl.String)), findings

    def _finding(self, broken: str, rows: pl.Series) -> RowFinding:
        field = self._field
        if broken in _NOT_OF_TYPE:
            layout = "" if field.format == "default" else f" ({field.format})"
            problem = f"is not a valid {field.type}{layout}{_NOT_OF_TYPE[broken]}"
            return RowFinding("type-error", (field.name,), problem, rows)
        if broken == "slow_pattern":
            problem = "takes too long to match: simplify the repeats in the pattern"
            return RowFinding("constraint-error", (field.name,), problem, rows)
        if broken not in self._constraints:
            return RowFinding("constraint-error", (field.name,), f"has an item that breaks '{broken}'", rows)
        limit = str(self._constraints[broken])
        detail = f" {limit[:200]}{'...' if len(limit) > 200 else ''}"
        return RowFinding("constraint-error", (field.name,), _BROKEN.get(broken, "is required"), rows, detail)

    @cached_property
    def _reference_reader(self) -> ReferenceReader:
        from cartage_core.validation.reference_reader import ReferenceReader

        return ReferenceReader(self._field, self._constraints, self._parse)


_ORDERED = ("enum", *BOUNDS)
_SIZED = ("minLength", "maxLength")
SUPPORTED = {
    **dict.fromkeys(("any", "boolean", "duration", "geojson", "geopoint"), ("enum",)),
    **dict.fromkeys(("date", "datetime", "integer", "number", "time", "year", "yearmonth"), _ORDERED),
    **dict.fromkeys(("array", "object"), ("enum", *_SIZED)),
    "list": _SIZED,
    "string": ("enum", "pattern", *_SIZED),
}
"""The constraints of each type, beside `required` and `unique`."""


def constraints_of(field: Field) -> dict[str, Any]:
    """The field's constraints as frictionless reads them."""
    if "required" in field.block:
        hint = "Write 'constraints: {required: true}'."
        problem = "'required' has no effect directly on a field"
        raise CartageError(problem, hint, location=field.at("required"), code="invalid_option")
    declared = field.constraints.descriptor()
    for name in declared:
        if name not in (allowed := ("required", "unique", *SUPPORTED[field.type])):
            problem = f"field '{field.name}' is of type {field.type}, which has no constraint '{name}'"
            hint = f"Change its type, or use: {', '.join(allowed)}."
            raise CartageError(problem, hint, location=field.at("constraints", name), code="invalid_option")
    _check_pattern(field)
    if "%" in field.format:
        declared |= {name: _in_format(field.constraints.block[name], field) for name in declared if name in _ORDERED}
    return declared


def source_names(schema: Schema, names: tuple[str, ...]) -> tuple[str, ...]:
    """A key may name a field by its `target`."""
    known = {field.output_name: field.name for field in schema.fields}
    known |= {field.name: field.name for field in schema.fields}
    return tuple(known.get(name, name) for name in names)


def _in_format(limit: Any, field: Field) -> Any:
    """A YAML date is spelt as the field's cells are."""
    if isinstance(limit, list):
        return [_in_format(item, field) for item in limit]
    return limit.strftime(field.format) if isinstance(limit, dt.date) else str(limit)


def _check_pattern(field: Field) -> None:
    try:
        re.compile(f"^{field.constraints.pattern or ''}$")
    except re.error as error:
        problem = f"the pattern of field '{field.name}' is not a regular expression: {error.msg}"
        hint = "Correct it."
        raise CartageError(problem, hint, location=field.at("constraints", "pattern"), code="invalid_option") from None
