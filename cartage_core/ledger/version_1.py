"""The entries of a ledger of version 1, as version 2 has them."""

from __future__ import annotations

from typing import Any

from cartage_core.ledger.entries import Entry, as_replaced, deleted
from cartage_core.records import file_of
from cartage_core.state.spelling import loose_key


def upgraded(old: Any) -> list[Entry]:
    if "row" in old and "-" not in old["id"]:  # a fixed copy's own entry; a load's files now share one
        return [deleted(old)]
    entry, earlier = _upgraded(old)
    if "before" in old:
        entry["before"], earlier = _upgraded(old["before"])
    return [*earlier, entry]


def _upgraded(old: Any) -> tuple[Entry, list[Entry]]:
    """The entry, and one for each earlier update, which version 1 listed inside it."""
    entry: Any = {name: value for name, value in old.items() if name not in ("reject", "last_row")}
    if "reject" in old:
        entry["closes"] = [old["reject"]]
    if "payloads" not in old:
        return entry, []
    entry |= {"like": loose_key(old["key"]), "file": file_of(old.get("source"))}
    updates = [entry | {"payloads": [payload], "nth": nth} for nth, payload in enumerate(old["payloads"])]
    return updates[-1], [as_replaced(update) for update in updates[:-1]]
