"""A sheet of fixes in which a spreadsheet has changed the spelling of a key, as by dropping its leading zeros."""

from __future__ import annotations

from collections.abc import Iterator

from cartage_core.errors import DecisionNeeded
from cartage_core.ledger.lineage import Tracer
from cartage_core.ledger.spool import Spool, group_values
from cartage_core.records import Record
from cartage_core.state.hashing import key_text
from cartage_core.state.spelling import loose_key


def refuse_respelling_fixes(spool: Spool, tracer: Tracer, *, creates: bool) -> None:
    """Raise if a fix has made two documents of one, only by how it spells their key."""
    if tracer.corrected and not any(any(_respelt_cells(*change)) for change in tracer.corrected.values()):
        return
    for row in spool.in_two_spellings(keys=creates):
        parts = {*(row.key or ()), *(group_values(row.group) if row.group else ())}
        for before, after in _respelt_cells(*tracer.change_of(row.trace) or ({}, {})):
            if before not in parts and loose_key([before]) in {loose_key([part]) for part in parts}:
                problem = (
                    f"the fix of {row.trace.source or 'a record'} spells '{before}' as '{after}', "
                    "and so parts it from other rows with that key; nothing was sent"
                )
                hint = (
                    "If a spreadsheet has changed it, put it back in the sheet.\n"
                    "If it is another record, pass --new-load: it is sent."
                )
                raise DecisionNeeded(problem, hint, code="repeated_rows")


def _respelt_cells(row: Record, fixed: Record) -> Iterator[tuple[str, str]]:
    cells = ((key_text(value), key_text(fixed.get(name))) for name, value in row.items())
    return ((before, after) for before, after in cells if before != after and loose_key([before]) == loose_key([after]))
