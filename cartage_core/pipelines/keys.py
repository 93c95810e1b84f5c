"""A ledger as others read it: its entries, and its old-key to new-key table."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from cartage_core.errors import CartageError
from cartage_core.ledger.ledger import Ledger, open_ledger
from cartage_core.pipelines.environment import Environment


def created_keys(environment: Environment, pipeline: str) -> dict[tuple[str, ...], dict[str, str]]:
    """Only confirmed documents count."""
    _, routes = environment.project.graph.looked_up(pipeline)
    names, tables = [route.run_name for route in routes], []
    for name in names:
        with open_ledger(environment.state_folder(name)) as ledger:
            entries = ledger.entries("state = 'loaded' AND row IS NULL")
            if table := {tuple(entry["key"]): entry.get("created", {}) for entry in entries}:
                tables.append(table)
    if len(tables) > 1:
        raise CartageError(f"several destinations of '{pipeline}' have keys", f"Name one of: {', '.join(names)}.")
    return tables[0] if tables else {}


def ledger_lines(ledger: Ledger, states: Iterable[str]) -> Iterator[dict[str, Any]]:
    """One for each document or row. A created key in doubt is provisional: the one to look for in the target."""
    for state in states:
        for entry in ledger.entries("state = ?", str(state)):
            if "of" not in entry:
                details = {name: entry.get(name) for name in ("key", "source", "created", "run")}
                yield {"id": entry["id"], "status": entry["state"], **details}


def key_table(ledger: Ledger) -> Iterator[dict[str, str]]:
    """The key fields and the created keys of each confirmed document."""
    fields = ledger.facts.get("key", ())
    for entry in ledger.entries("state IN ('loaded', 'closed')"):
        if "of" not in entry:
            where = {"_source": entry.get("source", ""), "_run": entry.get("run", "")}
            yield dict(zip(fields, entry.get("key", ()), strict=False)) | entry.get("created", {}) | where
