"""A case for each source and destination type, by which the contract suite sets it up. A new type needs one."""

import csv
import io
import json
import tomllib
from importlib.metadata import distribution

import duckdb

from cartage_core.contracts.context import RunContext, Services
from cartage_core.plugins import load_adapter
from tests.support.dpetl import Folder
from tests.support.needs import REPOSITORY
from tests.support.odata import ORDERS_V2
from tests.support.sap import ORDERS
from tests.support.warehouse import sqlite

PLUGIN_PACKAGE = REPOSITORY / "tests/plugin_package"
NUMBERS = [1, 2, 3]
CSV = "n\n1\n2\n3\n"


def plugin_entry_points():
    """Those of the plugin package that can be loaded, and the posting destination of the tests."""
    groups = tomllib.loads((PLUGIN_PACKAGE / "pyproject.toml").read_text())["project"]["entry-points"]
    del groups["cartage.destinations"]["outdated"]
    groups["cartage.destinations"]["pigeonholes"] = "tests.support.pigeonholes:Pigeonholes"
    return groups


def types(kind):
    """Every built-in type of that kind and its variants, then every plugin's."""
    built_in = distribution("cartage-dagster").entry_points.select(group=f"cartage.{kind}s")
    variants = [case.variant for case in SourceCase.__subclasses__() if case.variant and case.kind == kind]
    return [*sorted(built_in.names), *variants, *plugin_entry_points()[f"cartage.{kind}s"]]


def case_of(kind, name, request):
    cases = {
        (case.kind, case.variant or case.type): case
        for base in (SourceCase, DestinationCase)
        for case in base.__subclasses__()
    }
    assert (kind, name) in cases, f"the {kind} type '{name}' has no case in tests/support/adapters.py"
    return cases[kind, name](request)


class Case:
    variant = None  # the name of a second case for one type
    settings = None  # of its connection, if it has one
    options = None

    def __init__(self, request):
        self.workspace = request.getfixturevalue("workspace")
        self.adapter_class = load_adapter(self.kind, self.type)
        self.capabilities = self.adapter_class.capabilities
        self.set_up(request)

    def set_up(self, request):
        """Whatever belongs to the project or the system. No data yet."""

    def build(self, **options):
        adapter = self.adapter_class(self.settings or {}, self.options | options, self.workspace.root)
        adapter.bind(RunContext("p", "p", "dev", "1", Services(), print, print, self.workspace.root))
        return adapter

    def block(self, **options):
        """Its block in a pipeline."""
        if self.settings is None:
            return {"type": self.type, **self.options, **options}
        self.workspace.connection("tested", self.type, **self.settings)
        return {"connection": "tested", **self.options, **options}

    def files(self):
        paths = (path for path in self.workspace.root.rglob("*") if "__pycache__" not in path.parts)
        return {path: path.is_file() and path.read_bytes() for path in paths}


class SourceCase(Case):
    """After `fill`, the source has a record for each of NUMBERS, in the field `n`."""

    kind = "source"
    incremental = True

    def fill(self):
        pass

    def pipeline(self, **options):
        self.workspace.pipeline(engine="dlt", source=self.block(**options))


class FilesystemCase(SourceCase):
    type = "filesystem"

    def set_up(self, request):
        self.settings, self.options = {"path": "inbox"}, {"path": "*.csv"}

    def fill(self):
        self.workspace.write("inbox/a.csv", CSV)


class SftpCase(SourceCase):
    type, variant = "filesystem", "sftp"

    def set_up(self, request):
        self.settings = request.getfixturevalue("sshd").settings(self.workspace.root / "inbox")
        self.options = {"path": "*.csv"}

    def fill(self):
        self.workspace.write("inbox/a.csv", CSV)


class S3Case(SourceCase):
    type = "s3"

    def set_up(self, request):
        self.bucket = request.getfixturevalue("bucket")
        self.settings, self.options = self.bucket.settings, {"path": "*.csv"}

    def fill(self):
        self.bucket.put("a.csv", CSV)


class DataPackageCase(SourceCase):
    type = "datapackage"

    def set_up(self, request):
        resource = {"name": "r", "path": "r.csv", "schema": {"fields": [{"name": "n", "type": "integer"}]}}
        self.workspace.write("datapackage.yaml", {"name": "d", "resources": [resource]})
        self.options = {"descriptor": "datapackage.yaml", "resource": "r"}

    def fill(self):
        self.workspace.write("r.csv", CSV)
        assert Folder(self.workspace.root).dpetl("transform").code == 0


class SqlCase(SourceCase):
    type = "sql"

    def set_up(self, request):
        self.settings, self.options = {"url": "sqlite:///erp.db"}, {"table": "t"}
        self.incremental = {"cursor": "n"}

    def fill(self):
        sqlite(self.workspace.root / "erp.db", "create table t (n integer); insert into t values (1), (2), (3)")


class RestCase(SourceCase):
    type = "rest"

    def set_up(self, request):
        self.site = request.getfixturevalue("api")
        self.settings, self.options = {"url": self.site.url}, {"endpoint": "t", "paginator": "single_page"}
        self.incremental = {"cursor": "n"}

    def fill(self):
        self.site.serve("/t", json.dumps([{"n": n} for n in NUMBERS]).encode())


class DltSourceCase(SourceCase):
    type = "dlt"

    def set_up(self, request):
        code = """
        import json
        from pathlib import Path

        def rows(path):
            return (row for row in json.loads(Path(path).read_text()))
        """
        self.workspace.write("contract_rows.py", code)
        self.options = {"ref": "contract_rows:rows", "with": {"path": str(self.workspace.root / "rows.json")}}
        self.incremental = {"cursor": "n"}

    def fill(self):
        self.workspace.write("rows.json", json.dumps([{"n": n} for n in NUMBERS]))


class ODataSourceCase(SourceCase):
    type, incremental = "odata", None

    def set_up(self, request):
        self.gateway = request.getfixturevalue("gateway")
        self.settings, self.options = self.gateway.settings, {"service": "NUMBERS", "entity": "Numbers"}
        self.gateway.offer("NUMBERS", {"Numbers": {"n": "Int32"}}, [{"n": n} for n in NUMBERS])


class SapSourceCase(SourceCase):
    type, incremental = "sap", None

    def set_up(self, request):
        self.settings, self.options = {"transport": "mock"}, {"table": "ZNUMBERS"}

    def fill(self):
        self.workspace.write("sap/tables/ZNUMBERS.csv", CSV)


class CounterCase(SourceCase):
    type = "counter"

    def set_up(self, request):
        self.options = {"up_to": 3, "incremental": False}


class DestinationCase(Case):
    """It takes records with the field `n`. `held` gives the numbers that have arrived, each as often as it did."""

    kind = "destination"
    refused = None  # an `n` that it rejects, if it can reject a single record

    def pipeline(self, numbers=NUMBERS, engine="dlt", **options):
        self.workspace.write("data/a.jsonl", "".join(json.dumps({"n": str(n)}) + "\n" for n in numbers))
        source = {"connection": "files", "path": "*.jsonl"}
        self.workspace.pipeline(engine=engine, source=source, destination=self.block(**options))

    def text(self, name):
        return self.workspace.read(name) if (self.workspace.root / name).exists() else ""


class FileCase(DestinationCase):
    type, refused = "file", "東"

    def set_up(self, request):
        self.settings, self.options = {"path": "out"}, {"format": "csv", "encoding": "ascii"}

    def held(self):
        return [int(row["n"]) for row in csv.DictReader(io.StringIO(self.text("out/p.csv")))]


class DltDestinationCase(DestinationCase):
    type = "dlt"

    def set_up(self, request):
        self.database = self.workspace.root / "warehouse.duckdb"
        self.settings, self.options = {"destination": "duckdb", "credentials": str(self.database)}, {}

    def held(self):
        if not self.database.exists():
            return []
        with duckdb.connect(self.database) as connection:
            return sorted(int(n) for (n,) in connection.sql("SELECT n FROM p.p").fetchall())


class SapCase(DestinationCase):
    type, refused = "sap", "9" * 50

    def set_up(self, request):
        self.mock = request.getfixturevalue("mock")
        self.settings = {"transport": "mock", "url": self.mock.url}
        fixed = {"ORDER_PARTNERS[].PARTN_NUMB": "7", "ORDER_ITEMS_IN[].MATERIAL": "PUMP"}
        mapping = {"n": "ORDER_HEADER_IN.PURCH_NO_C"}
        self.options = ORDERS | {"mapping": mapping, "constants": ORDERS["constants"] | fixed, "sessions": 2}

    def held(self):
        documents = self.mock.committed()
        return sorted(int(one["params"]["ORDER_HEADER_IN"]["PURCH_NO_C"]) for one in documents for _ in one["keys"])


class ODataCase(DestinationCase):
    type, refused = "odata", "9" * 50

    def set_up(self, request):
        self.gateway = request.getfixturevalue("gateway")
        self.settings = self.gateway.settings
        self.options = ORDERS_V2 | {"mapping": {"n": "PurchaseOrderByCustomer"}, "sessions": 2}

    def held(self):
        return sorted(map(int, self.gateway.references()))


class NotebookCase(DestinationCase):
    type, refused = "notebook", "9"

    def set_up(self, request):
        self.settings, self.options = {"path": "book.txt"}, {"refuse": self.refused}

    def held(self):
        return [int(line.split()[1]) for line in self.text("book.txt").splitlines() if line.startswith("p ")]


class PigeonholesCase(DestinationCase):
    type, refused = "pigeonholes", "nine"

    def set_up(self, request):
        self.settings, self.options = {"path": "holes"}, {"sessions": 2}

    def held(self):
        return sorted(int(path.name.split("-")[0]) for path in self.workspace.root.glob("holes/*-*"))
