"""Fixed sheets that are kept with the project, and applied by every run."""

import duckdb
import openpyxl
import pytest

from tests.support.assets import materialize
from tests.support.documents import TO_SAP, tables, three_tables
from tests.support.posting import BAD, account, csv, exported, once, retry, sheet
from tests.support.sap import MATERIALS

KNOWN = {"lookup": {"field": "material", "values": {"PUMP": "PUMP", "SEAL": "SEAL"}}}


def keep(workspace, rows=None, name="fixes/a.csv", **changes):
    """The open rejects, fixed, become the pipeline's corrections."""
    workspace.write(name, sheet(workspace, rows or exported(workspace), **changes)[1].read_bytes())
    if "corrections" not in (text := workspace.read("pipelines/p.yaml")):
        workspace.write("pipelines/p.yaml", text + "corrections: fixes/*.csv\n")


def materials(orders):
    return sorted(item["MATERIAL"] for one in orders.mock.committed() for item in one["params"]["ORDER_ITEMS_IN"])


@pytest.mark.parametrize("options", [{}, {"key": "order"}, {"group_by": "order"}], ids=str)
@pytest.mark.parametrize("flags", [(), ("--advance-state",)])
def test_the_next_run_applies_them_and_no_later_one_sends_the_row_again(orders, workspace, options, flags):
    orders.pipeline(**options)
    orders.file(1, (2, BAD))
    orders.run(*flags)
    keep(workspace, material="SEAL")
    ran = orders.run()
    assert (ran.code, ran.json["cautions"], materials(orders)) == (0, [], ["PUMP", "SEAL"])
    assert [file["name"] for file in ran.json["provenance"]["files"] if file["role"] == "corrections"] == [
        "fixes/a.csv"
    ]
    orders.file(1, (2, BAD), 3)
    assert (orders.run().code, orders.committed, account(orders)) == (0, once(1, 2, 3), {"rows": 3, "loaded": 3})


def test_after_a_retry_and_a_fresh_start_and_in_dagster(orders, workspace):
    orders.file(1, (2, BAD))
    orders.run()
    keep(workspace, material="SEAL")
    assert (retry(orders).json["ok"], orders.run().json["sent"]) == (1, 0)
    workspace.cartage("ledger", "forget", "p", "--yes")
    assert materialize(workspace).made["p"]["rejected"] == 0
    assert (materials(orders), orders.committed) == (["PUMP", "SEAL"], {1: 2, 2: 2})


def test_a_fresh_start_drops_what_only_a_retry_has_fixed(orders, workspace):
    orders.file(1, (2, BAD))
    orders.run()
    retry(orders, *sheet(workspace, exported(workspace), material="SEAL"))
    workspace.cartage("ledger", "forget", "p", "--yes")
    assert orders.run().counts("ok", "rejected") == (1, 1)


def test_they_follow_their_row_into_another_export_and_the_others_are_listed(orders, workspace):
    workspace.pipeline(transforms=[KNOWN])
    path = orders.file((1, "?"), (2, "?"), (2, "?"), (3, "?"))
    workspace.run()
    keep(workspace, material="SEAL")
    path.unlink()
    orders.file(9, (2, "?"), (3, "changed"), (2, "?"), (2, "?"), (1, "?"), name="later.csv")
    ran = workspace.run()
    written = [(row["order"], row["material"]) for row in workspace.jsonl("output/p.jsonl")]
    assert written == [("9", "PUMP"), ("2", "SEAL"), ("2", "SEAL"), ("1", "SEAL")]
    (unmatched,) = [line for line in ran.json["cautions"] if "matches no row" in line]
    assert unmatched.startswith("a.csv:5: ") and "made for orders.csv:5" in unmatched


def test_the_same_row_in_another_file_is_not_theirs(orders, workspace):
    workspace.pipeline(transforms=[KNOWN])
    orders.file((1, "?"), name="z.csv")
    workspace.run()
    keep(workspace, material="SEAL")
    orders.file((1, "?"), name="a.csv")
    assert [error["source"] for error in workspace.run().json["errors"]] == ["a.csv:2"]


def test_plan_reads_the_file_of_a_corrected_row_again_as_a_run_does(orders, workspace):
    orders.file((1, BAD))
    orders.run("--advance-state")
    keep(workspace, material="SEAL")
    assert workspace.cartage("plan", "p", "--json").json["files"] == [{"file": "orders.csv", "process": True}]


def test_a_later_sheet_overrules_and_plan_shows_the_result(orders, workspace):
    workspace.pipeline(transforms=[KNOWN])
    orders.file((1, "?"))
    workspace.run()
    keep(workspace, material="still wrong", customer="8")
    assert workspace.run().json["rejected"] == 1 and exported(workspace)[0]["customer"] == "8"
    keep(workspace, name="fixes/b.csv", material="SEAL")
    (record,) = workspace.cartage("plan", "p", "--json").json["transformed"]
    assert (record["customer"], record["material"]) == ("8", "SEAL")


@pytest.mark.parametrize("is_rehearsal", [False, True])
@pytest.mark.parametrize("name", ["orders.csv", "renamed.csv"])
def test_a_second_round_of_fixes_keeps_the_first(orders, workspace, is_rehearsal, name):
    orders.pipeline(key="order")
    path = orders.file((1, BAD))
    orders.run()
    keep(workspace, name="fixes/round9.csv", customer="8")
    path.rename(path.with_name(name))
    orders.run(*["--dry-run"] * is_rehearsal)
    keep(workspace, exported(workspace, *["--run", "last"] * is_rehearsal), "fixes/round10.csv", material="SEAL")
    assert (orders.run().json["cautions"], materials(orders)) == ([], ["SEAL"])
    assert int(orders.mock.committed()[0]["params"]["ORDER_PARTNERS"][0]["PARTN_NUMB"]) == 8


def test_a_correction_that_is_changed_after_its_retry_counts(orders, workspace):
    orders.pipeline(key="order")
    orders.file((1, BAD))
    orders.run()
    keep(workspace, rows := exported(workspace), material="PUMP")
    retry(orders)
    keep(workspace, rows, material="SEAL")
    assert (orders.run().json["sent"], workspace.cartage("reconcile", "p").code) == (0, 1)
    workspace.cartage("ledger", "release", "p", "1", "--reason", "wrong material")
    assert (orders.run().code, materials(orders)) == (0, ["PUMP", "SEAL"])


def test_a_released_row_that_is_then_rejected(orders, workspace):
    orders.pipeline(key="order")
    orders.file((1, "NUT"))
    orders.run()
    workspace.cartage("ledger", "release", "p", "1", "--reason", "no such material")
    orders.pipeline(key="order", transforms=[KNOWN])
    orders.run()
    keep(workspace, material="SEAL")
    assert (orders.run().code, materials(orders)) == (0, ["NUT", "SEAL"])


def test_what_a_retry_has_sent_overrules_an_older_correction(orders, workspace):
    orders.pipeline(key="order")
    orders.file((1, BAD))
    orders.run()
    keep(workspace, customer="8")
    retry(orders, *sheet(workspace, exported(workspace), material="SEAL"))
    assert (orders.run().counts("skipped", "rejected"), materials(orders)) == ((1, 0), ["SEAL"])


def test_no_export_replaces_a_sheet_that_a_pattern_names(orders, workspace):
    orders.file((1, BAD))
    orders.run()
    keep(workspace, material="SEAL")
    ran = workspace.cartage("rejects", "export", "p", "-o", workspace.root / "fixes/a.csv", "--force")
    assert (ran.code, "holds the corrections" in ran.err, "SEAL" in workspace.read("fixes/a.csv")) == (2, True, True)


def test_a_line_with_too_many_cells_into_a_table(workspace):
    workspace.connection("duck", "dlt", destination="duckdb", credentials="w.duckdb")
    workspace.pipeline(engine="dlt", destination={"connection": "duck", "dataset_name": "raw", "table_name": "t"})
    workspace.write("data/a.csv", csv(1, (2, "PUMP,large"), 3))
    workspace.run()
    (row,) = exported(workspace)
    keep(workspace, material="PUMP, large", **{name: "" for name in row if name.startswith("_extra")})
    assert workspace.run().counts("ok", "skipped", "rejected") == (1, 2, 0)
    with duckdb.connect(workspace.root / "w.duckdb") as database:
        assert sorted(database.sql("SELECT material FROM raw.t").fetchall()) == [("PUMP",), ("PUMP",), ("PUMP, large",)]


def test_in_another_environment_of_a_pipeline_that_anonymizes(workspace):
    both = {"files": ("filesystem", "./data"), "exports": ("file", "./output")}
    connections = {
        name: {"type": kind, "envs": {"dev": {"path": at}, "prd": {"path": at}}} for name, (kind, at) in both.items()
    }
    workspace.write("connections.yaml", {"connections": connections})
    workspace.pipeline(transforms=[KNOWN, {"anonymize": {"order": {"method": "sha256"}}}])
    workspace.write("data/a.csv", csv((1, "?"), (2, "?")))
    workspace.run()
    keep(workspace, exported(workspace)[1:], material="SEAL")
    assert [error["source"] for error in workspace.run("-e", "prd").json["errors"]] == ["a.csv:2"]


def test_a_workbook_puts_an_orphan_under_its_parent(orders, workspace):
    three_tables(workspace, {"connection": "exports"})
    tables(workspace, items="1,10,PUMP 02,10,SEAL 1,20,SEAL")
    workspace.run()
    workspace.cartage("rejects", "export", "p", "-o", path := workspace.root / "fixes.xlsx")
    book = openpyxl.load_workbook(path)
    book["items"]["A2"] = "2"
    book.save(path)
    three_tables(workspace, corrections="fixes.xlsx")
    assert (workspace.run().code, len(workspace.jsonl("output/p.jsonl")[1]["items"])) == (0, 1)
    assert "holds the corrections" in workspace.cartage("rejects", "export", "p", "-o", path, "--force").err


def test_a_sheet_that_is_missing_is_a_mistake(workspace):
    three_tables(workspace, TO_SAP, corrections="fixes.xlsx")
    ran = workspace.cartage("validate")
    assert ran.code == 2 and "fixes.xlsx does not exist" in ran.text and "fixes*.xlsx" in ran.text


@pytest.mark.parametrize("others", [(), (1,)])
def test_without_a_key_a_corrected_row_is_not_sent_again_once_the_source_is_fixed(orders, workspace, others):
    orders.file(*others, (2, BAD))
    orders.run()
    keep(workspace, material="SEAL")
    orders.run()
    orders.file(*others, (2, "SEAL"))
    assert (orders.run().code, orders.committed) == (0, once(*others, 2))
    assert account(orders)["rows"] == len(others) + 1


def test_nor_is_it_appended_to_a_table_again(warehouse, workspace):
    source = {"connection": "files", "path": "*.csv", "incremental": True}
    destination = {"connection": "warehouse", "dataset_name": "raw", "table_name": "t"}
    workspace.pipeline(source=source, transforms=[KNOWN], destination=destination)
    workspace.write("data/a.csv", csv(1, (2, "?")))
    workspace.run()
    keep(workspace, material="SEAL")
    workspace.run()
    workspace.write("data/a.csv", csv(1, (2, "SEAL"), 3))
    assert workspace.run().counts("skipped", "ok") == (2, 1)


def test_a_corrected_row_does_not_stand_for_another_that_is_like_it(orders, workspace):
    orders.file((2, BAD), (2, "SEAL"))
    orders.run("--dry-run")
    keep(workspace, exported(workspace, "--run", "last"), material="SEAL")
    orders.run("--limit", "1")
    assert (orders.run().code, orders.committed) == (0, {2: 2})


def test_without_a_key_reconcile_finds_a_correction_that_changed_after_its_row_was_loaded(orders, workspace):
    orders.file((1, BAD))
    orders.run()
    keep(workspace, rows := exported(workspace), material="PUMP")
    orders.run()
    assert workspace.cartage("reconcile", "p").code == 0
    keep(workspace, rows, material="SEAL")
    ran = workspace.cartage("reconcile", "p", "--json")
    assert (ran.code, ran.json["documents"]["changed"]) == (1, 1)


def test_a_retry_may_put_a_corrected_row_back_as_it_was_read(orders, workspace):
    orders.pipeline(key="order", transforms=[KNOWN])
    orders.file((1, "NUT"))
    orders.run()
    rows = exported(workspace)
    orders.pipeline(key="order")
    keep(workspace, rows, material="SEAL")
    retry(orders, *sheet(workspace, rows))
    assert (orders.run().counts("skipped", "rejected"), materials(orders)) == ((1, 0), ["NUT"])


@pytest.mark.parametrize("command", ["run", "retry"])
@pytest.mark.parametrize("options", [{}, {"key": "customer"}], ids=str)
def test_a_sheet_that_has_lost_leading_zeros_does_not_split_a_document(orders, workspace, command, options):
    orders.pipeline(group_by="order", **options)
    orders.file("0100", ("0100", BAD))
    orders.run()
    keep(workspace, rows := exported(workspace)[1:], order="100", material="SEAL")
    ran = orders.run("--same-load") if command == "run" else retry(orders)
    assert (ran.code, "orders.csv:3 spells '0100' as '100'" in ran.err, orders.committed) == (3, True, {})
    keep(workspace, rows, material="SEAL")
    assert (orders.run(command=command).code, orders.committed, materials(orders)) == (0, once(100), ["PUMP", "SEAL"])


def test_nor_does_it_make_a_second_key_unless_a_person_says_so(orders, workspace):
    orders.pipeline(key="order", incremental=False)
    orders.file("0100", ("0100", "SEAL"))
    orders.run()
    keep(workspace, order="100")
    assert (orders.run().code, orders.committed) == (3, once(100))
    assert (orders.run("--new-load").code, orders.run().code, orders.committed) == (0, 0, {100: 2})


def test_two_spellings_in_the_source_stay_two_keys_when_one_is_corrected(orders, workspace):
    orders.pipeline(key="order")
    orders.file("0100", ("100", BAD))
    orders.run()
    keep(workspace, customer="07", material="SEAL")
    assert (orders.run().code, orders.committed) == (0, {100: 2})


def test_a_correction_that_is_changed_after_its_retry_updates_a_document(orders, workspace):
    mapping = {"order": "HEADDATA.MATERIAL", "material": "MATERIALDESCRIPTION[].MATL_DESC"}
    mapping |= {"customer": "MATERIALDESCRIPTION[].LANGU_ISO"}
    constants = MATERIALS["constants"] | {"HEADDATA.MATL_TYPE": "FERT"}
    orders.pipeline(False, bapi=MATERIALS["bapi"], mapping=mapping, constants=constants, group_by="order")
    workspace.write("data/a.csv", f"order,customer,material\n1,EN,Pump\n1,DE,{BAD}\n")
    orders.run()
    keep(workspace, rows := exported(workspace)[1:], material="Pumpe")
    assert (retry(orders).json["ok"], orders.run().json["sent"]) == (2, 0)
    keep(workspace, rows, material="Lenzpumpe")
    assert (orders.run().json["ok"], workspace.cartage("reconcile", "p").code) == (2, 0)


def loaded_with_a_correction(orders, workspace, **options):
    """State has advanced past the file. Returns the sheet's rows."""
    orders.pipeline(**options)
    orders.file(1, (2, BAD))
    orders.run()
    keep(workspace, rows := exported(workspace), material="PUMP")
    assert orders.run().json["state_advanced"] and orders.run().json["sent"] == 0
    return rows


def test_a_correction_that_changes_after_its_row_was_loaded_is_a_reject_until_it_is_put_back(orders, workspace):
    rows = loaded_with_a_correction(orders, workspace, key="order")
    orders.file(3, name="later.csv")
    orders.run()
    keep(workspace, rows, material="SEAL")
    files = workspace.cartage("plan", "p", "--json").json["files"]
    assert files == [{"file": "later.csv", "process": False}, {"file": "orders.csv", "process": True}]
    for _ in range(2):
        ran = orders.run()
        assert (ran.code, ran.json["read"], [one["code"] for one in ran.json["errors"]]) == (1, 2, ["key_changed"])
    keep(workspace, rows, material="PUMP")
    assert (orders.run().code, orders.run().json["read"], orders.committed) == (0, 0, once(1, 2, 3))
    assert account(orders) == {"rows": 3, "loaded": 3}


def test_so_is_one_that_is_removed(orders, workspace):
    rows = loaded_with_a_correction(orders, workspace, key="order")
    orders.file(3, name="later.csv")
    orders.run()
    (workspace.root / "fixes/a.csv").unlink()
    ran = orders.run()
    assert (ran.code, ran.json["read"], [one["code"] for one in ran.json["errors"]]) == (1, 2, ["key_changed"])
    keep(workspace, rows, material="PUMP")
    assert (orders.run().code, orders.run().json["read"], orders.committed) == (0, 0, once(1, 2, 3))


def test_without_a_key_a_row_stays_loaded_when_its_correction_is_removed(orders, workspace):
    loaded_with_a_correction(orders, workspace)
    (workspace.root / "fixes/a.csv").unlink()
    assert (orders.run().counts("skipped", "sent"), orders.run().json["read"]) == ((2, 0), 0)
    assert account(orders) == {"rows": 2, "loaded": 2}


def test_without_a_key_a_run_warns_of_it_once_also_in_dagster(orders, workspace):
    rows = loaded_with_a_correction(orders, workspace)
    keep(workspace, rows, material="SEAL")
    (caution,) = orders.run("--dry-run").json["cautions"]
    assert caution.startswith("orders.csv:3 is loaded, and its fix has changed since")
    assert (materialize(workspace).made["p"]["skipped"], orders.run().json["read"]) == (2, 0)
    assert orders.committed == once(1, 2)


def test_nor_is_a_table_silently_left_with_the_earlier_correction(warehouse, workspace):
    source = {"connection": "files", "path": "*.csv", "incremental": True}
    destination = {"connection": "warehouse", "dataset_name": "raw", "table_name": "t"}
    workspace.pipeline(source=source, transforms=[KNOWN], destination=destination)
    workspace.write("data/a.csv", csv(1, (2, "?")))
    workspace.run()
    keep(workspace, rows := exported(workspace), material="SEAL")
    assert workspace.run().json["cautions"] == []
    keep(workspace, rows, material="PUMP")
    ran = workspace.run()
    assert ran.counts("skipped", "ok") == (2, 0) and "a.csv:3 is loaded, and its fix" in ran.json["cautions"][0]


@pytest.mark.parametrize("more", [(), (3,)], ids=["same file", "longer file"])
@pytest.mark.parametrize(("answer", "second"), [("--same-load", ()), ("--new-load", (20,))])
def test_another_key_in_the_correction_of_a_loaded_row_is_a_question(orders, workspace, more, answer, second):
    rows = loaded_with_a_correction(orders, workspace, key="order", incremental=False)
    orders.file(*more, 1, (2, BAD))
    keep(workspace, rows, order="20", material="PUMP")
    ran = orders.run()
    assert (ran.code, "is loaded under the key 2," in ran.err, orders.committed) == (3, True, once(1, 2))
    assert (orders.run(answer).code, orders.run().code, orders.committed) == (0, 0, once(1, 2, *second, *more))


def test_once_the_first_document_is_released_the_row_goes_with_its_new_key(orders, workspace):
    rows = loaded_with_a_correction(orders, workspace, key="order")
    keep(workspace, rows, order="20", material="PUMP")
    workspace.cartage("ledger", "release", "p", "2", "--reason", "wrong number")
    assert (orders.run().code, orders.committed) == (0, once(1, 2, 20))
    assert account(orders) == {"rows": 2, "loaded": 2}
