import signal
import subprocess
import time

import pytest

from cartage_core.errors import FatalRunError
from cartage_core.ledger.ledger import open_ledger
from cartage_core.sources.s3 import S3Settings
from cartage_core.state.folder import StateFolder
from cartage_core.state.lock import locked
from cartage_core.storage.local import LocalStore
from tests.support.needs import BIN
from tests.support.posting import Orders
from tests.support.sap import serve


def on_s3(bucket, lease_seconds=60):
    return StateFolder(S3Settings(**bucket.settings).store("state"), "p", "dev", lease_seconds)


@pytest.fixture(params=["local", "s3"])
def place(request, tmp_path):
    return (
        on_s3(request.getfixturevalue("bucket"))
        if request.param == "s3"
        else StateFolder(LocalStore(tmp_path), "p", "dev")
    )


def entry(name):
    return {"id": name, "state": "in_doubt"}


def test_a_second_taker_is_told_who_holds_the_lock(place):
    with (
        locked(place, "run 1"),
        pytest.raises(FatalRunError, match=r"locked by run 1 \(process \d+ on"),
        locked(place, "run 2"),
    ):
        pass
    with locked(place, "run 3") as check, locked(StateFolder(place.store, "p", "prd"), "another environment"):
        assert check() is None


def test_a_lease_is_renewed_while_its_holder_lives(bucket):
    with locked(on_s3(bucket, 2), "run 1") as check:
        first = bucket.get("state/p/dev/lock.json")
        while bucket.get("state/p/dev/lock.json") == first:
            check()
            time.sleep(0.05)
        assert b"run 1" in bucket.get("state/p/dev/lock.json")


def test_segments_are_numbered_and_shut_out_the_earlier_writer(bucket):
    place = on_s3(bucket)
    with open_ledger(place, lambda: None) as sleeper:
        sleeper.write([entry("a")])
        assert [key[-7] for key in bucket.keys() if "/ledger/" in key] == ["1", "2"]  # noqa: SIM118
        for name in "bc":  # two whole runs, each with its compaction
            with open_ledger(place, lambda: None) as successor:
                successor.write([entry(name)])
        for name in "de":
            with pytest.raises(FatalRunError, match="sends nothing more"):
                sleeper.write([entry(name)])
    with open_ledger(place) as ledger:
        assert [one["id"] for one in ledger.entries()] == ["a", "b", "c"]


def test_a_missing_segment_is_noticed(bucket):
    with open_ledger(on_s3(bucket), lambda: None) as live:
        live.write([entry("a")])
        live.write([entry("b")])
        bucket.client.delete_object(Bucket=bucket.name, Key="state/p/dev/ledger/000000000002.jsonl")
        with pytest.raises(FatalRunError, match=r"2\.jsonl is damaged: it is missing"), open_ledger(on_s3(bucket)):
            pass


def start_posting(orders):
    """A run in a process of its own, once it has committed something."""
    orders.file(*range(1, 31))
    command = [BIN / "cartage", "-C", orders.workspace.root, "run", "p"]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    while not orders.committed:
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.01)
    process.send_signal(signal.SIGSTOP)
    return process


@pytest.mark.slow
@pytest.mark.parametrize("store", ["local", "s3"])
def test_two_runs_at_once_and_then_a_killed_one(workspace, request, store):
    with serve(latency_ms=20) as mock:
        orders = Orders(workspace, mock, request.getfixturevalue("bucket") if store == "s3" else None)
        with start_posting(orders) as first:
            second = orders.run()
            first.kill()
        assert second.code == 3 and f"process {first.pid}" in second.err
        mock.faults.latency_ms = 0
        assert "did not reach its end" in orders.run(command="retry").err
        assert orders.run().code in (0, 1)
        assert set(orders.committed.values()) == {1} and len(orders.committed) >= 29


@pytest.mark.slow
def test_a_holder_that_has_lost_its_lease_sends_nothing_more(workspace, bucket):
    with serve(latency_ms=20) as mock:
        orders = Orders(workspace, mock, bucket, lease_seconds=3)
        with start_posting(orders) as sleeper:
            try:
                while "is locked by" in orders.run().err:
                    time.sleep(0.3)
            finally:
                sleeper.send_signal(signal.SIGCONT)
            assert sleeper.wait() == 3 and "sends nothing more" in sleeper.stderr.read()
        assert set(orders.committed.values()) == {1} and len(orders.committed) >= 29
