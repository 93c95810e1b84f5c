"""`cartage test`: a file through a pipeline's steps, compared with another. No connection or state is opened."""

from __future__ import annotations

import glob
import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

from cartage_core.config.project.examples import Example
from cartage_core.config.project.pipeline import Pipeline
from cartage_core.config.project.project import Project
from cartage_core.config.project.steps import StepSpec
from cartage_core.config.yaml.blocks import Block
from cartage_core.config.yaml.model import parse
from cartage_core.contracts.context import RunContext
from cartage_core.errors import CartageError, Location, located, suggest
from cartage_core.pipelines.assembly import build_chain, run_context
from cartage_core.pipelines.commands.differences import differences
from cartage_core.pipelines.environment import Environment, open_environment
from cartage_core.pipelines.redaction import Redactor
from cartage_core.pipelines.run.flow import whole_rows
from cartage_core.records import Batch, Record
from cartage_core.results import Reject, RunResult
from cartage_core.sources.filesystem import FilesystemSource
from cartage_core.tables.layout import ReadOptions
from cartage_core.transforms.chain import StepFailed

_SHOWN = 20


@dataclass
class ExampleResult:
    """What came of one test. It has passed if there are no `problems`."""

    name: str
    problems: list[str] = field(default_factory=list)


def run_examples(
    project: Project, pipeline: Pipeline, env: str | None, partition: str | None
) -> Iterator[ExampleResult]:
    """Of one table, in the named partitions or else in the first, which stays the same as time goes by."""
    route, partitions = pipeline.routes[0], pipeline.partitions
    if partitions and partition:
        routes = [route.in_partition(one) for one in partitions.named(partition)]
    else:
        routes = [route.in_partition(partitions.first if partitions else None)]
    for route, written in itertools.product(routes, pipeline.tests):
        with open_environment(project, env, values=route.values) as environment, located(written.at()):
            files = environment.references.resolve({"given": written.given, "expect": written.expect})
            example = written.model_copy(update=files)
            problems = environment.references.mask(_problems(environment, pipeline.of(route), example))
        yield ExampleResult(
            f"{'/'.join([pipeline.name, *route.place.values()])}: {example.given} ({example.at()})", problems
        )


def _problems(environment: Environment, pipeline: Pipeline, example: Example) -> list[str]:
    alone = _table_alone(pipeline, example)
    context = run_context(environment, alone, alone.routes[0], RunResult())
    chain = build_chain(environment, alone, context)
    read = environment.references.resolve(example.read or _read_like(alone.source.options, example.given))
    expected = _expected(context, example)
    records, rejects, redactor = list[Record](), list[Reject](), Redactor(environment.references, chain.withheld)
    for batch in _batches(context, example.given, read, example.at("given")):
        try:
            passed = whole_rows(chain.apply(batch))
        except StepFailed as failure:
            return [f"{failure.message}: {_told(redactor, failure.reject)}"]
        records += passed.records
        rejects += batch.faults + passed.errors
    problems = _first(differences(records, expected))
    if len(rejects) != example.rejects:
        problems.append(f"rejects: expected {example.rejects}, got {len(rejects)}")
        problems += _first([_told(redactor, reject) for reject in rejects])
    return problems


def _told(redactor: Redactor, reject: Reject) -> str:
    return f"{reject.source or 'a record'}: {redactor.reject(reject, reject.original).message}"


def _first(lines: list[str]) -> list[str]:
    return lines if len(lines) <= _SHOWN else [*lines[:_SHOWN], f"and {len(lines) - _SHOWN:,} more"]


def _table_alone(pipeline: Pipeline, example: Example) -> Pipeline:
    """A pipeline of just the tested table, whose lookups read nothing but files."""
    children = pipeline.source.children
    if example.child is not None and example.child not in children:
        problem, hint = f"the source has no child '{example.child}'", suggest(example.child, children)
        raise CartageError(problem, hint, location=example.at("child"), code="unknown_name")
    steps = children[example.child].transforms if example.child else pipeline.transforms
    written = [step.lookup.results[0] for step in steps if step.lookup]
    for name in example.lookups.keys() - written:
        problem, hint = f"no lookup writes the field '{name}'", suggest(name, written)
        raise CartageError(problem, hint, location=example.at("lookups", name), code="unknown_name")
    changes = {"source": pipeline.source.tables[example.child], "transforms": [_offline(one, example) for one in steps]}
    return pipeline.model_copy(update=changes)


def _offline(step: StepSpec, example: Example) -> StepSpec:
    if not (lookup := step.lookup):
        return step
    if file := example.lookups.get(name := lookup.results[0]):
        own = lookup.block.without("source", "pipeline", "values")
        return parse(
            StepSpec, step.block.holding({**step.block, "lookup": own.holding({**own, "file": file})}), "a step"
        )
    if lookup.source or lookup.pipeline:
        problem = (
            f"the lookup at {step.at('lookup')} reads {'a source' if lookup.source else 'a ledger'}; a test may not"
        )
        hint = f"Give the test a file with the map: lookups: {{{name}: tests/{name}.csv}}"
        raise CartageError(problem, hint, location=example.at(), code="invalid_option")
    return step


def _read_like(source: Block, given: str) -> Block:
    """The source's delimiter, header and so on, unless its files are of another kind than the given one."""
    suffix = PurePath(str(source.get("path", ""))).suffix.lower()
    if "path" not in source or (suffix[1:].isalnum() and suffix != PurePath(given).suffix.lower()):
        return Block()
    keys = {info.alias or name for name, info in ReadOptions.model_fields.items()}
    return source.holding({key: value for key, value in source.items() if key in keys})


def _expected(context: RunContext, example: Example) -> list[Record]:
    batches = list(_batches(context, example.expect, {}, example.at("expect")))
    for fault in (fault for batch in batches for fault in batch.faults):
        raise CartageError(fault.message, "Correct the row.", location=Location(str(fault.source)))
    return [record for batch in batches for record in batch]


def _batches(context: RunContext, name: str, read: Mapping[str, Any], where: Location | None) -> Iterator[Batch]:
    if not (context.root / name).is_file():
        hint = "Write its path from the project's folder."
        raise CartageError(f"there is no file {name}", hint, location=where, code="invalid_option")
    source = FilesystemSource({}, {**read, "path": glob.escape(name)}, context.root)
    source.bind(context)
    return source.read({})
