"""Reconcile one destination. It sends nothing, and stores only its own result."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from decimal import Decimal

from cartage_core.config.project.pipeline import Pipeline, Route
from cartage_core.config.project.project import Project
from cartage_core.contracts.context import Services
from cartage_core.contracts.finding import Finding, Sought
from cartage_core.errors import CartageError, located
from cartage_core.interrupts import hear_interrupts
from cartage_core.ledger.spool import Spool
from cartage_core.pipelines.assembly import assemble, new_run_id, run_context
from cartage_core.pipelines.controls.control import Control
from cartage_core.pipelines.controls.lines import Line, lines_of_records, lines_of_rows
from cartage_core.pipelines.delivery.ticket import records_of
from cartage_core.pipelines.environment import LOCAL_FOLDER, Environment, open_environment
from cartage_core.pipelines.reconcile.listing import Listing
from cartage_core.pipelines.reconcile.pairs import Pair, Pairs
from cartage_core.pipelines.reconcile.reading_back import DestinationReader, Reader, SourceReader, side_source
from cartage_core.pipelines.run.preflight import check_lookups
from cartage_core.pipelines.run.start import Run
from cartage_core.pipelines.run.survey import open_survey
from cartage_core.progress import Phase
from cartage_core.results import RunResult
from cartage_core.state.lock import locked
from cartage_core.state.provenance import new_provenance
from cartage_core.state.reconciliation import (
    IN_THE_SYSTEM,
    Kind,
    Reconciliation,
    read_reconciliation,
    save_reconciliation,
)


@dataclass(frozen=True, kw_only=True)
class ReconcileOptions:
    """The flags of `cartage reconcile`."""

    env: str | None = None
    offline: bool = False
    accept: tuple[str, ...] = ()
    reason: str | None = None

    def __post_init__(self) -> None:
        if bool(self.accept) != bool(self.reason and self.reason.strip()):
            raise CartageError("--accept and --reason go together", "Name the key, and say why for whoever signs.")


def reconcile_route(
    project: Project, pipeline: Pipeline, route: Route, options: ReconcileOptions, services: Services | None = None
) -> Reconciliation:
    """It holds the lock, so that no run posts between the reading of the ledger and that of the system."""
    result = RunResult(run_id=new_run_id())
    pipeline = pipeline.of(route)
    with open_environment(project, options.env, services, route.values) as environment:
        environment.services.begin(Phase("starting"))
        result.provenance = new_provenance(project.root, environment.services)
        parts = assemble(environment, pipeline, route, run_context(environment, pipeline, route, result), None)
        check_lookups(environment, parts.chain)
        folder = environment.state_folder(route.run_name)
        path = project.root / LOCAL_FOLDER / "differences" / route.run_name / f"{result.run_id}.jsonl"
        with (
            locked(folder, f"reconcile {result.run_id}") as check_lock,
            open_survey(environment, pipeline, parts, result) as survey,
        ):
            earlier = read_reconciliation(folder) or Reconciliation("")
            found = Reconciliation(result.run_id, result.provenance, options.offline, acceptances=earlier.acceptances)
            reader = None if options.offline else _reader(environment, route, survey.run)
            survey.read()
            survey.stager.check()
            survey.stager.place_rejects()
            reason = environment.references.mask(options.reason or "")
            with closing(Listing(survey.run, found, path, options.accept, reason)) as listing:
                _Reconciler(survey.run, survey.stager.spool, reader, listing).fill(found)
            if options.offline:  # or it would make a load complete by not looking
                found.unseen = earlier.unseen + _found_by_reading_back(earlier)
            found.remarks = result.cautions
            check_lock()
            save_reconciliation(folder, found)
    return found


def _found_by_reading_back(earlier: Reconciliation) -> int:
    return 0 if earlier.compared is None else sum(earlier.unaccepted.get(kind, 0) for kind in IN_THE_SYSTEM)


def _reader(environment: Environment, route: Route, run: Run) -> Reader | None:
    if spec := route.destination.read_back:
        with located(spec.at("source")):
            return SourceReader(spec, side_source(environment, spec, run.parts), run.parts, run.ledger)
    return DestinationReader(run.parts) if run.parts.destination.capabilities.reads_back else None


class _Reconciler:
    """Goes through the documents twice: against the ledger, and those that are loaded against the system."""

    def __init__(self, run: Run, spool: Spool, reader: Reader | None, listing: Listing) -> None:
        self._run, self._spool, self._reader, self._listing = run, spool, reader, listing
        self._controls, self._sums = run.parts.controls, run.tally.sums
        self._summed = [control for control in self._controls if reader and reader.can_sum(control)]
        self._to_read_back = 0
        self._repeated: set[str] = set()  # the controls in which repeated rows have an amount

    def fill(self, found: Reconciliation) -> None:
        self._run.tally.end(self._spool)
        comparing = Phase("comparing", total=self._run.counts.left)
        for pair in self._run.counts.each(comparing, Pairs(self._run, self._spool), lambda pair: len(pair.rows)):
            hear_interrupts()
            self._against_the_ledger(pair)
        if self._reader:
            found.compared = list(self._reader.compared)
            phase = Phase("reading back", total=self._to_read_back, unit="documents")
            for finding in self._run.counts.each(phase, self._reader.findings(self._sought)):
                hear_interrupts()
                self._against_the_system(finding.sought.ticket, finding)
        self._listing.end()
        self._add_totals(found)

    def _against_the_ledger(self, pair: Pair) -> None:
        lines = lines_of_rows(pair.rows)
        if pair.fate == "loaded" and any(_has_moved(pair, control, lines) for control in self._controls):
            pair.fate = "changed"
        for control in self._controls:
            if column := _column(pair, control.name):
                amounts = list(control.amounts(lines))
                self._sums.add(control.name, column, amounts)
                if column == "repeated" and any(amount for _, amount in amounts):
                    self._repeated.add(control.name)
        if self._reader and pair.is_sound and (pair.fate == "loaded" or (pair.fate == "changed" and pair.entry)):
            self._spool.keep(pair.rows[0].number, pair)
            self._to_read_back += 1
        elif pair.fate != "repeated":
            self._listing.add("unchecked" if pair.fate == "loaded" else pair.fate, pair)

    def _sought(self) -> Iterator[Sought]:
        ignored = defaultdict[tuple[str, ...], list[dict[str, str]]](list)
        for entry in self._run.ledger.released():
            ignored[tuple(entry["key"])].append(entry["created"])
        for pair in self._spool.kept():
            key = tuple(pair.entry.get("key", ())) if pair.entry else ()
            yield Sought(records_of(pair.rows), pair.created, ignored.get(key, ()), pair)

    def _against_the_system(self, pair: Pair, finding: Finding) -> None:
        """One that has changed is read back for the totals, and in case it is not there at all."""
        lines = list(lines_of_records(finding.records, self._run.parts.context.children))
        for control in self._summed:
            self._sums.add(control.name, "found", control.amounts(lines))
        kind: Kind = "changed" if pair.fate == "changed" else "different" if finding.differences else "equal"
        if len(finding.matches) != 1:
            kind, pair.is_dismissed = "doubled" if finding.matches else "missing", False
        self._listing.add(kind, pair, finding)

    def _add_totals(self, found: Reconciliation) -> None:
        columns, parts = {}, self._run.parts
        for control in self._controls:
            columns[control.name] = ["source", "loaded", "unrecorded", "open", "dismissed", "repeated", "changed"]
            columns[control.name] += ["found"] if control in self._summed else []
            self._sums.add_loaded(control.name)
        totals = self._run.tally.totals(columns)
        found.controls, found.problems = totals["controls"], totals["problems"]
        for control in self._controls:
            if control.expected and control.name in self._repeated and parts.terms and not parts.terms.updates:
                problem = "the total counts rows that repeat a loaded document, and that were posted only once"
                found.problems.append(f"control of {control.name}: {problem}")


def _has_moved(pair: Pair, control: Control, lines: list[Line]) -> bool:
    """Whether a document that is known by its row has other amounts now than were posted. It has no payload to tell."""
    entry = pair.entry
    if entry is None or "payloads" in entry or control.name not in entry.get("amounts", {}):
        return False
    posted, now = entry["amounts"][control.name], control.recorded(lines)
    return [(group, Decimal(amount)) for *group, amount in posted] != [(group, Decimal(one)) for *group, one in now]


def _column(pair: Pair, control: str) -> str | None:
    """Where its amounts in today's source count. None if the ledger has those that were posted."""
    if pair.fate == "not_loaded":
        return "dismissed" if pair.is_dismissed else "open"
    if pair.fate == "repeated" or (pair.fate == "gone" and pair.rows):
        return "repeated"
    entry = pair.entry.get("before", pair.entry) if pair.entry else None
    return None if entry and control in entry.get("amounts", {}) else "unrecorded"
