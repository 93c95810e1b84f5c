"""A multipart `$batch`, which V2 and V4 write alike."""

from __future__ import annotations

import re
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count

from cartage_core.odata.replies import Reply

JSON = {"Content-Type": "application/json", "Accept": "application/json"}
_BOUNDARY = re.compile(r'multipart/mixed.*?boundary="?([^";]+)', re.IGNORECASE)
_BLANK_LINE = re.compile(rb"\r?\n\r?\n")
_STATUS = re.compile(rb"HTTP/\d(?:\.\d)? (\d{3})")


@dataclass(frozen=True)
class Write:
    """A request that changes something. `path` is percent-encoded, and starts after the service."""

    method: str
    path: str
    body: bytes
    headers: Mapping[str, str] = field(default_factory=lambda: JSON)


def as_batch(change_sets: Sequence[Sequence[Write]]) -> Write:
    """Each change set succeeds or fails by itself. The boundaries are random, so no value can end a part."""
    batch, ids, lines = f"batch_{secrets.token_hex(16)}", count(1), []
    for at, writes in enumerate(change_sets):
        changes = f"changeset_{at}_{batch[6:]}"
        lines += [f"--{batch}", f"Content-Type: multipart/mixed; boundary={changes}", ""]
        for write in writes:
            lines += [f"--{changes}", "Content-Type: application/http", "Content-Transfer-Encoding: binary"]
            lines += [f"Content-ID: {next(ids)}", "", f"{write.method} {write.path} HTTP/1.1"]
            lines += [f"{name}: {value}" for name, value in write.headers.items()]
            lines += [f"Content-Length: {len(write.body)}", "", write.body.decode()]
        lines += [f"--{changes}--", ""]
    headers = {
        "Content-Type": f"multipart/mixed; boundary={batch}",
        "Accept": "multipart/mixed",
        "Prefer": "odata.continue-on-error",
    }
    return Write("POST", "$batch", "\r\n".join([*lines, f"--{batch}--", ""]).encode(), headers)


def read_batch(reply: Reply) -> list[list[Reply]]:
    """The replies of each change set. One that failed has a single reply. Raises ValueError if it is not whole."""
    return [
        [_reply(inner) for _, inner in _parts(headers, body)] if _is_multipart(headers) else [_reply(body)]
        for headers, body in _parts(reply.headers, reply.body)
    ]


def _is_multipart(headers: Mapping[str, str]) -> bool:
    return _BOUNDARY.match(headers.get("content-type", "")) is not None


def _parts(headers: Mapping[str, str], body: bytes) -> list[tuple[dict[str, str], bytes]]:
    if not (boundary := _BOUNDARY.match(headers.get("content-type", ""))):
        raise ValueError("it is not multipart")
    delimiter = rb"\n--" + re.escape(boundary[1].strip().encode()) + rb"(--)?[ \t]*\r?(?=\n|\Z)"
    _, *pieces = re.split(delimiter, b"\n" + body)
    if pieces[-2:-1] != [b"--"]:
        raise ValueError("it is cut short")
    return [_split(part) for part in pieces[1:-2:2]]


def _split(part: bytes) -> tuple[dict[str, str], bytes]:
    """Headers and body. The first line is no header."""
    head, *body = _BLANK_LINE.split(part, 1)
    fields = (line.decode(errors="replace").partition(":") for line in head.splitlines()[1:])
    return {name.strip().lower(): value.strip() for name, _, value in fields}, b"".join(body).strip()


def _reply(message: bytes) -> Reply:
    if not (status := _STATUS.match(message)):
        raise ValueError("a part has no status")
    return Reply(int(status[1]), *_split(message))
