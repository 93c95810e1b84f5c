"""Which record is which."""

import json
import os

import pytest

from tests.support.posting import BAD, once
from tests.support.sap import MATERIALS

STEPS = """
    def shout(record):
        return record | {"material": record["material"] + "X"}

    def twice(records):
        return [record | {"material": f"{record['material']}{n}"} for record in records for n in (1, 2)]

    def picky(record):
        if record["material"] == "FUSSY1":
            raise ValueError("no")
        return record

    def fresh(records):
        return [{name: record[name] for name in ("order", "customer", "material")} for record in records]

    def pad(record):
        return record | {"order": record["order"].zfill(3)}

    def not_two(record):
        return record["order"] != "2"
"""


@pytest.fixture(autouse=True)
def steps(workspace):
    workspace.write("steps.py", STEPS)


def test_with_a_key_an_unchanged_record_is_skipped_for_good(orders):
    orders.pipeline(key="order", incremental=False)
    orders.file(1, 2)
    assert orders.run().json["state_advanced"]
    orders.file(2, 3, name="other.csv")
    assert orders.run().counts("skipped", "ok") == (3, 1)
    assert orders.committed == once(1, 2, 3)


def test_with_a_key_a_changed_record_is_rejected_where_it_would_create(orders):
    orders.pipeline(key="order")
    orders.file(1)
    orders.run()
    orders.file((1, "VALVE"), 2, (2, "VALVE"), 2, ("", "PUMP"))
    ran = orders.run()
    assert ran.counts("ok", "skipped", "rejected") == (1, 1, 3)
    assert [error["message"].split(",")[0] for error in ran.json["errors"]] == [
        "key 1 is loaded with other values",
        "key 2 is also on an earlier row with other values",
        "the key (order) is empty",
    ]
    assert orders.committed == once(1, 2)


def test_with_a_key_a_changed_record_is_sent_where_it_updates(orders):
    orders.pipeline(**MATERIALS, key="material", incremental=False)

    def load(*types):
        orders.workspace.write("data/m.csv", "material,type\n" + "".join(f"A,{kind}\n" for kind in types))
        return orders.run().counts("skipped", "ok")

    assert load("FERT") == (0, 1)
    assert load("ROH") == (0, 1)
    assert load("FERT") == (0, 1)
    assert load("FERT", "HALB") == (1, 1)
    assert load("FERT", "HALB") == (2, 0)
    assert load("FERT") == (0, 1)


def test_a_key_added_halfway_takes_over_the_loaded_rows(orders):
    orders.pipeline(incremental=False)
    orders.file(1, (2, BAD))
    orders.run()
    orders.pipeline(incremental=False, key="order")
    orders.file(1, 2)
    assert orders.run().counts("skipped", "ok") == (1, 1)
    assert orders.run().counts("skipped", "ok") == (2, 0)


def test_identical_lines_are_all_sent_and_each_only_once(orders):
    orders.file(1, 1, (2, BAD))
    orders.run()
    orders.file(1, (2, BAD), 1, 1)
    assert orders.run().counts("skipped", "ok") == (2, 1)
    assert orders.committed == {1: 3}


def test_a_changed_mapping_step_or_layout_resends_nothing(orders):
    orders.file(1, 2, (3, BAD))
    orders.run()
    orders.pipeline(
        transforms=[{"map": "steps:shout"}, {"filter": "steps:not_two"}], constants={"ORDER_HEADER_IN.DOC_TYPE": "ZA"}
    )
    orders.workspace.write("data/orders.csv", "material;order;customer;note\r\nPUMP;1;7;\r\nPUMP;2;7;\r\n")
    assert orders.run().counts("skipped", "filtered", "sent") == (1, 1, 0)


def test_an_incremental_files_entries_outlive_the_state_advance(orders):
    orders.file(1, (2, BAD))
    assert orders.run("--advance-state").json["state_advanced"]
    assert orders.run().json["read"] == 0
    orders.file(1, 2)
    assert orders.run().counts("skipped", "ok") == (1, 1)
    orders.file(1, 2, 3)
    assert orders.run().counts("skipped", "ok") == (2, 1)
    assert orders.committed == once(1, 2, 3)


def test_entries_go_once_their_rows_have_left_the_file(orders):
    orders.file(1, 2)
    orders.run()
    orders.file(3)
    assert orders.run().code == 0
    assert len(orders.entries()) == 1
    assert len(orders.cartage("ledger", "export", "p").out.splitlines()) == 4


def test_a_renamed_file_is_not_loaded_again_nor_when_it_grows(orders):
    path = orders.file(1, 2)
    orders.run()
    path.rename(path.with_name("orders.1.csv"))
    orders.file(3)
    assert orders.run().counts("read", "ok") == (1, 1)
    orders.file(1, 2, 4, name="orders.1.csv")
    assert orders.run().counts("skipped", "ok") == (2, 1)
    assert orders.committed == once(1, 2, 3, 4)


def test_any_other_source_starts_a_new_load_when_state_advances(orders):
    orders.pipeline(incremental=False)
    assert "has no 'key'" in orders.cartage("validate").out
    orders.file(1, (2, BAD))
    orders.run()
    orders.file(1, 2)
    assert orders.run().counts("skipped", "ok") == (1, 1)
    assert orders.run().counts("skipped", "ok") == (0, 2)
    orders.pipeline(incremental=False, key="order")
    assert "warning" not in orders.cartage("validate").out


ANSWERS = [
    (["--same-load"], {}, 1),
    (["--new-load"], {}, 2),
    ([], {"on_repeat": "same_load"}, 1),
    ([], {"on_repeat": "new_load"}, 2),
]


@pytest.mark.parametrize(("flags", "options", "times"), ANSWERS)
@pytest.mark.parametrize("advance", [[], ["--advance-state"]])
def test_a_new_file_that_repeats_an_open_load_is_asked_about(orders, flags, options, times, advance):
    orders.file(1, (2, BAD))
    orders.run(*advance)
    orders.file(1, 2, name="orders_fixed.csv")
    asked = orders.run()
    assert (asked.code, orders.committed) == (3, once(1)) and "repeats 1 loaded rows of orders.csv" in asked.err
    orders.pipeline(**options)
    orders.run(*flags)
    assert orders.run().code != 3
    assert orders.committed == {1: times, 2: 1}


def test_a_row_that_a_file_and_its_fixed_copy_both_hold_is_sent_once(orders):
    orders.file(1, 2, 3)
    orders.lose_a_reply()
    orders.file(1, 2, 3, 4, name="orders_copy.csv")
    orders.run("--same-load")
    assert orders.committed == once(1, 2, 3, 4)


def test_a_new_file_may_repeat_a_complete_load(orders):
    orders.file(1)
    orders.run()
    orders.file(1, 2, name="tuesday.csv")
    assert (orders.run().code, orders.committed) == (0, {1: 2, 2: 1})


@pytest.mark.parametrize(("flags", "options", "times"), ANSWERS)
def test_a_changed_file_that_keeps_some_rows_and_lacks_others_is_asked_about(orders, flags, options, times):
    orders.file(1, 2)
    orders.run()
    orders.file(1, 3)
    asked = orders.run()
    assert (asked.code, orders.committed) == (3, once(1, 2)) and "keeps 1 of its loaded rows and lacks 1" in asked.err
    orders.pipeline(**options)
    assert orders.run(*flags).code == 0
    assert orders.committed == {1: times, 2: 1, 3: 1}


def test_an_unfinished_file_in_which_every_row_has_changed_is_asked_about(orders):
    orders.file(1, (2, BAD))
    orders.run()
    orders.workspace.write("data/orders.csv", "order,customer,material,checked\n1,7,PUMP,yes\n2,7,PUMP,yes\n")
    assert (orders.run().code, orders.run("--same-load").code, orders.committed) == (3, 3, once(1))


def test_nothing_is_asked_where_sending_again_only_updates(orders):
    orders.pipeline(**MATERIALS)
    orders.workspace.write("data/m.csv", "material,type\nA,FERT\nB,FERT\n")
    orders.run()
    orders.workspace.write("data/m.csv", "material,type\nA,FERT\nB,ROH\n")
    assert orders.run().counts("skipped", "ok") == (1, 1)


def former_state(orders, path):
    stat = path.stat()
    orders.store("state.json", json.dumps({"files": {path.name: f"{stat.st_mtime_ns}-{stat.st_size}"}}))


def test_a_fingerprint_of_cartage_0_5_becomes_a_content_hash(orders):
    former_state(orders, path := orders.file(1))
    assert orders.run().json["read"] == 0
    assert json.loads(orders.stored("state.json"))["files"]["orders.csv"].startswith("sha256:")
    os.utime(path, (1, 1))
    assert orders.run().json["read"] == 0
    orders.file(1, 2)
    assert (orders.run().code, orders.committed) == (3, {})


@pytest.mark.parametrize(("flag", "posted"), [("--same-load", once(2)), ("--new-load", once(1, 2))])
def test_a_fingerprint_of_cartage_0_5_that_no_longer_matches_is_asked_about(orders, flag, posted):
    former_state(orders, path := orders.file(1))
    os.utime(path, (1, 1))
    assert "loaded by Cartage 0.5" in orders.run().err
    assert orders.run(flag).code == 0
    orders.file(1, 2)
    assert (orders.run().code, orders.committed) == (0, posted)


def test_records_that_a_step_adds_are_counted_and_sent_once(orders):
    orders.pipeline(transforms=[{"batch": "steps:twice"}, {"map": "steps:picky"}])
    orders.file(1, (2, "FUSSY"))
    assert orders.run().counts("read", "added", "ok", "rejected") == (2, 2, 2, 2)
    orders.file(1, 2)
    assert orders.run().counts("skipped", "ok") == (2, 2)
    assert orders.committed == {1: 2, 2: 2}


def test_a_step_that_hides_the_rows_needs_a_key(orders):
    orders.pipeline(transforms=[{"batch": "steps:fresh"}])
    orders.file(1)
    assert "set 'key'" in orders.run().err
    orders.pipeline(transforms=[{"batch": "steps:fresh"}], key="order")
    assert orders.run().json["ok"] == 1


def test_a_row_rejected_by_a_step_rejects_its_document(orders):
    orders.pipeline(transforms=[{"map": "steps:picky"}], group_by="order")
    orders.file(1, 2, (1, "FUSSY1"), (3, "FUSSY1"), (2, "VALVE"))
    assert orders.run().counts("ok", "rejected") == (2, 3)
    orders.file(1, 2, (1, "SEAL"), 3, (2, "VALVE"))
    assert orders.run().counts("skipped", "ok") == (2, 3)
    assert orders.committed == once(1, 2, 3)


def test_a_rejected_row_finds_its_document_though_a_later_step_changes_the_key(orders):
    orders.pipeline(transforms=[{"map": "steps:picky"}, {"map": "steps:pad"}], group_by="order")
    orders.file(1, (1, "FUSSY1"), 2)
    assert orders.run().counts("ok", "rejected") == (1, 2)


@pytest.mark.parametrize("line", ["01,7,FUSSY1", "1,7", ",7,PUMP"])
def test_nothing_is_sent_if_a_rejected_rows_document_cannot_be_told(orders, line):
    orders.pipeline(transforms=[{"map": "steps:picky"}, *[{"map": "steps:pad"}] * ("FUSSY" in line)], group_by="order")
    orders.workspace.write("data/orders.csv", f"order,customer,material\n1,7,PUMP\n2,7,PUMP\n{line}\n")
    ran = orders.run()
    assert (ran.code, orders.committed) == (3, {}) and "orders.csv:4" in ran.err


def test_without_a_ledger_everything_is_sent_again(orders):
    orders.pipeline(ledger=False)
    orders.file(1, (2, BAD))
    orders.run()
    orders.run()
    assert orders.committed == {1: 2}


@pytest.mark.parametrize("incremental", [True, False])
def test_a_run_while_the_file_is_away_does_not_end_its_load(orders, incremental):
    orders.pipeline(incremental=incremental)
    orders.file(1, (2, BAD))
    orders.run()
    orders.file().unlink()
    assert orders.run().json["state_advanced"]
    orders.file(1, 2)
    assert (orders.run().code, orders.committed) == (0, once(1, 2))


def test_the_rejects_of_an_export_stay_open_when_the_next_one_replaces_it(orders):
    orders.file(1, (2, BAD))
    orders.run("--advance-state")
    orders.file(3)
    assert orders.run("--new-load").code == 0
    assert orders.cartage("report", "p", "--json").json["destinations"][0]["open_reject_count"] == 1
