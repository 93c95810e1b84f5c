"""Check every resource's settings, then fetch, validate and save one after the other."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import closing
from functools import partial

from cartage_core.config.package.descriptor import Package, Resource
from cartage_core.config.package.phases import Extract
from cartage_core.datapackages.commands import check_commands, run_commands
from cartage_core.datapackages.extract.api import download, read_source
from cartage_core.datapackages.extract.mail import MailAccount, save_attachments
from cartage_core.datapackages.results import Extracted, ExtractedResource
from cartage_core.datapackages.run import PackageRun
from cartage_core.datapackages.validate import validate_resource
from cartage_core.errors import CartageError, Collector, FatalRunError, located
from cartage_core.progress import Phase
from cartage_core.storage.staging import Staging

Fetch = Callable[[Staging], None]
"""Fetches the files of a resource."""

_GIVE_A_MODE = "Write 'dpetl_extract: {mode: api}' (or cli, or email), or 'dpetl_extract: false' for a static file."


def extract_resources(run: PackageRun, on_resource: Callable[[ExtractedResource], None]) -> Extracted:
    done: list[ExtractedResource] = []
    stopped = False
    with closing(MailAccount(run)) as account:
        for resource, fetch in _prepare(run, account):
            with located(resource.at("dpetl_extract")):
                done.append(result := _extract(resource, fetch, run))
            on_resource(result)
            if stopped := not (result.saved or run.options.no_stop):
                break
            time.sleep(run.options.delay)
    reports = tuple(result.report for result in done if result.report)
    return Extracted(stopped=stopped, reports=reports, resources=tuple(done))


def _prepare(run: PackageRun, account: MailAccount) -> list[tuple[Resource, Fetch]]:
    found, plan, static = Collector(), [], []
    for resource in run.package.select(run.options.only):
        if resource.block.get("dpetl_extract") is False:
            continue
        with found.attempt(), located(resource.at("dpetl_extract")):
            if resource.extract and resource.extract.fetches:
                plan.append((resource, _fetcher(resource, resource.extract, run, account)))
            else:
                _check_static(resource, run.package)
                static.append(f"'{resource.name}'")
    found.raise_any()
    if static:
        run.warn(f"Not fetched, for lack of an extraction mode: {', '.join(static)}. {_GIVE_A_MODE}")
    return plan


def _check_static(resource: Resource, package: Package) -> None:
    """A resource without a mode is taken as it lies there, beside others that have one."""
    problem = f"resource '{resource.name}' has no extraction mode"
    if not any(other.extract and other.extract.mode for other in package.resources):
        raise CartageError(problem, _GIVE_A_MODE)
    for part in resource.expanded(package.folder).parts:
        if "://" not in part and not (package.folder / part).is_file():
            raise CartageError(f"{problem}, and there is no file '{part}'", _GIVE_A_MODE)


def _fetcher(resource: Resource, settings: Extract, run: PackageRun, account: MailAccount) -> Fetch:
    if settings.mode is None:
        raise CartageError(f"resource '{resource.name}' has no extraction mode", _GIVE_A_MODE)
    if not resource.parts or any("://" in part for part in resource.parts):
        raise CartageError(f"resource '{resource.name}' has no local path to save to", "Give it a relative 'path'.")
    if settings.mode == "cli":
        check_commands(settings)
        return partial(_by_commands, resource, settings, run)
    if settings.mode == "api":
        return partial(download, read_source(resource, run), resource, run)
    account.check()
    return partial(save_attachments, account, resource, settings, run)


def _by_commands(resource: Resource, settings: Extract, run: PackageRun, staging: Staging) -> None:
    paths = [run.package.folder / part for part in resource.parts]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
    staging.expose(lambda: paths)
    run_commands(settings, run)
    for path in paths:
        if not path.is_file():
            hint = f"Commands run in {run.context.workdir}, while 'path' is relative to the descriptor."
            raise FatalRunError(f"the commands did not write {path}", hint)


def _extract(resource: Resource, fetch: Fetch, run: PackageRun) -> ExtractedResource:
    assert resource.extract and resource.extract.mode
    paths = [run.package.folder / part for part in resource.parts]
    is_new = not any(path.exists() for path in paths)
    with Staging() as staging:
        run.begin(Phase(f"fetching {resource.name}"))
        fetch(staging)
        files = [staging.file_of(path) for path in paths]
        size = sum(file.stat().st_size for file in files)
        validate = partial(validate_resource, run.package, resource, parts=files, on_progress=run.begin)
        report = None if run.options.no_validate else validate()
        # With --no-stop an invalid file may fill a gap, but it never takes the place of an earlier one.
        if saved := report is None or report.valid or (is_new and run.options.no_stop):
            staging.commit()
            run.log(f"{resource.name}: saved {', '.join(resource.parts)} ({size:,} bytes).")
        else:
            run.warn(f"{resource.name}: the new data is invalid and replaces nothing; --no-validate takes it as it is.")
    return ExtractedResource(resource.name, resource.extract.mode, resource.parts, size, saved, report)
