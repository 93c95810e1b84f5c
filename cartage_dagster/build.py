"""A project's YAML as Dagster definitions. Building them reads no secret, data file or user code."""

from __future__ import annotations

import gc
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dagster as dg

from cartage_core.config.package.descriptor import Package
from cartage_core.config.package.repositories import Repositories
from cartage_core.config.project.discovery import ENV_VARIABLE
from cartage_core.config.project.pipeline import Pipeline
from cartage_core.config.project.project import open_project
from cartage_core.config.schedule.scheduled import Scheduled
from cartage_core.errors import CartageError, Collector, located, suggest
from cartage_dagster.automation import Automation, eager_sensors, file_sensors, jobs_and_schedules
from cartage_dagster.packages.assets import package_asset
from cartage_dagster.packages.input_checks import input_checks
from cartage_dagster.packages.specs import PackageKeys, package_assets
from cartage_dagster.pipelines.assets import route_asset
from cartage_dagster.pipelines.specs import pipeline_assets
from cartage_dagster.project_view import ProjectView
from cartage_dagster.resources import CartageConnection, CartageResource
from cartage_dagster.translator import CartageAsset, CartageTranslator, Specs, translate


def build_definitions(
    path: str | Path,
    *,
    env: str | None = None,
    prefix: str | None = None,
    translator: CartageTranslator | None = None,
    resources: Mapping[str, Any] | None = None,
) -> dg.Definitions:
    """The assets, checks, resources, jobs, schedules and sensors of the project at or above `path`.

    Args:
        env: The environment. Default: $CARTAGE_ENV, else the project's `default_env`.
        prefix: Goes before every key and name, so that several projects fit into one code location.
        translator: Changes asset keys and specs.
        resources: Take the place of the `cartage` resource or of connections, by key.
    """
    try:
        project = open_project(Path(path), env or os.environ.get(ENV_VARIABLE))
        view = ProjectView(project, env, prefix)
        project.environment(view.named_env)
        with _collector_paused():
            return _build(view, translator or CartageTranslator(), resources or {})
    except CartageError as error:
        problem = "\n".join(f"{one} [{one.code}]" for one in error.problems)
    raise dg.DagsterInvalidDefinitionError(problem)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """All that is built here lives on, so the garbage collector would only walk it again and again."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():  # the pair moves all of it to the oldest generation without a walk
            gc.freeze()
            gc.unfreeze()
        if was_on:
            gc.enable()


def _build(view: ProjectView, translator: CartageTranslator, resources: Mapping[str, Any]) -> dg.Definitions:
    models = view.project.members()
    specs = translate(view, _described(view, models), translator)
    steps, automations = [], []
    for model in models:
        own = _steps(view, model, specs)
        steps += own
        automations.append(Automation(view, model, [key for step in own for key in step.keys]))
    executed = {key for automation in automations for key in automation.keys}
    jobs, schedules = jobs_and_schedules(view, automations)
    return dg.Definitions(
        assets=[*steps, *{spec.key: spec for spec in specs.values() if spec.key not in executed}.values()],
        asset_checks=[check for one in models if isinstance(one, Package) for check in input_checks(view, one, specs)],
        resources=_resources(view, resources),
        jobs=jobs,
        schedules=schedules,
        sensors=[*file_sensors(view, automations), *eager_sensors(view, automations)],
    )


def _described(view: ProjectView, models: Sequence[Scheduled]) -> list[CartageAsset]:
    found, assets, repositories = Collector(), list[CartageAsset](), Repositories()
    for model in models:
        if isinstance(model, Pipeline):
            for pipeline in model.expanded:
                with found.attempt(), located(pipeline.at()):
                    assets += pipeline_assets(view, pipeline)
        else:
            with found.attempt(), located(model.at()):
                repositories.claim(model)
                assets += package_assets(view, model)
    found.raise_any()
    return assets


def _steps(view: ProjectView, model: Scheduled, specs: Specs) -> list[dg.AssetsDefinition]:
    if isinstance(model, Pipeline):
        return [route_asset(view, model.of(route), route, specs) for route in model.routes]
    keys = PackageKeys(view, model, specs)
    return [package_asset(view, model, keys)] if keys.specs else []


def _resources(view: ProjectView, given: Mapping[str, Any]) -> dict[str, Any]:
    connections = view.project.connections.items()
    keys = [view.claim("resource", view.connection_key(name), connection.at()) for name, connection in connections]
    own = {view.cartage_key: CartageResource(), **{key: CartageConnection() for key in keys}}
    if unknown := given.keys() - own.keys():  # or a test with a misspelt override would load the real system
        key = min(unknown)
        raise CartageError(f"there is no resource '{key}' to replace", suggest(key, own), code="unknown_name")
    return own | dict(given)
