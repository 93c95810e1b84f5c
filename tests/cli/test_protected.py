"""Protected environments: what would send documents again needs the environment's name."""

import io

import pytest

DEEDS = [
    ["ledger", "forget", "p", "--yes"],
    ["state", "reset", "p", "--yes"],
    ["run", "p", "--full-refresh", "--resend"],
    ["run", "--all", "--full-refresh", "--resend"],
]


@pytest.fixture
def loaded(orders):
    orders.workspace.settings(protected=["dev"])
    orders.file(1)
    assert orders.run().code == 0
    return orders


def attempt(orders, monkeypatch, arguments, typed=""):
    """What came of the command, and how often the order is in the system after one more run."""
    monkeypatch.setattr("sys.stdin", io.StringIO(typed))
    ran = orders.cartage(*arguments)
    orders.run()
    return ran, orders.committed[1]


@pytest.mark.parametrize("deed", DEEDS, ids=" ".join)
def test_only_the_name_will_do(loaded, monkeypatch, deed):
    for flags, typed in [([], ""), ([], "y\n"), (["--confirm", "prd"], "")]:
        ran, times = attempt(loaded, monkeypatch, deed + flags, typed)
        assert (ran.code, times) == (2, 1) and "'dev'" in ran.err
    assert attempt(loaded, monkeypatch, deed, "dev\n")[1] == 2
    assert attempt(loaded, monkeypatch, [word for word in deed if word != "--yes"] + ["--confirm", "dev"])[1] == 3


def test_forgetting_all_is_refused_even_with_the_name(loaded, monkeypatch):
    ran, times = attempt(loaded, monkeypatch, ["ledger", "forget", "--all", "--yes", "--confirm", "dev"])
    assert (ran.code, times) == (2, 1) and "one pipeline at a time" in ran.err


def test_a_rehearsal_needs_no_name_and_a_wrong_name_stops_any_environment(loaded, monkeypatch):
    assert loaded.run("--full-refresh", "--resend", "--dry-run").code == 0
    loaded.workspace.settings(protected=["prd"])
    ran, times = attempt(loaded, monkeypatch, ["ledger", "forget", "p", "--yes", "--confirm", "prd"])
    assert (ran.code, times) == (2, 1) and "the environment is 'dev'" in ran.err


def test_a_misspelt_environment_does_not_leave_production_unprotected(workspace):
    workspace.settings(protected=["prod"])
    refused = workspace.cartage("validate")
    assert refused.code == 2 and "cartage.yaml:7" in refused.err and "Did you mean 'prd'?" in refused.err
