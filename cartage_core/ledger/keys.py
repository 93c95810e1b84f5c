"""What a `lookup` on another pipeline learns from that one's load: the loaded keys, and those still to come."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from cartage_core.ledger.ledger import Ledger
from cartage_core.ledger.unloaded import UnloadedRows
from cartage_core.state.spelling import loose_key

Key = tuple[str, ...]
_FIRST_PLACEHOLDER = 9_000_001  # digits, and short, so that it fits wherever a document's number does


@dataclass(frozen=True)
class LoadKeys:
    """The keys of one load.

    `created` has the new keys of each loaded key. Where posting creates none, a key stands for itself.
    """

    created: Mapping[Key, Mapping[str, str]]
    pending: frozenset[str]  # open, in doubt or not sent, less their spelling: a rejected row's key may not be final

    def is_pending(self, key: Key) -> bool:
        return loose_key(key) in self.pending


def load_keys(ledger: Ledger, unloaded: UnloadedRows, rehearsed: Iterable[Key] = ()) -> LoadKeys:
    """The `rehearsed` keys count as loaded, each with a placeholder for its number."""
    created, facts = ledger.created_keys(), ledger.facts
    numbers = facts.get("numbers", None if facts.get("creates") else [])  # earlier releases did not record them
    for placeholder, key in enumerate(rehearsed, _FIRST_PLACEHOLDER):
        created.setdefault(key, dict.fromkeys(numbers or (), str(placeholder)))
    if numbers == [] and not any(created.values()):
        created = {key: dict(zip(facts["key"], key, strict=False)) for key in created}
    pending = {loose_key(entry["key"]) for entry in ledger.posted("in_doubt") if "key" in entry}
    for row in unloaded.to_be_loaded():
        pending.update([*row.keys, loose_key(row.key)] if row.key else row.keys)
    return LoadKeys(created, frozenset(pending))
