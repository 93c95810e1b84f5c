"""`cartage validate`: every mistake that shows without moving data."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from cartage_core.config.project.pipeline import Pipeline, Route
from cartage_core.config.project.project import Project
from cartage_core.config.schedule.scheduled import check_schedules
from cartage_core.config.secrets.masking import MASK
from cartage_core.config.secrets.references import referenced
from cartage_core.contracts.context import Services
from cartage_core.dlt_support.workdir import dlt_folder
from cartage_core.errors import Collector, Problems, located
from cartage_core.ledger.ledger import open_ledger
from cartage_core.ledger.unloaded import UnloadedRows
from cartage_core.pipelines.assembly import Parts, assemble, build_chain, run_context, unknown_keys
from cartage_core.pipelines.connections import adapter_class, shown
from cartage_core.pipelines.environment import Environment, open_environment
from cartage_core.pipelines.partitions import as_examples
from cartage_core.pipelines.reconcile.reading_back import side_source
from cartage_core.pipelines.run.outputs import check_inputs_stay, check_outputs
from cartage_core.pipelines.run.partitioned import check_partitioned
from cartage_core.pipelines.run.preflight import check_lookups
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


def check_pipelines(project: Project, files: list[Path], env: str | None, table: str | None = None) -> list[Verdict]:
    """A verdict for each table, or for the file."""
    writers: dict[Path, Route] = {}
    verdicts, services = [], Services()
    for path in files:
        unread = Verdict(project.relative(path))
        with _checking(unread, "pipeline file", ""):
            file = project.read_pipeline(path)
        verdicts += (
            [_verdict(project, one, env, writers, services) for one in file.of_table(table)] if unread.ok else [unread]
        )
    return verdicts


def _verdict(
    project: Project, pipeline: Pipeline, env: str | None, writers: dict[Path, Route], services: Services
) -> Verdict:
    verdict, path, settings = Verdict(pipeline.label), pipeline.path, project.settings
    with _checking(verdict, "pipeline file", project.relative(path)) as found:
        if path in project.name_clashes:
            found.add(project.name_clashes[path])
        found.errors += project.graph.mistakes(pipeline)
        for blocks, defaults in [(pipeline.schedule, settings.orchestrators), (settings.orchestrators, None)]:
            with found.attempt():
                check_schedules(blocks, defaults, settings.environments)
    with _checking(verdict, "environment", env or settings.default_env):
        project.environment(env)
    if verdict.checks[-1].ok:
        (route,) = as_examples(pipeline, pipeline.routes[:1])
        with open_environment(project, env, services, route.values) as environment:
            _check_parts(environment, pipeline.of(route), verdict, writers)
        verdict.warnings += _vars_lacking(project, pipeline, project.environment(env))
    return verdict


def _vars_lacking(project: Project, pipeline: Pipeline, checked: str) -> Iterator[str]:
    """In the other environments: a var that `prd` lacks should not wait for go-live."""
    settings = project.settings
    for name in sorted(referenced(pipeline.block, "var") & settings.vars.get(checked, {}).keys()):
        if lacking := [env for env in settings.environments if name not in settings.vars.get(env, {})]:
            yield f"{settings.at('vars')}: ${{var:{name}}} has no value in {', '.join(lacking)}"


def _check_parts(environment: Environment, pipeline: Pipeline, verdict: Verdict, writers: dict[Path, Route]) -> None:
    notes, guard = RunResult(cautions=verdict.warnings), environment.references.guard
    context = run_context(environment, pipeline, pipeline.routes[0], notes)
    chain = build_chain(environment, _without_steps(pipeline), context)  # if the steps are wrong
    with _checking(verdict, "transforms", f"{len(pipeline.steps)} steps"), guard():
        chain = build_chain(environment, pipeline, context)
        check_lookups(environment, chain)
    with _checking(verdict, "connections, secrets and adapters", "all resolve") as found:
        for route in pipeline.routes:
            with found.attempt(), guard():
                context = run_context(environment, pipeline, route, notes)
                _advise(parts := assemble(environment, pipeline, route, context, None, chain))
                check_partitioned(environment, pipeline, parts)
                for adapter in (parts.source, parts.destination):
                    with found.attempt(), guard():
                        adapter.prepare(live=False)
                if spec := route.destination.read_back:
                    with found.attempt(), guard(), located(spec.at("source")):
                        side_source(environment, spec, parts).prepare(live=False)
                if parts.destination.capabilities.replaces_file:
                    check_inputs_stay(environment, pipeline, parts, connect=False)
            with found.attempt(), guard():
                _check_state(environment, route)
        with found.attempt(), guard():
            check_outputs(environment, pipeline, writers)
        for name in _connections_of(pipeline):
            if name and name in environment.project.connections:
                with found.attempt():
                    _check_connection(environment, name, verdict, found)


def _connections_of(pipeline: Pipeline) -> set[str | None]:
    names = {table.connection for table in pipeline.source.tables.values()}
    return (
        names | {step.connection for step in pipeline.steps} | {one.destination.connection for one in pipeline.routes}
    )


def _without_steps(pipeline: Pipeline) -> Pipeline:
    return pipeline.model_copy(update={"transforms": (), "source": pipeline.source.tables[None]})


def _check_connection(environment: Environment, name: str, verdict: Verdict, found: Collector) -> None:
    """The other environments too: a typo under `prd` should not wait for go-live."""
    connection, model = environment.project.connection(name), adapter_class(environment.project, name).settings_model
    for env, settings in connection.envs.items():
        if env not in environment.project.settings.environments:
            verdict.warnings.append(f"{connection.at('envs', env)}: '{env}' is not listed in 'environments'")
        if MASK in str(shown(settings)):
            verdict.warnings.append(f"{settings.location}: a password is typed here; use ${{secret:...}}")
        if model and env != environment.name:
            found.errors += unknown_keys(model, settings, f"a connection of type {connection.type}")


def _advise(parts: Parts) -> None:
    by_file = parts.context.incremental and parts.source.capabilities.rereads
    if parts.terms is None or parts.terms.updates or parts.terms.find_by:
        return
    if not parts.ledger.ledger:
        parts.context.caution(
            f"{parts.context.run_name} creates documents and has 'ledger: false': "
            "after a reject or a crash, the next run posts the loaded records again"
        )
    elif not parts.key and not by_file:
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
        with dlt_folder(folder), open_ledger(folder) as ledger:
            UnloadedRows(ledger)


@contextmanager
def _checking(verdict: Verdict, label: str, detail: str) -> Iterator[Collector]:
    found = Collector()
    with found.attempt():
        yield found
    problems = Problems(found.errors)
    verdict.checks.append(
        Check(label, not found.errors, str(problems) or detail, [one.code for one in problems.problems])
    )
