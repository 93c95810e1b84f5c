"""The sums of control totals, and the amounts that the ledger recorded at posting."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from decimal import Decimal
from itertools import groupby

import orjson

from cartage_core.ledger.entries import Entry
from cartage_core.ledger.ledger import Ledger
from cartage_core.tables.amounts import EXACT

Group = tuple[str, ...]
"""The values of a control's `by` fields."""

_IN_MEMORY = 20_000


class Sums:
    """Exact sums by control, group and column, such as `source`. There may be a group for each document."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._database = ledger, ledger.database
        self._database.execute("CREATE TABLE sums (control, grp, name, amount)")
        self._latest: dict[tuple[str, Group, str], Decimal] = {}

    def add(self, control: str, column: str, amounts: Iterable[tuple[Group, Decimal]]) -> None:
        latest = self._latest
        for group, amount in amounts:
            cell = control, group, column
            latest[cell] = EXACT.add(latest.get(cell, 0), amount)
            if len(latest) > _IN_MEMORY:
                self._flush()

    def add_loaded(self, control: str) -> int:
        """The column `loaded`. Returns how many loaded documents have no amounts for this control."""
        lacking = 0
        for entry in loaded_entries(self._ledger):
            recorded = entry.get("amounts", {}).get(control)
            lacking += recorded is None
            self.add(control, "loaded", ((tuple(group), Decimal(amount)) for *group, amount in recorded or ()))
        return lacking

    def groups(self, control: str) -> Iterator[tuple[Group, dict[str, Decimal]]]:
        """In order, each with the columns that anything was added to."""
        self._flush()
        rows = self._database.query("SELECT grp, name, amount FROM sums WHERE control = ? ORDER BY grp", control)
        for group, parts in groupby(rows, lambda row: row[0]):
            columns: dict[str, Decimal] = {}
            for _, name, amount in parts:
                columns[name] = EXACT.add(columns.get(name, 0), Decimal(amount))
            yield tuple(orjson.loads(group)), columns

    def _flush(self) -> None:
        rows = [(control, orjson.dumps(group), name, str(sum)) for (control, group, name), sum in self._latest.items()]
        self._database.execute_many("INSERT INTO sums VALUES (?, ?, ?, ?)", rows)
        self._latest.clear()


def loaded_entries(ledger: Ledger) -> Iterator[Entry]:
    """One for each document that is loaded. While an update is in doubt, that is the document as it was before."""
    for entry in ledger.posted("loaded", "closed", "in_doubt"):
        if entry["state"] != "in_doubt":
            yield entry
        elif "before" in entry:
            yield entry["before"]
