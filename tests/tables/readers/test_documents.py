"""JSON documents, XML and web pages."""

import gzip
import quopri

import pytest

from cartage_core.tables import documents


def test_json_objects_keep_their_types(read):
    content = '{"data": {"items": [{"ID": 1, "tags": ["a"]}, null, {"id": "007", "late": 1.5}]}}'
    table = read(content, "t.json", ["id"], records="data.items")
    assert (table.rows, table.lines) == ([{"id": 1, "tags": ["a"]}, {"id": "007", "late": 1.5}], [1, 3])
    assert table.columns == ["id", "tags", "late"]
    assert [(fault.source, fault.message) for fault in table.faults] == [("t.json:2", "the item is not a JSON object")]


def test_json_lists_are_rows_of_text(read):
    assert read('[["a", "b"], [0.123456789012345678, null]]', "t.json").rows == [{"a": "0.123456789012345678", "b": ""}]
    assert read("[]", "t.json").rows == []


def test_yaml_numbers_keep_their_digits(read):
    assert read("- {a: 0010, b: 0.123456789012345678, c: 1.5}", "t.yaml").cells == [
        ["0010", "0.123456789012345678", "1.5"]
    ]


@pytest.mark.parametrize("name", ["t.yaml", "t.json"])
def test_a_number_of_16_or_17_digits_in_a_list_of_rows_is_not_rounded(read, name):
    table = read('[["a", "b", "c", "d"], [12345678901234.56, 0.30000000000000004, 100.0, 1.0e-7]]', name)
    assert table.cells == [["12345678901234.56", "0.30000000000000004", "100", "0.0000001"]]


XML = """<?xml version="1.0" encoding="{}"?>
<!DOCTYPE export SYSTEM "export.dtd">
<x:export xmlns:x="urn:x" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"><made>today</made>
  <x:row id="0010"><Text> Gehäuse &amp; <![CDATA[<b>]]></Text><price unit="EUR">5</price></x:row>
  <x:row id="2"><Text xsi:nil="true"/><to><city>Ulm</city></to><tag>a</tag><tag k="1">b</tag></x:row>
</x:export>"""


@pytest.mark.parametrize(
    ("declared", "encoding"),
    [("UTF-8", "utf-8-sig"), ("ISO-8859-1", "latin-1"), ("utf-16", "utf-16"), ("utf-16", "utf-8"), ("GB18030",) * 2],
)
def test_xml_attributes_and_children_are_fields(read, declared, encoding):
    table = read(XML.format(declared).encode(encoding), "t.xml", ["text"], records="row")
    assert table.columns == ["id", "text", "price", "price.unit", "to.city", "tag"]
    assert table.cells == [
        ["0010", " Gehäuse & <b>", "5", "EUR", "", ""],
        ["2", "", "", "", "Ulm", '["a", {"tag": "b", "k": "1"}]'],
    ]
    assert table.lines == [4, 5]


def test_xml_records_are_by_default_the_children_of_the_root(read):
    assert read('<r><a><net_kg name="net kg">1</net_kg></a></r>', "t.xml").rows == [{"net kg": "1"}]
    assert read("<records>\n</records>", "t.xml", records="row").rows == []


PAGE = """<html><head><meta charset="{}"><script>document.write("<table>")</script></head><body>
<table><tr><td>Exported today</td></tr></table>
<table><thead><tr><th>id<th>Text<th>kg</thead>
<tr><th rowspan=2>0010<td> Gehäuse,
   <b>groß</b><br>5&nbsp;€<td>&nbsp;
<tr><td colspan=2>a &lt; b<!-- c --></tr>
<tfoot><tr><td>Sum<td><td>9</table>"""
ROWS = [["0010", "Gehäuse, groß\n5\xa0€", ""], ["", "a < b", ""]]


@pytest.mark.parametrize(
    ("declared", "encoding"), [("utf-8", "utf-8-sig"), ("iso-8859-1", "cp1252"), ("cp1252", "utf-8"), ("x", "utf-16")]
)
def test_the_table_of_a_page(read, declared, encoding):
    table = read(PAGE.format(declared).encode(encoding), "t.html")
    assert (table.columns, table.cells, table.lines) == (["id", "Text", "kg"], ROWS, [2, 3])
    assert table.recognised == ["the table's footer is left out"]


@pytest.mark.parametrize("name", ["export.MHTML", "export.xls"])
def test_mhtml(read, name):
    head = b'MIME-Version: 1.0\r\nContent-Type: multipart/related; boundary="B"\r\n\r\n--B\r\n'
    part = b"Content-Type: text/html; charset=windows-1252\r\nContent-Transfer-Encoding: quoted-printable\r\n\r\n"
    assert read(head + part + quopri.encodestring(PAGE.format("").encode("cp1252")) + b"\r\n--B--", name).cells == ROWS


TWO_TABLES = "<table><tr><td>a<tr><td>1</table><table><tr><td>b<tr><td>2</table>"


def test_of_several_tables_the_fields_or_the_number_choose(read):
    assert read(TWO_TABLES, "t.html", ["B"]).rows == [{"B": "2"}]
    assert read(TWO_TABLES, "t.html", sheet=2).rows == [{"b": "2"}]


@pytest.mark.parametrize(
    "row", ["<tr><td><font>{0}</td><td><b>x</tr>", "<form><tr><td>{0}</td><td><div>x</td></tr></form>"]
)
def test_tags_that_are_not_closed_lose_no_row(read, row):
    table = read("<table><tr><td>a<td>b</tr>" + "".join(map(row.format, range(3000))), "t.html")
    assert table.cells == [[str(number), "x"] for number in range(3000)]


REFUSALS = [
    ("t.json", '{"data": {"items": []}}', {}, "Set 'records' to the path of the list: data.items."),
    ("t.json", '{"items": []}', {"records": "itmes"}, "there is no list at 'itmes'"),
    ("t.json", '{"a": 1}\n{"a": 2}', {}, "set 'format' to jsonl"),
    ("t.json", '[{"a": 1, "a": 2}]', {}, "the same key twice"),
    ("t.json", '[{"a": 1}]', {"first_row": 2}, "'first_row' does not fit"),
    ("t.json", "[" * 100_000, {}, "nested more than 64 levels"),
    ("t.xml", XML.format("utf-8"), {}, "Set 'records' to its name. The file has: export, made, row"),
    ("t.xml", "<r><rows><row a='1'/><row a='2'/></rows></r>", {}, "Set 'records'"),
    ("t.xml", XML.format("utf-8"), {"records": "rows"}, "Did you mean 'row'?"),
    ("t.xml", "<r>\n<a b='1'/>\n<a", {}, "t.xml:3: not valid XML"),
    ("t.xml", "<r><a b='ä'/></r>".encode("cp1252"), {}, "Set 'encoding'"),
    ("t.xml", '<!DOCTYPE r [<!ENTITY e "x">]><r><a>&e;</a></r>', {}, "declares an entity"),
    ("t.xml", '<!DOCTYPE r [<!ENTITY e SYSTEM "t.csv">]><r><a>&e;</a></r>', {}, "declares an entity"),
    ("t.xml", '<!DOCTYPE r SYSTEM "r.dtd"><r><a b="M&uuml;ller"/></r>', {}, "undefined entity"),
    ("t.xml", "<a>" * 100, {}, "more than 64 levels deep, the limit"),
    ("t.xml", "<r><a>" + "<b/>" * 100_001, {}, "more than 100,000 elements"),
    ("t.xml", "<r><a>" + "x" * (2**24 + 2**18), {}, "longer than 16,777,216 characters"),
    ("t.xml", "<r>" + "".join(f"<a b{n}='1'/>" for n in range(17_000)), {}, "more than 16,384 columns"),
    ("t.html", TWO_TABLES, {}, "Set 'sheet' to the number of one: 1, 2."),
    ("t.html", TWO_TABLES, {"sheet": 3}, "a number from 1 to 2"),
    ("t.html", "<table><tr><td>a<td>b" + "<tr><td><font>1<td><b>x" * 3, {}, "a tag is missing, or never closed"),
    ("t.html", "", {}, "no table can be read"),
    ("t.html", "<table><tr><td>ä".encode("cp1252"), {}, "Set 'encoding'"),
    ("t.html", "<table><tr><td colspan=1000 rowspan=60000>a", {}, "more than 10,000,000 others"),
    ("t.html", "<table><tr><td>a<tr><td>" + "<div>" * 5000 + "<tr><td>b", {}, "nested too deeply"),
]


@pytest.mark.parametrize(("name", "content", "options", "message"), REFUSALS, ids=range(len(REFUSALS)))
def test_a_refusal_names_its_cause(refusal, name, content, options, message):
    assert message in refusal(content, name, **options)


@pytest.mark.parametrize("name", ["t.json.gz", "t.html.gz"])
def test_a_document_past_the_limit_is_refused_unread(refusal, monkeypatch, name):
    monkeypatch.setattr(documents, "MAX_DOCUMENT", 2**20)
    assert "larger than 1 MiB, the limit" in refusal(gzip.compress(b" " * 2**21), name)


def test_xml_text_around_an_element_stays_whole(read):
    table = read("<r><row><t>a <b>big</b> pump</t><p>5<u>EUR</u></p></row></r>", "t.xml", records="row")
    assert table.rows == [{"t": "a big pump", "t.b": "big", "p": "5", "p.u": "EUR"}]


def test_a_nested_cell_of_a_list_is_json_text(read):
    assert read('[["a", "b"], [1, {"x": null}]]', "t.json").cells == [["1", '{"x": null}']]


def test_yaml_takes_an_encoding(read):
    assert read("- {a: ü}".encode("cp1252"), "t.yaml", encoding="cp1252").rows == [{"a": "ü"}]


TWO_ROWS = "<table><tr><td>a<td>b<tr><td>c<td>d</table>"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.xml", "<error>Access denied</error>", "Set 'records'"),
        ("t.xml", "<r>" + "<group><row a='1'/><row a='2'/></group>" * 2 + "</r>", "Set 'records'"),
        ("t.html", "<html>" + TWO_ROWS.removesuffix("</table>"), "cut short"),
        ("t.html", f"<html><body>{TWO_ROWS}</body></html>" * 2, "2 tables that fit"),
        ("t.html", f"<table><tr><th>x<th>y</table>{TWO_ROWS}", "2 tables that fit"),
    ],
)
def test_a_document_is_not_read_in_part_or_as_other_records(refusal, name, content, message):
    assert message in refusal(content, name)


def test_a_field_that_no_record_has_is_no_column_of_a_source(read):
    assert read("- {a: 1}", "t.yaml", expected=["a", "b"]).columns == ["a"]
    assert read("[]", "t.json", expected=["a"]).columns == []
