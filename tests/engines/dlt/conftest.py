import duckdb
import pytest

from tests.support.postgres import postgres_server


class Warehouse:
    """The workspace's DuckDB file, and pipelines into its table `raw.t`."""

    def __init__(self, workspace):
        self.workspace = workspace
        self.path = workspace.root / "output" / "warehouse.duckdb"
        workspace.settings(defaults={"engine": "dlt"})
        workspace.connection("warehouse", "dlt", destination="duckdb", credentials="output/warehouse.duckdb")

    def pipeline(self, source=None, transforms=(), **options):
        destination = {"connection": "warehouse", "dataset_name": "raw", "table_name": "t", **options}
        destination = {key: value for key, value in destination.items() if value is not None}
        more = {"source": source} if source else {}
        self.workspace.pipeline(destination=destination, transforms=list(transforms), **more)

    def load(self, *flags):
        ran = self.workspace.run(*flags)
        assert ran.code == 0, ran.text
        return ran.json

    def sql(self, query):
        with duckdb.connect(self.path) as connection:
            connection.execute("set timezone = 'UTC'")
            return connection.execute(query).fetchall()

    def types(self, table="raw.t"):
        return {name: kind for name, kind, *_ in self.sql(f"describe {table}")}


@pytest.fixture
def warehouse(workspace):
    return Warehouse(workspace)


@pytest.fixture(scope="session")
def postgres():
    with postgres_server() as server:
        yield server
