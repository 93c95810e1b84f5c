"""Reading back: from a table that `read_back` names, and from an OData service."""

import datetime as dt
from decimal import Decimal

import pytest

from cartage_core.pipelines.reconcile.values import FoundColumn
from tests.support.documents import TO_SAP as NESTED_TO_SAP
from tests.support.documents import three_tables
from tests.support.money import BY_CURRENCY, TO_SAP, documents, reconcile, totals
from tests.support.odata import ORDER, ORDERS_V2, OrderProject, is_search
from tests.support.posting import report

EXPORT = {"connection": "files", "path": "export/vbak.csv"}
READ_BACK = {"source": EXPORT, "match": {"order": "BSTNK"}, "compare": {"customer": "KUNNR", "amount": "NETWR"}}


def export(project, *lines, header="BSTNK;KUNNR;NETWR"):
    project.workspace.write("data/export/vbak.csv", "\n".join([header, *lines, ""]))


def told(ran):
    return [(one["kind"], one["key"], one["field"], one["sent"], one["found"]) for one in ran.json["differences"]]


def numbers(books):
    return [line["created"]["SALESDOCUMENT"] for line in books.cartage("ledger", "list", "p", "--json").lines]


@pytest.mark.parametrize(
    ("sent", "found", "agrees"),
    [
        (Decimal("2.5"), "2.500", True),
        ("2.5", "2,500 ", False),
        ("4711", "0000004711", True),
        (Decimal("-1234.5"), "1.234,50-", True),
        (dt.date(2026, 12, 31), "20261231", True),
        ("2026-12-31", "31.12.2026", True),
        (dt.time(9, 5), "090500", True),
        ("2026-12-31T10:00:00+01:00", "2026-12-31 09:00:00", True),
        (True, "X", True),
        (False, "X", False),
        ("", "0.00", True),
        ("0", "", False),
        ("1E3", "1000", False),
        ("Pump", "PUMP", False),
        (Decimal("2.5"), "2.501", False),
    ],
)
def test_values_compare_by_their_type(sent, found, agrees):
    column = FoundColumn("X")
    column.note(found)
    assert column.agrees(sent, found) is agrees


def test_an_export_shows_what_is_equal_different_missing_and_doubled(books):
    books.pipeline(BY_CURRENCY, destination=TO_SAP | {"read_back": READ_BACK})
    books.rows("1;1000.5;EUR", "2;2;EUR", "3;4;EUR", "4;8;EUR")
    books.run()
    export(books, "1;0000000007;1.000,50", "2;0000000008;2,10", "4;7;8,00", "4;7;8,00", "99;7;1,00")
    ran = reconcile(books)
    assert (ran.code, documents(ran)) == (1, {"equal": 1, "different": 1, "missing": 1, "doubled": 1})
    assert told(ran)[:3] == [
        ("different", "2", "KUNNR", "7", "0000000008"),
        ("different", "2", "NETWR", "2", "2,10"),
        ("missing", "3", None, None, None),
    ]
    assert ran.json["differences"][0]["new_key"] == numbers(books)[1]
    assert totals(ran.json, "loaded", "found") == {"EUR": ("1014.50", "1018.60")}
    assert "read_back" in [file["role"] for file in ran.json["provenance"]["files"]]


def test_an_sap_table_is_matched_on_the_created_number(books):
    books.workspace.connection("tables", "sap", transport="mock")
    source = {"connection": "tables", "table": "ZORDERS"}
    read_back = {"source": source, "match": {"SALESDOCUMENT": "VBELN"}, "compare": {"customer": "KUNNR"}}
    books.pipeline(destination=TO_SAP | {"read_back": read_back})
    books.rows("1;1;EUR", "2;2;EUR")
    books.run()
    first, second = numbers(books)
    books.workspace.write("sap/tables/ZORDERS.csv", f"VBELN,KUNNR\n{first},0000000007\n{second},0000000009\n")
    ran = reconcile(books)
    assert (documents(ran)["equal"], told(ran)) == (1, [("different", "2", "KUNNR", "7", "0000000009")])


def test_going_offline_does_not_make_a_load_complete_or_lose_what_was_accepted(books):
    books.pipeline(destination=TO_SAP | {"read_back": READ_BACK})
    books.rows("1;1;EUR", "2;2;EUR")
    books.run()
    export(books, "1;7;5")
    assert reconcile(books, "--accept", "1", "--reason", "<b>Price</b>").code == 1
    for _ in range(2):
        ran = reconcile(books, "--offline")
        assert (ran.code, documents(ran), report(books)["complete"]) == (0, {"unchecked": 2}, False)
    export(books, "1;7;5", "2;7;2")
    assert (reconcile(books).code, report(books)["complete"]) == (0, True)
    books.cartage("report", "p", "-o", books.workspace.root / "page.html")
    assert "&lt;b&gt;Price" in books.workspace.read("page.html")
    export(books, "1;7;6", "2;7;2")
    assert reconcile(books).code == 1


@pytest.mark.parametrize("match", [{"order": "BSTNK"}, {"SALESDOCUMENT": "VBELN"}])
def test_a_released_document_is_ignored(books, match):
    books.pipeline(BY_CURRENCY, destination=TO_SAP | {"read_back": READ_BACK | {"match": match}})
    books.rows("1;1;EUR")
    books.run()
    [old] = numbers(books)
    books.cartage("ledger", "release", "p", "1", "--reason", "Reversed")
    export(books, f"{old};1;7;1", header="VBELN;BSTNK;KUNNR;NETWR")
    assert documents(reconcile(books)) == {"not_loaded": 1}
    books.run()
    assert documents(reconcile(books)) == {"missing": 1}
    export(books, f"{old};1;7;1", f"{int(numbers(books)[0])};1;7;1", header="VBELN;BSTNK;KUNNR;NETWR")
    ran = reconcile(books)
    assert (documents(ran), totals(ran.json, "loaded", "found")) == ({"equal": 1}, {"EUR": ("1", "1")})


def test_grouped_rows_are_compared_with_a_table_of_headers_or_of_items(books):
    def pipeline(**compare):
        books.pipeline(destination=TO_SAP | {"group_by": "order", "read_back": READ_BACK | {"compare": compare}})

    pipeline(customer="KUNNR")
    books.rows("1;1;EUR", "1;2;EUR", "2;3;EUR", "2;3;EUR", "3;1;EUR")
    assert books.run().code == 0
    export(books, "1;7;3", "2;7;6", "3;7;1")
    assert documents(reconcile(books)) == {"equal": 3}
    pipeline(amount="NETWR")
    export(books, "1;7;2", "1;7;1", "2;7;3", "3;7;1", "3;7;9")
    assert told(reconcile(books)) == [
        ("different", "2", "a row", "BSTNK=2, NETWR=3", None),
        ("different", "3", "a row", None, "BSTNK=3, NETWR=9"),
    ]


def test_the_rows_of_a_child_table(books):
    read_back = READ_BACK | {"compare": {"items.material": "MATNR", "schedules.quantity": "WMENG"}}
    controls = [{"sum": "schedules.quantity", "by": ["customer", "items.material"]}]
    three_tables(books.workspace, NESTED_TO_SAP | {"read_back": read_back}, controls=controls)
    assert books.run().code == 0
    export(books, "1;PUMP;2.000", "1;SEAL;3.500", "1;PUMP;1.000", "2;SEAL;", header="BSTNK;MATNR;WMENG")
    ran = reconcile(books)
    assert (documents(ran), told(ran)) == ({"equal": 1, "different": 1}, [("different", "1", "WMENG", "3", "3.500")])
    assert totals(ran.json, "loaded", "found") == {"7 PUMP": ("3.00", "3.00"), "7 SEAL": ("3.00", "3.50")}


@pytest.mark.parametrize(
    ("changes", "code", "message"),
    [
        ({"compare": {"KUNNR": "customer"}}, 2, "no loaded record has the field 'KUNNR'"),
        ({"compare": {"customer": "KUNR"}}, 2, "Did you mean 'KUNNR'?"),
        ({"source": EXPORT | {"path": "export/none.csv"}}, 3, "there is no file to read back from"),
    ],
)
def test_a_mistake_proves_nothing(books, changes, code, message):
    books.pipeline(destination=TO_SAP | {"read_back": READ_BACK | changes})
    books.rows("1;1;EUR")
    books.run()
    export(books, "1;7;1")
    ran = reconcile(books)
    assert (ran.code, message in ran.err, report(books)["reconciliation"]) == (code, True, None), ran.text


def test_validate_checks_the_source(books):
    books.pipeline(destination=TO_SAP | {"read_back": READ_BACK | {"source": EXPORT | {"shet": "x"}}})
    assert "Did you mean 'sheet'?" in books.cartage("validate").text


def test_anonymized_values_stay_withheld(books):
    steps = [
        {"derive": {"kind": "'private'"}},
        {"lookup": {"field": "material", "values": {"PUMP": "PUMP"}}},
        {"anonymize": {"currency": {"method": "[#]"}, "kind": {"method": "[#]"}}},
    ]
    read_back = READ_BACK | {"compare": {"currency": "WAERK"}}
    books.pipeline(BY_CURRENCY, destination=TO_SAP | {"read_back": read_back}, transforms=steps)
    books.rows("1;1;Wombat", "2;2;Quokka;NUT")
    seen = books.run().text
    export(books, "1;Wombat", header="BSTNK;WAERK")
    ran = reconcile(books)
    assert documents(ran) == {"different": 1, "not_loaded": 1}
    seen += ran.text + "".join(one.read_text() for one in (books.workspace.root / ".cartage").rglob("*.json*"))
    assert "Wombat" not in seen and "Quokka" not in seen


@pytest.mark.slow
def test_an_odata_destination_reads_back_by_itself_and_in_bulk(workspace, gateway):
    project = OrderProject(workspace, gateway)
    destination = {"connection": "s4", **ORDERS_V2, **ORDER, "find_by": "PurchaseOrderByCustomer", "per_request": 10}
    workspace.pipeline(destination=destination, controls=[{"sum": "quantity"}])
    project.rows("A,17,PUMP,2.5", "A,17,SEAL,1", *"BCDE")
    assert project.run().code == 0
    gateway.requests.clear()
    ran = reconcile(project)
    assert (ran.code, documents(ran), totals(ran.json, "loaded", "found")) == (0, {"equal": 5}, {"": ("7.50", "7.50")})
    assert (len(list(filter(is_search, gateway.requests))), gateway.writes) == (1, [])
    project.cartage("ledger", "release", "p", "E", "--reason", "Cancelled")
    assert project.run().json["ok"] == 1
    gateway.change(gateway.order("A")["to_Item"]["results"][0], RequestedQuantity="3")
    gateway.change(gateway.order("B"))
    gateway.create("C")
    ran = reconcile(project)
    assert documents(ran) == {"equal": 2, "different": 1, "missing": 1, "doubled": 1}
    assert told(ran)[0][:4] == ("different", "A", "to_Item[0].RequestedQuantity", "2.5")
