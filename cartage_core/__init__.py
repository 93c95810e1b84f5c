"""The core of Cartage for Dagster. The names in `__all__` are the public API; every other module is private."""

from cartage_core.version import __version__

__all__ = ["__version__"]
