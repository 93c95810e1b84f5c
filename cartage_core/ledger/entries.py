"""What a ledger holds: an entry for each thing that was posted, and facts about the whole."""

from __future__ import annotations

from collections import Counter
from typing import Any, Literal, NotRequired, TypedDict

State = Literal["loaded", "in_doubt", "closed", "gone"]
"""`closed` is no longer current: a row of a finished load, or a replaced update. `gone` deletes the entry."""

RELEASED = "released"
"""Stands in `of` of what remains of a released document: its key and its old number."""


class Entry(TypedDict):
    """A document with a `key`, or one source row. Beside hashes it holds keys and control totals only.

    One with `of` only adds to the entry of a key: a retried row, an earlier update, or another spelling of the key.
    """

    id: str
    state: State
    run: NotRequired[str]
    file: NotRequired[str]
    source: NotRequired[str]  # file:line when it was sent
    read: NotRequired[str]  # of a fixed row: the run that found the row at `source`
    created: NotRequired[dict[str, str]]
    closes: NotRequired[list[str]]  # the ids that its rows had while they were not loaded
    like: NotRequired[str]  # hash of the key, or of the row, less its spelling
    of: NotRequired[str]
    amounts: NotRequired[dict[str, list[list[str]]]]  # for each control at posting: a group's values, then its sum
    # Of a key:
    key: NotRequired[list[str]]
    payloads: NotRequired[list[str]]  # hash of what was posted, and of other spellings that a person took for it
    payload_like: NotRequired[str]
    rows: NotRequired[list[str]]  # the `like` of each of its rows; version 1 did not record them
    split: NotRequired[bool]  # its rows came from several files
    files: NotRequired[list[str]]  # those, under the names that they had then
    # Of a document that can be looked for, or changed:
    mark: NotRequired[str]  # hash of its `find_by` values
    sought: NotRequired[dict[str, str]]  # in doubt: those values, or none once they have proved to find nothing
    at: NotRequired[float]  # in doubt: when it was sent, in seconds since 1970
    hashes: NotRequired[dict[str, Any]]  # of each of its values, as the destination makes them
    former: NotRequired[list[str]]  # hashes of each earlier version's file and payload
    # Of a key that is updated:
    nth: NotRequired[int]  # how many updates came before
    since: NotRequired[int]  # the `nth` from which the updates are those of one pass over the source
    fix_of: NotRequired[str]  # hash of the source row, where a retry sent a changed one in its place
    is_late: NotRequired[bool]  # it is a fix or follows one, so it is no newer than the rows that were read with it
    before: NotRequired[Entry]  # in doubt: what it replaces
    resends: NotRequired[str]  # in doubt: the earlier update that it sends again
    # Of a row:
    row: NotRequired[str]  # hash of the row as read
    part: NotRequired[int]  # which record, where steps made several of the row
    held_by: NotRequired[list[str]]  # the files that have the row now, where that is not just `file`
    fixed_row: NotRequired[str]  # hash of the row as it was retried or corrected
    fixed_like: NotRequired[str]
    respelt: NotRequired[str]  # hash of another spelling that a person took for the row


class Facts(TypedDict, total=False):
    """What is true of a ledger as a whole."""

    project: str
    pipeline_file: str
    scope: dict[str, str]  # which system, client and operation, with secrets masked
    scope_hash: str  # of the same, unmasked
    scope_vars: dict[str, str]  # the values of the references in the name of a dlt table, which `scope` has unresolved
    address: str  # a hash of what tells apart systems of one scope
    creates: bool  # posting twice makes two documents
    numbers: list[str]  # the names of the keys that posting creates
    key: list[str]  # the fields that identify a document
    token_key: str  # a check value of the anonymization key
    sealed: str  # a check value of the secret that the hashes of rows are sealed with
    loads: dict[str, str]  # for a fixed copy, the file that it is a copy of
    unfinished: list[str]  # files that were posted from, and that state has not advanced past
    renamed: dict[str, str]  # files' new names by their old, until the checkpoint has them too
    retired: int  # loaded rows whose entries have been dropped


def as_loaded(entry: Entry) -> list[Entry]:
    """What to write once an entry in doubt is known to be loaded."""
    loaded: Entry = {**entry, "state": "loaded"}
    before, resends = loaded.pop("before", None), loaded.pop("resends", None)
    loaded.pop("sought", None)
    loaded.pop("at", None)
    written = [loaded]
    if before and "nth" in entry:  # a changed document takes the place of its earlier self
        written.append(replaced := as_replaced(before))
        if len(entry.get("rows", ())) > 1 and "rows" in before:  # a document's unchanged rows count once
            replaced["rows"] = list((Counter(before["rows"]) - Counter(entry["rows"])).elements())
    if resends:
        written.append({"id": resends, "state": "gone"})
    return written


def as_not_loaded(entry: Entry) -> list[Entry]:
    return [entry.get("before") or deleted(entry)]


def as_replaced(update: Entry) -> Entry:
    """An update that a later one has taken the place of."""
    replaced: Entry = {**update, "id": f"{update['id']}-{update.get('nth', 0)}", "state": "closed", "of": update["id"]}
    replaced.pop("key", None)
    replaced.pop("like", None)
    return replaced


def as_retired(entry: Entry) -> Entry:
    """A row that has left its load. One that created something is kept for `ledger export`, and so are amounts."""
    return {**entry, "state": "closed"} if entry.get("created") or entry.get("amounts") else deleted(entry)


def deleted(entry: Entry) -> Entry:
    return {"id": entry["id"], "state": "gone"}


def was_read_since(entry: Entry, run: str) -> bool:
    """Whether its `source` is a line of the file as that has been since `run`. A retry reads no file."""
    return entry.get("read", "" if "fixed_row" in entry else entry["run"]) >= run


def rows_in(entry: Entry) -> int:
    """How many rows it stands for in the account."""
    if "payloads" in entry:
        return len(entry["rows"]) if "rows" in entry else 1
    return 0 if "of" in entry else 1
