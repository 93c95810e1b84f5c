"""Documents from several tables: each row of a child table is linked to its parent, and so to its document.

Tables are read from the root down, so a row's parent has been through its steps by the time the row comes.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import TYPE_CHECKING, cast

from cartage_core.contracts.steps import StepResult
from cartage_core.errors import CartageError, DecisionNeeded, suggest
from cartage_core.ledger.ledger import Ledger
from cartage_core.ledger.lineage import Tracer, key_of
from cartage_core.ledger.parents import SEPARATOR, Objection, Parent, Parents
from cartage_core.ledger.spool import Place, Staged, group_label
from cartage_core.pipelines.assembly import Parts
from cartage_core.pipelines.delivery.staging import Stager
from cartage_core.records import Batch
from cartage_core.results import Reject
from cartage_core.state.hashing import key_text
from cartage_core.state.spelling import has_lost_digits

if TYPE_CHECKING:
    import polars as pl

_NOTHING_SENT = "Nothing was sent, as some document would have lacked a row. Fix that row first."


@dataclass
class _Orphan:
    """A row without a parent. It holds back the rows that it may have been meant for."""

    link: str
    meant: list[Parent] = field(default_factory=list)
    is_respelt: bool = False  # `meant` has rows of its parent table, and not of one further up


class TableStager(Stager):
    """Stages the rows of a source with `children`."""

    def __init__(self, parts: Parts, ledger: Ledger, tracer: Tracer) -> None:
        super().__init__(parts, ledger, tracer)
        self.spool.complete = self._complete
        self._source, self._specs, self._shape = parts.source_spec, parts.source_spec.children, parts.context.children
        self._parents, self._numbers = Parents(ledger), count(1)
        self._required = {name for name, spec in self._specs.items() if spec.required}
        self._tables_with_records: set[str | None] = set()
        # Of the present batch, by position:
        self._above: dict[int | None, Parent] = {}
        self._nodes: dict[int | None, int] = {}

    def through_steps(self, batch: Batch) -> StepResult:
        table = batch.origin.table
        links = {child: self._links(batch, self._specs[child].on.values(), child) for child in self._shape.of(table)}
        orphans = self._find_parents(batch, table) if table else self._start_documents(batch, links)
        alive = [at for at, position in enumerate(batch.positions) if not self._above[position].is_filtered]
        passed = self._parts.chain.apply(batch if len(alive) == len(batch) else batch.take(alive))
        passed.filtered += len(batch) - len(alive)
        self._check_records(passed, table)
        if table and orphans:
            self._reject_orphans(passed, orphans, table)
        self._offer_as_parents(batch, passed, links)
        return passed

    def document_fields(self, batch: Batch) -> Sequence[str]:
        return self._source.link if batch.origin.table is None else self._ladder(batch.origin.table)[-1][1]

    def _start_documents(self, batch: Batch, links: dict[str, list[str]]) -> dict[int | None, _Orphan]:
        """A root row with an empty link can have no child, and is a document by itself."""
        first = next(name for name, spec in self._specs.items() if spec.parent is None)
        self._above = {
            position: Parent(0, _label(f"{SEPARATOR}{next(self._numbers)}" if _is_empty(link) else link), False, None)
            for position, link in zip(batch.positions, links[first], strict=True)
        }
        return {}

    def _find_parents(self, batch: Batch, table: str) -> dict[int | None, _Orphan]:
        """Returns the rows that have none."""
        for fault in batch.faults:
            raise DecisionNeeded(f"{fault.source}: {fault.message}, so its parent cannot be told", _NOTHING_SENT)
        links = self._links(batch, self._specs[table].on, table)
        found = self._parents.find(table, links)
        self._above = {at: found[link] for at, link in zip(batch.positions, links, strict=True) if link in found}
        lost = [at for at, link in enumerate(links) if link not in found]
        orphans = {batch.positions[at]: _Orphan(links[at]) for at in lost}
        if orphans:
            self._place_orphans(batch.take(lost), orphans, table)
        return orphans

    def _place_orphans(self, batch: Batch, orphans: dict[int | None, _Orphan], table: str) -> None:
        """A schedule line whose item is missing still belongs to its order, if it names that."""
        for child, fields in self._ladder(table):
            links = self._links(batch, fields, child)
            exact, spec = self._parents.find(child, links), self._specs[child]
            names_a_document = spec.parent is None and tuple(spec.on.values()) == self._source.link
            for position, link in zip(batch.positions, links, strict=True):
                if (orphan := orphans[position]).meant:
                    continue
                orphan.meant = [exact[link]] if link in exact else self._parents.alike(child, link)
                orphan.is_respelt = bool(orphan.meant) and child == table
                alone = Parent(0, _label(link if names_a_document else child + SEPARATOR + link), False, None)
                self._above[position] = orphan.meant[0]._replace(node=0) if orphan.meant else alone

    def _ladder(self, table: str) -> list[tuple[str, list[str]]]:
        """The links from `table` up towards the root, for as far as its own fields tell them."""
        ladder = [(table, list(self._specs[table].on))]
        while parent := (spec := self._specs[ladder[-1][0]]).parent:
            known = dict(zip(spec.on.values(), ladder[-1][1], strict=True))
            if not self._specs[parent].on.keys() <= known.keys():
                break
            ladder.append((parent, [known[name] for name in self._specs[parent].on]))
        return ladder

    def _reject_orphans(self, passed: StepResult, orphans: dict[int | None, _Orphan], table: str) -> None:
        """Those that their steps have not filtered."""
        records, fields = passed.records, ", ".join(self._specs[table].on)
        lost = [at for at, position in enumerate(records.positions) if position in orphans]
        passed.errors += [records.reject(at, "transform", "orphan", "") for at in lost]
        passed.records = records.take([at for at, position in enumerate(records.positions) if position not in orphans])
        for reject in (one for one in passed.errors if one.position in orphans):
            orphan, source = orphans[reject.position], reject.source or f"a row of '{table}'"
            if _is_empty(orphan.link) or any(map(has_lost_digits, orphan.link.split(SEPARATOR))):
                how = "is empty" if _is_empty(orphan.link) else "has lost digits"
                raise DecisionNeeded(f"{source}: its {fields} {how}, so its parent cannot be told", _NOTHING_SENT)
            for parent in orphan.meant:
                problem = f"its document is held back, as {source} has no parent and may belong to it"
                self._parents.object_to(parent.node, ("held_back", problem, "its document has a bad row"))
            reject.code, reject.cause = "orphan", f"a row of '{table}' has no parent"
            reject.message = self._no_parent(reject, orphan, table)

    def _no_parent(self, reject: Reject, orphan: _Orphan, table: str) -> str:
        spec = self._specs[table]
        values = ", ".join(f"{theirs} '{(reject.original or {}).get(own)}'" for own, theirs in spec.on.items())
        if orphan.is_respelt:
            return f"it has no parent with {values}; {orphan.meant[0].source} differs only in spelling (see 'ignore')"
        if self._parts.context.retry:
            return f"no retried row is its parent with {values}; a loaded document cannot be given more rows by a retry"
        return f"it has no parent with {values}"

    def _offer_as_parents(self, batch: Batch, passed: StepResult, links: dict[str, list[str]]) -> None:
        self._nodes = {position: next(self._numbers) for position in batch.positions} if links else {}
        kept = {*passed.records.positions, *(reject.position for reject in passed.errors)} if links else set()
        rows = [
            Parent(node, self._above[position].group, position not in kept, batch.source(at))
            for at, (position, node) in enumerate(self._nodes.items())
        ]
        for child, found in links.items():
            offered = [(link, row) for link, row in zip(found, rows, strict=True) if not _is_empty(link)]
            fields = ", ".join(self._specs[child].on.values())
            for _, first, second in self._parents.add(child, offered):
                for one, other in [(first, second), (second, first)]:
                    problem = f"{other.source or 'another row'} has the same {fields}, so '{child}' would fit both"
                    self._parents.object_to(one.node, ("parent_repeated", problem, f"two parents have one {fields}"))

    def _links(self, batch: Batch, fields: Collection[str], child: str) -> list[str]:
        """For each row as it was read, the text that links it to rows of `child`, or those to it."""
        import polars as pl

        from cartage_core.tables.tolerance import ignoring

        if not batch:
            return []
        spec, present = self._specs[child], batch.fields
        for name in (name for name in fields if name not in present):
            problem = f"{batch.origin.unit or 'the source'} has no field '{name}' to link '{child}' on"
            raise CartageError(problem, suggest(name, present), location=spec.at("on"), code="missing_field")
        columns = [_as_text(batch, name) for name in fields]
        parts = [ignoring(pl.lit(column).fill_null(""), spec.ignore) for column in columns]
        return cast(list[str], pl.select(pl.concat_str(parts, separator=SEPARATOR)).to_series().to_list())

    def _check_records(self, passed: StepResult, table: str | None) -> None:
        records, children = passed.records, self._shape.of(table)
        if None in records.positions or any(reject.position is None for reject in passed.errors):
            problem = "a step returned records without their '_source', so they cannot be put into documents"
            raise CartageError(problem, "Keep '_source' in each record.", code="bad_user_code")
        if children and len(set(records.positions)) < len(records):
            problem = f"a step made several records of one row of {records.origin.unit}, which has children"
            raise CartageError(problem, "Return at most one record for each row.", code="bad_user_code")
        for name in set(children).intersection(records.fields if children else ()):
            problem = f"{records.origin.unit} has a field with the name of its child '{name}'"
            hint = "Rename the child, or rename or drop the field."
            raise CartageError(problem, hint, location=self._source.at("children", name), code="invalid_option")

    def _records(self, records: Batch) -> Iterator[Staged]:
        table, children = records.origin.table, tuple(self._shape.of(records.origin.table))
        traces = self._tracer.of_records(records)
        for record, trace, at in zip(records.each_row(), traces, records.positions, strict=True):
            above, key = self._above[at], None if table else key_of(record, self._key)
            yield Staged(trace, record, None, key, above.group, Place(self._nodes.get(at, 0), above.node, children))

    def _rejects(self, batch: Batch, rejects: list[Reject]) -> Iterator[Staged]:
        for row in super()._rejects(batch, rejects):
            if row.reject and (above := self._above.get(row.reject.position)):
                row.key = None if batch.origin.table else row.key
                row.group, row.place = above.group, Place(self._nodes.get(row.reject.position, 0), above.node, ())
            yield row

    def _note_fields(self, records: Batch) -> None:
        table = records.origin.table
        self._tables_with_records.add(table)
        self._fields.update(dict.fromkeys(f"{table}.{name}" if table else name for name in records.fields))

    def _check_fields(self) -> None:
        """Nothing is known of the fields of a table with no record."""
        for name in (*self._parts.destination.expected_fields(), *self._key):
            if self._shape.split(name)[0] not in self._tables_with_records:
                self._fields[name] = None
        super()._check_fields()

    def _complete(self, rows: list[Staged]) -> list[Staged]:
        """Reject the rows of a document whose faults showed only in later rows, or in the lack of them."""
        parents = [(row, row.place) for row in rows if row.place and row.place.children]
        objections = self._parents.objections(place.node for _, place in parents)
        present = {(row.place.parent, row.trace.table) for row in rows if row.place} if self._required else set()
        for row, place in parents:
            lacking = [name for name in place.children if name in self._required and (place.node, name) not in present]
            if objection := objections.get(place.node) or (_childless(lacking[0]) if lacking else None):
                code, message, cause = objection
                row.reject = Reject("transform", message, row.trace.source, [], row.record, code=code, cause=cause)
                row.record = None
        return rows


def stager_for(parts: Parts, ledger: Ledger, tracer: Tracer) -> Stager:
    return (TableStager if parts.context.children else Stager)(parts, ledger, tracer)


def _childless(child: str) -> Objection:
    problem = f"it has no row in '{child}', which is required"
    return "no_child", problem, problem


def _as_text(batch: Batch, name: str) -> pl.Series:
    import polars as pl

    if batch.is_columnar and batch.frame[name].dtype == pl.String:
        return batch.frame[name]
    values = batch.frame[name].to_list() if batch.is_columnar else [row.get(name) for row in batch.rows]
    return pl.Series([value if isinstance(value, str) else key_text(value) for value in values], dtype=pl.String)


def _is_empty(link: str) -> bool:
    return not link.strip()  # to Python, the separator is white space


def _label(link: str) -> str:
    return group_label(tuple(link.split(SEPARATOR))) or ""
