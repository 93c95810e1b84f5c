"""The phases of a data package, and the check of its inputs. Errors and log lines leave with every secret masked."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from cartage_core.config.package.descriptor import Package
from cartage_core.datapackages.load.publication import prepare, written_package
from cartage_core.datapackages.results import (
    Extracted,
    ExtractedResource,
    Loaded,
    PhaseResult,
    Transformed,
    TransformedResource,
)
from cartage_core.datapackages.run import PackageOptions, PackageRun, PhaseContext
from cartage_core.errors import located
from cartage_core.progress import Phase
from cartage_core.validation.report import ValidationReport


def extract(
    package: Package,
    options: PackageOptions,
    context: PhaseContext,
    on_resource: Callable[[ExtractedResource], None] = lambda resource: None,
) -> Extracted:
    """Fetch the resources' files. Those without a `mode` are left as they are."""
    from cartage_core.datapackages.extract.resources import extract_resources

    run = PackageRun(package, options, context)
    if not package.enabled("extract"):
        return Extracted(skipped=True)
    with run.references.guard():
        return extract_resources(run, on_resource)


def validate(package: Package, options: PackageOptions, context: PhaseContext) -> PhaseResult:
    """Check the inputs as they are, and raise the mistakes that a transform would find in the descriptor.

    It writes nothing and needs no key.
    """
    from cartage_core.datapackages.transform.plan import plan_resources
    from cartage_core.datapackages.validate import validate_resource
    from cartage_core.transforms.anonymize.tokens import KEY_VARIABLE, new_key

    run = PackageRun(package, options, context)
    with run.references.guard():
        if package.enabled("transform"):
            expanded = package.expanded()
            plan_resources(expanded, expanded.resources, {KEY_VARIABLE: new_key()})
        reports = tuple(validate_resource(package, one, on_progress=run.begin) for one in package.select(options.only))
        return PhaseResult(stopped=_stops(run, reports), reports=reports)


def transform(
    package: Package,
    options: PackageOptions,
    context: PhaseContext,
    on_resource: Callable[[TransformedResource], None] = lambda resource: None,
) -> Transformed:
    """Rename, anonymize, validate and write the resources, and then their descriptor."""
    run = PackageRun(package.expanded(), options, context)
    if not package.enabled("transform"):
        return Transformed(skipped=True)
    with run.references.guard():
        before = _validate_before(run, package, options.only)
        if _stops(run, before):
            return Transformed(stopped=True, reports_before=before)
        from cartage_core.datapackages.transform.package import transform_package

        done = transform_package(run)
        for result in done.resources:
            for warning in result.warnings:
                run.warn(f"{result.name}: {warning}")
            if result.fully_masked:
                run.warn(f"{result.name}: {result.fully_masked} value(s) fitted no mask and were masked in full.")
            on_resource(result)
        return replace(done, reports_before=before)


def load(package: Package, options: PackageOptions, context: PhaseContext) -> Loaded:
    """Publish what `transform` wrote for a package, in one commit. `options.only` has no effect."""
    run = PackageRun(package, options, context)
    if not package.enabled("load"):
        return Loaded(skipped=True)
    with run.references.guard():
        written = written_package(run)
        before = _validate_before(run, written, None)
        if _stops(run, before):
            return Loaded(stopped=True, reports_before=before)
        return replace(_publish(written, run), reports_before=before)


def _publish(written: Package, run: PackageRun) -> Loaded:
    target = run.package.load
    run.begin(Phase("publishing"))
    publication = prepare(written, target)
    with located(run.package.at("dpetl_load")):
        if target and target.repo:
            from cartage_core.datapackages.load.github import publish_on_github

            return publish_on_github(publication, target, run)
        from cartage_core.datapackages.load.git import publish_in_clone

        return publish_in_clone(publication, written.path, target.path if target else None, run)


def _validate_before(run: PackageRun, package: Package, only: tuple[str, ...] | None) -> tuple[ValidationReport, ...]:
    if not run.options.validate_before:
        return ()
    from cartage_core.datapackages.validate import validate_resource

    return tuple(validate_resource(package, one, on_progress=run.begin) for one in package.select(only))


def _stops(run: PackageRun, reports: tuple[ValidationReport, ...]) -> bool:
    return not run.options.no_stop and not all(report.valid for report in reports)
