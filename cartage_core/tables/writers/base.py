"""What every format's writer is given, and what it does."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING, TypeAlias, TypeVar

from cartage_core.errors import FatalRunError
from cartage_core.records import Record

if TYPE_CHECKING:
    import polars as pl

Data: TypeAlias = "pl.DataFrame | list[Record]"
T = TypeVar("T")


@dataclass(frozen=True)
class WriteOptions:
    format: str = "csv"  # csv, txt, xlsx, parquet, jsonl, json or xml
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
    """Frames and dicts that hold the same values give the same bytes, however they are split into calls."""

    def __init__(self, stream: IO[bytes], columns: Sequence[str], options: WriteOptions) -> None:
        self.stream, self.columns, self.options = stream, list(columns), options
        self.rows = 0

    def write(self, data: Data) -> None:
        """Write every record, or raise."""
        before = self.rows
        if refused := self.offer(data):
            at = min(refused)
            raise FatalRunError(f"record {before + at + 1}: {refused[at].problem}", refused[at].hint)

    def offer(self, data: Data) -> Refusals:
        """Write the records that the format can hold, and say why not for the others, by index."""
        refused = self._write(data) if len(data) else {}
        self.rows += len(data) - len(refused)
        return refused

    def start(self) -> None:  # noqa: B027
        """Write what comes before the records."""

    def end(self) -> None:  # noqa: B027
        """Write what comes after them."""

    def release(self) -> None:  # noqa: B027
        """Remove temporary files, whether or not `end` was called."""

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
