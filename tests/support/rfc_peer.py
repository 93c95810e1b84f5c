"""Just enough of the RFC wire protocol for saprfclib to log on and call over TCP.

The frames were learnt from that library, so this shows that we drive it correctly, not that it talks to SAP.
"""

import socketserver
import struct
from decimal import Decimal

from cartage_core.sap.values import PACKED
from tests.support.rfc import Trouble, size
from tests.support.sap import running

FUNCTION, NAME, VALUE, TABLE, TABLE_INFO, ROW, RETURN_CODE, END = (
    0x102,
    0x201,
    0x203,
    0x301,
    0x302,
    0x303,
    0x420,
    0xFFFF,
)
BINARY = {"INT4": "<i", "FLTP": "<d"}


def record(tag, data=b""):
    data = data.encode("utf-16-le") if isinstance(data, str) else data
    return struct.pack(">HH", tag, len(data)) + data + struct.pack(">H", tag)


def records(data):
    while (tag := int.from_bytes(data[:2])) != END:
        length = int.from_bytes(data[2:4])
        yield tag, data[4 : 4 + length]
        data = data[6 + length :]


def encode(row, types):
    return b"".join(_encode(row.get(name), kind) for name, kind in types.items())


def _encode(value, kind):
    if kind.name in BINARY:
        return struct.pack(BINARY[kind.name], value or 0)
    text = (value or "").rjust(kind.length, "0") if kind.name == "NUMC" else value or ""
    return text.ljust(size(kind) // 2).encode("utf-16-le")[: size(kind)]


def decode(data, types):
    """Initial values are left out. A date of blanks is not initial, and stays."""
    row = {}
    for name, kind in types.items():
        raw, data = data[: size(kind)], data[size(kind) :]
        if kind.name in BINARY:
            [value] = struct.unpack(BINARY[kind.name], raw)
        elif kind.name in PACKED:
            value = Decimal(f"{'-' * raw.hex().endswith('d')}{raw.hex()[:-1]}E-{kind.decimals}")
        elif kind.name in ("DATS", "TIMS", "NUMC"):
            value = raw.decode("utf-16-le") if raw.decode("utf-16-le").strip("0") else None
        else:
            value = raw.decode("utf-16-le").rstrip()
        if value:
            row[name] = value
    return row


class Handler(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        logged_on = False
        while frame := self.rfile.read(int.from_bytes(self.rfile.read(4))):
            kind, reply = frame[:2].hex(), None
            if frame.startswith(b"NI_ROUTE"):  # it stands in for a SAProuter too
                self.server.system.route, reply = frame, b"NI_PONG\0"
            elif kind == "0203":
                reply = frame[:20] + b"4103" + frame[24:]
            elif kind == "0601":
                reply = frame[:40] + b"12345678" + frame[48:80]
            elif kind == "0605":
                reply = frame[:69] + b"4103" + frame[73:80]
            elif kind == "06cb":
                body = self.answer(frame[80:]) if logged_on else record(0x450, "TST") + record(RETURN_CODE, bytes(4))
                if body is None:
                    return
                reply, logged_on = frame[:80] + body + record(END), True
            if reply:
                self.wfile.write(len(reply).to_bytes(4) + reply)

    def answer(self, request):
        system = self.server.system
        function, params = self.read_call(request)
        try:
            answer = system.call(self, function, params)
        except Trouble as trouble:
            if str(trouble) == "dump":
                return record(RETURN_CODE, (3).to_bytes(4)) + record(0x402, "Division by zero")
            return None if str(trouble) == "drop" else record(0x417, "001") + record(0x401, str(trouble))
        body = record(RETURN_CODE, bytes(4))
        for name, (_, kind, types) in system.functions[function].items():
            if name in answer and kind == "table":
                info = struct.pack(">II", sum(map(size, types.values())), len(answer[name]))
                body += record(TABLE, name) + record(TABLE_INFO, info)
                body += b"".join(record(ROW, encode(row, types)) for row in answer[name])
            elif name in answer:
                row = {"": answer[name]} if kind == "scalar" else answer[name]
                body += record(NAME, name) + record(VALUE, encode(row, types))
        return body

    def read_call(self, request):
        params, parameter = {}, None
        for tag, data in records(request):
            if tag == FUNCTION:
                function = data.decode("utf-16-le")
            elif tag in (NAME, TABLE):
                name = data.decode("utf-16-le")
                parameter = self.server.system.functions[function].get(name)
            elif tag == ROW:
                params.setdefault(name, []).append(decode(data, parameter.types))
            elif tag == VALUE and parameter:
                row = decode(data, parameter.types)
                params[name] = row.get("", "") if parameter.kind == "scalar" else row
        return function, params


def peer(system):
    server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler)
    server.system, server.daemon_threads, server.port = system, True, server.server_address[1]
    system.port = server.port
    return running(server)
