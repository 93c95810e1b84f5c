"""What a person does to a pipeline's state between runs. Whatever writes takes the lock."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any

from cartage_core.errors import CartageError, DecisionNeeded, suggest
from cartage_core.pipelines.assembly import new_run_id
from cartage_core.pipelines.delivery.journaling import as_loaded, as_not_loaded
from cartage_core.pipelines.starting_over import resend_meaning
from cartage_core.results import RunResult
from cartage_core.state.checkpoint import clear_checkpoint, load_checkpoint, save_checkpoint
from cartage_core.state.files import forget_file
from cartage_core.state.history import record_run
from cartage_core.state.ledger import Entry, Ledger, open_ledger
from cartage_core.state.lock import locked
from cartage_core.state.place import Place
from cartage_core.state.rejects import OPEN_REJECTS, still_open, write_open_rejects


@contextmanager
def writable_ledger(place: Place, purpose: str) -> Iterator[Ledger]:
    with locked(place, purpose) as check, open_ledger(place, check) as ledger:
        yield ledger


def resend_warning(place: Place) -> str | None:
    with open_ledger(place) as ledger:
        return resend_meaning(ledger)


def reset_state(place: Place) -> str | None:
    """Forget how far the source was read, and archive the ledger. Returns what that means for the next run."""
    with writable_ledger(place, "state reset") as ledger:
        meaning = resend_meaning(ledger)
        clear_checkpoint(place)
        _note(place, "reset")
        return meaning and f"{meaning}; the ledger is archived as {_archive(ledger)}"


def _archive(ledger: Ledger) -> str:
    where = ledger.archive(new_run_id())
    ledger.claim()
    return where


def _note(place: Place, kind: str, **counts: Any) -> None:
    record_run(place, RunResult(run_id=new_run_id(), **counts), kind)


def resolve_doubts(
    place: Place, ids: Collection[str] | None, *, loaded: bool, created: Mapping[str, str]
) -> list[Entry]:
    """Settle entries in doubt, given by id or by key; None stands for all."""
    with writable_ledger(place, "ledger resolve") as ledger:
        doubts = list(ledger.entries("state = 'in_doubt'"))
        chosen = [e for e in doubts if "of" not in e and (ids is None or _names(e) & set(ids))]
        if unknown := sorted(set(ids or ()).difference(*map(_names, chosen))):
            raise CartageError(f"not in doubt: {', '.join(unknown)}", "'cartage ledger list' shows the entries.")
        for entry in chosen:
            _check_created(entry, created)
        if chosen and not loaded:
            _read_again(place, chosen)
        parts = [entry for entry in doubts if entry.get("of") in {one["id"] for one in chosen}]
        keyed: list[Entry] = [
            {**entry, "created": {**entry.get("created", {}), **created}} if created else entry for entry in chosen
        ]
        if chosen:
            ledger.write([(as_loaded if loaded else as_not_loaded)(entry) for entry in [*keyed, *parts]])
            _note(place, "resolve", **{"ok" if loaded else "not_sent": len(chosen)})
        return chosen


def _check_created(entry: Entry, created: Mapping[str, str]) -> None:
    """Under a misspelt name, the real number would stand beside the provisional one."""
    known = entry.get("created", {})
    for name in created.keys() - known.keys():
        if get_close_matches(name.upper(), map(str.upper, known.keys() - created.keys()), cutoff=0.8):
            raise CartageError(f"what was created has no key '{name}'", suggest(name, known))


def _names(entry: Entry) -> set[str]:
    return {entry["id"], ",".join(entry.get("key", ())), entry.get("source", "")} - {""}


def _read_again(place: Place, entries: list[Entry]) -> None:
    """State may have advanced past their files, and then no run would come by them."""
    if state := load_checkpoint(place):
        for entry in entries:
            forget_file(state, entry.get("file") or entry.get("source", "").rpartition(":")[0])
        save_checkpoint(place, state)


def dismiss_rejects(place: Place, ids: Collection[str] | None) -> set[str]:
    """Close open rejects without loading them; None stands for all. Returns their ids."""
    with writable_ledger(place, "rejects dismiss") as ledger:
        closed = {reject.id for reject in still_open(ledger) if ids is None or reject.id in ids}
        write_open_rejects(place, (one for one in still_open(ledger, in_doubt_too=True) if one.id not in closed))
        if closed:
            _note(place, "dismiss", filtered=len(closed))
        return closed


def forget_ledger(place: Place) -> tuple[int, str]:
    """Start from nothing, as for another system. Returns the number of entries, and where they are archived."""
    with writable_ledger(place, "ledger forget") as ledger:
        if doubts := ledger.records("in_doubt"):
            hint = "Settle them first with 'cartage ledger resolve'."
            raise DecisionNeeded(f"{doubts:,} records of {place.run_name} are in doubt", hint)
        clear_checkpoint(place)
        place.store.delete(place.key(OPEN_REJECTS))
        _note(place, "forget")
        return ledger.records("loaded"), _archive(ledger)
