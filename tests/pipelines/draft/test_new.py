import datetime as dt
import io
import re

import openpyxl
import polars as pl
import pytest
import yaml

from cartage_core.pipelines.draft.lines import flow
from cartage_core.sap.describe import describe_function
from cartage_core.sap.description import load_description
from cartage_core.sap.interface import GET_FIELDS
from tests.support.odata import ORDERS_V2, ORDERS_V4, V4
from tests.support.workbooks import excel_xml

MATERIAL, ORDER = "BAPI_MATERIAL_SAVEDATA", "BAPI_SALESORDER_CREATEFROMDAT2"
FILE = "pipelines/p.yaml"


def draft(workspace, content, *flags, bapi=MATERIAL, to="sap", file="data/a.csv"):
    """The pipeline as YAML gives it, and what the command printed."""
    workspace.write(file, content)
    ran = workspace.cartage("new", "p", "--from", file, "--to", to, *(["--bapi", bapi] if bapi else []), *flags)
    assert ran.code == 0, ran.text
    return yaml.safe_load(workspace.read(FILE)), ran.out


def mapping_of(workspace, header, row, **target):
    return draft(workspace, f"{header}\n{row}\n", "--header-row", "1", **target)[0]["destination"]["mapping"]


def is_valid(workspace):
    return workspace.cartage("validate", "p").code == 0


def plan(workspace):
    return workspace.cartage("plan", "p", "--json").json


def edit(workspace, old, new):
    assert old in workspace.read(FILE)
    workspace.write(FILE, workspace.read(FILE).replace(old, new))


@pytest.mark.parametrize(
    "header",
    [
        "MATNR,MAKTX,MEINS",
        "mara-matnr,MAKT~MAKTX,MARA_MEINS",
        "material,matl_desc,base_uom",
        "HEADDATA-MATERIAL,MATERIALDESCRIPTION.MATL_DESC,CLIENTDATA.BASE_UOM",
        "Material Number,Material description,Base Unit of Measure",
        "Materialnummer,Materialkurztext,Basismengeneinheit",
    ],
)
def test_columns_match_by_table_field_name_and_label(workspace, header):
    targets = ["HEADDATA.MATERIAL", "MATERIALDESCRIPTION[].MATL_DESC", "CLIENTDATA.BASE_UOM"]
    assert mapping_of(workspace, header, "1,Bolt,ST") == dict(zip(header.split(","), targets, strict=True))
    assert is_valid(workspace)


@pytest.mark.parametrize(
    ("header", "suggested"),
    [
        ("Nettogewich,x", "CLIENTDATA.NET_WEIGHT"),
        ("Gewicht brutto,x", "UNITSOFMEASURE[].GROSS_WT"),
        ("Net weight %,x", "CLIENTDATA.NET_WEIGHT"),
        ("Unit,x", "Unit: CLIENTDATA.BASE_UOM"),
        ("LVORM,x", "CLIENTDATA.DEL_FLAG or PLANTDATA.DEL_FLAG"),
        ("MEINS,Base unit", "CLIENTDATA.BASE_UOM"),
    ],
)
def test_a_guess_is_only_a_comment(workspace, header, suggested):
    assert mapping_of(workspace, f"MATNR,{header}", "1,2,3") == {"MATNR": "HEADDATA.MATERIAL"}
    lines = [one for one in workspace.read(FILE).splitlines() if f"{flow(header.split(',')[0])}:" in one]
    assert all(line.lstrip().startswith("#") for line in lines)
    assert suggested in lines[0]


@pytest.mark.parametrize(("language", "field"), [("D", "LANGU"), ("DE", "LANGU_ISO")])
def test_a_language_goes_to_the_field_that_it_fits(workspace, language, field):
    assert mapping_of(workspace, "MATNR,SPRAS", f"1,{language}")["SPRAS"] == f"MATERIALDESCRIPTION[].{field}"


def test_a_draft_loads_once_what_it_asks_for_is_filled_in(workspace):
    rows = "MATNR;MAKTX;MEINS;MTART;WERKS;LGORT\r\n01;Maß ;ST;ROH;1000;0001\r\n01;Maß ;ST;ROH;2000;0001\r\n"
    pipeline, said = draft(workspace, rows.encode("cp1252"))
    assert pipeline["source"] == {"connection": "files", "path": "a.csv", "encoding": "cp1252"}
    assert pipeline["destination"]["key"] == ["MATNR", "WERKS", "LGORT"]
    assert pipeline["destination"]["mapping"]["WERKS"] == ["PLANTDATA.PLANT", "STORAGELOCATIONDATA.PLANT"]
    lines = workspace.read(FILE).splitlines()
    tasks = {
        subject.strip(): int(line.split()[1]) for line, subject, *_ in (t.split(":") for t in said.splitlines()[1:4])
    }
    assert list(tasks) == ["encoding", "HEADDATA.IND_SECTOR", "MATERIALDESCRIPTION[].LANGU_ISO"]
    assert all(subject in lines[number - 1] for subject, number in tasks.items())
    edit(workspace, "# HEADDATA.IND_SECTOR:", "HEADDATA.IND_SECTOR: M")
    assert workspace.run().counts("ok", "rejected") == (2, 0)


def test_only_numbers_and_dates_are_parsed_and_a_workbook_may_mix_text_with_typed_cells(workspace):
    rows = [
        ["MATNR", "BISMT", "NTGEW", "MSTDE", "unmapped", "untidy"],
        ["1,5", "31.12.2026", "1.234,50", "1.2.2026", "1,5", "1,5"],
        ["2,5", "30.12.2026", 12.5, dt.date(2026, 3, 4), "2,5", "2,5"],
        ["3,5", "29.12.2026", 7, "00.00.0000", "", "3,5"],
        ["4,5", "28.12.2026", 1.125, "", "", "n/a"],
    ]
    _, said = draft(workspace, excel_xml(One=rows), file="data/a.xml")
    assert "NTGEW: " not in said
    found = workspace.cartage("plan", "p", "--json", "-n", "4").json
    assert [list(row.values())[:6] for row in found["transformed"]] == [
        ["1,5", "31.12.2026", "1234.500", "2026-02-01", "1.5", "1,5"],
        ["2,5", "30.12.2026", "12.500", "2026-03-04", "2.5", "2,5"],
        ["3,5", "29.12.2026", "7.000", None, None, "3,5"],
        ["4,5", "28.12.2026", "1.125", None, None, "n/a"],
    ]


@pytest.mark.parametrize(
    ("column", "cell", "choice", "value"),
    [("NTGEW", "1.125", "decimalChar", "1125"), ("MSTDE", "03/04/2025", "%m/%d", "2025-03-04")],
)
def test_an_ambiguous_value_is_not_loaded_until_its_reading_is_chosen(workspace, column, cell, choice, value):
    _, said = draft(workspace, f"MATNR,{column}\nA,{cell}\n")
    assert f"{column}: ambiguous" in said
    assert plan(workspace)["transformed"] == [None]
    lines = [line for line in workspace.read(FILE).splitlines() if "TODO: ambiguous" not in line]
    workspace.write(FILE, "\n".join(line.replace("# ", "", 1) if choice in line else line for line in lines))
    assert plan(workspace)["transformed"][0][column] == value


@pytest.mark.parametrize(
    ("rows", "grouping", "documents"),
    [
        ("VBELN,KUNNR,MATNR\n1,7,A\n2,7,A\n1,7,B\n", {"group_by": "VBELN"}, 2),
        ("BSTKD,KUNNR,MATNR\nX,7,A\nY,7,A\n", {"key": "BSTKD"}, 2),
        ("Beleg,KUNNR,MATNR\n1,7,A\n2,7,A\n1,7,B\n", {"group_by": "TODO"}, 0),
    ],
)
def test_which_rows_make_a_document_is_never_guessed(workspace, rows, grouping, documents):
    pipeline, _ = draft(workspace, rows, bapi=ORDER)
    assert {key: value for key, value in pipeline["destination"].items() if key in ("key", "group_by")} == grouping
    edit(workspace, "# ORDER_HEADER_IN.DOC_TYPE:", "ORDER_HEADER_IN.DOC_TYPE: TA")
    assert workspace.run().code == (0 if documents else 2)
    assert len(workspace.cartage("ledger", "list", "p", "--json").lines) == documents


NAMES = [
    *("a: b", "#x", "- y", "null", "yes", "007", "1e3", "[a]", "{a}", "*a", "&a", "!a", "<<", "'q'", '"q"', "a\\b"),
    *("two\nlines", "a\u2028b", "a\x85b", "\x1b[31m", "名前", "😀", "${env:HOME}", "%", "^a.*$", "*", "x" * 1100),
]


def test_a_column_may_have_any_name(workspace):
    table = pl.DataFrame({name: ["1,5"] for name in NAMES}).write_csv()
    draft(workspace, table.encode(), "--header-row", "1", bapi=None, to="exports", file="data/[a] ${env:HOME}*.csv")
    assert workspace.run().code == 0
    renamed = {"${env:HOME}": "$ {env:HOME}", "^a.*$": "_^a.*$", "*": "_*"}
    [record] = workspace.jsonl("output/p.jsonl")
    assert [str(record[renamed.get(name, name)]) for name in NAMES] == ["1.5"] * len(NAMES)

    (workspace.root / FILE).unlink()
    pipeline, _ = draft(workspace, ("MATNR," + table.replace('\n"1,5"', '\nA,"1,5"', 1)).encode(), "--header-row", "1")
    assert pipeline["destination"]["mapping"] == {"MATNR": "HEADDATA.MATERIAL"}
    assert is_valid(workspace)


def test_without_any_match_it_says_what_makes_the_draft_valid(workspace):
    _, said = draft(workspace, "qqq,zzz\n1,x\n")
    assert "mapping: map at least one column" in said
    edit(workspace, "# qqq:", "qqq: HEADDATA.MATERIAL")
    assert is_valid(workspace)


@pytest.mark.parametrize("file", ["a.csv", "../a.csv"])
def test_a_file_that_no_connection_has(workspace, file):
    draft(workspace, "MATNR,MEINS\n1,ST\n", file=file)
    assert plan(workspace)["records"][0]["MATNR"] == "1"


@pytest.mark.parametrize("taken", ["p.yaml", "p.yml", "other.yaml"])
def test_no_pipeline_is_replaced(workspace, taken):
    workspace.pipeline()
    text = (workspace.root / FILE).rename(workspace.root / "pipelines" / taken).read_text()
    workspace.write("data/a.csv", "MATNR,MEINS\n1,ST\n")
    ran = workspace.cartage("new", "p", "--from", "data/a.csv", "--to", "sap", "--bapi", MATERIAL)
    assert (ran.code, taken in ran.err) == (2, True)
    assert {path.name: path.read_text() for path in (workspace.root / "pipelines").iterdir()} == {taken: text}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("p --to sap", "Pass --bapi"),
        ("p --to sap --bapi BAPI_MATERIAL_SAVE", f"Did you mean '{MATERIAL}'"),
        ("p --to exports --bapi X", "Leave --bapi out"),
        ("p --to zap", "Did you mean 'sap'"),
        ("p --to files", "destination"),
        ("../p --to exports", "cannot be a pipeline's name"),
    ],
)
def test_a_mistake_writes_nothing(workspace, arguments, message):
    workspace.write("data/a.csv", "MATNR,MEINS\n1,ST\n")
    ran = workspace.cartage("new", "--from", "data/a.csv", *arguments.split())
    assert (ran.code, message in ran.err) == (2, True), ran.text
    assert not (workspace.root / "pipelines").exists()


@pytest.mark.parametrize("target", [ORDERS_V2, ORDERS_V4])
def test_an_entity_is_matched_by_the_names_and_labels_of_its_metadata(workspace, gateway, target):
    workspace.connection("s4", "odata", **gateway.settings | ({"url": gateway.url + V4} if target is ORDERS_V4 else {}))
    rows = "Beleg;Sold-To Party;sales_order_type;Material;Requested Quantity;WAERK\n1;7;OR;A;1,5;EUR\n1;7;OR;B;2;EUR\n"
    flags = ["--service", target["service"], "--entity", target["entity"]]
    pipeline, _ = draft(workspace, rows, *flags, bapi=None, to="s4")
    assert {name: path.rpartition(".")[2] for name, path in pipeline["destination"]["mapping"].items()} == {
        "Sold-To Party": "SoldToParty",
        "sales_order_type": "SalesOrderType",
        "Material": "Material",
        "Requested Quantity": "RequestedQuantity",
    }
    edit(workspace, "group_by: TODO", "group_by: Beleg")
    assert workspace.run().counts("ok", "rejected") == (2, 0)


METADATA = """<Edmx Version="{}" xmlns:sap="http://www.sap.com/Protocols/SAPData"><Schema Namespace="S">
<EntityType Name="T"><Key><PropertyRef Name="Id"/></Key><Property Name="Id" Type="Edm.String" Nullable="false"/>
<Property Name="Material" Type="Edm.String"/><Property Name="Since" Type="Edm.Int32" Nullable="false"/>{}</EntityType>
<EntityContainer Name="C"><EntitySet Name="Things" EntityType="S.T"/></EntityContainer></Schema></Edmx>"""


@pytest.mark.parametrize(
    ("version", "labelled"),
    [
        ("1.0", '<Property Name="Ort01" Type="Edm.String" sap:label="Stadt"/>'),
        ("4.0", '<Property Name="Ort01" Type="Edm.String"><Annotation Term="C.Label" String="Stadt"/></Property>'),
    ],
)
def test_saved_metadata_gives_labels_the_key_and_what_is_required(workspace, gateway, version, labelled):
    workspace.connection("s4", "odata", **gateway.settings)
    workspace.write("sap/S.edmx", METADATA.format(version, labelled))
    flags = ["--service", "S", "--entity", "Things"]
    pipeline, said = draft(workspace, "stadt,id,MATNR\nUlm,1,A\n", *flags, bapi=None, to="s4")
    assert [pipeline["destination"][key] for key in ("mapping", "key")] == [{"stadt": "Ort01", "id": "Id"}, "id"]
    assert "MATNR: not mapped; its name is only similar to Material" in said
    assert "Since: required" in said
    assert is_valid(workspace)
    assert gateway.requests == []


def test_a_description_without_the_keys_for_drafts_matches_by_name(workspace):
    parameters = {"IV_ID": {"kind": "scalar", "type": "CHAR 4"}, "T": {"kind": "table", "fields": {"DAY": "DATS"}}}
    workspace.write("sap/Z_OWN.yaml", {"version": 1, "function": "Z_OWN", "parameters": parameters})
    assert mapping_of(workspace, "iv_id,day", "1,31.12.2026", bapi="Z_OWN") == {"iv_id": "IV_ID", "day": "T[].DAY"}
    assert plan(workspace)["payloads"] == [{"IV_ID": "1", "T": [{"DAY": "20261231"}]}]


def test_both_material_bapis_know_the_same_names(workspace):
    replica = "BAPI_MATERIAL_SAVEREPLICA"
    assert load_description(replica, None).known_as == load_description(MATERIAL, None).known_as
    assert mapping_of(workspace, "Material,MEINS", "1,ST", bapi=replica)["Material"] == "HEADDATA[].MATERIAL"
    assert is_valid(workspace)


def test_describing_a_bapi_keeps_its_names_and_adds_the_labels_of_the_system(workspace):
    class Dictionary:
        peer = "a system"

        def call(self, function, params):
            if function == GET_FIELDS:
                field = {"FIELDNAME": "MATERIAL", "DATATYPE": "CHAR", "LENG": "18", "DECIMALS": "0"}
                return {"DFIES_TAB": [field | {"SCRTEXT_L": "Numéro d'article "}]}
            return {"PARAMS": [{"PARAMETER": "HEADDATA", "PARAMCLASS": "I", "EXID": "u", "TABNAME": "BAPIMATHEAD"}]}

        def close(self):
            pass

    describe_function(Dictionary, MATERIAL, workspace.root, replace=False)
    for header in ("MATNR", "Numéro d'article"):
        assert mapping_of(workspace, f"{header},MEINS", "1,ST") == {header: "HEADDATA.MATERIAL"}
        (workspace.root / FILE).unlink()


def test_the_mock_can_prove_every_field_that_a_draft_would_read_back(workspace, mock):
    workspace.connection("sap", "sap", transport="mock", client="100", url=mock.url)
    bapi, cells = load_description(MATERIAL, None), {"MBRSH": "M", "MTART": "ROH", "MEINS": "ST", "MATNR": "7"}
    for parameter, field, kind in bapi.every_field():
        table, _, column = bapi.known_as.get(f"{parameter}.{field}", [""])[0].partition("-")
        if table == "MARA":
            cells.setdefault(
                f"MARA-{column}" if column not in cells else column, {"DATS": "31.12.2026"}.get(kind.name, "1")
            )
    draft(workspace, f"{','.join(cells)}\n{','.join(cells.values())}\n", "--header-row", "1")
    assert workspace.run().code == 0
    found = workspace.cartage("reconcile", "p", "--json")
    assert (found.code, len(found.json["compared"]) >= len(cells) - 1 > 20) == (0, True), found.text


@pytest.mark.parametrize("cells", [[1.125, 2.625], ["1.250", "2,5"], ["1.250", "2.500"]])
def test_three_decimals_in_a_workbook_are_sure_only_in_number_cells(workspace, cells):
    book = io.BytesIO()
    pl.DataFrame({"MATNR": ["A", "B"], "NTGEW": cells}).write_excel(book)
    _, said = draft(workspace, book.getvalue(), file="data/a.xlsx")
    is_text = isinstance(cells[0], str)
    assert ("NTGEW: " in said, plan(workspace)["transformed"][0] is None) == (is_text, is_text)
    lines = [line for line in workspace.read(FILE).splitlines() if "TODO: ambiguous" not in line]
    chosen = [
        line.replace("# ", "", 1) if re.match(r" *# .*(derive:|regexp|decimalChar)", line) else line for line in lines
    ]
    workspace.write(FILE, "\n".join(chosen))
    assert plan(workspace)["payloads"][0]["CLIENTDATA"]["NET_WEIGHT"] == ("1250" if is_text else "1.125")


def test_grouped_digits_are_a_number_only_for_a_number_field(workspace):
    draft(workspace, "MATNR,Teil,NTGEW\nA,10.100.200,10.100.200\n")
    record = plan(workspace)["transformed"][0]
    assert (record["Teil"], record["NTGEW"]) == ("10.100.200", "10100200")


def draft_weights(workspace, cells):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for row in [("MATNR", "NTGEW "), *((f"A{number}", cell) for number, cell in enumerate(cells))]:
        book.active.append(row)
    book.save(content)
    return draft(workspace, content.getvalue(), file="data/a.xlsx")[1]


def weights(workspace):
    rows = workspace.cartage("plan", "p", "--json", "-n", "9").json["transformed"]
    return [row and float(row["NTGEW"]) for row in rows]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["0,125", 0.375, 1.375, "1.234,5", 7], [0.125, 0.375, 1.375, 1234.5, 7]),
        (["1,5", 1.125], [1.5, 1.125]),
        (["1,5", "12.5", 1.125], [1.5, 12.5, 1.125]),
        (["1,5", "1.250", 2.5, 1.125], [1.5, None, 2.5, 1.125]),
        (["1,250.5", "2,250", 1.125], [1250.5, 2250, 1.125]),
    ],
)
def test_number_cells_keep_their_value_among_text(workspace, cells, values):
    said = draft_weights(workspace, cells)
    assert (weights(workspace), "NTGEW: " in said) == (values, None in values)


def test_a_number_cell_does_not_show_what_the_comma_in_a_text_means(workspace):
    assert "NTGEW: ambiguous" in draft_weights(workspace, ["1,250", 2.5, "3,125"])
    assert weights(workspace) == [None] * 3
    assert "give the source decimal_comma: [NTGEW]" in workspace.read(FILE)
    edit(workspace, "path: a.xlsx", "path: a.xlsx\n  decimal_comma: [NTGEW]")
    edit(workspace, "type: integer", 'type: number, decimalChar: ",", groupChar: "."')
    assert weights(workspace) == [1.25, 2.5, 3.125]


def test_a_copied_row_does_not_hide_the_key(workspace):
    pipeline, said = draft(workspace, "MEINS,Teil\nST,A\nST,B\nST,B\n", "--header-row", "1")
    assert (pipeline["destination"]["key"], "a copy of another (1)" in said) == ("Teil", True)


@pytest.mark.parametrize(
    ("rows", "read_back", "task"),
    [
        ("MATNR,MEINS,Gewicht\n1,ST,2\n", {"match": {"MATNR": "MATNR"}, "compare": {"MEINS": "MEINS"}}, None),
        ("MATNR,WERKS\n1,1000\n1,1000\n", {"match": {"MATNR": "MATNR"}}, None),
        ("MATNR,WERKS\n1,1000\n1,2000\n", {}, "MARA has only one for each MATNR"),
        ("Materialnumer,MEINS\n1,ST\n", {}, "if you map Materialnumer"),
    ],
)
def test_only_what_is_matched_is_read_back(workspace, rows, read_back, task):
    pipeline, said = draft(workspace, rows)
    drafted = pipeline["destination"].get("read_back", {})
    assert {key: value for key, value in drafted.items() if key != "source"} == read_back
    assert task in said if task else "read_back" not in said
    assert is_valid(workspace)


def test_a_mock_that_keeps_nothing_is_not_reconciled_with(workspace):
    draft(workspace, "MATNR,MEINS,MTART,MBRSH\n1,ST,ROH,M\n")
    assert workspace.run().code == 0
    ran = workspace.cartage("reconcile", "p")
    assert (ran.code, "a mock with no 'url' starts empty" in ran.err) == (3, True), ran.text
    assert workspace.cartage("reconcile", "p", "--offline").code == 0
