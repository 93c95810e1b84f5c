"""The SAP destination through the commands."""

import json
import signal
import subprocess
import sys
import time
from functools import partial

import pytest
import requests

from cartage_core.sap.description import load_description, load_descriptions
from cartage_core.sap.values import FieldType
from tests.support.needs import BIN
from tests.support.posting import csv
from tests.support.rfc import LOGON, Parameter, System, fake_pyrfc, scalar, typed
from tests.support.sap import ORDERS, serve

CREATE = ORDERS["bapi"]
COUNTS = ("skipped", "ok", "rejected", "in_doubt", "not_sent")
LINES = "order,customer,material\n1,7,A\n2,8,B\n3,9,C\n1,7,A\n2,9,B\n3,9,TOO LONG FOR A MATERIAL\n"


def orders(workspace, lines=LINES, url=None, **more):
    workspace.write("data/orders.csv", lines)
    workspace.pipeline(destination={"connection": "sap", **ORDERS, "group_by": "order", **more})
    if url:
        workspace.connection("sap", "sap", transport="mock", url=url)


@pytest.fixture
def system(workspace, monkeypatch):
    system = System()
    monkeypatch.setitem(sys.modules, "pyrfc", fake_pyrfc(system))
    workspace.write(".cartage/secrets.yaml", {"passwd": LOGON["passwd"]})
    workspace.connection("sap", "sap", **LOGON | {"passwd": "${secret:passwd}"})
    return system


@pytest.mark.parametrize("engine", ["python", "dlt"])
def test_rows_that_are_not_adjacent_make_one_document_and_a_bad_row_takes_down_its_own(workspace, engine):
    with serve() as mock:
        orders(workspace, url=mock.url)
        first, second = workspace.run("--engine", engine), workspace.run("--engine", engine)
    assert (first.code, first.counts(*COUNTS), second.counts(*COUNTS)) == (1, (0, 4, 2, 0, 0), (4, 0, 2, 0, 0))
    assert {error["stage"] for error in first.json["errors"]} == {"destination"}
    tables = [(len(one["params"]["ORDER_ITEMS_IN"]), len(one["params"]["ORDER_PARTNERS"])) for one in mock.committed()]
    assert tables == [(2, 1), (2, 2)]
    exported = workspace.cartage("ledger", "export", "p").out
    assert "1,0000010001" in exported and "2,0000010002" in exported


@pytest.mark.parametrize("flags", [["--dry-run"], ["--simulate"], []], ids=["dry run", "simulate", "commit: none"])
def test_a_rehearsal_changes_neither_sap_nor_the_ledger(workspace, flags):
    with serve() as mock:
        orders(workspace, url=mock.url, commit="per_record" if flags else "none")
        rehearsed = workspace.run(*flags)
        assert (rehearsed.counts("ok", "rejected", "state_advanced"), mock.committed()) == ((0, 2, False), [])
        assert len(workspace.jsonl(rehearsed.json["rejects_path"])) == 2
        orders(workspace)
        assert workspace.run().counts("skipped", "ok") == (0, 4)


def test_a_lost_commit_reply_is_in_doubt_with_its_number_and_is_not_sent_again(workspace):
    with serve(lose_commit_reply=1) as mock:
        orders(workspace, "order,customer,material\n1,7,A\n2,7,A\n", mock.url)
        first = workspace.run()
        mock.faults.lose_commit_reply = 0
        second = workspace.run()
    assert (first.code, first.counts(*COUNTS)) == (3, (0, 0, 0, 1, 1))
    assert (second.code, second.counts(*COUNTS)) == (1, (0, 1, 0, 1, 0))
    assert [one["times"] for one in mock.committed()] == [1, 1]
    assert "0000010001" in workspace.cartage("ledger", "list", "p").out


def test_batch_size_is_the_size_of_a_unit_on_both_engines(workspace):
    orders(workspace, "order,customer,material\n" + "".join(f"{n},7,{'A' * (n != 4)}\n" for n in range(9)))
    source = {"connection": "files", "path": "*.csv", "batch_size": 3}
    workspace.pipeline(
        source=source, destination={"connection": "sap", **ORDERS, "commit": "per_batch", "ledger": False}
    )
    assert [workspace.run("--engine", name).counts("ok", "rejected") for name in ("python", "dlt")] == [(6, 3)] * 2


def test_a_mock_swapped_for_a_real_system_is_noticed(workspace, system):
    orders(workspace)
    assert workspace.run().json["ok"] == 4
    workspace.connection("sap", "sap", transport="mock", client="010")
    refused = workspace.run()
    assert refused.code in (2, 3) and "ledger" in refused.text


def test_validate_says_what_to_install(workspace, system, monkeypatch):
    orders(workspace)
    assert workspace.cartage("validate").code == 0
    monkeypatch.setitem(sys.modules, "pyrfc", None)
    monkeypatch.setitem(sys.modules, "saprfclib", None)
    ran = workspace.cartage("validate")
    assert (ran.code, "rfc extra" in ran.text, "connections.yaml:" in ran.text) == (2, True, True)


def test_connections_test_logs_on(workspace, system):
    assert "through pyrfc" in workspace.cartage("connections", "test", "sap").out
    workspace.write(".cartage/secrets.yaml", {"passwd": "password"})
    refused = workspace.cartage("connections", "test", "sap")
    assert (refused.code, "Name or **** is incorrect" in refused.err) == (3, True)


@pytest.mark.parametrize("bundled", load_descriptions(None), ids=lambda bapi: bapi.function)
def test_describing_what_is_bundled_gives_it_back(workspace, bundled):
    assert workspace.cartage("sap", "describe", bundled.function.lower()).out == f"Wrote sap/{bundled.function}.yaml\n"
    assert vars_of(load_description(bundled.function, workspace.root)) == vars_of(bundled)


def vars_of(bapi):
    parameters = {name: dict(one) | {"flags": sorted(one.flags)} for name, one in bapi.parameters.items()}
    rules = {key: [dict(rule) for rule in getattr(bapi, key)] for key in ("expects", "needs")}
    return dict(bapi) | {"parameters": parameters} | rules


def test_a_z_function_is_described_and_then_posted(workspace, system):
    system.functions["Z_POST"] = {
        "IV_ID": Parameter("I", "scalar", {"": FieldType("CHAR", 5, exit="MATN5")}),
        "DATA": Parameter("I", "structure", typed("KEY CHAR 4, PRICE CURR 11,2") | {"DEEP": FieldType("TTYP")}),
        "DATAX": Parameter("I", "structure", typed("KEY CHAR 4, PRICE CHAR 1")),
        "EV_NEW": scalar("E", "CHAR 10"),
        "RETURN": Parameter("T", "table", {}),
        "NO_PRICE": scalar("X", "CHAR 1"),
    }
    ran = workspace.cartage("sap", "describe", "Z_POST")
    assert "new key: EV_NEW." in ran.out and "cannot be mapped: DATA.DEEP." in ran.out
    described = load_description("Z_POST", workspace.root)
    assert (described.updates, described.rolls_back, described.exceptions) == (False, False, ("NO_PRICE",))

    workspace.write("data/z.csv", "id,price\n12,1.5\n")
    mapping = {"id": ["IV_ID", "DATA.KEY"], "price": "DATA.PRICE"}
    workspace.pipeline(destination={"connection": "sap", "bapi": "Z_POST", "mapping": mapping})
    assert workspace.cartage("plan", "p", "--json").json["payloads"] == [
        {"IV_ID": "00012", "DATA": {"KEY": "12", "PRICE": "1.5"}, "DATAX": {"KEY": "12", "PRICE": "X"}}
    ]
    workspace.connection("sap", "sap", transport="mock")
    assert workspace.run().json["ok"] == 1


def test_describe_replaces_a_file_only_when_told_and_keeps_its_behaviour(workspace, system):
    own = workspace.write(f"sap/{CREATE}.yaml", f"{{function: {CREATE}, updates: true, parameters: {{}}}}")
    assert (workspace.cartage("sap", "describe", CREATE).code, own.read_text()[0]) == (2, "{")
    assert workspace.cartage("sap", "describe", CREATE, "--force").code == 0
    described = load_description(CREATE, workspace.root)
    assert (described.updates, described.test_run, "ORDER_TEXT" in described.parameters) == (True, "TESTRUN", True)


@pytest.mark.parametrize(
    ("arguments", "code", "problem"),
    [(["Z_NOPE"], 3, "FU_NOT_FOUND"), (["../x"], 2, "cannot be"), ([CREATE, "-c", "files"], 2, "of type sap")],
)
def test_describe_writes_nothing_when_it_fails(workspace, system, arguments, code, problem):
    ran = workspace.cartage("sap", "describe", *arguments)
    assert (ran.code, problem in ran.err, (workspace.root / "sap").exists()) == (code, True, False)


def test_check_only_reads_and_lists_each_difference(workspace, system):
    assert workspace.cartage("sap", "check").code == 0
    del system.functions[CREATE]["ORDER_TEXT"], system.functions[CREATE]["ORDER_ITEMS_IN"].types["MATERIAL_LONG"]
    system.functions[CREATE]["ORDER_HEADER_IN"].types["NAME"] = FieldType("CHAR", 30)
    system.trouble["STFC_CONNECTION"] = iter(["RFC_NO_AUTHORITY"])
    ran = workspace.cartage("sap", "check", CREATE)
    assert (ran.code, ran.out.count("FAILED")) == (1, 2)
    assert [line.strip() for line in ran.out.splitlines()[-3:]] == [
        "the system has no table ORDER_TEXT",
        "ORDER_HEADER_IN.NAME is described as CHAR 35, and is CHAR 30",
        "the system has no field ORDER_ITEMS_IN.MATERIAL_LONG",
    ]
    assert {function for function, _ in system.calls} == {"STFC_CONNECTION", "STFC_STRUCTURE"}


def test_the_mock_command_needs_no_project_logs_calls_and_ends_on_an_interrupt(tmp_path):
    command = [BIN / "cartage", "sap", "mock", "-p", "0"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as mock:
        try:
            url = mock.stdout.readline().split()[-1]
            requests.post(f"{url}/call", json={"function": "Z_\x1b[2J", "params": {}})
            assert mock.stdout.readline() == "Z_\\x1b[2J  E 100 Function Z_\\x1b[2J is unknown\n"
        finally:
            mock.send_signal(signal.SIGTERM)
    assert mock.returncode == 0


def interruptible(workspace, *args, **streams):
    """A test that runs in the background inherits SIGINT as ignored."""
    hear = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    return subprocess.Popen([BIN / "cartage", *args], cwd=workspace.root, preexec_fn=hear, **streams)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_stops_the_posting_of_documents_that_are_queued_already(workspace, stop):
    with serve(latency_ms=100) as mock:
        orders(workspace, csv(*range(1, 61)), url=mock.url)
        with interruptible(workspace, "run", "p", "--json", stdout=subprocess.PIPE) as run:
            while len(mock.committed()) < 2 and run.poll() is None:
                time.sleep(0.02)
            run.send_signal(stop)
            counts = json.load(run.stdout)
        assert (run.returncode, counts["in_doubt"], counts["ok"]) == (3, 0, len(mock.committed()))
    assert counts["not_sent"] == 60 - counts["ok"] > 0
