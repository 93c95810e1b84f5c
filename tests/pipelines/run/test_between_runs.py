"""Short forms of the faults that the model (tests/acceptance/test_model.py) has led to."""

import pytest

from tests.support.posting import BAD, account, exported, once, retry, sheet
from tests.support.sap import MATERIALS

STEPS = """
    def wanted(record):
        return record["material"] != "OLD"
"""
TEXTS = {
    "bapi": MATERIALS["bapi"],
    "mapping": {"material": "HEADDATA.MATERIAL", "type": "MATERIALDESCRIPTION[].MATL_DESC"},
    "constants": MATERIALS["constants"] | {"HEADDATA.MATL_TYPE": "FERT"},
}


def filtering(orders, **options):
    orders.workspace.write("steps.py", STEPS)
    orders.pipeline(transforms=[{"filter": "steps:wanted"}], **options)


def updates(orders, *kinds, name="m.csv"):
    orders.workspace.write(f"data/{name}", "material,type\n" + "".join(f"4711,{kind}\n" for kind in kinds))


def losing_a_reply(orders, command):
    orders.mock.faults.lose_commit_reply = 1
    assert command().json["in_doubt"] == 1
    orders.mock.faults.lose_commit_reply = 0


def resolve(orders):
    assert orders.cartage("ledger", "resolve", "p", "4711", "--loaded").code == 0


@pytest.mark.parametrize(
    ("tomorrow", "loaded", "filtered"),
    [([(1, "OLD"), 3], 2, 1), ([2, 3], 2, 1), ([(4, "OLD"), 2], 1, 2), ([1, 2], 2, 0)],
    ids=["it stays", "it leaves", "another comes", "it is wanted now"],
)
def test_with_a_key_a_filtered_row_counts_once_whatever_replaces_its_file(orders, tomorrow, loaded, filtered):
    filtering(orders, key="order")
    orders.file((1, "OLD"), 2)
    orders.run()
    orders.file(*tomorrow)
    orders.run()
    assert (account(orders)["loaded"], account(orders).get("filtered", 0)) == (loaded, filtered)


def test_a_file_of_filtered_rows_counts_once_when_it_is_renamed_and_still_when_it_is_replaced(orders):
    filtering(orders)
    orders.file((1, "OLD"), (2, BAD))
    orders.run()
    (orders.workspace.root / "data/orders.csv").rename(orders.workspace.root / "data/other.csv")
    orders.run()
    assert account(orders) == {"rows": 2, "filtered": 1, "open": 1}
    orders.file(3, 4, name="other.csv")
    orders.run("--new-load")
    assert account(orders) == {"rows": 4, "loaded": 2, "filtered": 1, "open": 1}


def test_a_new_export_that_raised_no_question_raises_none_once_it_has_rejects(orders):
    orders.file(1)
    orders.run()
    orders.file(2, (3, BAD))
    assert orders.run().code == 1
    orders.file(2, 3)
    assert orders.run().code == 0
    assert orders.committed == once(1, 2, 3)


def test_the_answer_for_a_new_export_does_not_send_a_renamed_file_again(orders):
    orders.file(1, (2, BAD), name="a.csv")
    orders.file(3, name="b.csv")
    orders.file(4, name="c.csv")
    orders.run()
    (orders.workspace.root / "data/a.csv").rename(orders.workspace.root / "data/renamed.csv")
    orders.file(5, name="b.csv")
    orders.file(6, name="c.csv")
    question = orders.run().err
    assert ["b.csv" in question, "c.csv" in question, "renamed.csv" in question] == [True, True, False]
    orders.run("--new-load")
    assert orders.committed == once(1, 3, 4, 5, 6)


def test_a_renamed_file_of_updates_is_not_sent_again(orders):
    orders.pipeline(**TEXTS)
    updates(orders, "Pump", BAD)
    orders.run()
    (orders.workspace.root / "data/m.csv").rename(orders.workspace.root / "data/n.csv")
    assert orders.run().counts("skipped", "ok") == (1, 0)


def test_a_fixed_copy_of_a_fixed_copy_closes_its_rejects(orders):
    for version, rows in enumerate([[1, (2, BAD), (3, BAD)], [1, 2, (3, BAD)], [1, 2, 3]]):
        path = orders.file(*rows, name=f"v{version}.csv")
        orders.run("--same-load")
        path.unlink()
    assert account(orders) == {"rows": 3, "loaded": 3}


def test_an_appended_row_does_not_pass_for_the_fix_of_a_reject_that_left_earlier(orders):
    loaded = "order,customer,material,text,plant\n1,7,PUMP,first,P100\n"
    for line in (f"2,7,{BAD},second,P100\n", "", f"3,7,{BAD},third,P100\n"):
        orders.workspace.write("data/orders.csv", loaded + line)
        orders.run()
    assert account(orders) == {"rows": 3, "loaded": 1, "open": 2}


def test_tomorrows_row_does_not_pass_for_the_fix_of_a_file_with_no_loaded_row(orders):
    header = "order,customer,material,text,plant\n"
    orders.workspace.write("data/orders.csv", f"{header}1,7,{BAD},today,P100\n")
    orders.run()
    orders.workspace.write("data/orders.csv", f"{header}2,7,{BAD},tomorrow,P100\n")
    assert orders.run().json["fatal_code"] == "repeated_rows"
    orders.run("--new-load")
    assert account(orders) == {"rows": 2, "open": 2}


@pytest.mark.parametrize("options", [{}, {"key": "order"}], ids=["no key", "key"])
@pytest.mark.parametrize("retry_first", [True, False])
def test_a_retried_row_is_not_taken_for_the_row_that_now_has_its_line(orders, options, retry_first):
    orders.pipeline(**options)
    orders.file((1, BAD))
    orders.run()
    rows = exported(orders.workspace)
    orders.workspace.write("data/orders.csv", "order,customer,material\n2,8,VALVE\n")
    if not retry_first:
        orders.run("--new-load")
    assert retry(orders, *sheet(orders.workspace, rows, material="PUMP")).json["ok"] == 1
    if orders.run().code == 3:
        orders.run("--new-load")
    assert orders.committed == once(1, 2)


def test_a_fix_in_doubt_is_one_row_with_the_same_fix_in_the_source(orders):
    orders.pipeline(**TEXTS, key="material")
    updates(orders, BAD)
    orders.run()
    losing_a_reply(orders, lambda: retry(orders, *sheet(orders.workspace, exported(orders.workspace), type="FERT")))
    updates(orders, "FERT")
    orders.run()
    assert account(orders) == {"rows": 1, "in_doubt": 1}


def test_a_fix_is_one_row_with_the_same_fix_in_the_source_when_its_document_grows(orders):
    orders.pipeline(**TEXTS, group_by="material")
    updates(orders, BAD)
    orders.run()
    retry(orders, *sheet(orders.workspace, exported(orders.workspace), type="Pump"))
    updates(orders, "Pump", "Pumpe")
    orders.run()
    assert account(orders) == {"rows": 2, "loaded": 2}


def test_a_retried_document_stays_loaded_when_the_source_gets_some_of_its_fixes(orders):
    orders.pipeline(**TEXTS, group_by="material")
    updates(orders, BAD, BAD + "2")
    orders.run()
    rows = [row | {"type": text} for row, text in zip(exported(orders.workspace), ["Pump", "Pumpe"], strict=True)]
    retry(orders, *sheet(orders.workspace, rows))
    updates(orders, "Pump", BAD + "2")
    assert orders.run().counts("skipped", "rejected") == (2, 0)


@pytest.mark.parametrize("late", ["Pumpe", BAD], ids=["good", "bad"])
def test_a_late_item_waits_alone_while_the_update_of_its_document_is_in_doubt(orders, late):
    orders.pipeline(**TEXTS, group_by="material")
    updates(orders, "Pump")
    orders.lose_a_reply()
    updates(orders, "Pump", late)
    orders.run()
    assert account(orders) == {"rows": 2, "in_doubt": 1, "not_sent": 1}


def test_an_update_that_is_owed_stays_owed_when_it_is_respelt(orders):
    orders.pipeline(**TEXTS, key="material")
    updates(orders, BAD, "2.50")
    orders.run()
    losing_a_reply(orders, lambda: retry(orders, *sheet(orders.workspace, exported(orders.workspace), type="FERT")))
    updates(orders, BAD, "2.5")
    orders.run("--advance-state")
    resolve(orders)
    assert account(orders) == {"rows": 2, "loaded": 1, "not_sent": 1}
    assert orders.run().json["ok"]


@pytest.mark.parametrize("files", [[["A", "B", "A"]], [["A", "B"], ["A"]]], ids=["same file", "next file"])
def test_an_update_back_to_an_earlier_value_waits_behind_one_in_doubt(orders, files):
    orders.pipeline(**TEXTS, key="material")
    updates(orders, "A", name="0.csv")
    orders.run()
    updates(orders, "A", "B", name="0.csv")
    orders.lose_a_reply()
    for number, kinds in enumerate(files):
        updates(orders, *kinds, name=f"{number}.csv")
    orders.run("--advance-state")
    resolve(orders)
    assert account(orders) == {"rows": 3, "loaded": 2, "not_sent": 1}
    assert orders.run().json["ok"]
