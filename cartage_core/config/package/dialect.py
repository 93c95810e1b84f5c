"""How a resource's file is laid out. What is None was not declared, and is inferred from the file."""

from __future__ import annotations

from pydantic import Field, PositiveInt

from cartage_core.config.package.publishable import Published
from cartage_core.config.yaml.blocks import Block
from cartage_core.config.yaml.model import Names, Text


class CsvDialect(Published):
    """How a resource's CSV file is written."""

    delimiter: Text | None = Field(None, min_length=1)
    line_terminator: Text | None = Field(None, alias="lineTerminator")
    quote_char: Text | None = Field(None, alias="quoteChar")
    double_quote: bool | None = Field(None, alias="doubleQuote")
    escape_char: Text | None = Field(None, alias="escapeChar")
    null_sequence: Text | None = Field(None, alias="nullSequence")
    skip_initial_space: bool | None = Field(None, alias="skipInitialSpace")


class ExcelDialect(Published):
    """Where a resource's table is in a workbook. `sheet` is a name, or a number counted from 1."""

    sheet: int | str = 1


class Dialect(Published):
    """A resource's `dialect`: how its file is laid out.

    Flat CSV keys are moved under `csv`, in `block` and `descriptor()` too.
    """

    header: bool = True
    header_rows: tuple[int, ...] = Field((1,), alias="headerRows")
    header_join: Text = Field(" ", alias="headerJoin")
    header_case: bool = Field(True, alias="headerCase")
    comment_char: Text | None = Field(None, alias="commentChar")
    comment_rows: tuple[int, ...] = Field((), alias="commentRows")
    skip_blank_rows: bool = Field(False, alias="skipBlankRows")
    columns: Names | None = Field(None, min_length=1)
    first_row: int | None = Field(None, alias="firstRow", ge=1)
    records: Text | None = Field(None, min_length=1)
    widths: dict[Text, PositiveInt] | None = Field(None, min_length=1)
    csv: CsvDialect = Field(default_factory=lambda: CsvDialect.model_validate({}))
    excel: ExcelDialect = Field(default_factory=lambda: ExcelDialect.model_validate({}))

    @classmethod
    def _normalized(cls, block: Block) -> Block:
        flat = {key: block[key] for key in CsvDialect._keys() if key in block}
        if not flat or not isinstance(nested := block.get("csv", {}), dict):
            return block
        return block.holding({**block.without(*flat), "csv": block.holding({**nested, **flat})})
