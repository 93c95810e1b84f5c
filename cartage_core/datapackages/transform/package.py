"""Transform a package: all of it takes effect, or none of it."""

from __future__ import annotations

import datetime as dt
import json
import os
from collections.abc import Callable, Collection, Mapping

from cartage_core.config.package.descriptor import Package, Resource, as_written
from cartage_core.config.package.publishable import remove_credentials
from cartage_core.datapackages.contents import Contents
from cartage_core.datapackages.foreign_keys import check_references, referenced_resources
from cartage_core.datapackages.transform import entries
from cartage_core.datapackages.transform.entries import Built
from cartage_core.datapackages.transform.plan import Job, plan_jobs
from cartage_core.datapackages.transform.results import TransformedPackage, TransformedResource
from cartage_core.datapackages.transform.staging import Staging, staging_for
from cartage_core.datapackages.transform.unchanged import adopt_input, earlier_outputs
from cartage_core.errors import FatalRunError
from cartage_core.validation.report import ValidationReport
from cartage_core.validation.stats import why_outdated


def transform_package(
    package: Package,
    *,
    run_commands: Callable[[Resource], None],
    validate: bool = True,
    stop: bool = True,
    only: Collection[str] | None = None,
    environ: Mapping[str, str] = os.environ,
    on_resource: Callable[[TransformedResource], None] = lambda resource: None,
) -> TransformedPackage:
    """Invalid data is reported in the result, and with `stop` nothing is written. Any other failure is raised.

    Resources outside `only` keep their earlier output. One that has none, or an outdated one, is transformed too.
    """
    descriptor, wanted = package.path.with_suffix(".json"), package.select(only)
    with staging_for(descriptor) as staging:
        kept = earlier_outputs(package, descriptor, [one for one in package.resources if one not in wanted])
        jobs = plan_jobs(package, [one for one in package.resources if one.name not in kept], environ)
        run = _Run(package, staging, kept, validate=validate, stop=stop)
        complete = run.rewrite(jobs) and run.run_commands(jobs, run_commands) and run.link(jobs)
        if complete:
            staging.stage(descriptor).stream.write(_descriptor(package, run.built))
            staging.commit()
    results = tuple(_result(run.built[name], validate) for name in run.finished)
    for result in results:
        on_resource(result)
    return TransformedPackage(results, descriptor if complete else None)


class _Run:
    """Each stage returns whether the run may go on."""

    def __init__(
        self, package: Package, staging: Staging, kept: dict[str, Built], *, validate: bool, stop: bool
    ) -> None:
        self.built = dict(kept)
        self._package, self._staging = package, staging
        self._validate, self._stop = validate, stop
        self._finished: set[str] = set()

    @property
    def finished(self) -> list[str]:
        return [resource.name for resource in self._package.resources if resource.name in self._finished]

    def rewrite(self, jobs: list[Job]) -> bool:
        for job in jobs:
            validate, folder = self._validate and job.commands is None, self._package.folder
            if job.rewrite:
                self.built[job.resource.name] = job.rewrite.run(folder, self._staging, validate=validate)
            elif job.commands is None:
                self.built[job.resource.name] = adopt_input(job.resource, folder, validate=validate)
            if job.commands is None and not self._finish(job):
                return False
        return True

    def run_commands(self, jobs: list[Job], run: Callable[[Resource], None]) -> bool:
        commanded = [(job, job.commands) for job in jobs if job.commands]
        if commanded:
            self._staging.expose(lambda: [path for _, result in commanded for path in result.candidates()])
        for job, result in commanded:
            name = job.resource.name
            self.built[name] = result.make(run, self.built.get(name), validate=self._validate)
            if not self._finish(job):
                return False
        for job in jobs if commanded else ():
            written = Resource.model_validate(self.built[job.resource.name].entry)
            if reason := why_outdated(written, job.resource, self._package.folder):
                raise FatalRunError(f"after the commands, {reason}", "Let each command change its own resource only.")
        return True

    def link(self, jobs: list[Job]) -> bool:
        """Give foreign keys their new names, and check them on the new files."""
        linked = [one for one in self._package.resources if one.table_schema and one.table_schema.foreign_keys]
        for resource in linked:
            referenced = list(referenced_resources(self._package, resource))
            if keys := entries.foreign_keys(resource, referenced, self.built):
                self.built[resource.name].entry["schema"]["foreignKeys"] = keys
        contents = {one.name: self._contents(one) for one in self._package.resources} if linked else {}
        for job in jobs:
            if self._validate and job.resource in linked:
                check_references(contents[job.resource.name], contents, self.built[job.resource.name].tally)
        return all(map(self._finish, jobs))

    def _finish(self, job: Job) -> bool:
        self._finished.add(job.resource.name)
        return not (self._validate and self._stop and self.built[job.resource.name].tally.groups)

    def _contents(self, resource: Resource) -> Contents:
        written, folder = Resource.model_validate(self.built[resource.name].entry), self._package.folder
        files = [self._staging.file_of(folder / part) for part in written.parts]
        return Contents(as_written(written) if resource.transform else written, folder, files)


def _descriptor(package: Package, built: Mapping[str, Built]) -> bytes:
    """It holds no credentials of requests: only extraction needs them, and that reads the YAML."""
    resources = [built[resource.name].entry for resource in package.resources]
    now = dt.datetime.now().isoformat(timespec="seconds")
    descriptor = package.descriptor() | {"resources": resources, "updated_at": now}
    remove_credentials(descriptor)
    return json.dumps(descriptor, indent=2, ensure_ascii=False).encode()


def _result(built: Built, validated: bool) -> TransformedResource:
    entry = built.entry
    name, path, rows = entry["name"], entry.get("path", "<inline>"), entry.get("rows")
    report = ValidationReport(name, path, "file" if rows is None else "table", rows, built.tally.groups)
    fields = tuple(entry.get("schema", {}).get("fields", ()))
    return TransformedResource(
        name,
        path,
        rows,
        entry.get("bytes", 0),
        fields,
        report if validated else None,
        built.fully_masked,
        tuple(built.warnings),
    )
