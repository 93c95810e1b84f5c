"""Where a load stands: its account, set against what the source holds now."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from cartage_core.config.project.pipeline import Pipeline, Route
from cartage_core.contracts.sources import Source
from cartage_core.errors import CartageError
from cartage_core.ledger.account import Account, has_reached_its_end, take_account, take_up_version_1
from cartage_core.ledger.ledger import Ledger, open_ledger
from cartage_core.ledger.unloaded import UnloadedRows
from cartage_core.pipelines.assembly import build_source, run_context
from cartage_core.pipelines.environment import Environment
from cartage_core.results import RunResult
from cartage_core.state.checkpoint import load_checkpoint
from cartage_core.state.folder import StateFolder
from cartage_core.state.history import read_history
from cartage_core.state.pending import PendingLoad, pending_folder, read_pending
from cartage_core.state.reconciliation import read_reconciliation


@contextmanager
def open_account(
    environment: Environment, pipeline: Pipeline, route: Route
) -> Iterator[tuple[Account, Ledger, UnloadedRows]]:
    """From the state store, with no lock. The source is listed, and no row of it is read."""
    pipeline, folder, source = pipeline.of(route), environment.state_folder(route.run_name), None
    with suppress(CartageError):  # it needs the source's secrets, and whoever signs may not have them
        source = build_source(environment, pipeline, run_context(environment, pipeline, route, RunResult()))
    with open_ledger(folder) as ledger:
        unloaded = open_unloaded(ledger)
        account = account_of(ledger, unloaded, source, load_checkpoint(folder))
        if route.partition and not account.rows:
            account = replace(account, may_be_empty=has_reached_its_end(read_history(folder)))
        yield account, ledger, unloaded


def open_unloaded(ledger: Ledger) -> UnloadedRows:
    unloaded = UnloadedRows(ledger)
    take_up_version_1(ledger, unloaded, read_history(ledger.folder))
    return unloaded


def account_of(
    ledger: Ledger,
    unloaded: UnloadedRows,
    source: Source | None,
    checkpoint: dict[str, Any],
    is_cut_short: bool | None = None,
) -> Account:
    """Whether the last run `is_cut_short` comes from the history, unless that run itself says."""
    if load := read_pending(ledger.folder):
        return pending_account(ledger.folder, load, source)
    account, reconciliation = (
        _account(ledger, unloaded, source, checkpoint, is_cut_short),
        read_reconciliation(ledger.folder),
    )
    return replace(account, unreconciled=reconciliation.obstacles) if reconciliation else account


def pending_account(folder: StateFolder, load: PendingLoad, source: Source | None) -> Account:
    """As it will be if that load has arrived, but with its rows in doubt."""
    pending = pending_folder(folder)
    with open_ledger(pending) as ledger:
        checkpoint = load_checkpoint(pending) or load_checkpoint(folder)
        account = _account(ledger, open_unloaded(ledger), source, checkpoint, is_cut_short=False)
    rows = min(load.rows, account.loaded)  # a merge counts a row that comes twice once
    return replace(account, loaded=account.loaded - rows, in_doubt=account.in_doubt + rows)


def _account(
    ledger: Ledger, unloaded: UnloadedRows, source: Source | None, checkpoint: dict[str, Any], is_cut_short: bool | None
) -> Account:
    unread, marks = None, {name: counts.mark for name, counts in unloaded.units.items() if counts.mark}
    with suppress(CartageError, OSError):
        unread = source.unread(checkpoint, marks) if source else None
    if source and source.capabilities.rereads and not unloaded.version_1:
        is_cut_short = False  # its files tell
    elif is_cut_short is None:
        history = read_history(ledger.folder)
        is_cut_short = bool(history) and not has_reached_its_end(history)
    return take_account(ledger, unloaded, unread, is_cut_short=is_cut_short)
