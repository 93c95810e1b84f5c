"""The mock's tables, and RFC_READ_TABLE over them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import Any

from cartage_core.errors import CartageError, Location
from cartage_core.sap.description import FOLDER
from cartage_core.sap.mock.conditions import condition
from cartage_core.sap.mock.posted import LAYOUTS, POSTED, Rows, customizing
from cartage_core.sap.table_reader import ROW_WIDTH
from cartage_core.sap.transports.session import EXCEPTION
from cartage_core.sap.values import PACKED, FieldType

Posted = Callable[[int], Iterable[tuple[str, str, Mapping[str, Any]]]]
"""The function, key and parameters of each committed call, after the first so many."""


@dataclass
class Table:
    """Rows of text in SAP's internal format, by their keys."""

    keys: list[str]
    types: dict[str, FieldType]
    rows: dict[tuple[str, ...], dict[str, str]] = field(default_factory=dict)

    def put(self, given: Mapping[str, Any]) -> None:
        """Fields that are not given keep what they had."""
        row = {name: _stored(kind, given.get(name)) for name, kind in self.types.items()}
        known = self.rows.setdefault(tuple(row[name] for name in self.keys), row)
        known |= {name: row[name] for name, value in given.items() if value is not None}


class Tables:
    """All tables of a simulated system. A project's `sap/tables/<TABLE>.csv` adds one, or replaces the mock's own."""

    def __init__(self, root: Path | None = None, posted: Posted = lambda count: ()) -> None:
        self._posted, self._applied = posted, 0
        files = sorted((root / FOLDER / "tables").glob("*.csv")) if root else []
        self._given = {path.stem.upper().replace("#", "/"): _read(path) for path in files}

    def types(self, name: str) -> tuple[Mapping[str, FieldType], list[str]]:
        """A table's fields, and those of its key."""
        table = self._tables.get(name)
        return (table.types, table.keys) if table else ({}, [])

    def read(self, params: Mapping[str, Any]) -> dict[str, Any]:
        """Without GET_SORTED the newest rows come first, since a database promises no order."""
        self._catch_up()
        if (table := self._tables.get(params.get("QUERY_TABLE", ""))) is None:
            return {EXCEPTION: "TABLE_NOT_AVAILABLE"}
        names = [row.get("FIELDNAME") for row in params.get("FIELDS") or ()] or list(table.types)
        if not table.types.keys() >= set(names):
            return {EXCEPTION: "FIELD_NOT_VALID"}
        places, end = [], 0
        for name in names:
            places.append({"FIELDNAME": name, "OFFSET": f"{end:06}", "LENGTH": f"{length(table.types[name]):06}"})
            end += length(table.types[name])
        if end > ROW_WIDTH:
            return {EXCEPTION: "DATA_BUFFER_EXCEEDED"}
        try:
            holds = condition([row.get("TEXT", "") for row in params.get("OPTIONS") or ()], table.types)
        except ValueError:
            return {EXCEPTION: "OPTION_NOT_VALID"}
        keys = sorted(table.rows) if params.get("GET_SORTED") else reversed(table.rows)
        rows = list(filter(holds, map(table.rows.__getitem__, keys)))[int(params.get("ROWSKIPS") or 0) :]
        rows = rows[: int(params.get("ROWCOUNT") or 0) or None]
        lines = ("".join(_written(table.types[name], row[name]) for name in names) for row in rows)
        return {"FIELDS": places, "DATA": [{"WA": line.rstrip(" ")} for line in lines]}

    @cached_property
    def _tables(self) -> dict[str, Table]:
        own = {name: Table(list(_types(key)), _types(key) | _types(rest)) for name, (key, rest) in LAYOUTS.items()}
        for name, row in customizing():
            own[name].put(row)
        return own | self._given

    def _catch_up(self) -> None:
        """Posting is not slowed by tables that nobody reads."""
        for function, key, params in self._posted(self._applied):
            self._applied += 1
            rows: Rows = POSTED[function](key, params) if function in POSTED else iter(())
            for name, row in rows:
                if name not in self._given:
                    self._tables[name].put(row)


def length(kind: FieldType) -> int:
    """In characters, as the dictionary gives it."""
    return {"DATS": 8, "TIMS": 6}.get(kind.name, kind.length)


def _types(layout: str) -> dict[str, FieldType]:
    fields = (one.partition(" ") for one in layout.split("; ") if one)
    return {name: FieldType.parse(kind) for name, _, kind in fields}


def _stored(kind: FieldType, value: Any) -> str:
    if kind.name in PACKED:
        return f"{Decimal(value or 0):.{kind.decimals}f}"
    text = "" if value is None else str(value)
    return text.zfill(length(kind)) if kind.name in ("NUMC", "DATS") else text[: kind.length].rstrip(" ")


def _written(kind: FieldType, text: str) -> str:
    """As in SAP, a number has its sign last, and loses its first digits to a * if it does not fit."""
    size = length(kind)
    if kind.name not in PACKED:
        return text + " " * (size - _units(text))
    text = f"{text[1:]}-" if text.startswith("-") else f"{text} " if len(text) < size else text
    return text.rjust(size) if len(text) <= size else f"*{text[1 - size :]}"


def _units(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


def _read(path: Path) -> Table:
    """All its fields are text. Its key is as many of the first as it takes to tell the rows apart."""
    from cartage_core.tables.layout import ReadOptions
    from cartage_core.tables.read import read_table

    file = read_table(path, f"{FOLDER}/tables/{path.name}", ReadOptions.model_validate({}))
    names, rows = [name.upper() for name in file.columns], []
    for batch in file.batches():
        for fault in batch.faults:
            raise CartageError(fault.message, "Correct the row.", location=Location(fault.source or ""))
        rows += [tuple((cell or "").rstrip(" ") for cell in row) for row in batch.frame.iter_rows()]
    width = next((n for n in range(1, len(names)) if len({row[:n] for row in rows}) == len(rows)), len(names))
    lengths = [max([1, *(_units(row[at]) for row in rows)]) for at in range(len(names))]
    table = Table(names[:width], {name: FieldType("CHAR", size) for name, size in zip(names, lengths, strict=True)})
    for row in rows:
        table.put(dict(zip(names, row, strict=True)))
    return table
