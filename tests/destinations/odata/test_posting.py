"""Posting to mock-sap, and what each kind of reply makes of a document."""

import json
import re
import time

import pytest

from tests.support.odata import LOGON_PAGE, LOST, V2, as_json, error
from tests.support.web import Answer

COUNTS = ("ok", "rejected", "in_doubt", "not_sent")
HARD = "O'Neil & Söhne #2"


@pytest.mark.parametrize("options", [{}, {"per_request": 2, "sessions": 2}], ids=["single", "batched"])
def test_each_order_is_made_once_with_its_items_and_its_number_is_kept(either, gateway, options):
    either.pipeline(**options)
    either.rows("A,17,PUMP,2.5", f"{HARD},18,--batch,1", "A,,VALVE,3", "C")
    assert either.run().counts(*COUNTS) == (4, 0, 0, 0)
    assert (gateway.items("A"), gateway.items(HARD)) == ([("PUMP", 2.5), ("VALVE", 3)], [("--batch", 1)])
    assert len(gateway.writes) == (2 if options else 3)
    assert f"A,{gateway.order('A')['SalesOrder']}," in either.cartage("ledger", "export", "p").out
    assert (either.run().counts("ok", "skipped"), len(gateway.orders())) == ((0, 4), 3)


def test_one_change_set_fails_alone(either, gateway):
    def spoil(request):
        request.body = request.body.replace(b'"SoldToParty":"99"', b'"SoldToPartX":"99"')

    gateway.answer(spoil)
    either.pipeline(per_request=5)
    either.rows("A", "B,99,PUMP,1", "C")
    ran = either.run()
    assert (ran.counts(*COUNTS), gateway.references()) == ((2, 1, 0, 0), ["A", "C"])
    assert "SoldToPartX" in ran.json["errors"][0]["message"]


def test_a_partner_and_a_product_are_made_whole(project, gateway):
    partner = {"name": "OrganizationBPName1", "city": "to_BusinessPartnerAddress[].CityName"}
    fixed = {"BusinessPartnerCategory": 2, "to_BusinessPartnerAddress[].AddressID": 1}
    project.workspace.write("data/a.csv", f"name,city\n{HARD},Köln\n")
    service = {"service": "API_BUSINESS_PARTNER_SRV", "entity": "A_BusinessPartner"}
    project.pipeline(**service, mapping=partner, constants=fixed, group_by=[], key="name")
    assert project.run().code == 0
    last = "A_BusinessPartner?$filter=endswith(OrganizationBPName1,'2')&$expand=to_BusinessPartnerAddress"
    [made] = [one for one in gateway.entities(f"{V2}/API_BUSINESS_PARTNER_SRV/{last}") if HARD in one.values()]
    assert made["to_BusinessPartnerAddress"]["results"][0]["CityName"] == "Köln"
    product = {"name": "to_Description[0].ProductDescription"}
    fixed = {"Product": "NEW-1", "ProductType": "FERT", "to_Description[].Language": "DE"}
    destination = {"service": "API_PRODUCT_SRV", "entity": "A_Product", "mapping": product, "constants": fixed}
    project.workspace.pipeline("products", destination={"connection": "s4", **destination})
    assert project.run(pipeline="products").code == 0
    [text] = gateway.entities(f"{V2}/API_PRODUCT_SRV/A_Product('NEW-1')/to_Description")
    assert (text["Language"], text["ProductDescription"]) == ("DE", HARD)


def test_a_warning_is_kept(either):
    either.pipeline(constants={"SalesOrderType": "OR", "RequestedDeliveryDate": "2020-01-01"})
    either.rows("A")
    ran = either.run()
    assert ran.counts("ok", "warnings") == (1, 1)
    [warning] = ran.json["warning_causes"].values()
    assert warning["example"].startswith("orders.csv:2: Requested delivery date 2020-01-01")


@pytest.mark.parametrize("per_request", [1, 2])
@pytest.mark.parametrize(
    "answer",
    [
        error(423),
        error(429),
        error(503, **{"Retry-After": "0"}),
        Answer(status=403, headers={"x-csrf-token": "Required"}),
    ],
    ids=["423", "429", "503", "csrf"],
)
def test_what_did_not_run_is_sent_again(project, gateway, answer, per_request):
    gateway.answer(answer)
    project.pipeline(per_request=per_request)
    project.rows("A", "B")
    assert (project.run().counts(*COUNTS), gateway.references()) == ((2, 0, 0, 0), ["A", "B"])


def test_retry_after_is_waited_out(project, gateway):
    times = []
    gateway.answer(
        lambda _: times.append(time.time()) or error(429, **{"Retry-After": "1"}), lambda _: times.append(time.time())
    )
    project.rows("A")
    assert project.run().code == 0
    assert times[1] - times[0] >= 1


@pytest.mark.parametrize(("status", "code", "counts"), [(423, 1, (1, 1, 0, 0)), (429, 3, (0, 0, 0, 2))])
def test_a_lasting_lock_is_a_reject_and_lasting_throttling_ends_the_run(project, gateway, status, code, counts):
    gateway.answer(*[error(status)] * 3)
    project.pipeline(lock_retries=2)
    project.rows("A", "B")
    ran = project.run()
    assert (ran.code, ran.counts(*COUNTS)) == (code, counts)


def test_a_reject_leads_with_the_cause_and_names_the_row(project, gateway):
    def refusal(material):
        summary = {"code": "/IWBEP/CX_MGW_BUSI_EXCEPTION", "message": "Document not saved", "severity": "error"}
        cause = {"code": "V1/382", "message": f"Material {material} is blocked", "severity": "error"}
        return error(400, "Document not saved", [summary, cause | {"target": "to_Item/Material"}])

    gateway.answer(refusal("M2"), refusal("M3"))
    project.rows("A,17,M1,1", "A,17,M2,1", "B,17,M3,1")
    ran = project.run()
    first = ran.json["errors"][0]
    assert (first["code"], first["message"]) == ("refused", "Material M2 is blocked (at orders.csv:3)")
    assert first["details"][0]["_source"] == "orders.csv:3"
    assert ran.json["causes"] == {"V1/382 Material ... is blocked": 3}


@pytest.mark.parametrize("per_request", [1, 2])
@pytest.mark.parametrize(
    "answer",
    [
        error(500),
        error(503),
        LOST,
        Answer(b"<html/>"),
        Answer(status=204),
        as_json({"d": {"SalesOrder": ""}}, 201),
        "redirect",
    ],
    ids=["500", "503", "lost", "page", "no entity", "no key", "redirect"],
)
def test_what_may_have_run_is_in_doubt_and_is_never_sent_again(project, gateway, answer, per_request):
    redirect = Answer(status=307, headers={"Location": f"{gateway.url}{V2}/API_SALES_ORDER_SRV/A_SalesOrder"})
    gateway.answer(redirect if answer == "redirect" else answer)
    project.pipeline(per_request=per_request)
    project.rows("A", "B", "C")
    ran = project.run()
    assert (ran.code, ran.counts(*COUNTS)) == (1, (3 - per_request, 0, per_request, 0))
    assert "not confirmed" in ran.json["cautions"][0]
    assert (project.run().counts("ok", "in_doubt"), gateway.references()) == ((0, per_request), [*"ABC"][per_request:])


def test_after_a_logon_page_the_document_is_in_doubt_and_the_logon_is_not_repeated(project, gateway):
    gateway.answer(LOGON_PAGE)
    project.rows("A", "B")
    ran = project.run()
    assert (ran.code, ran.counts(*COUNTS), gateway.requests[-1:]) == (3, (0, 0, 1, 1), gateway.writes)


def test_a_timeout_is_in_doubt(project, gateway):
    gateway.answer(lambda _: time.sleep(3.2) or error(400))
    project.connect(**gateway.settings, timeout=3)
    project.rows("A")
    assert project.run().counts(*COUNTS) == (0, 0, 1, 0)


def test_three_requests_in_doubt_end_the_run(project, gateway):
    gateway.answer(*[error(500)] * 5)
    project.rows(*"ABCDE")
    ran = project.run()
    assert (ran.code, ran.counts(*COUNTS)) == (3, (0, 0, 3, 2))


def batch_reply(*parts, end="--b--"):
    texts = [
        f"--b\r\nContent-Type: application/http\r\n\r\nHTTP/1.1 {one.status} X\r\n\r\n{one.body.decode()}"
        for one in parts
    ]
    return Answer("\r\n".join([*texts, end]).encode(), 202, {"Content-Type": "multipart/mixed; boundary=b"})


def test_a_batch_that_ends_at_an_error_goes_on_in_v4_and_is_in_doubt_in_v2(either, gateway):
    gateway.answer(batch_reply(error(400)))
    either.pipeline(per_request=3)
    either.rows(*"ABC")
    assert either.run().counts(*COUNTS) == ((2, 1, 0, 0) if either.version == 4 else (0, 0, 3, 0))


def test_each_part_of_a_batch_has_its_own_fate(project, gateway):
    made = as_json({"d": {"SalesOrder": "1"}}, 201)
    gateway.answer(batch_reply(made, error(423), error(400), error(500)), None, batch_reply(made, made, end=""))
    project.pipeline(per_request=4)
    project.rows(*"ABCDEF")
    assert (project.run().counts(*COUNTS), gateway.references()) == ((2, 1, 3, 0), ["B"])


def test_values_are_checked_before_the_first_call_by_a_run_a_rehearsal_and_plan(project, gateway):
    project.rows("A,17,PUMP,1.2345", "B,12345678901,PUMP,x", "C")
    assert "more than 3 decimals (to_Item[].RequestedQuantity)" in project.cartage("plan", "p", "--json").out
    for flags in (["--dry-run"], []):
        ran = project.run(*flags)
        assert project.codes(ran) == ["unfit", "unfit"]
        assert re.search(
            "customer .* longer than 10 .*; quantity 'x' is not a number", ran.json["errors"][1]["message"]
        )
    assert [json.loads(request.body)["PurchaseOrderByCustomer"] for request in gateway.writes] == ["C"]
    assert project.run("--simulate").code == 2


def test_saved_metadata_serves_all_but_a_run(project, gateway):
    project.rows("A")
    assert "OData V2" in project.cartage("sap", "describe", "API_SALES_ORDER_SRV", "-c", "s4").out
    assert project.cartage("sap", "describe", "API_SALES_ORDER_SRV", "-c", "s4").code == 2
    gateway.requests.clear()
    commands = [["validate"], ["plan", "p"], ["run", "p", "--dry-run"]]
    assert ([project.cartage(*command).code for command in commands], gateway.requests) == ([0, 0, 0], [])
    saved = "sap/API_SALES_ORDER_SRV.edmx"
    project.workspace.write(saved, project.workspace.read(saved).replace("SoldToParty", "Buyer"))
    assert [project.cartage(*command).code for command in [*commands, ["run", "p"]]] == [2, 2, 2, 0]


def test_without_saved_metadata_validate_needs_the_system(project, gateway):
    project.rows("A")
    gateway.answer(LOGON_PAGE, when=lambda request: True)
    ran = project.cartage("validate")
    assert ran.code == 2 and "logon page" in ran.text and "cartage sap describe API_SALES_ORDER_SRV" in ran.text


def test_the_ledger_is_about_one_service_and_client(project, gateway):
    project.rows("A")
    project.run()
    project.connect(**{name: value for name, value in gateway.settings.items() if name != "client"})
    assert "the ledger is about" in project.run().text
