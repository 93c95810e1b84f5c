"""A dlt load that an earlier run left pending: ask what became of it, and bring the state into line with that."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from cartage_core.contracts.engines import LoadFate
from cartage_core.dlt_support.workdir import dlt_folder
from cartage_core.errors import DecisionNeeded
from cartage_core.ledger.log import LEDGER, replace_log
from cartage_core.ledger.unloaded import OPEN_REJECTS
from cartage_core.pipelines.assembly import Parts
from cartage_core.pipelines.run.options import RunOptions
from cartage_core.pipelines.standing import pending_account
from cartage_core.results import RunResult
from cartage_core.state.checkpoint import ARCHIVE, STATE
from cartage_core.state.folder import StateFolder
from cartage_core.state.history import record_run
from cartage_core.state.lock import LockCheck
from cartage_core.state.pending import PendingLoad, discard_pending, pending_folder, read_pending, write_pending


def recover(folder: StateFolder, check: LockCheck | None, parts: Parts, options: RunOptions, scope_hash: str) -> bool:
    """Returns whether finishing that load is all that this run may do. A rehearsal has no lock to `check`."""
    if (load := read_pending(folder)) is None:
        return False
    context, name = parts.context, f"the load of {load.rows:,} rows by run {load.counts['run_id']}"
    if check is None:
        context.caution(f"{name} has not been settled; this rehearsal takes it for not loaded")
        return False
    if load.scope_hash != scope_hash:  # asking here would say that it did not arrive
        reset = f"'cartage state reset {context.pipeline} --env {folder.env}'"
        hint = f"Put the destination's settings back for one run, or start afresh with {reset}."
        raise DecisionNeeded(f"{name} is not settled, and went to another destination", hint, code="load_in_doubt")
    if load.replaces and not load.is_loaded and options.replace:
        return False  # it stays pending until this run's load takes its place
    with dlt_folder(pending_folder(folder)) as workdir:
        fate = "loaded" if load.is_loaded else _fate(load, name, workdir, parts, options)
        check()
        if fate != "loaded":
            discard_pending(folder)
            what = "had arrived in part, and those rows were removed" if fate == "removed" else "did not arrive"
            context.note(f"{name} {what}")
            return False
        write_pending(folder, replace(load, is_loaded=True))
        is_all = load.is_snapshot and not _loads_anew(folder, load, name, parts, options)
        if is_all:  # any other run ends with the hooks anyway
            parts.engine.after_load(context, parts.destination, workdir)
    record_run(folder, RunResult(**load.counts), load.kind)
    put_in_place(folder, check)
    context.caution(f"{name} had arrived, and is now recorded" + ("; nothing more was loaded" if is_all else ""))
    return is_all


def put_in_place(folder: StateFolder, check: LockCheck) -> None:
    """Make the pending files the state. If that is cut short, the next run does it again."""
    pending, store = pending_folder(folder), folder.store
    check()
    if ledger := store.open(pending.key(LEDGER)):
        with ledger:
            replace_log(folder, check, ledger)
    advances = store.get(pending.key(STATE)) is not None
    for name in (OPEN_REJECTS, ARCHIVE, STATE) if advances else (OPEN_REJECTS,):
        if file := store.open(pending.key(name)):
            with file:
                store.put(folder.key(name), file)
    discard_pending(folder)


def _fate(load: PendingLoad, name: str, workdir: Path, parts: Parts, options: RunOptions) -> LoadFate:
    fate: LoadFate = "unknown"
    if parts.destination.capabilities.delivery == "dlt_load":
        fate = parts.engine.settle_load(parts.context, parts.destination, workdir, load.load_id, load.tables)
    if load.replaces and fate != "loaded":
        problem = f"{name} was to replace its tables and did not end, so they may be empty"
        raise DecisionNeeded(problem, "Run it again with --replace.", code="load_in_doubt")
    if fate != "unknown":
        return fate
    if options.same_load:
        return "loaded"
    if options.new_load or options.full_refresh:
        return "absent"
    raise DecisionNeeded(
        f"{name} did not end, and the destination cannot tell which of them it has (dlt's load {load.load_id})",
        f"Look at {', '.join(load.tables)}. If all the rows are there, run the pipeline with --same-load.\n"
        "If not, remove those that are, and run it with --new-load.",
        code="load_in_doubt",
    )


def _loads_anew(folder: StateFolder, load: PendingLoad, name: str, parts: Parts, options: RunOptions) -> bool:
    """Whether this run is to read the source again, now that its last snapshot is known to have arrived."""
    if options.full_refresh or options.new_load:
        return True
    if options.same_load or parts.context.retry:
        return False
    changed = pending_account(folder, load, parts.source).unread
    if changed == []:
        return False
    raise DecisionNeeded(
        f"{name} has arrived but was not finished, and {changed[0] if changed else 'the source'} may have changed",
        "Pass --same-load to finish that load and read nothing, or --new-load to append all the files' rows as well.",
        code="repeated_rows",
    )
