"""A Cartage project inside a `dg` project."""

from dataclasses import dataclass
from typing import Annotated

import dagster as dg
from dagster.components.utils.translation import TranslationFn, TranslationFnResolver

from cartage_dagster.build import build_definitions
from cartage_dagster.translator import CartageAsset, CartageTranslator

Translation = Annotated[
    TranslationFn[CartageAsset], TranslationFnResolver[CartageAsset](lambda asset: {"asset": asset})
]


@dataclass
class CartageProjectComponent(dg.Component, dg.Resolvable, CartageTranslator):
    """Loads the pipelines and data packages of a Cartage project as assets.

    Example:

        .. code-block:: yaml

            type: cartage_dagster.CartageProjectComponent
            attributes:
              project_dir: "{{ context.project_root }}/migration"
              translation:
                group_name: "migration_{{ asset.role }}"
    """

    project_dir: Annotated[str, dg.Resolver.default(description="The project's folder, relative to defs.yaml.")] = "."
    env: Annotated[str | None, dg.Resolver.default(description="The environment. Default: $CARTAGE_ENV.")] = None
    prefix: Annotated[str | None, dg.Resolver.default(description="Goes before every key and name.")] = None
    translation: Translation | None = None

    def get_asset_spec(self, asset: CartageAsset) -> dg.AssetSpec:
        return self.translation(asset.spec, asset) if self.translation else asset.spec

    def build_defs(self, context: dg.ComponentLoadContext) -> dg.Definitions:
        return build_definitions(context.path / self.project_dir, env=self.env, prefix=self.prefix, translator=self)
