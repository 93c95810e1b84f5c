"""A JSON array, with one object for each record."""

import orjson

from cartage_core.tables.write import Data, Refusals, Writer, encode_each
from cartage_core.tables.writers.jsonl import AS_TEXT, dump_record

_INDENTED = AS_TEXT | orjson.OPT_INDENT_2


class JsonWriter(Writer):
    """The writer of a JSON array."""

    def _write(self, data: Data) -> Refusals:
        # A line feed in JSON is always layout: inside a value it is escaped.
        items, refused = encode_each(data, lambda row: b"  " + dump_record(row, _INDENTED).replace(b"\n", b"\n  "))
        if items:
            self.stream.write((b",\n" if self.rows else b"[\n") + b",\n".join(items))
        return refused

    def end(self) -> None:
        self.stream.write(b"\n]\n" if self.rows else b"[]\n")
