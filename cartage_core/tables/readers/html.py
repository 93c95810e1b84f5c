"""The table in a web page, or in the pages of an MHTML archive. A record's line is its row in the table."""

from __future__ import annotations

import email
import re
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from itertools import islice
from typing import Any

from cssselect import SelectorError
from lxml import etree
from pyquery import PyQuery
from pyquery.text import extract_text, squash_html_whitespace

from cartage_core.tables.detect.header import SAMPLE_ROWS
from cartage_core.tables.detect.title_rows import folded
from cartage_core.tables.documents import check_size, markup_encoding
from cartage_core.tables.file import TableFile
from cartage_core.tables.grid import read_grid
from cartage_core.tables.layout import InputTable, Layout, Row
from cartage_core.tables.limits import MAX_CELL, MAX_SPANNED, check_width, too_long

_CELLS = ("td", "th")
_END_OF_PAGE = re.compile(rb"</(?:body|html)\s*>", re.IGNORECASE)
"""The parser would drop what follows, as in joined pages. A browser shows it."""

_MIME_HEADER = re.compile(rb"[\w-]+:")


def read_html(file: TableFile, layout: Layout) -> InputTable:
    check_size(file, "Export it as csv or xlsx.")
    with file.open() as stream:
        content = stream.read()
    try:
        pages = [_parse(page, charset, file, layout) for page, charset in _pages(content)]
        table = _choose([table for page in pages for table in _tables(page, file, layout)], file, layout)
        rows = list(_rows(table, file))
    except RecursionError:
        raise file.error("over_limit", "the page is nested too deeply", "Export it as csv or xlsx.") from None
    read = read_grid(lambda _: nullcontext(rows), file.name, layout)
    if table.find("tfoot") is not None:
        read.recognised.append("the table's footer is left out")
    return read


def _pages(content: bytes) -> Iterator[tuple[Any, str | None]]:
    start = content[:4096].removeprefix(b"\xef\xbb\xbf").lstrip()
    if not (_MIME_HEADER.match(start) and b"mime-version:" in start.lower()):
        yield content, None
        return
    for part in email.message_from_bytes(content[content.index(start) :]).walk():
        if part.get_content_type() == "text/html":
            yield part.get_payload(decode=True), part.get_content_charset()


def _parse(page: bytes, charset: str | None, file: TableFile, layout: Layout) -> Any:
    parser = etree.HTMLParser(encoding="utf-8", huge_tree=True, remove_comments=True, remove_pis=True)
    text = _as_utf8(page, charset, file, layout)
    root = etree.fromstring(_END_OF_PAGE.sub(b"", text) or b"<p>", parser)
    if parser.error_log.filter_from_fatals():  # it would go on with the part before
        problem = "the page is nested too deeply, as when tags are never closed"
        raise file.error("over_limit", problem, "Export it as csv or xlsx.")
    lower = text.lower()
    if b"<html" in lower and lower.rfind(b"<td") > max(map(lower.rfind, (b"</table", b"</body", b"</html"))):
        raise file.error("unreadable_file", "the page ends inside a table, so it is cut short", "Fetch it again.")
    if root is not None:
        etree.strip_elements(root, "script", "style", with_tail=False)
    return root


def _as_utf8(page: bytes, charset: str | None, file: TableFile, layout: Layout) -> bytes:
    """Pages often keep an outdated declaration, so it counts only where the bytes are not in `encoding`."""
    with suppress(UnicodeError):
        return page.decode(layout.encoding).encode()
    encoding = markup_encoding(page, layout, None if charset == "us-ascii" else charset)
    try:
        return page.decode("cp1252" if encoding == "iso8859-1" else encoding).encode()  # as browsers do
    except UnicodeError:
        raise file.error("needs_read_option", f"the text is not valid {encoding}", "Set 'encoding'.") from None


def _tables(page: Any, file: TableFile, layout: Layout) -> list[Any]:
    selector = str(layout.control("html").get("selector") or "table")
    try:
        return [] if page is None else [table for table in PyQuery(page).find(selector) if _first_rows(table)]
    except SelectorError:
        raise file.error("invalid_option", "'dialect.html.selector' is no CSS selector", "Correct it.") from None


def _choose(tables: list[Any], file: TableFile, layout: Layout) -> Any:
    """The one with the expected fields, or else the only one with more than a row. A package takes the first."""
    if not tables:
        hint = "Check 'format' and the dialect, or save it as csv or xlsx."
        raise file.error("needs_read_option", "no table can be read from it as html", hint)
    if layout.sheet is not None:
        if not isinstance(layout.sheet, int) or not 1 <= layout.sheet <= len(tables):
            hint = f"Set {layout.option('sheet')} to a number from 1 to {len(tables)}."
            raise file.error("needs_read_option", f"the page has no table {layout.sheet!r}", hint)
        return tables[layout.sheet - 1]
    found = [_fields_found(table, layout) for table in tables]
    fitting = [table for table, count in zip(tables, found, strict=True) if count == max(found)]
    if not layout.in_package:
        longer = [table for table in fitting if len(_first_rows(table)) > 1]
        fitting = [one for one in fitting if one in longer or (longer and _may_head(one, longer[0]))] or fitting
    if len(fitting) > 1 and not layout.in_package:
        numbers = ", ".join(str(tables.index(table) + 1) for table in fitting[:10])
        hint = f"Set {layout.option('sheet')} to the number of one: {numbers}."
        raise file.error("needs_read_option", f"the page has {len(fitting)} tables that fit", hint)
    return fitting[0]


def _may_head(table: Any, body: Any) -> bool:
    """Pages that scroll keep the header in a table of its own. The body's first record is then no header."""
    names, first = ([cell.tag for cell in _parts(_first_rows(one)[0])] for one in (table, body))
    return names == ["th"] * len(first) and "th" not in first


def _fields_found(table: Any, layout: Layout) -> int:
    expected = set(map(folded, layout.expected))
    labels = (_text(cell) for row in _first_rows(table) for cell in _parts(row) if cell.find(".//table") is None)
    return len(expected.intersection(map(folded, labels))) if expected else 0


def _first_rows(table: Any) -> list[Any]:
    return list(islice(_parts(table), SAMPLE_ROWS))


def _parts(holder: Any) -> Iterator[Any]:
    """The rows of a table or the cells of a row, through whatever wraps them, but not those of an inner table."""
    for child in holder:
        if child.tag in ("tr", *_CELLS) or (child.tag == "thead" and child.find("tr") is None):
            yield child
        elif child.tag not in ("table", "tfoot"):
            yield from _parts(child)


def _rows(table: Any, file: TableFile) -> Iterator[Row]:
    """Of cells that span rows or columns the first has the value, as in a workbook."""
    covered: dict[int, int] = {}  # for a column, the last row that a cell from above reaches
    spanned = 0
    for number, row in enumerate(_parts(table), 1):
        cells: list[str] = []
        if row.tag in _CELLS or any(cell.tag not in _CELLS or list(_parts(cell)) for cell in _parts(row)):
            problem = "cannot tell the cells of the row apart: a tag is missing, or never closed"
            raise file.error(
                "unreadable_file", problem, "Open it in a spreadsheet program, and save it as xlsx.", number
            )
        for cell in _parts(row):
            while covered.get(len(cells), 0) >= number:
                cells.append("")
            width, height = _span(cell, "colspan", 1000), _span(cell, "rowspan", 65534)
            if height > 1:
                covered |= dict.fromkeys(range(len(cells), len(cells) + width), number + height - 1)
            if len(text := _text(cell)) > MAX_CELL:
                raise too_long("cell", file.at(number))
            cells += [text, *[""] * (width - 1)]
            check_width(len(cells), file.at(number))
            if (spanned := spanned + width * height - 1) > MAX_SPANNED:
                problem = f"merged cells cover more than {MAX_SPANNED:,} others, the limit"
                raise file.error("over_limit", problem, "Export it as csv or xlsx.", number)
        while covered.get(len(cells), 0) >= number:
            cells.append("")
        yield number, cells


def _span(cell: Any, attribute: str, most: int) -> int:
    """`most` is HTML's own limit."""
    digits = cell.get(attribute, "").strip()
    return min(max(int(digits[:9]), 1), most) if digits.isdecimal() else 1


def _text(cell: Any) -> str:
    """As a browser shows it: white space is one space, and `<br>` a line end."""
    return str(extract_text(cell) if len(cell) else squash_html_whitespace(cell.text or "").strip())
