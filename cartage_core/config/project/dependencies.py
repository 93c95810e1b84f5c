"""What must come before what in a project: by `depends_on`, by `lookup: {pipeline}`, and by a `datapackage` source."""

from __future__ import annotations

import graphlib
import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from cartage_core.config.project.names import identifier
from cartage_core.config.project.pipeline import Pipeline, Route
from cartage_core.config.project.source import SourceSpec
from cartage_core.config.yaml.blocks import spelling
from cartage_core.errors import CartageError, Collector, Location, suggest

if TYPE_CHECKING:
    from cartage_core.config.package.descriptor import Package, Resource
    from cartage_core.config.project.project import Project


@dataclass(frozen=True)
class Dependency:
    """What a pipeline waits for: some `routes` of a pipeline, a data package, or the key of a Dagster asset."""

    on: Pipeline | Package | str
    location: Location | None
    routes: tuple[Route, ...] = ()


@dataclass(frozen=True)
class Task:
    """One route in a run of several pipelines, with the run names of the routes that must come before it."""

    pipeline: Pipeline
    route: Route
    after: tuple[str, ...] = ()


class DependencyGraph:
    """The pipelines and data packages of a project, and their dependencies. It reads the YAML and nothing else."""

    def __init__(self, project: Project) -> None:
        self._project, self._pipelines = project, project.readable_pipelines()
        self._labelled = {one.label: one for one in self._pipelines}
        by_stem, by_name = defaultdict(list), defaultdict(list)
        for one in self._pipelines:
            by_stem[one.path.stem].append(one)
            by_name[one.name].append(one)
        tables = {f"{one.name}/{identifier(one.table)}": [one] for one in self._pipelines if one.table}
        self._named = {**by_stem, **by_name, **tables} | {label: [one] for label, one in self._labelled.items()}
        self._by_run_name = {route.run_name: (one, (route,)) for one in self._pipelines for route in one.routes}

    def dependencies(self, pipeline: Pipeline) -> Iterator[Dependency]:
        """Those of `depends_on` and of lookups. A name that leads nowhere is left to `mistakes`, or to its step."""
        for at, name in enumerate(pipeline.depends_on):
            for other in self._awaited(name):
                routes = other.routes if isinstance(other, Pipeline) else ()
                yield Dependency(other, pipeline.at("depends_on", at), routes)
        for lookup in filter(None, (step.lookup for step in pipeline.steps)):
            if lookup.source.get("type") == "datapackage" and (package := self._package_at(lookup.source)):
                yield Dependency(package, lookup.at("source"))
            if lookup.pipeline and (lookup.pipeline in self._by_run_name or len(self._called(lookup.pipeline)) == 1):
                other, routes = self.looked_up(lookup.pipeline)
                if other.label != pipeline.label:
                    yield Dependency(other, lookup.at("pipeline"), routes)

    def looked_up(self, name: str) -> tuple[Pipeline, tuple[Route, ...]]:
        """The routes whose ledgers a lookup reads. `name` is a pipeline, or the run name of one of its routes."""
        if name in self._by_run_name:
            return self._by_run_name[name]
        pipeline, *others = self._called(name) or self._project.pipeline(name).expanded
        if others:
            raise CartageError(f"'{name}' has several tables", f"Name one: {pipeline.label}.", code="bad_dependency")
        return pipeline, pipeline.routes

    def resource(self, source: SourceSpec) -> tuple[Package, Resource] | None:
        """The resource that a source reads, if it belongs to one of the project's packages."""
        if source.type != "datapackage":
            return None
        if (package := self._package_at(source.options)) is None:
            return None
        try:
            return package, package.resource(spelling(source.options.get("resource", "")))
        except CartageError as error:
            error.location = source.at("resource")
            raise

    def mistakes(self, pipeline: Pipeline) -> Iterator[CartageError]:
        """The names in its `depends_on` that lead nowhere, and the circle that it is part of."""
        yield from self.unknown_names(pipeline)
        if circle := self._circles.get(pipeline.label):
            following = self._labelled[circle[1]]
            link = next((one.location for one in self.dependencies(pipeline) if one.on is following), None)
            yield circle_error(circle, pipeline.at("name"), f" This pipeline's link is at {link}.")

    def unknown_names(self, pipeline: Pipeline) -> Iterator[CartageError]:
        for at, name in enumerate(pipeline.depends_on):
            if not self._awaited(name):
                known = [*self._named, *(package.label for package in self._project.readable_packages())]
                hint = f"{suggest(name, known)} For an asset from elsewhere, write its key as a/b or /{name}."
                place = pipeline.at("depends_on", at)
                yield CartageError(f"no pipeline or data package '{name}'", hint, location=place, code="bad_dependency")

    def in_order(self) -> list[Pipeline | Package]:
        """Everything in the project, each after what it depends on. Packages depend on nothing, so they come first."""
        members = self._project.members()
        Collector(error for pipeline in self._pipelines for error in self.mistakes(pipeline)).raise_any()
        packages = [one for one in members if not isinstance(one, Pipeline)]
        return [*packages, *(self._labelled[name] for name in graphlib.TopologicalSorter(self._before).static_order())]

    def among(self, pipeline: Pipeline, routes: Sequence[Route]) -> list[Task]:
        """Routes of one file, each after those of them that it depends on. The rest of the project plays no part."""
        named = {route.run_name: Task(pipeline.of(route), route) for route in routes}
        if len({route.table for route in routes}) < 2:
            return list(named.values())
        before = {
            name: [
                route.run_name
                for one in self.dependencies(task.pipeline)
                for route in one.routes
                if route.run_name in named
            ]
            for name, task in named.items()
        }
        for name, circle in circles(before).items():
            raise circle_error(circle, named[name].pipeline.at("depends_on"))
        order = graphlib.TopologicalSorter(before).static_order()
        return [replace(named[name], after=tuple(before[name])) for name in order]

    def tasks(self, wanted: Collection[str] | None = None) -> list[Task]:
        """All routes, each after those that it depends on. Or only those `wanted`, and all that they need."""
        tasks = []
        for pipeline in (one for one in self.in_order() if isinstance(one, Pipeline)):
            after = dict.fromkeys(route.run_name for one in self.dependencies(pipeline) for route in one.routes)
            tasks += [Task(pipeline, route, tuple(after)) for route in pipeline.routes]
        if not tasks:
            raise CartageError("there are no pipelines in pipelines/", "Check the path of the project.")
        if wanted is None:
            return tasks
        if outside := sorted(set(wanted) - self._by_run_name.keys()):
            raise CartageError(f"'{outside[0]}' is not one of the project's pipelines", "Move it into pipelines/.")
        needed = set(wanted)
        for task in reversed(tasks):
            needed.update(task.after if task.route.run_name in needed else ())
        return [task for task in tasks if task.route.run_name in needed]

    def _called(self, name: str) -> list[Pipeline]:
        """The pipeline, or the tables, that a lookup names. It may also give the path of their file."""
        path = Path(os.path.normpath(self._project.root / name))
        return self._named.get(name) or [one for one in self._pipelines if one.path == path]

    def _package_at(self, source: Mapping[str, object]) -> Package | None:
        path = Path(os.path.normpath(self._project.root / str(source.get("descriptor"))))
        return self._by_descriptor.get(path.with_suffix(""))

    def _awaited(self, name: str) -> Sequence[Pipeline | Package | str]:
        """A file with `tables` stands for all of them."""
        if name in self._named:
            return self._named[name]
        if package := next((one for one in self._project.readable_packages() if one.label == name), None):
            return [package]
        file = self._named.get(name.partition("/")[0])
        is_a_table = bool(file and file[0].table and not file[0].destinations)  # but none that the file has
        return [name.strip("/")] if "/" in name.rstrip("/") and not is_a_table else []

    @cached_property
    def _by_descriptor(self) -> dict[Path, Package]:
        return {package.path.with_suffix(""): package for package in self._project.readable_packages()}

    @cached_property
    def _before(self) -> dict[str, list[str]]:
        return {
            pipeline.label: [one.on.label for one in self.dependencies(pipeline) if isinstance(one.on, Pipeline)]
            for pipeline in self._pipelines
        }

    @cached_property
    def _circles(self) -> dict[str, list[str]]:
        return circles(self._before)


def circles(before: Mapping[str, Iterable[str]]) -> dict[str, list[str]]:
    """For names that wait for each other, the way from each back to itself. Of circles that touch, one is given."""
    found: dict[str, list[str]] = {}
    while True:
        try:
            graphlib.TopologicalSorter({name: before[name] for name in before if name not in found}).prepare()
        except graphlib.CycleError as error:
            names = error.args[1][:0:-1]
            found |= {name: [*names[at:], *names[: at + 1]] for at, name in enumerate(names)}
        else:
            return found


def circle_error(circle: list[str], location: Location | None, more: str = "") -> CartageError:
    problem = f"these depend on each other in a circle: {' -> '.join(circle)}"
    return CartageError(problem, f"Remove one 'depends_on'.{more}", location=location, code="bad_dependency")
