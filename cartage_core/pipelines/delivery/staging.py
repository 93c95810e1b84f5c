"""The whole source, through the steps and into the spool, before the first record is posted.

That is what lets a run group rows that lie far apart, and stop with nothing sent when something is amiss.
"""

from __future__ import annotations

import heapq
from collections.abc import Iterator, Sequence

from cartage_core.contracts.steps import StepResult
from cartage_core.errors import CartageError, Collector, suggest
from cartage_core.ledger.ledger import Ledger
from cartage_core.ledger.lineage import Trace, Tracer, key_of
from cartage_core.ledger.spool import Spool, Staged
from cartage_core.pipelines.assembly import Parts
from cartage_core.pipelines.delivery.grouping import Grouping, untold_group
from cartage_core.records import Batch, in_chunks, line_of
from cartage_core.results import Reject

_ROWS_AT_A_TIME = 500


class Stager:
    """Gathers a source's records and rejects into documents, for a run and for `plan` alike."""

    def __init__(self, parts: Parts, ledger: Ledger, tracer: Tracer) -> None:
        self.spool = Spool(ledger)
        self._parts, self._tracer, self._key = parts, tracer, parts.key
        self._grouping = Grouping(parts.ledger.group_by) if parts.ledger.group_by else None
        self._needs_rows = parts.ledger.ledger and not parts.key and not (parts.terms and parts.terms.updates)
        self._fields: dict[str, None] = {}
        self._ungrouped: Trace | None = None

    def through_steps(self, batch: Batch) -> StepResult:
        if self._grouping is None:
            return self._parts.chain.apply(batch)
        self._grouping.start(batch)
        return self._parts.chain.apply(batch, self._grouping.watch)

    def add(self, batch: Batch, passed: StepResult) -> list[str]:
        """Returns the hashes of the records and rejects whose source row a step has hidden."""
        self.inspect(passed.records)
        records, rejects = self._records(passed.records), self._rejects(batch, passed.errors)
        rows = heapq.merge(records, rejects, key=lambda row: line_of(row.trace.source)) if passed.errors else records
        hidden: list[str] = []
        for some in in_chunks(rows, _ROWS_AT_A_TIME):
            self.spool.add(some)
            hidden += [row.trace.row for row in some if row.trace.original is None]
        return hidden

    def inspect(self, records: Batch) -> None:
        """Note their fields for `check`. Raises if the ledger could not tell them apart."""
        if self._needs_rows and None in records.positions:
            problem = "a step returned records without their '_source', so the ledger cannot tell them apart"
            raise CartageError(problem, "Keep '_source' in each record, or set 'key' on the destination.")
        if records:
            self._note_fields(records)

    def document_fields(self, batch: Batch) -> Sequence[str]:
        """The fields of the batch that tell which document a row belongs to."""
        return self._parts.ledger.group_by or self._key

    def check(self) -> None:
        """Once the source has ended: raise if the records lack a field, or one cannot be grouped."""
        if self._fields and not self._parts.context.retry:
            self._check_fields()
        if self._ungrouped:
            raise untold_group(self._ungrouped, self._parts.ledger.group_by)

    def place_rejects(self) -> None:
        """Put each rejected row into its document, or raise."""
        if self._grouping:
            self._grouping.place_rejects(self.spool)

    def _records(self, records: Batch) -> Iterator[Staged]:
        for record, trace in zip(records.each_row(), self._tracer.of_records(records), strict=True):
            group = self._grouping.of_record(record, trace) if self._grouping else None
            if self._grouping and group is None:
                self._ungrouped = self._ungrouped or trace
            yield Staged(trace, record, None, key_of(record, self._key), group)

    def _rejects(self, batch: Batch, rejects: list[Reject]) -> Iterator[Staged]:
        for reject in rejects:
            if self._grouping:
                self._grouping.note_reject(reject)
            yield Staged(self._tracer.of_reject(batch.origin, reject), None, reject, key_of(reject.record, self._key))

    def _note_fields(self, records: Batch) -> None:
        self._fields.update(dict.fromkeys(records.fields))

    def _check_fields(self) -> None:
        found, options = Collector(), self._parts.ledger
        with found.attempt():
            self._parts.destination.check_fields(self._fields.keys())
        for option, names in {"key": options.key, "group_by": options.group_by}.items():
            for name in [name for name in names if name not in self._fields]:
                problem, hint = f"no record has the field '{name}' of '{option}'", suggest(name, self._fields)
                found.add(CartageError(problem, hint, location=options.at(option), code="missing_field"))
        found.raise_any()
