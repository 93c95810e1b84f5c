"""One stream of batches as several dlt resources, one for each table."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from dlt.extract import DltResource

from cartage_core.engines.dlt.tables import Table
from cartage_core.errors import FatalRunError, suggest
from cartage_core.records import Batch
from cartage_core.sources.dlt.items import route


def table_resources(read: Iterator[Batch], tables: list[Table]) -> list[DltResource]:
    stream = _Stream(read, [table.name for table in tables])
    return [table.resource(stream.items_of(table)) for table in tables]


class _Stream:
    """The resources take turns at its head. dlt's own fan-out would hold twenty batches, and may reorder them."""

    def __init__(self, read: Iterator[Batch], names: list[str]) -> None:
        self._read, self._names = read, names
        self._head: Batch | None = None

    def items_of(self, table: Table) -> Iterator[Any]:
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
            raise FatalRunError(f"the dlt source no longer has the resource '{name}'", suggest(name, self._names))
        return name

    def _pop(self) -> Batch:
        batch, self._head = self._head, None
        assert batch is not None
        return batch
