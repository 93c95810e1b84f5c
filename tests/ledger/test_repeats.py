"""Keys and rows that come again in another spelling, or from a file that is now read better."""

import pytest

from cartage_core.state.spelling import has_lost_digits, loose_key, loose_row
from tests.support.posting import BAD, account, exported, once, retry, sheet
from tests.support.sap import ORDERS


@pytest.mark.parametrize(("loaded", "respelt"), [("0001", "1"), ("a1", "A1"), ("1", "1.0"), ("1000", "1.000E+03")])
def test_a_respelt_key_is_a_question_whose_answer_is_remembered(orders, loaded, respelt):
    orders.pipeline(key="order", incremental=False)
    orders.file(loaded)
    orders.run()
    orders.file(respelt, 7)
    asked = orders.run()
    assert (asked.json["fatal_code"], len(orders.mock.committed())) == ("repeated_rows", 1) and loaded in asked.err
    assert orders.run("--same-load").counts("skipped", "ok") == (1, 1)
    assert (orders.run().counts("skipped", "ok"), account(orders)) == ((2, 0), {"rows": 2, "loaded": 2})


def test_a_respelt_key_may_be_another_record(orders):
    orders.pipeline(key="order", incremental=False)
    orders.file("01")
    orders.run()
    orders.file(1)
    assert (orders.run("--new-load").json["ok"], orders.run().code, orders.committed) == (1, 0, {1: 2})


def test_two_spellings_in_one_file_are_two_keys(orders):
    orders.pipeline(key="order")
    orders.file("01", 1)
    assert orders.run().json["ok"] == 2
    orders.file("01", 1, "001")
    assert orders.run().json["ok"] == 1


def test_a_copy_that_a_spreadsheet_saved_beside_the_file_is_a_question(orders):
    orders.pipeline(key="order")
    orders.file("01", name="a.csv")
    orders.file(1, name="b.csv")
    assert (orders.run().code, orders.committed) == (3, {})


def test_a_key_that_a_sheet_has_respelt_is_not_posted_again_from_the_source(orders):
    orders.pipeline(key="order")
    orders.file(("003", BAD))
    orders.run()
    retry(orders, *sheet(orders.workspace, exported(orders.workspace), order="3", material="PUMP"))
    orders.file("003")
    assert (orders.run().code, orders.committed) == (0, once(3))
    orders.file(("003", "SEAL"))
    assert (orders.run().code, orders.run("--same-load").code, orders.committed) == (3, 1, once(3))


def test_a_key_that_has_lost_digits_is_a_reject(orders):
    orders.pipeline(key="order")
    orders.file("4.71123E+12", 2)
    assert ([error["code"] for error in orders.run().json["errors"]], orders.committed) == (["key_rounded"], once(2))


def test_other_respelt_values_under_a_loaded_key_are_rejected_until_a_person_accepts_them(orders):
    orders.pipeline(key="order")
    orders.file((1, "0010"))
    orders.run()
    orders.file((1, "10"))
    assert (orders.run().code, account(orders)) == (1, {"rows": 1, "open": 1})
    assert (orders.run("--same-load").code, account(orders)) == (0, {"rows": 1, "loaded": 1})


@pytest.mark.parametrize("last", [3, ("03", BAD)])
def test_without_a_key_respelt_rows_are_a_question_also_when_all_are(orders, last):
    orders.file("01", "02", last)
    orders.run()
    orders.file(1, 2, 3)
    assert (orders.run().json["fatal_code"], orders.run("--same-load").code) == ("repeated_rows", 0)
    assert (orders.committed, account(orders)) == (once(1, 2, 3), {"rows": 3, "loaded": 3})


def test_a_row_in_doubt_is_known_in_another_spelling(orders):
    orders.file("01", "02")
    orders.lose_a_reply()
    orders.file(1, 2)
    assert (orders.run().code, orders.run("--same-load").counts("in_doubt", "ok")) == (3, (1, 1))
    assert (orders.committed, account(orders)) == (once(1, 2), {"rows": 2, "loaded": 1, "in_doubt": 1})


@pytest.mark.parametrize("options", [{}, {"key": "material"}])
def test_a_file_with_unchanged_bytes_keeps_its_entries_however_it_is_read(orders, workspace, options):
    def read_as(encoding):
        source = {"connection": "files", "path": "*.csv", "encoding": encoding}
        workspace.pipeline(source=source, destination={"connection": "sap", **ORDERS, **options})
        return orders.run()

    workspace.write("data/a.csv", f"order,customer,material\n1,7,TÜR\n2,7,{BAD}\n".encode())
    assert read_as("cp1252").counts("ok", "rejected") == (1, 1)
    assert read_as("utf-8").counts("skipped", "ok", "rejected") == (1, 0, 1)
    assert (orders.committed, account(orders)) == (once(1), {"rows": 2, "loaded": 1, "open": 1})


def test_the_loose_hashes_never_change():
    assert loose_key(["0010", "a"]) == loose_key(["10.0", "A"]) == "8e04bd3bfc518417d94605c7c6475613"
    assert (
        loose_row({"n": "2.50", "day": "2026-01-31"})
        == loose_row({"N": "2,5", "day": "1/31/26"})
        == "20f57c63cee344c777e0f035678c692d"
    )
    assert loose_key(["4711000000001"]) != loose_key(["4711000000002"])
    assert [has_lost_digits(text) for text in ("4.7E+12", "1.25E+02", "12E3")] == [True, False, False]
