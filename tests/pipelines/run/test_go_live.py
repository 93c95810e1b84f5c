"""Sequences of ordinary actions that could post a record twice, lose one, or make the report lie."""

import signal

import duckdb
import openpyxl
import pytest

from tests.support.posting import BAD, csv, exported, once, retry, sheet
from tests.support.sap import MATERIALS, ORDERS

CODE = """
    import os, pathlib, signal, sys
    import dlt

    def rows():
        lines = (pathlib.Path(__file__).parent / "feed.txt").read_text().split()
        pairs = enumerate(line.split(",") for line in lines)
        return [{"n": n, "order": order, "customer": "7", "material": material} for n, (order, material) in pairs]

    def feed():
        return dlt.resource(rows(), name="feed")

    @dlt.resource
    def own_cursor(n=dlt.sources.incremental("n")):
        yield rows()

    def strict(record):
        if record["material"] == "BAD":
            raise ValueError("bad")
        return record

    def unpad(record):
        return record | {"order": record["order"].lstrip("0")}

    def tell(records):
        raise ValueError(records[0]["customer"])

    def leave(record):
        sys.exit(0)

    def interrupt(record):
        os.kill(os.getpid(), signal.SIGINT)
"""
STRICT = {"map": "steps:strict"}


@pytest.fixture(autouse=True)
def code(workspace):
    workspace.write("steps.py", CODE)


def report(orders):
    assert orders.cartage("report", "p", "-o", orders.workspace.root / "r.html").code == 0
    return orders.cartage("report", "p", "--json").json["destinations"][0]


def fixed(orders, **changes):
    return sheet(orders.workspace, exported(orders.workspace), **changes or {"material": "PUMP"})


def from_dlt(orders, lines, ref="steps:feed"):
    orders.workspace.write("feed.txt", lines)
    source = {"type": "dlt", "ref": ref, **({"incremental": {"cursor": "n"}} if ref == "steps:feed" else {})}
    orders.workspace.pipeline(engine="dlt", source=source, destination={"connection": "sap", **ORDERS})


def rename(path, name):
    return path.rename(path.with_name(name))


class TestStartingOver:
    def test_it_asks_also_when_the_load_has_ended(self, orders):
        from_dlt(orders, "1,PUMP")
        orders.run()
        assert (orders.run("--full-refresh").code, orders.committed) == (3, once(1))

    def test_it_asks_for_state_of_cartage_0_5(self, orders):
        orders.file(1)
        orders.store("state.json", '{"files": {"orders.csv": "1-1"}}')
        assert (orders.run("--full-refresh").code, orders.committed) == (3, {})

    def test_one_that_stops_before_sending_has_forgotten_nothing(self, orders):
        orders.file(1)
        orders.run()
        orders.pipeline(mapping=ORDERS["mapping"] | {"typo": "ORDER_HEADER_IN.NAME"})
        assert orders.run("--full-refresh", "--resend").code == 2
        orders.pipeline()
        orders.file(1, 2)
        assert (orders.run().code, orders.committed) == (0, once(1, 2))

    def test_it_asks_before_the_first_of_several_destinations(self, orders):
        orders.workspace.pipeline(destinations=[{"connection": "exports"}, {"connection": "sap", **ORDERS}])
        orders.file(1)
        orders.workspace.run()
        ran = orders.workspace.run("--full-refresh")
        assert (ran.code, ran.out) == (3, "")


class TestRenamesAndCopies:
    def test_rejects_that_loaded_under_a_new_name_are_closed(self, orders):
        path, orders.mock.faults.fail_commit = orders.file(1, 2), 1
        orders.run()
        orders.mock.faults.fail_commit = 0
        rename(path, "other.csv")
        orders.run()
        assert (retry(orders).json["read"], orders.committed, report(orders)["complete"]) == (0, once(1, 2), True)

    def test_open_rejects_follow_their_file(self, orders):
        path = orders.file(1, (2, BAD))
        orders.run("--advance-state")
        rename(path, "other.csv")
        orders.run()
        retry(orders, *fixed(orders))
        orders.file(1, 2, name="other.csv")
        assert (orders.run().code, orders.committed) == (0, once(1, 2))

    def test_a_file_renamed_and_renamed_back(self, orders):
        path = orders.file(1)
        orders.run()
        path = rename(path, "b.csv")
        orders.file((9, BAD), name="z.csv")
        orders.run()
        rename(path, "orders.csv")
        orders.run()
        orders.file(1, 2)
        orders.run()
        assert orders.committed == once(1, 2)

    def test_an_edit_to_a_fixed_copy_is_asked_about(self, orders):
        orders.file(1, 2, (3, BAD))
        orders.run("--advance-state")
        orders.file(1, 2, 3, name="v2.csv")
        orders.run("--same-load")
        orders.file((1, "VALVE"), 2, 3, name="v2.csv")
        assert (orders.run().code, orders.committed) == (3, once(1, 2, 3))

    def test_a_copy_of_retried_rows_is_asked_about(self, orders):
        orders.file((1, BAD))
        orders.run()
        retry(orders, *fixed(orders))
        orders.file(1, name="v2.csv")
        assert (orders.run().code, orders.committed) == (3, once(1))

    def test_an_answer_is_remembered_and_a_row_that_comes_back_is_known(self, orders):
        orders.file(1, 2, (3, BAD))
        orders.run()
        orders.file(1, (3, BAD))
        assert (orders.run("--same-load").code, orders.run().code) == (1, 1)
        for numbers in ([1, 2, 3], [1, 2, 3, 4]):
            orders.file(*numbers)
            assert orders.run().code == 0
        assert orders.committed == once(1, 2, 3, 4)

    def test_a_fixed_copy_for_an_appended_table(self, workspace):
        workspace.connection("duck", "dlt", destination="duckdb", credentials="w.duckdb")
        workspace.pipeline(engine="dlt", transforms=[STRICT], destination={"connection": "duck", "dataset_name": "d"})
        first = workspace.write("data/a.csv", csv(1, (2, "BAD")))
        workspace.run()
        assert workspace.run("--dry-run").counts("skipped", "not_sent") == (1, 0)
        first.unlink()
        workspace.write("data/b.csv", csv(1, 2))
        assert (workspace.run().code, workspace.run("--same-load").code, exported(workspace)) == (3, 0, [])
        with duckdb.connect(workspace.root / "w.duckdb") as database:
            assert database.sql("SELECT count(*) FROM d.p").fetchall() == [(2,)]


class TestChangedPipelines:
    def test_a_key_added_after_the_load_covers_its_rows(self, orders):
        orders.file(1, 2)
        orders.run()
        orders.pipeline(key="order")
        orders.file(1, 2, 3, name="next.csv")
        assert (orders.run().code, orders.committed) == (0, once(1, 2, 3))

    def test_one_run_without_incremental_forgets_nothing(self, orders):
        orders.file(1)
        for incremental in (True, "${env:NOT_SET:-false}"):
            orders.pipeline(incremental=incremental)
            assert orders.run().json["read"] == 1
        assert "has no 'key'" in orders.cartage("validate").out
        orders.pipeline()
        orders.file(1, 2)
        assert (orders.run().code, orders.committed) == (0, once(1, 2))


class TestStaleRejects:
    def test_a_fix_that_came_in_another_file_is_not_retried(self, orders):
        orders.file(1, (2, BAD))
        orders.run("--advance-state")
        orders.file(2, name="fix.csv")
        orders.run()
        held = retry(orders, *fixed(orders))
        assert (held.code, orders.committed) == (1, once(1, 2)) and "fix.csv:2" in held.err
        assert retry(orders, *fixed(orders), "--new-load").json["ok"] == 1

    @pytest.mark.parametrize("bad", ["A,WHAT,PUMP", "A,FERT,BAD"])
    def test_an_old_row_does_not_overwrite_a_newer_one(self, orders, bad):
        orders.pipeline(
            **MATERIALS | {"mapping": {"id": "HEADDATA.MATERIAL", "type": "HEADDATA.MATL_TYPE"}},
            key="id",
            transforms=[STRICT],
        )
        orders.workspace.write("data/1.csv", f"id,type,material\n{bad}\n")
        orders.run("--advance-state")
        fixes = fixed(orders, type="FERT", material="PUMP")
        orders.workspace.write("data/2.csv", "id,type,material\nA,ROH,PUMP\n")
        orders.run()
        assert [retry(orders, *fixes).json["ok"] for _ in range(2)] == [0, 0]

    def test_a_reject_behind_a_cursor_in_the_code_stays_open(self, orders):
        from_dlt(orders, f"1,{BAD} 2,PUMP", "steps:own_cursor")
        orders.run("--advance-state")
        orders.run()
        assert report(orders)["open_reject_count"] == 1

    def test_a_retry_that_was_not_loaded_after_all_is_open_again(self, orders):
        from_dlt(orders, f"1,{BAD} 2,PUMP")
        orders.run("--advance-state")
        fixes, orders.mock.faults.lose_commit_reply = fixed(orders), 1
        retry(orders, *fixes)
        orders.mock.faults.lose_commit_reply = 0
        orders.run()
        assert retry(orders, *fixes).json["ok"] == 0
        orders.cartage("ledger", "resolve", "p", "--all", "--not-loaded")
        assert retry(orders, *fixes).json["ok"] == 1

    def test_a_failed_run_keeps_the_rejects_that_it_did_not_reach(self, orders):
        orders.file((9, BAD))
        orders.run()
        orders.file(1, (9, BAD))
        orders.lose_a_reply()
        assert (report(orders)["open_reject_count"], retry(orders).code) == (1, 3)


class TestDocuments:
    def test_a_rejected_row_whose_key_only_a_later_step_would_have_tidied(self, orders):
        orders.pipeline(transforms=[STRICT, {"map": "steps:unpad"}], group_by="order")
        orders.file(1, ("001", "BAD"), 10)
        orders.run()
        assert orders.committed == once(10)

    def test_a_document_in_two_files_is_not_posted_from_one(self, orders):
        orders.pipeline(transforms=[STRICT], group_by="order")
        orders.file(1, name="a.csv")
        orders.file((1, "BAD"), name="b.csv")
        orders.run("--advance-state")
        orders.file((1, "SEAL"), name="b.csv")
        assert (orders.run().code, orders.committed) == (1, {})
        assert retry(orders).json["ok"] == len(orders.mock.committed()[0]["params"]["ORDER_ITEMS_IN"]) == 2


@pytest.mark.parametrize(
    "command",
    [
        ("ledger", "resolve", "p", "--all", "--not-loaded"),
        ("state", "reset", "p", "-y"),
        ("ledger", "forget", "p", "-y"),
    ],
)
def test_a_load_is_not_complete_while_rows_wait_for_a_run(orders, command):
    orders.file(1, 2)
    orders.lose_a_reply()
    if "resolve" not in command:
        orders.cartage("ledger", "resolve", "p", "--all", "--loaded")
        assert not report(orders)["complete"]
    orders.run()
    assert orders.cartage(*command).code == 0
    retry(orders)
    assert not report(orders)["complete"]
    orders.run()
    assert report(orders)["complete"]


@pytest.mark.parametrize("step", ["leave", "interrupt"])
def test_a_run_that_is_stopped_says_so(orders, step):
    orders.pipeline(transforms=[{"map": f"steps:{step}"}])
    orders.file(1)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    ran = orders.run()
    signal.signal(signal.SIGINT, before)
    assert (ran.code, ran.json["not_sent"]) == (3, 1)


def test_a_batch_steps_error_does_not_quote_anonymized_fields(workspace):
    workspace.pipeline(transforms=[{"batch": "steps:tell"}, {"anonymize": {"customer": {"method": "sha256"}}}])
    workspace.write("data/a.csv", "customer\nAlba Example\nBo Example\n")
    ran = workspace.run()
    assert ran.json["rejected"] == 2 and "Example" not in ran.text + workspace.cartage("plan", "p").text


def test_a_secret_in_a_key_is_not_stored(orders, monkeypatch):
    monkeypatch.setenv("CARTAGE_SECRET__PLANT", "hunter22")
    orders.pipeline(
        transforms=[{"defaults": {"plant": "${secret:plant}"}, "optional": "plant"}], key=["order", "plant"]
    )
    orders.file(1)
    assert orders.run().json["ok"] == 1 and "hunter22" not in orders.stored("ledger.jsonl")


def test_paths_and_options_that_cannot_work_get_a_plain_message(orders):
    orders.file((1, BAD))
    orders.run()
    for ran in [
        orders.cartage("report", "p", "-o", orders.workspace.root),
        orders.cartage("schema", "-o", orders.workspace.root / "steps.py"),
        retry(orders, *fixed(orders), "--encoding", "bogus"),
        orders.workspace.process("cartage", "state", "reset", "p"),
    ]:
        assert ran.code in (2, 3) and "Error" not in ran.err


def test_a_number_cell_that_could_be_thousands_is_refused(orders):
    orders.file((1, BAD))
    orders.run()
    orders.cartage("rejects", "export", "p", "-o", path := orders.workspace.root / "fixes.xlsx")
    book = openpyxl.load_workbook(path)
    book.active["C2"] = 1.125
    book.save(path)
    assert "fixes.xlsx:2: the number cell 1.125" in retry(orders, "--from", path).err


def test_a_fraction_is_not_read_as_thousands(workspace):
    field = {"name": "n", "type": "number", "decimalChar": ",", "groupChar": "."}
    workspace.pipeline(transforms=[{"schema": {"fields": [field]}}])
    workspace.write("data/a.csv", "id;n\n1;0.125\n2;1.125\n")
    assert (workspace.run().json["rejected"], workspace.jsonl("output/p.jsonl")) == (1, [{"id": "2", "n": "1125"}])


def test_headers_match_the_mapping_beside_a_rename(orders):
    orders.pipeline(transforms=[{"rename": {"kunde": "customer"}}])
    orders.workspace.write("data/orders.csv", "Order,KUNDE,Material\n1,7,PUMP\n")
    assert orders.run().json["ok"] == 1


@pytest.mark.parametrize("together", [True, False])
def test_an_exact_copy_of_a_file_is_pointed_out_before_it_is_sent(orders, together):
    orders.file(1, name="a.csv")
    if not together:
        assert orders.run().json["cautions"] == []
    orders.file(1, name="b.csv")
    caution = "b.csv has the very content of a.csv, and counts as a new file"
    assert orders.run("--dry-run").json["cautions"] == [caution]


def test_validate_warns_of_documents_created_without_a_ledger(orders):
    assert "ledger: false" not in orders.cartage("validate").out
    orders.pipeline(ledger=False)
    assert "ledger: false" in orders.cartage("validate").out


def test_a_sheet_in_excels_own_encoding_names_the_option_of_retry(orders):
    orders.file((1, BAD))
    orders.run()
    flag, path = fixed(orders, material="GEHÄUSE")
    path.write_bytes(path.read_text().encode("cp1252"))
    refused = retry(orders, flag, path)
    assert "--encoding cp1252" in refused.err and "'format'" not in refused.err
    assert retry(orders, flag, path, "--encoding", "cp1252").json["ok"] == 1


def test_a_plan_of_no_records_does_not_say_that_there_are_none(orders):
    assert "nothing to read" in orders.cartage("plan", "p").out
    orders.file(1)
    assert "nothing to read" not in orders.cartage("plan", "p", "-n", "0").out
