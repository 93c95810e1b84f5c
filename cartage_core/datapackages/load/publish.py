"""Choose where a package goes."""

from __future__ import annotations

from cartage_core.config.descriptors import Package, load_package
from cartage_core.datapackages.load.publication import prepare
from cartage_core.datapackages.results import Loaded
from cartage_core.datapackages.run import PackageRun
from cartage_core.errors import CartageError, located


def written_package(run: PackageRun) -> Package:
    """A YAML descriptor describes the raw files. What is published is the JSON that `transform` wrote beside it."""
    path = run.package.path.with_suffix(".json")
    if path == run.package.path:
        return run.package
    if not path.is_file():
        raise CartageError(f"there is no {path.name} yet", "Run 'dpetl transform' first.", location=run.package.at())
    return load_package(path, run.host.workdir)


def publish(package: Package, run: PackageRun) -> Loaded:
    publication, target = prepare(package), run.package.load
    with located(run.package.at("dpetl_load")):
        if target and target.repo:
            from cartage_core.datapackages.load.github import publish_on_github

            return publish_on_github(publication, target, run)
        from cartage_core.datapackages.load.git import publish_in_clone

        return publish_in_clone(publication, package.path, run)
