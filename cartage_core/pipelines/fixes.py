"""Read back a sheet of rejects that someone has fixed."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cartage_core.config.parsing import parse
from cartage_core.errors import CartageError, FatalRunError, Location
from cartage_core.pipelines.sheets import DESTINATION, ID, OWN_COLUMNS


@contextmanager
def _sheet_hints() -> Iterator[None]:
    """The reader's remedies name a pipeline's options, which `retry` does not have."""
    try:
        yield
    except FatalRunError as error:
        if re.search(r"[Ss]et '\w+'", error.hint or ""):
            error.hint = (
                "Save the sheet as xlsx or as CSV UTF-8, with its header as it was exported. "
                "For Excel's plain CSV, pass --encoding cp1252."
            )
        raise


@_sheet_hints()
def read_fixes(path: Path, encoding: str | None = None) -> dict[str | None, dict[str, dict[str, str]]]:
    """By destination (None where the sheet names none) and reject id: the row's cells."""
    fixes: dict[str | None, dict[str, dict[str, str]]] = {}
    for line, row in _rows(path, encoding):
        reject_id, of_destination = row[ID].strip(), fixes.setdefault(row.get(DESTINATION) or None, {})
        if not reject_id or reject_id in of_destination:
            problem = f"reject {reject_id} is in the sheet twice" if reject_id else f"this row has no {ID}"
            hint = "A retry takes each reject once, and no new rows: add those to the source."
            raise CartageError(problem, hint, location=Location(path.name, line))
        of_destination[reject_id] = {name: text for name, text in row.items() if name not in OWN_COLUMNS}
    return fixes


def _rows(path: Path, encoding: str | None) -> Iterator[tuple[int | None, dict[str, str]]]:
    from cartage_core.tables.layout import ReadOptions
    from cartage_core.tables.reader import read_table
    from cartage_core.tables.writer import unescape_formula

    if not path.is_file():
        raise CartageError(f"{path} does not exist", "Make it with 'cartage rejects export'.")
    options = parse(ReadOptions, {"encoding": encoding} if encoding else {}, "the sheet")
    table = read_table(path, path.name, options, expected=OWN_COLUMNS[:2])
    if ID not in table.columns:
        hint = "Start from a file made by 'cartage rejects export', and keep that column."
        raise CartageError(f"there is no column '{ID}'", hint, location=Location(path.name))
    if path.suffix.lower() == ".xlsx":
        _refuse_ambiguous_numbers(path)
    unescape = unescape_formula if path.suffix.lower() == ".csv" else str
    for batch in table.batches():
        for fault in batch.faults:
            raise CartageError(f"{fault.source}: {fault.message}", "Fix that line of the sheet.")
        for line, row in zip(batch.origin.lines or (), batch.frame.to_dicts(), strict=True):
            yield line, {unescape(name): unescape(text or "") for name, text in row.items()}


def _refuse_ambiguous_numbers(path: Path) -> None:
    """A number cell is read with a decimal point, and steps written for German text take 1.125 for 1125."""
    from cartage_core.tables.stored import Stored
    from cartage_core.tables.workbook import open_workbook

    with open_workbook(Stored(path, path.name)) as book:
        for line, row in (numbered for sheet in book.sheets for numbered in enumerate(book.rows(sheet), 1)):
            for value, _ in row:
                if isinstance(value, float) and re.fullmatch(r"-?\d{1,3}\.\d{3}", f"{value:.15g}"):
                    hint = "Format the cell as text, and type the value as the source spells it."
                    problem = f"the number cell {value:.15g} could be taken for thousands"
                    raise CartageError(problem, hint, location=Location(path.name, line))
