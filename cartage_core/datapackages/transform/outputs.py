"""Where a resource is written, and in what form. No output may take the place of an input or of another output."""

from __future__ import annotations

import posixpath
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from cartage_core.config.package.descriptor import Package, Resource
from cartage_core.config.package.phases import Transform
from cartage_core.errors import CartageError, Location
from cartage_core.tables.file import COMPRESSIONS
from cartage_core.tables.formats import FORMATS
from cartage_core.tables.write import WriteOptions

_FORMATS = {extension: row.name for row in FORMATS.values() for extension in row.package_outputs}


@dataclass(frozen=True)
class OutputFile:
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


class TakenPaths:
    """Letter case does not count, as it does not on macOS and Windows."""

    def __init__(self, package: Package) -> None:
        self._folder = package.folder
        self._owners = {self._key(package.path.name): "the descriptor itself"}
        for resource in package.resources:
            self._owners |= {self._key(part): f"an input of resource '{resource.name}'" for part in resource.parts}
            included = _included_files(package, resource) - {package.path.name}
            self._owners |= {self._key(name): f"a schema or dialect of '{resource.name}'" for name in included}

    def claim(self, path: str, owner: str, hint: str, location: Location | None) -> None:
        if self._key(path) in self._owners:
            problem = f"{owner} would overwrite {path}, which is {self._owners[self._key(path)]}"
            raise CartageError(problem, hint, location=location, code="output_clash")
        if (self._folder / path).is_dir():
            problem = f"{owner} would be written to {path}, which is a folder"
            raise CartageError(problem, hint, location=location, code="output_clash")
        self._owners[self._key(path)] = owner

    def _key(self, path: str) -> str:
        return str((self._folder / path).resolve()).casefold()


def clear_inputs(package: Package) -> dict[Path, str]:
    """The files that hold clear values, each with the name of the resource that anonymizes them."""
    hiding = (resource for resource in package.resources if resource.anonymizes)
    return {(package.folder / part).resolve(): resource.name for resource in hiding for part in resource.parts}


def _included_files(package: Package, resource: Resource) -> set[str]:
    """The files that its schema, fields and dialect came from, relative to the package."""
    fields = resource.table_schema.fields if resource.table_schema else ()
    places = [resource.dialect.at(), *(field.at(key) for field in fields for key in field.block)]
    home = posixpath.dirname(place.file) if (place := package.at()) else ""
    return {posixpath.relpath(place.file, home or ".") for place in places if place}
