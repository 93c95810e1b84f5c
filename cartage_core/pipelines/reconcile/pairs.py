"""Each document of the source with its ledger entry, and then the entries that have no document."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, cast

from cartage_core.contracts.posting import PostingDestination
from cartage_core.ledger.entries import Entry
from cartage_core.ledger.pairing import MetEntries
from cartage_core.ledger.spool import Key, Spool, Staged
from cartage_core.ledger.unloaded import UnitCounts
from cartage_core.pipelines.delivery.changes import is_superseded
from cartage_core.pipelines.delivery.selection import Selection
from cartage_core.pipelines.delivery.ticket import Ticket
from cartage_core.pipelines.run.start import Run
from cartage_core.pipelines.standing import account_of
from cartage_core.state.checkpoint import inherited_files

Fate = Literal["loaded", "changed", "not_loaded", "repeated", "gone", "doubled"]
"""`repeated` rows are no document of their own: a line that is there twice, or an update that a later one replaced."""


@dataclass(slots=True)
class Pair:
    """A document as far as the ledger can tell. One that is loaded has no `entry` where none was kept."""

    fate: Fate
    rows: list[Staged]
    entry: Entry | None = None
    key: Key | None = None
    is_dismissed: bool = False

    @property
    def is_sound(self) -> bool:
        return bool(self.rows) and not any(row.reject for row in self.rows)

    @property
    def created(self) -> dict[str, str]:
        return self.entry.get("created", {}) if self.entry else {}


class Pairs:
    """Pairs the documents of a survey."""

    def __init__(self, run: Run, spool: Spool) -> None:
        self._run, self._ledger, self._spool, self._met = run, run.ledger, spool, MetEntries(run.ledger)
        parts, unloaded = run.parts, run.unloaded
        self._updates = bool(parts.terms and parts.terms.updates)
        self._unread = set(account_of(run.ledger, unloaded, parts.source, run.start_state).unread or ())
        self._inherited = inherited_files(run.start_state)
        counted = [*unloaded.units.values(), unloaded.earlier, unloaded.version_1 or UnitCounts()]
        self._without_entry: float = sum(one.loaded for one in counted) + run.ledger.facts.get("retired", 0)
        if parts.destination.capabilities.replaces_file and parts.context.incremental:
            self._without_entry = math.inf  # its account has only the last run

    def __iter__(self) -> Iterator[Pair]:
        run, spool = self._run, self._spool
        spool.match_rows()
        if run.parts.key and run.parts.ledger.ledger:
            spool.keys_read_anew(lambda file: None)  # for the spellings that a person has taken for loaded keys
            selection = Selection(run, cast(PostingDestination, run.parts.destination), spool, set())
            for entry_id, documents in spool.documents_by_key():
                compared = [selection.compare(rows, entry_id) for rows in documents]
                yield from self._of_a_key(compared, selection.entry(compared[0][0].entry_id or ""))
        else:
            yield from (self._by_rows(rows, None) for rows in spool.documents())
        for entry in self._met.others():
            key = tuple(entry["key"]) if "key" in entry else None
            if entry["state"] == "in_doubt" and "before" not in entry:
                continue  # the account has it
            is_doubled = bool(run.ledger.facts.get("creates")) and self._met.has_twin_of(entry)
            yield Pair("doubled" if is_doubled else "gone", [], entry, key)

    def _of_a_key(self, compared: list[tuple[Ticket, bool]], entry: Entry | None) -> Iterator[Pair]:
        """Each ticket comes with whether it is what the key's entry has."""
        if entry is None:
            yield from (self._by_rows(ticket.rows, ticket.key) for ticket, _ in compared)
            return
        self._met.add(entry)
        if entry["state"] == "in_doubt" and "before" not in entry:
            yield from (Pair("not_loaded", ticket.rows, entry, ticket.key) for ticket, _ in compared)
            return
        same = [ticket for ticket, is_unchanged in compared if is_unchanged]
        others = [ticket for ticket, is_unchanged in compared if not is_unchanged]
        new = [ticket for ticket in others if not self._is_replaced(ticket, entry)]
        is_owed = self._updates and any(ticket.is_sound for ticket in new)
        current = same[-1] if same and not is_owed else (new or others)[-1]
        for ticket, is_unchanged in compared:
            if ticket is current:
                otherwise: Fate = "changed" if new else "gone"  # the newest version's file may have left the source
                yield self._pair("loaded" if is_unchanged else otherwise, ticket, entry)
            else:
                yield self._pair("not_loaded" if any(ticket is one for one in new) else "repeated", ticket, None)

    def _pair(self, fate: Fate, ticket: Ticket, entry: Entry | None) -> Pair:
        pair = Pair(fate, ticket.rows, entry, ticket.key)
        if fate in ("changed", "not_loaded"):
            pair.is_dismissed = self._states(ticket.rows) == {"dismissed"}
        return pair

    def _is_replaced(self, ticket: Ticket, entry: Entry) -> bool:
        """Whether it was loaded, and a later version of its key has been since."""
        if self._updates:
            return any(ticket.payload in update["payloads"] for update in self._ledger.updates_of(entry["id"]))
        return is_superseded(self._run, entry, ticket.rows[0].trace.file, ticket.payload)

    def _by_rows(self, rows: list[Staged], key: Key | None) -> Pair:
        pair, first = Pair("not_loaded", rows, None, key), rows[0]
        if first.known == "repeat":
            return replace(pair, fate="repeated")
        entry = self._ledger.entry(first.known_as or "")
        states = set() if entry else self._states(rows)
        if states == {None}:
            entry = self._met.ended(first.trace)
        if entry and "of" not in entry:
            for row in rows:
                self._met.add(self._ledger.entry(row.known_as or "") or entry)
            # Only posting keeps the fixes of retries.
            is_as_loaded = not self._run.parts.terms or (pair.is_sound and not self._has_another_fix(first, entry))
            fate: Fate = "not_loaded" if entry["state"] == "in_doubt" else "loaded" if is_as_loaded else "changed"
            return replace(pair, fate=fate, entry=entry)
        if states == {None}:
            return replace(pair, fate=self._by_counts(rows))
        return replace(pair, is_dismissed=states == {"dismissed"})

    def _has_another_fix(self, row: Staged, entry: Entry) -> bool:
        """Whether a fix now makes something else of the row than the one that was posted."""
        change, tracer = self._run.tracer.change_of(row.trace), self._run.tracer
        return change is not None and "fixed_row" in entry and tracer.row(change[1]) != entry["fixed_row"]

    def _by_counts(self, rows: list[Staged]) -> Fate:
        """Where rows get no entry, one is loaded if a run has read its file as it is, and has not left it over."""
        run, files = self._run, {row.trace.file for row in rows}
        if files & self._unread:
            has_entries = run.parts.ledger.ledger or self._ledger.knows_rows
            return "changed" if files <= run.unloaded.units.keys() and not has_entries else "not_loaded"
        if files <= self._inherited:
            return "loaded"
        if (run.parts.key and run.parts.ledger.ledger) or self._without_entry < len(rows):
            return "not_loaded"
        self._without_entry -= len(rows)
        return "loaded"

    def _states(self, rows: list[Staged]) -> set[str | None]:
        """What earlier runs left of them."""
        return {earlier.state if (earlier := self._run.fixes.claim(row.trace)) else None for row in rows}
