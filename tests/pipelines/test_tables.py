"""`tables`, by the command."""

import pytest
import typer

from cartage_core import CartageError, run_pipeline
from cartage_core.cli.cartage import app
from tests.support.assets import TO_ORDERS, orders
from tests.support.warehouse import sqlite

BY_NAME = {"connection": "files", "path": "${var:table}.csv"}
NUMBERS = [{"schema": {"fields": [{"name": "id", "type": "integer"}]}}]
TWO_RESOURCES = """\
    import dlt

    @dlt.source
    def shop():
        return [dlt.resource([{"id": 1}], name="lands"), dlt.resource([{"id": 2}, {"id": 3}], name="events")]
    """


@pytest.fixture
def erp(workspace):
    workspace.write("data/lands.csv", "id\n1\n")
    workspace.write("data/events.csv", "id\n2\n3\n")

    def declare(tables=None, **keys):
        workspace.pipeline("erp", **{"source": BY_NAME, "tables": tables or {"lands": None, "events": None}, **keys})
        return workspace

    return declare


def ids(workspace, name):
    return [str(row["id"]) for row in workspace.jsonl(f"output/{name}.jsonl")]


def test_a_database_loads_table_by_table_each_with_its_own_settings_and_state(warehouse):
    project, database = warehouse.workspace, warehouse.workspace.root / "erp.db"
    sqlite(database, "create table lands (code text); create table events (id integer); insert into events values (1)")
    sqlite(database, "insert into lands values ('DE')")
    project.connection("erp", "sql", url="sqlite:///erp.db")
    appended = {"source": {"incremental": {"cursor": "id"}}, "destination": {"write_disposition": "append"}}
    project.pipeline(
        "erp",
        source={"connection": "erp"},
        destination={"connection": "warehouse", "dataset_name": "raw", "write_disposition": "replace"},
        tables={"lands": None, "events": appended, "twice": {"source": {"query": "select 2 * id as n from events"}}},
    )
    assert project.run(pipeline="erp").code == 0
    sqlite(database, "insert into events values (2); update lands set code = 'FR'")
    ran = project.run(pipeline="erp")
    assert [(line["table"], line["ok"]) for line in ran.lines] == [("lands", 1), ("events", 1), ("twice", 2)]
    assert warehouse.sql("select code from raw.lands") == [("FR",)]
    assert warehouse.sql("select (select list(id order by id) from raw.events), sum(n) from raw.twice") == [([1, 2], 6)]
    assert project.cartage("state", "show", "erp", "--table", "events").json["cursors"] == {"events": {"id": 2}}


def test_a_table_that_fails_leaves_the_others_alone_and_runs_alone(erp):
    project = erp()
    project.write("data/lands.csv", b"\xff\xfe\x00")
    ran = project.run(pipeline="erp")
    assert (ran.code, [("fatal" in line, line["ok"]) for line in ran.lines]) == (3, [(True, 0), (False, 2)])
    with pytest.raises(CartageError):
        run_pipeline(project.root, "erp")
    project.write("data/lands.csv", "id\n1\n")
    (project.root / "output/events.jsonl").unlink()
    assert project.run("--table", "lands", pipeline="erp").counts("table", "ok") == ("lands", 1)
    assert [path.name for path in (project.root / "output").iterdir()] == ["lands.jsonl"]
    assert [(one.table, one.ok) for one in run_pipeline(project.root, "erp", table="events")] == [("events", 2)]


def test_entries_merge_mappings_replace_steps_and_take_values_away(erp):
    project = erp(
        {"lands": {"destination": {"format": None}}, "events": {"transforms": [{"derive": {"t": "'${var:table}'"}}]}},
        transforms=[{"derive": {"shared": "'yes'"}}],
        destinations=[{"connection": "exports", "format": "csv"}],
    )
    assert project.run(pipeline="erp").code == 0
    assert project.jsonl("output/lands.jsonl") == [{"id": "1", "shared": "yes"}]
    assert project.read("output/events.csv").split() == ["id,t", "2,events", "3,events"]


def test_rejects_of_all_tables_go_into_one_sheet_and_back_to_their_own(erp):
    project = erp(["lands", "events"], transforms=NUMBERS)
    for table in ("lands", "events"):
        project.write(f"data/{table}.csv", "id\n1\nx\n")
    assert project.run(pipeline="erp").code == 1
    status = project.cartage("status", "--json").lines
    assert [(line["table"], line["next"]) for line in status][1] == (
        "events",
        "cartage rejects export erp --table events -e dev",
    )
    sheet = project.root / "fixes.csv"
    assert "Wrote 2 " in project.cartage("rejects", "export", "erp", "-o", sheet).out
    header, _, of_events = sheet.read_text().splitlines()
    sheet.write_text(f"{header}\n7{of_events[1:]}\n")
    assert project.cartage("retry", "erp", "--from", sheet, "--json").counts("table", "ok") == ("events", 1)
    report = project.cartage("report", "erp", "--json").json["destinations"]
    assert [(one["table"], one["complete"]) for one in report] == [("lands", False), ("events", True)]
    assert project.cartage("rejects", "dismiss", "erp", "--all", "--table", "lands").out == "Dismissed 1 rejects.\n"
    assert project.cartage("report", "erp", "-o", project.root / "r.html").code == 0
    assert "2 of 2 complete" in project.read("r.html") and "erp__events" in project.read("r.html")


def test_others_depend_on_one_table_or_on_all_and_look_keys_up_in_one(erp, mock):
    lookup = {"lookup": {"field": "order", "pipeline": "erp/orders"}}
    posted = {"destination": {**TO_ORDERS, "key": "order"}}
    project = erp({"notes": {"transforms": [lookup]}, "orders": posted, "lands": None})
    project.connection("sap", "sap", transport="mock", url=mock.url)
    project.write("data/orders.csv", orders(1))
    project.write("data/notes.csv", "order\n1\n")
    for name, awaited in [("one", "erp/orders"), ("every", "erp")]:
        project.pipeline(name, source={"connection": "files", "path": "events.csv"}, depends_on=[awaited])
    assert [line["table"] for line in project.run(pipeline="erp").lines] == ["orders", "lands", "notes"]
    assert project.jsonl("output/notes.jsonl")[0]["order"] != "1"
    assert "--table with one of" in project.cartage("ledger", "export", "erp").err
    project.write("data/lands.csv", b"\xff\xfe\x00")
    held = {line["pipeline"]: line["held_back"] for line in project.cartage("run", "--all", "--json").lines}
    assert (held["one"], held["every"]) == ([], ["erp__lands: its run failed"])
    project.pipeline("one", depends_on=["erp/order"])
    assert "Did you mean 'erp/orders'?" in project.cartage("validate", "one").out


def test_a_dlt_source_gives_each_table_its_resource_and_without_tables_warns_of_mixed_rows(erp):
    source = {"type": "dlt", "ref": "shop:shop"}
    project = erp(source=source)
    project.write("shop.py", TWO_RESOURCES)
    assert [line["cautions"] for line in project.run(pipeline="erp").lines] == [[], []]
    assert (ids(project, "lands"), ids(project, "events")) == (["1"], ["2", "3"])
    project.pipeline(source=source)
    [warning] = project.run().json["cautions"]
    assert "mixed in one output" in warning and "'tables'" in warning


def test_validate_plan_and_test_know_each_table(erp):
    tests = [{"given": "data/${var:table}.csv", "expect": "data/lands.csv"}]
    project = erp({"lands": None, "events": {"source": {"delimitter": ";"}}}, tests=tests)
    ran = project.cartage("validate")
    assert ran.code == 2 and "erp/lands: ok\nerp/events: FAILED" in ran.out and "erp.yaml:11: unknown" in ran.out
    assert project.cartage("validate", "erp", "--table", "lands").code == 0
    plan = project.cartage("plan", "erp", "--table", "lands", "--json").json
    assert (plan["table"], plan["files"]) == ("lands", [{"file": "lands.csv", "process": True}])
    assert "1 passed, 1 failed" in project.cartage("test").out
    assert project.cartage("test", "erp", "--table", "lands").code == 0
    assert "Did you mean 'lands'?" in project.run("--table", "land", pipeline="erp").err


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({"tables": {"a-b": None, "A_b": None}}, "would share their state"),
        ({"tables": {"*": None}}, "cannot be a table's name"),
        ({"tables": {"a": {"sourc": {}}}}, "Did you mean 'source'?"),
        ({"destination": {"connection": "exports", "file": "all.jsonl"}}, "both replace all.jsonl"),
        ({"destination": {"connection": "wh", "table_name": "t", "write_disposition": "replace"}}, "both replace t"),
        (
            {"transforms": [{"anonymize": {"id": {"method": "sha256"}}}], "tables": {"a": {"transforms": NUMBERS}}},
            "nothing of it is anonymized",
        ),
        ({"tables": {"a": {"depends_on": "erp/b"}, "b": {"depends_on": "erp/a"}}}, "in a circle"),
    ],
)
def test_mistakes(erp, keys, problem):
    ran = erp(**keys).run(pipeline="erp")
    assert ran.code == 2 and problem in ran.err and "pipelines/erp.yaml:" in ran.err


def test_every_command_that_names_a_pipeline_takes_a_table():
    def leaves(command):
        return (
            [leaf for one in command.commands.values() for leaf in leaves(one)]
            if hasattr(command, "commands")
            else [command]
        )

    names = {one.name: {param.name for param in one.params} for one in leaves(typer.main.get_command(app))}
    assert [
        name for name, params in names.items() if params & {"pipeline", "pipelines"} and "table" not in params
    ] == []


def test_an_export_goes_on_from_each_tables_own_corrections(erp):
    project = erp(transforms=NUMBERS, corrections="fixes/${var:table}*.csv")
    project.write("data/events.csv", "id\n2\nx\n")
    export = ("rejects", "export", "erp", "--force", "-o")
    assert project.run(pipeline="erp").code == 1
    assert project.cartage(*export, project.root / "first.csv").code == 0
    project.write("fixes/events1.csv", project.read("first.csv").replace("\nx,", "\ny,").encode())
    assert project.cartage(*export, project.root / "second.csv").code == 0
    assert project.read("second.csv").splitlines()[1].startswith("y,")
