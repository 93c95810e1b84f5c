"""One project inside a code location: the names that it takes there, and links back to its files."""

from __future__ import annotations

import os
import warnings
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import dagster as dg

from cartage_core import registry
from cartage_core.config.project.discovery import ENV_VARIABLE
from cartage_core.config.project.names import identifier
from cartage_core.config.project.pipeline import Pipeline, Route
from cartage_core.config.project.project import Project
from cartage_core.config.project.tables import TABLE, with_table_name
from cartage_core.config.schedule.scheduled import Scheduled, checked_settings, dagster_name
from cartage_core.config.schedule.settings import DagsterSchedule
from cartage_core.config.yaml.blocks import Block
from cartage_core.config.yaml.model import check_unresolved
from cartage_core.contracts.destinations import DestinationCapabilities
from cartage_core.contracts.sources import SourceCapabilities
from cartage_core.errors import CartageError, Collector, Location, located
from cartage_dagster.pipelines.partitions import partitions_definition

_OWN_RESOURCES = ("cartage", "io_manager")


@dataclass(frozen=True)
class ProjectView:
    """A project as a code location sees it: its environment, the names that it takes, and links to its files."""

    project: Project
    env: str | None
    prefix: str | None
    _claimed: dict[tuple[str, str], Location | None] = field(default_factory=dict)
    _partitions: dict[Path, dg.PartitionsDefinition] = field(default_factory=dict)
    _settings: dict[Path, DagsterSchedule] = field(default_factory=dict)

    def key(self, *parts: str) -> dg.AssetKey:
        """A key of one part also names the inputs of downstream steps, where Dagster reserves some words."""
        path = [identifier(part) for part in (self.prefix, *parts) if part]
        return dg.AssetKey(path if len(path) > 1 else dagster_name(path[0]))

    def name(self, text: str) -> str:
        return dagster_name(f"{self.prefix}_{text}" if self.prefix else text)

    def claim(self, kind: str, name: str, location: Location | None) -> str:
        """Dagster refuses a name that is used twice as well, but cannot say where in the YAML."""
        if (kind, name) in self._claimed:
            problem = f"the Dagster {kind} '{name}' is also defined at {self._claimed[kind, name]}"
            raise CartageError(problem, "Rename one of them.", location=location)
        self._claimed[kind, name] = location
        return name

    @property
    def cartage_key(self) -> str:
        return self._resource_key("cartage")

    def connection_key(self, connection: str) -> str:
        return self._resource_key(f"{connection}_connection" if connection in _OWN_RESOURCES else connection)

    def _resource_key(self, text: str) -> str:
        name = self.name(text)
        return name if name[0].isalpha() else f"connection_{name}"

    @property
    def named_env(self) -> str | None:
        return self.env or os.environ.get(ENV_VARIABLE) or None

    @property
    def shown_env(self) -> str:
        return self.named_env or self.project.settings.default_env

    @property
    def group(self) -> str:
        return dagster_name(self.project.settings.project)

    def settings(self, scheduled: Scheduled) -> DagsterSchedule:
        if scheduled.path not in self._settings:
            self._settings[scheduled.path] = checked_settings(DagsterSchedule, self.project.settings, scheduled)
        return self._settings[scheduled.path]

    def partitions(self, pipeline: Pipeline) -> dg.PartitionsDefinition | None:
        """One object for all the tables of a file."""
        if pipeline.partitions is not None and pipeline.path not in self._partitions:
            self._partitions[pipeline.path] = partitions_definition(pipeline.partitions)
        return self._partitions[pipeline.path] if pipeline.partitions else None

    def writes(self, route: Route) -> DestinationCapabilities:
        """What the route's destination can do. A plugin may post, for all that is known without importing it."""
        adapter = _built_in("destination", self.project.connection(route.destination.connection).type)
        return adapter.capabilities if adapter else DestinationCapabilities(delivery="direct", optional_ledger=True)

    def reads(self, pipeline: Pipeline) -> SourceCapabilities:
        """What the pipeline's source can do."""
        adapter = _built_in("source", self.project.source_type(pipeline.source))
        return adapter.capabilities if adapter else SourceCapabilities()

    def connections_of(self, pipeline: Pipeline, route: Route) -> list[str]:
        """Those that a run of the route needs. It makes sure that no other destination writes its file."""
        routes = [route]
        if self.writes(route).replaces_file:
            routes = [one for one in pipeline.routes if self.writes(one).replaces_file]
        return self.project.connections_used(pipeline, routes)

    def source_options(self, pipeline: Pipeline) -> Block:
        """Those of its source's root, with what its table's name fills in."""
        options = pipeline.source.tables[None].options
        if pipeline.table is None:
            return options
        named = with_table_name(options, pipeline.table, self.reads(pipeline).table_options)
        texts = {key: text.replace(TABLE, pipeline.table) for key, text in named.items() if isinstance(text, str)}
        return named.holding(named | texts)

    def option_mistakes(self, pipeline: Pipeline) -> list[CartageError]:
        """Those in the options of built-in sources and destinations, as far as they show without references."""
        found = Collector()
        for child, source in pipeline.source.tables.items():
            with found.attempt(), located(source.at("connection")):
                options = source.options if child else self.source_options(pipeline)
                _check_options("source", self.project.source_type(source), options)
        for destination in (route.destination for route in pipeline.routes):
            with found.attempt(), located(destination.at("connection")):
                _check_options("destination", self.project.connection(destination.connection).type, destination.options)
        return found.errors

    def link(self, location: Location | None) -> dict[str, Any]:
        """Metadata that names a line of YAML, and opens it in an editor."""
        if location is None:
            return {}
        with warnings.catch_warnings(action="ignore", category=dg.BetaWarning):
            path = str(self.project.root / location.file)
            line = dg.LocalFileCodeReference(file_path=path, line_number=location.line, label=str(location))
            references = dg.CodeReferencesMetadataValue(code_references=[line])
        return {"defined_in": str(location), "dagster/code_references": references}


def _check_options(kind: registry.Kind, name: str, options: Block) -> None:
    if adapter := _built_in(kind, name):
        check_unresolved(adapter.options_model, options, f"this {kind}")


@cache
def _built_in(kind: registry.Kind, name: str) -> Any:
    """The class of a built-in adapter. A plugin is the user's code, which loading does not import."""
    point = registry.installed(kind).get(name)
    return point.load() if point and point.module.startswith("cartage_core.") else None
