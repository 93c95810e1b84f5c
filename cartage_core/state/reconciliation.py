"""`reconciliation.json`: what the last `reconcile` found, and the differences that people have accepted."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from typing import Any, Literal, TypedDict, get_args

from cartage_core.results import Provenance
from cartage_core.state.folder import VERSION, StateFolder, json_line
from cartage_core.state.history import of_current_load, postings
from cartage_core.state.totals import Total

RECONCILIATION = "reconciliation.json"

Kind = Literal["equal", "different", "missing", "doubled", "unchecked", "changed", "not_loaded", "gone"]
IN_THE_SYSTEM = ("different", "missing", "doubled")
"""The differences that it takes reading back to see."""


class Acceptance(TypedDict):
    """A person's word that a difference may stay. It holds while the document has the same `mark`."""

    mark: str
    reason: str
    by: str
    run_id: str


@dataclass
class Reconciliation:
    """The source of one destination, set against its ledger and against the system."""

    run_id: str
    provenance: Provenance | None = None
    offline: bool = False
    compared: list[str] | None = None  # the fields that were read back; None if nothing was
    documents: dict[str, int] = field(default_factory=lambda: dict.fromkeys(get_args(Kind), 0))
    unaccepted: dict[str, int] = field(default_factory=dict)  # of those documents: the ones that count as differences
    accepted: int = 0
    unseen: int = 0  # differences in the system that an earlier one found, and this one could not look at
    differences: list[dict[str, Any]] = field(default_factory=list)  # the first of each kind
    differences_path: str | None = None
    controls: list[Total] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # of the controls
    remarks: list[str] = field(default_factory=list)
    acceptances: list[Acceptance] = field(default_factory=list)

    @property
    def agrees(self) -> bool:
        return not self.unaccepted and not self.problems

    @property
    def summary(self) -> str:
        """The counts in words, such as "10 documents: 9 equal, 1 missing"."""
        total = sum(self.documents.values())
        kinds = ", ".join(f"{count:,} {kind.replace('_', ' ')}" for kind, count in self.documents.items() if count)
        accepted = f" Accepted differences: {self.accepted:,}." if self.accepted else ""
        return f"{total:,} {'document' if total == 1 else 'documents'}{': ' if total else ''}{kinds}.{accepted}"

    @property
    def why_unchecked(self) -> str:
        if self.offline:
            why = "this reconciliation was made offline"
        else:
            why = "the destination has no 'read_back'" if self.compared is None else "their fixes were not kept"
        return f"Unchecked documents were not read back, as {why}. Nothing proves that the system has them."

    @property
    def obstacles(self) -> list[str]:
        """What it puts between the load and being complete."""
        found = []
        if self.unaccepted:
            kinds = ", ".join(f"{count:,} {kind.replace('_', ' ')}" for kind, count in self.unaccepted.items())
            found.append(f"The last reconciliation found documents that differ: {kinds}.")
        if self.problems:
            found.append("The last reconciliation found that a control total does not hold.")
        if self.unseen:
            found.append(f"Documents that differed in the system have not been read back since: {self.unseen:,}.")
        return found

    def is_stale(self, history: list[dict[str, Any]]) -> bool:
        """Whether anything was posted after it."""
        return any(run["run_id"] > self.run_id for run in postings(history))

    def to_dict(self) -> dict[str, Any]:
        """For `reconcile --json` and the report."""
        return {"agrees": self.agrees} | {name: value for name, value in vars(self).items() if name != "acceptances"}


def save_reconciliation(folder: StateFolder, found: Reconciliation) -> None:
    folder.store.put(folder.key(RECONCILIATION), json_line({"version": VERSION, **vars(found)}))


def read_reconciliation(folder: StateFolder, history: list[dict[str, Any]] | None = None) -> Reconciliation | None:
    if (stored := of_current_load(folder, RECONCILIATION, history)) is None:
        return None
    return Reconciliation(**{one.name: stored[one.name] for one in fields(Reconciliation) if one.name in stored})
