"""Entries in doubt that settle themselves at the start of a run, by what the system has."""

from __future__ import annotations

import datetime as dt
import time
from collections.abc import Iterator, Mapping
from typing import Any, cast

from cartage_core.contracts.posting import LoadedDocument, PostingDestination
from cartage_core.ledger.entries import Entry, as_loaded, as_not_loaded
from cartage_core.ledger.ledger import Ledger
from cartage_core.pipelines.assembly import Parts
from cartage_core.state.checkpoint import forget_file, save_checkpoint


def settle_doubts(parts: Parts, ledger: Ledger, checkpoint: dict[str, Any]) -> None:
    """Found means loaded. Not found means not loaded only once the request can no longer be running."""
    destination, now = cast(PostingDestination, parts.destination), time.time()
    patience = destination.terms().find_after.total_seconds()
    doubts = list(ledger.entries("in_doubt"))
    loaded: dict[str, Mapping[str, str]] = {}
    absent, waiting = set(), []
    for entry, matches in _look(destination, ledger, [entry for entry in doubts if "of" not in entry]):
        if len(matches) == 1:
            loaded[entry["id"]] = matches[0]
        elif matches:
            name = ", ".join(entry.get("key", ())) or entry.get("source")
            parts.context.caution(f"{name} stays in doubt: the system has it as {named(matches)}")
        elif "at" in entry and now >= entry["at"] + patience:
            absent.add(entry["id"])
        else:
            waiting.append(entry | {"at": entry.get("at", now)})  # an intent without a time counts from now
    if absent and checkpoint:  # first: state may have advanced past their files, and no run would come by them
        for entry in (entry for entry in doubts if entry.get("of", entry["id"]) in absent):
            forget_file(checkpoint, entry.get("file", ""))
        save_checkpoint(ledger.folder, checkpoint)
    written = list(waiting)
    for entry in doubts:
        if (owner := entry.get("of", entry["id"])) in loaded:
            written += as_loaded(entry if "of" in entry else entry | {"created": dict(loaded[owner])})
        elif owner in absent:
            written += as_not_loaded(entry)
    if written:
        ledger.write(written)
    for count, fate in [(len(loaded), "found in the system"), (len(absent), "known not to have arrived")]:
        if count:
            parts.context.note(f"{count_of_documents(count)} in doubt: {fate}")
    if waiting:
        parts.context.caution(still_running(len(waiting), max(entry["at"] for entry in waiting) + patience))


def still_running(count: int, until: float) -> str:
    when = dt.datetime.fromtimestamp(until + 1, dt.UTC).strftime("%Y-%m-%d %H:%M:%S UTC")
    return f"{count_of_documents(count)} in doubt may still arrive; if not, a run after {when} sends again"


def count_of_documents(count: int) -> str:
    return "1 document" if count == 1 else f"{count:,} documents"


def named(matches: list[Mapping[str, str]]) -> str:
    """Documents of the system, for a message."""
    return " and ".join("/".join(keys.values()) for keys in matches[:5]) + (" and more" if len(matches) > 5 else "")


def _look(
    destination: PostingDestination, ledger: Ledger, doubts: list[Entry]
) -> Iterator[tuple[Entry, list[Mapping[str, str]]]]:
    """Each entry that can be looked for, with the documents that show it to be loaded."""
    marked = []
    for entry in doubts:
        if before := entry.get("before"):  # the document is there in any case
            if "hashes" in entry and "hashes" in before:
                was = LoadedDocument(before.get("created", {}), before["hashes"])
                yield entry, [was.created] if destination.is_updated(was, entry["hashes"]) else []
        elif destination.terms().find_by and (values := _sought(destination, ledger, entry)):
            marked.append((entry, values))
    found = destination.find([values for _, values in marked]) if marked else []
    released = ledger.released_numbers()
    for (entry, _), matches in zip(marked, found, strict=True):
        yield entry, [keys for keys in matches if keys not in released]


def _sought(destination: PostingDestination, ledger: Ledger, entry: Entry) -> dict[str, str] | None:
    """One that was sent before there was a `find_by` can be looked for if that consists of its key's fields."""
    if "sought" in entry:
        return entry["sought"]
    mark = destination.mark([dict(zip(ledger.facts["key"], entry.get("key", ()), strict=False))])
    return mark.values if mark and all(mark.values.values()) else None
