"""Posting to mock-sap over OData at 20 ms a request."""

import statistics
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from cartage_core.contracts.finding import Sought
from cartage_core.destinations.odata import ODataDestination
from tests.benchmarks.measure import measure
from tests.support.needs import BIN, free_port, wait_for_port
from tests.support.odata import ORDER, ORDERS_V2, Gateway, OrderProject, is_search
from tests.support.projects import Workspace
from tests.support.web import http_server

DOCUMENTS = 2000
FIND = {"find_by": "PurchaseOrderByCustomer"}


@contextmanager
def loaded(**options):
    """The cost of a whole run into a new mock, and the relay in front of that.

    The relay adds the latency. It also spares single requests the 40 ms that the mock takes on a connection that is
    kept alive, which would flatter the batches.
    """
    command = [BIN / "mock-sap", "--port", str(port := free_port()), "--quiet", "--no-request-log"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as mock, tempfile.TemporaryDirectory() as folder:
        try:
            wait_for_port(port, mock)
            with http_server(gateway := Gateway(port)) as gateway.url:
                gateway.rules.append(lambda request: time.sleep(0.02))
                project = OrderProject(Workspace(Path(folder)), gateway)
                project.pipeline(**options)
                project.rows(*map(str, range(DOCUMENTS)))
                yield measure([BIN / "cartage", "run", "p"], Path(folder)), gateway
        finally:
            mock.kill()


def requests_to_read_back(gateway):
    options = ORDERS_V2 | ORDER | FIND
    made = {order["PurchaseOrderByCustomer"]: order["SalesOrder"] for order in gateway.orders()}
    record = {"customer": "17", "material": "PUMP", "quantity": "1"}
    sought = [Sought([record | {"order": order}], {"SalesOrder": number}) for order, number in made.items()]
    gateway.requests.clear()
    findings = ODataDestination(gateway.settings, options, Path()).read_back(sought)
    assert [(len(one.matches), one.differences) for one in findings] == [(1, [])] * DOCUMENTS
    return len(list(filter(is_search, gateway.requests)))


def figures(repeat):
    """Seconds for single requests, for batches, and for batches with `find_by`; and requests to read all back."""
    with loaded() as (single, _):
        batched, finding = [], []
    for _ in range(repeat):  # in turns, so that a busy minute strikes both alike
        with loaded(per_request=50) as (cost, _):
            batched.append(cost.seconds)
        with loaded(per_request=50, **FIND) as (cost, gateway):
            finding.append(cost.seconds)
            requests = requests_to_read_back(gateway)
    return single.seconds, statistics.median(batched), statistics.median(finding), requests
