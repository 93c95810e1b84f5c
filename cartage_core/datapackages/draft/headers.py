"""Whether a row is a header. Its cells go into the draft as names, so being the first row is not enough."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from typing import Literal

import polars as pl

from cartage_core.datapackages.draft import vocabulary
from cartage_core.datapackages.draft.columns import SurveyedColumn, shapes_of
from cartage_core.datapackages.draft.personal import NAME_SHAPE, is_personal_label, personal_values, words_of

_NUMBER_OR_DATE = re.compile(r"(?!(19|20)[0-9]{2}$)[\W\d]*\d[\W\d]*|.*(\d\D?){7}.*", re.DOTALL)
"""But not a year, which heads the columns of many tables."""

_NO_VALUE = frozenset({"n", "a", "na", "nan", "null", "none", "nil", "nd", "unknown", "pending", "tbd", "x", ""})


def judge_header(columns: Sequence[SurveyedColumn], known: Collection[str]) -> Literal["header", "data", "unsure"]:
    """`columns` were read with the row as their header. `known` are labels of other files, or of a schema."""
    named = [column for column in columns if column.is_named]
    values = [column for column in named if column.label not in known and _is_value(column.label)]
    votes = [column for column in named if column not in values and _is_label(column, known)]
    if values:
        fit = all(shapes_of(pl.Series([column.label])).item() in column.shapes for column in values)
        return "data" if fit and not votes else "unsure"
    others = [column for column in named if column not in votes]
    if any(column.repeats_label for column in others) or any(column.label.endswith(":") for column in named[:1]):
        return "unsure"
    # A single vote may be chance, so the other cells must not look like somebody's name.
    may_be_names = pl.Series([column.label for column in others], dtype=pl.String).str.contains(NAME_SHAPE).any()
    may_be_names |= any(column.holds or words_of(column.label) & vocabulary.GIVEN_NAMES for column in others)
    return "header" if len(votes) > 1 or (votes and not may_be_names) else "unsure"


def _is_value(label: str) -> bool:
    return bool(_NUMBER_OR_DATE.fullmatch(label) or personal_values(pl.Series([label])))


def _is_label(column: SurveyedColumn, known: Collection[str]) -> bool:
    """A word that heads columns, or words above cells that are none."""
    label, words = column.label, words_of(column.label)
    if label in known:
        return True
    if column.repeats_label or words <= _NO_VALUE:
        return False
    is_common = is_personal_label(label) or bool(words & (vocabulary.THINGS | vocabulary.PEOPLE))
    unlike_words = bool(column.shapes) and all(re.search("[9@]", shape) for shape in column.shapes)
    if re.search(r"\d", label):  # as in `Rua Azul 12`
        return is_common and shapes_of(pl.Series([label])).item() not in column.shapes and not unlike_words
    return is_common or unlike_words
