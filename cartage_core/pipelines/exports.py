"""Rejects as a sheet."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path

from cartage_core.config.pipeline import Pipeline, Target
from cartage_core.errors import CartageError
from cartage_core.pipelines.sheets import DESTINATION, ID, OWN_COLUMNS, REASON, SOURCE, write_sheet
from cartage_core.pipelines.site import Site
from cartage_core.state.cells import to_cells
from cartage_core.state.ledger import open_ledger
from cartage_core.state.rejects import still_open


def export_rejects(site: Site, pipeline: Pipeline, targets: list[Target], path: Path, run: str | None) -> int:
    """The open rejects, or those that `run` wrote. Returns how many."""
    several = len(pipeline.targets) > 1
    files = {target.run_name: _rejects_file(site, target, run) for target in targets} if run else {}
    if run and not any(files.values()):
        raise CartageError(f"this machine has no rejects of run '{run}'", "Run ids are the names in .cartage/rejects.")

    def rows() -> Iterator[dict[str, str]]:
        for target in targets:
            named = {DESTINATION: target.destination.key} if several else {}
            yield from (row | named for row in (_of_run(files[target.run_name]) if run else _open(site, target)))

    return write_sheet(path, rows, OWN_COLUMNS if several else OWN_COLUMNS[:-1])


def _open(site: Site, target: Target) -> Iterator[dict[str, str]]:
    with open_ledger(site.place(target.run_name)) as ledger:
        for reject in still_open(ledger):
            yield (reject.cells or {}) | {ID: reject.id, REASON: reject.message, SOURCE: reject.source or ""}


def _rejects_file(site: Site, target: Target, run: str) -> Path | None:
    files = sorted(site.rejects_folder(target.run_name).glob("*.jsonl"))
    return next((file for file in reversed(files) if run in ("last", file.stem)), None)


def _of_run(file: Path | None) -> Iterator[dict[str, str]]:
    if file is not None:
        with file.open("rb") as lines:
            for reject in map(json.loads, lines):
                own = {ID: reject.get("id") or "", REASON: reject["message"], SOURCE: reject["source"] or ""}
                yield to_cells(reject.get("original") or {})[0] | own
