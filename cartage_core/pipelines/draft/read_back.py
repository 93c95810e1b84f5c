"""The `read_back` of a draft: the object's main table, with the mapped fields that this has."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from cartage_core.contracts.targets import Target, TargetField
from cartage_core.pipelines.draft.lines import DraftLine, entry, flow, indented, under
from cartage_core.pipelines.draft.matching import Match


def read_back_lines(
    matches: Mapping[str, Match], target: Target, connection: str, *, is_split: bool
) -> list[DraftLine]:
    """What rests on a suggestion is a comment. `is_split` says that one object is several documents."""
    mapped = {name: one for name, match in matches.items() for one in match.fields[:1] if one.table_fields}
    suggested = {name: one for name, match in matches.items() for one in match.maybe[:1] if one.table_fields}
    stored = mapped | suggested
    key = next((name for name, one in stored.items() if (one.path,) in target.identities), None)
    if key is None:
        return []
    table, key_column = _place(stored[key])
    if is_split:
        task = f"to prove the load, name a table with a row for each key; {table} has only one for each {flow(key)}"
        return [DraftLine("read_back:", task=task, is_comment=True)]
    places = {name: _place(one) for name, one in stored.items()}
    columns = {name: column for name, (its, column) in places.items() if its == table and column != key_column}
    compared = []
    for name, column in columns.items():
        compared += entry(name, column, remark="" if name in mapped else "if you map it", is_comment=name not in mapped)
    settings = [
        _source(connection, table, [key_column, *columns.values()]),
        *under(["match:"], entry(key, key_column)),
        *under(["compare:"], compared),
    ]
    if key in mapped:
        return [DraftLine("read_back:", "'cartage reconcile' proves these fields, and no others"), *indented(settings)]
    head = DraftLine(
        "read_back:", task=f"if you map {flow(key)} as suggested, these lines let 'cartage reconcile' prove it"
    )
    return [replace(line, is_comment=True) for line in (head, *indented(settings))]


def _place(field: TargetField) -> tuple[str, str]:
    table, _, column = field.table_fields[0].partition("-")
    return table, column


def _source(connection: str, table: str, fields: Sequence[str]) -> DraftLine:
    return DraftLine(
        f"source: {flow({'connection': connection, 'table': table, 'fields': list(dict.fromkeys(fields))})}"
    )
