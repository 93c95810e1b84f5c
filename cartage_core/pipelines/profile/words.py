"""A profile's findings in words, for the terminal, the page and the comments of a draft."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

_PARTS = {"%d": "DD", "%m": "MM", "%Y": "YYYY", "%H": "hh", "%M": "mm", "%S": "ss"}
_SHOWN = 60


def written_like(field_type: Mapping[str, str]) -> str:
    """`DD.MM.YYYY` or `1.234,56`. Empty for a type in its standard spelling."""
    if "decimalChar" in field_type:
        return f"1{field_type['groupChar']}234{field_type['decimalChar']}56"
    layout = field_type.get("format", "")
    for directive, letters in _PARTS.items():
        layout = layout.replace(directive, letters)
    return layout


def reading(field_type: Mapping[str, str]) -> str:
    """One of the ways to read an ambiguous column."""
    return written_like(field_type) or "1234.56"


def type_in_words(column: Mapping[str, Any]) -> str:
    if column["ambiguous"]:
        return f"{column['type']}, ambiguous: {' or '.join(map(reading, column['readings']))}"
    return f"{'text' if column['type'] == 'string' else column['type']} {written_like(column['format'])}".rstrip()


def remarks(column: Mapping[str, Any]) -> list[str]:
    counted = {
        "not of that type": column["not_of_type"],
        f"in {column['type']} cells": column["typed_cells"],
        "with blanks at either end": column["padded"],
    }
    return [f"{count:,} {what}" for what, count in counted.items() if count]


def misfit_in_words(misfit: Mapping[str, Any]) -> str:
    return f"{misfit['column']} {misfit['problem']} ({misfit['target']})" if misfit["column"] else misfit["problem"]


def subject(profile: Mapping[str, Any]) -> str:
    if "file" in profile:
        return str(profile["file"])
    return (
        f"{'/'.join(profile[key] for key in ('pipeline', 'table', 'partition') if key in profile)} ({profile['env']})"
    )


def cut(text: str) -> str:
    return text if len(text) <= _SHOWN else f"{text[: _SHOWN - 1]}…"
