"""A profile on the terminal."""

from __future__ import annotations

from typing import Any

from cartage_core.cli.output.printing import say, say_table
from cartage_core.pipelines.profile.words import cut, misfit_in_words, remarks, subject, type_in_words

_SHOWN = 3


def show_profile(profile: dict[str, Any]) -> None:
    columns = profile["columns"]
    say(f"{subject(profile)}: rows {profile['rows']:,}, columns {len(columns):,}", bold=True)
    for note in profile["notes"]:
        say(f"  {note}")
    say()
    say_table(["column", "empty", "distinct", "longest", "key", "likely type"], list(map(_row, columns)))
    for column in (one for one in columns if one["distinct"]):
        say(f"\n{_name(column)}", bold=True)
        if column["anonymized"]:
            say("  anonymized, so no value is shown")
        else:
            say(f"  values   {_counted(column['commonest'], 'value')}")
            say(f"  shapes   {_counted(column['shapes'], 'shape')}")
            say(f"  longest  {cut(column['longest_value'])!r}")
    if profile["misfits"]:
        say("\nWhat would not fit", bold=True)
    elif "pipeline" in profile and profile["rows"]:
        say("\nNo step rejects a row, and no value breaks a known limit of its target.", "green")
    for misfit in profile["misfits"]:
        place = f", first at {misfit['first']}" if misfit["first"] else ""
        example = f": {cut(misfit['example'])!r}" if misfit["example"] else ""
        say(f"{misfit['count']:>7,}  {misfit_in_words(misfit)}{place}{example}", "yellow")


def _row(column: dict[str, Any]) -> list[str]:
    counts = [f"{column[key]:,}" for key in ("empty", "distinct", "longest")]
    key = "maybe" if column["could_be_key"] else ""
    return [_name(column), *counts, key, "; ".join([type_in_words(column), *remarks(column)])]


def _name(column: dict[str, Any]) -> str:
    return cut(" ".join(column["name"].splitlines()))


def _counted(entries: list[dict[str, Any]], key: str) -> str:
    return ", ".join(f"{cut(entry[key])!r} ({entry['count']:,})" for entry in entries[:_SHOWN])
