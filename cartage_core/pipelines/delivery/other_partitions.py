"""The ledgers of a route's other partitions, into which a run looks so that a key is posted once over all."""

from __future__ import annotations

from dataclasses import dataclass

from cartage_core.errors import DecisionNeeded
from cartage_core.ledger.entries import Entry
from cartage_core.ledger.ledger import Ledger, open_ledger
from cartage_core.ledger.spool import Key, Spool
from cartage_core.state.partitions import other_partitions
from cartage_core.state.spelling import loose_key

_MUST_AGREE = {"scope_hash": "another system", "key": "another key", "token_key": "another anonymization key"}


@dataclass(frozen=True)
class Posted:
    """What the ledger of another partition, which has this `run_name`, knows of a key."""

    entry: Entry
    run_name: str


class OtherPartitions:
    """The entries that other partitions have for the keys that a run has staged.

    The run has its turn, so none of them is posting. A pipeline that no longer has partitions asks them too.
    """

    def __init__(self, own: Ledger, spool: Spool) -> None:
        self._by_id: dict[str, Posted] = {}
        self._by_like: dict[str, Posted] = {}
        folders = other_partitions(own.folder)
        staged = spool.loose_keys() if folders else set()
        for folder in folders:
            with open_ledger(folder) as ledger:
                _check_agrees(own, ledger)
                for entry in (entry for entry in ledger.posted("loaded", "in_doubt") if entry.get("like") in staged):
                    posted, earlier = Posted(entry, folder.run_name), self._by_id.get(entry["id"])
                    if earlier is None or _precedence(earlier.entry) < _precedence(entry):
                        self._by_id[entry["id"]] = self._by_like[entry["like"]] = posted

    def __bool__(self) -> bool:
        return bool(self._by_id)

    def of(self, entry_id: str) -> Posted | None:
        return self._by_id.get(entry_id)

    def spelt_like(self, key: Key) -> Posted | None:
        return self._by_like.get(loose_key(key))


def _precedence(entry: Entry) -> tuple[bool, str]:
    """Where updates have come from several partitions: one in doubt, or else the last."""
    return entry["state"] == "in_doubt", entry.get("run", "")


def _check_agrees(own: Ledger, other: Ledger) -> None:
    """Else its keys would not be found, and would be posted again."""
    for fact, what in _MUST_AGREE.items():
        if other.size and other.facts.get(fact) != own.facts.get(fact):
            problem = f"the ledger of {other.folder.run_name} was written with {what}, so its keys cannot be compared"
            hint = "Put that setting back. Or run 'cartage ledger move', or 'cartage ledger forget', on that partition."
            raise DecisionNeeded(problem, hint, code="ledger_mismatch")
