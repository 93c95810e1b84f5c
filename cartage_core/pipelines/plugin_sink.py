"""A plugin's record sink under the ledger (`ledger: true`)."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from cartage_core.contracts.adapters import RecordSink
from cartage_core.contracts.posting import Document, Journal, Mode, Outcome, PostingTerms
from cartage_core.errors import CartageError
from cartage_core.records import Record, without_source


class WritesAsPosts:
    """Nothing is known of what `write` does, so each call is taken to create, and to commit by itself."""

    def __init__(self, sink: RecordSink, scope: Mapping[str, str]) -> None:
        self._sink, self._scope = sink, scope

    def terms(self) -> PostingTerms:
        return PostingTerms(self._scope)

    def content(self, records: list[Record]) -> Any:
        return [without_source(record) for record in records]

    def post(self, documents: Iterable[Document], journal: Journal, mode: Mode) -> None:
        if mode == "simulate":
            raise CartageError("this destination has no test run", "Use --dry-run.")
        for document in documents:
            if mode == "dry_run":
                journal.settle([Outcome(document, "rehearsed")])
                continue
            journal.intend([document])
            answer = self._sink.write(document.records)
            if answer.ok == len(document.records) and not answer.errors:
                journal.settle([Outcome(document, "loaded", warned=answer.warnings > 0)])
            elif answer.errors and not answer.ok:
                first = answer.errors[0]
                journal.settle([Outcome(document, "rejected", first.message, first.cause, first.details)])
            # Any other answer leaves the document in doubt: part of it went through, or the sink did not say.
