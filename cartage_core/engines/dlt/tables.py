"""One stream of batches as dlt resources, one for each table, with the right hints."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import dlt
from dlt.sources import DltResource

from cartage_core.contracts.engines import Flow, Keeping
from cartage_core.dlt_support.arrow import ArrowFitter, own_column_hints
from cartage_core.dlt_support.columns import ColumnNames, LongNumbers
from cartage_core.dlt_support.destinations import can_merge
from cartage_core.dlt_support.resources import own_hints
from cartage_core.engines.dlt.duckdb_file import turn_at_file
from cartage_core.engines.dlt.pipeline import destination_hints
from cartage_core.errors import CartageError, FatalRunError, suggest
from cartage_core.records import Batch
from cartage_core.sources.dlt.items import route
from cartage_core.transforms.builtin.fields import with_names

_KEYS = ("primary_key", "merge_key")
_PARQUET_IS_FASTEST = ("duckdb", "motherduck", "ducklake")


class DestinationTable:
    """The table that one resource's batches are loaded into. `origin` is the user's resource, if they come from dlt."""

    def __init__(self, flow: Flow, destination: Any, name: str, origin: DltResource | None = None) -> None:
        self.name, self._flow, self._origin = name, flow, origin
        self._destination = destination
        self._chosen = destination_hints(flow)
        self._described = False
        self._long_numbers = LongNumbers(flow.context.caution)

    @property
    def hints(self) -> dict[str, Any]:
        """The resource's own, overlaid with the destination's."""
        hints = self._own | self._chosen
        return _for_retry(hints) if self._flow.context.retry else hints

    @property
    def _own(self) -> dict[str, Any]:
        return own_hints(self._origin) if self._origin else {}

    def resource(self, items: Iterator[Any]) -> DltResource:
        """The hints that name fields wait for the first batch, which shows what the steps make of the fields."""
        resource = dlt.resource(items, name=self.name)
        resource.max_table_nesting = (self._origin and self._origin.max_table_nesting) or 0
        hints = {name: hint for name, hint in self.hints.items() if name not in ("columns", *_KEYS)}
        return resource.apply_hints(**{"file_format": _file_format(self._destination), **hints})

    def items(self, read: Batch) -> Any:
        """What dlt must load of a batch, or None."""
        assert self._flow.dlt_load is not None
        batch = self._flow.dlt_load.select(read, self._flow.apply(read), keeping=self._keeping, key=self._key)
        if not batch:
            return None
        resource, table_name = dlt.current.source().resources[self.name], route(read)[1]
        if self._origin is None:  # a dlt source has dlt's own names, with steps as without
            batch = with_names(batch, self._names.changed(batch.fields))
            self._chosen = self._chosen | self._names.hints()
        if not self._described:
            self._describe(resource, read, batch)
        table = resource.compute_table_schema(batch[0]) | ({"name": table_name} if table_name else {})
        fitter = ArrowFitter(self._long_numbers.kept(batch, table), table, self._flow.context.caution)
        items = fitter.rows() if _needs_rows(self.hints) else fitter.items()
        return dlt.mark.with_table_name(items, table_name) if table_name else items

    @cached_property
    def _names(self) -> ColumnNames:
        return ColumnNames(self._chosen.get("table_name", self.name), self._chosen, turn_at_file)

    def _describe(self, resource: DltResource, read: Batch, batch: Batch) -> None:
        """A resource's hint is void for a field that the steps removed or gave another type."""
        before, after = (read.frame.schema, batch.frame.schema) if self._origin else ({}, {})
        hints, own = self.hints, self._own.get("columns")
        if isinstance(own, dict):
            own = {name: column for name, column in own.items() if before.get(name) == after.get(name)}
        resource.apply_hints(columns=own)
        for name in _KEYS:
            key = [hints[name]] if isinstance(hints.get(name), str) else hints.get(name)
            lost = isinstance(key, list | tuple) and any(field in before and field not in after for field in key)
            if key and (not lost or name in self._chosen or _disposition(hints) == "merge"):
                resource.apply_hints(**{name: hints[name]})
        resource.apply_hints(columns=self._chosen.get("columns"))
        if not _needs_rows(hints):
            resource.apply_hints(columns=own_column_hints())
        self._described = True

    @cached_property
    def _keeping(self) -> Keeping:
        return "append" if self._appends else keeping_of(self.hints)

    @cached_property
    def _key(self) -> tuple[str, ...]:
        key = self.hints.get("primary_key")
        return (key,) if isinstance(key, str) else tuple(key) if isinstance(key, list | tuple) else ()

    @cached_property
    def _appends(self) -> bool:
        """dlt appends in a merge that has no key, or that the destination cannot do."""
        hints = self.hints
        if _disposition(hints) != "merge":
            return bool(_disposition(hints) != "replace")
        merges = can_merge(self.name, hints.get("table_format"))
        if merges and (_needs_rows(hints) or any(map(hints.get, _KEYS))):
            return False
        if not (merges and any(map(_has_key_column, (self._own, self._chosen)))):
            reason = "has no 'primary_key' or 'merge_key'" if merges else "is in a destination that cannot merge"
            self._flow.context.caution(f"'{self.name}' is to be merged but {reason}, so its rows are appended")
        return True


def keeping_of(hints: Mapping[str, Any]) -> Keeping:
    """As far as the hints tell. Only dlt knows whether it can really merge."""
    kinds: dict[str, Keeping] = {"replace": "replace", "merge": "keyed"}
    return kinds.get(_disposition(hints), "append")


def _for_retry(hints: dict[str, Any]) -> dict[str, Any]:
    """A retry has only the fixed rejects, so it must remove nothing that the run loaded."""
    if _disposition(hints) == "merge" and (hints.get("merge_key") or _strategy(hints) == "scd2"):
        problem = "a retry would remove this table's other rows, because it merges by 'merge_key' or as scd2"
        raise CartageError(problem, "Fix the rows in the source and run again: a merge loads no row twice.")
    return hints | {"write_disposition": "append"} if _disposition(hints) == "replace" else hints


def _has_key_column(hints: dict[str, Any]) -> bool:
    columns = hints.get("columns")
    return isinstance(columns, dict) and any(column.get(key) for column in columns.values() for key in _KEYS)


def _strategy(hints: dict[str, Any]) -> Any:
    disposition = hints.get("write_disposition")
    return disposition.get("strategy") if isinstance(disposition, dict) else None


def _disposition(hints: Mapping[str, Any]) -> Any:
    disposition = hints.get("write_disposition")
    return disposition.get("disposition") if isinstance(disposition, dict) else disposition


def _needs_rows(hints: dict[str, Any]) -> bool:
    """dlt computes these from dicts only: hints that are functions of a row, and ids that are hashes of one."""
    return _strategy(hints) not in (None, "delete-insert") or any(map(callable, hints.values()))


def _file_format(destination: Any) -> str:
    """Left to itself, dlt would load Arrow in another format than dicts: as CSV, PostgreSQL takes "" for null."""
    kind = destination.destination_type.rpartition(".")[2]
    return "parquet" if kind in _PARQUET_IS_FASTEST else "preferred"


def table_resources(read: Iterator[Batch], tables: list[DestinationTable]) -> list[DltResource]:
    stream = _Stream(read, [table.name for table in tables])
    return [table.resource(stream.items_of(table)) for table in tables]


class _Stream:
    """The resources take turns at its head. dlt's own fan-out would hold twenty batches, and may reorder them."""

    def __init__(self, read: Iterator[Batch], names: list[str]) -> None:
        self._read, self._names = read, names
        self._head: Batch | None = None

    def items_of(self, table: DestinationTable) -> Iterator[Any]:
        while (owner := self._owner()) is not None:
            if owner != table.name:
                yield None  # dlt goes on to the next resource
            elif (items := table.items(self._pop())) is not None:
                yield items

    def _owner(self) -> str | None:
        if self._head is None:
            self._head = next(self._read, None)
        if self._head is None:
            return None
        name = route(self._head)[0] or self._names[0]
        if name not in self._names:
            problem = f"the dlt source no longer has the resource '{name}'"
            raise FatalRunError(problem, suggest(name, self._names), code="dlt_failed")
        return name

    def _pop(self) -> Batch:
        batch, self._head = self._head, None
        assert batch is not None
        return batch
