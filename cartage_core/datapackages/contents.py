"""A resource together with the files that hold it now."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cartage_core.config.package.descriptor import Resource
from cartage_core.errors import FatalRunError, Location
from cartage_core.tables.layout import Table
from cartage_core.tables.resources import read_resource


@dataclass(frozen=True)
class Contents:
    """`substitutes` stand in for the resource's parts: a download, or an output that is not in place yet."""

    resource: Resource
    folder: Path
    substitutes: Sequence[Path] | None = None

    @property
    def files(self) -> Sequence[Path]:
        return self.substitutes or [self.folder / part for part in self.resource.parts]

    @property
    def is_remote(self) -> bool:
        return any("://" in part for part in self.resource.parts)

    def require_files(self) -> None:
        if self.is_remote:
            hint = "Give it a local 'path', and fetch it with 'dpetl_extract: {mode: api}'."
            problem = "a table is not read from a URL"
            raise FatalRunError(problem, hint, location=self.resource.at("path"), code="unreadable_file")
        for part, path in zip(self.resource.parts, self.files, strict=True):
            if not path.is_file():
                hint = "Run 'dpetl extract' first." if self.resource.extract else f"Looked for {path}."
                problem = f"there is no file '{part}'"
                raise FatalRunError(problem, hint, location=self.resource.at("path"), code="unreadable_file")

    def table(self) -> Table:
        self.require_files()
        table = read_resource(self.resource, self.folder, self.substitutes)
        if not table.columns:
            place = Location(self.resource.path or self.resource.name)
            problem = "the table is empty: it has not even a header"
            raise FatalRunError(problem, "Check the export.", location=place, code="unreadable_file")
        return table
