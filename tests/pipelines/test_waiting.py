"""Records that wait for their parent, and the rehearsal of a chain."""

import json

import pytest

from tests.support.assets import materialize
from tests.support.documents import TO_SAP, tables, three_tables
from tests.support.posting import BAD, account, exported, once, retry, sheet
from tests.support.sap import MATERIALS, ORDERS

OF_MATERIALS = {"lookup": {"field": "material", "pipeline": "materials"}}
TOO_LONG = "TOOLONG"


@pytest.fixture(autouse=True)
def parents(orders, workspace):
    """PUMP can be loaded, SEAL cannot, and OLD is filtered."""
    source = {"connection": "files", "path": "more/materials.csv", "incremental": True}
    destination = {"connection": "sap", **MATERIALS, "key": "material"}
    steps = [{"where": "type <> 'OLD'"}]
    workspace.pipeline("materials", source=source, transforms=steps, destination=destination, on_rejects="warn")
    materials(workspace, SEAL=TOO_LONG)
    orders.pipeline(key="order", transforms=[OF_MATERIALS])


def materials(workspace, **types):
    rows = {"PUMP": "FERT", "SEAL": "FERT", "OLD": "OLD", **types}
    workspace.write("data/more/materials.csv", "material,type\n" + "".join(f"{a},{b}\n" for a, b in rows.items()))


def load_materials(workspace, **types):
    materials(workspace, **types)
    return workspace.run(pipeline="materials")


def codes(ran):
    return [error["code"] for error in ran.json["errors"]]


def posted(orders):
    documents = [one["params"] for one in orders.mock.committed() if "ORDER_HEADER_IN" in one["params"]]
    return {one["ORDER_HEADER_IN"]["PURCH_NO_C"]: [i["MATERIAL"] for i in one["ORDER_ITEMS_IN"]] for one in documents}


@pytest.mark.parametrize("flags", [(), ("--advance-state",)])
def test_a_record_waits_for_an_open_parent_and_then_goes_by_itself(orders, workspace, flags):
    load_materials(workspace, SEAL=TOO_LONG)
    orders.file(1, (2, "SEAL"))
    ran = orders.run(*flags)
    assert (ran.code, ran.counts("ok", "rejected", "waiting"), codes(ran)) == (1, (1, 1, 1), ["waiting"])
    load_materials(workspace)
    assert (orders.run().counts("ok", "waiting"), posted(orders)) == ((1, 0), {"1": ["PUMP"], "2": ["SEAL"]})
    assert account(orders) == {"rows": 2, "loaded": 2} and orders.run().json["read"] == 0


def test_a_loaded_record_does_not_wait_for_a_parent_that_was_released(orders, workspace):
    load_materials(workspace)
    orders.file(1)
    orders.run()
    workspace.cartage("ledger", "release", "materials", "PUMP", "--reason", "wrong type")
    orders.file(1, 2)
    assert orders.run().counts("skipped", "waiting") == (1, 1)
    assert account(orders) == {"rows": 2, "loaded": 1, "open": 1}


def test_a_parent_that_is_unknown_filtered_or_dismissed_makes_an_ordinary_reject(orders, workspace):
    load_materials(workspace, SEAL=TOO_LONG)
    workspace.cartage("rejects", "dismiss", "materials", "--all")
    orders.file((1, "NONE"), (2, "OLD"), (3, "SEAL"))
    ran = orders.run()
    assert (codes(ran), ran.json["waiting"]) == (["unmapped"] * 3, 0)


def test_a_parent_that_is_not_read_not_sent_or_in_doubt_is_waited_for(orders, workspace):
    materials(workspace)
    orders.file(1, (2, "SEAL"), (3, "NONE"))
    assert codes(orders.run()) == ["waiting"] * 3
    orders.mock.faults.lose_commit_reply = 1
    assert workspace.run(pipeline="materials").counts("in_doubt", "not_sent") == (1, 1)
    assert codes(orders.run()) == ["waiting", "waiting", "unmapped"]


def test_a_default_does_not_take_the_place_of_a_parent_that_is_to_come(orders, workspace):
    load_materials(workspace, SEAL=TOO_LONG)
    orders.pipeline(key="order", transforms=[{"lookup": OF_MATERIALS["lookup"] | {"default": "PUMP"}}])
    orders.file((1, "NONE"), (2, "SEAL"))
    assert (codes(orders.run()), posted(orders)) == (["waiting"], {"1": ["PUMP"]})


def test_a_row_that_has_left_the_source_never_goes_by_itself(orders, workspace):
    orders.file(1, (2, "SEAL"))
    load_materials(workspace, SEAL=TOO_LONG)
    orders.run("--advance-state")
    orders.file(1)
    load_materials(workspace)
    orders.run()
    assert (orders.run().json["read"], list(posted(orders)), account(orders)["open"]) == (0, ["1"], 1)


def test_a_row_that_a_retry_has_fixed_goes_as_it_was_fixed(orders, workspace):
    load_materials(workspace, SEAL=TOO_LONG)
    orders.file((1, "SAEL"))
    orders.run("--advance-state")
    assert retry(orders, *sheet(workspace, exported(workspace), material="SEAL")).json["waiting"] == 1
    assert orders.run().json["waiting"] == 1
    load_materials(workspace)
    assert (orders.run().code, posted(orders)) == (0, {"1": ["SEAL"]})
    orders.file((1, "SAEL"), 2)
    assert (orders.run().counts("skipped", "ok"), account(orders)) == ((1, 1), {"rows": 2, "loaded": 2})


def test_a_cursor_does_not_advance_past_a_row_that_waits(orders, workspace):
    rows = [{"n": n, "order": str(n), "customer": "7", "material": name} for n, name in enumerate(["SEAL", "PUMP"], 1)]
    workspace.write("feed.py", f"import dlt\ndef rows():\n    return dlt.resource({json.dumps(rows)}, name='rows')\n")
    source = {"type": "dlt", "ref": "feed:rows", "incremental": {"cursor": "n"}}
    destination = {"connection": "sap", **ORDERS, "key": "order"}
    workspace.pipeline(engine="dlt", source=source, transforms=[OF_MATERIALS], destination=destination)
    load_materials(workspace, SEAL=TOO_LONG)
    assert orders.run("--advance-state").json["state_advanced"] is False
    load_materials(workspace)
    assert (orders.run().counts("ok", "skipped"), sorted(posted(orders))) == ((1, 1), ["1", "2"])


def test_a_whole_document_waits_and_is_left_out_of_fail_above(orders, workspace):
    three_tables(workspace, TO_SAP, items={"transforms": [OF_MATERIALS]}, on_rejects={"fail_above": "0%"})
    tables(workspace, items="1,10,PUMP 2,10,PUMP 1,20,SEAL")
    line = workspace.cartage("run", "--all", "--json").lines[1]
    assert (line["rejected"], line["waiting"], line["too_many_rejects"]) == (6, 6, None)
    materials(workspace)
    assert (workspace.cartage("run", "--all").code, posted(orders)) == (0, {"2": ["PUMP"], "1": ["PUMP", "SEAL"]})


class TestRehearsal:
    @pytest.fixture(autouse=True)
    def returns(self, orders, workspace, parents):
        """They refer to the numbers that the orders get."""
        orders.file(1, (2, "SEAL"), (3, "NONE"))
        workspace.write("pipelines/p.yaml", workspace.read("pipelines/p.yaml") + "on_rejects: warn\n")
        workspace.write("data/more/returns.csv", "order\n1\n2\n")
        source = {"connection": "files", "path": "more/returns.csv"}
        workspace.pipeline("returns", source=source, transforms=[{"lookup": {"field": "order", "pipeline": "p"}}])

    def test_a_parent_that_passed_gives_a_placeholder(self, orders, workspace):
        lines = workspace.cartage("run", "--all", "--dry-run", "--json").lines
        assert [(line["not_sent"], line["rejected"], line["waiting"]) for line in lines[1:]] == [(1, 2, 1), (1, 1, 1)]
        assert not orders.mock.committed() and not (workspace.root / ".cartage/state").exists()
        assert orders.run("--dry-run").json["waiting"] == 3

    def test_in_dagster(self, orders, workspace):
        run = materialize(workspace, config={"materials": {"dry_run": True}})
        assert [run.observed[name]["rejected"] for name in ("p", "returns")] == [2, 1] and not orders.mock.committed()

    def test_no_placeholder_reaches_a_real_run(self, orders, workspace):
        workspace.cartage("run", "--all", "--dry-run")
        workspace.cartage("run", "--all")
        assert workspace.jsonl("output/returns.jsonl") == [{"order": orders.entries()[0]["created"]["SALESDOCUMENT"]}]


def test_a_lost_number_is_not_made_up_from_the_key(orders, workspace):
    orders.pipeline(key="order")
    orders.file(1, (2, BAD))
    orders.run()
    lines = orders.stored("ledger.jsonl").replace('"created":{"SALESDOCUMENT"', '"created":{},"was":{"SALESDOCUMENT"')
    orders.store("ledger.jsonl", lines)
    workspace.pipeline("q", transforms=[{"lookup": {"field": "order", "pipeline": "p"}}])
    assert workspace.run(pipeline="q").code == 2 and orders.committed == once(1)


def fixed_while_it_waits(orders, workspace):
    """Its customer is valid with or without the fix. Returns the sheet as it was exported."""
    load_materials(workspace, SEAL=TOO_LONG)
    orders.file((1, "SEAL"))
    orders.run()
    rows = exported(workspace)
    assert retry(orders, *sheet(workspace, rows, customer="8")).json["waiting"] == 1
    return rows


def customers(orders):
    partners = (one["params"].get("ORDER_PARTNERS") for one in orders.mock.committed())
    return [int(rows[0]["PARTN_NUMB"]) for rows in partners if rows]


def test_a_fix_that_waits_outlasts_a_run_in_an_export_and_a_retry(orders, workspace):
    fixed_while_it_waits(orders, workspace)
    orders.run()
    assert exported(workspace)[0]["customer"] == "8"
    load_materials(workspace)
    assert (retry(orders).code, customers(orders), workspace.cartage("reconcile", "p").code) == (0, [8], 0)


@pytest.mark.parametrize("command", ["run", "retry"])
def test_a_fix_that_waits_can_be_taken_back(orders, workspace, command):
    rows = fixed_while_it_waits(orders, workspace)
    retry(orders, *sheet(workspace, rows))
    load_materials(workspace)
    assert (orders.run(command=command).code, customers(orders)) == (0, [7])
    assert workspace.cartage("reconcile", "p").code == 0
