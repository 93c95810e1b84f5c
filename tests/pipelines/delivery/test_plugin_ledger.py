"""A plugin's destination under the ledger."""

import pytest

from cartage_core import registry
from tests.plugin_package.acme_cartage import Notebook


@pytest.fixture
def notebook(workspace, monkeypatch):
    load = registry.load
    monkeypatch.setattr(registry, "load", lambda kind, name: Notebook if name == "notebook" else load(kind, name))
    workspace.connection("book", "notebook", path="book.txt")
    workspace.write("data/a.csv", "n\n1\n2\n")
    return lambda: [line for line in workspace.read("book.txt").splitlines() if not line.startswith("finish")]


@pytest.mark.parametrize(("value", "lines"), [("true", 2), ("false", 4)])
def test_the_ledger_option_may_be_a_reference(workspace, notebook, monkeypatch, value, lines):
    monkeypatch.setenv("WITH_LEDGER", value)
    workspace.pipeline(destination={"connection": "book", "ledger": "${env:WITH_LEDGER}", "key": "n"})
    assert (workspace.run().code, workspace.run().code, len(notebook())) == (0, 0, lines)


def test_a_reference_that_is_no_yes_or_no_is_refused(workspace, notebook, monkeypatch):
    monkeypatch.setenv("WITH_LEDGER", "ture")
    workspace.pipeline(destination={"connection": "book", "ledger": "${env:WITH_LEDGER}"})
    assert workspace.run().code == 2 and not (workspace.root / "book.txt").exists()


def test_a_pipeline_that_is_renamed_with_its_file_stops(workspace, notebook):
    destination = {"connection": "book", "ledger": True, "key": "n"}
    workspace.pipeline("old", destination=destination)
    assert workspace.run(pipeline="old").code == 0
    (workspace.root / "pipelines/old.yaml").unlink()
    workspace.pipeline(destination=destination)
    ran = workspace.run()
    assert (ran.code, len(notebook())) == (3, 2) and "--from old" in ran.err
    assert workspace.cartage("ledger", "move", "p", "--from", "old").code == 0
    assert workspace.run().counts("skipped", "ok") == (2, 0)


@pytest.mark.parametrize("ledger", [{}, {"ledger": True, "key": "n"}])
def test_a_wrong_control_total_comes_before_the_first_write(workspace, notebook, ledger):
    destination = {"connection": "book", **ledger}
    workspace.pipeline(destination=destination, controls=[{"sum": "n", "equals": 4}])
    workspace.write("book.txt", "")
    assert (workspace.run().json["fatal_code"], notebook()) == ("control_failed", [])
    workspace.pipeline(destination=destination, controls=[{"sum": "n", "equals": 3}])
    assert (workspace.run().code, len(notebook())) == (0, 2)
    assert workspace.cartage("reconcile", "p", "--json").json["documents"]["unchecked"] == 2


def test_other_settings_of_the_connection_give_a_warning(workspace, notebook):
    workspace.pipeline(destination={"connection": "book", "ledger": True, "key": "n"})
    assert ["settings have changed" in workspace.run().err for _ in range(2)] == [False, False]
    workspace.connection("book", "notebook", path="other.txt")
    ran = workspace.run()
    assert (ran.counts("skipped", "ok"), "settings have changed" in ran.err) == ((2, 0), True)
    assert workspace.cartage("ledger", "forget", "p", "--yes").code == 0
    ran = workspace.run()
    assert (ran.counts("skipped", "ok"), "settings have changed" in ran.err) == ((0, 2), False)
