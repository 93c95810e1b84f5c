"""Data Package descriptors, as frozen models."""
