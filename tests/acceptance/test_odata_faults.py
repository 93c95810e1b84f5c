"""Runs are killed, replies lost, tokens expired and the state store deleted, and each order is still made once.

Nobody is asked. ODATA_FAULT_ROUNDS sets the number of rounds, each of which has its own seed.
"""

import multiprocessing
import os
import random
import shutil
import threading
from collections import Counter

import pytest

from tests.support.odata import LOST, V2, V4, OrderProject, error, is_write, options_of

pytestmark = pytest.mark.slow
ROUNDS = int(os.environ.get("ODATA_FAULT_ROUNDS", "4"))
FAULTS = ["kill before", "kill after", "kill soon", "drop", "lose reply", "500 after", "expire", "busy"]


@pytest.fixture(scope="module")
def processes():
    """Forked from a server that has done the imports, which are most of a small run."""
    context = multiprocessing.get_context("forkserver")
    modules = ["cli.cartage", "pipelines.run.runner", "pipelines.commands.validate", "destinations.odata"]
    others = ["polars", "pyarrow", "authlib.integrations.requests_client"]
    context.set_forkserver_preload([*(f"cartage_core.{name}" for name in modules), *others, "tests.support.projects"])
    return context


class Weather:
    """A rule of the relay, which strikes requests at random. It knows a run's requests by their `lang`."""

    def __init__(self, gateway, chance):
        self.gateway, self.chance, self.struck = gateway, chance, Counter()
        self.mutex, self.run, self.process, self.rate = threading.Lock(), None, None, 0

    def __call__(self, request):
        if request.path.endswith("/token"):
            return None
        with self.mutex:
            is_whole = len(request.body) == int(request.headers.get("Content-Length", 0))
            if options_of(request)["sap-language"] != self.run or not is_whole:
                return LOST
            is_struck = self.chance.random() < (self.rate if is_write(request) else self.rate / 4)
            return self.strike(self.chance.choice(FAULTS), request) if is_struck else self.gateway.forward(request)

    def strike(self, fault, request):
        self.struck[fault] += 1
        if fault in ("kill before", "kill after"):
            self.process.kill()
        if fault == "kill soon":  # while it writes an outcome, the next intent or the checkpoint
            threading.Timer(self.chance.uniform(0, 0.03), self.process.kill).start()
        if fault == "expire":
            self.gateway.revoke_tokens()
        if fault in ("kill before", "drop", "busy"):
            return error(429) if fault == "busy" else LOST
        answer = self.gateway.forward(request)
        return {"lose reply": LOST, "500 after": error(500)}.get(fault, answer)

    def end_run(self):
        """Returns once the run's requests have ended."""
        with self.mutex:
            self.run = None


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_each_document_is_in_the_system_exactly_once(workspace, gateway, processes, seed):
    from cartage_core.cli.cartage import main

    chance = random.Random(seed)
    project, weather = OrderProject(workspace, gateway, chance.choice([2, 4])), Weather(gateway, random.Random(-seed))
    gateway.rules.append(weather)
    orders = {f"O'{n} & ö": [(f"M{at}", at + 0.5) for at in range(chance.randint(1, 3))] for n in range(12)}
    for file in range(2):
        rows = [f"{order},17,{m},{q}" for order in list(orders)[file::2] for m, q in orders[order]]
        project.rows(*rows, file=f"{file}.csv")
    speed = {"per_request": chance.choice([1, 1, 3]), "sessions": chance.choice([1, 3])}
    project.pipeline(
        {"incremental": chance.random() < 0.5}, find_by="PurchaseOrderByCustomer", find_after="0s", **speed
    )

    def start(number, rate):
        weather.run, weather.rate = f"R{number}", rate
        url = gateway.url + (V2 if project.version == 2 else V4)
        project.connect(**gateway.oauth_settings | {"url": url, "lang": weather.run})

    for number in range(4):
        start(number, rate=0.4)
        weather.process = processes.Process(target=main, args=[["-C", str(workspace.root), "run", "p"]])
        with weather.mutex:
            weather.process.start()
        weather.process.join(120)
        weather.end_run()
        assert weather.process.exitcode in (0, 1, 3, -9)
        assert max(Counter(gateway.references()).values(), default=0) <= 1
        if chance.random() < 0.4:
            weather.struck["state deleted"] += 1
            shutil.rmtree(workspace.root / ".cartage/state", ignore_errors=True)
    start("last", rate=0)
    ran = project.run()
    assert (ran.code, ran.json["account"]["loaded"]) == (0, sum(map(len, orders.values()))), ran.text
    made = gateway.orders()
    items = [
        [(one["Material"], float(one["RequestedQuantity"])) for one in order["to_Item"]["results"]] for order in made
    ]
    assert sorted(zip(gateway.references(), items, strict=True)) == sorted(orders.items())
    exported = project.cartage("ledger", "export", "p").out
    assert all(f"{order['PurchaseOrderByCustomer']},{order['SalesOrder']}," in exported for order in made)
    print("faults:", dict(weather.struck))
