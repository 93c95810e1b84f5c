"""One control, built for a run: which number and which group each row has."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from decimal import Decimal
from functools import cached_property
from typing import Any

from cartage_core.config.package.table_schema import Field, load_schema
from cartage_core.config.project.controls import ControlSpec
from cartage_core.config.project.pipeline import Pipeline
from cartage_core.config.project.steps import StepSpec
from cartage_core.config.secrets.masking import MASK
from cartage_core.contracts.context import RunContext
from cartage_core.errors import CartageError, Collector, located
from cartage_core.ledger.amounts import Group
from cartage_core.pipelines.controls.expected import Expected, expected_of
from cartage_core.pipelines.controls.lines import ABSENT, Line
from cartage_core.pipelines.environment import Environment
from cartage_core.state.hashing import key_text
from cartage_core.tables.amounts import EXACT, amount_text, plain_amount, written_amount
from cartage_core.tables.detect.title_rows import folded
from cartage_core.transforms.chain import Chain


class Control:
    """A control of a pipeline. `expected` is None if it only adds up."""

    def __init__(
        self, spec: ControlSpec, environment: Environment, pipeline: Pipeline, context: RunContext, chain: Chain
    ) -> None:
        self.spec, self.name = spec, spec.name
        self.table, self._field = context.children.split(spec.sum)
        self._by = [context.children.split(name) for name in spec.by]
        self._environment, self._secrets = environment, chain.secrets - {""}
        self._steps = {None: pipeline.transforms} | {
            name: child.transforms for name, child in pipeline.source.children.items()
        }
        for name, (table, _) in zip(spec.by, self._by, strict=True):
            if table is not None and table not in context.children.path(self.table):
                problem, hint = f"'{name}' is not in a row of '{spec.sum}' or above it", "Name a field of those."
                raise CartageError(problem, hint, location=spec.at("by"), code="invalid_option")
        self._withheld = self._check_withheld(set(map(folded, chain.withheld)))
        self.expected: Expected | None = expected_of(spec, environment, context)

    def amount(self, line: Line) -> Decimal | None:
        value = self._value(line, self._field)
        if line.is_rejected and isinstance(value, str) and (declared := self._declared):
            return _as_declared(value, declared)
        return plain_amount(value)

    def group(self, line: Line) -> Group:
        return tuple(self._shown(name, self._above(line, table, name)) for table, name in self._by)

    def amounts(self, lines: Iterable[Line]) -> Iterator[tuple[Group, Decimal]]:
        """Of the lines of its table that have a number."""
        for line in lines:
            if line.table == self.table and (amount := self.amount(line)) is not None:
                yield self.group(line), amount

    def recorded(self, lines: Iterable[Line]) -> list[list[str]]:
        """For a ledger entry: each group's values, followed by its sum."""
        sums: dict[Group, Decimal] = {}
        for group, amount in self.amounts(lines):
            sums[group] = EXACT.add(sums.get(group, 0), amount)
        return [[*group, amount_text(amount)] for group, amount in sums.items()]

    def lacking(self, line: Line, among: Collection[str]) -> set[str]:
        """Those `among` its fields that a line of its table does not have."""
        fields = zip([self.spec.sum, *self.spec.by], [(self.table, self._field), *self._by], strict=True)
        return {name for name, field in fields if name in among and self._above(line, *field) is ABSENT}

    def _check_withheld(self, withheld: set[str]) -> set[str]:
        """Returns the `by` fields whose values are masked."""
        hidden = {name for _, name in self._by if folded(name) in withheld}
        is_checked = self.spec.equals is not None or self.spec.expect is not None
        if folded(self._field) in withheld or (hidden and is_checked):
            name, key = (self._field, "sum") if folded(self._field) in withheld else (min(hidden), "by")
            problem = f"'{name}' is anonymized, or tied to a field that is, and this control would give it away"
            raise CartageError(problem, "Name another field.", location=self.spec.at(key), code="invalid_option")
        return hidden

    def _above(self, line: Line, table: str | None, name: str) -> Any:
        """A name without a table is the root's, as in a mapping. If the root lacks it, the nearest row has it."""
        if line.parent is None:
            return self._value(line, name) if table in (None, line.table) else ABSENT
        *below, top = line.upwards()
        lines = [one for one in (top, *below) if table in (None, one.table)]
        return next((value for one in lines if (value := self._value(one, name)) is not ABSENT), ABSENT)

    def _value(self, line: Line, name: str) -> Any:
        if not line.is_rejected:
            return line.get(name)
        names = _former_names(self._steps[line.table], name)
        return next((value for former in names if (value := line.get(former)) is not ABSENT), ABSENT)

    def _shown(self, name: str, value: Any) -> str:
        text = "" if value is ABSENT else key_text(value)
        is_secret = bool(self._secrets) and any(secret in text for secret in self._secrets)
        return MASK if is_secret or name in self._withheld else text

    @cached_property
    def _declared(self) -> Field | None:
        """How a schema step reads the field. A row that was rejected there or before still has it as text."""
        steps, environment = self._steps[self.table], self._environment
        names = set(map(folded, _former_names(steps, self._field)))
        for step in (step for step in steps if step.kind == "schema"):
            resolved = environment.references.resolve(step.schema_)
            for field in load_schema(resolved, environment.project.root, step.at("schema")).fields:
                if folded(field.name) in names and field.type in ("number", "integer"):
                    return field
        return None


def build_controls(environment: Environment, pipeline: Pipeline, context: RunContext, chain: Chain) -> list[Control]:
    found, controls = Collector(), dict[str, Control]()
    for spec in pipeline.controls:
        with found.attempt(), located(spec.at()):
            if spec.name in controls:
                raise CartageError(f"there are two controls of {spec.name}", "Keep one.", code="invalid_option")
            controls[spec.name] = Control(spec, environment, pipeline, context, chain)
    found.raise_any()
    return list(controls.values())


def _former_names(steps: Sequence[StepSpec], name: str) -> list[str]:
    """The field's name after the steps, then those that it had before each `rename`."""
    names = [name]
    for step in reversed(steps):
        names += [old for old, new in (step.rename or {}).items() if folded(new) == folded(names[-1])][:1]
    return names


def _as_declared(text: str, field: Field) -> Decimal | None:
    from cartage_core.validation.signs import bare_number

    if not field.bare_number:
        text = bare_number(text, field.decimal_char, parse=True) or ""
    if field.decimal_char == "," and field.group_char == ".":  # where 12.5 is no number, and must not become 125
        return written_amount(text, ",")
    return plain_amount(text.replace(field.group_char, "").replace(field.decimal_char, "."))
