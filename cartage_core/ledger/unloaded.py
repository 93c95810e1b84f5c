"""`rejects.jsonl`: each row that was read and is not loaded, and the counts of the rows that no ledger entry has.

A row leaves this file only on evidence. An entry names the ids that it closes, so the ledger's word holds at once, even
if the run dies before it has written this file again.
"""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from itertools import count
from typing import IO, Any, Literal, NotRequired, TypedDict

import orjson

from cartage_core.ledger.database import as_json
from cartage_core.ledger.ledger import Ledger
from cartage_core.records import in_chunks, line_of
from cartage_core.state.folder import StateFolder, json_line
from cartage_core.state.hashing import digest

OPEN_REJECTS = "rejects.jsonl"
MOST_KNOWN_FILTERED = 1000
"""How many of a file's filtered rows are known one by one. The others are only counted."""
_VERSION = 2

Fate = Literal["open", "dismissed", "not_sent"]


@dataclass
class UnloadedRow:
    """A row that is an open reject, was dismissed, or has not been sent. A reject has all that a retry needs."""

    id: str
    run: str  # the last run that read it
    row: str  # the hash of the row as it stands in the source, whatever fixes were tried since
    state: Fate = "open"
    file: str = ""
    resource: str | None = None
    source: str | None = None
    like: str | None = None  # `row`, less its spelling
    part: int | None = None  # which record, where steps made several of the row and the others went through
    stage: str = "destination"
    code: str | None = None
    message: str = ""
    cause: str = ""
    key: list[str] | None = None  # as people may see it
    keys: Sequence[str] = ()  # hashes of its key, or its group, by which its fix is found
    document: str | None = None  # equal for the rows of one document
    beside: int | None = None  # how many other rows of its file had its key
    cells: dict[str, str] | None = None  # None where a step hid which row it was, or it was never rejected
    types: dict[str, str] | None = None
    withheld: Sequence[str] = ()
    followers: Sequence[dict[str, Any]] | None = ()  # later updates of its key; None if there were too many to keep
    passed: bool = False  # state has advanced beyond it
    gone: bool = False  # it has left the source
    was_loaded: bool = False  # the ledger counts it as loaded too
    forgotten: bool = False  # state was reset since, so the next reading of its file starts afresh
    table: str | None = None  # which of the source's children has it
    correction: str | None = None  # the id of the correction that it got

    @property
    def unit(self) -> str:
        return self.file or self.resource or ""


class KeptFix(TypedDict):
    """What a retry has sent in place of a row that the source still has as it was."""

    row: str
    cells: dict[str, str]
    file: NotRequired[str]  # without a key, the fix is for the row in this file alone
    correction: NotRequired[str]  # a hash of the correction that the row had by then


@dataclass
class UnitCounts:
    """What became of one file, or one dlt resource, when it was last read."""

    rows: int = 0
    loaded: int = 0  # less those that have a ledger entry
    filtered: int = 0
    not_sent: int = 0
    dismissed: int = 0
    mark: list[str] | None = None  # the hash of a file's content, and its stamp
    since: str | None = None  # the first run that read this content
    sample: list[str] = field(default_factory=list)  # a few good rows, to tell an edit from another export
    filtered_as: list[str] = field(default_factory=list)  # a hash for each of the first filtered rows
    joined: int = 0  # of the loaded: rows that are not the first of their document

    @property
    def signs(self) -> list[str]:
        """Hashes by which the file is known again under another name."""
        return self.sample + (self.mark or [])[:1]

    def has_content_of(self, other: UnitCounts) -> bool:
        return bool(self.mark and other.mark and self.mark[0] == other.mark[0])

    def absorb(self, other: UnitCounts) -> None:
        """Take over its counts, which then stand for rows that will not be read again."""
        for name in ("rows", "loaded", "filtered", "not_sent", "dismissed", "joined"):
            setattr(self, name, getattr(self, name) + getattr(other, name))
            setattr(other, name, 0)
        self.filtered_as, other.filtered_as = (other.filtered_as + self.filtered_as)[:MOST_KNOWN_FILTERED], []

    def known_filtered(self) -> UnitCounts:
        """The filtered rows that are known one by one."""
        return UnitCounts(rows=len(self.filtered_as), filtered=len(self.filtered_as), filtered_as=self.filtered_as)


_DEFAULTS = {one.name: one.default for one in fields(UnloadedRow)}
_COLUMNS = "state, unit, file, line, row, part, key, other_key, run, was_loaded, code, document, passed, gone, content"
_PUT = f"""
    INSERT INTO unloaded (id, met, {_COLUMNS}) VALUES (?, ?{", ?" * len(_COLUMNS.split())}) ON CONFLICT (id) DO UPDATE
    SET met = max(met, ?2), ({_COLUMNS}) = ({", ".join(f"excluded.{name}" for name in _COLUMNS.split(", "))})
"""


class UnloadedRows:
    """The stored file, less what the ledger has closed since. Changes last only once they are saved.

    A row is *met* once the present run has come by it. One whose posting is in doubt is kept aside: it is back if that
    turns out not to be loaded.
    """

    def __init__(self, ledger: Ledger) -> None:
        self.units: dict[str, UnitCounts] = {}
        self.earlier = UnitCounts()  # of loads that have ended, and of exports that were replaced
        self.version_1: UnitCounts | None = None  # what its history says, until every file has been read again
        self.fixes: dict[str, KeptFix] = {}  # by the id of the reject
        self.sealed: str | None = None  # as in the ledger's facts
        self._evidence_from = ""  # the entries of earlier runs have had their say
        self.is_current = False  # whether this version wrote the file
        self._ledger, self._database = ledger, ledger.database
        self._database.execute("DROP TABLE IF EXISTS unloaded")
        self._database.execute(f"CREATE TABLE unloaded (id PRIMARY KEY, met, in_doubt DEFAULT 0, {_COLUMNS})")
        self._database.execute("CREATE TABLE IF NOT EXISTS numbered (same PRIMARY KEY, last) WITHOUT ROWID")
        if file := ledger.folder.store.open(ledger.folder.key(OPEN_REJECTS)):
            with file:
                for some in in_chunks(self._read(file), 1000):
                    self._database.execute_many(_PUT, [_columns(*both, met=False) for both in some])
        self.take_evidence()
        self.fixes = {row_id: fix for row_id, fix in self.fixes.items() if not _has_failed(self.get(row_id))}

    def take_evidence(self) -> None:
        """Drop the rows that the ledger shows to be loaded, and set aside those in doubt."""
        (oldest,) = self._database.first("SELECT min(run) FROM unloaded")
        since, self._evidence_from = self._evidence_from, self._ledger.settled_before()
        if oldest is None:
            return
        self._database.execute("UPDATE unloaded SET in_doubt = 0 WHERE in_doubt")
        for some in in_chunks(self._ledger.closed_rows(max(oldest, since)), 1000):
            loaded = [(row_id, run) for row_id, run, state in some if state != "in_doubt"]
            doubts = [(row_id, run) for row_id, run, state in some if state == "in_doubt"]
            self._database.execute_many("DELETE FROM unloaded WHERE id = ? AND run <= ?", loaded)
            self._database.execute_many("UPDATE unloaded SET in_doubt = 1 WHERE id = ? AND run <= ?", doubts)

    def get(self, row_id: str | None) -> UnloadedRow | None:
        return next(self._select("id = ?", row_id), None)

    def open_rejects(self) -> Iterator[UnloadedRow]:
        return self._select("state = 'open'", order="unit, line, rowid")

    def to_be_loaded(self) -> Iterator[UnloadedRow]:
        return self._select("state != 'dismissed'")

    def counts(self) -> dict[str, int]:
        """A dismissed row that is loaded counts as loaded."""
        sql = """SELECT state, count(*) FROM unloaded
                 WHERE NOT in_doubt AND NOT (was_loaded AND state = 'dismissed') GROUP BY state"""
        return {"open": 0, "dismissed": 0, "not_sent": 0} | dict(self._database.query(sql))

    def count_documents(self, run: str | None = None) -> tuple[int, int, int]:
        """How many documents the ledger does not count, are open, and wait. With `run`, only its rejects are open.

        A document waits, and is not open, if its only fault is that a row's parent is not loaded.
        """
        sql = """
            WITH rows AS (
                SELECT id, was_loaded, state = 'open' AND coalesce(run = ?, true) AS is_open, document, code
                FROM unloaded WHERE NOT in_doubt),
            documents AS (
                SELECT max(was_loaded) AS was_loaded, max(is_open) AS is_open,
                       max(is_open AND code = 'waiting') AND NOT max(is_open AND code NOT IN ('waiting', 'held_back'))
                       AS waits
                FROM rows GROUP BY coalesce(document, id))
            SELECT count(*) FILTER (WHERE NOT was_loaded), count(*) FILTER (WHERE is_open AND NOT waits),
                   count(*) FILTER (WHERE waits)
            FROM documents"""
        unloaded, still_open, waiting = self._database.first(sql, run)
        return unloaded, still_open, waiting

    def counted_twice(self) -> int:
        """Rows that the ledger counts as loaded, and that are now open, in doubt or to be sent again."""
        return int(self._database.first("SELECT count(*) FROM unloaded WHERE was_loaded AND state != 'dismissed'")[0])

    def files(self, *states: Fate) -> set[str]:
        sql = "SELECT DISTINCT file FROM unloaded WHERE NOT in_doubt AND state IN (SELECT value FROM json_each(?))"
        return {file for (file,) in self._database.query(sql, as_json(states))}

    def files_ahead_of_state(self) -> set[str]:
        """Those with an open reject from a reading that state has not advanced past."""
        return self._files_with_open_rejects("NOT passed")

    def files_with_waiting_rows(self) -> set[str]:
        """Those that state has advanced past, although a row of theirs waits for its parent."""
        return self._files_with_open_rejects("passed AND code = 'waiting'")

    def count_by_unit(self) -> dict[str, int]:
        return dict(self._database.query("SELECT unit, count(*) FROM unloaded GROUP BY unit"))

    def has_row(self, row: str) -> bool:
        self._database.execute("CREATE INDEX IF NOT EXISTS unloaded_by_row ON unloaded (row, met)")
        return self._database.first("SELECT 1 FROM unloaded WHERE row = ?", row) is not None

    def unmet(self) -> Iterator[UnloadedRow]:
        return self._select("NOT met")

    def unmet_of(self, unit: str) -> Iterator[UnloadedRow]:
        self._database.execute("CREATE INDEX IF NOT EXISTS unloaded_by_unit ON unloaded (unit, met)")
        return self._select("unit = ? AND met = 0", unit)

    def same_row(self, row: str, part: int | None) -> Iterator[UnloadedRow]:
        """Those not met yet that have this hash."""
        self._database.execute("CREATE INDEX IF NOT EXISTS unloaded_by_row ON unloaded (row, met)")
        return self._select("row = ? AND met = 0 AND coalesce(part = ?, true)", row, part)

    def with_key(self, keys: Collection[str], *, unmet: bool = False) -> list[UnloadedRow]:
        for column in ("key", "other_key"):
            self._database.execute(f"CREATE INDEX IF NOT EXISTS by_{column} ON unloaded ({column}, met)")
        where = "(key = ?1 OR other_key = ?1)" + (" AND met = 0" if unmet else "")
        return list({row.id: row for key in keys for row in self._select(where, key)}.values())

    def with_followers(self) -> list[UnloadedRow]:
        """The open rejects that this run has met, and that later updates followed."""
        return [row for row in self._select("met AND state = 'open'") if row.followers]

    def new_id(self, file: str, row: str, part: int | None) -> str:
        """The same in every run for as long as the row is."""
        same = identical_rows(file, row, part)
        last = self._database.first("SELECT last FROM numbered WHERE same = ?", same)
        for number in count(last[0] + 1 if last else 1):
            if not self._database.first("SELECT 1 FROM unloaded WHERE id = ?", new := id_among(same, number)):
                break
        if number > 1:
            self._database.execute("INSERT OR REPLACE INTO numbered VALUES (?, ?)", same, number)
        return new

    def put(self, row: UnloadedRow, *, met: bool = True) -> None:
        self._database.execute(_PUT, *_columns(row, _line(row), met=met))

    def meet(self, rows: Iterable[UnloadedRow]) -> None:
        """The run has come by them, and they are as they were."""
        self._database.execute_many("UPDATE unloaded SET met = 1 WHERE id = ?", ((row.id,) for row in rows))

    def drop(self, row_id: str | None) -> None:
        self._database.execute("DELETE FROM unloaded WHERE id = ?", row_id)

    def change(self, change: Callable[[UnloadedRow], UnloadedRow | None]) -> None:
        """Put what `change` makes of each row in its place, or for None drop it."""
        for (content,) in self._database.query("SELECT content FROM unloaded ORDER BY rowid"):
            row = _row(content)
            if (changed := change(_row(content))) is None:
                self.drop(row.id)
            elif changed != row:
                self.put(changed, met=False)

    def dismiss(self, ids: Collection[str] | None) -> set[str]:
        """Those open rejects, or all, and with each the rest of its document. Returns their ids."""
        chosen = [(row.id, row.document) for row in self.open_rejects() if ids is None or row.id in ids]
        names = {name for both in chosen for name in both} - {None}
        dismissed = set()
        for row in self._select("state = 'open'"):
            if row.id in names or row.document in names:
                row.state, row.followers = "dismissed", ()
                self.put(row)
                dismissed.add(row.id)
        return dismissed

    def rename_files(self, new_names: Mapping[str, str]) -> None:
        def moved(row: UnloadedRow) -> UnloadedRow:
            if row.file in new_names:
                row.file, row.source = new_names[row.file], f"{new_names[row.file]}:{line_of(row.source)}"
            return row

        self.change(moved)
        for fix in (fix for fix in self.fixes.values() if "file" in fix):
            fix["file"] = new_names.get(fix["file"], fix["file"])
        self.units = {new_names.get(name, name): counts for name, counts in self.units.items()}

    def start_over(self) -> None:
        """Everything is to be sent again. Rejects stay until their rows have been read again."""

        def forgotten(row: UnloadedRow) -> UnloadedRow | None:
            row.forgotten, row.passed, row.was_loaded = not row.gone, False, False
            return None if row.state == "not_sent" and not self._is_in_doubt(row.id) else row

        self.change(forgotten)
        self.fixes = {}
        self.units, self.earlier, self.version_1, self.is_current = {}, UnitCounts(), None, True

    def save(self, folder: StateFolder | None = None) -> None:
        """Into the ledger's own folder, unless another is given."""
        folder = folder or self._ledger.folder
        counts = {"units": self.units, "earlier": self.earlier, "version_1": self.version_1, "fixes": self.fixes}
        with tempfile.TemporaryFile() as file:
            file.write(
                json_line({"version": _VERSION, "sealed": self.sealed, "evidence_from": self._evidence_from, **counts})
            )
            rows = 0
            for (content,) in self._database.query("SELECT content FROM unloaded ORDER BY rowid"):
                file.write(content)
                rows += 1
            file.write(json_line({"end": rows}))
            file.seek(0)
            folder.store.put(folder.key(OPEN_REJECTS), file)

    def _files_with_open_rejects(self, where: str) -> set[str]:
        sql = f"SELECT DISTINCT file FROM unloaded WHERE NOT in_doubt AND state = 'open' AND NOT gone AND {where}"
        return {file for (file,) in self._database.query(sql)}

    def _is_in_doubt(self, row_id: str) -> bool:
        return self._database.first("SELECT 1 FROM unloaded WHERE id = ? AND in_doubt", row_id) is not None

    def _select(self, where: str, *values: Any, order: str = "rowid") -> Iterator[UnloadedRow]:
        sql = f"SELECT content FROM unloaded WHERE NOT in_doubt AND {where} ORDER BY {order}"
        return (_row(content) for (content,) in self._database.query(sql, *values))

    def _read(self, file: IO[bytes]) -> Iterator[tuple[UnloadedRow, bytes]]:
        """Each row, with its line as this version writes it."""
        folder = self._ledger.folder
        header = folder.parse(OPEN_REJECTS, file.readline(), newest=_VERSION)
        try:
            if header.get("version") == _VERSION:
                self.units = {name: UnitCounts(**counts) for name, counts in header["units"].items()}
                self.earlier, self.sealed, self.is_current = UnitCounts(**header["earlier"]), header["sealed"], True
                self.version_1 = header["version_1"] and UnitCounts(**header["version_1"])
                self.fixes, self._evidence_from = header["fixes"], header["evidence_from"]
            for data in file:
                line = folder.parse(OPEN_REJECTS, data)
                if "end" in line:
                    return
                row = UnloadedRow(**(line if self.is_current else line | {"key": None}))  # version 1 had its hash
                yield row, data if self.is_current else _line(row)
        except (TypeError, KeyError):
            raise folder.damaged(OPEN_REJECTS, "a line is not a reject") from None
        raise folder.damaged(OPEN_REJECTS, "it is cut short")


def identical_rows(file: str, row: str, part: int | None) -> str:
    return digest([file, row, part or 0])


def id_among(identical: str, number: int) -> str:
    """Of one of a file's `identical_rows`. The letter keeps a spreadsheet from seeing a number."""
    return "r" + digest([identical, number])[:15]


def _has_failed(row: UnloadedRow | None) -> bool:
    """Whether a retry has left it as it was. One that only waits for its parent goes with its fix later."""
    return row is not None and row.state != "not_sent" and (row.state, row.code) != ("open", "waiting")


def _row(content: bytes) -> UnloadedRow:
    return UnloadedRow(**orjson.loads(content))


def _line(row: UnloadedRow) -> bytes:
    return json_line({name: value for name, value in vars(row).items() if value != _DEFAULTS[name]})


def _columns(row: UnloadedRow, content: bytes, *, met: bool) -> tuple[Any, ...]:
    key, other_key = (*row.keys, None, None)[:2]
    place = row.unit, row.file, line_of(row.source), row.row, row.part
    about = row.run, row.was_loaded, row.code or "", row.document, row.passed, row.gone
    return row.id, met, row.state, *place, key, other_key, *about, content
