"""What a posting destination reports, turned into ledger entries, counts and rejects."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence

from cartage_core.contracts.posting import Document, Outcome, PostingDestination
from cartage_core.ledger.entries import Entry, as_loaded, as_not_loaded
from cartage_core.pipelines.controls.lines import lines_of_rows
from cartage_core.pipelines.delivery.brake import Brake
from cartage_core.pipelines.delivery.changes import as_update
from cartage_core.pipelines.delivery.dispatch import Dispatch
from cartage_core.pipelines.delivery.ticket import Ticket, keyed_entry
from cartage_core.pipelines.run.start import Run


class LedgerJournal:
    """The journal of one run. It writes to the ledger first, and counts afterwards."""

    def __init__(self, run: Run, destination: PostingDestination, dispatch: Dispatch) -> None:
        self._run, self._ledger, self._counts = run, run.ledger, run.counts
        self._destination, self._dispatch = destination, dispatch
        self._brake = Brake(run.parts.ledger.stop_after)

    def intend(self, documents: Sequence[Document], created: Sequence[Mapping[str, str]] = ()) -> None:
        self._run.check_lock()
        self.check_brake()
        tickets: list[Ticket] = [document.ticket for document in documents]
        intents = [self._intent(ticket, created[at] if created else {}) for at, ticket in enumerate(tickets)]
        self._ledger.write([entry for intent in intents for entry in intent])
        with self._counts.mutex:
            for ticket, intent in zip(tickets, intents, strict=True):
                if not ticket.intent:
                    self._count_doubt(ticket, 1)
                ticket.intent = intent

    def settle(self, outcomes: Sequence[Outcome]) -> None:
        # The next intent makes the outcome durable. After a crash before that the document is in doubt, which is safe.
        if entries := [entry for outcome in outcomes for entry in self._settled(outcome)]:
            self._ledger.write(entries, durable=False)
        with self._counts.mutex:
            for outcome in outcomes:
                self._count(outcome)
                self._brake.note(outcome)

    def check_brake(self) -> None:
        self._brake.check()

    def _intent(self, ticket: Ticket, created: Mapping[str, str]) -> list[Entry]:
        entries = ticket.intent or self._entries(ticket)
        return [{**entries[0], "created": dict(created)}, *entries[1:]] if created else entries

    def _entries(self, ticket: Ticket) -> list[Entry]:
        """The rows of a fixed document are recorded beside its key, for the source still holds them as they were."""
        run, keyed = self._run, ticket.entry_id
        rows = [*ticket.rows, *ticket.twins]
        if keyed and not any(run.tracer.is_changed(row.trace) for row in rows):
            rows = []
        entries = [run.tracer.entry(row.trace, run.parts.context.run_id, row.number, "in_doubt") for row in rows]
        if keyed:
            entries = [self._keyed(ticket), *(entry | {"of": keyed} for entry in entries)]
        if controls := run.parts.controls:
            lines = lines_of_rows(ticket.rows)
            entries[0]["amounts"] = {control.name: control.recorded(lines) for control in controls}
        if ticket.mark:
            values = ticket.mark.values
            entries[0]["mark"] = ticket.mark.identity
            if run.parts.stored_key(values.values()) == list(values.values()):  # they hold no secret
                entries[0]["sought"] = values
        if ticket.mark or ticket.changes:
            entries[0]["at"] = time.time()
        return entries

    def _keyed(self, ticket: Ticket) -> Entry:
        entry, trace = keyed_entry(self._run, self._destination, ticket), ticket.rows[0].trace
        if (hashes := self._destination.hashes(ticket.records)) is not None:
            entry["hashes"] = hashes  # also without `on_change`, which is often set only after the first change
        if ticket.update is None:
            return as_update(entry, ticket.changes) if ticket.changes else entry
        if self._run.tracer.is_changed(trace):
            entry["fix_of"] = trace.row
        if trace.fix or ticket.is_follower:
            entry["is_late"] = True
        resends = ticket.update.resends
        if ticket.is_follower:  # it takes the place of its earlier self in every way
            same = [one for one in self._ledger.updates_of(entry["id"]) if one["payloads"] == entry["payloads"]]
            if same:
                resends, entry["rows"] = same[-1]["id"], same[-1].get("rows", entry["rows"])
            if same and same[-1]["run"] == entry["run"]:  # it follows a second fix
                entry["closes"] += same[-1]["closes"]
            if same and "fix_of" in same[-1]:
                entry["fix_of"] = same[-1]["fix_of"]
        if resends:
            entry["resends"] = resends
        if before := self._ledger.entry(entry["id"]):
            entry["before"], entry["nth"] = before, before.get("nth", 0) + 1
            entry["since"] = entry["nth"] if ticket.update.starts else before.get("since", 0)
            if "created" in before:
                entry["created"] = before["created"]
        return entry

    def _settled(self, outcome: Outcome) -> list[Entry]:
        ticket: Ticket = outcome.document.ticket
        if outcome.status in ("loaded", "adopted"):
            return [one for entry in self._intent(ticket, outcome.created) for one in as_loaded(entry)]
        return [one for entry in ticket.intent or () for one in as_not_loaded(entry)]

    def _count(self, outcome: Outcome) -> None:
        result, ticket = self._counts.result, outcome.document.ticket
        if ticket.intent:
            self._count_doubt(ticket, -1)
        ticket.intent, rows = None, len(ticket.rows)
        if outcome.status == "withdrawn":
            return
        if outcome.status == "rehearsed":
            self._counts.rehearsed += rows
            if ticket.key and self._run.parts.context.services.rehearsed is not None:
                self._run.rehearsed.append(ticket.key)
        if outcome.status == "rejected":
            self._dispatch.reject(ticket, outcome.code, outcome.message, outcome.cause, outcome.details)
        else:
            result.skipped += len(ticket.twins)
            result.warnings += rows if outcome.warned or outcome.warnings else 0
            self._counts.warn(outcome.warnings, outcome.document.records[0])
        if outcome.status == "loaded" and ticket.is_follower:
            result.skipped += rows
            return
        if outcome.status == "loaded":
            result.ok += rows
            self._counts.document(ticket.first, "ok")
        if outcome.status in ("loaded", "adopted") and not self._run.parts.ledger.ledger:
            for row in [*ticket.rows, *ticket.twins]:
                self._run.units.count_loaded(row.trace.unit, 1, joined=row is not ticket.rows[0])
        if outcome.status == "adopted":
            result.skipped += rows
            self._counts.document(ticket.first, "skipped")
        elif self._run.options.mode != "dry_run":
            result.sent += rows

    def _count_doubt(self, ticket: Ticket, sign: int) -> None:
        """A document is in doubt from its intent to its outcome, so the counts hold wherever the run stops."""
        self._counts.result.in_doubt += sign * (len(ticket.rows) + len(ticket.twins))
        self._counts.result.sent += sign * len(ticket.rows)
        self._counts.document(ticket.first, "in_doubt", sign)
