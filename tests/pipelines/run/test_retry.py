"""Rejects out to a sheet, fixed, and in again."""

import duckdb
import openpyxl
import pytest

from tests.support.posting import BAD, account, exported, once, retry, sheet

STEPS = """
    import datetime as dt

    def strict(record):
        original, record["material"] = record["material"], "HALF CHANGED"
        if original.startswith("BAD"):
            raise ValueError(f"cannot use {original} of {record['customer']}")
        return record | {"material": original}

    def twice(records):
        return [record | {"customer": record["customer"] + "0" * n} for record in records for n in (0, 1)]

    def typed():
        import dlt
        return dlt.resource([{"n": 0, "day": dt.date(2026, 1, 2), "tags": ["a"], "none": None}], name="typed")

    def invert(record):
        return {"inverse": 1 / record["n"], "year": record["day"].year, "tags": record["tags"], "none": record["none"]}
"""
STRICT = [{"map": "steps:strict"}]


@pytest.fixture(autouse=True)
def steps(workspace):
    workspace.write("steps.py", STEPS)


def test_a_reject_keeps_its_id_and_the_row_as_read(orders):
    orders.pipeline(transforms=STRICT)
    orders.file(1, (2, "BAD"))
    (first,) = orders.workspace.jsonl(orders.run().json["rejects_path"])
    assert first["original"] == {"order": "2", "customer": "7", "material": "BAD"}
    assert (first["stage"], first["source"], first["record"]["material"]) == (
        "transform",
        "orders.csv:3",
        "HALF CHANGED",
    )
    orders.file(3, 1, (2, "BAD"))
    assert orders.run().json["errors"][0]["id"] == first["id"]


@pytest.mark.parametrize("options", [{}, {"key": "order"}])
def test_fixes_in_a_workbook_load_once_whatever_follows(stored_orders, options):
    orders, path = stored_orders, stored_orders.workspace.root / "fixes.xlsx"
    orders.pipeline(transforms=STRICT, **options)
    orders.file(1, ("002", "BAD"), (3, "=" + BAD))
    orders.run()
    assert orders.cartage("rejects", "export", "p", "-o", path).code == 0
    book = openpyxl.load_workbook(path)
    assert [cell.value for cell in book.active[1]] == ["order", "customer", "material", "_id", "_reason", "_source"]
    assert (book.active["A2"].value, book.active["C3"].data_type) == ("002", "s")
    book.active["C2"] = book.active["C3"] = "PUMP"
    book.save(path)
    assert orders.cartage("rejects", "export", "p", "-o", path).code == 2
    assert (retry(orders, "--from", path).json["ok"], exported(orders.workspace)) == (2, [])
    assert retry(orders, "--from", path).counts("skipped", "sent") == (2, 0)
    rerun = orders.run()
    assert (rerun.code, rerun.json["skipped"]) == (0, 3)
    orders.file(1, "002", 3)
    assert orders.run().counts("skipped", "sent") == (3, 0)
    assert orders.committed == once(1, 2, 3)


def test_a_source_fixed_otherwise_than_the_sheet_is_asked_about(orders):
    orders.file(1, (2, BAD))
    orders.run()
    retry(orders, *sheet(orders.workspace, exported(orders.workspace), material="PUMP"))
    orders.file(1, (2, "VALVE"))
    assert (orders.run().code, orders.committed) == (3, once(1, 2))


def test_a_reject_that_a_run_has_loaded_is_not_retried(orders):
    orders.file((1, BAD))
    orders.run()
    fixes = sheet(orders.workspace, exported(orders.workspace), material="VALVE")
    orders.file(1)
    orders.run()
    assert (retry(orders, *fixes).json["skipped"], orders.committed) == (1, once(1))


def test_without_a_sheet_the_rows_go_as_they_were_read(orders):
    orders.file(1, 1, 2)
    orders.mock.faults.fail_commit = 1
    assert orders.run("--advance-state").json["rejected"] == 3
    orders.mock.faults.fail_commit = 0
    assert retry(orders, "--dry-run").counts("ok", "not_sent") == (0, 3)
    assert (retry(orders).json["ok"], retry(orders).json["read"], orders.committed) == (3, 0, {1: 2, 2: 1})


def test_a_fix_that_fails_stays_open_under_its_id(orders):
    orders.file((1, BAD), (2, BAD))
    orders.run()
    first, second = exported(orders.workspace)
    assert retry(orders, *sheet(orders.workspace, [first], material="N" * 60)).code == 1
    assert {row["_id"]: row["material"] for row in exported(orders.workspace)} == {
        first["_id"]: "N" * 60,
        second["_id"]: BAD,
    }


def test_a_document_is_retried_whole_though_the_sheet_has_one_of_its_rows(orders):
    orders.pipeline(transforms=STRICT, group_by="order")
    orders.file(1, 2, (1, "BAD"))
    orders.run()
    bad = [row for row in exported(orders.workspace) if row["material"] == "BAD"]
    assert retry(orders, *sheet(orders.workspace, bad, material="SEAL")).json["ok"] == 2
    assert [len(one["params"]["ORDER_ITEMS_IN"]) for one in orders.mock.committed()] == [1, 2]
    assert orders.run().counts("skipped", "rejected") == (3, 0)


def test_a_retried_document_that_loses_a_row_does_not_pass_for_unchanged(orders):
    orders.pipeline(transforms=STRICT, group_by="order")
    orders.file(1, (1, "HOSE"), (1, "BAD"))
    orders.run()
    bad = [row for row in exported(orders.workspace) if row["material"] == "BAD"]
    assert retry(orders, *sheet(orders.workspace, bad, material="SEAL")).json["cautions"] == []
    assert orders.run().json["cautions"] == []
    orders.file(1, (1, "BAD"))
    (warning,) = orders.run().json["cautions"]
    assert warning.startswith("orders.csv:2: its document has fewer rows")
    assert len(orders.mock.committed()) == 1


def test_only_the_rejected_one_of_a_rows_records_is_retried(orders):
    orders.pipeline(transforms=[{"batch": "steps:twice"}])
    orders.workspace.write("data/orders.csv", "order,customer,material\n1,1234567890,PUMP\n")
    assert orders.run().counts("ok", "rejected") == (1, 1)
    assert retry(orders, *sheet(orders.workspace, exported(orders.workspace), customer="7")).json["ok"] == 1
    assert (orders.run().json["skipped"], orders.committed) == (2, {1: 2})


def test_a_ragged_line_waits_until_its_cells_are_put_right(orders):
    orders.workspace.write("data/orders.csv", "order,customer,material\n1,7,PUMP\n2,7,BIG,PUMP\n")
    orders.run()
    (row,) = exported(orders.workspace)
    assert (retry(orders).code, orders.committed) == (1, once(1))
    assert retry(orders, *sheet(orders.workspace, [row], material="BIG PUMP", _extra_4="")).json["ok"] == 1
    assert (orders.run().code, orders.committed) == (0, once(1, 2))


def test_a_duplicate_is_still_one_when_it_is_retried(orders):
    orders.pipeline(transforms=[{"unique": "order"}])
    orders.file(1, (1, "VALVE"))
    orders.run()
    assert (retry(orders).json["rejected"], orders.committed) == (1, once(1))


def test_anonymized_fields_stay_out_of_rejects_and_are_read_again(workspace):
    workspace.pipeline(
        transforms=[*STRICT, {"rename": {"customer": "who"}}, {"anonymize": {"who": {"method": "sha256"}}}]
    )
    workspace.write("data/a.csv", "order,customer,material\n1,Alba Example,BAD\nAlba Example,2\n")
    ran = workspace.run()
    rows = exported(workspace)
    stored = [path.read_text() for path in (workspace.root / ".cartage").rglob("*.json*")]
    assert "Alba" not in ran.text + str(rows) + str(stored)
    fixes = sheet(workspace, [row for row in rows if row["material"]], material="PUMP")
    assert workspace.cartage("retry", "p", *fixes).code == 0
    (output,) = (workspace.root / "output").glob("p.retry-*.jsonl")
    assert len(workspace.jsonl(output)[0]["who"]) == 16


def test_a_retry_refuses_when_a_withheld_field_is_no_longer_in_the_source(workspace):
    workspace.pipeline(transforms=[*STRICT, {"anonymize": {"customer": {"method": "sha256"}}}])
    workspace.write("data/a.csv", "order,customer,material\n1,Alba,BAD\n")
    workspace.run()
    workspace.write("data/a.csv", "order,customer,material\n1,Bo,BAD\n")
    ran = workspace.cartage("retry", "p")
    assert ran.code == 3 and "no longer in the source" in ran.err


def test_typed_values_come_back_with_their_types(workspace):
    workspace.pipeline(source={"type": "dlt", "ref": "steps:typed"}, transforms=[{"map": "steps:invert"}])
    workspace.run()
    assert workspace.cartage("retry", "p", *sheet(workspace, exported(workspace), n="4")).code == 0
    (output,) = (workspace.root / "output").glob("p.retry-*.jsonl")
    assert workspace.jsonl(output) == [{"inverse": 0.25, "year": 2026, "tags": ["a"], "none": None}]


def test_a_sheet_with_a_repeated_or_missing_id_is_refused(orders):
    orders.file((1, BAD))
    orders.run()
    rows = exported(orders.workspace)
    assert "fix.csv:3: reject" in retry(orders, *sheet(orders.workspace, rows * 2, material="PUMP")).err
    assert "has no _id" in retry(orders, *sheet(orders.workspace, rows, _id="")).err


def test_a_rehearsals_rejects_can_be_exported_but_are_not_open(orders):
    orders.file((1, BAD))
    orders.run("--dry-run")
    assert (len(exported(orders.workspace, "--run", "last")), exported(orders.workspace)) == (1, [])


def test_dismissed_rejects_are_closed(orders):
    orders.file((1, BAD), (2, BAD))
    orders.run("--advance-state")
    orders.run()
    first, second = exported(orders.workspace)
    assert orders.cartage("rejects", "dismiss", "p", first["_id"]).code == 0
    assert exported(orders.workspace) == [second]


class TestAppendedTables:
    @pytest.fixture(autouse=True)
    def warehouse(self, workspace):
        workspace.connection("duck", "dlt", destination="duckdb", credentials="w.duckdb")
        workspace.pipeline(engine="dlt", transforms=STRICT, destination={"connection": "duck", "dataset_name": "d"})

    def table(self, workspace):
        with duckdb.connect(workspace.root / "w.duckdb") as database:
            return sorted(number for (number,) in database.sql('SELECT "order" FROM d.p').fetchall())

    def test_a_rerun_and_a_retry_add_only_the_missing_rows(self, workspace):
        header = "order,customer,material\n1,7,A\n1,7,A\n"
        workspace.write("data/a.csv", header + "2,7,BAD\n3,7,BAD\n")
        assert workspace.run().counts("ok", "rejected") == (2, 2)
        workspace.write("data/a.csv", header + "2,7,B\n3,7,BAD\n")
        assert workspace.run().counts("skipped", "ok", "rejected") == (2, 1, 1)
        assert workspace.cartage("retry", "p", *sheet(workspace, exported(workspace), material="C")).code == 0
        assert workspace.run().counts("skipped", "ok", "rejected") == (4, 0, 0)
        assert self.table(workspace) == ["1", "1", "2", "3"]

    def test_a_load_without_rejects_keeps_no_ledger(self, workspace):
        workspace.write("data/a.csv", "order,customer,material\n1,7,A\n")
        assert workspace.run().json["ok"] == 1
        assert not list(workspace.root.rglob("ledger*"))

    def test_another_table_does_not_inherit_the_ledger(self, workspace):
        workspace.write("data/a.csv", "order,customer,material\n1,7,A\n2,7,BAD\n")
        workspace.run()
        workspace.pipeline(engine="dlt", transforms=STRICT, destination={"connection": "duck", "dataset_name": "e"})
        assert "dataset_name e" in workspace.run().err


def test_filtered_rows_stay_in_the_account_when_another_rows_records_are_held_back(orders):
    split = (
        "def split(rows):\n    return [row | {'material': one} for row in rows for one in row['material'].split('+')]\n"
    )
    orders.workspace.write("halves.py", split)
    known = {"lookup": {"field": "material", "values": {"PUMP": "PUMP"}}}
    orders.pipeline(transforms=[{"where": "customer <> '0'"}, {"batch": "halves:split"}, known])
    orders.workspace.write("data/orders.csv", "order,customer,material\n1,7,PUMP\n2,0,PUMP\n3,7,PUMP+BOLT\n")
    assert orders.run().counts("ok", "filtered", "rejected") == (1, 1, 2)
    assert account(orders)["filtered"] == 1
