"""Documents from several tables under the ledger: reruns, fixes and retries."""

import openpyxl
import pytest

from tests.support.documents import TO_SAP, rejects, tables, three_tables
from tests.support.posting import BAD, account, exported, once, report, retry, sheet

BAD_ITEM = "1,10,PUMP 2,10,SEAL 1,20,?"
GOOD_ITEMS = "1,10,PUMP 2,10,SEAL 1,20,SEAL"


@pytest.fixture(autouse=True)
def pipeline(orders, workspace):
    three_tables(workspace, TO_SAP, source={"incremental": True})


def posted(orders):
    """For each order, its materials and how many schedule lines it has."""
    return {
        params["ORDER_HEADER_IN"]["PURCH_NO_C"]: (
            [item["MATERIAL"] for item in params.get("ORDER_ITEMS_IN", ())],
            len(params.get("ORDER_SCHEDULES_IN", ())),
        )
        for params in (document["params"] for document in orders.mock.committed())
    }


WHOLE = {"1": (["PUMP", "SEAL"], 3), "2": (["SEAL"], 0)}


def test_an_item_with_two_schedule_lines_is_sent_once(orders):
    ran = orders.run()
    assert (ran.counts("read", "ok"), ran.json["documents"]["ok"], posted(orders)) == ((8, 8), 2, WHOLE)
    assert [entry["key"] for entry in orders.entries()] == [["1"], ["2"]]
    assert report(orders)["complete"]


def test_a_change_to_any_table_reads_them_all(orders, workspace):
    orders.run()
    assert orders.run().json["read"] == 0
    tables(workspace, orders="1,7 2,8 3,9", items=f"{GOOD_ITEMS} 3,10,PUMP")
    assert report(orders)["unread"] == ["orders.csv", "items.csv"]
    ran = orders.run()
    assert (ran.counts("read", "skipped", "ok"), ran.json["documents"]["skipped"]) == ((10, 8, 2), 2)
    assert (orders.committed, account(orders)) == (once(1, 2, 3), {"rows": 10, "loaded": 10})


def test_the_same_rows_in_another_order_are_the_same_documents(orders, workspace):
    orders.run()
    tables(workspace, orders="2,8 1,7", items="1,20,SEAL 2,10,SEAL 1,10,PUMP", schedules="1,10,2 1,10,1 1,20,3")
    assert (orders.run().counts("skipped", "rejected"), orders.committed) == ((8, 0), once(1, 2))


def test_a_fix_in_the_source(orders, workspace):
    tables(workspace, items=BAD_ITEM)
    assert (orders.run().code, account(orders)) == (1, {"rows": 8, "loaded": 2, "open": 6})
    tables(workspace, items=GOOD_ITEMS)
    assert (orders.run().code, account(orders), posted(orders)) == (0, {"rows": 8, "loaded": 8}, WHOLE)


def test_the_workbook_has_a_sheet_for_each_table_and_is_taken_back(orders, workspace):
    tables(workspace, items=BAD_ITEM)
    orders.run()
    orders.cartage("rejects", "export", "p", "-o", path := workspace.root / "fix.xlsx")
    book = openpyxl.load_workbook(path)
    assert {one.title: one.max_row - 1 for one in book} == {"p": 1, "items": 2, "schedules": 3}
    assert [cell.value for cell in book["items"][1]] == ["order", "item", "material", "_id", "_reason", "_source"]
    book["items"]["C3"], book["schedules"]["C2"] = "SEAL", 30
    book.create_sheet("Notes", 0)["A1"] = "asked sales"
    book.save(path)
    assert (retry(orders, "--from", path).json["ok"], posted(orders)) == (6, WHOLE)
    lines = orders.mock.committed()[-1]["params"]["ORDER_SCHEDULES_IN"]
    assert sorted(float(line["REQ_QTY"]) for line in lines) == [1, 2, 30]
    assert (orders.run().counts("skipped", "sent"), account(orders)) == ((8, 0), {"rows": 8, "loaded": 8})


def test_one_fixed_row_brings_its_whole_document(orders, workspace):
    tables(workspace, items=BAD_ITEM)
    orders.run()
    bad = [row for row in exported(workspace) if row["material"] == "?"]
    assert (retry(orders, *sheet(workspace, bad, material="SEAL")).json["ok"], posted(orders)) == (6, WHOLE)


def test_a_value_that_does_not_fit_is_the_fault_of_its_own_row(orders, workspace):
    three_tables(workspace, TO_SAP, items={"transforms": []})
    tables(workspace, items=f"1,10,PUMP 2,10,{BAD}", schedules="")
    assert rejects(orders.run()) == {"orders.csv:3": "held_back", "items.csv:3": "unfit"}


@pytest.mark.parametrize("order", ["02", "9"])
@pytest.mark.parametrize("way", ["sheet", "source"])
def test_an_orphan_is_put_under_its_parent(orders, workspace, order, way):
    three_tables(workspace, TO_SAP, items={"required": True})
    tables(workspace, items=f"1,10,PUMP {order},10,SEAL 1,20,SEAL")
    assert orders.run().counts("ok", "rejected") == (6, 2)
    if way == "sheet":
        assert retry(orders, *sheet(workspace, exported(workspace), order="2")).code == 0
    else:
        tables(workspace, items=GOOD_ITEMS)
    assert (orders.run().code, account(orders), posted(orders)) == (0, {"rows": 8, "loaded": 8}, WHOLE)


def test_a_parent_is_not_retried_without_the_orphan_that_holds_it_back(orders, workspace):
    tables(workspace, items="1,10,PUMP 02,10,SEAL 1,20,SEAL")
    orders.run()
    parent = [row for row in exported(workspace) if row["customer"]]
    assert (retry(orders, *sheet(workspace, parent)).json["rejected"], orders.committed) == (2, once(1))


def test_a_document_that_has_lost_its_bad_row_is_not_sent_unasked(orders, workspace):
    tables(workspace, items="1,10,PUMP 2,10,SEAL 1,20,SEAL 2,20,?")
    orders.run()
    tables(workspace, items=GOOD_ITEMS)
    assert (orders.run().code, orders.committed) == (1, once(1))
    assert (orders.run("--same-load").code, posted(orders)) == (0, WHOLE)


@pytest.mark.parametrize(
    ("items", "rejected"),
    [(f"{GOOD_ITEMS} 2,20,PUMP", ["items.csv:5"]), ("1,10,PUMP 1,20,SEAL", ["orders.csv:3"])],
    ids=["more", "fewer"],
)
def test_a_loaded_document_that_changes_is_a_reject_until_it_is_put_back(orders, workspace, items, rejected):
    orders.run()
    tables(workspace, items=items)
    assert rejects(orders.run()) == dict.fromkeys(rejected, "key_changed")
    if rejected == ["orders.csv:3"]:
        tables(workspace, items=GOOD_ITEMS)
        assert (orders.run().code, account(orders)) == (0, {"rows": 8, "loaded": 8})
    assert orders.committed == once(1, 2)


def test_a_retried_document_that_loses_a_row_is_warned_of(orders, workspace):
    tables(workspace, items="1,10,PUMP 2,10,SEAL 1,20,SEAL 2,20,?")
    orders.run()
    retry(orders, *sheet(workspace, [row for row in exported(workspace) if row["material"] == "?"], material="SEAL"))
    assert orders.run().json["cautions"] == []
    tables(workspace, items="1,10,PUMP 1,20,SEAL 2,20,?")
    (warning,) = orders.run().json["cautions"]
    assert (warning.startswith("orders.csv:3: its document has fewer rows"), orders.committed) == (True, once(1, 2))


def test_a_document_in_doubt_has_all_its_rows_in_doubt(orders):
    orders.mock.faults.lose_commit_reply = 1
    assert orders.run().json["documents"]["in_doubt"] == 1
    orders.mock.faults.lose_commit_reply = 0
    ran = orders.run()
    assert (ran.json["documents"]["in_doubt"], account(orders)) == (1, {"rows": 8, "loaded": 2, "in_doubt": 6})
    assert orders.committed == once(1, 2)


def test_the_key_follows_a_rename_and_group_by_is_refused(orders, workspace):
    mapping = {"no" if name == "order" else name: target for name, target in TO_SAP["mapping"].items()}
    three_tables(workspace, TO_SAP | {"mapping": mapping}, transforms=[{"rename": {"order": "no"}}])
    assert (orders.run().code, orders.run().json["skipped"]) == (0, 8)
    three_tables(workspace, TO_SAP | {"group_by": "order"})
    assert "Write 'key' in place of 'group_by'" in orders.run().text


def test_a_mapped_field_that_a_child_lacks_sends_nothing(orders, workspace):
    three_tables(workspace, TO_SAP, schedules={"transforms": [{"select": ["item"]}]})
    assert "schedules.quantity" in orders.run().text and orders.committed == {}


def with_plants(workspace, *plants):
    """One material, by a BAPI that updates."""
    mapping = {"m": "HEADDATA[].MATERIAL", "plants.plant": "PLANTDATA[].PLANT", "plants.group": "PLANTDATA[].PUR_GROUP"}
    head = {"FUNCTION": "INS", "IND_SECTOR": "M", "MATL_TYPE": "FERT", "BASIC_VIEW": "X"}
    constants = {f"HEADDATA[].{name}": value for name, value in head.items()} | {"CLIENTDATA[].BASE_UOM": "EA"}
    workspace.pipeline(
        source={"connection": "files", "path": "m.csv", "children": {"plants": {"path": "plants.csv", "on": "m"}}},
        destination={**TO_SAP, "bapi": "BAPI_MATERIAL_SAVEREPLICA", "mapping": mapping, "constants": constants},
    )
    workspace.write("data/m.csv", "m\nPUMP\n")
    workspace.write("data/plants.csv", "m,plant,group\n" + "".join(f"PUMP,{plant}\n" for plant in plants))
    return workspace.run()


def test_an_update_sends_a_new_plant_and_warns_that_it_removes_none(orders, workspace):
    with_plants(workspace, "1000,A")
    assert with_plants(workspace, "1000,A", "2000,B").counts("ok", "cautions") == (3, [])
    assert len(orders.mock.committed()[-1]["params"]["PLANTDATA"]) == 2
    [warning] = with_plants(workspace, "2000,B").json["cautions"]
    assert warning.startswith("m.csv:2: its document has fewer rows")


def test_two_rows_that_disagree_on_one_plant_are_rejected(orders, workspace):
    ran = with_plants(workspace, "1000,A", "2000,B", "1000,C")
    assert [source for source, code in rejects(ran).items() if code == "unfit"] == ["plants.csv:2", "plants.csv:4"]
    assert (orders.mock.committed(), with_plants(workspace, "1000,A", "2000,B", "1000,A").code) == ([], 0)


def test_a_released_document_that_is_then_filtered_counts_once(orders, workspace):
    three_tables(workspace, TO_SAP, transforms=[{"where": "customer <> '9'"}])
    orders.run()
    workspace.cartage("ledger", "release", "p", "1", "--reason", "not to be migrated")
    tables(workspace, orders="1,9 2,8")
    assert (orders.run().code, account(orders)) == (0, {"rows": 8, "loaded": 2, "filtered": 6})


def test_a_document_that_is_released_while_it_is_rejected_counts_once(orders, workspace):
    three_tables(workspace, TO_SAP)
    orders.run()
    three_tables(workspace, TO_SAP, transforms=[{"lookup": {"field": "customer", "values": {"7": "9", "8": "8"}}}])
    assert (orders.run().code, account(orders)) == (1, {"rows": 8, "loaded": 2, "open": 6})
    workspace.cartage("ledger", "release", "p", "1", "--reason", "wrong customer")
    assert account(orders) == {"rows": 8, "loaded": 2, "not_sent": 6}
    assert (orders.run().code, account(orders), orders.committed) == (0, {"rows": 8, "loaded": 8}, {1: 2, 2: 1})
