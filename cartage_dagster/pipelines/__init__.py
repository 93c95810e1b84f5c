"""Pipelines as assets: their specs, and the step that runs them."""
