"""The real saprfclib, in an environment of its own, over TCP against a loopback peer in front of the simulator."""

from decimal import Decimal

import pytest

from tests.support.needs import environment, free_port
from tests.support.rfc import LOGON, System
from tests.support.rfc_peer import peer
from tests.support.sap import MATERIALS, ORDERS

pytestmark = pytest.mark.slow

CREATE = ORDERS["bapi"]
COUNTS = ("ok", "rejected", "in_doubt", "not_sent")


@pytest.fixture
def system(workspace):
    with peer(System()) as server:
        workspace.connection("sap", "sap", **LOGON, rfc_options={"port": server.port, "read_timeout": 60})
        yield server.system


@pytest.fixture
def cartage(workspace):
    command = environment("rfc") / "cartage"
    return lambda *arguments: workspace.process(command, *arguments)


def test_documents_arrive_exactly_on_parallel_sessions_after_a_test_run(workspace, system, cartage):
    rows = ["1,7,42,Größe € 東京,-1.005,2026-12-31", "2,7,B,,3,", "1,7,C,,9999999999.999,", "3,7,D,😀,1,", "4,7,,x,1,"]
    workspace.write("data/o.csv", "\n".join(["order,customer,material,text,quantity,date", *rows]))
    mapping = {
        "text": "ORDER_ITEMS_IN[].SHORT_TEXT",
        "quantity": "ORDER_SCHEDULES_IN[].REQ_QTY",
        "date": "ORDER_SCHEDULES_IN[].REQ_DATE",
    }
    options = ORDERS | {"mapping": ORDERS["mapping"] | mapping, "group_by": "order", "sessions": 2}
    workspace.pipeline(destination={"connection": "sap", **options})
    assert cartage("run", "p", "--json", "--simulate").counts("ok", "rejected") == (0, 2)
    assert [params["TESTRUN"] for function, params in system.calls if function == CREATE] == ["X"] * 3

    ran = cartage("run", "p", "--json")
    assert ran.counts(*COUNTS) == (3, 2, 0, 0)
    assert sorted(error["message"] for error in ran.json["errors"]) == [
        "'😀' holds a character that saprfclib cannot send",
        "ORDER_ITEMS_IN-MATERIAL is required",
    ]
    [first] = [one for one in system.committed if one.params["ORDER_HEADER_IN"]["PURCH_NO_C"] == "1"]
    assert first.params["ORDER_ITEMS_IN"] == [
        {"ITM_NUMBER": "000010", "MATERIAL": "000000000000000042", "SHORT_TEXT": "Größe € 東京"},
        {"ITM_NUMBER": "000020", "MATERIAL": "C"},
    ]
    assert first.params["ORDER_SCHEDULES_IN"] == [
        {"ITM_NUMBER": "000010", "REQ_DATE": "20261231", "REQ_QTY": Decimal("-1.005")},
        {"ITM_NUMBER": "000020", "REQ_QTY": Decimal("9999999999.999")},
    ]
    assert ("BAPI_TRANSACTION_COMMIT", {"WAIT": "X"}) in system.calls
    assert f"1,{first.key}" in workspace.cartage("ledger", "export", "p").out


def test_drops_and_dumps(workspace, system, cartage):
    workspace.write("data/o.csv", "order,customer,material\n" + "".join(f"{n},7,A\n" for n in range(5)))
    workspace.pipeline(destination={"connection": "sap", **ORDERS})
    system.trouble = {CREATE: iter(["drop", None, "dump", "OWN"]), "BAPI_TRANSACTION_COMMIT": iter([None, "drop"])}
    ran = cartage("run", "p", "--json")
    assert (ran.code, ran.counts(*COUNTS)) == (3, (1, 2, 1, 1))
    assert [one.params["ORDER_HEADER_IN"]["PURCH_NO_C"] for one in system.committed] == ["0", "3"]
    assert LOGON["passwd"] not in ran.text


def test_nothing_is_dropped_in_silence(workspace, system, cartage):
    del system.functions[CREATE]["TESTRUN"], system.functions[MATERIALS["bapi"]]["HEADDATA"].types["MATL_TYPE"]
    workspace.write("data/o.csv", "order,customer,material,type\n1,7,A,FERT\n")
    for options, flags, missing in [(ORDERS, ["--simulate"], "TESTRUN"), (MATERIALS, [], "HEADDATA.MATL_TYPE")]:
        workspace.pipeline(destination={"connection": "sap", **options})
        ran = cartage("run", "p", "--json", *flags)
        assert (ran.code, ran.counts(*COUNTS), system.calls) == (3, (0, 0, 0, 1), [])
        assert f"has no {missing}" in ran.json["fatal"]


def test_check_and_describe(workspace, system, cartage):
    checked = cartage("sap", "check")
    assert (checked.code, checked.out.count("ok "), "through saprfclib" in checked.out) == (0, 10, True), checked.text
    assert cartage("sap", "describe", CREATE).code == 0
    assert "REQ_QTY: QUAN 13,3" in workspace.read(f"sap/{CREATE}.yaml")


def test_validate_catches_a_setting_that_only_pyrfc_has(workspace, cartage):
    workspace.connection("sap", "sap", **LOGON, snc_mode=1)
    workspace.pipeline(destination={"connection": "sap", **ORDERS})
    ran = cartage("validate")
    assert (ran.code, "saprfclib has no setting 'snc_mode'" in ran.text) == (2, True)


def test_a_table_is_read_by_way_of_a_router(workspace, system, cartage):
    route, behind = f"/H/127.0.0.1/S/{system.port}/W/r0ute-pw/H/", free_port()
    workspace.connection("sap", "sap", **LOGON, saprouter=route, rfc_options={"port": behind, "read_timeout": 60})
    workspace.pipeline(source={"connection": "sap", "table": "T001W", "where": "WERKS > '0001'", "page_size": 2})
    ran = cartage("run", "p", "--json")
    assert (ran.code, ran.json["ok"]) == (0, 3), ran.text
    assert workspace.jsonl("output/p.jsonl")[-1] == {"WERKS": "2000", "NAME1": "Plant 2000"}
    assert system.route.endswith(f"127.0.0.1\x00{system.port}\x00r0ute-pw\x00127.0.0.1\x00{behind}\x00\x00".encode())
    assert "r0ute-pw" not in workspace.cartage("connections", "list").text
