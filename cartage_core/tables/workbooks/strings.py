"""The strings of an xlsx workbook. calamine decodes all but the plain: rich text, phonetic guides and `_x000D_`."""

from __future__ import annotations

import io
import zipfile

import polars as pl

_ITEM = r"<(?:[0-9A-Za-z]+:)?si[ \t\r\n/>]"
_PLAIN_ITEM = r'^<t(?: xml:space="preserve")?>(?:[^<&\r]|&(?:amp|lt|gt|quot|apos);)*</t></si>'
_ENTITIES = {"&amp;": "&", "&lt;": "<", "&gt;": ">", "&quot;": '"', "&apos;": "'"}
_OFFICE = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_LINK = f'<Relationships><Relationship Id="a" Type="{_OFFICE}/%s" Target="%s"/></Relationships>'
_PARTS = {
    "_rels/.rels": _LINK % ("officeDocument", "xl/workbook.xml"),
    "xl/workbook.xml": f'<workbook xmlns:r="{_OFFICE}"><sheets><sheet name="a" r:id="a"/></sheets></workbook>',
    "xl/_rels/workbook.xml.rels": _LINK % ("worksheet", "worksheets/a.xml"),
}
_NOT_EMPTY = '<row><c t="b"><v>1</v></c></row>'
_AT_ONCE = 1_000_000


def shared_strings(table: bytes) -> pl.Series:
    """The strings in the XML of a shared string table, in order."""
    whole = pl.Series([table]).cast(pl.String)
    count, items = whole.str.count_matches(_ITEM).item(), whole.str.split("<si>")[0][1:]
    if len(items) != count or b"<!" in table:
        return _decoded(table, count)
    strings: pl.Series = (
        items.str.splitn(">", 2).struct[1].str.splitn("<", 2).struct[0].str.replace_many(_ENTITIES).alias("")
    )
    others = (~items.str.contains(_PLAIN_ITEM) | items.str.contains("_x", literal=True)).arg_true()
    if len(others):
        unusual = f"<sst><si>{items.gather(others).str.join('<si>').item()}</sst>"
        strings.scatter(others, _decoded(unusual.encode(), len(others)))
    return strings.rechunk()


def _decoded(table: bytes, count: int) -> pl.Series:
    """calamine shows strings only as the cells of a sheet, so it gets a workbook whose sheets list each once."""
    table = table.replace(b"<t>", b'<t xml:space="preserve">')  # or calamine would trim them
    strings = [_listed(table, start, min(start + _AT_ONCE, count)) for start in range(0, count, _AT_ONCE)]
    return pl.concat([pl.Series([], dtype=pl.String), *strings], rechunk=True)


def inline_strings(items: pl.Series) -> pl.Series:
    """For the content of each `<is>` element, its string."""
    distinct = items.unique()
    table = f"<sst><si>{distinct.str.join('</si><si>').item()}</si></sst>"
    return items.replace_strict(distinct, shared_strings(table.encode()))


def _listed(table: bytes, start: int, stop: int) -> pl.Series:
    import fastexcel

    numbers = pl.int_range(start, stop, eager=True).cast(pl.String)
    before, after = '<row><c t="s"><v>', "</v></c></row>"
    rows = _NOT_EMPTY + before + numbers.str.join(after + before).item() + after + _NOT_EMPTY
    sheet = f"<worksheet><sheetData>{rows}</sheetData></worksheet>"
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, content in _PARTS.items():
            archive.writestr(name, content)
        archive.writestr("xl/sharedStrings.xml", table)
        archive.writestr("xl/worksheets/a.xml", sheet)
    listed = fastexcel.read_excel(stream.getvalue()).load_sheet(0, header_row=None, dtypes="string")
    return pl.DataFrame(listed).to_series()[1:-1].fill_null("").alias("")
