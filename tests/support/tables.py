"""Table files for tests, and all that the reader makes of them."""

import io
import zipfile
from dataclasses import dataclass

import xlsxwriter


@dataclass
class Read:
    columns: list
    recognised: list
    rows: list
    lines: list
    faults: list

    @classmethod
    def of(cls, table):
        batches = list(table.batches())
        rows = [batch.origin.row(at) for batch in batches for at in range(len(batch))]
        lines = [line for batch in batches for line in batch.origin.lines]
        return cls(table.columns, table.recognised, rows, lines, [f for batch in batches for f in batch.faults])

    @property
    def cells(self):
        return [list(row.values()) for row in self.rows]


def zipped(**files):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return stream.getvalue()


def workbook(*, hidden=(), formulas=True, **sheets):
    """Each sheet is a list of rows. A cell is a value, or a tuple of a value and its number format."""
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream, {"in_memory": True, "strings_to_formulas": formulas}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            sheet.hide() if name in hidden else sheet.activate()
            for row, cells in enumerate(rows):
                for column, cell in enumerate(cells):
                    value, shown = cell if isinstance(cell, tuple) else (cell, None)
                    sheet.write(row, column, value, shown and book.add_format({"num_format": shown}))
    return stream.getvalue()
