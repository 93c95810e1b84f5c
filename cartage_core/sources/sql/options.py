"""The settings of an `sql` connection, and the options of its sources."""

from __future__ import annotations

import re
from typing import Annotated, Self

from pydantic import Field, model_validator

from cartage_core.config.sql_text import COMMENT, QUOTED
from cartage_core.config.yaml.model import Model, Plain, Text, mistake
from cartage_core.sources.dlt.base import ResourceOptions
from cartage_core.sources.dlt.cursor import Cursor, cursor_or_none

_COLONS = re.compile(rf"{QUOTED}|{COMMENT}|(?<![:\w]):(\w+)|:", re.DOTALL)
"""Quoted text, a comment, a `:name`, or any other colon."""


class SqlSettings(Model):
    """The keys of a connection of type `sql`."""

    url: Text = Field(description="As SQLAlchemy writes it: postgresql://user@host/database, or sqlite:///erp.db.")
    password: Text | None = Field(None, description="As a reference. Unlike one in 'url', it needs no escaping.")


class SqlSourceOptions(ResourceOptions):
    """The keys of a pipeline's `source` block, for a connection of type `sql`."""

    table: Text | None = Field(None, min_length=1, description="A table or a view, spelt as the database has it.")
    schema_: Text | None = Field(None, alias="schema", description="The table's schema. Default: the logon's.")
    query: Text | None = Field(None, min_length=1, description="One SELECT, in place of 'table'.")
    params: dict[str, Plain] = Field({}, description="The values that are bound to each :name in the query.")
    incremental: Annotated[Cursor | None, cursor_or_none(Cursor)] = Field(
        None, description="A column by which only new rows, or those of a range, are asked for."
    )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.table is None) == (self.query is None):
            raise mistake("an sql source has either 'table' or 'query'", "Give exactly one of them.")
        if self.query and self.schema_:
            raise mistake("'schema' is for a 'table'", "Name the schema in the query.", "schema")
        used = _COLONS.findall(self.query or "")
        for name, value in self.params.items():
            if name not in used:
                raise mistake(f"no query has ':{name}'", "Write it there without quotes, or remove it.", "params", name)
            if isinstance(value, dict | list):
                raise mistake(f"'{name}' must be one value", "Give each value a name of its own.", "params", name)
        return self

    @property
    def statement(self) -> str:
        """The query as SQLAlchemy's `text` takes it, where any colon might start a name. It can stand in brackets."""

        def escaped(found: re.Match[str]) -> str:
            return found[0] if found[1] in self.params else found[0].replace(":", r"\:")

        return _COLONS.sub(escaped, str(self.query).rstrip("; \t\r\n")) + "\n"
