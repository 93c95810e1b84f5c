"""The steps that need no Python of the user's, and `frame`. They work on columns, and on dicts where they get dicts.

A pipeline pays only for importing the steps that it has.
"""

from __future__ import annotations

from importlib import import_module

from cartage_core.config.project.steps import StepSpec
from cartage_core.contracts.steps import Step, StepContext
from cartage_core.errors import located

_CLASSES = {
    "rename": ("shaping", "Rename"),
    "select": ("shaping", "Select"),
    "drop": ("shaping", "Drop"),
    "where": ("computed", "Where"),
    "derive": ("computed", "Derive"),
    "trim": ("shaping", "Trim"),
    "defaults": ("shaping", "FillDefaults"),
    "schema": ("schema", "ApplySchema"),
    "lookup": ("lookup", "ApplyLookup"),
    "unique": ("unique", "Unique"),
    "anonymize": ("anonymize", "AnonymizeFields"),
    "frame": ("frame", "FrameFunction"),
}


def build_builtin(spec: StepSpec, context: StepContext) -> Step:
    """Raises for every mistake that shows without the data."""
    module, name = _CLASSES[spec.kind]
    with located(spec.at(spec.kind)):
        step: Step = getattr(import_module(f"{__package__}.{module}"), name)(spec, context)
    return step
