"""What `dpetl` shows: log lines and progress on stderr, results on stdout."""

from __future__ import annotations

import logging
import sys
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict
from functools import partial
from pathlib import Path

from rich.console import Console
from rich.table import Table
from rich.text import Text

from cartage_core.cli.output.printing import escaped, say
from cartage_core.cli.output.progress import progress
from cartage_core.datapackages.results import Loaded, PhaseResult
from cartage_core.errors import CartageError
from cartage_core.progress import OnProgress
from cartage_core.validation.report import ValidationReport

_DEBUG_LOG = Path("dpetl.debug.log")
_UNWRAPPED = 10_000


class Output:
    """The log, the progress line and the results of one phase."""

    def __init__(self, phase: str, *, verbose: bool, quiet: bool) -> None:
        self._name = f"dpetl.{phase}"
        self._level = logging.DEBUG if verbose else logging.WARNING if quiet else logging.INFO
        self._file = _DEBUG_LOG if verbose else None

    def log(self, level: int, message: str) -> None:
        if level < self._level:
            return
        line = f"{time.strftime('%Y-%m-%d %H:%M:%S')} {logging.getLevelName(level):<5} [{self._name}] {message}"
        say(line, err=True)
        if path := self._file:
            try:
                with path.open("a", encoding="utf-8", errors="replace") as file:
                    file.write(f"{escaped(line)}\n")
            except OSError as error:
                self._file = None
                self.log(logging.WARNING, f"Cannot write {path}: {error.strerror}.")

    def progress(self, name: str) -> AbstractContextManager[OnProgress | None]:
        return progress(name, partial(self.log, logging.INFO)) if self._level <= logging.INFO else nullcontext()

    def error(self, error: CartageError) -> None:
        for problem in error.problems:
            self.log(logging.ERROR, str(problem))
        if error.trace:
            self.log(logging.DEBUG, error.trace)

    def outcome(self, outcome: PhaseResult, *, dry_run: bool) -> None:
        for reports in filter(None, (outcome.reports_before, outcome.reports)):
            _print_table(reports)
            _print_errors(reports)
        if isinstance(outcome, Loaded) and outcome.repository:
            _print_changes(outcome, dry_run)


def _print_table(reports: Sequence[ValidationReport]) -> None:
    table = Table("name", "type", "path", "status")
    for report in reports:
        status = Text("VALID", "green") if report.valid else Text("INVALID", "red")
        table.add_row(Text(escaped(report.name)), report.type, Text(escaped(report.path)), status)
    Console(width=None if sys.stdout.isatty() else _UNWRAPPED).print(table)


def _print_errors(reports: Sequence[ValidationReport]) -> None:
    for report in reports:
        if not report.valid:
            say(f"\nErrors in {report.name}:")
        for group in report.errors:
            say(f"\n[{group.code}] {group.count} occurrence(s), for example:\n - {group.example}")


def _print_changes(loaded: Loaded, dry_run: bool) -> None:
    if dry_run:
        say("Dry run: nothing was changed. A real run would give:")
    if loaded.created:
        say(f"created  {loaded.repository}")
    for kind, paths in asdict(loaded.changes).items():
        for path in paths:
            say(f"{kind:<8} {path}")
    if loaded.commit:
        say(f"Committed {loaded.commit[:12]} to {loaded.repository}.")
    elif not loaded.changes:
        say(f"{loaded.repository} is up to date.")
