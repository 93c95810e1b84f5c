import datetime as dt
from decimal import Decimal

import duckdb
import pytest

from tests.support.transforming import Folder

FIELDS = [{"name": "Name", "target": "name", "anonymize": {"method": "[#***]"}}, "plant"]
SOURCE = {"type": "datapackage", "descriptor": "people/datapackage.yaml", "resource": "t"}


@pytest.fixture
def package(workspace):
    workspace.pipeline(source=SOURCE | {"incremental": True})
    return Folder(workspace.root / "people").table(
        "Name,plant\nAlba, 0010\n,\nBruno,0020\n", FIELDS, dialect={"skipInitialSpace": False}
    )


def test_a_pipeline_reads_the_transformed_rows_once(workspace, package):
    package.transform()
    assert workspace.run("--advance-state").counts("read", "ok") == (2, 2)
    rows = [(row["name"], row["plant"]) for row in workspace.jsonl("output/p.jsonl")]
    assert rows == [("A***", " 0010"), ("B***", "0020")]
    package.transform()
    assert workspace.run().counts("read") == (0,)
    package.write("raw/t.csv", "Name,plant\nCarla,0030\n")
    package.transform()
    assert workspace.run().counts("read") == (1,)


def test_before_the_first_transform_it_validates_but_does_not_run(workspace, package):
    assert workspace.cartage("validate").code == 0
    ran = workspace.cartage("run", "p")
    assert ran.code == 3 and "Run 'dpetl transform -d people/datapackage.yaml' first." in " ".join(ran.text.split())


def test_a_file_that_was_changed_is_refused(workspace, package):
    package.transform()
    package.write("data/t.csv.gz", "other")
    assert "does not match its hash" in workspace.cartage("run", "p").text


def test_an_output_from_before_the_field_was_anonymized_is_refused(workspace, package):
    package.table("Name,plant\nAlba,1\n", ["Name", "plant"]).transform()
    package.table("Name,plant\nAlba,1\n", FIELDS)
    ran = workspace.cartage("run", "p")
    assert ran.code == 3 and "other 'anonymize' rules" in ran.text and not (workspace.root / "output/p.jsonl").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [({"resource": "tt"}, "Did you mean 't'?"), ({"descriptor": "x.yaml"}, "there is no descriptor 'x.yaml'")],
)
def test_a_wrong_name_is_located_in_the_pipeline(workspace, package, change, message):
    workspace.pipeline(source=SOURCE | change)
    ran = workspace.cartage("validate")
    assert ran.code == 2 and message in ran.text and "pipelines/p.yaml:" in ran.text


TYPED = [
    {"name": "Tag", "target": "day", "type": "date", "format": "%d.%m.%Y"},
    {"name": "sum", "type": "number", "decimalChar": ",", "groupChar": "."},
    {"name": "plant"},
    {"name": "secret", "drop": True},
]


@pytest.mark.parametrize("format", ["csv.gz", "parquet"])
def test_typed_values_arrive_in_duckdb_with_their_types(workspace, format):
    database = workspace.root / "w.duckdb"
    workspace.connection("db", "dlt", destination="duckdb", credentials=str(database))
    destination = {"connection": "db", "dataset_name": "d", "table_name": "t"}
    workspace.pipeline(source=SOURCE | {"typed": True}, destination=destination, engine="dlt")
    package = Folder(workspace.root / "people")
    for row in ("31.01.2026;1.234;0010;x", ";0,125;;x"):
        package.table(f"Tag;sum;plant;secret\n{row}\n", TYPED, dpetl_transform={"format": format}).transform()
        assert workspace.run().counts("ok") == (1,)
    with duckdb.connect(database) as db:
        rows = db.sql("select day, sum, plant from d.t order by day").fetchall()
    assert rows == [(dt.date(2026, 1, 31), 1234, "0010"), (None, Decimal("0.125"), None)]


def test_a_cell_that_is_not_of_its_type_stops_a_typed_source(workspace, package):
    workspace.pipeline(source=SOURCE | {"typed": True})
    package.table("a\nx\n", [{"name": "a", "type": "date"}]).transform("--no-stop")
    ran = workspace.cartage("run", "p")
    assert ran.code == 3 and "data/t.csv.gz:2: 'a' is not a valid date" in ran.text
