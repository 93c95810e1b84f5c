"""Globs, unions, and parts that are headed by target names."""

import datetime as dt

import pytest

from tests.support.transforming import workbook

UNION = {"parts": "union", "format": "csv"}
TOKEN = {"method": "aes_siv"}


def monthly(folder, files, fields, path="raw/m_*.csv", **keys):
    for name, content in files.items():
        folder.write(f"raw/{name}", content)
    listed = [{"name": field} if isinstance(field, str) else field for field in fields]
    folder.describe({"name": "t", "path": path, "schema": {"fields": listed, **keys.pop("schema", {})}, **keys})
    return folder


def test_a_glob_takes_each_months_file_once_and_in_order(folder):
    strays = {"~$m_1.csv": "x", ".m_1.csv": "x", "m_1.csv.0123abcd.partial": "x"}
    files = {"m_2.csv": "a\n2\n", "m_1.csv": "a\n1\n", **strays}
    monthly(folder, files, ["a"], path=["raw/m_2.csv", "raw/*m_*.csv*"]).transform()
    assert folder.rows() == [["a"], ["2"], ["1"]]
    folder.write("raw/m_3.CSV", "a\n3\n")
    assert "raw/m_3.CSV" in folder.transform().text
    assert folder.typed() == [[["2"], ["1"], ["3"]]]


def test_a_file_with_brackets_in_its_name_is_no_glob(folder):
    monthly(folder, {"m[1].csv": "a\n1\n", "m1.csv": "a\n2\n"}, ["a"], path="raw/m[1].csv").transform()
    assert folder.rows() == [["a"], ["1"]]


def test_files_that_are_published_as_they_are_get_listed(folder):
    monthly(folder, {"m_1.csv": "a\n1\n", "m_2.csv": "a\n2\n"}, ["a"], dpetl_transform=False).transform()
    assert (folder.entry["path"], folder.entry["extrapaths"]) == ("raw/m_1.csv", ["raw/m_2.csv"])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"path": "raw/x*.csv"}, "there is no file 'raw/x*.csv'"),
        ({"path": "**/*.csv", "dpetl_transform": {"format": "csv"}}, "the next run would read it"),
        ({"dpetl_transform": {"format": "csv", "path": "raw"}, "name": "m_all"}, "the next run would read it"),
        ({"dpetl_extract": {"mode": "email"}}, "cannot be a glob"),
    ],
)
def test_a_glob_that_cannot_work(folder, keys, message):
    assert message in monthly(folder, {"m_1.csv": "a\n1\n"}, ["a"], **keys).refused()


def test_a_glob_does_not_publish_the_input_of_a_resource_that_anonymizes(folder):
    hiding = folder.resource("a\nAna\n", [{"name": "a", "anonymize": TOKEN}])
    folder.describe(hiding, {"name": "all", "path": "raw/*.csv", "dpetl_transform": False})
    assert "would publish raw/t.csv as it is" in folder.refused()


def test_a_copy_of_a_part_is_pointed_out(folder):
    ran = monthly(folder, {"m_1.csv": "a\n1\n", "m_1 (1).csv": "a\n1\n", "m_2.csv": "a\n2\n"}, ["a"]).transform()
    assert ran.text.count("has the very content of") == 1


def test_a_part_in_utf8_is_not_read_as_cp1252(folder):
    files = {f"m_{encoding}.csv": "ä\nMüller\n".encode(encoding) for encoding in ("cp1252", "utf-8", "utf-8-sig")}
    monthly(folder, files, ["ä"], encoding="cp1252").transform()
    assert folder.rows() == [["ä"], ["Müller"], ["Müller"], ["Müller"]]


def test_the_encoding_is_not_looked_for_in_a_workbook(folder):
    files = {"m_1.csv": "a\nMüller\n".encode("cp1252"), "m_2.xlsx": workbook(["a"], ["Müller"])}
    monthly(folder, files, ["a"], path="raw/m_*", encoding="cp1252").transform()
    assert folder.rows() == [["a"], ["Müller"], ["Müller"]]


def test_a_union_has_the_schemas_columns(folder):
    fields = ["a", {"name": "b", "anonymize": TOKEN}, {"name": "c", "type": "integer", "missingValues": ["NA"]}]
    files = {"m_1.csv": "a\n1\n", "m_2.csv": "c;a\n5;2\n"}
    assert "'parts: union'" in monthly(folder, files, fields).refused()
    monthly(folder, files, fields, dpetl_transform=UNION).transform()
    assert folder.rows() == [["a", "b", "c"], ["1", "", "NA"], ["2", "", "5"]]
    assert folder.typed() == [[["1", None, None], ["2", None, 5]]]


@pytest.mark.parametrize("flags", [(), ("--no-stop",), ("--no-validate",)])
@pytest.mark.parametrize(("content", "shown"), [("a,b,c\n1,2,Ana\n", "'c'"), ("Ana,x\nBo,y\n", "1, 2")])
def test_a_column_that_the_schema_lacks_is_an_error_in_a_union(folder, flags, content, shown):
    text = monthly(folder, {"m_1.csv": "a\n1\n", "m_2.csv": content}, ["a", "b"], dpetl_transform=UNION).refused(*flags)
    assert f"raw/m_2.csv: column {shown} is not in the schema" in text and "Ana" not in text


@pytest.mark.parametrize("rule", [{"filter": "kind == 'person'"}, {"context": "kind"}])
def test_a_part_must_have_the_column_that_a_rule_reads(folder, rule):
    fields = [{"name": "Kind", "target": "kind"}, {"name": "doc", "anonymize": TOKEN | rule}]
    files = {"m_1.csv": "Kind,doc\nperson,1\n", "m_2.csv": "doc\n2\n"}
    assert "it has no column 'Kind'" in monthly(folder, files, fields, dpetl_transform=UNION).refused()


@pytest.mark.parametrize("last_year", ["id,payee\n1,Ana\n", "PAYEE;Nr\nAna;1\n", "Report\n\npayee,id\nAna,1\n"])
def test_a_part_may_be_headed_by_the_targets(folder, last_year):
    fields = [{"name": "Nr", "target": "id"}, {"name": "An", "target": "payee", "anonymize": {"method": "[#**]"}}]
    monthly(folder, {"m_1.csv": "Nr,An\n2,Bob\n", "m_2.csv": last_year}, fields).transform("--validate-before")
    assert folder.rows() == [["id", "payee"], ["2", "B**"], ["1", "A**"]]


def test_a_target_may_be_another_fields_name(folder):
    fields = [{"name": "a", "target": "b"}, {"name": "b", "target": "c"}]
    monthly(folder, {"m_1.csv": "a,b\n1,2\n", "m_2.csv": "b,c\n3,4\n"}, fields).transform()
    assert folder.rows() == [["b", "c"], ["1", "2"], ["3", "4"]]


def test_a_workbooks_cells_under_a_target_are_spelt_as_their_field_says(folder):
    fields = [{"name": "Tag", "target": "day", "type": "date", "format": "%d.%m.%Y"}]
    monthly(folder, {"m.xlsx": workbook(["day"], [dt.date(2026, 1, 31)])}, fields, path="raw/m.xlsx").transform()
    assert folder.rows() == [["day"], ["31.01.2026"]]


@pytest.mark.parametrize("method", ["aes_siv", "sha256", "[###.***.***-##]"])
def test_an_anonymized_output_is_not_anonymized_again_beside_raw_parts(folder, method):
    fields = [{"name": "CPF", "target": "cpf", "anonymize": {"method": method}}]
    monthly(folder, {"m_2.csv": "CPF\n529.982.247-25\n"}, fields).transform()
    folder.write("raw/m_1.csv", folder.content())
    assert "raw/m_1.csv: 'CPF' is anonymized already" in folder.refused()
