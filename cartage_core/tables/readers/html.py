"""The table in a web page."""

from cartage_core.tables.file import TableFile, open_text
from cartage_core.tables.grid import read_by_frictionless
from cartage_core.tables.layout import InputTable, Layout


def read_html(file: TableFile, layout: Layout) -> InputTable:
    with open_text(file, layout.encoding) as text:
        return read_by_frictionless(text.rest().encode(), "html", "html", file, layout)
