"""Connections: their adapters, how they are listed for a person, and their test."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Literal, cast

from cartage_core import registry
from cartage_core.config.project.pipeline import Route
from cartage_core.config.project.project import Project
from cartage_core.config.secrets.masking import Masker
from cartage_core.config.yaml.blocks import Block, map_scalars, spelling
from cartage_core.contracts.adapters import Adapter
from cartage_core.contracts.destinations import DestinationCapabilities
from cartage_core.errors import CartageError, located, suggest
from cartage_core.pipelines.environment import open_environment
from cartage_core.plugins import load_adapter


def shown(settings: Any) -> Any:
    """Settings as they were typed: references stay references, and passwords typed in their place are masked."""
    masker = Masker()
    masker.hide_literals(settings)
    return masker.mask(map_scalars(settings, lambda value, _: spelling(value) if _is_spelt(value) else value))


def _is_spelt(value: Any) -> bool:
    return type(value) not in (str, int, float, bool, type(None))


def list_connections(project: Project, env: str | None) -> Iterator[tuple[str, str, str, Block]]:
    """Name, type, environment and unresolved settings."""
    wanted = env and project.environment(env)
    for name, connection in project.connections.items():
        yield from (
            (name, connection.type, one, block) for one, block in connection.envs.items() if wanted in (None, one)
        )


def adapter_class(project: Project, name: str) -> type[Adapter]:
    """A type that is both a source and a destination counts as a destination."""
    connection = project.connection(name)
    with located(connection.at("type")):
        for kind in ("destination", "source"):
            if connection.type in registry.installed(kind):
                return load_adapter(kind, connection.type)
        known = [*registry.installed("source"), *registry.installed("destination")]
        problem = f"unknown connection type '{connection.type}'"
        raise CartageError(problem, suggest(connection.type, known), code="unknown_name")


def adapter_as(project: Project, name: str, kind: Literal["source", "destination"]) -> type[Adapter]:
    """The adapter of a connection that a pipeline uses as its source, or as a destination."""
    try:
        return load_adapter(kind, project.connection(name).type)
    except CartageError:
        adapter_class(project, name)  # a type that is no adapter at all is the connection's mistake
        raise


def destination_capabilities(project: Project, route: Route) -> DestinationCapabilities:
    """As its class declares them, so that no reference need be resolved."""
    with located(route.destination.at("connection")):
        adapter = adapter_as(project, route.destination.connection, "destination")
    return cast(DestinationCapabilities, adapter.capabilities)


def probe_connection(project: Project, name: str, env: str | None) -> str:
    """What answered. Raises FatalRunError if nothing did."""
    with open_environment(project, env) as environment:
        adapter, settings = adapter_class(project, name), environment.connection(name)
        with located(settings.location):
            said = [adapter.check_connection(settings, project.root)]
            if project.state_settings(environment.name).connection == name and (proved := environment.store.prove()):
                said.append(proved)
            return str(environment.references.mask("; ".join(said)))
