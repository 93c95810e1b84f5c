"""Stream one table through anonymization, validation and renaming into its output."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import polars as pl

from cartage_core.config.package.descriptor import Resource
from cartage_core.config.package.phases import Transform
from cartage_core.config.package.table_schema import Field, Schema
from cartage_core.datapackages.transform import entries
from cartage_core.datapackages.transform.anonymization import Anonymization, OutputChecker
from cartage_core.datapackages.transform.entries import BuiltResource, Entry
from cartage_core.datapackages.transform.odd_parts import EarlierOutputGuard, copies_among
from cartage_core.datapackages.validate import count_faults, error_counts_for, header_errors, restricted
from cartage_core.errors import CartageError, FatalRunError, Location, located
from cartage_core.progress import OnProgress
from cartage_core.records import Batch
from cartage_core.storage.staging import Staging
from cartage_core.tables.ahead import ahead
from cartage_core.tables.file import COMPRESSIONS
from cartage_core.tables.formats import FORMATS
from cartage_core.tables.layout import InputTable
from cartage_core.tables.resources import ResourceFiles
from cartage_core.tables.write import WriteOptions, open_writer
from cartage_core.transforms.anonymize.columns import FilterFailed
from cartage_core.validation.checker import TableChecker
from cartage_core.validation.inference import TypeInference
from cartage_core.validation.typed import parser_of, typed_schema

_FORMATS = {extension: row.name for row in FORMATS.values() for extension in row.package_outputs}


@dataclass(frozen=True)
class OutputFile:
    """Where a resource is written, and in what form."""

    path: str
    options: WriteOptions


def output_of(resource: Resource, settings: Transform) -> OutputFile:
    extension, dot, compression = settings.format.partition(".")
    if extension not in _FORMATS or (dot and compression not in COMPRESSIONS):
        *others, last = _FORMATS
        problem = f"unknown output format '{settings.format}'"
        endings = ", ".join(f".{name}" for name in COMPRESSIONS)
        hint = f"Write {', '.join(others)} or {last}, optionally followed by {endings}: for example csv.zip."
        raise CartageError(problem, hint, location=settings.at("format"), code="invalid_option")
    if settings.delimiter in '"\r\n':
        problem = "the delimiter cannot be a quote or a line end"
        raise CartageError(problem, "Use , ; | or a tab.", location=settings.at("delimiter"), code="invalid_option")
    path = PurePosixPath(settings.path, f"{resource.name}.{settings.format}")
    options = WriteOptions(
        format=_FORMATS[extension],
        compression=compression or None,
        inner_name=path.stem,
        delimiter=settings.delimiter,
        encoding=settings.encoding,
        line_end="\r\n",
    )
    return OutputFile(str(path), options)


class Rewrite:
    """The pass of one table into its output.

    Making one finds the mistakes in the resource's schema. It reads nothing until it runs.
    """

    def __init__(self, resource: Resource, output: OutputFile, environ: Mapping[str, str]) -> None:
        self._resource, self._output = resource, output
        self._schema = resource.table_schema or Schema.model_validate({"fields": []})
        self._anonymization = Anonymization(self._schema, environ)
        self._errors = error_counts_for(resource)
        self._is_typed = FORMATS[output.options.format].number_cells == "typed"
        self._rows = self._left_out = self._emptied = 0

    def run(self, folder: Path, staging: Staging, on_progress: OnProgress, *, validate: bool) -> BuiltResource:
        table = self._table(folder, on_progress)
        self._check_header(table.columns)
        dropped = [field.name for field in self._schema.fields if field.drop]
        columns = [column for column in table.columns if column not in dropped]
        schema = restricted(self._schema, columns)
        names = {field.name: field.output_name for field in schema.fields}
        header = self._header(columns, names)
        inference = TypeInference(column for column in columns if column not in names)
        checker = OutputChecker(schema, self._anonymization) if validate else None
        parser = self._parser(table, columns, schema, inference) if self._is_typed else None
        guard = EarlierOutputGuard(self._resource)

        def anonymize(batch: Batch) -> tuple[Batch, pl.DataFrame]:
            guard.see(batch)
            if parser is None:
                inference.see(batch.frame)
            frame = self._anonymized(batch)
            return batch, frame[columns] if dropped else frame

        stream = staging.stage(folder / self._output.path).stream
        checked = ahead(ahead(table.batches(), anonymize), lambda pair: self._checked(checker, parser, *pair))
        place = Location(self._output.path)
        with located(place), open_writer(stream, header, self._output.options) as writer, closing(checked):
            for frame in checked:
                writer.write(frame.rename(names))
            if parser and not self._rows:  # else the columns of an empty table would have no types
                writer.write(parser.check(pl.DataFrame(schema=dict.fromkeys(columns, pl.String))).frame.rename(names))
        fields = self._fields(columns, schema, inference)
        entry = self._entry(staging.file_of(folder / self._output.path), fields, names)
        return BuiltResource(entry, names, self._errors, self._anonymization.fully_masked, self._warnings(folder))

    def _table(self, folder: Path, on_progress: OnProgress) -> InputTable:
        """Typed columns have no blank rows."""
        resource = self._resource
        if self._is_typed:
            dialect = resource.dialect.model_copy(update={"skip_blank_rows": True})
            resource = resource.model_copy(update={"dialect": dialect})
        return ResourceFiles(resource, folder, on_progress=on_progress, doing="transforming").table()

    def _parser(self, table: InputTable, columns: list[str], schema: Schema, inference: TypeInference) -> TableChecker:
        """Types that are not declared must be known before the first row is written, which takes a pass of its own."""
        if len(schema.fields) < len(columns):
            for batch in table.batches():
                inference.see(batch.frame)
        fields = self._fields(columns, schema, inference)
        by_source = [field | {"name": column} for field, column in zip(fields, columns, strict=True)]
        return parser_of(by_source, schema.missing_values)

    def _fields(self, columns: list[str], schema: Schema, inference: TypeInference) -> list[Entry]:
        described = {field.name: self._describe(field) for field in schema.fields}
        return [described.get(column) or inference.field(column) for column in columns]

    def _warnings(self, folder: Path) -> tuple[str, ...]:
        counted = {
            "row(s) do not fit the header and are not in the output": self._left_out,
            "cell(s) do not fit their column's type and are empty in the output": self._emptied,
        }
        losses = [f"{count} {text}." for text, count in counted.items() if count]
        return (*losses, *copies_among(self._resource, folder))

    def _check_header(self, columns: Sequence[str]) -> None:
        for code, message in header_errors(self._resource, columns):
            if self._resource.withholds:
                hint = "A resource with anonymized or dropped fields must have exactly the columns of its schema."
                raise FatalRunError(message, hint, location=self._resource.at("schema"))
            self._errors.add(code, message)

    def _header(self, columns: Sequence[str], names: Mapping[str, str]) -> list[str]:
        for column in columns:
            if column not in names and column in names.values():
                problem = f"'{column}' is a field's target, and also a column of {self._resource.path}"
                raise FatalRunError(problem, "Give that column a field too.", location=self._resource.at("schema"))
        return [names.get(column, column) for column in columns]

    def _checked(
        self, checker: OutputChecker | None, parser: TableChecker | None, batch: Batch, anonymized: pl.DataFrame
    ) -> pl.DataFrame:
        if batch.faults and checker is None:
            fault = batch.faults[0]
            problem = f"{fault.source}: {fault.message}"
            raise FatalRunError(problem, "Correct the row: it cannot be copied as it is.", code="unreadable_file")
        count_faults(batch, self._errors)
        self._rows, self._left_out = self._rows + len(batch), self._left_out + len(batch.faults)
        findings = checker.findings(batch.frame, anonymized) if checker else []
        if parser is None:
            self._errors.add_findings(findings, batch)
            return anonymized
        typed = parser.check(anonymized)
        if typed.findings and checker is None:
            unfit = typed.findings[0]
            problem = f"{batch.source(unfit.rows[0])}: {unfit.message()}"
            raise FatalRunError(problem, "Correct the cell: a typed column cannot hold it.", code="unwritable_file")
        self._emptied += sum(len(finding.rows) for finding in typed.findings)
        told = {(finding.code, finding.fields) for finding in typed.findings}
        self._errors.add_findings([*typed.findings, *(f for f in findings if (f.code, f.fields) not in told)], batch)
        return typed.frame

    def _anonymized(self, batch: Batch) -> pl.DataFrame:
        try:
            return self._anonymization.apply(batch.frame)
        except FilterFailed as error:
            problem = f"{error.message} on {batch.source(error.row)}"
            raise CartageError(problem, error.hint, location=error.location, code="bad_user_code") from None

    def _describe(self, field: Field) -> Entry:
        described = self._anonymization.describe(field) if field.anonymize else entries.plain_field(field)
        return described | {"name": field.output_name}

    def _entry(self, file: Path, fields: list[Entry], names: Mapping[str, str]) -> Entry:
        options = self._output.options
        delimiter = options.delimiter if "delimiter" in FORMATS[options.format].write_options else None
        entry = entries.table_entry(self._resource, self._output.path, options.encoding, delimiter)
        schema = entries.schema_entry(self._resource, fields, names)
        schema = typed_schema(schema) if self._is_typed else schema
        return entry | entries.stats([file]) | {"fields": len(fields), "rows": self._rows, "schema": schema}
