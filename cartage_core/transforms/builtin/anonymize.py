"""`anonymize`: the methods and tokens of data packages."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import polars as pl

from cartage_core.config.package.anonymize import Anonymize
from cartage_core.config.project.steps import StepSpec
from cartage_core.contracts.steps import Step, StepContext, StepResult
from cartage_core.errors import Collector, located
from cartage_core.records import Batch
from cartage_core.tables.detect.title_rows import folded
from cartage_core.transforms.anonymize.columns import ColumnAnonymizer
from cartage_core.transforms.anonymize.tokens import KEY_VARIABLE
from cartage_core.transforms.builtin.fields import Fields, spell, text_of, with_cells
from cartage_core.transforms.conditions import Condition, as_identifier


class AnonymizeFields(Step):
    """The `anonymize` step.

    Fields are anonymized in the order given: a `context` or `filter` sees an earlier one as it has become.
    """

    def __init__(self, spec: StepSpec, context: StepContext) -> None:
        self._fields = Fields(spec, context)
        self._inputs: dict[str, list[str]] = {}
        self._anonymizers: dict[str, ColumnAnonymizer] = {}
        found, environ = Collector(), {KEY_VARIABLE: context.variable(KEY_VARIABLE)} if spec.needs_key else {}
        for name, rule in (spec.anonymize or {}).items():
            with found.attempt():
                self._inputs[name] = inputs = list(dict.fromkeys([name, *_also_read(rule)]))
                self._anonymizers[name] = ColumnAnonymizer(name, rule, {one: one for one in inputs}, environ)
        found.raise_any()

    def apply(self, batch: Batch) -> StepResult:
        for name, anonymizer in self._anonymizers.items():
            found = self._fields.find(batch, [name]) | self._others(batch, name)
            for spelt in {found[name], *self._spellings(batch, name)}:
                fields = found | {name: spelt}
                texts = pl.DataFrame({one: text_of(batch, field, _for_a_token) for one, field in fields.items()})
                batch = with_cells(batch, [anonymizer.apply(texts)[name].alias(spelt)])
        return StepResult(batch)

    def summary(self) -> list[str]:
        return [
            f"'{name}': {anonymizer.fully_masked:,} fit no pattern of the mask, and were masked completely"
            for name, anonymizer in self._anonymizers.items()
            if anonymizer.fully_masked
        ]

    def _spellings(self, batch: Batch, name: str) -> list[str]:
        """Some dicts may have `name` and others `Name`. Neither may stay clear."""
        alike = [field for field in batch.fields if folded(str(field)) == folded(name)]
        return [field for field in alike if field not in self._anonymizers]

    def _others(self, batch: Batch, name: str) -> dict[str, str]:
        """Python reads the field `nº` in a condition as `no`."""
        spelt = {as_identifier(field): field for field in batch.fields}
        meant = {one: spelt.get(one, one) for one in self._inputs[name][1:]}
        found = self._fields.find(batch, meant.values(), name)
        return {one: found[field] for one, field in meant.items()}


def _for_a_token(value: Any) -> str:
    """A value's token never changes, and that of bytes is made from how Python prints them."""
    return str(value) if isinstance(value, bytes | bytearray) else spell(value)


def _also_read(rule: Anonymize) -> Iterator[str]:
    if rule.context is not None:
        yield rule.context
    if rule.filter is not None:
        with located(rule.at("filter")):
            columns = Condition(rule.filter).columns
        yield from columns
