"""The end of a run: which rejects are open, the checkpoint, and the run's line in the history."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from cartage_core.config.secrets.masking import Masker
from cartage_core.dlt_support.workdir import pack_dlt_state
from cartage_core.errors import CartageError, DecisionNeeded, FatalRunError
from cartage_core.ledger.account import Documents, count_documents
from cartage_core.ledger.unloaded import UnloadedRow
from cartage_core.pipelines.corrections import files_by_hash
from cartage_core.pipelines.delivery.base import Delivery
from cartage_core.pipelines.run.recovery import put_in_place
from cartage_core.pipelines.run.start import Run
from cartage_core.pipelines.standing import account_of
from cartage_core.state.checkpoint import save_checkpoint
from cartage_core.state.history import record_run
from cartage_core.state.pending import PendingLoad, discard_pending, pending_folder, write_pending


def save_state(run: Run) -> None:
    """After the destination has taken everything. State advances unless rows are left over."""
    result = run.counts.result
    run.counts.balance()
    if not run.is_real:
        return
    if run.pending:
        _save_pending_load(run, run.pending)
        return
    if result.not_sent and run.options.limit is None:
        run.parts.context.caution(f"the destination did not account for {result.not_sent:,} records")
    advances = _advances(run)
    _save_account(run, advances=advances)  # first: behind the checkpoint, no run would find them again
    if advances:
        _advance(run)


def _advances(run: Run) -> bool:
    result, parts = run.counts.result, run.parts
    if parts.context.retry or run.options.limit is not None:
        return False
    if not run.options.advance_state:
        return not result.rejected and not result.in_doubt
    if result.waiting and run.resumes and not (parts.knows_loaded_rows and parts.source.capabilities.rereads):
        parts.context.caution("state was not advanced: no later run would come by the rows that wait for their parent")
        return False
    return True


def save_as_pending(run: Run, load_id: str, tables: Sequence[str], count_as_loaded: Callable[[], None]) -> None:
    """Before dlt appends: store all that the run would save after that, where it does not count yet."""
    result, folder = run.counts.result, run.ledger.folder
    pending = pending_folder(folder)
    run.check_lock()
    discard_pending(folder)
    try:
        with run.ledger.diverted(pending):
            count_as_loaded()
            save_state(run)
        if run.state.dlt_dir and not result.state_advanced:  # whoever finishes the load needs its schema
            pack_dlt_state(pending, run.state.dlt_dir)
        counts = {name: value for name, value in vars(result).items() if isinstance(value, int | str)}
        load = PendingLoad(
            load_id=load_id,
            scope_hash=run.ledger.facts["scope_hash"],
            rows=result.ok,
            tables=list(tables),
            kind=run.kind,
            counts=counts | {"provenance": result.provenance},
            replaces=run.options.replace,
            is_snapshot=result.state_advanced and not run.resumes,
        )
    finally:
        result.sent, result.ok, result.state_advanced = 0, 0, False
    write_pending(folder, load)
    run.pending = load


def _save_pending_load(run: Run, load: PendingLoad) -> None:
    folder, advances = run.ledger.folder, load.counts["state_advanced"]
    if advances and run.state.dlt_dir:  # as the load and the hooks have left it
        pack_dlt_state(pending_folder(folder), run.state.dlt_dir)
    put_in_place(folder, run.check_lock)
    run.counts.result.state_advanced = advances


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


def documents_of(run: Run) -> Documents:
    """The documents of the load once the run has ended. After a rehearsal, as a real run would have left them."""
    result = run.counts.result
    documents = count_documents(run.ledger, run.unloaded, rehearsal=None if run.is_real else result.run_id)
    if run.is_real or (run.parts.terms and not run.is_first_rehearsal):
        return documents
    # Only a later rehearsal of a posting enters the documents that passed in the account.
    read = result.documents["read"] if result.documents else result.read + result.added - result.filtered
    return replace(documents, total=max(read, documents.open))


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
    state.data.pop("corrected_by", None)
    if state.data.get("files") and run.parts.corrections:
        state.data["corrected_by"] = files_by_hash(run.parts.corrections)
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
    if run.is_real and result.fatal and run.has_begun and not run.pending:
        _save_account(run, advances=False)
    if run.is_real and (run.has_begun or not result.fatal):
        checkpoint = run.state.data if result.state_advanced else run.start_state
        is_cut_short = bool(result.fatal) if not run.parts.context.retry else None
        result.account = account_of(run.ledger, run.unloaded, run.parts.source, checkpoint, is_cut_short).to_dict()
    _record(run, ended=True)


def _record(run: Run, ended: bool) -> None:
    if run.is_real:
        record_run(run.ledger.folder, run.counts.result, run.kind, ended=ended)


def _save_account(run: Run, *, advances: bool) -> None:
    """The rows that are not loaded, and the counts of the others."""
    run.check_lock()
    result, unloaded = run.counts.result, run.unloaded
    unloaded.take_evidence()
    if run.parts.terms is None:  # no entry closes these
        for row_id in run.counts.retried:
            unloaded.drop(row_id)
        run.units.count_not_sent(result.not_sent)
    run.units.store()
    if advances:
        run.units.end_loads(run.state.data.get("files", {}), resumes=run.resumes)
        unloaded.change(_as_passed)
        kept = {None, *run.state.data.get("files", {})}  # without a key, the load of any other file is over
        unloaded.fixes = {row_id: fix for row_id, fix in unloaded.fixes.items() if fix.get("file") in kept}
    unloaded.save()


def _as_passed(row: UnloadedRow) -> UnloadedRow:
    return replace(row, passed=True)
