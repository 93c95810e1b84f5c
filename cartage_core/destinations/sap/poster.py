"""Posting on one SAP session: calls, then one commit or rollback, with the journal told before and after."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from cartage_core.contracts.posting import Document, Journal, Mode, Outcome
from cartage_core.destinations.sap.options import SapOptions
from cartage_core.destinations.sap.payload import Params, PayloadBuilder
from cartage_core.errors import FatalRunError
from cartage_core.records import SOURCE
from cartage_core.sap.description import Description
from cartage_core.sap.replies import Reply, error_reply, read_reply
from cartage_core.sap.transports.session import COMMIT, ROLLBACK, CallFailed, SapSession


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


def refused(call: Call, reply: Reply, payloads: PayloadBuilder) -> Outcome:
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


_REPLAYS = 3
_LONGEST_WAIT = 60
_IN_DOUBT = "Look in SAP for what 'cartage ledger list' shows in doubt, then settle it with 'cartage ledger resolve'."


@dataclass(frozen=True)
class PostingSetup:
    """What all sessions of a run share. Once `stop` is set, no new attempt begins."""

    connect: Callable[[], SapSession]
    bapi: Description
    options: SapOptions
    payloads: PayloadBuilder
    mode: Mode
    stop: threading.Event = field(default_factory=threading.Event)


class BapiPoster:
    """Posts one unit after another. It connects when it first has to, and again after a session has ended."""

    def __init__(self, job: PostingSetup, journal: Journal) -> None:
        self._job, self._bapi, self._options, self._journal = job, job.bapi, job.options, journal
        self._simulates = job.mode == "simulate"
        self._commits = job.mode == "post" and job.options.commit != "none"
        self._intends_first = self._commits and not job.bapi.rolls_back
        self._function = (self._simulates and job.bapi.check_function) or job.bapi.function
        self._test_run = {job.bapi.test_run: "X"} if self._simulates and job.bapi.test_run else {}
        self._session: SapSession | None = None

    def post(self, unit: Unit) -> None:
        if unit.unfit:
            self._journal.settle(unit.unfit)
        calls, waits, replays = unit.calls, 0, 0
        while calls and not self._job.stop.is_set():
            try:
                replies = self._call_all(calls)
            except CallFailed as failure:
                self._recover(calls, failure, replays)
                self._pause(replays)
                replays += 1
                continue
            if not any(reply.errors for reply in replies):
                self._finish(calls, replies)
                return
            patient = waits < self._options.lock_retries
            locked = [patient and reply.is_locked(self._options.lock_messages) for reply in replies]
            calls = self._sort_out(calls, locked)
            if calls and any(locked):
                self._pause(waits)
                waits += 1

    def close(self) -> None:
        if self._session is not None:
            self._session.close()
            self._session = None

    def _pause(self, earlier: int) -> None:
        self._job.stop.wait(min(self._options.lock_wait * 2**earlier, _LONGEST_WAIT))

    def _open(self) -> SapSession:
        if self._session is None:
            self._session = self._job.connect()
            if self._commits and self._bapi.rolls_back and not self._session.isolated:
                # A killed run may have left calls in the shared transaction, and our first commit would post them.
                self._session.call(ROLLBACK, {})
        return self._session

    def _call_all(self, calls: list[Call]) -> list[Reply]:
        """Every call is made even after an error, so that one pass finds all bad records of a batch."""
        try:
            self._open()
        except CallFailed as failure:
            raise FatalRunError(failure.message, failure.hint) from failure
        if self._intends_first:
            self._journal.intend([call.document for call in calls])
        replies = []
        for call in calls:
            call.reply = self._call(call.params)
            replies.append(call.reply)
        return replies

    def _call(self, params: Params) -> Reply:
        bapi = self._bapi
        try:
            answer = self._open().call(self._function, params | self._test_run if self._test_run else params)
        except CallFailed as failure:
            if failure.how == "dumped" and not self._intends_first:
                self.close()
            elif failure.how != "raised":
                raise
            return error_reply(failure.message)
        if bapi.messages and answer.keys().isdisjoint(bapi.messages):
            problem = f"the answer of {self._function} has no {bapi.messages[0]}, so errors would go unseen"
            raise CallFailed("failed", problem, "Correct 'messages' in its description.")
        reply = read_reply(answer, bapi.messages, () if self._simulates else bapi.created)
        number = reply.created.get(bapi.created[0], "").strip("0") if reply.created else ""
        if number and reply.errors and self._intends_first and not bapi.updates:  # it may exist: never send it again
            problem = f"{bapi.function} returned {bapi.created[0]} {reply.created[bapi.created[0]]} and an error"
            raise CallFailed("failed", f"{problem}: {reply.text}")
        if not number and not reply.errors and reply.created and bapi.created[0] in reply.created:
            problem = f"{bapi.function} reported no error, but returned no {bapi.created[0]}"
            if self._intends_first:
                raise CallFailed("failed", problem)
            return error_reply(problem)
        return reply

    def _recover(self, calls: list[Call], failure: CallFailed, replays: int) -> None:
        """Return only if the unit can be sent again from its start: its session is gone, and its work with it."""
        isolated = self._session is not None and self._session.isolated
        self.close()
        if self._intends_first:
            raise self._give_up(calls, failure) from failure
        if failure.how != "lost" or not isolated or replays == _REPLAYS:
            raise FatalRunError(failure.message, failure.hint or "Run again to go on from here.") from failure

    def _give_up(self, calls: list[Call], failure: CallFailed) -> FatalRunError:
        """The BAPI may commit itself, so each call that may have succeeded stays in doubt."""
        unanswered = [call for call in calls if call.reply is None]
        known = withdrawn(unanswered if failure.how == "unsent" else unanswered[1:])
        known += [refused(call, call.reply, self._job.payloads) for call in calls if call.reply and call.reply.errors]
        self._journal.settle(known)
        hints = [failure.hint, _IN_DOUBT if len(known) < len(calls) else None]
        return FatalRunError(failure.message, "\n".join(filter(None, hints)) or None)

    def _sort_out(self, calls: list[Call], locked: list[bool]) -> list[Call]:
        """Settle what has failed for good, roll back, and return what is to be sent again."""
        outcomes, rest = [], []
        for call, waiting in zip(calls, locked, strict=True):
            if call.reply and call.reply.errors and not waiting:
                outcomes.append(refused(call, call.reply, self._job.payloads))
            else:
                rest.append(Call(call.document, call.params))
        if outcomes and self._options.on_batch_error == "reject":
            outcomes, rest = outcomes + spoilt(rest, outcomes[0].document), []
        self._journal.settle(outcomes + withdrawn(rest) if self._intends_first else outcomes)
        self._roll_back()
        return rest

    def _roll_back(self) -> None:
        if (session := self._session) is None or not (self._commits or self._simulates):
            return
        try:
            session.call(ROLLBACK, {})
        except CallFailed as failure:
            self.close()
            if failure.how != "lost" or not session.isolated:
                raise FatalRunError(failure.message, failure.hint) from failure

    def _finish(self, calls: list[Call], replies: list[Reply]) -> None:
        commit = self._commit(calls, replies) if self._commits else Reply()
        status: Literal["loaded", "rehearsed"] = "loaded" if self._commits else "rehearsed"
        outcomes = [
            Outcome(call.document, status, created=reply.created, warned=reply.warned or commit.warned)
            for call, reply in zip(calls, replies, strict=True)
        ]
        self._journal.settle(not_committed(calls, commit) if commit.errors else outcomes)
        if commit.errors or self._simulates:
            self._roll_back()

    def _commit(self, calls: list[Call], replies: list[Reply]) -> Reply:
        assert self._session is not None, "a commit belongs to the session that made the calls"
        created = [reply.created for reply in replies]
        if not self._intends_first or any(created):
            self._journal.intend([call.document for call in calls], created)
        try:
            return read_reply(self._session.call(COMMIT, {"WAIT": "X"}), ["RETURN"])
        except CallFailed as failure:
            if failure.how == "unsent" and not self._intends_first:
                self._journal.settle(withdrawn(calls))
                raise FatalRunError(failure.message, failure.hint) from failure
            keys = "".join(f" ({name} {key})" for name, key in created[0].items()) if len(calls) == 1 else ""
            raise FatalRunError(f"a commit was not confirmed{keys}: {failure.message}", _IN_DOUBT) from failure
