"""The start of a run: it takes the lock, and opens what earlier runs have stored."""

from __future__ import annotations

import copy
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from typing import Any

from cartage_core.config.project.pipeline import Pipeline
from cartage_core.contracts.context import PipelineState
from cartage_core.dlt_support.workdir import dlt_folder
from cartage_core.ledger.ledger import Ledger, open_ledger
from cartage_core.ledger.loads import Loads
from cartage_core.ledger.log import LEDGER
from cartage_core.ledger.open_rejects import rename_files, stored_rejects
from cartage_core.ledger.repeats import Answer
from cartage_core.pipelines.assembly import Parts
from cartage_core.pipelines.counts import Counts
from cartage_core.pipelines.environment import LOCAL_FOLDER, Environment
from cartage_core.pipelines.redaction import Redactor
from cartage_core.pipelines.run.options import RunOptions
from cartage_core.pipelines.run.scope import check_scope, check_token_key, ledger_facts
from cartage_core.results import RunResult
from cartage_core.state.checkpoint import forget_file, load_checkpoint, save_checkpoint
from cartage_core.state.lock import LockCheck, locked


@dataclass
class Run:
    """One run of one route, with all that it holds while it lasts."""

    parts: Parts
    options: RunOptions
    is_real: bool  # False for a rehearsal, which takes no lock and stores nothing
    check_lock: LockCheck
    ledger: Ledger
    loads: Loads
    counts: Counts
    state: PipelineState
    start_state: dict[str, Any]  # the checkpoint before the source moved it on
    has_begun: bool = False  # whether the destination may have changed
    started: float = field(default_factory=time.monotonic)

    @property
    def kind(self) -> str:
        return "retry" if self.parts.context.retry else "run"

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
    has_ledger = parts.ledger.ledger or parts.destination.capabilities.delivery == "dlt_load"
    with ExitStack() as held:
        purpose = f"{'retry' if context.retry else 'run'} {result.run_id}"
        check = held.enter_context(locked(folder, purpose)) if is_real else None
        ledger = held.enter_context(open_ledger(folder, check, stored=has_ledger))
        checkpoint = {} if options.full_refresh else load_checkpoint(folder)
        if has_ledger:
            _take_up(environment, pipeline, parts, ledger, checkpoint)
        under = environment.project.root / LOCAL_FOLDER if is_real else None
        workdir = held.enter_context(dlt_folder(folder, under, restore=not options.full_refresh))
        rejects = environment.rejects_folder(folder.run_name) / f"{result.run_id}.jsonl"
        counts = Counts(result, rejects, Redactor(environment.references, parts.chain.withheld), environment.services)
        held.enter_context(closing(counts))
        state = PipelineState(checkpoint, workdir)
        run = Run(parts, options, is_real, check or (lambda: None), ledger, Loads(ledger), counts, state, {})
        _follow_renames(run)
        run.start_state, run.started = copy.deepcopy(checkpoint), started
        sum(1 for _ in stored_rejects(folder))  # if that file is damaged, say so before anything is sent
        if options.full_refresh:
            _start_over(run)
        yield run


def _take_up(
    environment: Environment, pipeline: Pipeline, parts: Parts, ledger: Ledger, checkpoint: dict[str, Any]
) -> None:
    """Go on with the stored ledger only if it speaks for this destination."""
    if checkpoint.get("has_ledger") and not ledger.exists:
        raise ledger.folder.damaged(LEDGER, "it is missing")
    facts = ledger_facts(environment, pipeline, parts)
    check_scope(environment, ledger, facts, pipeline, posts=parts.terms is not None)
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


def _follow_renames(run: Run) -> None:
    """When a loaded file has got another name, all that is known of it goes along, even if the run does not advance."""
    if new_names := run.parts.source.follow_renames(run.state.data):
        run.loads.rename(new_names)
        if run.is_real:
            rename_files(run.ledger.folder, new_names)
            save_checkpoint(run.ledger.folder, run.state.data)
            if run.ledger.exists:
                run.ledger.write(renamed={})


def _start_over(run: Run) -> None:
    if warning := run.ledger.resend_warning(confirmed=run.options.resend or not run.is_real):
        where = run.ledger.archive(run.parts.context.run_id)
        run.parts.context.caution(f"{warning}; the ledger is archived as {where}" if run.is_real else warning)
