"""`dpetl validate` in Dagster: a check on each file that lies in a package. Fetched files are checked by their step."""

from collections.abc import Iterator

import dagster as dg

from cartage_core.config.package.descriptor import Package
from cartage_core.config.secrets.variables import read_variables
from cartage_core.contracts.context import Services
from cartage_core.datapackages import workflow
from cartage_core.datapackages.run import PackageOptions, PhaseContext
from cartage_dagster.packages.assets import SCHEMA_VALID, schema_result
from cartage_dagster.packages.specs import is_extracted, resource_key
from cartage_dagster.project_view import ProjectView
from cartage_dagster.steps import as_failure, progress_log
from cartage_dagster.translator import Specs


def input_checks(view: ProjectView, package: Package, specs: Specs) -> list[dg.AssetChecksDefinition]:
    static = [resource for resource in package.resources if not is_extracted(package, resource)]
    keys = {resource.name: specs[resource_key(view, package, resource, "raw")].key for resource in static}
    if not keys:
        return []
    description = "Fails if the input breaks its schema."

    @dg.multi_asset_check(
        name=view.claim("op or job", view.name(f"{package.label}_validate"), package.at("name")),
        specs=[dg.AssetCheckSpec(SCHEMA_VALID, asset=key, description=description) for key in keys.values()],
        can_subset=True,
    )
    def validate(context: dg.AssetCheckExecutionContext) -> Iterator[dg.AssetCheckResult]:
        selected = {check.asset_key for check in context.selected_asset_check_keys}
        options = PackageOptions(only=tuple(name for name, key in keys.items() if key in selected))
        root = view.project.root
        with as_failure(context, dg.Config()), progress_log(context) as progress:
            phase = PhaseContext(root, read_variables(root), Services(on_progress=progress.begin), context.log.log)
            done = workflow.validate(package, options, phase)
        for report in done.reports:
            yield schema_result(keys[report.name], report, tolerated=False)

    return [validate]
