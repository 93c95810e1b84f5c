"""Fixes that a run lays over the source's rows: the sheets in `corrections`, and what retries have sent.

A corrected row keeps the identity that it has as read. So the ledger knows it with or without its correction.
"""

from __future__ import annotations

import glob
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from cartage_core.config.project.pipeline import Pipeline, Route
from cartage_core.contracts.context import RunContext
from cartage_core.contracts.sources import Source
from cartage_core.errors import CartageError, located
from cartage_core.ledger.cells import from_cells, to_cells
from cartage_core.ledger.ledger import Ledger
from cartage_core.ledger.lineage import Tracer
from cartage_core.ledger.unloaded import KeptFix, UnloadedRow, id_among, identical_rows
from cartage_core.pipelines.environment import Environment
from cartage_core.pipelines.sheets import ROW, Fix, read_fixes
from cartage_core.records import SOURCE, Batch, Record, file_of, line_of
from cartage_core.state.checkpoint import inherited_files
from cartage_core.state.hashing import digest, row_digest
from cartage_core.validation.stats import file_hash

_GAP = 3
"""Identical rows are numbered. A sheet may have lost this many of them in a row, less one."""
_LISTED = 20


def read_corrections(
    environment: Environment, pipeline: Pipeline, route: Route, context: RunContext | None = None
) -> dict[str, Fix]:
    """By reject id, in the order of the sheets. A later sheet overrules an earlier one."""
    pipeline, environment = pipeline.of(route), environment.with_values(route.values)
    found: dict[str, Fix] = {}
    for at, pattern in enumerate(pipeline.corrections):
        with located(pipeline.at("corrections", at)):
            for path in sheets_of(environment, pattern):
                sheets = read_fixes(path, all_sheets=bool(pipeline.source.children))
                later = sheets.get(None, {}) | sheets.get(route.label, {})
                found = {name: fix for name, fix in found.items() if name not in later} | later
                if context:
                    context.has_read("corrections", environment.project.relative(path), file_hash([path]))
    return found


def sheets_of(environment: Environment, pattern: str) -> list[Path]:
    """The files of one entry of `corrections`, with `round2` before `round10`."""
    root, pattern = environment.project.root, environment.references.resolve(pattern)
    if "*" not in pattern:
        if not (path := root / pattern).is_file():
            like = Path(pattern).with_stem(f"{path.stem}*")
            hint = f"Restore it. Until there is a sheet, write a pattern such as '{like}'."
            raise CartageError(f"{path} does not exist", hint)
        return [path]
    names = glob.glob(pattern, root_dir=root)  # noqa: PTH207
    names.sort(key=lambda name: (re.sub(r"\d+", lambda digits: digits[0].zfill(20), name), name))
    return [root / name for name in names if not Path(name).name.startswith("~$")]


def files_by_hash(sheet: Mapping[str, Fix]) -> dict[str, str]:
    """The file that each correction was made for."""
    return {digest([name, fix.cells]): fix.file for name, fix in sheet.items()}


def files_corrected_anew(sheet: Mapping[str, Fix], checkpoint: dict[str, Any], source: Source) -> set[str]:
    """The loaded files with a new, changed or removed correction. One for a name that is gone fits any file."""
    changed = {file for _, file in files_by_hash(sheet).items() ^ checkpoint.get("corrected_by", {}).items()}
    loaded: set[str] = checkpoint.get("files", {}).keys() - inherited_files(checkpoint)
    if not changed or not loaded:
        return set()
    return loaded & (changed if changed <= source.file_names else source.file_names)


def correction_of(sheet: Mapping[str, Fix], *ids: str | None) -> Fix | None:
    """Of a reject, by its own id and that of the correction that it got, perhaps under another file's name."""
    return next((sheet[one] for one in ids if one and one in sheet), None)


def with_fix(fix: Fix | None, cells: dict[str, str]) -> dict[str, str]:
    """A column that the sheet lacks keeps its value. One that only other rows have is not added empty."""
    return cells | {name: text for name, text in fix.cells.items() if text or name in cells} if fix else cells


def cells_so_far(reject: UnloadedRow, sheet: Mapping[str, Fix], kept: Mapping[str, KeptFix]) -> dict[str, str]:
    """Of an open reject, with the fix that a run would lay over it."""
    correction, fix = correction_of(sheet, reject.id, reject.correction), kept.get(reject.id)
    if fix and not (correction and _overrules(correction.cells, fix)):
        return (reject.cells or {}) | fix["cells"]
    return with_fix(correction, reject.cells or {})


def _overrules(correction: Mapping[str, str], fix: KeptFix) -> bool:
    """Whether the row's correction has become another since its retry."""
    return digest(correction) != fix.get("correction")


def corrected(row: Record, cells: Mapping[str, str]) -> Record:
    """As `with_fix`, for a row whose values have types."""
    own, types = to_cells(row)
    changed = {name: text for name, text in cells.items() if text != own.get(name, "")}
    return row | from_cells(changed, types)


def outdated_fixes(ledger: Ledger, tracer: Tracer) -> Iterator[str]:
    """Without a key: a warning for each row that was loaded with another fix than it has now."""
    fixes, sources = defaultdict[tuple[str, str], set[str]](set), {}
    for (source, row), (_, fixed) in tracer.corrected.items():
        fixes[file_of(source), row].add(tracer.row(fixed))
        sources[file_of(source), row] = source
    outdated = [sources[place] for place, now in fixes.items() if not ledger.loaded_fixes(*place) <= now]
    for source in outdated[:_LISTED]:
        yield f"{source or 'a record'} is loaded, and its fix has changed since; without a key it is not sent again"
    if len(outdated) > _LISTED:
        yield f"{len(outdated) - _LISTED:,} more rows are loaded with a fix that has changed since"


def is_surplus(name: str) -> bool:
    """Whether it names a cell of a line that has more cells than the header."""
    return name.startswith("_extra")


@dataclass(frozen=True)
class _Match:
    cells: Mapping[str, str]
    take: Callable[[], object]
    id: str | None = None  # in the sheets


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
        self.applied: dict[str | None, str] = {}  # the id of the correction that each `_source` has got
        self._places = {name: at for at, name in enumerate(sheet)}
        self._by_row = defaultdict[str, list[str]](list)
        for name in (name for name, fix in sheet.items() if fix.row):
            self._by_row[sheet[name].row.removeprefix("h")].append(name)
        self._last = Counter[str]()
        self._kept = defaultdict[str, list[KeptFix]](list)
        for fix in kept:
            self._kept[fix["row"]].append(fix)

    def __bool__(self) -> bool:
        return bool(self._sheet or self._kept)

    def apply(self, batch: Batch) -> Batch:
        """Before the first step."""
        if not self:
            return batch
        origin, fixed = batch.origin, {}
        for index, position in enumerate(batch.positions):
            if position is not None and (matches := self._matches(origin.rows[position], origin.file or "")):
                row = corrected(origin.rows[position], matches[0].cells)
                fixed[index] = {name: value for name, value in row.items() if value or not is_surplus(name)}
                self._tracers[0].note_correction(batch.source(index), origin.rows[position], fixed[index])
                for match in matches:
                    match.take()
                if (source := batch.source(index)) and (named := next((one.id for one in matches if one.id), None)):
                    self.applied[source] = named
        if not fixed:
            return batch
        rows = list(batch.rows)
        for index, row in fixed.items():
            label = {SOURCE: source} if (source := batch.source(index)) else {}
            rows[index] = row | label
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
        """The first one counts: what a retry has sent, unless the row's correction is another by now."""
        hashed = row_digest(row)
        found = list(self._in_the_sheets(hashed, file)) if self._unused else []
        found.sort(key=lambda match: self._places[match.id or ""], reverse=True)
        same = self._kept.get(self._tracers[0].seal(hashed), [])
        if kept := next((fix for fix in same if fix.get("file", file) == file), None):
            is_overruled = bool(found) and _overrules(found[0].cells, kept)
            found.insert(1 if is_overruled else 0, _Match(kept["cells"], partial(self._take_kept, kept)))
        return found

    def _in_the_sheets(self, hashed: str, file: str) -> Iterator[_Match]:
        """An id was made from the name of the row's file. An export may have had several names."""
        sealed = {tracer.seal(hashed) for tracer in self._tracers}
        for name in (name for name in self._sheet_files if name == file or name not in self._files()):
            for same in (identical_rows(name, one, None) for one in sealed):
                for number, found in _next_ids(same, self._last):
                    if (fix := self._unused.get(found)) and not fix.row:
                        yield _Match(fix.cells, partial(self._take, found, same, number), found)
                        break
        for found in (found for one in sealed for found in self._by_row.get(one, ())):
            if (fix := self._unused.get(found)) and (fix.file == file or fix.file not in self._files()):
                yield _Match(fix.cells, partial(self._unused.pop, found), found)
                break

    def _take_kept(self, fix: KeptFix) -> None:
        self._kept[fix["row"]].remove(fix)
        self.refixed.add(fix["row"])

    def _take(self, found: str, same: str, number: int) -> None:
        del self._unused[found]
        self._last[same] = number


class RowHashes:
    """The extra cell by which a correction finds a row that its id does not tell. It is asked in the rows' order."""

    def __init__(self) -> None:
        self._last = Counter[str]()

    def cell(self, reject_id: str | None, source: str | None, row: str | None) -> dict[str, str]:
        if not row:
            return {}
        same = identical_rows(file_of(source), row, None)
        for number, found in _next_ids(same, self._last):
            if found == reject_id:
                self._last[same] = number
                return {}
        return {ROW: f"h{row}"}  # the letter keeps a spreadsheet from seeing a number


def _next_ids(same: str, last: Mapping[str, int]) -> Iterator[tuple[int, str]]:
    return ((number, id_among(same, number)) for number in range(last[same] + 1, last[same] + _GAP + 1))


class MendedSource(Source):
    """A source of files, as the engine reads it where there are corrections."""

    def __init__(self, source: Source, corrections: Corrections) -> None:
        self.capabilities = source.capabilities
        self._source, self._corrections = source, corrections

    def read(self, state: dict[str, Any]) -> Iterator[Batch]:
        return map(self._corrections.with_mended_lines, self._source.read(state))


def mended(source: Source, corrections: Corrections) -> Source:
    return MendedSource(source, corrections) if corrections and source.capabilities.rereads else source
