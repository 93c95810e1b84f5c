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


def test_a_field_derived_from_an_anonymized_one_is_withheld(workspace):
    workspace.write("data/a.csv", "id,name,n\n1,Marguerite,1\n2,Marguerite,1\n3,Bartholomew,x\n")
    steps = [
        {"derive": {"label": "upper(reverse(name)) || id", "initials": "left(upper(name), 6)"}},
        {"anonymize": {"name": {"method": "sha256"}}},
        {"rename": {"initials": "short"}},
        {"derive": {"size": "length(label) + cast(n as int)"}},
        {"unique": "short"},
        {"drop": ["label", "short", "size"]},
    ]
    workspace.pipeline(transforms=steps)
    ran = workspace.cartage("run", "p")
    assert "loaded 1, rejected 2" in ran.text
    (rejects,) = (workspace.root / ".cartage/rejects").rglob("*.jsonl")
    everything = (ran.text + workspace.cartage("plan", "p", "-n", 3).text + rejects.read_text()).upper()
    assert [value for value in ("MARGUE", "ETIREU", "BARTHO", "WEMOLO") if value in everything] == []
    assert '"ID":"3"' in everything.replace(" ", "")


@pytest.mark.parametrize("engine", ["python", "dlt"])
@pytest.mark.parametrize("source", [{"connection": "maps", "path": "*.csv"}, {"type": "dlt", "ref": "erp:units"}])
def test_a_lookup_from_a_source(workspace, engine, source):
    workspace.connection("maps", "filesystem", path="./maps")
    workspace.write("maps/a.csv", "old,new\nPCS,ST\n")
    workspace.write("maps/b.csv", "NEW,OLD\nKG,7\n")
    rows = [{"old": "PCS", "new": "ST"}, {"old": 7, "new": "KG"}]
    workspace.write("erp.py", f"import dlt\n\n@dlt.resource\ndef units():\n    yield {rows}\n")
    workspace.write("data/a.csv", "uom\nPCS\n7\nBOX\n")
    workspace.pipeline(transforms=[{"lookup": {"field": "uom", "source": source}}], engine=engine)
    assert workspace.run().counts("read", "ok", "rejected") == (3, 2, 1)
    assert workspace.jsonl("output/p.jsonl") == [{"uom": "ST"}, {"uom": "KG"}]


def test_a_lookups_source_is_checked_by_validate_read_by_a_run_and_never_overwritten(workspace):
    def use(**source):
        lookup = {"field": "uom", "source": {"connection": "maps", "path": "units.csv", **source}}
        workspace.pipeline(transforms=[{"lookup": lookup}], destination={"connection": "exports", "format": "csv"})

    workspace.connection("maps", "filesystem", path="./output")
    workspace.write("output/other.txt", "")
    workspace.write("data/a.csv", "uom\nST\nBOX\n")
    for wrong, problem in [
        ({"shet": 1}, "'sheet'"),
        ({"connection": "map"}, "'maps'"),
        ({"incremental": True}, "whole"),
    ]:
        use(**wrong)
        ran = workspace.cartage("validate")
        assert ran.code == 2 and problem in ran.text
    use()
    assert workspace.cartage("validate").code == 0
    ran = workspace.cartage("run", "p")
    assert ran.code == 2 and "the lookup's source has no entry" in ran.text
    workspace.write("output/units.csv", "unit\nST\n")
    assert workspace.run().counts("ok", "rejected") == (1, 1)
    use(path="*.csv")
    assert "it matches the lookup at" in workspace.cartage("run", "p").text
