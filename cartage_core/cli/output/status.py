"""The project's status on the terminal."""

from __future__ import annotations

import shlex

from cartage_core.cli.output.printing import say, say_table
from cartage_core.pipelines.commands.status import RouteStatus
from cartage_core.results import account_line


def show_status(project: str, env: str, statuses: list[RouteStatus]) -> None:
    complete = sum(one.is_complete for one in statuses)
    color = "green" if complete == len(statuses) else "yellow"
    say(f"{project} ({env}): {complete} of {len(statuses)} complete", color, bold=True)
    rows = [
        [one.task.route.run_name, _account(one), "; ".join(need.what for need in one.needs) or "-", one.next or "-"]
        for one in statuses
    ]
    say_table(["pipeline", "account", "waits for", "next"], rows)
    if not any(one.needs for one in statuses):
        say(f"Next: cartage report --all -e {shlex.quote(env)}")


def _account(status: RouteStatus) -> str:
    if (partitions := status.partitions) is None:
        return _rows(status)
    return f"{partitions['complete']:,} of {sum(partitions.values()):,} partitions; {_rows(status)}"


def _rows(status: RouteStatus) -> str:
    if status.account is None or status.documents is None:
        return "unknown"
    if not status.account.rows:
        return "no rows" if status.last_run else "not run yet"
    waiting = f" (documents waiting: {status.documents.waiting:,})" if status.documents.waiting else ""
    return account_line(status.account.to_dict()) + waiting
