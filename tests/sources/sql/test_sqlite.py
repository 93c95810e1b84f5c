"""The sql source against SQLite, whose columns hold anything, and what needs no database at all."""

import sys
from decimal import Decimal

import pytest

from cartage_core.dlt_support.bounds import like
from cartage_dagster import CartageConnection, build_definitions
from tests.support.assets import materialize, specs
from tests.support.warehouse import sqlite

TABLE = {"connection": "erp", "table": "t"}


@pytest.fixture
def erp(workspace, warehouse):
    workspace.settings()  # no default engine
    workspace.connection("erp", "sql", url="sqlite:///erp.db")
    return lambda script: sqlite(workspace.root / "erp.db", script)


def test_numbers_are_exact_and_text_stays_text(erp, warehouse):
    erp("""create table t (id integer, big numeric, price decimal(9,2), code text, anything);
        insert into t values (9007199254740993, 9007199254740993, 0.1, '0010', 'x'), (2, null, null, '', null)""")
    warehouse.pipeline(TABLE)
    warehouse.load()
    assert warehouse.sql("select id, big, price, code, anything from raw.t order by 1") == [
        (2, None, None, "", None),
        (9007199254740993, 9007199254740993, Decimal("0.1"), "0010", "x"),
    ]


@pytest.mark.parametrize(("kind", "value"), [("integer", "1.5"), ("integer", "'x'"), ("decimal(9,2)", "1.005")])
def test_a_value_that_its_column_would_change_stops_the_run(erp, workspace, kind, value):
    erp(f"create table t (n {kind}); insert into t values (1), ({value})")
    workspace.pipeline(source=TABLE)
    ran = workspace.run()
    assert (ran.code, "the column 'n' has a value" in ran.err) == (3, True), ran.text


@pytest.mark.parametrize("later", ["0.5", "'0010'"])
def test_a_querys_column_keeps_its_type_from_one_chunk_to_the_next(erp, workspace, later):
    erp("create table t (n)")
    count = "with recursive c (n) as (select 1 union all select n + 1 from c where n < 50001)"
    workspace.pipeline(source={"connection": "erp", "query": f"{count} select iif(n > 50000, {later}, n) as n from c"})
    assert "the column 'n' has a value that the type int64" in workspace.run().err


@pytest.mark.parametrize("kind", ["timestamp", "text"])
@pytest.mark.parametrize("spelling", ["{} 00:00:00", "{}T00:00:00"])
def test_a_row_on_the_edge_is_in_exactly_one_range(erp, workspace, kind, spelling):
    days = [f"2026-01-0{day}" for day in (1, 2, 3)]
    erp(f"create table t (n int, at {kind});")
    erp("".join(f"insert into t values ({n}, '{spelling.format(day)}');" for n, day in enumerate(days)))
    for n in (0, 1):
        workspace.pipeline(
            source=TABLE | {"incremental": {"cursor": "at", "initial": days[n], "end_value": days[n + 1]}}
        )
        assert workspace.run().code == 0
        assert [row["n"] for row in workspace.jsonl("output/p.jsonl")] == [n]


@pytest.mark.parametrize(
    ("sample", "bound", "expected"),
    [
        ("20250101", "2026-01-02T05:00:00", "20260103"),
        ("20250101120000", "2026-01-02", "20260102000000"),
        ("2025-01-01", "2026-01-02T00:00:00+01:00", "2026-01-02"),
        ("2025-01-01T10:00:00Z", "2026-01-02T00:00:00+01:00", "2026-01-01T23:00:00"),
        ("0001", 100, "100"),
        (0, "100", 100),
    ],
)
def test_a_bound_is_spelt_as_the_column(sample, bound, expected):
    assert like(sample, bound) == expected


def test_an_empty_table_is_made_and_one_that_became_empty_is_emptied(erp, warehouse):
    erp("create table t (n int)")
    warehouse.pipeline(TABLE, write_disposition="replace")
    for change, rows in (("", []), ("insert into t values (1)", [(1,)]), ("delete from t", [])):
        erp(change)
        warehouse.load()
        assert warehouse.sql("select n from raw.t") == rows


def test_steps_can_be_added_to_a_pipeline_that_has_loaded_and_taken_away(erp, warehouse):
    erp("create table t (n int); insert into t values (1)")
    for steps in ([], [{"where": "n > 0"}], []):
        warehouse.pipeline(TABLE, steps)
        warehouse.load()
    assert warehouse.sql("select count(distinct _dlt_id), count(distinct _dlt_load_id) from raw.t") == [(3, 3)]


@pytest.mark.parametrize(("before", "steps"), [("decimal(9,2)", []), ("integer", [{"where": "n > 0"}])])
def test_a_column_that_gains_decimals_is_not_rounded_to_the_old_ones(erp, warehouse, workspace, before, steps):
    erp(f"create table t (n {before}); insert into t values (1)")
    warehouse.pipeline(TABLE, steps, write_disposition="replace")
    warehouse.load()
    erp("drop table t; create table t (n decimal(9,4)); insert into t values (1.0005)")
    for _ in range(2):
        assert "'t.n' was made as" in workspace.run().err
    warehouse.sql("drop table raw.t")
    warehouse.load("--full-refresh")
    assert warehouse.sql("select n from raw.t") == [(Decimal("1.0005"),)]


def test_a_lookup_is_read_in_the_middle_of_a_load(erp, warehouse):
    erp("create table t (n int); insert into t values (1); create table u (a, b); insert into u values (1, 'one')")
    lookup = {"field": "n", "target": "word", "source": TABLE | {"table": "u"}, "from": "a", "to": "b"}
    warehouse.pipeline(TABLE | {"incremental": {"cursor": "n"}}, [{"lookup": lookup}])
    assert [warehouse.load()["ok"] for _ in range(2)] == [1, 0]
    assert warehouse.sql("select n, word from raw.t") == [(1, "one")]


def test_a_missing_file_is_not_made(erp, workspace):
    workspace.pipeline(source=TABLE)
    for ran in (workspace.run(), workspace.cartage("connections", "test", "erp")):
        assert (ran.code, "there is no database file" in ran.err) == (3, True)
    assert not (workspace.root / "erp.db").exists()
    workspace.write("erp.db", "This is some other kind of file.")
    assert "not a database" in workspace.cartage("connections", "test", "erp").err


@pytest.mark.parametrize(
    ("url", "said"),
    [
        ("postgresql://u:hush-1@127.0.0.1/d", "pip install psycopg2-binary"),
        ("mysql://u:hush-1@127.0.0.1/d", "pip install pymysql"),
        ("hana://u:hush-1@127.0.0.1", "pip install sqlalchemy-hana"),
        ("postgresql://u:a@hush-1@127.0.0.1/d", "this is not a database's URL"),
        ("u:hush-1@127.0.0.1", "this is not a database's URL"),
    ],
)
def test_validate_names_the_missing_driver_and_shows_no_password(workspace, monkeypatch, url, said):
    for module in ("psycopg2", "pymysql"):
        monkeypatch.setitem(sys.modules, module, None)
    workspace.connection("erp", "sql", url=url)
    workspace.pipeline(source=TABLE)
    ran = workspace.cartage("validate")
    assert (ran.code, said in ran.text, "connections.yaml:" in ran.text, "hush" in ran.text) == (2, True, True, False)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({}, "either 'table' or 'query'"),
        ({"query": "select ':a'", "params": {"a": 1}}, "no query has ':a'"),
        ({"table": "t", "incremental": True}, "names a cursor"),
        ({"table": "t", "incremental": {"cursor": "n", "end_value": 1}}, "'end_value' needs 'initial'"),
    ],
)
def test_options(erp, workspace, options, said):
    workspace.pipeline(source={"connection": "erp", **options})
    assert said in workspace.cartage("validate").text


def test_dlt_is_chosen_over_the_default_but_not_over_a_named_engine(erp, warehouse, workspace):
    erp("create table t (n int)")
    workspace.settings(defaults={"engine": "python"})
    workspace.pipeline(source=TABLE)
    assert workspace.cartage("plan", "p", "--json").json["engine"] == "python"
    warehouse.pipeline(TABLE)
    assert workspace.cartage("plan", "p", "--json").json["engine"] == "dlt"
    assert "needs the dlt engine" in workspace.run("--engine", "python").err


def test_in_dagster_it_has_kinds_and_a_resource(erp, warehouse, workspace):
    sqlite(workspace.root / "other.db", "create table t (n int); insert into t values (5)")
    warehouse.pipeline(TABLE)
    other = CartageConnection(settings={"url": "sqlite:///other.db"})
    defs = build_definitions(workspace.root, resources={"erp": other})
    spec = specs(defs)["erp/p_source"]
    assert (spec.kinds, spec.description) == ({"sql", "sqlite"}, "`t` from `erp`.")
    assert materialize(defs).failures == {}
    assert warehouse.sql("select n from raw.t") == [(5,)]


@pytest.mark.parametrize("comment", ["-- the plant's own\n", "/* the plant's own */", '-- pipes of 5"\n'])
def test_a_quote_in_a_comment_does_not_let_a_reference_out_of_its_text(erp, workspace, monkeypatch, comment):
    monkeypatch.setenv("NAME", "x' or 'a' = 'a")
    erp("create table t (n, name); insert into t values (1, 'x'' or ''a'' = ''a'), (2, 'other')")
    query = f"select n {comment} from t where name = '${{env:NAME}}' and \"n\" > 0"
    workspace.pipeline(source={"connection": "erp", "query": query})
    assert (workspace.run().code, workspace.jsonl("output/p.jsonl")) == (0, [{"n": 1}])


def test_a_backslash_is_refused_in_a_quoted_reference_and_bound_as_a_param(erp, workspace, monkeypatch):
    monkeypatch.setenv("NAME", r"DOMAIN\nick")
    erp(r"create table t (n, name); insert into t values (1, 'DOMAIN\nick'), (2, 'other')")
    workspace.pipeline(source={"connection": "erp", "query": "select n from t where name = '${env:NAME}'"})
    refused = workspace.run()
    assert (refused.code, "${env:NAME} has a backslash" in refused.text, "nick" in refused.text) == (2, True, False)
    bound = {"query": "select n from t where name = :name", "params": {"name": "${env:NAME}"}}
    workspace.pipeline(source={"connection": "erp"} | bound)
    assert (workspace.run().code, workspace.jsonl("output/p.jsonl")) == (0, [{"n": 1}])


@pytest.mark.parametrize("value", ["'N'", "2"])
def test_a_boolean_column_does_not_make_true_of_anything(erp, workspace, value):
    erp("create table t (b boolean); insert into t values (1), (0), (null)")
    workspace.pipeline(source=TABLE)
    assert workspace.run().code == 0
    assert [row["b"] for row in workspace.jsonl("output/p.jsonl")] == [True, False, None]
    erp(f"delete from t; insert into t values ({value})")
    ran = workspace.run()
    assert (ran.code, "the column 'b' has a value" in ran.err) == (3, True), ran.text


@pytest.mark.parametrize(("key", "warns"), [("", True), ("primary key", False)])
def test_a_merge_without_a_key_warns_also_without_steps(erp, workspace, warehouse, key, warns):
    erp(f"create table t (n integer {key}); insert into t values (1)")
    warehouse.pipeline(TABLE, write_disposition="merge")
    ran = workspace.cartage("run", "p")
    assert (ran.code, "so its rows are appended" in " ".join(ran.text.split())) == (0, warns), ran.text
