"""What a file holds, where its name says something else. SAP saves text, HTML and XML all under the name .xls."""

from __future__ import annotations

import codecs
import re
from dataclasses import replace

from cartage_core.tables.file import TableFile
from cartage_core.tables.formats import FORMATS, Format
from cartage_core.tables.layout import Layout

_START = 2**15
_PLAIN_TEXT = ("csv", "fixed")
"""The formats in which almost any file could be read without an error."""

_COMPRESSIONS = {"gz": rb"\x1f\x8b\x08", "bz2": rb"BZh[1-9]1AY&SY", "xz": rb"\xfd7zXZ\x00"}
_BINARY = {
    "xls": rb"\xd0\xcf\x11\xe0|\x09[\x00\x02\x04\x08][\x04\x06\x08\x10]\x00",  # since Excel 5, and before
    "xlsx": rb"PK\x03\x04(?s:.{26})(?:\[Content_Types\]|_rels/|docProps/|xl/)",
    "ods": rb"PK\x03\x04(?s:.{26})mimetypeapplication/vnd\.oasis\.opendocument\.spreadsheet",
    "zip": rb"PK\x03\x04",
    "parquet": rb"PAR1\x15",
}
_MARKUP = {
    "html": rb"(?i)(?:<\?xml[^>]*>\s*)?<(?:!doctype html|!--|(?:html|head|meta|body|style|table|div)[\s>])"
    rb"|(?:[\w-]+:.*\n(?:[ \t].*\n)*){0,9}mime-version: *1\.0",
    "xml": rb"<\?xml\s|<[\w:.-]+(?:\s[^<>]*)?>\s*<\w",
    "json": rb'\[\s*\{\s*"[^"\n]*"\s*:|\{ *\r?\n\s*"[^"\n]*"\s*:',
    "jsonl": rb'\{ *"[^"\n]*" *:',
}
_WORKBOOK_ELEMENT = re.compile(rb"(?:<[?!][^>]*>\s*)*<(?:\w+:)?Workbook\s")
_SAP_LIST = re.compile(rb'(?:(?:[^"\n]|"[^"\n]*")*+\n){0,30}?-{5,}\s*\n\|.*\|\s*\n')
"""A rule, and cells between bars below it. After an open quote, they may be the text of a cell."""


def with_compression(file: TableFile, named: Format) -> TableFile:
    """`file`, with the compression that its first bytes show where its name shows none."""
    if file.compression:
        return file
    start = _start(file)
    if (
        named.name in (*_PLAIN_TEXT, "json", "jsonl") and _signature(start) == "zip"
    ):  # under another name, it may be a workbook
        return replace(file, compression="zip")
    found = (kind for kind, mark in _COMPRESSIONS.items() if re.match(mark, start))
    return replace(file, compression=next(found, None))


def format_by_content(file: TableFile, named: Format, layout: Layout) -> Format:
    """The format to read `file` in. `named` is the one that is declared, or that its extension gives."""
    if named.name not in _PLAIN_TEXT and not named.stands_for:
        return named
    start = _start(file)
    found = _signature(start)
    if start.startswith(b"%PDF-"):
        raise file.error("unreadable_file", "the file is a PDF, not a table", "Export the table as csv or xlsx.")
    if found not in FORMATS:
        return named
    if named.name in _PLAIN_TEXT and found != "csv":  # it may be a server's error page, so it is not read unasked
        hint = f"If it holds the table, set 'format' to {found}. Otherwise fetch it again."
        raise file.error(
            "needs_read_option",
            f"the file is {found}, not {'delimited' if named.name == 'csv' else 'plain'} text",
            hint,
        )
    if found not in (named.name, *named.stands_for):
        return named
    may_be_list = found == "csv" and layout.delimiter in (None, "|") and not layout.quote_is_declared
    return FORMATS["sap_list" if may_be_list and _SAP_LIST.match(re.sub(rb"\r\n?", b"\n", _as_ascii(start))) else found]


def _start(file: TableFile) -> bytes:
    with file.open() as stream:
        return stream.read(_START)


def _as_ascii(start: bytes) -> bytes:
    """Good enough to look for marks in: they are ASCII, which UTF-16 only pads with zeros."""
    return start.removeprefix(codecs.BOM_UTF8).lstrip(b"\xff\xfe").replace(b"\0", b"").lstrip()


def _signature(start: bytes) -> str:
    for name, mark in _BINARY.items():
        if re.match(mark, start):
            return name
    text = _as_ascii(start)
    if _WORKBOOK_ELEMENT.match(text) and b"urn:schemas-microsoft-com:office:spreadsheet" in text:
        return "excel_xml"
    return next((name for name, mark in _MARKUP.items() if re.match(mark, text)), "csv")
