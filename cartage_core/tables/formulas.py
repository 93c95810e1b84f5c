"""Text that a spreadsheet would run as a formula when it opens a CSV file."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import polars as pl

_FORMULA = r"^'*[ \t\r\n]*[=+\-@]|^'*[\t\r]"
"""Text that already starts with apostrophes gets one more, so that escaping can be undone."""
_NUMBER = r"^[+\-][0-9]+([.,][0-9]+)*$"


def escape_formulas(frame: pl.DataFrame) -> pl.DataFrame:
    """An apostrophe goes in front. A signed number is no formula, and stays as it is."""
    import polars as pl

    risky = pl.all().str.contains(_FORMULA) & ~pl.all().str.contains(_NUMBER)
    return frame.select(pl.when(risky).then("'" + pl.all()).otherwise(pl.all()).name.keep())


def unescape_formula(cell: str) -> str:
    """Undo `escape_formulas` for one cell."""
    rest = cell[1:]
    escaped = cell.startswith("'") and re.match(_FORMULA, rest) and not re.fullmatch(_NUMBER, rest)
    return rest if escaped else cell
