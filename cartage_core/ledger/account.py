"""The account of a load: the state of every row that its runs and retries have read."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from cartage_core.ledger.ledger import Ledger
from cartage_core.ledger.unloaded import UnitCounts, UnloadedRows

_NOT_RECORDED = (
    "This load began under format version 1, which did not record filtered, dismissed or unsent rows across runs, nor "
    "the content of a file that state had not advanced past. Those counts are from its last run alone.",
    "Version 1 did not record how many rows a document has, so each counts as one until a run reads it again.",
)


@dataclass(frozen=True)
class Account:
    """The counts of a load. Each row that was read is in exactly one of six states, and a fix takes its row's place."""

    loaded: int
    filtered: int
    open: int
    in_doubt: int
    dismissed: int
    not_sent: int
    unread: list[str] | None  # files whose present content no run has read; None if the source cannot be reached
    is_cut_short: bool  # a source without files, which the last run did not read to its end
    not_recorded: list[str]
    unreconciled: Sequence[str] = ()  # what the last reconciliation holds against the load
    may_be_empty: bool = False  # a partition that has been read to its end

    @property
    def rows(self) -> int:
        return self.loaded + self.filtered + self.open + self.in_doubt + self.dismissed + self.not_sent

    @property
    def obstacles(self) -> list[str]:
        """What stands between the load and being complete."""
        found = [] if self.rows or self.may_be_empty else ["No row has been read."]
        for number, one, many in [
            (self.open, "reject is open", "rejects are open"),
            (self.in_doubt, "row is in doubt", "rows are in doubt"),
            (self.not_sent, "row has not been sent", "rows have not been sent"),
            (len(self.unread or ()), "file has not been read as it is now", "files have not been read as they are now"),
        ]:
            if number:
                found.append(f"{number:,} {one if number == 1 else many}.")
        if self.unread is None:
            found.append("The source cannot be reached, so it may hold files that have not been read.")
        if self.is_cut_short:
            found.append("No run has since read the source to its end.")
        return [*found, *self.unreconciled]

    @property
    def complete(self) -> bool:
        return not self.obstacles

    def to_dict(self) -> dict[str, int | None]:
        names = ("rows", "loaded", "filtered", "open", "in_doubt", "dismissed", "not_sent")
        unread = None if self.unread is None else len(self.unread)
        return {**{name: getattr(self, name) for name in names}, "unread_files": unread}


def take_account(ledger: Ledger, unloaded: UnloadedRows, unread: list[str] | None, *, is_cut_short: bool) -> Account:
    counted = [*unloaded.units.values(), unloaded.earlier, unloaded.version_1 or UnitCounts()]
    fates, with_entry = unloaded.counts(), ledger.rows_loaded() if ledger.is_stored else 0
    return Account(
        loaded=with_entry - unloaded.counted_twice() + sum(one.loaded for one in counted),
        filtered=sum(one.filtered for one in counted),
        open=fates["open"],
        in_doubt=ledger.rows_in_doubt(),
        dismissed=fates["dismissed"] + sum(one.dismissed for one in counted),
        not_sent=fates["not_sent"] + sum(one.not_sent for one in counted),
        unread=unread,
        is_cut_short=is_cut_short,
        not_recorded=list(_NOT_RECORDED[: 2 if ledger.facts["key"] else 1]) if unloaded.version_1 else [],
    )


@dataclass(frozen=True)
class Documents:
    """How many documents a load has. Those that are only `waiting` for a parent are not among the `open`."""

    total: int
    open: int
    waiting: int


def count_documents(ledger: Ledger, unloaded: UnloadedRows, *, rehearsal: str | None = None) -> Documents:
    """Of a `rehearsal`, given by its run id, only its own rejects are open."""
    counted = [*unloaded.units.values(), unloaded.earlier, unloaded.version_1 or UnitCounts()]
    without_entry = sum(one.loaded - one.joined + one.dismissed + one.not_sent for one in counted)
    loaded = ledger.count("loaded") + ledger.count("closed") + ledger.facts.get("retired", 0) if ledger.is_stored else 0
    others, still_open, waiting = unloaded.count_documents(rehearsal)
    return Documents(loaded + ledger.count("in_doubt") + without_entry + others, still_open, waiting)


def take_up_version_1(ledger: Ledger, unloaded: UnloadedRows, history: list[dict[str, Any]]) -> None:
    """Where version 1 has run, take the counts of its last run that read anything, and of what followed that."""
    if unloaded.is_current:
        return
    unloaded.is_current = True
    history = [run for run in history if "account" not in run]
    counts = UnitCounts()
    for run in history:
        if run["kind"] in ("reset", "forget"):
            counts = UnitCounts()
        elif run["kind"] == "run" and run["read"] and (run["status"] != "failed" or run["ok"] or run["in_doubt"]):
            counts = UnitCounts(run["read"], run["ok"] + run["skipped"], run["filtered"], run["not_sent"])
        elif run["kind"] == "retry":
            counts.loaded += run["ok"]
        elif run["kind"] == "dismiss":
            counts.dismissed += run["filtered"]
    if ledger.size:
        counts.loaded = 0  # the entries tell
    if history or ledger.is_version_1:
        unloaded.version_1 = counts


def has_reached_its_end(history: list[dict[str, Any]]) -> bool:
    """Whether a run has gone through the whole source, and nothing since has left rows waiting for another."""
    for run in reversed(history):
        if run["kind"] == "run":
            return run["status"] in ("ok", "rejects") and not run["not_sent"]
        if run["kind"] in ("reset", "forget") or (run["kind"] in ("resolve", "release") and run["not_sent"]):
            return False
    return False
