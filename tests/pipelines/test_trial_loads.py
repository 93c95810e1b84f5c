"""Loading a few, stopping early, and taking back what was loaded."""

import pytest

from tests.support.assets import materialize
from tests.support.documents import TO_SAP, three_tables
from tests.support.posting import BAD, account, exported, once, report, retry, sheet
from tests.support.sap import MATERIALS, ORDERS, scripted

KEYS = pytest.mark.parametrize("options", [{}, {"key": "order"}, {"group_by": "order"}], ids=str)


class TestLimit:
    @KEYS
    def test_it_posts_the_first_documents_that_are_not_loaded(self, orders, options):
        orders.pipeline(**options)
        orders.file(1, 2, 3, 4, 5)
        ran = orders.run("--limit", "2", "--advance-state")
        assert (ran.code, ran.counts("ok", "not_sent", "state_advanced"), ran.json["cautions"]) == (
            0,
            (2, 3, False),
            [],
        )
        assert materialize(orders.workspace, config={"p": {"limit": 2}}).success
        assert (orders.committed, account(orders)) == (once(1, 2, 3, 4), {"rows": 5, "loaded": 4, "not_sent": 1})
        assert (orders.run().json["ok"], report(orders)["complete"]) == (1, True)

    def test_it_counts_documents_and_not_rows(self, orders, workspace):
        three_tables(workspace, TO_SAP)
        ran = orders.run("--limit", "1")
        assert (ran.counts("ok", "not_sent"), ran.json["documents"]["not_sent"]) == ((6, 2), 1)

    def test_it_is_refused_for_a_file_which_runs_whole_in_a_chain(self, chain):
        assert chain.cartage("run", "plants", "--limit", "1").code == 2
        assert (chain.run("--all", "--limit", "1")[0], chain.posted, chain.written) == (0, 2, ["invoices", "plants"])

    def test_it_is_refused_for_a_later_destination_before_an_earlier_one_has_posted(self, orders, workspace):
        orders.file(1, 2)
        workspace.pipeline(destinations=[{"connection": "sap", **ORDERS}, {"connection": "exports"}])
        ran = workspace.run("--limit", "1")
        assert (ran.code, orders.committed) == (2, {}) and "p__exports" in ran.err
        assert (workspace.run("--limit", "1", "--destination", "sap").code, orders.committed) == (0, once(1))


class TestStopAfter:
    def run(self, orders, refusals, *, in_dagster=False, **options):
        """`refusals` has SAP's message number for each order that it refuses."""

        def answer(function, params):
            number = refusals.get(int(params.get("ORDER_HEADER_IN", {}).get("PURCH_NO_C", 0)))
            message = {"TYPE": "E", "ID": "F5", "NUMBER": number, "MESSAGE": f"Cause {number}"}
            return {"RETURN": [message]} if number else {"RETURN": [], "SALESDOCUMENT": "1"}

        with scripted(answer) as server:
            orders.workspace.connection("sap", "sap", transport="mock", client="100", url=server.url)
            orders.pipeline(key="order", **options)
            if not in_dagster:
                return orders.run()
            with (orders.workspace.root / "pipelines/p.yaml").open("a") as pipeline:
                pipeline.write("schedule: {dagster: {retries: 2, retry_delay: 0s}}\n")
            return materialize(orders.workspace)

    def test_the_rest_are_not_sent(self, orders):
        orders.file(1, 2, (3, BAD), *range(4, 11))
        ran = self.run(orders, dict.fromkeys(range(2, 11), "201"), stop_after=3)
        assert (ran.code, ran.json["fatal_code"], ran.counts("ok", "rejected", "not_sent")) == (3, "stopped", (1, 4, 5))
        assert account(orders) == {"rows": 10, "loaded": 1, "open": 4, "not_sent": 5}

    def test_in_dagster_it_fails_the_step_which_is_not_retried(self, orders):
        orders.file(*range(1, 11))
        run = self.run(orders, dict.fromkeys(range(2, 11), "201"), in_dagster=True, stop_after=3)
        assert (run.made, run.failure_metadata["p"]["code"], run.retries) == ({}, "stopped", 0)
        assert account(orders) == {"rows": 10, "loaded": 1, "open": 3, "not_sent": 6}

    def test_a_success_or_another_cause_starts_the_count_again(self, orders):
        orders.file(*range(1, 8))
        ran = self.run(orders, {1: "201", 2: "201", 4: "201", 5: "202", 6: "201", 7: "201"}, stop_after=3)
        assert (ran.code, ran.counts("rejected", "not_sent")) == (1, (6, 0))


class TestRelease:
    def release(self, orders, *names):
        return orders.cartage("ledger", "release", "p", *names, "--reason", "reversed by <b>FB08</b>")

    @KEYS
    def test_the_next_run_sends_it_again_and_its_old_number_is_on_record(self, orders, options):
        orders.pipeline(**options)
        orders.file(1, 2)
        orders.run()
        number = orders.entries()[1]["created"]["SALESDOCUMENT"]
        assert self.release(orders, "2" if options else "orders.csv:3").code == 0
        assert (account(orders), len(orders.entries())) == ({"rows": 2, "loaded": 1, "not_sent": 1}, 1)
        assert (orders.run().counts("ok", "skipped"), orders.committed) == ((1, 1), {1: 1, 2: 2})
        assert (account(orders), report(orders)["complete"]) == ({"rows": 2, "loaded": 2}, True)
        (decision,) = [run for run in report(orders)["runs"] if run["kind"] == "release"]
        assert number in decision["about"][0] and "@" in decision["provenance"]["by"]
        orders.cartage("report", "p", "-o", page := orders.workspace.root / "page.html")
        assert "Reason: reversed by &lt;b&gt;FB08&lt;/b&gt;" in page.read_text() and number in page.read_text()

    def test_dagster_sends_it_again_too(self, orders):
        orders.pipeline(key="order")
        orders.file(1, 2)
        assert materialize(orders.workspace).success and self.release(orders, "2").code == 0
        assert (materialize(orders.workspace).made["p"]["ok"], orders.committed) == (1, {1: 1, 2: 2})

    def test_it_may_come_back_with_other_values(self, orders):
        orders.pipeline(key="order")
        orders.file(1, 2)
        orders.run()
        orders.file(1, (2, "SEAL"))
        assert orders.run().json["errors"][0]["code"] == "key_changed"
        self.release(orders, "2")
        assert (orders.run().counts("ok", "rejected"), account(orders)) == ((1, 0), {"rows": 2, "loaded": 2})

    def test_one_that_a_retry_had_fixed_goes_as_it_was_fixed(self, orders, workspace):
        orders.pipeline(key="order")
        orders.file((1, BAD))
        orders.run()
        retry(orders, *sheet(workspace, exported(workspace), material="SEAL"))
        self.release(orders, "1")
        assert (orders.run().code, orders.committed, account(orders)) == (0, {1: 2}, {"rows": 1, "loaded": 1})

    def test_a_document_from_several_tables(self, orders, workspace):
        three_tables(workspace, TO_SAP, source={"incremental": True})
        orders.run()
        self.release(orders, "1")
        assert account(orders) == {"rows": 8, "loaded": 2, "not_sent": 6}
        assert (orders.run().json["ok"], account(orders)) == (6, {"rows": 8, "loaded": 8})

    @pytest.mark.parametrize(("is_renamed", "read"), [(False, 3), (True, 4)])
    def test_a_document_from_several_files_goes_again_whole(self, orders, is_renamed, read):
        orders.pipeline(group_by="order")
        orders.file((1, "PUMP"), name="a.csv")
        second = orders.file((1, "SEAL"), 2, name="b.csv")
        orders.file(3, name="c.csv")
        orders.run()
        if is_renamed:
            second.rename(second.with_name("d.csv"))
            orders.run()
        self.release(orders, "1")
        ran = orders.run()
        assert (ran.code, ran.counts("read", "ok"), orders.committed) == (0, (read, 2), {1: 2, 2: 1, 3: 1})
        assert account(orders) == {"rows": 4, "loaded": 4}

    def test_every_update_of_a_key_goes_again(self, orders, workspace):
        workspace.pipeline(destination={"connection": "sap", **MATERIALS, "key": "material"})
        workspace.write("data/m.csv", "material,type\n1,FERT\n1,ROH\n2,FERT\n")
        orders.run()
        self.release(orders, "1")
        assert (orders.run().json["ok"], account(orders)) == (2, {"rows": 3, "loaded": 3})

    def test_nothing_is_released_if_one_key_is_not_loaded(self, orders):
        orders.pipeline(key="order")
        orders.file(1)
        orders.run()
        assert (self.release(orders, "1", "9").code, len(orders.entries())) == (2, 1)


def test_a_dismissal_keeps_its_reason(orders):
    orders.pipeline(key="order")
    orders.file((1, BAD))
    orders.run()
    orders.cartage("rejects", "dismiss", "p", "--all", "--reason", "cancelled in the old system")
    decision = report(orders)["runs"][-1]
    assert (decision["reason"], decision["about"]) == ("cancelled in the old system", ["orders.csv:2 (1)"])
