import datetime as dt
import io
from contextlib import chdir
from decimal import Decimal

import frictionless
import polars as pl
import pytest

from cartage_core.config.package.descriptor import load_package
from cartage_core.datapackages.validate import validate_resource

PARQUET = {"format": "parquet"}
FIELDS = [
    {"name": "Nr", "target": "id", "type": "integer", "constraints": {"unique": True}},
    {"name": "plant"},
    {"name": "sum", "type": "number", "decimalChar": ",", "groupChar": ".", "constraints": {"maximum": "2.000,5"}},
    {"name": "day", "type": "date", "format": "%d.%m.%Y", "constraints": {"minimum": "01.01.2020"}},
    {"name": "at", "type": "datetime", "format": "%d.%m.%Y %H:%M%z"},
    {"name": "paid", "type": "boolean", "trueValues": ["ja"], "falseValues": ["nein"]},
    {"name": "tax", "type": "integer", "anonymize": {"method": "[#**]"}},
]
HEADER = "Nr;plant;sum;day;at;paid;tax\n"
CONTENT = HEADER + "007;0010;1.234,50;31.01.2026;31.01.2026 10:00+0100;ja;123\n\n8;NA;NA;NA;NA;NA;NA\n"


def output(folder):
    return pl.read_parquet(folder.root / "data/t.parquet")


def test_columns_have_their_types_and_the_descriptor_is_true_of_them(folder):
    folder.table(CONTENT, FIELDS, schema={"missingValues": ["NA"]}, dpetl_transform=PARQUET).transform()
    first = (7, "0010", Decimal("1234.50"), dt.date(2026, 1, 31), dt.datetime(2026, 1, 31, 9), True, "1**")
    assert output(folder).rows() == [first, (8, *[None] * 6)]
    assert [field.get("constraints") for field in folder.fields[2:4]] == [
        {"maximum": "2000.5"},
        {"minimum": "2020-01-01"},
    ]
    written = load_package(folder.root / "datapackage.json")
    assert validate_resource(written, written.resources[0]).errors == ()
    before = folder.files()["data/t.parquet"]
    folder.transform()
    assert folder.files()["data/t.parquet"] == before


def test_frictionless_reads_it(folder):
    folder.table(CONTENT.partition("\n\n")[0], FIELDS, dpetl_transform=PARQUET).transform()
    with chdir(folder.root):
        rows = frictionless.Package("datapackage.json").resources[0].read_rows()
    assert [(row.to_list(), row.valid) for row in rows] == [(list(output(folder).row(0)), True)]


def test_a_table_without_rows_has_the_types_too(folder):
    folder.table(HEADER, FIELDS, dpetl_transform=PARQUET).transform()
    assert (output(folder).schema["id"], output(folder).schema["day"]) == (pl.Int64, pl.Date)


def test_without_a_schema_the_types_are_those_of_all_cells(folder):
    folder.table("a,b,c\n1,0010,2026-01-31\n2.5,20,\n", dpetl_transform=PARQUET).transform()
    assert output(folder).rows() == [(1, "0010", dt.date(2026, 1, 31)), (Decimal("2.5"), "20", None)]


@pytest.mark.parametrize("cell", ["x", "9" * 20])
def test_a_cell_that_does_not_fit_is_never_emptied_in_silence(folder, cell):
    folder.table(f"a\n1\n{cell}\n", [{"name": "a", "type": "integer"}], dpetl_transform=PARQUET)
    assert "[type-error] 1 occurrence" in folder.refused()
    assert "raw/t.csv:3: 'a'" in folder.refused("--no-validate")
    assert "1 cell(s) do not fit" in folder.transform("--no-stop").text


def test_a_row_with_a_date_beyond_the_calendar_is_not_lost_in_silence(folder):
    days = pl.Series([0, 2**31 - 1, 1], dtype=pl.Int32).cast(pl.Date)
    pl.DataFrame({"id": ["a", "b", "c"], "day": days}).write_parquet(content := io.BytesIO())
    folder.table(content.getvalue(), path="raw/t.parquet")
    for flags in ((), ("--no-validate",)):
        assert "raw/t.parquet:3: a date is outside the years 1 to 9999" in folder.refused(*flags)
    assert "1 row(s)" in folder.transform("--no-stop").text
    assert folder.typed() == [[["a", dt.date(1970, 1, 1)], ["c", dt.date(1970, 1, 2)]]]
