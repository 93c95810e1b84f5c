"""`rename` and `select`."""

from __future__ import annotations

import polars as pl

from cartage_core.config.project.steps import StepSpec
from cartage_core.contracts.steps import StepContext, StepResult
from cartage_core.errors import CartageError
from cartage_core.records import SOURCE, Batch
from cartage_core.transforms.builtin.cells import with_names
from cartage_core.transforms.builtin.fields import Fields


class Rename:
    def __init__(self, spec: StepSpec, context: StepContext) -> None:
        self._spec, self._fields = spec, Fields(spec, context)
        self._names = spec.rename or {}

    def apply(self, batch: Batch) -> StepResult:
        found = self._fields.find(batch, self._names)
        renamed = {found[old]: new for old, new in self._names.items()}
        present = batch.fields
        staying = {SOURCE, *present} - renamed.keys()
        for old, new in self._names.items():
            if new in staying and found[old] in present:
                problem = f"renaming '{old}' would overwrite the field '{new}'"
                hint = f"Choose another name, or rename '{new}' too."
                raise CartageError(problem, hint, location=self._spec.at("rename", old))
        return StepResult(with_names(batch, renamed))


class Select:
    """The fields come out spelt as the step spells them."""

    def __init__(self, spec: StepSpec, context: StepContext) -> None:
        self._fields = Fields(spec, context)
        self._names = [name for name in spec.select or () if name != SOURCE]

    def apply(self, batch: Batch) -> StepResult:
        found = self._fields.find(batch, self._names)
        if not batch.is_columnar:
            rows = [
                {name: row.get(field) for name, field in found.items()}
                | ({SOURCE: row[SOURCE]} if SOURCE in row else {})
                for row in batch
            ]
            return StepResult(batch.with_data(rows))
        absent = pl.repeat(None, len(batch), dtype=pl.String, eager=True)
        columns = {name: batch.frame.get_column(field, default=absent) for name, field in found.items()}
        return StepResult(batch.with_data(pl.DataFrame(columns)))
