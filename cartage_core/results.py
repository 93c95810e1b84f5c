"""What became of records: rejects, and the counts of a batch and of a run."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict

from cartage_core.codes import ErrorCode, RejectCode

ERRORS_KEPT = 1000
"""How many rejects a result holds. All of them are in the rejects file."""

DOCUMENT_FATES = ("skipped", "ok", "rejected", "in_doubt")


@dataclass
class Reject:
    """One bad record. `stage` is `source`, `transform` or `destination`.

    `cause` is the message less what is particular to the record; summaries group by it.
    `withheld` names the fields left out of `original` because they are anonymized or hold a secret.
    """

    stage: str
    message: str
    source: str | None = None
    details: list[dict[str, Any]] = field(default_factory=list)
    record: dict[str, Any] | None = None
    code: RejectCode = field(default="refused", kw_only=True)
    original: dict[str, Any] | None = field(default=None, kw_only=True)
    cause: str | None = field(default=None, kw_only=True)
    id: str | None = field(default=None, kw_only=True)
    withheld: list[str] = field(default_factory=list, kw_only=True)
    table: str | None = field(default=None, kw_only=True)  # which of the source's children has the row
    row: str | None = field(default=None, kw_only=True)  # the hash of the row as read
    correction: str | None = field(default=None, kw_only=True)  # the id of the correction that the row got
    position: int | None = field(default=None, kw_only=True, compare=False)  # the row of its batch's origin

    def to_dict(self) -> dict[str, Any]:
        """A line of the rejects file."""
        left_out = ["position", *(name for name in ("table", "row", "correction") if not getattr(self, name))]
        return {name: value for name, value in vars(self).items() if name not in left_out} | {"version": 1}


@dataclass
class BatchResult:
    """A destination's answer to one batch. `warnings` counts the accepted records that had one."""

    ok: int = 0
    warnings: int = 0
    errors: list[Reject] = field(default_factory=list)


FileRole = Literal["source", "lookup", "corrections", "fixes", "control", "read_back"]


class FileRead(TypedDict):
    """A file that a run has read, with the hash of the bytes that it had then."""

    role: FileRole
    name: str
    sha256: str


class Provenance(TypedDict):
    """Who started a run, the project's git commit and whether the project differed from it, and the files read."""

    by: str
    commit: str | None
    uncommitted: bool
    files: list[FileRead]


@dataclass
class RunResult:
    """The counts of one run, in rows.

    read + added = filtered + skipped + ok + rejected + in_doubt + not_sent
    """

    read: int = 0
    filtered: int = 0
    sent: int = 0
    ok: int = 0
    warnings: int = 0
    errors: list[Reject] = field(default_factory=list)
    state_advanced: bool = False
    rejects_path: str | None = None
    pipeline: str = ""
    destination: str = ""
    table: str | None = None
    partition: str | None = None
    rejected: int = 0
    waiting: int = 0  # of the rejected: those that wait for a parent which is not loaded yet
    added: int = 0
    skipped: int = 0
    in_doubt: int = 0
    not_sent: int = 0
    unresolved: int = 0  # ledger entries in doubt after this run, those of earlier runs included
    run_id: str = ""
    seconds: float = 0.0
    causes: Counter[str] = field(default_factory=Counter)
    warning_causes: dict[str, dict[str, Any]] = field(default_factory=dict)  # cause -> `documents` and an `example`
    notes: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)
    columns: dict[str, str] = field(default_factory=dict)  # of the records that left the steps: name -> type
    sample: list[dict[str, Any]] = field(default_factory=list)  # the first of them, if RunOptions.sample asks
    documents: dict[str, int] | None = None  # the same counts in documents, where several rows make one
    account: dict[str, int | None] | None = None  # of the whole load, after a real run
    provenance: Provenance | None = None
    too_many_rejects: str | None = None  # why the rejects are more than `on_rejects` tolerates
    held_back: list[str] = field(default_factory=list)  # in a run of several pipelines: why this one did not start
    fatal: str | None = None
    fatal_code: ErrorCode | None = None

    @property
    def accounted(self) -> int:
        """The rows that have met a fate other than not being sent."""
        return self.filtered + self.skipped + self.ok + self.rejected + self.in_doubt

    @property
    def needs_attention(self) -> bool:
        return bool(self.rejected or self.errors or self.in_doubt or self.unresolved)

    @property
    def holds_back(self) -> str | None:
        """Why what depends on this run must not start."""
        if self.fatal:
            return "its run failed"
        if self.unresolved:
            return f"{self.unresolved:,} {'document is' if self.unresolved == 1 else 'documents are'} in doubt"
        return self.too_many_rejects

    def count_documents(self) -> None:
        self.documents = dict.fromkeys(("read", *DOCUMENT_FATES, "not_sent"), 0)

    def add_batch(self, batch: BatchResult) -> None:
        self.sent += batch.ok + len(batch.errors)
        self.ok += batch.ok
        self.warnings += batch.warnings
        self.rejected += len(batch.errors)
        self.errors.extend(batch.errors)

    def to_dict(self) -> dict[str, Any]:
        """The line that `run --json` prints."""
        left_out = {"columns", "sample"} | ({"fatal", "fatal_code"} if self.fatal is None else set())
        left_out |= {name for name in ("table", "partition") if getattr(self, name) is None}
        line = {name: value for name, value in vars(self).items() if name not in left_out}
        errors = [error.to_dict() for error in self.errors[:ERRORS_KEPT]]
        return line | {"errors": errors, "causes": dict(self.causes.most_common())}


def commonest_warnings(runs: Iterable[Mapping[str, Mapping[str, Any]]]) -> list[dict[str, Any]]:
    """The `warning_causes` of some runs together: each `cause` with its `documents` and its first `example`."""
    found: dict[str, dict[str, Any]] = {}
    for causes in runs:
        for cause, one in causes.items():
            found.setdefault(cause, {"documents": 0, "cause": cause, "example": one["example"]})
            found[cause]["documents"] += one["documents"]
    return sorted(found.values(), key=lambda one: -one["documents"])


def account_line(account: Mapping[str, int | None]) -> str:
    """The counts of a load's account in words, such as "10 rows: 8 loaded, 2 open"."""
    others = [name for name in ("filtered", "dismissed", "open", "in_doubt", "not_sent") if account[name]]
    states = ", ".join(f"{account[name]:,} {name.replace('_', ' ')}" for name in ["loaded", *others])
    return f"{account['rows']:,} {'row' if account['rows'] == 1 else 'rows'}: {states}"
