"""A plugin's engine, given a source, steps and a destination that all report to the run's flow.

So whatever the engine does, the counts, the rejects and the ledger are the same as with a built-in one.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from cartage_core.contracts.steps import StepResult
from cartage_core.pipelines.run.flow import RunFlow
from cartage_core.records import Batch, Record, to_rows
from cartage_core.results import BatchResult


class _Rows(list[Record]):
    """The list of dicts that an engine expects, which remembers the batch that it shows."""

    def __init__(self, batch: Batch) -> None:
        super().__init__(batch.rows)
        self.batch = batch


class _Proxy:
    """Source, steps and destination in one, since what is written has to be traced to what was read."""

    def __init__(self, flow: RunFlow) -> None:
        self._flow = flow
        self._in_flight: dict[int, tuple[Record, Batch, int]] = {}

    def read(self, state: dict[str, Any]) -> Iterator[list[Record]]:
        for data in self._flow.source.read(state):
            batch = Batch.of(data)
            if batch.faults:
                self._flow.feed(Batch([], batch.origin, [], batch.faults))
            for part in batch.slices(self._flow.context.batch_size):
                yield _Rows(part)

    def apply(self, records: Any) -> StepResult:
        batch = records.batch if isinstance(records, _Rows) else Batch.of(records)
        passed = self._flow.apply(batch)
        self._flow.deliver(batch, StepResult(passed.records.take([]), errors=passed.errors))
        self._in_flight |= {id(row): (row, passed.records, at) for at, row in enumerate(passed.records.rows)}
        return passed

    def preview(self, records: list[Record]) -> Any:
        return self._flow.destination.preview(records)

    def write(self, records: Any) -> BatchResult:
        rows, indexes = to_rows(records), dict[Batch, list[int]]()
        for row in rows:
            if id(row) not in self._in_flight:  # made by the engine itself
                self._in_flight[id(row)] = row, Batch.of([row]), 0
            _, batch, index = self._in_flight.pop(id(row))
            indexes.setdefault(batch, []).append(index)
        for batch, wanted in indexes.items():
            self._flow.deliver(part := batch.with_data(batch.rows).take(wanted), StepResult(part))
        return BatchResult(ok=len(rows))


def drive_plugin(engine: Any, flow: RunFlow) -> None:
    proxy = _Proxy(flow)
    engine.run(flow.context.run_name, proxy, proxy, proxy, flow.state, lambda *_: None)
