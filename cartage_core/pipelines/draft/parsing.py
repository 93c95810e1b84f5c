"""The steps of a draft: what must be trimmed and parsed before the target can take it."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

from cartage_core.contracts.targets import Kind
from cartage_core.pipelines.draft.lines import DraftLine, entry, flow, under
from cartage_core.pipelines.profile.columns import ColumnProfile
from cartage_core.validation.likely_type import COMPACT_DAY, NUMBERS, FieldType, LikelyType

_TYPES = {"number": NUMBERS, "date": ("date", "datetime"), "time": ("time", "datetime")}
_UNGROUPED = "regexp_replace({}, '^(-?[1-9][0-9]{{0,2}})[.]([0-9]{{3}})$', '$1$2')"
_AS_THE_TEXT = {
    "number": "regexp_replace({}, '^(-?[0-9]+)[.]([0-9]{{1,2}}|[0-9]{{4,}})$', '$1,$2')",
    "date": "regexp_replace({}, '^([0-9]{{4}})-([0-9]{{2}})-([0-9]{{2}})$', '$3.$2.$1')",
}
"""A workbook's cells in the standard spelling, written like the text around them. 1.125 may be either, and stays."""


def parsing_steps(columns: Mapping[str, ColumnProfile], kinds: Mapping[str, Kind | None]) -> list[DraftLine]:
    """`kinds` has what the target takes of each column that is sent, or None where it takes anything.

    A column that is not sent is parsed too, so that it is right once it is mapped, unless that could reject a row.
    """
    derived, fields = [], []
    for name, column in columns.items():
        if (kind := kinds.get(name)) == "text":
            continue
        likely = column.likely(_TYPES[kind] if kind else ())
        if not _needs_parsing(column, likely):
            continue
        if kind is None and _may_be_codes(column, likely):
            fields.append(
                DraftLine(
                    _declaration(name, column, likely.type), "if these are numbers, and no codes", is_comment=True
                )
            )
            continue
        is_off = name not in kinds and is_left_unparsed(column)
        quoted = '"' + name.replace('"', '""') + '"'
        if not likely.typed_cells and _in_doubt(column, [likely.type, *likely.rivals]):
            remark = "in a workbook, 1.250 is read as 1250 only with this line: take it if none is a number cell"
            derived += entry(name, flow(_UNGROUPED.format(quoted)), remark=remark, is_comment=True)
        if likely.typed_cells:
            sql = _AS_THE_TEXT[likely.type["type"]].format(quoted)
            spelling = "a decimal point" if likely.type["type"] == "number" else "the year first"
            remark = f"for the cells that have {spelling}: {likely.typed_cells:,}"
            derived += entry(name, flow(sql), remark=remark, is_comment=is_off)
        fields += _field(name, column, likely, is_off=is_off)
    trim = [DraftLine("- trim: true")] if any(column.padded for column in columns.values()) else []
    return [*trim, *under(["- derive:"], derived, 4), *under(["- schema:", "    fields:"], fields, 6)]


def has_decimal_commas(column: ColumnProfile, kind: Kind | None) -> bool:
    """Whether it is a workbook's column of numbers, of which some are text such as 1,5."""
    if not column.is_of_workbook or kind not in (None, "number") or "," not in column.marks:
        return False
    return column.likely(NUMBERS if kind else ()).type.get("decimalChar") == ","


def is_left_unparsed(column: ColumnProfile) -> bool:
    """Whether its steps are comments for as long as it is not mapped."""
    likely = column.likely()
    is_risky = bool(likely.rivals or _rejected(column, likely)) or _may_be_codes(column, likely)
    return _needs_parsing(column, likely) and is_risky


def _may_be_codes(column: ColumnProfile, likely: LikelyType) -> bool:
    """Grouped digits without any decimals, as in 10.100.200, are as often the number of a part."""
    return "decimalChar" in likely.type and likely.type["decimalChar"] not in column.marks and not likely.rivals


def _needs_parsing(column: ColumnProfile, likely: LikelyType) -> bool:
    has_layout = len(likely.type) > 1 and likely.type != COMPACT_DAY
    return has_layout or bool(likely.rivals) or (bool(column.no_dates) and likely.type["type"] == "date")


def _rejected(column: ColumnProfile, likely: LikelyType) -> int:
    return likely.misfits + _in_doubt(column, [likely.type])


def _in_doubt(column: ColumnProfile, readings: list[FieldType]) -> int:
    """The cells that a `schema` step rejects under one of these, as they may be number cells with three decimals."""
    has_dots = any(one.get("groupChar") == "." for one in readings)
    return column.like_thousands if column.is_of_workbook and has_dots else 0


def _declaration(name: str, column: ColumnProfile, field_type: FieldType) -> str:
    missing = {"missingValues": ["", *column.no_dates]} if column.no_dates else {}
    return f"- {flow({'name': name, **field_type, **missing})}"


def _field(name: str, column: ColumnProfile, likely: LikelyType, *, is_off: bool) -> list[DraftLine]:
    line = partial(_declaration, name, column)
    if not likely.rivals:
        lacking = f"this rejects {count:,} of its cells" if (count := _rejected(column, likely)) else ""
        if is_off:
            return [DraftLine(line(likely.type), f"for when it is mapped; {lacking}", is_comment=True)]
        can_ungroup = not likely.typed_cells and _in_doubt(column, [likely.type])
        remedy = "see its line under derive" if can_ungroup else "correct them in the file"
        return [DraftLine(line(likely.type), task=lacking and f"{lacking}; {remedy}", about=flow(name))]
    choices = [DraftLine(line(one), _reading(column, one), is_comment=True) for one in (likely.type, *likely.rivals)]
    if is_off:
        return [DraftLine("", f"{flow(name)} is ambiguous. If you map it, take one of these lines:"), *choices]
    # Neither type takes a cell that is in doubt, so that no guess is loaded.
    strict = {"type": "integer" if likely.type["type"] == "number" else likely.type["type"]}
    task = "ambiguous; its rows are rejected until one of the next lines replaces this one"
    return [DraftLine(line(strict), task=task, about=flow(name)), *choices]


def _reading(column: ColumnProfile, field_type: Mapping[str, str]) -> str:
    if field_type["type"] != "number":
        return "the day comes first" if field_type["format"].startswith("%d") else "the month comes first"
    mark = field_type.get("decimalChar", ".")
    needs_option = mark == "," and column.is_of_workbook and "." in column.marks
    also = f"; for its number cells, give the source decimal_comma: {flow([column.name])}" if needs_option else ""
    return f"1{mark}125 is just over one{also}"
