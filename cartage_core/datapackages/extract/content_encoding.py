"""Undo an answer's `Content-Encoding`. urllib3 does that too, but takes a stream that stops early for a whole one."""

from __future__ import annotations

import zlib
from collections.abc import Iterator

import requests
from requests.exceptions import ChunkedEncodingError

from cartage_core.errors import FatalRunError

ACCEPTED = "gzip, deflate"

_CHUNK = 2**18
_INFLATED = {"gzip", "x-gzip", "deflate"}
_UNREAD = {"br", "zstd", "compress", "x-compress"}
_GZIP_START = 0x1F


def decoded(response: requests.Response) -> Iterator[bytes]:
    """The body in pieces. A compressed one that is incomplete or damaged raises as a cut connection does."""
    response.raw.headers.discard("Content-Encoding")  # urllib3's own copy, by which it would decode
    chunks: Iterator[bytes] = response.iter_content(_CHUNK)
    for coding in reversed(_codings(response)):
        if coding in _UNREAD:
            hint = "Remove 'Accept-Encoding' from the source's headers, or set it to 'gzip'."
            raise FatalRunError(
                f"the answer is compressed with '{coding}', which is not read", hint, code="call_failed"
            )
        chunks = _inflated(chunks, coding)
    return chunks


def is_encoded(response: requests.Response) -> bool:
    return bool(_codings(response))


def _codings(response: requests.Response) -> list[str]:
    """Other words, such as `identity` or a misplaced `utf-8`, leave the body as it is."""
    words = [word.strip() for word in response.headers.get("Content-Encoding", "").lower().split(",")]
    return [word for word in words if word in _INFLATED | _UNREAD]


def _inflated(chunks: Iterator[bytes], coding: str) -> Iterator[bytes]:
    inflater = None
    try:
        for data in chunks:
            while data:
                if inflater and inflater.eof and data[0] != _GZIP_START:
                    return  # padding after the end, and not a further gzip member
                if inflater is None or inflater.eof:
                    inflater = zlib.decompressobj(_window(coding, data[0]))
                yield inflater.decompress(data, _CHUNK)
                data = inflater.unconsumed_tail or inflater.unused_data
        if inflater:
            yield inflater.flush()
    except zlib.error:
        raise ChunkedEncodingError from None
    if inflater is None or not inflater.eof:
        raise ChunkedEncodingError


def _window(coding: str, first_byte: int) -> int:
    """zlib's number for the kind of stream. Some servers send `deflate` without the zlib header that it should have."""
    if coding != "deflate":
        return 16 + zlib.MAX_WBITS
    return zlib.MAX_WBITS if first_byte & 0x0F == zlib.DEFLATED else -zlib.MAX_WBITS
