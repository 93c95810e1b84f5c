import datetime as dt
import gzip
import hashlib
import io
import signal
import subprocess
import sys
import zipfile
from decimal import Decimal

import openpyxl
import pytest

from tests.support.transforming import workbook

GERMAN = {"name": "a", "type": "number", "decimalChar": ",", "groupChar": "."}


def test_the_default_output_and_its_descriptor(folder):
    resource = folder.resource("A,b\n1,é\n", [{"name": "A", "target": "a"}, "b"], path="data/t.csv", owner="x")
    folder.describe(resource, title="Ação")
    folder.transform()
    stored, text = folder.files()["data/t.csv.gz"], folder.files()["datapackage.json"].decode()
    assert gzip.decompress(stored) == "a,b\r\n1,é\r\n".encode()
    assert folder.entry == {
        **{"name": "t", "owner": "x", "type": "table", "path": "data/t.csv.gz", "scheme": "file", "format": "csv"},
        **{"mediatype": "text/csv", "compression": "gz", "encoding": "utf-8", "dialect": {"csv": {"delimiter": ","}}},
        **{"hash": f"sha256:{hashlib.sha256(stored).hexdigest()}", "bytes": len(stored), "fields": 2, "rows": 1},
        "schema": {"fields": [{"name": "a", "type": "string"}, {"name": "b", "type": "string"}]},
    }
    assert text.startswith('{\n  "name": "p",\n  "title": "Ação"') and text.endswith("}")
    assert dt.datetime.strptime(folder.descriptor["updated_at"], "%Y-%m-%dT%H:%M:%S")
    assert sorted(folder.files()) == ["data/t.csv", "data/t.csv.gz", "datapackage.json", "datapackage.yaml"]


def test_cells_are_copied_not_reformatted(folder):
    content = 'a,b,c,d,e\r\n"1.234,50",007,Sim,31/12/2024, pad \r\n,,,,\r\nNA,+5,,,"x\n""y"""\r\n'
    fields = [
        GERMAN,
        {"name": "b", "type": "integer"},
        {"name": "c", "type": "boolean", "trueValues": ["Sim"]},
        {"name": "d", "type": "date", "format": "%d/%m/%Y"},
        {"name": "e", "type": "string", "constraints": {"required": True}},
    ]
    folder.table("\ufeff" + content, fields, schema={"missingValues": ["", "NA"]}).transform()
    assert (folder.content(), folder.fields, folder.entry["rows"]) == (content.encode(), fields, 3)


@pytest.mark.parametrize("name", ["csv", "txt", "txt.gz", "csv.bz2", "csv.xz", "csv.zip", "xlsx", "xlsx.gz"])
def test_each_format_is_what_it_says_and_the_same_bytes_every_time(folder, name):
    folder.table("a,b\n1,ação\n", dpetl_transform={"format": name, "path": "out/sub/", "delimiter": ";"}).transform()
    assert folder.entry["path"] == f"out/sub/t.{name}"
    if name == "xlsx.gz":
        assert list(openpyxl.load_workbook(io.BytesIO(folder.content())).active.values)[1] == ("1", "ação")
    else:
        assert folder.typed() == [[[1, "ação"]]]
    first = folder.entry
    folder.transform()
    assert folder.entry == first


def test_no_time_is_stored_in_an_archive(folder):
    folder.describe(
        folder.resource("a\n1\n"), folder.resource("a\n1\n", name="z", dpetl_transform={"format": "csv.zip"})
    )
    folder.transform()
    assert folder.files()["data/t.csv.gz"][4:8] == bytes(4)
    with zipfile.ZipFile(folder.root / "data/z.csv.zip") as archive:
        assert [(entry.filename, entry.date_time[0]) for entry in archive.infolist()] == [("z.csv", 1980)]


def test_an_unknown_format(folder):
    assert "for example csv.zip" in folder.table("a\n1\n", dpetl_transform={"format": "zip"}).refused()


@pytest.mark.parametrize(("given", "wanted"), [("utf-8", "latin-1"), ("windows-1252", "utf-8"), ("utf-8", "utf-8-sig")])
def test_the_descriptor_gives_the_encoding_of_the_output(folder, given, wanted):
    text = "a,b\r\nSão João,ação\r\n"
    folder.table(text.encode(given), encoding=given, dpetl_transform={"encoding": wanted}).transform()
    assert (folder.content(), folder.entry["encoding"]) == (text.encode(wanted), wanted)
    assert folder.typed() == [[["São João", "ação"]]]


def test_short_utf8_is_not_taken_for_another_encoding(folder):
    folder.table("nome,età\nx,4\n").transform()
    assert folder.rows()[0] == ["nome", "età"]


def test_an_error_late_in_the_file_keeps_the_old_output(folder):
    folder.table("a,b\n1,x\n", dpetl_transform={"encoding": "latin-1"}).transform()
    folder.write("raw/t.csv", b"a,b\n" + b"1,x\n" * 40_000 + "2,ação\n".encode("cp1252"))
    assert "raw/t.csv:40002" in folder.refused()
    folder.write("raw/t.csv", "a,b\n1,x\n2,中\n")
    assert "latin-1 cannot encode" in folder.refused()


def test_spreadsheet_cells_read_back_as_they_were(folder):
    fields = [GERMAN, {"name": "b", "type": "date"}, {"name": "c", "type": "string"}]
    folder.table(workbook(["a", "b", "c"], [1234.5, dt.datetime(2024, 1, 2), 123]), fields, path="t.xlsx")
    folder.transform("--validate-before")
    assert folder.typed() == [[[Decimal("1234.5"), dt.date(2024, 1, 2), "123"]]]


def test_text_never_becomes_a_formula(folder):
    folder.table("a,b\n=cmd(),bell\x07\n", dpetl_transform={"format": "xlsx"}).transform()
    cell = openpyxl.load_workbook(folder.root / "data/t.xlsx")["Sheet"]["A2"]
    assert (cell.value, cell.data_type) == ("=cmd()", "s")


def test_parts_are_joined_by_their_headers(folder):
    folder.write("2.csv", "b,a\ny,2\n")
    folder.describe(folder.resource("a,b\n1,x", ["a", "b"], path="1.csv") | {"path": ["1.csv", "2.csv"]})
    folder.transform()
    assert folder.rows() == [["a", "b"], ["1", "x"], ["2", "y"]] and "extrapaths" not in folder.entry


def test_an_input_without_a_header_gets_one(folder):
    folder.table("1,x\n", ["a", "b"], dialect={"header": False}).transform()
    assert folder.typed() == [[["1", "x"]]]


def test_the_schema_follows_the_order_of_the_columns(folder):
    folder.table("b,a\nx,1\n", [{"name": "a", "type": "integer"}, "b"]).transform()
    assert folder.typed() == [[["x", 1]]]


def test_two_fields_swap_names(folder):
    fields = [{"name": "a", "target": "b"}, {"name": "b", "target": "a"}]
    folder.table("a,b\n1,x\n2,x\n", fields, schema={"primaryKey": "a"}).transform()
    assert (folder.rows()[:2], folder.entry["schema"]["primaryKey"]) == ([["b", "a"], ["1", "x"]], ["b"])


def test_without_a_schema_codes_stay_strings(folder):
    folder.table("zip,n,day\n01234,1,2024-01-02\n").transform()
    assert folder.typed() == [[["01234", 1, dt.date(2024, 1, 2)]]]


def test_documents_inline_data_and_untouched_tables(folder):
    folder.describe(
        folder.resource(b"%PDF-1.4", name="doc", path="doc.pdf"),
        folder.resource('{"a": 1}', name="settings", path="settings.json"),
        {"name": "inline", "data": [{"a": 1}]},
        folder.resource("a;b\n1;x\n", ["a", "b"], name="same", dpetl_transform=False),
        last_modified=dt.date(2024, 1, 1),
    )
    folder.transform()
    doc, settings, inline, same = folder.descriptor["resources"]
    assert (doc["path"], doc["bytes"], settings["path"], same["path"]) == (
        "doc.pdf",
        8,
        "settings.json",
        "raw/same.csv",
    )
    assert "data" not in inline and folder.descriptor["last_modified"] == "2024-01-01"
    assert folder.typed() == [[[1]], [["1", "x"]]]


@pytest.mark.parametrize(("path", "name"), [("data/t.csv", "csv"), ("data/t.csv.gz", "csv.gz"), ("DATA/T.csv", "csv")])
def test_an_output_never_replaces_an_input(folder, path, name):
    folder.table("a\n1\n", path=path, dpetl_transform={"format": name})
    assert "which is an input of resource 't'" in folder.refused("-nv")


def test_nor_through_a_link_nor_the_descriptor(folder):
    folder.table("a\n1\n", dpetl_transform={"format": "csv"})
    (folder.root / "data").symlink_to("raw")
    assert "which is an input" in folder.refused()
    folder.write("own.json", '{"resources": [{"name": "t", "path": "raw/t.csv"}]}')
    folder.write("own.yaml", "resources: [{name: t, path: raw/t.csv}]")
    assert "which is the descriptor itself" in folder.refused("-d", "own.json")
    folder.write("sub/t.json", '{"fields": [{"name": "a"}]}')
    folder.write("sub/t.yaml", "resources: [{name: t, path: t.csv, schema: t.json}]")
    assert "which is a schema or dialect of 't'" in folder.refused("-d", "sub/t.yaml")


@pytest.mark.parametrize(("content", "message"), [(None, "there is no file 'raw/t.csv'"), ("", "the table is empty")])
def test_a_missing_or_empty_input_keeps_the_old_output(folder, content, message):
    folder.table("a\n1\n").transform()
    folder.write("raw/t.csv", content) if content is not None else (folder.root / "raw/t.csv").unlink()
    assert message in folder.refused("-nv")


KILLED_WHILE_WRITING = """
import os, signal
from cartage_core.cli.dpetl import main
from cartage_core.validation.inference import TypeInference
TypeInference.see = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
main(["transform"])
"""


def test_a_killed_run_keeps_the_old_output_and_the_next_run_tidies_up(folder):
    folder.table("a\n1\n").transform()
    folder.write("raw/t.csv", "a\n2\n")
    before = folder.files()
    assert subprocess.run([sys.executable, "-c", KILLED_WHILE_WRITING], cwd=folder.root).returncode == -signal.SIGKILL
    assert folder.files().items() > before.items()
    folder.transform()
    assert (folder.files().keys(), folder.rows()) == (before.keys(), [["a"], ["2"]])


PLAIN_RUN = """
import atexit, sys
from cartage_core.cli.dpetl import main
atexit.register(lambda: print("frictionless" in sys.modules))
main(["transform"])
"""


def test_frictionless_is_not_imported_where_expressions_prove_every_cell(folder):
    fields = [
        GERMAN | {"constraints": {"minimum": 0}},
        {"name": "b", "type": "date", "format": "%d.%m.%Y"},
        {"name": "c", "constraints": {"enum": ["x"]}},
        {"name": "d", "anonymize": {"method": "[(##) **-#]"}},
        {"name": "e", "anonymize": {"method": "sha256", "annotation": "ID:2"}},
    ]
    folder.table('a,b,c,d,e\n"0,00",31.12.2026,x,12345,12\n', fields, schema={"primaryKey": "a"})
    ran = subprocess.run([sys.executable, "-c", PLAIN_RUN], cwd=folder.root, capture_output=True, text=True)
    assert (ran.returncode, ran.stdout.split()[-1]) == (0, "False")


def test_yaml_values_that_json_or_the_standard_lack(folder):
    field = "{name: a, type: number, title: , constraints: {minimum: , maximum: .inf}}"
    resource = f"{{name: t, data: [[a], [1]], description: , sources: , schema: {{fields: [{field}]}}}}"
    folder.write("datapackage.yaml", f"title:\nkeywords:\nversion: 1.10\nresources: [{resource}]")
    folder.transform()
    assert folder.fields == [{"name": "a", "type": "number", "constraints": {"maximum": "INF"}}]
    assert (folder.descriptor["version"], folder.typed()) == ("1.10", [[[1]]])


def test_unique_keys_follow_renames(folder):
    ran = folder.table(
        "A,b\n1,2\n", [{"name": "A", "target": "a"}, "b"], schema={"uniqueKeys": [["A", "b"]]}
    ).transform()
    assert folder.entry["schema"]["uniqueKeys"] == [["a", "b"]] and "not checked" in ran.err


def test_a_codec_that_is_not_for_text(folder):
    assert "unknown encoding 'hex'" in folder.table("a\n1\n", dpetl_transform={"encoding": "hex"}).refused()


@pytest.mark.parametrize("settings", [{}, {"dpetl_transform": False}, {"dpetl_transform": {"format": "xlsx"}}])
def test_output_settings_on_what_is_no_table_get_a_warning(folder, settings):
    folder.write("raw/j.json", '[{"a": 1}]')
    folder.describe({"name": "j", "path": "raw/j.json", **settings})
    assert ("has no effect" in folder.transform().text) == bool(settings.get("dpetl_transform"))
