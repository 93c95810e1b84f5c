"""The anonymized fields of one resource, what the output's schema says of them, and the check that it is true."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

import polars as pl

from cartage_core.config.package.table_schema import SAMPLE_KEYS, Field, Schema
from cartage_core.errors import Collector
from cartage_core.transforms.anonymize.columns import ColumnAnonymizer
from cartage_core.validation.checker import TableChecker
from cartage_core.validation.report import RowFinding

_OF_THE_CLEAR_VALUE = (
    *(*SAMPLE_KEYS, "categoriesOrdered", "constraints", "format", "trueValues", "falseValues"),
    *("decimalChar", "groupChar", "bareNumber", "floatNumber", "arrayItem", "itemType", "delimiter"),
)
_ANCHORS = re.compile(r"^\^|(?<!\\)\$$")


class Anonymization:
    """The anonymized fields of one resource. Columns keep their source names here."""

    def __init__(self, schema: Schema, environ: Mapping[str, str]) -> None:
        self._schema = schema
        self._columns: dict[str, ColumnAnonymizer] = {}
        mistakes = Collector()
        read = {name for field in schema.published_fields for name in schema.read_by_rule_of(field)}
        for at, field in enumerate(schema.fields):
            if field.anonymize and (not field.drop or field.name in read):
                with mistakes.attempt():
                    visible, missing = _visible(schema, at), self._left_alone(field)
                    earlier = {one.name: ("", *self._left_alone(one)) for one in schema.fields[:at] if one.anonymize}
                    self._columns[field.name] = ColumnAnonymizer(
                        field.name, field.anonymize, visible, environ, missing, earlier
                    )
        mistakes.raise_any()

    @property
    def fully_masked(self) -> int:
        return sum(column.fully_masked for column in self._columns.values())

    def apply(self, frame: pl.DataFrame) -> pl.DataFrame:
        for column in self._columns.values():
            frame = column.apply(frame)
        return frame

    def describe(self, field: Field) -> dict[str, Any]:
        """An anonymized field's descriptor, true of all that was anonymized so far."""
        described = {key: value for key, value in field.descriptor().items() if key not in _OF_THE_CLEAR_VALUE}
        constraints = {
            "required": field.constraints.required,
            "unique": field.constraints.unique and not is_masked(field),
            "pattern": self._pattern(field),
        }
        described |= {"type": "string", "constraints": {name: limit for name, limit in constraints.items() if limit}}
        if self._left_alone(field) != self._schema.missing_values_of(field):
            described["missingValues"] = list(self._left_alone(field))
        return {key: value for key, value in described.items() if key != "anonymize" and value != {}}

    def _left_alone(self, field: Field) -> tuple[str, ...]:
        """An empty cell stays empty, unless the field's own missingValues make it a value."""
        missing = self._schema.missing_values_of(field)
        return missing if field.missing_values is not None or "" in missing else ("", *missing)

    def _pattern(self, field: Field) -> str | None:
        alternatives = self._columns[field.name].patterns
        if field.anonymize and field.anonymize.filter is not None:
            if field.constraints.pattern is None:
                return None
            alternatives = [_ANCHORS.sub("", field.constraints.pattern), *alternatives]
        return f"^{alternatives[0]}$" if len(alternatives) == 1 else f"^({'|'.join(alternatives)})$"


def is_masked(field: Field) -> bool:
    """A mask, unlike a token, makes different values equal."""
    return field.anonymize is not None and field.anonymize.method.startswith("[")


def _visible(schema: Schema, at: int) -> dict[str, str]:
    """Fields up to this one go by their target, and later ones by their source name. A name of two is neither's."""
    renamed = {field.output_name: field.name for field in schema.fields[: at + 1]}
    later = {field.name: field.name for field in schema.fields[at + 1 :]}
    return {name: column for name, column in (renamed | later).items() if not (name in renamed and name in later)}


class OutputChecker:
    """The validation of rows on their way out, so that an output need not be read again.

    Holds anonymized fields to what the output's schema says of them. `unique` on a mask is about clear values.
    """

    def __init__(self, schema: Schema, anonymization: Anonymization) -> None:
        self._anonymization = anonymization
        self._described = {one.name: (one, anonymization.describe(one)) for one in schema.fields if one.anonymize}
        fields = [Field.model_validate(self._described[one.name][1]) if one.anonymize else one for one in schema.fields]
        self._output = TableChecker(schema.model_copy(update={"fields": tuple(fields)}))
        masked = [field for field in schema.fields if is_masked(field) and field.constraints.unique]
        missing = {field.name: ["", *schema.missing_values_of(field)] for field in masked}
        unique = [{"name": name, "missingValues": missing[name], "constraints": {"unique": True}} for name in missing]
        self._clear = TableChecker(Schema.model_validate({"fields": unique}))

    def findings(self, clear: pl.DataFrame, anonymized: pl.DataFrame) -> list[RowFinding]:
        for name, (field, before) in self._described.items():
            if (now := self._anonymization.describe(field)) != before:
                self._described[name] = field, now
                self._output.redefine(Field.model_validate(now))
        return self._output.check(anonymized).findings + self._clear.check(clear).findings
