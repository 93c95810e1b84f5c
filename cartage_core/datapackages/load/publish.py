"""Choose where a package goes."""

from __future__ import annotations

from cartage_core.config.package.descriptor import Package, load_package
from cartage_core.config.project.discovery import descriptor_in
from cartage_core.datapackages.load.publication import prepare
from cartage_core.datapackages.results import Loaded
from cartage_core.datapackages.run import PackageRun
from cartage_core.errors import CartageError, located
from cartage_core.validation.stats import RULES_KEY, rules_hash

_FIRST = "Run 'dpetl transform' first."


def written_package(run: PackageRun) -> Package:
    """A YAML descriptor describes the raw files. What is published is the JSON that `transform` wrote beside it."""
    given, path = run.package, run.package.path.with_suffix(".json")
    if not path.is_file():
        raise CartageError(f"there is no {path.name} yet", _FIRST, location=given.at())
    written = given if path == given.path else load_package(path, run.host.workdir)
    if source := descriptor_in(given.folder, (f"{path.stem}.yaml", f"{path.stem}.yml")):
        _check_anonymized(written, given if source == given.path else load_package(source, run.host.workdir))
    return written


def _check_anonymized(written: Package, source: Package) -> None:
    """After a transform that failed, the earlier output and its hashes are still in place."""
    rules = {resource.name: resource.block.get(RULES_KEY) for resource in written.resources}
    for resource in source.resources:
        if resource.anonymizes and rules.get(resource.name) != rules_hash(resource):
            problem = f"resource '{resource.name}' is new, or was last transformed with other 'anonymize' rules"
            raise CartageError(problem, _FIRST, location=resource.at("schema"))


def publish(package: Package, run: PackageRun) -> Loaded:
    publication, target = prepare(package), run.package.load
    with located(run.package.at("dpetl_load")):
        if target and target.repo:
            from cartage_core.datapackages.load.github import publish_on_github

            return publish_on_github(publication, target, run)
        from cartage_core.datapackages.load.git import publish_in_clone

        return publish_in_clone(publication, package.path, run)
