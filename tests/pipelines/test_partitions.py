"""`partitions`, by the command: into files, DuckDB, a folder of dlt's and SAP."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg2
import pytest

from cartage_core import run_pipeline
from tests.support.assets import TO_ORDERS, orders, posted
from tests.support.dagster_ui import until
from tests.support.needs import BIN
from tests.support.postgres import postgres_server
from tests.support.warehouse import sqlite

DAYS = {"daily": {"start": "2026-01-01", "end": "2026-01-04"}}
BY_DAY = {"connection": "files", "path": "sales/${partition:key}.csv"}
NUMBERS = [{"schema": {"fields": [{"name": "id", "type": "integer"}]}}]
FIRST_TWO = "2026-01-01..2026-01-02"


class Sales:
    """Daily files of ids into one kind of destination."""

    def __init__(self, warehouse, kind):
        self.warehouse, self.project, self.kind = warehouse, warehouse.workspace, kind
        compression = {"data_writer.disable_compression": True}
        self.project.connection("lake", "dlt", destination="filesystem", bucket_url="lake", dlt_config=compression)
        self.declare()

    def declare(self, destination=None, **keys):
        table = {"dataset_name": "raw", "table_name": "t"} if self.kind != "exports" else {}
        destination = {"connection": self.kind, **table, **(destination or {})}
        self.project.pipeline(
            **{"source": BY_DAY, "transforms": NUMBERS, "partitions": DAYS, **keys}, destination=destination
        )

    def deliver(self, day, *ids):
        return self.project.write(f"data/sales/2026-01-0{day}.csv", "".join(f"{one}\n" for one in ("id", *ids)))

    def run(self, day, *flags):
        return self.project.run("--partition", day if isinstance(day, str) else f"2026-01-0{day}", *flags)

    @property
    def ids(self):
        if self.kind == "warehouse":
            return [number for (number,) in self.warehouse.sql("select id from raw.t order by id")]
        files = self.project.root.glob("output/p/*" if self.kind == "exports" else "lake/raw/t/*/*")
        return sorted(json.loads(line)["id"] for file in files for line in file.read_text().splitlines())

    @property
    def status(self):
        return self.project.cartage("status", "--json").json


@pytest.fixture(params=["exports", "warehouse", "lake"])
def sales(request, warehouse):
    return Sales(warehouse, request.param)


@pytest.fixture
def files(warehouse):
    return Sales(warehouse, "exports")


@pytest.fixture
def table(warehouse):
    return Sales(warehouse, "warehouse")


def test_a_run_replaces_just_its_partition_and_a_missing_file_empties_nothing(sales):
    sales.deliver(1, 1, 2, 2)
    second = sales.deliver(2, 5)
    assert (sales.run(FIRST_TWO).code, sales.ids) == (0, [1, 2, 2, 5])
    sales.deliver(1, 2, 3, "x")
    assert (sales.run(1).code, sales.ids, sales.status["account"]["open"]) == (1, [2, 3, 5], 1)
    second.unlink()
    ran = sales.run(2)
    assert (ran.code, ran.json["fatal_code"], sales.ids) == (3, "unreadable_file", [2, 3, 5])
    sales.deliver(1)
    assert (sales.run(1).code, sales.ids) == (0, [5])
    status = sales.status
    assert (status["account"]["rows"], status["account"]["loaded"]) == (1, 1)
    assert status["partitions"] == {"complete": 2, "incomplete": 0, "not_run": 1}
    assert status["next"] == "cartage run p --partition 2026-01-03 -e dev"


def test_a_retry_adds_to_its_partition_and_a_later_run_doubles_nothing(sales):
    sales.deliver(1, 1, "x")
    sales.deliver(2, 5, "x")
    assert sales.run(FIRST_TWO).code == 1
    sheet = sales.project.root / "fixes.csv"
    sales.project.cartage("rejects", "export", "p", "-o", sheet)
    header, first, second = sheet.read_text().splitlines()
    sheet.write_text(f"{header}\n2{first[1:]}\n6{second[1:]}\n")
    ran = sales.project.cartage("retry", "p", "--from", sheet, "--json")
    assert (ran.code, [line["partition"] for line in ran.lines]) == (0, ["2026-01-01", "2026-01-02"])
    assert (sales.ids, sales.status["account"]["loaded"], sales.status["account"]["open"]) == ([1, 2, 5, 6], 4, 0)
    sales.deliver(2, 5, 7)
    assert (sales.run(2).code, sales.ids, sales.status["account"]["rows"]) == (0, [1, 2, 5, 7], 4)
    assert "no reject" in sales.project.cartage("retry", "p").out


def test_status_and_report_are_complete_only_once_every_partition_is(files):
    project = files.project
    assert files.status["next"] == "cartage run p --partition 2026-01-01..2026-01-03 -e dev"
    files.deliver(2, 2)
    ran = files.run("2026-01-01..2026-01-02")
    assert (ran.code, files.ids) == (3, [2])
    assert files.status["waits_for"] == ["2026-01-01: a run that gets to the end", "1 partition to be run"]
    report = project.cartage("report", "p", "--json").json["destinations"]
    assert [(one["partition"][-1], one["complete"]) for one in report] == [("1", False), ("2", True), ("3", False)]
    assert not project.cartage("report", "--all", "--json").json["complete"]
    files.deliver(1)
    files.deliver(3, 3)
    assert [one.ok for one in run_pipeline(project.root, "p", partition="2026-01-01..2026-01-03")] == [0, 1, 1]
    assert files.status["complete"] and project.cartage("report", "--all", "--json").json["complete"]
    assert "3 of 3 partitions; 2 rows: 2 loaded" in project.cartage("status").out
    files.deliver(2, 2, 4)
    assert files.status["next"] == "cartage run p --partition 2026-01-02 -e dev"


def test_the_partition_is_chosen_by_key_or_by_time_and_is_a_reference(files):
    times = {name: f"'${{partition:{name}}}'" for name in ("key", "start", "end")}
    days = {"daily": {"start": "2026-01-01", "timezone": "Europe/Berlin"}}
    files.declare(partitions=days, transforms=[{"derive": times}])
    files.deliver(2, 1)
    assert files.project.run("--at", "2026-01-02 23:00:00+00:00").json["partition"] == "2026-01-02"
    assert files.project.jsonl("output/p/2026-01-02.jsonl") == [
        {"id": "1", "key": "2026-01-02", "start": "2026-01-02T00:00:00+01:00", "end": "2026-01-03T00:00:00+01:00"}
    ]
    assert files.project.cartage("validate").code == 0
    assert files.project.cartage("plan", "p", "--partition", "2026-01-02", "--json").json["partition"] == "2026-01-02"
    for flags, problem in [
        ([], "none was chosen"),
        (["--partition", "2999-01-01"], "exists once it has ended"),
        (["--partition", "2026-01-02..2026-01-01"], "comes after"),
        (["--at", "2026-01-01T12:00"], "had ended by"),
        (["--at", "today"], "--at cannot be"),
        (["--partition", "2026-01-02", "--replace"], "every run replaces its partition"),
    ]:
        ran = files.project.run(*flags)
        assert ran.code == 2 and problem in ran.err, flags


def test_tables_have_partitions_unless_they_say_otherwise_and_hold_back_the_same_partition(workspace):
    countries, source = {"static": ["DE", "FR"]}, {"connection": "files", "path": "${var:table}-${partition:key}.csv"}
    whole = {"partitions": False, "source": {"path": "lands.csv"}}
    workspace.pipeline("erp", source=source, partitions=countries, tables={"sales": None, "lands": whole})
    after = {"connection": "files", "path": "lands.csv"}
    workspace.pipeline(
        source=after, transforms=[{"derive": {"a": "'${partition:key}'"}}], partitions=countries, depends_on="erp"
    )
    for name in ("lands", "sales-FR"):
        workspace.write(f"data/{name}.csv", "id\n1\n")
    lines = workspace.cartage("run", "--all", "--at", "now", "--json").lines
    assert [line["held_back"] for line in lines[-2:]] == [["erp__sales@DE: its run failed"], []]
    written = [path.relative_to(workspace.root).as_posix() for path in workspace.root.glob("output/**/*.jsonl")]
    assert sorted(written) == ["output/lands.jsonl", "output/p/FR.jsonl", "output/sales/FR.jsonl"]


TIMES = """\
    import dlt

    @dlt.resource(primary_key="id")
    def events(times):
        yield [{"id": 1, "at": at} for at in times]
    """


@pytest.mark.parametrize(
    "times",
    [
        ["2026-01-01", "2026-01-02", "2026-01-02", "2026-01-03"],
        ["2026-01-01 23:59:59", "2026-01-02 00:00:00", "2026-01-02 23:59:59.5", "2026-01-03 00:00:00"],
        ["2026-01-02T04:59:59Z", "2026-01-02T05:00:00Z", "2026-01-03T04:59:59Z", "2026-01-03T05:00:00Z"],
    ],
)
def test_a_cursor_takes_its_bounds_from_the_partition(files, times):
    files.project.write("shop.py", TIMES)
    source = {"type": "dlt", "ref": "shop:events", "with": {"times": times}, "incremental": {"cursor": "at"}}
    files.declare(source=source, partitions={"daily": {"start": "2026-01-01", "timezone": "America/New_York"}})
    assert files.run(2).code == 0
    assert [row["at"] for row in files.project.jsonl("output/p/2026-01-02.jsonl")] == times[1:3]


@pytest.mark.parametrize(("disposition", "kept"), [("append", [(1, "01"), (1, "02")]), ("merge", [(1, "02")])])
def test_a_key_reaches_into_other_partitions_only_in_a_merge(table, disposition, kept):
    database = table.project.root / "erp.db"
    sqlite(database, "create table e (id integer primary key, day date); insert into e values (1, '2026-01-01')")
    table.project.connection("erp", "sql", url="sqlite:///erp.db")
    source = {"connection": "erp", "table": "e", "incremental": {"cursor": "day"}}
    table.declare({"write_disposition": disposition}, source=source, transforms=[])
    assert table.run(1).code == 0
    sqlite(database, "update e set day = '2026-01-02'")
    assert table.run(2).code == 0
    assert table.warehouse.sql("select id, _partition[-2:] from raw.t order by 2") == kept
    assert (table.run(1).code, table.ids, table.status["account"]["loaded"]) == (0, [1], 1)
    assert table.warehouse.sql("select distinct table_schema from information_schema.tables") == [("raw",)]


def test_a_value_that_does_not_fit_the_column_of_another_partition_is_not_rounded(table):
    table.declare(source={"connection": "files", "path": "${partition:key}.jsonl"}, transforms=[])
    table.project.write("data/2026-01-01.jsonl", '{"n": 1}\n')
    table.project.write("data/2026-01-02.jsonl", '{"n": 1.5, "new": "a"}\n')
    assert table.run(FIRST_TWO).code == 0
    assert table.warehouse.sql("select n, n__v_double, new from raw.t order by 1") == [
        (1, None, None),
        (None, 1.5, "a"),
    ]
    table.declare(
        {"columns": {"n": {"data_type": "double"}}},
        source={"connection": "files", "path": "${partition:key}.jsonl"},
        transforms=[],
    )
    assert "'t.n' was made as bigint" in table.run(2).err
    table.project.write("data/2026-01-03.jsonl", '{"new": 1}\n')
    table.declare(
        {"columns": {"new": {"data_type": "bigint"}}},
        source={"connection": "files", "path": "${partition:key}.jsonl"},
        transforms=[],
    )
    assert "t.new is text, and this partition has bigint" in table.run(3).err


@pytest.mark.parametrize("kind", ["warehouse", "lake"])
def test_a_table_that_was_loaded_whole_is_not_added_to(warehouse, kind):
    sales = Sales(warehouse, kind)
    sales.deliver(1, 1)
    sales.declare(source={"connection": "files", "path": "sales/*.csv"}, partitions=None)
    assert sales.project.run().code == 0
    sales.declare()
    ran = sales.run(1)
    assert ran.code == 3 and "was loaded without partitions" in ran.err


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({"partitions": {"daily": {"start": "2026-01-01"}, "static": ["a"]}}, "has one of hourly"),
        ({"partitions": {"monthly": {"start": "2026-01-02"}}}, "start on the first"),
        ({"partitions": {"daily": {"start": "2026-02-30"}}}, "is not a date"),
        ({"partitions": {"hourly": {"start": "2026-01-01", "timezone": "Australia/Lord_Howe"}}}, "part of an hour"),
        ({"partitions": {"static": ["../a"]}}, "cannot be a partition's key"),
        ({"partitions": {"static": ["de", "DE"]}}, "is there twice"),
        ({"source": {**BY_DAY, "incremental": True}}, "is read whole"),
        ({"source": {"type": "dlt", "incremental": {"cursor": "a", "lag": 5}}}, "Remove 'lag'"),
        ({"source": {"connection": "files", "path": "*.csv"}}, "each would get all of the rows"),
        ({"destination": {"connection": "exports", "file": "all.jsonl"}}, "would replace the same file"),
        ({"destination": {"connection": "exports", "file": "${partition:key}-{date}.jsonl"}}, "replace one file"),
        ({"destination": TO_ORDERS}, "only a ledger with a key"),
        ({"destination": {**TO_ORDERS, "key": "order", "ledger": False}}, "only a ledger with a key"),
    ],
)
def test_what_cannot_keep_the_promise_is_refused(workspace, keys, problem):
    workspace.pipeline(**{"source": BY_DAY, "partitions": DAYS, **keys})
    for ran in (workspace.cartage("validate"), workspace.run("--partition", "2026-01-01")):
        assert ran.code == 2 and problem in ran.text and "pipelines/p.yaml:" in ran.text


@pytest.fixture
def sap(workspace, mock):
    workspace.connection("sap", "sap", transport="mock", url=mock.url)
    workspace.pipeline(source=BY_DAY, partitions=DAYS, destination={**TO_ORDERS, "key": "order"})

    def run(day, content=None):
        if content:
            workspace.write(f"data/sales/2026-01-0{day}.csv", content)
        return workspace.run("--partition", f"2026-01-0{day}")

    return run


def test_a_key_is_posted_once_over_all_partitions(workspace, mock, sap):
    assert sap(1, orders(1, 2)).counts("ok") == (2,)
    assert sap(2, orders(2, 3)).counts("ok", "skipped") == (1, 1)
    assert sap(2).json["account"]["loaded"] == 2
    proved = workspace.cartage("reconcile", "p", "--partition", FIRST_TWO, "--offline", "--json")
    assert [(line["partition"][-1], line["agrees"]) for line in proved.lines] == [("1", True), ("2", True)]
    ran = sap(3, orders("01") + "3,7,VALVE\n")
    assert ran.code == 1 and [error["code"] for error in ran.json["errors"]] == ["key_changed"] * 2
    assert "p@2026-01-02" in ran.json["errors"][1]["message"]
    assert posted(mock) == {"1": 1, "2": 1, "3": 1}
    workspace.write("data/notes.csv", "order\n1\n3\n")
    lookup = {"lookup": {"field": "order", "pipeline": "p"}}
    workspace.pipeline("notes", source={"connection": "files", "path": "notes.csv"}, transforms=[lookup])
    assert workspace.run(pipeline="notes").counts("ok") == (2,)


def test_keys_from_before_the_partitions_count_and_so_do_theirs_afterwards(workspace, mock, sap):
    cut = workspace.read("pipelines/p.yaml")
    whole = {"source": {"connection": "files", "path": "sales/*.csv"}, "destination": {**TO_ORDERS, "key": "order"}}
    workspace.write("data/sales/2026-01-01.csv", orders(1))
    workspace.pipeline(**whole)
    assert workspace.run().code == 0
    workspace.write("pipelines/p.yaml", cut)
    assert sap(1, orders(1, 2)).counts("ok", "skipped") == (1, 1)
    workspace.pipeline(**whole)
    assert workspace.run().counts("ok", "skipped") == (0, 2)
    assert posted(mock) == {"1": 1, "2": 1}


def test_a_new_partition_does_not_post_while_the_ledgers_of_the_others_are_elsewhere(workspace, mock, sap):
    assert sap(1, orders(1)).code == 0
    workspace.settings(state={"dev": {"path": "moved"}})
    ran = sap(2, orders(1))
    assert ran.code == 3 and "ledger move p --partition 2026-01-01" in ran.err
    assert (
        workspace.cartage("ledger", "move", "p", "--partition", "2026-01-01", "--from-path", ".cartage/state").code == 0
    )
    assert (sap(2).counts("skipped"), posted(mock)) == ((1,), {"1": 1})


def test_a_key_in_doubt_in_one_partition_is_not_sent_by_another(workspace, mock, sap):
    mock.faults.lose_commit_reply = 1
    assert sap(1, orders(1)).json["unresolved"] == 1
    mock.faults.lose_commit_reply = 0
    assert "in doubt in p@2026-01-01" in sap(2, orders(1)).json["errors"][0]["message"]
    assert workspace.cartage("ledger", "resolve", "p", "--partition", "2026-01-01", "--all", "--loaded").code == 0
    assert (sap(2).code, posted(mock)) == (0, {"1": 1})


@pytest.mark.slow
def test_partitions_that_post_at_the_same_time_take_turns(workspace, mock, sap):
    mock.faults.latency_ms = 50
    for day in (1, 2):
        workspace.write(f"data/sales/2026-01-0{day}.csv", orders(*range(10)))
    with ThreadPoolExecutor() as pool:
        runs = list(
            pool.map(lambda day: workspace.process("cartage", "run", "p", "--partition", f"2026-01-0{day}"), (1, 2))
        )
    assert [ran.code for ran in runs] == [0, 0] and posted(mock) == {str(number): 1 for number in range(10)}


@pytest.mark.parametrize("kind", ["warehouse", "lake"])
def test_a_run_that_is_cut_short_after_its_load_is_mended_by_the_next(warehouse, kind, monkeypatch):
    sales = Sales(warehouse, kind)
    sales.deliver(1, 1, 2)
    assert sales.run(1).code == 0
    sales.deliver(1, 2, 3)
    with monkeypatch.context() as patch:
        for store in ("_Database", "_Folders"):
            patch.setattr(f"cartage_core.dlt_support.partitions.{store}.finish", lambda *_: 1 / 0)
        assert (sales.run(1).code, sales.status["partitions"]["complete"]) == (3, 0)
    sales.deliver(1, 3, 4)
    assert (sales.run(1).code, sales.ids, sales.status["account"]["rows"]) == (0, [3, 4], 2)


@pytest.mark.slow
def test_the_merge_of_a_killed_run_that_still_waits_in_postgres_doubles_nothing(table):
    def start():
        return subprocess.Popen([BIN / "cartage", "run", "p", "--partition", "2026-01-01"], cwd=table.project.root)

    def wait_for_merges(count):
        until(lambda: database.sql("select count(*) from pg_locks where not granted") == [(count,)], "a merge")

    with postgres_server() as database, closing(psycopg2.connect(database.url)) as holder:
        table.project.connection("warehouse", "dlt", destination="postgres", credentials=database.url)
        table.deliver(1, 1, 2)
        assert table.run(1).code == 0
        holder.cursor().execute("lock table raw.t in exclusive mode")
        with start() as killed:
            wait_for_merges(1)
            killed.kill()
        table.deliver(1, 2, 3)
        with start() as again:
            wait_for_merges(2)
            holder.rollback()
        assert (again.returncode, database.sql("select id from raw.t order by id")) == (0, [(2,), (3,)])
        assert database.sql("select nspname from pg_namespace where nspname like 'raw%'") == [("raw",)]


def test_plan_reads_a_partition_from_its_start_as_a_run_does(workspace):
    feed = """
        import dlt

        @dlt.resource
        def rows(day, n=dlt.sources.incremental("n")):
            yield [{"n": 1}, {"n": 2}]
        """
    workspace.write("feed.py", feed)
    source = {"type": "dlt", "ref": "feed:rows", "with": {"day": "${partition:key}"}}
    workspace.pipeline(source=source, partitions=DAYS)
    day = "--partition", "2026-01-01"
    assert [workspace.run(*day).json["read"] for _ in range(2)] == [2, 2]
    assert len(workspace.cartage("plan", "p", "--json", *day).json["records"]) == 2


@pytest.mark.parametrize("kind", ["warehouse", "lake"])
def test_a_table_with_two_underscores_in_its_name_is_replaced_too(warehouse, kind):
    sales = Sales(warehouse, kind)
    sales.declare({"table_name": "sap__t"})
    for number in (1, 2):
        sales.deliver(1, number)
        assert sales.run(1).code == 0
    if kind == "lake":
        assert [json.loads(file.read_text())["id"] for file in sales.project.root.glob("lake/raw/sap__t/*/*")] == [2]
    else:
        assert warehouse.sql("select id from raw.sap__t") == [(2,)]
