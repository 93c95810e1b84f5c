"""The assets of a data package: raw and transformed for each resource, and one for the publication."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, Literal

import dagster as dg

from cartage_core.config.package.descriptor import Package, Resource
from cartage_core.config.schedule.scheduled import active_phases
from cartage_core.tables.formats import FORMATS
from cartage_dagster.automation import freshness_policy
from cartage_dagster.columns import lineage, resource_schema
from cartage_dagster.project_view import ProjectView
from cartage_dagster.translator import CartageAsset, Specs

Stage = Literal["raw", "transformed"]
EMAIL = re.compile(r"[A-Za-z0-9._%+-]+@[A-Za-z0-9.-]+\.[A-Za-z]{2,7}")


def resource_key(view: ProjectView, package: Package, resource: Resource, stage: Stage) -> dg.AssetKey:
    return view.key(package.label, stage, resource.name)


def published_key(view: ProjectView, package: Package) -> dg.AssetKey:
    return view.key(package.label, "published")


def is_extracted(package: Package, resource: Resource) -> bool:
    return resource.extract is not None and resource.extract.fetches and package.enabled("extract")


def is_transformed(package: Package, resource: Resource) -> bool:
    return resource.transform is not None and package.enabled("transform")


def last_key(view: ProjectView, package: Package, resource: Resource) -> dg.AssetKey:
    """The asset that readers of a resource depend on."""
    return resource_key(view, package, resource, "transformed" if is_transformed(package, resource) else "raw")


class PackageKeys:
    """The translated keys of the assets that the step makes. `read` names the resources that pipelines read."""

    def __init__(self, view: ProjectView, package: Package, specs: Specs) -> None:
        tables = [table for one in view.project.readable_pipelines() for table in one.source.tables.values()]
        reads = filter(None, map(view.project.graph.resource, tables))
        self.read = {resource.name for owner, resource in reads if owner is package}
        stages: dict[Stage, Any] = {"raw": is_extracted, "transformed": is_transformed}
        defaults = {
            (stage, resource.name): resource_key(view, package, resource, stage)
            for stage, is_made in stages.items()
            for resource in package.resources
            if is_made(package, resource)
        }
        published = specs.get(published_key(view, package))
        self.specs = [specs[key] for key in defaults.values()] + ([published] if published else [])
        self.resources = {place: specs[key].key for place, key in defaults.items()}
        self.published = published.key if published else None


def package_assets(view: ProjectView, package: Package) -> Iterator[CartageAsset]:
    shared = {"group_name": view.group, "owners": _owners(package)}
    executed = shared | {"freshness_policy": freshness_policy(view.settings(package))}
    for resource in package.resources:
        yield _raw(view, package, resource, executed if is_extracted(package, resource) else shared)
        if is_transformed(package, resource):
            yield _transformed(view, package, resource, executed)
    if "load" in active_phases(package):
        yield _published(view, package, executed)


def _owners(package: Package) -> list[str]:
    """Descriptors are published documents, so a contributor that Dagster would refuse is left out, not an error."""
    listed = package.block.get("contributors")
    mails = [one.get("email") for one in listed if isinstance(one, dict)] if isinstance(listed, list) else []
    return [mail for mail in mails if isinstance(mail, str) and EMAIL.fullmatch(mail)]


def _raw(view: ProjectView, package: Package, resource: Resource, shared: dict[str, Any]) -> CartageAsset:
    mode = resource.extract.mode if resource.extract else None
    files = ", ".join(resource.parts) or "inline data"
    spec = dg.AssetSpec(
        resource_key(view, package, resource, "raw"),
        description=f"{files}, as {f'fetched by {mode}' if mode else 'it lies in the package'}.",
        kinds={"raw", mode or "file", *file_kind(resource.format or resource.path or "")},
        metadata=view.link(resource.at()) | resource_schema(resource.table_schema, transformed=False),
        **shared,
    )
    return CartageAsset(spec=spec, role="raw", name=package.label, part=resource.name, location=resource.at())


def _transformed(view: ProjectView, package: Package, resource: Resource, shared: dict[str, Any]) -> CartageAsset:
    raw, schema = resource_key(view, package, resource, "raw"), resource.table_schema
    origins = {field.output_name: [field.name] for field in schema.published_fields} if schema else {}
    spec = dg.AssetSpec(
        resource_key(view, package, resource, "transformed"),
        deps=[raw],
        description=resource.description or resource.title or f"{resource.name}, transformed and validated.",
        kinds={"transformed", *file_kind(resource.transform.format if resource.transform else "")},
        metadata=view.link(resource.at()) | resource_schema(schema, transformed=True) | lineage(raw, origins),
        **shared,
    )
    return CartageAsset(spec=spec, role="transformed", name=package.label, part=resource.name, location=resource.at())


def _published(view: ProjectView, package: Package, shared: dict[str, Any]) -> CartageAsset:
    load, location = package.load, package.at("dpetl_load")
    place = f"{load.owner}/{load.repo} on GitHub" if load and load.repo else "the project's git repository"
    if load and load.path:
        place = f"the folder {load.path} of {place}"
    spec = dg.AssetSpec(
        published_key(view, package),
        deps=[last_key(view, package, resource) for resource in package.resources],
        description=f"{package.title or package.label}, published to {place}.",
        kinds={"github" if load and load.repo else "git"},
        metadata=view.link(location),
        **shared,
    )
    return CartageAsset(spec=spec, role="published", name=package.label, location=location)


def file_kind(name: str) -> set[str]:
    """The kind, which gives the icon, for a format or a file name."""
    kinds = {row.name: row.icon for row in FORMATS.values() if row.icon}
    return {kinds[part] for part in name.lower().split("/")[-1].split(".")[-2:] if part in kinds}
