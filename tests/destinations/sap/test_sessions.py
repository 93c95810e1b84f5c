import threading

import pytest

from cartage_core.errors import CartageError
from tests.support.sap import MATERIALS, ORDERS, Journal, destination, material, order, scripted, serve

SESSIONS = {"sessions": True}


def test_sessions_post_at_the_same_time_each_with_its_own_header():
    together = threading.Barrier(4, timeout=30)

    def answer(function, params):
        if "CREATE" in function:
            together.wait()

    with scripted(answer, SESSIONS) as server:
        journal = Journal([order(n) for n in range(4)]).post(destination(ORDERS, server.url, sessions=4))
    assert journal.statuses == ["loaded"] * 4
    assert [server.sessions.count(session) for session in set(server.sessions)] == [2] * 4


@pytest.mark.parametrize("commit", ["per_record", "per_batch"])
@pytest.mark.parametrize("known_by", ["the BAPI's object", "the pipeline's key"])
def test_the_order_within_one_key_is_kept(commit, known_by):
    keys = [n * n % 11 for n in range(150)]
    by_object = known_by == "the BAPI's object"
    rows = [material(key if by_object else n) | {"n": n} for n, key in enumerate(keys)]
    journal = Journal(rows)
    for document, key in zip(journal.documents, keys, strict=True):
        document.key = None if by_object else (str(key),)
    options = MATERIALS | {"mapping": MATERIALS["mapping"] | {"n": "CLIENTDATA.OLD_MAT_NO"}}
    with serve(lock=0.1, seed=1) as mock:
        journal.post(destination(options, mock.url, batch_size=2, sessions=5, commit=commit, lock_wait=0.002))
    arrived = [int(one["params"]["CLIENTDATA"]["OLD_MAT_NO"]) for one in mock.committed()]
    assert sorted(arrived, key=lambda n: keys[n]) == sorted(range(150), key=lambda n: keys[n])


def test_a_server_with_one_transaction_takes_no_parallel_sessions():
    journal = Journal([material(1), material(2)])
    with scripted() as server, pytest.raises(CartageError, match="cannot take parallel sessions"):
        journal.post(destination(MATERIALS, server.url, sessions=2))
    assert (server.calls, journal.statuses) == ([], ["not sent"] * 2)


@pytest.mark.parametrize("sessions", [1, 3])
def test_an_interrupt_lets_begun_units_finish_and_leaves_nothing_in_doubt(sessions):
    journal = Journal([material(n) for n in range(1000)])

    def interrupted():
        yield from journal.documents[:300]
        raise KeyboardInterrupt

    with serve(latency_ms=1) as mock, pytest.raises(KeyboardInterrupt):
        destination(MATERIALS, mock.url, sessions=sessions).post(interrupted(), journal, "post")
    assert set(journal.statuses) == {"loaded", "not sent"}
    # The reader is only so far ahead of the sessions.
    assert 300 - 64 * sessions <= journal.statuses.count("loaded") == len(mock.committed()) < 300
