"""The rejects that are still open: those that no later run has read again, and no retry has loaded."""

from __future__ import annotations

import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from cartage_core.ledger.ledger import Ledger
from cartage_core.state.folder import VERSION, StateFolder, json_line

OPEN_REJECTS = "rejects.jsonl"


@dataclass
class OpenReject:
    id: str
    run: str
    stage: str
    message: str
    cause: str
    source: str | None
    file: str  # empty where the source has no files
    resource: str | None
    row: str  # the hash of the row as it stands in the source, whatever fixes were tried since
    part: int | None  # which record, where steps made several of the row and the others went through
    document: str | None  # equal for rejects that have to be retried together
    key: str | None  # the id that its ledger entry would have, where its key is known
    cells: dict[str, str] | None  # None where a step hid which row it was
    types: dict[str, str]
    withheld: list[str]
    passed: bool = False  # state has advanced beyond it, so an incremental run will not read it again


def stored_rejects(folder: StateFolder) -> Iterator[OpenReject]:
    file = folder.store.open(folder.key(OPEN_REJECTS))
    if file is None:
        return
    with file:
        folder.parse(OPEN_REJECTS, file.readline())
        for data in file:
            line = folder.parse(OPEN_REJECTS, data)
            if "end" in line:
                return
            try:
                yield OpenReject(**line)
            except TypeError:
                raise folder.damaged(OPEN_REJECTS, "a line is not a reject") from None
    raise folder.damaged(OPEN_REJECTS, "it is cut short")


def still_open(ledger: Ledger, *, in_doubt_too: bool = False) -> Iterator[OpenReject]:
    """The stored rejects, less those that the ledger shows to be done with: retried, or loaded later under their key.

    One whose retry is in doubt stays stored, as it is open again if that turns out not to be loaded.
    """
    states = "state != 'in_doubt'" if in_doubt_too else "true"
    retried = {entry["reject"]: entry["run"] for entry in ledger.entries(f"fixed_row IS NOT NULL AND {states}")}
    for reject in stored_rejects(ledger.folder):
        entry = ledger.entry(reject.key) if reject.key else None
        is_overtaken = entry is not None and entry["state"] == "loaded" and entry["run"] > reject.run
        if retried.get(reject.id, "") <= reject.run and not is_overtaken:
            yield reject


def write_open_rejects(folder: StateFolder, rejects: Iterable[OpenReject]) -> int:
    """Returns how many there are. `rejects` may be reading the file that this replaces."""
    count = 0
    with tempfile.TemporaryFile() as file:
        file.write(json_line({"version": VERSION}))
        for count, reject in enumerate(rejects, 1):  # noqa: B007
            file.write(json_line(vars(reject)))
        file.write(json_line({"end": count}))
        file.seek(0)
        if count:
            folder.store.put(folder.key(OPEN_REJECTS), file)
        else:
            folder.store.delete(folder.key(OPEN_REJECTS))
    return count
