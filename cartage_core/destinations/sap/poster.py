"""Posting on one SAP session: calls, then one commit or rollback, with the journal told before and after."""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from cartage_core.contracts.calls import CallFailed
from cartage_core.contracts.posting import Document, Journal, Mode, Outcome
from cartage_core.destinations.posting.sessions import BackOff, Call
from cartage_core.destinations.sap.options import SapOptions
from cartage_core.destinations.sap.payload import Params, PayloadBuilder
from cartage_core.records import SOURCE
from cartage_core.sap.description import Description
from cartage_core.sap.replies import Message, Reply, error_reply, read_reply
from cartage_core.sap.transports.session import COMMIT, ROLLBACK, SapSession

_REPLAYS = 3
_IN_DOUBT = "Look in SAP for what 'cartage ledger list' shows in doubt, then settle it with 'cartage ledger resolve'."


@dataclass(frozen=True)
class PostingSetup:
    """What all sessions of a run share."""

    connect: Callable[[], SapSession]
    bapi: Description
    options: SapOptions
    payloads: PayloadBuilder
    mode: Mode
    journal: Journal


class BapiPoster:
    """The poster of one SAP session. It makes each bundle one unit of work, and connects anew after a session ends."""

    def __init__(self, setup: PostingSetup, stop: threading.Event) -> None:
        self._setup, self._stop = setup, stop
        self._bapi, self._options, self._journal = setup.bapi, setup.options, setup.journal
        self._simulates = setup.mode == "simulate"
        self._commits = setup.mode == "post" and setup.options.commit != "none"
        self._intends_first = self._commits and not setup.bapi.rolls_back
        self._function = (self._simulates and setup.bapi.check_function) or setup.bapi.function
        self._test_run = {setup.bapi.test_run: "X"} if self._simulates and setup.bapi.test_run else {}
        self._session: SapSession | None = None

    def post(self, calls: list[Call]) -> None:
        locks = BackOff(self._options.lock_wait, self._options.lock_retries, self._stop)
        replays = BackOff(self._options.lock_wait, _REPLAYS, self._stop)
        while calls and not self._stop.is_set():
            self._open()
            if self._intends_first:
                self._journal.intend([call.document for call in calls])
            replies: list[Reply] = []
            try:
                for call in calls:  # all of them, even after an error, so that one pass finds every bad record
                    replies.append(self._call(call.payload))
            except CallFailed as failure:
                self._recover(calls, replies, failure, replays)
                continue
            if not any(reply.errors for reply in replies):
                self._finish(calls, replies)
                return
            calls = self._sort_out(calls, replies, locks)

    def close(self) -> None:
        if self._session is not None:
            self._session.close()
            self._session = None

    def _open(self) -> SapSession:
        if self._session is None:
            self._session = self._setup.connect()
            if self._commits and self._bapi.rolls_back and not self._session.isolated:
                # A killed run may have left calls in the shared transaction, and our first commit would post them.
                self._session.call(ROLLBACK, {})
        return self._session

    def _call(self, params: Params) -> Reply:
        bapi = self._bapi
        try:
            answer = self._open().call(self._function, params | self._test_run if self._test_run else params)
        except CallFailed as failure:
            if failure.how == "aborted" and not self._intends_first:
                self.close()
            elif failure.how != "refused":
                raise
            return error_reply(failure.message)
        if bapi.messages and answer.keys().isdisjoint(bapi.messages):
            problem = f"the answer of {self._function} has no {bapi.messages[0]}, so errors would go unseen"
            raise CallFailed(problem, "Correct 'messages' in its description.")
        reply = read_reply(answer, bapi.messages, () if self._simulates else bapi.created)
        if reply.untyped:
            problem = (
                f"{self._function} answered in {reply.untyped}, which has no field TYPE, so errors would go unseen"
            )
            raise CallFailed(problem, "Call it through a function of your own that returns BAPIRET2.")
        number = reply.created.get(bapi.created[0], "").strip("0") if reply.created else ""
        if number and reply.errors and self._intends_first and not bapi.updates:  # it may exist: never send it again
            problem = f"{bapi.function} returned {bapi.created[0]} {reply.created[bapi.created[0]]} and an error"
            raise CallFailed(f"{problem}: {reply.text}")
        if not number and not reply.errors and reply.created and bapi.created[0] in reply.created:
            problem = f"{bapi.function} reported no error, but returned no {bapi.created[0]}"
            if self._intends_first:
                raise CallFailed(problem)
            return error_reply(problem)
        return reply

    def _recover(self, calls: list[Call], replies: list[Reply], failure: CallFailed, replays: BackOff) -> None:
        """Return only if the calls can be sent again from the first: their session is gone, and its work with it."""
        isolated = self._session is not None and self._session.isolated
        self.close()
        if self._intends_first:
            raise self._give_up(calls, replies, failure) from failure
        if failure.how != "lost" or not isolated or not replays.may_retry:
            hint = failure.hint or "Run again to go on from here."
            raise CallFailed(failure.message, hint, how=failure.how, code=failure.code) from failure
        replays.wait()

    def _give_up(self, calls: list[Call], replies: list[Reply], failure: CallFailed) -> CallFailed:
        """The BAPI may commit itself, so each call that may have succeeded stays in doubt."""
        unanswered = calls[len(replies) :]
        known = _withdrawn(unanswered if failure.how == "unsent" else unanswered[1:])
        known += [self._refused(call, reply) for call, reply in zip(calls, replies, strict=False) if reply.errors]
        self._journal.settle(known)
        hints = [failure.hint, _IN_DOUBT if len(known) < len(calls) else None]
        return CallFailed(failure.message, "\n".join(filter(None, hints)) or None, how=failure.how, code=failure.code)

    def _sort_out(self, calls: list[Call], replies: list[Reply], locks: BackOff) -> list[Call]:
        """Settle what has failed for good, roll back, wait out a lock, and return what is to be sent again."""
        outcomes, rest, any_locked = [], [], False
        for call, reply in zip(calls, replies, strict=True):
            locked = locks.may_retry and reply.is_locked(self._options.lock_messages)
            any_locked = any_locked or locked
            if reply.errors and not locked:
                outcomes.append(self._refused(call, reply))
            else:
                rest.append(call)
        if outcomes and self._options.on_batch_error == "reject":
            outcomes, rest = outcomes + held_back(rest, outcomes[0].document), []
        self._journal.settle(outcomes + _withdrawn(rest) if self._intends_first else outcomes)
        self._roll_back()
        if rest and any_locked:
            locks.wait()
        return rest

    def _refused(self, call: Call, reply: Reply) -> Outcome:
        """In a document of several rows, each error gets the `_source` of the one that SAP meant, if SAP said."""
        records, payloads, message = call.document.records, self._setup.payloads, reply.text
        if len(records) > 1 or payloads.is_nested:
            sources = payloads.sources(records)
            for error in reply.errors:
                if source := self._row_meant(error, sources):
                    error[SOURCE] = source
            message += f" (at {reply.leading_error[SOURCE]})" if SOURCE in reply.leading_error else ""
        return Outcome(call.document, "rejected", message, reply.cause, reply.messages, code="refused")

    def _row_meant(self, error: Message, sources: dict[str, list[str | None]]) -> str | None:
        if (name := self._bapi.reported_parameter(str(error.get("PARAMETER") or "").strip())) is None:
            return None
        row = str(error.get("ROW")).strip() if self._bapi.parameters[name].kind == "table" else "1"
        return dict(enumerate(sources.get(name, ()), 1)).get(int(row)) if row.isdecimal() else None

    def _roll_back(self) -> None:
        if (session := self._session) is None or not (self._commits or self._simulates):
            return
        try:
            session.call(ROLLBACK, {})
        except CallFailed as failure:
            self.close()
            if failure.how != "lost" or not session.isolated:
                raise

    def _finish(self, calls: list[Call], replies: list[Reply]) -> None:
        commit = self._commit(calls, replies) if self._commits else Reply()
        status: Literal["loaded", "rehearsed"] = "loaded" if self._commits else "rehearsed"
        outcomes = [
            Outcome(call.document, status, created=reply.created, warnings=reply.warnings + commit.warnings)
            for call, reply in zip(calls, replies, strict=True)
        ]
        self._journal.settle(_not_committed(calls, commit) if commit.errors else outcomes)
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
                self._journal.settle(_withdrawn(calls))
                raise
            keys = "".join(f" ({name} {key})" for name, key in created[0].items()) if len(calls) == 1 else ""
            problem = f"a commit was not confirmed{keys}: {failure.message}"
            raise CallFailed(problem, _IN_DOUBT, how=failure.how) from failure


def held_back(calls: list[Call], culprit: Document) -> list[Outcome]:
    """The rejects of the good documents in a batch that a bad one takes down."""
    cause = "not committed, as another record of its batch failed"
    source = culprit.records[0].get(SOURCE)
    message = f"{cause} ({source})" if source else cause
    return [Outcome(call.document, "rejected", message, cause, code="held_back") for call in calls]


def _not_committed(calls: list[Call], commit: Reply) -> list[Outcome]:
    message, cause = f"the commit failed: {commit.text}", f"the commit failed: {commit.cause}"
    return [Outcome(call.document, "rejected", message, cause, commit.messages, code="not_committed") for call in calls]


def _withdrawn(calls: list[Call]) -> list[Outcome]:
    return [Outcome(call.document, "withdrawn") for call in calls]
