"""Transform a package: all of it takes effect, or none of it."""

from __future__ import annotations

import datetime as dt
import getpass
import hashlib
import json
import os
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from cartage_core.config.package.descriptor import Package, Resource, as_written
from cartage_core.config.package.publishable import remove_credentials
from cartage_core.datapackages.results import Transformed, TransformedResource
from cartage_core.datapackages.transform import entries
from cartage_core.datapackages.transform.entries import BuiltResource, adopt_input, earlier_outputs
from cartage_core.datapackages.transform.plan import ResourcePlan, plan_resources
from cartage_core.datapackages.validate import check_references, referenced_resources
from cartage_core.errors import FatalRunError
from cartage_core.storage.staging import Staging
from cartage_core.tables.resources import ResourceFiles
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
) -> Transformed:
    """Invalid data is reported in the result, and with `stop` nothing is written. Any other failure is raised.

    Resources outside `only` keep their earlier output. One that has none, or an outdated one, is transformed too.
    """
    descriptor, wanted = package.path.with_suffix(".json"), package.select(only)
    with _turn_at(descriptor), Staging() as staging:
        kept = earlier_outputs(package, descriptor, [one for one in package.resources if one not in wanted])
        plans = plan_resources(package, [one for one in package.resources if one.name not in kept], environ)
        run = _Transformation(package, staging, kept, validate=validate, stop=stop)
        complete = run.rewrite(plans) and run.run_commands(plans, run_commands) and run.link(plans)
        if complete:
            staging.stage(descriptor).stream.write(_descriptor(package, run.built))
            staging.commit()
    results = tuple(_result(run.built[one.name], validate) for one in package.resources if one.name in run.finished)
    reports = tuple(result.report for result in results if result.report)
    return Transformed(
        stopped=not complete, reports=reports, resources=results, descriptor=descriptor if complete else None
    )


class _Transformation:
    """Each stage returns whether the run may go on."""

    def __init__(
        self, package: Package, staging: Staging, kept: dict[str, BuiltResource], *, validate: bool, stop: bool
    ) -> None:
        self.built = dict(kept)
        self._package, self._staging = package, staging
        self._validate, self._stop = validate, stop
        self.finished: set[str] = set()

    def rewrite(self, plans: list[ResourcePlan]) -> bool:
        for plan in plans:
            validate, folder = self._validate and plan.commands is None, self._package.folder
            if plan.rewrite:
                self.built[plan.resource.name] = plan.rewrite.run(folder, self._staging, validate=validate)
            elif plan.commands is None:
                self.built[plan.resource.name] = adopt_input(plan.resource, folder, validate=validate)
            if plan.commands is None and not self._finish(plan):
                return False
        return True

    def run_commands(self, plans: list[ResourcePlan], run: Callable[[Resource], None]) -> bool:
        commanded = [(plan, plan.commands) for plan in plans if plan.commands]
        if not commanded:
            return True
        self._staging.expose(lambda: [path for _, result in commanded for path in result.candidates()])
        for plan, result in commanded:
            name = plan.resource.name
            self.built[name] = result.make(run, self.built.get(name), validate=self._validate)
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

    def _finish(self, plan: ResourcePlan) -> bool:
        self.finished.add(plan.resource.name)
        return not (self._validate and self._stop and self.built[plan.resource.name].errors.groups)

    def _contents(self, resource: Resource) -> ResourceFiles:
        written, folder = Resource.model_validate(self.built[resource.name].entry), self._package.folder
        files = [self._staging.file_of(folder / part) for part in written.parts]
        return ResourceFiles(as_written(written) if resource.transform else written, folder, files)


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
    remove_credentials(descriptor)
    return json.dumps(descriptor, indent=2, ensure_ascii=False).encode()


def _result(built: BuiltResource, validated: bool) -> TransformedResource:
    entry = built.entry
    name, path, rows = entry["name"], entry.get("path", "<inline>"), entry.get("rows")
    report = ValidationReport(name, path, "file" if rows is None else "table", rows, built.errors.groups)
    size, fields = entry.get("bytes", 0), tuple(entry.get("schema", {}).get("fields", ()))
    return TransformedResource(
        name, path, rows, size, fields, report if validated else None, built.fully_masked, built.warnings
    )
