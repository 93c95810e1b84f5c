"""Any dlt source or resource, named as `module:function`."""

from cartage_core.sources.dlt.source import DltSource

__all__ = ["DltSource"]
