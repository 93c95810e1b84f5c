"""Validate rows on their way out, so that an output need not be read again."""

from __future__ import annotations

import polars as pl

from cartage_core.config.package.table_schema import Field, Schema
from cartage_core.datapackages.transform.anonymization import Anonymization, is_masked
from cartage_core.validation.checker import TableChecker
from cartage_core.validation.findings import Finding


class OutputChecker:
    """Holds anonymized fields to what the output's schema says of them. `unique` on a mask is about clear values."""

    def __init__(self, schema: Schema, anonymization: Anonymization) -> None:
        self._anonymization = anonymization
        self._described = {
            field.name: (field, anonymization.describe(field)) for field in schema.fields if field.anonymize
        }
        fields = [Field.model_validate(self._described[one.name][1]) if one.anonymize else one for one in schema.fields]
        self._output = TableChecker(schema.model_copy(update={"fields": tuple(fields)}))
        unique = [
            {
                "name": field.name,
                "missingValues": ["", *schema.missing_values_of(field)],
                "constraints": {"unique": True},
            }
            for field in schema.fields
            if is_masked(field) and field.constraints.unique
        ]
        self._clear = TableChecker(Schema.model_validate({"fields": unique}))

    def findings(self, clear: pl.DataFrame, anonymized: pl.DataFrame) -> list[Finding]:
        for name, (field, before) in self._described.items():
            if (now := self._anonymization.describe(field)) != before:
                self._described[name] = field, now
                self._output.redefine(Field.model_validate(now))
        return self._output.check(anonymized).findings + self._clear.check(clear).findings
