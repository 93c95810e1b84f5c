"""Orders from two tables, through the command and through Dagster."""

import shutil

import pytest

from cartage_dagster import build_definitions
from tests.support.assets import materialize, specs
from tests.support.odata import ORDER, ORDERS_V2, PASSWORD, V2, error


@pytest.fixture
def tables(project):
    mapping = {"order": "PurchaseOrderByCustomer", "items.material": "to_Item[].Material"}
    mapping |= {"items.quantity": "to_Item[].RequestedQuantity"}
    source = {"connection": "files", "path": "orders.csv", "children": {"items": {"path": "items.csv", "on": "order"}}}
    options = {"mapping": mapping, "find_by": "PurchaseOrderByCustomer", "on_change": "update"}
    project.workspace.pipeline(source=source, destination={"connection": "s4", **ORDERS_V2, **options})
    project.workspace.write("data/orders.csv", "order\nA\nB\n")
    items(project, "A,PUMP,1", "B,PUMP,2", "A,HOSE,3")
    return project


def items(project, *rows):
    project.workspace.write("data/items.csv", "\n".join(["order,material,quantity", *rows, ""]))


def test_they_are_created_adopted_and_updated(tables, gateway):
    assert tables.run().counts("ok", "rejected") == (5, 0)
    shutil.rmtree(tables.workspace.root / ".cartage/state")
    ran = tables.run()
    assert (ran.counts("ok", "skipped"), ran.json["documents"]["skipped"]) == ((0, 5), 2)
    items(tables, "A,HOSE,4", "A,PUMP,1", "B,PUMP,2")
    ran = tables.run()
    assert (ran.code, ran.counts("ok", "skipped"), ran.json["account"]["rows"]) == (0, (3, 2), 5)
    assert (gateway.items("A"), gateway.references()) == ([("PUMP", 1), ("HOSE", 4)], ["A", "B"])


def test_the_row_that_the_system_names_is_the_reject_and_holds_back_the_others(tables, gateway):
    gateway.answer(error(400, "HOSE is blocked", [{"message": "HOSE is blocked", "target": "Material"}]))
    rejects = {one["source"]: one["code"] for one in tables.run().json["errors"]}
    assert rejects == {"orders.csv:2": "held_back", "items.csv:2": "held_back", "items.csv:4": "refused"}
    assert (tables.cartage("retry", "p").code, gateway.items("A")) == (0, [("PUMP", 1), ("HOSE", 3)])


def test_in_dagster_one_pipeline_posts_and_the_next_reads(tables, gateway, monkeypatch):
    monkeypatch.setenv("CARTAGE_SECRET__S4", PASSWORD)
    tables.connect(**gateway.settings | {"passwd": "${secret:s4}"})
    source = {"connection": "s4", **ORDERS_V2, "filter": "PurchaseOrderByCustomer eq 'B'", "select": "SalesOrder"}
    tables.workspace.pipeline("back", source=source, depends_on="p")
    definitions = build_definitions(tables.workspace.root)
    assert gateway.requests == []
    kinds = [spec.kinds for spec in specs(definitions).values()]
    assert (kinds.count({"odata"}), "s4" in str(definitions.resources.keys())) == (2, True)
    gateway.answer(error(400, f"Not with {PASSWORD}"))
    tables.workspace.settings(defaults={"on_rejects": "warn"})
    run = materialize(tables.workspace)
    assert run.success and "Not with ****" in run.log and PASSWORD not in run.log
    assert tables.workspace.jsonl("output/back.jsonl") == [{"SalesOrder": gateway.order("B")["SalesOrder"]}]


def test_orders_use_the_numbers_of_their_partners_also_in_a_rehearsal(project, gateway):
    partners = {"service": "API_BUSINESS_PARTNER_SRV", "entity": "A_BusinessPartner", "key": "id"}
    partners |= {
        "mapping": {"id": "SearchTerm1"},
        "constants": {"BusinessPartnerCategory": 2},
        "find_by": "SearchTerm1",
    }
    project.workspace.write("data/partners.txt", "id\nK17\n")
    source = {"connection": "files", "path": "partners.txt", "format": "csv"}
    project.workspace.pipeline("partners", source=source, destination={"connection": "s4", **partners})
    lookup = {"lookup": {"field": "customer", "pipeline": "partners"}}
    project.workspace.pipeline(transforms=[lookup], destination={"connection": "s4", **ORDERS_V2, **ORDER})
    project.rows("A,K17,PUMP,1")
    assert (project.cartage("run", "--all", "--dry-run").code, gateway.writes) == (0, [])
    assert project.cartage("run", "--all").code == 0
    partner = f"{V2}/API_BUSINESS_PARTNER_SRV/A_BusinessPartner('{gateway.order('A')['SoldToParty']}')"
    assert gateway.call("GET", partner)["d"]["SearchTerm1"] == "K17"


@pytest.mark.parametrize("command", ["plan", "profile", "run"])
def test_a_child_without_rows_lacks_no_field(tables, command):
    items(tables)
    ran = tables.cartage(command, "p")
    assert ran.code == 0, ran.text
