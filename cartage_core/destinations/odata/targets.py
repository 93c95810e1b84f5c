"""Which row of a document a message of the system is about."""

from __future__ import annotations

import re
from urllib.parse import unquote

from cartage_core.destinations.odata.payload import Row
from cartage_core.odata.replies import Message
from cartage_core.odata.values import as_text

_SEGMENT = re.compile(r"(\w+)(?:\(((?:'[^']*'|[^')])*)\))?")
_KEY = re.compile(r"(?:(\w+)=)?(?:\w*'((?:[^']|'')*)'|([^,]+))")


def source_of(document: Row, message: Message) -> str | None:
    """The `_source` of the one row that its target fits, such as `to_Item(SalesOrderItem='20')/Material`."""
    rows, name = [document], ""
    for name, predicate in _SEGMENT.findall(unquote(message["target"])):
        rows = rows[int(name) :][:1] if name.isdecimal() else _named(rows, name)
        for key, quoted, bare in _KEY.findall(predicate):
            rows = [row for row in rows if _may_have(row, key, quoted.replace("''", "'") or bare)]
    if len(rows) > 1:  # the system numbers these rows itself, but its text may quote the value
        rows = [row for row in rows if name in row.values and _quotes(message["message"], as_text(row.values[name]))]
    return rows[0].source(name) if name and len(rows) == 1 else None


def _named(rows: list[Row], name: str) -> list[Row]:
    """A name is a navigation, a property or an entity set. Some services leave out the way to it."""
    if any(name in row.template.shape.type.links for row in rows):
        return [one for row in rows for one in row.inner.get(name, ())]
    if any(name in row.template.shape.type.properties for row in rows):
        return rows
    below = [one for row in rows for one in row.walk()]
    in_set = [row for row in below if any(one.name == name for one in row.template.shape.type.sets)]
    return in_set or [row for row in below if name in row.template.shape.type.properties]


def _may_have(row: Row, key: str, text: str) -> bool:
    """A key that was not sent, or that the system has not filled yet, rules nothing out."""
    name = key or next(iter(row.template.shape.own_keys), "")
    return (
        not text or name not in row.values or as_text(row.values[name]).lstrip("0").upper() == text.lstrip("0").upper()
    )


def _quotes(text: str, value: str) -> bool:
    return re.search(rf"(?<![\w-])0*{re.escape(value.lstrip('0') or '0')}(?![\w-])", text, re.IGNORECASE) is not None
