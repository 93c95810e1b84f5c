"""Find and describe the file that `dpetl_transform.cli` commands leave."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath

import polars as pl

from cartage_core.config.package.descriptor import Package, Resource, as_written
from cartage_core.config.package.phases import Transform
from cartage_core.config.package.table_schema import Schema
from cartage_core.datapackages.commands import run_commands
from cartage_core.datapackages.run import PackageRun
from cartage_core.datapackages.transform import entries
from cartage_core.datapackages.transform.entries import BuiltResource, Entry
from cartage_core.datapackages.validate import check_table, error_counts_for
from cartage_core.errors import FatalRunError
from cartage_core.tables.file import split_suffix
from cartage_core.tables.layout import InputTable
from cartage_core.tables.resources import ResourceFiles, is_table
from cartage_core.validation.checker import TableChecker
from cartage_core.validation.inference import TypeInference


class CommandResult:
    """The file that a resource's commands leave. It is `<resource name>.<extension>`, in the commands' folder."""

    def __init__(self, resource: Resource, settings: Transform, package: Package) -> None:
        assert settings.cli
        self._resource, self._settings, self._folder = resource, settings, package.folder
        self._commands, self._clear_inputs = settings.cli, clear_inputs(package)
        self._expected = PurePosixPath(settings.cli.path or settings.path, resource.name)

    def candidates(self) -> list[Path]:
        """The input of a resource that anonymizes is never one."""
        files = (self._folder / self._expected.parent).glob("*.*")
        named = (path for path in files if split_suffix(path.name.lower())[0] == self._expected.name.lower())
        return sorted(path for path in named if path.is_file() and path.resolve() not in self._clear_inputs)

    def make(self, run: PackageRun, before: BuiltResource | None) -> BuiltResource:
        """`before` is the built-in output that the commands start from."""
        stamps = {path: _stamp(path) for path in self.candidates()}
        hidden = self._hidden_values(before)
        run_commands(self._commands, run)
        path = self._choose([one for one in self.candidates() if stamps.get(one) != _stamp(one)], before)
        errors = error_counts_for(self._resource)
        if not is_table(self._resource):
            entry = entries.file_entry(self._resource, path) | entries.stats([self._folder / path])
            return BuiltResource(entry, {}, errors)
        entry, names = self._describe(path, before, hidden)
        if not run.options.no_validate:
            check_table(self._contents(entry), errors)
        return BuiltResource(entry, names, errors, before.fully_masked if before else 0)

    def _hidden_values(self, before: BuiltResource | None) -> dict[str, pl.Series]:
        """For each anonymized column, the hashes of the input's values that the built-in output no longer has."""
        if before is None or not self._resource.anonymizes:
            return {}
        assert self._resource.table_schema
        clear, written = ResourceFiles(self._resource, self._folder).table(), self._contents(before.entry).table()
        hidden = {}
        for field in (field for field in self._resource.table_schema.published_fields if field.anonymize):
            values = _hashes(clear, field.name)
            hidden[field.output_name] = values.filter(~values.is_in(_hashes(written, field.output_name).implode()))
        return hidden

    def _choose(self, changed: list[Path], before: BuiltResource | None) -> str:
        """What the commands wrote, else the built-in output. Where there is one, an older file is never the result."""
        built_in = before and self._folder / before.entry["path"]
        found = [path for path in changed if path != built_in] or changed
        found = found or [path for path in self.candidates() if built_in in (None, path)]
        if len(found) == 1:
            return found[0].relative_to(self._folder).as_posix()
        names = ", ".join(path.name for path in found)
        problem = f"the commands left several results: {names}" if found else "the commands left no result"
        hint = f"They must write one file called {self._expected}.<extension>."
        raise FatalRunError(problem, hint, location=self._settings.at("cli"))

    def _describe(
        self, path: str, before: BuiltResource | None, hidden: Mapping[str, pl.Series]
    ) -> tuple[Entry, Mapping[str, str]]:
        """Declared fields keep their descriptors, and only new columns are inferred."""
        resource, encoding = self._resource, self._settings.encoding
        table = self._contents({"name": resource.name, "path": path, "encoding": encoding}).table()
        names = entries.names_among(resource, table.columns)
        known = self._known_fields(names, before)
        if resource.withholds:
            self._refuse_clear_values(table, known, hidden)
        inference, rows = TypeInference(column for column in table.columns if column not in known), 0
        for batch in table.batches():
            inference.see(batch.frame)
            rows += len(batch) + len(batch.faults)
        fields = [known.get(column) or inference.field(column) for column in table.columns]
        entry = entries.table_entry(resource, path, encoding, table.delimiter) | entries.stats([self._folder / path])
        schema = entries.schema_entry(resource, fields, names)
        return entry | {"fields": len(fields), "rows": rows, "schema": schema}, names

    def _known_fields(self, names: Mapping[str, str], before: BuiltResource | None) -> dict[str, Entry]:
        fields = self._resource.table_schema.fields if self._resource.table_schema else ()
        written = {one["name"]: one for one in before.entry["schema"]["fields"]} if before else {}
        present = [one for one in fields if one.name in names]
        known = {names[one.name]: written.get(one.output_name) or entries.plain_field(one) for one in present}
        return {name: entry | {"name": name} for name, entry in known.items()}

    def _refuse_clear_values(
        self, table: InputTable, known: Mapping[str, Entry], hidden: Mapping[str, pl.Series]
    ) -> None:
        """A command can read the input. Whatever the flags say, it may not bring back what was anonymized."""
        assert self._resource.table_schema
        if suspect := next(_suspects(self._resource.table_schema, table, known, hidden), None):
            problem = f"the commands' result may hold clear values of '{suspect}'"
            hint = "Make the commands read the anonymized output, and leave its anonymized columns as they are."
            raise FatalRunError(problem, hint, location=self._settings.at("cli"))
        if misfit := next((fault for batch in table.batches() for fault in batch.faults), None):
            problem = f"the commands' result may hold clear values in {misfit.source}, as {misfit.cause}"
            hint = "Make the commands write whole rows, so that each column can be checked."
            raise FatalRunError(problem, hint, location=self._settings.at("cli"))

    def _contents(self, entry: Entry) -> ResourceFiles:
        return ResourceFiles(as_written(Resource.model_validate(entry)), self._folder)


def clear_inputs(package: Package) -> dict[Path, str]:
    """The files that hold clear values, each with the name of the resource that anonymizes them."""
    hiding = (resource for resource in package.resources if resource.withholds)
    return {(package.folder / part).resolve(): resource.name for resource in hiding for part in resource.parts}


def _suspects(
    schema: Schema, table: InputTable, known: Mapping[str, Entry], hidden: Mapping[str, pl.Series]
) -> Iterator[str]:
    """Withheld fields that are back, and anonymized ones that may hide in a new column or break their pattern.

    The pattern of a filter or of a mask such as `[#***]` admits clear values, so `hidden` ones are looked for too.
    """
    strangers = set(table.columns) - {field.output_name for field in schema.published_fields}
    yield from (field.name for field in schema.fields if field.drop and strangers & {field.name, field.output_name})
    patterns = []
    for field in (field for field in schema.published_fields if field.anonymize):
        entry = known.get(field.output_name)
        if field.name in strangers or (strangers and entry is None):
            yield field.name
        elif entry is not None:
            patterns.append(entry | {"constraints": {"pattern": entry.get("constraints", {}).get("pattern")}})
    checker = TableChecker(Schema.model_validate({"fields": patterns, "missingValues": schema.missing_values}))
    for batch in table.batches():
        yield from (finding.fields[0] for finding in checker.check(batch.frame).findings)
    for name in (name for name in table.columns if name in hidden):
        if _hashes(table, name).is_in(hidden[name].implode()).any():
            yield name


def _hashes(table: InputTable, column: str) -> pl.Series:
    cells = (batch.frame[column] for batch in table.batches())
    return pl.concat([pl.Series(dtype=pl.UInt64), *(one.filter(one != "").hash().unique() for one in cells)])


def _stamp(path: Path) -> tuple[int, int, int]:
    status = path.stat()
    return status.st_ino, status.st_size, status.st_ctime_ns
