"""The files that a project reads, which no output may replace."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal, cast

from cartage_core.config.project.discovery import find_descriptors
from cartage_core.config.project.partitions import Partition
from cartage_core.config.project.pipeline import Pipeline
from cartage_core.config.secrets.references import SECRETS_FILE
from cartage_core.contracts.sources import SourceCapabilities
from cartage_core.errors import CartageError, Location
from cartage_core.pipelines.assembly import build_side_source, build_source, run_context
from cartage_core.pipelines.corrections import sheets_of
from cartage_core.pipelines.environment import DEFAULT_STATE, Environment
from cartage_core.plugins import load_adapter
from cartage_core.results import RunResult
from cartage_core.state.folder import StateFolder
from cartage_core.storage.globs import has_wildcard, matches_in

_WRITTEN_BY_HAND = (".yaml", ".yml", ".py", ".toml")
_ELSEWHERE = "Write it somewhere else, or under another name."


@dataclass(frozen=True)
class Input:
    """The files in `folder` that match the glob `pattern`, now or in future."""

    folder: Path
    pattern: str
    what: str
    kind: Literal["source", "lookup", "project"] = "project"
    reader: Pipeline | None = None

    def includes(self, path: Path) -> bool:
        """By its name, or as the same file under another: through a link, or in another letter case."""
        folder, parts = self.folder, Path(self.pattern).parts
        while parts and not has_wildcard(parts[0]):
            folder, parts = folder / parts[0], parts[1:]
        folder, path = Path(os.path.realpath(folder)), Path(os.path.realpath(path))
        if path.is_relative_to(folder) and _matches(path.relative_to(folder).parts, parts):
            return True
        with suppress(OSError):  # a folder that cannot be read has nothing to compare
            files = matches_in(folder, parts).values() if parts else [folder]
            suspects = files if os.path.exists(path) else (one for one in files if one.is_symlink())  # noqa: PTH110
            return any(_is_same(Path(file), path) for file in suspects)
        return False

    def refusal(self, name: str, hint: str = _ELSEWHERE, location: Location | None = None) -> CartageError:
        return CartageError(f"cannot write {name}: it {self.what}", hint, location=location, code="output_clash")


def _matches(names: Sequence[str], parts: Sequence[str]) -> bool:
    if not names or not parts:
        return not names and not parts
    if parts[0] == "**":
        return any(_matches(names[at:], parts[1:]) for at in range(len(names)))
    return fnmatchcase(names[0], parts[0]) and _matches(names[1:], parts[1:])


def _is_same(file: Path, path: Path) -> bool:
    try:
        return file.samefile(path)
    except OSError:
        return file.is_symlink() and Path(os.path.realpath(file)) == path


def _file(path: Path, what: str, kind: Literal["source", "lookup", "project"] = "project") -> Input:
    return Input(path.parent, glob.escape(path.name), what, kind)


def own_input(environment: Environment, pipeline: Pipeline, path: Path) -> Input | None:
    """What `path` is to the project as such, or to this pipeline. It need not exist yet."""
    inputs = [*_project_files(environment, path), *_data_of(environment, pipeline)]
    return next((one for one in inputs if one.includes(path)), None)


def others_inputs(environment: Environment, path: Path) -> list[Input]:
    """What an existing file is to the project's pipelines, in any environment, and to its data packages."""
    if not path.exists():
        return []
    project, inputs = environment.project, list(_resources(environment))
    for other in map(environment.beside, project.settings.environments):
        inputs += [one for pipeline in project.readable_pipelines() for one in _data_of(other, pipeline)]
    answers: dict[tuple[Path, str], bool] = {}
    for one in inputs:
        if (one.folder, one.pattern) not in answers:
            answers[one.folder, one.pattern] = one.includes(path)
    return [one for one in inputs if answers[one.folder, one.pattern]]


def check_export(
    environment: Environment, pipeline: Pipeline, path: Path, kind: Literal["rejects", "keys", "report"]
) -> None:
    """Raise if the file that a command is to write is an input.

    A sheet of rejects may lie among a source's files, since sources pass it over. A table of keys may be there for
    another pipeline to read. Either may take the place of an earlier one.
    """
    from cartage_core.pipelines.sheets import KEY_COLUMNS
    from cartage_core.sources.sheets import REJECT_COLUMNS, has_columns

    own = own_input(environment, pipeline, path) or _as_read_back(environment, pipeline, path)
    found = [own] if own else others_inputs(environment, path)
    if found and kind == "rejects" and (not path.exists() or has_columns(path, path.name, REJECT_COLUMNS)):
        found = [one for one in found if one.kind != "source"]
    if found and kind == "keys" and not own and has_columns(path, path.name, KEY_COLUMNS):
        return
    if found:
        raise found[0].refusal(str(path))


def _as_read_back(environment: Environment, pipeline: Pipeline, path: Path) -> Input | None:
    """A destination may write the file that is read back. No command may."""
    for route in pipeline.routes:
        if not (spec := route.destination.read_back):
            continue
        route = route.in_partition(Partition("*") if pipeline.of(route).partitions else None)
        own, what = environment.with_values(route.values), f"matches what is read back at {spec.at('source')}"
        with suppress(CartageError):
            source = build_side_source(own, run_context(own, pipeline, route, RunResult()), spec.source)
            for folder, pattern in source.local_files():
                if (found := Input(folder, pattern, what, "source")).includes(path):
                    return found
    return None


def _data_of(environment: Environment, pipeline: Pipeline) -> Iterator[Input]:
    """Of each table, in any partition."""
    for table in pipeline.expanded:
        route = table.routes[0].in_partition(Partition("*") if table.partitions else None)
        yield from _read_by(environment.with_values(route.values), table.of(route))
        if table.routes[0].partition:  # its path may hold the partition's start or end
            yield from _read_by(environment.with_values(table.routes[0].values), table)


def _read_by(environment: Environment, pipeline: Pipeline) -> Iterator[Input]:
    """A part that cannot be built reads nothing, and its own run says why."""
    for at, pattern in enumerate(pipeline.corrections):
        with suppress(CartageError):  # where nothing is yet, a sheet may be exported
            for file in sheets_of(environment, pattern):
                yield _file(file, f"holds the corrections at {pipeline.at('corrections', at)}")
    for test in pipeline.tests:
        for name in (test.given, test.expect, *test.lookups.values()):
            with suppress(CartageError):
                file = environment.project.root / environment.references.resolve(name)
                yield _file(file, f"belongs to the test at {test.at()}")
    for control in (control for control in pipeline.controls if control.expect):
        with suppress(CartageError):
            file = environment.project.root / environment.references.resolve(control.expect)
            yield _file(file, f"holds the control totals at {control.at('expect')}")
    for lookup in (step.lookup for step in pipeline.steps):
        if lookup and lookup.file:
            with suppress(CartageError):
                file = environment.project.root / environment.references.resolve(lookup.file)
                what = f"is the lookup file at {lookup.at('file')}"
                yield Input(file.parent, glob.escape(file.name), what, "lookup", pipeline)
        if lookup and lookup.source:
            with suppress(CartageError):
                context = run_context(environment, pipeline, pipeline.routes[0], RunResult())
                for folder, pattern in build_side_source(environment, context, lookup.source).local_files():
                    yield Input(folder, pattern, f"matches the lookup at {lookup.at('source')}", "lookup", pipeline)
    with suppress(CartageError):
        kinds = map(environment.project.source_type, pipeline.source.tables.values())
        if any(cast(SourceCapabilities, load_adapter("source", kind).capabilities).local_files for kind in kinds):
            context = run_context(environment, pipeline, pipeline.routes[0], RunResult())
            for folder, pattern in build_source(environment, pipeline, context).local_files():
                yield Input(folder, pattern, f"matches the source at {pipeline.source.at()}", "source", pipeline)


def _resources(environment: Environment) -> Iterator[Input]:
    if find_descriptors(environment.project.root):
        for package in environment.project.readable_packages():
            for resource in package.resources:
                what = f"is the resource at {resource.at()}"
                yield from (_file(package.folder / name, what, "source") for name in resource.parts)


def _project_files(environment: Environment, path: Path) -> Iterator[Input]:
    project, what = environment.project, "is one of the project's own files"
    root = project.root
    if (real := Path(os.path.realpath(path))).is_relative_to(root) and real.suffix in _WRITTEN_BY_HAND:
        yield _file(real, what)
    for pattern in ("*.yaml", "pipelines/*.y*ml", "sap/*.yaml", ".dlt/*.toml", SECRETS_FILE):
        yield Input(root, pattern, what)
    yield from (_file(folder / ".env", what) for folder in (root, *root.parents))
    yield from (_file(file, what) for file in find_descriptors(root))
    for pipeline in project.readable_pipelines():
        refs = [ref for step in pipeline.steps for ref in (step.map, step.filter, step.batch, step.frame) if ref]
        yield from (_file(root / f"{ref.partition(':')[0].replace('.', '/')}.py", what) for ref in refs)
    yield from (_file(file, "holds a schema") for file in _schema_files(environment))
    what = "lies in the state store"
    yield Input(root / DEFAULT_STATE, "**/*", what)
    for other in [environment, *map(environment.beside, project.settings.environments)]:
        with suppress(CartageError):
            if other.store.capabilities.local and other.store.path("") != root / DEFAULT_STATE:
                routes = [route for pipeline in project.readable_pipelines() for route in pipeline.routes]
                keys = [StateFolder(other.store, route.run_name, other.name).key("") for route in routes]
                yield from (Input(other.store.path(key), "**/*", what) for key in keys)


def _schema_files(environment: Environment) -> Iterator[Path]:
    """Those that steps and descriptors name, and those that a `$ref` in them leads to."""
    from cartage_core.config.package.includes import Inliner

    project = environment.project
    inliners, references = [Inliner(project.root)], environment.beside(environment.name).references
    for step in (step for pipeline in project.readable_pipelines() for step in pipeline.steps):
        with suppress(CartageError):
            inliners[0].schema(references.resolve(step.schema_), None)
    for descriptor in find_descriptors(project.root):
        inliners.append(Inliner(descriptor.parent))
        with suppress(CartageError):
            inliners[-1].package(descriptor.name)
    return (file for inliner in inliners for file in inliner.files)
