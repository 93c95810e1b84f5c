"""Posting on one session: a request for each bundle, with the journal told before and after."""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import quote

import orjson

from cartage_core.contracts.calls import CallFailed
from cartage_core.contracts.posting import Document, Journal, Notice, Outcome
from cartage_core.destinations.odata.changes import writes_for
from cartage_core.destinations.odata.mapping import CompiledMapping
from cartage_core.destinations.odata.options import ODataOptions
from cartage_core.destinations.odata.payload import Row
from cartage_core.destinations.odata.search import Search
from cartage_core.destinations.odata.targets import source_of
from cartage_core.destinations.posting.sessions import BackOff, Call, Unfit
from cartage_core.odata.batch import Write, as_batch, read_batch
from cartage_core.odata.queries import key_of
from cartage_core.odata.replies import Entity, Reply, cause_of
from cartage_core.odata.service import Service
from cartage_core.odata.session import LONGEST_RETRY_AFTER, Session
from cartage_core.records import SOURCE

_DOUBTS_IN_A_ROW = 3
"""One request in doubt may be one document's fault. This many mean that the system is unwell."""


@dataclass
class Doubts:
    """The requests of a run that were not confirmed."""

    caution: Callable[[str], None]
    settle_themselves: bool
    in_a_row: int = 0

    def note(self, reasons: list[str], *, is_whole: bool) -> None:
        """After each request. It `is_whole` if none of its documents has an outcome."""
        for reason in reasons:
            self.caution(f"a request was not confirmed: {reason}")
        self.in_a_row = self.in_a_row + 1 if is_whole else 0
        if is_whole and self.in_a_row >= _DOUBTS_IN_A_ROW:
            hint = "Look in the system for what 'cartage ledger list' shows, then use 'cartage ledger resolve'."
            if self.settle_themselves:
                hint = "Run again once the system is well. 'find_by' settles what is in doubt."
            raise CallFailed(f"{_DOUBTS_IN_A_ROW} requests in a row were not confirmed: {reasons[0]}", hint)


@dataclass(frozen=True)
class PostingSetup:
    """What all sessions of a run share."""

    service: Service
    mapping: CompiledMapping
    options: ODataOptions
    journal: Journal
    doubts: Doubts


class _ChangeSet(NamedTuple):
    """The requests that post one document, all or none."""

    document: Document
    row: Row
    writes: list[Write]


class _InDoubt(Exception):
    """An answer that does not say what became of a request."""


class ODataPoster:
    """The poster of one session. A request is its own commit, so the intent comes before it."""

    def __init__(self, setup: PostingSetup, stop: threading.Event) -> None:
        self._setup, self._stop, self._journal, self._mapping = setup, stop, setup.journal, setup.mapping
        self._session: Session = setup.service.session()

    def post(self, calls: list[Call]) -> None:
        options = self._setup.options
        waits, waiting = BackOff(options.lock_wait, options.lock_retries, self._stop), self._change_sets(calls)
        while waiting and not self._stop.is_set():
            self._session.open()
            self._journal.intend([one.document for one in waiting])
            try:
                answers = self._send(waiting)
            except _InDoubt as doubt:
                self._setup.doubts.note([str(doubt)], is_whole=True)
                return
            waiting = self._settle(waiting, answers, waits)

    def close(self) -> None:
        self._session.close()

    def _change_sets(self, calls: list[Call]) -> list[_ChangeSet]:
        """An update reads its document first, for the ETags and for the keys of its rows."""
        search, path = Search(self._mapping, self._session), quote(self._mapping.entity_set.name)
        found = search.find(
            [search.key(call.document.loaded.created) if call.document.loaded else {} for call in calls]
        )
        change_sets = []
        for (document, row), entities in zip(calls, found, strict=True):
            try:
                if document.loaded is None:
                    writes = [Write("POST", path, orjson.dumps(row.to_json(self._mapping.version)))]
                else:
                    writes = writes_for(self._mapping, document.loaded.hashes, row, _the_one(entities))
            except Unfit as problem:
                self._journal.settle([Outcome(document, "rejected", str(problem), problem.cause, code="not_updatable")])
                continue
            if writes:
                change_sets.append(_ChangeSet(document, row, writes))
            else:  # only a spelling has changed
                self._journal.settle([Outcome(document, "adopted")])
        return change_sets

    def _send(self, change_sets: list[_ChangeSet]) -> list[list[Reply]]:
        """The replies of each change set. Those after the last that is answered have certainly not run."""
        writes = [one.writes for one in change_sets]
        is_single = len(writes) == len(writes[0]) == 1
        try:
            reply = self._session.send(writes[0][0] if is_single else as_batch(writes))
        except CallFailed as failure:
            if failure.how != "unsent":
                raise _InDoubt(failure.message) from None
            self._journal.settle([Outcome(one.document, "withdrawn") for one in change_sets])
            raise
        if is_single or not reply.ok:
            return [[reply]] * len(writes)
        try:
            answers = read_batch(reply)
        except ValueError as error:
            raise _InDoubt(f"the answer to a $batch cannot be read, as {error}") from None
        # A V4 service may stop at the first error, whatever it was asked.
        has_stopped = self._mapping.version == 4 and answers and not all(one.ok for one in answers[-1])
        if len(answers) > len(writes) or (len(answers) < len(writes) and not has_stopped):
            raise _InDoubt(f"a $batch of {len(writes)} documents got {len(answers)} answers")
        return answers

    def _settle(self, sent: list[_ChangeSet], answers: list[list[Reply]], waits: BackOff) -> list[_ChangeSet]:
        """Returns what is to be sent again, after the wait that the system has asked for."""
        outcomes, doubts, busy, again = [], [], [], []
        for change_set, replies in zip(sent, answers, strict=False):
            failed = next((reply for reply in replies if not reply.ok), None)
            is_partly_done = failed is not None and any(reply.ok for reply in replies)
            if failed and not is_partly_done and failed.is_busy and (waits.may_retry or failed.status != 423):
                busy.append(failed)
                again.append(change_set)
            elif failed and not is_partly_done and 400 <= failed.status < 500:
                outcomes.append(_refused(change_set, failed))
            elif failed:
                doubts.append(f"the system answered {failed.summary}")
            elif loaded := self._loaded(change_set, replies):
                outcomes.append(loaded)
            else:
                doubts.append("the system answered with something other than the entity, such as a logon page")
        again += sent[len(answers) :]
        self._journal.settle(outcomes + [Outcome(one.document, "withdrawn") for one in again])
        self._setup.doubts.note(doubts, is_whole=len(doubts) == len(sent))
        if busy:
            seconds = max(reply.retry_after for reply in busy)
            if not waits.may_retry or seconds > LONGEST_RETRY_AFTER:
                hint = "Run again later, or with fewer 'sessions' or more 'lock_retries'."
                raise CallFailed(f"the system stays busy: {busy[0].summary}", hint, how="unsent")
            waits.wait(at_least=seconds)
        return again

    def _loaded(self, change_set: _ChangeSet, replies: list[Reply]) -> Outcome | None:
        """A create must answer with the entity, and an update with that or with 204."""
        document, warnings = change_set.document, [one for reply in replies for one in reply.warnings]
        keys = [self._key_in(reply) for reply in replies]
        if len(replies) != len(change_set.writes):
            return None
        if document.loaded:
            is_confirmed = all(reply.status == 204 or reply.json for reply in replies)
            created = document.loaded.created
        else:
            is_confirmed, created = any(keys[0].values()), keys[0]
        notices = [Notice(one["message"], cause_of(one)) for one in warnings]
        return Outcome(document, "loaded", created=created, warnings=notices) if is_confirmed else None

    def _key_in(self, reply: Reply) -> dict[str, str]:
        kind, entity = self._mapping.shape.type, reply.content
        return key_of(kind, entity) if isinstance(entity, dict) and entity.keys() >= set(kind.keys) else {}


def _the_one(entities: list[Entity]) -> Entity:
    if len(entities) != 1:
        problem = "it has changed, and the system has no document with the key that the ledger has for it"
        raise Unfit(problem, problem)
    return entities[0]


def _refused(change_set: _ChangeSet, reply: Reply) -> Outcome:
    details = [dict(message) for message in reply.errors]
    for detail in details:
        if source := source_of(change_set.row, detail):
            detail[SOURCE] = source
    message, cause = (details[0]["message"], cause_of(details[0])) if details else (reply.summary, reply.summary)
    if reply.status == 412:
        message = cause = "the document was changed in the system while it was being updated (412)"
    has_rows = len({row.source() for row in change_set.row.walk()}) > 1
    if has_rows and details and SOURCE in details[0]:
        message = f"{message} (at {details[0][SOURCE]})"
    return Outcome(change_set.document, "rejected", message, cause, [*details], code="refused")
