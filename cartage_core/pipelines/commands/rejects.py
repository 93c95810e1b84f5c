"""`cartage rejects`: hand the open rejects to a person, or close them."""

from __future__ import annotations

import json
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial
from operator import eq
from pathlib import Path

from cartage_core.config.project.pipeline import Pipeline, Route
from cartage_core.errors import CartageError, DecisionNeeded
from cartage_core.ledger.cells import to_cells
from cartage_core.ledger.ledger import locked_ledger, open_ledger
from cartage_core.ledger.unloaded import UnloadedRow, UnloadedRows
from cartage_core.pipelines.assembly import new_run_id
from cartage_core.pipelines.corrections import RowHashes, cells_so_far, correction_of, read_corrections, with_fix
from cartage_core.pipelines.environment import Environment
from cartage_core.pipelines.sheets import DESTINATION, ID, OWN_COLUMNS, REASON, SOURCE, Fix, write_sheet, write_workbook
from cartage_core.pipelines.standing import open_unloaded
from cartage_core.records import line_of
from cartage_core.state.folder import StateFolder
from cartage_core.state.history import record_action
from cartage_core.state.pending import read_pending

_OfTable = tuple[str | None, dict[str, str]]


def export_rejects(
    environment: Environment, pipeline: Pipeline, routes: list[Route], path: Path, run: str | None
) -> int:
    """The open rejects, or those that `run` wrote. Returns how many.

    Each has the correction that it has already: the new sheet will overrule that, so a person must go on from there.
    """
    corrections = {route.run_name: read_corrections(environment, pipeline, route) for route in routes}
    several = len(pipeline.routes) > 1 or any(route.place for route in routes)
    files = {route.run_name: _rejects_file(environment, route, run) for route in routes} if run else {}
    if run and not any(files.values()):
        raise CartageError(f"this machine has no rejects of run '{run}'", "Run ids are the names in .cartage/rejects.")

    def rows(wanted: Callable[[str | None], bool] = lambda table: True) -> Iterator[dict[str, str]]:
        for route in routes:
            named = {DESTINATION: route.label} if several else {}
            known = corrections[route.run_name]
            found = _of_run(files[route.run_name], known) if run else _open(environment, route, known)
            yield from (row | named for table, row in found if wanted(table))

    last = OWN_COLUMNS if several else OWN_COLUMNS[:-1]
    children = list(dict.fromkeys(child for table in pipeline.expanded for child in table.source.children))
    if not children or path.suffix.lower() != ".xlsx":
        return write_sheet(path, rows, last)
    sheets = {_root_sheet(pipeline, children): partial(rows, lambda table: table not in children)}
    return write_workbook(path, sheets | {name: partial(rows, partial(eq, name)) for name in children}, last)


def _root_sheet(pipeline: Pipeline, children: list[str]) -> str:
    name, taken = pipeline.name[:31], {child.casefold() for child in children}
    return "(source)" if name.casefold() in taken else name


def has_open_rejects(environment: Environment, route: Route) -> bool:
    with open_ledger(environment.state_folder(route.run_name)) as ledger:
        return any(True for _ in UnloadedRows(ledger).open_rejects())


def _open(environment: Environment, route: Route, corrections: Mapping[str, Fix]) -> Iterator[_OfTable]:
    hashes = RowHashes()
    with open_ledger(environment.state_folder(route.run_name)) as ledger:
        unloaded = UnloadedRows(ledger)
        for reject in unloaded.open_rejects():
            own = {ID: reject.id, REASON: reject.message, SOURCE: reject.source or ""}
            own |= hashes.cell(reject.id, reject.source, reject.row)
            yield reject.table, cells_so_far(reject, corrections, unloaded.fixes) | own


def _rejects_file(environment: Environment, route: Route, run: str) -> Path | None:
    files = sorted(environment.rejects_folder(route.run_name).glob("*.jsonl"))
    return next((file for file in reversed(files) if run in ("last", file.stem)), None)


def _of_run(file: Path | None, corrections: Mapping[str, Fix]) -> Iterator[_OfTable]:
    hashes = RowHashes()
    if file is not None:
        with file.open("rb") as lines:
            for reject in map(json.loads, lines):
                own = {ID: reject.get("id") or "", REASON: reject["message"], SOURCE: reject["source"] or ""}
                own |= hashes.cell(reject.get("id"), reject["source"], reject.get("row"))
                fix = correction_of(corrections, reject.get("id"), reject.get("correction"))
                yield reject.get("table"), with_fix(fix, to_cells(reject.get("original") or {})[0]) | own


def dismiss_rejects(folder: StateFolder, ids: Collection[str] | None, reason: str | None = None) -> set[str]:
    """Close open rejects without loading them; None stands for all.

    The other rows of their documents go with them. Returns their ids.
    """
    with locked_ledger(folder, "rejects dismiss") as ledger:
        if read_pending(folder):
            problem = f"the last load of {folder.run_name} has not been settled, so it is not known what is open"
            raise DecisionNeeded(problem, "Run the pipeline first.", code="load_in_doubt")
        unloaded = open_unloaded(ledger)
        if closed := unloaded.dismiss(ids):
            unloaded.save()
            rows = filter(None, map(unloaded.get, closed))
            about = [_named(row) for row in sorted(rows, key=lambda row: (row.unit, line_of(row.source)))]
            record_action(folder, new_run_id(), "dismiss", reason, about, filtered=len(closed))
        return closed


def _named(row: UnloadedRow) -> str:
    return (row.source or row.id) + (f" ({', '.join(row.key)})" if row.key else "")
