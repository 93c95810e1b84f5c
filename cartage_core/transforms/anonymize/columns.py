"""Anonymize one column."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Protocol

import polars as pl

from cartage_core.config.package.anonymize import Anonymize
from cartage_core.errors import CartageError, located, suggest
from cartage_core.transforms.anonymize import tokens
from cartage_core.transforms.anonymize.distinct import OncePerDistinct
from cartage_core.transforms.anonymize.masks import FULLY_MASKED, Mask


class Method(Protocol):
    """A way to conceal a value: a token or a mask."""

    patterns: list[str]
    """What its output usually matches."""

    def conceal(self, value: str, context: str) -> tuple[str, str]:
        """The output, and a pattern that it matches."""


class FilterFailed(CartageError):
    """The error of an anonymization filter on one row. `row` is the position of the row in the frame."""

    def __init__(self, error: CartageError, row: int) -> None:
        super().__init__(error.message, error.hint)
        self.row = row


class ColumnAnonymizer:
    """One anonymization rule, applied to one column.

    Nulls and `missing_values` are left as they are. No error quotes a cell.

    `visible` maps the names that `filter` and `context` may use to columns of the frame. Columns are text.
    `earlier` has the missing values of the columns that are anonymized before this one.
    """

    def __init__(
        self,
        column: str,
        rule: Anonymize,
        visible: Mapping[str, str],
        environ: Mapping[str, str],
        missing_values: Collection[str] = ("",),
        earlier: Mapping[str, Collection[str]] | None = None,
    ) -> None:
        self.fully_masked = 0
        self._column = column
        self._rule = rule
        self._missing = pl.Series(list(missing_values), dtype=pl.String).implode()
        self._written = {FULLY_MASKED: 0}  # the pattern of each output so far, and its number
        with located(rule.at("context")):
            context = [_column_of(rule.context, visible, "context")] if rule.context is not None else []
        with located(rule.at("filter")):
            self._filter = None if rule.filter is None else _Filter(rule.filter, visible, earlier or {})
        self._method = _method(rule, environ)
        self._inputs = [column, *context] if rule.method == "aes_siv" else [column]
        self._outputs = OncePerDistinct(self._conceal, {"output": pl.String, "pattern": pl.UInt16})

    @property
    def patterns(self) -> list[str]:
        """Between them, they match every value that was anonymized so far."""
        unusual = set(self._written) - {*self._method.patterns, *([] if self.fully_masked else [FULLY_MASKED])}
        return [*self._method.patterns, *sorted(unusual)]

    def apply(self, frame: pl.DataFrame) -> pl.DataFrame:
        """The frame with this column anonymized."""
        cells = frame[self._column]
        rows = (cells.is_not_null() & ~cells.is_in(self._missing)).arg_true()
        if self._filter is not None and len(rows):
            with located(self._rule.at("filter")):
                rows = rows.filter(self._filter.holds(frame, rows))
        if not len(rows):
            return frame
        concealed = self._outputs.apply(_cells(frame, self._inputs, rows))
        self.fully_masked += int((concealed["pattern"] == self._written[FULLY_MASKED]).sum())
        output = concealed["output"]
        return frame.with_columns(output.alias(cells.name) if len(rows) == len(frame) else cells.scatter(rows, output))

    def _conceal(self, value: str, context: str = "") -> tuple[str, int]:
        output, pattern = self._method.conceal(value, context)
        return output, self._written.setdefault(pattern, len(self._written))


class _Filter:
    def __init__(self, expression: str, visible: Mapping[str, str], earlier: Mapping[str, Collection[str]]) -> None:
        from cartage_core.transforms.conditions import Condition, as_identifier

        self._condition = condition = Condition(expression)
        names = {as_identifier(name): column for name, column in visible.items()} | dict(visible)
        self._columns = [_column_of(name, names, "filter") for name in condition.columns]
        # dpetl may have made a token of such a cell, so what its test for None went on to find is not known.
        self._unknown = [earlier.get(column, ()) if condition.mentions_none else () for column in self._columns]
        self._verdicts = OncePerDistinct(self._verdict, {"holds": pl.Boolean})
        self._latest: tuple[str, ...] = ()

    def holds(self, frame: pl.DataFrame, rows: pl.Series) -> pl.Series:
        if not self._columns:
            return pl.Series([self._condition.holds({})])
        columns = _cells(frame, self._columns, rows)
        try:
            return self._verdicts.apply(columns).to_series()
        except CartageError as error:
            at = list(zip(*columns, strict=True)).index(self._latest)
            raise FilterFailed(error, rows[at]) from None

    def _verdict(self, *cells: str) -> list[bool]:
        self._latest = cells
        if any(cell in unknown for cell, unknown in zip(cells, self._unknown, strict=True)):
            return [True]
        return [self._condition.holds(dict(zip(self._condition.columns, cells, strict=True)))]


def _cells(frame: pl.DataFrame, columns: list[str], rows: pl.Series) -> list[pl.Series]:
    return [(frame[name] if len(rows) == len(frame) else frame[name].gather(rows)).fill_null("") for name in columns]


def _column_of(name: str, visible: Mapping[str, str], key: str) -> str:
    if name in visible:
        return visible[name]
    renamed = [other for other, column in visible.items() if column == name]
    hint = f"By then it is called '{renamed[0]}'." if renamed else suggest(name, visible)
    problem = f"'{key}' names '{name}', which is not the name of a field at this point"
    raise CartageError(problem, hint, code="missing_field")


def _method(rule: Anonymize, environ: Mapping[str, str]) -> Method:
    pairs = [label.split(":") for label in rule.annotation.split("|")] if rule.annotation else []
    labels = [(label, int(digits)) for label, digits in pairs]
    if rule.method == "sha256":
        return tokens.sha256(labels)
    if rule.method != "aes_siv":
        return Mask(rule.method)
    if not environ.get(tokens.KEY_VARIABLE):
        hint = "Make one with 'dpetl transform keygen', and keep it in the environment or in .env."
        problem = f"aes_siv needs a key, and {tokens.KEY_VARIABLE} is not set"
        raise CartageError(problem, hint, location=rule.at("method"))
    return tokens.aes_siv(environ[tokens.KEY_VARIABLE], labels)
