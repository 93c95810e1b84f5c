"""Carry a package's transformed files to the pipelines that read them, where steps share no disk.

They travel through the state store. Raw files never do, so what is anonymized stays so.
"""

from __future__ import annotations

import shutil
from collections.abc import Collection
from pathlib import Path

from cartage_core.config.package.descriptor import Package, Resource, load_package
from cartage_core.config.project.names import identifier
from cartage_core.config.project.pipeline import Pipeline
from cartage_core.pipelines.environment import open_environment
from cartage_core.storage.atomic import Replacement
from cartage_dagster.steps import StepRuntime


def upload_resources(runtime: StepRuntime, package: Package, names: Collection[str]) -> None:
    """Each resource has its own copy of the descriptor, as the next transform may run on another machine."""
    descriptor = package.written_path
    with open_environment(runtime.project, runtime.env, runtime.services) as environment:
        for resource in load_package(descriptor, runtime.project.root).select(names):
            for part, path in (("data", package.folder / str(resource.path)), ("descriptor", descriptor)):
                with path.open("rb") as file:
                    environment.store.put(_key(package, environment.name, resource.name, part), file)


def download_sources(runtime: StepRuntime, pipeline: Pipeline) -> None:
    """The resources that `pipeline` reads, if they have to travel."""
    for source in pipeline.source.tables.values():
        if (read := runtime.project.graph.resource(source)) and runtime.transfers_files:
            _download(runtime, *read)


def _download(runtime: StepRuntime, package: Package, resource: Resource) -> None:
    """The source then checks the file against the descriptor's hash, and both against today's YAML."""
    descriptor, name = package.written_path, resource.name
    with open_environment(runtime.project, runtime.env, runtime.services) as environment:

        def fetch(part: str, path: Path) -> bool:
            if (stored := environment.store.open(_key(package, environment.name, name, part))) is None:
                return False
            with stored, Replacement(path) as file:
                shutil.copyfileobj(stored, file)
            return True

        if fetch("descriptor", descriptor):
            fetch("data", package.folder / str(load_package(descriptor, runtime.project.root).resource(name).path))


def _key(package: Package, env: str, name: str, part: str) -> str:
    """No run name has a dash."""
    return f"data-packages/{env}/{identifier(package.label)}/{identifier(name)}/{part}"
