"""Cartage projects as Dagster assets. The names in `__all__` are the public API; every other module is private."""

from cartage_dagster.build import build_definitions
from cartage_dagster.component import CartageProjectComponent
from cartage_dagster.resources import CartageConnection, CartageResource
from cartage_dagster.translator import CartageAsset, CartageTranslator

__all__ = [
    "CartageAsset",
    "CartageConnection",
    "CartageProjectComponent",
    "CartageResource",
    "CartageTranslator",
    "build_definitions",
]
