"""The start of a run: it takes the lock, and opens what earlier runs have stored."""

from __future__ import annotations

import copy
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from cartage_core.config.project.pipeline import Pipeline
from cartage_core.contracts.context import PipelineState, RunContext
from cartage_core.dlt_support.workdir import dlt_folder, keeps_source_state
from cartage_core.ledger.entries import Facts
from cartage_core.ledger.fixes import Fixes
from cartage_core.ledger.ledger import Ledger, open_ledger
from cartage_core.ledger.lineage import Tracer
from cartage_core.ledger.loads import Loads
from cartage_core.ledger.log import LEDGER
from cartage_core.ledger.repeats import Answer
from cartage_core.ledger.unloaded import UnloadedRows
from cartage_core.pipelines.assembly import Parts
from cartage_core.pipelines.controls.tally import Tally
from cartage_core.pipelines.corrections import Corrections, correction_of, files_corrected_anew
from cartage_core.pipelines.counts import Counts
from cartage_core.pipelines.environment import LOCAL_FOLDER, Environment
from cartage_core.pipelines.redaction import Redactor
from cartage_core.pipelines.run.doubts import settle_doubts
from cartage_core.pipelines.run.options import RunOptions
from cartage_core.pipelines.run.outputs import note_output
from cartage_core.pipelines.run.recovery import recover
from cartage_core.pipelines.run.scope import check_earlier_partitions, check_elsewhere, check_scope, ledger_facts
from cartage_core.pipelines.run.sealing import check_token_key, open_tracer, other_tracers
from cartage_core.pipelines.run.units import Units
from cartage_core.pipelines.standing import open_unloaded
from cartage_core.results import RunResult
from cartage_core.state.checkpoint import OWN_KEYS, forget_file, load_checkpoint, save_checkpoint
from cartage_core.state.folder import StateFolder
from cartage_core.state.lock import LockCheck, locked
from cartage_core.state.partitions import turn
from cartage_core.state.pending import PendingLoad


@dataclass
class Run:
    """One run of one route, with all that it holds while it lasts."""

    parts: Parts
    options: RunOptions
    is_real: bool  # False for a rehearsal, which takes no lock and stores nothing
    check_lock: LockCheck
    ledger: Ledger
    unloaded: UnloadedRows
    tracer: Tracer
    loads: Loads
    fixes: Fixes
    corrections: Corrections
    units: Units
    counts: Counts
    tally: Tally
    state: PipelineState
    start_state: dict[str, Any]  # the checkpoint before the source moved it on
    has_finished_a_load: bool  # an earlier run's, whose rows the source would only give again
    pending: PendingLoad | None = None  # its own load, once all that it would save is stored as pending
    rehearsed: list[tuple[str, ...]] = field(default_factory=list)  # the keys that passed, in a chain's rehearsal
    has_begun: bool = False  # whether the destination may have changed
    started: float = field(default_factory=time.monotonic)

    @property
    def kind(self) -> str:
        return "retry" if self.parts.context.retry else "run"

    @property
    def resumes(self) -> bool:
        """Whether the source goes on where state stands. A cursor may also be declared in the source's own code."""
        in_dlt = self.state.dlt_dir is not None and keeps_source_state(self.state.dlt_dir, self.parts.context.run_name)
        return self.parts.context.incremental or in_dlt or bool(self.state.data.keys() - OWN_KEYS - {"files"})

    @cached_property
    def is_first_rehearsal(self) -> bool:
        """Whether nothing that is stored bears on it, and nothing will ask which of its rows were not sent."""
        is_first = not self.ledger.size and not self.fixes.expected and not self.parts.context.retry
        return is_first and not self.is_real and self.options.limit is None

    def is_elsewhere(self, file: str) -> bool:
        """Whether the source has the file, and this run does not read it."""
        return file not in self.loads.read and file in self.parts.source.file_names

    @property
    def answer(self) -> Answer:
        """To the question whether repeated rows are a fix or a new load."""
        if self.options.same_load:
            return "same_load"
        return "new_load" if self.options.new_load else self.parts.ledger.on_repeat


@contextmanager
def open_run(
    environment: Environment, pipeline: Pipeline, parts: Parts, options: RunOptions, result: RunResult
) -> Iterator[Run]:
    context, started = parts.context, time.monotonic()
    folder = environment.state_folder(context.run_name)
    is_real = options.mode == "post" and (parts.terms is None or parts.terms.commits)
    has_ledger = parts.knows_loaded_rows
    with ExitStack() as held:
        purpose = f"{'retry' if context.retry else 'run'} {result.run_id}"
        check = held.enter_context(locked(folder, purpose)) if is_real else None
        if check and context.partition and parts.terms:
            check = _both(check, held.enter_context(turn(folder, purpose, context.warn)))
        facts = ledger_facts(environment, pipeline, parts)
        has_finished_a_load = recover(folder, check, parts, options, facts["scope_hash"])
        if is_real:
            note_output(environment, parts)
        ledger = held.enter_context(open_ledger(folder, check, stored=has_ledger))
        checkpoint = {} if options.full_refresh else starting_checkpoint(folder, context)
        if has_ledger:
            if not (ledger.exists or options.new_load or options.replace):
                check_elsewhere(environment, pipeline, parts, facts, has_state=bool(checkpoint))
                check_earlier_partitions(environment, pipeline, parts, facts)
            _take_up(environment, pipeline, parts, ledger, facts, checkpoint)
        if is_real and parts.terms and (parts.terms.find_by or parts.terms.sends_changes):
            settle_doubts(parts, ledger, checkpoint)
        under = environment.project.root / LOCAL_FOLDER if is_real else None
        workdir = held.enter_context(dlt_folder(folder, under, restore=not (options.full_refresh or context.partition)))
        unloaded = open_unloaded(ledger)
        if options.full_refresh:
            _start_over(ledger, unloaded, context, confirmed=options.resend, is_real=is_real)
        tracer = open_tracer(environment, parts, ledger, unloaded, is_real=is_real)
        loads = Loads(ledger, tracer)
        if new_names := parts.source.follow_renames(checkpoint):
            _follow_renames(loads, ledger, unloaded, checkpoint, new_names, is_real=is_real)
        for file in files_to_read_again(parts, unloaded, checkpoint):
            forget_file(checkpoint, file)
        rejects = environment.rejects_folder(folder.run_name) / f"{result.run_id}.jsonl"
        counts = Counts(
            result, rejects, Redactor(environment.references, parts.chain.withheld), context, unloaded, tracer
        )
        run = Run(
            parts=parts,
            options=options,
            is_real=is_real,
            check_lock=check or (lambda: None),
            ledger=ledger,
            unloaded=unloaded,
            tracer=tracer,
            loads=loads,
            fixes=Fixes(ledger, unloaded, tracer, lambda: set() if context.retry else parts.source.file_names),
            corrections=open_corrections(environment, parts, unloaded, tracer),
            units=Units(unloaded, tracer, parts.source, context, posts=parts.terms is not None),
            counts=held.enter_context(closing(counts)),
            tally=Tally(parts.controls, ledger, context, stores=is_real),
            state=PipelineState(checkpoint, workdir),
            start_state=copy.deepcopy(checkpoint),
            has_finished_a_load=has_finished_a_load,
            started=started,
        )
        yield run


def starting_checkpoint(folder: StateFolder, context: RunContext) -> dict[str, Any]:
    """In a partition, no source goes on where it stopped."""
    return {name: value for name, value in load_checkpoint(folder).items() if name in OWN_KEYS or not context.partition}


def _both(first: LockCheck, second: LockCheck) -> LockCheck:
    def check() -> None:
        first()
        second()

    return check


def _take_up(
    environment: Environment, pipeline: Pipeline, parts: Parts, ledger: Ledger, facts: Facts, checkpoint: dict[str, Any]
) -> None:
    """Go on with the stored ledger only if it speaks for this destination."""
    if checkpoint.get("has_ledger") and not ledger.exists:
        raise ledger.folder.damaged(LEDGER, "it is missing")
    check_scope(environment, ledger, facts, pipeline, parts)
    if token_key := check_token_key(environment, ledger, parts):
        facts["token_key"] = token_key
    if ledger.size and facts["key"] != ledger.facts["key"]:
        facts["key"] = []  # a new key takes over only once the loaded rows have been read again for it
        for file in ledger.files_with_loaded_rows():
            forget_file(checkpoint, file)
    ledger.describe(facts)
    store = ledger.folder.store.capabilities
    if parts.terms and not store.local and not store.conditional_writes:
        parts.context.caution("this state store has no conditional writes: never start two runs at once")


def open_corrections(environment: Environment, parts: Parts, unloaded: UnloadedRows, tracer: Tracer) -> Corrections:
    """A retry has none to lay over its rows: they come as they were fixed."""
    sheet, kept = ({}, []) if parts.context.retry else (parts.corrections, list(unloaded.fixes.values()))
    return Corrections(sheet, kept, [tracer, *other_tracers(environment, parts)], lambda: parts.source.file_names)


def files_to_read_again(parts: Parts, unloaded: UnloadedRows, checkpoint: dict[str, Any]) -> set[str]:
    """Files with rows that are owed: not sent, waiting, or corrected. And those put back after a bad version."""
    ahead: set[str] = unloaded.files_ahead_of_state() & checkpoint.get("files", {}).keys()
    if ahead:
        ahead -= {name for name, is_read in parts.source.plan_files(checkpoint) if is_read}
    owed = unloaded.files("not_sent") | ahead
    if not parts.knows_loaded_rows:
        return owed
    owed |= unloaded.files_with_waiting_rows()
    if parts.corrections:
        rejects = (row for row in unloaded.open_rejects() if row.passed and not row.gone)
        owed |= {row.file for row in rejects if correction_of(parts.corrections, row.id, row.correction)}
    return owed | files_corrected_anew(parts.corrections, checkpoint, parts.source)


def _follow_renames(
    loads: Loads,
    ledger: Ledger,
    unloaded: UnloadedRows,
    checkpoint: dict[str, Any],
    new_names: dict[str, str],
    *,
    is_real: bool,
) -> None:
    """When a loaded file has got another name, all that is known of it goes along, even if the run does not advance."""
    loads.rename(new_names)
    unloaded.rename_files(new_names)
    if is_real:
        unloaded.save()
        save_checkpoint(ledger.folder, checkpoint)
        if ledger.exists:
            ledger.write(renamed={})


def _start_over(ledger: Ledger, unloaded: UnloadedRows, context: RunContext, *, confirmed: bool, is_real: bool) -> None:
    if warning := ledger.resend_warning(confirmed=confirmed or not is_real):
        where = ledger.archive(context.run_id)
        context.caution(f"{warning}; the ledger is archived as {where}" if is_real else warning)
    elif ledger.facts.get("retired"):
        ledger.archive(context.run_id)
    unloaded.start_over()
