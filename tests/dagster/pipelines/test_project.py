"""The project as a whole in Dagster: the same rules as `cartage run --all`."""

import dagster as dg
import pytest

from tests.support.assets import materialize, rows
from tests.support.chain import ORDER


@pytest.mark.parametrize(("good", "made"), [(19, ORDER), (18, ["partners", "plants"])])
def test_fail_above_decides_what_goes_on(chain, good, made):
    chain.workspace.settings(defaults={"on_rejects": {"fail_above": "5%"}})
    chain.partners(good=good, bad=1)
    goes_on = made == ORDER
    assert materialize(chain.workspace, "partners", config={"partners": {"dry_run": True}}).success == goes_on
    run = materialize(chain.workspace)
    check = run.checks["partners:no_rejects"]
    assert (run.success, set(run.made), check.passed) == (goes_on, set(made), False)
    assert check.severity == dg.AssetCheckSeverity["WARN" if goes_on else "ERROR"]
    assert ("1 of 19 documents is open, which is more than 5%" in check.description) != goes_on
    assert materialize(chain.workspace, dg.AssetSelection.checks_for_assets("partners")).success == goes_on


def test_documents_that_wait_hold_nothing_back(chain):
    chain.with_orders_that_wait()
    run = materialize(chain.workspace)
    assert (run.success, set(run.made), run.made["orders"]["waiting"]) == (True, set(ORDER), 3)


def test_a_resend_needs_the_name_of_a_protected_environment_and_is_on_record(chain):
    chain.workspace.settings(protected="dev")
    chain.run("orders")
    again = {"full_refresh": True, "resend": True}
    refused = materialize(chain.workspace, "orders", config={"orders": again})
    assert chain.posted == 2
    assert "Pass the run config 'confirm' with the value dev." in refused.failure_metadata["orders"]["remedy"]

    run = materialize(chain.workspace, "orders", {"orders": again | {"confirm": "dev"}}, {"user": "ana@example.com"})
    stored = chain.cartage("report", "orders", "--json").json["destinations"][0]["runs"][-1]["provenance"]
    assert chain.posted == 4 and stored["by"].startswith(f"ana@example.com in Dagster run {run.result.run_id}, as ")
    assert (run.made["orders"]["run_by"], rows(run.made["orders"]["files"])) == (stored["by"], stored["files"])
