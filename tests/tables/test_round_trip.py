"""One table, written in every format by other code than ours, is read back as the same text."""

import csv
import gzip
import html
import io
import json
from email.message import EmailMessage
from functools import partial
from xml.etree import ElementTree

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from cartage_core.tables.formats import FORMATS
from tests.support.transforming import Folder
from tests.support.workbooks import WRITERS

NAMES = ["id", "text", "Größe"]
TRICKY = ["0010", "7-", "1.234,50-", "1e5", "NA", "null", "true", "2026-12-31", "=1+1", '5"', '"a', "&amp;", "<b>", "*"]
WORDS = st.sampled_from(TRICKY) | st.text("ab0ü泵😀,;|'\"\\<>&#:-{", min_size=1, max_size=5)
ONE_LINE = st.lists(WORDS, max_size=3).map(" ".join)
"""What formats with padding can hold: no line end, and no space around the text."""

ANY_TEXT = st.lists(WORDS | st.sampled_from([" ", "\t", "\n", "\u2028"]), max_size=4).map("".join)
WIDTH = 32


def records(rows):
    return [dict(zip(NAMES, row, strict=True)) for row in rows]


def as_csv(rows, **dialect):
    stream = io.StringIO()
    csv.writer(stream, **dialect).writerows(rows)
    return stream.getvalue()


def as_xml(rows):
    root = ElementTree.Element("rows")
    for record in records(rows):
        element = ElementTree.SubElement(root, "row", id=record.pop("id"))
        for name, text in record.items():
            ElementTree.SubElement(element, name).text = text
    return ElementTree.tostring(root, "unicode")


def as_html(rows):
    lines = ("".join(f"<td>{html.escape(cell)}</td>" for cell in row) for row in [NAMES, *rows])
    return f"<html><body><table>{''.join(f'<tr>{line}</tr>' for line in lines)}</table></body></html>"


def as_mhtml(rows):
    message = EmailMessage()
    message["MIME-Version"] = "1.0"
    message.add_related(as_html(rows), subtype="html", cte="quoted-printable")
    return message.as_bytes()


def as_fixed(rows):
    return "".join("".join(cell.ljust(WIDTH) for cell in row) + "\r\n" for row in rows)


def as_sap_list(rows):
    header, *lines = ("|" + "|".join(cell.ljust(WIDTH) for cell in row) + "|" for row in [NAMES, *rows])
    rule = "-" * len(header)
    pages = ([f"31.12.2026  List  {at + 1}", rule, header, rule, line, rule] for at, line in enumerate(lines))
    return "\n\f".join(map("\n".join, pages))


def as_parquet(rows):
    pq.write_table(pa.Table.from_pylist(records(rows)), stream := io.BytesIO())
    return stream.getvalue()


def as_workbook(format, rows):
    return WRITERS[format](Sheet=[NAMES, *rows])


CASES = {  # the file's name: its format, its cells, its writer, and the options as a source and a dialect spell them
    "t.csv": ("csv", ANY_TEXT, lambda rows: as_csv([NAMES, *rows]), {"quote": '"'}, {"quoteChar": '"'}),
    "escaped.csv": (
        "csv",
        ANY_TEXT,
        lambda rows: as_csv(rows, delimiter=";", quoting=csv.QUOTE_NONE, quotechar=None, escapechar="\\"),
        {"columns": NAMES, "delimiter": ";", "quote": "none", "escape": "\\"},
        {"columns": NAMES, "delimiter": ";", "quoteChar": "", "escapeChar": "\\"},
    ),
    "t.jsonl": ("jsonl", ANY_TEXT, lambda rows: "\n".join(map(json.dumps, records(rows))), {}, {}),
    "t.json": ("json", ANY_TEXT, lambda rows: json.dumps({"a": {"b": records(rows)}}), *[{"records": "a.b"}] * 2),
    "lists.json": ("json", ANY_TEXT, json.dumps, *[{"columns": NAMES}] * 2),
    "t.yaml": ("yaml", ANY_TEXT, lambda rows: yaml.dump(records(rows), default_style='"', sort_keys=False), {}, {}),
    "t.xml": ("xml", ANY_TEXT, as_xml, *[{"records": "row"}] * 2),
    "t.parquet": ("parquet", ANY_TEXT, as_parquet, {}, {}),
    "t.html": ("html", ONE_LINE, as_html, {}, {}),
    "t.mhtml": ("html", ONE_LINE, as_mhtml, {}, {}),
    "fixed.txt": ("fixed", ONE_LINE, as_fixed, *[{"widths": dict.fromkeys(NAMES, WIDTH)}] * 2),
    "list.txt": ("sap_list", ONE_LINE, as_sap_list, {}, {}),
    **{f"t.{format}": (format, ANY_TEXT, partial(as_workbook, format), {}, {}) for format in WRITERS},
}


def encoded(content):
    return content if isinstance(content, bytes) else content.encode()


def test_every_format_has_a_case():
    assert {name for name, row in FORMATS.items() if row.reader} == {case[0] for case in CASES.values()}


@pytest.mark.parametrize("name", CASES)
@settings(max_examples=25)
@given(data=st.data(), is_packed=st.booleans())
def test_a_table_is_read_back_as_the_same_text(read, name, data, is_packed):
    format, cells, write, options, _ = CASES[name]
    pairs = data.draw(st.lists(st.tuples(cells, cells), min_size=1, max_size=4))
    rows = [[f"{at:04}", *pair] for at, pair in enumerate(pairs)]
    content = gzip.compress(encoded(write(rows))) if is_packed else write(rows)
    table = read(content, f"{name}.gz" if is_packed else name, format=format, **options)
    assert (table.rows, table.faults) == (records(rows), [])
    assert len(set(table.lines)) == len(rows)


@pytest.mark.parametrize("name", CASES)
def test_a_source_a_lookup_and_a_package_read_it_alike(workspace, name):
    format, _, write, options, dialect = CASES[name]
    rows = [[f"{at:04}", text, "ü; 泵"] for at, text in enumerate(TRICKY)]
    workspace.write(f"data/{name}", content := encoded(write(rows)))
    read = {"format": format, **options}
    lookup = {"field": "id", "target": "found", "file": f"data/{name}", "read": read}
    workspace.pipeline(source={"connection": "files", "path": name, **read}, transforms=[{"lookup": lookup}])
    assert workspace.run().code == 0
    assert workspace.jsonl("output/p.jsonl") == [row | {"found": row["text"]} for row in records(rows)]

    package = Folder(workspace.root / "pack").table(content, NAMES, path=f"raw/{name}", format=format, dialect=dialect)
    package.transform()
    assert package.rows() == [NAMES, *rows]
