"""A pipeline's `partitions` as Dagster's own."""

from __future__ import annotations

import dagster as dg

from cartage_core.config.project.partitions import Partitions
from cartage_core.config.project.pipeline import Pipeline, Route
from cartage_core.errors import CartageError


def partitions_definition(partitions: Partitions) -> dg.PartitionsDefinition:
    if partitions.static:
        return dg.StaticPartitionsDefinition(list(partitions.static))
    windows, fmt = partitions.windows, "%Y-%m-%d-%H:%M" if partitions.hourly else "%Y-%m-%d"
    start, end = windows.start.strftime(fmt), windows.end
    if partitions.hourly:
        return dg.HourlyPartitionsDefinition(start, end, timezone=windows.timezone, end_offset=windows.end_offset)
    if partitions.daily:
        return dg.DailyPartitionsDefinition(start, end, timezone=windows.timezone, end_offset=windows.end_offset)
    if partitions.monthly:
        return dg.MonthlyPartitionsDefinition(start, end, timezone=windows.timezone, end_offset=windows.end_offset)
    weekday = windows.start.isoweekday() % 7
    return dg.WeeklyPartitionsDefinition(
        start, end, day_offset=weekday, timezone=windows.timezone, end_offset=windows.end_offset
    )


def in_the_runs_partition(context: dg.AssetExecutionContext, pipeline: Pipeline, route: Route) -> Route:
    if pipeline.partitions is None:
        return route
    if not context.has_partition_key:
        problem = f"{pipeline.label} has partitions, and a run loads exactly one"
        raise CartageError(problem, "Choose a partition, or launch a backfill.", location=pipeline.partitions.at())
    return route.in_partition(pipeline.partitions.named(context.partition_key)[0])
