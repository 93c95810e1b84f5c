"""Write a table file: the options, the base class of every writer, and values as text formats spell them."""

from __future__ import annotations

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, TypeAlias, TypeVar

from cartage_core.errors import FatalRunError
from cartage_core.records import Record
from cartage_core.tables.file import SHORT, compressing
from cartage_core.tables.formats import find_format
from cartage_core.tables.long_numbers import LongDecimal

if TYPE_CHECKING:
    import polars as pl

Data: TypeAlias = "pl.DataFrame | list[Record]"
T = TypeVar("T")
_MOST_GATHERED = 200


@dataclass(frozen=True)
class WriteOptions:
    """How a table file is written. A format passes over the options that do not concern it."""

    format: str = "csv"  # a name or an extension from the table of formats
    compression: str | None = None
    inner_name: str = "data"  # of the file inside a zip
    delimiter: str = ","
    encoding: str = "utf-8"
    line_end: str = "\n"
    escape_formulas: bool = False
    sheet: str = "Sheet"
    root: str = "records"
    record: str = "record"
    scratch: Path | None = None  # a folder for temporary files, in place of the system's


class Unwritable(Exception):
    """A record that the format cannot hold. The message quotes no value."""

    def __init__(self, problem: str, hint: str = "Change the value, or choose another format.") -> None:
        super().__init__(problem)
        self.problem, self.hint = problem, hint


Refusals = dict[int, Unwritable]


class Writer(ABC):
    """The base of every format's writer.

    Frames and dicts that hold the same values give the same bytes, however they are split into calls.
    """

    def __init__(self, stream: IO[bytes], columns: Sequence[str], options: WriteOptions) -> None:
        self.stream, self.columns, self.options = stream, list(columns), options
        self.rows, self._known = 0, set(columns)
        self._gathered: list[pl.DataFrame] = []
        self._gathered_as: tuple[list[str], list[pl.DataType]] | None = None
        self.temporary = ExitStack()  # closed whether or not `end` was called

    def write(self, data: Data) -> None:
        """Write every record, or raise."""
        before = self.rows
        if refused := self.offer(data):
            at = min(refused)
            problem = f"record {before + at + 1}: {refused[at].problem}"
            raise FatalRunError(problem, refused[at].hint, code="unwritable_file")

    def offer(self, data: Data) -> Refusals:
        """Write the records that the format can hold, and say why not for the others, by index."""
        rows = len(data)
        if not isinstance(data, list) and rows and data.estimated_size() < SHORT and self._gather(data):
            self.rows += rows
            return {}
        self.write_gathered()
        refused = self._write(data) if rows else {}
        self.rows += rows - len(refused)
        return refused

    def write_gathered(self) -> None:
        """Write the short frames that it has held back."""
        frames, self._gathered = self._gathered, []
        if frames:
            import polars as pl

            refused = self._write(pl.concat(frames, rechunk=True))
            assert not refused

    def _gather(self, frame: pl.DataFrame) -> bool:
        """Hold a short frame of text back, to be written with the next: each call of Polars costs a thousand rows."""
        shape = frame.columns, frame.dtypes
        if shape != self._gathered_as:
            import polars as pl

            if not self._holds_any_text(frame.columns) or set(frame.dtypes) != {pl.String}:
                return False
            self.write_gathered()
            self._gathered_as = shape
        elif len(self._gathered) >= _MOST_GATHERED:
            self.write_gathered()
        self._gathered.append(frame)
        return True

    def _holds_any_text(self, columns: list[str]) -> bool:
        """Whether it refuses no record that has text in these columns."""
        return False

    def start(self) -> None:  # noqa: B027
        """Write what comes before the records."""

    def end(self) -> None:  # noqa: B027
        """Write what comes after them."""

    def _cells(self, record: Record) -> list[Any]:
        """For formats with fixed columns. A missing key is null, and a key with no column refuses the record."""
        if not self._known.issuperset(record):
            extra = ", ".join(repr(key) for key in record if key not in self._known)
            problem = f"the record has fields that the first record, which set the columns, lacks: {extra}"
            raise Unwritable(problem, "Give every record the same fields.")
        return [record.get(name) for name in self.columns]

    @abstractmethod
    def _write(self, data: Data) -> Refusals: ...


def encode_each(data: Data, encode: Callable[[Record], T]) -> tuple[list[T], Refusals]:
    encoded, refused = [], {}
    for at, record in enumerate(data if isinstance(data, list) else data.iter_rows(named=True)):
        try:
            encoded.append(encode(record))
        except Unwritable as refusal:
            refused[at] = refusal.with_traceback(None)
        except UnicodeError:
            refused[at] = Unwritable("a value holds half of a surrogate pair, which is not text")
        except RecursionError:
            refused[at] = Unwritable("a value is nested too deeply, or contains itself")
    return encoded, refused


@contextmanager
def open_writer(stream: IO[bytes], columns: Sequence[str], options: WriteOptions) -> Iterator[Writer]:
    """The file is complete when the block ends without an error. `stream` is left open.

    A format with a header or a schema has exactly `columns`. In the others each record has its own fields.
    """
    format = find_format(options.format)
    assert format and format.writer
    with compressing(stream, options.compression, options.inner_name) as packed:
        writer: Writer = format.load_writer()(packed, columns, options)
        with writer.temporary:
            writer.start()
            yield writer
            writer.write_gathered()
            writer.end()


def as_text(value: Any) -> str:
    """Null is empty, nested values are JSON, and the rest is as Python prints it."""
    if isinstance(value, dict | list | tuple):
        return json.dumps(as_json(value), ensure_ascii=False)
    return "" if value is None else str(value)


def as_json(value: Any, long_number: Callable[[Any], Any] | None = None) -> Any:
    """What JSON cannot hold, such as a date or NaN, becomes text. `long_number` marks what must stay a number."""
    if isinstance(value, dict):
        converted = {str(key): as_json(item, long_number) for key, item in value.items()}
        if len(converted) < len(value):
            raise Unwritable("two keys have the same name as text")
        return converted
    if isinstance(value, list | tuple):
        return [as_json(item, long_number) for item in value]
    if isinstance(value, Enum):
        return as_json(value.value, long_number)
    if value is None or isinstance(value, str | bool):
        return value
    if isinstance(value, int):
        return long_number(value) if long_number and abs(value) >= 2**63 else int(value)
    if long_number and isinstance(value, LongDecimal):
        return long_number(value)
    return float(value) if isinstance(value, float) and math.isfinite(value) else str(value)


def text_column(column: pl.Series) -> pl.Series:
    """`as_text` of each value, but with nulls kept."""
    import polars as pl

    kind = column.dtype
    plain_decimal = isinstance(kind, pl.Decimal) and kind.scale <= 6  # Python gives smaller ones an exponent
    if plain_decimal or kind.is_integer() or kind in (pl.String, pl.Date, pl.Null, pl.Categorical, pl.Enum):
        return column.cast(pl.String)
    if kind == pl.Boolean:
        return column.replace_strict([True, False], ["True", "False"], return_dtype=pl.String)
    values = [None if value is None else as_text(value) for value in column.to_list()]
    return pl.Series(column.name, values, pl.String)
