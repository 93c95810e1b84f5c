"""SAP for tests: the mock in a thread, a scripted stand-in, a journal that remembers, and two mappings."""

import json
import threading
from contextlib import contextmanager
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from cartage_core.contracts.children import Children
from cartage_core.contracts.context import RunContext, Services
from cartage_core.contracts.posting import Document
from cartage_core.destinations.sap import SapDestination
from cartage_core.sap.description import BUNDLED, load_descriptions
from cartage_core.sap.mock.server import Faults, MockServer

MATERIALS = {
    "bapi": "BAPI_MATERIAL_SAVEDATA",
    "mapping": {"material": "HEADDATA.MATERIAL", "type": "HEADDATA.MATL_TYPE"},
    "constants": {"HEADDATA.IND_SECTOR": "M", "CLIENTDATA.BASE_UOM": "EA", "HEADDATA.BASIC_VIEW": "X"},
}
ORDERS = {
    "bapi": "BAPI_SALESORDER_CREATEFROMDAT2",
    "mapping": {
        "order": "ORDER_HEADER_IN.PURCH_NO_C",
        "customer": "ORDER_PARTNERS[].PARTN_NUMB",
        "material": "ORDER_ITEMS_IN[].MATERIAL",
    },
    "constants": {"ORDER_HEADER_IN.DOC_TYPE": "TA", "ORDER_PARTNERS[].PARTN_ROLE": "AG"},
    "lock_wait": 0,
}
DROP = object()


def material(number, kind="FERT"):
    return {"material": str(number), "type": kind}


def order(number, material="PUMP", **more):
    return {"order": str(number), "customer": "7", "material": material, **more}


@contextmanager
def running(server):
    thread = threading.Thread(target=server.serve_forever, args=[0.01])
    thread.start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()
        thread.join()


def serve(root=None, **faults):
    """The HTTP mock. It has `url`, `committed()`, and `faults` that may be changed while it runs."""
    return running(MockServer(0, load_descriptions(root), Faults(**faults), root=root))


def scripted(answer=lambda function, params: None, ping=None):
    """A server with the bare protocol: HTTP/1.0, and no sessions unless `ping` says so.

    `answer` returns a reply, a status, DROP, or None for success. The server keeps `calls` and their `sessions`.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.reply(200, {"ok": True, **(ping or {})})

        def do_POST(self):
            call = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.calls.append(call["function"].split("_")[-1])
            server.sessions.append(self.headers["X-Session"])
            reply = answer(call["function"], call["params"])
            if isinstance(reply, int):
                self.reply(reply, {"error": "scripted"})
            elif reply is not DROP:
                self.reply(200, {"RETURN": []} if reply is None else reply)

        def reply(self, status, body):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *args):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.url, server.calls, server.sessions = f"http://127.0.0.1:{server.server_port}", [], []
    return running(server)


def destination(options, url=None, root=BUNDLED, settings=None, batch_size=100, children=None, **more):
    sink = SapDestination(settings or {"transport": "mock", "url": url}, options | more if more else options, root)
    sink.cautions = []
    context = RunContext("p", "p", "dev", "1", Services(), print, sink.cautions.append, batch_size=batch_size)
    sink.bind(replace(context, children=Children(children or {})))
    return sink


class Journal:
    """Holds a sink to the contract: one outcome for a document, and no second intent but to add its keys."""

    def __init__(self, rows):
        self.documents = [Document(row if isinstance(row, list) else [row]) for row in rows]
        self.intents, self.outcomes = {}, {}

    def intend(self, documents, created=()):
        for at, document in enumerate(documents):
            assert (created or document not in self.intents) and document not in self.outcomes
            self.intents[document] = created[at] if created else {}

    def check_brake(self):
        pass

    def settle(self, outcomes):
        for outcome in outcomes:
            assert outcome.document not in self.outcomes
            if outcome.status == "withdrawn":
                del self.intents[outcome.document]
            else:
                self.outcomes[outcome.document] = outcome

    def post(self, sink, mode="post"):
        sink.post(iter(self.documents), self, mode)
        return self

    def __getitem__(self, at):
        return self.outcomes[self.documents[at]]

    @property
    def statuses(self):
        return [
            self.outcomes[one].status if one in self.outcomes else "in doubt" if one in self.intents else "not sent"
            for one in self.documents
        ]
