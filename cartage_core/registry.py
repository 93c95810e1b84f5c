"""Adapters by name, from entry points. The built-in ones are found the same way."""

from __future__ import annotations

from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any, Literal

from cartage_core.errors import CartageError, suggest

Kind = Literal["source", "destination", "engine", "orchestrator"]
KINDS: tuple[Kind, ...] = ("source", "destination", "engine", "orchestrator")


def installed(kind: Kind) -> dict[str, EntryPoint]:
    return {point.name: point for point in _entry_points().select(group=f"cartage.{kind}s")}


def load(kind: Kind, name: str) -> Any:
    """The class registered as `name`."""
    points = installed(kind)
    if name not in points:
        raise CartageError(f"unknown {kind} type '{name}'", suggest(name, points))
    try:
        return points[name].load()
    except Exception as error:
        problem = f"the {kind} plugin '{name}' ({points[name].value}) failed to load: {error}"
        raise CartageError(problem, _remedy(error)) from error


@cache
def _entry_points() -> Any:
    return entry_points()


def _remedy(error: Exception) -> str:
    if isinstance(error, ImportError) and (error.name or "").split(".")[0] == "cartage":
        return "It imports 'cartage.core', which belongs to Cartage 0.5. Import the same names from 'cartage_core'."
    return "Reinstall the plugin with its dependencies, or uninstall it."
