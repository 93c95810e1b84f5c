"""What a field declares, checked without importing frictionless."""

from __future__ import annotations

import datetime as dt
import re
from typing import Any

from cartage_core.config.package.table_schema import Field, Schema
from cartage_core.errors import CartageError
from cartage_core.validation.fast_checks import BOUNDS

_ORDERED = ("enum", *BOUNDS)
_SIZED = ("minLength", "maxLength")
SUPPORTED = {
    **dict.fromkeys(("any", "boolean", "duration", "geojson", "geopoint"), ("enum",)),
    **dict.fromkeys(("date", "datetime", "integer", "number", "time", "year", "yearmonth"), _ORDERED),
    **dict.fromkeys(("array", "object"), ("enum", *_SIZED)),
    "list": _SIZED,
    "string": ("enum", "pattern", *_SIZED),
}
"""The constraints of each type, beside `required` and `unique`."""


def constraints_of(field: Field) -> dict[str, Any]:
    """The field's constraints as frictionless reads them."""
    if "required" in field.block:
        hint = "Write 'constraints: {required: true}'."
        problem = "'required' has no effect directly on a field"
        raise CartageError(problem, hint, location=field.at("required"), code="invalid_option")
    declared = field.constraints.descriptor()
    for name in declared:
        if name not in (allowed := ("required", "unique", *SUPPORTED[field.type])):
            problem = f"field '{field.name}' is of type {field.type}, which has no constraint '{name}'"
            hint = f"Change its type, or use: {', '.join(allowed)}."
            raise CartageError(problem, hint, location=field.at("constraints", name), code="invalid_option")
    _check_pattern(field)
    if "%" in field.format:
        declared |= {name: _in_format(field.constraints.block[name], field) for name in declared if name in _ORDERED}
    return declared


def source_names(schema: Schema, names: tuple[str, ...]) -> tuple[str, ...]:
    """A key may name a field by its `target`."""
    known = {field.output_name: field.name for field in schema.fields}
    known |= {field.name: field.name for field in schema.fields}
    return tuple(known.get(name, name) for name in names)


def _in_format(limit: Any, field: Field) -> Any:
    """A YAML date is spelt as the field's cells are."""
    if isinstance(limit, list):
        return [_in_format(item, field) for item in limit]
    return limit.strftime(field.format) if isinstance(limit, dt.date) else str(limit)


def _check_pattern(field: Field) -> None:
    try:
        re.compile(f"^{field.constraints.pattern or ''}$")
    except re.error as error:
        problem = f"the pattern of field '{field.name}' is not a regular expression: {error.msg}"
        hint = "Correct it."
        raise CartageError(problem, hint, location=field.at("constraints", "pattern"), code="invalid_option") from None
