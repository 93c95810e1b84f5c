"""`run --all` and `--upstream`, and the rule by which one pipeline holds back another."""

import pytest

from tests.support.chain import ORDER
from tests.support.documents import TO_SAP, tables, three_tables
from tests.support.posting import BAD, csv
from tests.support.sap import ORDERS

FIVE_PERCENT = {"fail_above": "5%"}
WITHOUT_ORDERS = ["partners", "plants"]


def test_all_run_in_order_and_a_second_time_send_nothing(chain):
    assert chain.run("--all") == (0, ORDER)
    assert [(line["ok"], line["waiting"]) for line in chain.ran.lines] == [(4, 0), (1, 0), (2, 0), (1, 0)]
    again = chain.cartage("run", "--all")
    assert (again.code, chain.posted) == (0, 6) and "invoices  ok" in again.out


def test_upstream_runs_what_one_pipeline_needs_and_nothing_else(chain):
    assert chain.run("orders", "--upstream") == (0, ["partners", "orders"])
    assert not (chain.workspace.root / "output").exists()


def test_a_lookup_on_one_destination_needs_only_that_one(chain):
    routes = [{"connection": "exports", "name": name, "format": name} for name in ("csv", "jsonl")]
    chain.workspace.pipeline("plants", source={"connection": "files", "path": "plants.csv"}, destinations=routes)
    chain.posting("orders", csv(101), transforms=[{"lookup": {"field": "customer", "pipeline": "plants__csv"}}])
    chain.run("orders", "--upstream")
    assert [line["destination"] for line in chain.ran.lines] == ["csv", "sap"]


def test_rejects_hold_back_all_that_depends_on_them(chain):
    chain.partners(good=3, bad=1)
    assert chain.run("--all") == (1, WITHOUT_ORDERS) and chain.posted == 3
    assert [line["held_back"] for line in chain.ran.lines[2:]] == [["partners: 1 row is rejected"]] * 2
    assert "orders -> sap (dev): held back by partners: 1 row is rejected" in chain.cartage("run", "--all").out
    chain.partners(good=4)
    assert chain.run("--all") == (0, ORDER) and chain.posted == 6


@pytest.mark.parametrize("flags", [[], ["--dry-run"]])
@pytest.mark.parametrize(
    ("rule", "good", "started"), [("warn", 0, ORDER), (FIVE_PERCENT, 19, ORDER), (FIVE_PERCENT, 18, WITHOUT_ORDERS)]
)
def test_on_rejects_decides_what_goes_on_and_the_exit_code_stays_1(chain, rule, good, started, flags):
    chain.partners(good=good, bad=1, on_rejects=rule)
    assert chain.run("--all", *flags) == (1, started)
    assert chain.cartage("run", "partners", "--tolerate", *flags).code == (started != ORDER)


def test_the_default_holds_for_pipelines_that_name_no_rule(chain):
    chain.workspace.settings(defaults={"on_rejects": {"fail_above": "25 %"}})
    chain.partners(good=3, bad=1, on_rejects="error")
    assert chain.run("--all") == (1, WITHOUT_ORDERS)
    chain.partners(good=3, bad=1)
    assert chain.run("--all") == (1, ORDER)


@pytest.mark.parametrize(("big", "started"), [(BAD, ORDER), ("PUMP", WITHOUT_ORDERS)])
def test_the_share_is_of_documents_and_not_of_rows(chain, big, started):
    """One document of 100 rows. It is the bad one of 20, or a good one beside 2 bad ones of 20."""
    small = [(number, BAD if big != BAD and number < 4 else "PUMP") for number in range(2, 21)]
    chain.posting("partners", csv(*[1] * 99, (1, big), *small), on_rejects=FIVE_PERCENT)
    assert chain.run("--all") == (1, started)
    why = None if big == BAD else "2 of 20 documents are open, which is more than 5%"
    assert chain.ran.lines[0]["too_many_rejects"] == why


def test_the_share_is_of_the_whole_load_until_rejects_are_closed(chain):
    chain.partners(good=3, bad=1, on_rejects=FIVE_PERCENT)
    chain.cartage("run", "partners", "--advance-state")
    assert chain.run("--all") == (1, WITHOUT_ORDERS) and chain.ran.lines[0]["read"] == 0
    chain.cartage("rejects", "dismiss", "partners", "--all")
    assert chain.run("--all") == (0, ORDER)


@pytest.mark.parametrize("flags", [[], ["--dry-run"]])
def test_into_a_file_each_row_is_a_document_and_filtered_ones_are_none(workspace, flags):
    workspace.write("data/a.csv", "n\n" + "skip\n" * 90 + "1\n" * 9 + "x\n")
    workspace.write("steps.py", "def wanted(record):\n    return record['n'] != 'skip'\n")
    steps = [{"filter": "steps:wanted"}, {"schema": {"fields": [{"name": "n", "type": "integer"}]}}]
    workspace.pipeline(transforms=steps, on_rejects={"fail_above": "9.5%"})
    assert workspace.run(*flags).json["too_many_rejects"] == "1 of 10 documents is open, which is more than 9.5%"


@pytest.mark.parametrize("flags", [[], ["--dry-run"]])
@pytest.mark.parametrize("destination", [None, TO_SAP], ids=["file", "sap"])
def test_the_rows_of_several_tables_are_one_document(workspace, destination, flags):
    three_tables(workspace, destination, on_rejects={"fail_above": "49%"})
    tables(workspace, items="1,10,PUMP 2,10,NUT 1,20,SEAL")
    ran = workspace.run(*flags).json
    assert ran["too_many_rejects"] == "1 of 2 documents is open, which is more than 49%"
    assert [file["name"] for file in ran["provenance"]["files"]] == ["orders.csv", "items.csv", "schedules.csv"]


@pytest.mark.parametrize("flags", [[], ["--dry-run"]])
def test_a_document_that_only_waits_for_its_parent_is_not_open(chain, flags):
    chain.with_orders_that_wait()
    assert chain.run("--all", *flags) == (1, ORDER)
    assert (chain.ran.lines[2]["rejected"], chain.ran.lines[2]["waiting"]) == (4, 3)


def test_documents_are_counted_without_a_ledger_too(workspace):
    workspace.write("data/o.csv", csv(1, 1, 1, (2, BAD)))
    destination = {"connection": "sap", **ORDERS, "group_by": "order", "ledger": False}
    workspace.pipeline(destination=destination, on_rejects={"fail_above": "49%"})
    ran = workspace.run().json
    assert (ran["too_many_rejects"], ran["account"]["rows"]) == ("1 of 2 documents is open, which is more than 49%", 4)


def test_a_document_in_doubt_holds_back_whatever_the_rule(chain):
    chain.partners(good=4, on_rejects="warn")
    chain.mock.faults.lose_commit_reply = 1
    assert chain.run("--all") == (3, WITHOUT_ORDERS)
    chain.mock.faults.lose_commit_reply = 0
    assert chain.run("--all") == (1, WITHOUT_ORDERS)
    assert chain.ran.lines[-1]["held_back"] == ["partners: 1 document is in doubt"]


def test_the_exit_code_is_the_highest_and_a_mistake_stops_only_its_own_branch(chain):
    chain.partners(good=1, bad=1, on_rejects="warn")
    chain.posting("orders", csv(101), transforms=[{"map": "absent:step"}], depends_on="partners")
    assert chain.run("--all") == (2, ORDER[:3]) and "pipelines/orders.yaml" in chain.ran.err
    assert chain.ran.lines[2]["fatal_code"] == "bad_user_code"
    assert chain.ran.lines[3]["held_back"] == ["orders: its run failed"]


def test_an_interrupt_ends_all(chain):
    chain.workspace.write("stop.py", "def now(record):\n    raise KeyboardInterrupt\n")
    chain.partners(good=1, transforms=[{"map": "stop:now"}])
    assert chain.run("--all") == (3, ["partners"]) and len(chain.ran.lines) == 1


def test_a_full_refresh_of_all_asks_once_before_anything_runs(chain):
    chain.run("orders")
    refused = chain.cartage("run", "--all", "--full-refresh")
    assert (refused.code, chain.posted) == (3, 2) and "of orders would be sent again" in refused.err


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ([], "name a pipeline, or pass --all"),
        (["--upstream"], "name a pipeline, or pass --all"),
        (["orders", "--all"], "name a pipeline, or pass --all"),
        (["--all", "--destination", "sap"], "is for one pipeline"),
        (["--all", "--new-load"], "the question of one pipeline"),
    ],
)
def test_flags_that_do_not_go_together(chain, arguments, problem):
    refused = chain.cartage("run", *arguments)
    assert (refused.code, chain.posted) == (2, 0) and problem in refused.err


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({"depends_on": "invoices"}, "in a circle"),
        ({"depends_on": "plnts"}, "Did you mean 'plants'?"),
        ({"on_rejects": {"fail_above": 0.05}}, "expected a percentage"),
        ({"on_rejects": {"fail_above": "101%"}}, "expected a percentage"),
        ({"on_rejects": {"fail_abov": "5%"}}, "Did you mean 'fail_above'?"),
        ({"on_rejects": "5%"}, "{fail_above: 5%}"),
    ],
)
def test_a_mistake_in_the_yaml_stops_all_before_the_first(chain, keys, problem):
    chain.partners(good=1, **keys)
    refused = chain.cartage("run", "--all")
    assert (refused.code, refused.out) == (2, "") and problem in refused.err and "partners.yaml:" in refused.err


def test_forgetting_all_lets_a_test_system_start_afresh(chain):
    chain.run("orders", "--upstream")
    forgot = chain.cartage("ledger", "forget", "--all", "--yes")
    assert [line.partition(".")[0] for line in forgot.out.splitlines()] == [
        "Forgot 2 entries of orders",
        "Forgot 4 entries of partners",
    ]
    assert chain.run("--all") == (0, ORDER) and chain.posted == 12


def test_nothing_is_forgotten_while_any_document_is_in_doubt(chain):
    chain.run("orders")
    chain.mock.faults.lose_commit_reply = 1
    chain.run("partners")
    assert chain.cartage("ledger", "forget", "--all", "--yes").code == 3
    assert len(chain.cartage("ledger", "list", "orders", "--json").lines) == 2
