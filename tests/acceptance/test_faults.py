"""Kill runs, drop connections and lose commit replies at seeded random points; then count what SAP holds.

FAULT_ROUNDS sets the number of rounds, and FAULT_SEED the first seed.
"""

import json
import os
import random
import subprocess
import time
import urllib.request
from contextlib import contextmanager

import pytest

from tests.support.needs import BIN
from tests.support.posting import BAD, FATES, Orders

FIRST = int(os.environ.get("FAULT_SEED", "0"))
SEEDS = range(FIRST, FIRST + int(os.environ.get("FAULT_ROUNDS", "4")))
ROWS = 24


class MockProcess:
    def __init__(self, url):
        self.url = url

    def committed(self):
        with urllib.request.urlopen(f"{self.url}/committed") as reply:
            return json.load(reply)["documents"]


@contextmanager
def faulty_mock(seed):
    faults = {"drop-before": 0.02, "drop-after": 0.02, "lose-commit-reply": 0.04, "fail-commit": 0.03, "latency-ms": 2}
    flags = [text for name, value in faults.items() for text in (f"--{name}", str(value))]
    command = [BIN / "cartage", "sap", "mock", "--port", "0", "--quiet", "--seed", str(seed), *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield MockProcess(process.stdout.readline().split()[-1])
        finally:
            process.kill()


def run_and_kill(orders, engine, rng):
    """SIGKILL a few milliseconds after some more commits, or when the run is only starting."""
    goal = len(orders.committed) + rng.choice([0, 1, 1, 2, 4, 7])
    command = [BIN / "cartage", "-C", orders.workspace.root, "run", "p", "--engine", engine]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        if goal == len(orders.committed):
            time.sleep(rng.uniform(0.3, 0.9))
        while process.poll() is None and len(orders.committed) < goal:
            time.sleep(0.002)
        time.sleep(rng.uniform(0, 0.02))
        process.kill()


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_no_record_is_lost_or_committed_twice(workspace, request, seed):
    rng, engine = random.Random(seed), ["python", "dlt"][seed % 2]
    bad = set(rng.sample(range(1, ROWS + 1), 2))
    with faulty_mock(seed) as mock:
        orders = Orders(workspace, mock, request.getfixturevalue("bucket") if seed // 2 % 2 else None)
        options = rng.choice([{}, {"key": "order"}, {"group_by": "order"}])
        commit = rng.choice([{}, {"commit": "per_batch", "on_batch_error": "isolate"}])
        orders.pipeline(**options, **commit, sessions=rng.choice([1, 1, 3]), batch_size=4)
        orders.file(*((number, BAD if number in bad else "PUMP") for number in range(1, ROWS + 1)))
        for _ in range(2):
            run_and_kill(orders, engine, rng)
        last = next(ran for ran in (orders.run("--engine", engine) for _ in range(40)) if ran.code != 3)
        held, entries = orders.committed, orders.entries()

    assert set(held.values()) <= {1}
    assert last.json["read"] == ROWS == sum(last.counts(*FATES)) and last.json["not_sent"] == 0
    by_status = {"loaded": set(), "in_doubt": set()}
    for entry in entries:
        by_status[entry["status"]].add(int(entry["source"].split(":")[1]) - 1)
    rejected = {int(error["original"]["order"]) for error in last.json["errors"]}
    assert by_status["loaded"] <= held.keys() <= by_status["loaded"] | by_status["in_doubt"]
    assert sorted([*by_status["loaded"], *by_status["in_doubt"], *rejected]) == list(range(1, ROWS + 1))
    assert bad <= rejected and last.json["in_doubt"] == len(by_status["in_doubt"])
