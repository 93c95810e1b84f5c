"""An endpoint of an API that answers in JSON."""

from cartage_core.sources.rest.source import RestSource

__all__ = ["RestSource"]
