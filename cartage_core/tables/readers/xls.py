"""A workbook of Excel 97-2003."""

from cartage_core.tables.file import TableFile
from cartage_core.tables.layout import Layout, Table
from cartage_core.tables.values import read_by_frictionless


def read_xls(file: TableFile, layout: Layout) -> Table:
    with file.open() as stream:
        return read_by_frictionless(stream.read(), "xls", "excel", file, layout)
