"""A first run finds the ledger that its system has under another environment or state folder."""

import json

import pytest

from tests.support.assets import materialize
from tests.support.needs import free_port
from tests.support.posting import BAD, committed, exported, once, retry, sheet
from tests.support.sap import serve


def add_env(workspace, name, **sap):
    """With the settings of dev, but for those of `sap`."""
    for connection, declared in workspace._connections.items():
        declared["envs"][name] = declared["envs"]["dev"] | (sap if connection == "sap" else {})
    workspace.write("connections.yaml", {"connections": workspace._connections})


def follow_the_advice(orders, ran):
    assert ran.code == 3, ran.text
    moved = orders.cartage(*ran.err.split("run 'cartage ")[1].split("'")[0].split())
    assert moved.code == 0, moved.text


@pytest.mark.parametrize("change", ["state", "name", "both", "another"])
def test_it_stops_until_the_ledger_is_moved_with_all_its_state(stored_orders, change):
    orders, workspace = stored_orders, stored_orders.workspace
    orders.pipeline(transforms=[{"anonymize": {"note": {"method": "sha256"}}, "optional": "note"}])
    orders.file(1, (2, BAD))
    assert orders.run().code == 1
    rows, secret = exported(workspace), orders.stored("secret")
    lake = {"connection": "lake", "prefix": "state"} if orders.bucket else {}
    add_env(workspace, "prd")
    if change in ("state", "both") and orders.bucket:  # only a listed environment still leads to the bucket
        workspace.settings(state={"prd": lake})
    elif change == "state":
        workspace.settings(state={"dev": {"path": "kept"}})
    elif change == "another":
        workspace.settings(default_env="prd", state={"dev": lake, "prd": {"path": "kept"}})
    else:
        state = {"path": "kept"} if change == "both" else lake
        workspace.settings(environments=["prd"], default_env="prd", state={"prd": state})
    assert orders.run("--dry-run").code == orders.run("--simulate").code == 3
    follow_the_advice(orders, orders.run())
    assert retry(orders, *sheet(workspace, rows, material="PUMP")).code == 0
    assert orders.run().code == 0
    assert orders.committed == once(1, 2)
    kept = [path.read_text() for path in workspace.root.rglob("secret")]
    assert kept == ([] if orders.bucket and change == "name" else [secret])


def test_new_load_ignores_it_also_in_dagster(orders):
    orders.file(1)
    orders.run()
    add_env(orders.workspace, "prd")
    assert "--from-env dev" in materialize(orders.workspace, env="prd").failures["p"]
    assert materialize(orders.workspace, env="prd", config={"p": {"new_load": True}}).success
    assert orders.run("-e", "prd").code == 0
    assert orders.committed == {1: 2}


@pytest.mark.parametrize("released", [False, True])
def test_another_url_or_client_is_another_system(orders, released):
    orders.file(1)
    orders.run()
    if released:  # it recorded no address
        header, rest = orders.stored("ledger.jsonl").split("\n", 1)
        header = json.loads(header)
        del header["facts"]["address"]
        orders.store("ledger.jsonl", f"{json.dumps(header)}\n{rest}")
    add_env(orders.workspace, "prd")
    assert orders.run("-e", "prd").code == 3
    add_env(orders.workspace, "prd", client="200")
    assert orders.run("-e", "prd", "--dry-run").code == 0
    with serve() as other:
        add_env(orders.workspace, "prd", url=other.url)
        assert orders.cartage("ledger", "move", "p", "-e", "prd", "--from-env", "dev").code == 3
        assert orders.run("-e", "prd").code == 0
        assert committed(other) == once(1)
        orders.workspace.connection("sap", "sap", transport="mock", client="100", url=other.url)
        assert orders.run().code == 0  # a ledger goes on working wherever its mock runs


def test_the_mock_in_the_same_process_is_exempt(orders):
    orders.workspace.connection("sap", "sap", transport="mock", client="100")
    add_env(orders.workspace, "prd")
    orders.file(1)
    assert [orders.run("-e", env).json["ok"] for env in ("dev", "prd")] == [1, 1]


def test_a_store_that_cannot_be_reached_is_passed_over(orders, bucket, monkeypatch):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    orders.file(1)
    orders.workspace.settings(state={"prd": {"connection": "lake"}})
    for settings in ({"endpoint_url": f"http://127.0.0.1:{free_port()}"}, {"bucket": "${secret:absent}"}):
        orders.workspace.connection("lake", "s3", **bucket.settings | settings)
        add_env(orders.workspace, "prd")
        ran = orders.run("--dry-run")
        assert ran.code == 0 and "not searched for an earlier ledger" in ran.json["cautions"][0]


def test_a_folder_that_nothing_names_any_more_can_be_given(orders):
    orders.workspace.settings(state={"dev": {"path": "old"}})
    orders.file(1)
    orders.run()
    orders.workspace.settings()
    for wrong in (["--from-path", "older"], ["--from-env", "test"], ["--from-path", ".cartage/state"]):
        assert orders.cartage("ledger", "move", "p", *wrong).code == 2
    assert orders.cartage("ledger", "move", "p", "--from-path", "old").code == 0
    assert orders.run().json["read"] == 0


def test_open_rejects_alone_are_not_left_behind(orders):
    orders.file((1, BAD))
    assert orders.run().code == 1
    orders.file(2)
    orders.workspace.settings(state={"dev": {"path": "kept"}})
    ran = orders.run()
    assert "holds 1 unloaded rows" in ran.err
    follow_the_advice(orders, ran)
    assert len(exported(orders.workspace)) == 1
