"""The one place where users change asset keys and specs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import dagster as dg

from cartage_core.config.project.dependencies import circle_error, circles
from cartage_core.errors import Collector, Location
from cartage_dagster.project_view import ProjectView

LINEAGE = "dagster/column_lineage"
Specs = Mapping[dg.AssetKey, dg.AssetSpec]
"""Translated specs by their default keys."""


@dataclass(frozen=True, kw_only=True)
class CartageAsset:
    """What a translator is told about an asset.

    `name` is that of the pipeline or data package, and `part` that of the destination or resource.
    """

    spec: dg.AssetSpec
    role: Literal["source", "destination", "raw", "transformed", "published"]
    name: str
    part: str | None = None
    table: str | None = None  # which of the pipeline's `tables`
    connection: str | None = None
    location: Location | None = None


class CartageTranslator:
    """The hook for changing the keys and specs of assets. Subclass it."""

    def get_asset_spec(self, asset: CartageAsset) -> dg.AssetSpec:
        """Dependencies, lineage, checks, jobs and sensors follow a changed key by themselves."""
        return asset.spec


def translate(view: ProjectView, assets: Sequence[CartageAsset], translator: CartageTranslator) -> Specs:
    found, specs, sources = Collector(), {}, dict[dg.AssetKey, dg.AssetKey]()
    for asset in assets:
        if asset.role == "source" and asset.spec.key in sources:  # two pipelines read the same files
            continue
        with found.attempt():
            view.claim("asset", asset.spec.key.to_user_string(), asset.location)
            spec = specs[asset.spec.key] = translator.get_asset_spec(asset)
            if asset.role == "source":
                sources[asset.spec.key] = spec.key
    for asset in {asset.spec.key: asset for asset in assets if asset.spec.key not in sources}.values():
        with found.attempt():
            view.claim("asset key", specs[asset.spec.key].key.to_user_string(), asset.location)
    found.raise_any()
    _refuse_cycles(assets)
    return {key: _follow_keys(spec, specs) for key, spec in specs.items()}


def _refuse_cycles(assets: Sequence[CartageAsset]) -> None:
    """The project's graph has none, but `depends_on` can close one by naming an asset of this project by its key."""
    named = {asset.spec.key.to_user_string(): asset for asset in assets}
    before = {name: [dep.asset_key.to_user_string() for dep in asset.spec.deps] for name, asset in named.items()}
    if found := circles(before):
        name = next(iter(found))
        raise circle_error(found[name], named[name].location)


def _follow_keys(spec: dg.AssetSpec, specs: Specs) -> dg.AssetSpec:
    def current(key: dg.AssetKey) -> dg.AssetKey:
        return specs[key].key if key in specs else key

    if all(current(dep.asset_key) == dep.asset_key for dep in spec.deps):
        return spec
    deps = {current(dep.asset_key): dep.partition_mapping for dep in spec.deps}
    spec = spec.replace_attributes(deps=[dg.AssetDep(key, partition_mapping=how) for key, how in deps.items()])
    if not isinstance(lineage := spec.metadata.get(LINEAGE), dg.TableColumnLineage):
        return spec
    moved = {
        column: [dg.TableColumnDep(current(dep.asset_key), dep.column_name) for dep in origins]
        for column, origins in lineage.deps_by_column.items()
    }
    return spec.merge_attributes(metadata={LINEAGE: dg.TableColumnLineage(moved)})
