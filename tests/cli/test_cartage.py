"""The commands: their flags, their JSON and their exit codes."""

import os
import pty
import re
import subprocess
import sys

import pytest

from cartage_core import __version__
from tests.support.needs import BIN
from tests.support.sap import MATERIALS

STEPS = """
    def keep(record):
        if record["type"] == "BOOM":
            raise ValueError("boom")
        return record["type"] != "OLD"

    def same(records):
        return records
"""


@pytest.fixture(autouse=True)
def project(workspace):
    workspace.write("steps.py", STEPS)
    workspace.write("data/m.csv", "material,type\nA,FERT\nB,OLD\nC,BOOM\nDé,WHAT\n")
    workspace.pipeline(transforms=[{"filter": "steps:keep"}], destination={"connection": "sap", **MATERIALS})


def test_version_and_usage(workspace):
    assert workspace.cartage("--version").out == f"cartage {__version__}\n"
    assert [workspace.cartage(*args).code for args in (["run"], ["run", "p", "--nope"], ["nope"])] == [2, 2, 2]


def test_help_imports_nothing_heavy():
    code = (
        "import sys, cartage_core.cli.cartage; print(*sorted({'polars', 'pydantic', 'dlt', 'yaml'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"


def test_the_project_is_found_upward(workspace, monkeypatch, tmp_path):
    assert workspace.cartage("-C", workspace.root / "data", "validate").code == 0
    monkeypatch.chdir(workspace.root / "pipelines")
    assert workspace.cartage("-C", ".", "validate", "p.yaml").code == 0
    outside = workspace.cartage("-C", tmp_path, "validate")
    assert outside.code == 2 and "no cartage.yaml" in outside.err


@pytest.mark.parametrize("wanted", ["pipelines/other.yml", "other", "by_name"])
def test_a_pipeline_is_found_by_path_file_name_or_name(workspace, wanted):
    workspace.write("pipelines/other.yml", workspace.read("pipelines/p.yaml").replace("name: p", "name: by_name"))
    assert workspace.run(pipeline=wanted).json["pipeline"] == "by_name"
    assert "Did you mean 'by_name'?" in workspace.run(pipeline="byname").err


def test_run_json(workspace):
    ran = workspace.run()
    assert ran.code == 1 and ran.out.isascii() and ran.out.count("\n") == 1
    first = ["read", "filtered", "sent", "ok", "warnings", "errors", "state_advanced", "rejects_path"]
    assert list(ran.json)[:8] == first and "fatal" not in ran.json
    assert ran.counts("read", "filtered", "sent", "ok", "rejected", "pipeline", "destination") == (
        4,
        1,
        2,
        1,
        2,
        "p",
        "sap",
    )
    step, sap = ran.json["errors"]
    assert list(step)[:5] == ["stage", "message", "source", "details", "record"]
    assert (step["stage"], step["message"], step["details"]) == ("transform", "steps:keep: ValueError: boom", [])
    assert (sap["stage"], sap["details"][0]["NUMBER"], sap["record"]["_source"]) == ("destination", "104", "m.csv:5")
    assert re.fullmatch(rf"{workspace.root}/.cartage/rejects/p/\d{{8}}T\d{{12}}Z.jsonl", ran.json["rejects_path"])
    assert workspace.jsonl(ran.json["rejects_path"]) == ran.json["errors"] and "Dé" in workspace.read(
        ran.json["rejects_path"]
    )


def test_errors_holds_the_first_thousand_and_the_summary_groups_them(workspace):
    workspace.write("data/m.csv", "material,type\n" + "".join(f"{n},BOOM\n" for n in range(1200)))
    ran = workspace.run()
    assert (ran.json["rejected"], len(ran.json["errors"]), len(workspace.jsonl(ran.json["rejects_path"]))) == (
        1200,
        1000,
        1200,
    )
    assert "1,200  steps:keep: ValueError" in (summary := workspace.cartage("run", "p").out) and len(summary) < 1000
    assert "m.csv:900" in workspace.cartage("-v", "run", "p").out


def test_plan_json(workspace):
    plan = workspace.cartage("plan", "p", "--json").json
    assert (plan["pipeline"], plan["env"], plan["engine"]) == ("p", "dev", "python")
    source = {"path": "*.csv", "incremental": False}
    assert plan["source"] == {
        "connection": "files",
        "type": "filesystem",
        "config": {"path": "./data"},
        "options": source,
    }
    assert plan["destination"]["options"] == {"bapi": "BAPI_MATERIAL_SAVEDATA"}
    assert plan["files"] == [{"file": "m.csv", "process": True}]
    assert [record["material"] for record in plan["records"]] == ["A", "B", "C"]
    assert plan["transformed"][1:] == plan["payloads"][1:] == [None, None]
    assert plan["payloads"][0]["HEADDATA"]["MATERIAL"] == "A"
    assert plan["skipped"] == {"1": "filtered out", "2": "steps:keep: ValueError: boom"}
    assert (len(plan["transform_errors"]), plan["payload_label"], plan["payload_syntax"]) == (1, "bapi", None)
    assert not (workspace.root / ".cartage").exists()


def test_plan_with_a_batch_step_shows_the_first_outputs(workspace):
    workspace.pipeline(transforms=[{"filter": "steps:keep"}, {"batch": "steps:same"}])
    plan = workspace.cartage("plan", "p", "--json", "-n", "2").json
    assert ([record["material"] for record in plan["transformed"]], plan["skipped"]) == (["A", "Dé"], {})
    assert plan["payload_label"] == "output" and "Dé" in plan["payloads"][1]


@pytest.mark.parametrize(
    ("flags", "own", "default", "used"),
    [([], None, "dlt", "dlt"), ([], "python", "dlt", "python"), (["--engine", "dlt"], "python", "python", "dlt")],
)
def test_engine_precedence(workspace, flags, own, default, used):
    workspace.settings(defaults={"engine": default})
    workspace.pipeline(engine=own)
    assert workspace.cartage("plan", "p", "--json", *flags).json["engine"] == used


@pytest.mark.parametrize("command", ["run", "plan"])
def test_a_mapped_field_that_no_record_has_stops_before_anything_is_sent(workspace, command):
    workspace.write("data/m.csv", "material,typ\nA,FERT\n")
    workspace.pipeline(destination={"connection": "sap", **MATERIALS})
    ran = workspace.cartage(command, "p", "--json")
    assert (ran.code, ran.out) == (2, "") and "Did you mean 'typ'?" in ran.err


def test_headers_match_the_mapping_despite_case_and_spaces(workspace):
    workspace.write("data/m.csv", " Material ,TYPE\nA,FERT\n")
    workspace.pipeline(destination={"connection": "sap", **MATERIALS})
    assert workspace.run().json["ok"] == 1


class TestSeveralDestinations:
    def pipeline(self, workspace, *destinations):
        source = {"connection": "files", "path": "*.csv", "incremental": True}
        workspace.pipeline(source=source, destinations=list(destinations))

    def test_each_is_its_own_run(self, workspace):
        self.pipeline(
            workspace, {"connection": "sap", **MATERIALS}, {"connection": "exports", "name": "as-csv", "format": "csv"}
        )
        ran = workspace.run()
        assert ran.code == 1
        assert [(line["destination"], line["state_advanced"]) for line in ran.lines] == [
            ("sap", False),
            ("as_csv", True),
        ]
        assert [line["read"] for line in workspace.run().lines] == [4, 0]
        assert list(workspace.cartage("state", "show", "p").json) == ["p__sap", "p__as_csv"]
        assert len(workspace.cartage("plan", "p", "--json").json) == 2
        workspace.cartage("state", "reset", "p", "--yes")
        assert workspace.run("--destination", "as_csv").json["read"] == 4

    def test_a_fatal_error_stops_the_rest_and_the_finished_keep_their_state(self, workspace):
        workspace.connection("blocked", "file", path="steps.py/folder")
        self.pipeline(
            workspace, {"connection": "exports"}, {"connection": "blocked"}, {"connection": "sap", **MATERIALS}
        )
        ran = workspace.run()
        assert ran.code == 3 and ["fatal" in line for line in ran.lines] == [False, True]
        assert workspace.run().lines[0]["read"] == 0

    def test_a_mistake_in_the_last_stops_the_first(self, workspace):
        self.pipeline(workspace, {"connection": "exports"}, {"connection": "exports", "name": "again"})
        ran = workspace.run()
        assert (
            ran.code == 2 and "output/p.jsonl is also written" in ran.err and not (workspace.root / "output").exists()
        )


def test_state_show(workspace):
    assert workspace.cartage("state", "show", "p").json == {"state": {}, "dlt_archive": False}
    run_id = workspace.run("--advance-state").json["run_id"]
    state = workspace.cartage("state", "show", "p").json["state"]
    assert (state["files"], state["last_run"]) == ({}, {"errors": 2, "ok": 1, "read": 4, "run_id": run_id})
    assert workspace.cartage("state", "show", "p", "-e", "prd").json["state"] == {}


def test_connections(workspace):
    workspace.connection("erp", "sap", transport="mock", user="${secret:sap.user}", passwd="hunter22")
    listed = workspace.cartage("connections", "list").out
    assert "user=${secret:sap.user}" in listed and "passwd=****" in listed
    assert "erp" not in workspace.cartage("connections", "list", "-e", "prd").out
    assert [workspace.cartage("connections", "test", name).code for name in ("files", "erp", "nope")] == [0, 2, 2]
    workspace.connection("files", "filesystem", path="absent")
    assert workspace.cartage("connections", "test", "files").code == 3


def test_a_traceback_needs_debug(workspace):
    workspace.write("steps.py", "raise RuntimeError('at import')")
    assert "Traceback" not in workspace.run().err and "Traceback" in workspace.cartage("--debug", "run", "p").err


def test_escape_sequences_in_data_do_not_reach_the_terminal(workspace):
    workspace.write("data/m.csv", "material,type\nA,\x1b[2J\n")
    assert "\x1b" not in workspace.cartage("run", "p").text + workspace.cartage("plan", "p").text


def on_a_terminal(workspace, *args):
    ours, theirs = pty.openpty()
    environment = {name: value for name, value in os.environ.items() if name != "NO_COLOR"} | {"TERM": "xterm"}
    with subprocess.Popen([BIN / "cartage", *args], cwd=workspace.root, stdout=theirs, stderr=theirs, env=environment):
        os.close(theirs)
        shown = b""
        with os.fdopen(ours, "rb", buffering=0) as terminal, pytest.raises(OSError):
            while True:
                shown += terminal.read(4096)
    return shown.decode()


def test_a_terminal_gets_progress_and_colour(workspace, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("CARTAGE_PROGRESS_DELAY", "0")
        workspace.write("sitecustomize.py", "import cartage_core.progress as p\np._LOOK_SECONDS = 0.001\n")
        patch.setenv("PYTHONPATH", str(workspace.root))
        shown = on_a_terminal(workspace, "run", "p")
    assert "so far" in shown and "━" in shown and "\x1b[33m" in shown
    assert "\x1b" not in on_a_terminal(workspace, "--no-color", "plan", "p")


def test_shell_completion(workspace):
    def complete(line):
        words = {"COMP_WORDS": line, "COMP_CWORD": str(line.count(" ")), "_CARTAGE_COMPLETE": "complete_bash"}
        return workspace.process("cartage", env=words).out.split()

    assert (complete("cartage va"), complete("cartage run "), complete("cartage run p --env p")) == (
        ["validate"],
        ["p"],
        ["prd"],
    )


@pytest.mark.parametrize(
    ("variable", "flags", "taken"), [("prd", [], "dev"), ("dev", ["-e", "prd"], "prd"), ("dev", [], None)]
)
def test_the_command_says_when_it_takes_another_environment_than_dagster(
    workspace, monkeypatch, variable, flags, taken
):
    monkeypatch.setenv("CARTAGE_ENV", variable)
    workspace.pipeline()
    for command in (["run", "p"], ["validate"], ["ledger", "forget", "p", "-y"], ["state", "show", "p"]):
        ran = workspace.cartage(*command, *flags)
        notes = [line for line in ran.err.splitlines() if "CARTAGE_ENV" in line]
        assert [f"It takes '{taken}'" in note for note in notes] == ([True] if taken else [])
        assert "CARTAGE_ENV" not in ran.out


def test_json_has_no_bare_nan(workspace):
    workspace.write("floats.py", "def nan(record):\n    return record | {'weight': float('nan')}\n")
    workspace.pipeline(transforms=[{"map": "floats:nan"}])
    assert workspace.cartage("plan", "p", "--json").json["transformed"][0]["weight"] == "NaN"
