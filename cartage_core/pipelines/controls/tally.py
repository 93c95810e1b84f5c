"""The control totals of one pass over a source, and the stop when one is wrong."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import reduce
from heapq import nsmallest
from typing import TYPE_CHECKING

from cartage_core.config.project.controls import ControlSpec
from cartage_core.contracts.context import RunContext
from cartage_core.contracts.steps import StepResult
from cartage_core.errors import CartageError, DecisionNeeded, suggest
from cartage_core.ledger.amounts import Group, Sums
from cartage_core.ledger.ledger import Ledger
from cartage_core.pipelines.controls.lines import Line, lines_of_rows
from cartage_core.records import SOURCE
from cartage_core.state.spelling import loose_key
from cartage_core.state.totals import Total, Totals, save_totals
from cartage_core.tables.amounts import EXACT, amount_text, decimals_of

if TYPE_CHECKING:
    from cartage_core.ledger.spool import Spool
    from cartage_core.pipelines.controls.control import Control

GROUPS_KEPT = 1000
_TOLD = 5


@dataclass
class _Seen:
    """What the rows of one control's table have shown so far."""

    lacking: set[str]  # its fields that no record has had
    record: Line | None = None
    unnumbered: int = 0
    first_unnumbered: str | None = None


class Tally:
    """Adds up the rows that leave the steps or are rejected by them. Filtered rows do not count."""

    def __init__(self, controls: Sequence[Control], ledger: Ledger, context: RunContext, *, stores: bool) -> None:
        self.controls = controls  # none once they are checked, for a run may then read its rows a second time
        self.sums = Sums(ledger)
        self._folder, self._context, self._stores = ledger.folder, context, stores
        self._seen = {one.name: _Seen({one.spec.sum, *one.spec.by}) for one in controls}

    def add(self, passed: StepResult) -> None:
        """A batch of a source with one table. The rows of several are added once they are documents."""
        if self.controls and not self._context.children:
            self._add([Line(record, source=record.get(SOURCE)) for record in passed.records.rows])
            self._add([Line(one.record or {}, is_rejected=True, source=one.source) for one in passed.errors])

    def end(self, spool: Spool | None) -> None:
        """Once the source has ended."""
        if spool and self.controls and self._context.children:
            for rows in spool.documents():
                self._add(lines_of_rows(rows))
        for control in self.controls:
            if (seen := self._seen[control.name]).record and seen.lacking:
                name = min(seen.lacking)
                hint = suggest(name.rpartition(".")[2], (one for line in seen.record.upwards() for one in line.record))
                problem, place = f"no record has the field '{name}' of this control", control.spec.at()
                raise CartageError(problem, hint, location=place, code="missing_field")

    def check(self, spool: Spool | None = None) -> None:
        """End the tally, and raise unless every control holds. A tally that `stores` keeps them for the report."""
        if not self.controls:
            return
        self.end(spool)
        totals = self.totals({control.name: ("source",) for control in self.controls})
        if self._stores:
            save_totals(self._folder, self._context.run_id, totals)
        if totals["problems"]:
            hint = "Nothing was sent. Correct the source, or the control."
            raise DecisionNeeded("\n".join(totals["problems"]), hint, code="control_failed")
        for control in self.controls:
            self._context.note(
                self._summary(control, [one for one in totals["controls"] if one["name"] == control.name])
            )
        self.controls = ()

    def totals(self, columns: Mapping[str, Collection[str]]) -> Totals:
        """`columns` are those that are known of each control. Of many groups, the wrong ones are kept first."""
        found: Totals = {"controls": [], "problems": [], "remarks": []}
        for control in self.controls:
            seen, wrong, count = self._seen[control.name], 0, 0
            for _, sums in self._groups(control):
                wrong, count = wrong + _is_wrong(sums), count + 1
            kept = nsmallest(GROUPS_KEPT, self._groups(control), key=lambda both: not _is_wrong(both[1]))
            lines = lines_for(control.spec, kept, columns[control.name])
            found["controls"] += lines
            if seen.unnumbered:
                rows = f"{seen.unnumbered:,} {'row has' if seen.unnumbered == 1 else 'rows have'}"
                text = f"control of {control.name}: {rows} no number, first {seen.first_unnumbered or 'a record'}"
                found["problems" if control.expected else "remarks"].append(text)
            found["problems"] += [_problem(control, line) for line in lines[: min(wrong, _TOLD)]]
            if wrong > _TOLD:
                found["problems"].append(f"control of {control.name}: {wrong - _TOLD:,} more totals are wrong")
            if count > GROUPS_KEPT:
                found["remarks"].append(f"control of {control.name}: {GROUPS_KEPT:,} of {count:,} totals are listed")
        for remark in found["remarks"]:
            self._context.caution(remark)
        return found

    def _add(self, lines: list[Line]) -> None:
        for control in self.controls:
            seen, amounts = self._seen[control.name], []
            for line in (line for line in lines if line.table == control.table):
                if seen.lacking and not line.is_rejected:
                    seen.lacking, seen.record = control.lacking(line, seen.lacking), line
                if (amount := control.amount(line)) is None:
                    seen.unnumbered, seen.first_unnumbered = seen.unnumbered + 1, seen.first_unnumbered or line.source
                else:
                    amounts.append((control.group(line), amount))
            self.sums.add(control.name, "source", amounts)

    def _groups(self, control: Control) -> Iterator[tuple[Group, dict[str, Decimal]]]:
        """With what is `expected`. Those that only the control names come last."""
        if not control.spec.by:
            self.sums.add(control.name, "source", [((), Decimal(0))])
        if (expected := control.expected) is None:
            yield from self.sums.groups(control.name)
            return
        if likes := set(map(loose_key, expected.totals)):
            groups = (group for group, sums in self.sums.groups(control.name) if "source" in sums)
            expected = expected.spelt_as({group for group in groups if loose_key(group) in likes})
        unmet = dict(expected.totals)
        for group, sums in self.sums.groups(control.name):
            is_expected = "source" in sums or group in unmet
            yield group, sums | ({"expected": unmet.pop(group, expected.any_other)} if is_expected else {})
        yield from ((group, {"expected": total}) for group, total in unmet.items())

    def _summary(self, control: Control, totals: list[Total]) -> str:
        told = "; ".join(" ".join([*one["by"].values(), one["source"]]) for one in totals[:_TOLD]) or "no rows"
        verdict = f", as {control.expected.origin} says" if control.expected else ""
        return f"control of {control.name}: {told}{'; ...' if len(totals) > _TOLD else ''}{verdict}"


def lines_for(
    spec: ControlSpec, groups: list[tuple[Group, dict[str, Decimal]]], columns: Collection[str]
) -> list[Total]:
    """All amounts of a control get the same number of decimals. `changed` or `rest` is what the others leave."""
    decimals = max((decimals_of(amount) for _, sums in groups for amount in sums.values()), default=0)
    decimals = 2 if decimals == 1 else decimals  # as money is written

    def line(group: Group, sums: dict[str, Decimal]) -> Total:
        known = {column: sums.get(column, Decimal(0)) for column in columns}
        parts = (known.get(column, Decimal(0)) for column in ("loaded", "unrecorded", "open", "dismissed", "repeated"))
        known |= dict.fromkeys(known.keys() & {"changed", "rest"}, reduce(EXACT.subtract, parts, known["source"]))
        known |= {"expected": sums["expected"]} if "expected" in sums else {}
        texts = {column: amount_text(amount, decimals) for column, amount in known.items()}
        agrees = not _is_wrong(sums) if "expected" in sums else None
        by = dict(zip(spec.by, group, strict=True))
        return {"name": spec.name, "sum": spec.sum, "by": by, "agrees": agrees, **texts}

    return [line(*both) for both in groups]


def _is_wrong(sums: dict[str, Decimal]) -> bool:
    return "expected" in sums and sums["expected"] != sums.get("source", 0)


def _problem(control: Control, line: Total) -> str:
    assert control.expected is not None
    group = " for " + ", ".join(f"{name} '{value}'" for name, value in line["by"].items()) if line["by"] else ""
    gap = amount_text(EXACT.subtract(Decimal(line["source"]), Decimal(line["expected"])))
    return (
        f"the total of {control.spec.sum}{group} is {line['source']}, "
        f"and {control.expected.origin} says {line['expected']} (a difference of {gap})"
    )
