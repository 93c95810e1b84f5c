"""The checks of a destination: they speak for the load, whatever the step did."""

import signal
import threading
import time

import dagster as dg

from cartage_core.errors import FatalRunError
from tests.support.assets import INCREMENTAL, TO_ORDERS, materialize, orders, posted, rows, values
from tests.support.posting import BAD, csv

ERROR, WARN = dg.AssetCheckSeverity.ERROR, dg.AssetCheckSeverity.WARN
ALONE = dg.AssetSelection.all_asset_checks()
KEYED = TO_ORDERS | {"key": "order"}


def failing(run):
    return {name.removeprefix("p:"): check.severity for name, check in run.checks.items() if not check.passed}


def told(run, check):
    return values(run.checks[f"p:{check}"].metadata)


def table(run, check, name):
    return rows(run.checks[f"p:{check}"].metadata[name])


def test_no_rejects_lists_the_first_hundred_and_says_how_to_get_all(workspace, sap):
    workspace.write("data/o.csv", csv(1, *((number, BAD) for number in range(2, 104))))
    workspace.pipeline(destination=KEYED)
    for run in (materialize(workspace), materialize(workspace, ALONE)):
        listed = table(run, "no_rejects", "rejects")
        assert [(row["file:line"], row["key"]) for row in listed] == [(f"o.csv:{n + 1}", str(n)) for n in range(2, 102)]
        assert "longer than" in listed[0]["cause"] and "longer than" in listed[0]["message"]
        assert "the first 100. 'cartage rejects export p -e dev'" in told(run, "no_rejects")["remedy"]
        assert run.checks["p:no_rejects"].description == "102 record(s) rejected."


def test_a_rejects_remedy_names_the_run_config(workspace, sap):
    workspace.write("data/o.csv", csv(1, (1, BAD)))
    workspace.pipeline(destination=TO_ORDERS | {"group_by": "order"})
    materialize(workspace)
    workspace.write("data/o.csv", csv(1))
    messages = [row["message"] for row in table(materialize(workspace), "no_rejects", "rejects")]
    assert any("pass the run config 'same_load: true'" in message for message in messages), messages


def test_an_anonymized_value_is_in_no_event(workspace, sap, monkeypatch):
    monkeypatch.setenv("ANONYMIZE_SECRET_KEY", "k" * 32)
    workspace.write("data/o.csv", f"order,customer,material\nana.lima,7,{BAD}\nrui.melo,,PUMP\n")
    workspace.write(
        "steps.py", "def known(record):\n    return record if record['customer'] else {}[record['order']]\n"
    )
    steps = [{"map": "steps:known"}, {"anonymize": {"order": {"method": "sha256"}}}]
    workspace.pipeline(transforms=steps, destination=KEYED)
    for run in (materialize(workspace, config={"p": {"dry_run": True}}), materialize(workspace)):
        assert "o.csv:2" in run.log and "o.csv:3" in run.log
        assert "ana.lima" not in run.log and "rui.melo" not in run.log


def test_an_earlier_reject_warns_and_fails_no_later_run(workspace, sap):
    workspace.write("data/a.csv", csv(1, (2, BAD)))
    workspace.pipeline(source=INCREMENTAL, destination=KEYED)
    workspace.pipeline("after", depends_on="p")
    assert failing(materialize(workspace, "p", config={"p": {"advance_state": True}}))["no_rejects"] == ERROR

    workspace.write("data/b.csv", csv(3))
    later = materialize(workspace)
    assert later.success and list(later.made) == ["p", "after"]
    assert failing(later) == {"no_rejects": WARN, "load_complete": WARN}
    assert later.checks["p:no_rejects"].description == "0 record(s) rejected by this run; 1 open in the load."
    assert [row["file:line"] for row in table(later, "no_rejects", "rejects")] == ["a.csv:3"]
    (report,) = workspace.cartage("report", "p", "--json").json["destinations"]
    assert report["account"].items() <= told(later, "load_complete").items()
    assert later.checks["p:load_complete"].description == "3 rows: 2 loaded, 1 open."

    assert workspace.cartage("rejects", "dismiss", "p", "--all").code == 0
    assert failing(materialize(workspace, ALONE)) == {}


def test_load_complete_alone_sees_a_file_that_has_arrived_and_fails_no_run(workspace, sap):
    workspace.write("data/a.csv", orders(1))
    workspace.pipeline(source=INCREMENTAL, destination=TO_ORDERS)
    assert materialize(workspace).checks["p:load_complete"].passed
    workspace.write("data/[b](x).csv", orders(2))
    checked = materialize(workspace, dg.AssetSelection.checks(dg.AssetCheckKey(dg.AssetKey("p"), "load_complete")))
    assert (checked.success, list(checked.checks), failing(checked)) == (
        True,
        ["p:load_complete"],
        {"load_complete": WARN},
    )
    assert table(checked, "load_complete", "unread") == [{"file": "[b](x).csv"}] and posted(sap) == {"1": 1}


def test_a_dry_run_leaves_red_checks_red_and_passes(workspace, sap):
    workspace.write("data/o.csv", csv(1, (2, BAD)))
    workspace.pipeline(source=INCREMENTAL, destination=KEYED)
    workspace.pipeline("after", depends_on="p")
    sap.faults.lose_commit_reply = 1
    materialize(workspace)
    sap.faults.lose_commit_reply = 0
    red = failing(materialize(workspace))
    assert red == {"no_rejects": ERROR, "none_in_doubt": ERROR, "load_complete": WARN}

    workspace.write("data/o.csv", csv(1, 2))
    rehearsed = materialize(workspace, config={"p": {"dry_run": True}})
    assert (rehearsed.success, rehearsed.made, failing(rehearsed)) == (True, {}, red)

    assert workspace.cartage("ledger", "resolve", "p", "--all", "--loaded").code == 0
    assert set(materialize(workspace, config={"p": {"dry_run": True}}).checks) == {"p:no_rejects", "p:load_complete"}


def test_a_failed_step_shows_its_counts_and_what_is_in_doubt(workspace, sap):
    workspace.write("data/o.csv", orders(1, 2, 3))
    workspace.pipeline(destination=KEYED)
    sap.faults.lose_commit_reply = 1
    run = materialize(workspace)
    assert "read 3, loaded 0, skipped 0, rejected 0, in doubt 1, not sent 2" in run.log
    assert failing(run) == {"none_in_doubt": ERROR, "load_complete": WARN}
    (doubt,) = table(run, "none_in_doubt", "records")
    assert (doubt["file:line"], doubt["key"]) == ("o.csv:2", "1") and doubt["provisional key"]


def test_a_terminated_step_shows_its_counts_and_what_is_left(workspace, sap, monkeypatch):
    from cartage_core.pipelines.delivery.journal import LedgerJournal

    intend, intents = LedgerJournal.intend, []

    def terminated_at_the_second(journal, *arguments):
        intend(journal, *arguments)
        intents.append(arguments)
        if len(intents) == 2:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            time.sleep(0.3)  # for the main thread to hear it

    monkeypatch.setattr(LedgerJournal, "intend", terminated_at_the_second)
    workspace.write("data/o.csv", orders(*range(1, 41)))
    workspace.pipeline(destination=KEYED)
    run = materialize(workspace)
    seen, account = run.observed["p"], told(run, "load_complete")
    assert not run.success and not run.made
    assert (seen["read"], seen["ok"], seen["ok"] + seen["in_doubt"] + seen["not_sent"]) == (40, len(posted(sap)), 40)
    assert (account["loaded"], account["in_doubt"]) == (seen["ok"], seen["in_doubt"]) and account["not_sent"]
    assert set(posted(sap).values()) == {1}


def test_a_run_that_has_loaded_passes_even_if_its_account_cannot_be_read(workspace, sap, monkeypatch):
    def unreachable(*_):
        raise FatalRunError("the store does not answer")

    monkeypatch.setattr("cartage_core.pipelines.queries.standing", unreachable)
    workspace.write("data/o.csv", orders(1))
    workspace.pipeline(destination=TO_ORDERS)
    run = materialize(workspace)
    assert (run.success, failing(run)) == (True, {"load_complete": WARN}) and "does not answer" in run.log
