"""Databases in files: a DuckDB warehouse to load, and SQLite to read."""

import sqlite3
from contextlib import closing


def sqlite(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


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
        import duckdb

        with duckdb.connect(self.path) as connection:
            connection.execute("set timezone = 'UTC'")
            return connection.execute(query).fetchall()

    def types(self, table="raw.t"):
        return {name: kind for name, kind, *_ in self.sql(f"describe {table}")}
