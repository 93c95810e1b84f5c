"""Read a JSON file into blocks that know their lines. YAML parsers refuse some JSON, such as escaped emoji."""

from __future__ import annotations

import bisect
import json
import json.scanner
import re
from pathlib import Path
from typing import Any

from cartage_core.config.yaml.blocks import Block, Items
from cartage_core.config.yaml.yaml_file import InvalidYaml
from cartage_core.errors import Location


def read_json(path: Path, name: str) -> Any:
    try:
        return _decode(path.read_text("utf-8-sig"), name)
    except OSError as error:
        raise InvalidYaml(f"cannot read it: {error.strerror}", "Check the path.", location=Location(name)) from None
    except json.JSONDecodeError as error:
        location = Location(name, error.lineno)
        raise InvalidYaml(f"invalid JSON: {error.msg}", "Check the commas and quotes.", location=location) from None
    except UnicodeDecodeError:
        raise InvalidYaml("not readable as text", "Save it as UTF-8.", location=Location(name)) from None
    except RecursionError:
        raise InvalidYaml("nested too deeply", "Flatten the structure.", location=Location(name)) from None


def _decode(text: str, name: str) -> Any:
    line_starts = [0, *(newline.end() for newline in re.finditer("\n", text))]
    decoder: Any = json.JSONDecoder(object_pairs_hook=list)
    parse_pairs = decoder.parse_object
    parse_values = decoder.parse_array

    def at(offset: int) -> Location:
        return Location(name, bisect.bisect(line_starts, offset))

    def noting(places: list[Location], scan: Any) -> Any:
        def scan_value(source: str, offset: int) -> Any:
            places.append(at(offset))
            return scan(source, offset)

        return scan_value

    def parse_items(start: tuple[str, int], scan: Any) -> tuple[Items, int]:
        places: list[Location] = []
        values, end = parse_values(start, noting(places, scan))
        items = Items(values)
        items.lines.update(enumerate(places))
        return items, end

    def parse_block(start: tuple[str, int], strict: bool, scan: Any, *hooks: Any) -> tuple[Block, int]:
        places: list[Location] = []
        pairs, end = parse_pairs(start, strict, noting(places, scan), *hooks)
        block = Block()
        block.location = at(start[1] - 1)
        for (key, value), place in zip(pairs, places, strict=True):
            if key in block:
                raise InvalidYaml(f"duplicate key '{key}'", "Keep one.", location=place)
            block[key], block.lines[key] = value, place
        return block, end

    decoder.parse_object, decoder.parse_array = parse_block, parse_items
    decoder.scan_once = json.scanner.py_make_scanner(decoder)  # type: ignore[attr-defined]
    return decoder.decode(text)
