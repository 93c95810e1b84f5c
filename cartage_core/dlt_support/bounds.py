"""The start and the end of a cursor, in the type of its column. YAML and partitions give them as text."""

from __future__ import annotations

import datetime as dt
import re
from decimal import Decimal
from typing import Any

_DAY = re.compile(r"\d{4}-\d\d-\d\d")


def like(sample: Any, bound: Any) -> Any:
    """`bound` as a value that compares with `sample`, one of the column's. Raises ValueError if it cannot be one.

    Ranges that meet still meet afterwards, so each row is in exactly one of them.
    """
    if bound is None:
        return None
    if isinstance(sample, dt.datetime):
        time = _time(bound)
        return time.replace(tzinfo=(time.tzinfo or dt.UTC) if sample.tzinfo else None)
    if isinstance(sample, dt.date):
        return _day(bound)
    if isinstance(sample, int | float | Decimal):
        return type(sample)(str(bound))
    if isinstance(sample, str) and _DAY.match(str(bound)):
        return _time_as_text(sample, bound)
    return str(bound) if isinstance(sample, str) else bound


def _time_as_text(sample: str, bound: Any) -> str:
    """Text compares letter by letter, so the bound has to be spelt as the column spells its times."""
    if re.fullmatch(r"\d{8}", sample):  # SAP's DATS
        return f"{_day(bound):%Y%m%d}"
    if re.fullmatch(r"\d{14}", sample):
        return f"{_time(bound):%Y%m%d%H%M%S}"
    if _DAY.fullmatch(sample):
        return _day(bound).isoformat()
    if not _DAY.match(sample):
        raise ValueError(bound)
    time, zone = _time(bound), _time(sample).tzinfo
    return (time.astimezone(zone) if zone and time.tzinfo else time).replace(tzinfo=None).isoformat(sample[10])


def _time(value: Any) -> dt.datetime:
    return dt.datetime.fromisoformat(str(value))


def _day(value: Any) -> dt.date:
    """The first day that does not begin before that time."""
    time = _time(value)
    return time.date() + dt.timedelta(days=1 if time.time() > dt.time() else 0)
