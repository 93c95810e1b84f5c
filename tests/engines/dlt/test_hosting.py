"""The engine among plugins, hosts and other processes."""

import os
import re
from concurrent.futures import ThreadPoolExecutor

import dlt
import pytest

from cartage_core import registry
from cartage_core.config.project.project import load_project
from cartage_core.contracts.context import Services
from cartage_core.destinations.dlt import options as destination
from cartage_core.errors import FatalRunError
from cartage_core.pipelines.run.options import RunOptions
from cartage_core.pipelines.run.runner import run_route
from cartage_core.sources.dlt import source
from tests.support.needs import REPOSITORY


class PluginSource:
    def __init__(self, config, options, root):
        pass

    def read(self, state):
        raise AssertionError("the dlt engine takes dlt_resources")

    def dlt_resources(self):
        return [dlt.resource([{"Id": 1}, {"Id": 1}], name="mine")]


class PluginDestination:
    dataset_name, loader_file_format = "raw", "parquet"

    def __init__(self, config, options, root):
        self.hints = {"write_disposition": "merge", "primary_key": "Id"}
        self.dlt_env = {"SCHEMA__NAMING": "direct"}

    def dlt_destination(self):
        return dlt.destinations.duckdb("output/warehouse.duckdb")


def test_plugins_are_loaded_natively(warehouse, workspace, monkeypatch):
    plugins, load = {"source": PluginSource, "destination": PluginDestination}, registry.load
    monkeypatch.setattr(registry, "load", lambda kind, name: plugins[kind] if name == "plugin" else load(kind, name))
    workspace.connection("warehouse", "plugin")
    workspace.pipeline(source={"connection": "warehouse"}, destination={"connection": "warehouse"})
    assert warehouse.load()["ok"] == 2
    assert warehouse.sql("select count(*) from raw.mine") == [(1,)]
    assert "Id" in warehouse.types("raw.mine") and "SCHEMA__NAMING" not in os.environ


def test_a_host_sees_the_load_while_dlts_folder_is_there(warehouse, workspace, monkeypatch):
    monkeypatch.delenv("RUNTIME__DLTHUB_TELEMETRY")
    workspace.write("data/a.csv", "id\n1\n2\n")
    warehouse.pipeline()
    seen = []

    def on_load(pipeline, info, resources):
        rows = pipeline.last_trace.last_normalize_info.row_counts["t"]
        seen.append(
            (
                rows,
                info.dataset_name,
                [one.name for one in resources],
                pipeline.run_context.runtime_config.dlthub_telemetry,
            )
        )

    project = load_project(workspace.root)
    pipeline = project.pipeline("p")
    run_route(project, pipeline, pipeline.routes[0], RunOptions(), Services(on_dlt_load=on_load))
    assert seen == [(2, "raw", ["p"], False)]


@pytest.mark.slow
def test_files_to_a_file_import_no_dlt(workspace):
    workspace.write("data/a.csv", "id\n1\n")
    workspace.pipeline(engine="dlt")
    ran = workspace.process("cartage", "run", "p", env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = set(re.findall(r"\| +(\S+)$", ran.err, re.MULTILINE))
    assert (ran.code, "polars" in imported, "dlt" in imported) == (0, True, False)


@pytest.mark.slow
def test_runs_that_share_a_duckdb_file_take_turns(warehouse, workspace):
    workspace.write("data/a.csv", "id\n1\n")
    workspace.write(
        "hooks.py", "import time\n\ndef hold(pipeline):\n    with pipeline.sql_client():\n        time.sleep(2)"
    )
    for name in "ab":
        workspace.pipeline(name, destination={"connection": "warehouse", "after_load": "hooks:hold"})
    with ThreadPoolExecutor() as pool:
        assert [ran.code for ran in pool.map(lambda name: workspace.process("cartage", "run", name), "ab")] == [0, 0]
    assert warehouse.sql("select count(*) from a.a, b.b") == [(1,)]


def test_the_manual_has_every_key():
    page = (REPOSITORY / "docs/reference/dlt.md").read_text(encoding="utf-8")
    models = [
        source.DltSourceOptions,
        source.Cursor,
        destination.DltSettings,
        destination.DltOptions,
        destination.Column,
    ]
    keys = [info.alias or name for model in models for name, info in model.model_fields.items()]
    assert [key for key in keys if f"`{key}`" not in page] == []


@pytest.mark.parametrize(("failing", "code"), [("a b", "dlt_failed"), ("b", "load_in_doubt")])
def test_a_destination_that_cannot_be_asked_gets_no_load_again_that_it_has_in_part(workspace, failing, code):
    workspace.write(
        "halfway.py",
        f"""
        import dlt
        from dlt.common.destination.exceptions import DestinationTerminalException

        def tables():
            return dlt.source(lambda: [dlt.resource([{{"n": 1}}], name=name) for name in "ab"], name="two")()

        @dlt.destination
        def sink(items, table):
            if table["name"] in {failing!r}:
                raise DestinationTerminalException("refused")
        """,
    )
    workspace.connection("sink", "dlt", destination="halfway:sink")
    workspace.pipeline(
        engine="dlt", source={"type": "dlt", "ref": "halfway:tables"}, destination={"connection": "sink"}
    )
    project = load_project(workspace.root)
    with pytest.raises(FatalRunError, match="load step") as raised:
        run_route(project, pipeline := project.pipeline("p"), pipeline.routes[0], RunOptions())
    assert (raised.value.retryable, raised.value.code) == (True, "dlt_failed")
    with pytest.raises(FatalRunError) as raised:
        run_route(project, pipeline, pipeline.routes[0], RunOptions())
    assert (raised.value.retryable, raised.value.code) == (code == "dlt_failed", code)
