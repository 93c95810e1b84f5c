"""The scratch database in which a ledger and a run's rows are joined. It costs disk, and not memory."""

from __future__ import annotations

import sqlite3
import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

import orjson


class Database:
    """A nameless SQLite database that several threads share. It is gone once it is closed."""

    def __init__(self) -> None:
        self.mutex = threading.RLock()
        self._connection = sqlite3.connect("", timeout=0, check_same_thread=False, isolation_level=None)
        self._connection.executescript(
            "PRAGMA journal_mode = OFF; PRAGMA cache_size = -32000; PRAGMA recursive_triggers = ON"  # for REPLACE
        )
        self.has_attached = False

    def attach(self, path: str) -> None:
        """As `stored`, for this connection alone, and begin. An empty `path` gives one more nameless database."""
        self._connection.execute("ATTACH ? AS stored", [path])
        self.has_attached = True
        keeping = "locking_mode = EXCLUSIVE" if path else "journal_mode = OFF"
        self._connection.executescript(f"PRAGMA stored.{keeping}; PRAGMA stored.cache_size = -32000; BEGIN EXCLUSIVE")

    def detach(self) -> None:
        self._connection.rollback()
        if self.has_attached:
            self._connection.execute("DETACH stored")
        self.has_attached = False

    def commit(self) -> None:
        """What follows is rolled back when the database is closed."""
        self._connection.execute("COMMIT")
        self._connection.execute("BEGIN")

    def query(self, sql: str, *values: Any) -> Iterator[Any]:
        with self.mutex:
            cursor = self._connection.execute(sql, values)
        while True:
            with self.mutex:
                rows = cursor.fetchmany(500)
            if not rows:
                return
            yield from rows

    def first(self, sql: str, *values: Any) -> Any:
        """The first row of a query, or None."""
        with self.mutex:
            return self._connection.execute(sql, values).fetchone()

    def execute(self, sql: str, *values: Any) -> int:
        """Returns the number of rows that it changed."""
        with self.mutex:
            return self._connection.execute(sql, values).rowcount

    def execute_many(self, sql: str, rows: Iterable[Any]) -> int:
        with self.mutex:
            return self._connection.executemany(sql, rows).rowcount

    def define(self, name: str, function: Callable[[Any], Any]) -> None:
        self._connection.create_function(name, 1, function, deterministic=True)

    def close(self) -> None:
        self._connection.close()


def as_json(names: Collection[str]) -> str:
    """A set of names, for `IN (SELECT value FROM json_each(?))`."""
    return orjson.dumps(sorted(names)).decode()
