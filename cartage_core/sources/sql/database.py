"""Reaching a database: its URL, its driver, and what it answers when something is wrong."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import sqlalchemy as sa

from cartage_core.errors import CartageError, FatalRunError, Location
from cartage_core.sources.sql.options import SqlSettings

_DEFAULT_DRIVERS = {
    "postgres": "postgresql+psycopg2",  # the one that dlt and Dagster install
    "postgresql": "postgresql+psycopg2",
    "mysql": "mysql+pymysql",
    "mariadb": "mariadb+pymysql",
    "oracle": "oracle+oracledb",
}
_PACKAGES = {
    "psycopg2": "psycopg2-binary",
    "psycopg": "psycopg[binary]",
    "mysqldb": "mysqlclient",
    "mysqlconnector": "mysql-connector-python",
    "mssql": "pyodbc",
    "hana": "sqlalchemy-hana hdbcli",
    "hdbcli": "sqlalchemy-hana hdbcli",
    "duckdb": "duckdb-engine",
    "snowflake": "snowflake-sqlalchemy",
    "bigquery": "sqlalchemy-bigquery",
    "db2": "ibm-db-sa",
}
"""By driver or dialect, where the package has another name."""


class SqlDatabase:
    """The database of a connection. Making one checks the URL and the driver, and connects to nothing."""

    def __init__(self, settings: SqlSettings, root: Path) -> None:
        self._location, self._file = settings.at("url"), None
        url = self._parsed(settings)
        if url.get_backend_name() == "sqlite":  # which would make an empty database of a misspelt name
            self._file = (root / (url.database or "")).absolute()
            url = url.set(database=f"file:{quote(self._file.as_posix())}", query={"mode": "ro", "uri": "true"})
        try:
            self.engine = sa.create_engine(url, poolclass=sa.NullPool)
        except (ImportError, sa.exc.NoSuchModuleError) as error:
            raise self._no_driver(url, error) from None

    @contextmanager
    def connected(self) -> Iterator[sa.Connection]:
        if self._file and not self._file.is_file():
            problem, hint = f"there is no database file {self._file}", "A relative path starts at the project's folder."
            raise FatalRunError(problem, hint, location=self._location, code="unreachable")
        try:
            connection = self.engine.connect()
        except sa.exc.DBAPIError as error:
            problem, hint = f"cannot connect: {_said(error)}", "Check the connection's url and password."
            raise FatalRunError(problem, hint, location=self._location, code="unreachable") from None
        with connection:
            yield connection

    def describe(self) -> str:
        """What answers. SQLite opens any file, so the catalogue is read too."""
        with self.connected() as connection, refusals(self._location):
            sa.inspect(connection).get_table_names()
            version = ".".join(map(str, connection.dialect.server_version_info or ()))
            return f"{connection.dialect.name} {version} answered"

    def _parsed(self, settings: SqlSettings) -> sa.URL:
        """An @ too many would make a part of the password the host's name, which errors show."""
        try:
            url = sa.make_url(settings.url)
        except (sa.exc.ArgumentError, ValueError):
            url = None
        if url is None or (url.host and "@" in f"{url.host}{url.database}"):
            hint = "Write postgresql://user@host:5432/database or sqlite:///erp.db, and the password as 'password'."
            raise CartageError("this is not a database's URL", hint, location=self._location, code="invalid_option")
        return url.set(_DEFAULT_DRIVERS.get(url.drivername, url.drivername), password=settings.password)

    def _no_driver(self, url: sa.URL, error: Exception) -> CartageError:
        dialect, _, driver = url.drivername.partition("+")
        package = _PACKAGES.get(driver or dialect, driver)
        hint = f"pip install {package}" if package else f"Check its spelling, or install a dialect for '{dialect}'."
        problem = f"the driver for '{url.drivername}' is not installed: {error}"
        return CartageError(problem, hint, location=self._location, code="missing_library")


@contextmanager
def refusals(location: Location | None) -> Iterator[None]:
    """Report the database's own words, without the statement and the values that SQLAlchemy adds."""
    try:
        yield
    except sa.exc.DBAPIError as error:
        problem, hint = f"the database answered: {_said(error)}", "Check the source, and the rights of the logon."
        raise FatalRunError(problem, hint, location=location, code="call_failed") from None


def _said(error: sa.exc.DBAPIError) -> str:
    return str(error.orig).strip().partition("\n")[0]
