"""A YAML document that is, or holds, a list of rows."""

import math
import re
from typing import Any

from cartage_core.config.package.publishable import jsonable
from cartage_core.config.yaml.blocks import map_scalars, spelling
from cartage_core.config.yaml.yaml_file import MAX_BYTES, parse_yaml
from cartage_core.tables.file import TableFile, open_text
from cartage_core.tables.grid import read_items
from cartage_core.tables.layout import InputTable, Layout
from cartage_core.tables.long_numbers import TooManyDigits, read_decimal
from cartage_core.tables.readers.json import list_of_rows


def read_yaml_table(file: TableFile, layout: Layout) -> InputTable:
    with open_text(file, layout.encoding) as text:
        content = text.block(MAX_BYTES).encode()
    document = jsonable(map_scalars(parse_yaml(content, file.name), lambda value, _: _with_every_digit(value)))
    return read_items(list_of_rows(document, "yaml", file, layout), file.name, layout)


def _with_every_digit(value: Any) -> Any:
    """To YAML, `0010` is the number 10, and a long decimal is a float."""
    if isinstance(value, int) and re.match(r"\+|-?0.", spelling(value)):
        return spelling(value)
    try:
        return read_decimal(spelling(value)) if isinstance(value, float) and math.isfinite(value) else value
    except TooManyDigits:
        return spelling(value)
