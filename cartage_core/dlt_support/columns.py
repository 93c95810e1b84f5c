"""What dlt alone would lose between a field and its column: the letters of a name, and the digits of a number."""

from __future__ import annotations

import json
import math
import unicodedata
from collections.abc import Callable
from contextlib import AbstractContextManager
from decimal import Decimal
from functools import cached_property
from itertools import chain
from typing import Any

import dlt
import polars as pl
from dlt.common.data_types.type_helpers import py_type_to_sc_type
from dlt.common.destination.client import WithStateSync
from dlt.common.schema.utils import normalize_table_identifiers
from text_unidecode import unidecode

from cartage_core.errors import FatalRunError
from cartage_core.records import Batch
from cartage_core.tables.long_numbers import LongDecimal

_NUMBER_TYPES = ("bigint", "double")


class ColumnNames:
    """The names under which the fields of one table go to dlt. It works only while dlt extracts.

    dlt's usual conventions make `x` of every name in another script, so such a name is spelt in Latin letters first.
    A table that already has a column by dlt's own name keeps it.
    """

    def __init__(self, table: str, hints: dict[str, Any], turn: Callable[[Any], AbstractContextManager[Any]]) -> None:
        self._schema, self._turn = dlt.current.source_schema(), turn
        self._naming = self._schema.naming
        self._table, self._hints = self._naming.normalize_tables_path(table), hints
        self._chosen: dict[str, str] = {}

    def changed(self, fields: list[str]) -> dict[str, str]:
        """The new name of each field that needs one."""
        foreign = [field for field in fields if _is_foreign(field) and self._column(field).isascii()]
        if not foreign:
            return {}
        taken = {self._column(field) for field in fields if field.strip() and field not in foreign}
        for field in foreign:
            latin = unidecode(field).replace("'", "").strip() or field
            own = self._column(field)
            keeps = own in self._existing and own not in taken and self._column(latin) not in self._existing
            self._chosen.setdefault(field, field if keeps else latin)
        names = {field: self._chosen[field] for field in foreign}
        refuse_shared_columns({field: self._column(names.get(field, field)) for field in fields if field.strip()})
        return {field: name for field, name in names.items() if name != field}

    def hints(self) -> dict[str, Any]:
        """Those of the destination's hints that name fields, with their new names."""
        renamed: dict[str, Any] = {}
        for key, fields in self._hinted.items():
            if names := self.changed(fields):
                spelt = [names.get(field, field) for field in fields]
                renamed[key] = dict(zip(spelt, self._hints[key].values(), strict=True)) if key == "columns" else spelt
        return renamed

    @property
    def _hinted(self) -> dict[str, list[str]]:
        hints = {key: self._hints.get(key) or [] for key in ("primary_key", "merge_key", "columns")}
        return {key: [hint] if isinstance(hint, str) else list(hint) for key, hint in hints.items()}

    def _column(self, field: str) -> str:
        return self._naming.normalize_path(field)

    @cached_property
    def _existing(self) -> set[str]:
        """The destination is asked too, since our state lacks the schema after a reset or a run with rejects."""
        known, pipeline = [self._schema.tables], dlt.current.pipeline()
        if self._table not in self._schema.tables:
            with self._turn(pipeline), pipeline._get_destination_clients(self._schema)[0] as client:
                if isinstance(client, WithStateSync) and client.is_storage_initialized():
                    stored = client.get_stored_schema(self._schema.name)
                    known.append(json.loads(stored.schema)["tables"] if stored else {})
        columns = {name for tables in known for name in tables.get(self._table, {}).get("columns", ())}
        hinted = chain.from_iterable(self._hinted.values())
        return columns | {self._column(name) for name in hinted if name.strip() and not _is_foreign(name)}


def refuse_shared_columns(columns: dict[str, str]) -> None:
    """`columns` gives the column of each field."""
    fields: dict[str, str] = {}
    for field, name in columns.items():
        if fields.setdefault(name, field) != field:
            problem = f"the fields '{fields[name]}' and '{field}' would both become the column '{name}'"
            raise FatalRunError(problem, "Rename one of them in a step, or set 'naming: direct'.", code="dlt_failed")


def _is_foreign(name: str) -> bool:
    """Whether it has letters of a script other than Latin. `µ` and `º` are signs."""
    return any(one.isalpha() and one > "\u00ff" and "LATIN" not in unicodedata.name(one, "") for one in name)


class LongNumbers:
    """What keeps every digit of the numbers in one table's dicts, where dlt would make doubles of them.

    A new column with such a number is text. Beside a column of numbers, its digits go to the variant column.
    """

    def __init__(self, caution: Callable[[str], None]) -> None:
        self._caution = caution
        self._types: dict[str, str] = {}  # that dlt will give the new columns of this load, by their first values
        self._as_text: set[str] = set()

    def kept(self, batch: Batch, table: Any) -> Batch:
        """A field whose type the `table`'s hints declare is left to that type."""
        if batch.is_columnar:
            return batch
        schema = dlt.current.source_schema()
        table = normalize_table_identifiers(table, schema.naming)
        stored: Any = schema.tables.get(table["name"], {}).get("columns", {})
        changed: dict[str, list[Any]] = {}
        for cells in batch.frame:
            field, column = cells.name, schema.naming.normalize_path(cells.name.strip() or "_empty")
            if cells.null_count() < len(cells) and not table["columns"].get(column, {}).get("data_type"):
                changed |= self._values(batch, cells, stored.get(column, {}).get("data_type") or self._types.get(field))
        if not changed:
            return batch
        rows = [row | {field: values[at] for field, values in changed.items()} for at, row in enumerate(batch)]
        return batch.with_data(rows)

    def _values(self, batch: Batch, cells: pl.Series, earlier: str | None) -> dict[str, list[Any]]:
        """The fields to replace or add. `earlier` is the type that the column has already."""
        field = cells.name
        first = next((row[field] for row in batch if row.get(field) is not None), None)
        kind = self._types[field] = earlier or _type_of(first)
        if cells.dtype in (pl.String, pl.Float64) and field not in self._as_text:
            return {}
        values = [row.get(field) for row in batch]
        exact = [_with_text(value, kind) for value in values]
        is_long = [isinstance(text, str) and text is not value for value, text in zip(values, exact, strict=True)]
        if any(is_long) and not earlier:
            self._as_text.add(field)
            self._caution(f"'{field}' is loaded as text, to keep every digit of its numbers")
        if field in self._as_text:
            return {field: [str(one) if type(one) in (int, float) else one for one in _with_text(values)]}
        if not any(is_long) or kind not in _NUMBER_TYPES:
            return {} if exact == values else {field: exact}
        self._caution(f"numbers of '{field}' are too long for its column: '{field}__v_text' has every digit")
        variant = [text if long else None for text, long in zip(exact, is_long, strict=True)]
        nearest = [_nearest(text, kind) if text else value for text, value in zip(variant, exact, strict=True)]
        return {field: nearest, f"{field}__v_text": variant}


def _nearest(number: str, kind: str) -> float | None:
    return float(number) if kind == "double" and math.isfinite(float(number)) else None


def _type_of(value: Any) -> str:
    try:
        return py_type_to_sc_type(type(value))
    except TypeError:
        return "json"


def _is_long(value: Any, kind: str | None) -> bool:
    if isinstance(value, LongDecimal) or (type(value) is int and not -(2**63) <= value < 2**63):
        return True
    if kind != "double" or type(value) not in (int, Decimal):
        return False
    return bool(Decimal(value).is_finite() and Decimal(repr(float(value))) != value)


def _with_text(value: Any, kind: str | None = None) -> Any:
    """With each number as text that dlt, or a column of this `kind`, would change."""
    if isinstance(value, dict):
        return {key: _with_text(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_with_text, value))
    return str(value) if _is_long(value, kind) else value
