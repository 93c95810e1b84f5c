"""From a connection's settings to a dlt destination."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import dlt
from dlt.common.destination import Destination, DestinationCapabilitiesContext

from cartage_core.config.project.user_code import check_call, load_function
from cartage_core.config.yaml.blocks import locate, map_scalars, plain, spelling
from cartage_core.destinations.dlt.options import DltSettings
from cartage_core.errors import CartageError, Collector, located, suggest

_TEXT_CREDENTIALS = ("username", "password", "database", "host", "aws_access_key_id", "aws_secret_access_key")


def checked_factory(settings: DltSettings) -> Callable[[], Any]:
    """A call that makes the destination. Its arguments are checked now; it is not called."""
    with located(settings.at("destination")):
        if ":" in settings.destination:
            factory = load_function(settings.destination)
            if inspect.unwrap(factory) is factory:  # @dlt.destination makes a factory that shows the sink's signature
                check_call(factory, settings.destination, 0, settings.arguments)
        else:
            factory = _built_in(settings.destination)
            _check_arguments(factory, settings)
    return partial(_make, factory, settings)


def _built_in(name: str) -> Any:
    factories = {key: getattr(dlt.destinations, key) for key in dlt.destinations.__all__}
    if name not in factories:
        raise CartageError(f"dlt has no destination '{name}'", suggest(name, factories))
    return factories[name]


def _check_arguments(factory: Any, settings: DltSettings) -> None:
    """dlt only logs an argument that it does not know."""
    known = {
        *(name for name, one in inspect.signature(factory).parameters.items() if one.kind is not one.VAR_KEYWORD),
        *factory().spec.get_resolvable_fields(),
        *DestinationCapabilitiesContext.get_resolvable_fields(),
    }
    found = Collector()
    for key in [key for key in settings.arguments if key not in known]:
        problem = f"unknown option '{key}' for dlt's {settings.destination} destination"
        hint = suggest(key, [*known, *DltSettings.model_fields])
        found.add(CartageError(problem, hint, location=locate(settings.block, key)))
    found.raise_any()


def _make(factory: Callable[..., Any], settings: DltSettings) -> Any:
    arguments = plain(settings.arguments)
    if isinstance(credentials := settings.arguments.get("credentials"), dict):
        texts = {key: credentials[key] for key in _TEXT_CREDENTIALS if key in credentials}
        arguments["credentials"] |= map_scalars(texts, lambda value, _: spelling(value))
    made = factory(**arguments)
    if not isinstance(made, Destination | str) and not callable(made):
        problem = f"{settings.destination} returned {type(made).__name__}, not a dlt destination"
        raise CartageError(problem, "Return one of dlt.destinations.", location=settings.at("destination"))
    return Destination.from_reference(made)
