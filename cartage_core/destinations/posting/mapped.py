"""What posting destinations with a `mapping` do with records before they build a payload."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable, Sequence

from cartage_core.config.yaml.model import Model
from cartage_core.contracts.children import Children
from cartage_core.errors import CartageError, Collector, suggest
from cartage_core.records import SOURCE, Record
from cartage_core.state.hashing import key_text


def check_mapped(columns: Iterable[str], fields: Collection[str], children: Children, options: Model) -> None:
    """Raise for each of the mapping's `columns` that no record has. A child with no rows tells nothing of its own."""
    found, tables = Collector(), {None, *(children.split(str(name))[0] for name in fields)}
    for column in columns:
        table, name = children.split(column)
        if column not in fields and name != SOURCE and table in tables:
            problem, where = f"no record has the mapped field '{column}'", options.at("mapping", column)
            found.add(CartageError(problem, suggest(column, fields), location=where, code="missing_field"))
    found.raise_any()


def grouped(records: list[Record], group_by: Sequence[str]) -> list[list[Record]]:
    """The records of each document, for a preview."""
    groups: dict[Hashable, list[Record]] = {}
    for at, record in enumerate(records):
        key = tuple(key_text(record.get(name)) for name in group_by)
        groups.setdefault(key or at, []).append(record)
    return list(groups.values())
