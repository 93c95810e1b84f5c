"""Documents that reach the destination as one nested record, and the same from a joined file."""

import pytest

from cartage_core.errors import CartageError
from cartage_core.state.hashing import digest
from tests.support.sap import ORDERS, Journal, destination, scripted

TABLES = {"items": None, "schedules": "items", "notes": None, "remarks": "items"}
HEADER = {"order": "ORDER_HEADER_IN.PURCH_NO_C", "customer": "ORDER_PARTNERS[].PARTN_NUMB"}
ITEMS = {"items.material": "ORDER_ITEMS_IN[].MATERIAL", "schedules.quantity": "ORDER_SCHEDULES_IN[].REQ_QTY"}
NUMBER = {"items.item": "ORDER_ITEMS_IN[].ITM_NUMBER"}


def order():
    def schedule(line, quantity):
        return {"item": "5", "quantity": quantity, "_source": f"s.csv:{line}"}

    pump = {"item": "5", "material": "PUMP", "price": "9", "ship_to": "8", "_source": "i.csv:2"}
    valve = {"item": "7", "material": "VALVE", "_source": "i.csv:3"}
    pump |= {"schedules": [schedule(2, "1"), schedule(3, "1")], "remarks": [{"text": "Red", "_source": "r.csv:2"}]}
    valve |= {"schedules": [schedule(4, "3") | {"item": "7"}], "remarks": []}
    notes = [{"text": "Urgent", "_source": "n.csv:2"}]
    return {
        "order": "1",
        "customer": "7",
        "day": "2026-01-02",
        "_source": "o.csv:2",
        "items": [pump, valve],
        "notes": notes,
    }


def sink(mapping, children=TABLES, **more):
    return destination(ORDERS, mapping=HEADER | mapping, children=children, **more)


def rows(built, table, *fields):
    return [tuple(row.get(field, "").lstrip("0") for field in fields) for row in built.get(table, ())]


def rejected(built_sink, record, mode="dry_run"):
    outcome = Journal([record]).post(built_sink, mode)[0]
    assert outcome.status == "rejected"
    return outcome.message, [one["_source"] for one in outcome.details if "_source" in one]


@pytest.mark.parametrize(("number", "first", "second"), [(NUMBER, "5", "7"), ({}, "10", "20")])
def test_each_row_is_sent_once_and_linked_to_its_item(number, first, second):
    mapping = ITEMS | number | {"day": "ORDER_SCHEDULES_IN[].REQ_DATE", "items.ship_to": "ORDER_PARTNERS[].PARTN_NUMB"}
    mapping |= {"items.price": "ORDER_CONDITIONS_IN[].COND_VALUE"}
    mapping |= dict.fromkeys(["notes.text", "remarks.text"], "ORDER_TEXT[].TEXT_LINE")
    [built] = sink(mapping).preview([order()])
    assert rows(built, "ORDER_ITEMS_IN", "ITM_NUMBER", "MATERIAL") == [(first, "PUMP"), (second, "VALVE")]
    lines = [(first, "1"), (first, "2"), (second, "1")]
    assert rows(built, "ORDER_SCHEDULES_IN", "ITM_NUMBER", "SCHED_LINE") == lines
    assert rows(built, "ORDER_SCHEDULES_INX", "ITM_NUMBER", "SCHED_LINE", "REQ_QTY") == [(*one, "X") for one in lines]
    assert rows(built, "ORDER_SCHEDULES_IN", "REQ_QTY", "REQ_DATE") == [(n, "20260102") for n in "113"]
    assert rows(built, "ORDER_CONDITIONS_IN", "ITM_NUMBER", "COND_VALUE") == [(first, "9")]
    assert rows(built, "ORDER_TEXT", "ITM_NUMBER", "TEXT_LINE") == [("", "Urgent"), (first, "Red")]
    assert rows(built, "ORDER_PARTNERS", "ITM_NUMBER", "PARTN_NUMB") == [("", "7"), (first, "8")]
    assert Journal([order()]).post(sink(mapping)).statuses == ["loaded"]


def test_a_joined_file_gives_the_same_call():
    mapping = (
        NUMBER | ITEMS | {"items.price": "ORDER_CONDITIONS_IN[].COND_VALUE", "items.ship_to": "ORDER_TEXT[].TEXT_LINE"}
    )
    joined = [order() | item | line for item in order()["items"] for line in item["schedules"]]
    flat = {name.rpartition(".")[2]: target for name, target in mapping.items()}
    flat = {"price": flat["price"]} | flat
    assert sink(flat, None, group_by="order").preview(joined) == sink(mapping).preview([order()])
    joined[0]["material"] = ""
    assert sink(flat, None, group_by="order").preview(joined) == sink(mapping).preview([order()])
    joined[0]["material"] = "PIPE"
    assert rejected(sink(flat, None, group_by="order"), joined) == (
        "the rows of one item disagree on material (ORDER_ITEMS_IN[].MATERIAL): "
        "'PIPE' at s.csv:2 and 'PUMP' at s.csv:3",
        ["s.csv:2", "s.csv:3"],
    )


def test_texts_are_numbered_with_the_items_of_a_group_and_are_the_headers_in_a_single_row():
    mapping = {"material": "ORDER_ITEMS_IN[].MATERIAL", "text": "ORDER_TEXT[].TEXT_LINE"}
    records = [{"order": "1", "material": "A"}, {"order": "1", "material": "B", "text": "Red"}]
    assert rows(sink(mapping, None, group_by="order").preview(records)[0], "ORDER_TEXT", "ITM_NUMBER") == [("20",)]
    assert rows(sink(mapping, None).preview(records)[1], "ORDER_TEXT", "ITM_NUMBER") == [("",)]
    [built] = sink(mapping, None, group_by="order", constants={"ORDER_TEXT[].ITM_NUMBER": 0}).preview(records)
    assert (rows(built, "ORDER_TEXT", "ITM_NUMBER"), rows(built, "ORDER_ITEMS_IN", "ITM_NUMBER")) == (
        [("",)],
        [("10",), ("20",)],
    )


def test_a_headers_field_or_a_constant_gives_each_item_a_schedule_line():
    mapping = {"items.material": "ORDER_ITEMS_IN[].MATERIAL"}
    for built_sink in [
        sink(mapping | {"day": "ORDER_SCHEDULES_IN[].REQ_DATE"}),
        sink(mapping, constants={"ORDER_SCHEDULES_IN[].REQ_QTY": 1}),
    ]:
        assert rows(built_sink.preview([order()])[0], "ORDER_SCHEDULES_IN", "ITM_NUMBER") == [("10",), ("20",)]


def test_lines_of_several_tables_are_numbered_together_with_their_amounts():
    mapping = {"customer": "ACCOUNTRECEIVABLE[].CUSTOMER", "currency": "CURRENCYAMOUNT[].CURRENCY"}
    mapping |= {"lines.account": "ACCOUNTGL[].GL_ACCOUNT"} | dict.fromkeys(
        ["total", "lines.amount"], "CURRENCYAMOUNT[].AMT_DOCCUR"
    )
    mapping |= {"lines.currency": "CURRENCYAMOUNT[].CURRENCY"}
    lines = [{"account": account, "amount": "-2", "currency": "EUR"} for account in "12"]
    built_sink = destination({"bapi": "BAPI_ACC_DOCUMENT_POST", "mapping": mapping}, children={"lines": None})
    [built] = built_sink.preview([{"customer": "7", "total": "4", "currency": "EUR", "lines": lines}])
    assert rows(built, "ACCOUNTRECEIVABLE", "ITEMNO_ACC") + rows(built, "ACCOUNTGL", "ITEMNO_ACC") == [
        ("10",),
        ("20",),
        ("30",),
    ]
    assert rows(built, "CURRENCYAMOUNT", "ITEMNO_ACC", "AMT_DOCCUR", "CURRENCY") == [
        ("10", "4", "EUR"),
        ("20", "-2", "EUR"),
        ("30", "-2", "EUR"),
    ]


def test_a_child_that_fills_a_structure_has_one_row_at_most():
    options = {
        "bapi": "BAPI_MATERIAL_SAVEDATA",
        "mapping": {"material": "HEADDATA.MATERIAL", "plants.plant": "PLANTDATA.PLANT"},
        "constants": {"PLANTDATA.MRP_TYPE": "ND"},
    }
    built_sink = destination(options, children={"plants": None})
    plants = [{"plant": "0010", "_source": f"p.csv:{line}"} for line in (2, 3)]
    none, one = built_sink.preview([{"material": "A", "plants": plants[:count]} for count in (0, 1)])
    assert (list(none), one["PLANTDATAX"]) == (["HEADDATA"], {"PLANT": "0010", "MRP_TYPE": "X"})
    assert rejected(built_sink, {"material": "A", "plants": plants}) == (
        "'plants' has several rows, and PLANTDATA.PLANT takes one: at p.csv:2 and at p.csv:3",
        ["p.csv:2", "p.csv:3"],
    )


@pytest.mark.parametrize(
    ("change", "problem", "sources"),
    [
        ({"item": "5"}, "two items have the same number", ["i.csv:2", "i.csv:3"]),
        ({"item": " "}, "items.item at i.csv:3 is empty", ["i.csv:3"]),
        ({"item": "x"}, "items.item 'x' at i.csv:3 must be digits", ["i.csv:3"]),
        (
            {"schedules": [{"quantity": "1,5", "_source": "s.csv:9"}]},
            "schedules.quantity '1,5' at s.csv:9",
            ["s.csv:9"],
        ),
    ],
)
def test_an_unfit_document_names_the_rows_at_fault(change, problem, sources):
    record = order()
    record["items"][1] |= change
    message, found = rejected(sink(ITEMS | NUMBER), record)
    assert problem in message and found == sources


@pytest.mark.parametrize(
    ("parameter", "row", "sources"),
    [("ORDER_SCHEDULES_IN", 3, ["s.csv:4"]), ("SALES_ITEM_IN", "2", ["i.csv:3"]), ("ORDER_ITEMS_INX", 1, ["i.csv:2"]),
     ("ORDER_ITEMS_IN", 0, []), ("ORDER_ITEMS_IN", 3, []), ("ORDER_HEADER_IN", 1, []), ("", 1, [])],
)  # fmt: skip
def test_a_message_about_a_table_row_names_the_row_of_the_source(parameter, row, sources):
    error = {"TYPE": "E", "ID": "V1", "NUMBER": "1", "MESSAGE": "No", "PARAMETER": parameter, "ROW": row}
    warning = error | {"TYPE": "W", "PARAMETER": "ORDER_ITEMS_IN", "ROW": 1}
    with scripted(lambda function, params: {"RETURN": [warning, error]} if params else None) as server:
        message, found = rejected(sink(ITEMS, url=server.url), order(), "post")
    assert (message, found) == ("".join(["No", *(f" (at {one})" for one in sources)]), sources)


def test_a_child_beside_the_items_names_its_item_itself():
    beside = {"items": None, "schedules": None}
    own = {"schedules.item": "ORDER_SCHEDULES_IN[].ITM_NUMBER"}
    record = order() | {"schedules": [{"item": "7", "quantity": "1", "_source": "s.csv:2"}]}
    assert rows(sink(ITEMS | NUMBER | own, beside).preview([record])[0], "ORDER_SCHEDULES_IN", "ITM_NUMBER") == [("7",)]
    record["schedules"][0]["item"] = "8"
    assert rejected(sink(ITEMS | NUMBER | own, beside), record)[1] == ["s.csv:2"]
    for mapping, tables, problem in [
        (ITEMS, beside, "as its 'parent'"),
        (ITEMS | own, beside, "would be numbered 10, 20"),
        (ITEMS | own, TABLES, "would be numbered 10, 20"),
        (ITEMS | {"day": "ORDER_ITEMS_IN[].MATERIAL"}, TABLES, "both mapped"),
        (ITEMS | {"items.price": "ORDER_SCHEDULES_IN[].REQ_QTY"}, TABLES, "both mapped"),
        (ITEMS | {"notes.text": "ORDER_ITEMS_INX[].UPDATEFLAG"}, TABLES, "do not come from 'notes'"),
    ]:
        with pytest.raises(CartageError, match=problem):
            sink(mapping, tables)


def test_content_knows_which_row_hangs_from_which_and_ignores_their_order():
    built_sink, record = sink(ITEMS), order()
    first = digest(built_sink.content([record]))
    record["items"].reverse()
    record["notes"] = []
    assert digest(built_sink.content([record])) == first
    record["items"][0]["schedules"].append(record["items"][1]["schedules"].pop())
    assert digest(built_sink.content([record])) != first


def test_fields_have_dotted_names_and_a_dot_in_another_name_means_nothing():
    built_sink = sink(ITEMS | {"ref.no": "ORDER_HEADER_IN.REF_1"})
    assert {"items.material", "ref.no"} <= set(built_sink.expected_fields()) and built_sink.capabilities.nests
    assert built_sink.preview([order() | {"ref.no": "R"}])[0]["ORDER_HEADER_IN"]["REF_1"] == "R"
    built_sink.check_fields(["order", "customer", "ref.no", "items.material"])
    with pytest.raises(CartageError, match=r"Did you mean 'items\.materal'"):
        built_sink.check_fields(["order", "customer", "ref.no", "items.materal"])
