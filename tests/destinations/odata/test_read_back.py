"""Reading documents back: whether the system has each once, and what differs."""

import json

import pytest

from cartage_core.contracts.children import Children
from cartage_core.contracts.context import RunContext, Services
from cartage_core.contracts.finding import Difference, Sought
from cartage_core.destinations.odata import ODataDestination
from tests.support.odata import ORDER, ORDERS_V2, ORDERS_V4, V2, V4, as_json, is_search
from tests.support.sap import Journal

MAPPING = {
    "order": "PurchaseOrderByCustomer",
    "customer": "SoldToParty",
    "items.material": "to_Item[].Material",
    "items.quantity": "to_Item[].RequestedQuantity",
}


@pytest.fixture
def build(gateway, tmp_path):
    def build(version=2, tables=("items",), **options):
        settings = gateway.settings | {"url": gateway.url + (V2 if version == 2 else V4)}
        options = (ORDERS_V2 if version == 2 else ORDERS_V4) | {"mapping": MAPPING, "per_request": 50} | options
        destination = ODataDestination(settings, options, tmp_path)
        children = Children(dict.fromkeys(tables))
        destination.bind(RunContext("p", "p", "dev", "1", Services(), print, print, children=children))
        return destination

    return build


def order(reference, *items, customer="17"):
    rows = [{"material": m, "quantity": q, "_source": f"items:{at}"} for at, (m, q) in enumerate(items, 2)]
    return {"order": reference, "customer": customer, "items": rows, "_source": "orders:2"}


def posted(destination, *documents):
    journal = Journal(documents).post(destination)
    return [Sought(document.records, journal[at].created) for at, document in enumerate(journal.documents)]


@pytest.mark.parametrize("version", [2, 4])
def test_each_field_and_row_that_differs_is_named(build, gateway, version):
    destination = build(version)
    items = [("PUMP", "2.50"), ("VALVE", "1"), ("HOSE", "3")]
    sought = posted(destination, order("A", *items, customer="0000000017"), order("B", *items), order("C", *items))
    gateway.change(gateway.order("A"), SoldToParty="17")
    gateway.change(gateway.order("B"), SoldToParty="18")
    gateway.change(gateway.order("B")["to_Item"]["results"][1], RequestedQuantity="1.001")
    gateway.change(gateway.order("B")["to_Item"]["results"][0])
    gateway.change(gateway.order("C"))
    equal, different, missing = destination.read_back(sought)
    assert (equal.matches, equal.differences, equal.records) == ([sought[0].created], [], sought[0].records)
    assert (missing.sought, missing.matches) == (sought[2], [])
    assert different.differences == [
        Difference("SoldToParty", "17", "18", "orders:2"),
        Difference("to_Item[0]", "Material=PUMP, RequestedQuantity=2.5", None, "items:2"),
        Difference("to_Item[1].RequestedQuantity", "1", "1.001", "items:3"),
    ]
    assert [(row["material"], str(row["quantity"])) for row in different.records[0]["items"]] == [
        ("VALVE", "1.001"),
        ("HOSE", "3"),
    ]
    assert sought[1].records == [order("B", *items)]


def test_a_row_that_only_the_system_has_is_a_difference_unless_the_system_adds_such(build, gateway):
    sought = [
        Sought([order("A", ("PUMP", "1"))], {"SalesOrder": gateway.create("A", items=[("HOSE", 5), ("PUMP", 1)])})
    ]
    [finding] = build().read_back(sought)
    assert [(one.field, one.sent) for one in finding.differences] == [("to_Item[]", None)]
    assert [float(row["quantity"]) for row in finding.records[0]["items"]] == [1, 5]
    assert next(build(added_by_system="to_Item").read_back(sought)).differences == []
    flat = [{"order": "A", "customer": "17", "material": "PUMP", "quantity": "1"}]
    [finding] = build(tables=(), **ORDER).read_back([Sought(flat, sought[0].created)])
    assert [(row["customer"], float(row["quantity"])) for row in finding.records] == [("17", 1), ("17", 5)]


def test_rows_are_paired_whatever_their_order_and_their_empty_cells(build, gateway):
    number = gateway.create("A", items=[("PUMP", 2), ("PUMP", 9), ("HOSE", 1)])
    document = order("A", ("HOSE", "1"), ("PUMP", ""), ("PUMP", "2"))
    assert next(build().read_back([Sought([document], {"SalesOrder": number})])).differences == []


def test_find_by_shows_a_double_a_wrong_number_and_no_released_document(build, gateway):
    destination = build(find_by="PurchaseOrderByCustomer")
    records, (first, second) = [order("A", ("PUMP", "1"))], ({"SalesOrder": gateway.create("A")} for _ in range(2))
    doubled, released, renumbered = destination.read_back(
        [Sought(records, second), Sought(records, second, [first]), Sought(records, {"SalesOrder": "9"}, [first])]
    )
    assert (doubled.matches, released.matches, released.differences) == ([first, second], [second], [])
    assert renumbered.differences == [Difference("SalesOrder", "9", second["SalesOrder"])]


def test_a_document_whose_find_by_was_changed_is_found_by_its_key(build, gateway):
    destination = build(find_by="PurchaseOrderByCustomer")
    sought = posted(destination, order("A"))
    gateway.change(gateway.order("A"), PurchaseOrderByCustomer="Z")
    assert [one.found for one in next(destination.read_back(sought)).differences] == ["Z"]


def test_it_makes_at_most_one_request_for_20_documents_even_with_long_values(build, gateway):
    destination = build(find_by="PurchaseOrderByCustomer")
    sought = posted(destination, *(order(f"{n}{'ö' * 30}") for n in range(60)))
    assert [(len(one.matches), one.differences) for one in destination.read_back(sought)] == [(1, [])] * 60
    lengths = [len(request.url) for request in filter(is_search, gateway.requests)]
    assert len(lengths) <= 3 and max(lengths) < 8000


def test_pages_of_the_result_and_of_a_documents_rows_are_followed(build, gateway):
    def paged(request):
        [entity] = json.loads(gateway.forward(request).body)["d"]["results"]
        first, second = entity["to_Item"]["results"]
        entity["to_Item"] = {"results": [first], "__next": "rows"}
        gateway.answer(as_json({"d": {"results": [entity]}}), when=lambda request: request.path == "/more")
        gateway.answer(as_json({"d": {"results": [second]}}), when=lambda request: request.path.endswith("/rows"))
        return as_json({"d": {"results": [], "__next": f"http://127.0.0.1:{gateway.port}/more?$skiptoken=1"}})

    destination = build()
    sought = posted(destination, order("A", ("PUMP", "1"), ("HOSE", "2")))
    gateway.answer(paged, when=is_search)
    [finding] = destination.read_back(sought)
    assert (finding.matches, finding.differences) == ([sought[0].created], [])
