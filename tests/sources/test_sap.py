import datetime as dt
import sys
from decimal import Decimal

import pytest

from cartage_core.errors import CartageError
from cartage_core.sap.mock.simulator import Dictionary
from cartage_core.sap.mock.tables import Tables
from cartage_core.sap.where import option_lines
from cartage_core.sources.sap import SapSource
from tests.support.rfc import LOGON, System, fake_pyrfc
from tests.support.sap import MATERIALS, ORDERS, Journal, destination, material, order

NAMES = ["O'Neil & Söhne #2", " 😀 x|y", "", "0010", "a  b"]


def read(workspace, url=None, settings=None, **options):
    source = SapSource(settings or {"transport": "mock", "url": url}, options, workspace.root)
    return [record for batch in source.read({}) for record in batch]


@pytest.fixture
def wide(workspace):
    """Its rows have over 900 characters, and are not in the order of their keys."""
    rows = [{"ID": f"{n:02}", "NAME": NAMES[n % 5], **{c: f"{n}{c * 300}" for c in "ABC"}} for n in range(7)]
    lines = [",".join(rows[0]), *(",".join(row.values()) for row in [*rows[3:], *rows[:3]])]
    workspace.write("sap/tables/ZWIDE.csv", "\n".join(lines).encode())
    return rows


@pytest.fixture
def calls(monkeypatch):
    """The parameters of each RFC_READ_TABLE. `before` is run ahead of it, with the mock's tables."""

    class Calls(list):
        before = staticmethod(lambda tables: None)

    made, answer = Calls(), Tables.read

    def spy(tables, params):
        made.append(params)
        made.before(tables)
        return answer(tables, params)

    monkeypatch.setattr(Tables, "read", spy)
    return made


def without_get_sorted(monkeypatch):
    answer = Dictionary.call
    monkeypatch.setattr(
        Dictionary, "call", lambda self, name, params: {} if "FUNCNAME" in params else answer(self, name, params)
    )


@pytest.mark.parametrize("sorts", [True, False])
@pytest.mark.parametrize("page_size", [2, 3, 7, 100])
def test_a_wide_table_is_read_in_slices_and_pages_in_the_order_of_its_key(
    workspace, wide, calls, monkeypatch, sorts, page_size
):
    if not sorts:
        without_get_sorted(monkeypatch)
    assert read(workspace, table="zwide", page_size=page_size) == wide
    assert {(call["ROWCOUNT"], "GET_SORTED" in call) for call in calls} == {(page_size, sorts)}
    assert len({str(call["FIELDS"]) for call in calls}) == 3
    assert read(workspace, table="ZWIDE", fields=["name"], page_size=page_size) == [
        {"NAME": row["NAME"]} for row in wide
    ]


@pytest.mark.parametrize(
    ("fields", "page_size", "sorts", "problem"),
    [("NAME", 3, True, "changed while"), (["A", "B"], 100, True, "changed while"), ("NAME", 3, False, "overlap")],
)
def test_a_table_that_shifts_between_calls_stops_the_run(
    workspace, wide, calls, monkeypatch, fields, page_size, sorts, problem
):
    if not sorts:
        without_get_sorted(monkeypatch)
    calls.before = lambda tables: len(calls) == 2 and tables._tables["ZWIDE"].put({"ID": "0"})
    with pytest.raises(CartageError, match=problem):
        read(workspace, table="ZWIDE", fields=fields, page_size=page_size)


@pytest.mark.parametrize(
    ("where", "found"),
    [
        ("NAME='O''Neil & Söhne #2'", [0, 5]),
        ("name = 'a  b' or\n(ID>='05' and not NAME like 'O%')", [4, 6]),
        (f"ID IN ({','.join(repr(f'{n:02}') for n in range(60, 4, -1))})", [5, 6]),
        ("ID NOT BETWEEN '01' AND '05' AND NAME NE space", [0, 6]),
    ],
)
def test_where_is_cut_into_lines_between_its_words(workspace, wide, where, found):
    assert [int(row["ID"]) for row in read(workspace, table="ZWIDE", fields="ID", where=where)] == found
    assert all(len(line) <= 72 and line.count("'") % 2 == 0 for line in option_lines(where))


def test_a_reference_in_where_stays_text(workspace, wide):
    workspace.pipeline(source={"connection": "sap", "table": "ZWIDE", "fields": "ID", "where": "NAME = '${var:name}'"})
    for name, count in [(NAMES[0], 2), ("x' OR ID <> 'x", 0)]:
        workspace.settings(vars={"dev": {"name": name}})
        assert workspace.run().counts("read", "ok") == (count, count)


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"where": "NAME = 'O'Neil'"}, "not closed"),
        ({"where": 'NAME = "x"'}, 'cannot have " outside'),
        ({"where": f"NAME = '{'x' * 71}'"}, "over 72 characters"),
        ({"where": " "}, "is empty"),
        ({"where": "NAME IS"}, "OPTION_NOT_VALID\nCheck 'where'"),
        ({"fields": ["NAMEE"]}, "Did you mean 'NAME'"),
        ({"table": "ZNONE"}, "has no table 'ZNONE'"),
        ({"table": "MARA WHERE"}, "cannot be a name"),
        ({"table": "ZLONG", "fields": "TEXT"}, "cannot read TEXT, which is CHAR 512"),
    ],
)
def test_mistakes(workspace, wide, options, problem):
    workspace.write("sap/tables/ZLONG.csv", f"ID,TEXT\n1,{'x' * 512}\n")
    with pytest.raises(CartageError, match=problem):
        read(workspace, **{"table": "ZWIDE"} | options)


def test_what_the_mock_has_committed_is_in_its_tables(workspace, mock):
    mapping = ORDERS["mapping"] | {"quantity": "ORDER_SCHEDULES_IN[].REQ_QTY", "day": "ORDER_SCHEDULES_IN[].REQ_DATE"}
    sink = destination(ORDERS, mock.url, mapping=mapping)
    Journal([order(0, quantity="1")]).post(sink, "simulate")
    Journal([[order(1, "42", quantity="-2.5", day="2026-12-31"), order(1, quantity="3")]]).post(sink)
    assert read(workspace, mock.url, table="VBAK", fields=["VBELN", "KUNNR", "BSTNK"]) == [
        {"VBELN": "0000010001", "KUNNR": "0000000007", "BSTNK": "1"}
    ]
    assert [list(row.values())[1:] for row in read(workspace, mock.url, table="VBEP")] == [
        ["000010", "0001", dt.date(2026, 12, 31), Decimal("-2.5")],
        ["000020", "0001", None, Decimal(3)],
    ]
    assert read(workspace, mock.url, table="VBAP", fields="MATNR", where="KWMENG < 0") == [{"MATNR": "42".zfill(18)}]
    Journal([material("A"), material("A", "ROH")]).post(destination(MATERIALS, mock.url))
    assert read(workspace, mock.url, table="MARA", fields=["MATNR", "MTART"]) == [{"MATNR": "A", "MTART": "ROH"}]
    Journal([order(2, quantity="9999999999.999")]).post(sink)
    with pytest.raises(CartageError, match="has cut a number in VBEP-WMENG"):
        read(workspace, mock.url, table="VBEP")


@pytest.mark.parametrize(
    ("bapi", "targets", "table", "field"),
    [
        ("BAPI_PO_CREATE1", ["POHEADER.VENDOR", "POITEM[].SHORT_TEXT"], "EKPO", "TXZ01"),
        ("BAPI_GOODSMVT_CREATE", ["GOODSMVT_CODE.GM_CODE", "GOODSMVT_ITEM[].MOVE_TYPE"], "MSEG", "BWART"),
    ],
)
def test_the_other_bapis_have_tables_too(workspace, mock, bapi, targets, table, field):
    Journal([{"a": "01"}]).post(destination({"bapi": bapi, "mapping": {"a": targets}}, mock.url))
    assert [row[field] for row in read(workspace, mock.url, table=table)] == ["01"]


def test_a_lookup_checks_against_saps_own_table(workspace):
    workspace.write("data/a.csv", "unit\nst\nBOX\n")
    units = {"connection": "sap", "table": "T006", "fields": ["MSEHI"]}
    workspace.pipeline(transforms=[{"lookup": {"field": "unit", "source": units, "ignore": "case"}}])
    assert workspace.run().counts("ok", "rejected") == (1, 1)
    assert workspace.jsonl("output/p.jsonl") == [{"unit": "ST"}]


def test_through_pyrfc(workspace, monkeypatch):
    system = System()
    monkeypatch.setitem(sys.modules, "pyrfc", pyrfc := fake_pyrfc(system))
    found = read(workspace, settings=LOGON, table="T134", where="MTART <> 'ROH'", page_size=2)
    assert [row["MTART"] for row in found] == ["FERT", "HALB", "HAWA"]
    system.trouble["RFC_READ_TABLE"] = iter(["NOT_AUTHORIZED"])
    with pytest.raises(CartageError, match="S_TABU_NAM"):
        read(workspace, settings=LOGON, table="T134")
    assert not pyrfc.open
