"""Replies as a server of the user's own may frame them, or break them off."""

import socketserver
from contextlib import closing, contextmanager

import pytest

from cartage_core.contracts.calls import CallFailed
from cartage_core.sap.transports.http import HttpSession
from tests.support.sap import running

OK = b'HTTP/1.1 200 OK\r\nContent-Length: 8\r\n\r\n{"A": 1}'
CHUNKED = b'HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\n{"A"\r\n4\r\n: 1}\r\n0\r\n\r\n'


@contextmanager
def session(reply):
    """The ping is answered well. The call, which must come on the same connection, gets `reply` and then the end."""

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            while self.rfile.readline().strip():
                pass
            self.wfile.write(OK)
            while (line := self.rfile.readline()).strip():
                if line.startswith(b"Content-Length"):
                    length = int(line.split()[1])
            self.rfile.read(length)
            self.wfile.write(reply)

    with (
        running(socketserver.TCPServer(("127.0.0.1", 0), Handler)) as server,
        closing(HttpSession(f"http://127.0.0.1:{server.server_address[1]}", 30)) as opened,
    ):
        yield opened


@pytest.mark.parametrize(
    "reply", [OK, CHUNKED, b'HTTP/1.0 200 OK\r\n\r\n{"A": 1}', b"HTTP/1.1 100 Continue\r\n\r\n" + OK]
)
def test_a_reply_is_read_however_it_is_framed(reply):
    with session(reply) as opened:
        assert opened.call("F", {}) == {"A": 1}


@pytest.mark.parametrize("reply", [b"", OK[:20], OK[:-1], CHUNKED[:-5], b"no HTTP at all\r\n\r\n"])
def test_a_reply_that_breaks_off_is_lost(reply):
    with session(reply) as opened, pytest.raises(CallFailed) as failed:
        opened.call("F", {})
    assert failed.value.how == "lost"
