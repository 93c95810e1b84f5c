"""The checks on a pipeline's destination. They speak for the whole load, as the state store has it."""

from __future__ import annotations

import shlex
import warnings
from collections.abc import Collection, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import dagster as dg

from cartage_core.config.project.pipeline import OnRejects, Pipeline, Route
from cartage_core.contracts.destinations import DestinationCapabilities
from cartage_core.results import RunResult, account_line
from cartage_dagster.metadata import ROWS_SHOWN, rejects_metadata, table
from cartage_dagster.steps import StepRuntime

if TYPE_CHECKING:
    from cartage_core.pipelines.queries import Standing

NO_REJECTS = "no_rejects"
NONE_IN_DOUBT = "none_in_doubt"
LOAD_COMPLETE = "load_complete"


def check_specs(
    asset: dg.AssetSpec, on_rejects: OnRejects, can: DestinationCapabilities
) -> Iterator[dg.AssetCheckSpec]:
    """Only a destination that posts records one by one can leave any in doubt."""
    yield check_spec(NO_REJECTS, asset, "Fails while a reject is open.", blocking=on_rejects != "warn")
    if can.delivery == "posting" or can.optional_ledger:
        yield check_spec(NONE_IN_DOUBT, asset, "Fails while a record is in doubt.", blocking=True)
    yield check_spec(LOAD_COMPLETE, asset, "Warns until the load is complete.")


def check_spec(name: str, asset: dg.AssetSpec, description: str, *, blocking: bool = False) -> dg.AssetCheckSpec:
    """It has the asset's partitions, or one day that passes would hide another that fails."""
    spec = partial(dg.AssetCheckSpec, name, asset=asset.key, description=description, blocking=blocking)
    if asset.partitions_def is None:
        return spec()
    with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):
        return spec(partitions_def=asset.partitions_def)


class RouteChecks:
    """The results of one destination's selected checks.

    Users' text goes into tables and text metadata, which Dagster does not read as Markdown.
    """

    def __init__(
        self, key: dg.AssetKey, selected: Collection[str], pipeline: Pipeline, route: Route, runtime: StepRuntime
    ) -> None:
        self._key, self._selected, self._runtime = key, selected, runtime
        self._on_rejects = runtime.project.on_rejects(pipeline)
        self._arguments = shlex.join([pipeline.name, *pipeline.arguments(route, destination=False), "-e", runtime.env])
        self._partition = route.place.get("partition")

    def results(self, standing: Standing | None, run: RunResult | None) -> list[dg.AssetCheckResult]:
        """`run` is the real run of this step, if it had one. `standing` is None where the store could not be read."""
        results = [self._no_rejects(standing, run), self.none_in_doubt(standing, run), self._load_complete(standing)]
        return [result for result in results if result.check_name in self._selected]

    def still_failing(self, standing: Standing | None, run: RunResult | None) -> Iterator[dg.AssetCheckEvaluation]:
        """For a step that materializes nothing: Dagster would take a check without a result for skipped.

        As evaluations that do not block, these leave it to the step whether it fails.
        """
        if not (standing.account.rows if standing else run):
            return
        for result in self.results(standing, run):
            if not result.passed:
                told: dict[str, Any] = {"severity": result.severity, "description": result.description}
                told["partition"] = self._partition
                yield dg.AssetCheckEvaluation(self._key, str(result.check_name), False, result.metadata, **told)

    def none_in_doubt(self, standing: Standing | None, run: RunResult | None) -> dg.AssetCheckResult:
        count = standing.unresolved if standing else run.unresolved if run else 0
        if not count:
            return self._result(NONE_IN_DOUBT, None, {"in_doubt": 0})
        rows = [
            {
                "file:line": entry["source"],
                "key": ", ".join(entry["key"] or ()),
                "provisional key": ", ".join((entry["created"] or {}).values()),
                "id": entry["id"],
            }
            for entry in (standing.doubts if standing else ())
        ]
        remedy = (
            f"Look for each in the target system, then run 'cartage ledger resolve {self._arguments}' with its id and "
            f"--loaded or --not-loaded. 'cartage ledger list {self._arguments}' lists all."
        )
        metadata = {"in_doubt": count, "remedy": remedy} | ({"records": table(rows)} if rows else {})
        return self._result(NONE_IN_DOUBT, f"{count:,} record(s) may or may not be committed.", metadata)

    def _no_rejects(self, standing: Standing | None, run: RunResult | None) -> dg.AssetCheckResult:
        """It fails while any reject is open, and is an error where they are more than `on_rejects` tolerates."""
        still_open = standing.account.open if standing else 0
        rejected = run.rejected if run else still_open
        metadata: dict[str, Any] = {"rejected": rejected} | ({"open": still_open} if standing else {})
        if not rejected and not still_open:
            return self._result(NO_REJECTS, None, metadata, is_error=self._on_rejects != "warn")
        judged = run if run and not run.fatal else standing
        too_many = judged.too_many_rejects if judged else None
        rows = [
            {
                "file:line": f"{reject.source or ''} (gone from the source)" if reject.gone else reject.source,
                "key": ", ".join(reject.key or ()),
                "cause": reject.cause,
                "message": self._runtime.worded(reject.message),
            }
            for reject in (standing.rejects if standing else ())
        ]
        shown = f"The table has the first {len(rows)}. " if len(rows) < still_open else ""
        metadata["remedy"] = (
            f"{shown}'cartage rejects export {self._arguments}' writes all open rejects to a sheet. Fix the source and "
            "materialize again, or fix the sheet and give it to 'cartage retry'."
        )
        metadata |= ({"rejects": table(rows)} if rows else {}) | (rejects_metadata(run) if run else {})
        problem = f"{rejected:,} record(s) rejected."
        if standing and still_open != rejected:
            problem = f"{rejected:,} record(s) rejected by this run; {still_open:,} open in the load."
        if too_many and self._on_rejects != "error":
            problem += f" {too_many}."
        return self._result(NO_REJECTS, problem, metadata, is_error=bool(too_many))

    def _load_complete(self, standing: Standing | None) -> dg.AssetCheckResult:
        if standing is None:
            return self._result(LOAD_COMPLETE, "The account could not be read; the log says why.", {}, is_error=False)
        account = standing.account
        metadata: dict[str, Any] = account.to_dict()
        if account.obstacles:
            metadata["obstacles"] = " ".join(account.obstacles)
        if account.unread:
            metadata["unread"] = table({"file": name} for name in account.unread[:ROWS_SHOWN])
        if account.not_recorded:
            metadata["not_recorded"] = " ".join(account.not_recorded)
        return dg.AssetCheckResult(
            asset_key=self._key,
            check_name=LOAD_COMPLETE,
            passed=account.complete,
            severity=dg.AssetCheckSeverity.WARN,
            description=f"{account_line(account.to_dict())}.",
            metadata=metadata,
        )

    def _result(
        self, name: str, problem: str | None, metadata: dict[str, Any], *, is_error: bool = True
    ) -> dg.AssetCheckResult:
        return dg.AssetCheckResult(
            asset_key=self._key,
            check_name=name,
            passed=problem is None,
            severity=dg.AssetCheckSeverity.ERROR if is_error else dg.AssetCheckSeverity.WARN,
            description=problem,
            metadata=metadata,
        )
