"""Mistakes in a connection or a destination that dlt would report only in the middle of a run, or never."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial
from typing import Any

import dlt

from cartage_core.config.project.user_code import check_call, load_function
from cartage_core.config.yaml.blocks import map_scalars, plain, spelling
from cartage_core.destinations.dlt.options import DltOptions, DltSettings, Tuning
from cartage_core.dlt_support import destinations
from cartage_core.errors import CartageError, Collector, located, suggest

_CONVENTIONS = ("snake_case", "direct", "duck_case", "sql_cs_v1", "sql_ci_v1")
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
            # dlt only logs an unknown argument.
            known = {*destinations.argument_names(factory), *DltSettings.model_fields}
            what = f"dlt's {settings.destination} destination"
            Collector(_unknown(settings.arguments, known, what, settings.at)).raise_any()
    return partial(_make, factory, settings)


def _built_in(name: str) -> Any:
    factories = {key: getattr(dlt.destinations, key) for key in dlt.destinations.__all__}
    if name not in factories:
        raise CartageError(f"dlt has no destination '{name}'", suggest(name, factories), code="unknown_name")
    return factories[name]


def _make(factory: Callable[..., Any], settings: DltSettings) -> Any:
    arguments = plain(settings.arguments)
    if isinstance(credentials := settings.arguments.get("credentials"), dict):
        texts = {key: credentials[key] for key in _TEXT_CREDENTIALS if key in credentials}
        arguments["credentials"] |= map_scalars(texts, lambda value, _: spelling(value))
    made = factory(**arguments)
    if (destination := destinations.as_destination(made)) is None:
        problem = f"{settings.destination} returned {type(made).__name__}, not a dlt destination"
        where = settings.at("destination")
        raise CartageError(problem, "Return one of dlt.destinations.", location=where, code="bad_user_code")
    return destination


def naming_mistakes(tuning: Tuning) -> Iterator[CartageError]:
    if tuning.naming is None:
        return
    try:
        destinations.load_naming_convention(tuning.naming)
    except Exception as error:
        hint = f"Use one of {', '.join(_CONVENTIONS)}, or a module of the project with a NamingConvention class."
        problem = f"cannot load the naming convention '{tuning.naming}': {error}"
        yield CartageError(problem, hint, location=tuning.at("naming"), code="invalid_option")


def hint_mistakes(options: DltOptions) -> Iterator[CartageError]:
    for name, column in options.columns.items():
        keys = {key: None for key in column.block if not key.startswith("x-")}
        yield from _unknown(keys, destinations.COLUMN_HINTS, f"column '{name}'", column.at)
    if disposition := options.write_disposition:
        yield from _unknown(disposition.block, destinations.DISPOSITION_KEYS, "'write_disposition'", disposition.at)
        yield from _choice("strategy", disposition.strategy, destinations.MERGE_STRATEGIES, disposition.at)
    yield from _choice("loader_file_format", options.loader_file_format, destinations.FILE_FORMATS, options.at)


def _unknown(block: Mapping[str, Any], known: Collection[str], what: str, at: Any) -> Iterator[CartageError]:
    for key in block:
        if key not in known:
            problem = f"unknown option '{key}' for {what}"
            yield CartageError(problem, suggest(key, known), location=at(key), code="unknown_option")


def _choice(key: str, value: str | None, choices: Collection[str], at: Any) -> Iterator[CartageError]:
    if value is not None and value not in choices:
        problem = f"'{key}' cannot be '{value}'"
        yield CartageError(problem, suggest(value, choices), location=at(key), code="invalid_option")
