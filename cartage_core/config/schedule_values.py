"""The kinds of value in a schedule block: cron expressions, time zones, durations and Python literals."""

from __future__ import annotations

import datetime as dt
import math
import re
import zoneinfo
from collections.abc import Hashable, Sequence
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, PlainValidator

from cartage_core.config.blocks import plain, spelling
from cartage_core.config.model import Text, mistake
from cartage_core.errors import suggest

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}


def check_cron(cron: str, presets: Sequence[str], with_seconds: bool) -> str:
    from croniter import croniter

    if len(cron.split()) not in ((5, 6) if with_seconds else (5,)) or not croniter.is_valid(cron, strict=True):
        hint = f"Give minute, hour, day, month and weekday, as in '0 3 * * *', or one of {', '.join(presets)}."
        raise mistake(f"'{cron}' is not a valid cron expression", hint)
    return cron


def _check_zone(name: str) -> str:
    try:
        zoneinfo.ZoneInfo(name)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        raise mistake(f"unknown time zone '{name}'", suggest(name, zoneinfo.available_timezones())) from None
    return name


def _duration(value: Any) -> dt.timedelta:
    match = re.fullmatch(r"([0-9]{1,6}) ?([smhd])", str(spelling(value)))
    if match is None:
        raise mistake("expected a duration here", "Write a whole number and a unit: 30s, 15m, 26h or 2d.")
    return dt.timedelta(**{_UNITS[match[2]]: int(match[1])})


def _literals(value: Any, *keys: Hashable) -> Any:
    """Only values that can be written into a Python file without an import."""
    if isinstance(value, dt.date) or (isinstance(value, float) and not math.isfinite(value)):
        raise mistake(f"{spelling(value)} cannot be written into a generated file", "Put quotes around it.", *keys)
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            _literals(item, *keys, key)
    return plain(value)


TimeZone = Annotated[Text, AfterValidator(_check_zone)]
Duration = Annotated[dt.timedelta, PlainValidator(_duration, json_schema_input_type=str)]
Literals = Annotated[dict[str, Any], BeforeValidator(lambda block: _literals(block))]
