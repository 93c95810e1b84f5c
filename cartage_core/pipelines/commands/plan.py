"""`cartage plan`: what a run would read, and its first records before and after the steps."""

from __future__ import annotations

from contextlib import suppress
from itertools import islice
from typing import Any

from cartage_core.config.project.pipeline import Pipeline, Route
from cartage_core.config.project.project import Project
from cartage_core.contracts.context import PipelineState, Services
from cartage_core.contracts.engines import DltLoad
from cartage_core.contracts.steps import StepResult
from cartage_core.dlt_support.workdir import dlt_folder
from cartage_core.errors import CartageError
from cartage_core.ledger.ledger import open_ledger
from cartage_core.ledger.lineage import Tracer, key_of
from cartage_core.ledger.spool import group_label, nested
from cartage_core.ledger.unloaded import UnloadedRows
from cartage_core.pipelines.assembly import Parts, assemble, run_context
from cartage_core.pipelines.connections import shown
from cartage_core.pipelines.corrections import Corrections, mended
from cartage_core.pipelines.delivery.linking import stager_for
from cartage_core.pipelines.delivery.staging import Stager
from cartage_core.pipelines.delivery.ticket import records_of, why_held
from cartage_core.pipelines.environment import Environment, open_environment
from cartage_core.pipelines.redaction import Redactor
from cartage_core.pipelines.run.flow import whole_rows
from cartage_core.pipelines.run.sealing import open_tracer
from cartage_core.pipelines.run.start import files_to_read_again, open_corrections, starting_checkpoint
from cartage_core.records import SOURCE, Batch, Record
from cartage_core.results import RunResult
from cartage_core.state.checkpoint import forget_file
from cartage_core.transforms.chain import StepFailed


def plan_route(
    project: Project,
    pipeline: Pipeline,
    route: Route,
    env: str | None,
    engine: str | None,
    count: int,
    services: Services | None = None,
) -> dict[str, Any]:
    """The object that `plan --json` prints."""
    pipeline, notes = pipeline.of(route), RunResult()
    with open_environment(project, env, services, route.values) as environment:
        parts = assemble(environment, pipeline, route, run_context(environment, pipeline, route, notes), engine)
        folder, source = environment.state_folder(route.run_name), parts.source
        state = starting_checkpoint(folder, parts.context)
        with (
            dlt_folder(folder, restore=not parts.context.partition) as workdir,
            open_ledger(folder, stored=False) as ledger,
        ):
            has_documents = parts.context.children or (parts.terms and parts.ledger.group_by)
            staging = stager_for(parts, ledger, Tracer()) if has_documents else None
            unloaded = UnloadedRows(ledger)
            for file in files_to_read_again(parts, unloaded, state):
                forget_file(state, file)
            files = source.plan_files(state) if source.capabilities.lists_files else None
            tracer = open_tracer(environment, parts, ledger, unloaded, is_real=False)
            corrections = open_corrections(environment, parts, unloaded, tracer)
            flow = _PlanFlow(parts, PipelineState(state, workdir), staging, corrections)
            with suppress(_Enough):
                parts.previewing_engine.drive(flow)
            if flow.lacking:
                raise flow.lacking
            sample = _sample(parts, flow, Redactor(environment.references, parts.chain.withheld), count)
        return {
            "pipeline": pipeline.name,
            **route.place,
            "env": environment.name,
            "engine": parts.engine_name,
            "source": _side(environment, pipeline.source.connection, pipeline.source.type, pipeline.source.options),
            "destination": _side(
                environment,
                route.destination.connection,
                None,
                route.destination.options.without("mapping", "constants"),
            ),
            "files": files and [{"file": name, "process": process} for name, process in files],
            **environment.references.mask(sample),
            "payload_label": parts.destination.preview_label,
            "payload_syntax": parts.destination.preview_syntax,
            "notes": notes.notes,
            "cautions": notes.cautions,
        }


class _Enough(BaseException):
    """Stops the source. Not an Exception, so that no source mistakes it for a failure of its own."""


class _PlanFlow:
    """Keeps the first batch, and reads on only while a mapped field has not turned up.

    With `staging` it reads everything, since any later row may belong to one of the first documents.
    """

    dlt_load: DltLoad | None = None

    def __init__(self, parts: Parts, state: PipelineState, staging: Stager | None, corrections: Corrections) -> None:
        self.context, self.destination, self.state = parts.context, parts.destination, state
        self.source, self._corrections = mended(parts.source, corrections), corrections
        self.has_steps = bool(parts.chain.steps)
        self.first: StepResult | None = None
        self.read: list[Record] = []
        self.lacking: CartageError | None = None
        self.staging = staging
        self._through_steps = staging.through_steps if staging else parts.chain.apply
        self._fields: dict[str, None] = {}

    def feed(self, batch: Batch) -> None:
        for number, part in enumerate(batch.slices(self.context.batch_size) if batch else [batch]):
            passed = self.apply(part)
            if number == 0:
                passed.errors = batch.faults + passed.errors
            if self.first is None:
                self.first, self.read = passed, [_as_read(part, index) for index in range(len(part))]
            if self.staging:
                self.staging.add(part, passed)
            elif self._has_all_fields(passed.records):
                raise _Enough

    def _has_all_fields(self, records: Batch) -> bool:
        if records:
            self._fields |= dict.fromkeys(records.fields)
            try:
                self.destination.check_fields(self._fields.keys())
                self.lacking = None
            except CartageError as error:
                self.lacking = error
        return self.lacking is None

    def apply(self, batch: Batch) -> StepResult:
        try:
            return whole_rows(self._through_steps(self._corrections.apply(batch)))
        except StepFailed as failure:
            failure.reject.message += " (on_error: fail, so a run would stop here)"
            return StepResult(batch.take([]), errors=[failure.reject])

    def deliver(self, batch: Batch, passed: StepResult) -> None:
        """A plan sends nothing."""


def _as_read(batch: Batch, index: int) -> Record:
    source = batch.source(index)
    return batch.origin.row(index) | ({SOURCE: source} if source else {})


def _sample(parts: Parts, flow: _PlanFlow, redactor: Redactor, count: int) -> dict[str, Any]:
    passed, records = flow.first or StepResult(Batch.of([])), flow.read[:count]
    errors = [redactor.reject(error, error.original) for error in passed.errors]
    outputs: list[Record | None] = list(passed.records.rows[:count])
    skipped = {}
    if not parts.chain.has("batch"):
        by_position = dict(zip(passed.records.positions, passed.records.rows, strict=True))
        outputs = outputs if None in by_position else [by_position.get(index) for index in range(len(records))]
        reasons = {error.position: error.message for error in reversed(errors)}
        skipped = {str(at): reasons.get(at, "filtered out") for at, output in enumerate(outputs) if output is None}
    kept = [output for output in outputs if output is not None]
    if flow.staging:
        payloads = _documents(parts, flow.staging, kept)
    else:
        payloads = parts.destination.preview(kept) if kept else []
    if len(payloads) == len(kept):  # fewer where rows make one document
        remaining = iter(payloads)
        payloads = [None if output is None else next(remaining) for output in outputs]
    return {
        "records": [redactor.record(record) for record in records],
        "transformed": outputs,
        "payloads": payloads or [None] * len(outputs),
        "skipped": skipped,
        "transform_errors": [f"{error.source}: {error.message}" if error.source else error.message for error in errors],
    }


def _documents(parts: Parts, staging: Stager, sampled: list[Record]) -> list[Any]:
    """The whole documents that the sampled records belong to, as a run would send them."""
    staging.check()
    staging.place_rejects()
    wanted, payloads = {group_label(key_of(record, parts.ledger.group_by)) for record in sampled}, []
    documents = islice((rows for rows in staging.spool.documents() if rows[0].group in wanted), len(wanted))
    if parts.context.children:  # each sampled record is the root of a document
        roots = {record.get(SOURCE) for record in sampled}
        documents = islice((rows for rows in staging.spool.documents() if rows[0].trace.source in roots), len(sampled))
    for rows in documents:
        if any(row.reject for row in rows):
            payloads.append({"rejected": why_held(rows)[1]})
        elif parts.terms:
            payloads += parts.destination.preview(records_of(rows))
        else:
            payloads += parts.destination.preview([nested(rows, with_sources=False)])
    return payloads


def _side(environment: Environment, connection: str | None, type_name: str | None, options: Any) -> dict[str, Any]:
    if connection is None:
        return {"type": type_name, "options": shown(options)}
    settings = environment.project.connection_settings(connection, environment.name)
    kind = environment.project.connection(connection).type
    return {"connection": connection, "type": kind, "config": shown(settings), "options": shown(options)}
