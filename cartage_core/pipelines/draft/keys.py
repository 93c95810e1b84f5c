"""What identifies a document in a draft: its `key`, or its `group_by` where rows may be the items of one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import polars as pl

from cartage_core.contracts.targets import Target
from cartage_core.pipelines.draft.lines import DraftLine, flow
from cartage_core.pipelines.draft.matching import Match, is_table_field
from cartage_core.pipelines.profile.columns import ColumnProfile

_NAMED = 5


class Keys:
    """`rows` are all those of the file, trimmed."""

    def __init__(self, rows: pl.DataFrame, columns: Mapping[str, ColumnProfile], matches: Mapping[str, Match]) -> None:
        self._rows, self._matches = rows, matches
        self._fields = {one: name for name, match in matches.items() for one in match.fields}
        self._codes = [
            name
            for name, column in columns.items()
            if column.rows and not column.empty and column.likely().type["type"] in ("string", "integer")
        ]

    def line(self, target: Target) -> DraftLine:
        identity = self._identity(target)
        if any(one.is_of_item for one in self._fields):
            return (
                DraftLine(f"group_by: {_names(identity)}", "its rows make one document")
                if identity
                else self._grouping()
            )
        if not identity:
            return self._any_unique()
        identity = self._with_row_keys(identity)
        repeats = self._repeats(identity)
        task = f"{repeats:,} of the rows repeat the key of another; correct them, or add a column to the key"
        return DraftLine(f"key: {_names(identity)}", task=task if repeats else "")

    def splits_objects(self, target: Target) -> bool:
        """Whether one object is several documents, as a material is with a row for each plant."""
        identity = self._identity(target)
        return bool(identity) and self._with_row_keys(identity) != identity

    def _identity(self, target: Target) -> list[str]:
        return next(filter(None, map(self._columns_of, target.identities)), [])

    def _with_row_keys(self, identity: list[str]) -> list[str]:
        """The plant, the language and the like join it, if they tell some rows apart."""
        longer = list(dict.fromkeys([*identity, *(name for one, name in self._fields.items() if one.is_row_key)]))
        return longer if self._repeats(longer) < self._repeats(identity) else identity

    def _columns_of(self, identity: Sequence[str]) -> list[str]:
        """Nothing, unless the file has them all."""
        by_path, found = {one.path: name for one, name in self._fields.items()}, []
        for wanted in identity:
            stored = (name for name in self._matches if "-" in wanted and is_table_field(name, wanted))
            if (name := by_path.get(wanted) or next(stored, None)) is None:
                return []
            found.append(name)
        return found

    def _any_unique(self) -> DraftLine:
        copies = self._repeats(self._rows.columns)
        if not (unique := [name for name in self._codes if self._repeats([name]) == copies]):
            return DraftLine(
                "key:", task="no column is unique; name those that identify a row together", is_comment=True
            )
        others = f", and so are those of {_names(unique[1:_NAMED])}" if unique[1:] else ""
        task = f"check that it identifies a row for good; its values are unique in this file{others}"
        if copies:
            task += f". That leaves out rows that are a copy of another ({copies:,}): with a key, they are not sent"
        return DraftLine(f"key: {_names(unique[:1])}", task=task)

    def _grouping(self) -> DraftLine:
        """Which rows make a document is never guessed. No column is called TODO, so a run stops at it."""
        header = list(dict.fromkeys(name for one, name in self._fields.items() if not one.is_of_item))
        if len(self._rows) and header and not self._repeats(header):  # no two rows could be of one document
            return self._any_unique()
        fitting = [name for name in self._codes if self._repeats([name]) == self._repeats([name, *header])]
        fitting.sort(key=lambda name: not self._repeats([name]))
        hint = f"; the data would allow {', '.join(map(flow, fitting[:_NAMED]))}" if fitting else ""
        task = f"name the column that the rows of one document share, or remove this if each row is a document{hint}"
        return DraftLine("group_by: TODO", task=task)

    def _repeats(self, names: Sequence[str]) -> int:
        chosen = pl.DataFrame({str(at): self._rows[name] for at, name in enumerate(names)})
        return len(chosen) - chosen.n_unique()


def _names(names: Sequence[str]) -> str:
    return flow(names if len(names) > 1 else names[0])
