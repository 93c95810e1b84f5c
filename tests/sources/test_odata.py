"""An entity set as a source, and as a lookup."""

import pytest

from tests.support.odata import LOGON_PAGE, LOST, ORDERS_V2, ORDERS_V4, OrderProject, as_json, error, options_of

HARD = "O'Neil & Söhne #2"


def is_page(request):
    return "$top" in request.url


def reading(workspace, gateway, version=2, **options):
    OrderProject(workspace, gateway, version)
    workspace.pipeline(source={"connection": "s4", **(ORDERS_V2 if version == 2 else ORDERS_V4), **options})


def numbers(workspace, gateway, entities, most=1000, **options):
    gateway.offer("OWN", {"Numbers": {"n": "Int32"}}, entities, most)
    reading(workspace, gateway, service="OWN", entity="Numbers", **options)


@pytest.mark.parametrize("version", [2, 4])
def test_it_reads_what_the_filter_gives_with_its_types(workspace, gateway, version):
    gateway.call(
        "POST",
        "A_SalesOrder",
        {"PurchaseOrderByCustomer": HARD, "PricingDate": "/Date(86400000)/", "SoldToParty": "017"},
    )
    select = ["SoldToParty", "PricingDate", "TotalNetAmount"]
    reading(workspace, gateway, version, select=select, filter="PurchaseOrderByCustomer eq 'O''Neil & Söhne #2'")
    assert workspace.run().counts("read", "ok") == (1, 1)
    [record] = workspace.jsonl("output/p.jsonl")
    assert (list(record), record["SoldToParty"], float(record["TotalNetAmount"])) == (select, "017", 0)
    assert record["PricingDate"].startswith("1970-01-02")


def test_it_reads_in_pages_in_the_order_of_the_keys(workspace, gateway):
    reading(workspace, gateway, entity="A_SalesOrderItem", page_size=20)
    gateway.answer(None, LOST, error(503), when=is_page)
    assert workspace.run().code == 0
    read = [(one["SalesOrder"], one["SalesOrderItem"]) for one in workspace.jsonl("output/p.jsonl")]
    assert len(read) > 40 and read == sorted(
        (one["SalesOrder"], one["SalesOrderItem"]) for one in gateway.entities("A_SalesOrderItem")
    )
    assert options_of(gateway.requests[-1])["$orderby"] == "SalesOrder,SalesOrderItem"


def test_a_structure_gives_a_field_for_each_property(workspace, gateway):
    reading(workspace, gateway, service="IWBEP/GWSAMPLE_BASIC", entity="BusinessPartnerSet", select="Address")
    workspace.connection("s4", "odata", **gateway.settings | {"url": f"{gateway.url}/sap/opu/odata"})
    assert workspace.run().code == 0
    assert workspace.jsonl("output/p.jsonl")[0]["Address.City"]


def test_a_server_that_cuts_pages_short_with_or_without_a_link_loses_nothing(workspace, gateway):
    entities = [{"n": n} for n in range(10)]
    gateway.answer(as_json({"value": entities[:2], "@odata.nextLink": "Numbers?$skip=2&$top=3"}), when=is_page)
    numbers(workspace, gateway, entities, most=3)
    assert (workspace.run().code, workspace.jsonl("output/p.jsonl")) == (0, entities)


def test_an_entity_that_goes_between_two_pages_stops_the_run(workspace, gateway):
    entities = [{"n": n} for n in range(10)]
    gateway.answer(None, lambda _: entities.remove({"n": 0}), when=is_page)
    numbers(workspace, gateway, entities, page_size=4)
    ran = workspace.run()
    assert (
        ran.code == 3 and "changed while it was read" in ran.text and not (workspace.root / "output/p.jsonl").exists()
    )


@pytest.mark.parametrize("answer", [LOGON_PAGE, as_json({}), error(403, "No authorization")])
def test_an_answer_that_is_no_page_is_not_an_empty_source(workspace, gateway, answer):
    reading(workspace, gateway)
    gateway.answer(answer, when=is_page)
    assert workspace.run().code == 3


def test_validate_checks_the_selection(workspace, gateway):
    reading(workspace, gateway, select="SoldToPraty")
    assert "Did you mean 'SoldToParty'" in workspace.cartage("validate").text


def test_it_serves_a_lookup(workspace, gateway):
    OrderProject(workspace, gateway)
    number = gateway.create("A")
    workspace.write("data/a.csv", "order\nA\nZ\n")
    source = {"connection": "s4", **ORDERS_V2, "filter": f"SalesOrder eq '{number}'"}
    lookup = {"field": "order", "source": source, "from": "PurchaseOrderByCustomer", "to": "SalesOrder"}
    workspace.pipeline(transforms=[{"lookup": lookup}])
    ran = workspace.run()
    assert ran.counts("ok", "rejected") == (1, 1) and workspace.jsonl("output/p.jsonl")[0]["order"] == number
