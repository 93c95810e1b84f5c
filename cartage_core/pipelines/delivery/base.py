"""What every way of delivering has in common: setting the run's rows against those of earlier runs."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from cartage_core.contracts.engines import DltLoad, Keeping
from cartage_core.contracts.steps import StepResult
from cartage_core.ledger.filtered import filtered_positions
from cartage_core.ledger.lineage import Trace
from cartage_core.ledger.repeats import find_questions, settle
from cartage_core.ledger.unloaded import UnloadedRow
from cartage_core.pipelines.run.start import Run
from cartage_core.records import Batch, Record
from cartage_core.state.checkpoint import inherited_files


class Delivery:
    """Takes one run's records to its destination. There is one kind for each kind of destination."""

    dlt_load: DltLoad | None = None

    def __init__(self, run: Run) -> None:
        self.run = run

    def through_steps(self, batch: Batch) -> StepResult:
        return self.run.parts.chain.apply(batch)

    def accept(self, batch: Batch, passed: StepResult) -> None:
        """Take over a batch as it was read, and what the steps made of it."""
        raise NotImplementedError

    def check_controls(self) -> None:
        """The source has ended, and nothing is delivered yet."""
        self.run.tally.check()

    def finish(self) -> None:
        """The source has ended."""

    def abandon(self) -> None:
        """The run has failed."""

    def note_batch(
        self, batch: Batch, passed: StepResult, keeping: Keeping, key: Sequence[str], has_entries: bool
    ) -> None:
        """Count it under its file or resource. An unloaded row that the steps now filter is closed."""
        run, origin = self.run, batch.origin
        if run.parts.context.retry:
            return
        if run.units.add(batch, passed, keeping, key, has_entries) and keeping == "replace":
            run.fixes.forget(lambda row: bool(row.file) or not self._is_behind_a_cursor(row), origin.unit)
        if not passed.filtered or not run.fixes.concern(origin.unit):
            return
        for trace in (run.tracer.of_row(origin, position) for position in filtered_positions(batch, passed)):
            if earlier := run.fixes.claim(trace):
                run.unloaded.drop(earlier.id)
                run.units.filtered_again(trace.unit)
            else:
                run.fixes.offer(trace, run.tracer.keys(key, trace.original), is_new=False, is_filtered=True)

    def sift(
        self, batch: Batch, passed: StepResult, key: Sequence[str], is_loaded: Callable[[Trace], bool] | None = None
    ) -> Batch:
        """Where nothing is staged: store the rejects, and return the records that are not loaded or dismissed."""
        run, records = self.run, passed.records
        looks = not run.parts.context.retry and (is_loaded is not None or run.fixes.concern(batch.origin.unit))
        run.fixes.use_key(key)

        def is_wanted(trace: Trace, record: Record | None) -> bool:
            if is_loaded and is_loaded(trace):
                run.counts.result.skipped += 1
                run.units.met_loaded(trace.unit)
                return False
            if (earlier := run.fixes.claim(trace)) is None:
                keys = run.tracer.keys(key, record, trace.original) if key and run.fixes.expected else ()
                run.fixes.offer(trace, keys, is_new=run.units.tells_new_rows(trace.unit))
            elif earlier.state == "dismissed":
                run.counts.skip_dismissed()
                return False
            else:
                run.unloaded.drop(earlier.id)
            return True

        for reject in passed.errors:
            trace = run.tracer.of_reject(batch.origin, reject)
            if not looks or is_wanted(trace, reject.record):
                keys = run.tracer.keys(key, reject.record, trace.original) if key and reject.stage != "source" else ()
                shown = {name: (reject.record or {}).get(name) for name in key} if keys else None
                run.counts.reject(reject, trace, keys=keys, key=shown)
        if not looks:
            return records
        traces = enumerate(run.tracer.of_records(records))
        return records.take([at for at, trace in traces if is_wanted(trace, records[at] if key else None)])

    def settle_repeats(self, *, asks: bool) -> set[str]:
        """Tell edits from new loads, among the files whose rows were noted. Returns those that count as loaded."""
        run, loads = self.run, self.run.loads
        if renamed := run.units.renamed():  # before state had advanced past them
            for new, old in renamed.items():
                loads.join(new, old)
            loads.take_hold()
        loads.follow_readings(run.units.unchanged_since)
        unfinished = {*run.ledger.facts["unfinished"], *run.unloaded.files("open", "not_sent")}
        inherited = inherited_files(run.start_state) if run.parts.terms else set()
        questions = list(find_questions(run.ledger, loads, inherited, unfinished)) if asks else []
        if run.ledger.facts["key"]:  # its entries for rows only mark what a retry has fixed
            questions = [question for question in questions if question.inherited]
        if run.ledger.facts["key"] and asks:
            for file in loads.missing():
                loads.respell(file)
        settle(loads, questions, run.answer)
        if asks and not run.ledger.facts["key"]:
            for file in loads.lacking():  # a new export that raised no question now must not raise one later
                loads.let_go(file)
        adopted = {question.file for question in questions if question.inherited and run.answer == "same_load"}
        for file in adopted:
            run.parts.context.caution(f"every row of {file} counts as loaded by Cartage 0.5, and none was sent")
        return adopted

    def settle_fixes(self, rows_with_key: Callable[[UnloadedRow], int] = lambda row: 0, *, can_ask: bool) -> None:
        """Once the source has ended: which of the earlier rejects have a fix among the new rows."""
        run = self.run
        if run.parts.context.retry:
            return
        changes = run.units.changes(run.loads.replaced)
        if run.units.replaces_partition:
            run.fixes.forget(lambda row: True)
        elif run.units.replaces_all:
            run.fixes.forget(lambda row: bool(row.file) and (row.file in changes or not run.is_elsewhere(row.file)))
        answer = run.answer if can_ask or run.answer != "ask" else None
        if gone := run.fixes.settle(changes, self._has_ended, rows_with_key, answer):
            run.parts.context.caution(
                f"{gone:,} rows that are not loaded have left the source with no fix, and stay open: "
                "retry them from a sheet, or dismiss them"
            )

    def _has_ended(self, row: UnloadedRow) -> bool:
        """Whether the row's load is over, so that without a key no row can be its fix."""
        is_remembered = row.file in self.run.start_state.get("files", {})
        return self._is_behind_a_cursor(row) or (row.passed and self.run.units.piles_up(row.unit) and not is_remembered)

    def _is_behind_a_cursor(self, row: UnloadedRow) -> bool:
        return row.passed and not row.file and self.run.resumes
