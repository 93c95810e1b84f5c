"""Units of work on one session: calls, then one commit or rollback, with the journal told before and after."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from cartage_core.contracts.posting import Document, Journal, Mode, Outcome
from cartage_core.destinations.sap.description import Description
from cartage_core.destinations.sap.options import SapOptions
from cartage_core.destinations.sap.payload import Params
from cartage_core.destinations.sap.replies import Reply, error_row, read_reply
from cartage_core.destinations.sap.transports.session import COMMIT, ROLLBACK, CallFailed, Session
from cartage_core.errors import FatalRunError
from cartage_core.records import SOURCE

_REPLAYS = 3
_LONGEST_WAIT = 60
_IN_DOUBT = "Look in SAP for what 'cartage ledger list' shows in doubt, then settle it with 'cartage ledger resolve'."


@dataclass(slots=True)
class Call:
    """A document on its way. `reply` is the answer in the current attempt."""

    document: Document
    params: Params
    reply: Reply | None = None


def spoilt(calls: Sequence[Call], culprit: Document) -> list[Outcome]:
    """The good documents of a batch that a bad one takes down."""
    cause = "not committed, as another record of its batch failed"
    source = culprit.records[0].get(SOURCE)
    return [Outcome(call.document, "rejected", f"{cause} ({source})" if source else cause, cause) for call in calls]


class Poster:
    """Posts one unit after another. It connects when it first has to, and again after a session has ended."""

    def __init__(
        self,
        connect: Callable[[], Session],
        bapi: Description,
        options: SapOptions,
        journal: Journal,
        mode: Mode,
        stop: threading.Event,
    ) -> None:
        self._connect, self._bapi, self._options, self._journal, self._stop = connect, bapi, options, journal, stop
        self._simulates = mode == "simulate"
        self._commits = mode == "post" and options.commit != "none"
        self._intends_first = self._commits and not bapi.rolls_back
        self._function = (self._simulates and bapi.check_function) or bapi.function
        self._test_run = {bapi.test_run: "X"} if self._simulates and bapi.test_run else {}
        self._session: Session | None = None

    def post(self, calls: list[Call]) -> None:
        waits = replays = 0
        while calls and not self._stop.is_set():
            try:
                replies = self._call_all(calls)
            except CallFailed as failure:
                self._recover(calls, failure, replays)
                self._stop.wait(self._options.lock_wait * replays)
                replays += 1
                continue
            if not any(reply.errors for reply in replies):
                return self._finish(calls, replies)
            retry = waits < self._options.lock_retries
            locked = [retry and reply.is_locked(self._options.lock_messages) for reply in replies]
            calls = self._sort_out(calls, locked)
            if calls and any(locked):
                self._stop.wait(min(self._options.lock_wait * 2**waits, _LONGEST_WAIT))
                waits += 1
        return None

    def close(self) -> None:
        if self._session is not None:
            self._session.close()
            self._session = None

    def _open(self) -> Session:
        if self._session is None:
            self._session = self._connect()
            if self._commits and self._bapi.rolls_back and not self._session.isolated:
                # A killed run may have left calls in the shared transaction, and our first commit would post them.
                self._session.call(ROLLBACK, {})
        return self._session

    def _call_all(self, calls: list[Call]) -> list[Reply]:
        """Every call is made even after an error, so that one pass finds all bad records of a batch."""
        for call in calls:
            call.reply = None
        try:
            self._open()
        except CallFailed as failure:
            raise FatalRunError(failure.message, failure.hint) from failure
        if self._intends_first:
            self._journal.intend([call.document for call in calls])
        replies = []
        for call in calls:
            call.reply = self._call(self._open(), call.params)
            replies.append(call.reply)
        return replies

    def _call(self, session: Session, params: Params) -> Reply:
        bapi = self._bapi
        try:
            answer = session.call(self._function, params | self._test_run if self._test_run else params)
        except CallFailed as failure:
            if failure.how != "raised" and (failure.how != "dumped" or self._intends_first):
                raise
            self.close()
            return Reply(errors=[error_row(failure.message)])
        if bapi.messages and answer.keys().isdisjoint(bapi.messages):
            problem = f"the answer of {self._function} has no {bapi.messages[0]}, so errors would go unseen"
            raise CallFailed("failed", problem, "Correct 'messages' in its description.")
        reply = read_reply(answer, bapi.messages, () if self._simulates else bapi.created)
        if reply.created and not reply.errors and not any(key.strip("0") for key in reply.created.values()):
            problem = f"{bapi.function} reported no error, but returned no {bapi.created[0]}"
            if self._intends_first:
                raise CallFailed("failed", problem)
            reply.errors.append(error_row(problem))
        return reply

    def _recover(self, calls: list[Call], failure: CallFailed, replays: int) -> None:
        """Return only if the unit can be sent again from its start: its session is gone, and its work with it."""
        isolated = self._session is not None and self._session.isolated
        self.close()
        if self._intends_first:
            raise self._give_up(calls, failure)
        replayable = self._commits or self._simulates  # under 'commit: none', earlier units went down with it
        if failure.how != "lost" or not isolated or not replayable or replays == _REPLAYS:
            raise FatalRunError(failure.message, failure.hint or "Nothing is in doubt. Run again to go on.")

    def _give_up(self, calls: list[Call], failure: CallFailed) -> FatalRunError:
        """The BAPI may commit itself, so each call that may have succeeded stays in doubt."""
        unanswered = [call for call in calls if call.reply is None]
        unsent = unanswered if failure.how == "unsent" else unanswered[1:]
        known = [Outcome(call.document, "withdrawn") for call in unsent]
        known += [_rejection(call.document, call.reply) for call in calls if call.reply and call.reply.errors]
        self._journal.settle(known)
        return FatalRunError(failure.message, failure.hint if len(known) == len(calls) else _IN_DOUBT)

    def _sort_out(self, calls: list[Call], locked: list[bool]) -> list[Call]:
        """Settle what has failed for good, roll back, and return what is to be sent again."""
        outcomes, rest = [], []
        for call, waiting in zip(calls, locked, strict=True):
            if call.reply and call.reply.errors and not waiting:
                outcomes.append(_rejection(call.document, call.reply))
            else:
                rest.append(call)
        if outcomes and self._options.on_batch_error == "reject":
            outcomes, rest = outcomes + spoilt(rest, outcomes[0].document), []
        if self._intends_first:
            outcomes += [Outcome(call.document, "withdrawn") for call in rest]
        self._journal.settle(outcomes)
        if self._commits or self._simulates:
            self._roll_back()
        return rest

    def _roll_back(self) -> None:
        if (session := self._session) is None:
            return
        try:
            session.call(ROLLBACK, {})
        except CallFailed as failure:
            self.close()
            if failure.how != "lost" or not session.isolated:
                raise FatalRunError(failure.message, failure.hint) from failure

    def _finish(self, calls: list[Call], replies: list[Reply]) -> None:
        documents = [call.document for call in calls]
        if not self._commits:
            pairs = zip(documents, replies, strict=True)
            self._journal.settle([Outcome(document, "rehearsed", warned=reply.warned) for document, reply in pairs])
            return self._roll_back() if self._simulates else None
        if not self._intends_first:
            self._journal.intend(documents, [reply.created for reply in replies])
        commit = self._commit(documents, replies)
        if commit.errors:
            self._journal.settle([_rejection(document, commit, "the commit failed: ") for document in documents])
            return self._roll_back()
        return self._journal.settle(
            [
                Outcome(document, "loaded", created=reply.created, warned=reply.warned or commit.warned)
                for document, reply in zip(documents, replies, strict=True)
            ]
        )

    def _commit(self, documents: list[Document], replies: list[Reply]) -> Reply:
        assert self._session is not None, "a commit belongs to the session that made the calls"
        try:
            return read_reply(self._session.call(COMMIT, {"WAIT": "X"}), ["RETURN"])
        except CallFailed as failure:
            if failure.how == "unsent" and not self._intends_first:
                self._journal.settle([Outcome(document, "withdrawn") for document in documents])
                raise FatalRunError(failure.message, failure.hint) from failure
            keys = "".join(f" ({name} {key})" for name, key in replies[0].created.items()) if len(replies) == 1 else ""
            raise FatalRunError(f"a commit was not confirmed{keys}: {failure.message}", _IN_DOUBT) from failure


def _rejection(document: Document, reply: Reply, prefix: str = "") -> Outcome:
    return Outcome(document, "rejected", prefix + reply.text, prefix + reply.cause, reply.messages)
