"""Run a pipeline to one of its destinations."""

from __future__ import annotations

import copy
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any

from cartage_core.config.project.pipeline import Pipeline, Route
from cartage_core.config.project.project import Project
from cartage_core.contracts.context import PipelineState, Services
from cartage_core.contracts.sources import Source
from cartage_core.dlt_support.workdir import dlt_folder
from cartage_core.errors import CartageError, DecisionNeeded, FatalRunError
from cartage_core.ledger.ledger import Ledger, open_ledger
from cartage_core.ledger.log import LEDGER
from cartage_core.ledger.open_rejects import stored_rejects
from cartage_core.pipelines.assembly import Parts, assemble, new_run_id, run_context
from cartage_core.pipelines.counts import Tally
from cartage_core.pipelines.delivery.base import Delivery
from cartage_core.pipelines.delivery.direct import DirectDelivery
from cartage_core.pipelines.delivery.dlt_load import NativeDelivery
from cartage_core.pipelines.delivery.posting import PostingDelivery
from cartage_core.pipelines.environment import LOCAL_FOLDER, Environment, open_environment
from cartage_core.pipelines.redaction import Redactor
from cartage_core.pipelines.run import finish as ending
from cartage_core.pipelines.run.finish import update_open_rejects
from cartage_core.pipelines.run.flow import RunFlow
from cartage_core.pipelines.run.options import RunOptions
from cartage_core.pipelines.run.preflight import check_route
from cartage_core.pipelines.run.renames import store_renames
from cartage_core.pipelines.run.scope import check_scope, ledger_facts
from cartage_core.pipelines.run.starting_over import confirm_resend
from cartage_core.results import RunResult
from cartage_core.state.checkpoint import forget_file, load_checkpoint
from cartage_core.state.history import record_run
from cartage_core.state.lock import locked

RetrySource = Callable[[Delivery], Source]
"""Gives the open rejects as a source, once the lock is held."""


def run_route(
    project: Project,
    pipeline: Pipeline,
    route: Route,
    options: RunOptions,
    services: Services | None = None,
    retry: RetrySource | None = None,
) -> RunResult:
    """Rejects are part of the result. A FatalRunError carries the counts so far in its `result`."""
    result = RunResult(pipeline=pipeline.name, destination=route.destination.key, run_id=new_run_id())
    with open_environment(project, options.env, services) as environment:
        context = run_context(environment, pipeline, route, result, retry=retry is not None)
        parts = assemble(environment, pipeline, route, context, options.engine)
        check_route(environment, pipeline, parts)
        if options.simulate and parts.terms is None:
            raise CartageError("--simulate needs a destination with a test run, such as SAP", "Use --dry-run.")
        with ExitStack() as held:
            run = _Run(environment, parts, options, result, retry)
            run.prepare(pipeline, held)
            run.execute()
    return result


class _Run:
    def __init__(
        self, environment: Environment, parts: Parts, options: RunOptions, result: RunResult, retry: RetrySource | None
    ) -> None:
        self._environment, self._parts, self._options, self._result, self._retry = (
            environment,
            parts,
            options,
            result,
            retry,
        )
        self._started = time.monotonic()
        self._kind = "retry" if retry else "run"
        self._folder = environment.state_folder(parts.context.run_name)
        self._is_real = options.mode == "post" and (parts.terms is None or parts.terms.commits)
        self._rejects = environment.rejects_folder(self._folder.run_name) / f"{result.run_id}.jsonl"

    def prepare(self, pipeline: Pipeline, held: ExitStack) -> None:
        """Take the lock, and open what is stored. `held` releases it all."""
        environment, parts, options, folder = self._environment, self._parts, self._options, self._folder
        check = held.enter_context(locked(folder, f"{self._kind} {self._result.run_id}")) if self._is_real else None
        has_ledger = parts.ledger.ledger or parts.destination.capabilities.delivery == "dlt_load"
        ledger = held.enter_context(open_ledger(folder, check, stored=has_ledger))
        data = {} if options.full_refresh else load_checkpoint(folder)
        if has_ledger:
            self._take_up(ledger, pipeline, data)
        under = environment.project.root / LOCAL_FOLDER if self._is_real else None
        workdir = held.enter_context(dlt_folder(folder, under, restore=not options.full_refresh))
        self._state = PipelineState(data, workdir)
        if new_names := parts.source.follow_renames(data):
            store_renames(ledger, data, new_names, is_real=self._is_real)
        sum(1 for _ in stored_rejects(folder))  # if that file is damaged, say so before anything is sent
        redactor = Redactor(environment.references, parts.chain.withheld)
        self._tally = held.enter_context(closing(Tally(self._result, self._rejects, redactor, environment.services)))
        self._delivery = self._delivery_class()(
            parts, options, self._tally, ledger, check or (lambda: None), copy.deepcopy(data)
        )

    def _delivery_class(self) -> type[Delivery]:
        return {"posting": PostingDelivery, "dlt_load": NativeDelivery, "direct": DirectDelivery}[
            self._parts.destination.capabilities.delivery
        ]

    def _take_up(self, ledger: Ledger, pipeline: Pipeline, data: dict[str, Any]) -> None:
        if data.get("has_ledger") and not ledger.exists:
            raise self._folder.damaged(LEDGER, "it is missing")
        facts = ledger_facts(self._environment, pipeline, self._parts)
        check_scope(self._environment, ledger, facts, pipeline)
        if ledger.count() and facts["key"] != ledger.facts["key"]:
            facts["key"] = []  # a new key takes over only once the loaded rows have been read again for it
            for (file,) in ledger.query("SELECT DISTINCT file FROM entries WHERE state = 'loaded' AND row IS NOT NULL"):
                forget_file(data, file)
        ledger.describe(facts)
        if (
            not (self._folder.store.capabilities.local or self._folder.store.capabilities.conditional_writes)
            and self._parts.terms
        ):
            self._parts.context.caution("this state store has no conditional writes: never start two runs at once")

    def execute(self) -> None:
        if self._options.full_refresh:
            self._start_over()
        source = self._retry(self._delivery) if self._retry else self._parts.source
        self._record(ended=False)
        try:
            self._move(source)
        except BaseException as error:
            failure = _stopped(error) if isinstance(error, KeyboardInterrupt | SystemExit) else error
            safe = self._environment.references.mask_error(failure) if isinstance(failure, Exception) else None
            self._result.fatal = safe.message if safe else "interrupted"
            with suppress(Exception):  # the first error is the one to report
                self._delivery.abandon()
            with suppress(Exception):
                self._close()
            if safe is None:
                raise
            if isinstance(safe, FatalRunError):
                safe.result = self._result
            raise safe from None
        self._close()

    def _start_over(self) -> None:
        ledger = self._delivery.ledger
        if meaning := confirm_resend(ledger, self._options.resend or not self._is_real):
            where = ledger.archive(self._result.run_id)
            self._parts.context.caution(meaning + (f"; the ledger is archived as {where}" if self._is_real else ""))

    def _move(self, source: Source) -> None:
        delivery, result, engine = self._delivery, self._result, self._parts.engine
        flow = RunFlow(delivery, source, self._state)
        engine.drive(flow)
        delivery.finish()
        self._tally.balance()
        if self._is_real and result.not_sent:
            self._parts.context.caution(f"the destination did not account for {result.not_sent:,} records")
        is_clean = not result.rejected and not result.in_doubt
        advances = not self._retry and (is_clean or self._options.advance_state)
        if self._is_real:  # the rejects are stored first: behind the checkpoint, no run would find them again
            update_open_rejects(delivery, self._state, passed=advances)
        if self._is_real and advances:
            ending.advance(delivery, self._state)

    def _close(self) -> None:
        result, delivery = self._result, self._delivery
        self._tally.balance()
        result.seconds = round(time.monotonic() - self._started, 3)
        result.unresolved = delivery.ledger.records("in_doubt")
        for line in self._parts.chain.summary():
            self._parts.context.note(line)
        delivery.check_lock()
        if result.rejects_path and self._options.rejects_in_store and not self._folder.store.capabilities.local:
            key = self._folder.key(f"rejects/{self._rejects.name}")
            with Path(result.rejects_path).open("rb") as file:
                self._environment.store.put(key, file)
            result.rejects_path = self._environment.store.url(key)
        if self._is_real and result.fatal and delivery.has_begun:
            update_open_rejects(delivery, self._state, passed=False)
        self._record(ended=True)

    def _record(self, ended: bool) -> None:
        if self._is_real:
            record_run(self._folder, self._result, self._kind, ended=ended)


def _stopped(signal: BaseException) -> DecisionNeeded:
    if isinstance(signal, SystemExit):
        return DecisionNeeded("a step or source called sys.exit", "Raise an exception there instead.")
    return DecisionNeeded("the run was interrupted", "Run it again to go on.")
