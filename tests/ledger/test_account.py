"""The account of a load, and when a reject closes."""

import json
import os

import duckdb
import pytest

from tests.support.posting import BAD, account, csv, exported, once, report, retry, sheet
from tests.support.sap import ORDERS

WANTED = {"filter": "steps:wanted"}
KNOWN = {"lookup": {"field": "material", "values": {name: name for name in ("PUMP", "SEAL", "OLD")}}}
KEYS = pytest.mark.parametrize("options", [{}, {"key": "order"}, {"group_by": "order"}], ids=str)


@pytest.fixture(autouse=True)
def steps(workspace):
    workspace.write("steps.py", "def wanted(record):\n    return record['material'] != 'OLD'\n")


def fix(orders, *numbers, material="PUMP"):
    rows = [row for row in exported(orders.workspace) if int(row["order"]) in numbers]
    return retry(orders, *sheet(orders.workspace, rows, material=material))


class TestEveryRowHasOneState:
    @KEYS
    def test_a_fix_takes_the_place_of_its_row(self, orders, options):
        orders.pipeline(**options)
        orders.file(*range(1, 8), (8, BAD), (9, BAD), (10, BAD))
        orders.run()
        ran = fix(orders, 8)
        assert account(orders) == {"rows": 10, "loaded": 8, "open": 2}
        assert ran.json["account"] == report(orders)["account"]
        orders.run()
        assert account(orders) == {"rows": 10, "loaded": 8, "open": 2}

    @KEYS
    def test_all_six_states(self, orders, options):
        orders.pipeline(transforms=[WANTED], **options)
        orders.file(1, (2, "OLD"), (3, BAD), (4, BAD))
        orders.run("--advance-state")
        orders.cartage("rejects", "dismiss", "p", exported(orders.workspace)[0]["_id"])
        orders.file(5, 6, name="z.csv")
        orders.lose_a_reply()
        states = dict.fromkeys(["loaded", "filtered", "open", "in_doubt", "dismissed", "not_sent"], 1)
        assert account(orders) == {"rows": 6, **states}
        orders.cartage("ledger", "resolve", "p", "--all", "--not-loaded")
        assert (account(orders)["not_sent"], account(orders)["rows"]) == (2, 6)

    @KEYS
    def test_an_overwritten_export_stays_in_the_account(self, orders, options):
        orders.pipeline(transforms=[WANTED], **options)
        for rows in ([1, 2, (3, "OLD")], [4, (5, "OLD")], [4, (5, "OLD"), 6]):
            orders.file(*rows)
            assert orders.run().code == 0
        assert account(orders) == {"rows": 6, "loaded": 4, "filtered": 2}

    def test_a_renamed_file_is_counted_once(self, orders):
        orders.pipeline(transforms=[WANTED], key="order", incremental=False)
        path = orders.file(1, (2, "OLD"), (3, BAD))
        orders.run()
        path.rename(path.with_name("other.csv"))
        orders.run()
        assert account(orders) == {"rows": 3, "loaded": 1, "filtered": 1, "open": 1}

    def test_identical_lines_under_one_key_share_their_fate(self, orders):
        orders.pipeline(key="order")
        orders.file(1, 1, (2, BAD), (2, BAD))
        orders.run()
        assert account(orders) == {"rows": 4, "loaded": 2, "open": 2}
        fix(orders, 2)
        assert (account(orders), orders.committed) == ({"rows": 4, "loaded": 4}, once(1, 2))

    def test_a_row_that_is_refused_though_it_is_loaded_counts_once(self, orders):
        orders.pipeline(key="order", incremental=False)
        orders.file(1)
        orders.run()
        orders.pipeline(key="order", incremental=False, constants={"ORDER_HEADER_IN.DOC_TYPE": "ZA"})
        assert (orders.run().code, account(orders)) == (1, {"rows": 1, "open": 1})
        orders.cartage("rejects", "dismiss", "p", "--all")
        assert (orders.run().code, account(orders)) == (0, {"rows": 1, "loaded": 1})

    def test_a_row_that_leaves_before_it_is_sent_is_not_forgotten(self, orders):
        orders.pipeline(key="order")
        orders.file(1, 2)
        orders.lose_a_reply()
        orders.cartage("ledger", "resolve", "p", "--all", "--loaded")
        orders.file(3)
        orders.run()
        assert [one["code"] for one in report(orders)["open_rejects"]] == ["left_unsent"]
        orders.file(2, name="again.csv")
        orders.run()
        assert (account(orders), orders.committed) == ({"rows": 3, "loaded": 3}, once(1, 2, 3))

    def test_an_output_that_is_replaced_has_the_last_run_and_its_retries(self, orders, workspace):
        workspace.pipeline(transforms=[KNOWN, WANTED])
        orders.file(1, (2, "?"), (3, "?"), (4, "OLD"))
        workspace.run()
        fix(orders, 2)
        assert account(orders) == {"rows": 4, "loaded": 2, "filtered": 1, "open": 1}
        orders.file(5, 6)
        workspace.run()
        assert account(orders) == {"rows": 2, "loaded": 2} and report(orders)["complete"]

    def test_a_load_with_no_ledger_keeps_counts_and_no_hash_for_each_row(self, orders, workspace):
        workspace.connection("duck", "dlt", destination="duckdb", credentials="w.duckdb")
        merged = {"connection": "duck", "write_disposition": "merge", "primary_key": "order"}
        workspace.pipeline(engine="dlt", transforms=[KNOWN], destination=merged)
        orders.file(*range(1, 2000), (2000, "?"), (2001, "?"))
        workspace.run()
        assert sum(path.stat().st_size for path in (workspace.root / ".cartage/state").rglob("*.json*")) < 10_000
        orders.file(2000, *range(1999, 0, -1), 2002)
        workspace.run()
        assert account(orders) == {"rows": 2002, "loaded": 2001, "open": 1}
        assert [row["order"] for row in exported(workspace)] == ["2001"]

    def test_starting_over_starts_the_account_afresh(self, orders):
        orders.file(1, (2, BAD))
        orders.run()
        orders.file(1, 2, 3)
        assert orders.run("--full-refresh", "--resend").code == 0
        assert account(orders) == {"rows": 3, "loaded": 3}


class TestARejectClosesOnEvidence:
    def test_not_because_another_row_with_its_key_is_loaded(self, orders):
        orders.pipeline(key="order")
        orders.file((1, BAD))
        orders.run("--advance-state")
        orders.file(1, name="z.csv")
        assert (orders.run().code, account(orders)) == (0, {"rows": 2, "loaded": 1, "open": 1})

    @KEYS
    @pytest.mark.parametrize("edited", [False, True])
    def test_when_it_or_its_fix_is_filtered(self, orders, options, edited):
        orders.pipeline(**options, transforms=[{"lookup": {"field": "material", "values": {"PUMP": "PUMP"}}}])
        orders.file(1, (2, "?" if edited else "OLD"))
        orders.run()
        orders.pipeline(**options, transforms=[WANTED])
        orders.file(1, (2, "OLD"))
        assert (orders.run().code, account(orders)) == (0, {"rows": 2, "loaded": 1, "filtered": 1})

    @KEYS
    def test_with_no_fix_it_stays_open_and_can_be_retried(self, orders, options):
        orders.pipeline(**options)
        orders.file(1, (2, BAD))
        orders.run()
        orders.file(1)
        assert "have left the source" in orders.run().json["cautions"][0]
        assert [one["gone"] for one in report(orders)["open_rejects"]] == [True]
        assert (fix(orders, 2).code, account(orders), orders.committed) == (0, {"rows": 2, "loaded": 2}, once(1, 2))

    def test_a_new_row_with_its_key_is_its_fix_in_any_file(self, orders):
        orders.pipeline(key="order")
        orders.file(1, (2, BAD), (3, BAD))
        orders.run()
        orders.file(1)
        orders.file(2, name="z.csv")
        orders.run()
        assert account(orders) == {"rows": 3, "loaded": 2, "open": 1}

    def test_a_fix_that_is_not_reached_leaves_its_reject_open(self, orders):
        orders.pipeline(key="order")
        orders.file((1, BAD), (2, BAD))
        orders.run()
        orders.file(1, 2)
        orders.lose_a_reply()
        assert account(orders) == {"rows": 2, "open": 1, "in_doubt": 1}

    def test_a_changed_row_that_is_put_back_is_loaded_again(self, orders):
        orders.pipeline(key="order")
        for material, code in [("PUMP", 0), ("SEAL", 1), ("PUMP", 0)]:
            orders.file((1, material), 2)
            assert orders.run().code == code
        assert account(orders) == {"rows": 2, "loaded": 2}

    def test_a_repeated_key_that_is_deleted_is_not_closed_by_the_first(self, orders):
        orders.pipeline(key="order")
        orders.file(1, (1, "SEAL"))
        orders.run()
        orders.file(1)
        orders.run()
        assert account(orders) == {"rows": 2, "loaded": 1, "open": 1}

    @pytest.mark.parametrize(("flag", "still_open"), [("--same-load", ["3"]), ("--new-load", ["2", "3"])])
    def test_without_a_key_unequal_numbers_are_a_question(self, orders, flag, still_open):
        orders.file(1, (2, BAD), (3, BAD))
        orders.run()
        orders.file(1, 2)
        assert (orders.run().json["fatal_code"], orders.committed) == ("repeated_rows", once(1))
        assert (orders.run(flag).code, orders.committed) == (0, once(1, 2))
        assert [row["order"] for row in exported(orders.workspace)] == still_open

    def test_without_a_key_a_row_that_is_nothing_like_it_is_a_question(self, orders):
        orders.file((2, BAD))
        orders.run()
        orders.file(9)
        assert (orders.run().code, orders.run("--new-load").code) == (3, 0)
        assert account(orders) == {"rows": 2, "loaded": 1, "open": 1}


class TestDocuments:
    @pytest.fixture(autouse=True)
    def order_with_a_bad_item(self, orders):
        orders.pipeline(group_by="order", transforms=[KNOWN])
        orders.file(1, (1, "?"), 2)
        orders.run("--advance-state")

    def items(self, orders):
        documents = [one["params"] for one in orders.mock.committed()]
        return {int(one["ORDER_HEADER_IN"]["PURCH_NO_C"]): len(one["ORDER_ITEMS_IN"]) for one in documents}

    def test_a_late_item_joins_the_open_rejects(self, orders):
        orders.file((1, "SEAL"), name="z.csv")
        assert (orders.run().code, account(orders)) == (1, {"rows": 4, "loaded": 1, "open": 3})
        bad = [row for row in exported(orders.workspace) if row["material"] == "?"]
        assert retry(orders, *sheet(orders.workspace, bad, material="SEAL")).json["ok"] == 3
        assert (orders.run().code, self.items(orders), account(orders)) == (0, {1: 3, 2: 1}, {"rows": 4, "loaded": 4})

    def test_a_late_item_of_a_loaded_document_is_rejected_alone(self, orders):
        orders.file(1, (1, "SEAL"), 2, (2, "SEAL"))
        assert orders.run().counts("ok", "skipped", "rejected") == (2, 1, 1)
        assert account(orders) == {"rows": 4, "loaded": 3, "open": 1}

    def test_unequal_numbers_within_a_document_are_a_question(self, orders):
        orders.file(1, (1, "SEAL"), (1, "OLD"), 2)
        assert (orders.run().code, orders.run("--same-load").code, self.items(orders)) == (3, 0, {1: 3, 2: 1})

    def test_a_document_that_has_lost_its_bad_row_waits_for_a_word(self, orders):
        orders.file(1, 2)
        ran = orders.run()
        assert (ran.code, self.items(orders)) == (1, {2: 1}) and "--same-load" in ran.json["errors"][0]["message"]
        assert orders.run("--same-load").code == 0
        assert (self.items(orders), account(orders)) == ({1: 1, 2: 1}, {"rows": 3, "loaded": 2, "dismissed": 1})

    def test_a_dismissal_takes_the_document_and_lasts_while_it_is_unchanged(self, orders):
        assert "Dismissed 2" in orders.cartage("rejects", "dismiss", "p", exported(orders.workspace)[1]["_id"]).out
        orders.file(1, (1, "?"), 2, 3)
        assert (orders.run().code, account(orders)) == (0, {"rows": 4, "loaded": 2, "dismissed": 2})
        orders.file(1, (1, "SEAL"), 2, 3)
        assert (orders.run().code, self.items(orders)) == (0, {1: 2, 2: 1, 3: 1})
        assert account(orders) == {"rows": 4, "loaded": 4}


@pytest.mark.parametrize("destination", ["sap", "exports"])
def test_a_dismissed_row_no_longer_fails_a_run(orders, workspace, destination):
    if destination == "exports":
        workspace.pipeline(transforms=[KNOWN])
    orders.file(1, (2, BAD))
    workspace.run()
    orders.cartage("rejects", "dismiss", "p", "--all")
    assert (workspace.run().code, account(orders)) == (0, {"rows": 2, "loaded": 1, "dismissed": 1})


class TestComplete:
    def test_not_without_rows(self, orders):
        orders.file()
        assert (orders.run().code, report(orders)["complete"], report(orders)["unread"]) == (0, False, [])

    @pytest.mark.parametrize("incremental", [True, False])
    def test_not_while_a_file_is_unread(self, orders, incremental):
        orders.pipeline(key="order", incremental=incremental)
        path = orders.file(1)
        orders.run()
        os.utime(path, (1, 1))
        assert report(orders)["complete"]
        orders.file(1, 2)
        orders.file(3, name="z.csv")
        assert (report(orders)["complete"], report(orders)["unread"]) == (False, ["orders.csv", "z.csv"])
        assert orders.run("--dry-run").json["account"] is None and account(orders)["unread_files"] == 2

    def test_not_when_the_source_cannot_be_reached(self, orders, workspace):
        orders.file(1)
        orders.run()
        (workspace.root / "data").rename(workspace.root / "away")
        assert (report(orders)["account"]["unread_files"], report(orders)["complete"]) == (None, False)


class TestAppendedTables:
    @pytest.fixture(autouse=True)
    def table(self, workspace, orders):
        workspace.connection("duck", "dlt", destination="duckdb", credentials="w.duckdb")
        self.pipeline(workspace, incremental=True)

    def pipeline(self, workspace, incremental):
        source = {"connection": "files", "path": "*.csv", "incremental": incremental}
        table = {"connection": "duck", "dataset_name": "raw", "table_name": "t"}
        workspace.pipeline(engine="dlt", source=source, transforms=[KNOWN], destination=table)

    def rows(self, workspace):
        with duckdb.connect(workspace.root / "w.duckdb") as database:
            return sorted(int(number) for (number,) in database.sql('SELECT "order" FROM raw.t').fetchall())

    def test_a_line_that_is_appended_to_a_loaded_file_is_all_that_is_added(self, workspace, orders):
        for numbers in ([1, 2], [1, 2, 3]):
            workspace.write("data/a.csv", csv(*numbers))
            assert workspace.run().code == 0
        assert (self.rows(workspace), account(orders)) == ([1, 2, 3], {"rows": 3, "loaded": 3})

    def test_snapshots_pile_up(self, workspace, orders):
        self.pipeline(workspace, incremental=False)
        workspace.write("data/a.csv", csv(1, 2))
        assert (workspace.run().code, workspace.run().code) == (0, 0)
        assert (self.rows(workspace), account(orders)) == ([1, 1, 2, 2], {"rows": 4, "loaded": 4})

    def test_a_fix_that_respells_other_rows_is_a_question(self, workspace, orders):
        workspace.write("data/a.csv", csv("01", 2, ("03", "?")))
        workspace.run()
        workspace.write("data/a.csv", csv(1, 2, 3))
        assert (workspace.run().json["fatal_code"], workspace.run("--same-load").code) == ("repeated_rows", 0)
        assert (self.rows(workspace), account(orders)) == ([1, 2, 3], {"rows": 3, "loaded": 3})


def test_a_cursors_increments_add_up(workspace, orders):
    code = (
        "import dlt, json, pathlib\ndef rows():\n    text = pathlib.Path(__file__).with_name('rows.json').read_text()\n"
    )
    workspace.write("feed.py", code + "    return dlt.resource(json.loads(text), name='rows')\n")
    source = {"type": "dlt", "ref": "feed:rows", "incremental": {"cursor": "n"}}
    workspace.pipeline(engine="dlt", source=source, destination={"connection": "sap", **ORDERS, "key": "order"})
    rows = [{"n": 1, "order": "1", "material": "PUMP"}, {"n": 2, "order": "2", "material": BAD}]
    for more in ([], [{"n": 3, "order": "3", "material": "PUMP"}], [{"n": 4, "order": "2", "material": "PUMP"}]):
        rows += more
        workspace.write("rows.json", json.dumps([row | {"customer": "7"} for row in rows]))
        orders.run("--advance-state")
    assert (account(orders), report(orders)["complete"]) == ({"rows": 3, "loaded": 3}, True)
