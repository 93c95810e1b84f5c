"""The project and the pipeline that a `cartage` command is about."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from cartage_core.errors import CartageError, suggest

if TYPE_CHECKING:
    from cartage_core.config.project.pipeline import Pipeline, Route
    from cartage_core.config.project.project import Project


@dataclass
class Session:
    project_dir: Path = Path()
    verbose: bool = False
    debug: bool = False


def start(ctx: typer.Context) -> Path:
    """Where the search for the project begins."""
    return ctx.ensure_object(Session).project_dir


def project(ctx: typer.Context) -> Project:
    from cartage_core.config.project.project import load_project

    return load_project(start(ctx))


def selection(ctx: typer.Context, name: str, destination: str | None = None) -> tuple[Project, Pipeline, list[Route]]:
    """A pipeline, with all its destinations or the one that was named."""
    found = project(ctx)
    pipeline = found.pipeline(name, Path.cwd())
    routes = [route for route in pipeline.routes if destination in (None, route.destination.key)]
    if not routes:
        known = [route.destination.key for route in pipeline.routes]
        raise CartageError(f"{pipeline.name} has no destination '{destination}'", suggest(destination, known))
    return found, pipeline, routes


def one_of(routes: list[Route]) -> Route:
    if len(routes) > 1:
        names = ", ".join(route.destination.key for route in routes)
        raise CartageError("this pipeline has several destinations", f"Pass --destination with one of: {names}.")
    return routes[0]
