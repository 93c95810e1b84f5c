"""A pipeline's whole source, whatever state says, and what would not get through its steps or fit its targets."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from cartage_core.config.project.pipeline import Pipeline, Route
from cartage_core.config.project.project import Project
from cartage_core.config.project.steps import FUNCTION_KINDS
from cartage_core.contracts.context import PipelineState, Services
from cartage_core.contracts.engines import DltLoad
from cartage_core.contracts.steps import StepResult
from cartage_core.ledger.ledger import open_ledger
from cartage_core.ledger.unloaded import UnloadedRows
from cartage_core.pipelines.assembly import Parts, assemble, run_context
from cartage_core.pipelines.corrections import Corrections, mended
from cartage_core.pipelines.environment import Environment, open_environment
from cartage_core.pipelines.profile.table import CountedMisfit, TableProfiler
from cartage_core.pipelines.redaction import Redactor
from cartage_core.pipelines.run.sealing import open_tracer
from cartage_core.pipelines.run.start import open_corrections
from cartage_core.records import Batch
from cartage_core.results import RunResult
from cartage_core.tables.detect.title_rows import folded
from cartage_core.transforms.builtin.fields import matching, spell
from cartage_core.transforms.chain import StepFailed
from cartage_core.transforms.flow_of_fields import origins


def profile_pipeline(
    project: Project, pipeline: Pipeline, routes: Sequence[Route], env: str | None, services: Services | None = None
) -> dict[str, Any]:
    """The object that `profile --json` prints. `routes` are those of one table and partition. Nothing is stored."""
    pipeline, notes = pipeline.of(routes[0]), RunResult()
    with open_environment(project, env, services, routes[0].values) as environment:
        assembled = {
            route.destination.key: assemble(
                environment, pipeline, route, run_context(environment, pipeline, route, notes), None
            )
            for route in routes
        }
        for one in assembled.values():
            one.destination.prepare(live=False)
        parts = assembled[routes[0].destination.key]
        with open_ledger(environment.state_folder(routes[0].run_name), stored=False) as ledger:
            unloaded = UnloadedRows(ledger)
            tracer = open_tracer(environment, parts, ledger, unloaded, is_real=False)
            flow = _ProfileFlow(environment, parts, assembled, open_corrections(environment, parts, unloaded, tracer))
            parts.previewing_engine.drive(flow)
        flow.check_fields()
        columns = [column.to_dict(is_withheld=flow.withholds(name)) for name, column in flow.profiler.columns()]
        return {
            "pipeline": pipeline.name,
            **routes[0].place,
            "env": environment.name,
            **environment.references.mask(flow.profiler.to_dict(columns)),
            "notes": [*notes.notes, *notes.cautions, *flow.notes],
        }


class _ProfileFlow:
    """What the engine drives. The source is read once, for all destinations."""

    dlt_load: DltLoad | None = None

    def __init__(
        self, environment: Environment, parts: Parts, assembled: dict[str, Parts], corrections: Corrections
    ) -> None:
        self.context, self.destination, self.state = parts.context, parts.destination, PipelineState()
        self.source, self.has_steps = mended(parts.source, corrections), True
        self.profiler, self.notes = TableProfiler(environment.services), list[str]()
        self._masker, self._chain, self._corrections = environment.references, parts.chain, corrections
        self._destinations = {name: one.destination for name, one in assembled.items()}
        self._withheld = set(map(folded, parts.chain.withheld))
        self._read: set[str] = set()
        self._fields: dict[str, None] = {}
        specs = [spec for spec, _ in parts.chain.steps]
        self._hidden_origins = [  # of each anonymized field that a function of the user's may have made
            set(map(folded, origins(specs[:at], [name])))
            for at, spec in enumerate(specs)
            if any(earlier.kind in FUNCTION_KINDS for earlier in specs[:at])
            for name in spec.anonymize or ()
        ]

    def feed(self, batch: Batch) -> None:
        self.deliver(batch, self.apply(batch))

    def apply(self, batch: Batch) -> StepResult:
        self.profiler.see(batch)
        self._read |= {folded(str(name)) for name in batch.fields}
        try:
            passed = self._chain.apply(self._corrections.apply(batch))
        except StepFailed as failure:
            passed = StepResult(batch.take([]), errors=[failure.reject])
            self.notes[:] = ["a step with 'on_error: fail' would stop a run, so rows near that one were not checked"]
        redactor = Redactor(self._masker, self._read if self._withholds_all else self._withheld)
        for reject in passed.errors:
            self.profiler.reject(reject, redactor.reject(reject, reject.original).cause or reject.code)
        return passed

    def deliver(self, batch: Batch, passed: StepResult) -> None:
        records, prefix = passed.records, f"{batch.origin.table}." if batch.origin.table else ""
        present = {f"{prefix}{name}": name for name in records.fields} if records else {}
        for key, destination in self._destinations.items():
            for column in destination.expected_fields():
                # The headers are spelt for the first destination. A run into another would spell them for that.
                found = column if destination is self.destination else matching(column, list(present), None)
                if found is None or found not in present:
                    continue
                self._fields[column] = None
                for value, times, at in _distinct(records, present[found]):
                    for target, problem in destination.misfits(column, value):
                        example = None if self.withholds(present[found]) else spell(value)
                        misfit = CountedMisfit("destination", problem, column, target, key, records.source(at), example)
                        self.profiler.count(misfit, times)
        self._fields |= dict.fromkeys(present)

    def check_fields(self) -> None:
        """A mapped field that the data lacks stops a run, and so it stops this."""
        for destination in self._destinations.values() if self._fields else ():
            destination.check_fields(self._fields.keys())

    def withholds(self, name: str) -> bool:
        return self._withholds_all or folded(str(name)) in self._withheld

    @property
    def _withholds_all(self) -> bool:
        """Where a function has made a field that is then anonymized, any column may have gone into it."""
        return any(not names <= self._read for names in self._hidden_origins)


def _distinct(records: Batch, name: str) -> Iterator[tuple[Any, int, int]]:
    """A field's values, each with how often it occurs and where first. Only columns are worth grouping."""
    cells = records.frame[name] if records.is_columnar else None
    if cells is None or cells.dtype == pl.Object or cells.dtype.is_nested():
        return ((row.get(name), 1, at) for at, row in enumerate(records.rows))
    groups = cells.to_frame("cell").with_row_index("at").group_by("cell", maintain_order=True)
    return groups.agg(pl.len(), pl.col("at").first()).iter_rows()
