"""Cartage projects as Dagster definitions."""
