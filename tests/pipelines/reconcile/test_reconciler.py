"""`cartage reconcile` against the ledger: what is loaded, changed, not loaded and gone, and what follows."""

import pytest

from tests.support.money import BY_CURRENCY, EXPECT, TO_SAP, documents, reconcile, totals
from tests.support.posting import committed, exported, once, report, sheet

SPLIT = ("source", "loaded", "open", "changed")
NO_KEY = TO_SAP | {"key": []}


def stored(books):
    folder = books.workspace.root / ".cartage/state/p/dev"
    return {file.name: file.read_bytes() for file in folder.iterdir() if "lock" not in file.name}


@pytest.mark.parametrize("incremental", [False, True])
def test_each_document_is_set_against_the_ledger_and_nothing_else_changes(books, incremental):
    books.pipeline(BY_CURRENCY, incremental=incremental)
    books.rows("1;1;EUR", "2;2;EUR", "3;4;USD", "4;8;USD;NUT")
    books.run("--advance-state")
    books.rows("1;1;EUR", "2;2.5;EUR;SEAL", "4;8;USD;NUT", "5;16;EUR")
    before = stored(books)
    ran = reconcile(books)
    assert (ran.code, documents(ran)) == (1, {"unchecked": 1, "changed": 1, "not_loaded": 2, "gone": 1})
    assert sorted((one["kind"], one["key"]) for one in ran.json["differences"]) == [
        ("changed", "2"),
        ("not_loaded", "4"),
        ("not_loaded", "5"),
    ]
    assert totals(ran.json, *SPLIT) == {
        "EUR": ("19.50", "3.00", "16.00", "0.50"),
        "USD": ("8.00", "4.00", "8.00", "-4.00"),
    }
    after = stored(books)
    del after["reconciliation.json"]
    assert (after, committed(books.mock)) == (before, once(1, 2, 3))


def test_unchecked_and_gone_are_no_differences(books):
    books.pipeline()
    books.rows("1;1;EUR", "2;2;EUR")
    books.run()
    books.rows("1;1;EUR")
    ran = books.cartage("reconcile", "p")
    assert (ran.code, "1 unchecked, 1 gone" in ran.out, "Nothing proves" in ran.out) == (0, True, True), ran.text


@pytest.mark.parametrize("incremental", [False, True])
@pytest.mark.parametrize("destination", [TO_SAP, NO_KEY], ids=["key", "no key"])
def test_a_loaded_fix_takes_its_rows_place(books, destination, incremental):
    books.pipeline(BY_CURRENCY, destination=destination, incremental=incremental)
    books.rows("1;1;EUR", "2;2;EUR;NUT")
    books.run()
    books.cartage("retry", "p", *sheet(books.workspace, exported(books.workspace), material="SEAL", amount="20"))
    for _ in range(2):
        ran = reconcile(books)
        assert (ran.code, documents(ran)) == (0, {"unchecked": 2})
        assert totals(ran.json, *SPLIT) == {"EUR": ("21", "21", "0", "0")}
        if incremental or destination is TO_SAP:
            books.run()


def test_a_snapshot_without_a_key_that_was_posted_twice_is_doubled(books):
    books.pipeline(BY_CURRENCY, destination=NO_KEY)
    books.rows("1;1;EUR", "1;1;EUR")
    books.run()
    assert documents(reconcile(books)) == {"unchecked": 2}
    books.run()
    ran = reconcile(books)
    assert (ran.code, documents(ran)["doubled"], totals(ran.json, "loaded")) == (1, 2, {"EUR": ("4",)})


def test_a_document_in_doubt_is_not_loaded(books):
    books.pipeline(BY_CURRENCY)
    books.rows("1;1;EUR")
    books.mock.faults.lose_commit_reply = 1
    books.run()
    ran = reconcile(books)
    assert (documents(ran), totals(ran.json, "loaded", "open")) == ({"not_loaded": 1}, {"EUR": ("0", "1")})
    books.cartage("ledger", "resolve", "p", "1", "--loaded")
    assert totals(reconcile(books).json, "loaded", "open") == {"EUR": ("1", "0")}


def test_entries_from_before_the_control_are_told_apart(books):
    books.pipeline()
    books.rows("1;1;EUR")
    books.run()
    books.pipeline(BY_CURRENCY)
    books.rows("1;1;EUR", "2;2;EUR")
    books.run()
    assert "no record of amount by currency" in report(books)["control_remarks"][0]
    assert totals(reconcile(books).json, "source", "loaded", "unrecorded") == {"EUR": ("3", "2", "1")}


def test_a_wrong_total_is_a_difference(books):
    books.pipeline(EXPECT)
    books.rows("1;1;EUR")
    books.expect("EUR,1")
    books.run()
    books.expect("EUR,2")
    ran = reconcile(books)
    assert (ran.code, totals(ran.json, "expected", "agrees")) == (1, {"EUR": ("2", False)})
    assert not report(books)["complete"]


def test_money_on_a_repeated_line_has_not_arrived(books):
    books.pipeline({"sum": "amount", "equals": 2})
    books.rows("1;1;EUR", "1;1;EUR")
    books.run()
    ran = reconcile(books)
    assert (ran.code, totals(ran.json, "loaded", "repeated")) == (1, {"": ("1", "1")})


def test_of_several_updates_the_last_counts(books):
    mapping = {"order": "HEADDATA.MATERIAL", "amount": "CLIENTDATA.NET_WEIGHT"}
    constants = {"HEADDATA.IND_SECTOR": "M", "HEADDATA.MATL_TYPE": "ROH", "CLIENTDATA.BASE_UOM": "EA"}
    materials = {"bapi": "BAPI_MATERIAL_SAVEDATA", "mapping": mapping, "constants": constants}
    books.pipeline({"sum": "amount"}, destination=TO_SAP | materials)
    books.rows("1;1;EUR", "1;2;EUR")
    assert books.run().code == 0
    ran = reconcile(books)
    assert (ran.code, documents(ran), totals(ran.json, "loaded", "repeated")) == (0, {"unchecked": 1}, {"": ("2", "1")})
    books.rows("1;1;EUR", "1;2;EUR", "1;3;EUR")
    assert documents(reconcile(books)) == {"changed": 1}


def test_a_difference_keeps_the_load_incomplete_until_it_is_accepted_as_it_stands(books):
    books.pipeline()
    books.rows("1;1;EUR")
    books.run()
    books.pipeline(transforms=[{"derive": {"customer": "'8'"}}])
    assert report(books)["complete"]
    assert reconcile(books).code == 1
    status = books.cartage("status", "--json").json
    assert (status["complete"], status["next"]) == (False, "cartage reconcile p -e dev")
    assert report(books)["obstacles"] == ["The last reconciliation found documents that differ: 1 changed."]
    for flags in (["--accept", "1"], ["--reason", "x"], ["--accept", "2", "--reason", "x"]):
        assert reconcile(books, *flags).code == 2
    assert reconcile(books, "--accept", "1", "--reason", "Merged later").code == 0
    ran = reconcile(books)
    assert (ran.code, ran.json["differences"][0]["accepted"]["reason"]) == (0, "Merged later")
    assert report(books)["complete"]
    books.pipeline(transforms=[{"derive": {"customer": "'9'"}}])
    assert reconcile(books).code == 1
    books.cartage("ledger", "forget", "p", "--yes")
    books.run()
    assert (report(books)["complete"], report(books)["reconciliation"]) == (True, None)


def test_a_dismissal_accepts_that_its_document_is_not_loaded(books):
    books.pipeline(BY_CURRENCY)
    books.rows("1;1;EUR", "2;2;EUR;NUT")
    books.run()
    books.cartage("rejects", "dismiss", "p", "--all")
    ran = reconcile(books)
    assert (ran.code, documents(ran)["not_loaded"]) == (0, 1)
    assert totals(ran.json, "open", "dismissed") == {"EUR": ("0", "2")}


def test_a_file_destination_goes_by_what_its_run_has_read(books):
    books.pipeline(BY_CURRENCY, destination={"connection": "exports"})
    books.rows("1;1;EUR", "2;2;EUR;NUT")
    assert documents(reconcile(books)) == {"not_loaded": 2}
    books.run()
    assert documents(reconcile(books)) == {"unchecked": 1, "not_loaded": 1}
    books.cartage("retry", "p", *sheet(books.workspace, exported(books.workspace), material="SEAL"))
    ran = reconcile(books)
    assert (ran.code, totals(ran.json, "unrecorded")) == (0, {"EUR": ("3",)})
    books.rows("1;5;EUR")
    assert documents(reconcile(books)) == {"changed": 1}


def test_all_goes_on_after_one_that_fails(books):
    books.pipeline()
    books.workspace.pipeline("a", controls=[{"sum": "nothing"}])
    books.rows("1;1;EUR")
    books.run()
    ran = books.cartage("reconcile", "--all", "--json")
    assert (ran.code, [(line["pipeline"], line["agrees"]) for line in ran.lines]) == (2, [("a", False), ("p", True)])


def test_the_report_has_totals_without_a_reconciliation_and_flags_an_old_one(books):
    books.pipeline(BY_CURRENCY)
    books.rows("1;1000.5;EUR", "2;2;EUR")
    books.run("--limit", 1)
    assert totals(report(books), "source", "loaded", "rest") == {"EUR": ("1002.50", "1000.50", "2.00")}
    reconcile(books)
    assert (totals(report(books), "open"), report(books)["reconciliation"]["is_stale"]) == ({"EUR": ("2.00",)}, False)
    books.run()
    assert totals(report(books), "loaded", "rest") == {"EUR": ("1002.50", "0.00")}
    for flags in (["p"], ["--all"]):
        assert books.cartage("report", *flags, "-o", books.workspace.root / "page.html").code == 0
        page = books.workspace.read("page.html")
        assert all(text in page for text in ("1,002.50", "older than the last posting", "Nothing proves"))


def test_without_a_key_an_amount_that_a_step_now_gives_otherwise_is_a_difference(books):
    def declare(amount):
        step = {"lookup": {"field": "amount", "values": {"5": amount}}}
        keyless = {name: value for name, value in TO_SAP.items() if name != "key"}
        books.pipeline({"sum": "amount", "equals": amount}, destination=keyless, transforms=[step], incremental=True)

    books.rows("1;5;EUR")
    declare("5")
    books.run()
    declare("5.00")
    assert reconcile(books).code == 0
    declare("50")
    ran = reconcile(books)
    assert (ran.code, documents(ran)) == (1, {"changed": 1})
