"""Runs of pipelines: what they record, what their checks say, and how they fail."""

import dataclasses
from pathlib import Path

import dagster as dg
import duckdb
import pytest

from cartage_core.pipelines.run.options import RunOptions
from cartage_dagster import CartageConnection, build_definitions
from cartage_dagster.steps import PipelineConfig
from tests.support.assets import INCREMENTAL, MATERIALS, TO_ORDERS, TO_SAP, Run, key, materialize, orders, posted, rows
from tests.support.needs import free_port

TWO_BAD = MATERIALS + "M4,Pin,BOXES\nM5,Cap,BOXES\n"
RETRIES = {"dagster": {"retries": 2, "retry_delay": "0s"}}


def counts(metadata, *names):
    return tuple(metadata[name] for name in names)


def test_a_materialization_carries_counts_causes_and_where_the_rejects_are(workspace):
    workspace.write("data/m.csv", TWO_BAD)
    workspace.pipeline(destination=TO_SAP, on_rejects="warn")
    run = materialize(workspace)
    made = run.made["p"]
    assert run.success
    assert counts(made, "read", "ok", "rejected", "in_doubt", "environment") == (5, 3, 2, 0, "dev")
    assert made["duration_seconds"] > 0
    assert [row["records"] for row in rows(made["errors_by_cause"])] == ["2"]
    assert len(Path(made["rejects_file"]).read_text().splitlines()) == 2
    assert "preview" not in made and "Bolt" not in run.log
    check = run.checks["p:no_rejects"]
    assert (check.passed, check.severity) == (False, dg.AssetCheckSeverity.WARN)
    assert run.checks["p:none_in_doubt"].passed


def test_counts_of_zero_are_recorded_and_a_preview_is_opt_in(workspace):
    workspace.write("data/m.csv", MATERIALS)
    workspace.pipeline(source=INCREMENTAL, transforms=[{"rename": {"uom": "unit"}}])
    first = materialize(workspace, config={"p": {"preview": 2}}).made["p"]
    assert [row["description"] for row in rows(first["preview"])] == ["Bolt", "Nut"]
    assert [column.name for column in first["dagster/column_schema"].columns] == ["material", "description", "unit"]
    assert first["dagster/column_lineage"].deps_by_column["unit"] == [dg.TableColumnDep(key("files/csv"), "uom")]
    assert counts(materialize(workspace).made["p"], "read", "ok", "rejected") == (0, 0, 0)


def test_a_lookups_connection_is_a_resource_and_vars_are_those_of_the_environment(workspace):
    workspace.settings(vars={"dev": {"map": "units.csv"}})
    workspace.connection("maps", "filesystem", path="./nowhere")
    workspace.write("elsewhere/units.csv", "old,new\nEA,ST\n")
    workspace.write("data/m.csv", MATERIALS)
    workspace.pipeline(
        transforms=[{"lookup": {"field": "uom", "source": {"connection": "maps", "path": "${var:map}"}}}]
    )
    run = materialize(workspace, resources={"maps": CartageConnection(settings={"path": "./elsewhere"})})
    assert run.success, run.failures
    assert {row["uom"] for row in workspace.jsonl("output/p.jsonl")} == {"ST"}


def test_rejects_block_what_comes_after_and_are_not_retried(workspace):
    workspace.write("data/m.csv", TWO_BAD)
    workspace.pipeline(destination=TO_SAP, schedule=RETRIES)
    workspace.pipeline("after", depends_on="p")
    run = materialize(workspace)
    assert (run.success, list(run.made), run.retries) == (False, ["p"], 0)
    assert run.checks["p:no_rejects"].severity == dg.AssetCheckSeverity.ERROR


def test_one_failed_destination_fails_only_its_asset_and_is_retried(workspace):
    workspace.write("data/m.csv", MATERIALS)
    workspace.connection("sap", "sap", transport="mock", url=f"http://127.0.0.1:{free_port()}")
    workspace.pipeline(destinations=[TO_SAP | {"lock_wait": 0}, {"connection": "exports"}], schedule=RETRIES)
    run = materialize(workspace)
    assert (list(run.made), list(run.failures), run.retries) == (["p/exports"], ["p__sap"], 2)
    assert len(workspace.jsonl("output/p.jsonl")) == 3


def test_a_mistake_fails_the_step_with_its_line_and_is_not_retried(workspace):
    workspace.pipeline(source={"connection": "files", "path": "*.csv", "format": "${env:F:-cvs}"}, schedule=RETRIES)
    run = materialize(workspace)
    assert run.retries == 0
    assert "pipelines/p.yaml:5: 'format' cannot be 'cvs'" in run.failures["p"]


def test_a_record_in_doubt_fails_its_check_until_it_is_resolved(workspace, sap):
    workspace.write("data/o.csv", orders(1, 2, 3))
    workspace.pipeline(source=INCREMENTAL, destination=TO_ORDERS)
    sap.faults.lose_commit_reply = 1
    lost = materialize(workspace)
    assert not lost.made and not lost.checks["p:none_in_doubt"].passed
    assert counts(lost.observed["p"], "ok", "in_doubt") == (0, 1)

    sap.faults.lose_commit_reply = 0
    rest = materialize(workspace)
    assert (rest.success, rest.made["p"]["ok"], rest.checks["p:none_in_doubt"].passed) == (False, 2, False)
    assert not materialize(workspace, dg.AssetSelection.all().without_checks()).success

    assert workspace.cartage("ledger", "resolve", "p", "--all", "--loaded").code == 0
    checked = materialize(workspace, dg.AssetSelection.all_asset_checks())
    assert not checked.made and [check.passed for check in checked.checks.values()] == [True] * 4
    assert posted(sap) == {"1": 1, "2": 1, "3": 1}


def test_every_flag_of_a_run_is_run_config():
    set_by_dagster = {"env", "sample", "rejects_in_store"}
    assert {field.name for field in dataclasses.fields(RunOptions)} - set_by_dagster <= set(PipelineConfig.model_fields)


def test_advance_state_and_full_refresh(workspace):
    workspace.write("data/m.csv", TWO_BAD)
    workspace.pipeline(source=INCREMENTAL, destination=TO_SAP, on_rejects="warn")
    assert materialize(workspace, config={"p": {"advance_state": True}}).made["p"]["state_advanced"]
    assert materialize(workspace).made["p"]["read"] == 0
    assert counts(materialize(workspace, config={"p": {"full_refresh": True}}).made["p"], "read", "ok") == (5, 3)


def test_a_full_refresh_creates_documents_again_only_with_resend(workspace, sap):
    workspace.write("data/o.csv", orders(1))
    workspace.pipeline(source=INCREMENTAL, destination=TO_ORDERS, schedule=RETRIES)
    materialize(workspace)
    refused = materialize(workspace, config={"p": {"full_refresh": True}})
    remedy = (
        "Pass the run config 'resend: true' if that is intended.\nIn the Launchpad, run config goes under ops.p.config."
    )
    assert remedy in refused.failures["p"] and refused.failure_metadata["p"]["remedy"] == remedy
    assert (refused.retries, posted(sap)) == (0, {"1": 1})
    assert materialize(workspace, config={"p": {"full_refresh": True, "resend": True}}).success
    assert posted(sap) == {"1": 2}


@pytest.mark.parametrize(("flag", "times"), [("same_load", 1), ("new_load", 2)])
def test_run_config_settles_whether_repeated_rows_are_new(workspace, sap, flag, times):
    workspace.write("data/o.csv", orders(1, 2))
    workspace.pipeline(source=INCREMENTAL, destination=TO_ORDERS, schedule=RETRIES)
    materialize(workspace)
    workspace.write("data/o.csv", orders(1, 3))
    asked = materialize(workspace)
    assert f"'{flag}: true'" in asked.failure_metadata["p"]["remedy"] and asked.retries == 0
    assert "-load" not in asked.failures["p"].partition("Stack Trace")[0]
    assert materialize(workspace, config={"p": {flag: True}}).success
    assert posted(sap) == {"1": times, "2": 1, "3": 1}


def test_a_resend_is_never_repeated_by_a_retry_of_the_step_or_of_the_run(workspace, sap):
    workspace.write("data/o.csv", orders(1, 2))
    workspace.pipeline(source=INCREMENTAL, destination=TO_ORDERS, schedule=RETRIES)
    config = {"p": {"full_refresh": True, "resend": True}}
    sap.faults.lose_commit_reply = 1
    assert materialize(workspace, config=config).retries == 0
    sap.faults.lose_commit_reply = 0
    assert "automatic retry" in materialize(workspace, config=config, tags={"dagster/retry_number": "1"}).failures["p"]
    assert posted(sap) == {"1": 1}


def test_a_dry_run_is_an_observation_and_writes_nothing(workspace):
    workspace.write("data/m.csv", TWO_BAD)
    workspace.pipeline(source=INCREMENTAL, destinations=[TO_SAP, {"connection": "exports"}])
    workspace.pipeline("after", depends_on="/p/exports")
    run = materialize(workspace, config={name: {"dry_run": True} for name in ("p__sap", "p__exports")})
    assert not run.made and not run.checks and not (workspace.root / "output").exists()
    assert counts(run.observed["p/sap"], "read", "rejected", "mode") == (5, 2, "dry_run")
    assert list(run.failures) == ["p__sap"] and "2 record(s) would be rejected" in run.failures["p__sap"]


def test_a_misspelt_override_is_refused(workspace):
    with pytest.raises(dg.DagsterInvalidDefinitionError, match="Did you mean 'exports'"):
        build_definitions(workspace.root, resources={"export": CartageConnection()})


@pytest.mark.parametrize("path", ["${env:ELSEWHERE}", dg.EnvVar("ELSEWHERE")], ids=["reference", "EnvVar"])
def test_a_test_can_override_a_connection(workspace, tmp_path, monkeypatch, path):
    workspace.write("data/m.csv", MATERIALS)
    workspace.pipeline()
    monkeypatch.setenv("ELSEWHERE", str(tmp_path / "elsewhere"))
    defs = build_definitions(workspace.root)
    resources = defs.resources | {"exports": CartageConnection(settings={"path": path})}
    assert dg.materialize(defs.assets, resources=resources).success
    assert (tmp_path / "elsewhere" / "p.jsonl").exists() and not (workspace.root / "output").exists()


def test_no_secret_reaches_a_log_or_a_chained_exception(workspace, monkeypatch, capfd):
    monkeypatch.setenv("CARTAGE_SECRET__TOKEN", "hunter2-hunter2")
    workspace.write("data/m.csv", MATERIALS)
    workspace.write("steps.py", "def leak(record, token):\n    raise ValueError(f'bad {token}') from KeyError(token)\n")
    step = {"map": "steps:leak", "with": {"token": "${secret:token}"}}
    workspace.pipeline("rejects", transforms=[step])
    workspace.pipeline("fatal", transforms=[step | {"on_error": "fail"}], schedule=RETRIES)
    workspace.pipeline("constant", destination=TO_SAP | {"constants": {"HEADDATA.MATL_TYPE": "${secret:token}"}})
    run = materialize(workspace, config={"constant": {"preview": 3}})
    assert "bad ****" in run.failures["fatal"] and "bad ****" in run.log
    assert "hunter2" not in (run.log + "".join(capfd.readouterr())).lower()


def test_dagster_dlt_describes_the_load(workspace):
    workspace.write("data/m.csv", MATERIALS)
    workspace.connection("lake", "dlt", destination="duckdb", credentials="lake.duckdb")
    destination = {"connection": "lake", "dataset_name": "raw", "table_name": "Materials"}
    workspace.pipeline(source=INCREMENTAL, destination=destination, engine="dlt")
    made = materialize(workspace).made["p"]
    assert counts(made, "ok", "rows_loaded", "dagster/table_name", "dataset_name") == (3, 3, "raw.materials", "raw")
    assert {"material", "uom", "_source"} <= {column.name for column in made["dagster/column_schema"].columns}
    assert "jobs" not in made
    again = materialize(workspace)
    assert counts(again.made["p"], "ok", "rows_loaded") == (0, 0)
    assert "could not be read" not in again.log

    workspace.write("data/more.csv", "material,description,uom\nM9,Clip,EA\n")
    assert materialize(workspace).made["p"]["rows_loaded"] == 1


def test_a_retry_after_dlt_has_loaded_finishes_that_load_and_appends_nothing(workspace):
    workspace.write("data/m.csv", MATERIALS)
    # The hook fails for as long as its folder is missing, which it then makes.
    code = "import os\ndef grant(pipeline):\n    if not os.path.exists(FOLDER):\n        os.mkdir(FOLDER)\n"
    workspace.write("hooks.py", f"FOLDER = {str(workspace.root / 'grants')!r}\n{code}        raise OSError('no')\n")
    workspace.connection("lake", "dlt", destination="duckdb", credentials="lake.duckdb")
    workspace.pipeline(
        destination={"connection": "lake", "after_load": ["hooks:grant"]}, engine="dlt", schedule=RETRIES
    )
    run = materialize(workspace)
    assert (run.success, run.observed["p"]["ok"], run.retries) == (True, 3, 1)
    with duckdb.connect(workspace.root / "lake.duckdb") as database:
        [(schema, table)] = database.sql("SELECT schema, name FROM (SHOW ALL TABLES) WHERE name = 'p'").fetchall()
        assert database.sql(f"SELECT count(*) FROM {schema}.{table}").fetchall() == [(3,)]


def test_a_dlt_source_with_several_tables_counts_each(workspace):
    code = (
        "import dlt\n@dlt.source\ndef erp():\n    return [dlt.resource([{'n': 1}] * n, name=f't{n}') for n in (1, 2)]\n"
    )
    workspace.write("erp.py", code)
    workspace.connection("lake", "dlt", destination="duckdb", credentials="lake.duckdb")
    workspace.pipeline(source={"type": "dlt", "ref": "erp:erp"}, destination={"connection": "lake"}, engine="dlt")
    assert counts(materialize(workspace).made["p"], "rows_loaded", "rows_by_table") == (3, {"t1": 1, "t2": 2})


def test_a_dataset_named_by_a_secret_is_not_shown(workspace, monkeypatch):
    monkeypatch.setenv("CARTAGE_SECRET__TENANT", "hunter2hunter2")
    workspace.write("data/m.csv", MATERIALS)
    workspace.connection("lake", "dlt", destination="duckdb", credentials="lake.duckdb")
    workspace.pipeline(destination={"connection": "lake", "dataset_name": "${secret:tenant}"}, engine="dlt")
    run = materialize(workspace)
    assert run.made["p"]["rows_loaded"] == 3 and "hunter2" not in run.log


def test_a_failure_shows_its_code(workspace):
    workspace.write("data/m.csv", "material\n1\n")
    workspace.pipeline(transforms=[{"trim": "materail"}])
    assert materialize(workspace).failure_metadata["p"]["code"] == "missing_field"
    workspace.pipeline(depends_on="absent")
    with pytest.raises(dg.DagsterInvalidDefinitionError, match=r"\[bad_dependency\]"):
        build_definitions(workspace.root)


def test_the_log_tells_how_far_a_long_step_has_come(workspace, sap, monkeypatch):
    from cartage_core.progress import Watcher

    begin = Watcher.begin

    def begin_and_look(watcher, phase):
        begin(watcher, phase)
        watcher.look()

    monkeypatch.setenv("CARTAGE_PROGRESS_DELAY", "0")
    monkeypatch.setattr(Watcher, "begin", begin_and_look)
    workspace.write("data/o.csv", orders(1, 2))
    workspace.pipeline(destination=TO_ORDERS)
    assert "Posting 0 of 2 rows (0%)" in materialize(workspace).log


@pytest.mark.parametrize("by_run_config", [False, True])
def test_a_rehearsal_of_what_depends_on_a_step_uses_its_connections_as_a_run_would(workspace, by_run_config):
    workspace.connection("later", "filesystem", path="./data")
    workspace.write("data/m.csv", MATERIALS)
    workspace.write("elsewhere/m.csv", "material\nM9\n")
    workspace.pipeline()
    workspace.pipeline("after", source={"connection": "later", "path": "*.csv"}, depends_on="p")
    settings, config = {"path": "./elsewhere"}, {"cartage": {"config": {"dry_run": True}}}
    if by_run_config:
        defs, config["later"] = build_definitions(workspace.root), {"config": {"settings": settings}}
    else:
        defs = build_definitions(workspace.root, resources={"later": CartageConnection(settings=settings)})
    run = Run(defs.resolve_implicit_global_asset_job_def().execute_in_process({"resources": config}), "")
    assert (run.made, run.observed["p"]["read"], run.observed["after"]["read"]) == ({}, 3, 1)
