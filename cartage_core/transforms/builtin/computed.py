"""`where` and `derive`: the steps that compute an SQL expression for each record."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from decimal import Decimal

import polars as pl

from cartage_core.config.project.steps import StepSpec
from cartage_core.contracts.steps import Step, StepContext, StepResult
from cartage_core.errors import Collector, located
from cartage_core.records import Batch
from cartage_core.transforms.builtin.fields import Fields, matching, rejecting, text_of, with_cells
from cartage_core.transforms.expressions.expression import Expression
from cartage_core.transforms.expressions.values import EXACT

Problems = dict[int, tuple[str, str]]


class _Formula:
    """An expression at its place in a step, which finds its fields in a batch and words its rejects."""

    def __init__(self, text: str, label: str, spec: StepSpec, context: StepContext, *path: Hashable) -> None:
        self._label, self._path, self._fields = label, path, Fields(spec, context)
        self.location = spec.at(spec.kind, *path)
        with located(self.location):
            self._expression = Expression(text, is_condition=spec.kind == "where")

    def compute(self, batch: Batch) -> tuple[pl.Series, dict[int, str]]:
        found = self._fields.find(batch, self._expression.fields, *self._path)
        with located(self.location):
            return self._expression.compute({name: _cells(batch, field) for name, field in found.items()}, len(batch))

    def problems(self, batch: Batch, reasons: dict[int, str]) -> Iterator[tuple[int, tuple[str, str]]]:
        if not reasons:
            return
        failed, names = batch.take(list(reasons)), self._expression.fields
        texts = [text_of(failed, field).to_list() for field in self._fields.find(batch, names, *self._path).values()]
        for (at, reason), *cells in zip(reasons.items(), *texts, strict=True):
            cause = f"{self._label}: {reason}"
            yield at, (f"{cause} ({self._fields.quote(names, cells)})" if names else cause, cause)


class Where(Step):
    """The `where` step. A record for which the condition is null is a reject, where SQL would drop it unseen."""

    def __init__(self, spec: StepSpec, context: StepContext) -> None:
        self._formula = _Formula(spec.where or "", "'where' cannot decide", spec, context)

    def apply(self, batch: Batch) -> StepResult:
        holds, failures = self._formula.compute(batch)
        reasons = dict.fromkeys(holds.is_null().arg_true(), "the condition is null") | failures
        errors = [
            batch.reject(at, "transform", "expression_failed", message, cause=cause)
            for at, (message, cause) in self._formula.problems(batch, reasons)
        ]
        kept = batch if holds.sum() == len(batch) else batch.take(holds.arg_true().to_list())
        return StepResult(kept, filtered=len(batch) - len(kept) - len(errors), errors=errors)


class Derive(Step):
    """The `derive` step. Fields are made in the order given, so each may use those before it."""

    def __init__(self, spec: StepSpec, context: StepContext) -> None:
        self._formulas: dict[str, _Formula] = {}
        self._decimals: dict[str, int] = {}
        found = Collector()
        for name, text in (spec.derive or {}).items():
            with found.attempt():
                self._formulas[name] = _Formula(text, f"'{name}' cannot be derived", spec, context, name)
        found.raise_any()

    def apply(self, batch: Batch) -> StepResult:
        after, problems = batch, Problems()
        for name, formula in self._formulas.items():
            cells, failures = formula.compute(after)
            problems = dict(formula.problems(after, failures)) | problems
            target = matching(name, after.fields, formula.location) or name
            after = with_cells(after, [self._as_written(name, cells).alias(target)], adds_nulls=True)
        return rejecting(batch, after, "expression_failed", problems)

    def _as_written(self, name: str, cells: pl.Series) -> pl.Series:
        """As after a `schema` step, numbers have as many decimals as the longest so far has needed."""
        if cells.dtype != EXACT:
            return cells.cast(pl.String) if cells.dtype == pl.Null else cells
        decimals = self._decimals.get(name, 0)
        while (cells.round(decimals) != cells).any():
            decimals += 1
        self._decimals[name] = decimals
        return cells.cast(pl.Decimal(38, decimals))


def _cells(batch: Batch, field: str) -> pl.Series:
    """A field as text, numbers, dates or truths. It has no type if nothing in the batch tells which."""
    if batch.is_columnar:
        cells = batch.frame.get_column(field, default=pl.repeat(None, len(batch), eager=True))
    else:
        values = [row.get(field) for row in batch]
        kinds = set(map(type, values)) - {type(None)}
        if not kinds:
            return pl.Series(values)
        if kinds <= {int, float, Decimal} and kinds != {int}:
            texts = text_of(batch, field)
            exact = texts.cast(EXACT, strict=False)
            return exact if exact.null_count() == texts.null_count() else texts.cast(pl.Float64, strict=False)
        cells = Batch.of([{field: value} for value in values]).frame[field]
    is_known = cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null, pl.Date, pl.Datetime, pl.Time)
    return cells if is_known else text_of(batch, field)
