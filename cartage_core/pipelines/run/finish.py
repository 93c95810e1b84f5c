"""The end of a run: which rejects are open, the checkpoint, and the run's line in the history."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from cartage_core.config.secrets.masking import Masker
from cartage_core.dlt_support.workdir import keeps_source_state, pack_dlt_state
from cartage_core.errors import CartageError, DecisionNeeded, FatalRunError
from cartage_core.ledger.open_rejects import OpenReject, still_open, write_open_rejects
from cartage_core.pipelines.delivery.base import Delivery
from cartage_core.pipelines.run.start import Run
from cartage_core.state.checkpoint import OWN_KEYS, save_checkpoint
from cartage_core.state.history import record_run


def save_state(run: Run) -> None:
    """After the destination has taken everything. State advances unless rows are left over."""
    result = run.counts.result
    run.counts.balance()
    if not run.is_real:
        return
    if result.not_sent:
        run.parts.context.caution(f"the destination did not account for {result.not_sent:,} records")
    is_clean = not result.rejected and not result.in_doubt
    advances = not run.parts.context.retry and (is_clean or run.options.advance_state)
    _save_rejects(run, passed=advances)  # first: behind the checkpoint, no run would find them again
    if advances:
        _advance(run)


@contextmanager
def recorded(run: Run, delivery: Delivery, masker: Masker) -> Iterator[None]:
    """Enter the run in the history, and bring its counts to a close however it ends."""
    result = run.counts.result
    _record(run, ended=False)
    try:
        yield
    except BaseException as error:
        failure = _as_failure(error, run, masker)
        result.fatal, result.fatal_code = (failure.message, failure.code) if failure else ("interrupted", "interrupted")
        with suppress(Exception):  # the first error is the one to report
            delivery.abandon()
        with suppress(Exception):
            _close(run)
        if failure is None:
            raise
        raise failure from None
    _close(run)


def _as_failure(error: BaseException, run: Run, masker: Masker) -> CartageError | None:
    """The error as a person may see it. None for one that belongs to the host, such as Dagster's cancelling."""
    if isinstance(error, SystemExit):
        error = DecisionNeeded("a step or source called sys.exit", "Raise an exception there instead.")
    elif isinstance(error, KeyboardInterrupt):
        error = DecisionNeeded("the run was interrupted", "Run it again to go on.", code="interrupted")
    if not isinstance(error, Exception):
        return None
    failure = masker.mask_error(error)
    if isinstance(failure, FatalRunError):
        if failure.retryable and run.counts.result.ok and run.parts.destination.capabilities.delivery == "dlt_load":
            # dlt has taken these rows, and nothing would keep a scheduler's retry from appending them again.
            trace = failure.trace
            failure = DecisionNeeded(failure.message, failure.hint, location=failure.location, code=failure.code)
            failure.trace = trace
        failure.result = run.counts.result
    return failure


def _advance(run: Run) -> None:
    """The checkpoint goes first: a run that dies in between leaves entries that are not needed, never the reverse."""
    result, ledger, state = run.counts.result, run.ledger, run.state
    run.check_lock()
    if state.dlt_dir:
        pack_dlt_state(ledger.folder, state.dlt_dir)
    last_run = {"errors": result.rejected, "ok": result.ok, "read": result.read, "run_id": result.run_id}
    own = {"last_run": last_run} | ({"has_ledger": True} if ledger.exists else {})
    save_checkpoint(ledger.folder, state.data | own)
    result.state_advanced = True
    if ledger.exists:
        run.loads.end(state.data.get("files", {}))


def _close(run: Run) -> None:
    result, folder = run.counts.result, run.ledger.folder
    run.counts.balance()
    result.seconds = round(time.monotonic() - run.started, 3)
    result.unresolved = run.ledger.count("in_doubt")
    for line in run.parts.chain.summary():
        run.parts.context.note(line)
    run.check_lock()
    if result.rejects_path and run.options.rejects_in_store and not folder.store.capabilities.local:
        path = Path(result.rejects_path)
        with path.open("rb") as file:
            folder.store.put(folder.key(f"rejects/{path.name}"), file)
        result.rejects_path = folder.url(f"rejects/{path.name}")
    if run.is_real and result.fatal and run.has_begun:
        _save_rejects(run, passed=False)
    _record(run, ended=True)


def _record(run: Run, ended: bool) -> None:
    if run.is_real:
        record_run(run.ledger.folder, run.counts.result, run.kind, ended=ended)


def _save_rejects(run: Run, *, passed: bool) -> None:
    """The run's own, and the earlier ones that stay. `passed` says that state is about to advance beyond them."""
    run.check_lock()
    earlier = _EarlierRejects(run)

    def merged() -> Iterator[OpenReject]:
        ids = set()
        for reject in run.counts.open_rejects():
            if reject.id not in ids:
                ids.add(reject.id)
                yield reject
        for reject in still_open(run.ledger, in_doubt_too=True):
            if reject.id not in ids and earlier.stays(reject):
                yield reject

    write_open_rejects(run.ledger.folder, (replace(one, passed=True) if passed else one for one in merged()))


class _EarlierRejects:
    def __init__(self, run: Run) -> None:
        self._run, self._context = run, run.parts.context
        self._read_again = run.loads.read_and_their_loads - run.loads.replaced
        self._in_doubt = {entry["reject"] for entry in run.ledger.retried_rows() if entry["state"] == "in_doubt"}

    def stays(self, reject: OpenReject) -> bool:
        counts = self._run.counts
        if counts.result.fatal or reject.id in self._in_doubt:  # a failed run may not have got as far as its row
            return True
        if self._context.retry:
            return reject.id not in counts.retried
        if reject.file:
            return reject.file not in self._read_again and not self._was_read_elsewhere(reject)
        return reject.passed and self._source_resumes and not self._run.options.full_refresh

    @cached_property
    def _source_resumes(self) -> bool:
        """A cursor may also be declared in the source's own code."""
        state = self._run.state
        in_dlt = state.dlt_dir is not None and keeps_source_state(state.dlt_dir, self._context.run_name)
        return self._context.incremental or in_dlt or bool(state.data.keys() - OWN_KEYS)

    @cached_property
    def _files(self) -> set[str]:
        return {name for name, _ in self._run.parts.source.plan_files({})}

    def _was_read_elsewhere(self, reject: OpenReject) -> bool:
        """Its file is gone, and this run has loaded or rejected the same row from another."""
        if reject.file in self._files:
            return False
        return self._run.counts.has_rejected(reject.row) or bool(self._run.ledger.posted_since(reject.row, reject.run))
