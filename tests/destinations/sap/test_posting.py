import re
import threading
from collections import Counter
from contextlib import suppress

import pytest

from cartage_core.errors import CartageError, FatalRunError
from tests.support.needs import free_port
from tests.support.sap import DROP, MATERIALS, ORDERS, Journal, destination, material, order, scripted, serve

SESSIONS = {"sessions": True}
LOCKED = {"RETURN": [{"TYPE": "E", "ID": "V1", "NUMBER": "042", "MESSAGE": "Being processed"}]}
Z_FUNCTION = "function: Z_POST\nparameters:\n  IV_ID: { kind: scalar, type: CHAR 5 }\n"
Z_OPTIONS = {"bapi": "Z_POST", "mapping": {"order": "IV_ID"}}


def on(name, *replies):
    """Answers the calls of one function with `replies` in turn, and everything else with success."""
    remaining = iter(replies)
    return lambda function, params: next(remaining, None) if name in function else None


def stopped(journal, sink):
    with pytest.raises(FatalRunError) as raised:
        journal.post(sink)
    return str(raised.value)


def test_per_record_commits_or_rolls_back_each_call():
    seen = []

    def answer(function, params):
        seen.append(params)
        return {"RETURN": [{"TYPE": "E", "MESSAGE": "No"}]} if "ROH" in str(params) else None

    with scripted(answer) as server:
        journal = Journal([material(1), material(2, "ROH"), material(3, "TOO LONG")])
        journal.post(destination(MATERIALS, server.url))
    assert server.calls == ["SAVEDATA", "COMMIT", "SAVEDATA", "ROLLBACK"]
    assert (seen[1], seen[3], set(server.sessions)) == ({"WAIT": "X"}, {}, {None})
    assert journal.statuses == ["loaded", "rejected", "rejected"]
    assert (journal[1].message, journal[1].details) == ("No", [{"TYPE": "E", "MESSAGE": "No"}])


@pytest.mark.parametrize("shape", [dict, lambda row: [{"TYPE": "S"}, row]], ids=["structure", "table"])
@pytest.mark.parametrize("kind", ["E", "A", "X", "W", "S", "I", ""])
def test_return_is_a_structure_or_a_table(shape, kind):
    with scripted(on("SAVEDATA", {"RETURN": shape({"TYPE": kind, "MESSAGE": "m"})})) as server:
        outcome = Journal([material(1)]).post(destination(MATERIALS, server.url))[0]
    assert (outcome.status, bool(outcome.warnings)) == (
        "rejected" if kind in ("E", "A", "X") else "loaded",
        kind == "W",
    )


def test_the_cause_is_the_message_less_its_variables():
    rows = [
        {"TYPE": "E", "ID": "M3", "NUMBER": "305", "MESSAGE": f"Material {n} is unknown", "MESSAGE_V1": f"000{n}"}
        for n in (17, 18)
    ]
    with scripted(on("SAVEDATA", *({"RETURN": row} for row in rows))) as server:
        journal = Journal([material(1), material(2)]).post(destination(MATERIALS, server.url))
    assert journal[0].cause == journal[1].cause == "M3 305 Material ... is unknown"


def test_an_empty_item_is_not_dropped_and_the_message_about_it_names_its_line():
    rows = [order(1, name, _source=f"o.csv:{line}") for line, name in [(2, "PUMP"), (7, ""), (9, "PUMP")]]
    assert Journal([rows]).post(destination(ORDERS))[0].message == "ORDER_ITEMS_IN-MATERIAL is required (at o.csv:7)"


def test_a_commit_that_answers_with_an_error_is_a_reject():
    with serve(fail_commit=1) as mock:
        journal = Journal([order(1)]).post(destination(ORDERS, mock.url))
    assert (journal.statuses, mock.committed()) == (["rejected"], [])
    assert journal[0].message == "the commit failed: The update was terminated"


def test_the_intent_holds_the_provisional_key_and_precedes_the_commit():
    journal, intents = Journal([order(1)]), {}

    def answer(function, params):
        intents[function.split("_")[-1]] = list(journal.intents.values())
        return {"RETURN": [], "SALESDOCUMENT": "0000000042"}

    with scripted(answer, SESSIONS) as server:
        journal.post(destination(ORDERS, server.url))
    assert intents == {"CREATEFROMDAT2": [], "COMMIT": [{"SALESDOCUMENT": "0000000042"}]}
    assert journal[0].created == {"SALESDOCUMENT": "0000000042"}


@pytest.mark.parametrize(("options", "calls"), [(ORDERS, ["CREATEFROMDAT2"]), (MATERIALS, [])])
def test_nothing_is_committed_once_the_journal_fails(options, calls):
    class Full(Journal):
        def intend(self, documents, created=()):
            raise FatalRunError("disk full")

    with scripted(ping=SESSIONS) as server:
        assert stopped(Full([order(1) | material(1)] * 3), destination(options, server.url)) == "disk full"
    assert server.calls == calls


@pytest.mark.parametrize("key", ["", "0000000000"])
def test_success_without_a_document_number_is_a_reject(key):
    with scripted(on("CREATE", {"RETURN": [], "SALESDOCUMENT": key}), SESSIONS) as server:
        journal = Journal([order(1)]).post(destination(ORDERS, server.url))
    assert server.calls == ["CREATEFROMDAT2", "ROLLBACK"]
    assert "returned no SALESDOCUMENT" in journal[0].message


def test_an_answer_without_messages_is_not_taken_for_success():
    with scripted(on("CREATE", {"ET_RETURN": []}), SESSIONS) as server:
        assert "has no RETURN" in stopped(Journal([order(1)]), destination(ORDERS, server.url))
    assert "COMMIT" not in server.calls


@pytest.mark.parametrize("options", [ORDERS, MATERIALS], ids=["creates", "commits itself"])
@pytest.mark.parametrize(("retries", "status", "last"), [(2, "loaded", "COMMIT"), (1, "rejected", "ROLLBACK")])
def test_a_lock_is_retried_after_a_rollback(options, retries, status, last):
    with scripted(on(options["bapi"], LOCKED, LOCKED), SESSIONS) as server:
        sink = destination(options, server.url, lock_retries=retries, lock_wait=0)
        assert Journal([order(1) | material(1)]).post(sink).statuses == [status]
    assert server.calls[1::2] == ["ROLLBACK"] * retries + [last]


def test_the_wait_for_a_lock_doubles(monkeypatch):
    waits, real = [], threading.Event.wait
    monkeypatch.setattr(threading.Event, "wait", lambda self, t=None: real(self) if t is None else waits.append(t))
    with scripted(on("CREATE", *[LOCKED] * 4), SESSIONS) as server:
        Journal([order(1)]).post(destination(ORDERS, server.url, lock_wait=10))
    assert waits == [10, 20, 40, 60]


def test_a_lock_is_known_by_its_number_not_its_words():
    reply = {"RETURN": [{"TYPE": "E", "ID": "CC", "NUMBER": "197", "MESSAGE": "The object is locked"}]}
    with scripted(on("CREATE", reply, reply)) as server:
        assert Journal([order(1)]).post(destination(ORDERS, server.url)).statuses == ["rejected"]
        assert Journal([order(1)]).post(destination(ORDERS, server.url, lock_messages=["CC 197"])).statuses == [
            "loaded"
        ]


@pytest.mark.parametrize("bad", ["ZXX", "TOO LONG"], ids=["refused by SAP", "misfit"])
@pytest.mark.parametrize(("on_error", "loaded"), [("reject", [0, 1, 2, 6]), ("isolate", [0, 1, 2, 3, 5, 6])])
def test_per_batch_rejects_or_isolates(bad, on_error, loaded):
    with serve() as mock:
        sink = destination(MATERIALS, mock.url, batch_size=3, commit="per_batch", on_batch_error=on_error)
        journal = Journal([material(n, bad if n == 4 else "FERT") for n in range(7)]).post(sink)
    assert journal.statuses == ["loaded" if n in loaded else "rejected" for n in range(7)]
    assert [(int(one["keys"][0]), one["times"]) for one in mock.committed()] == [(n, 1) for n in loaded]
    assert journal[3].details == []


def test_an_isolated_batch_reports_the_keys_of_its_last_attempt():
    with serve() as mock:
        sink = destination(ORDERS, mock.url, commit="per_batch", on_batch_error="isolate")
        journal = Journal([order(1), order(2, ""), order(3)]).post(sink)
    assert [[journal[n].created["SALESDOCUMENT"]] for n in (0, 2)] == [one["keys"] for one in mock.committed()]
    assert journal[0].created == {"SALESDOCUMENT": "0000010003"}


@pytest.mark.parametrize("commit", ["per_batch", "none"])
def test_only_per_record_is_allowed_where_a_creating_function_may_commit_itself(workspace, commit):
    workspace.write("sap/Z_POST.yaml", Z_FUNCTION)
    with pytest.raises(CartageError, match="may commit by itself"):
        destination(Z_OPTIONS, root=workspace.root, commit=commit)
    workspace.write("sap/Z_POST.yaml", Z_FUNCTION + "commits_itself: false")
    assert destination(Z_OPTIONS, root=workspace.root, commit=commit).terms().updates is False


def test_commit_none_neither_commits_nor_intends():
    with scripted(on("SAVEDATA", None, {"RETURN": {"TYPE": "E"}})) as server:
        sink = destination(MATERIALS, server.url, commit="none")
        journal = Journal([material(1), material(2)]).post(sink)
    assert (server.calls, journal.intents, sink.terms().commits) == (["SAVEDATA"] * 2, {}, False)
    assert journal.statuses == ["rehearsed", "rejected"]


def test_a_dry_run_does_not_connect():
    sink = destination(MATERIALS, f"http://127.0.0.1:{free_port()}")
    assert Journal([material(1), material(2, "TOO LONG")]).post(sink, "dry_run").statuses == ["rehearsed", "rejected"]
    journal = Journal([material(1)])
    assert "cannot reach the mock" in stopped(journal, sink)
    assert journal.statuses == ["not sent"]


def test_simulate_calls_the_test_run():
    seen = []
    with scripted(lambda function, params: seen.append(params.get("TESTRUN"))) as server:
        journal = Journal([order(1)]).post(destination(ORDERS, server.url), "simulate")
    assert (server.calls, seen[0]) == (["CREATEFROMDAT2", "ROLLBACK"], "X")
    assert (journal.statuses, journal.intents) == (["rehearsed"], {})


def test_simulate_calls_the_check_function_of_accounting():
    options = {
        "bapi": "BAPI_ACC_DOCUMENT_POST",
        "mapping": {"amount": "CURRENCYAMOUNT[].AMT_DOCCUR"},
        "constants": {"DOCUMENTHEADER.COMP_CODE": "1000", "ACCOUNTGL[].GL_ACCOUNT": "8"},
    }
    documents = [[{"amount": "0.1"}, {"amount": amount}] for amount in ("-0.1", "-0.2")]
    assert Journal(documents).post(destination(options), "simulate").statuses == ["rehearsed", "rejected"]
    with scripted() as server:
        Journal(documents[:1]).post(destination(options, server.url), "simulate")
    assert server.calls == ["CHECK", "ROLLBACK"]


def test_simulate_refuses_without_a_test_run():
    with pytest.raises(CartageError, match="BAPI_MATERIAL_SAVEDATA has no test run"):
        Journal([]).post(destination(MATERIALS), "simulate")


def test_a_drop_before_the_commit_replays_the_whole_unit_on_a_new_session():
    with scripted(on("CREATE", None, DROP), SESSIONS) as server:
        journal = Journal([order(1), order(2)]).post(destination(ORDERS, server.url, commit="per_batch"))
    assert (journal.statuses, server.calls) == (["loaded"] * 2, ["CREATEFROMDAT2"] * 4 + ["COMMIT"])
    assert server.sessions[1] != server.sessions[2] == server.sessions[4]


@pytest.mark.parametrize(
    ("options", "answer", "ping", "statuses", "sent"),
    [
        (ORDERS, ("COMMIT", None, DROP), SESSIONS, ["loaded", "in doubt", "not sent"], 2),
        (ORDERS, ("COMMIT", None, 500), SESSIONS, ["loaded", "in doubt", "not sent"], 2),
        (ORDERS, ("COMMIT", None, 404), SESSIONS, ["loaded", "not sent", "not sent"], 2),
        (ORDERS, ("CREATE", None, 500), SESSIONS, ["loaded", "not sent", "not sent"], 2),
        (ORDERS, ("CREATE", None, DROP), None, ["loaded", "not sent", "not sent"], 2),
        (ORDERS, ("CREATE", None, *[DROP] * 9), SESSIONS, ["loaded", "not sent", "not sent"], 5),
        (MATERIALS, ("SAVEDATA", None, DROP), SESSIONS, ["loaded", "in doubt", "not sent"], 2),
        (MATERIALS, ("SAVEDATA", None, 400), SESSIONS, ["loaded", "not sent", "not sent"], 2),
        (MATERIALS, ("COMMIT", None, 404), SESSIONS, ["loaded", "in doubt", "not sent"], 2),
        (MATERIALS | {"commit": "per_batch"}, ("SAVE", None, DROP), None, ["in doubt", "in doubt", "not sent"], 2),
    ],
)
def test_any_other_failure_stops_the_run_and_leaves_the_right_records_in_doubt(options, answer, ping, statuses, sent):
    journal = Journal([order(n) | material(n) for n in range(3)])
    with scripted(on(*answer), ping) as server:
        said = stopped(journal, destination(options, server.url))
    assert journal.statuses == statuses
    assert ("ledger resolve" in said) == ("in doubt" in statuses)
    assert server.calls.count(options["bapi"].split("_")[-1]) == sent


def test_what_a_killed_run_left_in_a_shared_transaction_is_rolled_back_first():
    with scripted() as server:
        Journal([order(1)]).post(destination(ORDERS, server.url))
    assert server.calls == ["ROLLBACK", "CREATEFROMDAT2", "COMMIT"]


@pytest.mark.parametrize("options", [ORDERS, MATERIALS], ids=["creates", "commits itself"])
@pytest.mark.parametrize("more", [{}, {"sessions": 4}, {"commit": "per_batch", "on_batch_error": "isolate"}], ids=str)
def test_under_random_faults_the_journal_agrees_with_sap(options, more):
    faults = dict.fromkeys(["drop_before", "drop_after", "lose_commit_reply", "fail_commit", "lock"], 0.04)
    fates, waiting = {}, [str(n) for n in range(1, 120)]
    with serve(seed=1, **faults) as mock:
        sink = destination(options, mock.url, batch_size=3, lock_wait=0, **more)
        while waiting:
            journal = Journal([order(n) | material(n) for n in waiting])
            with suppress(FatalRunError):
                journal.post(sink)
            fates |= zip(waiting, journal.statuses, strict=True)
            waiting = [n for n in waiting if fates[n] == "not sent"]
    committed = Counter()
    for one in mock.committed():
        [number] = set(re.findall(r"'MATERIAL': '0+(\d+)'", str(one["params"])))
        committed[number] += one["times"]
    allowed = {"loaded": {1}, "rejected": {0}, "in doubt": {0, 1}}
    assert set(fates.values()) >= {"loaded", "in doubt"}
    assert [n for n, fate in fates.items() if committed[n] not in allowed[fate]] == []


def test_all_mocks_are_one_system():
    scopes = [destination(ORDERS, url).terms().scope for url in (None, "http://localhost:8765")]
    assert scopes[0] == scopes[1] == {"system": "mock", "client": "", "bapi": ORDERS["bapi"]}


@pytest.mark.parametrize(("number", "status", "calls"), [("0042", "in doubt", 1), ("0000", "rejected", 2)])
def test_a_number_beside_an_error_is_in_doubt_where_the_function_may_commit_itself(workspace, number, status, calls):
    workspace.write("sap/Z_POST.yaml", Z_FUNCTION + "created: [EV_ID]")
    journal = Journal([order(1)])
    with scripted(on("Z_POST", *[LOCKED | {"EV_ID": number}] * 2), SESSIONS) as server, suppress(FatalRunError):
        journal.post(destination(Z_OPTIONS, server.url, workspace.root, lock_wait=0, lock_retries=1))
    assert (journal.statuses, server.calls.count("POST")) == ([status], calls)


def test_each_way_of_being_rejected_has_its_code():
    with serve() as mock:
        sink = destination(MATERIALS, mock.url, batch_size=2, commit="per_batch")
        journal = Journal([material(1), material(2, "ZXX"), material(3), material(4, "TOO LONG")]).post(sink)
        assert [journal[n].code for n in range(4)] == ["held_back", "refused", "held_back", "unfit"]
        mock.faults.fail_commit = 1
        assert Journal([material(5)]).post(sink)[0].code == "not_committed"


def test_a_system_that_cannot_be_reached_and_a_call_that_fails_have_their_codes():
    with pytest.raises(FatalRunError) as unreachable:
        Journal([order(1)]).post(destination(ORDERS, f"http://127.0.0.1:{free_port()}"))
    with scripted(on("COMMIT", DROP), SESSIONS) as server, pytest.raises(FatalRunError) as failed:
        Journal([order(1)]).post(destination(ORDERS, server.url))
    assert (unreachable.value.code, failed.value.code) == ("unreachable", "call_failed")


def test_the_mock_in_this_process_is_posted_to_as_sap_is():
    journal = Journal([order(n) for n in range(20)]).post(destination(ORDERS, sessions=3))
    assert journal.statuses == ["loaded"] * 20
    assert [journal.intents[one] for one in journal.documents] == [journal[n].created for n in range(20)]
