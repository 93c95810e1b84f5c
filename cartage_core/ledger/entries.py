"""What a ledger holds: an entry for each thing that was posted, and facts about the whole."""

from __future__ import annotations

from typing import Literal, NotRequired, TypedDict

State = Literal["loaded", "in_doubt", "closed", "gone"]
"""`closed` is a row of a finished load, kept for its created keys. `gone` deletes the entry."""


class Entry(TypedDict):
    """A document with a `key`, or one source row. Beside hashes it holds keys only."""

    id: str
    state: State
    run: NotRequired[str]
    source: NotRequired[str]  # file:line when it was sent
    created: NotRequired[dict[str, str]]
    key: NotRequired[list[str]]
    payloads: NotRequired[list[str]]  # hashes of what was posted under the key in one run; the last is current
    last_row: NotRequired[str]  # hash of the row that the last of several payloads came from
    before: NotRequired[Entry]  # what an update in doubt replaces
    file: NotRequired[str]
    held_by: NotRequired[list[str]]  # the files that have the row now, where that is not just `file`
    row: NotRequired[str]  # hash of the row as read
    part: NotRequired[int]  # which record, where steps made several of the row
    fixed_row: NotRequired[str]  # hash of the row as it was retried
    reject: NotRequired[str]  # the id that the retry closed
    of: NotRequired[str]  # the keyed document that a retried row went into


class Facts(TypedDict, total=False):
    """What is true of a ledger as a whole."""

    project: str
    pipeline_file: str
    scope: dict[str, str]  # which system, client and operation, with secrets masked
    scope_hash: str  # of the same, unmasked
    creates: bool  # posting twice makes two documents
    key: list[str]  # the fields that identify a document
    token_key: str  # a check value of the anonymization key, if a step makes tokens with it
    loads: dict[str, str]  # for a fixed copy, the file that it is a copy of
    unfinished: list[str]  # files that were posted from, and that state has not advanced past
    renamed: dict[str, str]  # files' new names by their old, until the checkpoint has them too


def as_loaded(entry: Entry) -> Entry:
    loaded: Entry = {**entry, "state": "loaded"}
    loaded.pop("before", None)
    return loaded


def as_not_loaded(entry: Entry) -> Entry:
    return entry.get("before") or deleted(entry)


def as_retired(entry: Entry) -> Entry:
    """A row that has left its load. One that created something is kept for `ledger export`."""
    return {**entry, "state": "closed"} if entry.get("created") else deleted(entry)


def deleted(entry: Entry) -> Entry:
    return {"id": entry["id"], "state": "gone"}
