"""`rename`, `select`, `drop`, `trim` and `defaults`: the steps that tidy records and reject none."""

from __future__ import annotations

from decimal import Decimal
from typing import Any

import polars as pl

from cartage_core.config.project.steps import StepSpec
from cartage_core.config.yaml.blocks import Spelt, plain, spelling
from cartage_core.contracts.steps import Step, StepContext, StepResult
from cartage_core.errors import CartageError
from cartage_core.records import SOURCE, Batch
from cartage_core.transforms.builtin.fields import Fields, with_cells, with_names, with_values

_TEXT = (pl.String, pl.Categorical, pl.Enum)


class Rename(Step):
    """The `rename` step. It never overwrites a field."""

    def __init__(self, spec: StepSpec, context: StepContext) -> None:
        self._spec, self._fields = spec, Fields(spec, context)
        self._names = spec.rename or {}

    def apply(self, batch: Batch) -> StepResult:
        found = self._fields.find(batch, self._names)
        renamed = {found[old]: new for old, new in self._names.items()}
        present = batch.fields
        staying = {SOURCE, *present} - renamed.keys()
        for old, new in self._names.items():
            if new in staying and found[old] in present:
                problem = f"renaming '{old}' would overwrite the field '{new}'"
                hint = f"Choose another name, or rename '{new}' too."
                raise CartageError(problem, hint, location=self._spec.at("rename", old))
        return StepResult(with_names(batch, renamed))


class Select(Step):
    """The `select` step. The fields come out spelt as the step spells them."""

    def __init__(self, spec: StepSpec, context: StepContext) -> None:
        self._fields = Fields(spec, context)
        self._names = [name for name in spec.select or () if name != SOURCE]

    def apply(self, batch: Batch) -> StepResult:
        found = self._fields.find(batch, self._names)
        if not batch.is_columnar:
            rows = [
                {name: row.get(field) for name, field in found.items()}
                | ({SOURCE: row[SOURCE]} if SOURCE in row else {})
                for row in batch
            ]
            return StepResult(batch.with_data(rows))
        absent = pl.repeat(None, len(batch), dtype=pl.String, eager=True)
        columns = {name: batch.frame.get_column(field, default=absent) for name, field in found.items()}
        return StepResult(batch.with_data(pl.DataFrame(columns)))


class Drop(Step):
    """The `drop` step."""

    def __init__(self, spec: StepSpec, context: StepContext) -> None:
        self._fields, self._names = Fields(spec, context), spec.drop or ()

    def apply(self, batch: Batch) -> StepResult:
        dropped = set(self._fields.find(batch, self._names).values())
        if dropped.issuperset(batch.fields):
            raise CartageError("this step drops every field", "Keep at least one.", code="invalid_option")
        if batch.is_columnar:
            return StepResult(batch.with_data(batch.frame.drop(dropped, strict=False)))
        return StepResult(batch.with_data([{name: row[name] for name in row if name not in dropped} for row in batch]))


class Trim(Step):
    """The `trim` step: strips the spaces around text."""

    def __init__(self, spec: StepSpec, context: StepContext) -> None:
        self._fields, self._names = Fields(spec, context), spec.trim

    def apply(self, batch: Batch) -> StepResult:
        named = self._fields.find(batch, self._names).values() if isinstance(self._names, tuple) else batch.fields
        names = set(named) - {SOURCE}
        if batch.is_columnar:
            texts = [cells for cells in batch.frame if cells.name in names and cells.dtype in _TEXT]
            return StepResult(with_cells(batch, [cells.cast(pl.String).str.strip_chars() for cells in texts]))
        rows = [
            {name: value.strip() if name in names and isinstance(value, str) else value for name, value in row.items()}
            for row in batch
        ]
        return StepResult(batch.with_data(rows))


class FillDefaults(Step):
    """The `defaults` step.

    A default takes the type of its field's other values. In text it is spelt as in the YAML.
    """

    def __init__(self, spec: StepSpec, context: StepContext) -> None:
        self._spec, self._fields = spec, Fields(spec, context)
        self._defaults = spec.defaults or {}

    def apply(self, batch: Batch) -> StepResult:
        found = self._fields.find(batch, self._defaults)
        if batch.is_columnar:
            return StepResult(with_cells(batch, [self._column(batch, name, field) for name, field in found.items()]))
        return StepResult(
            with_values(batch, {field: self._values(batch, name, field) for name, field in found.items()})
        )

    def _column(self, batch: Batch, name: str, field: str) -> pl.Series:
        default = self._defaults[name]
        if field not in batch.frame or (cells := batch.frame[field]).dtype == pl.Null:
            return pl.Series(field, [_untyped(batch, default)]).new_from_index(0, len(batch))
        if cells.dtype in _TEXT:
            return cells.cast(pl.String).replace("", None).fill_null(spelling(default))
        filler = self._typed(name, cells.dtype)
        return cells.cast(filler.dtype).zip_with(cells.is_not_null(), filler.new_from_index(0, len(cells)))

    def _values(self, batch: Batch, name: str, field: str) -> list[Any]:
        values, default = [row.get(field) for row in batch], self._defaults[name]
        sample = next((value for value in values if value not in (None, "")), "" if "" in values else None)
        if sample is None or isinstance(sample, dict | list):
            default = _untyped(batch, default)
        else:
            default = spelling(default) if isinstance(sample, str) else self._typed(name, pl.Series([sample]).dtype)[0]
        return [default if value in (None, "") else value for value in values]

    def _typed(self, name: str, dtype: pl.DataType) -> pl.Series:
        default = self._defaults[name]
        try:
            if isinstance(dtype, pl.Decimal):  # widened, so that the default is not rounded
                dtype = pl.Decimal(38, max(dtype.scale, -int(Decimal(spelling(default)).as_tuple().exponent)))
            if dtype.is_temporal():  # a cast would take 5 for a day in 1970
                return pl.Series([spelling(default)]).str.strptime(dtype)  # type: ignore[arg-type]
            if dtype == pl.Boolean and plain(default) not in (True, False):
                raise ValueError(name)
            return pl.Series([spelling(default) if dtype.is_numeric() else plain(default)]).cast(dtype)
        except (pl.exceptions.PolarsError, ArithmeticError, ValueError):
            problem = f"the default of '{name}' does not fit the field, which is of type {dtype.base_type()}"
            hint = "Write a value of that type, or fill the field while it is still text."
            raise CartageError(problem, hint, location=self._spec.at("defaults", name)) from None


def _untyped(batch: Batch, default: Any) -> Any:
    """With no other value to go by, a file's cell is text, as is a number that would lose its spelling."""
    return spelling(default) if batch.origin.file or isinstance(default, Spelt) else default
