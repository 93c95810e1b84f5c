"""A plugin package, built into a wheel and installed by pip."""

import subprocess
import sys

import pytest

from tests.support.needs import REPOSITORY

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("plugins")]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    target = tmp_path_factory.mktemp("site-packages")
    command = [sys.executable, "-m", "pip", "install", "--quiet", "--no-build-isolation", "--target", target]
    subprocess.run([*command, REPOSITORY / "tests/plugin_package"], check=True)
    return target


@pytest.fixture
def cartage(workspace, installed):
    workspace.connection("book", "notebook", path="book.txt")
    workspace.write("steps.py", "def odd(record):\n    return 1 / (int(record['n']) - 5) and int(record['n']) % 2\n")
    return lambda *args: workspace.process("cartage", *args, env={"PYTHONPATH": str(installed)})


def counting(workspace, up_to=5, incremental=False, transforms=(), **options):
    source = {"type": "counter", "up_to": up_to, "incremental": incremental}
    destination = {"connection": "book", **options}
    workspace.pipeline(
        source=source, destination=destination, transforms=list(transforms), schedule={"cron": {"at": "@daily"}}
    )


def test_plugins_are_listed_beside_the_built_in_ones(cartage):
    rows = {tuple(line.split()[:2]): line for line in cartage("plugins").out.splitlines()}
    assert "acme-cartage 1.0" in rows["source", "counter"] and "cartage-dagster" in rows["engine", "dlt"]
    assert {("destination", "notebook"), ("engine", "loop"), ("orchestrator", "cron")} <= rows.keys()
    assert "Import the same names from 'cartage_core'" in rows["destination", "outdated"]


@pytest.mark.parametrize("engine", ["python", "loop"])
def test_a_plugin_source_reaches_a_plugin_sink(workspace, cartage, engine):
    counting(workspace, transforms=[{"filter": "steps:odd"}], refuse=3)
    ran = cartage("run", "p", "--json", "--engine", engine)
    assert (ran.code, *ran.counts("read", "filtered", "sent", "ok", "rejected")) == (1, 5, 2, 2, 1, 2)
    assert [error["original"] for error in ran.json["errors"]] == [{"n": 5}, {"n": 3}]
    assert workspace.read("book.txt") == "p 1\nfinish True\n"


def test_a_plugins_engine_cannot_post_twice_either(workspace, cartage):
    workspace.write("data/a.csv", "n\n1\n1\n3\n5\nx,y\n")
    workspace.pipeline(
        transforms=[{"filter": "steps:odd"}],
        engine="loop",
        destination={"connection": "book", "ledger": True, "refuse": "3"},
    )
    assert cartage("run", "p", "--json").counts("read", "ok", "rejected") == (5, 2, 3)
    assert cartage("run", "p", "--json").counts("skipped", "ok", "rejected") == (2, 0, 3)
    assert workspace.read("book.txt").count("p 1") == 2


def test_a_plugin_keeps_its_state_in_a_plugins_store(workspace, cartage):
    workspace.settings(state={"dev": {"connection": "book", "prefix": "shelf"}})
    counting(workspace, 2, incremental=True, ledger=True, key="n")
    assert cartage("run", "p", "--json").json["ok"] == 2
    counting(workspace, 3, incremental=True, ledger=True, key="n")
    assert cartage("run", "p", "--json").counts("read", "ok") == (1, 1)
    assert '"last": 3' in workspace.read("shelf/p/dev/state.json")


def test_the_optional_methods_are_used(workspace, cartage):
    counting(workspace, refuse="all")
    plan = cartage("plan", "p", "--json", "-n", "1").json
    assert (plan["payloads"], plan["payload_label"], plan["files"]) == (["p 1"], "line", None)
    assert "notebook book.txt" in cartage("connections", "test", "book").out
    assert cartage("run", "p").code == 3 and workspace.read("book.txt") == "finish False\n"
    assert cartage("generate", "-t", "cron").code == 0 and workspace.read("crontab") == "@daily cartage run p\n"


def test_a_plugins_own_error_gets_its_place(workspace, cartage):
    workspace.pipeline(source={"type": "counter"})
    ran = cartage("run", "p")
    assert ran.code == 2 and "pipelines/p.yaml:3: a counter needs 'up_to'" in ran.err
