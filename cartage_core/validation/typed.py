"""A package's text as typed columns, for a Parquet output and for a source with `typed: true`."""

from __future__ import annotations

from typing import Any

import polars as pl

from cartage_core.config.package.table_schema import Field, Schema
from cartage_core.validation.checker import TableChecker
from cartage_core.validation.column import ColumnChecker
from cartage_core.validation.fast_checks import BOUNDS

_TYPES = ("integer", "number", "year", "boolean", "date", "datetime", "time")
_SPELLING = ("format", "decimalChar", "groupChar", "bareNumber", "trueValues", "falseValues")


def parser_of(fields: list[dict[str, Any]], missing_values: tuple[str, ...]) -> TableChecker:
    """Its only findings are the cells that a typed column cannot hold."""
    bare = [_without(field, "constraints", *(() if _is_typed(field) else ("type", "format"))) for field in fields]
    return TableChecker(Schema.model_validate({"fields": bare, "missingValues": missing_values}), parse=True)


def typed_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """A schema's descriptor, less what it says of how cells are spelt. A typed column has values and nulls."""
    return _with_nulls(schema) | {"fields": [_with_nulls(_respelt(field)) for field in schema["fields"]]}


def _with_nulls(holder: dict[str, Any]) -> dict[str, Any]:
    return holder | {"missingValues": [""]} if holder.get("missingValues") else holder


def _respelt(field: dict[str, Any]) -> dict[str, Any]:
    if not _is_typed(field):
        return field
    checker = ColumnChecker(Field.model_validate(_without(field, "constraints")), ())

    def standard(limit: Any) -> Any:
        if isinstance(limit, list):
            return [standard(item) for item in limit]
        text = checker.check(pl.Series([limit]), spell=True).text[0] if isinstance(limit, str) else None
        return limit if text is None else text.removesuffix("+00:00").replace(" ", "T")

    limits = field.get("constraints", {})
    respelt = {name: standard(limit) if name in ("enum", *BOUNDS) else limit for name, limit in limits.items()}
    return _without(field, *_SPELLING) | ({"constraints": respelt} if respelt else {})


def _is_typed(field: dict[str, Any]) -> bool:
    return field.get("type") in _TYPES


def _without(field: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in field.items() if key not in keys}
