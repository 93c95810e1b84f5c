"""Controls and `reconcile` in Dagster."""

import dagster as dg

from tests.support.assets import materialize, rows, values
from tests.support.money import TO_SAP
from tests.support.posting import committed, once, report

READ_BACK = {"source": {"connection": "files", "path": "export/*.csv"}, "match": "order", "compare": "amount"}


def check(run, name):
    return next((one for key, one in run.checks.items() if key.endswith(f":{name}")), None)


def execute(books, **config):
    return materialize(books.workspace, dg.AssetSelection.all_asset_checks(), {"p": config})


def test_a_wrong_total_fails_the_step_and_is_not_retried(books):
    books.pipeline({"sum": "amount", "equals": 2}, schedule={"dagster": {"retries": 2}})
    books.rows("1;1;EUR")
    for config in ({}, {"dry_run": True}):
        run = materialize(books.workspace, config={"p": config})
        assert (run.failure_metadata["p"]["code"], run.retries, committed(books.mock)) == ("control_failed", 0, {})


def test_people_run_the_check_and_a_load_does_not(books):
    books.pipeline({"sum": "amount", "equals": 1}, destination=TO_SAP | {"read_back": READ_BACK})
    books.rows("1;1;EUR")
    run = materialize(books.workspace)
    assert (run.success, check(run, "reconciled"), report(books)["reconciliation"]) == (True, None, None)
    books.workspace.write("data/export/a.csv", "order,amount\n1,5\n")
    run = execute(books)
    found = values(check(run, "reconciled").metadata)
    assert (check(run, "reconciled").passed, check(run, "load_complete").passed) == (False, False)
    assert (rows(found["differences"])[0]["found"], rows(found["controls"])[0]["found"]) == ("5", "5")
    assert not check(materialize(books.workspace), "load_complete").passed
    assert values(check(execute(books, offline=True), "reconciled").metadata)["unchecked"] == 1
    assert not execute(books, accept=["1"], reason="Rounded", dry_run=True).success
    assert not check(execute(books), "reconciled").passed
    run = execute(books, accept=["1"], reason="Rounded")
    assert (check(run, "reconciled").passed, check(run, "load_complete").passed) == (True, True)
    assert not materialize(books.workspace, config={"p": {"accept": ["1"], "reason": "x"}}).success
    assert committed(books.mock) == once(1)
