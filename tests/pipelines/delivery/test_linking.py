"""How the rows of several tables become documents. These go to a file; `test_children.py` posts them."""

import json
from xml.etree import ElementTree

import pytest

from tests.support.documents import ITEMS, KNOWN, rejects, tables, three_tables
from tests.support.tables import workbook

DELETED = {"filter": "steps:live"}


@pytest.fixture(autouse=True)
def steps(workspace):
    workspace.write(
        "steps.py",
        """
        def live(record):
            return 'X' not in record.values()

        def twice(records):
            return [dict(record) for record in records for _ in range(2)]
        """,
    )


def written(workspace):
    """For each order, its items with their quantities."""
    return {
        order["order"]: {one["item"]: [line["quantity"] for line in one["schedules"]] for one in order["items"]}
        for order in workspace.jsonl("output/p.jsonl")
    }


def test_each_row_hangs_from_its_parent_and_is_counted_once(workspace):
    three_tables(workspace)
    ran = workspace.run()
    assert written(workspace) == {"1": {"10": ["1", "2"], "20": ["3"]}, "2": {"10": []}}
    assert workspace.jsonl("output/p.jsonl")[1] == {
        "order": "2",
        "customer": "8",
        "items": [{"order": "2", "item": "10", "material": "SEAL", "schedules": []}],
    }
    assert (ran.code, ran.counts("read", "ok"), ran.json["account"]["loaded"]) == (0, (8, 8), 8)
    assert ran.json["documents"] == {"read": 2, "skipped": 0, "ok": 2, "rejected": 0, "in_doubt": 0, "not_sent": 0}
    assert "In documents: read 2, loaded 2, rejected 0." in workspace.cartage("run", "p").out


def test_json_and_xml_nest_too(workspace):
    three_tables(workspace, {"connection": "exports", "format": "json"})
    workspace.run()
    assert len(json.loads(workspace.read("output/p.json"))[0]["items"]) == 2
    three_tables(workspace, {"connection": "exports", "format": "xml"})
    workspace.run()
    assert len(ElementTree.fromstring(workspace.read("output/p.xml").encode()).findall(".//quantity")) == 3


@pytest.mark.parametrize("destination", [{"connection": "exports", "format": "csv"}, {"connection": "duck"}], ids=str)
def test_a_flat_destination_is_refused(workspace, destination):
    workspace.connection("duck", "dlt", destination="duckdb", credentials="w.duckdb")
    three_tables(workspace, destination, engine="dlt")
    ran = workspace.cartage("validate")
    assert ran.code == 2 and "cannot take the 'children'" in ran.text


@pytest.mark.parametrize(
    ("child", "problem"),
    [
        ({"parent": "itemz"}, "there is no child 'itemz'"),
        ({"parent": "schedules"}, "hang from each other"),
        ({"on": []}, "on"),
        ({"incremental": True}, "cannot be incremental alone"),
        ({"shet": "a"}, "unknown option 'shet'"),
        ({"connection": "nowhere"}, "no connection 'nowhere'"),
        ({"transforms": [{"map": "steps:nothing"}]}, "nothing"),
    ],
)
def test_a_mistake_in_a_child_has_its_line(workspace, child, problem):
    three_tables(workspace, items=child)
    ran = workspace.cartage("validate")
    assert ran.code == 2 and problem in ran.text and "pipelines/p.yaml:" in ran.text


def test_sheets_of_one_workbook_and_another_connection(workspace):
    heads, lines = [["no", "customer"], [1, 7], [2, 8]], [["order", "material"], [2, "?"], [1, "PUMP"]]
    workspace.write("data/o.xlsx", workbook(Heads=heads, Lines=lines))
    workspace.write("more/t.csv", "ORDER ;text\n1;first\n")
    workspace.connection("more", "filesystem", path="./more")
    children = {
        "items": {"path": "o.xlsx", "sheet": "Lines", "on": {"order": "no"}, "transforms": [KNOWN]},
        "texts": {"connection": "more", "path": "t.csv", "on": {"order": "no"}},
    }
    workspace.pipeline(source={"connection": "files", "path": "o.xlsx", "sheet": "Heads", "children": children})
    assert rejects(workspace.run()) == {"o.xlsx[Heads]:3": "held_back", "o.xlsx[Lines]:2": "unmapped"}
    assert workspace.jsonl("output/p.jsonl")[0]["texts"] == [{"order": "1", "text": "first"}]


def test_links_are_compared_as_read(workspace):
    renumbered = {"lookup": {"field": "order", "values": {"1": "2", "2": "1"}}}
    three_tables(workspace, items={"transforms": [{"select": ["item"]}]}, transforms=[renumbered])
    workspace.run()
    assert written(workspace) == {"2": {"10": ["1", "2"], "20": ["3"]}, "1": {"10": []}}


def test_a_bad_row_holds_back_its_document_and_no_other(workspace):
    three_tables(workspace)
    tables(workspace, items="1,10,PUMP 2,10,SEAL 1,20,?")
    ran = workspace.run()
    assert (ran.code, ran.counts("ok", "rejected"), list(written(workspace))) == (1, (2, 6), ["2"])
    assert [source for source, code in rejects(ran).items() if code != "held_back"] == ["items.csv:4"]
    assert ran.json["documents"]["rejected"] == 1


def test_a_row_without_a_parent_is_rejected_with_what_hangs_from_it(workspace):
    three_tables(workspace)
    tables(workspace, items="1,10,PUMP 9,10,SEAL", schedules="9,10,1")
    ran = workspace.run()
    assert rejects(ran) == {"items.csv:3": "orphan", "schedules.csv:2": "held_back"}
    assert (list(written(workspace)), ran.json["documents"]["read"]) == (["1", "2"], 2)


@pytest.mark.parametrize("line", ["1,99,5", "01,99,5", "1,010,5"])
def test_an_orphan_holds_back_the_order_that_it_names(workspace, line):
    three_tables(workspace)
    tables(workspace, schedules=line)
    assert rejects(workspace.run())["schedules.csv:2"] == "orphan"
    assert list(written(workspace)) == ["2"]


def test_an_orphan_holds_back_every_parent_that_differs_only_in_spelling(workspace):
    three_tables(workspace)
    tables(workspace, orders="1,7 01,7 2,8", items="001,10,PUMP", schedules="")
    ran = workspace.run()
    assert list(written(workspace)) == ["2"] and "differs only in spelling" in ran.out


def test_ignore_links_other_spellings(workspace):
    three_tables(workspace, items={"ignore": ["leading_zeros", "case"]})
    tables(workspace, orders="a1,7 2,8", items="A1,10,PUMP 002,10,SEAL", schedules="")
    assert (workspace.run().code, written(workspace)) == (0, {"a1": {"10": []}, "2": {"10": []}})


def test_two_parents_with_one_key_are_both_rejected(workspace):
    three_tables(workspace)
    tables(workspace, orders="1,7 2,8 1,9 3,9", items="1,10,PUMP 2,10,SEAL 2,10,PUMP", schedules="")
    twice = [source for source, code in rejects(workspace.run()).items() if code == "parent_repeated"]
    assert (twice, list(written(workspace))) == (["orders.csv:2", "orders.csv:4", "items.csv:3", "items.csv:4"], ["3"])


def test_a_parent_needs_a_row_of_a_required_child_that_is_not_filtered(workspace):
    three_tables(workspace, items={"required": True, "transforms": [DELETED]})
    tables(workspace, orders="1,7 2,8 3,9", items="1,10,PUMP 2,10,X", schedules="")
    assert rejects(workspace.run()) == {"orders.csv:3": "no_child", "orders.csv:4": "no_child"}


def test_filtering_a_row_filters_all_that_hangs_from_it(workspace):
    three_tables(workspace, items={"transforms": [DELETED, KNOWN]}, transforms=[DELETED])
    tables(workspace, orders="1,X 2,8", items="1,10,? 2,10,X 2,20,SEAL 9,10,X", schedules="1,10,1 1,99,1 2,10,2 2,20,3")
    ran = workspace.run()
    assert (ran.code, ran.counts("filtered", "ok"), written(workspace)) == (0, (7, 3), {"2": {"20": ["3"]}})


@pytest.mark.parametrize("orders", ["1,X 1,7", "1,7 1,X"])
def test_a_filtered_version_of_a_parent_gives_way(workspace, orders):
    three_tables(workspace, transforms=[DELETED])
    tables(workspace, orders=orders, items="1,10,PUMP", schedules="")
    assert (workspace.run().code, written(workspace)) == (0, {"1": {"10": []}})


@pytest.mark.parametrize("line", [",20,SEAL", "1,20,SEAL,surplus", "4.71123E+12,20,SEAL"])
def test_nothing_is_written_if_a_row_could_belong_to_any_document(workspace, line):
    three_tables(workspace)
    tables(workspace, items=f"1,10,PUMP {line}", schedules="")
    ran = workspace.run()
    assert ran.code == 3 and "items.csv:3" in ran.json["fatal"] and not (workspace.root / "output").exists()


def test_nothing_is_written_if_a_child_lacks_its_file_or_its_field(workspace):
    three_tables(workspace, items={"on": "ordre"})
    assert "orders.csv has no field 'ordre'" in workspace.run().text
    three_tables(workspace)
    (workspace.root / "data/schedules.csv").unlink()
    ran = workspace.run()
    assert ran.code == 3 and "'schedules' has no file" in ran.text and not (workspace.root / "output").exists()


def test_only_a_table_without_children_may_get_more_records_than_rows(workspace):
    three_tables(workspace, schedules={"transforms": [{"batch": "steps:twice"}]})
    assert workspace.run().json["added"] == 3 and written(workspace)["1"]["20"] == ["3", "3"]
    three_tables(workspace, transforms=[{"batch": "steps:twice"}])
    assert "several records of one row" in workspace.run().text


def test_a_field_may_not_be_named_like_a_child(workspace):
    three_tables(workspace, transforms=[{"rename": {"customer": "items"}}])
    assert "with the name of its child 'items'" in workspace.run().text


def test_one_file_can_be_two_children(workspace):
    three_tables(workspace)
    children = {"items": ITEMS, "again": ITEMS | {"transforms": [{"select": ["material"]}]}}
    workspace.pipeline(source={"connection": "files", "path": "orders.csv", "children": children})
    assert workspace.run().json["account"]["loaded"] == 8
    assert workspace.jsonl("output/p.jsonl")[1]["again"] == [{"material": "SEAL"}]


def test_a_link_that_one_table_anonymizes_is_withheld_in_both(workspace):
    hidden = {"anonymize": {"order": {"method": "sha256"}}}
    three_tables(
        workspace, items={"on": {"no": "order"}}, schedules={"parent": None, "on": "order"}, transforms=[hidden]
    )
    tables(workspace, orders="ANA-1,7", schedules="")
    workspace.write("data/items.csv", "no,material\nANA-1,?\nANA-2,PUMP\n")
    ran = workspace.run()
    stored = "".join(path.read_text() for path in (workspace.root / ".cartage").rglob("*.json*"))
    assert ran.json["rejected"] == 3 and "ANA-" not in ran.text + stored


@pytest.mark.parametrize(
    ("spelt", "steps"),
    [
        ("order", [{"lookup": {"field": "no", "values": {"B": "C"}}}]),
        ("ORDER", [{"lookup": {"field": "no", "values": {"B": "C"}}}]),
        ("order", [{"rename": {"no": "ref"}}, {"lookup": {"field": "ref", "values": {"B": "C"}}}]),
    ],
)
def test_the_steps_of_one_table_quote_no_link_that_another_anonymizes(workspace, spelt, steps):
    three_tables(
        workspace,
        items={"on": {"no": "order"}, "transforms": steps},
        schedules={"parent": None, "on": "order"},
        transforms=[{"anonymize": {spelt: {"method": "sha256"}}}],
    )
    tables(workspace, orders="ANA-1,7", schedules="")
    workspace.write("data/items.csv", "no,material\nANA-1,PUMP\n")
    ran = workspace.run()
    stored = "".join(path.read_text() for path in (workspace.root / ".cartage").rglob("*.json*"))
    assert ran.json["rejected"] == 2 and "ANA-" not in ran.text + stored


def test_a_dismissed_document_stays_out_until_it_changes(workspace):
    three_tables(workspace)
    tables(workspace, items="1,10,PUMP 2,10,? 1,20,SEAL")
    workspace.run()
    workspace.cartage("rejects", "dismiss", "p", "--all")
    assert workspace.run().counts("skipped", "ok", "rejected") == (2, 6, 0)
    tables(workspace, items="1,10,PUMP 2,10,PUMP 1,20,SEAL")
    assert workspace.run().json["account"]["loaded"] == 8 and written(workspace)["2"] == {"10": []}


def test_plan_shows_whole_documents(workspace):
    three_tables(workspace)
    plan = workspace.cartage("plan", "p", "--json").json
    assert [file["file"] for file in plan["files"]] == ["orders.csv", "items.csv", "schedules.csv"]
    assert [len(json.loads(payload)["items"]) for payload in plan["payloads"]] == [2, 1]
