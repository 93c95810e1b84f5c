"""Documents, turned into calls and cut into the bundles that a session sends."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from cartage_core.contracts.posting import Document, Journal, Outcome
from cartage_core.records import Record, in_chunks


class Unfit(Exception):
    """A document that cannot be sent as it is. `cause` leaves out what is particular to it."""

    def __init__(self, message: str, cause: str) -> None:
        super().__init__(message)
        self.cause = cause


class Call(NamedTuple):
    """A document, and the payload that posts it."""

    document: Document
    payload: Any


@dataclass(slots=True)
class Bundle:
    """Calls that one session sends together. `rejected` are never sent, and come along to keep their turn."""

    calls: list[Call]
    rejected: list[Outcome]

    def __len__(self) -> int:
        return len(self.calls) + len(self.rejected)


def bundles(documents: Iterable[Document], size: int, build: Callable[[list[Record]], Any]) -> Iterator[Bundle]:
    """Bundles of `size` documents. `build` makes a document's payload from its records, or raises Unfit."""
    for chunk in in_chunks(documents, size):
        bundle = Bundle([], [])
        for document in chunk:
            try:
                bundle.calls.append(Call(document, build(document.records)))
            except Unfit as problem:
                bundle.rejected.append(Outcome(document, "rejected", str(problem), problem.cause, code="unfit"))
        yield bundle


def rehearse(built: Iterable[Bundle], journal: Journal) -> None:
    """A dry run: every document whose payload could be built passes, and nothing is sent."""
    for bundle in built:
        journal.settle(bundle.rejected + [Outcome(call.document, "rehearsed") for call in bundle.calls])
