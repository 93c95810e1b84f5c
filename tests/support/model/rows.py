"""The data as the person knows it: logical rows, the lines and files that they stand in, and what runs have read."""

import csv
import io
from dataclasses import dataclass, replace
from typing import NamedTuple

import openpyxl

BAD_AMOUNT = "x"  # a step rejects it
GOOD_KIND = "FERT"
LONG_KIND = "K" * 50  # the destination rejects it before any call
NO_KIND = ""  # SAP rejects an item without it
UNKNOWN_KIND = "ZZZZ"  # and a material with it


class Cells(NamedTuple):
    number: str
    marker: str
    amount: str
    kind: str
    status: str

    @classmethod
    def of(cls, record):
        return cls(*(record.get(name) or "" for name in cls._fields))

    @property
    def sound(self):
        return self.amount != BAD_AMOUNT and self.kind == GOOD_KIND

    def fixed(self):
        return self._replace(amount="3" if self.amount == BAD_AMOUNT else self.amount, kind=GOOD_KIND)

    def respelt(self):
        """As Excel saves numbers."""
        return self._replace(number=self.number.lstrip("0"), amount=self.amount.replace(".50", ".5"))


@dataclass(eq=False)
class Row:
    """One logical row, however it is fixed, respelt or moved."""

    serial: int  # a key's rows take effect in this order
    key: int
    marker: str  # its own, except that an update back to an earlier value repeats the earlier row's
    filtered: bool = False
    since: int = 0  # how many postings the target had when the row was written
    read_as: Cells | None = None
    sheet_fix: Cells | None = None
    rejected: bool = False  # a run that reached its end has read it with a fault
    fix_offered: bool = False  # a run or a retry may have seen it without one
    dismissed: bool = False

    def __repr__(self):
        return self.marker


class Line(NamedTuple):
    row: Row
    cells: Cells


@dataclass(frozen=True)
class File:
    name: str
    lines: tuple[Line, ...]
    bom: bool = False
    crlf: bool = False
    changes: frozenset[str] = frozenset()  # since the last whole run: renamed, edited, saved, replaced

    @property
    def rows(self):
        return [line.row for line in self.lines]

    @property
    def content(self):
        return as_csv([Cells._fields, *(line.cells for line in self.lines)], self.bom, self.crlf)

    def changed(self, how, **fields):
        return replace(self, changes=self.changes | {how}, **fields)


class Knowledge:
    """What is true of the load, kept without asking Cartage."""

    def __init__(self, setup):
        self.setup = setup
        self.files = []  # in the order of their names
        self.read = []  # the rows that runs have read
        self.postings = []  # what the target holds, in the order of arrival
        self.doubts = {}  # for each entry in doubt, whether it has arrived
        self.keys_in_doubt = set()  # no row under them is tried
        self.halfway = False  # a run or a retry was cut short, and no run has reached its end since
        self.all_tried = False  # no row that was read is waiting to be sent
        self.contents_surely_read, self.contents_maybe_read = set(), set()

    @property
    def lines(self):
        return [line for file in self.files for line in file.lines]

    @property
    def settled(self):
        return not self.halfway and not self.doubts

    def in_source(self, row):
        return next((line.cells for line in self.lines if line.row is row), None)

    def arrived(self, row):
        return any(row.marker in posting.markers for posting in self.postings[row.since :])

    def missing(self, row):
        return not (row.filtered or row.dismissed or self.arrived(row))

    def waits(self, row):
        """Where a document is updated as a whole, its loaded rows wait with a late one."""
        return any(map(self.missing, self.under(row.key) if self.setup.updates_documents else [row]))

    def is_superseded(self, row):
        """A loaded row that has left the source is no part of its document's next update."""
        return self.setup.updates_documents and self.arrived(row) and self.in_source(row) is None

    def unread(self):
        return [line.row for line in self.lines if line.row not in self.read]

    def changed_files(self):
        """Those that the last whole run has not seen as they are."""
        return [file for file in self.files if file.content not in self.contents_surely_read]

    def known(self):
        return sorted(self.read + self.unread(), key=lambda row: row.serial)

    def under(self, key):
        return [row for row in self.known() if row.key == key]

    def marked(self, marker):
        return next(row for row in reversed(self.read) if row.marker == marker)

    def source_glimpsed(self):
        """A run may have read the source."""
        self.contents_maybe_read |= {file.content for file in self.files}
        for row, cells in self.lines:
            row.fix_offered |= cells.sound

    def source_read(self):
        self.source_glimpsed()
        self.read += self.unread()
        for row, cells in self.lines:
            if row.read_as is None or row.key not in self.keys_in_doubt:  # else its reject stays as it was
                row.read_as = cells

    def run_ended(self):
        self.source_read()
        self.halfway, self.all_tried = False, True
        self.contents_surely_read = {file.content for file in self.files}
        self.files = [replace(file, changes=frozenset()) for file in self.files]
        for row, cells in self.lines:
            row.rejected |= not cells.sound and row.key not in self.keys_in_doubt


def as_csv(table, bom, crlf):
    csv.writer(text := io.StringIO(), lineterminator="\r\n" if crlf else "\n").writerows(table)
    return text.getvalue().encode("utf-8-sig" if bom else "utf-8")


def read_sheet(path):
    if path.suffix == ".csv":
        return list(csv.DictReader(io.StringIO(path.read_text("utf-8-sig"))))
    header, *table = openpyxl.load_workbook(path).worksheets[0].values
    return [dict(zip(header, row, strict=True)) for row in table]


def with_cells(sheet):
    """A row that left the source before it was sent is listed without them."""
    return [record for record in sheet if record.get("marker")]


def save_sheet(path, records, bom, crlf):
    table = [list(records[0]), *(list(record.values()) for record in records)]
    if path.suffix == ".csv":
        path.write_bytes(as_csv(table, bom, crlf))
        return
    book = openpyxl.Workbook()
    for row in table:
        book.active.append(row)
    book.save(path)
