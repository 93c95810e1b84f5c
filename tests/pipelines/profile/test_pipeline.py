import pytest

from tests.support.odata import ORDERS_V2
from tests.support.sap import MATERIALS, ORDERS

SAP = {"connection": "sap", **MATERIALS}
HASH = {"method": "sha256"}


def profile(workspace, *flags):
    return workspace.cartage("profile", "p", "--json", *flags).json


def misfits(found):
    return [(one["count"], one["problem"], one["target"], one["first"], one["example"]) for one in found["misfits"]]


def everything_shown(workspace):
    page = workspace.root / "p.html"
    ran = [workspace.cartage("profile", "p", *flags) for flags in ([], ["--json"], ["-o", page])]
    assert [one.code for one in ran] == [0, 0, 0], ran[0].text
    return "".join(one.text for one in ran) + page.read_text()


def test_it_reads_what_is_loaded_too_and_finds_what_a_run_rejects(workspace):
    workspace.write("data/a.csv", "material,type,n\n1,FERT,1\n2,FINISHED,1\n3,FINISHED,1\n4,ROH,x\n")
    steps = [{"schema": {"fields": [{"name": "n", "type": "integer"}]}}]
    source = {"connection": "files", "path": "*.csv", "incremental": True}
    workspace.pipeline(source=source, transforms=steps, destination=SAP)
    found = profile(workspace)
    assert misfits(found) == [
        (2, "is longer than 4 characters", "HEADDATA.MATL_TYPE", "a.csv:3", "FINISHED"),
        (1, "'n' is not a valid integer", None, "a.csv:5", None),
    ]
    assert not (workspace.root / ".cartage").exists()
    assert workspace.run("--advance-state").counts("ok", "rejected") == (1, 3)
    assert profile(workspace) == found


def test_each_destination_is_asked_and_the_source_is_one(workspace, gateway):
    workspace.connection("s4", "odata", **gateway.settings)
    workspace.write("data/a.csv", "material,type,quantity\n1,FINISHED,two\n")
    odata = {"connection": "s4", **ORDERS_V2, "mapping": {"Quantity": "to_Item[].RequestedQuantity"}}
    workspace.pipeline(destinations=[SAP, odata, {"connection": "exports"}])
    found = profile(workspace)
    assert [(one["destination"], one["column"]) for one in found["misfits"]] == [("sap", "type"), ("s4", "Quantity")]
    assert (found["rows"], gateway.writes) == (1, [])


def test_children_are_tables_of_their_own(workspace):
    workspace.write("data/orders.csv", "order,customer\nA,7\n")
    workspace.write("data/items.csv", f"order,material\nA,PUMP\nA,{'X' * 19}\n")
    source = {"connection": "files", "path": "orders.csv", "children": {"items": {"path": "items.csv", "on": "order"}}}
    mapping = {"customer": "ORDER_PARTNERS[].PARTN_NUMB", "items.material": "ORDER_ITEMS_IN[].MATERIAL"}
    workspace.pipeline(source=source, destination={"connection": "sap", **ORDERS, "mapping": mapping})
    found = profile(workspace)
    rows = {one["name"]: one["rows"] for one in found["columns"]}
    assert rows == {"order": 1, "customer": 1, "items.order": 2, "items.material": 2}
    assert [(one["column"], one["first"]) for one in found["misfits"]] == [("items.material", "items.csv:3")]


def test_a_mapped_field_that_is_not_there_is_the_mistake_that_it_is_in_a_run(workspace):
    workspace.write("data/a.csv", "material,tipe\n1,FERT\n")
    workspace.pipeline(destination=SAP)
    ran = workspace.cartage("profile", "p")
    assert (ran.code, "no record has the mapped field 'type'" in ran.err) == (2, True)


@pytest.mark.parametrize(
    "steps",
    [
        [{"anonymize": {"MAIL": HASH}}, {"rename": {"mail": "material"}}],
        [{"rename": {"mail": "material"}}, {"anonymize": {"material": HASH}}],
        [{"derive": {"material": "upper(mail)"}}, {"anonymize": {"material": HASH}}],
        [{"schema": {"fields": [{"name": "mail", "type": "integer"}]}}, {"anonymize": {"mail": HASH}}],
        [{"derive": {"material": "mail"}}, {"anonymize": {"mail": HASH}}],
        [{"map": "own:move"}, {"anonymize": {"material": HASH}}],
        [{"map": "own:fail"}, {"anonymize": {"material": HASH}}],
    ],
)
def test_an_anonymized_field_shows_no_value_and_no_shape(workspace, steps):
    workspace.write("data/a.csv", "mail,type\nzora.quill@example.com,FERT\nzora.quill@example.com,FERT,more\n")
    workspace.write(
        "own.py",
        """
        def move(row):
            row["material"] = row.pop("mail")
            return row

        def fail(row):
            raise ValueError(f"cannot take {row['mail']}")
        """,
    )
    workspace.pipeline(transforms=steps, destination=SAP)
    shown = everything_shown(workspace).lower()
    assert "zora" not in shown
    assert "aaaaa@" not in shown
    mail = profile(workspace)["columns"][0]
    assert (mail["anonymized"], mail["distinct"], mail["longest"]) == (True, 1, 22)


def test_a_secret_in_the_data_is_masked(workspace):
    workspace.write(".cartage/secrets.yaml", "token: s3cret-t0ken\n")
    workspace.write("data/a.csv", "material,type\n1,s3cret-t0ken\n")
    workspace.pipeline(transforms=[{"defaults": {"type": "${secret:token}"}}], destination=SAP)
    assert "s3cret" not in everything_shown(workspace)


def test_the_page_does_not_replace_the_source(workspace):
    page = workspace.write("data/a.html", "<table><tr><td>a</td></tr></table>")
    workspace.pipeline(source={"connection": "files", "path": "a.html"})
    assert workspace.cartage("profile", "p", "-o", page).code == 2
    assert page.read_text().startswith("<table>")


def test_a_dlt_source_with_a_cursor_is_read_whole(workspace):
    workspace.write(
        "erp.py",
        """
        import dlt

        @dlt.resource
        def materials(changed=dlt.sources.incremental("id")):
            yield [{"id": 1, "material": "A", "type": "FINISHED"}, {"id": 2, "material": "B", "type": None}]
        """,
    )
    workspace.pipeline(source={"type": "dlt", "ref": "erp:materials"}, destination=SAP, engine="dlt")
    workspace.run("--advance-state")
    found = profile(workspace)
    assert [(one["name"], one["empty"]) for one in found["columns"]] == [("id", 0), ("material", 0), ("type", 1)]
    assert [one["example"] for one in found["misfits"]] == ["FINISHED"]
