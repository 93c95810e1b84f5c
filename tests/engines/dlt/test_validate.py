import pytest

CODE = """
    import dlt

    @dlt.resource
    def items(table, token=dlt.secrets.value):
        raise AssertionError("validate must not read")
        yield

    @dlt.source
    def erp(table):
        raise AssertionError("validate must not call the source")

    ready = dlt.resource([{"a": 1}], name="ready")

    def lake(folder):
        raise AssertionError("validate must not call the factory")

    def grant(pipeline, role):
        pass
"""


def problems(workspace):
    workspace.write("mine.py", CODE)
    (report,) = workspace.cartage("validate", "--json").json
    return "\n".join(str(check["detail"]) for check in report["checks"] if not check["ok"])


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({"ref": "mine:items", "with": {"table": "t"}}, None),
        ({"ref": "mine:erp", "with": {"table": "t"}}, None),
        ({"ref": "mine:ready"}, None),
        ({"ref": "mine:itens"}, "Did you mean 'items'"),
        ({"ref": "yours:items"}, "cannot import 'yours:items'"),
        ({"ref": "mine:items"}, "missing a required argument: 'table'"),
        ({"ref": "mine:erp", "with": {"table": "t", "tabel": 1}}, "unexpected keyword argument 'tabel'"),
        ({"ref": "mine:ready", "with": {"a": 1}}, "'with' does not fit"),
        ({"ref": "mine:ready", "incremental": {"cursor": "a", "inital": 1}}, "Did you mean 'initial'"),
        ({"ref": "mine:ready", "incremental": {"cursor": "a", "row_order": "ascc"}}, "Did you mean 'asc'"),
        ({"ref": "mine:ready", "incremental": True}, "names a cursor"),
        ({"ref": "mine:ready", "wiht": {}}, "Did you mean 'with'"),
    ],
)
def test_sources(workspace, keys, problem):
    workspace.pipeline(source={"type": "dlt", **keys}, engine="dlt")
    found = problems(workspace)
    assert (problem in found and "pipelines/p.yaml:" in found) if problem else not found


def test_a_cursor_needs_the_dlt_engine(workspace):
    workspace.pipeline(source={"type": "dlt", "ref": "mine:ready", "incremental": {"cursor": "a"}}, engine="python")
    assert "pipelines/p.yaml:5: a dlt cursor needs the dlt engine" in problems(workspace)


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ({"destination": "postgres", "credentials": "postgresql://u:p@127.0.0.1:1/d", "create_indexes": False}, None),
        ({"destination": "snowflake", "destination_name": "mine", "naming": "sql_ci_v1"}, None),
        ({"destination": "mine:lake", "folder": "x"}, None),
        ({"destination": "duckbd"}, "Did you mean 'duckdb'"),
        ({"destination": "duckdb", "credentails": "x"}, "Did you mean 'credentials'"),
        ({"destination": "mine:lak"}, "Did you mean 'lake'"),
        ({"destination": "mine:lake"}, "missing a required argument: 'folder'"),
        ({"destination": "duckdb", "naming": "mine"}, "cannot load the naming convention 'mine'"),
    ],
)
def test_connections(warehouse, workspace, settings, problem):
    workspace.connection("warehouse", "dlt", **settings)
    warehouse.pipeline()
    found = problems(workspace)
    assert (problem in found and "connections.yaml:" in found) if problem else not found


def test_every_mistake_of_a_destination_is_reported(warehouse, workspace):
    warehouse.pipeline(
        naming="snakecase",
        columns={"a": {"data_typ": "text"}},
        loader_file_format="parqet",
        write_disposition={"disposition": "merge", "strategy": "upsrt"},
        after_load=["mine:grnt", {"ref": "mine:grant"}],
    )
    found = problems(workspace)
    for text in ("'snakecase'", "'data_type'?", "'parquet'?", "'upsert'?", "'grant'?", "argument: 'role'"):
        assert text in found
    warehouse.pipeline(write_disposition="marge", primary_kye="id", columns={"a": {"data_type": "decimel"}})
    found = problems(workspace)
    for text in ("'write_disposition' cannot be 'marge'", "'primary_key'?", "'decimal'?"):
        assert text in found
    assert not warehouse.path.parent.exists()
