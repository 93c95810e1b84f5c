"""The columns of a table or a query, with types under which no value changes on its way to Arrow."""

from __future__ import annotations

from collections import Counter
from decimal import Decimal
from typing import Any

import sqlalchemy as sa

from cartage_core.errors import CartageError, suggest
from cartage_core.sources.sql.options import SqlSourceOptions

Type = sa.types.TypeEngine[Any]

_POSTGRES_TYPES: dict[int, Type] = {
    16: sa.Boolean(),
    17: sa.LargeBinary(),
    **dict.fromkeys([20, 21, 23], sa.BigInteger()),
    **dict.fromkeys([25, 1042, 1043], sa.Text()),
    **dict.fromkeys([114, 3802], sa.JSON()),
    **dict.fromkeys([700, 701], sa.Float()),
    1082: sa.Date(),
    1083: sa.Time(),
    1114: sa.DateTime(),
    1184: sa.DateTime(timezone=True),
}
"""By the fixed ids of its built-in types, which is all that it says about the columns of a query."""
_POSTGRES_NUMERIC, _MOST_DIGITS = 1700, 1000

_KNOWN_TO_DLT = (
    *(sa.Integer, sa.Numeric, sa.String, sa.Boolean, sa.Date, sa.DateTime, sa.Time, sa.Uuid),
    *(sa.LargeBinary, sa.BINARY, sa.VARBINARY, sa.JSON, sa.ARRAY),
)


class _Other(sa.types.UserDefinedType[str]):
    """A type that dlt has no name for, such as an interval or an address. It is read as the database writes it."""

    cache_ok = True


class _SqliteDecimal(sa.Numeric[Decimal]):
    """A decimal as SQLite holds it. SQLAlchemy would round to the scale, and send large integers through a float."""

    def result_processor(self, dialect: Any, coltype: Any) -> Any:
        return lambda value: Decimal(str(value)) if isinstance(value, int | float) else value


class _SqliteBoolean(sa.Boolean):
    """A boolean as SQLite holds it. SQLAlchemy would take 2 and 'N' for true; as text, they do not fit the column."""

    def result_processor(self, dialect: Any, coltype: Any) -> Any:
        return lambda value: value if value is None else bool(value) if value in (0, 1) else str(value)


def table_of(connection: sa.Connection, options: SqlSourceOptions, name: str) -> sa.Table:
    """For a query, a table that is only its description. No column is NOT NULL, as steps may empty any."""
    types, key = _of_query(connection, options) if options.query else _of_table(connection, options)
    columns = [
        sa.Column(column, _exact(kind, connection.dialect.name), primary_key=column in key, nullable=column not in key)
        for column, kind in types.items()
    ]
    return sa.Table(name, sa.MetaData(schema=options.schema_), *columns)


def rows_of(table: sa.Table, options: SqlSourceOptions) -> Any:
    """What to select from."""
    if not options.query:
        return table
    return _statement(options).columns(*(sa.column(one.name, one.type) for one in table.c)).subquery("q")


def selected(column: Any) -> Any:
    """A driver would parse JSON, and round the numbers in it."""
    if isinstance(column.type, sa.JSON | _Other):
        return sa.cast(column, sa.Text).label(column.name)
    return column


def for_dlt(kind: Type) -> Type | None:
    """The type from which dlt makes a column's hints. None leaves it to the values."""
    if isinstance(kind, sa.Float):  # no longer a Numeric in SQLAlchemy 2.1
        return sa.Numeric(asdecimal=False)
    return sa.Text() if isinstance(kind, _Other) else None if isinstance(kind, sa.types.NullType) else kind


def _exact(kind: Type, dialect: str) -> Type:
    kind = getattr(kind, "data_type", kind)  # what a domain is based on
    if isinstance(kind, sa.Float):
        return sa.Float()
    if isinstance(kind, sa.Enum):
        return _Other()
    if dialect == "sqlite" and isinstance(kind, sa.Numeric):
        return _SqliteDecimal(kind.precision, kind.scale)
    if dialect == "sqlite" and isinstance(kind, sa.Boolean):
        return _SqliteBoolean()
    if dialect == "postgresql" and (
        not isinstance(kind, _KNOWN_TO_DLT) or (isinstance(kind, sa.Time) and kind.timezone)
    ):
        return _Other()
    return kind if isinstance(kind, _KNOWN_TO_DLT) else sa.types.NullType()


def _of_table(connection: sa.Connection, options: SqlSourceOptions) -> tuple[dict[str, Type], list[str]]:
    catalogue, name, schema = sa.inspect(connection), str(options.table), options.schema_
    if not catalogue.has_table(name, schema):
        known = [*catalogue.get_table_names(schema), *catalogue.get_view_names(schema)]
        hint = "Give its schema as 'schema'." if "." in name else suggest(name, known)
        problem = f"the database has no table '{name}'" + (f" in the schema '{schema}'" if schema else "")
        raise CartageError(problem, hint, location=options.at("table"), code="unknown_name")
    types = {column["name"]: column["type"] for column in catalogue.get_columns(name, schema)}
    return types, catalogue.get_pk_constraint(name, schema)["constrained_columns"]


def _of_query(connection: sa.Connection, options: SqlSourceOptions) -> tuple[dict[str, Type], list[str]]:
    nothing = sa.select(sa.text("*")).select_from(_statement(options).columns().subquery("q")).where(sa.false())
    with connection.execute(nothing) as result:
        described = dict(zip(names := list(result.keys()), result.cursor.description, strict=True))
    for name, count in Counter(names).items():
        if count > 1:
            problem, hint = f"the query has two columns called '{name}'", "Rename one with AS."
            raise CartageError(problem, hint, location=options.at("query"), code="invalid_option")
    if connection.dialect.name != "postgresql":
        return dict.fromkeys(names, sa.types.NullType()), []
    return {name: _postgres_type(*column[1:6]) for name, column in described.items()}, []


def _postgres_type(type_id: Any, _shown: Any, _stored: Any, precision: Any, scale: Any) -> Type:
    if type_id != _POSTGRES_NUMERIC:
        return _POSTGRES_TYPES.get(type_id, _Other())
    return sa.Numeric(precision, scale) if precision and precision <= _MOST_DIGITS else sa.Numeric()


def _statement(options: SqlSourceOptions) -> sa.TextClause:
    return sa.text(options.statement).bindparams(**options.params)
