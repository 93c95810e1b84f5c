"""The table in a web page."""

from cartage_core.tables.file import TableFile
from cartage_core.tables.grid import read_by_frictionless
from cartage_core.tables.layout import Layout, Table
from cartage_core.tables.text import open_text


def read_html(file: TableFile, layout: Layout) -> Table:
    with open_text(file, layout.encoding) as text:
        return read_by_frictionless(text.rest().encode(), "html", "html", file, layout)
