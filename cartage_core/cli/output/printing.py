"""What the commands print, and ask."""

from __future__ import annotations

import json
import os
import re
import sys
from typing import Any

import typer

from cartage_core.errors import CartageError

# Records hold text from anywhere, and a terminal would obey its escape sequences.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def escaped(text: str) -> str:
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def say(text: str = "", color: str | None = None, *, err: bool = False, bold: bool = False) -> None:
    try:
        typer.secho(escaped(text), fg=color, bold=bold or None, err=err)
    except BrokenPipeError:  # as after `| head`; the flush at exit must not fail again
        os.dup2(os.open(os.devnull, os.O_WRONLY), (sys.stderr if err else sys.stdout).fileno())


def say_error(error: CartageError, *, debug: bool) -> None:
    if debug:
        say(error.trace or "", err=True)
    for problem in error.problems:
        say(f"error: {problem}", err=True)


def confirmed(question: str) -> bool:
    try:
        return typer.confirm(question)
    except typer.Abort:
        raise CartageError("there was no answer, so nothing was changed", "Pass --yes to go on unasked.") from None


def say_json(value: Any, indent: int | None = None) -> None:
    strict = json.loads(json.dumps(value, default=str), parse_constant=str)  # JSON has no NaN, so that becomes text
    say(json.dumps(strict, indent=indent).replace("\x7f", "\\u007f"))


def say_table(header: list[str], rows: list[list[str]]) -> None:
    widths = [max(len(row[column]) for row in [header, *rows]) for column in range(len(header))]
    for row in [header, *rows]:
        say("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip(), bold=row is header)
