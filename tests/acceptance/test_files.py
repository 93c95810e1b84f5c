"""Untidy files in, and files out, through `cartage run`."""

import gzip

import polars as pl
import pytest

from tests.support.tables import workbook

ENGINES = pytest.mark.parametrize("engine", ["python", "dlt"])
MAPPING = {"material": "HEADDATA.MATERIAL", "industry": "HEADDATA.IND_SECTOR", "type": "HEADDATA.MATL_TYPE"}
SAP = {"connection": "sap", "bapi": "BAPI_MATERIAL_SAVEDATA", "mapping": MAPPING | {"uom": "CLIENTDATA.BASE_UOM"}}


@pytest.mark.parametrize("place", ["files", "bucket"])
def test_every_format_gives_the_same_records(workspace, bucket, place):
    pl.DataFrame({"id": ["0010"], "n": ["7"]}).write_parquet(workspace.root / "t.parquet")
    files = {
        "a.csv.gz": gzip.compress(b"id;n\r\n0010;7\r\n"),
        "b.xlsx": workbook(S=[["Title"], [], ["id", "n"], [(10, "0000"), 7.0]]),
        "c.jsonl": b'{"id": "0010", "n": "7"}\n',
        "d.parquet": (workspace.root / "t.parquet").read_bytes(),
    }
    for name, content in files.items():
        workspace.write(f"data/{name}", content) if place == "files" else bucket.put(name, content)
    workspace.connection("bucket", "s3", **bucket.settings)
    workspace.pipeline(source={"connection": place, "path": "*.*"})
    ran = workspace.run()
    assert (ran.code, workspace.jsonl("output/p.jsonl")) == (0, [{"id": "0010", "n": "7"}] * 4)
    assert ran.json["notes"] == ["a.csv.gz: delimiter ';'", "b.xlsx: header on line 3"]


def test_plan_says_what_was_recognised_and_headers_meet_the_mapping(workspace):
    workspace.write("data/t.csv", "Materials\n\n MATERIAL ;Industry;TYPE;UoM\n100001;M;FERT;EA\n")
    workspace.pipeline(destination=SAP)
    assert "delimiter ';', header on line 3" in " ".join(workspace.cartage("plan", "p").out.split())
    assert workspace.run().counts("read", "ok") == (1, 1)


@pytest.mark.parametrize(
    ("last", "problem"), [(b"9,M,FERT,\xe7\n", "Set 'encoding'"), (b'9,"M,FERT,EA\n', "not closed")]
)
def test_a_fault_at_the_end_stops_the_run_before_anything_is_sent(workspace, last, problem):
    rows = b"".join(b"%d,M,FERT,EA%s\n" % (number, b" " * 20_000) for number in range(300))
    workspace.write("data/t.csv", b"material,industry,type,uom\n" + rows + last)
    workspace.pipeline(destination=SAP)
    ran = workspace.run()
    assert (ran.code, ran.json["sent"] if ran.out else 0) == (3, 0)
    assert "t.csv:302" in ran.text and problem in ran.text


@ENGINES
def test_a_ragged_row_and_a_value_that_xml_cannot_hold_are_rejects(workspace, engine):
    workspace.write("data/t.csv", "a,b\n1,x\n2\n3,\x01\n")
    workspace.pipeline(engine=engine, destination={"connection": "exports", "format": "xml"})
    ran = workspace.run()
    assert (ran.code, ran.counts("read", "ok", "rejected")) == (1, (3, 1, 2))
    assert sorted((e["source"], e["stage"]) for e in ran.json["errors"]) == [
        ("t.csv:3", "source"),
        ("t.csv:4", "destination"),
    ]
    assert workspace.read("output/p.xml").count("<record>") == 1


@ENGINES
def test_a_null_in_the_first_record_keeps_its_column(workspace, engine):
    workspace.write("data/t.jsonl", '{"a": 1, "b": null}\n{"a": 2, "b": "x"}\n')
    source = {"connection": "files", "path": "t.jsonl"}
    workspace.pipeline(engine=engine, source=source, destination={"connection": "exports", "format": "csv"})
    assert (workspace.run().code, workspace.read("output/p.csv")) == (0, "a,b\n1,\n2,x\n")


@ENGINES
def test_when_every_row_is_filtered_the_stale_file_goes(workspace, engine):
    workspace.write("data/t.csv", "a,b\n1,x\n")
    workspace.write("output/p.jsonl", "stale\n")
    workspace.write("steps.py", "def none(record):\n    return False\n")
    workspace.pipeline(engine=engine, transforms=[{"filter": "steps:none"}])
    assert (workspace.run().code, workspace.read("output/p.jsonl")) == (0, "")


def test_an_incremental_pipeline_warns_until_each_run_has_its_file(workspace):
    source = {"connection": "files", "path": "*.csv", "incremental": True}
    workspace.write("data/1.csv", "a,b\n1,x\n")
    workspace.pipeline(source=source)
    assert "only the new rows" in workspace.run().json["cautions"][0]
    workspace.pipeline(source=source, destination={"connection": "exports", "file": "{run_id}.{ext}"})
    workspace.write("data/2.csv", "a,b\n2,y\n")
    result = workspace.run().json
    assert (result["cautions"], workspace.jsonl(f"output/{result['run_id']}.jsonl")) == ([], [{"a": "2", "b": "y"}])


def test_validate_catches_two_destinations_that_write_one_file(workspace):
    workspace.pipeline(
        destinations=[{"connection": "exports"}, {"connection": "exports", "name": "b", "file": "./p.jsonl"}]
    )
    ran = workspace.cartage("validate")
    assert (ran.code, "p.jsonl" in ran.text) == (2, True)
