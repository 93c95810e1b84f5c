"""`schema`: parse and check fields by a Table Schema."""

from __future__ import annotations

import datetime as dt
from collections import defaultdict
from collections.abc import Iterable, Iterator
from decimal import Decimal
from functools import partial
from typing import Any

import polars as pl

from cartage_core.config.package.table_schema import Field, Schema, load_schema
from cartage_core.config.project.steps import StepSpec
from cartage_core.contracts.steps import Step, StepContext, StepResult
from cartage_core.errors import CartageError, Collector, Problems
from cartage_core.records import Batch
from cartage_core.tables.cells import LIKE_THOUSANDS, with_decimal_mark
from cartage_core.tables.formats import has_numbers_as_text
from cartage_core.transforms.builtin.fields import Fields, rejecting, spell, text_of, with_cells, with_names
from cartage_core.validation.checker import TableChecker
from cartage_core.validation.report import RowFinding

_OTHER_STEPS = {"target": "rename", "anonymize": "anonymize", "drop": "drop"}
_TEMPORAL = {"date": pl.Date, "datetime": pl.Datetime, "time": pl.Time}


class ApplySchema(Step):
    """The `schema` step. Its fields come out typed, and spelt as in the schema. Other fields pass untouched."""

    def __init__(self, spec: StepSpec, context: StepContext) -> None:
        self._schema, found = load_schema(spec.schema_, context.root, spec.at("schema")), Collector()
        found.add(Problems(_left_undone(self._schema)))
        with found.attempt():
            self._checker = TableChecker(self._schema, parse=True)
        found.raise_any()
        self._fields = Fields(spec, context)

    def apply(self, batch: Batch) -> StepResult:
        fields = self._schema.fields
        found = self._fields.find(batch, [field.name for field in fields], "fields")
        texts = pl.DataFrame({one.name: text_of(batch, found[one.name], partial(_as_declared, one)) for one in fields})
        checked = self._checker.check(texts)
        renamed = with_names(batch, {field: name for name, field in found.items() if field != name})
        parsed = [checked.frame[field.name] for field in fields if not _has_its_type(renamed, field)]
        findings = [*checked.findings, *_ambiguous_numbers(batch, fields, texts)]
        return rejecting(batch, with_cells(renamed, parsed), "invalid_value", self._problems(findings, texts))

    def _problems(self, findings: list[RowFinding], texts: pl.DataFrame) -> dict[int, tuple[str, str]]:
        """One reject tells all that is wrong with a record. Its cause is the first of that."""
        messages: dict[int, list[str]] = defaultdict(list)
        causes: dict[int, str] = {}
        for finding in findings:
            withheld = self._fields.is_withheld(finding.fields)
            cause = finding.message(withheld=withheld)
            for at, *cells in zip(
                finding.rows, *(texts[name].gather(finding.rows) for name in finding.fields), strict=True
            ):
                messages[at].append(finding.message(", ".join(filter(None, cells)), withheld=withheld))
                causes.setdefault(at, cause)
        return {at: ("; ".join(messages[at]), cause) for at, cause in causes.items()}


def _left_undone(schema: Schema) -> Iterator[CartageError]:
    """To pass over these in silence would leak a clear value, or skip a check."""
    for field in schema.fields:
        for key, step in _OTHER_STEPS.items():
            if getattr(field, key):
                hint = f"Remove it from the schema, and use the '{step}' step."
                problem = f"a schema step does not apply '{key}'"
                yield CartageError(problem, hint, location=field.at(key), code="invalid_option")
    if schema.foreign_keys:
        hint = "Remove them from the schema, and use the 'lookup' step."
        problem = "a schema step does not check 'foreignKeys'"
        yield CartageError(problem, hint, location=schema.at("foreignKeys"), code="invalid_option")


def _ambiguous_numbers(batch: Batch, fields: Iterable[Field], texts: pl.DataFrame) -> Iterator[RowFinding]:
    """A workbook's number cells arrive with a decimal point in every locale, so 1.125 must not become 1125."""
    is_workbook = has_numbers_as_text(batch.origin.format)
    for field in fields:
        if field.type in ("number", "integer") and field.group_char == "." and (is_workbook or batch.looked_up):
            cells = texts[field.name]
            rows = (cells.str.contains(LIKE_THOUSANDS) if is_workbook else cells.is_in(batch.looked_up)).arg_true()
            problem = "may have three decimals: if it is a workbook's number cell, name its column in 'decimal_comma'"
            yield RowFinding("type-error", (field.name,), problem, rows)


def _as_declared(field: Field, value: Any) -> str:
    """A value that has a type already, written as the field's cells are, so that the same checks apply."""
    if isinstance(value, bool):
        return ((field.true_values if value else field.false_values) or [spell(value)])[0]
    if isinstance(value, float | Decimal) and field.type in ("number", "integer"):
        return with_decimal_mark(spell(value), field)
    if isinstance(value, dt.date | dt.time) and "%" in field.format:
        return value.strftime(field.format)
    return spell(value)


def _has_its_type(batch: Batch, field: Field) -> bool:
    """Then the values are checked but not replaced: the field's format may lack their century, seconds or zone."""
    kind = _TEMPORAL.get(field.type)
    return kind is not None and batch.frame.schema.get(field.name) == kind
