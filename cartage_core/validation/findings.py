"""Problems in data are values: a code, the fields, and the rows that have it."""

from __future__ import annotations

from dataclasses import dataclass

import polars as pl


@dataclass(frozen=True, eq=False)
class Finding:
    """One problem, and the positions in the batch of all rows that have it.

    `code` is frictionless's name for it. `problem` follows the field's name, as in "is not an integer", and
    quotes no cell. `detail` quotes the schema, which may list personal values in `enum`, so it is kept apart.
    """

    code: str
    fields: tuple[str, ...]
    problem: str
    rows: pl.Series
    detail: str = ""

    def message(self, value: str | None = None, *, withheld: bool = False) -> str:
        """Leave out `value` for a text that is the same for every row."""
        names = ", ".join(f"'{name}'" for name in self.fields)
        if withheld:
            return f"{names} {self.problem}"
        shown = f": {value[:80]!r}" if value else ""
        return f"{names}{shown} {self.problem}{self.detail}"
