"""Fixes that a run lays over the source's rows: the sheets in `corrections`, and what retries have sent.

A corrected row keeps the identity that it has as read. So the ledger knows it with or without its correction.
"""

from __future__ import annotations

import glob
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from cartage_core.config.project.pipeline import Pipeline, Route
from cartage_core.contracts.context import RunContext
from cartage_core.contracts.sources import Source
from cartage_core.errors import located
from cartage_core.ledger.cells import from_cells, to_cells
from cartage_core.ledger.lineage import Tracer
from cartage_core.ledger.unloaded import KeptFix, id_among, identical_rows
from cartage_core.pipelines.environment import Environment
from cartage_core.pipelines.sheets import Fix, read_fixes
from cartage_core.records import SOURCE, Batch, Record, line_of
from cartage_core.state.hashing import row_digest
from cartage_core.validation.stats import file_hash

_GAP = 3
"""Identical rows are numbered. A sheet may have lost this many of them in a row, less one."""
_LISTED = 20


def read_corrections(
    environment: Environment, pipeline: Pipeline, route: Route, context: RunContext | None = None
) -> dict[str, Fix]:
    """By reject id. A later sheet overrules an earlier one."""
    found: dict[str, Fix] = {}
    root = environment.project.root
    for at, pattern in enumerate(pipeline.corrections):
        with located(pipeline.at("corrections", at)):
            pattern = environment.references.resolve(pattern)
            names = sorted(glob.glob(pattern, root_dir=root)) if "*" in pattern else [pattern]  # noqa: PTH207
            for path in (root / name for name in names if not (root / name).name.startswith("~$")):
                sheets = read_fixes(path, all_sheets=bool(pipeline.source.children))
                found |= sheets.get(None, {}) | sheets.get(route.label, {})
                if context:
                    context.has_read("corrections", environment.project.relative(path), file_hash([path]))
    return found


def corrected(row: Record, cells: Mapping[str, str]) -> Record:
    """A column that the sheet lacks keeps its value. One that only other rows have is not added empty."""
    own, types = to_cells(row)
    changed = {name: text for name, text in cells.items() if text != own.get(name, "")}
    return row | from_cells(changed, types)


def is_surplus(name: str) -> bool:
    """Whether it names a cell of a line that has more cells than the header."""
    return name.startswith("_extra")


@dataclass(frozen=True)
class _Match:
    cells: Mapping[str, str]
    take: Callable[[], object]


class Corrections:
    """The fixes of one run. `tracers` make the hashes behind a sheet's ids: this environment's first, then others'."""

    def __init__(
        self,
        sheet: Mapping[str, Fix],
        kept: Collection[KeptFix],
        tracers: Sequence[Tracer],
        files: Callable[[], Collection[str]],
    ) -> None:
        self._sheet, self._tracers, self._files = sheet, tracers, files
        self._unused = dict(sheet)
        self._sheet_files = {fix.file for fix in sheet.values()}
        self.refixed: set[str] = set()  # the hashes of the rows that have got a retry's fix again
        self._last = Counter[str]()
        self._kept = defaultdict[str, list[KeptFix]](list)
        for fix in kept:
            self._kept[fix["row"]].append(fix)

    def __bool__(self) -> bool:
        return bool(self._sheet or self._kept)

    def apply(self, batch: Batch) -> Batch:
        """Before the first step."""
        origin, fixed = batch.origin, {}
        for index, position in enumerate(batch.positions if self else ()):
            if position is not None and (matches := self._matches(origin.rows[position], origin.file or "")):
                fixed[index] = corrected(origin.rows[position], matches[0].cells)
                for match in matches:
                    match.take()
        if not fixed:
            return batch
        rows = list(batch.rows)
        for index, row in fixed.items():
            label = {SOURCE: source} if (source := batch.source(index)) else {}
            rows[index] = {name: value for name, value in row.items() if value or not is_surplus(name)} | label
        return replace(batch.with_data(rows), faults=batch.faults)

    def with_mended_lines(self, batch: Batch) -> Batch:
        """A line with too many or too few cells becomes a row, if a fix has put them under the right columns."""
        origin, mended, faults = batch.origin, [], []
        for fault in batch.faults:
            matches = self._matches(fault.original, origin.file or "") if fault.original else []
            row = corrected(fault.original or {}, matches[0].cells) if matches else fault.original
            if row != fault.original and not any(value for name, value in (row or {}).items() if is_surplus(name)):
                mended.append((line_of(fault.source), fault.original))
            else:
                faults.append(fault)
        if not mended:
            return batch
        numbered = sorted([*zip(origin.lines or (), origin.rows, strict=True), *mended], key=lambda both: both[0])
        return origin.batch([row for _, row in numbered], [line for line, _ in numbered], faults)

    def unmatched(self, was_read: Callable[[str], bool]) -> Iterator[str]:
        """A warning for each correction whose row would have come by, and did not."""
        left = [(name, fix) for name, fix in self._unused.items() if was_read(fix.file)]
        for name, fix in left[:_LISTED]:
            yield f"{fix.place}: the correction {name}, made for {fix.source or 'a record'}, matches no row"
        if len(left) > _LISTED:
            yield f"{len(left) - _LISTED:,} more corrections match no row"

    def _matches(self, row: Record, file: str) -> list[_Match]:
        """What a retry has sent comes first, as that is what the destination has."""
        hashed, found = row_digest(row), []
        same = self._kept.get(self._tracers[0].seal(hashed), [])
        if kept := next((fix for fix in same if fix.get("file", file) == file), None):
            found.append(_Match(kept["cells"], partial(self._take_kept, kept)))
        if self._unused and (match := self._in_the_sheet(hashed, file)):
            found.append(match)
        return found

    def _in_the_sheet(self, hashed: str, file: str) -> _Match | None:
        """An id was made from the name of the row's file. An export may have another name by now."""
        for name in (name for name in self._sheet_files if name == file or name not in self._files()):
            for same in (identical_rows(name, tracer.seal(hashed), None) for tracer in self._tracers):
                for number in range(self._last[same] + 1, self._last[same] + _GAP + 1):
                    if fix := self._unused.get(found := id_among(same, number)):
                        return _Match(fix.cells, partial(self._take, found, same, number))
        return None

    def _take_kept(self, fix: KeptFix) -> None:
        self._kept[fix["row"]].remove(fix)
        self.refixed.add(fix["row"])

    def _take(self, found: str, same: str, number: int) -> None:
        del self._unused[found]
        self._last[same] = number


class MendedSource(Source):
    """A source of files, as the engine reads it where there are corrections."""

    def __init__(self, source: Source, corrections: Corrections) -> None:
        self.capabilities = source.capabilities
        self._source, self._corrections = source, corrections

    def read(self, state: dict[str, Any]) -> Iterator[Batch]:
        return map(self._corrections.with_mended_lines, self._source.read(state))


def mended(source: Source, corrections: Corrections) -> Source:
    return MendedSource(source, corrections) if corrections and source.capabilities.rereads else source
