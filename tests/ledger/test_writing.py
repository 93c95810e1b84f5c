"""How the ledger is written, and what it speaks for."""

import json
import re

import pytest

from cartage_core.ledger.ledger import open_ledger
from cartage_core.state.folder import StateFolder
from cartage_core.storage.local import LocalStore
from tests.support.posting import BAD, Orders, once
from tests.support.sap import DROP, MATERIALS, ORDERS, scripted


def test_a_rerun_sends_only_the_fixed_rows(stored_orders):
    orders = stored_orders
    orders.file(*range(1, 19), (19, BAD), (20, BAD))
    assert orders.run().counts("ok", "rejected") == (18, 2)
    again = orders.run()
    assert (again.code, *again.counts("skipped", "sent", "state_advanced")) == (1, 18, 2, False)
    orders.file(*range(20, 0, -1), 21)
    assert orders.run().json["fatal_code"] == "repeated_rows"  # two rejects have gone, and three rows are new
    fixed = orders.run("--same-load")
    assert (fixed.code, *fixed.counts("skipped", "ok", "state_advanced")) == (0, 18, 3, True)
    assert orders.committed == once(*range(1, 22))


def test_the_journal_is_compacted_when_a_run_ends(stored_orders):
    stored_orders.file(1, 2, 3)
    stored_orders.run()
    header, *lines = map(json.loads, stored_orders.stored("ledger.jsonl").splitlines())
    assert (header["version"], header["count"]) == (2, 3)
    assert [entry["state"] for line in lines for entry in line["entries"]] == ["loaded"] * 3
    assert not stored_orders.bucket or not [key for key in stored_orders.bucket.keys() if "/ledger/" in key]  # noqa: SIM118


@pytest.mark.parametrize(("bapi", "in_doubt_at"), [("creates", ["COMMIT"]), ("commits itself", ["SAVEDATA", "COMMIT"])])
def test_the_intent_is_on_disk_before_anything_can_be_committed(workspace, bapi, in_doubt_at):
    seen = {}

    def answer(function, params):
        with open_ledger(StateFolder(LocalStore(workspace.root / ".cartage/state"), "p", "dev")) as ledger:
            seen[function.split("_")[-1]] = list(ledger.entries("in_doubt"))
        return {"RETURN": [], "SALESDOCUMENT": "4711"} if "SALESORDER" in function else None

    with scripted(answer) as server:
        orders = Orders(workspace, server)
        orders.file(1)
        if bapi == "commits itself":
            workspace.write("data/orders.csv", "material,type\nA,FERT\n")
            orders.pipeline(**MATERIALS)
        assert orders.run().code == 0
    assert [call for call, doubts in seen.items() if doubts] == in_doubt_at
    assert bapi != "creates" or seen["COMMIT"][0]["created"] == {"SALESDOCUMENT": "4711"}


def test_counts_hold_after_a_fatal_error(workspace):
    replies = iter([None, {"RETURN": {"TYPE": "E", "MESSAGE": "update failed"}}, None, DROP])

    def answer(function, params):
        return next(replies) if "COMMIT" in function else {"RETURN": [], "SALESDOCUMENT": "1"}

    with scripted(answer) as server:
        orders = Orders(workspace, server)
        orders.file(*range(1, 8))
        ran = orders.run()
    assert (ran.code, *ran.counts("ok", "rejected", "in_doubt", "not_sent", "sent")) == (3, 2, 1, 1, 3, 4)
    assert ran.json["fatal"] and not ran.json["state_advanced"]
    assert len(workspace.jsonl(ran.json["rejects_path"])) == 1


@pytest.mark.parametrize(
    "command",
    [("run", "p", "--advance-state"), ("run", "p", "--full-refresh", "--resend"), ("state", "reset", "p", "-y")],
)
def test_a_record_in_doubt_is_never_sent_again_by_itself(stored_orders, command):
    orders = stored_orders
    orders.file(1, 2)
    orders.lose_a_reply()
    orders.cartage(*command)
    ran = orders.run()
    assert (ran.code, ran.json["unresolved"]) == (1, 1) and "in doubt" in ran.err
    assert orders.committed == once(1, 2)
    assert [entry["source"] for entry in orders.entries("--status", "in_doubt")] == ["orders.csv:2"]


@pytest.mark.parametrize("options", [{}, {"key": "order"}])
@pytest.mark.parametrize(("verdict", "times"), [("--loaded", 1), ("--not-loaded", 2)])
def test_resolving_settles_a_doubt_even_after_state_has_advanced(orders, options, verdict, times):
    orders.pipeline(**options)
    orders.file(1, 2)
    orders.lose_a_reply()
    assert orders.run("--advance-state").code == 1
    assert orders.cartage("ledger", "resolve", "p", "nonsense", verdict).code == 2
    assert orders.cartage("ledger", "resolve", "p", orders.entries()[0]["id"], verdict).code == 0
    assert orders.run().code == 0
    assert orders.committed == {1: times, 2: 1}


def test_export_gives_old_and_new_keys_of_confirmed_documents(orders):
    orders.pipeline(key="order")
    orders.file(1, 2)
    orders.lose_a_reply()
    orders.run()
    header, row = orders.cartage("ledger", "export", "p").out.splitlines()
    assert header == "order,SALESDOCUMENT,_source,_run" and row.startswith("2,")
    orders.cartage("ledger", "resolve", "p", "1", "--loaded", "--created", "SALESDOCUMENT=0042")
    assert "1,0042,orders.csv:2" in orders.cartage("ledger", "export", "p").out


def test_the_ledger_holds_keys_and_no_other_contents(orders):
    orders.pipeline(key="order")
    orders.file(("918273", "CONFIDENTIAL"))
    orders.run()
    assert "918273" in orders.stored("ledger.jsonl") and "CONFIDENTIAL" not in orders.stored("ledger.jsonl")


@pytest.mark.parametrize("name", ["state.json", "ledger.jsonl", "dlt.tar.gz", "history.json"])
@pytest.mark.parametrize("content", ["", '{"version": 1, "fil'])
def test_damaged_state_is_named_and_reloads_nothing(stored_orders, name, content):
    stored_orders.file(1)
    stored_orders.run()
    stored_orders.file(1, 2)
    stored_orders.store(name, content)
    ran = stored_orders.run()
    assert ran.code == 3 and f"p/dev/{name} is damaged" in ran.err
    assert stored_orders.committed == once(1)


def test_a_ledger_that_is_cut_short_or_gone_is_noticed(orders):
    orders.file(1)
    orders.run()
    orders.store("ledger.jsonl", orders.stored("ledger.jsonl")[:-20])
    assert "holds 0 of its 1 entries" in orders.run().err
    (orders.workspace.root / ".cartage/state/p/dev/ledger.jsonl").unlink()
    assert "ledger.jsonl is damaged: it is missing" in orders.run().err


def test_a_line_torn_by_a_crash_is_dropped(orders):
    orders.file(1)
    orders.run()
    orders.store("ledger.jsonl", orders.stored("ledger.jsonl") + '{"entries":[{"id":"x","sta')
    orders.file(1, 2)
    assert orders.run().counts("skipped", "ok") == (1, 1)
    assert len(orders.entries()) == 2


def test_a_newer_format_is_refused(orders):
    orders.store("state.json", '{"version": 2}')
    assert "format version 2" in orders.run().err


def test_another_system_stops_the_run_until_the_ledger_is_moved_or_forgotten(stored_orders):
    orders = stored_orders
    orders.file(1)
    orders.run()
    orders.workspace.connection("sap", "sap", transport="mock", client="200", url=orders.mock.url)
    stopped = orders.run()
    assert stopped.code == 3 and "client 100" in stopped.err and "client 200" in stopped.err
    assert orders.cartage("ledger", "move", "p").code == 0
    assert (orders.run().code, orders.committed) == (0, {1: 1})
    orders.workspace.connection("sap", "sap", transport="mock", client="300", url=orders.mock.url)
    assert orders.cartage("ledger", "forget", "p", "-y").code == 0
    assert (orders.run().code, orders.committed) == (0, {1: 2})


@pytest.mark.parametrize(("command", "times"), [(("move", "p", "--from", "old"), 1), (("forget", "old", "-y"), 2)])
def test_a_ledger_under_the_former_name_stops_the_run(stored_orders, command, times):
    orders = stored_orders
    orders.pipeline(name="old")
    orders.file(1, (2, BAD))
    orders.run()
    orders.pipeline(name="new")
    stopped = orders.run()
    assert stopped.code == 3 and "ledger move new --env dev --from old" in stopped.err
    assert orders.cartage("ledger", *command).code == 0
    assert (orders.run().code, orders.committed) == (1, {1: times})


def test_another_key_stops_the_run(orders):
    orders.pipeline(key="order")
    orders.file(1)
    orders.run()
    orders.pipeline(key=["order", "customer"], incremental=False)
    assert (orders.run().code, orders.committed) == (3, once(1))


def test_a_full_refresh_of_created_documents_needs_a_yes(stored_orders):
    orders = stored_orders
    orders.file(1, 2)
    orders.run()
    refused = orders.run("--full-refresh")
    assert refused.code == 3 and "2 loaded records" in refused.err and orders.committed == once(1, 2)
    ran = orders.run("--full-refresh", "--resend")
    assert ran.code == 0 and orders.committed == {1: 2, 2: 2}
    assert "SALESDOCUMENT" in orders.stored(f"ledger-archive/{ran.json['run_id']}.jsonl")


def test_state_reset_says_what_would_be_sent_again_and_asks(orders):
    orders.file(1, 2)
    orders.run()
    declined = orders.workspace.process("cartage", "state", "reset", "p", stdin="n\n")
    assert declined.code == 0 and "2 loaded records of p would be sent again" in declined.out
    assert orders.run().json["read"] == 0
    assert "archived as" in orders.workspace.process("cartage", "state", "reset", "p", stdin="y\n").out
    assert orders.run().json["ok"] == 2


@pytest.mark.parametrize(
    ("flags", "options"), [(["--dry-run"], {}), (["--simulate"], {}), (["-e", "dev"], {"commit": "none"})]
)
def test_a_rehearsal_writes_its_rejects_and_changes_nothing_else(orders, flags, options):
    orders.pipeline(**options)
    orders.file(1, (2, BAD))
    ran = orders.run("--advance-state", *flags)
    assert (ran.code, *ran.counts("ok", "rejected", "not_sent", "state_advanced")) == (1, 0, 1, 1, False)
    assert orders.committed == {}
    assert [path.name for path in (orders.workspace.root / ".cartage").iterdir()] == ["rejects"]


def test_a_misspelt_created_key_settles_nothing(orders):
    orders.pipeline(key="order")
    orders.file(1)
    orders.lose_a_reply()
    resolve = ("ledger", "resolve", "p", "1", "--loaded", "--created")
    ran = orders.cartage(*resolve, "SALESDOKUMENT=42")
    assert ran.code == 2 and "Did you mean 'SALESDOCUMENT'" in ran.err
    assert orders.cartage(*resolve, "DELIVERY=80").code == 0
    assert "1,0000010001,80," in orders.cartage("ledger", "export", "p").out


def test_the_command_that_a_stopped_run_suggests_works_with_several_destinations(orders):
    orders.file(1)
    orders.run()
    source = {"connection": "files", "path": "*.csv", "incremental": True}
    orders.workspace.pipeline(source=source, destinations=[{"connection": "sap", **ORDERS}, {"connection": "exports"}])
    (command,) = re.findall(r"run 'cartage (ledger move .*)'", orders.workspace.run().err)
    assert orders.cartage(*command.split()).code == 0
    assert (orders.workspace.run().code, orders.committed) == (0, once(1))
