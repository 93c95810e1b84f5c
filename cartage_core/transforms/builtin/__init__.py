"""The steps that need no Python of the user's, and `frame`. They work on columns, and on dicts where they get dicts."""

from cartage_core.transforms.builtin.build import build_builtin
from cartage_core.transforms.builtin.withheld import withheld_fields

__all__ = ["build_builtin", "withheld_fields"]
