"""When rejects hold back what depends on a pipeline: one rule for the command, Dagster and generated graphs."""

from __future__ import annotations

from collections.abc import Callable

from cartage_core.config.project.pipeline import OnRejects
from cartage_core.ledger.account import Documents


def too_many_rejects(rule: OnRejects, rejected: int, count: Callable[[], Documents]) -> str | None:
    """Why the rejects are more than the rule tolerates, if they are.

    `error` goes by the rows that a run has `rejected`, and `fail_above` by the documents that are open in the load.
    """
    if isinstance(rule, str):
        is_too_many = rule == "error" and rejected > 0
        return f"{rejected:,} {'row is' if rejected == 1 else 'rows are'} rejected" if is_too_many else None
    documents = count()
    if documents.open * 100 <= documents.total * rule.fail_above:
        return None
    share = f"{documents.open:,} of {documents.total:,} documents {'is' if documents.open == 1 else 'are'} open"
    return f"{share}, which is more than {rule.fail_above:f}%"
