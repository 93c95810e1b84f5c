"""The fields that a step names: finding them in a batch, reading and writing them, and quoting their values.

Dicts stay dicts, so that their other fields stay exactly as they are.
"""

from __future__ import annotations

import datetime as dt
import json
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from decimal import Decimal
from difflib import get_close_matches
from typing import Any

import polars as pl

from cartage_core.codes import RejectCode
from cartage_core.config.project.steps import StepSpec
from cartage_core.contracts.steps import StepContext, StepResult
from cartage_core.errors import CartageError, Location, suggest
from cartage_core.records import SOURCE, Batch
from cartage_core.tables.detect.title_rows import folded

_LONGEST_QUOTE = 80


class Fields:
    """The fields that one step names. Names match despite letter case and surrounding spaces."""

    def __init__(self, spec: StepSpec, context: StepContext) -> None:
        self._spec = spec
        self._optional = set(map(folded, spec.optional))
        self._withheld = set(map(folded, context.withheld))
        self._seen: dict[str, str] = {}

    def find(self, batch: Batch, names: Iterable[str], *path: Hashable) -> dict[str, str]:
        """Each name, and its spelling in the batch. `path` leads from the step's kind to where the names stand.

        A field may be absent if it is optional, or if these are dicts and earlier ones had it.
        """
        present, found = batch.fields, {}
        for at, name in enumerate(names):
            location = self._spec.at(self._spec.kind, *path, name, at)
            if (field := matching(name, present, location)) is not None:
                self._seen[name] = field
            elif batch and folded(name) not in self._optional and (batch.is_columnar or name not in self._seen):
                raise self._absent(batch, name, present, location)
            found[name] = self._seen.get(name, name)
        return found

    def is_withheld(self, names: Iterable[str]) -> bool:
        return not self._withheld.isdisjoint(map(folded, names))

    def quote(self, names: Sequence[str], values: Iterable[str | None]) -> str:
        """`'plant': '0010'`, or the names alone where no message may show the values."""
        if self.is_withheld(names):
            return quoted(names)
        return f"{quoted(names)}: {quoted((value or '')[:_LONGEST_QUOTE] for value in values)}"

    def _absent(self, batch: Batch, name: str, present: list[str], location: Location | None) -> CartageError:
        data = batch.origin.file or batch.origin.resource or "the data"
        problem = f"the {self._spec.kind} step names the field '{name}', which {data} does not have at this point"
        hint = suggest(name, present)
        if self._withheld and not self.is_withheld(map(str, present)):  # then its first record may stand for a header
            alike = get_close_matches(name, map(str, present), n=1, cutoff=0.8)
            hint = suggest(name, alike) if alike else "Has it a header? Its columns may be values, so none is shown."
        hint += f"\nIf the data may lack it, add 'optional: [{name}]' to the step."
        return CartageError(problem, hint, location=location, code="missing_field")


def matching(name: str, present: Sequence[str], location: Location | None) -> str | None:
    if name in present:
        return name
    alike = [field for field in present if folded(str(field)) == folded(name)]
    if len(alike) > 1:
        raise CartageError(f"'{name}' could mean any of {quoted(alike)}", "Spell it exactly.", location=location)
    return alike[0] if alike else None


def quoted(texts: Iterable[str]) -> str:
    return ", ".join(map(repr, texts))


def rejecting(before: Batch, after: Batch, code: RejectCode, problems: Mapping[int, tuple[str, str]]) -> StepResult:
    """`after`, less the records that have a message and a cause. Their rejects show them as they were `before`."""
    if not problems:
        return StepResult(after)
    errors = [
        before.reject(at, "transform", code, message, cause=cause) for at, (message, cause) in sorted(problems.items())
    ]
    return StepResult(after.take([at for at in range(len(after)) if at not in problems]), errors=errors)


def spell(value: Any) -> str:
    """Equal values have one spelling, whatever their type: 5, 5.0 and Decimal("5.00") are `5`."""
    if isinstance(value, float | Decimal):
        digits = format(Decimal(str(value)), "f")
        return digits.rstrip("0").rstrip(".") if "." in digits else digits
    if isinstance(value, dt.datetime):
        return (value.astimezone(dt.UTC) if value.tzinfo else value).isoformat()
    if isinstance(value, bytes | bytearray | memoryview):
        return value.hex()
    if isinstance(value, bool | dict | list | tuple):
        return json.dumps(value, default=str, ensure_ascii=False)
    return str(value)


def text_of(batch: Batch, name: str, speller: Callable[[Any], str] = spell) -> pl.Series:
    """A field as text; null where it is absent."""
    if not batch.is_columnar:
        values = [row.get(name) for row in batch.rows]
    elif name not in batch.frame:
        values = [None] * len(batch)
    elif (cells := batch.frame[name]).dtype == pl.String or cells.dtype.is_integer():
        return cells.cast(pl.String)
    elif cells.dtype == pl.Float32:  # widened directly, 0.1 would become 0.10000000149011612
        values = cells.cast(pl.String).cast(pl.Float64).to_list()
    else:
        values = cells.to_list()
    return pl.Series(name, [one if one is None or type(one) is str else speller(one) for one in values], pl.String)


def with_cells(batch: Batch, columns: Iterable[pl.Series], *, adds_nulls: bool = False) -> Batch:
    """The batch with these fields replaced or added. A dict that lacks a field gains a null only with `adds_nulls`."""
    if batch.is_columnar:
        return batch.with_data(batch.frame.with_columns(columns))
    return with_values(batch, {cells.name: cells.to_list() for cells in columns}, adds_nulls=adds_nulls)


def with_values(batch: Batch, fields: dict[str, list[Any]], *, adds_nulls: bool = False) -> Batch:
    rows = [dict(row) for row in batch.rows]
    for name, values in fields.items():
        for row, value in zip(rows, values, strict=True):
            if name in row:
                row[name] = value
            elif value is not None or adds_nulls:
                source = {SOURCE: row.pop(SOURCE)} if SOURCE in row else {}
                row.update({name: value}, **source)
    return batch.with_data(rows)


def with_names(batch: Batch, names: dict[str, str]) -> Batch:
    if batch.is_columnar:
        return batch.with_data(batch.frame.rename(names, strict=False))
    return batch.with_data([{names.get(name, name): row[name] for name in row} for row in batch]) if names else batch
