"""A number cell of 1.125 never becomes 1125 under `groupChar: "."`, however its file is named or reached."""

import gzip
import io

import polars as pl
import pytest

from tests.support.tables import workbook, zipped
from tests.support.transforming import Folder

GERMAN = {"name": "kg", "type": "number", "decimalChar": ",", "groupChar": "."}
SCHEMA = {"schema": {"fields": [GERMAN]}}
BOOK = workbook(Sheet=[("id", "KG"), (1, 7), (2, 8), (3, 1.125)])


def parquet(**columns):
    stream = io.BytesIO()
    pl.DataFrame(columns).write_parquet(stream)
    return stream.getvalue()


def assert_only_that_cell_is_rejected(workspace):
    ran = workspace.cartage("run", "p")
    assert "loaded 2, rejected 1" in ran.text and "'kg': '1.125'" in ran.text, ran.text
    assert [float(row["kg"]) for row in workspace.jsonl("output/p.jsonl")] == [7, 8]
    assert workspace.cartage("retry", "p", "--json").counts("ok", "rejected") == (0, 1)


@pytest.mark.parametrize("batch_size", [2, 100])
@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("a.dat", BOOK, {"format": "xlsx"}),
        ("a.xlsx.gz", gzip.compress(BOOK), {}),
        ("a.zip", zipped(**{"a.xlsx": BOOK}), {}),
    ],
    ids=["declared", "gz", "zip"],
)
def test_under_any_name(workspace, name, content, options, batch_size):
    workspace.write(f"data/{name}", content)
    source = {"connection": "files", "path": name, "batch_size": batch_size, **options}
    workspace.pipeline(source=source, transforms=[{"trim": True}, SCHEMA])
    assert_only_that_cell_is_rejected(workspace)


def test_from_s3(workspace, bucket):
    bucket.put("a.dat", BOOK)
    workspace.connection("lake", "s3", **bucket.settings)
    workspace.pipeline(source={"connection": "lake", "path": "a.dat", "format": "xlsx"}, transforms=[SCHEMA])
    assert_only_that_cell_is_rejected(workspace)


def test_in_a_retry_after_the_archive_is_gone(workspace):
    archive = workspace.write("data/a.zip", zipped(**{"a.xlsx": BOOK}))
    workspace.pipeline(source={"connection": "files", "path": "*.zip"}, transforms=[SCHEMA])
    assert workspace.run().counts("ok", "rejected") == (2, 1)
    archive.unlink()
    assert workspace.cartage("retry", "p", "--json").counts("ok", "rejected") == (0, 1)


def test_text_that_is_named_like_a_workbook_has_no_number_cells(workspace):
    workspace.write("data/a.xlsx", "id;kg\n1;1.125\n")
    workspace.pipeline(source={"connection": "files", "path": "a.xlsx", "format": "csv"}, transforms=[SCHEMA])
    assert workspace.run().counts("ok") == (1,)
    assert float(workspace.jsonl("output/p.jsonl")[0]["kg"]) == 1125


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.xlsx.gz", gzip.compress(BOOK)),
        ("t.jsonl", '{"KG": 7}\n{"KG": 8}\n{"KG": 1.125}\n'),
        ("t.parquet", parquet(KG=[7.0, 8.0, 1.125])),
    ],
    ids=["xlsx", "jsonl", "parquet"],
)
def test_from_a_package(workspace, name, content):
    Folder(workspace.root / "pack").table(content, path=name, dpetl_transform=False).transform()
    source = {"type": "datapackage", "descriptor": "pack/datapackage.yaml", "resource": "t"}
    workspace.pipeline(source=source, transforms=[SCHEMA])
    assert_only_that_cell_is_rejected(workspace)


def test_from_the_workbook_of_a_lookup(workspace):
    workspace.write("weights.xlsx", BOOK)
    workspace.write("data/a.csv", "id\n1\n2\n3\n")
    lookup = {"lookup": {"field": "id", "target": "weight", "file": "weights.xlsx"}}
    workspace.pipeline(transforms=[lookup, {"rename": {"weight": "kg"}}, SCHEMA])
    assert_only_that_cell_is_rejected(workspace)


@pytest.mark.parametrize("kind", ["integer", "number"])
def test_a_typed_value_in_a_field_that_declares_no_decimal_mark(workspace, kind):
    workspace.write("data/a.parquet", parquet(kg=[7.0, 1.125]))
    schema = {"schema": {"fields": [{"name": "kg", "type": kind, "groupChar": "."}]}}
    workspace.pipeline(source={"connection": "files", "path": "a.parquet"}, transforms=[schema])
    assert workspace.run().counts("ok", "rejected") == (1, 1)


@pytest.mark.parametrize("kind", ["integer", "number"])
def test_in_a_package_whose_field_declares_no_decimal_mark(tmp_path, kind):
    folder = Folder(tmp_path).table(BOOK, ["id", {"name": "kg", "type": kind, "groupChar": "."}], path="t.xlsx")
    assert f"is not a valid {kind}" in folder.refused()


@pytest.mark.parametrize(("name", "pack"), [("fixed.xlsm", bytes), ("fixed.xlsx.gz", gzip.compress)])
def test_in_a_sheet_of_fixes(workspace, name, pack):
    workspace.write("data/a.csv", "id;kg\n1;heavy\n")
    workspace.pipeline(transforms=[SCHEMA])
    workspace.run()
    workspace.cartage("rejects", "export", "p", "-o", workspace.root / "rejects.csv")
    reject_id = workspace.read("rejects.csv").splitlines()[1].split(",")[2]
    sheet = workspace.write(name, pack(workbook(Sheet=[("kg", "_id"), (1.125, reject_id)])))
    ran = workspace.cartage("retry", "p", "--from", sheet)
    assert ran.code == 2 and "1.125 could be taken for thousands" in ran.text, ran.text
