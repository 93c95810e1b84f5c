"""Any dlt destination. dlt loads it natively; the dlt engine drives that."""

from cartage_core.destinations.dlt.destination import DltDestination

__all__ = ["DltDestination"]
