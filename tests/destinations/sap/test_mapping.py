from decimal import Decimal

import pytest

from cartage_core.config.yaml.yaml_file import read_yaml
from cartage_core.errors import CartageError
from tests.support.sap import MATERIALS, ORDERS, Journal, destination, material, order

MATERIAL = {"bapi": "BAPI_MATERIAL_SAVEDATA"}


def payload(options, *records, **more):
    group_by = {"group_by": "order"} if len(records) > 1 else {}
    [built] = destination(options, **group_by, **more).preview(list(records))
    return built


def problems(options, **more):
    with pytest.raises(CartageError) as raised:
        destination(options, **more)
    return [str(problem) for problem in raised.value.problems]


def test_one_field_feeds_several_targets_and_x_structures_get_flags_and_keys():
    mapping = {"plant": ["PLANTDATA.PLANT", " VALUATIONDATA.VAL_AREA "], "group": "PLANTDATA.PUR_GROUP"}
    assert payload(MATERIAL, {"plant": "0010", "group": "A"}, mapping=mapping) == {
        "PLANTDATA": {"PLANT": "0010", "PUR_GROUP": "A"},
        "PLANTDATAX": {"PLANT": "0010", "PUR_GROUP": "X"},
        "VALUATIONDATA": {"VAL_AREA": "0010"},
        "VALUATIONDATAX": {"VAL_AREA": "0010"},
    }


@pytest.mark.parametrize("record", [{}, {"group": None}, {"group": ""}, {"group": "  "}])
def test_an_empty_cell_leaves_its_field_alone(record):
    assert payload(MATERIAL, record, mapping={"group": "CLIENTDATA.MATL_GROUP"}) == {}


def test_a_marker_clears_a_field():
    built = payload(MATERIAL, {"w": "#"}, mapping={"w": "CLIENTDATA.NET_WEIGHT"}, clear_with="#")
    assert built == {"CLIENTDATA": {"NET_WEIGHT": ""}, "CLIENTDATAX": {"NET_WEIGHT": "X"}}


def test_constants_win_keep_their_spelling_and_are_sent_even_when_empty(workspace):
    text = """
        bapi: BAPI_MATERIAL_SAVEDATA
        mapping: { group: CLIENTDATA.MATL_GROUP }
        constants:
          CLIENTDATA.MATL_GROUP: 010
          CLIENTDATA.OLD_MAT_NO: ""
          CLIENTDATA.BATCH_MGMT: true
          CLIENTDATA.PVALIDFROM: 2026-12-31
          CLIENTDATA.SIZE_DIM: 1.50
    """
    built = payload(read_yaml(workspace.write("options.yaml", text)), {"group": "far too long for it"})
    assert list(built["CLIENTDATA"].values()) == ["010", "", "X", "20261231", "1.50"]
    assert set(built["CLIENTDATAX"]) == set(built["CLIENTDATA"])


@pytest.mark.parametrize(
    ("setting", "number", "customer"),
    [(True, "000000000000000042", "0000000007"), (False, "42", "7"), (["ALPHA"], "42", "0000000007")],
)
def test_leading_zeros_can_be_turned_off(setting, number, customer):
    built = payload(ORDERS, order(1, "42"), leading_zeros=setting)
    assert (built["ORDER_ITEMS_IN"][0]["MATERIAL"], built["ORDER_PARTNERS"][0]["PARTN_NUMB"]) == (number, customer)


def test_fixed_rows_come_in_order_and_an_empty_one_is_left_out():
    table = "MATERIALDESCRIPTION"
    options = MATERIAL | {
        "mapping": {"de": f"{table}[1].MATL_DESC", "en": f"{table}[0].MATL_DESC"},
        "constants": {f"{table}[1].LANGU_ISO": "DE", f"{table}[].LANGU_ISO": "EN"},
    }
    english, german = {"MATL_DESC": "Pump", "LANGU_ISO": "EN"}, {"MATL_DESC": "Pumpe", "LANGU_ISO": "DE"}
    assert payload(options, {"en": "Pump", "de": "Pumpe"}) == {table: [english, german]}
    assert payload(options, {"en": "Pump", "de": ""}) == {table: [english]}


def test_a_document_keeps_identical_items_and_collapses_its_partners():
    options = ORDERS | {
        "mapping": ORDERS["mapping"] | {"quantity": "ORDER_SCHEDULES_IN[].REQ_QTY", "old": "SALESDOCUMENTIN"},
        "constants": ORDERS["constants"] | {"ORDER_ITEMS_INX[].UPDATEFLAG": "I", "ORDER_ITEMS_IN[].CURRENCY": "EUR"},
    }
    built = payload(options, order(1, quantity="2", old="5"), order(1, quantity="2"))
    numbers = ["000010", "000020"]
    assert built == {
        "SALESDOCUMENTIN": "0000000005",
        "ORDER_HEADER_IN": {"PURCH_NO_C": "1", "DOC_TYPE": "TA"},
        "ORDER_HEADER_INX": {"PURCH_NO_C": "X", "DOC_TYPE": "X"},
        "ORDER_PARTNERS": [{"PARTN_NUMB": "0000000007", "PARTN_ROLE": "AG"}],
        "ORDER_ITEMS_IN": [{"ITM_NUMBER": n, "MATERIAL": "PUMP", "CURRENCY": "EUR"} for n in numbers],
        "ORDER_ITEMS_INX": [{"ITM_NUMBER": n, "MATERIAL": "X", "UPDATEFLAG": "I"} for n in numbers],
        "ORDER_SCHEDULES_IN": [{"ITM_NUMBER": n, "REQ_QTY": "2"} for n in numbers],
        "ORDER_SCHEDULES_INX": [{"ITM_NUMBER": n, "REQ_QTY": "X"} for n in numbers],
    }


def test_other_tables_collapse_only_under_distinct():
    options = ORDERS | {"mapping": {"order": "ORDER_TEXT[].TEXT_LINE"}}
    assert len(payload(options, order(1), order(1))["ORDER_TEXT"]) == 2
    assert len(payload(options, order(1), order(1), distinct="ORDER_TEXT")["ORDER_TEXT"]) == 1


def test_linked_tables_share_a_mapped_item_number():
    mapping = {"item": "POITEM[].PO_ITEM", "quantity": "POSCHEDULE[].QUANTITY"}
    built = payload({"bapi": "BAPI_PO_CREATE1", "mapping": mapping}, {"item": "7", "quantity": "1"})
    assert built["POITEMX"] == [{"PO_ITEM": "00007", "PO_ITEMX": "X"}]
    assert built["POSCHEDULEX"] == [{"PO_ITEM": "00007", "PO_ITEMX": "X", "QUANTITY": "X"}]


def test_linked_tables_share_a_constant_item_number():
    options = {"bapi": "BAPI_PO_CREATE1", "mapping": {"quantity": "POSCHEDULE[].QUANTITY"}}
    built = payload(options, {"quantity": "1"}, constants={"POITEM[].PO_ITEM": 1})
    assert [built[table][0]["PO_ITEM"] for table in ("POITEM", "POSCHEDULE", "POSCHEDULEX")] == ["00001"] * 3


def test_an_empty_item_number_does_not_turn_a_price_into_a_header_condition():
    mapping = {"item": "ORDER_ITEMS_IN[].ITM_NUMBER", "price": "ORDER_CONDITIONS_IN[].COND_VALUE"}
    rows = [{"item": "10", "price": "5"}, {"item": "", "price": "6", "_source": "o.csv:3"}]
    assert payload(ORDERS, *rows, mapping=mapping, constants={}) == {
        "rejected": "item at o.csv:3 is empty, and links the rows of an item (ORDER_ITEMS_IN[].ITM_NUMBER)"
    }


def test_a_document_gets_no_row_of_constants_alone():
    options = MATERIAL | {
        "mapping": {"name": "MATERIALDESCRIPTION[].MATL_DESC"},
        "constants": {"MATERIALDESCRIPTION[].LANGU_ISO": "EN"},
    }
    built = payload(options, {"name": "Pump"}, {"name": ""})
    assert built == {"MATERIALDESCRIPTION": [{"MATL_DESC": "Pump", "LANGU_ISO": "EN"}]}
    assert payload(options, {"name": ""}) == {"MATERIALDESCRIPTION": [{"LANGU_ISO": "EN"}]}  # as in Cartage 0.5


def test_trailing_zeros_make_no_disagreement_and_no_second_row():
    mapping = {"kg": ["CLIENTDATA.NET_WEIGHT", "UNITSOFMEASURE[].GROSS_WT"]}
    built = payload(MATERIAL, {"kg": Decimal("1.5")}, {"kg": Decimal("1.50")}, mapping=mapping)
    assert (built["CLIENTDATA"], built["UNITSOFMEASURE"]) == ({"NET_WEIGHT": "1.5"}, [{"GROSS_WT": "1.5"}])


def test_a_flag_for_every_row_is_not_lost_beside_fixed_rows():
    constants = {"ORDER_ITEMS_IN[].PLANT": "1", "ORDER_ITEMS_INX[].UPDATEFLAG": "I"}
    [problem] = problems(ORDERS, mapping={"a": "ORDER_ITEMS_IN[0].MATERIAL"}, constants=constants)
    assert "nothing is mapped" in problem


def test_an_item_without_an_account_assignment_gets_no_row_for_one():
    mapping = {"item": "POITEM[].PO_ITEM", "account": "POACCOUNT[].GL_ACCOUNT", "centre": "POACCOUNT[].COSTCENTER"}
    built = payload({"bapi": "BAPI_PO_CREATE1", "mapping": mapping}, {"item": "1"}, {"item": "2", "centre": "A"})
    assert built["POACCOUNT"] == [{"PO_ITEM": "00002", "COSTCENTER": "A"}]


def test_each_accounting_line_goes_to_the_table_of_its_account():
    mapping = {
        "account": "ACCOUNTGL[].GL_ACCOUNT",
        "customer": "ACCOUNTRECEIVABLE[].CUSTOMER",
        "text": ["ACCOUNTGL[].ITEM_TEXT", "ACCOUNTRECEIVABLE[].ITEM_TEXT"],
        "amount": "CURRENCYAMOUNT[].AMT_DOCCUR",
    }
    lines = [{"customer": "7", "text": "t", "amount": "5"}, {"account": "8", "text": "t", "amount": "5-"}]
    built = payload({"bapi": "BAPI_ACC_DOCUMENT_POST", "mapping": mapping}, *lines)
    numbers = {table: [int(row["ITEMNO_ACC"]) for row in rows] for table, rows in built.items()}
    assert numbers == {"ACCOUNTRECEIVABLE": [10], "ACCOUNTGL": [20], "CURRENCYAMOUNT": [10, 20]}
    built = payload({"bapi": "BAPI_ACC_DOCUMENT_POST", "mapping": mapping}, *lines, {"amount": "0", "_source": "a:4"})
    assert built["rejected"].startswith("a row of CURRENCYAMOUNT has no row") and built["rejected"].endswith("(at a:4)")


def test_a_scalar_cannot_flag_another(workspace):
    scalars = "{A: {kind: scalar, type: CHAR 5}, AX: {kind: scalar, type: CHAR 1, flags_for: A}}"
    workspace.write("sap/Z.yaml", f"function: Z\nparameters: {scalars}")
    [problem] = problems({"bapi": "Z", "mapping": {"a": "A"}}, root=workspace.root)
    assert "Remove 'flags_for'" in problem


def test_rows_that_disagree_on_the_header_reject_the_document():
    options = ORDERS | {"mapping": ORDERS["mapping"] | {"date": "ORDER_HEADER_IN.DOC_DATE"}}
    rows = [order(1, date=date, _source=f"o.csv:{n}") for n, date in enumerate(["2026-01-02", "", "20260102"], 2)]
    assert payload(options, *rows)["ORDER_HEADER_IN"]["DOC_DATE"] == "20260102"
    assert payload(options, *rows, order(1, date="2026-01-03", _source="o.csv:9"))["rejected"] == (
        "the rows of one document disagree on date (ORDER_HEADER_IN.DOC_DATE): "
        "'2026-01-02' at o.csv:2 and '2026-01-03' at o.csv:9"
    )


def test_a_misfit_names_every_bad_column_with_its_value_and_limit():
    outcome = Journal([material("9" * 19, "FERTIG")]).post(destination(MATERIALS), "dry_run")[0]
    assert outcome.message == (
        f"material '{'9' * 19}' is longer than 18 characters (HEADDATA.MATERIAL): "
        "S/4HANA takes 40 in HEADDATA.MATERIAL_LONG; "
        "type 'FERTIG' is longer than 4 characters (HEADDATA.MATL_TYPE)"
    )
    assert (outcome.status, outcome.cause) == ("rejected", "material is longer than 18 characters (HEADDATA.MATERIAL)")


def test_a_preview_groups_rows_that_are_not_adjacent():
    built = destination(ORDERS, group_by="order").preview([order(1), order(2), order(1)])
    assert [len(one["ORDER_ITEMS_IN"]) for one in built] == [2, 1]


def test_content_ignores_formatting_row_order_and_unmapped_fields():
    rows = [order(1, "1"), order(1, "2")]
    content = destination(ORDERS).content(rows)
    assert destination(ORDERS, leading_zeros=False).content([rows[1] | {"_source": "x:1"}, rows[0]]) == content
    assert destination(ORDERS).content([rows[0], order(1, "3")]) != content
    assert destination(ORDERS).content([rows[0], order(1, Decimal("2.000"))]) == content
    assert destination(ORDERS).content([rows[0], order(1, Decimal("20"))]) != content
    assert destination(ORDERS, constants={"ORDER_HEADER_IN.DOC_TYPE": "ZA"}).content(rows) != content


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"mapping": {"a": "order_header_in.name"}}, "is not a target"),
        ({"mapping": {"a": []}}, "is not a target"),
        ({"mapping": {"a": "ORDER_HEADR_IN.NAME"}}, "Did you mean 'ORDER_HEADER_IN'?"),
        ({"mapping": {"a": "ORDER_HEADER_IN.NAMEE"}}, "Did you mean 'NAME'?"),
        ({"mapping": {"a": "ORDER_ITEMS_IN.PLANT"}}, "Write ORDER_ITEMS_IN[].PLANT."),
        ({"mapping": {"a": "ORDER_HEADER_IN[].NAME"}}, "Write ORDER_HEADER_IN.NAME."),
        ({"mapping": {"a": "CONVERT.X"}}, "Write CONVERT."),
        ({"mapping": {"a": "CONVERT", "b": "CONVERT"}}, "'a' and 'b' are both mapped to CONVERT"),
        ({"mapping": {}}, "'mapping' is not valid"),
        ({"constants": {"TESTRUN": "X"}}, "--simulate"),
        ({"constants": {"ORDER_HEADER_IN.DOC_TYPE": "ORDER"}}, "longer than 4"),
        ({"constants": {"ORDER_SCHEDULES_INX[].UPDATEFLAG": "I"}}, "nothing is mapped"),
        ({"distinct": "ORDER_ITEMS_IN"}, "is an item table"),
        ({"distinct": "ORDER_TEXTS"}, "Did you mean 'ORDER_TEXT'?"),
        ({"bapi": "BAPI_PO_CREATE"}, "Did you mean 'BAPI_PO_CREATE1'?"),
        ({"comit": "none"}, "Did you mean 'commit'?"),
        ({"lock_messages": ["locked"]}, "V1 042"),
        ({"settings": {"transport": "mock", "url": "localhost:8765"}}, "not an HTTP address"),
        ({"settings": {"transport": "rfc", "client": "100"}}, "names no system"),
        ({"settings": {"transport": "rfc", "dest": "PRD", "client": 10}}, "three digits"),
    ],
)
def test_mistakes_are_caught_when_the_destination_is_made(change, expected):
    [problem] = problems(ORDERS, **change)
    assert expected in problem


def test_all_mistakes_are_reported_with_their_lines(workspace):
    text = (
        "bapi: BAPI_MATERIAL_SAVEDATA\nmapping:\n  a: NOPE.A\n  b: HEADDATA.B\nconstants:\n  HEADDATA.C: 1\nsesions: 2"
    )
    found = problems(read_yaml(workspace.write("p.yaml", text), "p.yaml"), settings={"transport": "mok"})
    assert sorted(problem.split(": ")[0] for problem in found[1:]) == [f"p.yaml:{line}" for line in (3, 4, 6, 7)]
    assert "Did you mean 'mock'?" in found[0]


def test_a_mapped_field_that_no_record_has_is_an_error():
    with pytest.raises(CartageError, match=r"mapped field 'material'\nDid you mean 'materal'"):
        destination(MATERIALS).check_fields(["materal", "type"])
