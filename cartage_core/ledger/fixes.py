"""Which rows of a run are the unloaded rows of earlier runs: the very same, or their fixes.

Once a row has left the source, a new row with its key is its fix, one for one. Without a key, the new rows of its file
are, if that file is still the same load. A row with no fix stays open.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import orjson

from cartage_core.errors import DecisionNeeded
from cartage_core.ledger.cells import from_cells
from cartage_core.ledger.ledger import Ledger
from cartage_core.ledger.lineage import Trace, Tracer
from cartage_core.ledger.repeats import Answer
from cartage_core.ledger.unloaded import UnloadedRow, UnloadedRows
from cartage_core.records import SOURCE
from cartage_core.state.spelling import loose_cell

_MOST_COMPARISONS = 250_000
_LEFT_UNSENT = "it left the source before it was sent"


@dataclass(frozen=True)
class UnitChange:
    """How a file or a resource differs from when it was last read."""

    is_same_load: bool
    keeps_rows: bool  # it still has good rows that it had before
    growth: int | None  # in rows, where no ledger can tell which of them are new
    more_filtered: int


@dataclass(frozen=True)
class _NewRow:
    number: int
    id: str | None
    unit: str
    is_filtered: bool
    cells: frozenset[str]


class Fixes:
    """Sets the rows of one run against the unloaded rows. `files` are all that the source has now."""

    def __init__(self, ledger: Ledger, unloaded: UnloadedRows, tracer: Tracer, files: Callable[[], set[str]]) -> None:
        self._ledger, self._database, self._unloaded = ledger, ledger.database, unloaded
        self._tracer, self._files = tracer, files
        self._units: set[str] = set()
        self._keys: set[str] = set()
        self._owed: dict[tuple[str, str | None], str] = {}  # loaded rows to send again: the hash by unit and `like`
        self._may_move = False
        self._fields: set[Sequence[str]] = set()
        self._database.execute(
            """CREATE TABLE new_rows (number INTEGER PRIMARY KEY, id, unit, row, like, key, other_key, filtered, cells,
                                      source)"""
        )
        for row in unloaded.unmet():
            self._units.add(row.unit)
            self._keys.update(row.keys)
            if row.was_loaded and row.state == "not_sent":
                self._owed[row.unit, row.like] = row.row
            self._may_move |= row.state != "dismissed" and (bool(row.keys) or self._has_vanished(row.file))

    @property
    def expected(self) -> bool:
        """Whether earlier runs have left any row."""
        return bool(self._units)

    def concern(self, unit: str) -> bool:
        """Whether the rows of this file or resource have to be looked at."""
        return self._may_move or unit in self._units or self._ledger.load_of(unit) in self._units

    def use_key(self, fields: Sequence[str]) -> None:
        """Give a key to the rejects that were stored before the destination had one, and to released rows."""
        if fields and self.expected and fields not in self._fields:
            self._fields.add(fields)
            for row in self._unloaded.unmet():
                if not row.keys and (row.cells or row.key) and row.stage != "source":
                    released = dict(zip(fields, row.key or (), strict=False))
                    row.keys = self._tracer.keys(fields, from_cells(row.cells or released, row.types or {}))
                    self._keys.update(row.keys)
                    self._may_move |= bool(released)  # all its rows are noted under the file of its first
                    self._unloaded.put(row, met=False)

    def claim(self, trace: Trace) -> UnloadedRow | None:
        """The unloaded row that this very row is. Each answers for one, so that two identical lines stay two."""
        found, hashed = None, trace.row
        if self._owed:  # these are owed however they are now spelt
            hashed = self._owed.get((trace.unit, self._tracer.like_of(trace)), hashed)
        for row in self._unloaded.same_row(hashed, trace.part) if self.expected else ():
            if row.unit == trace.unit:
                found = row
                break
            if found is None and (self._has_vanished(row.file) or row.unit == self._ledger.load_of(trace.unit)):
                found = row
        if found:
            found.file, found.source, found.gone, found.forgotten = trace.file, trace.source, False, False
            found.row = trace.row
            self._unloaded.put(found)
            trace.id = found.id
        return found

    def offer(self, trace: Trace, keys: Sequence[str], *, is_new: bool, is_filtered: bool = False) -> None:
        """A row that may be a fix. Unless it `is_new` for certain, only its key can make it one."""
        if self._keys.isdisjoint(keys) and not (is_new and self.expected):
            return
        cells = [loose_cell(value) for name, value in (trace.original or {}).items() if name != SOURCE]
        values = trace.id, trace.unit, trace.row, self._tracer.like_of(trace), *(*keys, None, None)[:2], is_filtered
        self._database.execute(
            "INSERT INTO new_rows VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)", *values, orjson.dumps(cells), trace.source
        )

    def forget(self, is_replaced: Callable[[UnloadedRow], bool], unit: str | None = None) -> None:
        """Drop earlier rejects of an output that is replaced, or those of one of its units. A dismissal lasts."""
        if not self.expected:
            return
        for row in self._unloaded.unmet() if unit is None else self._unloaded.unmet_of(unit):
            if row.state != "dismissed" and is_replaced(row):
                self._unloaded.drop(row.id)

    def settle(
        self,
        changes: Mapping[str, UnitChange],
        has_ended: Callable[[UnloadedRow], bool],
        rows_with_key: Callable[[UnloadedRow], int],
        answer: Answer | None,
    ) -> int:
        """After the source has ended. `changes` has each unit that was read; with `answer` None, nothing can be asked.

        Returns how many rejects have now left the source with no fix.
        """
        if not self.expected:
            return 0
        for column in ("like", "key", "other_key", "unit", "source"):
            self._database.execute(f"CREATE INDEX new_by_{column} ON new_rows ({column})")
        read = {*changes, *map(self._ledger.load_of, changes)}
        by_key, by_unit = defaultdict[str, list[UnloadedRow]](list), defaultdict[str, list[UnloadedRow]](list)
        left = [
            row
            for row in self._unloaded.unmet()
            if row.gone or row.unit in read or not row.file or self._has_vanished(row.file)
        ]
        for row in left:
            if row.was_loaded or (row.forgotten and row.unit in read):
                self._unloaded.drop(row.id)
            elif moved := next(self._new_rows("like = ? AND NOT filtered", row.like), None):
                self._take_place(row, moved)
            elif row.code == "orphan" and (adopted := self._under_a_parent(row)):
                self._take_place(row, adopted)
            elif row.keys:
                by_key[row.document or row.keys[0]].append(row)
            elif not has_ended(row):
                by_unit[row.unit].append(row)
        for rows in by_key.values():
            self._settle_key(rows, changes, rows_with_key, answer)
        for unit, rows in by_unit.items():
            load = self._ledger.load_of(unit)
            self._settle_unit(
                rows, {name: one for name, one in changes.items() if self._ledger.load_of(name) == load}, answer
            )
        return sum(self._mark_gone(row.id) for row in left)

    def _under_a_parent(self, orphan: UnloadedRow) -> _NewRow | None:
        """The fix of an orphan has another key. It is known by standing on the same line, and being like it."""
        for new in self._new_rows("source = ? AND NOT filtered", orphan.source):
            if _is_alike(orphan, new, is_an_edit=False):
                return new
        return None

    def _settle_key(
        self,
        gone: list[UnloadedRow],
        changes: Mapping[str, UnitChange],
        rows_with_key: Callable[[UnloadedRow], int],
        answer: Answer | None,
    ) -> None:
        first = gone[0]
        keys = {key for row in gone for key in row.keys}
        found = {new.number: new for key in keys for new in self._new_rows("key = ?1 OR other_key = ?1", key)}
        new = [one for _, one in sorted(found.items()) if not one.is_filtered]
        filtered = [one for one in found.values() if one.is_filtered and changes[one.unit].more_filtered > 0]
        new += filtered[: max(len(gone) - len(new), 0)]
        # A row that was put back as it is loaded is not new to the ledger, but its file has as many rows as before.
        here = [row for row in gone if row.unit == first.unit and not row.gone]
        if not new and first.beside is not None and first.unit in changes and rows_with_key(first) > first.beside:
            for row in here:
                self._unloaded.drop(row.id)
            return
        is_open = any(row.state != "dismissed" for row in gone)
        if first.document and new and is_open and len(new) != len(gone):
            name = f"the document {', '.join(first.key)}" if first.key else f"the document of {first.source}"
            if not _is_a_fix(name, len(gone), len(new), answer):
                return
        for row, fix in _pairs(gone, new):
            self._take_place(row, fix)

    def _settle_unit(self, gone: list[UnloadedRow], changes: Mapping[str, UnitChange], answer: Answer | None) -> None:
        """`changes` has the file, and its fixed copies."""
        same = {name: change for name, change in changes.items() if change.is_same_load}
        new = [one for name in same for one in self._new_rows("unit = ? AND NOT filtered", name)]
        just_gone = [row for row in gone if not row.gone]
        is_an_edit = bool(just_gone) and any(change.keeps_rows for change in same.values())
        is_alike = partial(_is_alike, is_an_edit=is_an_edit)
        unseen = sum(
            max(one.more_filtered, 0) if one.growth is None else one.growth + len(just_gone) for one in same.values()
        )
        if not any(row.state != "dismissed" for row in just_gone):  # nobody is waiting for a fix, so nothing is asked
            just_gone = just_gone or gone
            pairs = _pairs(just_gone, new, is_alike) if len(new) == len(just_gone) else []
        elif len(new) + unseen <= 0:
            return
        else:
            pairs, is_even = _pairs(just_gone, new, is_alike), len(new) + unseen == len(just_gone)
            if not (is_even and len(pairs) == len(new)):
                if not _is_a_fix(gone[0].unit or "the source", len(just_gone), len(new) + unseen, answer):
                    return
                if is_even:
                    pairs = _pairs(just_gone, new)
            paired = {row.id for row, _ in pairs}
            if len(just_gone) - len(paired) <= unseen:
                for row in just_gone:
                    if row.id not in paired:
                        self._unloaded.drop(row.id)
        for row, fix in pairs:
            self._take_place(row, fix)

    def _take_place(self, row: UnloadedRow, new: _NewRow) -> None:
        """Until the new row is loaded or rejected itself, it is the open reject that it fixes."""
        self._database.execute("DELETE FROM new_rows WHERE number = ?", new.number)
        self._unloaded.drop(row.id)
        fix = self._unloaded.get(new.id)
        if fix and fix.state == "not_sent" and row.state == "open":
            place = {name: getattr(fix, name) for name in ("id", "row", "like", "file", "resource", "source", "part")}
            self._unloaded.put(replace(row, **place, gone=False, passed=False))

    def _mark_gone(self, row_id: str) -> bool:
        row = self._unloaded.get(row_id)
        if row is None or row.gone:
            return False
        if row.state == "not_sent":
            row.state, row.code, row.message, row.cause = "open", "left_unsent", _LEFT_UNSENT, _LEFT_UNSENT
        row.gone = True
        self._unloaded.put(row, met=False)
        return row.state == "open" and bool(row.file or not row.passed)

    def _new_rows(self, where: str, value: str | None) -> Iterator[_NewRow]:
        sql = f"SELECT number, id, unit, filtered, cells FROM new_rows WHERE {where} ORDER BY number"
        for number, row_id, unit, is_filtered, cells in self._database.query(sql, value):
            yield _NewRow(number, row_id, unit, is_filtered, frozenset(orjson.loads(cells)))

    def _has_vanished(self, file: str) -> bool:
        return bool(file) and file not in self._files()


def _is_a_fix(what: str, gone: int, new: int, answer: Answer | None) -> bool:
    if answer == "ask":
        unlike = ", which are not like them" if gone == new else ""
        problem = (
            f"{what} has lost {gone:,} rows that are not loaded, and has {new:,} new rows{unlike}; nothing was sent"
        )
        hint = (
            "If the fixes are among the new rows, pass --same-load: each takes the place of its reject.\n"
            "If they are other business, pass --new-load: the rejects stay open."
        )
        raise DecisionNeeded(problem, hint, code="repeated_rows")
    return answer == "same_load"


def _pairs(
    gone: list[UnloadedRow], new: list[_NewRow], may_pair: Callable[[UnloadedRow, _NewRow], bool] | None = None
) -> list[tuple[UnloadedRow, _NewRow]]:
    """Those that differ least go together. Too many to compare go by their order."""
    cells = [_cells_of(row) for row in gone]
    if len(gone) * len(new) > _MOST_COMPARISONS:
        choices = [(0, at, at) for at in range(min(len(gone), len(new)))]
    else:
        choices = sorted((len(one - other.cells), a, b) for a, one in enumerate(cells) for b, other in enumerate(new))
    pairs: dict[int, int] = {}
    taken = set()
    for _, at, other in choices:
        if at not in pairs and other not in taken and (may_pair is None or may_pair(gone[at], new[other])):
            pairs[at] = other
            taken.add(other)
    return [(gone[at], new[other]) for at, other in pairs.items()]


def _cells_of(row: UnloadedRow) -> frozenset[str]:
    return frozenset(map(loose_cell, (row.cells or {}).values())) - {""}


def _is_alike(row: UnloadedRow, new: _NewRow, *, is_an_edit: bool) -> bool:
    """A fix keeps all of a row's values but one. Most of them will do only where an edit has just removed the row."""
    if row.state == "not_sent" or row.code == "left_unsent":
        return False
    cells = _cells_of(row)
    changed = len(cells - new.cells)
    return changed <= (2 if row.stage == "source" else 1) or (is_an_edit and 2 * changed < len(cells))
