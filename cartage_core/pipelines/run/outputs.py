"""The file that a destination writes: it is no input, and no other destination writes it."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from cartage_core.config.project.pipeline import Pipeline, Route
from cartage_core.errors import CartageError
from cartage_core.pipelines.assembly import Parts, build_destination, run_context
from cartage_core.pipelines.connections import destination_capabilities
from cartage_core.pipelines.environment import Environment
from cartage_core.pipelines.inputs import others_inputs, own_input
from cartage_core.results import RunResult
from cartage_core.state.checkpoint import STATE
from cartage_core.state.folder import VERSION, json_line
from cartage_core.state.hashing import digest
from cartage_core.state.history import HISTORY

OUTPUT = "output.json"


def check_inputs_stay(environment: Environment, pipeline: Pipeline, parts: Parts, *, connect: bool = True) -> None:
    """A destination's file is none of its own pipeline's inputs, or of the project's files.

    It may be written for another pipeline to read. But a file that this one did not write last time is not its
    output, unless the reader's `depends_on` says so. Without `connect`, a remote state store is not asked about that.
    """
    path, run_name = parts.destination.output_path(), parts.context.run_name
    name = environment.project.relative(path)
    place = next(route.destination.at() for route in pipeline.routes if route.run_name == run_name)
    if own := own_input(environment, pipeline, path):
        raise own.refusal(name, "Set another 'file', or another 'path' on the connection.", place)
    may_ask = connect or environment.store.capabilities.local
    if not path.exists() or not may_ask or _has_written(environment, run_name, path):
        return
    for other in others_inputs(environment, path):
        if other.reader is None or {pipeline.name, pipeline.label, pipeline.path.stem}.isdisjoint(
            other.reader.depends_on
        ):
            hint = f"Set another 'file'. If {pipeline.name} is to write it from now on, remove the file first"
            hint += f", or add 'depends_on: [{pipeline.name}]' to {other.reader.name}." if other.reader else "."
            raise other.refusal(name, hint, place)


def note_output(environment: Environment, parts: Parts) -> None:
    """Before a run writes its file: so that later runs know it for their own."""
    if parts.destination.capabilities.replaces_file and not parts.context.retry:
        folder = environment.state_folder(parts.context.run_name)
        noted = _noted(environment, parts.destination.output_path())
        if folder.store.get(folder.key(OUTPUT)) != noted:
            folder.store.put(folder.key(OUTPUT), noted)


def _noted(environment: Environment, path: Path) -> bytes:
    return json_line({"version": VERSION, "file": digest(environment.project.relative(path))})


def _has_written(environment: Environment, run_name: str, path: Path) -> bool:
    """In any environment with the same store, since they often share an output folder too.

    Earlier releases did not note their file, so any run of theirs counts.
    """
    own = environment.state_folder(run_name)
    for folder in (replace(own, env=env) for env in environment.project.settings.environments):
        noted = own.store.get(folder.key(OUTPUT))
        if noted == _noted(environment, path):
            return True
        if noted is None and any(own.store.get(folder.key(name)) is not None for name in (STATE, HISTORY)):
            return True
    return False


def check_outputs(environment: Environment, pipeline: Pipeline, writers: dict[Path, Route]) -> None:
    """No two destinations may write one file. `writers` has the files of other pipelines, and gains this one's."""
    for route in pipeline.routes:
        path = _output_file(environment, pipeline, route)
        if path and (first := writers.setdefault(path, route)).run_name != route.run_name:
            file, place = environment.project.relative(path), route.destination.at()
            problem = f"{file} is also written by the destination at {first.destination.at()}"
            raise CartageError(problem, "Give each its own 'file'.", location=place, code="output_clash")


def _output_file(environment: Environment, pipeline: Pipeline, route: Route) -> Path | None:
    with suppress(CartageError):  # a destination that cannot be built writes nothing, and its own run says why
        if destination_capabilities(environment.project, route).replaces_file:
            context = run_context(environment, pipeline, route, RunResult())
            return build_destination(environment, route, context).output_path().resolve()
    return None
