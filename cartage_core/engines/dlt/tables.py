"""One stream of batches as dlt resources, one for each table, with the right hints."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, Literal

import dlt
from dlt.sources import DltResource

from cartage_core.contracts.engines import Flow, Keeping
from cartage_core.dlt_support.arrow import ArrowFitter
from cartage_core.dlt_support.columns import ColumnNames, LongNumbers
from cartage_core.dlt_support.destinations import can_merge
from cartage_core.dlt_support.own_columns import own_column_hints
from cartage_core.dlt_support.resources import own_hints
from cartage_core.engines.dlt.duckdb_file import turn_at_file
from cartage_core.engines.dlt.pipeline import destination_hints
from cartage_core.engines.dlt.row_groups import in_row_groups
from cartage_core.errors import CartageError, DecisionNeeded, FatalRunError, suggest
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
        self.read = self.handed = 0  # rows from the source, and rows to dlt

    @property
    def hints(self) -> dict[str, Any]:
        """The resource's own, overlaid with the destination's."""
        return self._declared | {"write_disposition": "replace"} if self.is_replaced_once else self._declared

    @property
    def table_name(self) -> str:
        return str(self.hints.get("table_name", self.name))

    @property
    def is_replaced_by_nothing(self) -> bool:
        """After extracting. Files must have had rows, and a resource of the user's might have named other tables."""
        hints = self._declared
        if self.handed or disposition_of(hints) != "replace" or hints.get("table_format"):
            return False
        if self._origin is None:
            return self.read > 0
        return self._flow.source.capabilities.arrow_resources or "table_name" in self._chosen

    @property
    def is_replaced_once(self) -> bool:
        return self._flow.context.replace and self.appends

    @property
    def _declared(self) -> dict[str, Any]:
        hints = self._own | self._chosen
        return _for_retry(hints) if self._flow.context.retry else hints

    @property
    def _own(self) -> dict[str, Any]:
        return own_hints(self._origin) if self._origin else {}

    def resource(self, items: Iterator[Any]) -> DltResource:
        """The hints that name fields wait for the first batch, which shows what the steps make of the fields."""
        written_as = file_format(self._destination)
        resource = dlt.resource(in_row_groups(items) if written_as == "parquet" else items, name=self.name)
        resource.max_table_nesting = (self._origin and self._origin.max_table_nesting) or 0
        hints = {name: hint for name, hint in self.hints.items() if name not in ("columns", *_KEYS)}
        return resource.apply_hints(**{"file_format": written_as, **hints})

    def items(self, read: Batch) -> Any:
        """What dlt must load of a batch, or None."""
        assert self._flow.dlt_load is not None
        batch = self._flow.dlt_load.select(read, self._flow.apply(read), keeping=self._keeping, key=self._key)
        self.read, self.handed = self.read + len(read), self.handed + len(batch)
        if not batch:
            return None
        resource, table_name = dlt.current.source().resources[self.name], route(read)[1]
        if self._origin is None:  # a dlt source has dlt's own names, with steps as without
            batch = with_names(batch, self._names.changed(batch.fields))
            self._chosen = self._chosen | self._names.hints()
        batch = self._as_loaded(batch)
        if not self._described:
            self._describe(resource, read, batch)
        table = resource.compute_table_schema(batch[0]) | ({"name": table_name} if table_name else {})
        kept, is_text = self._long_numbers.kept(batch, table), self._flow.source.capabilities.arrow_resources
        fitter = ArrowFitter(kept, table, self._flow.context.caution, json_is_text=is_text)
        items = fitter.rows() if needs_rows(self.hints) else fitter.items()
        return dlt.mark.with_table_name(items, table_name) if table_name else items

    def pass_through(self, keeping: Keeping, rows: int) -> None:
        """Count rows that go from the user's resource to dlt untouched."""
        assert self._flow.dlt_load is not None
        self.read, self.handed = self.read + rows, self.handed + rows
        self._flow.dlt_load.pass_through(self.name, keeping, rows)

    def check_replaced(self) -> None:
        """dlt empties a table only if it has rows for it. Rejects that are mended later would join the old rows."""
        if not self.is_replaced_once or self.handed:
            return
        if self.read:
            problem = f"--replace cannot replace '{self.name}', since none of its {self.read:,} rows passed the steps"
            raise DecisionNeeded(problem, "Nothing was loaded. --dry-run shows why; mend that, and run it again.")
        self._flow.context.caution(f"the source has no rows for '{self.name}', so that table was not replaced")

    def check_merged(self) -> None:
        """After extracting, since a resource may name its key only with its first rows."""
        if self.handed and disposition_of(self._declared) == "merge" and self.appends:
            reason = (
                "has no 'primary_key' or 'merge_key'" if self._can_merge else "is in a destination that cannot merge"
            )
            self._flow.context.caution(f"'{self.name}' is to be merged but {reason}, so its rows are appended")

    def _as_loaded(self, batch: Batch) -> Batch:
        """With any columns that the load adds."""
        return batch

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
            if key and (not lost or name in self._chosen or disposition_of(hints) == "merge"):
                resource.apply_hints(**{name: hints[name]})
        resource.apply_hints(columns=self._chosen.get("columns"))
        if not needs_rows(hints):
            resource.apply_hints(columns=own_column_hints())
        self._described = True

    @cached_property
    def _keeping(self) -> Keeping:
        """A key that is only a column's hint may be void after the steps, so the ledger does not count on it."""
        if disposition_of(self._declared) != "merge" or (self._can_merge and self._has_key):
            return keeping_of(self._declared)
        return "append"

    @cached_property
    def _key(self) -> tuple[str, ...]:
        key = self.hints.get("primary_key")
        return (key,) if isinstance(key, str) else tuple(key) if isinstance(key, list | tuple) else ()

    @cached_property
    def appends(self) -> bool:
        """As it is declared. dlt also appends in a merge that has no key, or that the destination cannot do."""
        hints = self._declared
        if disposition_of(hints) != "merge":
            return bool(disposition_of(hints) != "replace")
        return not self._can_merge or not (self._has_key or any(map(_has_key_column, (self._own, self._chosen))))

    @property
    def _can_merge(self) -> bool:
        return can_merge(self.name, self._declared.get("table_format"), self._destination)

    @property
    def _has_key(self) -> bool:
        return needs_rows(self._declared) or any(map(self._declared.get, _KEYS))


def keeping_of(hints: Mapping[str, Any]) -> Keeping:
    """As far as the hints tell. Only dlt knows whether it can really merge."""
    kinds: dict[str, Keeping] = {"replace": "replace", "merge": "keyed"}
    return kinds.get(disposition_of(hints), "append")


def _for_retry(hints: dict[str, Any]) -> dict[str, Any]:
    """A retry has only the fixed rejects, so it must remove nothing that the run loaded."""
    if disposition_of(hints) == "merge" and (hints.get("merge_key") or _strategy(hints) == "scd2"):
        problem = "a retry would remove this table's other rows, because it merges by 'merge_key' or as scd2"
        raise CartageError(problem, "Fix the rows in the source and run again: a merge loads no row twice.")
    return hints | {"write_disposition": "append"} if disposition_of(hints) == "replace" else hints


def _has_key_column(hints: dict[str, Any]) -> bool:
    columns = hints.get("columns")
    return isinstance(columns, dict) and any(column.get(key) for column in columns.values() for key in _KEYS)


def _strategy(hints: dict[str, Any]) -> Any:
    disposition = hints.get("write_disposition")
    return disposition.get("strategy") if isinstance(disposition, dict) else None


def disposition_of(hints: Mapping[str, Any]) -> Any:
    disposition = hints.get("write_disposition")
    return disposition.get("disposition") if isinstance(disposition, dict) else disposition


def needs_rows(hints: dict[str, Any]) -> bool:
    """dlt computes these from dicts only: hints that are functions of a row, and ids that are hashes of one."""
    return _strategy(hints) not in (None, "delete-insert") or any(map(callable, hints.values()))


def file_format(destination: Any) -> Literal["parquet", "preferred"]:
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
