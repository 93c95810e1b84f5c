"""What a file holds, where its name says something else. SAP saves text, HTML and XML all under the name .xls."""

from __future__ import annotations

import codecs
import re
from dataclasses import replace

from cartage_core.tables.file import TableFile
from cartage_core.tables.formats import FORMATS, Format
from cartage_core.tables.layout import Layout

_PLAIN_TEXT = ("csv", "fixed")
"""The formats in which almost any file could be read without an error."""


def _first_of(marks: dict[str, bytes]) -> re.Pattern[bytes]:
    return re.compile(b"|".join(b"(?P<%s>%s)" % (name.encode(), mark) for name, mark in marks.items()))


_COMPRESSIONS = _first_of({"gz": rb"\x1f\x8b\x08", "bz2": rb"BZh[1-9]1AY&SY", "xz": rb"\xfd7zXZ\x00"})
_BINARY = _first_of(
    {
        "xls": rb"\xd0\xcf\x11\xe0|\x09[\x00\x02\x04\x08][\x04\x06\x08\x10]\x00",  # since Excel 5, and before
        "xlsx": rb"PK\x03\x04(?s:.{26})(?:\[Content_Types\]|_rels/|docProps/|xl/)",
        "ods": rb"PK\x03\x04(?s:.{26})mimetypeapplication/vnd\.oasis\.opendocument\.spreadsheet",
        "zip": rb"PK\x03\x04",
        "parquet": rb"PAR1\x15",
    }
)
_MARKUP = _first_of(
    {
        "html": rb"(?i:(?:<\?xml[^>]*>\s*)?<(?:!doctype html|!--|(?:html|head|meta|body|style|table|div)[\s>])"
        rb"|(?:[\w-]+:.*\n(?:[ \t].*\n)*){0,9}mime-version: *1\.0)",
        "xml": rb"<\?xml\s|<[\w:.-]+(?:\s[^<>]*)?>\s*<\w",
        "json": rb'\[\s*\{\s*"[^"\n]*"\s*:|\{ *\r?\n\s*"[^"\n]*"\s*:',
        "jsonl": rb'\{ *"[^"\n]*" *:',
    }
)
_PDF = b"%PDF-"
_WORKBOOK_ELEMENT = re.compile(rb"(?:<[?!][^>]*>\s*)*<(?:\w+:)?Workbook\s")
_SAP_LIST = re.compile(rb'(?:(?:[^"\n]|"[^"\n]*")*+\n){0,30}?-{5,}\s*\n\|.*\|\s*\n')
"""A rule, and cells between bars below it. After an open quote, they may be the text of a cell."""


def with_compression(file: TableFile, named: Format) -> TableFile:
    """`file`, with the compression that its first bytes show where its name shows none."""
    if file.compression:
        return file
    found = _kind(_COMPRESSIONS, file.start)
    if named.name in (*_PLAIN_TEXT, "json", "jsonl") and _kind(_BINARY, file.start) == "zip":
        found = "zip"  # under another name, it may be a workbook
    return replace(file, compression=found) if found else file


def format_by_content(file: TableFile, named: Format, layout: Layout) -> Format:
    """The format to read `file` in. `named` is the one that is declared, or that its extension gives."""
    if named.name not in _PLAIN_TEXT and not named.stands_for:
        return named
    start = file.start
    found = _signature(start)
    if start.startswith(_PDF):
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


def is_delimited_text(start: bytes) -> bool:
    """Whether the first bytes of a file that is named as csv have no sign of anything else."""
    is_marked = _COMPRESSIONS.match(start) or start.startswith(_PDF) or _signature(start) != "csv"
    return not is_marked and b"-----" not in _as_ascii(start)


def _as_ascii(start: bytes) -> bytes:
    """Good enough to look for marks in: they are ASCII, which UTF-16 only pads with zeros."""
    return start.removeprefix(codecs.BOM_UTF8).lstrip(b"\xff\xfe").replace(b"\0", b"").lstrip()


def _signature(start: bytes) -> str:
    if binary := _kind(_BINARY, start):
        return binary
    text = _as_ascii(start)
    if _WORKBOOK_ELEMENT.match(text) and b"urn:schemas-microsoft-com:office:spreadsheet" in text:
        return "excel_xml"
    return _kind(_MARKUP, text) or "csv"


def _kind(marks: re.Pattern[bytes], start: bytes) -> str | None:
    found = marks.match(start)
    return found and found.lastgroup
