"""A table or a query of any database that SQLAlchemy has a dialect for."""

from cartage_core.sources.sql.source import SqlSource

__all__ = ["SqlSource"]
