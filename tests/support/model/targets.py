"""Where the rows go, and what has really arrived there."""

import http.client
import json
import subprocess
from collections import Counter
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import duckdb

from tests.support.needs import BIN
from tests.support.sap import running

COMMIT, ROLLBACK = "BAPI_TRANSACTION_COMMIT", "BAPI_TRANSACTION_ROLLBACK"


class Posting(NamedTuple):
    """A document, an update, or a row of the table."""

    key: int
    markers: tuple[str, ...]

    @classmethod
    def of(cls, params):
        if "HEADDATA" in params:
            texts = tuple(text["MATL_DESC"] for text in params.get("MATERIALDESCRIPTION", ()))
            return cls(int(params["HEADDATA"]["MATERIAL"]), texts or (params["CLIENTDATA"]["SIZE_DIM"],))
        markers = tuple(item["SHORT_TEXT"] for item in params["ORDER_ITEMS_IN"])
        return cls(int(params["ORDER_HEADER_IN"]["PURCH_NO_C"]), markers)


class SharedMock:
    """`cartage sap mock` in a process of its own. It is replaced now and then, as its list of documents grows."""

    SEQUENCES = 25

    def __init__(self):
        self._process, self._port, self._uses = None, None, 0

    def port_for_a_sequence(self):
        if self._uses % self.SEQUENCES == 0:
            self.close()
            command = [BIN / "cartage", "sap", "mock", "--port", "0", "--quiet"]
            self._process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
            self._port = int(self._process.stdout.readline().rsplit(":", 1)[1])
        self._uses += 1
        return self._port

    def close(self):
        if self._process:
            self._process.kill()
            self._process.communicate()


class Sap(ThreadingHTTPServer):
    """The mock as one sequence sees it: through a relay, and only its own range of keys.

    The relay can cut the line at an exact call. It also knows the order of the commits, which the mock does not tell.
    """

    def __init__(self, mock_port, keys):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.connection = "sap", {"transport": "mock", "client": "100", "url": f"http://127.0.0.1:{self.server_port}"}
        self._mock_port, self._keys = mock_port, keys
        self._pending, self._commits = {}, []
        self.expect()

    def expect(self, cut=None):
        """Begin a command. `cut(function, answered)` is asked before and after each call, and true cuts the line."""
        self._cut = cut or (lambda function, answered: False)
        self.was_called = self._last_call_committed = False

    def relay(self, body, session):
        call = json.loads(body)
        function = call["function"]
        self.was_called = True
        if function not in (COMMIT, ROLLBACK):
            self._last_call_committed = False
        if self._cut(function, False):
            return None
        answer = self.ask("POST", "/call", body, {"X-Session": session})
        if function == COMMIT:
            self._commits += self._pending.pop(session, [])
            self._last_call_committed = True
        elif function == ROLLBACK:
            self._pending.pop(session, None)
        elif all(message["TYPE"] != "E" for message in json.loads(answer)["RETURN"]):
            self._pending.setdefault(session, []).append(Posting.of(call["params"]))
        return None if self._cut(function, True) else answer

    def ask(self, *request):
        with closing(http.client.HTTPConnection("127.0.0.1", self._mock_port)) as mock:
            mock.request(*request)
            return mock.getresponse().read()

    def _documents(self):
        documents = json.loads(self.ask("GET", "/committed"))["documents"]
        return [document for document in documents if Posting.of(document["params"]).key in self._keys]

    def postings(self):
        held = Counter(Posting.of(one["params"]) for one in self._documents() for _ in range(one["times"]))
        assert held == Counter(self._commits), "the relay and the mock disagree"
        return list(self._commits)

    def has(self, entry):
        """Whether an entry that the last command left in doubt has arrived: by its number, if it was given one."""
        if entry.get("created"):
            return any(entry["created"]["SALESDOCUMENT"] in document["keys"] for document in self._documents())
        return self._last_call_committed


class _Relay(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self._reply(self.server.ask("GET", self.path))

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self._reply(self.server.relay(body, self.headers["X-Session"]))

    def _reply(self, answer):
        if answer is None:
            self.close_connection = True
        else:
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(answer), answer))


class Table:
    """A table in DuckDB that dlt appends to."""

    was_called = False  # nothing tells from outside how far a killed load has come

    def __init__(self, path):
        self._path = path
        self.connection = "dlt", {"destination": "duckdb", "credentials": str(path)}

    def expect(self, cut=None):
        """There are no calls to watch."""

    def postings(self):
        if not self._path.exists():
            return []
        with duckdb.connect(self._path) as database:
            if not database.sql("from information_schema.tables where table_name = 'lines'").fetchall():
                return []
            found = database.sql("select number, marker from raw.lines order by rowid").fetchall()
        return [Posting(int(number), (marker,)) for number, marker in found]


@contextmanager
def target_for(setup, folder, mock, keys):
    if setup.appends:
        yield Table(folder / "warehouse.duckdb")
    else:
        with running(Sap(mock.port_for_a_sequence(), keys)) as sap:
            yield sap
