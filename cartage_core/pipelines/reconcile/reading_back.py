"""The two ways to read documents back: the destination's own, and a table that `read_back` names."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol, cast

from cartage_core.config.project.controls import ReadBackSpec
from cartage_core.contracts.children import Children
from cartage_core.contracts.finding import Difference, Finding, Sought
from cartage_core.contracts.posting import PostingDestination
from cartage_core.contracts.sources import Source
from cartage_core.errors import CartageError, FatalRunError, suggest
from cartage_core.ledger.ledger import Ledger
from cartage_core.ledger.pairing import FoundRows
from cartage_core.pipelines.assembly import Parts, build_side_source
from cartage_core.pipelines.controls.control import Control
from cartage_core.pipelines.controls.lines import ABSENT, Line, lines_of_records
from cartage_core.pipelines.environment import Environment
from cartage_core.pipelines.reconcile.values import FoundColumn, canonical
from cartage_core.records import SOURCE, Record
from cartage_core.state.hashing import digest, key_text

Values = dict[str, Any]
"""What was sent of one line, under the names in `match` and `compare`."""


class Reader(Protocol):
    """Finds loaded documents in the system."""

    compared: Sequence[str]

    def findings(self, sought: Callable[[], Iterable[Sought]]) -> Iterator[Finding]: ...

    def can_sum(self, control: Control) -> bool:
        """Whether the records of its findings have the system's amounts."""


class DestinationReader:
    """Reads documents back through a destination that `reads_back` by itself."""

    def __init__(self, parts: Parts) -> None:
        self._destination = cast(PostingDestination, parts.destination)
        self.compared: Sequence[str] = list(self._destination.expected_fields())

    def findings(self, sought: Callable[[], Iterable[Sought]]) -> Iterator[Finding]:
        return self._destination.read_back(sought())

    def can_sum(self, control: Control) -> bool:
        return control.spec.sum in self.compared


class SourceReader:
    """Reads documents back from the source of `read_back`, with a row for each of them or for each of their lines."""

    def __init__(self, spec: ReadBackSpec, source: Source, parts: Parts, ledger: Ledger) -> None:
        self._spec, self._source, self._children = spec, source, parts.context.children
        self._table = table_of(spec, self._children)
        self._fields = spec.match | spec.compare
        self._columns = {name: FoundColumn(name) for name in [*spec.match.values(), *spec.compare.values()]}
        self._found = FoundRows(ledger)
        self.compared: Sequence[str] = list(spec.compare)
        self._has_lines = self._table is not None or any(map(self.can_sum, parts.controls))

    def findings(self, sought: Callable[[], Iterable[Sought]]) -> Iterator[Finding]:
        if self._look_over(sought()):
            self._read()
            yield from map(self._finding, sought())

    def can_sum(self, control: Control) -> bool:
        return control.spec.sum in self.compared and control.table == self._table

    def _look_over(self, documents: Iterable[Sought]) -> bool:
        """Whether there are any. If the lines of one differ in the named fields, the table must have every line."""
        lacking, known, has_lines = set(self._fields), set[str](), False
        for one in documents:
            sent = self._sent(one)
            for line, values in sent:
                lacking -= values.keys()
                known = known or {*one.created, *(name for above in line.upwards() for name in above.record)}
            has_lines |= any(values != sent[0][1] for _, values in sent)
            known = known or {SOURCE}
        self._has_lines |= has_lines
        if known and lacking:
            name = min(lacking)
            problem = f"no loaded record has the field '{name}' of 'read_back', and no created key has that name"
            hint = (
                f"{suggest(name, known - {SOURCE})} The record's field stands on the left, and the column on the right."
            )
            place = self._spec.at("match" if name in self._spec.match else "compare", name)
            raise CartageError(problem, hint, location=place, code="missing_field")
        return bool(known)

    def _read(self) -> None:
        source, place = self._source, self._spec.at("source")
        source.expect(self._columns)
        if source.capabilities.lists_files and not source.file_names:
            problem, hint = "there is no file to read back from", "Put the export there, or pass --offline."
            raise FatalRunError(problem, hint, location=place, code="unreadable_file")
        is_empty = True
        for batch in source.read({}):
            is_empty = is_empty and not batch
            for fault in batch.faults:
                problem, hint = f"{fault.source}: {fault.cause or 'the line cannot be read'}", "Export it again."
                raise FatalRunError(problem, hint, location=place, code="unreadable_file")
            if batch and (lacking := self._columns.keys() - batch.fields):
                name = min(lacking)
                problem = f"{batch.origin.unit or 'the source'} has no column '{name}' to read back"
                raise CartageError(problem, suggest(name, batch.fields), location=place, code="missing_field")
            for column in self._columns.values():
                for row in batch.rows:
                    column.note(row.get(column.name))
            self._found.add((_match(map(row.get, self._spec.match.values())), row) for row in batch.rows)
        if is_empty:
            source.check_keeps_documents()

    def _sent(self, sought: Sought) -> list[tuple[Line, Values]]:
        """A document with no line in the table is still looked for, by its own row."""
        lines = list(lines_of_records(sought.records, self._children))
        lines = [line for line in lines if line.table == self._table] or lines[:1]
        sent = []
        for line in lines:
            above, values = {one.table: one for one in line.upwards()}, {}
            for name in self._fields:
                table, field = self._children.split(name)
                value = above[table].get(field) if table in above else ABSENT
                values[name] = sought.created.get(name, ABSENT) if value is ABSENT else value
            sent.append((line, {name: value for name, value in values.items() if value is not ABSENT}))
        return sent

    def _finding(self, sought: Sought) -> Finding:
        sent = self._sent(sought)
        rows = self._rows([values for _, values in sent], sought)
        if not self._has_lines:
            sent = sent[:1]
        if not rows:
            return Finding(sought)
        times = self._copies(rows, len(sent))
        differences, records = list[Difference](), list[Record]()
        for line, values, row in self._paired(sent, rows):
            if row is not None:
                records.append(self._as_found(line, values, row))
            differences += self._differences(line, values, row)
        matches = [{column: key_text(rows[0].get(column)) for column in self._spec.match.values()}]
        return Finding(sought, matches * times, differences if times == 1 else (), records)

    def _copies(self, rows: list[Record], lines: int) -> int:
        """How many times the rows hold the document. Further lines that are no copies are a difference."""
        times, rest = divmod(len(rows), lines)
        if times < 2 or rest:
            return 1
        spellings = Counter(_match(row.get(column) for column in self._columns) for row in rows)
        return 1 if self._has_lines and any(count % times for count in spellings.values()) else times

    def _rows(self, sent: list[Values], sought: Sought) -> list[Record]:
        """A row answers for one document only. Of 7 and 007, each takes those in its own spelling if there are any."""
        rows: list[Record] = []
        for wanted in dict.fromkeys(tuple(key_text(values.get(name)) for name in self._spec.match) for values in sent):
            found = self._found.matching(_match(wanted)) if any(wanted) else {}
            found = {at: row for at, row in found.items() if not _is_released(row, sought)}
            columns = self._spec.match.values()
            exact = {at: row for at, row in found.items() if tuple(key_text(row.get(one)) for one in columns) == wanted}
            self._found.remove(exact or found)
            rows += (exact or found).values()
        return rows

    def _paired(
        self, sent: list[tuple[Line, Values]], rows: list[Record]
    ) -> Iterator[tuple[Line, Values, Record | None]]:
        """A system keeps no order of lines. A row that is left over comes with the first line, and no values."""
        left, unpaired = dict(enumerate(rows)), []
        # The fullest first, as a line with empty cells also agrees with the row of a fuller one.
        for line, values in sorted(sent, key=lambda both: -sum(bool(key_text(one)) for one in both[1].values())):
            at = next((at for at, row in left.items() if not any(self._unequal(values, row))), None)
            if at is None:
                unpaired.append((line, values))
            else:
                yield line, values, left.pop(at)
        for line, values in unpaired:
            at = min(left, key=lambda at: len(list(self._unequal(values, left[at]))), default=None)
            yield line, values, None if at is None else left.pop(at)
        yield from ((sent[0][0], {}, row) for row in left.values())

    def _unequal(self, values: Values, row: Record) -> Iterator[str]:
        for name, column in self._fields.items():
            if not self._columns[column].agrees(values.get(name), row.get(column)):
                yield name

    def _differences(self, line: Line, values: Values, row: Record | None) -> Iterator[Difference]:
        source = line.record.get(SOURCE)
        if row is None:
            yield Difference(
                "a row", _listed({self._fields[name]: value for name, value in values.items()}), None, source
            )
        elif not values:
            yield Difference("a row", None, _listed({column: row.get(column) for column in self._columns}))
        else:
            for name in self._unequal(values, row):
                yield Difference(
                    self._fields[name], key_text(values[name]), key_text(row.get(self._fields[name])), source
                )

    def _as_found(self, line: Line, values: Values, row: Record) -> Record:
        """The line with the system's values, under copies of the rows above it that have no other line."""
        records = {one.table: dict(one.record) for one in line.upwards()}
        for name in self._unequal(values, row) if values else self._fields:
            (table, field), column = self._children.split(name), self._columns[self._fields[name]]
            records.get(table, {})[field] = column.plain(row.get(column.name))
        for table, record in records.items():
            record |= {child: [records[child]] if child in records else [] for child in self._children.of(table)}
        return records[None]


def side_source(environment: Environment, spec: ReadBackSpec, parts: Parts) -> Source:
    """Building it opens no connection, so `validate` does that too."""
    table_of(spec, parts.context.children)
    return build_side_source(environment, parts.context, spec.source, role="read_back")


def table_of(spec: ReadBackSpec, children: Children) -> str | None:
    """The lowest table that has one of the fields. The others must lie above it."""
    tables = {children.split(name)[0] for name in [*spec.match, *spec.compare]}
    lowest = max(tables, key=lambda table: len(children.path(table)))
    if beside := tables - {None, *children.path(lowest)}:
        problem = f"one table cannot have the rows of both '{lowest}' and '{beside.pop()}'"
        raise CartageError(problem, "Compare the fields of one.", location=spec.at("compare"), code="invalid_option")
    return lowest


def _match(values: Iterable[Any]) -> str:
    return digest(list(map(canonical, values)))


def _is_released(row: Record, sought: Sought) -> bool:
    """Whether it has the number of a released document in any column, and not the number of the loaded one."""
    if not sought.ignored:
        return False
    cells = set(map(canonical, row.values()))

    def has(number: Mapping[str, str], other: Mapping[str, str]) -> bool:
        own = {canonical(part) for name, part in number.items() if part != other.get(name)}
        return bool(own) and own <= cells

    return any(has(old, sought.created) and not has(sought.created, old) for old in sought.ignored)


def _listed(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={text}" for name, value in values.items() if (text := key_text(value))) or "a row"
