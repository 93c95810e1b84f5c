"""Posting orders over OData at 20 ms a request: to a server that takes no more than that, and to mock-sap."""

import json
import re
import statistics
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from cartage_core.contracts.finding import Sought
from cartage_core.destinations.odata import ODataDestination
from tests.benchmarks.measure import header, measure, row
from tests.support.needs import BIN, free_port, wait_for_port
from tests.support.odata import ORDER, ORDERS_V2, Gateway, OrderProject, as_json, is_search, is_write, options_of
from tests.support.projects import Workspace
from tests.support.web import Answer, http_server

FIND = {"find_by": "PurchaseOrderByCustomer"}
_OURS = "A_SalesOrder?$filter=SoldToParty eq '17'&$select=SalesOrder,PurchaseOrderByCustomer"


class Bare:
    """A rule of the relay that keeps the orders itself, and so spends next to no time on each."""

    def __init__(self):
        self.orders = {}

    def __call__(self, request):
        if is_search(request):
            wanted = re.findall(r"'(\d+)'", options_of(request)["$filter"])
            return as_json({"d": {"results": [self.orders[one] for one in wanted if one in self.orders]}})
        if not is_write(request):
            return None
        replies = [self.create(json.loads(body)) for body in re.findall(rb"^\{.*\}", request.body, re.MULTILINE)]
        if not request.path.endswith("$batch"):
            return as_json(replies[0], 201)
        parts = [
            f"--b\r\nContent-Type: application/http\r\n\r\nHTTP/1.1 201\r\n\r\n{json.dumps(one)}" for one in replies
        ]
        return Answer("\r\n".join([*parts, "--b--"]).encode(), 202, {"Content-Type": "multipart/mixed; boundary=b"})

    def create(self, order):
        self.orders[order["PurchaseOrderByCustomer"]] = order = order | {"SalesOrder": str(len(self.orders) + 1)}
        return {"d": order}


@contextmanager
def loaded(count, is_bare, **options):
    """The seconds of a whole run into a new system, the relay, and the orders that were made.

    The relay adds the latency. It also spares single requests the 40 ms that the mock takes on a connection that is
    kept alive, which would flatter the batches.
    """
    command = [BIN / "mock-sap", "--port", str(port := free_port()), "--quiet", "--no-request-log"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as mock, tempfile.TemporaryDirectory() as folder:
        try:
            wait_for_port(port, mock)
            with http_server(gateway := Gateway(port)) as gateway.url:
                bare = Bare()
                gateway.rules += [lambda request: time.sleep(0.02), *([bare] if is_bare else [])]
                project = OrderProject(Workspace(Path(folder)), gateway)
                project.pipeline(**options)
                project.rows(*map(str, range(count)))
                cost = measure([BIN / "cartage", "run", "p"], Path(folder))
                orders = list(bare.orders.values()) if is_bare else gateway.entities(_OURS)
                assert len(orders) == count
                yield cost.seconds, gateway, orders
        finally:
            mock.kill()


def requests_to_read_back(gateway, orders):
    record = {"customer": "17", "material": "PUMP", "quantity": "1"}
    sought = [
        Sought([record | {"order": one["PurchaseOrderByCustomer"]}], {"SalesOrder": one["SalesOrder"]})
        for one in orders
    ]
    gateway.requests.clear()
    findings = ODataDestination(gateway.settings, ORDERS_V2 | ORDER | FIND, Path()).read_back(sought)
    assert [(len(one.matches), one.differences) for one in findings] == [(1, [])] * len(orders)
    return len(gateway.requests)


def figures(count, is_bare, repeat):
    """Seconds for single requests, for batches, and for batches with `find_by`; and requests to read all back."""
    with loaded(count, is_bare) as (single, _, _):
        batched, finding = [], []
    for turn in range(repeat):  # in turns, so that a busy minute strikes both alike
        with loaded(count, is_bare, per_request=50) as (seconds, _, _):
            batched.append(seconds)
        with loaded(count, is_bare, per_request=50, **FIND) as (seconds, gateway, orders):
            finding.append(seconds)
            if turn == 0:
                requests = requests_to_read_back(gateway, orders)
    return single, statistics.median(batched), statistics.median(finding), requests


def odata(scratch, args):
    count = 300 if args.quick else 2_000
    header(f"{count:,} orders over OData at 20 ms a request", "Result", "Target")
    single, batched, finding, requests = figures(count, is_bare=True, repeat=args.repeat)
    ratio, added = single / batched, finding / batched - 1
    yield row("`per_request: 50`", f"{batched:.1f} s against {single:.1f} s: {ratio:.1f}x", 10, met=ratio >= 10)
    yield row("`find_by`", f"{finding:.1f} s: {added:+.0%}", "20%", met=added <= 0.2)
    yield row("reading back", f"{requests} requests", count // 20, met=requests <= count // 20)
    if not args.quick:
        single, batched, finding, requests = figures(count, is_bare=False, repeat=1)
        result = f"{batched:.1f} s against {single:.1f} s; {finding:.1f} s with `find_by`; {requests} requests"
        print(f"| the same to mock-sap, which adds its own time for each order | {result} | none | |")
