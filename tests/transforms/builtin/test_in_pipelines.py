import openpyxl
import pytest

PRIVATE = [
    {"rename": {"Tax Id": "tax"}},
    {"schema": {"fields": [{"name": "tax", "constraints": {"pattern": "[0-9-]+"}}]}},
    {"unique": "tax"},
    {"lookup": {"field": "tax", "target": "owner", "values": {"555-111": "Ana"}}},
    {"anonymize": {"tax": {"method": "sha256"}}},
]


def test_no_clear_value_leaves_a_pipeline_that_anonymizes(workspace):
    workspace.write("data/a.csv", " TAX ID,n\n555-111,1\n555-111,2\n555-22x,3\n555-333,4\n")
    workspace.pipeline(transforms=[*PRIVATE, {"select": ["tax", "n"]}])
    ran = workspace.run()
    assert ran.counts("ok", "rejected") == (1, 3)
    shown = [ran.text, workspace.cartage("run", "p").text, workspace.cartage("plan", "p", "-n", 4).text]
    written = [path for folder in (".cartage", "output") for path in (workspace.root / folder).rglob("*.*")]
    assert any(path.suffix == ".jsonl" and "rejects" in path.parts for path in written)
    everything = "".join([*shown, *(path.read_text(errors="replace") for path in written)])
    assert [value for value in ("555-111", "555-22x", "555-333") if value in everything] == []


def test_on_error_fail_stops_at_a_built_in_step(workspace):
    workspace.write("data/a.csv", "id\n1\n1\n")
    workspace.pipeline(transforms=[{"unique": "id", "on_error": "fail"}])
    ran = workspace.cartage("run", "p")
    assert ran.code == 3 and "a.csv:3" in ran.text and not (workspace.root / "output/p.jsonl").exists()


@pytest.mark.parametrize("command", ["plan", "run"])
def test_a_misspelt_field_is_a_configuration_error(workspace, command):
    workspace.write("data/a.csv", "material\n1\n")
    workspace.pipeline(transforms=[{"trim": ["materail"]}])
    ran = workspace.cartage(command, "p")
    assert ran.code == 2 and "pipelines/p.yaml:" in ran.text and "Did you mean 'material'?" in ran.text


def test_references_in_a_step_are_resolved(workspace, monkeypatch):
    monkeypatch.setenv("PLANT", "010")
    workspace.write("data/a.csv", "id,plant\n1,\n")
    workspace.pipeline(transforms=[{"defaults": {"plant": "${env:PLANT}"}}])
    workspace.run()
    assert workspace.jsonl("output/p.jsonl") == [{"id": "1", "plant": "010"}]


def test_a_lookup_reads_the_numbers_that_sap_gave_another_pipeline(workspace):
    workspace.write("data/orders.csv", "order,customer,material\nA-1,1000,4711\n")
    workspace.write("data/notes.csv", "order\nA-1\nA-2\n")
    header = {"DOC_TYPE": "TA", "SALES_ORG": "1000", "DISTR_CHAN": "10", "DIVISION": "00"}
    orders = {
        "connection": "sap",
        "bapi": "BAPI_SALESORDER_CREATEFROMDAT2",
        "key": "order",
        "mapping": {"customer": "ORDER_PARTNERS[].PARTN_NUMB", "material": "ORDER_ITEMS_IN[].MATERIAL"},
        "constants": {f"ORDER_HEADER_IN.{name}": value for name, value in header.items()}
        | {"ORDER_PARTNERS[].PARTN_ROLE": "AG", "ORDER_SCHEDULES_IN[].REQ_QTY": 1},
    }
    workspace.pipeline("orders", source={"connection": "files", "path": "orders.csv"}, destination=orders)
    lookup = {"field": "order", "target": "document", "pipeline": "orders"}
    workspace.pipeline(source={"connection": "files", "path": "notes.csv"}, transforms=[{"lookup": lookup}])
    assert workspace.run().counts("ok", "rejected") == (0, 2)
    ran = workspace.run(pipeline="orders")
    assert ran.code == 0, ran.text
    assert workspace.run().counts("ok", "rejected") == (1, 1)
    (row,) = workspace.jsonl("output/p.jsonl")
    assert f"A-1,{row['document']}" in workspace.cartage("ledger", "export", "orders").out


def test_a_workbooks_decimal_point_is_not_taken_for_a_german_group_mark(workspace):
    book = openpyxl.Workbook()
    for row in [("id", "kg"), (1, 1.125), (2, "1.234,50"), (3, 7)]:
        book.active.append(row)
    book.save(workspace.write("data/a.xlsx", ""))
    field = {"name": "kg", "type": "number", "decimalChar": ",", "groupChar": "."}
    workspace.pipeline(source={"connection": "files", "path": "a.xlsx"}, transforms=[{"schema": {"fields": [field]}}])
    ran = workspace.cartage("run", "p")
    assert "loaded 2, rejected 1" in ran.text and "a.xlsx:2: 'kg': '1.125' may have three decimals" in ran.text
