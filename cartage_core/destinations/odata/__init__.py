"""The `odata` destination: documents become deep inserts, posted under the ledger and read back."""

from cartage_core.destinations.odata.destination import ODataDestination

__all__ = ["ODataDestination"]
