"""CSV. A cell is quoted only if it holds the delimiter, a quote or a line break."""

from __future__ import annotations

import codecs
import io
import re

import polars as pl

from cartage_core.errors import FatalRunError
from cartage_core.records import Record
from cartage_core.tables.write import Data, Refusals, Unwritable, Writer, as_text, encode_each, text_column


class DelimitedWriter(Writer):
    """The writer of CSV."""

    def start(self) -> None:
        self._is_utf8 = codecs.lookup(self.options.encoding).name == "utf-8"
        self._encoder = codecs.getincrementalencoder(self.options.encoding)()
        try:
            self._emit_rows([self._encodable(dict(zip(self.columns, self.columns, strict=True)))])
        except Unwritable as refusal:
            raise FatalRunError(f"the header: {refusal.problem}", refusal.hint, code="unwritable_file") from None

    def _holds_any_text(self, columns: list[str]) -> bool:
        return self._is_utf8 and columns == self.columns

    def _write(self, data: Data) -> Refusals:
        if isinstance(data, pl.DataFrame) and data.columns == self.columns and pl.Object not in data.dtypes:
            frame = pl.DataFrame({str(at): text_column(column) for at, column in enumerate(data)})
            if self._is_utf8 or all(self._fits(column.str.join().item()) for column in frame):
                self._emit(frame)
                return {}
        rows, refused = encode_each(data, self._encodable)
        self._emit_rows(rows)
        return refused

    def _fits(self, text: str) -> bool:
        try:
            text.encode(self.options.encoding)
        except UnicodeError:
            return False
        return True

    def _encodable(self, record: Record) -> list[str]:
        cells = [cell if type(cell) is str else as_text(cell) for cell in self._cells(record)]
        if not self._fits("".join(cells)):
            column = next(name for name, cell in zip(self.columns, cells, strict=True) if not self._fits(cell))
            problem = f"'{column}' holds a character that {self.options.encoding} cannot encode"
            raise Unwritable(problem, "Set 'encoding' to utf-8, or to utf-8-sig for Excel.")
        return cells

    def _emit_rows(self, rows: list[list[str]]) -> None:
        if rows and self.columns:
            columns = enumerate(zip(*rows, strict=True))
            self._emit(pl.DataFrame([pl.Series(str(at), cells, pl.String) for at, cells in columns]))

    def _emit(self, frame: pl.DataFrame) -> None:
        content = self._joined(escape_formulas(frame) if self.options.escape_formulas else frame)
        self.stream.write(content if self._is_utf8 else self._encoder.encode(content.decode()))

    def _joined(self, frame: pl.DataFrame) -> bytes:
        delimiter, cell, buffer = self.options.delimiter, pl.all(), io.BytesIO()
        if not delimiter.isascii():  # Polars takes one byte as a separator
            special = cell.str.contains_any([delimiter, '"', "\r", "\n"])
            quoted = pl.when(special).then('"' + cell.str.replace_all('"', '""') + '"').otherwise(cell)
            frame = frame.select(pl.concat_str(quoted.fill_null(""), separator=delimiter))
        # Polars quotes empty text but not null. A lone empty cell needs the quotes, or its row would be blank.
        frame.select(pl.when(cell != "").then(cell).name.keep()).write_csv(
            buffer,
            include_header=False,
            separator=delimiter if delimiter.isascii() else ",",
            quote_style="necessary" if delimiter.isascii() else "never",
            line_terminator=self.options.line_end,
            null_value='""' if len(self.columns) == 1 else "",
        )
        return buffer.getvalue()


_FORMULA = r"^'*[ \t\r\n]*[=+\-@]|^'*[\t\r]"
"""Text that already starts with apostrophes gets one more, so that escaping can be undone."""
_NUMBER = r"^[+\-][0-9]+([.,][0-9]+)*$"


def escape_formulas(frame: pl.DataFrame) -> pl.DataFrame:
    """An apostrophe goes in front. A signed number is no formula, and stays as it is."""
    risky = pl.all().str.contains(_FORMULA) & ~pl.all().str.contains(_NUMBER)
    return frame.select(pl.when(risky).then("'" + pl.all()).otherwise(pl.all()).name.keep())


def unescape_formula(cell: str) -> str:
    """Undo `escape_formulas` for one cell."""
    rest = cell[1:]
    escaped = cell.startswith("'") and re.match(_FORMULA, rest) and not re.fullmatch(_NUMBER, rest)
    return rest if escaped else cell
