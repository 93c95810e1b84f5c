"""Asset checks: rejects, records in doubt, and Table Schema validity."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import dagster as dg

from cartage_core.config.project.pipeline import Pipeline
from cartage_core.validation.report import ValidationReport
from cartage_dagster.metadata import table

NO_REJECTS = "no_rejects"
NONE_IN_DOUBT = "none_in_doubt"
SCHEMA_VALID = "schema_valid"


def pipeline_checks(key: dg.AssetKey, pipeline: Pipeline, posts: bool) -> list[dg.AssetCheckSpec]:
    """Only a destination that `posts` records one by one can leave any in doubt."""
    blocking = pipeline.on_rejects == "error"
    rejects = dg.AssetCheckSpec(NO_REJECTS, asset=key, description="Fails if a record is rejected.", blocking=blocking)
    doubt = dg.AssetCheckSpec(NONE_IN_DOUBT, asset=key, description="Fails while a record is in doubt.", blocking=True)
    return [rejects, doubt] if posts else [rejects]


def rejects_result(
    key: dg.AssetKey, pipeline: Pipeline, env: str, rejected: int, metadata: Mapping[str, Any]
) -> dg.AssetCheckResult:
    remedy = f"Fix them with 'cartage rejects export {pipeline.name} -e {env}' and 'cartage retry'."
    return dg.AssetCheckResult(
        asset_key=key,
        check_name=NO_REJECTS,
        passed=not rejected,
        severity=dg.AssetCheckSeverity[pipeline.on_rejects.upper()],
        description=f"{rejected} record(s) rejected. {remedy}" if rejected else None,
        metadata={"rejected": rejected, **metadata},
    )


def doubt_result(key: dg.AssetKey, pipeline: Pipeline, env: str, in_doubt: int) -> dg.AssetCheckResult:
    remedy = f"Look up what 'cartage ledger list {pipeline.name} -e {env}' shows, then 'cartage ledger resolve'."
    return dg.AssetCheckResult(
        asset_key=key,
        check_name=NONE_IN_DOUBT,
        passed=not in_doubt,
        description=f"{in_doubt} record(s) may or may not be committed. {remedy}" if in_doubt else None,
        metadata={"in_doubt": in_doubt},
    )


def schema_check(key: dg.AssetKey) -> dg.AssetCheckSpec:
    return dg.AssetCheckSpec(SCHEMA_VALID, asset=key, description="Fails if the data breaks its schema.", blocking=True)


def schema_result(key: dg.AssetKey, report: ValidationReport, tolerated: bool) -> dg.AssetCheckResult:
    groups = [{"count": group.count, "error": group.code, "example": group.example} for group in report.errors]
    metadata: dict[str, Any] = {"errors": report.error_count, "file": report.path}
    return dg.AssetCheckResult(
        asset_key=key,
        check_name=SCHEMA_VALID,
        passed=report.valid,
        severity=dg.AssetCheckSeverity.WARN if tolerated else dg.AssetCheckSeverity.ERROR,
        metadata=metadata | ({"errors_by_type": table(groups)} if groups else {}),
    )
