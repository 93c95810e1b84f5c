"""Transform a package: all of it takes effect, or none of it."""

from __future__ import annotations

import datetime as dt
import getpass
import hashlib
import json
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from cartage_core.config.package.descriptor import Package, Resource, as_written
from cartage_core.config.package.publishable import remove_credentials
from cartage_core.datapackages.results import Transformed, TransformedResource
from cartage_core.datapackages.run import PackageRun
from cartage_core.datapackages.transform import entries
from cartage_core.datapackages.transform.entries import BuiltResource, adopt_input, earlier_outputs
from cartage_core.datapackages.transform.leftovers import remove_leftovers
from cartage_core.datapackages.transform.plan import ResourcePlan, plan_resources
from cartage_core.datapackages.validate import check_references, referenced_resources
from cartage_core.errors import FatalRunError
from cartage_core.progress import Phase
from cartage_core.storage.staging import Staging
from cartage_core.tables.resources import ResourceFiles
from cartage_core.transforms.anonymize.tokens import KEY_VARIABLE
from cartage_core.validation.report import ValidationReport
from cartage_core.validation.stats import why_outdated


def transform_package(run: PackageRun) -> Transformed:
    """Invalid data is reported in the result, and unless `no_stop` nothing is written. Other failures are raised.

    Resources outside `only` keep their earlier output. One that has none, or an outdated one, is transformed too.
    """
    package = run.package
    key = run.variable(KEY_VARIABLE) if any(resource.anonymizes for resource in package.resources) else ""
    descriptor, wanted = package.written_path, package.select(run.options.only)
    with _turn_at(descriptor), Staging() as staging:
        kept = earlier_outputs(package, descriptor, [one for one in package.resources if one not in wanted])
        due = [one for one in package.resources if one.name not in kept]
        plans = plan_resources(package, due, {KEY_VARIABLE: key} if key else {})
        work = _Transformation(run, staging, kept)
        complete = work.rewrite(plans) and work.run_commands(plans) and work.link(plans)
        if complete:
            run.begin(Phase("finishing"))
            staging.stage(descriptor).stream.write(_descriptor(package, work.built))
            remove_leftovers(run, (built.entry for built in work.built.values()))
            staging.commit()
    results = tuple(work.result(one.name) for one in package.resources if one.name in work.finished)
    reports = tuple(result.report for result in results if result.report)
    written = descriptor if complete else None
    return Transformed(stopped=not complete, reports=reports, resources=results, descriptor=written)


class _Transformation:
    """The stages of one transform, and what they have built. Each stage returns whether the run may go on."""

    def __init__(self, run: PackageRun, staging: Staging, kept: dict[str, BuiltResource]) -> None:
        self.built = dict(kept)
        self._run, self._package, self._staging = run, run.package, staging
        self._validate, self._stop = not run.options.no_validate, not run.options.no_stop
        self.finished: set[str] = set()

    def rewrite(self, plans: list[ResourcePlan]) -> bool:
        for plan in plans:
            validate, folder = self._validate and plan.commands is None, self._package.folder
            if globs := plan.resource.matched:
                self._run.log(f"{plan.resource.name}: {', '.join(globs)} gives {', '.join(plan.resource.parts)}.")
            if plan.rewrite:
                self.built[plan.resource.name] = plan.rewrite.run(
                    folder, self._staging, self._run.begin, validate=validate
                )
            elif plan.commands is None:
                self.built[plan.resource.name] = adopt_input(plan.resource, folder, self._run.begin, validate=validate)
            if plan.commands is None and not self._finish(plan):
                return False
        return True

    def run_commands(self, plans: list[ResourcePlan]) -> bool:
        commanded = [(plan, plan.commands) for plan in plans if plan.commands]
        if not commanded:
            return True
        self._staging.expose(lambda: [path for _, result in commanded for path in result.candidates()])
        for plan, result in commanded:
            name = plan.resource.name
            self.built[name] = result.make(self._run, self.built.get(name))
            if not self._finish(plan):
                return False
        for plan in plans:
            written = Resource.model_validate(self.built[plan.resource.name].entry)
            if reason := why_outdated(written, plan.resource, self._package.folder):
                problem = f"after the commands, {reason}"
                raise FatalRunError(problem, "Let each command change its own resource only.", code="file_changed")
        return True

    def link(self, plans: list[ResourcePlan]) -> bool:
        """Give foreign keys their new names, and check them on the new files."""
        linked = [one for one in self._package.resources if one.table_schema and one.table_schema.foreign_keys]
        for resource in linked:
            referenced = list(referenced_resources(self._package, resource))
            if keys := entries.foreign_keys(resource, referenced, self.built):
                self.built[resource.name].entry["schema"]["foreignKeys"] = keys
        contents = {one.name: self._contents(one) for one in self._package.resources} if linked else {}
        for plan in plans:
            if self._validate and plan.resource in linked:
                check_references(contents[plan.resource.name], contents, self.built[plan.resource.name].errors)
        return all(map(self._finish, plans))

    def result(self, name: str) -> TransformedResource:
        built = self.built[name]
        path, rows = built.entry.get("path", "<inline>"), built.entry.get("rows")
        size, fields = built.entry.get("bytes", 0), tuple(built.entry.get("schema", {}).get("fields", ()))
        found = ValidationReport(name, path, "file" if rows is None else "table", rows, built.errors.groups)
        report = found if self._validate else None
        return TransformedResource(name, path, rows, size, fields, report, built.fully_masked, built.warnings)

    def _finish(self, plan: ResourcePlan) -> bool:
        self.finished.add(plan.resource.name)
        return not (self._validate and self._stop and self.built[plan.resource.name].errors.groups)

    def _contents(self, resource: Resource) -> ResourceFiles:
        written, folder = Resource.model_validate(self.built[resource.name].entry), self._package.folder
        files = [self._staging.file_of(folder / part) for part in written.parts]
        return ResourceFiles(as_written(written) if resource.transform else written, folder, files, self._run.begin)


@contextmanager
def _turn_at(descriptor: Path) -> Iterator[None]:
    """Runs on one machine take turns."""
    name = hashlib.sha256(bytes(descriptor.resolve())).hexdigest()[:16]
    try:
        with FileLock(Path(tempfile.gettempdir(), f"dpetl-{_user()}-{name}.lock")):
            yield
    except OSError as error:
        problem = f"cannot use {error.filename or 'a file'}: {error.strerror or error}"
        raise FatalRunError(problem, "Check the permissions and the free space.", code="unwritable_file") from error


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user often has no name
        return "user"


def _descriptor(package: Package, built: Mapping[str, BuiltResource]) -> bytes:
    """It holds no credentials of requests: only extraction needs them, and that reads the YAML."""
    resources = [built[resource.name].entry for resource in package.resources]
    now = dt.datetime.now().isoformat(timespec="seconds")
    descriptor = package.descriptor() | {"resources": resources, "updated_at": now}
    descriptor.pop("dpetl_draft", None)  # it may name dropped fields
    remove_credentials(descriptor)
    return json.dumps(descriptor, indent=2, ensure_ascii=False).encode()
