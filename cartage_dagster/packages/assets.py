"""The step that extracts, transforms and publishes a data package. It is one step, so that its files share a disk."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import dagster as dg

from cartage_core.config.package.descriptor import Package, load_package
from cartage_core.config.secrets.variables import read_variables
from cartage_core.datapackages import workflow
from cartage_core.datapackages.results import ExtractedResource
from cartage_core.datapackages.run import PackageOptions, PhaseContext
from cartage_core.errors import CartageError
from cartage_core.validation.report import ValidationReport
from cartage_dagster.automation import retry_policy
from cartage_dagster.deployment import on_branch_deployment
from cartage_dagster.metadata import extracted_metadata, published_metadata, table, transformed_metadata
from cartage_dagster.packages.file_transfer import upload_resources
from cartage_dagster.packages.specs import PackageKeys, Stage
from cartage_dagster.project_view import ProjectView
from cartage_dagster.resources import resource_keys
from cartage_dagster.steps import PackageConfig, StepRuntime, as_failure, of_every_step, progress_log

SCHEMA_VALID = "schema_valid"


def package_asset(view: ProjectView, package: Package, keys: PackageKeys) -> dg.AssetsDefinition:
    connections = view.project.connections_used() if keys.read else []
    name = view.claim("op or job", view.name(f"{package.label}_package"), package.at("name"))

    @dg.multi_asset(
        name=name,
        specs=keys.specs,
        check_specs=[_schema_check(key) for key in keys.resources.values()],
        can_subset=True,
        required_resource_keys=resource_keys(view, connections),
        retry_policy=retry_policy(view.settings(package)),
        pool=f"cartage_{name}",
    )
    def phases(context: dg.AssetExecutionContext, config: PackageConfig) -> Iterator[Any]:
        config = config.model_copy(update=of_every_step(view, context))
        with as_failure(context, config), progress_log(context) as progress:
            runtime = StepRuntime(view, context, connections, config)
            runtime.services = replace(runtime.services, on_progress=progress.begin)
            yield from _PackageStep(package, keys, runtime, config).run()

    return phases


class _PackageStep:
    """One run of a package's step: the selected phases in their order, and their checks."""

    def __init__(self, package: Package, keys: PackageKeys, runtime: StepRuntime, config: PackageConfig) -> None:
        self._package, self._keys, self._flags = package, keys, PackageOptions(**config.model_dump())
        self._runtime, self._context = runtime, runtime.context
        root = runtime.project.root
        self._phase_context = PhaseContext(root, read_variables(root), runtime.services, runtime.log)
        self._reports: dict[tuple[Stage, str], ValidationReport] = {}

    def run(self) -> Iterator[Any]:
        for warning in self._package.warnings:
            self._context.log.warning(warning)
        if names := self._selected("raw"):
            yield from self._extract(replace(self._flags, only=names, validate_before=False))
        if names := self._selected("transformed"):
            yield from self._transform(replace(self._flags, only=names))
        yield from self._checks_alone()
        if self._keys.published in self._context.selected_asset_keys:
            yield from self._publish()

    def _selected(self, wanted: Stage) -> tuple[str, ...]:
        selected = self._context.selected_asset_keys
        return tuple(name for (stage, name), key in self._keys.resources.items() if stage == wanted and key in selected)

    def _extract(self, options: PackageOptions) -> Iterator[Any]:
        fetched: list[tuple[ExtractedResource, float]] = []
        clock, failure = _Stopwatch(), None
        try:
            done = workflow.extract(
                self._package, options, self._phase_context, lambda one: fetched.append((one, clock()))
            )
        except CartageError as error:
            failure = error
        # Files that were saved before a failure are on disk, so they count as materialized.
        for one, seconds in fetched:
            if one.saved:
                key = self._keys.resources["raw", one.name]
                yield dg.MaterializeResult(asset_key=key, metadata=extracted_metadata(one, seconds))
        yield from self._checked("raw", (one.report for one, _ in fetched if one.report))
        if failure:
            raise failure
        if done.stopped:
            raise self._invalid("the earlier files were kept")

    def _transform(self, options: PackageOptions) -> Iterator[Any]:
        clock, seconds = _Stopwatch(), dict[str, float]()
        done = workflow.transform(
            self._package, options, self._phase_context, lambda one: seconds.update({one.name: clock()})
        )
        read = self._keys.read.intersection(options.only or ())
        if read and not done.stopped and self._runtime.transfers_files:
            upload_resources(self._runtime, self._package, read)
        for one in done.resources:
            key = self._keys.resources.get(("transformed", one.name))
            if not done.stopped and key in self._context.selected_asset_keys:
                inferred = self._package.resource(one.name).table_schema is None
                metadata = transformed_metadata(one, seconds.get(one.name, 0.0), inferred)
                yield dg.MaterializeResult(asset_key=key, metadata=metadata)
        invalid_inputs = [report for report in done.reports_before if not report.valid]
        yield from self._checked("transformed", [*done.reports, *invalid_inputs])
        if done.stopped:
            raise self._invalid("nothing was written")

    def _checks_alone(self) -> Iterator[dg.AssetCheckResult]:
        """Checks that were selected without their asset look at the files as they are."""
        from cartage_core.datapackages.validate import validate_resource

        for (stage, name), key in self._keys.resources.items():
            is_alone = self._wants_check(key) and key not in self._context.selected_asset_keys
            if is_alone and (stage, name) not in self._reports:
                package = self._package if stage == "raw" else self._written()
                report = validate_resource(package, package.resource(name), on_progress=self._runtime.services.begin)
                yield from self._checked(stage, [report])

    def _publish(self) -> Iterator[Any]:
        assert self._keys.published
        if not all(report.valid for report in self._reports.values()):
            raise self._invalid("nothing was published")
        written, clock = self._written(), _Stopwatch()
        unchecked = any(("transformed", resource.name) not in self._reports for resource in written.resources)
        options = replace(self._flags, no_stop=False, validate_before=unchecked and not self._flags.no_validate)
        if on_branch_deployment():
            self._context.log.warning("A branch deployment publishes nothing, so this is a dry run.")
            options = replace(options, dry_run=True)
        loaded = workflow.load(self._package, options, self._phase_context)
        if loaded.stopped:
            self._reports |= {("transformed", report.name): report for report in loaded.reports_before}
            raise self._invalid("nothing was published")
        metadata = published_metadata(loaded, clock())
        if options.dry_run:
            yield dg.AssetObservation(self._keys.published, "A dry run: nothing was published.", metadata=metadata)
        else:
            yield dg.MaterializeResult(asset_key=self._keys.published, metadata=metadata)

    def _written(self) -> Package:
        path = self._package.written_path
        if not path.is_file():
            problem = f"{path.name} of package '{self._package.label}' is not on this machine"
            raise CartageError(problem, "Materialize the package's transformed assets in the same run.")
        return load_package(path, self._phase_context.workdir)

    def _checked(self, stage: Stage, reports: Iterable[ValidationReport]) -> Iterator[dg.AssetCheckResult]:
        for name, report in {report.name: report for report in reports}.items():
            self._reports[stage, name] = report
            if (key := self._keys.resources.get((stage, name))) and self._wants_check(key):
                yield schema_result(key, report, tolerated=self._flags.no_stop)

    def _wants_check(self, key: dg.AssetKey) -> bool:
        return dg.AssetCheckKey(key, SCHEMA_VALID) in self._context.selected_asset_check_keys

    def _invalid(self, consequence: str) -> CartageError:
        report = next(report for report in self._reports.values() if not report.valid)
        problem = f"resource '{report.name}' has {report.error_count} error(s), so {consequence}"
        return CartageError(problem, f"For example: {report.errors[0].example}")


class _Stopwatch:
    """A clock. Each call gives the seconds since the one before."""

    def __init__(self) -> None:
        self._last = time.monotonic()

    def __call__(self) -> float:
        started, self._last = self._last, time.monotonic()
        return round(self._last - started, 3)


def _schema_check(key: dg.AssetKey) -> dg.AssetCheckSpec:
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
