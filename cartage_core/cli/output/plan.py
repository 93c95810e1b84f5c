"""A plan on the terminal."""

from __future__ import annotations

import json
import textwrap
from itertools import zip_longest
from typing import Any

from cartage_core.cli.output.printing import say

_FILES_SHOWN = 20


def show_plan(plan: dict[str, Any], color: bool, count: int) -> None:
    source, destination = plan["source"], plan["destination"]
    name = "/".join(plan[key] for key in ("pipeline", "table", "partition") if key in plan)
    say(f"{name} ({plan['env']}, {plan['engine']} engine)", bold=True)
    say(f"  from {source.get('connection', source['type'])} to {destination['connection']} ({destination['type']})")
    files = sorted(plan["files"] or (), key=lambda file: not file["process"])
    for file in files[:_FILES_SHOWN]:
        say(f"  {'read' if file['process'] else 'skip'}  {file['file']}")
    if len(files) > _FILES_SHOWN:
        say(f"  ... and {len(files) - _FILES_SHOWN:,} more files")
    for note in plan["notes"]:
        say(f"  {note}")
    if count and not plan["records"]:
        say("\nThere is nothing to read.")
    documents = plan["payloads"] if len(plan["payloads"]) < len(plan["transformed"]) else []  # of several records
    samples = zip_longest(plan["records"], plan["transformed"], [] if documents else plan["payloads"])
    for index, (before, after, payload) in enumerate(samples):
        say(f"\nRecord {index + 1}", bold=True)
        _show("before", before, None, color)
        _show("after", after, None, color)
        _show("dropped", plan["skipped"].get(str(index)), None, color)
        _show(plan["payload_label"], payload, plan["payload_syntax"], color)
    for number, document in enumerate(documents, 1):
        say(f"\nDocument {number}", bold=True)
        _show(plan["payload_label"], document, plan["payload_syntax"], color)
    for error in plan["transform_errors"]:
        say(f"rejected: {error}", "yellow")
    for caution in plan["cautions"]:
        say(f"warning: {caution}", "yellow", err=True)


def _show(label: str, value: Any, syntax: str | None, color: bool) -> None:
    if value is None:
        return
    text = value if isinstance(value, str) else json.dumps(value, default=str, ensure_ascii=False)
    syntax = syntax if isinstance(value, str) else "json"
    lines = f"  {label:<8}" + textwrap.indent(text.rstrip("\n"), " " * 10).lstrip(" ")
    if color and syntax and lines.replace("\n", "").isprintable():
        from rich.console import Console
        from rich.syntax import Syntax

        Console().print(Syntax("", syntax, theme="ansi_dark").highlight(lines), end="", soft_wrap=True)
    else:
        say(lines)
