"""Mistakes in a destination's options that dlt would report only in the middle of a run, or never."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from typing import Any, get_args

from dlt.common.schema.normalizers import naming_from_reference
from dlt.common.schema.typing import TColumnSchema, TLoaderMergeStrategy, TScd2StrategyDict
from dlt.common.typing import TLoaderFileFormat

from cartage_core.destinations.dlt.options import DltOptions, Tuning
from cartage_core.errors import CartageError, Location, suggest

_CONVENTIONS = ("snake_case", "direct", "duck_case", "sql_cs_v1", "sql_ci_v1")


def check_naming(tuning: Tuning) -> None:
    if tuning.naming is None:
        return
    try:
        naming_from_reference(tuning.naming)
    except Exception as error:
        hint = f"Use one of {', '.join(_CONVENTIONS)}, or a module of the project with a NamingConvention class."
        problem = f"cannot load the naming convention '{tuning.naming}': {error}"
        raise CartageError(problem, hint, location=tuning.at("naming")) from error


def hint_mistakes(options: DltOptions) -> Iterator[CartageError]:
    for name, column in options.columns.items():
        keys = {key: None for key in column.block if not key.startswith("x-")}
        yield from _unknown(keys, TColumnSchema.__annotations__, f"column '{name}'", column.at)
    if disposition := options.write_disposition:
        yield from _unknown(disposition.block, TScd2StrategyDict.__annotations__, "'write_disposition'", disposition.at)
        yield from _choice("strategy", disposition.strategy, TLoaderMergeStrategy, disposition.at("strategy"))
    at = options.at("loader_file_format")
    yield from _choice("loader_file_format", options.loader_file_format, TLoaderFileFormat, at)


def _unknown(block: Mapping[str, Any], known: Collection[str], what: str, at: Any) -> Iterator[CartageError]:
    for key in block:
        if key not in known:
            yield CartageError(f"unknown option '{key}' for {what}", suggest(key, known), location=at(key))


def _choice(key: str, value: str | None, choices: Any, location: Location | None) -> Iterator[CartageError]:
    if value is not None and value not in get_args(choices):
        yield CartageError(f"'{key}' cannot be '{value}'", suggest(value, get_args(choices)), location=location)
