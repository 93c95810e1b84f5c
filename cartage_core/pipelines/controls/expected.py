"""What a control's totals must be: one number, or a table file as finance saves it."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, field
from decimal import Decimal
from functools import reduce

from cartage_core.config.project.controls import ControlSpec
from cartage_core.config.yaml.model import parse
from cartage_core.contracts.context import RunContext
from cartage_core.errors import CartageError, Location, suggest
from cartage_core.ledger.amounts import Group
from cartage_core.pipelines.environment import Environment
from cartage_core.state.hashing import key_text
from cartage_core.state.spelling import loose_key
from cartage_core.tables.amounts import EXACT, MARKS, amount_text, plain_amount, written_amount
from cartage_core.tables.detect.title_rows import folded
from cartage_core.tables.formats import has_numbers_as_text
from cartage_core.tables.layout import InputTable, ReadOptions
from cartage_core.validation.stats import file_hash

_TOTAL = re.compile(r"(?:(?:grand |overall )?(?:totals?|sum)|(?:gesamt|end)?(?:summe|ergebnis)|gesamt|\*+):?")


@dataclass(frozen=True)
class Expected:
    """The totals of some groups, and that of `any_other`. `origin` says who expects them."""

    origin: str
    totals: dict[Group, Decimal] = field(default_factory=dict)
    any_other: Decimal = Decimal(0)

    def spelt_as(self, groups: set[Group]) -> Expected:
        """`groups` are those of the source that are alike to any of these. A spreadsheet turns 0010 into 10."""
        only_theirs, only_ours = groups - self.totals.keys(), self.totals.keys() - groups
        theirs = {loose_key(group): group for group in only_theirs}
        alike = Counter(map(loose_key, [*only_theirs, *only_ours]))
        totals = {}
        for group, total in self.totals.items():
            like = loose_key(group)
            is_one_of_a_pair = group in only_ours and alike[like] == 2
            totals[theirs.get(like, group) if is_one_of_a_pair else group] = total
        return Expected(self.origin, totals, self.any_other)


@dataclass(frozen=True)
class _Row:
    group: Group
    total: str
    place: Location


def expected_of(spec: ControlSpec, environment: Environment, context: RunContext) -> Expected | None:
    resolve = environment.references.resolve
    if spec.equals is not None:
        if (total := plain_amount(resolve(spec.equals))) is None:
            problem, hint = "'equals' is not a number", "Write it like 1234.56."
            raise CartageError(problem, hint, location=spec.at("equals"), code="invalid_option")
        return Expected("'equals'", any_other=total)
    if spec.expect is None:
        return None
    from cartage_core.tables.read import read_table

    name = resolve(spec.expect)
    if not (path := environment.project.root / name).is_file():
        hint = "The path is relative to the project."
        raise CartageError(f"there is no file '{name}'", hint, location=spec.at("expect"))
    options = parse(ReadOptions, resolve(spec.read), "a control's file", spec.at("read"))
    table = read_table(path, name, options, expected=[*map(_own_name, spec.by), "total"])
    totals = _totals(_rows(spec, table, name), table, name)
    context.has_read("control", name, file_hash([path]))
    return Expected(name, totals)


def _own_name(field: str) -> str:
    return field.rpartition(".")[2]


def _rows(spec: ControlSpec, table: InputTable, name: str) -> list[_Row]:
    by, total = _columns(spec, table.columns, name)
    rows = []
    for batch in table.batches():
        for fault in batch.faults:
            hint = "Correct the line. Where commas part the cells, a number with a comma needs quotes."
            raise CartageError(fault.cause or fault.message, hint, location=Location(fault.source or name))
        for at, row in enumerate(batch.rows):
            group = tuple(key_text(row.get(column)) for column in by)
            rows.append(_Row(group, key_text(row.get(total)), Location(batch.source(at) or name)))
    return [row for row in rows if row.total or any(row.group)]


def _columns(spec: ControlSpec, columns: list[str], name: str) -> tuple[list[str], str]:
    """Those of the groups, and that of the totals."""
    present, place = {folded(column): column for column in columns}, spec.at("expect")

    def named(*names: str) -> str | None:
        return next((present[folded(one)] for one in names if folded(one) in present), None)

    by = []
    for wanted in spec.by:
        if (column := named(wanted, _own_name(wanted))) is None:
            problem = f"{name} has no column '{wanted}'"
            raise CartageError(problem, suggest(wanted, columns), location=place, code="missing_field")
        by.append(column)
    others = [column for column in columns if column not in by]
    total = others[0] if len(others) == 1 else named(spec.sum, _own_name(spec.sum), "total")
    if total is None:
        problem, hint = f"{name} does not tell which column has the totals", f"Head it 'total' or '{spec.sum}'."
        raise CartageError(problem, hint, location=place, code="missing_field")
    return by, total


def _totals(rows: list[_Row], table: InputTable, name: str) -> dict[Group, Decimal]:
    if not rows:
        raise CartageError("it has no total", "Put a line under the header for each group.", location=Location(name))
    amounts, last = _amounts(rows, table), rows[-1]
    is_named = any(last.group) and all(_TOTAL.fullmatch(cell.casefold()) for cell in last.group if cell)
    if len(rows) > 1 and (is_named or not any(last.group)):
        above = reduce(EXACT.add, amounts[:-1])
        if amounts[-1] == above:
            del rows[-1], amounts[-1]
        elif is_named:
            problem = f"this total is not the sum of the lines above it, which is {amount_text(above)}"
            raise CartageError(problem, "Correct the file, or remove the line.", location=last.place)
    totals: dict[Group, Decimal] = {}
    for row, amount in zip(rows, amounts, strict=True):
        if row.group in totals:
            hint = "Keep one line for each group. Is a column missing from 'by'?"
            raise CartageError("an earlier line has the total of the same group", hint, location=row.place)
        totals[row.group] = amount
    return totals


def _amounts(rows: list[_Row], table: InputTable) -> list[Decimal]:
    """One decimal mark holds for a whole column. Only a workbook mixes number cells, which have a point, with text."""
    readings = {mark: [written_amount(row.total, mark) for row in rows] for mark in MARKS}
    for row, *either in zip(rows, *readings.values(), strict=True):
        if either == [None, None]:
            raise CartageError("its total is not a number", "Write it like 1234.56 or 1.234,56.", location=row.place)
    point, comma = ([one for one in readings[mark] if one is not None] for mark in MARKS)
    if has_numbers_as_text(table.format) and len(point) < len(rows):
        return [one if one is not None else other or Decimal(0) for one, other in zip(*readings.values(), strict=True)]
    if len(point) < len(rows) and len(comma) < len(rows):
        problem = "this total has a decimal comma, and another has a decimal point"
        raise CartageError(problem, "Write all of them alike.", location=rows[readings["."].index(None)].place)
    if len(point) < len(rows) or len(comma) < len(rows):
        return max(point, comma, key=len)
    for row, one, other in zip(rows, point, comma, strict=True):
        if one != other and ("," in row.total or table.delimiter == ";"):
            problem = f"its total may be {amount_text(one)} or {amount_text(other)}"
            raise CartageError(problem, "Write it without grouping, or with one more decimal.", location=row.place)
    return point
