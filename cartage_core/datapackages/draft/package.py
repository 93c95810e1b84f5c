"""Draft a package for a folder, or add what is new in the folder to its descriptor. All of it, or nothing."""

from __future__ import annotations

import glob
import logging
import os
import posixpath
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from cartage_core.config.package.descriptor import Package, Resource, load_package
from cartage_core.config.package.dialect import Dialect
from cartage_core.config.package.globs import matching_files, would_match
from cartage_core.config.package.table_schema import Schema
from cartage_core.config.project.discovery import SOURCE_NAMES, WRITTEN_NAMES, descriptor_in
from cartage_core.datapackages.draft import families
from cartage_core.datapackages.draft.columns import Suggestion, suggest_field
from cartage_core.datapackages.draft.document import DraftDescriptor
from cartage_core.datapackages.draft.survey import (
    FileSurvey,
    survey_new_file,
    survey_part,
    with_first_spellings,
)
from cartage_core.datapackages.transform.plan import input_files
from cartage_core.errors import CartageError, Collector, FatalRunError, Location
from cartage_core.tables.encodings import guess_encoding
from cartage_core.tables.resources import is_table

Log = Callable[[int, str], None]

_GUESS = "a guess: check the accented letters in the output"


def draft_package(workdir: Path, folder: Path, log: Log, *, update: bool, header_row: int | None) -> Path | None:
    """Returns the descriptor, or None if it needed no change. `header_row` is for files whose header is in doubt."""
    raw, descriptor = _raw_prefix(workdir, folder), _descriptor(workdir, update)
    package = load_package(descriptor, workdir).expanded() if update else None
    draft = _Draft(workdir, raw, DraftDescriptor(descriptor, families.package_name(workdir)), package, header_row)
    draft.make()
    _ignore_in_git(workdir, [".env", *(f"/{path}" for path in ([glob.escape(raw)] if raw else draft.new_paths))])
    is_changed = draft.document.save()
    for level, remark in draft.remarks:
        log(level, remark)
    return descriptor if is_changed else None


def _raw_prefix(workdir: Path, folder: Path) -> str:
    """What the paths of its files start with. A link inside the package counts as inside."""
    path = Path(os.path.normpath(workdir / folder))
    if not path.is_dir():
        raise CartageError(f"there is no folder '{folder}'", "Name the folder that has the raw files.")
    if not path.is_relative_to(workdir):
        raise CartageError(f"'{folder}' is outside the package's folder", "Run this in a folder above it.")
    return "".join(f"{name}/" for name in path.relative_to(workdir).parts)


def _descriptor(workdir: Path, update: bool) -> Path:
    existing = descriptor_in(workdir, SOURCE_NAMES)
    if existing and not update:
        raise CartageError(f"{existing.name} exists already", "Add what is new with --update.", code="output_clash")
    if update and not existing:
        raise CartageError(f"there is no {SOURCE_NAMES[0]} to update", "Draft it without --update.")
    if not existing and descriptor_in(workdir, WRITTEN_NAMES):
        problem = f"a transform of the draft would overwrite {WRITTEN_NAMES[0]}"
        raise CartageError(problem, "Move that file away first.", code="output_clash")
    return existing or workdir / SOURCE_NAMES[0]


def _ignore_in_git(workdir: Path, patterns: Iterable[str]) -> None:
    path = workdir / ".gitignore"
    content = path.read_bytes() if path.exists() else b""
    present = {line.strip().strip(b"/") for line in content.splitlines()}
    if new := [line for line in map(os.fsencode, patterns) if line.strip(b"/") not in present]:
        with path.open("ab") as file:
            file.write(b"\n".join([b"", *new, b""] if content and not content.endswith(b"\n") else [*new, b""]))


class _Draft:
    """The changes to one descriptor. Its remarks are told only once it is saved."""

    def __init__(
        self, workdir: Path, raw: str, document: DraftDescriptor, package: Package | None, header_row: int | None
    ) -> None:
        self.document, self.remarks, self.new_paths = document, list[tuple[int, str]](), list[str]()
        self._workdir, self._raw, self._package, self._header_row = workdir, raw, package, header_row
        self._resources = list(package.resources if package else ())
        self._proposed = package.draft if package else {}
        self._names = [resource.name for resource in self._resources]
        self._mistakes = Collector()

    def make(self) -> None:
        unclaimed = self._survey_new_files(self._new_files())
        if not (self._resources or unclaimed or self._mistakes.errors):
            raise CartageError(f"there is no table file in '{self._raw or '.'}'", "Save the exports there first.")
        for at, resource in enumerate(self._resources):
            joining = [survey for survey in unclaimed if self._belongs_to(resource, survey)]
            unclaimed = [survey for survey in unclaimed if survey not in joining]
            with self._mistakes.attempt():
                self._update(at, resource, [survey.path for survey in joining])
        for group in self._grouped(unclaimed):
            with self._mistakes.attempt():
                self._add_resource(with_first_spellings(group))
        self._mistakes.raise_any()

    def _new_files(self) -> list[str]:
        listed = {os.path.normpath(name) for name in input_files(self._package)} if self._package else set()
        outputs = [f"{glob.escape(one.transform.path)}/{one.name}.*" for one in self._resources if one.transform]
        files = []
        for file in matching_files(f"{glob.escape(self._raw)}**/*", self._workdir):
            if os.path.normpath(file) in listed or any(would_match(output, file) for output in outputs):
                continue
            if self._recorded_as([file]):
                self._warn(f"{file} is left out, as its resource was removed. To draft it again, edit 'dpetl_draft'.")
            elif families.is_table_file(file):
                files.append(file)
            elif not file.startswith("datapackage."):
                self._warn(f"{file} is left out, as its name is not that of a table.")
        return files

    def _survey_new_files(self, files: list[str]) -> list[FileSurvey]:
        """A header that is in doubt gets a second look, with the labels of all other files."""
        known = {field.name for one in self._resources if one.table_schema for field in one.table_schema.fields}
        surveys = {}
        for file in files:
            with suppress(FatalRunError):
                surveys[file] = survey_new_file(file, self._workdir, known, None)
        known.update(label for one in surveys.values() for label, column in one.columns.items() if column.is_named)
        for file in files:
            if file not in surveys or (self._header_row and not surveys[file].header_row):
                with self._mistakes.attempt():
                    surveys[file] = survey_new_file(file, self._workdir, known, self._header_row)
        return [surveys[file] for file in files if file in surveys]

    def _grouped(self, surveys: list[FileSurvey]) -> list[list[FileSurvey]]:
        groups: list[list[FileSurvey]] = []
        for survey in surveys:
            for group in groups:
                if self._are_kin(group[-1].path, survey.path) and _share_columns(group[-1].columns, survey):
                    group.append(survey)
                    break
            else:
                groups.append([survey])
        return groups

    def _belongs_to(self, resource: Resource, survey: FileSurvey) -> bool:
        if resource.table_schema is None or (resource.extract and resource.extract.mode):
            return False
        names = [field.name for field in resource.table_schema.fields]
        return any(self._are_kin(part, survey.path) for part in resource.parts) and _share_columns(names, survey)

    def _are_kin(self, one: str, other: str) -> bool:
        return families.family_of(one, self._raw) == families.family_of(other, self._raw)

    def _add_resource(self, surveys: list[FileSurvey]) -> None:
        files = [survey.path for survey in surveys]
        paths = families.path_for(files, self._raw, self._workdir)
        name = families.resource_name(paths, files, self._raw, self._names)
        keys: dict[str, Any] = {"name": name, "path": paths if paths[1:] else paths[0], **_layout(surveys)}
        settings = {"path": "output"} if self._raw.casefold().startswith("data/") else {}
        if any(survey.columns.keys() != surveys[0].columns.keys() for survey in surveys):
            settings["parts"] = "union"
        keys |= {"dpetl_transform": settings} if settings else {}
        comments = {}
        if not keys.get("encoding", "utf").startswith("utf"):
            comments["encoding"] = _GUESS
            self._warn(f"{name}: the encoding {keys['encoding']} is {_GUESS}.")
        if not surveys[0].header_row:
            self._warn(f"{name}: there is no header, so give the fields their names.")
        at = self.document.add_resource(keys, comments)
        self._names.append(name)
        self.new_paths += paths
        self.remarks.append((logging.INFO, f"{name}: a new resource, for {', '.join(files)}."))
        flagged = self._add_fields(at, name, self._suggestions(surveys), ())
        for path in paths:
            self.document.record(path, flagged)

    def _update(self, at: int, resource: Resource, joining: list[str]) -> None:
        """Fields that are there keep their types, and get a rule only if none was ever proposed for them."""
        files = [file for file in (*resource.parts, *joining) if (self._workdir / file).is_file()]
        if not (is_table(resource) and any(posixpath.normpath(file).startswith(self._raw) for file in files)):
            return
        if (schema := resource.table_schema) is None:
            self._warn(f"{resource.name}: it has no schema, so its columns were not looked at.")
            return
        resource = self._with_encoding_for(at, resource, files)
        surveys = with_first_spellings(self._survey_parts(at, resource, files))
        self._warn_of_lost_zeros(resource.name, schema, surveys)
        for file in joining:
            self.document.add_part(at, file)
            self.new_paths.append(file)
            self.remarks.append((logging.INFO, f"{resource.name}: a new part, {file}."))
        names = [field.name for field in schema.fields]
        suggestions = self._suggestions(surveys)
        new = [suggestion for suggestion in suggestions if suggestion.label not in names]
        if new and not self.document.has_own_fields(at):
            listed = ", ".join(f"'{one.label}'{' (anonymize it)' if one.personal else ''}" for one in new)
            problem = f"the schema of '{resource.name}' is shared, or in another file, and lacks {listed}"
            raise CartageError(problem, "Add the fields there by hand.", location=resource.at("schema"))
        flagged = self._add_fields(at, resource.name, new, [*names, *(field.output_name for field in schema.fields)])
        flagged += self._add_rules(at, resource, [one for one in suggestions if one.personal and one not in new])
        wanted = {*(field.name for field in schema.published_fields), *(one.label for one in new)}
        is_union = resource.transform is not None and resource.transform.parts == "union"
        if resource.transform and not is_union and any(wanted - survey.columns.keys() for survey in surveys):
            self.document.allow_lacking_columns(at)
            self._warn(f"{resource.name}: not every part has every column, so it now has 'parts: union'.")
        if flagged and (recorded := self._recorded_as(resource.parts)):
            self.document.record(recorded[0], flagged)

    def _with_encoding_for(self, at: int, resource: Resource, files: list[str]) -> Resource:
        """The first months may have had no accent to tell by. Parts in UTF-8 are still read as such."""
        if resource.encoding != "utf-8" or len(files) < 2:
            return resource
        others = {guess_encoding(self._workdir / file, file) or "utf-8" for file in files} - {"utf-8"}
        if len(others) != 1 or (encoding := others.pop()).startswith("utf"):
            return resource
        self.document.set_encoding(at, encoding)
        self._warn(f"{resource.name}: the encoding is now {encoding}, which is {_GUESS}.")
        return resource.model_copy(update={"encoding": encoding})

    def _survey_parts(self, at: int, resource: Resource, files: list[str]) -> list[FileSurvey]:
        """If a month has another delimiter or more title rows, the reader is left to find them in each file."""

        def survey_all(resource: Resource) -> list[FileSurvey]:
            return [survey_part(resource, file, self._workdir, is_header_told=bool(self._header_row)) for file in files]

        try:
            return survey_all(resource)
        except FatalRunError:
            for keys in (["headerRows"], ["delimiter"], ["headerRows", "delimiter"]):
                if (dialect := self.document.dialect_without(at, keys)) is not None:
                    with suppress(FatalRunError):
                        surveys = survey_all(resource.model_copy(update={"dialect": Dialect.model_validate(dialect)}))
                        self.document.remove_from_dialect(at, keys)
                        removed = " and ".join(map(repr, keys))
                        self._warn(f"{resource.name}: the parts differ in {removed}, which is now found in each.")
                        return surveys
            raise

    def _warn_of_lost_zeros(self, name: str, schema: Schema, surveys: list[FileSurvey]) -> None:
        """`0010` is a valid integer, so no validation would tell."""
        padded = {label for one in surveys for label, column in one.columns.items() if column.has_leading_zeros}
        for field in schema.published_fields:
            if field.name in padded and field.type in ("integer", "number") and not field.anonymize:
                self._warn(f"{name}: '{field.name}' has leading zeros. If it is a code, give it 'type: string'.")

    def _add_fields(self, at: int, name: str, suggestions: list[Suggestion], taken: Sequence[str]) -> list[str]:
        """Returns the labels of those that got a rule."""
        used = {*taken, *(suggestion.label for suggestion in suggestions)}
        for one in suggestions:
            used.add(self.document.add_field(at, one, used))
            if one.personal:
                self.remarks.append((logging.INFO, f"{name}: '{one.label}' is anonymized, as {one.personal}."))
            elif one.doubt:
                self._warn(f"{name}: '{one.label}' is left a string. It holds {one.doubt}.")
            elif taken:
                self.remarks.append((logging.INFO, f"{name}: a new field, '{one.label}'."))
        return [suggestion.label for suggestion in suggestions if suggestion.personal]

    def _add_rules(self, at: int, resource: Resource, personal: list[Suggestion]) -> list[str]:
        """In a resource that was written by hand, a missing rule may be meant, so it only gets a warning."""
        assert resource.table_schema
        recorded = self._recorded_as(resource.parts)
        settled = {label for path in recorded for label in self._proposed[path]}
        reasons, flagged = {one.label: one.personal for one in personal if one.label not in settled}, []
        for position, field in enumerate(resource.table_schema.fields):
            if field.name not in reasons or field.anonymize or field.drop or self.document.is_kept_clear(at, position):
                continue
            if recorded and self.document.has_own_fields(at):
                self.document.add_rule(at, position, reasons[field.name])
                self._warn(f"{resource.name}: '{field.name}' is now anonymized, as {reasons[field.name]}.")
                flagged.append(field.name)
            else:
                self._warn(f"{resource.name}: '{field.name}' is published in clear, though {reasons[field.name]}.")
        return flagged

    def _recorded_as(self, files: Sequence[str]) -> list[str]:
        """The paths in `dpetl_draft` that stand for any of `files`."""
        return [path for path in self._proposed if any(path == file or would_match(path, file) for file in files)]

    def _suggestions(self, surveys: list[FileSurvey]) -> list[Suggestion]:
        for survey in surveys:
            if survey.misfits:
                self._warn(f"{survey.path}: {survey.misfits} row(s) do not fit the header; see 'dpetl validate'.")
            if survey.has_sheets:
                remedy = "Name it with 'dialect: {excel: {sheet: N}}', and add a resource for each other one."
                self._warn(f"{survey.path} has several sheets, and only one is read. {remedy}")
        labels = dict.fromkeys(label for survey in surveys for label in survey.columns)
        return [
            suggest_field(label, [one.columns[label] for one in surveys if label in one.columns]) for label in labels
        ]

    def _warn(self, text: str) -> None:
        self.remarks.append((logging.WARNING, text))


def _share_columns(labels: Iterable[str], survey: FileSurvey) -> bool:
    """Half of the narrower table's columns. Without a header columns go by position, so then it takes all."""
    ours, theirs = ({label.casefold() for label in one} for one in (labels, survey.columns))
    return 2 * len(ours & theirs) >= min(len(ours), len(theirs)) if survey.header_row else ours == theirs


def _layout(surveys: list[FileSurvey]) -> dict[str, Any]:
    """What all files agree on. The reader recognises the rest in each of them, except for the encoding."""
    encodings = {survey.encoding: survey.path for survey in surveys if survey.encoding}
    if not any(name.startswith("utf-16") for name in encodings) and len(encodings) > 1:
        encodings.pop("utf-8", None)  # the reader knows such a part
    if len(encodings) > 1:
        (one, first), (other, second), *_ = encodings.items()
        problem = f"it is in {other}, and {first} is in {one}"
        hint = "Save the files of one table in one encoding."
        raise FatalRunError(problem, hint, location=Location(second), code="needs_read_option")
    delimiters, rows = {survey.delimiter for survey in surveys}, {survey.header_row for survey in surveys}
    dialect: dict[str, Any] = (
        {"delimiter": surveys[0].delimiter} if len(delimiters) == 1 and surveys[0].delimiter else {}
    )
    if rows == {0}:
        dialect["header"] = False
    elif len(rows) == 1 and (rows != {1} or any(survey.is_header_told for survey in surveys)):
        dialect["headerRows"] = list(rows)
    encoding = next(iter(encodings), "utf-8" if surveys[0].delimiter else None)
    return {key: value for key, value in (("encoding", encoding), ("dialect", dialect)) if value}
