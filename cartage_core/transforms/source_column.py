"""Data with a column named `_source`, which is the name under which a record carries its file and line."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import count

from cartage_core.config.project.steps import StepSpec
from cartage_core.records import SOURCE, Batch

KEPT_AS = "_source_column"


class SourceColumn:
    """What comes before the first step: it copies such a column to a name of its own, and says so.

    The rows as read stay as they are, so a ledger knows them as before.
    """

    def __init__(self, specs: Sequence[StepSpec], caution: Callable[[str], None]) -> None:
        self._caution = caution
        self._is_renamed = any(SOURCE in (spec.rename or ()) for spec in specs)
        self._anonymizes = any(spec.anonymize for spec in specs)
        self.is_left_out = False  # by the destination; any other gets the `_source` that a dlt source gives

    def kept(self, batch: Batch) -> Batch:
        origin, data = batch.origin, batch.origin.data
        if origin.lines is None and not (origin.resource and self.is_left_out):
            return batch
        if not (any(SOURCE in row for row in data) if isinstance(data, list) else SOURCE in data.columns):
            return batch
        if self._is_renamed and batch.is_columnar:
            return batch
        problem = f"the data has a column named '{SOURCE}', which is the name for a record's file and line"
        if self._anonymizes:  # no rule was written with a copy in mind
            self._caution(f"{problem}; it is left out unless a step gives it another name")
            return batch
        taken = batch.fields
        name = next(one for n in count(1) if (one := KEPT_AS if n == 1 else f"{KEPT_AS}_{n}") not in taken)
        self._caution(f"{problem}; its values are kept as '{name}'")
        if not isinstance(batch.data, list):
            at = batch.data.get_column_index(SOURCE)
            return batch.with_data(batch.data.clone().insert_column(at, batch.data[SOURCE].alias(name)))
        values = [None if at is None else origin.row(at).get(SOURCE) for at in batch.positions]
        return batch.with_data([row | {name: value} for row, value in zip(batch.data, values, strict=True)])
