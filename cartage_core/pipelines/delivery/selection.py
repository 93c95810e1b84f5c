"""Before the first call: for each staged document, whether to send it, skip it or reject it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator

from cartage_core.contracts.posting import PostingDestination
from cartage_core.ledger.entries import Entry
from cartage_core.ledger.spool import Key, Spool, Staged, group_values
from cartage_core.ledger.unloaded import UnloadedRow
from cartage_core.pipelines.delivery.changes import is_superseded, obstacle
from cartage_core.pipelines.delivery.other_partitions import OtherPartitions
from cartage_core.pipelines.delivery.readings import EarlierReadings
from cartage_core.pipelines.delivery.ticket import (
    REFUSALS,
    Ticket,
    keyed_entry,
    likes_of,
    records_of,
    why_held,
    with_twins,
)
from cartage_core.pipelines.delivery.updates import Update, choose_updates
from cartage_core.pipelines.run.start import Run
from cartage_core.progress import Phase
from cartage_core.state.hashing import digest
from cartage_core.state.spelling import has_lost_digits, loose_value

_HAS_LOST_ROWS = "its document has fewer rows than were loaded, and none is removed from the system"


class Selection:
    """The choice of what a run sends, made from its spool and its ledger.

    It counts what is loaded, and enters all else in the account as not sent. `adopted` files count as loaded.
    """

    def __init__(self, run: Run, destination: PostingDestination, spool: Spool, adopted: set[str]) -> None:
        self._run, self._ledger, self._result = run, run.ledger, run.counts.result
        self._destination, self._spool, self._adopted = destination, spool, adopted
        self._key, self._updates = run.parts.key, destination.terms().updates
        self._sends_changes = destination.terms().sends_changes
        self._earlier: dict[int, UnloadedRow] = {}  # of the present key: what earlier runs left of its rows
        self._waiting = Counter[str]()  # and its rows that wait behind one in doubt
        self._changes: list[Entry] = []
        self._other_partitions = OtherPartitions(run.ledger, spool) if self._key and run.parts.ledger.ledger else None
        self.takes_over = bool(self._key and run.parts.ledger.ledger and not run.ledger.facts["key"])

    def choose(self) -> None:
        readings = EarlierReadings(self._run, self._destination)
        counts, by_key = self._run.counts, self._spool.documents_by_key()
        checking = Phase("checking", total=counts.left)
        for entry_id, documents in counts.each(checking, by_key, lambda group: sum(map(len, group[1]))):
            readings.follow(entry_id, documents)
            self._earlier, self._waiting = {}, Counter()
            for rows in documents:
                if self.takes_over and all(row.known == "loaded" for row in rows):
                    self._keep_by_key(Ticket(rows, self._key_of(rows), entry_id))
            tickets = [ticket for rows in documents if (ticket := self._counted_ticket(rows, entry_id))]
            if others_have := self._other_partitions:
                tickets = [ticket for ticket in tickets if not self._is_posted_elsewhere(ticket, others_have)]
            sound = [ticket for ticket in tickets if ticket.key and not ticket.refusal]
            others = [ticket for ticket in tickets if not ticket.key or ticket.refusal]
            if sound:
                others += self._choose_updates(sound) if self._updates else self._choose_creation(sound)
            for ticket in others:
                if not self._run.is_first_rehearsal:
                    self._enter(ticket)
                self._run.counts.document(ticket.first, "skipped", -1)
                self._spool.keep(ticket.rows[0].number, ticket)

    def write_changes(self) -> None:
        """What choosing has learnt about loaded rows. It waits until no question can stop the run."""
        self._ledger.write_many(self._changes)

    def tickets(self) -> Iterator[Ticket]:
        """In the order of the source."""
        return self._spool.kept()

    def compare(self, rows: list[Staged], entry_id: str | None) -> tuple[Ticket, bool]:
        """A document's ticket, and whether the ledger has it loaded as it is. It counts and enters nothing."""
        key = self._key_of(rows)
        ticket = Ticket(rows, key, entry_id or (digest(key) if key else None))
        entry = self.entry(ticket.entry_id or "")
        return ticket, entry is not None and self._is_unchanged(ticket, entry)

    def entry(self, entry_id: str) -> Entry | None:
        """The ledger's own, or else that of another partition."""
        posted = self._other_partitions.of(entry_id) if self._other_partitions else None
        return self._ledger.entry(entry_id) or (posted.entry if posted else None)

    def _counted_ticket(self, rows: list[Staged], entry_id: str | None) -> Ticket | None:
        """A document counts as skipped until its ticket is kept."""
        doubts = self._result.in_doubt
        ticket = self._ticket(rows, entry_id)
        self._run.counts.document(rows[0], "read")
        self._run.counts.document(rows[0], "in_doubt" if not ticket and self._result.in_doubt > doubts else "skipped")
        return ticket

    def _ticket(self, rows: list[Staged], entry_id: str | None) -> Ticket | None:
        """None if nothing of the document is left to do."""
        for row in rows:
            if not row.known and (earlier := row.trace.fix or self._run.fixes.claim(row.trace)):
                self._earlier[row.number] = earlier
        key = self._key_of(rows)
        ticket = Ticket(rows, key, entry_id or (digest(key) if key else None))
        entry = self._ledger.entry(ticket.entry_id) if ticket.entry_id else None
        is_unchanged = entry is not None and self._is_unchanged(ticket, entry)
        if entry and not is_unchanged:
            self._recognise_rows(ticket, entry)
        pending = [row for row in rows if not row.known and not self._is_dismissed(row)]
        if is_unchanged and pending:
            return ticket
        # Only an update can add rows to what a key has, and not while that is in doubt.
        is_late = entry is not None and len(pending) < len(rows) and (not self._updates or entry["state"] == "in_doubt")
        if not pending or is_late:
            ticket.rows = pending
        elif entry is None and any(row.known for row in rows):
            ticket.rows = pending
            ticket.refusal = "held_back", "some rows of its document were loaded before, on their own", None
        waiting = {row.number for row in ticket.rows}
        self._pass([row for row in rows if row.number not in waiting])
        if not pending:
            return None
        if entry and is_late and self._updates:
            self._wait(ticket, entry)
            return None
        if is_late:
            ticket.refuse("key_changed")
        return self._checked(ticket, entry)

    def _checked(self, ticket: Ticket, entry: Entry | None) -> Ticket | None:
        if ticket.refusal:
            return ticket
        if not ticket.is_sound:
            ticket.refusal = why_held(ticket.rows)
        elif ticket.rows[0].trace.file in self._adopted:
            self._adopt(ticket)
            return None
        elif self._key and ticket.key is None:
            ticket.refusal = "empty_key", f"the key ({', '.join(self._key)}) is empty", None
        elif ticket.key and not entry and any(map(has_lost_digits, ticket.key)):
            ticket.refuse("key_rounded")
        elif entry and entry["state"] == "in_doubt":
            self._wait(ticket, entry)
            return None
        elif ticket.key:
            ticket.payload = ticket.payload or digest(self._destination.content(ticket.records))
        return ticket

    def _is_unchanged(self, ticket: Ticket, entry: Entry) -> bool:
        """Whether the document is what the entry has. Another spelling of its key makes no difference."""
        if entry["state"] != "loaded" or not ticket.is_sound:
            return False
        records = ticket.records
        if digest(ticket.key) != ticket.entry_id:
            records = [record | dict(zip(self._key, entry["key"], strict=True)) for record in records]
        content = self._destination.content(records)
        ticket.payload = digest(content)
        if ticket.payload in entry["payloads"] or self._is_reordered(ticket, entry):
            return True
        if (
            self._updates
            or self._run.answer != "same_load"
            or digest(loose_value(content)) != entry.get("payload_like")
        ):
            return False
        entry["payloads"].append(ticket.payload)
        self._changes.append(entry)
        ticket.payload = entry["payloads"][0]
        return True

    def _is_reordered(self, ticket: Ticket, entry: Entry) -> bool:
        """Whether a document from several tables is loaded, and only the order of its rows has changed."""
        if not ticket.first.place or len(ticket.rows) != len(entry.get("rows", ())):
            return False
        rows = defaultdict[str, list[Staged]](list)
        for row, like in zip(ticket.rows, likes_of(self._run, ticket, ticket.rows), strict=True):
            rows[like].append(row)
        as_loaded = [rows[like].pop(0) for like in entry["rows"] if rows[like]]
        if len(as_loaded) < len(ticket.rows):
            return False
        if (payload := digest(self._destination.content(records_of(as_loaded)))) in entry["payloads"]:
            ticket.payload = payload
        return payload in entry["payloads"]

    def _recognise_rows(self, ticket: Ticket, entry: Entry) -> None:
        """The document differs from its entry. Tell the rows that the entry has from those that are new."""
        file = entry.get("file", "")
        is_from_another_file = file != ticket.rows[0].trace.file and file in self._run.parts.source.file_names
        if self._updates and entry["state"] == "in_doubt" and is_from_another_file and not entry.get("split"):
            return  # an equal row is one more update
        unmatched, had = Counter(entry.get("rows", ())), []
        for row, like in zip(ticket.rows, likes_of(self._run, ticket, ticket.rows), strict=True):
            if unmatched[like] > 0:
                unmatched[like] -= 1
                had.append(row)
        was_retried, has_new_rows = any(row.known for row in ticket.rows), len(had) < len(ticket.rows)
        if entry["state"] == "in_doubt":
            is_settled = True
        elif self._updates:  # the source differs only in lacking some of a retry's fixes
            is_settled = was_retried and not has_new_rows and not unmatched.total()
            if ticket.first.place and ticket.is_sound and len(ticket.rows) < len(entry.get("rows", ())):
                self._warn_of_lost_rows(ticket)
        else:
            is_a_part = entry.get("split", False) and unmatched.total() > 0
            has_lost_rows = bool(ticket.first.place or ticket.first.group) and unmatched.total() > 0
            if was_retried and has_lost_rows and not (has_new_rows or is_a_part):  # no row is left to reject for it
                self._warn_of_lost_rows(ticket)
            if self._sends_changes:  # an update needs all of its rows
                files = {row.trace.file for row in ticket.rows}
                is_a_part, has_new_rows = is_a_part and bool(self._run.parts.source.file_names - files), False
            # Its parent was released or forgotten since. The document itself is in the system as it was.
            waits = {row.reject.code for row in ticket.rows if row.reject} == {"waiting"} and not unmatched.total()
            is_settled = was_retried or has_new_rows or is_a_part or (waits and not self._sends_changes)
        for row in had:
            if is_settled:
                row.known = row.known or entry["state"]
            else:
                row.trace.was_loaded = True

    def _warn_of_lost_rows(self, ticket: Ticket) -> None:
        self._run.parts.context.caution(f"{ticket.first.trace.source or 'a record'}: {_HAS_LOST_ROWS}")

    def _is_posted_elsewhere(self, ticket: Ticket, partitions: OtherPartitions) -> bool:
        """Whether another partition has posted this very document. If it has the key otherwise, that is refused."""
        if not ticket.key or not ticket.entry_id or ticket.refusal or self._ledger.entry(ticket.entry_id):
            return False
        key, posted = ", ".join(ticket.key), partitions.of(ticket.entry_id)
        if posted is None:
            if not self._updates and self._run.answer != "new_load" and (like := partitions.spelt_like(ticket.key)):
                problem = f"key {key} is spelt {', '.join(like.entry['key'])} in {like.run_name}, which has posted it"
                cause = "its key is posted under another spelling; if it is another key, pass --new-load"
                ticket.refusal = "key_changed", problem, cause
        elif posted.entry["state"] == "in_doubt":
            problem = f"key {key} is in doubt in {posted.run_name}; settle that first"
            ticket.refusal = "held_back", problem, "its key is in doubt in another partition"
        elif ticket.payload in posted.entry["payloads"]:
            self._pass(ticket.rows)
            for row in ticket.rows:
                self._run.units.count_loaded(row.trace.unit, 1, joined=row is not ticket.rows[0])
            return True
        elif not self._updates:
            why = REFUSALS["key_changed"]
            ticket.refusal = "key_changed", f"key {key} {why} ({posted.run_name})", f"its key {why}"
        return False

    def _choose_creation(self, tickets: list[Ticket]) -> list[Ticket]:
        """Of the documents of one key, only one can be created."""
        entry = self._ledger.entry(tickets[0].entry_id or "")
        loaded = entry["payloads"] if entry else [tickets[0].payload]
        same = with_twins([ticket for ticket in tickets if ticket.payload in loaded])
        others = [ticket for ticket in tickets if ticket.payload not in loaded]
        if entry and others and self._sends_changes:
            others = self._choose_change(others, entry, is_also_unchanged=bool(same))
        else:
            for ticket in others:
                ticket.refuse("key_changed" if entry else "key_repeated")
        if not entry:
            others.append(same.pop(0))
        for ticket in same:
            self._skip(ticket, entry if ticket is same[0] else None)
        return others

    def _choose_change(self, tickets: list[Ticket], entry: Entry, *, is_also_unchanged: bool) -> list[Ticket]:
        """A loaded document is updated only where the run has just one version of it."""
        newer = []
        for ticket in with_twins(tickets):
            if is_superseded(self._run, entry, ticket.rows[0].trace.file, ticket.payload):
                self._skip(ticket, None)
            else:
                newer.append(ticket)
        for ticket in newer:
            rejects = [self._earlier[row.number] for row in ticket.rows if row.number in self._earlier]
            if is_also_unchanged or len(newer) > 1:
                cause = "is on several rows with other values, and an update takes one version"
                ticket.refusal = "key_repeated", f"key {', '.join(ticket.key or ())} {cause}", f"its key {cause}"
            elif code := obstacle(self._run, entry, rejects):
                ticket.refuse(code)
            else:
                ticket.changes = entry
        return newer

    def _choose_updates(self, tickets: list[Ticket]) -> list[Ticket]:
        tickets, run = with_twins(tickets), self._run
        sent = self._ledger.updates_of(tickets[0].entry_id or "")
        updates = [
            Update(ticket.payload, ticket.rows[0].trace.file, any(row.number in self._earlier for row in ticket.rows))
            for ticket in tickets
        ]
        if run.parts.context.retry:
            updates[0].is_sent = not sent or updates[0].payload != sent[-1]["payloads"][0]
        else:
            recent = [one for one in sent if one.get("nth", 0) >= sent[-1].get("since", 0)]
            standing = [one["payloads"][0] for one in recent if not self._lacks_its_fix(one.get("fix_of"))]
            choose_updates(updates, sent, standing, run.is_elsewhere)
        for at, (ticket, update) in enumerate(zip(tickets, updates, strict=True)):
            ticket.update = update
            if at and update.payload == updates[at - 1].payload:  # the same line in another file
                update.is_sent = False
            for row in [*ticket.rows, *ticket.twins]:
                row.trace.was_loaded |= update.resends is not None
            if not update.is_sent:
                is_current = bool(sent) and update.resends == sent[-1]["id"]
                self._skip(ticket, self._ledger.entry(ticket.entry_id or "") if is_current else None)
        return [ticket for ticket, update in zip(tickets, updates, strict=True) if update.is_sent]

    def _lacks_its_fix(self, row: str | None) -> bool:
        """Whether the source has a row that a retry has fixed, and that fix is not known any more to be compared."""
        return row is not None and row not in self._run.corrections.refixed and self._spool.has_row(row)

    def _skip(self, ticket: Ticket, entry: Entry | None) -> None:
        """The ledger has the document's content. Its `entry` learns what version 1 left out, and any new twin."""
        run, rows = self._run, [*ticket.rows, *ticket.twins]
        self._pass(rows)
        for row in (row for row in rows if run.tracer.is_changed(row.trace)):
            self._changes.append(self._row_entry(row) | {"of": ticket.entry_id or ""})
        if entry is None:
            return
        is_same_key = digest(ticket.key) == entry["id"]
        key = run.parts.stored_key(ticket.key or ()) if is_same_key else entry["key"]
        if len(rows) > len(entry.get("rows", ())) or key != entry["key"]:
            self._changes.append(entry | {"key": key, "rows": likes_of(run, ticket, rows)})

    def _pass(self, rows: list[Staged]) -> None:
        """Rows that are loaded, in doubt or dismissed."""
        for row in rows:
            if row.known == "in_doubt":
                self._result.in_doubt += 1
                self._run.units.met_loaded(row.trace.unit)
            elif self._is_dismissed(row):
                self._run.counts.skip_dismissed()
            else:
                self._result.skipped += 1
                self._run.unloaded.drop(row.trace.id)
                self._run.units.met_loaded(row.trace.unit)
                if not self._run.parts.ledger.ledger:
                    self._run.units.count_loaded(row.trace.unit, 1, joined=row is not rows[0])

    def _wait(self, ticket: Ticket, entry: Entry) -> None:
        """Nothing is sent under a key that is in doubt."""
        self._result.in_doubt += len(ticket.rows)
        sent = [one for one in self._ledger.updates_of(entry["id"]) if not self._run.is_elsewhere(one.get("file", ""))]
        had = Counter(like for update in sent for like in update.get("rows", ()))
        rows, ticket.rows = ticket.rows, []
        for row, like in zip(rows, likes_of(self._run, ticket, rows), strict=True):
            self._waiting[like] += 1
            if self._waiting[like] > had[like]:  # it is new, if only as an update back to an earlier value
                ticket.rows.append(row)
            elif (earlier := self._earlier.get(row.number)) and earlier.state == "not_sent" and not earlier.was_loaded:
                self._run.unloaded.drop(earlier.id)  # that is a later, identical line, which enters by itself
        if "rows" in entry:
            self._enter(ticket)

    def _enter(self, ticket: Ticket) -> None:
        """Into the account, and among the rows that may be fixes."""
        run = self._run
        for row in [*ticket.rows, *ticket.twins]:
            trace, earlier = row.trace, self._earlier.get(row.number)
            if earlier and earlier.state != "dismissed" and earlier.was_loaded == trace.was_loaded:
                continue
            trace.id = trace.id or run.unloaded.new_id(trace.file, trace.row, trace.part)
            keys = self.keys_of(row)
            if earlier and earlier.state != "dismissed":
                earlier.was_loaded = trace.was_loaded
            else:
                earlier = UnloadedRow(
                    trace.id,
                    run.parts.context.run_id,
                    trace.row,
                    "not_sent",
                    trace.file,
                    trace.resource,
                    trace.source,
                    run.tracer.like_of(trace),
                    trace.part,
                    key=run.parts.stored_key(row.key) if row.key and row.record else None,
                    keys=keys,
                    document=row.document(run.tracer),
                    was_loaded=trace.was_loaded,
                    table=trace.table,
                )
            run.unloaded.put(earlier)
            if row.number not in self._earlier and not trace.was_loaded:
                run.fixes.offer(trace, keys, is_new=run.units.tells_new_rows(trace.unit))

    def keys_of(self, row: Staged) -> list[str]:
        """Hashes of the row's group, or else of its key, as the steps left it and as it was read."""
        fields = self._run.parts.ledger.group_by or self._key
        if row.place:
            return row.document_keys(self._run.tracer)
        if row.reject and row.reject.stage == "source":
            return []
        final = group_values(row.group) if row.group else row.key
        return self._run.tracer.keys(
            fields, dict(zip(fields, final, strict=True)) if final else None, row.trace.original
        )

    def _key_of(self, rows: list[Staged]) -> Key | None:
        if rows[0].place:
            return rows[0].key
        if first := next((row for row in rows if row.record is not None), None):
            return first.key
        if rows[0].group and self._key == self._run.parts.ledger.group_by:
            return group_values(rows[0].group)
        return rows[0].key

    def _is_dismissed(self, row: Staged) -> bool:
        return row.number in self._earlier and self._earlier[row.number].state == "dismissed"

    def _row_entry(self, row: Staged) -> Entry:
        return self._run.tracer.entry(row.trace, self._run.parts.context.run_id, row.number, "loaded")

    def _adopt(self, ticket: Ticket) -> None:
        self._pass(ticket.rows)
        if self._key:
            self._keep_by_key(ticket)
        else:
            self._changes.append(self._row_entry(ticket.rows[0]))

    def _keep_by_key(self, ticket: Ticket) -> None:
        """Rows that are loaded, and that the ledger does not know by their key yet."""
        if not ticket.entry_id or not ticket.is_sound or self._ledger.entry(ticket.entry_id):
            return
        entry = keyed_entry(self._run, self._destination, ticket) | {"state": "loaded"}
        marked: list[Entry] = []
        for row in ticket.rows:
            if by_row := self._ledger.entry(row.known_as or ""):
                marked.append(by_row | {"of": ticket.entry_id})
                if "created" in by_row:
                    entry["created"] = by_row["created"]
        self._ledger.write([entry, *marked], durable=False)
