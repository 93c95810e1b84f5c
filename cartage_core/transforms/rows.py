"""The steps that call the user's Python on dicts: `map`, `filter` and `batch`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from cartage_core.config.project.steps import StepSpec
from cartage_core.config.project.user_code import check_call, load_function
from cartage_core.config.yaml.blocks import plain
from cartage_core.contracts.steps import Step, StepContext, StepResult
from cartage_core.records import SOURCE, Batch, Record
from cartage_core.results import Reject
from cartage_core.transforms.exceptions import described


class _FunctionStep(Step):
    def __init__(self, spec: StepSpec, context: StepContext) -> None:
        self._ref: str = getattr(spec, spec.kind)
        self._context = context
        function, keywords = load_function(self._ref), plain(spec.with_)
        check_call(function, self._ref, 1, keywords)
        self._call: Callable[[Any], Any] = partial(function, **keywords) if keywords else function

    def _failed(self, batch: Batch, indexes: Iterable[int], error: Exception) -> list[Reject]:
        message, cause = described(error, self._ref, self._context), f"{self._ref}: {type(error).__name__}"
        return [batch.reject(index, "transform", "step_error", message, cause=cause) for index in indexes]


class MapStep(_FunctionStep):
    """The `map` step: a function from a record to a record."""

    def apply(self, batch: Batch) -> StepResult:
        call, rows, kept, errors = self._call, list[Record](), list[int | None](), list[Reject]()
        for index, (row, position) in enumerate(zip(batch.rows, batch.positions, strict=True)):
            source = row.get(SOURCE)
            try:
                changed = call(row)
            except Exception as error:
                errors += self._failed(batch, [index], error)
                continue
            if not isinstance(changed, dict):
                cause = f"{self._ref}: a map step must return a dict"
                problem = f"{cause}, not {type(changed).__name__}"
                errors.append(batch.reject(index, "transform", "not_a_record", problem, cause=cause))
                continue
            if source is not None and SOURCE not in changed:
                changed[SOURCE] = source
            rows.append(changed)
            kept.append(position)
        return StepResult(batch.with_data(rows, kept if errors else None), errors=errors)


class FilterStep(_FunctionStep):
    """The `filter` step: a function that says which records are kept."""

    def apply(self, batch: Batch) -> StepResult:
        call, rows, kept, errors = self._call, list[Record](), list[int | None](), list[Reject]()
        for index, (row, position) in enumerate(zip(batch.rows, batch.positions, strict=True)):
            try:
                if call(row):
                    rows.append(row)
                    kept.append(position)
            except Exception as error:
                errors += self._failed(batch, [index], error)
        return StepResult(batch.with_data(rows, kept), len(batch) - len(rows) - len(errors), errors)


class BatchStep(_FunctionStep):
    """The `batch` step: a function from a list of records to another."""

    def apply(self, batch: Batch) -> StepResult:
        result = StepResult(batch)
        rows, positions = list[Record](), list[int | None]()
        for window in self._windows(batch):
            given = [batch.rows[index] for index in window]
            by_identity = {id(row): batch.positions[index] for index, row in zip(window, given, strict=True)}
            by_source = {row.get(SOURCE): by_identity[id(row)] for row in given if row.get(SOURCE)}
            try:
                returned = _records(self._call(given.copy()))
            except Exception as error:
                result.errors += self._failed(batch, window, error)
                continue
            rows += returned
            positions += [by_identity.get(id(row), by_source.get(row.get(SOURCE))) for row in returned]
            result.filtered += max(len(given) - len(returned), 0)
            result.added += max(len(returned) - len(given), 0)
        result.records = batch.with_data(rows, positions)
        return result

    def _windows(self, batch: Batch) -> Iterator[range]:
        """What is left of each `batch_size` rows of the source."""
        start, current = 0, 0
        for index, position in enumerate(batch.positions):
            if position is not None:
                window = position // self._context.batch_size
            else:
                window = current + 1 if index - start >= self._context.batch_size else current
            if window != current and index > start:
                yield range(start, index)
                start = index
            current = window
        if start < len(batch):
            yield range(start, len(batch))


def _records(returned: Any) -> list[Record]:
    records: list[Any] = [None] if returned is None else list(returned)  # a function that forgot its `return`
    for record in records:
        if not isinstance(record, dict):
            raise TypeError(f"a batch step must return dicts, not {type(record).__name__}")
    return records


ROW_STEPS: dict[str, type[MapStep | FilterStep | BatchStep]] = {
    "map": MapStep,
    "filter": FilterStep,
    "batch": BatchStep,
}
