"""What the YAML may say about a file destination, and the name that this gives a run's output."""

from __future__ import annotations

import datetime as dt
import glob
import re
import string
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Literal, Self, TypeAlias

from pydantic import Field, field_validator, model_validator

from cartage_core.config.project.partitions import Partition
from cartage_core.config.yaml.model import Encoding, Model, Text, mistake
from cartage_core.errors import suggest
from cartage_core.tables.file import split_suffix
from cartage_core.tables.formats import FORMATS
from cartage_core.tables.layout import Delimiter

PLACEHOLDERS = ("pipeline", "run_id", "date", "ext")
_WRITTEN = tuple(row.name for row in FORMATS.values() if row.writer)
WriteFormat: TypeAlias = Literal[_WRITTEN]  # type: ignore[valid-type]


class FileSettings(Model):
    """The settings of a `file` connection."""

    path: Text = Field(description="The output folder, relative to the project. It is made on the first write.")


class OutputOptions(Model):
    """A pipeline's options for a `file` destination."""

    format: WriteFormat = Field("jsonl", description="The file format.")
    file: Text = Field(
        "{pipeline}.{ext}",
        description="The name inside the folder. It may hold {pipeline}, {run_id}, {date} and {ext}, "
        "and end in .gz, .bz2, .xz or .zip to be compressed.",
    )
    root: Text = Field("records", description="xml: the name of the outer element.")
    record: Text = Field("record", description="xml: the name of each record's element.")
    delimiter: Delimiter = Field(",", description="csv: the separator, one character or 'tab'.")
    encoding: Encoding = Field("utf-8", description="csv: the encoding. Excel recognises utf-8-sig.")
    escape_formulas: bool = Field(
        False, description="csv: put an apostrophe before text that a spreadsheet would run as a formula."
    )
    sheet: Text = Field("Sheet", description="xlsx: the name of the worksheet.")

    @field_validator("file")
    @classmethod
    def _known_placeholders(cls, file: str) -> str:
        try:
            parts = [part for part in string.Formatter().parse(file) if part[1] is not None]
        except ValueError:
            raise mistake("'file' has an unmatched brace", "Write a literal brace twice: {{ or }}.") from None
        for _, name, spec, conversion in parts:
            if name not in PLACEHOLDERS:
                raise mistake(f"unknown placeholder '{{{name}}}' in 'file'", suggest(name, PLACEHOLDERS))
            if spec or conversion:
                raise mistake(f"the placeholder '{name}' takes no format", f"Write {{{name}}}.")
        if file.rpartition("/")[2] in ("", ".", "..") or "\0" in file:
            raise mistake("'file' must end in a file name", "For example: {pipeline}_{date}.{ext}")
        return file

    @field_validator("root", "record")
    @classmethod
    def _element(cls, name: str) -> str:
        from cartage_core.tables.writers.xml import element_name

        if element_name(name) not in (name, f"_{name}") or not name:
            raise mistake(f"'{name}' cannot be the name of an XML element", "Use letters, digits, '_', '-' and '.'.")
        return name

    @field_validator("sheet")
    @classmethod
    def _sheet(cls, name: str) -> str:
        if not re.fullmatch(r"(?!')[^\[\]:*?/\\\x00-\x1f]{1,31}(?<!')", name):
            raise mistake(f"'{name}' cannot be the name of a worksheet", r"Use 1 to 31 characters, none of []:*?/\ .")
        return name

    @model_validator(mode="after")
    def _for_this_format(self) -> Self:
        for key in ("delimiter", "encoding", "escape_formulas"):
            is_set = getattr(self, key) != OutputOptions.model_fields[key].default
            if is_set and key not in FORMATS[self.format].write_options:
                raise mistake(f"'{key}' has no effect on {self.format}", "Remove it, or set 'format: csv'.", key)
        return self


def default_template(table: str | None, partition: str | None) -> str:
    """A table names its file. Its partitions, or the pipeline's, are files in a folder."""
    stem = re.sub(r"[^\w.-]+", "_", table).strip("._") if table else "{pipeline}"
    return f"{stem}/{Partition(partition).name}.{{ext}}" if partition else f"{stem}.{{ext}}"


@dataclass(frozen=True)
class OutputName:
    """The name of a run's output."""

    template: str
    ext: str
    pipeline: str = "{pipeline}"
    run_id: str = "{run_id}"
    retry: bool = False
    date: str = field(default_factory=lambda: f"{dt.datetime.now(dt.UTC):%Y%m%d}")

    def __str__(self) -> str:
        """A retry sends only the repaired records, so it must not take the place of the whole output."""
        name = self._filled(self.run_id, self.date)
        if not self.retry or self.is_unique:
            return name
        stem, suffix = split_suffix(name)
        return f"{stem}.retry-{self.run_id}{suffix}"

    @property
    def is_unique(self) -> bool:
        """Whether each run has a file of its own."""
        return self._filled("a", "") != self._filled("b", "")

    @property
    def is_lasting(self) -> bool:
        """Whether every run has the same file, on any day."""
        return self._filled("a", "a") == self._filled("b", "b")

    @property
    def retries(self) -> str:
        """A glob for the files that retries have put beside a lasting one."""
        stem, suffix = split_suffix(PurePosixPath(self._filled("", "")).name)
        return f"{glob.escape(stem)}.retry-*Z{glob.escape(suffix)}"

    @property
    def pattern(self) -> str:
        """A glob for the last part of the name in any run, retries included."""
        stem, suffix = split_suffix(PurePosixPath(self._filled("\0", "\0")).name)
        return re.sub("\0+", "*", glob.escape(f"{stem}\0{suffix}"))

    def _filled(self, run_id: str, date: str) -> str:
        return self.template.format(pipeline=self.pipeline, ext=self.ext, run_id=run_id, date=date)
