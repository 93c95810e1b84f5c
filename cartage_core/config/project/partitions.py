"""A pipeline's `partitions`. Keys and time windows are those of Dagster, which the core cannot ask."""

from __future__ import annotations

import datetime as dt
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import Field, PlainValidator, model_validator

from cartage_core.config.yaml.blocks import spelling
from cartage_core.config.yaml.model import Model, Names, TimeZone, mistake
from cartage_core.errors import CartageError, suggest

Period = Literal["hourly", "daily", "weekly", "monthly"]
PERIODS: tuple[Period, ...] = ("hourly", "daily", "weekly", "monthly")
IN_A_RUN_NAME = "@"
"""Stands between a route's run name and a partition."""

_RANGE = ".."
_FIRST_YEAR = 1970


def whole_name(run_name: str) -> str:
    """The run name less its partition."""
    return run_name.partition(IN_A_RUN_NAME)[0]


@dataclass(frozen=True)
class Partition:
    """One slice of a pipeline's data. One of time holds what lies from `start` up to, but not at, `end`."""

    key: str
    start: dt.datetime | None = None
    end: dt.datetime | None = None

    @property
    def name(self) -> str:
        """The key as it can stand in a file's name."""
        return self.key.replace(":", "")

    @property
    def values(self) -> dict[str, str]:
        times = {"start": self.start, "end": self.end}
        return {"partition:key": self.key} | {f"partition:{name}": at.isoformat() for name, at in times.items() if at}


def _wall_time(value: Any) -> dt.datetime:
    found = re.fullmatch(r"(\d{4}-\d\d-\d\d)(?:[T -](\d\d):00(?::00)?)?", str(spelling(value)))
    try:
        time = dt.datetime.fromisoformat(f"{found[1]}T{found[2] or '00'}" if found else "")
    except ValueError:
        hint = "Write 2026-01-01, or for an hour 2026-01-01-06:00. The zone goes in 'timezone'."
        raise mistake(f"'{spelling(value)}' is not a date or a full hour", hint) from None
    if not _FIRST_YEAR <= time.year < 3000:
        raise mistake(f"partitions cannot lie in the year {time.year}", f"Give a year from {_FIRST_YEAR} to 2999.")
    return time


WallTime = Annotated[dt.datetime, PlainValidator(_wall_time, json_schema_input_type=str)]


class Windows(Model):
    """The settings of partitions of time."""

    start: WallTime = Field(description="Where the first partition starts. Weeks start on this date's weekday.")
    end: WallTime | None = Field(None, description="No partition ends after this.")
    timezone: TimeZone = Field("UTC", description="The zone in which hours and days are counted.")
    end_offset: int = Field(0, ge=0, le=1000, description="How many partitions exist that have not ended yet.")

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.end is not None and self.end <= self.start:
            raise mistake("'end' is not after 'start'", "It is where the last partition ends.", "end")
        return self


def _shifts_by_hours(zone: ZoneInfo, year: int) -> bool:
    return len({dt.datetime(year, month, 1, tzinfo=zone).astimezone(dt.UTC).minute for month in (1, 7)}) == 1


class Partitions(Model):
    """How a pipeline's data is cut into slices, each of which is run, and replaced, on its own."""

    hourly: Windows | None = Field(None, description="A partition for each hour.")
    daily: Windows | None = Field(None, description="A partition for each day.")
    weekly: Windows | None = Field(None, description="A partition for each week.")
    monthly: Windows | None = Field(None, description="A partition for each month.")
    static: Names | None = Field(None, min_length=1, description="A partition for each of these keys.")

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(getattr(self, kind) is not None for kind in (*PERIODS, "static")) != 1:
            hint = "For example: {daily: {start: 2026-01-01}}, or {static: [DE, FR]}."
            raise mistake("'partitions' has one of hourly, daily, weekly, monthly and static", hint)
        if self.period not in (None, "hourly") and self.windows.start.hour:
            raise mistake(f"{self.period} partitions start at midnight", "Give a date alone.", self.period, "start")
        if self.hourly and not _shifts_by_hours(ZoneInfo(self.hourly.timezone), self.hourly.start.year):
            raise mistake("this zone's clocks change by part of an hour", "Count hours in UTC.", "hourly", "timezone")
        if self.monthly and self.monthly.start.day != 1:
            raise mistake("monthly partitions start on the first", "Give the first of a month.", "monthly", "start")
        return self

    @model_validator(mode="after")
    def _usable_keys(self) -> Self:
        seen = set()
        for at, key in enumerate(self.static or ()):
            if not re.fullmatch(r"\w(?:[\w .-]{0,58}\w)?", key) or _RANGE in key:  # it goes into paths and queries
                hint = "Use up to 60 letters, digits and _, with single dots, spaces or - between them."
                raise mistake(f"'{key}' cannot be a partition's key", hint, "static", at)
            if key.casefold() in seen:
                raise mistake(f"the key '{key}' is there twice", "Keys differ by more than case.", "static", at)
            seen.add(key.casefold())
        return self

    @property
    def period(self) -> Period | None:
        """None for static partitions."""
        return next((period for period in PERIODS if getattr(self, period)), None)

    @property
    def windows(self) -> Windows:
        """Of partitions that have a `period`."""
        windows: Windows = getattr(self, str(self.period))
        return windows

    def existing(self, now: dt.datetime | None = None) -> list[Partition]:
        """In their order. One of time exists once it has ended, unless `end_offset` lets it in earlier."""
        if self.static:
            return [Partition(key) for key in self.static]
        windows, found, unended = self.windows, [], 0
        clock = (now or dt.datetime.now(dt.UTC)).timestamp()
        last = windows.end.replace(tzinfo=ZoneInfo(windows.timezone)).timestamp() if windows.end else float("inf")
        for start, end in itertools.pairwise(self._bounds()):
            unended += end.timestamp() > clock
            if unended > windows.end_offset or end.timestamp() > last:
                break
            found.append(Partition(self._key(start), start, end))
        return found

    def due(self, time: dt.datetime) -> list[Partition]:
        """What a scheduled run at that time loads: the latest partition, or each static one."""
        return self.existing() if self.static else self.existing(time)[-1:]

    @property
    def first(self) -> Partition:
        """It need not exist yet."""
        if self.static:
            return Partition(self.static[0])
        start, end = itertools.islice(self._bounds(), 2)
        return Partition(self._key(start), start, end)

    def example(self) -> Partition:
        """For a check that needs some partition: the latest, or the first."""
        return self.existing()[-1] if self.period and self.existing() else self.first

    def named(self, wanted: str) -> list[Partition]:
        """By a key, or by `FIRST..LAST`, of which both count."""
        existing = self.existing()
        places = {partition.key: at for at, partition in enumerate(existing)}
        first, is_range, last = wanted.partition(_RANGE)
        last = last if is_range else first
        for key in (first, last):
            if key not in places:
                hint = suggest(key, places) if self.static else self._extent(existing)
                raise CartageError(f"there is no partition '{key}'", hint, location=self.at(), code="unknown_name")
        if places[first] > places[last]:
            raise CartageError(f"the partition '{first}' comes after '{last}'", f"Write {last}{_RANGE}{first}.")
        return existing[places[first] : places[last] + 1]

    def _extent(self, existing: list[Partition]) -> str:
        rule = "A partition exists once it has ended, or earlier with 'end_offset'."
        return f"They go from {existing[0].key} to {existing[-1].key}. {rule}" if existing else rule

    def _bounds(self) -> Iterator[dt.datetime]:
        """A midnight that the clocks skip is the moment at which they do. Of one that comes twice, it is the first."""
        first, zone, period = self.windows.start, ZoneInfo(self.windows.timezone), self.period
        for number in itertools.count():
            if period == "hourly":
                yield (first.replace(tzinfo=zone).astimezone(dt.UTC) + dt.timedelta(hours=number)).astimezone(zone)
                continue
            if period == "monthly":
                years, month = divmod(first.month - 1 + number, 12)
                day = first.replace(year=first.year + years, month=month + 1)
            else:
                day = first + dt.timedelta(days=number * (7 if period == "weekly" else 1))
            yield day.replace(tzinfo=zone).astimezone(dt.UTC).astimezone(zone)

    def _key(self, start: dt.datetime) -> str:
        """The hour that comes a second time has its offset."""
        return start.strftime(f"%Y-%m-%d-%H:%M{'%z' if start.fold else ''}") if self.hourly else str(start.date())
