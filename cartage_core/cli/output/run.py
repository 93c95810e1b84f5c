"""The summary of a run."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Mapping

from cartage_core.cli.output.printing import say, say_table
from cartage_core.pipelines.run.options import RunOptions
from cartage_core.results import RunResult, account_line, commonest_warnings

_CAUSES_SHOWN = 10
_ALWAYS = ("read", "filtered", "sent", "ok", "rejected")
_COUNTS = ("read", "added", "filtered", "skipped", "sent", "ok", "rejected", "in_doubt", "not_sent", "warnings")


def counts(result: RunResult) -> str:
    labels = {"ok": "loaded", "warnings": "with warnings"}
    shown = [name for name in _COUNTS if name in _ALWAYS or getattr(result, name)]
    parts = {name: f"{labels.get(name, name.replace('_', ' '))} {getattr(result, name):,}" for name in shown}
    if result.waiting:
        parts["rejected"] += f" ({result.waiting:,} waiting)"
    return ", ".join(parts.values())


def _document_counts(documents: dict[str, int]) -> str:
    shown = {"loaded" if name == "ok" else name: n for name, n in documents.items() if name in _ALWAYS or n}
    return ", ".join(f"{name.replace('_', ' ')} {count:,}" for name, count in shown.items())


def show_result(result: RunResult, options: RunOptions, verbose: bool, *, only_warnings: bool) -> None:
    if result.held_back:
        title = f"{_name(result)} -> {result.destination} ({options.env})"
        say(f"{title}: held back by {'; '.join(result.held_back)}", "yellow", bold=True, err=only_warnings)
    elif not only_warnings:
        kind = {"post": "", "dry_run": ", dry run", "simulate": ", simulation"}[options.mode]
        color = "red" if result.fatal else "yellow" if result.needs_attention else "green"
        title = f"{_name(result)} -> {result.destination} ({options.env}{kind}): {result.seconds:.1f} s"
        say(title, color, bold=True)
        say(f"  {counts(result)}")
        if result.documents:
            say(f"  In documents: {_document_counts(result.documents)}.")
        if result.account and not _is_whole_load(result, result.account):
            say(f"  The whole load has {account_line(result.account)}.")
        for note in result.notes:
            say(f"  {note}")
        _show_warnings(result, verbose)
        _show_rejects(result, verbose)
        for line in _next_steps(result, options):
            say(line)
    for caution in result.cautions:
        say(f"warning: {caution}", "yellow", err=True)
    if result.unresolved:
        problem = f"{result.unresolved:,} in doubt: sent, with no answer, and not sent again until that is settled."
        hint = f"Look for them in the target\nwith 'cartage ledger list {_arguments(result)}'"
        say(f"{problem} {hint}, then run 'cartage ledger resolve'.", "red", err=only_warnings)


def _name(result: RunResult) -> str:
    name = f"{result.pipeline}/{result.table}" if result.table else result.pipeline
    return f"{name} [{result.partition}]" if result.partition else name


def _arguments(result: RunResult) -> str:
    chosen = {"--table": result.table, "--partition": result.partition}
    return shlex.join([result.pipeline, *(word for flag, name in chosen.items() if name for word in (flag, name))])


def show_overview(results: Mapping[str, RunResult], options: RunOptions) -> None:
    """After several pipelines, whose summaries have scrolled away: a line for each, by its run name."""
    rows = []
    for name, result in results.items():
        outcome = "failed" if result.fatal else "needs attention" if result.needs_attention else "ok"
        rows.append(
            [name, "held back", "; ".join(result.held_back)] if result.held_back else [name, outcome, counts(result)]
        )
    say_table(["pipeline", "result", ""], rows)
    if options.mode == "post":
        say(f"'cartage status -e {options.env}' shows what to do next.")


def _is_whole_load(result: RunResult, account: dict[str, int | None]) -> bool:
    """Whether the run's own counts are the account."""
    own = {
        "rows": result.read + result.added,
        "loaded": result.ok,
        "filtered": result.filtered,
        "open": result.rejected,
    }
    return (own | {"in_doubt": result.in_doubt, "not_sent": result.not_sent}).items() <= account.items()


def _show_warnings(result: RunResult, verbose: bool) -> None:
    causes = commonest_warnings([result.warning_causes])
    if causes:
        say("\nDocuments with a warning, by cause:")
    for one in causes[: None if verbose else _CAUSES_SHOWN]:
        say(f"  {one['documents']:>7,}  {one['cause']}")
        say(f"           {one['example']}")
    if not verbose and len(causes) > _CAUSES_SHOWN:
        say(f"  ... and {len(causes) - _CAUSES_SHOWN} more causes; pass -v before the command to see all.")


def _show_rejects(result: RunResult, verbose: bool) -> None:
    if result.causes:
        say("\nRejected, by cause:")
    for cause, count in result.causes.most_common(None if verbose else _CAUSES_SHOWN):
        say(f"  {count:>7,}  {cause}")
        for error in [error for error in result.errors if error.cause == cause][: None if verbose else 1]:
            say(f"           {error.source or error.id}: {error.message}")
    if not verbose and len(result.causes) > _CAUSES_SHOWN:
        say(f"  ... and {len(result.causes) - _CAUSES_SHOWN} more causes; pass -v before the command to see all.")
    if result.rejects_path:
        say(f"\nThe rejects are in {result.rejects_path}")


def _next_steps(result: RunResult, options: RunOptions) -> Iterator[str]:
    if result.fatal:
        return
    if options.mode != "post":
        yield f"Nothing was changed. A real run would send {result.not_sent:,}."
    elif result.rejected:
        yield f"Fix the source and run again, or use 'cartage rejects export {_arguments(result)}' and 'cartage retry'."
        yield "State was advanced." if result.state_advanced else "State was not advanced."
