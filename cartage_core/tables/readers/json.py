"""A JSON document that is, or holds, a list of rows."""

import json
from decimal import Decimal
from typing import Any

from cartage_core.tables.file import TableFile, open_text
from cartage_core.tables.grid import read_document
from cartage_core.tables.layout import InputTable, Layout


def read_json(file: TableFile, layout: Layout) -> InputTable:
    with open_text(file, layout.encoding) as text:
        return read_document(parse_json(text.rest(), file), "json", file, layout)


def parse_json(text: str, file: TableFile, lines_before: int = 0) -> Any:
    try:
        return json.loads(text, parse_float=Decimal)
    except (ValueError, RecursionError) as error:
        line = lines_before + (error.lineno if isinstance(error, json.JSONDecodeError) else 1)
        raise file.error("unreadable_file", "not valid JSON", "Correct it, or check 'format'.", line) from None
