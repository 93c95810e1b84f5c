"""HTTP servers and proxies on the loopback interface."""

import base64
import select
import socket
import socketserver
import struct
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


@dataclass
class Request:
    method: str
    url: str
    headers: dict
    body: bytes = b""

    @property
    def path(self):
        return urlsplit(self.url).path


@dataclass
class Answer:
    """A Content-Length among the headers that is larger than the body makes a cut connection. None omits it."""

    body: bytes = b""
    status: int = 200
    headers: dict = field(default_factory=dict)


@contextmanager
def serving(server):
    thread = threading.Thread(target=server.serve_forever, args=(0.005,))
    thread.start()
    try:
        yield server.server_address[1]
    finally:
        server.shutdown()
        server.server_close()
        thread.join()


@contextmanager
def http_server(answer, tls=None, continues=False):
    """Yields the URL of a server that calls `answer(Request) -> Answer`. One that `continues` answers an `Expect`."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1" if continues else "HTTP/1.0"

        def respond(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            reply = answer(Request(self.command, self.path, dict(self.headers), body))
            self.send_response(reply.status)
            for name, value in {"Content-Length": len(reply.body), **reply.headers}.items():
                if value is not None:
                    self.send_header(name, str(value))
            self.end_headers()
            with suppress(ConnectionError):
                self.wfile.write(reply.body)

        do_GET = do_POST = do_PUT = do_PATCH = respond

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    if tls:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
    with serving(server) as port:
        yield f"{'https' if tls else 'http'}://127.0.0.1:{port}"


class Environment:
    """Each path has a list of answers, given in turn; the last one is repeated."""

    def __init__(self):
        self.url, self.requests, self._answers = None, [], {}

    def serve(self, path, *answers):
        self._answers[path] = [Answer(one) if isinstance(one, bytes) else one for one in answers]

    def __call__(self, request):
        self.requests.append(request)
        answers = self._answers.get(request.path, [Answer(status=404)])
        return answers.pop(0) if len(answers) > 1 else answers[0]


@contextmanager
def web_site(tls=None):
    site = Environment()
    with http_server(site, tls) as site.url:
        yield site


@dataclass
class Proxy:
    address: str = ""
    tunnels: list = field(default_factory=list)
    logins: list = field(default_factory=list)
    clients: list = field(default_factory=list)

    def hang_up(self):
        self.clients.pop().shutdown(socket.SHUT_RDWR)


@contextmanager
def tunnel_proxy():
    """Speaks HTTP CONNECT and SOCKS5, and connects only to this machine, whatever host is asked for."""
    proxy = Proxy()

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            host, port = self.socks() if self.rfile.peek(1)[:1] == b"\x05" else self.connect()
            proxy.tunnels.append((host, port))
            proxy.clients.append(self.connection)
            with socket.create_connection(("127.0.0.1", port)) as far, suppress(OSError):
                other = {far: self.connection, self.connection: far}
                while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                    other[ready].sendall(data)

        def connect(self):
            host, port = self.rfile.readline().decode().split()[1].split(":")
            while line := self.rfile.readline().strip():
                if line.lower().startswith(b"proxy-authorization"):
                    proxy.logins.append(base64.b64decode(line.split()[-1]).decode())
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            return host, int(port)

        def socks(self):
            self.rfile.read(self.rfile.read(2)[1])
            self.wfile.write(b"\x05\x00")
            is_name = self.rfile.read(4)[3] == 3
            host = self.rfile.read(self.rfile.read(1)[0]).decode() if is_name else socket.inet_ntoa(self.rfile.read(4))
            (port,) = struct.unpack(">H", self.rfile.read(2))
            self.wfile.write(b"\x05\x00\x00\x01" + bytes(6))
            return host, port

    server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler)
    server.daemon_threads = True
    with serving(server) as port:
        proxy.address = f"127.0.0.1:{port}"
        yield proxy
