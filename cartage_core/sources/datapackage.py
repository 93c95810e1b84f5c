"""A resource of a data package, as its transform wrote it."""

from __future__ import annotations

import glob
from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import Field

from cartage_core.config.package.descriptor import Resource, as_written, load_package
from cartage_core.config.yaml.model import Model, Text, parse_both
from cartage_core.errors import CartageError, FatalRunError, located
from cartage_core.records import Batch
from cartage_core.sources.files import FileSource, ListedFile
from cartage_core.sources.filesystem import listed
from cartage_core.tables.layout import InputTable
from cartage_core.validation.stats import why_outdated


class DataPackageSettings(Model):
    """The keys of its connection: none, since a package needs no connection."""


class DataPackageOptions(Model):
    """A pipeline's options for a `datapackage` source."""

    descriptor: Text = Field(min_length=1, description="The package's descriptor, relative to the project.")
    resource: Text = Field(min_length=1, description="The name of one of its resources.")
    incremental: bool = Field(False, description="Skip the resource while its content is what was last loaded.")
    typed: bool = Field(False, description="Give the values the types of the schema, in place of text.")
    batch_size: int = Field(100, ge=1, description="Rows that a batch step, or a per_batch commit, takes at a time.")


class DataPackageSource(FileSource):
    """The file that `dpetl transform` wrote for one resource."""

    capabilities = replace(FileSource.capabilities, local_files=True)
    settings_model = DataPackageSettings
    options_model = DataPackageOptions

    def __init__(self, config: Mapping[str, Any], options: Mapping[str, Any], root: Path) -> None:
        _, parsed = parse_both(DataPackageSettings, config, DataPackageOptions, options, "a datapackage", "source")
        super().__init__(parsed.incremental, parsed.batch_size)
        self._options, self._root = parsed, root
        if not (root / parsed.descriptor).is_file():
            problem, hint = f"there is no descriptor '{parsed.descriptor}'", f"Looked for {root / parsed.descriptor}."
            raise CartageError(problem, hint, location=parsed.at("descriptor"))
        self._package = load_package(root / parsed.descriptor, root)
        try:
            self._declared = self._package.resource(parsed.resource)
        except CartageError as error:
            raise CartageError(error.message, error.hint, location=parsed.at("resource")) from None
        self._entries: dict[ListedFile, Resource] = {}

    def local_files(self) -> list[tuple[Path, str]]:
        names = [self._package.written_path.name]
        with suppress(CartageError):  # it has not been transformed yet
            names += self._written().parts
        return [(self._package.folder, glob.escape(name)) for name in names]

    def paths_to_read(self, state: dict[str, Any]) -> Mapping[str, Path]:
        return {file.name: self._package.folder / file.name for file in self._files}

    def _list(self) -> list[ListedFile]:
        with located(self._options.at("resource")):
            written = self._written()
        if written.path is None or written.extrapaths:
            problem = f"resource '{written.name}' is not one file"
            raise FatalRunError(problem, "Remove its 'dpetl_transform: false'.", location=self._options.at("resource"))
        file = listed(self._package.folder / written.path, written.path)
        self._entries[file] = written
        return [file]

    @contextmanager
    def _local(self, file: ListedFile) -> Iterator[Path]:
        path = self._package.folder / file.name
        yield path
        if listed(path, file.name) != file:
            raise FatalRunError(
                f"{file.name} changed while it was being read", "Run again after the transform.", code="file_changed"
            )

    def _table(self, file: ListedFile, path: Path) -> InputTable:
        from cartage_core.tables.detect.header import respell
        from cartage_core.tables.parts import renamed
        from cartage_core.tables.resources import is_table, read_resource

        written = as_written(self._entries[file]) if self._declared.transform else self._entries[file]
        if not is_table(written):
            problem = f"resource '{written.name}' is not a table"
            raise FatalRunError(problem, "Name one that has rows.", location=self._options.at("resource"))
        dialect = written.dialect.model_copy(update={"skip_blank_rows": True})
        table = read_resource(written.model_copy(update={"dialect": dialect}), self._package.folder)
        names = dict(zip(table.columns, respell(table.columns, [*self._expected]), strict=True))
        return renamed(self._typed(table, written) if self._options.typed else table, names)

    def _typed(self, table: InputTable, written: Resource) -> InputTable:
        from cartage_core.validation.typed import parser_of

        if (schema := written.table_schema) is None:
            problem = f"resource '{written.name}' has no schema to take the types from"
            raise FatalRunError(problem, "Give it one, or remove 'typed'.", location=self._options.at("typed"))
        fields = [field.descriptor() for field in schema.fields if field.name in table.columns]

        def batches() -> Generator[Batch]:
            parser = parser_of(fields, schema.missing_values)
            for batch in table.batches():
                typed = parser.check(batch.frame)
                for unfit in typed.findings:
                    problem = f"{batch.source(unfit.rows[0])}: {unfit.message()}"
                    hint = "Correct the cell or the field's type, and transform again."
                    raise FatalRunError(problem, hint, code="unreadable_file")
                yield batch.origin.batch(typed.frame, batch.origin.lines, batch.faults)

        return replace(table, batches=batches)

    def _written(self) -> Resource:
        """The entry in `<descriptor>.json`, once it is known to be true of the file and of today's rules."""
        descriptor, name = self._package.written_path, self._declared.name
        if not descriptor.is_file() and self._package.path.suffix == ".json":  # it may be a written one itself
            descriptor = self._package.path
        resources = load_package(descriptor, self._root).resources if descriptor.is_file() else ()
        written = next((resource for resource in resources if resource.name == name), None)
        if written is None or written.withholds:
            reason: str | None = f"resource '{name}' has not been transformed"
        elif not (reason := why_outdated(written, self._declared, self._package.folder)):
            return written
        raise FatalRunError(str(reason), f"Run 'dpetl transform -d {self._options.descriptor}' first.")
