"""Destinations that post documents under the ledger.

The core decides what to send; the destination decides how, and tells the journal before and after each commit.
A document with an intent and no outcome is in doubt. One with neither was not sent.
"""

from __future__ import annotations

import datetime as dt
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from cartage_core.codes import RejectCode
from cartage_core.contracts.destinations import Destination, DestinationCapabilities
from cartage_core.contracts.finding import Finding, Mark, Sought
from cartage_core.records import Record


@dataclass(frozen=True)
class PostingTerms:
    """What the ledger must know about a destination. Unknown means that posting creates."""

    scope: Mapping[str, str]  # which system, client and operation; never a secret
    updates: bool = False  # posting the same thing twice is harmless
    commits: bool = True  # False where nothing is ever committed, so neither state nor the ledger may advance
    # Tells apart systems of one scope, when a first run looks for an earlier ledger. None: it ends with the process.
    address: str | None = ""
    numbers: tuple[str, ...] = ()  # the names of the keys that the system gives a new document
    find_by: tuple[str, ...] = ()  # what identifies a document in the system; with it, `mark` and `find` work
    find_after: dt.timedelta = dt.timedelta(0)  # how long after its intent a request may still be running
    sends_changes: bool = False  # a loaded document that has changed is updated; with it, `is_updated` works


Hashes = dict[str, Any]
"""What a destination wants kept of a loaded document, to tell later which of its values have changed."""


@dataclass(frozen=True, slots=True)
class LoadedDocument:
    """What the ledger has of a document that is to be updated."""

    created: Mapping[str, str]
    hashes: Hashes


@dataclass(eq=False, slots=True)
class Document:
    """What one call posts: a record, or all records of a `group_by` group."""

    records: list[Record]
    key: tuple[str, ...] | None = None  # documents with the same key must be posted in order
    ticket: Any = None  # the journal's own
    loaded: LoadedDocument | None = None  # with `sends_changes`: it exists, and only what has changed is to be sent


@dataclass(frozen=True, slots=True)
class Notice:
    """A warning that the system gave about a document which it took. `cause` is `message` less its particulars."""

    message: str
    cause: str


@dataclass(frozen=True, slots=True)
class Outcome:
    """What is known to have become of a document.

    `withdrawn` takes an intent back: the document was certainly not applied, and may be posted again.
    `rehearsed` is a document that passed but was never meant to be committed.
    `adopted` is one that the system turned out to have as it is, so that nothing was sent.
    """

    document: Document
    status: Literal["loaded", "rejected", "withdrawn", "rehearsed", "adopted"]
    message: str = ""
    cause: str | None = None
    details: list[dict[str, Any]] = field(default_factory=list)
    created: Mapping[str, str] = field(default_factory=dict)
    warned: bool = False  # for a destination that does not tell its `warnings`
    code: RejectCode = "refused"
    warnings: Sequence[Notice] = ()


class Journal(Protocol):
    """Safe to call from several threads. If a call raises, the destination must commit nothing more."""

    def intend(self, documents: Sequence[Document], created: Sequence[Mapping[str, str]] = ()) -> None:
        """Return once the intent is durable. `created` holds each document's provisional keys, if known."""

    def settle(self, outcomes: Sequence[Outcome]) -> None: ...

    def check_brake(self) -> None:
        """Raise if no further document is to be begun."""


Mode = Literal["post", "dry_run", "simulate"]


class PostingDestination(Destination):
    """Posts documents under the ledger."""

    capabilities = DestinationCapabilities(delivery="posting")

    def terms(self) -> PostingTerms:
        raise NotImplementedError

    def content(self, records: list[Record]) -> Any:
        """The payload before any formatting, to tell whether a keyed document has changed. Never raises."""
        raise NotImplementedError

    def post(self, documents: Iterable[Document], journal: Journal, mode: Mode) -> None:
        """Settle every document or leave it in doubt, or raise. `documents` must be iterated on the calling thread."""
        raise NotImplementedError

    def read_back(self, sought: Iterable[Sought]) -> Iterator[Finding]:
        """With `reads_back`: a finding for each document, in their order. It reads in bulk, and changes nothing."""
        raise NotImplementedError

    def mark(self, records: list[Record]) -> Mark | None:
        """With `find_by`: what the document is found by. None if a value of that does not fit."""
        raise NotImplementedError

    def find(self, marks: Sequence[Mapping[str, str]]) -> list[list[dict[str, str]]]:
        """With `find_by`: for the values of each mark, the keys of the documents that have them."""
        raise NotImplementedError

    def hashes(self, records: list[Record]) -> Hashes | None:
        """Of a document that is being posted, if the destination can update one."""
        return None

    def is_updated(self, before: LoadedDocument, after: Hashes) -> bool:
        """With `sends_changes`: whether the system has what an update from `before` to `after` meant to send."""
        raise NotImplementedError
