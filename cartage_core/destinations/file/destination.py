"""Records go to a partial file, which takes the output's place when the run succeeds."""

from __future__ import annotations

import io
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

from cartage_core.config.yaml.model import parse, parse_both
from cartage_core.contracts.context import RunContext
from cartage_core.contracts.destinations import DestinationCapabilities, DirectDestination
from cartage_core.destinations.file.options import FileSettings, OutputName, OutputOptions, default_template
from cartage_core.errors import CartageError, FatalRunError
from cartage_core.records import SOURCE, Batch, Record, without_source
from cartage_core.results import BatchResult
from cartage_core.storage.atomic import start_writing_out
from cartage_core.storage.staging import replacing
from cartage_core.tables.file import split_name
from cartage_core.tables.formats import FORMATS
from cartage_core.tables.write import Data, WriteOptions, Writer, open_writer

_MANY_ROWS = 100


class FileDestination(DirectDestination):
    """One local file, which each run replaces."""

    capabilities = DestinationCapabilities(delivery="direct", columnar=True, replaces_file=True)
    settings_model = FileSettings
    options_model = OutputOptions
    preview_label = "output"

    def __init__(self, config: Mapping[str, Any], options: Mapping[str, Any], root: Path) -> None:
        settings, self._options = parse_both(FileSettings, config, OutputOptions, options, "a file", "destination")
        self._folder = root / settings.path
        self.preview_syntax = FORMATS[self._options.format].syntax or "json"
        self.capabilities = replace(self.capabilities, nests=FORMATS[self._options.format].syntax in ("json", "xml"))
        self._name = OutputName(self._options.file, self._options.format)
        self._output = ExitStack()
        self._writer: Writer | None = None
        self._stream: IO[bytes] | None = None
        self._on_its_way = 0  # to the disk, in bytes
        self._rehearsal: Writer | None = None
        self._publish_empty = self._is_partition = False

    @classmethod
    def check_connection(cls, config: Mapping[str, Any], root: Path) -> str:
        folder = (root / parse(FileSettings, config, "a file connection").path).resolve()
        nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
        if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
            problem = f"cannot write to {folder}: {nearest} is not a writable folder"
            raise FatalRunError(problem, "Check 'path' and the folder's permissions.", code="unwritable_file")
        return f"writes to {folder}"

    def bind(self, context: RunContext) -> None:
        self._name = replace(self._name, pipeline=context.pipeline, run_id=context.run_id, retry=context.retry)
        self._is_partition = context.partition is not None
        if "file" not in self._options.model_fields_set:
            self._name = replace(self._name, template=default_template(context.table, context.partition))
        if self._is_partition and not self._name.is_lasting:
            problem, hint = "a partition's runs replace one file", "Take {run_id} and {date} out of 'file'."
            raise CartageError(problem, hint, location=self._options.at("file"), code="invalid_option")
        if context.incremental and not context.retry and not self._name.is_unique:
            context.caution(
                f"this incremental pipeline replaces {self._name} with only the new rows of each run; "
                "put {run_id} in 'file' to keep them all"
            )
        named = FORMATS.get(split_name(str(self._name))[0])
        if "format" not in self._options.model_fields_set and named and named.writer and named.syntax != "json":
            context.caution(f"{self._name} is written as jsonl, the default; set 'format: {named.name}'")

    def output_path(self) -> Path:
        return (self._folder / str(self._name)).resolve()

    def preview(self, records: list[Record]) -> list[str]:
        rows = [without_source(record) for record in records]
        return [self._shown(row, list(rows[0])) for row in rows]

    def write_batch(self, batch: Batch) -> BatchResult:
        if not len(batch):
            return BatchResult()
        data = _without_source(batch)
        with self._writing():
            answer = _offer(self._writer or self._open(_columns(data)), batch, data)
            if self._stream and answer.ok >= _MANY_ROWS:
                self._on_its_way = start_writing_out(self._stream, self._on_its_way)
            return answer

    def rehearse(self, batch: Batch) -> BatchResult:
        if not len(batch):
            return BatchResult()
        data, earlier = _without_source(batch), self._rehearsal
        with open_writer(io.BytesIO(), earlier.columns if earlier else _columns(data), self._format()) as writer:
            writer.rows, self._rehearsal = earlier.rows if earlier else 0, writer
            return _offer(writer, batch, data)

    def replaces_output(self) -> bool:
        return not self._name.is_unique

    def publish_empty(self) -> None:
        self._publish_empty = True

    def finish(self, ok: bool) -> None:
        if not ok:
            with suppress(_Abandoned, OSError), self._output:  # a full disk must not hide the error that ended the run
                raise _Abandoned
            return
        with self._writing(), self._output:
            if self._publish_empty and self._writer is None:
                self._open([])
        if self._is_partition and not self._name.retry:  # their rows are among those that were just written
            with self._writing():
                for fixes in self.output_path().parent.glob(self._name.retries):
                    fixes.unlink()

    def _open(self, columns: list[str]) -> Writer:
        path, compression = self.output_path(), split_name(str(self._name))[1]
        self._stream, scratch = self._output.enter_context(replacing(path, self._name.pattern))
        options = replace(self._format(), compression=compression, inner_name=path.stem, scratch=scratch)
        self._writer = self._output.enter_context(open_writer(self._stream, columns, options))
        return self._writer

    def _format(self) -> WriteOptions:
        return WriteOptions(**self._options.model_dump(exclude={"file"}))

    def _shown(self, record: Record, columns: list[str]) -> str:
        """The record's own part of the file. Binary formats are shown as JSON."""
        kind = self._options.format if FORMATS[self._options.format].syntax else "jsonl"
        stream, options = io.BytesIO(), replace(self._format(), format=kind, encoding="utf-8")
        with open_writer(stream, columns, options) as writer:
            start = stream.tell()
            if refused := writer.offer([record]):
                return f"rejected: {refused[0].problem}"
            text = stream.getvalue()[start:].decode().removesuffix("\n")
        indent = FORMATS[kind].indent
        return re.sub(indent, "", text, flags=re.MULTILINE) if indent else text

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            problem = f"cannot write {self.output_path()}: {error.strerror or error}"
            hint = "Check the path, its permissions and the free space."
            raise FatalRunError(problem, hint, code="unwritable_file") from error


class _Abandoned(Exception):
    """Tells the open writer and file that the run failed."""


def _without_source(batch: Batch) -> Data:
    if not isinstance(batch.data, list):
        return batch.data.drop(SOURCE) if SOURCE in batch.data.columns else batch.data
    for row in batch.data:  # their journey ends here, so they need no copy
        row.pop(SOURCE, None)
    return batch.data


def _columns(data: Data) -> list[str]:
    return list(data[0]) if isinstance(data, list) else data.columns


def _offer(writer: Writer, batch: Batch, data: Data) -> BatchResult:
    refused = writer.offer(data)
    errors = [batch.reject(at, "destination", "unfit", why.problem, cause=why.problem) for at, why in refused.items()]
    for error in errors:
        if error.record is not None and error.source:
            error.record[SOURCE] = error.source
    return BatchResult(ok=len(batch) - len(errors), errors=errors)
