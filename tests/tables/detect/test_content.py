import bz2
import gzip
import lzma

import pytest

from tests.support.tables import workbook, zipped

HTML = "<html>\n<table>\n<tr><td>id</td><td>text</td></tr>\n<tr><td>1</td><td>a</td></tr>\n</table>\n</html>\n"
MHTML = (
    'MIME-Version: 1.0\nContent-Type: multipart/related; boundary="part"\n\n'
    f'--part\nContent-Type: text/html; charset="utf-8"\n\n{HTML}--part--\n'
)
EXCEL_XML = """<?xml version="1.0"?>
<?mso-application progid="Excel.Sheet"?>
<Workbook xmlns="urn:schemas-microsoft-com:office:spreadsheet" xmlns:ss="urn:schemas-microsoft-com:office:spreadsheet">
<Worksheet ss:Name="S"><Table>
<Row><Cell><Data ss:Type="String">id</Data></Cell><Cell><Data ss:Type="String">text</Data></Cell></Row>
<Row><Cell><Data ss:Type="Number">1</Data></Cell><Cell><Data ss:Type="String">a</Data></Cell></Row>
</Table></Worksheet></Workbook>
"""
XLSX = workbook(S=[["id", "text"], [1, "a"]])
ROWS = [{"id": "1", "text": "a"}]


@pytest.mark.parametrize(
    ("kind", "pack"),
    [("gz", gzip.compress), ("bz2", bz2.compress), ("xz", lzma.compress), ("zip", lambda text: zipped(a=text))],
)
def test_compressed_bytes_under_a_plain_name(read, kind, pack):
    table = read(pack(b"id,text\n1,a\n"))
    assert (table.rows, table.recognised) == (ROWS, [f"compression {kind}"])


@pytest.mark.parametrize(
    ("format", "content"),
    [("csv", "id\ttext\n1\ta\n"), ("html", HTML), ("html", f"\ufeff\n{HTML}"), ("xlsx", XLSX)],
    ids=["text", "html", "marked html", "xlsx"],
)
def test_what_is_saved_under_the_name_xls(read, format, content):
    table = read(content, "t.XLS")
    assert (table.rows, table.recognised[0]) == (ROWS, f"format {format}")


@pytest.mark.parametrize(
    ("format", "content"),
    [("html", HTML), ("html", HTML.encode("utf-16")), ("html", MHTML), ("xlsx", XLSX), ("xls", b"\xd0\xcf\x11\xe0")],
    ids=["html", "utf-16", "mhtml", "xlsx", "xls"],
)
def test_another_format_is_never_read_as_csv(refusal, format, content):
    assert f"set 'format' to {format}" in refusal(content)


@pytest.mark.parametrize("first", ["<id>", "PK", "BZh", "From: x", "<table_name>"])
def test_a_header_may_start_like_another_format(read, first):
    assert read(f"{first},text\n1,a\n").columns == [first, "text"]


@pytest.mark.parametrize("options", [{}, {"format": "fixed", "widths": {"a": 99}}])
@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[\n  {\n    "a": 1\n  }\n]', "set 'format' to json."),
        ('{"a": 1}\n{"a": 2}\n', "set 'format' to jsonl."),
        ("<rows>\n<row a='1'/>\n</rows>", "set 'format' to xml."),
        ("<html>\n404\n</html>", "set 'format' to html."),
        ("%PDF-1.4\n1 0 obj\n", "a PDF"),
    ],
)
def test_a_document_is_not_read_as_lines_of_text(refusal, content, message, options):
    assert message in refusal(content, "t.txt", **options)
