"""JSON Lines."""

from __future__ import annotations

import datetime as dt
import io
from decimal import Decimal
from itertools import chain
from typing import TYPE_CHECKING, Any

import orjson

from cartage_core.records import Record
from cartage_core.tables.write import Data, Refusals, Unwritable, Writer, as_json, encode_each, text_column

if TYPE_CHECKING:
    import polars as pl

AS_TEXT = orjson.OPT_PASSTHROUGH_DATETIME | orjson.OPT_PASSTHROUGH_DATACLASS
_LINE = AS_TEXT | orjson.OPT_APPEND_NEWLINE
_HIDE_NO_FLOAT = {str, int, bool, type(None), Decimal, dt.date, dt.datetime, dt.time}


def _as_json(value: Any) -> Any:
    return as_json(value, _with_every_digit)


def _with_every_digit(number: int | Decimal) -> orjson.Fragment:
    return orjson.Fragment(str(number))


def dump_record(record: Record, options: int) -> bytes:
    try:
        content = orjson.dumps(record, _as_json, options)
        if b"null" not in content or _HIDE_NO_FLOAT.issuperset(map(type, record.values())):  # orjson writes NaN as null
            return content
    except TypeError:
        pass
    try:
        return orjson.dumps(_as_json(record), option=options)
    except TypeError:
        raise Unwritable("a value is nested too deeply, or holds half of a surrogate pair") from None


def _plain_lines(records: list[Record]) -> bytearray | None:
    """What `dump_record` would give, in half its time, if no record needs its care."""
    content, dumps = bytearray(), orjson.dumps
    try:
        for record in records:
            content += dumps(record, None, _LINE)
    except TypeError:
        return None
    values = chain.from_iterable(map(dict.values, records))
    return content if b"null" not in content or _HIDE_NO_FLOAT.issuperset(map(type, values)) else None


def _for_polars(frame: pl.DataFrame) -> pl.DataFrame | None:
    """A frame that Polars writes byte for byte as `dump_record` writes its rows, if there is one."""
    import polars as pl

    columns = {}
    for column in frame:
        kind = column.dtype
        if kind.is_nested() or kind.is_object() or (kind.is_float() and not column.is_finite().all()):
            return None
        if kind.is_float():
            columns[column.name] = column.cast(pl.Float64)
        else:
            columns[column.name] = column if kind.is_integer() or kind == pl.Boolean else text_column(column)
    return pl.DataFrame(columns)


class JsonLinesWriter(Writer):
    """The writer of JSON Lines."""

    def _holds_any_text(self, columns: list[str]) -> bool:
        return True

    def _write(self, data: Data) -> Refusals:
        if isinstance(data, list) and (content := _plain_lines(data)) is not None:
            self.stream.write(content)
            return {}
        buffer, refused = io.BytesIO(), Refusals()
        if not isinstance(data, list) and (frame := _for_polars(data)) is not None:
            if type(self.stream) is io.BufferedRandom:  # Polars writes to a plain file with no copy in between
                self.stream.flush()
                frame.write_ndjson(self.stream)
            else:
                frame.write_ndjson(buffer)
        else:  # each of orjson's results holds kilobytes of spare room, so none is kept
            _, refused = encode_each(data, lambda record: buffer.write(dump_record(record, _LINE)))
        self.stream.write(buffer.getbuffer())
        return refused
