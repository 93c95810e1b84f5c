import datetime as dt
import gzip
import json
import os
import tarfile
from decimal import Decimal

import dlt
import pytest

from cartage_core.engines.dlt import duckdb_file

SAME = {"map": "code_:same"}
NEW_FILES = {"connection": "files", "path": "*.csv", "incremental": True}


@pytest.fixture(autouse=True)
def _code(workspace):
    workspace.write("data/a.csv", "id,Full Name\n0010,NA\n2,\n")
    workspace.write(
        "code_.py",
        """
        import datetime as dt
        import os
        from decimal import Decimal

        import dlt
        from dlt.common.normalizers.naming import direct

        def same(record):
            return record

        def never(record):
            return False

        def fussy(record):
            return {**record, "n": 1 / int(record["id"])}

        def typed(record, nested=False):
            late = {"late": 5 if record["id"] == "3" else None}
            more = {"tags": {"a": [1]}} if nested else {}
            return {**record, "n": 1, "x": 0.5, "d": Decimal(1) / 3, "at": dt.datetime(2026, 1, 1), **late, **more}

        def mark(pipeline, table="t"):
            with pipeline.sql_client() as client:
                client.execute_sql(f"create table marks as select count(*), '{os.getenv('MY__KEY')}' from {table}")

        def boom(pipeline):
            raise RuntimeError("no grant")

        def lake(folder):
            return dlt.destinations.filesystem(folder)

        def by_hand(path):
            @dlt.destination(batch_size=10, loader_file_format="typed-jsonl")
            def sink(items, table):
                with open(path, "a") as file:
                    file.write(repr([item["id"] for item in items]))
            return sink

        class NamingConvention(direct.NamingConvention):
            def normalize_identifier(self, identifier):
                return super().normalize_identifier(identifier).upper().replace(" ", "_")
        """,
    )


@pytest.mark.parametrize("transforms", [[], [SAME]])
def test_text_stays_text_beside_dlts_own_columns(warehouse, transforms):
    warehouse.pipeline(transforms=transforms, dataset_name=None, table_name=None)
    result = warehouse.load()
    assert (result["read"], result["sent"], result["ok"]) == (2, 2, 2)
    assert list(warehouse.types("p.p")) == ["id", "full_name", "_source", "_dlt_load_id", "_dlt_id"]
    loaded = "select id, full_name, _source from p.p join p._dlt_loads on load_id = _dlt_load_id order by 1"
    assert warehouse.sql(loaded) == [("0010", "NA", "a.csv:2"), ("2", "", "a.csv:3")]
    assert warehouse.sql("select count(distinct _dlt_id) from p.p") == [(2,)]


@pytest.mark.parametrize(
    ("options", "ids"),
    [
        ({}, ["0010", "2", "2", "3"]),
        ({"write_disposition": "replace"}, ["2", "3"]),
        ({"write_disposition": "merge", "primary_key": "id"}, ["0010", "2", "3"]),
        ({"write_disposition": "merge", "merge_key": ["id"]}, ["0010", "2", "3"]),
        (
            {"write_disposition": {"disposition": "merge", "strategy": "upsert"}, "primary_key": "id"},
            ["0010", "2", "3"],
        ),
    ],
)
def test_dispositions(warehouse, workspace, options, ids):
    warehouse.pipeline(**options)
    warehouse.load()
    workspace.write("data/a.csv", "id,Full Name,extra\n2,b,x\n3,c,y\n")
    warehouse.load()
    assert warehouse.sql("select list(id order by id), count(extra) from raw.t") == [(ids, 2)]


def test_nothing_new_keeps_a_replaced_table_and_all_filtered_empties_it(warehouse):
    warehouse.pipeline(NEW_FILES, write_disposition="replace")
    assert any("only the new rows" in line for line in warehouse.load()["cautions"])
    assert warehouse.load()["read"] == 0
    assert warehouse.sql("select count(*) from raw.t") == [(2,)]
    warehouse.pipeline(transforms=[{"filter": "code_:never"}], write_disposition="replace")
    assert warehouse.load()["filtered"] == 2
    assert warehouse.sql("select count(*) from raw.t") == [(0,)]


def test_a_rerun_after_rejects_appends_no_row_twice(warehouse, workspace):
    workspace.write("data/a.csv", "id\n1\n0\n")
    warehouse.pipeline(NEW_FILES, [{"map": "code_:fussy"}])
    assert workspace.run().counts("ok", "rejected") == (1, 1)
    workspace.write("data/a.csv", "id\n1\n2\n")
    warehouse.load()
    assert warehouse.sql("select list(id order by id) from raw.t") == [(["1", "2"],)]


def test_hints_type_text_cells(warehouse, workspace):
    workspace.write("data/a.csv", "Price,at,n,ok\n1.23456,2026-01-01T10:00:00+02:00,7,true\n,2026-01-02,,\n")
    kinds = {"at": "timestamp", "n": "bigint", "ok": "bool"}
    price = {"Price": {"data_type": "decimal", "precision": 18, "scale": 4}}
    warehouse.pipeline(columns=price | {name: {"data_type": kind} for name, kind in kinds.items()})
    assert warehouse.load()["cautions"] == ["values of 'Price' were rounded to the 4 decimals of their column"]
    workspace.write("data/a.csv", "Price,at,n,ok\nn/a,,,\n")
    warehouse.load()
    assert warehouse.sql('select price, price__v_text, "at"::timestamp, n, ok from raw.t order by 3') == [
        (Decimal("1.2346"), None, dt.datetime(2026, 1, 1, 8), 7, True),
        (None, None, dt.datetime(2026, 1, 2), None, None),
        (None, "n/a", None, None, None),
    ]


@pytest.mark.parametrize("nested", [False, True])
def test_values_from_steps_get_dlts_types(warehouse, workspace, nested):
    workspace.write("data/b.csv", "id\n3\n")
    warehouse.pipeline(transforms=[{"map": "code_:typed", "with": {"nested": nested}}])
    warehouse.load()
    expected = {"n": "BIGINT", "x": "DOUBLE", "d": "DECIMAL(38,9)", "at": "TIMESTAMP WITH TIME ZONE", "late": "BIGINT"}
    assert warehouse.types().items() >= (expected | ({"tags": "JSON"} if nested else {})).items()
    assert warehouse.sql("select count(*), max(d), max(late) from raw.t") == [(3, Decimal("0.333333333"), 5)]


def test_names_in_other_scripts_are_spelt_in_latin_letters(warehouse, workspace):
    warehouse.pipeline(write_disposition="merge", primary_key="名称", columns={"Цена": {"data_type": "bigint"}})
    for price, flags in enumerate([(), (), ("--full-refresh",)]):
        workspace.write("data/a.csv", f"名称,单位,Цена,Größe,x\n泵,个,{price},3,4\n")
        warehouse.load(*flags)
        assert warehouse.sql("select ming_cheng, dan_wei, tsena, gr_e, x from raw.t") == [("泵", "个", price, "3", "4")]


@pytest.mark.parametrize("flags", [(), ("--full-refresh",)])
def test_a_table_keeps_the_column_that_dlt_named(warehouse, workspace, flags):
    warehouse.pipeline()
    for header, more in [("x", ()), ("Название", flags)]:  # dlt makes `x` of both
        workspace.write("data/a.csv", f"id,{header}\n1,насос\n")
        warehouse.load(*more)
    assert warehouse.sql("select x from raw.t") == [("насос",)] * 2


@pytest.mark.parametrize(
    "numbers",
    [["1" * 30], ["1" * 50, "7"], ["2.1", "9007199254740993"], ["0.123456789012345678"], ["1." + "1" * 50], ["1E+400"]],
)
def test_long_json_numbers_keep_every_digit(warehouse, workspace, numbers):
    workspace.write("data/a.jsonl", "".join(f'{{"n": {number}, "list": [{number}]}}\n' for number in numbers))
    workspace.write("data/b.jsonl", '{"n": 2.5}')
    warehouse.pipeline({"connection": "files", "path": "*.jsonl"})
    warehouse.load()
    rows = warehouse.sql("select n, list ->> 0 from raw.t order by _source")
    assert rows == [*((number, number) for number in numbers), ("2.5", None)]


def test_a_long_number_for_a_column_of_numbers_goes_to_its_variant(warehouse, workspace):
    warehouse.pipeline({"connection": "files", "path": "*.jsonl"})
    for x, n in [("0.5", "1"), ("9007199254740993", "1" * 30)]:
        workspace.write("data/a.jsonl", f'{{"x": {x}, "n": {n}}}')
        warehouse.load()
    rows = warehouse.sql("select x, x__v_text, n, n__v_text from raw.t order by x")
    assert rows == [(0.5, None, 1, None), (9007199254740992.0, "9007199254740993", None, "1" * 30)]


def test_fields_that_would_share_a_column_stop_the_run(warehouse, workspace):
    workspace.write("data/a.csv", "unit price,unit_price\n1,2\n")
    warehouse.pipeline()
    ran = workspace.run()
    assert ran.code == 3 and "would both become the column 'unit_price'" in ran.text


@pytest.mark.parametrize(("naming", "column"), [("direct", "Full Name"), ("code_", "FULL_NAME")])
def test_naming(warehouse, naming, column):
    warehouse.pipeline(naming=naming, write_disposition="merge", primary_key="id")
    warehouse.load()
    warehouse.load()
    assert warehouse.sql(f'select count("{column}") from raw.t') == [(2,)]
    assert column in warehouse.types()


def test_hooks_run_under_the_runs_config_and_the_process_is_restored(warehouse, workspace, monkeypatch):
    monkeypatch.delenv("RUNTIME__LOG_LEVEL", raising=False)
    settings = {"destination": "duckdb", "credentials": str(warehouse.path), "dlt_config": {"my.key": "connection"}}
    workspace.connection("warehouse", "dlt", **settings)
    warehouse.pipeline(dlt_config={"my.key": [1]}, after_load=[{"ref": "code_:mark", "with": {"table": "t"}}])
    before = dict(os.environ)
    warehouse.load()
    assert warehouse.sql("from raw.marks") == [(2, "[1]")]
    assert dict(os.environ) == before


def test_a_failed_hook_keeps_the_data_and_saves_no_state(warehouse, workspace):
    warehouse.pipeline(NEW_FILES, after_load="code_:boom")
    ran = workspace.run()
    assert (ran.code, *ran.counts("ok", "state_advanced")) == (3, 2, False)
    assert "after_load code_:boom failed: RuntimeError: no grant" in ran.text
    assert warehouse.sql("select count(*) from raw.t") == [(2,)]


def test_a_failed_load_counts_nothing_as_loaded(warehouse, workspace):
    warehouse.pipeline(dlt_config={"load.raise_on_failed_jobs": False, "load.raise_on_max_retries": 1})
    warehouse.load()
    warehouse.sql("drop table raw.t; create table raw.t (id date)")
    ran = workspace.run()
    assert (ran.code, *ran.counts("ok", "state_advanced")) == (3, 0, False)
    assert "dlt's load step failed" in ran.text


def test_on_error_fail_comes_out_as_itself_and_loads_nothing(warehouse, workspace):
    workspace.write("data/b.csv", "id\n0\n")
    warehouse.pipeline(transforms=[{"map": "code_:fussy", "on_error": "fail"}])
    ran = workspace.run()
    assert ran.code == 3 and "ZeroDivisionError" in ran.text and "dlt" not in ran.json["fatal"]
    assert not warehouse.path.exists()


def test_the_state_holds_no_record_and_no_path(warehouse, workspace):
    warehouse.pipeline(dlt_config={"load.delete_completed_jobs": False})
    warehouse.load()
    with tarfile.open(workspace.root / ".cartage/state/p/dev/dlt.tar.gz") as archive:
        files = {member.name: archive.extractfile(member).read() for member in archive if member.isfile()}
    assert set(files) == {"./p/state.json", "./p/schemas/p.schema.json"}
    assert not any(str(workspace.root).encode() in content for content in files.values())


def test_dlts_own_secrets_file_is_found_in_the_project(warehouse, workspace):
    workspace.write(".dlt/secrets.toml", '[destination.named]\ncredentials = "output/warehouse.duckdb"\n')
    workspace.connection("warehouse", "dlt", destination="duckdb", destination_name="named")
    warehouse.pipeline()
    warehouse.load()
    assert warehouse.sql("select count(*) from raw.t") == [(2,)]


def test_the_filesystem_destination_from_a_factory(warehouse, workspace):
    workspace.connection("warehouse", "dlt", destination="code_:lake", folder="lake")
    warehouse.pipeline()
    warehouse.load()
    (written,) = (workspace.root / "lake/raw/t").iterdir()
    rows = [json.loads(line) for line in gzip.decompress(written.read_bytes()).splitlines()]
    assert [(row["id"], row["full_name"]) for row in rows] == [("0010", "NA"), ("2", "")]
    warehouse.pipeline(loader_file_format="parquet", write_disposition="replace")
    warehouse.load()
    assert [path.suffix for path in (workspace.root / "lake/raw/t").iterdir()] == [".parquet"]


def test_a_custom_destination_gets_dicts(warehouse, workspace):
    workspace.connection("warehouse", "dlt", destination="code_:by_hand", path=str(workspace.root / "got"))
    warehouse.pipeline()
    warehouse.load()
    assert workspace.read("got") == "['0010', '2']"


def test_a_dry_run_creates_nothing(warehouse, workspace):
    warehouse.pipeline()
    assert warehouse.load("--dry-run")["read"] == 2
    assert "will create" in workspace.cartage("connections", "test", "warehouse").text
    assert not warehouse.path.parent.exists()


def test_a_project_folder_with_an_awkward_name(warehouse, workspace):
    warehouse.pipeline(NEW_FILES)
    workspace.root = workspace.root.rename(workspace.root.with_name("O'Brien [2026] ü"))
    warehouse.path = workspace.root / "output/warehouse.duckdb"
    warehouse.load()
    assert warehouse.sql("select count(*) from raw.t") == [(2,)]
    assert workspace.cartage("state", "show", "p").json["dlt_archive"]


def test_scd2_keeps_an_unchanged_row(warehouse, workspace):
    warehouse.pipeline(write_disposition={"disposition": "merge", "strategy": "scd2"})
    warehouse.load()
    workspace.write("data/a.csv", "id,Full Name\n0010,NA\n2,b\n")
    warehouse.load()
    assert warehouse.sql("select count(*), count(_dlt_valid_to) from raw.t") == [(3, 1)]


@pytest.mark.parametrize(
    ("options", "code", "rows"),
    [({"write_disposition": "replace"}, 0, 2), ({"write_disposition": "merge", "merge_key": "order"}, 2, 1)],
)
def test_a_retry_removes_no_row(warehouse, workspace, options, code, rows):
    workspace.write("data/a.csv", "order,id\nA,1\nA,0\n")
    warehouse.pipeline(transforms=[{"map": "code_:fussy"}], **options)
    assert workspace.run().counts("ok", "rejected") == (1, 1)
    warehouse.pipeline(transforms=[SAME], **options)
    assert workspace.cartage("retry", "p").code == code
    assert warehouse.sql("select count(*) from raw.t") == [(rows,)]


@pytest.mark.parametrize(
    ("own", "disposition", "limit"),
    [({}, "append", "400.0 MiB"), ({"memory_limit": "1GiB"}, "replace", "1.0 GiB"), ({}, "merge", None)],
)
def test_duckdbs_memory_is_bounded_in_a_large_insert(warehouse, workspace, monkeypatch, own, disposition, limit):
    def current():
        return warehouse.sql("select current_setting('memory_limit')")[0][0]

    def load(pipeline, real=dlt.Pipeline.load):
        info = real(pipeline)
        seen.append(current())
        return info

    seen = []
    monkeypatch.setattr(dlt.Pipeline, "load", load)
    monkeypatch.setattr(duckdb_file, "LARGE_LOAD", 2)
    monkeypatch.setattr(os, "cpu_count", lambda: 1)
    credentials = {"database": "output/warehouse.duckdb", "global_config": own}
    workspace.connection("warehouse", "dlt", destination="duckdb", credentials=credentials)
    warehouse.pipeline(write_disposition=disposition, primary_key="id")
    warehouse.load()
    assert seen == [limit or current()] and current() != limit


def test_a_dataset_that_is_named_like_its_file_is_explained(warehouse):
    warehouse.workspace.write("data/a.csv", "id\n1\n")
    warehouse.pipeline(dataset_name="warehouse")
    ran = warehouse.workspace.run()
    assert ran.code == 3 and "named like its DuckDB file" in ran.err and "retry" not in ran.err


@pytest.mark.parametrize(
    ("key", "rows"), [({}, 2), ({"primary_key": "id"}, 1), ({"columns": {"id": {"primary_key": True}}}, 1)]
)
def test_a_merge_warns_where_it_appends(warehouse, key, rows):
    warehouse.workspace.write("data/a.csv", "id\n1\n")
    warehouse.pipeline(write_disposition="merge", **key)
    warehouse.load()
    cautions = warehouse.load()["cautions"]
    assert warehouse.sql("select count(*) from raw.t") == [(rows,)]
    assert any("its rows are appended" in one for one in cautions) == (rows == 2)


@pytest.mark.parametrize("disposition", ["replace", "merge"])
def test_a_column_that_the_state_has_forgotten_rounds_nothing(workspace, warehouse, disposition):
    workspace.write("data/a.jsonl", '{"id": 1, "n": 1, "x": 0.5}\n')
    warehouse.pipeline({"connection": "files", "path": "*.jsonl"}, write_disposition=disposition, primary_key="id")
    warehouse.load()
    workspace.write("data/a.jsonl", '{"id": 1, "n": 3, "x": 2}\n')
    warehouse.load("--full-refresh")
    workspace.write("data/a.jsonl", '{"id": 1, "n": 1.5, "x": 2}\n')
    ran = workspace.run("--full-refresh")
    assert (ran.code, "'t.n' was made as bigint" in ran.err) == (3, True), ran.text
    assert warehouse.sql("select n, x from raw.t") == [(3, 2.0)]


@pytest.mark.parametrize(
    ("before", "after", "value"),
    [
        ({"data_type": "decimal", "precision": 9, "scale": 2}, {"precision": 9, "scale": 4}, "1.2555"),
        ({"data_type": "bigint"}, {"data_type": "text"}, "0010"),
        ({"data_type": "bool"}, {"data_type": "bigint"}, "5"),
    ],
)
def test_a_new_hint_for_an_old_column_changes_no_value(workspace, warehouse, before, after, value):
    workspace.write("data/a.csv", "n\n1\n")
    warehouse.pipeline(write_disposition="replace", columns={"n": before})
    warehouse.load()
    workspace.write("data/a.csv", f"n\n{value}\n")
    warehouse.pipeline(write_disposition="replace", columns={"n": before | after})
    ran = workspace.run()
    assert (ran.code, "'t.n' was made as" in ran.err) == (3, True), ran.text
    assert warehouse.sql("select n from raw.t") == [(1,)]
    warehouse.sql("drop table raw.t")
    warehouse.load("--full-refresh")
    assert warehouse.sql("select n::text from raw.t") == [(value,)]


@pytest.mark.parametrize("flags", [[], ["--full-refresh"]])
@pytest.mark.parametrize("connection", ["warehouse", "lake"])
def test_a_replaced_table_is_emptied_once_no_row_passes(workspace, warehouse, connection, flags):
    def rows():
        if connection == "lake":
            return sum(len(gzip.decompress(file.read_bytes()).splitlines()) for file in workspace.root.glob(files))
        return len(warehouse.sql("select * from raw.t"))

    files = "lake/raw/t/*"
    workspace.connection("lake", "dlt", destination="filesystem", bucket_url="lake")
    warehouse.pipeline(transforms=[{"where": "id = '2'"}], connection=connection, write_disposition="replace")
    warehouse.load()
    assert rows() == 1
    workspace.write("data/a.csv", "id\n3\n")
    warehouse.load(*flags)
    assert rows() == 0


def test_a_file_that_changes_before_its_rows_are_recorded_loads_nothing(workspace, warehouse, monkeypatch):
    normalize = dlt.Pipeline.normalize

    def edited_meanwhile(pipeline):
        workspace.write("data/a.csv", "id\n77\n0\n")
        return normalize(pipeline)

    workspace.write("data/a.csv", "id\n1\n0\n")
    warehouse.pipeline(transforms=[{"map": "code_:fussy"}])
    with monkeypatch.context() as patched:
        patched.setattr(dlt.Pipeline, "normalize", edited_meanwhile)
        ran = workspace.run()
    assert (ran.code, "a.csv changed" in ran.err) == (3, True), ran.text
    assert workspace.run().code == 1
    assert warehouse.sql("select id from raw.t") == [("77",)]
