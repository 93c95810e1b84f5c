"""A posting destination that the core knows only by its entry point gets the ledger and parallel sessions."""

import threading

import pytest

from cartage_core.contracts.calls import CallFailed
from tests.support.adapters import case_of
from tests.support.pigeonholes import Clerk

SEND = Clerk.send


@pytest.fixture
def case(request):
    return case_of("destination", "pigeonholes", request)


def test_its_sessions_post_at_the_same_time(case, monkeypatch):
    together = threading.Barrier(4, timeout=30)

    def send(clerk, n):
        together.wait()
        return SEND(clerk, n)

    monkeypatch.setattr(Clerk, "send", send)
    case.pipeline([1, 2, 3, 4], sessions=4)
    assert (case.workspace.run().json["ok"], case.held()) == (4, [1, 2, 3, 4])


def test_a_busy_system_is_tried_again_and_the_ledger_keeps_what_was_created(case):
    case.workspace.write("holes/2.busy", "")
    case.pipeline(key="n")
    assert case.workspace.run().counts("ok", "rejected", "in_doubt") == (3, 0, 0)
    entries = case.workspace.cartage("ledger", "list", "p", "--json").lines
    assert {entry["created"]["file"] for entry in entries} == {
        path.name for path in case.workspace.root.glob("holes/*")
    }


def test_a_lost_reply_leaves_one_document_in_doubt_and_it_is_never_posted_again(case, monkeypatch):
    def send(clerk, n):
        name = SEND(clerk, n)
        if n == 5:
            raise CallFailed("the reply was lost", how="lost")
        return name

    monkeypatch.setattr(Clerk, "send", send)
    case.pipeline(range(30), sessions=3)
    ran = case.workspace.run()
    assert (ran.code, ran.json["in_doubt"]) == (3, 1)
    assert case.workspace.run().counts("in_doubt", "not_sent") == (1, 0)
    assert case.held() == list(range(30))
