"""A pipeline's steps, one after the other."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from cartage_core.codes import ErrorCode
from cartage_core.config.project.steps import StepSpec
from cartage_core.config.secrets.references import References, referenced
from cartage_core.config.yaml.model import parse
from cartage_core.contracts.steps import Step, StepContext, StepResult
from cartage_core.errors import Collector, DecisionNeeded, located
from cartage_core.records import Batch
from cartage_core.results import Reject
from cartage_core.transforms.builtin import build_builtin
from cartage_core.transforms.flow_of_fields import withheld_fields
from cartage_core.transforms.rows import ROW_STEPS
from cartage_core.transforms.source_column import SourceColumn

Watcher = Callable[[int, StepResult], None]
"""Is shown the number of each step, from 0, and what came of it."""


class StepFailed(DecisionNeeded):
    """A step with `on_error: fail` met a bad record."""

    code: ErrorCode = "step_failed"

    def __init__(self, reject: Reject, spec: StepSpec) -> None:
        hint = "Fix the record, or remove 'on_error: fail' to have it rejected instead."
        super().__init__("a step with 'on_error: fail' stopped the run", hint, location=spec.at(spec.kind))
        self.reject = reject


class Chain:
    """A pipeline's steps, built for one run and applied in their order."""

    def __init__(self, specs: Sequence[StepSpec], context: StepContext, references: References) -> None:
        self.steps: list[tuple[StepSpec, Step]] = []
        self.source_column = SourceColumn(specs, context.caution)
        found = Collector()
        resolved = resolved_steps(specs, references, found)
        self.withheld = withheld_fields(resolved).union(context.withheld)
        for spec in resolved:
            with found.attempt(), located(spec.at(spec.kind)):
                self.steps.append((spec, _build(spec, replace(context, withheld=self.withheld))))
        found.raise_any()
        # Those that the steps are given, and so could write into a record.
        self.secrets = {references.resolve(f"${{secret:{key}}}") for spec in specs for key in _secret_keys(spec)}

    def has(self, *kinds: str) -> bool:
        return any(spec.kind in kinds for spec, _ in self.steps)

    def apply(self, batch: Batch, watch: Watcher | None = None) -> StepResult:
        total = StepResult(self.source_column.kept(batch))
        for number, (spec, step) in enumerate(self.steps):
            if not total.records:
                break
            try:
                with located(spec.at(spec.kind)):
                    result = step.apply(total.records)
            except SystemExit:  # whose text Python would print
                problem, hint = "a step called sys.exit", "Raise an exception there instead."
                raise DecisionNeeded(problem, hint, location=spec.at(spec.kind)) from None
            if spec.on_error == "fail":
                for reject in result.errors:
                    if reject.code != "not_a_record":  # that never stops a run
                        raise StepFailed(reject, spec)
            if watch:
                watch(number, result)
            filtered, added = total.filtered + result.filtered, total.added + result.added
            total = StepResult(result.records, filtered, total.errors + result.errors, added)
        return total

    def summary(self) -> list[str]:
        return [line for _, step in self.steps for line in step.summary()]


def resolved_steps(specs: Sequence[StepSpec], references: References, found: Collector) -> list[StepSpec]:
    """The steps with their references resolved. One that has a mistake is left out, and `found` gets that."""
    resolved = []
    for spec in specs:
        with found.attempt(), located(spec.at(spec.kind)):
            resolved.append(_resolved(spec, references))
    return resolved


def _secret_keys(spec: StepSpec) -> Iterable[str]:
    return referenced(spec.lookup.block.without("source") if spec.lookup else spec.block, "secret")


def _build(spec: StepSpec, context: StepContext) -> Step:
    if spec.kind in ROW_STEPS:
        return ROW_STEPS[spec.kind](spec, context)
    return build_builtin(spec, context)


def _resolved(spec: StepSpec, references: References) -> StepSpec:
    """A lookup's source is left for whoever builds it, so that nothing is resolved twice."""
    block = spec.block
    if spec.where is not None:
        kept: dict[str, Any] = {"where": references.resolve_in_sql(spec.where)}
    elif spec.derive:
        kept = {"derive": references.resolve_in_sql(block["derive"])}
    elif spec.lookup and spec.lookup.source:
        own = references.resolve(spec.lookup.block.without("source"))
        kept = {"lookup": own.holding({**own, "source": spec.lookup.source})}
    else:
        kept = {}
    block = block.holding({**references.resolve(block.without(*kept)), **kept})
    references.hide_literals(block.get("with"))
    return parse(StepSpec, block, "a step")
