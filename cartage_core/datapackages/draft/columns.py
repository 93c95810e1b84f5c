"""What is known of a column after all its cells were seen, and the field that this suggests."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from cartage_core.datapackages.draft import vocabulary
from cartage_core.datapackages.draft.personal import is_personal_label, mostly_names, personal_values, words_of
from cartage_core.validation.likely_type import TEXT, FieldType, Patterns, TypeEvidence


class SurveyedColumn:
    """One column of one file."""

    def __init__(self, label: str, *, is_named: bool, has_number_cells: bool) -> None:
        self.label, self.is_named, self.has_number_cells = label, is_named, has_number_cells
        self.holds: set[str] = set()  # kinds of personal values
        self.repeats_label = self.has_leading_zeros = False
        self.shapes: set[str] = set()  # of its first cells
        self.evidence = TypeEvidence()

    def see(self, frame: pl.DataFrame) -> None:
        cells = frame[self.label].filter(frame[self.label] != "")
        self.evidence.add(Patterns(*cells.alias("cell").value_counts()))
        self.holds |= personal_values(cells) | ({"names"} if mostly_names(self.label, cells) else set())
        self.repeats_label |= bool((cells == self.label).any())
        self.has_leading_zeros |= cells.str.contains("^0[0-9]+$").any()
        self.shapes = self.shapes or set(shapes_of(cells.head(1000)))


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


def suggest_field(label: str, columns: Sequence[SurveyedColumn]) -> Suggestion:
    """For the columns with one label in a resource's files. What is anonymized is text, whatever it looks like."""
    evidence = sum((column.evidence for column in columns), TypeEvidence())
    likely = evidence.likely(has_number_cells=all(column.has_number_cells for column in columns))
    if holds := sorted({kind for column in columns for kind in column.holds}):
        return Suggestion(label, TEXT, f"it seems to hold {' and '.join(holds)}")
    if is_personal_label(label):
        return Suggestion(label, TEXT, "its name suggests personal data")
    if not columns[0].is_named and likely.type["type"] != "number":
        return Suggestion(label, TEXT, "it has no name to tell what it holds")
    if words_of(label) & vocabulary.CODES:
        return Suggestion(label, TEXT)
    return Suggestion(label, TEXT if likely.doubt else likely.type, doubt=likely.doubt)
