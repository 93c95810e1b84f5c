"""Adapters by name, from entry points. The built-in ones are found the same way, and keep their names."""

from __future__ import annotations

from functools import cache
from importlib.metadata import EntryPoint, EntryPoints, distribution, entry_points
from typing import Any, Literal

from cartage_core.errors import CartageError, suggest

Kind = Literal["source", "destination", "engine", "orchestrator"]
KINDS: tuple[Kind, ...] = ("source", "destination", "engine", "orchestrator")


def installed(kind: Kind) -> dict[str, EntryPoint]:
    return _by_name(_entry_points(), kind) | _by_name(_built_in(), kind)


def load(kind: Kind, name: str) -> Any:
    """The class registered as `name`."""
    points = _by_name(_built_in(), kind)
    if name not in points:  # only then are all installed distributions read
        points = installed(kind)
    if name not in points:
        raise CartageError(f"unknown {kind} type '{name}'", suggest(name, points), code="unknown_name")
    try:
        return points[name].load()
    except Exception as error:
        problem = f"the {kind} plugin '{name}' ({points[name].value}) failed to load: {error}"
        raise CartageError(problem, _remedy(error)) from error


def _by_name(points: EntryPoints, kind: Kind) -> dict[str, EntryPoint]:
    return {point.name: point for point in points.select(group=f"cartage.{kind}s")}


@cache
def _built_in() -> EntryPoints:
    return distribution("cartage-dagster").entry_points


@cache
def _entry_points() -> Any:
    return entry_points()


def _remedy(error: Exception) -> str:
    if isinstance(error, ImportError) and (error.name or "").split(".")[0] == "cartage":
        return "It imports 'cartage.core', which belongs to Cartage 0.5. Import the same names from 'cartage_core'."
    return "Reinstall the plugin with its dependencies, or uninstall it."
