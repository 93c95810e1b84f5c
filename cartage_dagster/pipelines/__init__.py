"""Pipelines as assets: their specs, the step that runs them, and their sensors."""
