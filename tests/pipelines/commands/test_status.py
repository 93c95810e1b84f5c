"""`cartage status`: following its commands takes a project from nothing to complete."""

import shlex

from tests.support.chain import ORDER
from tests.support.posting import csv


def status(chain):
    return {line["pipeline"]: (line["waits_for"], line["next"]) for line in chain.cartage("status", "--json").lines}


def follow(chain, pipeline):
    return chain.cartage(*shlex.split(status(chain)[pipeline][1])[1:])


def test_before_any_run_each_waits_for_what_it_depends_on(chain):
    assert status(chain) == {
        "partners": (["its first run"], "cartage run partners -e dev"),
        "plants": (["its first run"], "cartage run plants -e dev"),
        "orders": (["partners"], "cartage run partners -e dev"),
        "invoices": (["orders"], "cartage run partners -e dev"),
    }
    assert list(status(chain)) == ORDER and not (chain.workspace.root / ".cartage/state/partners").exists()


def test_the_next_command_leads_through_a_doubt_and_a_reject(chain, monkeypatch):
    monkeypatch.chdir(chain.workspace.root)
    chain.partners(good=3, bad=1)
    chain.mock.faults.lose_commit_reply = 1
    follow(chain, "invoices")
    chain.mock.faults.lose_commit_reply = 0
    assert status(chain)["partners"][0][0] == "1 doubt to be settled" and "1 in doubt" in follow(chain, "orders").out
    chain.cartage("ledger", "resolve", "partners", "--all", "--loaded")
    follow(chain, "orders")
    assert status(chain)["partners"] == (["1 document to be fixed"], "cartage rejects export partners -e dev")
    assert follow(chain, "orders").code == 0 and (chain.workspace.root / "rejects.xlsx").exists()
    shown = chain.cartage("status")
    assert shown.code == 0 and "0 of 4 complete" in shown.out and "4 rows: 3 loaded, 1 open" in shown.out

    chain.partners(good=4)
    assert status(chain)["partners"][0] == ["1 new or changed file to be read", "1 document to be fixed"]
    assert [follow(chain, name).code for name in ("invoices", "invoices", "invoices", "plants")] == [0] * 4
    assert all(line["complete"] for line in chain.cartage("status", "--json").lines) and chain.posted == 6
    assert "4 of 4 complete" in chain.cartage("status").out


def test_a_reconciliation_older_than_the_last_posting_is_flagged_here_and_on_the_page(chain):
    def is_flagged():
        chain.cartage("report", "--all", "-o", chain.workspace.root / "r.html")
        return "older than the last posting" in chain.workspace.read("r.html")

    chain.run("--all")
    assert status(chain)["partners"] == (["a reconciliation"], "cartage reconcile partners -e dev")
    assert [follow(chain, name).code for name in ("partners", "orders")] == [0, 0]
    assert "Next: cartage report --all -e dev" in chain.cartage("status").out and not is_flagged()
    chain.partners(good=5)
    chain.run("partners")
    assert status(chain)["partners"][0] == ["a reconciliation after its last posting"] and is_flagged()


def test_tolerated_rejects_keep_nothing_waiting(chain):
    chain.partners(good=3, bad=1, on_rejects={"fail_above": "25%"})
    chain.run("partners")
    assert status(chain)["orders"] == (["its first run"], "cartage run orders -e dev")


def test_documents_that_wait_name_their_parent_until_it_has_loaded(chain):
    chain.with_orders_that_wait()
    assert "rejected 4 (3 waiting)" in chain.cartage("run", "--all").out
    assert chain.cartage("status", "--json").lines[2]["documents"] == {"total": 3, "open": 1, "waiting": 1}
    assert status(chain)["orders"][0] == ["1 document to be fixed", "partners"]
    assert "5 rows: 1 loaded, 4 open (documents waiting: 1)" in chain.cartage("status").out
    chain.partners(good=4)
    chain.run("partners")
    assert status(chain)["orders"][0][0] == "a run, now that parents have been loaded"
    assert "loaded 2" in follow(chain, "orders").out and status(chain)["orders"][0] == ["1 document to be fixed"]


def test_a_source_that_is_gone_or_empty(chain):
    chain.posting("partners", csv())
    chain.run("partners")
    assert status(chain)["partners"] == (["rows in its source"], None)
    (chain.workspace.root / "data").rename(chain.workspace.root / "elsewhere")
    assert "does not exist" in follow(chain, "partners").err


def test_damaged_state_hides_no_other_pipeline(chain):
    chain.run("--all")
    chain.workspace.write(".cartage/state/partners/dev/history.json", "{")
    shown = chain.cartage("status", "--json")
    assert shown.code == 3 and "history.json is damaged" in shown.err
    assert [line["complete"] for line in shown.lines] == [False, True, True, True]


def test_a_source_named_as_the_destination_is_a_mistake_with_its_place(workspace):
    workspace.pipeline(destination={"connection": "files"})
    for ran in (workspace.cartage("status"), workspace.cartage("run", "--all", "--limit", "1")):
        assert "pipelines/p.yaml:" in ran.text and "AttributeError" not in ran.text
