"""`lookup`: replace values by a map that is inline, in a table file, in a source, or in another pipeline's ledger."""

from __future__ import annotations

from collections import Counter
from functools import cached_property

import polars as pl

from cartage_core.config.project.steps import StepSpec
from cartage_core.contracts.steps import Step, StepContext, StepResult
from cartage_core.records import Batch
from cartage_core.state.hashing import key_text
from cartage_core.transforms.builtin.fields import Fields, matching, quoted, rejecting, text_of, with_cells
from cartage_core.transforms.builtin.value_map import Key, Results, ValueMap
from cartage_core.validation.stats import file_hash

LISTED = 1000
"""How many unmapped values the summary lists."""


class ApplyLookup(Step):
    """The `lookup` step.

    Values are compared as text. An empty one stays empty, unless the map has an entry for it.
    """

    def __init__(self, spec: StepSpec, context: StepContext) -> None:
        assert spec.lookup is not None
        self._lookup, self._context, self._fields = spec.lookup, context, Fields(spec, context)
        self._unmapped: Counter[Key] = Counter()
        if spec.lookup.source:
            assert context.build_source is not None
            self._source = context.build_source(spec.lookup.source)
        elif spec.lookup.file:
            self._map = ValueMap.of_file(spec.lookup, context.root)
            context.has_read("lookup", spec.lookup.file, file_hash([context.root / spec.lookup.file]))
        elif spec.lookup.values is not None:
            self._map = ValueMap.inline(spec.lookup)

    def apply(self, batch: Batch) -> StepResult:
        lookup = self._lookup
        found = self._fields.find(batch, lookup.field, "field")
        parts = pl.DataFrame({str(at): text_of(batch, found[name]) for at, name in enumerate(lookup.field)})
        answers = parts.join(self._answers(parts), parts.columns, "left", nulls_equal=True, maintain_order="left")
        columns = [self._result(batch, answers, at, found) for at in range(len(lookup.results))]
        after = with_cells(batch, columns, adds_nulls=lookup.has_several_results)
        after.looked_up |= self._map.numbers
        waiting = self._problems(parts, answers["waiting"], f"waits for {lookup.pipeline}")
        tolerates = lookup.has_default or lookup.unmapped == "keep"
        unmapped = {} if tolerates else self._problems(parts, answers["unmapped"], self._lacks)
        result = rejecting(batch, after, "unmapped", unmapped | waiting)
        for at, reject in zip(sorted(unmapped | waiting), result.errors, strict=True):
            if at in waiting:
                reject.code = "waiting"
        return result

    def _problems(self, parts: pl.DataFrame, chosen: pl.Series, what: str) -> dict[int, tuple[str, str]]:
        rows, fields = chosen.arg_true(), self._lookup.field
        keys = zip(rows, parts[rows].iter_rows(), strict=True)
        return {at: (f"{self._fields.quote(fields, key)} {what}", f"{quoted(fields)} {what}") for at, key in keys}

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
        """A source or a ledger is read only once data flows: `validate` opens no connection, and waits for no run."""
        if name := self._lookup.pipeline:
            return ValueMap.of_ledger(self._lookup, self._context.created_keys(name))
        return ValueMap.of_source(self._lookup, self._source)

    @property
    def _lacks(self) -> str:
        name = self._lookup.pipeline
        return f"was not loaded by {name}" if name else f"is not in {self._lookup.file or 'the lookup'}"

    def _result(self, batch: Batch, answers: pl.DataFrame, at: int, found: dict[str, str]) -> pl.Series:
        """Where the map gives nothing, one result is the value itself, and each of several stays what it was."""
        lookup, name = self._lookup, self._lookup.results[at]
        is_named = lookup.target or lookup.has_several_results
        field = (matching(name, batch.fields, lookup.at("target")) or name) if is_named else found[name]
        otherwise = text_of(batch, field) if lookup.has_several_results else answers["0"]
        return answers[f"result {at}"].zip_with(answers["answered"], otherwise).alias(field)

    def _answers(self, parts: pl.DataFrame) -> pl.DataFrame:
        distinct = parts.group_by(parts.columns, maintain_order=True).len()
        spell = key_text if self._lookup.pipeline else lambda part: part or ""
        keys = [tuple(map(spell, row)) for row in distinct.drop("len").iter_rows()]
        nothing, rows = (None,) * len(self._lookup.results), []
        for key, compared, count in zip(keys, self._map.compared(keys), distinct["len"], strict=True):
            results: Results | None = self._map.entries.get(compared)
            is_absent, parent = results is None and any(compared), self._lookup.pipeline
            waits = bool(is_absent and parent and self._context.is_pending(parent, key))
            if is_unmapped := is_absent and not waits:
                self._unmapped[key] += count
                results = (self._lookup.default,) * len(nothing) if self._lookup.has_default else None
            rows.append((results is not None, is_unmapped, waits, *(results or nothing)))
        schema = {"answered": pl.Boolean(), "unmapped": pl.Boolean(), "waiting": pl.Boolean()}
        texts = {f"result {at}": pl.String() for at in range(len(nothing))}
        return distinct.hstack(pl.DataFrame(rows, {**schema, **texts}, orient="row"))
