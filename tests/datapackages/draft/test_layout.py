"""What the draft says of files and of their columns."""

import datetime as dt
import gzip
import io

import openpyxl
import pytest

from tests.support.transforming import workbook

ROWS = "id,amount\n1,2.5\n"


def test_a_german_export(steward):
    export = "Umsätze\nStand: 31.01.2026\n\nBeleg Nr.;Werk;Größe;Betrag;Datum;Zeit\n"
    export += "1;0010;groß;1.234,50;31.01.2026;10:00:00\n"
    said = steward.init({"Umsätze 2026-01.csv": export.encode("cp1252"), "notes.pdf": "x", "README.txt": "x"})
    assert steward.resources == [
        {
            "name": "umsatze",
            "path": "raw/Umsätze [0-9]*.csv",
            "encoding": "cp1252",
            "dialect": {"delimiter": ";", "headerRows": [4]},
            "schema": {
                "fields": [
                    {"name": "Beleg Nr.", "target": "beleg_nr", "type": "integer"},
                    {"name": "Werk", "target": "werk", "type": "string"},
                    {"name": "Größe", "target": "grosse", "type": "string"},
                    {"name": "Betrag", "target": "betrag", "type": "number", "decimalChar": ",", "groupChar": "."},
                    {"name": "Datum", "target": "datum", "type": "date", "format": "%d.%m.%Y"},
                    {"name": "Zeit", "target": "zeit", "type": "time"},
                ]
            },
        }
    ]
    assert "raw/notes.pdf is left out" in said and "is a guess" in said
    assert steward.read(".gitignore") == b".env\n/raw/\n"
    steward.succeeds("transform", "--validate-before")
    assert steward.json()["name"] == "city_data" and "dpetl_draft" not in steward.json()


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["10", "0020"], {"type": "string"}),
        (["1,234.5", "2"], {"type": "number", "decimalChar": ".", "groupChar": ","}),
        (["0.125", "1.234"], {"type": "number"}),
        (["1.234", "12"], {"type": "string"}),
        (["1,234", "12"], {"type": "string"}),
        (["01/02/2026", "13/02/2026"], {"type": "date", "format": "%d/%m/%Y"}),
        (["01/02/2026", "02/13/2026"], {"type": "date", "format": "%m/%d/%Y"}),
        (["01/02/2026", "03/02/2026"], {"type": "string"}),
        (["20260131", ""], {"type": "date", "format": "%Y%m%d"}),
        (["10000101", "10000102"], {"type": "integer"}),
        (["2026-01-31 10:00:00", ""], {"type": "datetime", "format": "%Y-%m-%d %H:%M:%S"}),
        (["true", "FALSE"], {"type": "boolean"}),
        (["1", "NA"], {"type": "string"}),
        (["", ""], {"type": "string"}),
    ],
)
def test_a_type_must_fit_every_file_and_leave_no_doubt(steward, cells, expected):
    steward.init({f"t_{at}.csv": f"id;value\n{at};{cell}\n" for at, cell in enumerate(cells)})
    assert steward.fields["value"] == {"name": "value", "target": "value", **expected}
    steward.succeeds("validate")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1251"])
def test_encodings(steward, encoding):
    text = "id\tгород\n1\tМосква и область\n2\tКазань\n"
    steward.init({"t.txt": text.encode(encoding)})
    steward.succeeds("transform")
    assert "1,Москва и область" in gzip.decompress(steward.read("data/t.csv.gz")).decode()


def test_a_workbook(steward):
    steward.init({"t.xlsx": workbook(["Report"], [], ["day", "weight"], [dt.date(2026, 1, 31), 1.125])})
    assert steward.resources[0]["dialect"] == {"headerRows": [3]}
    assert [field["type"] for field in steward.fields.values()] == ["date", "number"]
    steward.succeeds("transform")


@pytest.mark.parametrize(
    ("files", "paths"),
    [
        (
            ["s_2026-01.csv", "s_2026-02 (1).csv", "s_plan_2026.csv"],
            {"s": "s_[0-9]*.csv", "s_plan": "s_plan_[0-9]*.csv"},
        ),
        (["s-jan.csv", "s-Februar.csv"], {"s": "s-*.csv"}),
        (["s-jan.csv", "s-feb.csv", "s-x.csv"], {"s": ["s-feb.csv", "s-jan.csv"], "s_x": "s-x.csv"}),
        (["2026-01/s.csv", "2026-02/s.csv"], {"s": "[0-9]*/s.csv"}),
        (["2026-01.csv"], {"raw": "[0-9]*.csv"}),
        (["mara.csv", "s4 [old].csv"], {"mara": "mara.csv", "s4_old": "s4 [old].csv"}),
    ],
)
def test_the_months_of_one_export_are_one_resource(steward, files, paths):
    steward.init(dict.fromkeys(files, ROWS))
    inside = {name: f"raw/{one}" if isinstance(one, str) else [f"raw/{x}" for x in one] for name, one in paths.items()}
    assert {resource["name"]: resource["path"] for resource in steward.resources} == inside
    steward.succeeds("transform")
    assert sum(resource["rows"] for resource in steward.json()["resources"]) == len(files)


def test_a_month_that_was_saved_again_has_the_same_fields(steward):
    steward.init({"t_1.csv": "id;Straße\n1;a\n".encode("cp1252"), "t_2.csv": "ID ,straße\n2,b\n".encode("utf-8-sig")})
    assert list(steward.fields) == ["id", "Straße"] and "dpetl_transform" not in steward.resources[0]
    steward.succeeds("transform")
    assert "no change" in steward.init({}, "--update")


@pytest.mark.parametrize(("filled", "is_told"), [((0, 1), True), ((0, 2), True), ((0,), False), ((1,), False)])
def test_a_second_sheet_is_not_passed_over_in_silence(steward, filled, is_told):
    book = openpyxl.Workbook()
    sheets = [book.active, book.create_sheet(), book.create_sheet()]
    for at in filled:
        sheets[at].append(["id", "amount"])
        sheets[at].append([1, 2])
    book.save(content := io.BytesIO())
    assert ("raw/t.xlsx has several sheets" in steward.init({"t.xlsx": content.getvalue()})) == is_told


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.txt", "----------\n|id|value|\n----------\n|1 |1.234|\n|2 |   12|\n----------\n"),
        ("t.xls", "<table><tr><th>id<th>value<tr><td>1<td>1.234<tr><td>2<td>12</table>"),
    ],
    ids=["a SAP list", "a web page"],
)
def test_a_point_in_text_may_group_thousands_in_every_format(steward, name, content):
    assert "may be a decimalChar or a groupChar" in steward.init({name: content})
    assert steward.fields["value"]["type"] == "string"


def test_numbered_files_with_other_columns_are_not(steward):
    steward.init({"t1.csv": ROWS, "t2.csv": "code,price\nA,1\n"})
    assert [resource["path"] for resource in steward.resources] == ["raw/t1.csv", "raw/t2.csv"]


def test_labels_that_yaml_would_misread_and_targets_that_would_clash(steward):
    labels = ["id", "no", "2024", "a: b # c", "Net value", "net_value", "%", "null"]
    steward.init({"t.csv": ",".join(labels) + "\n" + ",".join("1" * len(labels)) + "\n"})
    steward.succeeds("transform")
    names = [field["name"] for field in steward.json()["resources"][0]["schema"]["fields"]]
    assert names == ["id", "no", "2024", "a_b_c", "net_value_2", "net_value", "field7", "null"]


@pytest.mark.parametrize(("raw", "ignored", "output"), [("data", "/data/", "output"), (".", "/t.csv", "data")])
def test_the_outputs_are_not_in_what_git_ignores(steward, raw, ignored, output):
    steward.write(f"{raw}/t.csv", ROWS)
    steward.write(".gitignore", "*.log\r\n.env")
    steward.succeeds("init", raw)
    assert steward.read(".gitignore").decode() == f"*.log\r\n.env\n{ignored}\n"
    steward.succeeds("transform")
    assert steward.names(output) == ["t.csv.gz"] and "no change" in steward.succeeds("init", raw, "--update").text


@pytest.mark.parametrize(
    ("files", "arguments", "message"),
    [
        ({}, ["raw"], "there is no folder"),
        ({}, [".."], "outside the package's folder"),
        ({"raw/a.pdf": "x"}, ["raw"], "there is no table file"),
        ({"raw/t.csv": ROWS, "raw/u.csv": ""}, ["raw"], "raw/u.csv: the table is empty"),
        ({"raw/t.csv": ROWS}, ["raw", "--update"], "there is no datapackage.yaml"),
        ({"raw/t.csv": ROWS, "datapackage.yml": "mine"}, ["raw"], "exists already"),
        ({"raw/t.csv": ROWS, "datapackage.json": "{}"}, ["raw"], "would overwrite datapackage.json"),
        ({"raw/1.csv": "id,no\n1,2\n".encode("utf-16"), "raw/2.csv": b"id,no\n1,\xf6\n"}, ["raw"], "in one encoding"),
    ],
)
def test_a_refusal_writes_nothing(steward, files, arguments, message):
    for name, content in files.items():
        steward.write(name, content)
    before = steward.names(".")
    assert message in steward.fails("init", *arguments) and steward.names(".") == before
