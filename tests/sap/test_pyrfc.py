import sys
from decimal import Decimal
from types import ModuleType

import pytest

from cartage_core.errors import CartageError, FatalRunError
from cartage_core.sap.values import FieldType
from tests.support.rfc import LOGON, System, fake_pyrfc
from tests.support.sap import MATERIALS, ORDERS, Journal, destination, material, order

CREATE, SAVE = ORDERS["bapi"], MATERIALS["bapi"]


@pytest.fixture
def system(monkeypatch):
    system = System()
    system.pyrfc = fake_pyrfc(system)
    monkeypatch.setitem(sys.modules, "pyrfc", system.pyrfc)
    yield system
    assert not system.pyrfc.open


def post(options, rows, **more):
    return Journal(rows).post(destination(options, settings=LOGON, **more))


def test_the_library_gets_the_logon_as_text_and_values_in_its_own_types(system):
    mapping = {"quantity": "ORDER_SCHEDULES_IN[].REQ_QTY", "date": "ORDER_SCHEDULES_IN[].REQ_DATE"}
    rows = [order(1, quantity="1.5", date="2026-12-31"), order(1, quantity="2", date="00000000")]
    sink = destination(ORDERS, settings=LOGON | {"rfc_options": {"pcs": 2}}, mapping=ORDERS["mapping"] | mapping)
    assert Journal([rows]).post(sink)[0].created == {"SALESDOCUMENT": "0000010001"}
    assert system.pyrfc.logons == [{key: LOGON[key] for key in list(LOGON)[1:]} | {"pcs": "2"}]
    assert system.committed[0].params["ORDER_SCHEDULES_IN"] == [
        {"REQ_QTY": Decimal("1.5"), "REQ_DATE": "20261231", "ITM_NUMBER": "000010"},
        {"REQ_QTY": Decimal(2), "ITM_NUMBER": "000020"},
    ]
    assert sink.terms().scope == {"system": "127.0.0.1/00", "client": "010", "bapi": CREATE}


def test_the_material_bapi_answers_with_a_structure(system):
    journal = post(MATERIALS, [material(1), material(2, "ZXX")])
    assert (journal.statuses, len(system.committed)) == (["loaded", "rejected"], 1)


def test_a_field_that_is_shorter_in_the_system_is_not_cut(system):
    system.functions[CREATE]["ORDER_HEADER_IN"].types["PURCH_NO_C"] = FieldType("CHAR", 3)
    journal = post(ORDERS, [order(1234), order(123)])
    assert journal[0].message == "'1234' is longer than 3 characters (ORDER_HEADER_IN.PURCH_NO_C in this system)"
    assert [one.params["ORDER_HEADER_IN"]["PURCH_NO_C"] for one in system.committed] == ["123"]


def test_a_field_that_the_system_lacks_stops_the_run(system):
    del system.functions[SAVE]["HEADDATA"].types["MATERIAL_LONG"]
    journal = Journal([material(1)])
    with pytest.raises(FatalRunError, match=r"has no HEADDATA\.MATERIAL_LONG"):
        journal.post(destination(MATERIALS, settings=LOGON, mapping={"material": "HEADDATA.MATERIAL_LONG"}))
    assert (journal.statuses, system.calls) == (["not sent"], [])


def test_without_access_to_the_dictionary_the_description_is_used(system):
    system.trouble["DDIF_FIELDINFO_GET"] = iter(["RFC_NO_AUTHORITY"])
    sink = destination(ORDERS, settings=LOGON)
    assert Journal([order(1)]).post(sink).statuses == ["loaded"]
    assert "checked against the description only" in sink.cautions[0]


@pytest.mark.parametrize(
    ("trouble", "middle"), [("drop", "loaded"), ("dump", "rejected"), ("SOME_EXCEPTION", "rejected")]
)
def test_the_librarys_own_new_logon_never_commits_half_a_batch(system, trouble, middle):
    system.trouble[CREATE] = iter([None, trouble])
    journal = post(ORDERS, [order(1), order(2), order(3)], commit="per_batch", on_batch_error="isolate")
    assert journal.statuses == ["loaded", middle, "loaded"]
    assert [one.key for one in system.committed] == [o.created["SALESDOCUMENT"] for o in journal if o.created]


@pytest.mark.parametrize(
    ("function", "trouble", "status"),
    [
        (SAVE, "dump", "in doubt"),
        (SAVE, "drop", "in doubt"),
        (SAVE, "RFC_NO_AUTHORITY", "not sent"),
        ("BAPI_TRANSACTION_COMMIT", "drop", "in doubt"),
        ("BAPI_TRANSACTION_COMMIT", "dump", "in doubt"),
        ("RFC_GET_FUNCTION_INTERFACE", "drop", "not sent"),
    ],
)
def test_failures_that_stop_the_run(system, function, trouble, status):
    system.trouble[function] = iter([trouble])
    journal = Journal([material(1), material(2)])
    with pytest.raises(FatalRunError, match=trouble):
        journal.post(destination(MATERIALS, settings=LOGON))
    assert journal.statuses == [status, "not sent"]


def test_a_wrong_password_is_tried_once_however_many_sessions_there_are(system):
    sink = destination(ORDERS, settings=LOGON | {"passwd": "wrong"}, sessions=8)
    with pytest.raises(FatalRunError, match=r"cannot log on.*password is incorrect"):
        Journal([order(n) for n in range(20)]).post(sink)
    assert len(system.pyrfc.logons) == 1


@pytest.mark.parametrize(
    ("module", "problem"), [(None, "neither pyrfc nor"), (ModuleType("pyrfc"), "cannot be loaded")]
)
def test_without_a_library_it_says_what_to_install(monkeypatch, module, problem):
    monkeypatch.setitem(sys.modules, "pyrfc", module)
    monkeypatch.setitem(sys.modules, "saprfclib", None)
    with pytest.raises(CartageError, match=problem) as raised:
        destination(ORDERS, settings=LOGON)
    assert "[rfc]" in raised.value.hint


def test_commit_none_warns_where_the_bapi_may_commit_anyway(system):
    sinks = [destination(options, settings=LOGON, commit="none") for options in (MATERIALS, ORDERS)]
    assert [Journal([material(1) | order(1)]).post(sink).statuses for sink in sinks] == [["rehearsed"]] * 2
    assert [len(sink.cautions) for sink in sinks] == [1, 0]
