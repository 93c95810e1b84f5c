"""A reconciliation on the terminal."""

from __future__ import annotations

from itertools import groupby
from typing import Any

from cartage_core.cli.output.printing import say, say_table
from cartage_core.state.reconciliation import Reconciliation

_SHOWN = 20
_ALWAYS = ("expected", "source", "loaded", "open", "found")
_COLUMNS = ("expected", "source", "loaded", "unrecorded", "open", "dismissed", "repeated", "changed", "found")


def show_reconciliation(title: str, found: Reconciliation) -> None:
    verdict = "differences" if not found.agrees else "no open difference" if found.accepted else "no difference"
    say(f"{title}: {verdict}", "green" if found.agrees else "yellow", bold=True)
    say(f"  {found.summary}")
    if found.documents["unchecked"]:
        say(f"  {found.why_unchecked}")
    if found.unseen:
        say(f"  {found.obstacles[-1]}", "yellow")
    if found.differences:
        say()
        header = ["difference", "key", "new key", "field", "sent", "found"]
        say_table(header, [_difference(line) for line in found.differences[:_SHOWN]])
    if len(found.differences) > _SHOWN or found.documents["gone"]:
        say(f"The whole list is in {found.differences_path}")
    for name, group in groupby(found.controls, lambda line: line["name"]):
        lines = list(group)
        shown = [
            one for one in _COLUMNS if any(one in line and (one in _ALWAYS or line[one].strip("0.")) for line in lines)
        ]
        say()
        rows = [[", ".join(line["by"].values()) or "all", *(line.get(one, "") for one in shown)] for line in lines]
        say_table([name, *shown], rows[:_SHOWN])
        if len(rows) > _SHOWN:
            say("... and more, which --json lists.")
    for problem in found.problems:
        say(problem, "red")


def _difference(line: dict[str, Any]) -> list[str]:
    kind = line["kind"].replace("_", " ") + (" (accepted)" if line["accepted"] else "")
    return [kind, *(line[name] or "-" for name in ("key", "new_key", "field", "sent", "found"))]
