"""The `sap` destination: records become BAPI calls, posted under the ledger."""

from cartage_core.destinations.sap.destination import SapDestination

__all__ = ["SapDestination"]
