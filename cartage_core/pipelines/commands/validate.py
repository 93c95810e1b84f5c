"""`cartage validate`: every mistake that shows without moving data."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from cartage_core.config.project.pipeline import Pipeline, Route
from cartage_core.config.project.project import Project
from cartage_core.config.schedule.scheduled import check_schedules
from cartage_core.errors import CartageError, Collector, Problems, located
from cartage_core.ledger.ledger import open_ledger
from cartage_core.ledger.open_rejects import still_open
from cartage_core.pipelines.assembly import Parts, assemble, build_chain, run_context, unknown_keys
from cartage_core.pipelines.connections import adapter_class, shown
from cartage_core.pipelines.environment import Environment, open_environment
from cartage_core.pipelines.run.preflight import OutputFiles
from cartage_core.pipelines.run.workdir import dlt_folder
from cartage_core.results import RunResult
from cartage_core.state.checkpoint import load_checkpoint
from cartage_core.state.history import read_history


@dataclass
class Check:
    """One group of checks on a pipeline, with its problems and their codes, or what it found to be right."""

    label: str
    ok: bool
    detail: str
    codes: list[str]


@dataclass
class Verdict:
    """What `validate` found for one pipeline file."""

    pipeline: str
    checks: list[Check] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return all(check.ok for check in self.checks)


def check_pipelines(project: Project, files: list[Path], env: str | None) -> list[Verdict]:
    checker = _Checker(project, env, project.name_clashes, OutputFiles(project))
    return [checker.check(path) for path in files]


@dataclass
class _Checker:
    project: Project
    env: str | None
    clashes: dict[Path, CartageError]
    outputs: OutputFiles

    def check(self, path: Path) -> Verdict:
        verdict, pipeline = Verdict(self.project.relative(path)), None
        with _checking(verdict, "pipeline file", self.project.relative(path)) as found:
            pipeline = self.project.read_pipeline(path)
            verdict.pipeline = pipeline.name
            found.errors += [self.clashes[path]] if path in self.clashes else []
            found.errors += self.project.graph.mistakes(pipeline)
            self._schedules(pipeline, found)
        if pipeline is None:
            return verdict
        with _checking(verdict, "environment", self.env or self.project.settings.default_env):
            self.project.environment(self.env)
        if verdict.checks[-1].ok:
            with open_environment(self.project, self.env) as environment:
                self._parts(environment, pipeline, verdict)
        return verdict

    def _schedules(self, pipeline: Pipeline, found: Collector) -> None:
        settings = self.project.settings
        for blocks, defaults in [(pipeline.schedule, settings.orchestrators), (settings.orchestrators, None)]:
            with found.attempt():
                check_schedules(blocks, defaults, settings.environments)

    def _parts(self, environment: Environment, pipeline: Pipeline, verdict: Verdict) -> None:
        notes, chain = RunResult(cautions=verdict.warnings), None
        context = run_context(environment, pipeline, pipeline.routes[0], notes)
        with _checking(verdict, "transforms", f"{len(pipeline.transforms)} steps"), environment.references.guard():
            chain = build_chain(environment, pipeline, context)
            _check_lookups(environment, pipeline)
        no_steps = build_chain(environment, pipeline.model_copy(update={"transforms": ()}), context)
        with _checking(verdict, "connections, secrets and adapters", "all resolve") as found:
            for route in pipeline.routes:
                with found.attempt(), environment.references.guard():
                    context = run_context(environment, pipeline, route, notes)
                    parts = assemble(environment, pipeline, route, context, None, chain or no_steps)
                    self.outputs.claim(parts, route)
                    _advise(parts)
                with found.attempt(), environment.references.guard():
                    _check_state(environment, route)
            for name in {pipeline.source.connection, *(route.destination.connection for route in pipeline.routes)}:
                if name and name in self.project.connections:
                    with found.attempt():
                        self._connection(name, environment.name, verdict)

    def _connection(self, name: str, current: str, verdict: Verdict) -> None:
        """The other environments too: a typo under `prd` should not wait for go-live."""
        connection, adapter = self.project.connection(name), adapter_class(self.project, name)
        for env, settings in connection.envs.items():
            if env not in self.project.settings.environments:
                verdict.warnings.append(f"{connection.at('envs', env)}: '{env}' is not listed in 'environments'")
            if "****" in str(shown(settings)):
                verdict.warnings.append(f"{settings.location}: a password is typed here; use ${{secret:...}}")
        if adapter.settings_model:
            others = [settings for env, settings in connection.envs.items() if env != current]
            what = f"a connection of type {connection.type}"
            Collector(
                [error for one in others for error in unknown_keys(adapter.settings_model, one, what)]
            ).raise_any()


def _check_lookups(environment: Environment, pipeline: Pipeline) -> None:
    for lookup in (step.lookup for step in pipeline.transforms):
        if lookup and lookup.pipeline:
            with located(lookup.at("pipeline")):
                environment.project.graph.looked_up(lookup.pipeline)


def _advise(parts: Parts) -> None:
    by_file = parts.context.incremental and parts.source.capabilities.rereads
    has_key = parts.ledger.key or parts.ledger.group_by
    if parts.terms is None or parts.terms.updates:
        return
    if not parts.ledger.ledger:
        parts.context.caution(
            f"{parts.context.run_name} creates documents and has 'ledger: false': "
            "after a reject or a crash, the next run posts the loaded records again"
        )
    elif not has_key and not by_file:
        parts.context.caution(
            f"{parts.context.run_name} creates documents and has no 'key': once a run has advanced state, "
            "the next one posts whatever it reads again"
        )


def _check_state(environment: Environment, route: Route) -> None:
    """Only a store on this machine is read: validating opens no connection."""
    with located(environment.project.settings.at("state")):
        folder = environment.state_folder(route.run_name)
    if folder.store.capabilities.local:
        load_checkpoint(folder)
        read_history(folder)
        with dlt_folder(environment, folder, holds_lock=False), open_ledger(folder) as ledger:
            sum(1 for _ in still_open(ledger))


@contextmanager
def _checking(verdict: Verdict, label: str, detail: str) -> Iterator[Collector]:
    found = Collector()
    with found.attempt():
        yield found
    problems = Problems(found.errors)
    verdict.checks.append(
        Check(label, not found.errors, str(problems) or detail, [one.code for one in problems.problems])
    )
