"""A source with `children`: several tables that are read as one, each after its parent."""

from __future__ import annotations

import datetime as dt
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from cartage_core.config.project.source import SourceSpec
from cartage_core.config.yaml.blocks import spelling
from cartage_core.contracts.children import Children
from cartage_core.contracts.sources import Source, SourceCapabilities
from cartage_core.errors import CartageError, FatalRunError
from cartage_core.records import Batch, line_of
from cartage_core.state.checkpoint import remember_file
from cartage_core.tables.formats import VALUES


@dataclass(frozen=True)
class _File:
    table: str | None
    name: str  # as the table's own source knows it
    stamp: str


class SourceWithChildren(Source):
    """A source of several tables. It reads all of them or none, since a document may have rows in any.

    Their own sources keep no state. A file goes by its name and sheet, as in `orders.xlsx[Items]`.
    """

    def __init__(self, spec: SourceSpec, sources: Mapping[str | None, Source], incremental: bool) -> None:
        self._spec, self._sources, self._incremental = spec, sources, incremental
        self.capabilities = SourceCapabilities(
            lists_files=all(source.capabilities.lists_files for source in sources.values()),
            local_files=any(source.capabilities.local_files for source in sources.values()),
            rereads=all(source.capabilities.rereads for source in sources.values()),
        )
        if incremental and not self.capabilities.rereads:
            problem, hint = "with 'children', only files can be incremental", "Remove 'incremental'."
            raise CartageError(problem, hint, location=spec.at("incremental"), code="invalid_option")
        for source in sources.values():
            source.check_without_cursors()
        self.expect(())

    def read(self, state: dict[str, Any]) -> Iterator[Batch]:
        if self._is_loaded(state) or self._lacks_files(None):
            return
        for table in filter(self._lacks_files, self._sources):
            problem = f"the child '{table}' has no file, so every document would lack its rows; nothing was sent"
            hint = "Put its file there. One with only a header line says that it has no rows."
            raise FatalRunError(problem, hint, location=self._spec.tables[table].at("path"), code="unreadable_file")
        for table, source in self._sources.items():
            yield from (self._of_table(batch, table) for batch in source.read({}))
        if self._incremental:
            state["files"], state["stamps"] = {}, {}
            for label, (content, stamp) in self.marks().items():
                remember_file(state, label, content, stamp, inherited=False)

    def plan_files(self, state: dict[str, Any]) -> list[tuple[str, bool]]:
        is_read = not self._is_loaded(state)
        return [(label, is_read) for label in self._files]

    def pending(self, state: dict[str, Any]) -> list[tuple[str, str]]:
        return [] if self._is_loaded(state) else [(label, file.stamp) for label, file in self._files.items()]

    def local_files(self) -> list[tuple[Path, str]]:
        return [place for source in self._sources.values() for place in source.local_files()]

    def marks(self) -> Mapping[str, list[str]]:
        marks = {label: self._sources[file.table].marks().get(file.name) for label, file in self._files.items()}
        return {label: mark for label, mark in marks.items() if mark}

    def unread(self, state: dict[str, Any], marks: Mapping[str, list[str]]) -> list[str]:
        known = self._remembered(state) | dict(marks)
        unread = []
        for table, source in self._sources.items():
            own = {name: known[label] for (of, name), label in self._labels.items() if of == table and label in known}
            unread += [self._labels[table, name] for name in source.unread({}, own)]
        return unread

    def changed_at(self, file: str) -> dt.datetime | None:
        found = self._files.get(file)
        return self._sources[found.table].changed_at(found.name) if found else None

    def format_of(self, file: str) -> str | None:
        found = self._files.get(file)
        return self._sources[found.table].format_of(found.name) if found else VALUES.name

    def expect(self, fields: Collection[str]) -> None:
        children = self._spec.children
        wanted = [children_of(self._spec).split(name) for name in fields]
        wanted += [(name, own) for name, child in children.items() for own in child.on]
        wanted += [(child.parent, theirs) for child in children.values() for theirs in child.on.values()]
        for table, source in self._sources.items():
            source.expect({name for of, name in wanted if of == table})

    @cached_property
    def _files(self) -> dict[str, _File]:
        """By their labels. Where two tables read the same rows, the children's names tell them apart."""
        files = [_File(table, *found) for table, source in self._sources.items() for found in source.pending({})]
        sheets = {table: spec.options.get("sheet") for table, spec in self._spec.tables.items()}
        labels = [
            one.name if sheets[one.table] is None else f"{one.name}[{spelling(sheets[one.table])}]" for one in files
        ]
        uses = Counter(labels)
        return {
            f"{label}[{file.table}]" if uses[label] > 1 and file.table else label: file
            for label, file in zip(labels, files, strict=True)
        }

    @cached_property
    def _labels(self) -> dict[tuple[str | None, str], str]:
        return {(file.table, file.name): label for label, file in self._files.items()}

    def _lacks_files(self, table: str | None) -> bool:
        return self._sources[table].capabilities.lists_files and all(of != table for of, _ in self._labels)

    def _remembered(self, state: dict[str, Any]) -> dict[str, list[str]]:
        stamps = state.get("stamps", {})
        return {label: [content, stamps.get(label, "")] for label, content in state.get("files", {}).items()}

    def _is_loaded(self, state: dict[str, Any]) -> bool:
        return self._incremental and self._remembered(state).keys() == self._files.keys() and not self.unread(state, {})

    def _of_table(self, batch: Batch, table: str | None) -> Batch:
        origin = batch.origin
        label = self._labels.get((table, origin.file or ""), origin.file)
        faults = [replace(fault, source=f"{label}:{line_of(fault.source)}") for fault in batch.faults]
        origin = replace(origin, file=label, resource=origin.resource if label or not table else table, table=table)
        return origin.batch(origin.data, origin.lines, faults)


def children_of(spec: SourceSpec) -> Children:
    return Children({name: spec.children[name].parent for name in spec.tables if name})
