"""The `file` destination: each run replaces one local file."""

from cartage_core.destinations.file.destination import FileDestination

__all__ = ["FileDestination"]
