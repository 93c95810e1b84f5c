"""JSON Lines, and a JSON array."""

from __future__ import annotations

import io

import orjson
import polars as pl

from cartage_core.records import Record
from cartage_core.tables.writers.base import Data, Refusals, Unwritable, Writer, encode_each
from cartage_core.tables.writers.values import as_json

_AS_TEXT = orjson.OPT_PASSTHROUGH_DATETIME | orjson.OPT_PASSTHROUGH_DATACLASS
_SPELT_ALIKE = (pl.String, pl.Boolean, pl.Date, pl.Null)
"""With the integers, the types that Polars writes byte for byte as `_dumps` does."""


def _dumps(record: Record, options: int = _AS_TEXT) -> bytes:
    try:
        content = orjson.dumps(record, option=options)
        if b"null" not in content:  # which is also how orjson writes NaN
            return content
    except TypeError:
        pass
    try:
        return orjson.dumps(as_json(record, lambda number: orjson.Fragment(str(number))), option=options)
    except TypeError:
        raise Unwritable("a value is nested too deeply, or holds half of a surrogate pair") from None


class JsonLinesWriter(Writer):
    def _write(self, data: Data) -> Refusals:
        if isinstance(data, pl.DataFrame) and all(kind.is_integer() or kind in _SPELT_ALIKE for kind in data.dtypes):
            buffer = io.BytesIO()
            data.write_ndjson(buffer)
            self.stream.write(buffer.getbuffer())
            return {}
        lines, refused = encode_each(data, _dumps)
        self.stream.write(b"\n".join([*lines, b""]))
        return refused


class JsonWriter(Writer):
    def _write(self, data: Data) -> Refusals:
        items, refused = encode_each(data, lambda record: _dumps(record, _AS_TEXT | orjson.OPT_INDENT_2))
        if items:
            # A line feed in JSON is always layout: inside a value it is escaped.
            self.stream.write((b",\n" if self.rows else b"[\n").join([b"", b",\n".join(items)]).replace(b"\n", b"\n  "))
        return refused

    def end(self) -> None:
        self.stream.write(b"\n]\n" if self.rows else b"[]\n")
