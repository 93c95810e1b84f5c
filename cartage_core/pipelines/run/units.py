"""What one run reads of each file or dlt resource, and how that enters the account."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import islice

from cartage_core.contracts.context import RunContext
from cartage_core.contracts.engines import Keeping
from cartage_core.contracts.sources import Source
from cartage_core.contracts.steps import StepResult
from cartage_core.ledger.filtered import FilteredRows
from cartage_core.ledger.fixes import UnitChange
from cartage_core.ledger.lineage import Tracer
from cartage_core.ledger.unloaded import UnitCounts, UnloadedRows
from cartage_core.pipelines.assembly import run_id_at
from cartage_core.records import Batch

_SAMPLE = 8


@dataclass
class _Reading:
    keeping: Keeping
    has_entries: bool  # the ledger knows which of its rows are loaded
    before: UnitCounts | None
    now: UnitCounts = field(default_factory=UnitCounts)
    has_earlier_rows: bool = False
    filtered_again: int = 0
    last: Batch | None = None


class Units:
    """The counts of a run for each unit of its source. `store` lays them over those of the earlier runs."""

    def __init__(
        self, unloaded: UnloadedRows, tracer: Tracer, source: Source, context: RunContext, *, posts: bool
    ) -> None:
        self.replaces_partition = context.partition is not None and not posts  # even if the run has no row
        self._unloaded, self._tracer, self._source = unloaded, tracer, source
        self._run_id, self._is_retry = context.run_id, context.retry
        self._unloaded_before = unloaded.count_by_unit()
        self._filtered = FilteredRows(unloaded, tracer)
        self._has_key = False
        self._readings: dict[str, _Reading] = {}
        self._replaced: Collection[str] = ()
        self._is_stored = False

    @property
    def replaces_all(self) -> bool:
        keepings = {one.keeping for one in self._readings.values()}
        return self.replaces_partition or keepings == {"replace"}

    def add(self, batch: Batch, passed: StepResult, keeping: Keeping, key: Sequence[str], has_entries: bool) -> bool:
        """Returns whether it is the unit's first batch."""
        name, records = batch.origin.unit, passed.records
        is_first = name not in self._readings
        reading = self._reading(name, keeping, has_entries)
        reading.now.rows += len(records) + len(passed.errors) + passed.filtered
        reading.now.filtered += passed.filtered
        if keeping == "replace" or not batch.origin.file:
            return is_first
        if has_entries:
            self._has_key = bool(key)
            self._filtered.add(batch, passed, key, reading.now)
        if records:
            is_sampled_whole = not reading.now.sample and len(records) <= _SAMPLE
            reading.now.sample = reading.now.sample or self._sample(records, 1)
            reading.last = None if is_sampled_whole else records
        if reading.before and reading.before.sample and not reading.has_earlier_rows:
            rows = (batch.origin.row(at) for at in range(len(batch.origin)))
            reading.has_earlier_rows = any(self._tracer.like(row) in reading.before.sample for row in rows)
        return is_first

    def pass_through(self, name: str, rows: int, keeping: Keeping) -> None:
        """Rows that dlt takes straight from its own source."""
        self._reading(name, keeping, has_entries=False).now.rows += rows

    def count_loaded(self, name: str, rows: int, *, joined: bool = False) -> None:
        """Rows that get no ledger entry. They are `joined` if another row of their document has been counted."""
        counts = self._unloaded.units.get(name, self._unloaded.earlier) if self._is_retry else self._readings[name].now
        counts.loaded += rows
        counts.joined += rows if joined else 0

    def count_not_sent(self, rows: int) -> None:
        if rows and self._readings:
            next(reversed(self._readings.values())).now.not_sent += rows

    def met_loaded(self, name: str) -> None:
        if name in self._readings:
            self._readings[name].has_earlier_rows = True

    def filtered_again(self, name: str) -> None:
        """A row that was not loaded before is now filtered, and so is no new row."""
        self._readings[name].filtered_again += 1

    def tells_new_rows(self, name: str) -> bool:
        """Whether a row that is neither skipped nor an earlier reject is sure to be new."""
        reading = self._readings.get(name)
        return reading is not None and (reading.has_entries or not (reading.before and reading.before.loaded))

    def piles_up(self, name: str) -> bool:
        return name in self._readings and self._readings[name].keeping == "append"

    def unchanged_since(self, file: str) -> str | None:
        """As a run id: from when on the file is known to have had the bytes that it has now."""
        before, mark = self._unloaded.units.get(file), self._source.marks().get(file)
        if mark is None:  # this run has not read it, as a retry never does
            return None
        if before and before.mark:  # its content is better evidence than another machine's clock
            return before.since if before.mark[0] == mark[0] else None
        changed = self._source.changed_at(file)
        return run_id_at(changed) if changed else None

    def renamed(self) -> dict[str, str]:
        """For each new file with the very bytes of one that has gone, that one's name."""
        known, files = self._unloaded.units, self._source.file_names
        gone = {one.mark[0]: name for name, one in known.items() if one.mark and name not in files}
        marks = self._source.marks().items()
        return {name: gone.pop(mark[0]) for name, mark in marks if name not in known and mark[0] in gone}

    def changes(self, replaced: Collection[str]) -> dict[str, UnitChange]:
        """Once the source has ended. `replaced` are the files that the ledger takes for a new load."""
        self._replaced = replaced
        keeping: Keeping = "replace" if self.replaces_all else "keyed"
        for name, mark in self._source.marks().items():  # a file with no rows has had no batch
            self._reading(name, keeping, has_entries=True).now.mark = mark
            self._readings[name].now.since = self.unchanged_since(name) or self._run_id
        changes = {}
        for name, reading in self._readings.items():
            before = reading.before or UnitCounts()
            growth = None if self.tells_new_rows(name) else reading.now.rows - before.rows
            more_filtered = reading.now.filtered - reading.filtered_again - before.filtered
            changes[name] = UnitChange(self._is_same_load(name), reading.has_earlier_rows, growth, more_filtered)
        return changes

    def store(self) -> None:
        """A unit counts as it was last read. The counts of an export that another has replaced are kept beside it."""
        if self._is_stored or self._is_retry:
            return
        self._is_stored, stored = True, self._unloaded
        files = set(self._source.file_names)
        if self.replaces_all:
            stored.earlier = UnitCounts()
            stored.units = {name: UnitCounts(mark=one.mark) for name, one in stored.units.items() if name in files}
        vanished = {name: one for name, one in stored.units.items() if name not in files and name not in self._readings}
        former_names = {sign: name for name, one in vanished.items() for sign in one.signs}
        if self._has_key:
            for counts in (*vanished.values(), stored.earlier):
                self._filtered.take_out(counts)
        for name, reading in self._readings.items():
            if reading.last:
                reading.now.sample += self._sample(reading.last, -1)
            if reading.before and reading.keeping != "replace":
                self._keep_what_has_left(reading, reading.before, is_same_load=self._is_same_load(name))
            for former in {
                former_names[sign] for sign in reading.now.signs if sign in former_names
            } & stored.units.keys():
                renamed = stored.units.pop(former)
                if self._has_key and not renamed.has_content_of(reading.now):
                    stored.earlier.absorb(renamed.known_filtered())
            stored.units[name] = reading.now
        if self._readings and files <= self._readings.keys():
            stored.version_1 = None

    def end_loads(self, remembered: Collection[str], *, resumes: bool) -> None:
        """State advances. The rows of a load that is over will not be met again, so their counts are kept for good."""
        stored, files = self._unloaded, set(self._source.file_names)
        for name, reading in self._readings.items():
            is_over = reading.keeping == "append" and name not in remembered
            if is_over or (resumes and not reading.now.mark and reading.keeping != "replace"):
                stored.earlier.absorb(reading.now)
                reading.now.sample = []
        for name in [name for name, one in stored.units.items() if name not in files and not one.rows]:
            del stored.units[name]

    def _keep_what_has_left(self, reading: _Reading, before: UnitCounts, *, is_same_load: bool) -> None:
        """Without a key, a filtered row that has gone from among known rows was edited, and counts as it now is."""
        if self._has_key or is_same_load:
            self._filtered.take_out(before)
        if not is_same_load:
            self._unloaded.earlier.absorb(before)
        elif not before.has_content_of(reading.now) and (self._has_key or not reading.has_earlier_rows):
            self._unloaded.earlier.absorb(before.known_filtered())

    def _reading(self, name: str, keeping: Keeping, has_entries: bool) -> _Reading:
        if name not in self._readings:
            self._readings[name] = _Reading(keeping, has_entries, self._unloaded.units.get(name))
        return self._readings[name]

    def _is_same_load(self, name: str) -> bool:
        reading = self._readings[name]
        before = reading.before
        if name in self._replaced:
            return False
        if before is None or not before.sample or reading.has_earlier_rows:
            return True
        had_no_good_row = before.rows - before.filtered <= self._unloaded_before.get(name, 0)
        return had_no_good_row or before.has_content_of(reading.now)

    def _sample(self, records: Batch, step: int) -> list[str]:
        positions = (position for position in records.positions[::step] if position is not None)
        return [self._tracer.like(records.origin.row(position)) for position in islice(positions, _SAMPLE)]
