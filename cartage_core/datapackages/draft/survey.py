"""Read every cell of a file, to learn how it is laid out and what its columns hold."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from cartage_core.config.package.descriptor import Resource
from cartage_core.datapackages.draft.columns import SurveyedColumn
from cartage_core.datapackages.draft.headers import judge_header
from cartage_core.errors import FatalRunError, Location
from cartage_core.tables.detect.title_rows import MAX_TITLE_ROWS, folded
from cartage_core.tables.encodings import encoding_of_part, guess_encoding
from cartage_core.tables.file import TableFile, split_name
from cartage_core.tables.formats import has_numbers_as_text
from cartage_core.tables.layout import InputTable
from cartage_core.tables.read import format_to_read
from cartage_core.tables.resources import ResourceFiles, read_resource


@dataclass(frozen=True)
class FileSurvey:
    """What one file is like. It holds no cell, except for the labels of a header."""

    path: str
    columns: dict[str, SurveyedColumn]
    misfits: int  # rows that do not fit the header, whose cells were not seen
    encoding: str | None = None  # None if any will do
    delimiter: str | None = None
    header_row: int = 1  # 0 if there is none
    is_header_told: bool = False  # by the steward, as no reader would find it
    has_sheets: bool = False  # several, and nobody has said which to read


def with_first_spellings(surveys: list[FileSurvey]) -> list[FileSurvey]:
    """The reader takes `ID` and `id` in two files for one column, so they must become one field."""
    if any(len(set(map(folded, survey.columns))) < len(survey.columns) for survey in surveys):
        return surveys
    first: dict[str, str] = {}
    return [
        replace(survey, columns={first.setdefault(folded(label), label): one for label, one in survey.columns.items()})
        for survey in surveys
    ]


def survey_new_file(path: str, folder: Path, known: Collection[str], header_row: int | None) -> FileSurvey:
    """`header_row` is the steward's answer for a file whose header cannot be told."""
    encoding = guess_encoding(folder / path, path)

    def read(row: int | None) -> InputTable:
        dialect: dict[str, Any] = {} if row is None else {"headerRows": [row]} if row else {"header": False}
        resource = Resource.model_validate({"name": "draft", "path": path, "encoding": encoding, "dialect": dialect})
        return ResourceFiles(resource, folder).table()

    def survey(row: int, *, is_told: bool = False) -> FileSurvey:
        table = read(row)
        has_sheets = _has_sheets(table, path, folder)
        return FileSurvey(path, *_columns(table), encoding, table.delimiter, row, is_told, has_sheets)

    found = _recognised_row(read)
    headed = survey(found or 1, is_told=found is None) if found or _labels(read, 1) else None
    verdict = judge_header(list(headed.columns.values()), known) if headed else "unsure"
    if headed and verdict == "header" and (found or not headed.misfits):
        return headed
    if verdict == "data" and found in (1, None) and not header_row:
        return survey(0)
    if header_row is None:
        read(0)  # a file that cannot be read at all says why
        raise _unsure(path, f"cannot tell whether row {found or 1} is a header or somebody's data")
    return survey(header_row, is_told=True)


def _recognised_row(read: Callable[[int | None], InputTable]) -> int | None:
    """The row that the reader takes for the header by itself: declared as the header, it gives the same labels."""
    labels = _labels(read, None)
    return next((row for row in range(1, 2 * MAX_TITLE_ROWS) if labels and _labels(read, row) == labels), None)


def _labels(read: Callable[[int | None], InputTable], row: int | None) -> list[str]:
    try:
        return read(row).columns
    except FatalRunError:
        return []


def survey_part(resource: Resource, path: str, folder: Path, *, is_header_told: bool) -> FileSurvey:
    """A file of a resource that has a schema, read as the resource says."""
    assert resource.table_schema
    alone = resource.with_parts([path])
    if alone.transform:
        alone = alone.model_copy(update={"transform": alone.transform.model_copy(update={"parts": "same"})})
    if alone.encoding and (resource.extrapaths or resource.matched or path not in resource.parts):
        file = TableFile(folder / path, path, split_name(path)[1])
        encoding = encoding_of_part(file, format_to_read(file.extension()), alone.encoding)
        alone = alone.model_copy(update={"encoding": encoding})
    table = ResourceFiles(alone, folder).table()
    has_sheets = "sheet" not in resource.dialect.excel.model_fields_set and _has_sheets(table, path, folder)
    survey = FileSurvey(path, *_columns(table), has_sheets=has_sheets)
    names = {field.name for field in resource.table_schema.fields if not field.drop}
    known = {field.name for field in resource.table_schema.fields}
    if survey.columns.keys() <= known:
        return survey
    if names.isdisjoint(survey.columns):
        problem = f"its header has none of the fields of '{resource.name}'"
        hint = "Check the file against the resource's 'dialect', or keep it out of the resource's 'path'."
        raise FatalRunError(problem, hint, location=Location(path), code="needs_read_option")
    if not is_header_told and judge_header(list(survey.columns.values()), known) != "header":
        raise _unsure(path, "cannot tell whether its new columns are headed by names or by somebody's data")
    return survey


def _columns(table: InputTable) -> tuple[dict[str, SurveyedColumn], int]:
    columns = {
        label: SurveyedColumn(label, is_named=label != f"field{at}", has_number_cells=has_numbers_as_text(table.format))
        for at, label in enumerate(table.columns, 1)
    }
    misfits = 0
    for batch in table.batches():
        misfits += len(batch.faults)
        for column in columns.values():
            column.see(batch.frame)
    return columns, misfits


def _has_sheets(table: InputTable, path: str, folder: Path) -> bool:
    """Whether its workbook has several sheets. Empty ones, as Excel used to add, do not count."""
    if len(table.sheets) < 2:
        return False
    filled = (sheet for sheet in table.sheets if _holds_something(sheet, path, folder))
    return len(list(islice(filled, 2))) == 2


def _holds_something(sheet: str, path: str, folder: Path) -> bool:
    keys = {"name": "draft", "path": path, "dialect": {"header": False, "excel": {"sheet": sheet}}}
    try:
        return bool(read_resource(Resource.model_validate(keys), folder).columns)
    except FatalRunError:  # such as a formula without a result
        return True


def _unsure(path: str, problem: str) -> FatalRunError:
    hint = "Run again with --header-row N if row N has the names of the columns, or --header-row 0 if no row has."
    return FatalRunError(problem, hint, location=Location(path), code="needs_read_option")
