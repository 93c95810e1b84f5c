import csv

import pytest

from cartage_core.errors import CartageError
from cartage_core.sap.description import load_description, load_descriptions
from cartage_core.sap.values import INTEGERS, PACKED, TEXT, UNSIZED
from tests.support.needs import reference
from tests.support.sap import MATERIALS, Journal, destination

REPLICA = "BAPI_MATERIAL_SAVEREPLICA"


def table(name):
    with reference("notes", name).open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def family(name):
    return next((names for names in (TEXT, PACKED, tuple(INTEGERS)) if name in names), name)


def test_six_are_bundled():
    assert [bapi.function.split("_")[1] for bapi in load_descriptions(None)] == [
        "ACC",
        "GOODSMVT",
        "MATERIAL",
        "MATERIAL",
        "PO",
        "SALESORDER",
    ]


def test_the_two_material_bapis_have_the_same_fields():
    one, several = load_descriptions(None, ["BAPI_MATERIAL_SAVEDATA", REPLICA])
    keys = {"FUNCTION", "MATERIAL", "MATERIAL_LONG"}
    for name, parameter in one.parameters.items():
        types = several.parameters[name].types
        assert (several.parameters[name].kind, types.keys() - parameter.types.keys() <= keys <= types.keys()) == (
            "table",
            True,
        )
        assert parameter.types.items() <= types.items()


@pytest.mark.parametrize(
    "bapi", [one for one in load_descriptions(None) if one.function != REPLICA], ids=lambda bapi: bapi.function
)
def test_bundled_descriptions_agree_with_the_published_interfaces(bapi):
    rows = {(row["parameter"], row["field"]): row for row in table("bapi_fields.csv") if row["bapi"] == bapi.function}
    exits = {
        (row["ddic_structure"], row["field"]): row["conversion_exit"] for row in table("bapi_conversion_exits.csv")
    }
    for name, field, kind in bapi.every_field():
        if name == "POHEADER" and field != "PO_NUMBER":  # of this structure only the names are published, by its flags
            assert ("POHEADERX", field) in rows
            continue
        row = rows[name, field]
        assert (bapi.parameters[name].kind, family(kind.name)) == (row["kind"], family(row["type"])), row
        assert row["direction"] != "export"
        if row["length"] and kind.name not in UNSIZED:
            assert (kind.length, kind.decimals) == (int(row["length"]), int(row["decimals"] or 0)), row
        if (published := exits.get((row["ddic_structure"], field))) in ("ALPHA", "MATN1"):
            assert kind.exit == published, row
    assert all(rows[name, ""]["direction"] == "export" for name in bapi.created)
    assert set(bapi.messages) <= {name for name, _ in rows}
    assert bool(bapi.test_run) == (("TESTRUN", "") in rows)
    for name, flags in bapi.parameters.items():
        for field in bapi.parameters[flags.flags_for].fields if flags.flags_for else ():
            assert (field in flags.types) == ((name, field) in rows), (name, field)


def test_a_projects_description_replaces_the_bundled_one(workspace):
    text = (
        "function: BAPI_MATERIAL_SAVEDATA\nparameters:\n  HEADDATA: { kind: structure, fields: { MATERIAL: CHAR 5 } }"
    )
    workspace.write("sap/BAPI_MATERIAL_SAVEDATA.yaml", text)
    sink = destination(MATERIALS, root=workspace.root, mapping={"m": "HEADDATA.MATERIAL"}, constants={})
    assert sink.preview([{"m": "1"}]) == [{"HEADDATA": {"MATERIAL": "1"}}]


def test_a_description_extends_the_bundled_one_and_its_new_fields_are_flagged(workspace):
    text = """
        function: BAPI_MATERIAL_SAVEDATA
        extends: bundled
        commits_itself: false
        parameters:
          CLIENTDATA: { fields: { DSN_OFFICE: CHAR 3, ZZ_NOTE: CHAR 5, MATL_GROUP: CHAR 2 }, unflagged: ZZ_NOTE }
          NO_DEQUEUE: { kind: scalar, type: CHAR 1 }
    """
    workspace.write("sap/BAPI_MATERIAL_SAVEDATA.yaml", text)
    mapping = MATERIALS["mapping"] | {"x": ["CLIENTDATA.DSN_OFFICE", "CLIENTDATA.ZZ_NOTE", "NO_DEQUEUE"]}
    sink, record = (
        destination(MATERIALS, root=workspace.root, mapping=mapping),
        {"material": "A", "type": "ROH", "x": "X"},
    )
    [built] = sink.preview([record])
    assert (built["CLIENTDATAX"], built["NO_DEQUEUE"]) == ({"DSN_OFFICE": "X", "BASE_UOM": "X"}, "X")
    assert Journal([record]).post(sink).statuses == ["loaded"]
    bapi = load_description("BAPI_MATERIAL_SAVEDATA", workspace.root)
    assert (bapi.updates, bapi.rolls_back, bapi.parameters["CLIENTDATA"].fields["MATL_GROUP"].length) == (True, True, 2)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("parameters:\n  POITEM:\n    fields:\n      A: CHARS 1", ":6: unknown field type"),
        ("parameters:\n  POITEMS: { fields: { A: DATS } }", ":4: 'kind' is missing"),
        ("parameters:\n  POITEM: { fields: [A] }", ":4: 'fields' must be a mapping"),
        ("parameters:\n  POITEM:", ":4: 'POITEM' must be a mapping"),
        ("parameters: 5", ":3: 'parameters' must be a mapping"),
    ],
)
def test_a_mistake_in_an_extension_names_its_line(workspace, text, expected):
    workspace.write("sap/BAPI_PO_CREATE1.yaml", f"function: BAPI_PO_CREATE1\nextends: bundled\n{text}")
    with pytest.raises(CartageError, match=f"sap/BAPI_PO_CREATE1.yaml{expected}"):
        load_description("BAPI_PO_CREATE1", workspace.root)


def test_a_function_in_a_namespace_is_posted_to_the_mock(workspace):
    text = """
        function: /ACME/POST
        created: EV_ID
        messages: ET_RETURN
        parameters:
          IS_DATA: { kind: structure, fields: { /ACME/COUNT: INT2 } }
    """
    workspace.write("sap/#ACME#POST.yaml", text)
    sink = destination({"bapi": "/ACME/POST", "mapping": {"n": "IS_DATA./ACME/COUNT"}}, root=workspace.root)
    journal = Journal([{"n": "1"}, {"n": "x"}]).post(sink)
    assert (journal.statuses, journal[0].created) == (["loaded", "rejected"], {"EV_ID": "0000000001"})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("parameters: { A: { kind: scalar, type: CHARS 1 } }", "Did you mean 'CHAR'?"),
        ("parameters: { A: { kind: scalar, type: CHAR } }", "needs a length"),
        ("parameters: { A: { kind: scalar, type: CHAR 1 ALFA } }", "Did you mean 'ALPHA'?"),
        ("parameters: { A: { kind: table, fields: { B: DEC 13,3 } } }", "put quotes"),
        ("parameters: { A: { kind: table } }", "has 'fields'"),
        ("parameters: { a: { kind: scalar, type: DATS } }", "capitals"),
        ("parameters: { A: { kind: table, flags: B, flags_for: C } }", "no table 'C'"),
        ("parameters: { A: { kind: table, fields: { B: DATS }, only_with: C } }", "not among the fields"),
        ("parameters: { A: { kind: table, fields: { B: DATS }, items: true, distinct: true } }", "cannot be distinct"),
        ("test_run: T\nparameters: {}", "no scalar 'T'"),
        ("object_key: A.B\nparameters: {}", "no field of a structure"),
        ("extends: bundled", "Z_A has no bundled description"),
        ("repeats: A.B\nparameters: {}", "no field 'A.B'"),
        ("version: 2\nparameters: {}", "'version' cannot be '2'"),
    ],
)
def test_a_mistake_in_a_description_names_its_line(workspace, text, expected):
    workspace.write("sap/Z_A.yaml", f"function: Z_A\n{text}")
    with pytest.raises(CartageError) as raised:
        load_description("Z_A", workspace.root)
    assert str(raised.value).startswith("sap/Z_A.yaml:2: ")
    assert expected in str(raised.value)
