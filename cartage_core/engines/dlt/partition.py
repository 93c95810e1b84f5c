"""The load of one partition: every row names it, and it takes the place of that partition's earlier rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import cached_property
from typing import Any

import dlt
import polars as pl
from dlt.sources import DltResource, DltSource

from cartage_core.contracts.engines import DltLoad, Flow, Keeping
from cartage_core.dlt_support.partitions import COLUMN, PartitionStore, partition_store
from cartage_core.dlt_support.runtime import dlt_failures
from cartage_core.engines.dlt.duckdb_file import turn_at_file
from cartage_core.engines.dlt.tables import DestinationTable, disposition_of, needs_rows
from cartage_core.errors import CartageError
from cartage_core.records import Batch
from cartage_core.sources.dlt.items import route

_OF_A_MERGE = ("primary_key", "merge_key", "unique", "hard_delete", "dedup_sort")


class PartitionTable(DestinationTable):
    """A table of which the run replaces one partition. Its primary key counts only if it is to be merged."""

    def __init__(self, flow: Flow, destination: Any, name: str, origin: DltResource | None, *, merges: bool) -> None:
        super().__init__(flow, destination, name, origin)
        self._merges = merges
        given = super()._own | self._chosen
        self.is_keyed = disposition_of(given) == "merge"
        if obstacle := self._obstacle(given):
            raise _unsupported(name, obstacle)
        if not self.is_keyed:
            self._chosen = _without_keys(self._chosen, ("primary_key", "merge_key"))

    @property
    def hints(self) -> dict[str, Any]:
        """A retry has only the fixed rejects, and adds them."""
        replaces = self._merges and not self._flow.context.retry
        disposition = "merge" if replaces or self.is_keyed else "append"
        return self._own | self._chosen | {"write_disposition": disposition, "merge_key": COLUMN if replaces else ()}

    def resource(self, items: Iterator[Any]) -> DltResource:
        """A nested value stays in its row, as JSON."""
        resource = super().resource(items)
        resource.max_table_nesting = 0
        return resource

    def _as_loaded(self, batch: Batch) -> Batch:
        if route(batch)[1] not in ("", self.table_name):
            raise _unsupported(self.name, "its rows name their own tables")
        key = self._flow.context.partition
        if isinstance(batch.data, list):
            return batch.with_data([row | {COLUMN: key} for row in batch.data])
        return batch.with_data(batch.frame.with_columns(pl.lit(key).alias(COLUMN)))

    @property
    def _own(self) -> dict[str, Any]:
        return super()._own if self.is_keyed else _without_keys(super()._own, _OF_A_MERGE)

    @cached_property
    def _keeping(self) -> Keeping:
        """What a retry adds needs no ledger: the next run replaces it."""
        return "keyed" if self._flow.context.retry else "replace"

    def _obstacle(self, hints: dict[str, Any]) -> str | None:
        if needs_rows(hints) or hints.get("table_format") not in (None, "native"):
            return "it has a merge strategy, a table format, or a hint that is a function"
        if self.is_keyed and (hints.get("merge_key") or not self._merges):
            return "it is to be merged by 'merge_key', or in a destination that cannot merge"
        return None


def _unsupported(name: str, why: str) -> CartageError:
    hint = "Load it without 'partitions', or set 'write_disposition: replace' and a 'table_name'."
    return CartageError(f"a partition of '{name}' cannot be replaced: {why}", hint, code="invalid_option")


def _without_keys(hints: dict[str, Any], keys: Sequence[str]) -> dict[str, Any]:
    """Or dlt would keep one row for each key, and delete that key from the other partitions."""
    kept = {name: hint for name, hint in hints.items() if name not in keys}
    if isinstance(columns := kept.get("columns"), dict):
        kept["columns"] = {name: _without_keys(column, keys) for name, column in columns.items()}
    return kept


class PartitionLoad:
    """What a partition adds to the steps of a load."""

    def __init__(self, flow: Flow, pipeline: dlt.Pipeline, store: PartitionStore) -> None:
        self._flow, self._pipeline, self._store = flow, pipeline, store
        self._tables: list[PartitionTable] = []

    def table(self, name: str, origin: DltResource | None = None) -> DestinationTable:
        self._tables.append(
            PartitionTable(self._flow, self._pipeline.destination, name, origin, merges=self._store.merges)
        )
        return self._tables[-1]

    def take_up(self, source: DltSource) -> None:
        with turn_at_file(self._pipeline), dlt_failures("looking at the destination", "Nothing was loaded."):
            self._store.take_up(source.schema, self._names(source.schema, self._tables))

    @contextmanager
    def replacing(self, report: DltLoad) -> Iterator[None]:
        """Around dlt's load step. Two merges by key could each miss the row that the other is inserting."""
        pipeline, load_ids = self._pipeline, self._pipeline.list_normalized_load_packages()
        filled = self._names(pipeline.default_schema, [table for table in self._tables if table.handed])
        with report.turn() if any(table.is_keyed for table in self._tables) else nullcontext():
            self._store.prepare(filled, report.unfinished_runs())
            yield
            replaced = set() if self._flow.context.retry else self._names(pipeline.default_schema, self._tables)
            self._store.finish(replaced, filled, load_ids)

    @staticmethod
    def _names(schema: dlt.Schema, tables: list[PartitionTable]) -> set[str]:
        return {schema.naming.normalize_tables_path(table.table_name) for table in tables}


@contextmanager
def partition_load(flow: Flow, pipeline: dlt.Pipeline) -> Iterator[PartitionLoad | None]:
    """None unless the run is one of a partition."""
    if flow.context.partition is None:
        yield None
        return
    store = partition_store(pipeline, flow.context.partition, flow.context.run_id)
    with store.configured():
        yield PartitionLoad(flow, pipeline, store)
