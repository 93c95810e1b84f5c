"""The sql source against a real PostgreSQL."""

import datetime as dt
from decimal import Decimal

import pytest

from tests.support.needs import free_port
from tests.support.posting import committed, once
from tests.support.sap import ORDERS

pytestmark = pytest.mark.slow

KINDS = """
create type mood as enum ('ok');
create domain amount as numeric(12,3);
create table kinds (
    id bigint primary key, price numeric(38,10), free numeric, day date, at timestamp, zoned timestamptz, note text,
    ratio float8, flag bool, guid uuid, doc jsonb, span interval, raw bytea, clock time, mood mood, amount amount
);
insert into kinds values (
    9223372036854775807, 1234567890123456789012345678.0123456789, 0.000000001, '9999-12-31',
    '2026-03-29 02:30:00.000001', '2026-01-01 00:30+01', '', 0.1, false, '00000000-0000-0000-0000-00000000000a',
    '{"n": 0.12345678901234567890123}', '1 mon 2 days', '\\x00ff', '23:59:59.5', 'ok', 1.125
);
insert into kinds (id) values (-1);
"""
EXPECTED = {
    "id": 2**63 - 1,
    "price": Decimal("1234567890123456789012345678.0123456789"),
    "free": Decimal("0.000000001"),
    "day": dt.date(9999, 12, 31),
    "at": dt.datetime(2026, 3, 29, 2, 30, 0, 1),
    "zoned": dt.datetime(2025, 12, 31, 23, 30, tzinfo=dt.UTC),
    "note": "",
    "ratio": 0.1,
    "flag": False,
    "guid": "00000000-0000-0000-0000-00000000000a",
    "doc": '{"n": 0.12345678901234567890123}',
    "span": "1 mon 2 days",
    "raw": b"\x00\xff",
    "clock": dt.time(23, 59, 59, 500000),
    "mood": "ok",
    "amount": Decimal("1.125"),
}
NAMES = ", ".join(f'"{name}"' for name in EXPECTED)


@pytest.fixture(scope="module")
def kinds(postgres):
    postgres.sql(KINDS)
    return "kinds"


@pytest.fixture(autouse=True)
def erp(workspace, warehouse, postgres):
    workspace.settings()  # no default engine
    workspace.connection("erp", "sql", url=postgres.url)


def source(**options):
    return {"connection": "erp", **options}


def read(workspace, *flags, **options):
    workspace.pipeline(source=source(**options))
    ran = workspace.run(*flags)
    assert ran.code == 0, ran.text
    return workspace.jsonl("output/p.jsonl") if ran.json["read"] else []


@pytest.mark.parametrize("options", [{"table": "kinds"}, {"query": "select * from kinds -- all\n;"}], ids=str)
def test_every_value_arrives_as_it_is(warehouse, kinds, options):
    warehouse.pipeline(source(**options))
    assert warehouse.load()["ok"] == 2
    empty, full = warehouse.sql(f"select {NAMES} from raw.t order by id")
    assert (dict(zip(EXPECTED, full, strict=True)), set(empty)) == (EXPECTED, {-1, None})
    assert {"price": "DECIMAL(38,10)", "doc": "JSON", "_dlt_load_id": "VARCHAR"}.items() <= warehouse.types().items()


def test_values_also_survive_steps(warehouse, kinds):
    warehouse.pipeline(source(table=kinds), [{"rename": {"note": "remark"}}])
    warehouse.load()
    [full] = warehouse.sql(f"select {NAMES.replace('note', 'remark')} from raw.t where id > 0")
    assert dict(zip(EXPECTED, full, strict=True)) == EXPECTED


def test_into_postgres_empty_text_stays_apart_from_null(warehouse, workspace, postgres, kinds):
    workspace.connection("warehouse", "dlt", destination="postgres", credentials=postgres.url)
    warehouse.pipeline(source(table=kinds), dataset_name="copied")
    warehouse.load()
    names = NAMES.replace('"guid"', "guid::text").replace('"span"', "span::text").replace('"mood"', "mood::text")
    assert postgres.sql(
        f"select count(*) from (select {names} from kinds intersect select {names} from copied.t) x"
    ) == [(2,)]


def test_a_number_with_too_many_decimals_stops_the_run_until_it_is_cast(warehouse, workspace):
    warehouse.pipeline(source(query="select 1 / 3.0 as third"))
    ran = workspace.run()
    assert (ran.code, "p.yaml:4: the column 'third' has a value" in ran.err, "numeric(38,20)" in ran.err) == (3, 1, 1)
    warehouse.pipeline(source(query="select (1 / 3.0)::numeric(38,20) as third"))
    warehouse.load()
    assert warehouse.sql("select third from raw.t") == [(Decimal("0." + "3" * 20),)]


def test_names_are_quoted(workspace, postgres):
    table = '"Odd Schema"."/BIC/A ""x""; --"'
    postgres.sql(f'create schema "Odd Schema"; create table {table} ("order" int, "Changed.At %" int)')
    postgres.sql(f"insert into {table} values (1, 1), (2, 2)")
    options = {
        "schema": "Odd Schema",
        "table": '/BIC/A "x"; --',
        "incremental": {"cursor": "Changed.At %", "initial": 2},
    }
    assert read(workspace, **options) == [{"order": 2, "Changed.At %": 2}]
    assert read(workspace, **options) == []


def test_values_are_bound_and_a_reference_in_quotes_stays_text(workspace):
    name = "O'Brien :x 100% ' or '1'='1"
    workspace.settings(vars={"dev": {"name": name}})
    query = "select :name::text as bound, '${var:name}' as quoted, ' :name 5%' as literal, :n + 1 as sum"
    rows = read(workspace, query=query, params={"name": "${var:name}", "n": 2})
    assert rows == [{"bound": name, "quoted": name, "literal": " :name 5%", "sum": 3}]


def test_a_cursor_merges_changes_by_the_tables_own_key(warehouse, workspace, postgres):
    postgres.sql("create table changing (id int primary key, v text, at timestamptz)")
    postgres.sql("insert into changing values (1, 'old', '2020-01-01'), (2, 'a', '2026-01-01'), (3, 'b', '2026-01-02')")
    cursor = {"cursor": "at", "initial": "2024-01-01"}
    warehouse.pipeline(source(table="changing", incremental=cursor), write_disposition="merge")
    assert workspace.cartage("plan", "p", "--json").json["engine"] == "dlt"
    assert [warehouse.load()["read"] for _ in range(2)] == [2, 0]
    postgres.sql("update changing set v = 'c', at = '2026-01-03' where id = 2")
    postgres.sql("insert into changing values (4, 'same time', '2026-01-02')")
    assert warehouse.load()["read"] == 2
    assert warehouse.sql("select id, v from raw.t order by 1") == [(2, "c"), (3, "b"), (4, "same time")]
    postgres.sql("insert into changing values (5, 'no time', null)")
    ran = workspace.run()
    assert (ran.code, "on_cursor_value_missing" in ran.err) == (3, True), ran.text


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("timestamptz", ["2026-01-01 23:59:59.999999+01", "2026-01-02 00:00+01", "2026-01-03 00:00+01"]),
        ("timestamp", ["2026-01-01 23:59:59.999999", "2026-01-02", "2026-01-03"]),
        ("date", ["2026-01-01", "2026-01-02", "2026-01-03"]),
        ("text", ["20260101", "20260102", "20260103"]),
    ],
)
def test_a_range_is_half_open_and_keeps_no_cursor(workspace, kind, values):
    rows = ", ".join(f"({n}, '{value}'::{kind})" for n, value in enumerate(values))
    cursor = {"cursor": "at", "initial": "2026-01-02T00:00:00+01:00", "end_value": "2026-01-03T00:00:00+01:00"}
    for _ in range(2):
        found = read(workspace, query=f"select * from (values {rows}) as t (n, at)", incremental=cursor)
        assert [row["n"] for row in found] == [1]
    assert "2026-01-0" not in workspace.cartage("state", "show", "p").out


def test_the_database_does_the_filtering(workspace):
    query = "select n, 1 / (n - 1) as fails_for_one from generate_series(1, 4) n"
    assert [row["n"] for row in read(workspace, query=query, incremental={"cursor": "n", "initial": "3"})] == [3, 4]


def test_a_parent_a_child_and_a_lookup_into_sap(workspace, postgres, mock):
    postgres.sql("""
        create table heads ("order" int, old text); insert into heads values (1, 'a'), (2, 'a');
        create table lines ("order" bigint, material text, quantity numeric);
        insert into lines values (1, 'PUMP', 1.5), (1, 'BOLT', 2), (2, 'PUMP', 3);
        create table customers (old text, new int); insert into customers values ('a', 7)
    """)
    workspace.connection("sap", "sap", transport="mock", client="100", url=mock.url)
    lookup = {"field": "old", "target": "customer", "source": source(table="customers"), "from": "old", "to": "new"}
    mapping = {key.replace("material", "lines.material"): target for key, target in ORDERS["mapping"].items()}
    mapping["lines.quantity"] = mapping["lines.material"].replace("MATERIAL", "TARGET_QTY")
    destination = {key: value for key, value in ORDERS.items() if key != "group_by"} | {"mapping": mapping}
    workspace.pipeline(
        source=source(table="heads", children={"lines": {"table": "lines", "on": "order"}}),
        transforms=[{"lookup": lookup}],
        destination={"connection": "sap", **destination},
    )
    runs = [workspace.run() for _ in range(2)]
    assert [ran.code for ran in runs] == [0, 0], runs[0].text
    assert committed(mock) == once(1, 2)
    items = mock.committed()[0]["params"]["ORDER_ITEMS_IN"]
    assert [(item["MATERIAL"], Decimal(item["TARGET_QTY"])) for item in items] == [
        ("PUMP", Decimal("1.5")),
        ("BOLT", 2),
    ]


def test_connections_test_and_a_server_that_is_down(workspace, postgres):
    assert "erp: ok, postgresql 1" in workspace.cartage("connections", "test", "erp").text
    url = postgres.url.replace(str(postgres.port), str(free_port()))
    workspace.connection("erp", "sql", url=f"{url}?password=pg-pass-0815")
    workspace.pipeline(source=source(table="t"))
    for ran in (workspace.cartage("--debug", "run", "p"), workspace.cartage("connections", "test", "erp")):
        assert (ran.code, "refused" in ran.text, "pg-pass" in ran.text) == (3, True, False), ran.text
    assert "pg-pass" not in workspace.cartage("connections", "list").text.replace("\n", "")


@pytest.mark.parametrize(
    ("options", "code", "said"),
    [
        ({"table": "KINDS"}, 2, "p.yaml:4: the database has no table 'KINDS'\nDid you mean 'kinds'?"),
        ({"query": "select nothing from kinds"}, 3, 'p.yaml:4: the database answered: column "nothing" does not'),
        ({"query": "delete from kinds returning id"}, 3, "syntax error"),
        ({"query": "select 1 / (id - id) from kinds"}, 3, "p.yaml:4: the database answered: division by zero"),
        ({"query": "select id, id from kinds"}, 2, "two columns called 'id'"),
        ({"table": "kinds", "incremental": {"cursor": "dai"}}, 2, "Did you mean 'day'?"),
        ({"table": "kinds", "incremental": {"cursor": "day", "initial": "1.2.26"}}, 2, "cannot be compared"),
    ],
)
def test_mistakes(workspace, kinds, options, code, said):
    workspace.pipeline(source=source(**options))
    ran = workspace.run()
    assert (ran.code, said in ran.err) == (code, True), ran.text
