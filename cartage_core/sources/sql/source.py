"""The `sql` source: a table or a query, which dlt's `sql_database` reads as Arrow."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cartage_core.config.yaml.model import parse, parse_both
from cartage_core.contracts.sources import SourceCapabilities
from cartage_core.sources.dlt.base import ResourceSource
from cartage_core.sources.sql.options import SqlSettings, SqlSourceOptions

if TYPE_CHECKING:
    from cartage_core.sources.sql.database import SqlDatabase


class SqlSource(ResourceSource):
    """A table or a query, as one dlt resource. That is named after the table, or else after the pipeline."""

    capabilities = SourceCapabilities(dlt_resources=True, arrow_resources=True, table_options=("table", "query"))
    settings_model = SqlSettings
    options_model = SqlSourceOptions
    sql_options = ("query",)
    backslash_may_escape = True
    _options: SqlSourceOptions

    def __init__(self, config: Mapping[str, Any], options: Mapping[str, Any], root: Path) -> None:
        settings, self._options = parse_both(SqlSettings, config, SqlSourceOptions, options, "an sql", "source")
        self._database, self._root = _database(settings, root), root

    @classmethod
    def check_connection(cls, config: Mapping[str, Any], root: Path) -> str:
        return _database(parse(SqlSettings, config, "an sql connection"), root).describe()

    def dlt_resources(self) -> list[Any]:
        from cartage_core.sources.sql.resource import resource_of

        return [resource_of(self._database, self._options, self._options.table or self._default_name)]


def _database(settings: SqlSettings, root: Path) -> SqlDatabase:
    from cartage_core.sources.sql.database import SqlDatabase

    return SqlDatabase(settings, root)
