"""`cartage status`: for each destination of the project, its account, what it waits for, and the next command."""

from __future__ import annotations

import shlex
from dataclasses import dataclass, field, fields, replace
from typing import Any

from cartage_core.config.project.dependencies import Task
from cartage_core.config.project.partitions import Partitions
from cartage_core.errors import CartageError
from cartage_core.ledger.account import Account, Documents, count_documents
from cartage_core.pipelines.connections import destination_capabilities
from cartage_core.pipelines.environment import Environment
from cartage_core.pipelines.on_rejects import too_many_rejects
from cartage_core.pipelines.partitions import by_state, span
from cartage_core.pipelines.standing import open_account
from cartage_core.state.history import current_load, postings, read_history
from cartage_core.state.reconciliation import read_reconciliation

_PARTITIONS_LISTED = 3


@dataclass(frozen=True)
class Awaited:
    """Something that a load waits for, and the command that brings it nearer."""

    what: str
    command: str | None


@dataclass
class RouteStatus:
    """Where one destination stands. It has no `account` if an `error` kept its state from being read."""

    task: Task
    account: Account | None = None
    documents: Documents | None = None
    needs: list[Awaited] = field(default_factory=list)  # the most pressing first
    holds_back: bool = True  # whether what depends on it should not run yet
    last_run: str = ""
    last_posting: str = ""
    error: CartageError | None = None
    is_unfinished: bool = False  # its last run is under way, or was killed
    partitions: dict[str, int] | None = None  # how many are `complete`, `incomplete` and `not_run`

    @property
    def is_complete(self) -> bool:
        if self.partitions is not None:
            return self.partitions["complete"] == sum(self.partitions.values()) > 0
        return bool(self.account and self.account.complete)

    @property
    def next(self) -> str | None:
        return next((need.command for need in self.needs if need.command), None)

    def to_dict(self) -> dict[str, Any]:
        """The line that `status --json` prints."""
        return {
            "pipeline": self.task.pipeline.name,
            "destination": self.task.route.destination.key,
            **self.task.route.place,
            **({"partitions": self.partitions} if self.partitions else {}),
            "complete": self.is_complete,
            "account": self.account and self.account.to_dict(),
            "documents": self.documents and vars(self.documents),
            "waits_for": [need.what for need in self.needs],
            "next": self.next,
            "error": self.error and self.error.message,
        }


def project_status(environment: Environment) -> list[RouteStatus]:
    """In the order of the dependencies. It takes no lock, so it can be asked while runs are under way."""
    found: dict[str, RouteStatus] = {}
    for task in environment.project.graph.tasks():
        try:
            with environment.references.guard():
                upstream, partitions = [found[name] for name in task.after], task.pipeline.partitions
                if partitions:
                    status = _of_partitions(environment, task, partitions, upstream)
                else:
                    status = _status(environment, task, upstream)
        except CartageError as error:
            status = RouteStatus(task, needs=[Awaited("its state to be readable", None)], error=error)
        found[task.route.run_name] = status
    return list(found.values())


def _of_partitions(
    environment: Environment, task: Task, partitions: Partitions, upstream: list[RouteStatus]
) -> RouteStatus:
    """The sum of those that have been run. Of their needs it lists the first few, each under its partition."""
    ran, missing = by_state(environment, partitions, task.route)
    parts = [_status(environment, replace(task, route=route), upstream) for route in ran]
    status = RouteStatus(task, _sum_of([one.account for one in parts if one.account]))
    counted = [one.documents for one in parts if one.documents]
    status.documents = Documents(*(sum(getattr(one, kind.name) for one in counted) for kind in fields(Documents)))
    status.last_run = max((one.last_run for one in parts), default="")
    status.last_posting = max((one.last_posting for one in parts), default="")
    needy, not_run = [one for one in parts if one.needs], sum(map(len, missing))
    complete = sum(one.is_complete and not one.is_unfinished for one in parts)
    status.partitions = {"complete": complete, "incomplete": len(parts) - complete, "not_run": not_run}
    for part in needy[:_PARTITIONS_LISTED]:
        again = _command(environment, part.task, "run")
        status.needs += [Awaited(f"{span([part.task.route])}: {one.what}", one.command or again) for one in part.needs]
    if more := needy[_PARTITIONS_LISTED:]:
        status.needs.append(Awaited(f"{_some(len(more), 'more partition')} to be completed", None))
    blockers = [other for other in upstream if other.holds_back]
    if missing:
        status.needs += [Awaited(other.task.route.run_name, other.next) for other in blockers]
        run = _command(environment, task, "run", "--partition", span(missing[0]))
        status.needs.append(Awaited(f"{_some(not_run, 'partition')} to be run", run))
    elif not parts:
        status.needs.append(Awaited("its first partition to end", None))
    status.holds_back = bool(missing or not parts or any(one.holds_back for one in parts))
    return status


def _sum_of(accounts: list[Account]) -> Account:
    states = ("loaded", "filtered", "open", "in_doubt", "dismissed", "not_sent")
    is_unreachable = any(one.unread is None for one in accounts)
    return Account(
        **{state: sum(getattr(one, state) for one in accounts) for state in states},
        unread=None if is_unreachable else [name for one in accounts for name in one.unread or ()],
        is_cut_short=any(one.is_cut_short for one in accounts),
        not_recorded=[],
        unreconciled=[finding for one in accounts for finding in one.unreconciled],
        may_be_empty=True,
    )


def _status(environment: Environment, task: Task, upstream: list[RouteStatus]) -> RouteStatus:
    folder = environment.state_folder(task.route.run_name)
    history = read_history(folder)
    runs = [run for run in current_load(history) if run["kind"] in ("run", "retry")]
    writes = destination_capabilities(environment.project, task.route)
    with open_account(environment, task.pipeline, task.route) as (account, ledger, unloaded):
        documents, doubts = count_documents(ledger, unloaded), ledger.count("in_doubt")
        has_posted = ledger.count("loaded") > 0 and writes.delivery != "dlt_load"  # whose ledger only keeps rows apart
    status = RouteStatus(task, account, documents, last_run=runs[-1]["run_id"] if runs else "")
    status.last_posting = max((run["run_id"] for run in postings(history)), default="")
    run = _command(environment, task, "run")
    if runs and runs[-1]["status"] == "interrupted":
        status.is_unfinished = True
        status.needs.append(Awaited("a run that is under way, or was killed", None))
    if doubts:
        listing = _command(environment, task, "ledger list", "--status", "in_doubt")
        status.needs.append(Awaited(f"{_some(doubts, 'doubt')} to be settled", listing))
    if account.unread is None:
        status.needs.append(Awaited("its source to be reachable", _command(environment, task, "plan", of_route=False)))
    blockers = [other for other in upstream if other.holds_back]
    to_run = _why_to_run(account, runs, [other.last_posting for other in upstream] if documents.waiting else [])
    if account.in_doubt and not doubts:
        to_run = "a run that asks what became of the last load"
    if to_run and not blockers:
        status.needs.append(Awaited(to_run, run))
    if documents.open:
        export = _command(environment, task, "rejects export")
        status.needs.append(Awaited(f"{_some(documents.open, 'document')} to be fixed", export))
    if to_run or documents.waiting:
        awaited = blockers or [other for other in upstream if not to_run and not other.is_complete]
        status.needs += [Awaited(other.task.route.run_name, other.next) for other in awaited]
    reconcile, last = _command(environment, task, "reconcile"), read_reconciliation(folder, history)
    if account.unreconciled:
        status.needs.append(Awaited("a reconciliation with no difference", reconcile))
    elif account.complete and last and last.is_stale(history):
        status.needs.append(Awaited("a reconciliation after its last posting", reconcile))
    elif account.complete and has_posted and not last:
        status.needs.append(Awaited("a reconciliation", reconcile))
    if not status.needs and not account.complete:
        status.needs.append(Awaited("a run", run) if account.rows else Awaited("rows in its source", None))
    too_many = too_many_rejects(environment.project.on_rejects(task.pipeline), account.open, lambda: documents)
    status.holds_back = bool(to_run or doubts or too_many or blockers)
    return status


def _why_to_run(account: Account, runs: list[dict[str, Any]], parents_posted: list[str]) -> str | None:
    """`parents_posted` are the last postings of the pipelines that some of its documents wait for."""
    if not runs and not account.rows:
        return "its first run"
    if account.unread:
        return f"{_some(len(account.unread), 'new or changed file')} to be read"
    if account.not_sent:
        return f"{_some(account.not_sent, 'row')} to be sent"
    if account.is_cut_short or (runs and runs[-1]["status"] == "failed" and not account.complete):
        return "a run that gets to the end"
    if runs and any(posted > runs[-1]["run_id"] for posted in parents_posted):
        return "a run, now that parents have been loaded"
    return None


def _command(environment: Environment, task: Task, verb: str, *flags: str, of_route: bool = True) -> str:
    only = task.pipeline.arguments(task.route, destination=of_route)
    return shlex.join(["cartage", *verb.split(), task.pipeline.name, *only, *flags, "-e", environment.name])


def _some(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
