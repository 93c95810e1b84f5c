"""Where SAP does something else than a first guess would have it."""

import sys

import pytest

from cartage_core.errors import FatalRunError
from cartage_core.sap.values import FieldType
from tests.support.rfc import LOGON, Parameter, System, fake_pyrfc, scalar, typed
from tests.support.sap import MATERIALS, ORDERS, Journal, destination, material, order, scripted


def error(message_id, text, variable=""):
    kind, number = message_id.split()
    return {"TYPE": "E", "ID": kind, "NUMBER": number, "MESSAGE": text, "MESSAGE_V1": variable}


@pytest.mark.parametrize(
    "summaries", [["RW 609"], ["BAPI 001", "MEPO 000", "MEPO 001", "MEPO 002"], ["V4 248", "V4 219"]]
)
def test_a_reject_leads_with_the_cause_and_not_with_a_summary(summaries):
    rows = [error(one, "Something is wrong") for one in summaries]
    cause = error("F5 104", "Vendor 17 is not defined", "0000000017")
    for given, message, grouped in [
        ([*rows, cause], "Vendor 17 is not defined", "F5 104 Vendor ... is not defined"),
        (rows, "Something is wrong", f"{summaries[0]} Something is wrong"),
    ]:
        with scripted(lambda function, params, given=given: {"RETURN": given} if params else None) as server:
            outcome = Journal([order(1)]).post(destination(ORDERS, server.url))[0]
        assert (outcome.message, outcome.cause, outcome.details) == (message, grouped, given)


def test_a_price_without_po_price_is_warned_of():
    options = {"bapi": "BAPI_PO_CREATE1", "mapping": {"price": "POITEM[].NET_PRICE"}}
    [warning] = destination(options).cautions
    assert "POITEM[].PO_PRICE" in warning
    sink = destination(options, constants={"POITEM[].PO_PRICE": 2})
    assert (sink.cautions, sink.preview([{"price": "1"}])[0]["POITEMX"][0]["PO_PRICE"]) == ([], "X")
    assert destination(options, mapping={"text": "POITEM[].SHORT_TEXT"}).cautions == []


@pytest.mark.parametrize(
    ("view", "warns"), [({}, True), ({"HEADDATA.BASIC_VIEW": ""}, True), ({"HEADDATA.MRP_VIEW": "X"}, False)]
)
def test_validate_warns_of_a_material_without_a_view(workspace, view, warns):
    constants = {"HEADDATA.IND_SECTOR": "M", **view}
    workspace.pipeline(destination={"connection": "sap", **MATERIALS, "constants": constants})
    ran = workspace.cartage("validate")
    assert (ran.code, "without a view" in ran.text) == (0, warns)


def test_the_mock_takes_a_piece_as_st_and_as_pc():
    sink = destination(
        MATERIALS,
        mapping=MATERIALS["mapping"] | {"unit": "CLIENTDATA.BASE_UOM"},
        constants={"HEADDATA.IND_SECTOR": "M"},
    )
    rows = [material(unit) | {"unit": unit} for unit in ("ST", "PC", "STK")]
    assert Journal(rows).post(sink).statuses == ["loaded", "loaded", "rejected"]


def test_lower_case_in_a_code_is_sent_as_it_is_with_a_warning():
    [warning] = destination(
        ORDERS, constants={"ORDER_HEADER_IN.DOC_TYPE": "ta", "ORDER_HEADER_IN.NAME": "Ana"}
    ).cautions
    assert "lower case, and ORDER_HEADER_IN.DOC_TYPE holds capitals" in warning
    sink = destination(ORDERS)
    sink.preview([order("ab", "PUMP-1")])
    assert sink.cautions == []
    assert sink.preview([order("ab", "pump")])[0]["ORDER_ITEMS_IN"][0]["MATERIAL"] == "pump"
    assert "'material' has lower case" in sink.cautions[0] and "pump" not in sink.cautions[0]


@pytest.mark.parametrize(
    ("bapi", "target", "length", "remedy"),
    [
        ("BAPI_PO_CREATE1", "POITEM[].MATERIAL", 40, ": S/4HANA takes 40 in POITEM[].MATERIAL_LONG"),
        ("BAPI_PO_CREATE1", "POITEM[].MATERIAL", 41, ""),
        ("BAPI_GOODSMVT_CREATE", "GOODSMVT_ITEM[].MATERIAL", 19, "MATERIAL_LONG, once it is described"),
    ],
)
def test_a_long_material_number_names_the_field_that_takes_it(bapi, target, length, remedy):
    [shown] = destination({"bapi": bapi, "mapping": {"m": target}}).preview([{"m": "M" * length}])
    assert shown["rejected"].endswith(remedy or f"({target})")


def test_describe_reads_lower_case_and_tells_of_a_function_without_messages_as_does_validate(workspace, monkeypatch):
    system = System()
    monkeypatch.setitem(sys.modules, "pyrfc", fake_pyrfc(system))
    system.functions["Z_POST"] = {
        "DATA": Parameter("I", "structure", typed("CODE CHAR 4 UPPER, NAME CHAR 30, AMOUNT CURR 13,2")),
        "MESSTAB": Parameter("E", "table", typed("MSGTYP CHAR 1")),
        "NUMBER": scalar("E", "CHAR 10"),
    }
    workspace.connection("sap", "sap", **LOGON)
    assert "counts as loaded" in workspace.cartage("sap", "describe", "Z_POST").text
    text = workspace.read("sap/Z_POST.yaml")
    assert text.startswith("# No parameter is RETURN") and "MESSTAB" in text.partition("version")[0]
    assert "CODE: CHAR 4 UPPER\n" in text and "NAME: CHAR 30\n" in text
    workspace.pipeline(destination={"connection": "sap", "bapi": "Z_POST", "key": "a", "mapping": {"a": "DATA.AMOUNT"}})
    ran = workspace.cartage("validate")
    assert ran.code == 0 and "has no 'messages'" in ran.text and "DATA.AMOUNT is a CURR amount" in ran.text


def test_messages_that_do_not_say_their_type_are_not_taken_for_success(workspace):
    workspace.write("sap/Z_A.yaml", "{function: Z_A, messages: MESSTAB, parameters: {A: {kind: scalar, type: CHAR 1}}}")
    journal = Journal([{"a": "1"}])
    with (
        scripted(lambda *_: {"MESSTAB": [{"MSGTYP": "E"}]}) as server,
        pytest.raises(FatalRunError, match="no field TYPE"),
    ):
        journal.post(destination({"bapi": "Z_A", "mapping": {"a": "A"}}, server.url, workspace.root))
    assert journal.statuses == ["in doubt"]


@pytest.mark.parametrize("written", ["CHAR 4 UPPER", "CHAR 10 ALPHA UPPER", "CHAR 10 ALPHA"])
def test_a_type_is_written_as_it_was_read(written):
    assert str(FieldType.parse(written)) == written
