"""What a write to the ledger costs, and what is stored at any moment."""

import os
import threading
import time

import orjson
import pytest

from cartage_core.errors import FatalRunError
from cartage_core.ledger.ledger import open_ledger
from cartage_core.state.folder import StateFolder
from cartage_core.storage.local import LocalStore
from cartage_core.storage.s3 import S3Store
from tests.state.test_lock import entry, on_s3
from tests.support.posting import Orders, once
from tests.support.sap import serve


def stored(folder):
    with open_ledger(folder) as ledger:
        return [one["id"] for one in ledger.entries()]


@pytest.mark.parametrize(("sessions", "most"), [(1, 1.1), (8, 0.4)])
def test_outcomes_and_sessions_share_requests_and_one_commit_of_each_is_in_doubt(
    workspace, bucket, monkeypatch, sessions, most
):
    swap, states, doubts = S3Store.swap, {}, []

    def watched(store, key, data, tag):
        if "/ledger/" in key:
            lines = map(orjson.loads, data.splitlines())
            states.update((one["id"], one["state"]) for line in lines for one in line.get("entries", ()))
            doubts.append(list(states.values()).count("in_doubt"))
        return swap(store, key, data, tag)

    monkeypatch.setattr(S3Store, "swap", watched)
    with serve(latency_ms=2) as mock:
        orders = Orders(workspace, mock, bucket)
        orders.pipeline(sessions=sessions)
        orders.file(*range(1, 81))
        assert orders.run().code == 0 and orders.committed == once(*range(1, 81))
    assert len(doubts) <= most * 80
    assert 0 < max(doubts) <= sessions and doubts[-1] == 0


def test_an_outcome_waits_for_the_next_intent_but_not_for_ever(bucket, monkeypatch):
    with open_ledger(on_s3(bucket), lambda: None) as ledger:
        ledger.write([entry("a")], durable=False)
        assert stored(on_s3(bucket)) == []
        ledger.write([entry("b")])
        assert stored(on_s3(bucket)) == ["a", "b"]
        monkeypatch.setattr("cartage_core.ledger.log._RIDE_SECONDS", 0.01)
        ledger.write([entry("c")], durable=False)
        give_up = time.monotonic() + 60
        while "c" not in stored(on_s3(bucket)):
            assert time.monotonic() < give_up


def test_a_run_whose_last_outcome_cannot_be_stored_fails_and_keeps_its_state(workspace, bucket, monkeypatch):
    swap = S3Store.swap

    def failing(store, key, data, tag):
        if b'"state":"loaded"' in data:
            raise FatalRunError("S3 is down", code="unreachable")
        return swap(store, key, data, tag)

    with serve() as mock:
        orders = Orders(workspace, mock, bucket)
        orders.file(1)
        with monkeypatch.context() as patch:
            patch.setattr(S3Store, "swap", failing)
            ran = orders.run()
        assert (ran.code, ran.json["state_advanced"]) == (3, False)
        assert (orders.run().json["in_doubt"], orders.committed) == (1, once(1))


def test_sessions_that_wait_for_the_disk_share_the_next_sync(tmp_path, monkeypatch):
    folder, syncs = StateFolder(LocalStore(tmp_path), "p", "dev"), []
    path = tmp_path / "p/dev/ledger.jsonl"

    def slow_sync(descriptor):
        syncs.append(path.read_bytes().count(b'"id"'))
        while path.read_bytes().count(b'"id"') < 8:
            time.sleep(0.001)

    with open_ledger(folder, lambda: None) as ledger, monkeypatch.context() as patch:
        ledger.claim()
        patch.setattr(os, "fsync", slow_sync)
        threads = [threading.Thread(target=ledger.write, args=[[entry(name)]]) for name in "abcdefgh"]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert len(syncs) <= 3 and syncs[-1] == 8


def test_nothing_is_written_after_a_sync_has_failed(tmp_path, monkeypatch):
    def fail(descriptor):
        raise OSError("input/output error")

    with open_ledger(StateFolder(LocalStore(tmp_path), "p", "dev"), lambda: None) as ledger:
        ledger.claim()
        with monkeypatch.context() as patch, pytest.raises(OSError, match="input/output"):
            patch.setattr(os, "fsync", fail)
            ledger.write([entry("a")])
        with pytest.raises(FatalRunError, match="cannot write"):
            ledger.write([entry("b")])


def test_the_log_is_readable_after_a_crash_at_any_byte(tmp_path):
    folder, path = StateFolder(LocalStore(tmp_path), "p", "dev"), tmp_path / "p/dev/ledger.jsonl"
    with open_ledger(folder, lambda: None) as ledger:
        ledger.claim()
        start = path.stat().st_size
        ledger.write([entry("a")])
        ledger.write([entry("b")])
        whole = path.read_bytes()
    for end in range(start, len(whole) + 1):
        path.write_bytes(whole[:end])
        assert stored(folder) == ["a", "b"][: whole[start:end].count(b"\n")]
