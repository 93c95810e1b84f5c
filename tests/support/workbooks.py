"""Workbooks in every format. A sheet is a list of rows, and a cell is a value or a tuple of a value and its format."""

import io
import re
import struct
import zipfile
from functools import partial
from xml.sax.saxutils import escape, quoteattr

import xlwt

from tests.support.tables import workbook, zipped

_OFFICE = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_ENTITIES = {"\r": "&#13;", "\n": "&#10;"}


class Error(str):
    """An error cell. Only xls and xlsb are written with one."""

    @property
    def number(self):
        return {"#DIV/0!": 7, "#N/A": 42}[self]


def _cells(row):
    pairs = (cell if isinstance(cell, tuple) else (cell, "General") for cell in row)
    return [(column, value, shown) for column, (value, shown) in enumerate(pairs) if value not in (None, "")]


def _formats(sheets):
    used = (shown for rows in sheets.values() for row in rows for _, _, shown in _cells(row))
    return list(dict.fromkeys(["General", *used]))


def xls(*, hidden=(), **sheets):
    book, stream = xlwt.Workbook(), io.BytesIO()
    styles = {shown: xlwt.easyxf(num_format_str=shown) for shown in _formats(sheets)}
    for name, rows in sheets.items():
        sheet = book.add_sheet(name)
        sheet.visibility = int(name in hidden)
        for line, row in enumerate(rows):
            for column, value, shown in _cells(row):
                if isinstance(value, Error):
                    sheet.row(line).set_cell_error(column, value.number)
                else:
                    sheet.write(line, column, value, styles[shown])
    book.save(stream)
    return stream.getvalue()


def record(kind, data=b""):
    """Of an xlsb part."""

    def seven_bits(number):
        return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + seven_bits(number >> 7)

    return seven_bits(kind) + seven_bits(len(data)) + data


def _wide(text):
    encoded = text.encode("utf-16-le")
    return struct.pack("<I", len(encoded) // 2) + encoded


def _xlsb_cell(column, value, style, strings):
    start = struct.pack("<II", column, style)
    if isinstance(value, Error):
        return record(3, start + bytes([value.number]))
    if isinstance(value, str):
        return record(7, start + struct.pack("<I", strings.setdefault(value, len(strings))))
    if isinstance(value, bool):
        return record(4, start + bytes([value]))
    if isinstance(value, int) and abs(value) < 2**29:
        return record(2, start + struct.pack("<i", value << 2 | 2))
    return record(5, start + struct.pack("<d", value))


def _links(*links):
    listed = (f'<Relationship Id="{name}" Type="{_OFFICE}/{role}" Target="{part}"/>' for name, role, part in links)
    return f"<Relationships>{''.join(listed)}</Relationships>"


def xlsb(*, hidden=(), **sheets):
    formats, strings, parts, listed, links = _formats(sheets), {}, {}, b"", []
    for number, (name, rows) in enumerate(sheets.items(), 1):
        content = record(129) + record(148, bytes(16)) + record(145)
        for line, row in enumerate(rows):
            content += record(0, struct.pack("<I", line) + bytes(13))
            content += b"".join(
                _xlsb_cell(at, value, formats.index(shown), strings) for at, value, shown in _cells(row)
            )
        parts[f"xl/worksheets/sheet{number}.bin"] = content + record(146) + record(130)
        listed += record(156, struct.pack("<II", name in hidden, number) + _wide(f"rId{number}") + _wide(name))
        links.append((f"rId{number}", "worksheet", f"worksheets/sheet{number}.bin"))
    count = struct.pack("<I", len(formats))
    declared = [record(44, struct.pack("<H", 164 + at) + _wide(shown)) for at, shown in enumerate(formats)]
    styles = [record(47, struct.pack("<HH", 0, 164 + at) + bytes(12)) for at in range(len(formats))]
    items = [record(19, b"\0" + _wide(text)) for text in strings]
    parts["xl/styles.bin"] = b"".join([record(615, count), *declared, record(616), record(617, count), *styles])
    parts["xl/sharedStrings.bin"] = b"".join([record(159, struct.pack("<II", len(items), len(items))), *items])
    parts["xl/workbook.bin"] = record(131) + record(143) + listed + record(144) + record(157, bytes(26)) + record(132)
    parts["xl/_rels/workbook.bin.rels"] = _links(*links)
    return zipped(**{"_rels/.rels": _links(("rId1", "officeDocument", "xl/workbook.bin"))}, **parts)


def ods_of(tables):
    """An ods file around the XML of its tables."""
    spaces = (
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text", "style")
    )
    content = (
        f'<office:document-content {" ".join(spaces)}><office:automatic-styles><style:style style:name="hidden">'
        '<style:table-properties table:display="false"/></style:style></office:automatic-styles>'
        f"<office:body><office:spreadsheet>{tables}</office:spreadsheet></office:body></office:document-content>"
    )
    return zipped(mimetype="application/vnd.oasis.opendocument.spreadsheet", **{"content.xml": content})


def _ods_cell(value):
    if isinstance(value, int | float):
        return f'<table:table-cell office:value-type="float" office:value="{value}"/>'
    text = re.sub(" +", lambda run: f'<text:s text:c="{len(run[0])}"/>', escape(value or "", {"\r": "&#13;"}))
    text = text.replace("\t", "<text:tab/>").replace("\n", "</text:p><text:p>")
    return f'<table:table-cell office:value-type="string"><text:p>{text}</text:p></table:table-cell>'


def ods(*, hidden=(), **sheets):
    """Text and numbers, with no formats."""
    tables = ""
    for name, rows in sheets.items():
        tables += f'<table:table table:name="{name}" table:style-name="{"hidden" if name in hidden else "shown"}">'
        tables += "".join(f"<table:table-row>{''.join(map(_ods_cell, row))}</table:table-row>" for row in rows)
        tables += "</table:table>"
    return ods_of(tables)


def excel_xml_of(content):
    """An XML Spreadsheet around the XML of its styles and sheets."""
    space = '"urn:schemas-microsoft-com:office:spreadsheet"'
    return f'<?xml version="1.0"?>\n<Workbook xmlns={space} xmlns:ss={space}>{content}</Workbook>'.encode()


def excel_xml(*, hidden=(), **sheets):
    formats = _formats(sheets)
    styles = (
        f'<Style ss:ID="s{at}"><NumberFormat ss:Format={quoteattr(one)}/></Style>' for at, one in enumerate(formats)
    )
    content = f"<Styles>{''.join(styles)}</Styles>"
    for name, rows in sheets.items():
        content += f'<Worksheet ss:Name="{name}"><Table>'
        for row in rows:
            content += "<Row>"
            for column, value, shown in _cells(row):
                kind = {str: "String", bool: "Boolean", Error: "Error"}.get(type(value), "Number")
                data = f'<Data ss:Type="{kind}">{escape(str(+value if kind == "Boolean" else value), _ENTITIES)}</Data>'
                content += f'<Cell ss:Index="{column + 1}" ss:StyleID="s{formats.index(shown)}">{data}</Cell>'
            content += "</Row>"
        state = "<Visible>SheetHidden</Visible>" if name in hidden else ""
        options = f'<WorksheetOptions xmlns="urn:schemas-microsoft-com:office:excel">{state}</WorksheetOptions>'
        content += f"</Table>{options}</Worksheet>"
    return excel_xml_of(content)


WRITERS = {"xlsx": partial(workbook, formulas=False), "xls": xls, "xlsb": xlsb, "ods": ods, "excel_xml": excel_xml}
NAMES = {format: f"t.{format}" for format in WRITERS} | {"excel_xml": "t.xls"}


def rewritten(content, edit=lambda text: text, rename=lambda name: name):
    """An xlsx workbook as another program stores it. A part that is renamed to None is left out."""
    with zipfile.ZipFile(io.BytesIO(content)) as old:
        parts = {rename(name): edit(old.read(name).decode()) for name in old.namelist()}
    return zipped(**{name: text for name, text in parts.items() if name})
