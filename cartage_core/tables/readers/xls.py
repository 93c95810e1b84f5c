"""A workbook of Excel 97-2003."""

from cartage_core.tables.file import TableFile
from cartage_core.tables.grid import read_by_frictionless
from cartage_core.tables.layout import InputTable, Layout


def read_xls(file: TableFile, layout: Layout) -> InputTable:
    with file.open() as stream:
        return read_by_frictionless(stream.read(), "xls", "excel", file, layout)
