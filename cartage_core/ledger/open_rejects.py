"""The rejects that are still open: those that no later run has read again, and no retry has loaded."""

from __future__ import annotations

import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from cartage_core.ledger.ledger import Ledger
from cartage_core.records import line_of
from cartage_core.state.folder import VERSION, StateFolder, json_line

OPEN_REJECTS = "rejects.jsonl"


@dataclass
class OpenReject:
    """A rejected row as the state store keeps it, with all that a retry needs."""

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
    entries = (entry for entry in ledger.retried_rows() if not in_doubt_too or entry["state"] != "in_doubt")
    retried = {entry["reject"]: entry["run"] for entry in entries}
    for reject in stored_rejects(ledger.folder):
        entry = ledger.entry(reject.key) if reject.key else None
        is_overtaken = entry is not None and entry["state"] == "loaded" and entry["run"] > reject.run
        if retried.get(reject.id, "") <= reject.run and not is_overtaken:
            yield reject


def unfinished_files(ledger: Ledger) -> set[str]:
    """Those whose load is not complete."""
    return {*ledger.facts["unfinished"], *(reject.file for reject in still_open(ledger))}


def documents_with_an_open_reject(ledger: Ledger, read: set[str]) -> dict[str, str]:
    """Those that lie partly in the files `read`, and partly in others: by entry id, what ties their rejects."""
    here, elsewhere = set[str](), dict[str, str]()
    for reject in still_open(ledger):
        if reject.key and reject.document and reject.file in read:
            here.add(reject.document)
        elif reject.key and reject.document:
            elsewhere[reject.key] = reject.document
    return {key: document for key, document in elsewhere.items() if document in here}


def rename_files(folder: StateFolder, new_names: Mapping[str, str]) -> None:
    def moved(reject: OpenReject) -> OpenReject:
        name = new_names.get(reject.file)
        return replace(reject, file=name, source=f"{name}:{line_of(reject.source)}") if name else reject

    write_open_rejects(folder, map(moved, stored_rejects(folder)))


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
