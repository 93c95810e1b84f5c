"""What Dagster loads. Merge your own assets, resources or an executor in here."""

from pathlib import Path

from cartage_dagster import build_definitions

defs = build_definitions(Path(__file__).parent)
