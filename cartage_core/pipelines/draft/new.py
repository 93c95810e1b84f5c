"""From a file and a connection to `pipelines/NAME.yaml`."""

from __future__ import annotations

import glob
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import polars as pl

from cartage_core.config.project.pipeline import check_name
from cartage_core.config.project.project import Project
from cartage_core.contracts.destinations import Destination
from cartage_core.contracts.targets import Kind, Target, TargetField
from cartage_core.errors import CartageError, FatalRunError, Location
from cartage_core.pipelines.draft.keys import Keys
from cartage_core.pipelines.draft.lines import DraftLine, entry, flow, indented
from cartage_core.pipelines.draft.mapping import constant_lines, mapping_lines
from cartage_core.pipelines.draft.matching import match_columns, unmet_needs
from cartage_core.pipelines.draft.parsing import has_decimal_commas, parsing_steps
from cartage_core.pipelines.draft.read_back import read_back_lines
from cartage_core.pipelines.environment import Environment, open_environment
from cartage_core.pipelines.profile.columns import ColumnProfile
from cartage_core.pipelines.profile.file import OpenFile, open_file
from cartage_core.pipelines.profile.table import TableProfiler
from cartage_core.plugins import load_adapter
from cartage_core.records import SOURCE
from cartage_core.transforms.builtin.fields import text_of
from cartage_core.validation.likely_type import NUMBERS


@dataclass(frozen=True)
class Draft:
    """What was written. `tasks` are its TODOs, each with its line."""

    file: str
    columns: int
    mapped: int
    tasks: list[tuple[int, str]]


def draft_pipeline(
    project: Project,
    name: str,
    path: Path,
    read_options: Mapping[str, Any],
    connection: str,
    target_options: Mapping[str, str],
    env: str | None,
) -> Draft:
    """`target_options` name the BAPI, or the service and the entity set."""
    output = _free_file(project, name)
    with open_environment(project, env) as environment:
        target = _target(environment, connection, target_options)
        file = open_file(path, read_options)
        source = _source_lines(environment, path, read_options, file)
    columns, rows = _read(file, path)
    destination = [
        DraftLine(f"{key}: {flow(value)}") for key, value in {"connection": connection, **target_options}.items()
    ]
    kinds: dict[str, Kind | None] = dict.fromkeys(columns)
    if target:

        def fits(column: str, field: TargetField) -> bool:
            return not any(field.misfit(value) for value in rows[column].unique() if value)

        matches = match_columns(list(columns), target, fits)
        kinds = {column: match.fields[0].kind for column, match in matches.items() if match.fields}
    if "decimal_comma" not in read_options and (
        with_commas := _with_decimal_commas(path, read_options, columns, kinds)
    ):
        columns |= with_commas
        names = flow([column.name for column in with_commas.values()])
        source.append(DraftLine(f"decimal_comma: {names}", "their number cells are read like their text, as 1,5"))
    if target:
        keys = Keys(rows, columns, matches)
        destination += [keys.line(target), *mapping_lines(matches, columns)]
        destination += constant_lines(unmet_needs(matches, target), matches)
        destination += read_back_lines(matches, target, connection, is_split=keys.splits_objects(target))
    steps = [*_renaming(columns), *parsing_steps(columns, kinds)]
    lines = [DraftLine("", "yaml-language-server: $schema=../.schemas/pipeline.json"), DraftLine(f"name: {flow(name)}")]
    for key, block in {"source": source, "transforms": steps, "destination": destination}.items():
        lines += [DraftLine(""), DraftLine(f"{key}:"), *indented(block)] if block else []
    output.parent.mkdir(exist_ok=True)
    with output.open("x", encoding="utf-8") as stream:
        stream.write("".join(f"{line}\n" for line in lines))
    tasks = [(number, f"{line.subject}: {line.task}") for number, line in enumerate(lines, 1) if line.task]
    return Draft(project.relative(output), len(columns), len(kinds), tasks)


def _free_file(project: Project, name: str) -> Path:
    """A pipeline of the same name would share its ledger."""
    try:
        check_name(name)
    except ValueError:
        problem, hint = f"'{name}' cannot be a pipeline's name", "Use letters, digits and _, and no digit first."
        raise CartageError(problem, hint, code="invalid_option") from None
    path = project.root / "pipelines" / f"{name}.yaml"
    taken = [one for one in (path, path.with_suffix(".yml")) if os.path.lexists(one)]
    for other in [*taken, *(one.path for one in project.readable_pipelines() if one.name == name)]:
        problem = f"there is a pipeline '{name}' already, in {project.relative(other)}"
        raise CartageError(problem, "Nothing was written. Choose another name.", code="output_clash")
    return path


def _target(environment: Environment, connection: str, options: Mapping[str, str]) -> Target | None:
    """None for a destination that takes records as they are."""
    kind = environment.project.connection(connection).type
    adapter = cast(type[Destination], load_adapter("destination", kind))
    wanted = adapter.capabilities.target_options
    if set(wanted) != set(options):
        flags = " and ".join(f"--{name}" for name in wanted or options)
        hint = f"Pass {flags}, and no other target." if wanted else f"Leave {flags} out."
        raise CartageError(f"'{connection}' is a connection of type {kind}", hint, code="invalid_option")
    return adapter.target(environment.connection(connection), options, environment.project.root) if wanted else None


def _source_lines(environment: Environment, path: Path, options: Mapping[str, Any], file: OpenFile) -> list[DraftLine]:
    """Through the connection whose folder is closest above the file. Without one, from the project's folder."""
    project, path, folders = environment.project, path.parent.resolve() / path.name, {}
    for name in (name for name, one in project.connections.items() if one.type == "filesystem"):
        with suppress(CartageError):  # it is not set up for this environment
            settings = environment.connection(name)
            folder = (project.root / str(settings.get("path", "."))).resolve()
            if "url" not in settings and path.is_relative_to(folder):
                folders[name] = folder
    closest = max(folders, key=lambda name: len(folders[name].parts), default=None)
    relative = Path(os.path.relpath(path, folders[closest] if closest else project.root.resolve())).as_posix()
    lines = [
        DraftLine(f"connection: {flow(closest)}")
        if closest
        else DraftLine("type: filesystem", "no connection has this file"),
        DraftLine(f"path: {flow(glob.escape(relative).replace('${', '[$]{'))}"),
        *(DraftLine(f"{key}: {flow(value)}") for key, value in options.items()),
    ]
    if file.guessed_encoding:
        task = "a guess, as the file is not in UTF-8; check the accents in 'cartage profile'"
        lines.append(DraftLine(f"encoding: {file.guessed_encoding}", task=task))
    return lines


def _read(file: OpenFile, path: Path) -> tuple[dict[str, ColumnProfile], pl.DataFrame]:
    """The columns by the names that the draft gives them, and all rows as trimmed text."""
    profiler, frames = TableProfiler(), []
    profiler.expect(file.table.columns)
    for batch in file.table.batches():
        profiler.see(batch)
        frames.append(
            pl.DataFrame([text_of(batch, name).alias(_safe(name)).str.strip_chars() for name in batch.fields])
        )
    columns = {_safe(column.name): column for column in file.columns(profiler) if column.name != SOURCE}
    if not columns:
        raise FatalRunError(
            "it has no columns", "Check the file.", location=Location(str(path)), code="unreadable_file"
        )
    return columns, pl.concat([pl.DataFrame(schema=dict.fromkeys(columns, pl.String)), *frames], how="diagonal")


def _with_decimal_commas(
    path: Path, options: Mapping[str, Any], columns: Mapping[str, ColumnProfile], kinds: Mapping[str, Kind | None]
) -> dict[str, ColumnProfile]:
    """The columns that leave no doubt once the source has them in `decimal_comma`, as they are read then."""
    names = [name for name, one in columns.items() if name == one.name and has_decimal_commas(one, kinds.get(name))]
    if not names:
        return {}
    again, _ = _read(open_file(path, {**options, "decimal_comma": names}), path)
    return {name: again[name] for name in names if not again[name].likely(NUMBERS).rivals}


def _safe(name: str) -> str:
    """As a value in the YAML, `${env:HOME}` would be resolved. And Polars takes `*` and `^a$` for patterns."""
    is_pattern = name == "*" or (name.startswith("^") and name.endswith("$"))
    return ("_" if is_pattern else "") + name.replace("${", "$ {")


def _renaming(columns: Mapping[str, ColumnProfile]) -> list[DraftLine]:
    lines = [line for name, one in columns.items() if name != one.name for line in entry(one.name, flow(name))]
    return [DraftLine("- rename:"), *indented(lines, 4)] if lines else []
