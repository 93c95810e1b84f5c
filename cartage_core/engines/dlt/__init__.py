"""The engine that keeps dlt's cursors and lets dlt load."""

from cartage_core.engines.dlt.engine import DltEngine

__all__ = ["DltEngine"]
