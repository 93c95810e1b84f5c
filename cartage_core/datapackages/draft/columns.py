"""What is known of a column after all its cells were seen, and the field that this suggests."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from cartage_core.datapackages.draft import vocabulary
from cartage_core.datapackages.draft.personal import is_personal_label, mostly_names, personal_values, words_of
from cartage_core.validation.inference import TypeInference

FieldType = dict[str, str]

_DAYS = ("%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%Y/%m/%d")
_COMPACT_DAY = {"type": "date", "format": "%Y%m%d"}
_MARKS = ((".", ","), (",", "."), (",", " "), (",", "\N{NO-BREAK SPACE}"), (".", "'"))
_TYPES: tuple[FieldType, ...] = (
    _COMPACT_DAY,
    {"type": "integer"},
    {"type": "number"},
    *({"type": "number", "decimalChar": decimal, "groupChar": group} for decimal, group in _MARKS),
    {"type": "boolean"},
    {"type": "date"},
    *({"type": "date", "format": day} for day in _DAYS),
    {"type": "datetime"},
    *({"type": "datetime", "format": f"{day} %H:%M:%S"} for day in ("%Y-%m-%d", *_DAYS)),
    {"type": "time"},
)
"""The first that fits is taken. A decimal comma comes with its group mark, which next month's larger sums may have."""


class Column:
    """One column of one file."""

    def __init__(self, label: str, *, is_named: bool, has_number_cells: bool) -> None:
        self.label, self.is_named, self.has_number_cells = label, is_named, has_number_cells
        self.holds: set[str] = set()  # kinds of personal values
        self.repeats_label = self.has_leading_zeros = False
        self.shapes: set[str] = set()  # of its first cells
        self._inference = TypeInference([label], _TYPES)
        self._may_be_days = True

    def see(self, frame: pl.DataFrame) -> None:
        cells = frame[self.label].filter(frame[self.label] != "")
        self._inference.see(frame)
        self.holds |= personal_values(cells) | ({"names"} if mostly_names(self.label, cells) else set())
        self.repeats_label |= bool((cells == self.label).any())
        self.has_leading_zeros |= cells.str.contains("^0[0-9]+$").any()
        self.shapes = self.shapes or set(shapes_of(cells.head(1000)))
        self._may_be_days &= cells.str.contains("^(19|20)").all()

    @property
    def types(self) -> list[FieldType]:
        """Those that fit every cell. All do, if it has none."""
        return [one for one in self._inference.fitting(self.label) if one != _COMPACT_DAY or self._may_be_days]


def shapes_of(cells: pl.Series) -> pl.Series:
    """`ana@example.com` is `a@a.a`, and `1.234,50` is `9.9,9`."""
    return cells.str.strip_chars().str.replace_all(r"[\p{L}\p{M}]+", "a").str.replace_all("[0-9]+", "9")


@dataclass(frozen=True)
class Suggestion:
    """A field for a column. `personal` says why it needs a rule, and `doubt` why its type is left to the steward."""

    label: str
    type: FieldType
    personal: str = ""
    doubt: str = ""


def suggest_field(label: str, columns: Sequence[Column]) -> Suggestion:
    """For the columns with one label in a resource's files. What is anonymized is text, whatever it looks like."""
    text = {"type": "string"}
    fitting = [one for one in _TYPES if all(one in column.types for column in columns)]
    is_empty = not any(column.shapes for column in columns)
    if holds := sorted({kind for column in columns for kind in column.holds}):
        return Suggestion(label, text, f"it seems to hold {' and '.join(holds)}")
    if is_personal_label(label):
        return Suggestion(label, text, "its name suggests personal data")
    if not columns[0].is_named and (is_empty or not fitting or fitting[0]["type"] != "number"):
        return Suggestion(label, text, "it has no name to tell what it holds")
    if is_empty or not fitting or words_of(label) & vocabulary.CODES:
        return Suggestion(label, text)
    first, alike = fitting[0], [one for one in fitting if one["type"] == fitting[0]["type"]]
    decimal_marks = {one.get("decimalChar", ".") for one in alike}
    if len(decimal_marks) > 1 and not (first == {"type": "number"} and all(one.has_number_cells for one in columns)):
        return Suggestion(label, text, doubt="numbers whose mark may be a decimalChar or a groupChar")
    if first["type"] in ("date", "datetime") and len(alike) > 1:
        return Suggestion(label, text, doubt="dates whose format may have the day or the month first")
    return Suggestion(label, first)
