"""A document on its way to SAP, and the ways in which it is rejected."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from cartage_core.contracts.posting import Document, Outcome
from cartage_core.destinations.sap.payload import Params, Payloads
from cartage_core.records import SOURCE
from cartage_core.sap.replies import Reply


@dataclass(slots=True)
class Call:
    """`reply` is the answer in the current attempt."""

    document: Document
    params: Params
    reply: Reply | None = None


@dataclass(slots=True)
class Unit:
    """Calls that are committed together. `unfit` were rejected beforehand, and come along to keep their turn."""

    calls: list[Call]
    unfit: list[Outcome]

    def __len__(self) -> int:
        return len(self.calls) + len(self.unfit)


def refused(call: Call, reply: Reply, payloads: Payloads) -> Outcome:
    """In a document of several rows, the message also says which one SAP meant, if SAP said."""
    records, error = call.document.records, reply.errors[0]
    source = payloads.source_of(records, error.get("PARAMETER"), error.get("ROW")) if len(records) > 1 else None
    message = f"{reply.text} (at {source})" if source else reply.text
    return Outcome(call.document, "rejected", message, reply.cause, reply.messages)


def not_committed(calls: Sequence[Call], commit: Reply) -> list[Outcome]:
    message, cause = f"the commit failed: {commit.text}", f"the commit failed: {commit.cause}"
    return [Outcome(call.document, "rejected", message, cause, commit.messages) for call in calls]


def spoilt(calls: Sequence[Call], culprit: Document) -> list[Outcome]:
    """The good documents of a batch that a bad one takes down."""
    cause = "not committed, as another record of its batch failed"
    source = culprit.records[0].get(SOURCE)
    return [Outcome(call.document, "rejected", f"{cause} ({source})" if source else cause, cause) for call in calls]


def withdrawn(calls: Sequence[Call]) -> list[Outcome]:
    return [Outcome(call.document, "withdrawn") for call in calls]
