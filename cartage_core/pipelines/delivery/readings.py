"""Keys that version 1 of the ledger has from a file that is unchanged, and that now gives other values.

Version 1 did not record their rows, so it cannot tell a better reading of the file from a changed mapping or step.
"""

from __future__ import annotations

from functools import cache

from cartage_core.contracts.posting import PostingDestination
from cartage_core.errors import DecisionNeeded
from cartage_core.ledger.entries import Entry, as_replaced, deleted
from cartage_core.ledger.spool import Staged
from cartage_core.pipelines.run.start import Run
from cartage_core.state.hashing import digest


class EarlierReadings:
    """The keys that version 1 has from unchanged files, by their lines. None of them is posted again unasked."""

    def __init__(self, run: Run, destination: PostingDestination) -> None:
        self._run, self._destination = run, destination
        self._by_line: dict[str | None, str] = {}
        if run.parts.key and not run.parts.context.retry:
            unchanged_since = cache(run.units.unchanged_since)
            for entry in run.ledger.keys_without_rows():
                if "source" in entry and (since := unchanged_since(entry["file"])) and entry["run"] >= since:
                    self._by_line[entry["source"]] = entry["id"]

    def follow(self, entry_id: str | None, documents: list[list[Staged]]) -> None:
        """`documents` are all that the source has under the key `entry_id`."""
        if not self._by_line or not entry_id:
            return
        for rows in documents:
            found = next((self._by_line[row.trace.source] for row in rows if row.trace.source in self._by_line), "")
            if (entry := self._run.ledger.entry(found)) and all(row.record is not None for row in rows):
                if self._destination.terms().updates:
                    self._follow_updates(entry, entry_id, documents[: documents.index(rows) + 1])
                elif self._payload(rows) not in entry["payloads"]:  # it becomes a reject, and counts once
                    rows[0].trace.was_loaded = True

    def _follow_updates(self, entry: Entry, entry_id: str, documents: list[list[Staged]]) -> None:
        """The last of `documents` is on the line of `entry`."""
        run, last = self._run, documents[-1][0]
        if entry["id"] == entry_id:
            is_known = self._payload(documents[-1]) in entry["payloads"]
        else:
            is_known = run.ledger.entry(entry_id) is not None
        if is_known or run.answer == "new_load":
            return
        if run.answer == "ask":
            problem = f"{last.trace.source} is unchanged since an earlier release loaded it, but now gives other values"
            hint = (
                "If the file is only read better, pass --same-load: such rows are not sent again.\n"
                "To send the new values, as after a change to the mapping, pass --new-load."
            )
            raise DecisionNeeded(f"{problem}; nothing was sent", hint, code="repeated_rows")
        sent, key = run.ledger.updates_of(entry["id"]), run.parts.stored_key(last.key or ())
        now: list[Entry] = [
            {**entry, "id": entry_id, "key": key, "nth": update.get("nth", 0), "payloads": [self._payload(rows)]}
            for update, rows in zip(reversed(sent), reversed(documents), strict=False)
        ]
        gone = [] if entry["id"] == entry_id else [deleted(one) for one in (*sent[:-1], entry)]
        run.ledger.write([*gone, *map(as_replaced, now[1:]), now[0]], durable=False)

    def _payload(self, rows: list[Staged]) -> str:
        return digest(self._destination.content([row.record for row in rows if row.record is not None]))
