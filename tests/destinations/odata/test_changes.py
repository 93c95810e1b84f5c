"""`on_change: update`: what has changed in the source is sent, and nothing else."""

import json
import re

import pytest

from tests.support.odata import LOST, as_json, edmx, error, is_search, is_write
from tests.support.posting import exported, sheet

COUNTS = ("ok", "skipped", "rejected", "in_doubt")
ITEMS = ["A,17,PUMP,1", "A,,VALVE,2", "A,,HOSE,3"]


def loaded(project, *rows, source=(), **options):
    project.pipeline(source, on_change="update", **options)
    project.rows(*rows)
    assert project.run().json["errors"] == []
    project.gateway.requests.clear()


def patches(gateway):
    return [json.loads(body) for one in gateway.writes for body in re.findall(rb"^\{.*\}", one.body, re.MULTILINE)]


def test_the_default_is_a_reject_and_the_option_can_be_set_afterwards(project, gateway):
    project.rows("A")
    project.run()
    project.rows("A,18,PUMP,1")
    assert project.codes(project.run()) == ["key_changed"]
    project.pipeline(on_change="update")
    ran = project.run()
    assert (ran.code, gateway.order("A")["SoldToParty"]) == (0, "18")
    assert (ran.json["account"]["rows"], ran.json["account"]["loaded"]) == (1, 1)


def test_only_what_changed_is_sent_in_one_change_set(either, gateway):
    loaded(either, *ITEMS, "B", find_by="PurchaseOrderByCustomer")
    gateway.change(gateway.order("A"), SalesOrderType="ZOR")
    either.rows("B", "A,18,HOSE,3", "A,,VALVE,2.5", "A,,PUMP,1")
    ran = either.run()
    assert (ran.code, ran.counts(*COUNTS), ran.json["account"]["rows"]) == (0, (3, 1, 0, 0), 4)
    quantity = "2.5" if either.version == 2 else 2.5
    assert patches(gateway) == [{"SoldToParty": "18"}, {"RequestedQuantity": quantity}]
    [write] = gateway.writes
    assert (write.body.count(b"boundary="), write.body.count(b"If-Match: ")) == (1, 2)
    assert gateway.items("A") == [("PUMP", 1), ("VALVE", 2.5), ("HOSE", 3)]
    assert gateway.order("A")["SalesOrderType"] == "ZOR"
    assert (either.run().counts(*COUNTS), len(gateway.writes)) == ((0, 4, 0, 0), 1)


def test_an_emptied_cell_empties_its_property_and_another_spelling_sends_nothing(project, gateway):
    loaded(project, "A", "B")
    project.rows("A,,PUMP,1", "B,17,PUMP,1.0")
    assert (project.run().counts(*COUNTS), patches(gateway)) == ((1, 1, 0, 0), [{"SoldToParty": ""}])
    assert gateway.writes[0].headers["If-Match"].startswith("W/")


def test_a_change_in_the_system_meanwhile_is_a_reject_that_a_retry_sends(project, gateway):
    loaded(project, "A")
    gateway.answer(lambda request: gateway.change(gateway.order("A"), SalesOrderType="ZOR"))
    project.rows("A,18,PUMP,1")
    ran = project.run()
    assert "412" in ran.json["errors"][0]["message"] and gateway.order("A")["SoldToParty"] == "17"
    assert (project.cartage("retry", "p").code, gateway.order("A")["SoldToParty"]) == (0, "18")
    assert project.run().counts(*COUNTS) == (0, 1, 0, 0)


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        (["A,18,PUMP,1", "A,,HOSE,3"], "to_Item[] has lost a row"),
        ([*ITEMS, "A,18,NEW,1"], "disagree on customer"),
        ([*ITEMS, "A,,NEW,1"], "to_Item[] has a new row"),
    ],
)
def test_what_cannot_be_updated_is_a_reject_and_nothing_is_sent(project, gateway, rows, said):
    loaded(project, *ITEMS)
    project.rows(*rows)
    ran = project.run()
    assert (ran.code, gateway.writes) == (1, []) and said in ran.json["errors"][0]["message"]
    assert project.cartage("retry", "p").code == 1 and gateway.writes == []
    project.rows(*ITEMS)
    ran = project.run()
    assert (ran.code, ran.counts(*COUNTS), ran.json["account"]["loaded"]) == (0, (0, 3, 0, 0), 3)


def test_a_property_that_the_service_does_not_update_is_named(project, gateway):
    loaded(project, "A")
    project.cartage("sap", "describe", "API_SALES_ORDER_SRV", "-c", "s4")
    metadata = project.workspace.read("sap/API_SALES_ORDER_SRV.edmx")
    fixed = metadata.replace('<Property Name="Material"', '<Property sap:updatable="false" Name="Material"')
    gateway.serve_metadata("API_SALES_ORDER_SRV", fixed.encode())
    project.rows("A,18,VALVE,1")
    [reject] = project.run().json["errors"]
    assert (reject["code"], gateway.writes) == ("not_updatable", [])
    assert reject["message"].startswith("to_Item[].Material has changed")


def test_a_row_or_a_document_that_cannot_be_told_in_the_system_is_not_guessed(project, gateway):
    loaded(project, "A", "A", "B")
    gateway.change(gateway.order("B"))
    project.rows("A", "A,17,PUMP,2", "B,18,PUMP,1")
    ran = project.run()
    assert (project.codes(ran), gateway.writes) == (["not_updatable"] * 3, [])


def test_the_later_file_stands_when_the_earlier_is_read_again(project, gateway):
    loaded(project, "A", source={"incremental": True}, key="order", group_by=[])
    project.rows("A,18,PUMP,1", file="z-changes.csv")
    assert project.run().counts(*COUNTS) == (1, 0, 0, 0)
    project.rows("A", "B")
    assert (project.run().counts(*COUNTS), gateway.order("A")["SoldToParty"]) == ((1, 1, 0, 0), "18")


def test_two_versions_in_one_run_are_no_update_and_neither_is_a_retry_of_one(project, gateway):
    loaded(project, "A", key="order", group_by=[])
    project.rows("A", "A,18,PUMP,1")
    assert project.codes(project.run()) == ["key_repeated"]
    assert ([project.cartage("retry", "p").code for _ in range(2)], gateway.writes) == ([1, 1], [])


def test_an_old_reject_does_not_undo_a_newer_update(project, gateway):
    loaded(project, "A", source={"incremental": True}, key="order", group_by=[])
    gateway.answer(error(400))
    project.rows("A,18,PUMP,1", file="y.csv")
    project.run("--advance-state")
    project.rows("A,19,PUMP,1", file="z.csv")
    project.run("--advance-state")
    project.cartage("retry", "p")
    assert gateway.order("A")["SoldToParty"] == "19"


@pytest.mark.parametrize("has_arrived", [True, False])
def test_an_update_in_doubt_settles_by_its_values_and_not_by_the_document_being_there(project, gateway, has_arrived):
    loaded(project, "A", find_after="0s")
    gateway.answer(gateway.lose_reply if has_arrived else LOST)
    project.rows("A,18,PUMP,1")
    ran = project.run()
    assert (ran.counts(*COUNTS), ran.json["account"]["rows"]) == ((0, 0, 0, 1), 1)
    assert project.run().counts(*COUNTS) == ((0, 1, 0, 0) if has_arrived else (1, 0, 0, 0))
    assert gateway.order("A")["SoldToParty"] == "18"


def partners(project, *rows):
    mapping = {"order": "PurchaseOrderByCustomer", "material": "to_Partner[].PartnerFunction"}
    project.pipeline(on_change="update", find_after="0s", mapping=mapping | {"customer": "to_Partner[].Customer"})
    project.rows(*rows)
    ran = project.run()
    found = project.gateway.entities(f"A_SalesOrder('{project.gateway.order('A')['SalesOrder']}')/to_Partner")
    return ran, sorted((one["PartnerFunction"], one["Customer"]) for one in found)


def test_rows_with_their_key_are_updated_by_it_and_added_once(either, gateway):
    partners(either, "A,1,WE,")
    gateway.answer(gateway.lose_reply)
    assert partners(either, "A,2,RE,", "A,3,WE,")[0].counts(*COUNTS) == (0, 0, 0, 2)
    ran, found = partners(either, "A,2,RE,", "A,3,WE,")
    assert (ran.counts(*COUNTS), found) == ((0, 2, 0, 0), [("RE", "2"), ("WE", "3")])
    gateway.answer(LOST)
    assert [partners(either, "A,2,RE,", "A,3,WE,", "A,4,RG,")[0].json["ok"] for _ in range(2)] == [0, 3]
    ran, found = partners(either, "A,2,RE,", "A,3,WE,", "A,4,ZZ,")
    assert (either.codes(ran), found) == (["not_updatable"] * 3, [("RE", "2"), ("RG", "4"), ("WE", "3")])


def test_a_structure_keeps_what_was_not_changed(project, gateway):
    project.connect(**gateway.settings | {"url": f"{gateway.url}/sap/opu/odata"})
    mapping = {"order": "CompanyName", "customer": "Address.PostalCode", "material": "Address.City"}
    service = {"service": "IWBEP/GWSAMPLE_BASIC", "entity": "BusinessPartnerSet", "find_by": "CompanyName"}
    loaded(project, "Ours,1067,Dresden,", **service, mapping=mapping, constants={"BusinessPartnerID": "X1"})
    project.rows("Ours,01067,Dresden,")
    assert project.run().counts(*COUNTS) == (1, 0, 0, 0)
    [made] = gateway.entities("/sap/opu/odata/IWBEP/GWSAMPLE_BASIC/BusinessPartnerSet?$filter=CompanyName eq 'Ours'")
    assert (made["Address"]["PostalCode"], made["Address"]["City"]) == ("01067", "Dresden")


@pytest.mark.parametrize("constants", [{}, {"Place.Spot.Floor": "2"}])
def test_a_structure_is_sent_with_those_inside_it(project, gateway, constants):
    metadata = """
    <ComplexType Name="Spot"><Property Name="Floor" Type="Edm.String"/></ComplexType>
    <ComplexType Name="Place"><Property Name="City" Type="Edm.String"/>
      <Property Name="Spot" Type="S.Spot"/></ComplexType>
    <EntityType Name="Shop"><Key><PropertyRef Name="Id"/></Key>
      <Property Name="Id" Type="Edm.String"/><Property Name="Place" Type="S.Place"/></EntityType>
    <EntityContainer Name="C"><EntitySet Name="Shops" EntityType="S.Shop"/></EntityContainer>
    """
    shop = {"Id": "A", "Place": {"City": "Bonn", "Spot": {"Floor": "2"}}}
    gateway.serve_metadata("OWN", edmx(metadata))
    gateway.rules.append(lambda request: as_json({"value": [shop]}) if is_search(request) else None)
    gateway.rules.append(lambda request: as_json(shop, 201) if is_write(request) else None)
    mapping = {"order": "Id", "material": "Place.City"}
    loaded(project, "A,,Bonn,", service="OWN", entity="Shops", mapping=mapping, constants=constants)
    project.rows("A,,Dresden,")
    project.run()
    assert patches(gateway) == [{"Place": {"City": "Dresden", "Spot": {"Floor": "2"}}}]


def test_it_needs_a_key(project):
    project.pipeline(on_change="update", group_by=[])
    assert "needs a 'key'" in project.cartage("validate").text


def test_a_document_that_a_retry_has_fixed_can_be_updated(project, gateway):
    project.pipeline(on_change="update")
    project.rows("A,17,PUMP,two", "A,,VALVE,1")
    project.run()
    fixes = sheet(project.workspace, exported(project.workspace)[:1], quantity="2")
    assert (project.cartage("retry", "p", *fixes).code, project.run().counts(*COUNTS)) == (0, (0, 2, 0, 0))
    project.rows("A,17,PUMP,two", "A,,VALVE,5")
    ran = project.run()
    assert (ran.code, gateway.items("A")) == (0, [("PUMP", 2), ("VALVE", 5)])
    assert (ran.json["account"]["rows"], project.cartage("reconcile", "p").code) == (2, 0)
