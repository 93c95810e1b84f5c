"""`lookup`: replace values by a map."""

from __future__ import annotations

from collections import Counter
from functools import cached_property

import polars as pl

from cartage_core.config.project.steps import StepSpec
from cartage_core.contracts.steps import StepContext, StepResult
from cartage_core.records import Batch
from cartage_core.state.hashing import key_text
from cartage_core.transforms.builtin.cells import text_of, with_cells
from cartage_core.transforms.builtin.fields import Fields, matching, quoted, rejecting
from cartage_core.transforms.builtin.maps import Key, ValueMap, created_map, file_map

LISTED = 1000
"""How many unmapped values the summary lists."""


class LookUp:
    """Values are compared as text, exactly. An empty one stays empty, unless the map has an entry for it."""

    def __init__(self, spec: StepSpec, context: StepContext) -> None:
        assert spec.lookup is not None
        self._lookup, self._context, self._fields = spec.lookup, context, Fields(spec, context)
        self._unmapped: Counter[Key] = Counter()
        self._declared: ValueMap = {(old,): new for old, new in (spec.lookup.values or {}).items()}
        if spec.lookup.file:
            self._declared = file_map(spec.lookup, context.root)

    def apply(self, batch: Batch) -> StepResult:
        lookup = self._lookup
        found = self._fields.find(batch, lookup.field, "field")
        parts = pl.DataFrame({str(at): text_of(batch, found[name]) for at, name in enumerate(lookup.field)})
        answers = parts.join(self._answers(parts), parts.columns, "left", nulls_equal=True, maintain_order="left")
        target = matching(lookup.target, batch.fields, lookup.at("target")) if lookup.target else None
        after = with_cells(batch, [answers["result"].alias(target or lookup.target or found[lookup.field[0]])])
        if lookup.has_default or lookup.unmapped == "keep":
            return StepResult(after)
        rows, cause = answers["unmapped"].arg_true(), f"{quoted(lookup.field)} {self._lacks}"
        messages = (f"{self._fields.quote(lookup.field, key)} {self._lacks}" for key in parts[rows].iter_rows())
        return rejecting(
            batch, after, "unmapped", {at: (message, cause) for at, message in zip(rows, messages, strict=True)}
        )

    def summary(self) -> list[str]:
        if not self._unmapped:
            return []
        line = f"unmapped values of {quoted(self._lookup.field)}"
        if self._fields.is_withheld(self._lookup.field):
            return [f"{line}: {len(self._unmapped):,}, not listed because the field is anonymized"]
        listed = [f"{'/'.join(map(repr, key))} ({count:,})" for key, count in self._unmapped.most_common(LISTED)]
        more = f" and {len(self._unmapped) - LISTED:,} more" if len(self._unmapped) > LISTED else ""
        return [f"{line}: {', '.join(listed)}{more}"]

    @cached_property
    def _map(self) -> ValueMap:
        """Another pipeline's ledger is read only once data flows, so that `validate` passes before that one has run."""
        name = self._lookup.pipeline
        return created_map(self._lookup, self._context.created_keys(name)) if name else self._declared

    @property
    def _lacks(self) -> str:
        name = self._lookup.pipeline
        return f"was not loaded by {name}" if name else f"is not in {self._lookup.file or 'the lookup'}"

    def _answers(self, parts: pl.DataFrame) -> pl.DataFrame:
        distinct = parts.group_by(parts.columns, maintain_order=True).len()
        answers = [self._answer(row, count) for *row, count in distinct.iter_rows()]
        return distinct.hstack(pl.DataFrame(answers, {"result": pl.String, "unmapped": pl.Boolean}, orient="row"))

    def _answer(self, row: list[str | None], count: int) -> tuple[str | None, bool]:
        key = tuple(map(key_text, row)) if self._lookup.pipeline else tuple(part or "" for part in row)
        if key in self._map:
            return self._map[key], False
        if not any(key):
            return row[0], False
        self._unmapped[key] += count
        return self._lookup.default if self._lookup.has_default else row[0], True
