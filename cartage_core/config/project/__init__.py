"""A project and its pipelines, as frozen models."""
