"""A project: `cartage.yaml`, `connections.yaml`, and the pipelines beside them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from cartage_core.config.project.dependencies import DependencyGraph
from cartage_core.config.project.discovery import PROJECT_FILE, check_layout, find_descriptors, find_root
from cartage_core.config.project.pipeline import OnRejects, OnRejectsSetting, Pipeline, Route
from cartage_core.config.project.source import SourceSpec
from cartage_core.config.yaml.blocks import Block
from cartage_core.config.yaml.model import M, Model, Names, Raw, Text, mistake, parse
from cartage_core.config.yaml.yaml_file import read_yaml
from cartage_core.errors import CartageError, Collector, Location, suggest

if TYPE_CHECKING:
    from cartage_core.config.package.descriptor import Package

_EMPTY_IF_BLANK = BeforeValidator(lambda value: {} if value is None else value)


class Defaults(Model):
    """What holds for pipelines that do not say otherwise."""

    engine: Text = Field("python", description="The engine of pipelines that name none.")
    on_rejects: OnRejectsSetting = Field("error", description="When rejects hold back what depends on a pipeline.")


class StateSettings(Model):
    """Where one environment keeps its state."""

    path: Text | None = Field(None, description="A folder, relative to the project. Default: .cartage/state.")
    connection: Text | None = Field(None, description="A filesystem or s3 connection.")
    prefix: Text = Field("", description="A folder inside that connection.")
    lease_seconds: float = Field(60, ge=1, description="On S3: how long the lock of a killed run lasts.")

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if self.path is not None and self.connection is not None:
            raise mistake("state has either 'path' or 'connection'", "Remove one of them.")
        return self


class ProjectSettings(Model):
    """The contents of `cartage.yaml`."""

    project: Text = Field(description="The project's name.")
    environments: tuple[Text, ...] = Field(min_length=1, description="For example: [dev, prd].")
    default_env: Text = Field(description="The environment used without --env.")
    protected: Names = Field((), description="Environments in which forgetting or resending needs their name.")
    defaults: Annotated[Defaults, _EMPTY_IF_BLANK] = Field(default_factory=lambda: Defaults.model_validate({}))
    state: Annotated[dict[str, StateSettings], _EMPTY_IF_BLANK] = Field({}, description="Where state is kept, by env.")
    vars: Annotated[dict[str, Annotated[dict[str, Text], _EMPTY_IF_BLANK]], _EMPTY_IF_BLANK] = Field(
        {}, description="Values that are no secret, by env, for ${var:name}."
    )
    orchestrators: Raw = Field(default_factory=Block, description="Defaults for the pipelines' schedule blocks.")

    @model_validator(mode="after")
    def _usable_vars(self) -> Self:
        for env, values in self.vars.items():
            for name, value in values.items():
                if not re.fullmatch(r"[\w.-]+", name, re.ASCII):
                    raise mistake(f"'{name}' cannot name a var", "Use A to Z, digits, _, . and -.", "vars", env, name)
                if "${" in value:
                    hint = "Write the value here, or the reference where the value is used."
                    raise mistake("a var cannot hold a reference", hint, "vars", env, name)
        return self

    @model_validator(mode="after")
    def _known_environments(self) -> Self:
        named: list[tuple[str, list[str | int]]] = [(self.default_env, ["default_env"])]
        named += [(env, ["protected", at]) for at, env in enumerate(self.protected)]
        named += [(env, ["state", env]) for env in self.state]
        named += [(env, ["vars", env]) for env in self.vars]
        for env, keys in named:
            if env not in self.environments:
                raise mistake(f"'{env}' is not listed in 'environments'", suggest(env, self.environments), *keys)
        return self


class Connection(Model):
    """A named system, with its settings in each environment."""

    type: Text = Field(description="filesystem, s3, sql, rest, file, dlt, sap, odata, or a plugin's type.")
    envs: dict[str, Raw] = Field(description="Settings by environment. Environments do not inherit.")


class ConnectionsFile(Model):
    """The contents of `connections.yaml`."""

    connections: Annotated[dict[str, Connection], _EMPTY_IF_BLANK] = Field(default_factory=dict)


CONNECTIONS_FILE = "connections.yaml"


@dataclass(frozen=True)
class Project:
    """A project's folder, with its settings, connections, pipelines and data packages. It lists these once."""

    root: Path
    settings: ProjectSettings
    connections: Mapping[str, Connection]

    def environment(self, name: str | None = None) -> str:
        if name is not None and name not in self.settings.environments:
            hint = suggest(name, self.settings.environments)
            problem = f"unknown environment '{name}'"
            raise CartageError(problem, hint, location=self.settings.at("environments"), code="unknown_name")
        return name or self.settings.default_env

    def check_confirmed(self, env: str, confirm: str | None, deed: str) -> None:
        """Raise unless `deed` may be done in `env`. A name that is given must be the right one, protected or not."""
        if confirm is not None and confirm != env:
            problem = f"'{confirm}' was confirmed, but the environment is '{env}', so nothing was changed"
            raise CartageError(problem, "Check which environment you mean.", code="protected")
        if confirm is None and env in self.settings.protected:
            problem, hint = f"'{env}' is protected, so {deed} needs its name", f"Pass --confirm with the value {env}."
            raise CartageError(problem, hint, location=self.settings.at("protected"), code="protected")

    def on_rejects(self, pipeline: Pipeline) -> OnRejects:
        return pipeline.on_rejects or self.settings.defaults.on_rejects

    def connection(self, name: str) -> Connection:
        if name not in self.connections:
            problem = f"no connection '{name}' in {CONNECTIONS_FILE}"
            raise CartageError(problem, suggest(name, self.connections), code="unknown_name")
        return self.connections[name]

    def connection_settings(self, name: str, env: str) -> Block:
        """Unresolved."""
        connection = self.connection(name)
        if env not in connection.envs:
            problem = f"connection '{name}' has no settings for environment '{env}'"
            hint = f"Add '{env}' under its 'envs'."
            raise CartageError(problem, hint, location=connection.at("envs"), code="unknown_name")
        return connection.envs[env]

    def connections_used(self, pipeline: Pipeline | None = None, routes: Iterable[Route] = ()) -> list[str]:
        """Those of the pipeline's source and lookups, of `routes`, and of the state of any environment."""
        names = [table.connection for table in (pipeline.source.tables.values() if pipeline else ())]
        for spec in (route.destination for route in routes):
            names += [spec.connection, spec.read_back.connection if spec.read_back else None]
        names += [step.connection for step in (pipeline.steps if pipeline else ())]
        names += [state.connection for state in self.settings.state.values() if state.connection in self.connections]
        return list(filter(None, names))

    def source_type(self, source: SourceSpec) -> str:
        return source.type or self.connection(source.connection or "").type

    def values(self, env: str) -> dict[str, str]:
        """The environment's `vars`, each under its reference."""
        return {f"var:{name}": value for name, value in self.settings.vars.get(env, {}).items()}

    def state_settings(self, env: str) -> StateSettings:
        return self.settings.state.get(env) or StateSettings.model_validate({})

    def relative(self, path: Path) -> str:
        """How messages name a file."""
        return path.relative_to(self.root).as_posix() if path.is_relative_to(self.root) else str(path)

    def pipeline_files(self) -> list[Path]:
        found = (self.root / "pipelines").glob("*.y*ml")
        return sorted(path for path in found if path.suffix in (".yaml", ".yml") and not path.name.startswith("."))

    def read_pipeline(self, path: Path) -> Pipeline:
        name = self.relative(path)
        pipeline = parse(Pipeline, read_yaml(path, name), "a pipeline", Location(name, 1))
        pipeline._path = path
        _ = pipeline.expanded  # a table's mistake is one of the file
        return pipeline

    def pipelines(self) -> list[Pipeline]:
        """All of them; raises if any file is wrong, or if two share a name."""
        Collector([*self._pipelines[1], *self.name_clashes.values()]).raise_any()
        return self.readable_pipelines()

    def members(self) -> list[Pipeline | Package]:
        """Every pipeline file and data package. The mistakes of all files are reported together."""
        Collector([*self._pipelines[1], *self.name_clashes.values(), *self._packages[1]]).raise_any()
        return [*self._pipelines[0], *self.readable_packages()]

    def readable_pipelines(self) -> list[Pipeline]:
        """Those whose files parse, each table on its own. One broken file does not stop work on the others."""
        return [pipeline for file in self._pipelines[0] for pipeline in file.expanded]

    def readable_packages(self) -> list[Package]:
        return list(self._packages[0])

    @cached_property
    def graph(self) -> DependencyGraph:
        return DependencyGraph(self)

    def pipeline_file(self, wanted: str, cwd: Path | None = None) -> Path:
        """The file of a pipeline given by path, by file name or by its `name`."""
        places = [wanted, f"pipelines/{wanted}.yaml", f"pipelines/{wanted}.yml"]
        for path in [*([cwd / wanted] if cwd else []), *(self.root / place for place in places)]:
            if path.is_file():
                return path.resolve()
        by_name = {pipeline.name: pipeline.path for pipeline in self.readable_pipelines()}
        if wanted not in by_name:
            known = [*by_name, *(path.stem for path in self.pipeline_files())]
            problem = f"no pipeline '{wanted}', by file or by name, in pipelines/"
            raise CartageError(problem, suggest(wanted, known), code="unknown_name")
        return by_name[wanted]

    def pipeline(self, wanted: str, cwd: Path | None = None) -> Pipeline:
        """Refuses a pipeline whose name another one has too: they would share one ledger."""
        pipeline = self.read_pipeline(self.pipeline_file(wanted, cwd))
        if pipeline.path.parent == self.root / "pipelines" and pipeline.path in self.name_clashes:
            raise self.name_clashes[pipeline.path]
        return pipeline

    @cached_property
    def name_clashes(self) -> dict[Path, CartageError]:
        """An error for each file that shares its name, or a run name, with another."""
        owners: dict[str, Pipeline] = {}
        clashes, hint = {}, "Give each pipeline its own name."
        for pipeline in self._pipelines[0]:
            for name in {pipeline.name, *(route.run_name for route in pipeline.routes)}:
                if (first := owners.setdefault(name, pipeline)) is not pipeline:
                    for one, other in [(pipeline, first), (first, pipeline)]:
                        problem = f"the name '{name}' is also used at {other.at('name')}"
                        clashes[one.path] = CartageError(problem, hint, location=one.at("name"))
        return clashes

    @cached_property
    def _pipelines(self) -> tuple[list[Pipeline], list[CartageError]]:
        return _read_each(self.pipeline_files() if (self.root / PROJECT_FILE).is_file() else [], self.read_pipeline)

    @cached_property
    def _packages(self) -> tuple[list[Package], list[CartageError]]:
        from cartage_core.config.package.descriptor import load_package

        return _read_each(find_descriptors(self.root), lambda path: load_package(path, self.root))


def _read_each(paths: list[Path], read: Callable[[Path], M]) -> tuple[list[M], list[CartageError]]:
    found, models = Collector(), []
    for path in paths:
        with found.attempt():
            models.append(read(path))
    return models, found.errors


def load_project(start: Path | str = ".") -> Project:
    """Read `cartage.yaml` and `connections.yaml`. Resolves no reference and imports no user code."""
    if not Path(start).exists():
        raise CartageError(f"the folder {start} does not exist", "Check the path of the project.")
    root = find_root(Path(start))
    if root is None:
        problem = f"no {PROJECT_FILE} in {Path(start).resolve()} or above it"
        raise CartageError(problem, "Go to a project, pass -C <folder>, or make one with 'cartage init'.")
    found = Collector()
    with found.attempt():
        data = read_yaml(root / PROJECT_FILE, PROJECT_FILE)
        settings = parse(ProjectSettings, data, "the project", Location(PROJECT_FILE, 1))
    with found.attempt():
        path = root / CONNECTIONS_FILE
        data = read_yaml(path, CONNECTIONS_FILE) if path.exists() else None
        connections = parse(ConnectionsFile, data, CONNECTIONS_FILE, Location(CONNECTIONS_FILE, 1)).connections
    found.raise_any()
    return Project(root, settings, connections)


def open_project(start: Path, env: str | None = None) -> Project:
    """The closest folder, from `start` upward, that has `cartage.yaml` or descriptors.

    Descriptors alone declare no environments, so there `env` is as good as any.
    """
    start = start.resolve()
    if not start.is_dir():
        raise CartageError(f"the folder {start} does not exist", "Check the path of the project.")
    for folder in (start, *start.parents):
        check_layout(folder)
        if (folder / PROJECT_FILE).is_file():
            return load_project(folder)
        if find_descriptors(folder):
            only = env or "default"
            settings = {"project": folder.name or "packages", "environments": [only], "default_env": only}
            return Project(folder, ProjectSettings.model_validate(settings), {})
    problem = f"no {PROJECT_FILE}, datapackage.yaml or datapackages/*/datapackage.yaml in {start} or above it"
    raise CartageError(problem, "Name the project's folder, or make one with 'cartage init'.")
